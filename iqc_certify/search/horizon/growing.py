"""A table that grows without limit, where no multiple of an example shows that there is no bound.

The solution may lie ever farther from the origin, the terms of a sum may pull ever harder against
each other, or a function may be ever steeper where no step has been. Each of these is an exact
run on the line, on affine oracles. Such runs add up, with a coordinate for each.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from operator import mul
from typing import NamedTuple, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import ONE, ZERO, binary, round_significant
from iqc_certify.core.horizon.checker import CheckedExample, check_example
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.growing import GrowingTable, along, grows, is_affordable
from iqc_certify.core.horizon.table import all_vectors, slacks
from iqc_certify.search.horizon.trials import Trials

NIL, UNIT, T = fmpq_poly(), fmpq_poly([1]), fmpq_poly([0, 1])
SHARES = (fmpq(0), fmpq(1, 2), fmpq(1))  # of each class's range of slopes
# In this many coordinates, a point that a run extrapolates to is rarely in the hull of the others.
SPREAD = (fmpq(0), *(fmpq(1, 4**n) for n in range(5)))
DIGITS = 12  # of a direction that separates a point from the others


class Line(NamedTuple):
    vectors: list[fmpq_poly]
    scalars: list[fmpq_poly]

    def times(self, factor: fmpq) -> "Line":
        return Line([v * factor for v in self.vectors], [f * factor**2 for f in self.scalars])


Group: TypeAlias = list[Line]  # coordinates that satisfy the inequalities only together


def _is_negative(p: fmpq_poly) -> bool:
    """For large t."""
    return bool(p.leading_coefficient() < 0)


class _Search:
    def __init__(self, facts: Facts, trials: Trials) -> None:
        self.facts, self.run, self.trials = facts, facts.run, trials
        run = self.run
        self.solutions = {v.oracle: v for v in reversed(run.visits) if v.role == "solution"}
        self.chosen = {v.y: v.oracle for v in run.visits if v.y > v.u and v.y not in trials.starts}
        self.constants = self._slacks([Line([NIL] * len(run.vectors), [NIL] * len(run.scalars))])

    def _slacks(self, lines: Sequence[Line]) -> list[fmpq_poly]:
        """An equation counts as two inequalities."""
        found = slacks(self.facts, along([line.vectors for line in lines], _scalars(lines)))
        return [side for p, is_zero in found for side in ((p, -p) if is_zero else (p,))]

    def growing(self, lines: Sequence[Line]) -> int:
        """How many of the measures do."""
        realized = along([line.vectors for line in lines], _scalars(lines))
        return sum(grows(realized(measure)) for measure in self.run.measures) if lines else 0

    def _slopes(self, share: fmpq) -> dict[str, fmpq]:
        def width(name: str, low: fmpq, high: fmpq | None) -> fmpq:
            return (
                round_significant(binary(self.trials.unit(name)), 1) if high is None else high - low
            )

        ranges = self.trials.ranges.items()
        return {name: low + share * width(name, low, high) for name, (low, high) in ranges}

    def line(self, inputs: Mapping[int, fmpq_poly], share: fmpq, kink: fmpq_poly = NIL) -> Line:
        """A set gives its point x* to an lmo. An oracle with kinks adds `kink` to a subgradient."""
        run, slopes = self.run, self._slopes(share)
        given = all_vectors(run, [inputs.get(number, NIL) for number in run.free], fmpq)
        rest = dict.fromkeys(run.assumptions, (NIL, NIL))
        rest |= {name: (given[v.y], given[v.u]) for name, v in self.solutions.items()}
        vectors: list[fmpq_poly] = []
        for number, (_, terms) in enumerate(run.vectors):
            call = run.calls.get(number)
            v = sum((vectors[i] * w for i, w in (call.terms if call else terms or ())), NIL)
            if call is not None:
                name, kind = call.visit.oracle, run.assumptions[call.visit.oracle]
                (centre, tilt), slope = rest[name], ZERO if kind.is_zero_on_domain else slopes[name]
                if call.step:
                    v = (tilt + (v - centre) * slope) / (1 + call.step * slope)
                else:
                    v = NIL if kind.is_zero_on_domain else tilt + (v - centre) * slope
                    v += NIL if kind.is_single_valued or call.visit.role == "probe" else kink
            elif terms is None:
                v = rest[self.chosen[number]][0] if number in self.chosen else given[number]
            vectors.append(v)
        scalars = [NIL] * len(run.scalars)
        for name, y, _, value, _ in run.visits:
            if value is not None and not run.assumptions[name].is_zero_on_domain:
                z, tilt = vectors[y] - rest[name][0], rest[name][1]
                scalars[value] = z * (tilt + z * slopes[name] / 2)
        return Line(vectors, scalars)

    def candidates(self) -> Iterator[list[Group]]:
        run, starts = self.run, self.trials.starts
        at_rest = [visit[1:3] for visit in self.solutions.values()]
        centres = [y for y, _ in at_rest if y in run.inputs]
        tilts = [u for _, u in at_rest if u in run.inputs]
        errors = set(run.inputs).difference(starts, centres, tilts, self.chosen)
        for share in SHARES:
            yield [[self.line(dict.fromkeys([*centres, *starts], T), share)]]
        for share in SHARES:
            yield [[self.line(dict.fromkeys(starts, T), share)]]
        yield [[self.line({}, ZERO, kink=T)]]
        for tilt in tilts:
            yield [[self.line({tilt: T} | dict.fromkeys(starts, -UNIT), ZERO)]]
        # The pull gives the errors their room, and they move the run across it.
        for share in SHARES if errors else ():
            pull = self.line(dict.fromkeys(tilts, T), ZERO)
            yield [[pull], [self.line(dict.fromkeys(errors, T), share)]]
        for shares in (SHARES[:1], SPREAD):
            yield [self._steepened([self.line(dict.fromkeys(starts, UNIT), s) for s in shares])]

    def _steepened(self, lines: Group) -> Group:
        """Add t times a convex function that vanishes but at the points where a measure probes."""
        run, read = self.run, {i for measure in self.run.measures for i in measure.values}
        points = [[line.vectors[visit.y][0] for line in lines] for visit in run.visits]
        for name, numbers in self.facts.visits.items():
            probes = [i for i in numbers if run.visits[i].role == "probe"]
            probes = [i for i in probes if run.visits[i].value in read]
            others = [points[i] for i in numbers if i not in probes]
            if not (probes and others) or run.assumptions[name].largest_value() is not None:
                continue
            walls = [_wall(points[i], others) for i in probes]
            for i in probes:
                height, normal = max((sum(map(mul, w, points[i])) - b, w) for w, b in walls)
                if height > 0:
                    _, _, u, value, _ = run.visits[i]
                    assert value is not None
                    lines[0].scalars[value] += T * height
                    for line, entry in zip(lines, normal, strict=True):
                        line.vectors[u] += T * entry
        return lines

    def added(self, lines: list[Line], new: list[Group]) -> list[Line] | None:
        """With the new ones made small enough to leave each inequality true for large t."""
        room = self._slacks(lines) if lines else self.constants
        for group in new:
            own = [p - c for p, c in zip(self._slacks(group), self.constants, strict=True)]
            factor = ONE
            for have, change in zip(room, own, strict=True):
                if _is_negative(change) and (_is_negative(have) or have.degree() < change.degree()):
                    return None
                while _is_negative(change) and _is_negative(have + change * factor**2):
                    factor /= 2
            room = [have + change * factor**2 for have, change in zip(room, own, strict=True)]
            lines = [*lines, *(line.times(factor) for line in group)]
        return lines

    def table(self, lines: list[Line]) -> GrowingTable:
        """t is counted from a power of two at which no inequality has a negative coefficient."""
        later = fmpq_poly([1, 1])
        for slack in self._slacks(lines):
            while not _is_negative(slack) and any(c < 0 for c in slack(later).coeffs()):
                later = fmpq_poly([2 * later[0], 1])
        free = [[line.vectors[number](later) for line in lines] for number in self.run.free]
        scalars = [f(later) for f in _scalars(lines)]
        X, velocity = (fmpq_mat([[p[n] for p in row] for row in free]) for n in (0, 1))
        gains = fmpq_mat([[f[1], f[2]] for f in scalars])
        return GrowingTable(X, (ONE,) * len(lines), tuple(f[0] for f in scalars), velocity, gains)


def _scalars(lines: Sequence[Line]) -> list[fmpq_poly]:
    return [sum(parts, NIL) for parts in zip(*(line.scalars for line in lines), strict=True)]


def _wall(point: list[fmpq], others: list[list[fmpq]]) -> tuple[list[fmpq], fmpq]:
    """A normal w and a level b with <w, q> <= b at the others; and at the point, if it can be, not.

    The normal leads to the point from the nearest one in the hull of the others.
    """
    from scipy.optimize import nnls

    offsets = np.array([[float(a - b) for a, b in zip(point, q, strict=True)] for q in others]).T
    normal = np.zeros(len(point))
    if np.isfinite(offsets).all() and offsets.any():
        offsets /= abs(offsets).max()
        wanted = np.append(normal, 1)
        normal = offsets @ nnls(np.vstack([offsets, np.ones(len(others))]), wanted)[0]
    w = [round_significant(binary(float(entry)), DIGITS) for entry in normal]
    return w, max(sum(map(mul, w, q), ZERO) for q in others)


def growing_example(facts: Facts, trials: Trials) -> CheckedExample | None:
    problem, run = trials.problem, facts.run
    if not (problem.has_members and run.free and is_affordable(run, len(SPREAD))):
        return None
    with suppress(InvalidCertificate):
        search, lines = _Search(facts, trials), list[Line]()
        for new in search.candidates():
            if search.growing(sum(new, lines)) > search.growing(lines):
                lines = search.added(lines, new) or lines
            if search.growing(lines) == len(run.measures):
                return check_example(problem, search.table(lines))
    return None
