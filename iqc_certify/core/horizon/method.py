"""N steps of a method, with a start and a measure, and the transcript that they stand for.

The state at rest is `rest` times (x*, u*_2, ..., u*_k), where u*_j is the value of oracle j at the
solution. Moving the origin to x*, or subtracting each oracle's tangent there, maps runs to runs.
Where that also keeps the classes, the start and the measure, x* or the u*_j are taken to be zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ONE, ZERO, is_zero
from iqc_certify.core.forms import (
    Form,
    constant,
)
from iqc_certify.core.horizon.measured import Measured
from iqc_certify.core.horizon.quantity import Quantity
from iqc_certify.core.horizon.transcript import (
    MAX_FREE,
    Condition,
    Transcript,
    require_oracles,
)
from iqc_certify.core.horizon.writer import Moment, Writer
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError, Sampling
from iqc_certify.core.system import MAX_CALLS, System, quoted, require_names, require_shape
from iqc_certify.core.text import combination, number

MAX_STEPS = 2000
MAX_PRODUCTS = 200_000  # in the measures of all the steps
ITERATES = ("last", "best", "average")
SHOWN_STEPS = 3  # of a method whose steps all differ


def explicit_oracles(step: System) -> set[str]:
    calls = enumerate(step.calls)
    return {oracle for i, oracle in calls if is_zero(step.D[i, i]) and i not in step.inverse}


class Expansion(NamedTuple):
    """A transcript, and where it has the method's states and the solution."""

    transcript: Transcript
    states: dict[int, Sequence[int]]  # by step
    solution: list[int]  # x* and the u*_j
    optimum: Form


