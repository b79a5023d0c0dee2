"""The question about N steps of a method that has no matrices A, B, C and D."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, located
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ONE, ZERO
from iqc_certify.core.horizon.programs.chain import LinkChain
from iqc_certify.core.horizon.programs.reading import Views
from iqc_certify.core.horizon.programs.run import ProgramRun, unplaced
from iqc_certify.core.horizon.quantity import Divergence, Quantity, Reading
from iqc_certify.core.noise import Noise
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.system import System
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope
from iqc_certify.methods.verbs import SAMPLING
from iqc_certify.spec.classes import Assumed
from iqc_certify.spec.finite_sum import FiniteSum
from iqc_certify.spec.horizon.quantities import Vocabulary
from iqc_certify.spec.horizon.question import MEASURES, STARTS, freed
from iqc_certify.spec.horizon.steps import Clock, stated_starts
from iqc_certify.spec.options import Options
from iqc_certify.spec.writing import Writer, sampled_oracle

Weights = tuple[fmpq, ...]


def is_program(
    algorithm: Algorithm, classes: Mapping[str, Assumed], clock: Clock, noise: Noise | None
) -> bool:
    """Whether matrices cannot hold it, even with one mini-batch or with noise as their input."""
    source = algorithm.source
    if source.is_continuous or source.samples:
        return not source.is_continuous
    is_sum = sampled_oracle(algorithm, classes) is not None
    with suppress(InputError):  # whichever takes the method will report that
        may_change = source.verbs and any(map(clock.varies, source.parameters))
        for k in range(int(clock.scope["N"]) + 1 if may_change else 1):  # a coin may start certain
            for step in source.build(clock.at(k)).steps:
                if not isinstance(step, System):
                    return True
                own = [i for i, oracle in enumerate(step.calls) if oracle == algorithm.sampled]
                if is_sum and (noise or len(own) > 1 or any(step.D[i, i] for i in own)):
                    return True
    return False


@dataclass(frozen=True)
class ProgramQuestion:
    """It words the start and the measure as a `Question` does, on the states and their means."""

    algorithm: Algorithm
    classes: Mapping[str, Assumed]
    noise: Noise | None
    clock: Clock
    notes: list[str]
    at_end: Scope

    @cached_property
    def _sum(self) -> FiniteSum | None:
        return next((f for f in self.classes.values() if isinstance(f, FiniteSum)), None)

    @cached_property
    def _varies(self) -> bool:
        clock, names = self.clock, self.algorithm.parameter_names
        names += SAMPLING if self._sum else ()
        return bool(
            [name for name in names if name in clock.scope.definitions and clock.varies(name)]
        )

    @cached_property
    def _problem(self) -> Problem:
        """Of the first step."""
        algorithm, f = self.algorithm, self._sum
        if algorithm.traits.ridge:
            raise InputError(f"a bound after N steps does not model the ridge of {algorithm.name}")
        others = {o: kind for o, kind in self.classes.items() if isinstance(kind, Assumption)}
        scope = self.clock.at(0) if self._varies else self.clock.scope  # which refuses to give a k
        writer = Writer(algorithm, scope, self.notes, self.noise, Options(measure="distance"))
        problem = writer.program(others, f)
        if f is not None and f.n not in (None, problem.equilibrium.program.n):
            raise InputError("the algorithm and the finite sum disagree about n")
        return problem

    def _steps(self, count: int) -> tuple[Program, ...]:
        """One, or the first `count` if they depend on k."""
        clock, first = self.clock, self._problem.equilibrium.program
        steps, source = [first], self.algorithm.source
        for k in range(1, count) if self._varies else ():
            with located(f"at k = {k}"):
                steps.append(
                    source.program(clock.at(k), first.sampled, self.noise, [], first.sigma2)
                )
        return tuple(steps)

    @cached_property
    def _views(self) -> Views:
        return Views(self._problem.equilibrium)

    def _unit(self, name: str) -> Weights:
        return tuple(ONE if other == name else ZERO for other in self._views.names)

    def _vocabulary(self, scope: Scope) -> Vocabulary:
        return Vocabulary(self._views.names, self._views.rest, scope)

    def _mean_of(self, state: str) -> str:
        """The state itself, if it is shared."""
        return [name for name, origin in self._views.origins.items() if origin == state][-1]

    def _output(self, text: Any, measure: str) -> Weights:
        """The first state, or its mean over j. A distance is that of each client's own."""
        program, first = self._problem.equilibrium.program, self._views.names[0]
        if text in self._views.names:
            return self._unit(text)
        if text is not None:
            return self._vocabulary(self.at_end).point(str(text))
        is_each = first in program.local and measure in ("distance", "residual")
        return self._unit(first if is_each else self._mean_of(first))

    def _usual_measure(self, output: Any) -> str:
        """The value, unless one step cannot tell it."""
        problem, value = self._problem, self._measure("value", output)
        state, free = self._start_anywhere()
        steps = (problem.equilibrium.program,)
        try:
            LinkChain(
                ProgramRun(steps, 1, problem.assumptions, problem.mean, free, state, ONE, value), 0
            )
        except InputError:
            return "distance"
        return "value"

    def _measure(self, name: str, output: Any) -> Quantity:
        point, equilibrium = self._output(output, name), self._problem.equilibrium
        if name not in MEASURES:
            return self._vocabulary(self.at_end).quantity(name, "measure")
        if name == "value":
            return Quantity.value(point)
        if name == "gap":  # in f(x) + g(M x), the dual variable is the answer of g
            dual = equilibrium.program.dual if equilibrium.rest.is_composite else frozenset()
            terms = (Divergence(o, ("oracle", o) in dual) for o in self._problem.assumptions)
            return Quantity((), fmpq_mat(0, 0), (), tuple(terms))
        kind = {"distance": "error", "gradient": "gradient", "residual": "move"}[name]
        return Quantity.squares(Reading(kind, point))

    @cached_property
    def _initial(self) -> Weights:
        states, starts = self._problem.system.states, self.algorithm.source.starts
        usual = {state: self._views.rest[i, 0] for i, state in enumerate(states)}
        return tuple(stated_starts(starts, usual, self.clock.at(0)).values())

    def usual_start(self) -> str:
        """The distance of x0, unless that says nothing of where some state rests."""
        is_placed = any(self._initial) and not unplaced(self._views, self._initial)
        return "distance" if is_placed or self.algorithm.source.starts else "state"

    def _start_anywhere(self) -> tuple[Quantity, tuple[None, ...]]:
        states = self._problem.system.states
        errors = (Reading("error", self._unit(state)) for state in states)
        return Quantity.squares(*errors), (None,) * len(states)

    def _start(self, name: str) -> tuple[Quantity, tuple[fmpq | None, ...]]:
        states, starts = self._problem.system.states, self.algorithm.source.starts
        if name == "state" and not starts:
            return self._start_anywhere()
        if name == "state":
            raise InputError(
                "the method states where it starts: give all of the start in one place"
            )
        if name not in STARTS:
            quantity = self._vocabulary(self.clock.at(0)).quantity(name, "start")
            return quantity, freed(quantity, self._initial, states, starts)
        rests = [line[0] for line in self._views.rest.tolist()]
        iterates = [
            (s, c) for s, c, r in zip(states, self._initial, rests, strict=False) if c and c == r
        ]
        if not iterates:
            raise InputError("no iterate starts at x0: state the start as an expression")
        state, c = iterates[0]
        x0 = tuple(weight / c for weight in self._unit(self._mean_of(state)))
        quantity = Quantity.value(x0) if name == "value" else Quantity.squares(Reading("error", x0))
        return quantity, self._initial

    def run(
        self, count: int, measure: str | None, output: Any, iterate: str, start: str, size: fmpq
    ) -> ProgramRun:
        measured = self._measure(measure or self._usual_measure(output), output)
        (bounded, initial), problem = self._start(start), self._problem
        steps = self._steps(count + measured.looks_ahead)
        return ProgramRun(
            steps,
            count,
            problem.assumptions,
            problem.mean,
            initial,
            bounded,
            size,
            measured,
            iterate,
        )
