"""Records steps of a method, and the quantities that are read off its states."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ONE, beside
from iqc_certify.core.forms import (
    NOTHING,
    ORIGIN,
    Form,
    Vector,
    inner,
    signal,
    square,
    weighted_sum,
)
from iqc_certify.core.horizon.facts import relative
from iqc_certify.core.horizon.quantity import Quantity, Reading
from iqc_certify.core.horizon.recorder import Recorder
from iqc_certify.core.horizon.transcript import (
    Condition,
    Transcript,
    Visit,
)
from iqc_certify.core.noise import Noise
from iqc_certify.core.system import System


class Moment(NamedTuple):
    """The vectors of the states at one time, and of those that follow, if a step was taken."""

    time: str
    now: Sequence[int]
    following: Sequence[int] = ()
    calls: Sequence[Visit] = ()  # of that step


class Writer:
    """`is_zero` says which of x* and the u*_j are taken to be zero.

    With `needs_minimum`, it states that x* is a minimizer: by the `smoothness`, if there is one.
    """

    def __init__(
        self,
        assumptions: dict[str, Assumption],
        rest: fmpq_mat,
        is_zero: Sequence[bool],
        noise: Noise | None,
        needs_minimum: bool,
        smoothness: fmpq | None,
    ) -> None:
        self.noise, self.needs_minimum, self.smoothness = noise, needs_minimum, smoothness
        self.run = run = Recorder(assumptions)
        oracles = list(assumptions)
        labels = ["x*", *(f"{name}'(x*)" for name in oracles[1:])]
        self.solution = [
            0 if zero else run.free(label) for zero, label in zip(is_zero, labels, strict=True)
        ]
        x_star, *values = self.solution
        first = run.combine(((u, -ONE) for u in values), f"{oracles[0]}'(x*)")
        if len(oracles) > 1:
            for name, kind in assumptions.items():
                if kind.stands_alone:
                    raise InputError(
                        f"{name} is one term of a sum, so it need not vanish at the solution, and "
                        f"cannot be assumed to be {kind.describe()}"
                    )
        self._at_solution = {
            oracle: run.visit(oracle, x_star, u, "solution").point()
            for oracle, u in zip(oracles, [first, *values], strict=True)
        }
        self.optimum = weighted_sum((ONE, point.f) for point in self._at_solution.values())
        self.rest = rest.tolist()
        self.seen: list[Visit] = []  # by each call and each reading of an oracle, in order
        # By the id of a step, which is kept beside its rows so that no other can have that id.
        self._rows: dict[int, tuple[System, list[list[fmpq]], list[list[fmpq]]]] = {}

    def start(self, states: Sequence[str], initial: Sequence[fmpq | None]) -> list[int]:
        """The states at k = 0."""
        run = self.run
        x0 = run.free("x0") if any(initial) else 0
        return [
            run.free(f"{name}[0]") if c is None else run.combine([(x0, c)], f"{name}[0]")
            for name, c in zip(states, initial, strict=True)
        ]

    def finished(self, measures: Sequence[Form]) -> Transcript:
        run, smoothness = self.run, self.smoothness
        if self.needs_minimum and smoothness is not None:
            # A gradient step from any point ends no lower than the minimum.
            for visit in run.visits[1:]:
                _, u, f = visit.point()
                form = f - self.optimum - square(u, 1 / (2 * smoothness))
                label = f"the minimum, from {run.vectors[visit.y].label}"
                run.conditions.append(Condition(label, form))
        return run.transcript(measures)

    def step(self, step: System, k: int, state: Sequence[int]) -> Moment:
        """The labels count it as step k."""
        if id(step) not in self._rows:
            rows = beside(step.C, step.D).tolist(), beside(step.A, step.B).tolist()
            self._rows[id(step)] = step, *rows
        run, (_, queries, updates), inputs = self.run, self._rows[id(step)], list(state)
        calls = []
        for i, (oracle, query) in enumerate(zip(step.calls, queries, strict=True)):
            label = f"y[{k}]" if len(queries) == 1 else f"y{i + 1}[{k}]"
            parts, own = list(zip(inputs, query, strict=False)), query[len(inputs)]
            if i in step.inverse:
                u = run.combine(parts, f"{oracle}'({label})")
                inputs.append((visit := run.visit(oracle, run.free(label), u)).y)
            elif own:
                inputs.append((visit := run.implicit(oracle, parts, -own, label)).u)
            else:
                visit = run.explicit(oracle, run.combine(parts, label))
                inputs.append(self._observed(visit, label))
            calls.append(visit)
        self.seen += calls
        following = [
            run.combine(zip(inputs, update, strict=True), f"{name}[{k + 1}]")
            for name, update in zip(step.states, updates, strict=True)
        ]
        for i, y in product(step.inverse, following):  # implied, but a short chain needs it said
            if run.is_inside(step.calls[i], y):
                run.found(step.calls[i], y, only_value=True)
        return Moment(str(k), state, following, calls)

    def _observed(self, visit: Visit, label: str) -> int:
        """What the method receives from an explicit call."""
        run, noise = self.run, self.noise
        if noise is None:
            return visit.u
        names = noise.parts if noise.zero_mean else ("error",)
        parts = tuple(run.free(f"{name}({label})") for name in names)
        point = visit.point()
        if noise.zero_mean:
            run.draws.append(parts)
            point = relative(point, self._at_solution[visit.oracle])
        for rule, form in noise.facts(point, list(map(signal, parts))).items():
            run.conditions.append(Condition(f"the {rule} at {label}", form))
        return run.combine(((part, ONE) for part in (visit.u, *parts)), f"observed({label})")

    def form(self, quantity: Quantity, at: Moment) -> Form:
        vectors = [self._vector(reading, at) for reading in quantity.readings]
        terms = [
            (quantity.Q[a, b], inner(vectors[a], vectors[b]))
            for a in range(len(vectors))
            for b in range(len(vectors))
            if quantity.Q[a, b]
        ]
        for weight, point in quantity.values:
            y = self._point(point, at)
            gap = NOTHING - self.optimum
            for oracle in self.run.assumptions:
                self.seen.append(self.run.found(oracle, y, only_value=True))
                gap += self.seen[-1].point().f
            if self.needs_minimum and self.smoothness is None:
                self.run.conditions.append(Condition(f"the minimum, at k = {at.time}", gap))
            terms.append((weight, gap))
        for oracle, is_dual in quantity.gap:
            last = next(visit for visit in reversed(at.calls) if visit.oracle == oracle)
            points = last.point(), self._at_solution[oracle]
            terms.append((ONE, relative(*(points[::-1] if is_dual else points)).f))
        return weighted_sum(terms)

    def _point(self, weights: Sequence[fmpq], at: Moment) -> int:
        return self.run.combine(zip(at.now, weights, strict=True), f"point[{at.time}]")

    def _vector(self, reading: Reading, at: Moment) -> Vector:
        kind, weights = reading
        if kind == "gradient":
            y = self._point(weights, at)
            visits = [
                self.run.found(oracle, y, only_value=False) for oracle in self.run.assumptions
            ]
            self.seen += visits
            parts = [(visit.u, ONE) for visit in visits]
        elif kind == "move":
            parts = [*zip(at.following, weights, strict=True)]
            parts += [(number, -weight) for number, weight in zip(at.now, weights, strict=True)]
        else:
            parts = [*zip(at.now, weights, strict=True)]
            for weight, line in zip(weights, self.rest, strict=True):
                parts += [(u, -weight * c) for u, c in zip(self.solution, line, strict=True)]
        found = self.run.combine(parts, f"{kind}[{at.time}]")
        return signal(found) if found else ORIGIN
