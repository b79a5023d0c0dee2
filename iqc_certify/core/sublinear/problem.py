"""A method that runs for ever, and a few consecutive steps of it.

Step k is `opening.steps[k]` for k < `opening.count`, and from there on it is `step` at
t = k - `opening.count`. The classes, the start and the measure are those of the opening.

A method with a `pace` has a clock of its own instead, such as FISTA's sequence. It reads t_0 = 0 at
the start, and step k is `step` at some z >= 0 for which `pace` gives t_k and t_k+1. A window knows
the z of its first step at most. So each state that its last step moves by a varying coefficient is
taken to be any vector, which allows more runs and no fewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ZERO, Matrix, Scalar, Symbolic, beside, from_rows, is_zero, row
from iqc_certify.core.forms import (
    NOTHING,
    ORIGIN,
    Form,
    Vector,
    combined,
    constant,
    function_value,
    inner,
    signal,
    weighted_sum,
)
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.method import Horizon, explicit_oracles
from iqc_certify.core.horizon.transcript import Condition, Transcript, Visit
from iqc_certify.core.horizon.writer import Moment
from iqc_certify.core.kernel import Fact, MatrixFact, Span
from iqc_certify.core.noise import Noise, Sampling
from iqc_certify.core.sublinear.functions import composed, is_nonnegative, parts, text_of
from iqc_certify.core.system import System, quoted
from iqc_certify.core.text import number, signed_sum

MAX_OPENING = 12  # steps
MAX_EXTRA = 4
MAX_FREE = 30  # vectors in a window


def step_at(step: System, time: Scalar) -> System:
    def at(M: Matrix) -> Matrix:
        return from_rows([[composed(entry, time) for entry in line] for line in M.tolist()])

    return System(at(step.A), at(step.B), at(step.C), at(step.D), step.states, step.calls)


def has_floor(noise: Noise | None) -> bool:
    """Whether some of the noise stays at the solution."""
    return noise is not None and noise.without_floor() != noise


def _varies(M: Matrix) -> bool:
    return any(isinstance(entry, Symbolic) for entry in M.entries())


@dataclass(frozen=True)
class Endless:
    opening: Horizon
    step: System
    lag: int  # 1 if the measure of step k is read after it, at k + 1, and otherwise 0
    # Combinations of the next states and the step's answers, where a proof also asks the oracles.
    extra: tuple[tuple[fmpq, ...], ...] = ()
    pace: tuple[Scalar, Scalar] | None = None

    def __post_init__(self) -> None:
        opening, step = self.opening, self.step
        if not opening.count <= min(MAX_OPENING, len(opening.steps)) or self.lag not in (0, 1):
            raise InputError(f"the opening lists its steps, at most {MAX_OPENING}; a lag is 0 or 1")
        if step.states != opening.states or not opening.assumptions.keys() >= {*step.calls}:
            raise InputError("the steps need the same states, and an assumption on each oracle")
        if any(one.inverse or not one.calls for one in (step, *opening.steps)):
            raise InputError("a bound for every k needs a call in each step, and no lmo")
        left, right = step.fixed_point_equations(tuple(opening.assumptions))
        if not all(map(is_zero, (left * opening.rest - right).entries())):
            raise InputError("the state at rest is not a fixed point of every step")
        if not all(map(opening.is_indifferent_to, range(len(opening.assumptions)))):
            raise InputError("the start or the measure changes when the solution moves")
        reads_calls = self.extra or opening.measure.gap or opening.start.gap
        if reads_calls and any(one.calls != step.calls for one in opening.steps):
            raise InputError("a gap or an extra point needs the same calls in each step")
        if isinstance(opening.noise, Sampling) and explicit_oracles(step) != opening.explicit:
            raise InputError("the mini-batches are those of one oracle in every step")
        width = len(step.states) + len(step.calls)
        if len(self.extra) > MAX_EXTRA or any(len(point) != width for point in self.extra):
            raise InputError(
                f"there are at most {MAX_EXTRA} extra points, with a weight for each state and call"
            )
        if self.has_floor and not opening.size:
            raise InputError("under noise, the size of the start must be positive")
        if self.pace is not None:
            self._validate_pace(*self.pace)
        if self.lag and opening.measure.looks_ahead:
            raise InputError("the length of a step is read with no lag")
        kinds = opening.assumptions.values()
        readings = (*opening.measure.readings, *opening.start.readings)
        has_gradient = self.extra or any(kind == "gradient" for kind, _ in readings)
        if has_gradient and not all(kind.is_single_valued for kind in kinds):
            raise InputError("the gradient as a measure needs oracles with one value at a point")

    def _validate_pace(self, now: Scalar, following: Scalar) -> None:
        """The clock gains at least 1 in a step, and some z stands for each reading."""
        if self.opening.count or any(map(_varies, (self.step.C, self.step.D))):
            raise InputError("a sequence may set the next states, but not the points of the calls")
        above, below = parts(now)
        is_onto = above(0) <= 0 < above.leading_coefficient() and above.degree() > below.degree()
        if not (is_onto and is_nonnegative(parts(following - now - 1)[0])):
            raise InputError("a sequence must grow steadily")

    @property
    def has_floor(self) -> bool:
        return has_floor(self.opening.noise)

    def step_number(self, k: int) -> System:
        opening = self.opening
        return (
            opening.steps[k] if k < opening.count else step_at(self.step, ZERO + k - opening.count)
        )

    def window(self, count: int, time: Scalar | None) -> "Window":
        return SystemWindow(self, count, time)

    def describe(self) -> list[str]:
        first, lines = self.opening.count, []
        for k in range(first):
            lines += [f"step {k}:", *(f"    {line}" for line in self.opening.steps[k].describe())]
        if self.pace is None:
            lines.append(f"each step k from {first} on:")
        else:
            now, following = (text_of(time, "z") for time in self.pace)
            lines.append(f"t[0] = 0, and t[k] = {now} and t[k+1] = {following} for some z >= 0")
            lines.append("each step k, with its z:")
        for left, coefficients, signals, call in (
            e for b in self.step.equations() for e in b.equations
        ):
            terms = [
                self._term(c, name)
                for c, name in zip(coefficients, signals, strict=True)
                if not is_zero(c)
            ]
            if call is None:
                lines.append(f"    next {quoted(left)} = {signed_sum(terms)}")
            else:
                answer = f"{self.step.call_names()[call][1]} from {self.step.calls[call]} at {left}"
                lines.append(f"    {left} = {signed_sum(terms)},  {answer}")
        return [*lines, *self.opening.describe_setting()]

    def _term(self, coefficient: Scalar, name: str) -> tuple[bool, str]:
        if isinstance(coefficient, Symbolic):
            text = text_of(coefficient, "k" if self.pace is None else "z", self.opening.count)
            return False, f"[{text}] {quoted(name)}"
        factor = "" if abs(coefficient) == 1 else f"{number(abs(coefficient))} "
        return coefficient < 0, factor + quoted(name)


class Window:
    """Steps from any state at k = `opening.count` + `time`; or from the start, if that is None.

    The `budget` is what a bound is a multiple of: the start's quantity, or under noise its size.
    """

    def __init__(self, assumptions: dict[str, Assumption], time: Scalar | None) -> None:
        self.from_start, self.is_for_all_t = time is None, isinstance(time, Symbolic)
        self.states: list[Sequence[int]] = []
        self.visits: list[list[Visit]] = []  # of each step: its calls, then the measure's
        self.answers: list[Sequence[int]] = []  # of each step: what is the same in every window
        self.measures: list[Form] = []
        self.budget, self._assumptions = NOTHING, assumptions

    def _finish(self, run: Transcript) -> None:
        self.run = run
        if any(visit.role == "probe" for visit in self.run.visits):
            raise InputError("the objective is read where a function with kinks may be infinite")
        if len(self.run.free) > MAX_FREE:
            raise InputError(f"a few steps are limited to {MAX_FREE} states and calls in all")

    @cached_property
    def facts(self) -> list[Fact]:
        facts = Facts(self.run)
        stated = (
            f
            for f, _ in facts.stated.values()
            if isinstance(f, Fact) and f.name.rule == "condition"
        )
        pairs = (facts.of_pair(pair).fact for pair in facts.pairs())
        return [*stated, *(fact for fact in pairs if isinstance(fact, Fact)), *facts.zero_means()]

    @cached_property
    def matrix_facts(self) -> list[MatrixFact]:
        return [f for f, _ in Facts(self.run).stated.values() if isinstance(f, MatrixFact)]

    @cached_property
    def span(self) -> Span:
        free = {number: signal(position) for position, number in enumerate(self.run.free)}
        rows: list[Vector] = []
        for index, (_, terms) in enumerate(self.run.vectors):
            weights, earlier = [w for _, w in terms or ()], [rows[i] for i, _ in terms or ()]
            rows.append(free[index] if terms is None else combined(weights, earlier))
        lines = [[row.weights.get((0, i), ZERO) for i in range(len(free))] for row in rows]
        return Span(range(len(rows)), from_rows(lines))

    def slots(self, offset: int, history: int) -> tuple[list[int], list[int | None]]:
        """The vectors and the values on which V at this step may depend.

        They are its states, and what the next `history` steps get from their calls.
        """
        steps = slice(offset, offset + history)
        visits = chain.from_iterable(self.visits[steps])
        values = [visit.value for visit in visits if self._assumptions[visit.oracle].is_function]
        return list(chain(self.states[offset], *self.answers[steps])), values

    def potential(self, V: Form, offset: int, history: int, time: Scalar) -> Form:
        """V, a form on the slots with coefficients in t, at this step and this t."""
        numbers, values = self.slots(offset, history)
        vectors = [signal(number) if number else ORIGIN for number in numbers]
        terms = [
            (composed(c, time) * (1 if a == b else 2), inner(vectors[a], vectors[b]))
            for (_, a, b), c in V.gram.items()
        ]
        for slot, c in V.values.items():
            if (value := values[slot]) is not None:
                terms.append((composed(c, time), function_value(value)))
        return weighted_sum(terms)


class SystemWindow(Window):
    def __init__(self, problem: Endless, count: int, time: Scalar | None) -> None:
        opening, writer = problem.opening, problem.opening.writer()
        super().__init__(opening.assumptions, time)
        run = writer.run
        state = (
            writer.start(opening.states, opening.initial)
            if time is None
            else [run.free(f"{s}[0]") for s in opening.states]
        )
        self.states.append(state)
        self.budget = constant(opening.size) if problem.has_floor else NOTHING
        for j in range(count):
            step = problem.step_number(j) if time is None else step_at(problem.step, time + j)
            writer.seen = []
            now = writer.step(step, j, self.states[j])
            if problem.pace is not None and j == count - 1:
                moves = beside(problem.step.A, problem.step.B)
                following = [
                    run.free(f"{name}[{count}]") if _varies(row(moves, i)) else now.following[i]
                    for i, name in enumerate(step.states)
                ]
                now = now._replace(following=following)
            self.states.append(now.following)
            at = Moment(str(j + 1), now.following) if problem.lag else now
            self.measures.append(writer.form(opening.measure, at))
            for point in problem.extra:
                vectors = (*now.following, *(visit.u for visit in now.calls))
                y = run.combine(zip(vectors, point, strict=True), f"extra[{j + 1}]")
                writer.seen += [run.explicit(oracle, y) for oracle in opening.assumptions]
            self.visits.append(list(writer.seen))
            # A subgradient that only the measure asked for need not be the same in every window.
            self.answers.append(
                [
                    visit.u
                    for i, visit in enumerate(writer.seen)
                    if i < len(problem.step.calls)
                    or opening.assumptions[visit.oracle].is_single_valued
                ]
            )
            if time is None and j == 0:
                start = writer.form(opening.start, now)
                if problem.has_floor:
                    run.conditions.append(Condition("the start", self.budget - start))
                else:
                    self.budget = start
        self._finish(writer.finished([NOTHING]))
