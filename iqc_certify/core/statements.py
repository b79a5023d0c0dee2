"""What a certificate can state, and how that follows from checked steps.

A checked step is a Lyapunov function with measure[k] <= V[k] and V[k+1] <= rho2 V[k] + drift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from flint import arb, fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import magnitude
from iqc_certify.core.kernel import Place
from iqc_certify.core.lmi.general import common_point
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.records import Record
from iqc_certify.core.rewrites import SharedValues
from iqc_certify.core.run import at
from iqc_certify.core.schedule import Schedule
from iqc_certify.core.text import combination, root_bound, significant
from iqc_certify.core.witnesses.witness import Witness

Writer = Callable[[fmpq], str]  # of a number
LARGEST_EXPONENT = 600  # whose exponential a float still holds


class Step(NamedTuple):
    rho2: fmpq
    drift: fmpq
    contracts_measure: bool  # whether V is the measure itself

    @property
    def floor(self) -> fmpq | None:
        """By induction, V[k] <= rho2^k V[0] + this."""
        return self.drift / (1 - self.rho2) if self.drift and self.rho2 < 1 else None


@dataclass(frozen=True)
class Statement(Record):
    """measure[k] <= c rho2^k + floor, for some c that depends on the oracles and the start."""

    is_rate_of_lmi: ClassVar[bool] = True  # whether one proof at rho2 gives the statement at rho2

    def unit(self, problem: Problem) -> str | None:
        """What k counts, such as "epoch", unless that is steps."""
        return None

    def problem_of(self, problem: Problem, proof: int) -> Problem:
        """The problem that the proof with this number is about."""
        if proof:
            raise InvalidCertificate("this statement takes one proof")
        return problem

    def floor(self, problem: Problem, rho2: fmpq, steps: Sequence[Step]) -> fmpq | None:
        """The floor, if there is one. Raises `InvalidCertificate` unless the rate follows."""
        if any(step.rho2 > rho2 for step in steps):
            raise InvalidCertificate("the proof is of a slower rate than the one stated")
        return max(filter(None, (step.floor for step in steps)), default=None) if rho2 < 1 else None

    def argument(self, problem: Problem, rho2: fmpq, floor: fmpq | None, write: Writer) -> str:
        """What a reader needs beyond the first proof, with formulas between dollars."""
        return ""

    def rates(
        self, problem: Problem, rho2: fmpq | None, witness: Witness | None
    ) -> dict[str, fmpq | None]:
        """What a result shows, from the certificate's rho2 and witness."""
        return {"rho2": rho2, "rho_lower": None if witness is None else witness.rho}

    def excluded(self, problem: Problem, witness: Witness) -> str:
        """What a witness rules out, completing "no ... holds"."""
        unit = self.unit(problem)
        return f"rate below {root_bound(witness.rho2, upper=False)}{f' per {unit}' if unit else ''}"

    def describe(self, problem: Problem, rho2: fmpq, floor: fmpq | None) -> list[str]:
        measure = measure_text(problem)
        bound = f"c {growth(problem, rho2)}rho^(2k)"
        if problem.is_random:
            measure = f"E[{measure}]"
        if floor is not None:
            bound += f" + {significant(floor, upper=True)}"
        return [
            "some c, set by the oracles and the start, gives in any dimension and for all k",
            f"    {measure} <= {bound},",
            f"    with rho = {root_bound(rho2, upper=True)} (rho^2 = {rho2}).",
        ]


class LinearRate(Statement, kind="linear-rate"):
    """k counts steps."""


class RatePerPeriod(Statement, kind="rate-per-period"):
    """k counts the periods of a schedule.

    The error may be much larger within a period than at its start. So a floor takes one proof for
    each step at which a period can be said to start, and is the largest of theirs.
    """

    def unit(self, problem: Problem) -> str:
        return f"period of {problem.period} steps"

    def problem_of(self, problem: Problem, proof: int) -> Problem:
        if not isinstance(problem.method, Schedule) or proof >= problem.period:
            raise InvalidCertificate("there are more proofs than steps in a period")
        if proof == 0:
            return problem
        rewrites = (SharedValues(),) if problem.shares_values else ()
        return replace(problem, method=problem.method.starting_at(proof), rewrites=rewrites)

    def floor(self, problem: Problem, rho2: fmpq, steps: Sequence[Step]) -> fmpq | None:
        floor = super().floor(problem, rho2, steps)
        if floor is not None and len(steps) < problem.period:
            raise InvalidCertificate("a floor needs a proof for each step of the period")
        return floor

    def argument(self, problem: Problem, rho2: fmpq, floor: fmpq | None, write: Writer) -> str:
        counts = f"Here $k$ counts periods of {problem.period} steps."
        if floor is None:
            return counts
        return (
            f"{counts} The certificate has such a proof from each step of the period, and what "
            "follows is the worst of them."
        )

    def describe(self, problem: Problem, rho2: fmpq, floor: fmpq | None) -> list[str]:
        where = "the start" if floor is None else "every step"
        counts = (
            f"Here k counts periods of {problem.period} steps, and this holds at {where} of each."
        )
        return [*super().describe(problem, rho2, floor), counts]