@dataclass(frozen=True)
class Horizon(Measured, kind="method"):
    """The worst `measure` after `count` steps, from any start at which `start` <= `size`."""

    steps: tuple[System, ...]  # they are taken in turn, and then again from the first
    count: int
    assumptions: dict[str, Assumption]  # by oracle
    rest: fmpq_mat
    initial: tuple[fmpq | None, ...]  # each state as a multiple of one vector; None: any vector
    start: Quantity
    size: fmpq
    measure: Quantity
    # "best": its least value at k = 0, ..., N. "average": at the mean of the states 1, ..., N.
    iterate: str = "last"
    noise: Noise | None = None  # of each explicit call. If it is random, measures are expectations

    def __post_init__(self) -> None:
        if not 0 <= self.count <= MAX_STEPS or not 0 < len(self.steps) <= MAX_STEPS + 1:
            raise InputError(f"a bound is limited to {MAX_STEPS} steps")
        if self.count * max(len(step.calls) for step in self.steps) > MAX_FREE:
            raise InputError(f"a bound is limited to {MAX_FREE} oracle calls")
        if not self.assumptions or any(
            step.states != self.states or not self.assumptions.keys() >= set(step.calls)
            for step in self.steps
        ):
            raise InputError("the steps need the same states, and an assumption on each oracle")
        require_names("oracle", tuple(self.assumptions), MAX_CALLS)
        require_oracles(self.assumptions)
        require_shape("the state at rest", self.rest, len(self.states), len(self.assumptions))
        for step in self.steps:
            left, right = step.fixed_point_equations(tuple(self.assumptions))
            if left * self.rest != right:
                raise InputError("the state at rest is not a fixed point of every step")
        if len(self.initial) != len(self.states) or self.size < 0:
            raise InputError("each state needs a start, and its size is not negative")
        if type(self.noise) not in (NoneType, RelativeError, GradientNoise, Sampling):
            raise InputError(
                "a run of steps takes a relative error, gradient noise or mini-batches"
            )
        if isinstance(self.noise, Sampling) and len(self.explicit) != 1:
            raise InputError("with mini-batches, just one oracle is called explicitly")
        if self.iterate not in ITERATES:
            raise unknown_name("iterate", self.iterate, ITERATES)
        for quantity in (self.start, self.measure):
            quantity.require_states(len(self.states))
        readings, values = len(self.measure.readings), len(self.measure.values)
        work = readings**2 + (readings + values) * len(self.assumptions) * len(self.states)
        if self.iterate == "best" and self.count * work > MAX_PRODUCTS:
            raise InputError("the measure has too many terms to be read at every step")
        if self.iterate == "average" and (self.measure.looks_ahead or not self.count):
            raise InputError("an average needs a step, and has no next state for a residual")
        terms = [oracle for oracle, _ in (*self.start.gap, *self.measure.gap)]
        if not all(set(terms) <= set(step.calls) for step in self.steps):
            raise InputError("a duality gap needs a call of each of its terms in every step")
        is_function = all(kind.is_function for kind in self.assumptions.values())
        if (self.uses_values or terms) and not is_function:
            raise InputError("an operator has no function value: measure the distance or residual")
        for quantity in (self.start, self.measure):
            quantity.require_convex_duals(self.assumptions)

    @property
    def states(self) -> tuple[str, ...]:
        return self.steps[0].states

    @property
    def error(self) -> fmpq:
        """How large the error of a call may be, relative to its answer, if it is not random."""
        return self.noise.delta if isinstance(self.noise, RelativeError) else ZERO

    @property
    def is_random(self) -> bool:
        return self.noise is not None and self.noise.zero_mean

    @cached_property
    def explicit(self) -> set[str]:
        """The oracles whose calls get the noise."""
        return {oracle for step in self.steps for oracle in explicit_oracles(step)}

    def admits(self, sizes: Sequence[Sequence[fmpq]], is_member: Callable[..., bool]) -> bool:
        """Mini-batches come from the components f + <r_i, x>, which are the same at every step."""
        if not isinstance(self.noise, Sampling):
            return True
        is_offset = not any(parts[0] for parts in sizes) and len({*map(tuple, sizes)}) <= 1
        return is_offset and is_member(*self.explicit, self.noise.component)

    @property
    def uses_values(self) -> bool:
        return bool(self.start.values or self.measure.values)

    @cached_property
    def needs_minimum(self) -> bool:
        growth = [kind.least_growth() for kind in self.assumptions.values()]
        is_minimum = all(c is not None for c in growth) and sum(c or 0 for c in growth) >= 0
        return self.uses_values and not is_minimum

    @property
    def smoothness(self) -> fmpq | None:
        """The largest curvature, where there is one function."""
        first, *others = self.assumptions.values()
        return None if others else (first.curvature() or (ZERO, None))[1]

    @property
    def has_members(self) -> bool:
        has_minimum = not self.needs_minimum or self.smoothness is not None
        return has_minimum and super().has_members

    def is_indifferent_to(self, column: int) -> bool:
        """Whether x* (column 0) or a u*_j can be taken to be zero."""
        kinds, moved = self.assumptions.values(), [line[column] for line in self.rest.tolist()]
        minds_tangent = self.error or any(kind.minds_tangent for kind in kinds)
        if any(kind.minds_origin for kind in kinds) or (column and minds_tangent):
            return False
        tied = [[c, move] for c, move in zip(self.initial, moved, strict=True) if c is not None]
        if fmpq_mat(tied).rank() > int(any(c for c, _ in tied)):  # the start cannot follow
            return False
        points = (*self.start.points, *self.measure.points)
        return all(
            sum(w * move for w, move in zip(p, moved, strict=True)) == int(not column)
            for p in points
        )

    @property
    def transcript(self) -> Transcript:
        return self.expansion.transcript

    def writer(self) -> Writer:
        zeros = [self.is_indifferent_to(column) for column in range(len(self.assumptions))]
        return Writer(
            self.assumptions, self.rest, zeros, self.noise, self.needs_minimum, self.smoothness
        )

    @cached_property
    def expansion(self) -> Expansion:
        writer, N, states = self.writer(), self.count, dict[int, Sequence[int]]()
        run, state = writer.run, writer.start(self.states, self.initial)
        measures, mean = [], [0] * len(state)
        for k in range(N + 1):
            # A quantity is read after the step from its state, whose calls it may then share.
            looks_ahead = self.measure.looks_ahead or (k == 0 and self.start.looks_ahead)
            step = self.steps[k % len(self.steps)]
            at = writer.step(step, k, state) if k < N or looks_ahead else Moment(str(k), state)
            if k == 0:
                form = constant(self.size) - writer.form(self.start, at)
                run.conditions.append(Condition("the start", form))
            if self.iterate == "best" or (self.iterate == "last" and k == N):
                measures.append(writer.form(self.measure, at))
            states |= {k: state, k + 1: at.following} if at.following else {k: state}
            state = list(at.following)
            if self.iterate == "average" and k < N:
                mean = [
                    run.combine([(total, ONE), (new, fmpq(1, N))], f"mean({name})[{k + 1}]")
                    for name, total, new in zip(self.states, mean, state, strict=True)
                ]
        if self.iterate == "average":
            measures.append(writer.form(self.measure, Moment("mean", mean)))
        return Expansion(writer.finished(measures), states, writer.solution, writer.optimum)

    @property
    def read_at(self) -> tuple[Sequence[str], fmpq_mat]:
        return self.states, self.rest

    def start_text(self) -> str:
        return f"{self.text(self.start, '0')} <= {number(self.size)}"

    def premises(self) -> list[tuple[str, str]]:
        classes = [
            ("class", f"{name} is {kind.describe()}") for name, kind in self.assumptions.items()
        ]
        unusual = [
            f"{quoted(state)}[0] {'is free' if c is None else '= ' + combination([c], ['x0'])}"
            for state, c in zip(self.states, self.initial, strict=True)
            if c != 1
        ]
        tied = [f"{quoted(s)}[0]" for s, c in zip(self.states, self.initial, strict=True) if c == 1]
        unusual += [" = ".join(tied)] if len(tied) > 1 else []
        noise = [("noise", self.noise.describe())] if self.noise and self.is_random else []
        gap = [("gap", text) for text in self.gap_definitions()]
        return [("start", "; ".join([self.start_text(), *unusual])), *classes, *noise, *gap]

    def gap_definitions(self) -> list[str]:
        return [quantity.gap_text() for quantity in (self.start, self.measure) if quantity.gap]

    def describe(self) -> list[str]:
        return [
            *self._describe_steps(),
            *self.describe_setting(),
            f"x0 is any vector with {self.start_text()}",
        ]

    def describe_setting(self) -> list[str]:
        """The classes, the solution, and where the states start and rest."""
        lines = [f"{name} is {kind.describe()}" for name, kind in self.assumptions.items()]
        if self.noise is not None:
            lines.append(f"at the explicit calls, {self.noise.describe()}")
        lines += self.gap_definitions()
        total = "the oracle can return" if len(self.assumptions) == 1 else "the oracles add up to"
        least = ", and a minimizer" if self.needs_minimum else ""
        lines.append(f"x* is a point where {total} zero{least}")
        solution = ["x*", *(f"{name}'(x*)" for name in list(self.assumptions)[1:])]
        for state, line, c in zip(self.states, self.rest.tolist(), self.initial, strict=True):
            start = "anywhere" if c is None else f"at {combination([c], ['x0'])}"
            name, rest = quoted(state), combination(line, solution)
            lines.append(f"{name} starts {start}, and rest({name}) = {rest}")
        return lines

    def _describe_steps(self) -> list[str]:
        period = len(self.steps)
        if period == 1:
            return self.steps[0].describe()
        lines = []
        for k in sorted({*range(min(period, SHOWN_STEPS)), period - 1}):
            if k > SHOWN_STEPS:
                lines.append(f"steps {SHOWN_STEPS} to {k - 1} are in the certificate")
            again = f" of each {period}" if period < self.count else ""
            lines += [f"step {k}{again}:", *(f"    {line}" for line in self.steps[k].describe())]
        return lines
