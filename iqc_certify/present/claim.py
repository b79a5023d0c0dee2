"""What a rate means: its claim as a sentence, and the iterations that reach an accuracy.

A count is rounded up. It includes the constant in front of the rate where a proof bounds that, and
otherwise says that it does not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flint import arb, fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import ONE, identity, is_semidefinite, magnitude, round_up, stack
from iqc_certify.core.jumps import TableSystem
from iqc_certify.core.lmi.conditions import Lmi, Proof
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.rewrites import CarriedCall, FewerStates
from iqc_certify.core.run import at
from iqc_certify.core.statements import RatePerAveragedEpoch, RatePerEpoch, measure_text
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.core.text import number, significant
from iqc_certify.methods.expressions import Scope
from iqc_certify.present.squares import approximate_spectrum

ACCURACY = "1e-6"
MAX_CONSTANT_SIZE = 60  # of a P whose largest eigenvalue is bounded
SPARE = fmpq(1001, 1000)  # covers the error of that eigenvalue, which is found in floats
# The families whose V may be on the state alone, in the norm that the measure `distance` has.
ON_STATE = ("lyapunov", "sector", "second-moment", "reduced", "interpolation", "matrix", "probed")
NAMED_STATES = 4  # more are called "the state"
USUAL_SOLUTION = "x* is a point where the oracle"  # this line goes without saying
LONGEST_PREMISE = 400  # characters; the certificate has them all


def read_accuracy(given: Any) -> fmpq:
    accuracy = Scope({}).evaluate(given, "the accuracy")
    if not 0 < accuracy < 1:
        raise InputError("the accuracy is a factor between 0 and 1, such as 1e-6")
    return accuracy


def start_constant(problem: Problem, lmi: Lmi, proof: Proof) -> fmpq | None:
    """A checked c with V <= c |state|^2, if V is a quadratic form in the state alone."""
    if lmi.family not in ON_STATE and (lmi.family != "full" or problem.system.tables):
        return None
    system = problem.system
    names = [signal for part in lmi.lyapunov for signal in part.signals]
    if system.tables:
        # Only means and spreads. One P on all the entries would add them up, and not average them.
        is_plain = not (lmi.weights or lmi.history or _has_offsets(problem)) and lmi.lyapunov[1:]
        on_state = bool(is_plain) and len(names) == len(system.states) + len(system.tables)
    else:
        on_state = names == [at(x, 0) for x in system.states]
    if not on_state or len(names) > MAX_CONSTANT_SIZE or _forgets_start(problem):
        return None
    largest = max(approximate_spectrum(P)[-1] for P in proof.matrices.values())
    for guess in (largest, largest * SPARE):
        c = round_up(guess, 2 - magnitude(guess))
        if all(is_semidefinite(c * identity(P.nrows()) - P) for P in proof.matrices.values()):
            return c
    return None


def _forgets_start(problem: Problem) -> bool:
    """Whether the first step reads a state that was removed as the others determine it later."""
    for rewrite, stage in zip(problem.rewrites, problem.stages, strict=False):
        if isinstance(rewrite, FewerStates):
            read = stack(stage.modes[0].A, stage.C)
            if read * rewrite.expand * rewrite.keep != read:
                return True
    return False


def _has_offsets(problem: Problem) -> bool:
    """Whether the components' gradients at x* keep the method from resting there."""
    return isinstance(problem.system, Program) and problem.equilibrium.rest.has_offsets


