"""Many runs at once, in floats, on members of the classes: linear ones, and ones with a kink.

They give the size of every signal, and often an example that is already the worst.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from iqc_certify.core.classes.base import ANY_PAIR, SOLUTION, Assumption
from iqc_certify.core.exact import ZERO, rational
from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.example import Realized
from iqc_certify.core.horizon.members import Member, Numbers, Oracle, Replay
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.sdp.solvers import Array

PILOTS = 25  # linear runs that give the sizes of the signals
STEEP = 1e3  # over the inverse of a step: the slope that stands for infinity
FALLING = 0.3  # the share of the linear members that have a negative slope, where any do
GOLDEN = (5**0.5 - 1) / 2
Family: TypeAlias = Callable[[Array], Oracle]  # members, for a parameter from 0 to 1


def _clip(z: Any, divisor: Any, oracle: Oracle) -> Any:
    if not isinstance(oracle.height, np.ndarray):  # a linear oracle
        return 0.0
    ratio = (z.real + 1e-300) / (divisor.real + 1e-300)
    return np.minimum(np.maximum(ratio, -oracle.depth), oracle.height)


def _product(a: Any, b: Any) -> Any:
    return (a * np.conj(b)).real


class Trial(NamedTuple):
    """Runs, each with the largest multiple of it that meets the conditions."""

    vectors: list[Any]
    realized: Realized
    scale: Array  # squared; infinite if nothing limits it, and NaN if no multiple will do
    measure: Array  # at that scale; minus infinity for a run that is of no use


class Trials:
    def __init__(self, problem: Finite) -> None:
        self.problem, self.run = problem, problem.transcript
        self.replay = Replay(self.run, Numbers(float, _clip, _product))
        at_solution = {i for v in self.run.visits if v.role == "solution" for i in (v.y, v.u)}
        for number in sorted(at_solution, reverse=True):
            at_solution.update(i for i, _ in self.run.vectors[number].terms or ())
        first_call = min(self.run.calls, default=len(self.run.vectors))
        self.starts = [i for i in self.run.inputs if i < first_call and i not in at_solution]
        self._later = set(self.run.inputs).difference(self.starts, at_solution)
        # The first start is 1, and the others are spread about it.
        self.inputs = {number: (-GOLDEN) ** k for k, number in enumerate(self.starts)}

    def __call__(
        self, oracles: Mapping[str, Oracle], inputs: Mapping[int, float], only_points: bool = False
    ) -> Trial:
        """With `only_points`, a bound on the gradients need hold only where the run goes."""
        shape = np.broadcast_shapes(
            *(np.shape(x) for oracle in oracles.values() for x in oracle), (1,)
        )
        with np.errstate(all="ignore"):
            vectors, realized = self.replay(oracles, inputs)
            scale = np.full(shape, np.inf)
            for _, form, is_equality in self.run.conditions:
                part, room = realized.without_constant(form), float(form.constant)
                scale = np.where(part < 0, np.minimum(scale, np.divide(room, -part)), scale)
                if room < 0 or is_equality:
                    scale = np.where((part == 0) & (room == 0), scale, np.nan)
            for name, kind in self.run.assumptions.items():
                if (largest := kind.largest_value()) is not None:
                    slope, depth, height, _ = oracles[name]
                    scale = np.minimum(scale, (float(largest) / np.maximum(depth, height)) ** 2)
                    if only_points:
                        for u in (v.u for v in self.run.visits if v.oracle == name):
                            scale = np.minimum(scale, float(largest) ** 2 / np.abs(vectors[u]) ** 2)
                    else:
                        scale = np.where(slope == 0, scale, np.nan)
            measure = np.full(shape, np.inf)
            for form in self.run.measures:
                part = realized.without_constant(form)
                part = np.where(part == 0, 0, part * scale)
                measure = np.minimum(
                    measure, np.where(np.isnan(scale), np.nan, part) + float(form.constant)
                )
        return Trial(vectors, realized, scale, np.where(np.isnan(measure), -np.inf, measure))

    @cached_property
    def ranges(self) -> dict[str, tuple[fmpq, fmpq | None]]:
        """The slopes of the linear members of each class, as far as they are known."""
        found = {name: _slope_range(kind) for name, kind in self.run.assumptions.items()}
        if self.problem.needs_minimum:
            return {name: (max(low, ZERO), high) for name, (low, high) in found.items()}
        return found

    def _steps(self, oracle: str) -> list[float]:
        """Those of its proximal calls."""
        calls = self.run.calls.values()
        return [float(step) for visit, _, step in calls if step and visit.oracle == oracle]

    def unit(self, oracle: str) -> float:
        """A typical slope: the width of the class, or else the inverse of a step."""
        low, high = self.ranges[oracle]
        if high is not None and high != low:
            return float(high - low)
        steps = self._steps(oracle)
        if not steps:
            returned = {u for u, call in self.run.calls.items() if call.visit.oracle == oracle}
            lines = (line.terms or () for line in self.run.vectors)
            steps = [abs(float(w)) for terms in lines for i, w in terms if i in returned]
        return 1 / float(np.median(steps)) if steps else 1.0

    def line(self, oracle: str) -> Family:
        """Linear members, from the least slope to the greatest, and crowded near the flattest."""
        (low, high), unit = self.ranges[oracle], self.unit(oracle)
        top = float(low) + STEEP * unit if high is None else float(high)
        flattest = min(max(float(low), 0), top)
        # The slowest run has a slope near 1/(N step), or with momentum 1/(N^2 step).
        longest = max(self._steps(oracle), default=0.0) * (top - flattest)
        least = 0.1 / len(self.run.free) ** 2 / max(1, longest, STEEP if high is None else 0)
        start = FALLING if low < 0 else 0

        def family(t: Array) -> Oracle:
            rising = (t - start) / (1 - start)
            share = np.where(t >= 1, 1, least * (np.exp(rising * np.log(1 + 1 / least)) - 1))
            falling = flattest + (float(low) - flattest) * (1 - t / FALLING) ** 2
            return Oracle(np.where(t < start, falling, flattest + (top - flattest) * share))

        return family

    def arc(self, oracle: str) -> Family:
        """Linear operators of the plane, on the boundary of the class."""
        (low, high), unit = self.ranges[oracle], self.unit(oracle)
        forms = sectors(self.run.assumptions[oracle])
        centre = float(low) + (unit if high is None else float(high - low) / 2)

        def family(t: Array) -> Oracle:
            direction, radius = np.exp(1j * np.pi * t**2) * -1, np.full(len(t), STEEP * unit)
            for a, b, c in forms:  # a + 2 b Re(s) + c |s|^2 >= 0, along s = centre + r direction
                inside, pull = a + 2 * b * centre + c * centre**2, (b + c * centre) * direction.real
                with np.errstate(all="ignore"):
                    reached = inside / (np.sqrt(pull**2 - c * inside) - pull)
                radius = np.where(reached > 0, np.minimum(radius, reached), radius)
            return Oracle(centre + radius * (1 - 1e-12) * direction)

        return family

    @cached_property
    def pilot(self) -> "Pilot | None":
        """None if linear members say nothing of the sizes."""
        kinds, t = self.run.assumptions, np.linspace(0, 1, PILOTS)
        if any(kind.largest_value() is not None for kind in kinds.values()):
            return None
        oracles = {}
        for k, (name, kind) in enumerate(kinds.items()):
            own = (np.arange(PILOTS) * GOLDEN * k) % 1 if k else t
            slopes = self.line(name)(own).slope
            if not kind.is_function:
                slopes = np.where(np.arange(PILOTS) % 2, self.arc(name)(own).slope, slopes)
            oracles[name] = Oracle(slopes)
        trial = self(oracles, self.inputs)
        return Pilot.of(
            self._noisy(trial, oracles) if self._errors else trial, len(self.run.scalars)
        )

    def variance(self, drawn: int) -> tuple[Form, float]:
        """The first condition that limits a drawn vector, and the weight of its square there."""
        form = self._limits[drawn]
        return form, -float(form.entry(drawn, drawn))

    @cached_property
    def _limits(self) -> dict[int, Form]:
        forms = (form for _, form, _ in reversed(self.run.conditions))
        return {i: form for form in forms for (_, i, j), c in form.gram.items() if i == j and c < 0}

    @cached_property
    def _errors(self) -> list[int]:
        """The later inputs whose size a condition limits, whether they are drawn or chosen."""
        return [i for i in self.run.inputs if i in self._later and i in self._limits]

    def _noisy(self, quiet: Trial, oracles: Mapping[str, Oracle]) -> Trial:
        """The runs at their scale, and with about as much noise as they may have."""
        scale, draw = np.where(np.isfinite(quiet.scale), quiet.scale, 0), np.random.default_rng(0)
        inputs: dict[int, Any] = {i: value * np.sqrt(scale) for i, value in self.inputs.items()}
        vectors, realized = self.replay(oracles, inputs)
        for _ in range(2):  # the noise may grow with the distance that it causes itself
            for drawn in self._errors:
                form, weight = self.variance(drawn)
                size = np.sqrt(abs(realized(form) / weight + abs(vectors[drawn]) ** 2))
                inputs[drawn] = size * draw.choice([-1, 1], PILOTS)
            vectors, realized = self.replay(oracles, inputs)
        measure = np.min([realized(form) + 0 * scale for form in self.run.measures], axis=0)
        return Trial(vectors, realized, np.ones(PILOTS), measure)


class Pilot(NamedTuple):
    """Typical runs, a column for each."""

    vectors: Any
    scalars: Array  # the largest magnitude of each, the measure first

    @classmethod
    def of(cls, trial: Trial, scalars: int) -> "Pilot | None":
        is_usable = np.isfinite(trial.scale) & (trial.scale > 0) & np.isfinite(trial.measure)
        if not is_usable.any():
            return None
        scale = np.where(is_usable, trial.scale, 0)
        with np.errstate(all="ignore"):
            vectors = np.array(np.broadcast_arrays(*trial.vectors, scale)[:-1]) * np.sqrt(scale)
            values = [trial.realized.scalar(i) * scale for i in range(1, scalars)]
        sizes = abs(np.array([trial.measure, *values])[:, is_usable]).max(axis=1)
        return cls(vectors[:, is_usable], sizes)


def sectors(kind: Assumption) -> list[tuple[float, float, float]]:
    """(a, b, c) for each inequality a |y|^2 + 2 b <y, u> + c |u|^2 >= 0 about the solution."""
    forms = (one.form(ANY_PAIR[0], SOLUTION) for one in kind.sector_inequalities())
    return [(float(f.entry(0, 0)), float(f.entry(0, 1)), float(f.entry(1, 1))) for f in forms]


def _slope_range(kind: Assumption) -> tuple[fmpq, fmpq | None]:
    found = kind.slope_range() or kind.curvature()
    if found is not None:
        return found
    # The ends of the interval in which all its inequalities hold, by trying their roots.
    roots = [ZERO]
    for a, b, c in sectors(kind):
        found_roots = np.roots([c, 2 * b, a])
        roots += [rational(f"{root.real:.12g}") for root in found_roots if not root.imag]
    members = [root for root in roots if Member(root).belongs_to(kind)] or roots
    low, high = min(members), max(members)
    return low, None if Member(2 * abs(high) + 1).belongs_to(kind) else high
