"""The search, in floats, for slow linear oracles on the plane.

An operator can rotate, and functions can have different principal axes. Each oracle moves
along curves on the boundary of its class, by a parameter t > 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, pairwise
from math import prod
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from iqc_certify.core.classes.base import Assumption, Slope
from iqc_certify.core.exact import beside, binary, round_significant, stack
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.linear import Graph
from iqc_certify.sdp.pencil import as_array
from iqc_certify.sdp.solvers import Array
from iqc_certify.search.lower.slopes import Gram, corners, graph_of, member_near, step_size

MAX_SIZE = 24  # states and calls
COARSE, SPACING = np.linspace(-4, 4, 13, retstep=True)  # of w, where t = exp(sinh w)
MAX_SAMPLES = 1100  # spectral radii in the first batch, which takes a few milliseconds
MAX_ZOOMS, RESOLUTION = 30, 1e-4  # in w; a smooth peak's height is then good to eight digits
DIGITS = 6  # of t in a witness: more than that resolution finds
NEAR_END, PAST_END = 3.5, 4.3  # of w: t is then about 1e7, and 1e16
AT_END = fmpq(1, 10**11)  # a smaller t stands for zero
GAIN, FLOAT_ERROR = 1e-8, 1e-14  # a radius must win by this share of |1 - rho|, and by rounding
RIDGE_GAIN = 1e-7  # a smaller share is no reason to follow a ridge
ZOOM_POINTS = {1: 25, 2: 7}  # a side of a grid, by the curves that move; 5 for more of them
CHEAP_ZOOM_POINTS = {1: 61, 2: 15}  # where the eigenvalues have a closed form
AT_REST = 1e-13  # an eigenvalue this close to 1 is that of a fixed point


@dataclass(frozen=True, eq=False)
class Arc:
    """The scaled rotations whose Gram coordinates are start + t end."""

    start: Gram
    end: Gram
    sign: int

    moves = True

    @cached_property
    def _coefficients(self) -> list[float]:
        """Of |y|^2, <y, u> and |y|^2 |u|^2 - <y, u>^2 in t, the last free of cancellation."""
        (a, b, c), (d, e, f) = self.start, self.end
        area = (a * c - b * b, a * f + c * d - 2 * b * e, d * f - e * e)
        return list(map(float, (a, d, b, e, *area)))

    def floats(self, t: Array) -> Array:
        """The entries of Y and of U, with a column for each t."""
        p0, p1, q0, q1, s0, s1, s2 = self._coefficients
        p, q, s = p0 + p1 * t, q0 + q1 * t, self.sign * np.sqrt(s0 + (s1 + s2 * t) * t)
        return np.array([p, 0 * p, 0 * p, p, q, -s, s, q])

    def exact(self, t: fmpq, kind: Assumption) -> Graph:
        gram: Any = tuple(a + t * b for a, b in zip(self.start, self.end, strict=True))
        if not AT_END < t < 1 / AT_END:
            gram = self.start if t < 1 else self.end
        slope = member_near(gram, kind)
        return graph_of(slope._replace(imaginary=self.sign * slope.imaginary), True)


@dataclass(frozen=True, eq=False)
class Turn:
    """One slope along (1, t) and another across it. `None` is an infinite slope."""

    along: fmpq | None
    across: fmpq | None
    moves: bool

    def _entries(self, t: Any, number: Any) -> list[Any]:
        t = t if self.moves else 0 * t
        pairs = [(0, 1) if h is None else (1, number(h)) for h in (self.along, self.across)]
        return [
            e for a, b in zip(*pairs, strict=True) for e in (a + 0 * t, -b * t, a * t, b + 0 * t)
        ]

    def floats(self, t: Array) -> Array:
        return np.array(self._entries(t, float))

    def exact(self, t: fmpq, _: Assumption) -> Graph:
        entries = self._entries(t, fmpq)
        return Graph(fmpq_mat(2, 2, entries[:4]), fmpq_mat(2, 2, entries[4:]))


Curve = Arc | Turn


def slowest_on_plane(
    problem: Problem, slopes: dict[str, list[Slope]], to_beat: float
) -> dict[str, Graph] | None:
    """Oracles that seem slower than the rate `to_beat`. `slopes` are the corners of each class."""
    system, kinds = problem.system, problem.assumptions
    rotates = not all(kind.is_function for kind in kinds.values())
    # With only two functions, turning their axes rarely gives anything slower than the corners.
    at_corners = len(system.calls) == len(system.states) == 1 or (len(kinds) < 3 and not rotates)
    too_large = len(system.states) + len(system.calls) > MAX_SIZE
    if at_corners or too_large or problem.is_random or not system.calls:
        return None
    # For one operator, or two with forward steps, rotations are as slow, and cheaper to try.
    forward = any(system.D[i, i] == 0 for i in range(len(system.calls)))
    with_function = any(kind.is_function for kind in kinds.values())
    turns = with_function or len(kinds) > (2 if forward else 1)
    loop = _FloatLoop(problem, turns)
    samples = [
        [
            (curve, w)
            for curve in _curves(kind, slopes[name], loop.step, i == 0, turns)
            for w in (COARSE if curve.moves else COARSE[:1])
        ]
        for i, (name, kind) in enumerate(kinds.items())
    ]
    if not all(samples):
        return None
    picks = _index_grid(tuple(map(len, samples)))
    with np.errstate(all="ignore"):
        entries = [_sampled(own)[:, pick] for own, pick in zip(samples, picks, strict=True)]
        radii, bar = loop.radii(entries), to_beat + GAIN * abs(1 - to_beat) + FLOAT_ERROR
        starts: dict[tuple[Any, ...], Sequence[float]] = {}
        for index in _peaks(radii, samples):
            chosen = [own[pick[index]] for own, pick in zip(samples, picks, strict=True)]
            curves, w = zip(*chosen, strict=True)
            if min(map(abs, w)) < NEAR_END:  # otherwise it is at corners, which are tried exactly
                starts.setdefault(curves, w)
            if len(starts) > len(kinds):
                break
        found = None
        for curves, start in starts.items():
            radius, best = _zoomed(loop, curves, start, bar)
            if bar < radius < np.inf:
                bar, found = radius, (curves, best)
    if found is None:
        return None
    curves, best = found
    t = (round_significant(binary(float(value)), DIGITS) for value in np.exp(np.sinh(best)))
    return {
        name: curve.exact(value, kinds[name])
        for name, curve, value in zip(kinds, curves, t, strict=True)
    }


def _curves(
    kind: Assumption, slopes: list[Slope], step: fmpq, first: bool, turns: bool
) -> list[Curve]:
    """Turning or mirroring the whole plane changes nothing, so the first oracle needs fewer."""
    curves: list[Curve] = []
    reals = [slope.real for slope in slopes if not slope.imaginary]
    reals.sort(key=lambda h: (h is None, h or 0))
    if reals and turns:
        curves.append(Turn(reals[0], reals[-1], moves=not first))
    if kind.is_function:
        return curves + [Turn(h, h, moves=False) for h in dict.fromkeys(reals[:1] + reals[-1:])]
    for one, other in combinations(corners(kind), 2):
        if one.active & other.active:
            ends: Any = [
                tuple(x / (gram[0] + step**2 * gram[2]) for x in gram)
                for gram in (one.gram, other.gram)
            ]
            curves += [Arc(ends[0], ends[1], sign) for sign in ((1,) if first else (1, -1))]
    return curves


def _sampled(samples: list[tuple[Curve, float]]) -> Array:
    t, curves = np.exp(np.sinh(COARSE)), dict.fromkeys(curve for curve, _ in samples)
    return np.hstack([curve.floats(t if curve.moves else t[:1]) for curve in curves])


@lru_cache(maxsize=64)
def _index_grid(sizes: tuple[int, ...]) -> Any:
    """Every combination of indices, or a fixed selection if they are too many."""
    if prod(sizes) <= MAX_SAMPLES:
        return np.indices(sizes).reshape(len(sizes), -1)
    return np.random.default_rng(0).integers(
        np.array(sizes)[:, None], size=(len(sizes), MAX_SAMPLES)
    )


def _peaks(radii: Array, samples: list[list[tuple[Curve, float]]]) -> list[int]:
    """The samples that are above their neighbours along each curve, highest first."""
    sizes, peak = tuple(map(len, samples)), np.ones(len(radii), dtype=bool)
    order = np.argsort(-radii)
    if len(radii) < prod(sizes):  # a selection, with no neighbours
        return list(order)
    for axis, own in enumerate(samples):
        line = np.moveaxis(radii.reshape(sizes), axis, -1)
        joined = np.array([a[0] is b[0] for a, b in pairwise(own)], dtype=bool)
        rises, highest = np.diff(line) > 0, np.ones(line.shape, dtype=bool)
        highest[..., 1:] &= rises | ~joined
        highest[..., :-1] &= ~rises | ~joined
        peak &= np.moveaxis(highest, -1, axis).ravel()
    return list(order[peak[order]])


def _zoomed(loop: "_FloatLoop", curves: Sequence[Curve], w: Any, bar: float) -> tuple[float, Array]:
    """The best point of ever finer grids, each around the best of the last.

    It gives up on a point that is too far below `bar`.
    """
    points = ZOOM_POINTS if loop.states * loop.size > 2 else CHEAP_ZOOM_POINTS
    count = points.get(sum(curve.moves for curve in curves), 5)
    sizes = tuple(count if curve.moves else 1 for curve in curves)
    offsets = (2 * _index_grid(sizes) - np.array(sizes)[:, None] + 1) / (count - 1)
    w, width, radius = np.array(w), float(SPACING), 0.0
    for _ in range(MAX_ZOOMS):
        grid = np.clip(w[:, None] + width * offsets, -PAST_END, PAST_END)
        t = np.exp(np.sinh(grid))
        radii = loop.radii([curve.floats(own) for curve, own in zip(curves, t, strict=True)])
        best = int(radii.argmax())
        # On a ridge the best point is at the grid's edge: follow it before narrowing.
        rises = radii[best] > radius + RIDGE_GAIN * abs(1 - radius)
        at_edge = rises and abs(offsets[:, best]).max() == 1
        w, radius = grid[:, best], float(radii[best])
        width = min(2 * width, SPACING) if at_edge else width * 2 / (count - 1)
        spread = radius - radii.min()  # between the samples, a radius rises by less than this
        is_flat = spread < GAIN * abs(1 - radius) + FLOAT_ERROR
        if width < RESOLUTION or is_flat or radius + spread < bar or (abs(w) >= COARSE[-1]).all():
            break
    return radius, w


class _FloatLoop:
    """Without `turns` every oracle is a scaled rotation, which is one complex number.

    The matrices are tiny and many, so each is an array whose last axis runs over the samples.
    """

    def __init__(self, problem: Problem, turns: bool) -> None:
        system = problem.system
        (mode,) = system.modes
        self.step, self.size = step_size(system), 2 if turns else 1
        # Rows: the points of the calls, then the next states. Columns: the states, then the values.
        self.weights = as_array(stack(beside(system.C, system.D), beside(mode.A, mode.B)))
        self.states = len(system.states)
        self.calls = [list(problem.assumptions).index(name) for name in system.calls]
        self.ignores_rest = problem.measure in ("value", "residual")

    def radii(self, entries: list[Array]) -> Array:
        """The spectral radius for each column of the oracles' entries; zero if there is none."""
        size, states, count = self.size, self.states, entries[0].shape[1]
        graphs = [own.reshape(2, 2, 2, count) for own in entries]
        if size == 1:
            graphs = [own[:, :1, :1] + 1j * own[:, 1:, :1] for own in graphs]
        # Each state and each value, as a map from all the states to the plane.
        maps = np.zeros((states + len(self.calls), size, states * size, count), graphs[0].dtype)
        maps[:states] = np.eye(states * size).reshape(states, size, -1, 1)
        flat = maps.reshape(len(maps), -1)
        for call, oracle in enumerate(self.calls):
            (Y, U), weights = graphs[oracle], self.weights[call]
            gain = _product(U, _inverse(Y - weights[states + call] * U))
            maps[states + call] = _product(gain, (weights @ flat).reshape(maps.shape[1:]))
        steps = (self.weights[len(self.calls) :] @ flat).reshape(states * size, -1, count)
        eigenvalues = _eigenvalues(np.where(np.isfinite(steps.sum(axis=(0, 1))), steps, 0))
        if self.ignores_rest:
            eigenvalues[abs(eigenvalues - 1) < AT_REST] = 0
        return abs(eigenvalues).max(axis=0)


def _product(A: Array, B: Array) -> Array:
    return A * B if len(A) == 1 else A[:, :1] * B[0] + A[:, 1:] * B[1]


def _inverse(M: Array) -> Array:
    if len(M) == 1:
        return 1 / M
    (a, b), (c, d) = M
    return np.array([[d, -b], [-c, a]]) / (a * d - b * c)


def _eigenvalues(M: Array) -> NDArray[Any]:
    if len(M) == 1:
        return M[0]
    if len(M) > 2:
        return np.linalg.eigvals(M.transpose(2, 0, 1)).T
    (a, b), (c, d) = M
    root = np.sqrt((a - d) ** 2 + 4 * b * c + 0j)
    return np.array([a + d + root, a + d - root]) / 2
