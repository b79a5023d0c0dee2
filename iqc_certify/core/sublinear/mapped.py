"""A method with a linear map that runs for ever, and a few consecutive steps of it.

Every vector is a deviation from a fixed point, and each oracle has its tangent there subtracted.
M = O S for an isometry O and a symmetric S with its spectrum from 0 to s_max. Turning the dual
space by O changes no product within one space, and makes both M and M' into S. No use is made of a
least singular value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from flint import fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, ZERO, Scalar
from iqc_certify.core.forms import NOTHING, ORIGIN, Form, Vector, combined, inner, signal
from iqc_certify.core.horizon.programs.reading import Ahead, Reader
from iqc_certify.core.horizon.programs.run import ProgramRun
from iqc_certify.core.horizon.recorder import Recorder
from iqc_certify.core.horizon.transcript import Condition, MatrixCondition, Visit
from iqc_certify.core.kernel import Fact, Place
from iqc_certify.core.lmi.program_facts import linear_facts
from iqc_certify.core.programs.calls import Argmin, Call, Mapped, Mean, OracleCall, Row
from iqc_certify.core.programs.linear import Samples
from iqc_certify.core.programs.program import Program
from iqc_certify.core.programs.unrolling import Linear
from iqc_certify.core.sublinear.problem import MAX_OPENING, Endless, Window

ONE_STEP = (
    "with a linear map, a bound for every k needs constant coefficients, and no noise, coins, "
    "modes or finite sum"
)


@dataclass(frozen=True)
class MappedRun(ProgramRun):
    """Its one step is made of oracles and the linear map alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        program = self.program
        is_plain = all(isinstance(c, OracleCall | Mapped | Argmin) for c in program.every(Call))
        is_one = len(self.steps) == len(program.outcomes) == 1 and program.sampled is None
        if program.linear_map is None or not (is_plain and is_one and program.has_solution):
            raise InputError(ONE_STEP)
        for name, kind in self.assumptions.items():
            if kind.minds_origin or kind.minds_tangent:
                raise InputError(f"with a linear map, {name} cannot be {kind.describe()}")

    @property
    def rest(self) -> fmpq_mat:
        return self.views.rest

    def describe_setting(self) -> list[str]:
        start, *assumed = (text for _, text in self.premises())
        return [*start.split("; ")[1:], *assumed]


@dataclass(frozen=True)
class EndlessMapped:
    """As `Endless`. A proof treats the first `opening.count` steps one by one."""

    opening: MappedRun

    lag, pace, has_floor = 0, None, False

    def __post_init__(self) -> None:
        if self.opening.count > MAX_OPENING:
            raise InputError(f"the opening has at most {MAX_OPENING} steps")

    @property
    def step(self) -> Program:
        return self.opening.program

    def window(self, count: int, time: Scalar | None) -> Window:
        return MappedWindow(self.opening, count, time)

    def describe(self) -> list[str]:
        return [*self.step.describe(), *self.opening.describe_setting()]


AnyEndless: TypeAlias = Endless | EndlessMapped


class _Writer(Reader[Vector]):
    """Records a transcript. Its values are combinations of the free vectors."""

    def __init__(self, opening: MappedRun) -> None:
        super().__init__(opening.program)
        assert self.program.linear_map is not None
        self.run, self.k = Recorder(opening.assumptions), 0
        self.map = Linear("M", ZERO, self.program.linear_map.s_max, True, Samples())
        self.visits: dict[str, Visit] = {}  # by the latest calls
        for oracle in opening.assumptions:
            self.run.visit(oracle, 0, 0, "solution")

    def number(self, v: Vector, name: str) -> int:
        return self.run.combine(((i, c) for (_, i), c in v.weights.items()), f"{name}[{self.k}]")

    def free(self, name: str) -> Vector:
        return signal(self.run.free(f"{name}[{self.k}]"))

    def combined(self, row: Row, values: Mapping[str, Vector]) -> Vector:
        return combined(list(row.values()), [values[name] for name in row])

    def mean(self, _: Mean, v: Vector) -> Vector:
        return v

    def oracle(self, call: OracleCall, v: Vector) -> Vector:
        given, name = self.number(v, f"at_{call.name}"), f"y_{call.name}[{self.k}]"
        self.visits[call.name] = visit = (
            self.run.implicit(call.oracle, [(given, ONE)], call.step, name)
            if call.step
            else self.run.explicit(call.oracle, given)
        )
        return self._expanded(visit.u)

    def _expanded(self, number: int) -> Vector:
        if (terms := self.run.vectors[number].terms) is None:
            return signal(number)
        return combined([c for _, c in terms], [signal(i) for i, _ in terms])

    def mapped(self, call: Mapped, v: Vector) -> Vector:
        return self.image(v, f"at_{call.name}")

    def image(self, v: Vector, name: str) -> Vector:
        """The name is that of v. A vector that earlier inputs span needs no new output."""
        if (output := self.map.samples.output(v)) is None:
            given = self.run.vectors[self.number(v, name)].label
            self.map.samples.add(v, output := signal(self.run.free(f"M({given})")))
        return output

    def argmin(self, call: Argmin, v: Vector) -> Vector:
        """The oracle returns M'(v - M x)/step at the minimizer x."""
        x = self.free(call.name)
        u = self.image(v - self.image(x, call.name), f"at_{call.name}") * (1 / call.step)
        numbers = self.number(x, call.name), self.number(u, f"u_{call.name}")
        self.visits[call.name] = self.run.visit(call.oracle, *numbers)
        return x

    def product(self, a: Vector, b: Vector) -> Form:
        return inner(a, b)

    def value(self, call: OracleCall, given: Vector) -> Form:
        return self.visits[call.name].point().f

    def state_the_map(self) -> None:
        for fact in linear_facts(self.map, Place("map")):
            if isinstance(fact, Fact):
                self.run.conditions.append(Condition(f"the {fact.label}", *fact[2:]))
            else:
                entries = tuple(map(tuple, fact.entries))
                self.run.matrices.append(MatrixCondition(f"the {fact.label}", entries))


class MappedWindow(Window):
    """Each step also applies the map to its states, so that V can hold a product <x, M'w>."""

    def __init__(self, opening: MappedRun, count: int, time: Scalar | None) -> None:
        super().__init__(opening.assumptions, time)
        writer, views, (outcome,) = _Writer(opening), opening.views, opening.program.outcomes
        state = {name: writer.free(name) for name in opening.program.states}
        if time is None:
            state = opening.started(writer, state, ORIGIN)
            self.budget = writer.read(opening.start, views, state, None)

        def numbers(values: Mapping[str, Vector]) -> Sequence[int]:
            return [writer.number(v, name) for name, v in values.items()]

        self.states.append(numbers(state))
        for _ in range(count):
            held = {f"M_{name}": writer.image(v, name) for name, v in state.items()}
            values = writer.execute(outcome.calls, state)
            following = {name: writer.combined(outcome.next[name], values) for name in state}
            ahead = Ahead(outcome, values, following)
            self.measures.append(writer.read(opening.measure, views, state, ahead))
            self.visits.append(list(writer.visits.values()))
            self.answers.append(numbers(held | {c.name: values[c.name] for c in outcome.calls}))
            writer.k, state = writer.k + 1, following
            self.states.append(numbers(state))
        writer.state_the_map()
        self._finish(writer.run.transcript([NOTHING]))
