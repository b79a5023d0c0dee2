"""The search for the quadratics, networks, maps and modes on which a program is slowest.

An instance has a few *knobs*, each a number from 0 to 1: a curvature between its bounds, an
eigenvalue of W, an angle. The corners are tried first. Where they leave a gap, a local search turns
the knobs, in floats. The checker sees only the result.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.checker import Slowness
from iqc_certify.core.classes.base import Assumption, Slope, intersect
from iqc_certify.core.classes.saddle import Saddle
from iqc_certify.core.exact import (
    HALF,
    ONE,
    ZERO,
    binary,
    identity,
    sqrt_bounds,
)
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import Error, OracleCall
from iqc_certify.core.witnesses.components import Components, Group, Groups, mean_curvature
from iqc_certify.core.witnesses.instance import Instance
from iqc_certify.core.witnesses.linear import Graph, repeated
from iqc_certify.sdp.pencil import as_array
from iqc_certify.search.lower.rates import (
    BALL_DIGITS,
    Candidate,
    best_checked,
    estimated,
    float_rate,
)
from iqc_certify.search.lower.slopes import extreme_slopes, graph_of
from iqc_certify.search.lower.sums import Mixes
from iqc_certify.search.lower.words import with_slowest_word

MAX_CORNERS = 96  # of one family
MAX_PLANAR_GROUPS = 4  # in a plane, a given network of 20 agents would take seconds
FINALISTS = 3  # whose rates are worked out in high precision
LINES = 2  # that a moderate search follows
STEEP = 10**6  # times the largest constant: a slope that stands for infinity in an explicit call
KNOB_STEPS = 2**24
TURNS = (0.125, 0.375, 0.625)  # the knobs of the angles that are tried first
GRID = (0, 0.25, 0.5, 0.75, 1)  # of a search along a line
PARABOLAS, FINEST = 12, 2e-5  # its further steps; and the least one, which loses 1e-9 at a peak
TRIES, EVALUATIONS = 12, 40  # for each knob: random starts, and steps of a local search
FLOAT_ERROR = 1e-7  # of a rate, if its eigenvalue is double
WORTH_MORE = fmpq(1, 10**8)  # of the gap: what a less simple witness must gain


class Effort(Enum):
    CORNERS = "the extreme members, before any LMI is solved"
    MODERATE = "what a search along one line finds, where those leave a gap"
    THOROUGH = "larger instances too, with all their knobs turned"
    PLANAR = "only instances in a plane, where operators and errors can rotate"


CORNERS, MODERATE, THOROUGH, PLANAR = Effort


class Knobs:
    """Hands out the values one by one. With none, it notes the corners that are wanted."""

    def __init__(self, values: Sequence[fmpq] | None = None) -> None:
        self.values = None if values is None else iter(values)
        self.corners: list[Sequence[float]] = []

    def between(self, low: fmpq, high: fmpq, corners: Sequence[float] = (0, 1)) -> fmpq:
        if low == high:
            return low
        self.corners.append(corners)
        return low if self.values is None else low + next(self.values) * (high - low)

    def rotation(self, size: int, corners: Sequence[float]) -> fmpq_mat:
        """Of the plane by up to a half turn, with rational entries; or of the line."""
        if size == 1:
            return identity(1)
        s = self.between(ZERO, ONE, corners)  # the tangent of half the angle is s/(1 - s)
        cosine, sine = (part / (s * s + (1 - s) ** 2) for part in (1 - 2 * s, 2 * s * (1 - s)))
        return fmpq_mat([[cosine, -sine], [sine, cosine]])


class Rated(NamedTuple):
    rate: float  # an estimate; -1 if the method is not defined on the instance
    instance: Instance
    knobs: Sequence[float]
    layout: "Layout"


class Layout(NamedTuple):
    """The discrete part of an instance."""

    groups: Groups = ()
    primal: int = 1
    dual: int = 1
    switches: bool = False  # whether W goes back and forth between its extremes
    is_planar: bool = False


class Instances:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.program = problem, problem.equilibrium.program
        self._rated: dict[tuple[Layout, tuple[float, ...]], Rated] = {}

    def layouts(self, effort: Effort) -> Iterator[Layout]:
        program = self.program
        if effort is PLANAR:
            groupings = self._groups(CORNERS) if self._can_rotate() else []
            small = (groups for groups in groupings if len(groups) <= MAX_PLANAR_GROUPS)
            yield from (Layout(groups, is_planar=True) for groups in small)
            return
        shapes = [(1, 1)]
        M, is_plain = program.linear_map, program.sampled is None
        if M is not None and (is_plain or effort is THOROUGH):
            shapes += [(1, 2) if M.tall else (2, 1)] if M.s_min or effort is THOROUGH else []
            shapes += [(2, 2)] if effort is THOROUGH and is_plain else []
        gossip = program.gossip
        varies = gossip is not None and gossip.varies and effort is not CORNERS
        most = 3 if gossip is not None and gossip.symmetric else 2  # groups on which W is a number
        for shape, groups in product(shapes, self._groups(effort)):
            yield Layout(groups, *shape)
            if varies and 1 < len(groups) <= most:
                yield Layout(groups, *shape, switches=True)

    def _inexact(self) -> list[Error]:
        return [call for call in self.program.every(Error) if call.relative and not call.zero_mean]

    def _can_rotate(self) -> bool:
        if self.program.dual or self.program.linear_map or self.program.epoch:
            return False
        kinds = self.problem.assumptions.values()
        return bool(self._inexact()) or not all(kind.is_function for kind in kinds)

    def _groups(self, effort: Effort) -> list[Groups]:
        program, problem = self.program, self.problem
        if program.sampled is None or problem.mean is None:
            return [()]
        each, n, gossip = problem.assumptions[program.sampled], program.n, program.gossip
        mixes = Mixes.of(Components((program.sampled,), n, each, problem.mean))
        low, high = self._range(program.sampled, intersect(problem.mean, each), True)
        ends = list(dict.fromkeys(end for end in (low, high) if end is not None))
        if gossip is not None and gossip.matrix is not None:
            return self._agents(ends, mixes)
        parts = [2 if program.local and n != 1 else 1]  # equal agents can still disagree
        can_turn = gossip is not None and not gossip.symmetric and (n or 3) >= 3
        parts += [3] if can_turn and effort is not CORNERS else []
        found = [_split([end] * count, n) for count in parts for end in ends]
        if mixes is not None:
            middle = mixes.whole(HALF)
            shares = [*mixes.ends(), *([middle] if mixes.least < middle < mixes.most else [])]
            if effort is not CORNERS:
                shares.append(self._slowest_share(mixes))
            found += [groups for share in dict.fromkeys(shares) if (groups := mixes.at(share))[1:]]
            if can_turn and effort is THOROUGH:
                patterns = ([mixes.steep] * i + [mixes.flat] * (3 - i) for i in (1, 2))
                found += [_split(slopes, n) for slopes in patterns]
        return [groups for groups in found if low <= mean_curvature(groups) <= ends[-1]]

    def _slowest_share(self, mixes: Mixes) -> fmpq:
        """Of steep components, at the corner of the other knobs that suits an even mix."""
        groups = mixes.at(max(mixes.whole((mixes.least + mixes.most) / 2), mixes.least))
        corner, count = self.best_corner(Layout(groups)).knobs, len(groups)

        def rate(groups: Groups) -> fmpq:
            layout = Layout(groups)  # its knobs are the same unless it has other groups
            return binary(
                (self.at(layout, corner) if len(groups) == count else self.best_corner(layout)).rate
            )

        return mixes.scan(rate)

    def _agents(self, ends: list[fmpq], mixes: Mixes | None) -> list[Groups]:
        """For a given W: equal agents, and those that its extreme eigenvectors set apart."""
        assert self.program.gossip is not None and self.program.gossip.matrix is not None
        W = as_array(self.program.gossip.matrix)
        patterns = [[end] * len(W) for end in ends]
        if mixes is not None:
            vectors = np.linalg.eigh(W + W.T - 2 / len(W))[1]
            for vector in (vectors[:, 0], vectors[:, -1]):
                share = min(max(fmpq(int((vector > 0).sum()), len(W)), mixes.least), mixes.most)
                rising = [
                    g.curvature for g in mixes.at(share) for _ in range(int(g.share * len(W)))
                ]
                patterns.append([rising[rank] for rank in vector.argsort().argsort()])
        return [tuple(Group(fmpq(1, len(W)), slope) for slope in pattern) for pattern in patterns]

    def _range(self, name: str, kind: Assumption, is_explicit: bool) -> tuple[fmpq, fmpq | None]:
        """The least and the greatest real slope of an oracle. None stands for infinity."""
        slopes = [slope.real for slope in extreme_slopes(kind) if not slope.imaginary]
        finite = [slope for slope in slopes if slope is not None] or [ZERO]
        low, high = min(finite), None if None in slopes else max(finite)
        if high is None and is_explicit:
            high = STEEP * max(ONE, *map(abs, finite))
        blocks = self.program.blocks
        if blocks is not None and blocks.L is not None and name == self.program.oracles[0]:
            high = max(low, blocks.L if high is None else min(high, blocks.L))
        return low, high

    def corners(self, layout: Layout) -> list[Sequence[float]]:
        """Of each knob."""
        self.made(layout, counting := Knobs())
        return counting.corners

    def made(self, layout: Layout, knobs: Knobs) -> Instance:
        program, oracles = self.program, {}
        for name in program.oracles:
            if name != program.sampled:
                size = layout.dual if ("oracle", name) in program.dual else layout.primal
                oracles[name] = (
                    self._in_plane(name, knobs)
                    if layout.is_planar
                    else self._oracle(name, size, knobs)
                )
        errors, across = self._errors(layout, knobs)
        choices = [Knobs([end]) for end in (ZERO, ONE)] if layout.switches else [knobs]
        gossip = tuple(self._gossip(layout.groups, own) for own in choices if program.gossip)
        M = None
        if program.linear_map is not None:
            M = fmpq_mat(layout.dual, layout.primal)
            for i in range(min(layout.dual, layout.primal)):
                M[i, i] = knobs.between(program.linear_map.s_min, program.linear_map.s_max)
        modes = (0,) if program.mode_count > 1 and program.transitions is None else ()
        return Instance(ZERO, oracles, layout.groups, errors, gossip, M, modes, across)

    def _errors(self, layout: Layout, knobs: Knobs) -> tuple[tuple[fmpq, ...], tuple[fmpq, ...]]:
        """For each group, the share along the vector; and in a plane, that across it."""
        count, inexact = len(layout.groups) or 1, self._inexact()
        if not inexact:
            return (), (ZERO,) * count if layout.is_planar else ()
        if layout.is_planar:
            cosine, _, sine, _ = knobs.rotation(2, GRID).entries()
            return (cosine,) * count, (sine,) * count
        own = count if any(call.each for call in inexact) and count <= 4 else 1
        return tuple(knobs.between(-ONE, ONE) for _ in range(own)) * (count // own), ()

    def _in_plane(self, name: str, knobs: Knobs) -> Graph:
        """A scaled rotation, on the way from the flattest slope by the most turned to the steepest.

        In the coordinates of `Corner`, the edges of a class are straight.
        """
        kind = self.problem.assumptions[name]
        turned = max(extreme_slopes(kind), key=lambda slope: slope.imaginary)
        low, high = self._range(name, kind, True)
        if kind.is_function or turned.real is None or not turned.imaginary or high is None:
            line = self._oracle(name, 1, knobs)
            return Graph(repeated(line.Y, 2), repeated(line.U, 2))
        position = knobs.between(-ONE, ONE, (0, 0.5, 1))
        end, share = low if position < 0 else high, abs(position)
        real = share * end + (1 - share) * turned.real
        square = share * end**2 + (1 - share) * (turned.real**2 + turned.imaginary**2)
        return graph_of(Slope(real, sqrt_bounds(square - real**2)[0]), plane=True)

    def _oracle(self, name: str, size: int, knobs: Knobs) -> Graph:
        kind, program = self.problem.assumptions[name], self.program
        if isinstance(kind, Saddle):
            p, q = knobs.between(kind.m, kind.L), knobs.between(kind.m, kind.L)
            room = min((kind.L - p) * (kind.L + q), (kind.L + p) * (kind.L - q))
            t = knobs.between(ZERO, ONE) * sqrt_bounds(room)[0]
            return Graph(identity(2), fmpq_mat([[p, t], [t, -q]]))
        is_explicit = any(
            call.oracle == name and not call.step for call in program.every(OracleCall)
        )
        low, high = self._range(name, kind, is_explicit)
        Y, U = fmpq_mat(size, size), fmpq_mat(size, size)
        for i in range(size):
            share = knobs.between(ZERO, ONE) if size == 1 else fmpq(i)
            Y[i, i], U[i, i] = (
                (1 - share, (1 - share) * low + share)
                if high is None
                else (ONE, low + share * (high - low))
            )
        turn = knobs.rotation(size, (0, 0.5, 0.3))
        return Graph(turn * Y * turn.transpose(), turn * U * turn.transpose())

    def _gossip(self, groups: Groups, knobs: Knobs) -> fmpq_mat:
        gossip, size = self.program.gossip, len(groups)
        assert gossip is not None
        if gossip.matrix is not None:
            return gossip.matrix
        mean = fmpq_mat([[group.share for group in groups]] * size)
        rest = identity(size) - mean
        if size < 3 or gossip.symmetric:
            return mean + (knobs.between(gossip.low, gossip.high) if size > 1 else ZERO) * rest
        # On three groups the disagreement is a plane, which a quarter turn J keeps.
        cycle = fmpq_mat([[0, 1, -1], [-1, 0, 1], [1, -1, 0]]).tolist()
        skew = fmpq_mat(
            [[c / group.share for c in line] for line, group in zip(cycle, groups, strict=True)]
        )
        J = skew / sqrt_bounds(-(skew * skew)[0, 0] / rest[0, 0])[1]  # a little short
        cosine, _, sine, _ = knobs.rotation(2, TURNS).entries()
        return mean + gossip.high * (cosine * rest + sine * J)

    def at(self, layout: Layout, knobs: Sequence[float]) -> Rated:
        """With the slowest sequence of modes and networks that are found for it."""
        if (key := (layout, tuple(knobs))) not in self._rated:
            self._rated[key] = self._rate(layout, knobs)
        return self._rated[key]

    def _rate(self, layout: Layout, knobs: Sequence[float]) -> Rated:
        values = [fmpq(round(min(max(knob, 0), 1) * KNOB_STEPS), KNOB_STEPS) for knob in knobs]
        instance = self.made(layout, Knobs(values))
        try:
            if instance.modes or layout.switches:
                instance = with_slowest_word(self.problem, instance)
            if self.problem.epoch is not None:
                rate = float(estimated(self.problem, instance).witness.rho)
                return Rated(rate, instance, knobs, layout)
            return Rated(float_rate(instance.loop(self.problem)), instance, knobs, layout)
        except (InvalidCertificate, InputError):
            return Rated(-1.0, instance, knobs, layout)

    def at_corners(self, layout: Layout) -> list[Rated]:
        corners = islice(product(*self.corners(layout)), MAX_CORNERS)
        return [self.at(layout, corner) for corner in corners]

    def best_corner(self, layout: Layout) -> Rated:
        return max(self.at_corners(layout), key=lambda rated: rated.rate)

    def along_line(self, start: Rated) -> Rated:
        """For a layout with one knob: a grid, then parabolas through a peak inside it."""
        points = {knob: self.at(start.layout, [knob]) for knob in GRID if knob != start.knobs[0]}
        points[start.knobs[0]] = start
        for _ in range(PARABOLAS):
            knobs = sorted(points)
            peak = max(range(len(knobs)), key=lambda i: points[knobs[i]].rate)
            if not 0 < peak < len(knobs) - 1:
                break
            near = knobs[peak - 1 : peak + 2]
            curve, slope, _ = np.polyfit(
                np.array(near) - near[1], [points[x].rate for x in near], 2
            )
            if not curve < 0 or abs(step := -slope / (2 * curve)) < FINEST:
                break
            points[near[1] + step] = self.at(start.layout, [near[1] + step])
        return max(points.values(), key=lambda rated: rated.rate)

    def turned(self, start: Rated) -> Rated:
        """The slowest that a local search finds, from this or from a random point."""
        from scipy.optimize import minimize

        count = len(start.knobs)
        points = np.random.default_rng(0).random((TRIES * count, count)).tolist()
        tried = [start, *(self.at(start.layout, point) for point in points)]
        end = minimize(
            lambda point: -self.at(start.layout, point.tolist()).rate,
            max(tried, key=lambda rated: rated.rate).knobs,
            method="Nelder-Mead",
            bounds=[(0, 1)] * count,
            options={"maxfev": EVALUATIONS * count, "xatol": 1e-5, "fatol": 1e-12},
        )
        return self.at(start.layout, end.x.tolist())


def _split(slopes: list[fmpq], n: int | None) -> Groups:
    """Groups with these curvatures, as equal in size as n allows."""
    count = len(slopes)
    shares = [fmpq(1, count) if n is None else fmpq((n + i) // count, n) for i in range(count)]
    return tuple(map(Group, shares, slopes))


def instance_slowness(problem: Problem, effort: Effort = CORNERS) -> Slowness[Instance] | None:
    """The best checked witness. Of those that tie, it is the simplest."""
    search = Instances(problem)
    by_layout = [search.at_corners(layout) for layout in search.layouts(effort)]
    if not (found := [rated for own in by_layout for rated in own]):
        return None
    if effort is not CORNERS:
        leaders = [max(own, key=lambda rated: rated.rate) for own in by_layout]
        leaders.sort(key=lambda rated: -rated.rate)
        lines = [one for one in leaders if len(one.knobs) == 1]
        found += map(search.along_line, lines[: FINALISTS if effort is THOROUGH else LINES])
        if effort is not MODERATE:
            found += map(search.turned, [one for one in leaders if len(one.knobs) > 1][:FINALISTS])
    slowest = max(rated.rate for rated in found)
    close = (rated for rated in found if rated.rate >= max(slowest * (1 - FLOAT_ERROR), 0))
    if slowest < 0:  # too large for its rate, but it shows that the classes have members
        return best_checked(problem, Candidate(found[0].instance, BALL_DIGITS))
    finalists = [*islice(close, FINALISTS), max(found, key=lambda rated: rated.rate)]
    best = None
    for instance in {id(r): r.instance for r in finalists if r.rate >= 0}.values():
        candidate = estimated(problem, instance)
        rho = candidate.witness.rho
        if best is None or rho - best.witness.rho > WORTH_MORE * abs(1 - rho):
            best = best_checked(problem, candidate) or best
    return best