class RatePerEpoch(Statement, kind="rate-per-epoch"):
    """k counts epochs, within which the variance is in units of the first squared distance.

    With V the squared distance, an epoch of N steps multiplies it by rho2^N + floor (1 - rho2^N).
    """

    is_rate_of_lmi = False

    def unit(self, problem: Problem) -> str:
        return "epoch"

    def floor(self, problem: Problem, rho2: fmpq, steps: Sequence[Step]) -> None:
        (step,) = steps
        if not step.contracts_measure or step.rho2 >= 1 or self.factor(problem, step) > rho2:
            raise InvalidCertificate("the bound for one step does not give the rate per epoch")

    def argument(self, problem: Problem, rho2: fmpq, floor: fmpq | None, write: Writer) -> str:
        """`floor` is that of one step."""
        decay = f"rho2^({problem.epoch})"
        return (
            "That is one step of an epoch, with $V$ in units of the anchor's squared distance. "
            f"An epoch starts from $V[0] = 1$, so its ${problem.epoch}$ steps multiply that "
            f"distance by at most ${decay} + {write(floor or fmpq(0))} (1 - {decay}) <= "
            f"{significant(rho2, upper=True)}$. After $k$ epochs,"
        )

    @staticmethod
    def factor(problem: Problem, step: Step) -> fmpq:
        """An upper bound on what an epoch multiplies the squared distance by."""
        assert problem.epoch is not None
        with working_precision(128):
            decay = arb(step.rho2) ** problem.epoch
            factor = decay + arb(step.floor or 0) * (1 - decay)
            return (factor + arb(2) ** -1000).upper().fmpq()  # the offset keeps the fraction short


class RatePerAveragedEpoch(Statement, kind="rate-per-averaged-epoch"):
    """k counts epochs, each of which ends at the mean of its iterates. The LMI's rate is theirs."""

    def unit(self, problem: Problem) -> str:
        return "epoch"

    def argument(self, problem: Problem, rho2: fmpq, floor: fmpq | None, write: Writer) -> str:
        return (
            f"Summed over the $T = {problem.epoch}$ steps of an epoch, these bound the mean of the "
            "measure, which is convex, by $rho2$ times that of the anchor. After $k$ epochs,"
        )


class DecayInTime(Statement, kind="decay-in-time"):
    """dV/dt <= -2 decay_rate V, so by Gronwall's lemma |state(t) - state*| <= c exp(-decay_rate t).

    A result's rho is the factor exp(-decay_rate) of one unit of time.
    """

    is_rate_of_lmi = False

    def unit(self, problem: Problem) -> str:
        return "unit of time"

    def rates(
        self, problem: Problem, rho2: fmpq | None, witness: Witness | None
    ) -> dict[str, fmpq | None]:
        assert problem.flow is not None
        proved = None if rho2 is None else problem.flow.decay_rate(rho2)
        limit = None if witness is None else problem.flow.decay_rate(witness.rho2)
        return {
            "rho2": None if proved is None else _exponential(-2 * proved, upper=True),
            "rho_lower": None if limit is None else _exponential(-limit, upper=False),
            "decay_rate": proved,
            "decay_rate_upper": limit,
        }

    def excluded(self, problem: Problem, witness: Witness) -> str:
        assert problem.flow is not None
        return f"decay rate above {significant(problem.flow.decay_rate(witness.rho2), upper=True)}"

    def describe(self, problem: Problem, rho2: fmpq, floor: fmpq | None) -> list[str]:
        assert problem.flow is not None
        rate = problem.flow.decay_rate(rho2)
        return [
            "some c, set by the oracles and the start, gives in any dimension and for all t >= 0",
            "    |state(t) - state*| <= c exp(-decay_rate t),",
            f"    with decay_rate = {significant(rate, upper=False)} (exactly {rate}).",
        ]


def _exponential(x: fmpq, upper: bool) -> fmpq | None:
    """A bound on exp(x), which keeps the digits of its distance from 1. None if it is huge."""
    if x > LARGEST_EXPONENT:
        return None if upper else _exponential(fmpq(LARGEST_EXPONENT), upper)
    if x < -LARGEST_EXPONENT:
        return _exponential(fmpq(-LARGEST_EXPONENT), upper) if upper else fmpq(0)
    with working_precision(128 - 4 * min(magnitude(x), 0)):
        value = arb(x).exp()
        return (value.upper() if upper else value.lower()).fmpq()


def growth(problem: Problem, rho2: fmpq) -> str:
    """At the rate 1, a drift adds up."""
    return "(k + 1) " if rho2 == 1 and (problem.is_random or problem.may_have_floor) else ""


def describe_average(problem: Problem, average: fmpq) -> str:
    measure = f"E[{measure_text(problem)}]" if problem.is_random else measure_text(problem)
    return (
        f"The time average of {measure} over k < N is at most "
        f"{significant(average, upper=True)} + c/N."
    )


def measure_text(problem: Problem) -> str:
    """In the names of the system's equations."""
    if problem.measure == "distance":
        return "|state[k] - state*|^2"
    if isinstance(problem.system, Program):
        row = problem.equilibrium.output
        point = combination(row.values(), [at(name, 0) for name in row])
        return f"|{point} - x*|^2" if problem.measure == "output" else f"f({point}) - f*"
    if problem.measure == "residual":
        return "|state[k+1] - state[k]|^2"
    call = Place("call") if problem.measure == "output" else common_point(problem)[0]
    point = at(problem.system.call_names()[call.position][0], call.step)
    return (
        f"|{point} - x*|^2" if problem.measure == "output" else f"objective({point}) - objective*"
    )


def rate_statement(problem: Problem) -> Statement:
    """The statement of a rate that fits this problem."""
    if problem.flow is not None:
        return DecayInTime()
    if problem.epoch is not None:
        epoch = problem.system.epoch if isinstance(problem.system, Program) else None
        return RatePerAveragedEpoch() if epoch and epoch.averaged else RatePerEpoch()
    return RatePerPeriod() if problem.period > 1 else LinearRate()