@dataclass(frozen=True)
class Promise:
    """measure[k] <= c rho^(2k) D + floor, for a claim with rho < 1.

    D is the squared distance at the start. If `c` is None, c D is known only to be finite.
    """

    claim: Claim
    c: fmpq | None

    @classmethod
    def of(cls, claim: Claim, lmi: Lmi) -> "Promise":
        certificate = claim.certificate
        problem, statement, proofs = certificate.problem, certificate.statement, certificate.proofs
        if isinstance(statement, RatePerEpoch):  # its V is the squared distance of the anchor
            return cls(claim, ONE)
        if isinstance(statement, RatePerAveragedEpoch) or len(proofs) > 1:
            return cls(claim, None)
        return cls(claim, start_constant(problem, lmi, proofs[0]))

    @property
    def problem(self) -> Problem:
        return self.claim.certificate.problem

    def iterations(self, accuracy: fmpq) -> int:
        """The least k, or one more, with c rho^(2k) <= accuracy. Without a c, it is taken as 1."""
        rho2, decay_rate = self.claim.rho2, self.claim.rates.get("decay_rate")
        assert rho2 is not None
        with working_precision(128 - 4 * magnitude(1 - rho2)):
            fall = -arb(rho2).log() if decay_rate is None else 2 * arb(decay_rate)
            needed = arb((self.c or ONE) / accuracy).log() / fall
            return max(0, int(needed.upper().fmpq().ceil()))

    def sentence(self) -> str:
        problem, floor = self.problem, self.claim.floor
        factor = "rho^(2k)" if problem.flow is None else "exp(-2 decay_rate t)"
        if self.c is None:
            bound, meaning = f"c {factor}", "c depends on the start"
            meaning += " and on the functions" if problem.assumptions else ""
        else:
            bound = f"{factor} D" if self.c == 1 else f"{number(self.c)} {factor} D"
            meaning = f"D is {self._start()}"
        bound += "" if floor is None else f" + {significant(floor, upper=True, digits=6)}"
        when = f"after k {self._units()}" if problem.flow is None else "at the time t"
        mean = "in expectation " if problem.is_random else ""
        claim = f"{when} {self._measure()} is {mean}at most {bound}, where {meaning}."
        return " ".join([_premise(problem), claim, *self._glosses()])

    def _glosses(self) -> Iterator[str]:
        """Where the method or its state is not simply the one that was written."""
        problem = self.problem
        if problem.repair_size:
            yield "This is about the method with its rounded entries mended."
        if problem.measure in ("output", "value") and self.c is None:
            return  # the claim mentions no state
        if isinstance(problem.system, TableSystem):
            yield "A table counts by the mean over its entries."
        for rewrite, stage in zip(problem.rewrites, problem.stages, strict=False):
            if isinstance(rewrite, CarriedCall):
                oracle = stage.calls[rewrite.again]
                yield f"The state includes {rewrite.state}, the answer of {oracle} that is reused."
        is_unnamed = len(problem.system.states) > NAMED_STATES or problem.measure == "residual"
        if is_unnamed and any(isinstance(rewrite, FewerStates) for rewrite in problem.rewrites):
            yield "Redundant states are left out."

    def count(self, accuracy: fmpq) -> str:
        count, floor, share = self.iterations(accuracy), self.claim.floor, _share(accuracy)
        if self.problem.flow is not None:
            span = f"a time of {count:,}"
        else:
            span = f"{count:,} {self._units(count)}"
        if self.c is not None:
            return (
                f"after {span}, the bound is at most {share} D{'' if floor is None else ' + floor'}"
            )
        part = "the bound" if floor is None else "the bound's part above the floor"
        return f"{span} to multiply {part} by {share} (asymptotic: c is not known)"

    def _units(self, count: int = 2) -> str:
        unit = self.claim.certificate.statement.unit(self.problem) or "step"
        first, *rest = unit.split()
        return " ".join([first if count == 1 else f"{first}s", *rest])

    def _distance(self) -> str:
        system = self.problem.system
        if self.problem.epoch is not None:
            return "the squared distance of the iterate from the solution"
        rest = "its value at x*" if _has_offsets(self.problem) else "its fixed point"
        if system.tables or len(system.states) > NAMED_STATES:
            return f"the squared distance of the state from {rest}"
        names = system.states[0] if len(system.states) == 1 else f"({', '.join(system.states)})"
        return f"the squared distance of {names} from {rest}"

    def _measure(self) -> str:
        is_distance = self.problem.measure == "distance"
        return self._distance() if is_distance else measure_text(self.problem)

    def _start(self) -> str:
        is_distance = self.problem.measure == "distance"
        return f"{'that squared distance' if is_distance else self._distance()} at the start"


def _premise(problem: Problem) -> str:
    lines = [line for line in problem.describe_assumptions() if not line.startswith(USUAL_SOLUTION)]
    if problem.measure == "residual":  # any other measure mentions the solution
        lines.append("the problem has a solution")
    if not lines:
        return "From any start,"
    text = lines[0] if len(lines) == 1 else f"{'; '.join(lines[:-1])}; and {lines[-1]}"
    if len(text) > LONGEST_PREMISE:
        is_tied = isinstance(problem.system, Program) and problem.equilibrium.conserved
        start = " and from a start as below" if is_tied else ""
        return f"Under the problem's assumptions{start}, in any dimension,"
    return f"Suppose that {text}. Then in any dimension,"


def _share(accuracy: fmpq) -> str:
    size = magnitude(accuracy)
    if size > -4:
        return number(accuracy)
    return f"{significant(accuracy / fmpq(10) ** size, upper=True)}e{size}"


def steps_to(claim: DecayClaim, accuracy: fmpq) -> int:
    """A k at which a sublinear bound is at most this share of its start, and at k - 1 is not."""
    decay, problem = claim.certificate.decay, claim.certificate.problem
    inverse, power = decay.inverse(problem.lag), int(decay.loss.q)

    def is_reached(k: int) -> bool:
        growth = fmpq(k + 1, problem.opening.count + 1) ** int(decay.loss.p)
        return bool(inverse(k) > 0 and growth <= (accuracy * inverse(k)) ** power)

    low, high = claim.first - 1, claim.first
    while not is_reached(high):
        low, high = high, 2 * high + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_reached(middle) else (middle, high)
    return high


def decay_count(claim: DecayClaim, accuracy: fmpq) -> str:
    return f"after {steps_to(claim, accuracy):,} steps, the factor is at most {_share(accuracy)}"
