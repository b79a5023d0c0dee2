"""Concrete members of the classes, one for each of many runs. A vector is (runs, dimension).

Each is made of numbers from 0 to 1, its genes, so that a search can vary it. It is written about
the origin. Its `tilt` is its value there, and `runs` moves the origin to the solution.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from campaign.members import Kinked, apply, broken_line
from campaign.problem import Class

Genes = Callable[..., np.ndarray]  # from a shape, to the next genes of that shape for each run
ROUNDING = 1e-12  # relative to a typical length: a point that near a set or a kink is on it


def extreme(genes: np.ndarray) -> np.ndarray:
    """Worst cases lie at the ends, so a quarter of the genes goes to each."""
    return np.clip(2 * genes - 0.5, 0, 1)


def signed(genes: np.ndarray) -> np.ndarray:
    return 2 * genes - 1


def rotation(genes: Genes, dimension: int) -> np.ndarray:
    return np.linalg.qr(signed(genes(dimension, dimension)))[0]


@dataclass(frozen=True)
class Pieces:
    """Along each of its `axes`, a function of three quadratic pieces, as Huber's is."""

    axes: np.ndarray
    lines: Kinked
    tilt: np.ndarray

    def gradient(self, y: np.ndarray) -> np.ndarray:
        slopes = broken_line(apply(self.axes, y), self.lines.knots, self.lines.slopes)
        return apply(self.axes.mT, slopes) + self.tilt

    def value(self, y: np.ndarray) -> np.ndarray:
        knots, z = self.lines.knots, apply(self.axes, y)
        ends, starts = (np.clip(at, knots[:-1], knots[1:]) for at in (z, np.zeros_like(z)))
        areas = self.lines.slopes * (ends - starts) * (z - (ends + starts) / 2)
        return areas.sum(axis=(0, 2)) + (self.tilt * y).sum(axis=1)

    def prox(self, v: np.ndarray, step: float) -> np.ndarray:
        along = apply(self.axes, v - step * self.tilt)
        return apply(self.axes.mT, self.lines.resolvent(along, step))


@dataclass(frozen=True)
class Turning:
    """A linear operator that turns the plane."""

    matrix: np.ndarray
    tilt: np.ndarray

    def gradient(self, y: np.ndarray) -> np.ndarray:
        return apply(self.matrix, y) + self.tilt

    def prox(self, v: np.ndarray, step: float) -> np.ndarray:
        return apply(np.linalg.inv(np.eye(2) + step * self.matrix), v - step * self.tilt)


@dataclass(frozen=True)
class Box:
    """The indicator of a box. The origin may lie on its faces, where the `tilt` is a normal."""

    axes: np.ndarray
    low: np.ndarray
    high: np.ndarray
    tilt: np.ndarray
    length: float

    def prox(self, v: np.ndarray, step: float = 1) -> np.ndarray:
        return apply(self.axes.mT, np.clip(apply(self.axes, v), self.low, self.high))

    def value(self, y: np.ndarray) -> np.ndarray:
        size = self.length + abs(y).max(axis=1)
        return np.where(abs(self.prox(y) - y).max(axis=1) > ROUNDING * size, np.inf, 0)

    def gradient(self, y: np.ndarray) -> np.ndarray:
        """Outside there is none, and the run does not count."""
        return np.where(self.value(y) == 0, 0, np.nan)[:, None] * y

    def lmo(self, c: np.ndarray) -> np.ndarray:
        return apply(self.axes.mT, np.where(apply(self.axes, c) > 0, self.low, self.high))


@dataclass(frozen=True)
class Clipped:
    """An oracle of a certificate: (slope + i turn) y + clip(y/softness, -depth, height)."""

    slope: float
    turn: float
    depth: float
    height: float
    softness: float
    length: float
    tilt = 0.0

    def _linear(self) -> np.ndarray:
        return np.array([[self.slope, -self.turn], [self.turn, self.slope]])

    def _bent(self, y: np.ndarray) -> np.ndarray:
        """On the first axis of the plane. At a kink it is the slope on the right."""
        if self.softness:
            return np.clip(y / self.softness, -self.depth, self.height)
        return np.where(y >= -ROUNDING * self.length, self.height, -self.depth) * [1, 0]

    def gradient(self, y: np.ndarray) -> np.ndarray:
        return apply(self._linear(), y) + self._bent(y)

    def value(self, y: np.ndarray) -> np.ndarray:
        bent = self._bent(y)
        return (self.slope * y**2 / 2 + bent * y - self.softness * bent**2 / 2).sum(axis=1)

    def prox(self, v: np.ndarray, step: float) -> np.ndarray:
        """y + step u(y) increases, so its inverse is the middle one of the pieces' inverses."""
        if self.turn:
            return apply(np.linalg.inv(np.eye(2) + step * self._linear()), v)
        damping = 1 + step * self.slope
        inner = v * self.softness / (damping * self.softness + step)
        outer = [(v - step * self.height) / damping, (v + step * self.depth) / damping]
        return np.median([inner, *outer], axis=0)


def box(kind: Class, genes: Genes, dimension: int, length: float, curvature: float) -> Box:
    axes, widths = rotation(genes, dimension), 0.01 + genes(dimension)
    diameter = kind.constants.get("D") or 3 * length * genes(1)
    widths *= diameter / np.linalg.norm(widths, axis=1, keepdims=True)
    high = widths * extreme(genes(dimension))
    normal = (high == 0) * genes(dimension) * curvature * length
    return Box(axes, high - widths, high, apply(axes.mT, normal), length)


def turning(kind: Class, genes: Genes, tilt: np.ndarray, curvature: float) -> Turning:
    """Its complex slope lies on the edge of the class."""
    angle = np.pi * genes(1)[:, 0]
    if kind.name in ("cocoercive", "fixed-point"):
        slope = (kind.low + kind.high + (kind.high - kind.low) * np.exp(1j * angle)) / 2
    elif kind.name == "monotone":
        slope = 1j * curvature * np.tan(0.499 * angle)
    else:
        slope = kind.high * np.exp(1j * angle)
        slope = np.maximum(slope.real, kind.low) + 1j * slope.imag * (slope.real >= kind.low)
        slope += 1j * (slope.imag == 0) * np.sin(angle) * np.sqrt(kind.high**2 - kind.low**2)
    rows = [[slope.real, -slope.imag], [slope.imag, slope.real]]
    return Turning(np.moveaxis(np.array(rows), 2, 0), tilt)


def pieces(kind: Class, genes: Genes, tilt: np.ndarray, length: float, curvature: float) -> Pieces:
    """Its middle piece has the origin, and bends upward there."""
    dimension = tilt.shape[1]
    shares = np.moveaxis(extreme(genes(3, dimension)), 1, 0)
    reach = 2 * length * np.moveaxis(genes(2, dimension), 1, 0) ** 2
    if kind.high > curvature * 10:  # small slopes matter too, and a steep piece is short
        shares = shares**6
    slopes = kind.low + (kind.high - kind.low) * shares
    slopes[1] = abs(slopes[1])
    reach *= np.minimum(1, 2 * curvature / (slopes[1] + 1e-9 * curvature))
    if kind.name == "quadratic":
        slopes[:] = slopes[1]
    if kind.name == "convex-lipschitz":
        slopes[0] = slopes[2] = 0
        slopes[1] = np.maximum(slopes[1], curvature)
        shares = np.moveaxis(extreme(genes(2, dimension)), 1, 0)
        reach = shares * kind.constants["L"] / np.sqrt(dimension) / slopes[1]
    far = np.full_like(tilt, np.inf)
    knots = np.array([-far, -reach[0], reach[1], far])
    return Pieces(rotation(genes, dimension), Kinked(knots, slopes), tilt)


def members_of(
    classes: dict[str, Class],
    genes: Genes,
    dimension: int,
    length: float,
    curvature: float,
    has_minimum: bool,
) -> dict[str, Pieces | Turning | Box]:
    """Their tilts add up to zero. With `has_minimum`, the origin is a minimizer."""
    members: dict[str, Pieces | Turning | Box] = {}
    for oracle, kind in reversed(classes.items()):
        tilt = signed(genes(dimension)) * curvature * length
        if oracle == "f":
            tilt = 0 * tilt - sum(member.tilt for member in members.values())
        if kind.name in ("indicator", "bounded-set"):
            members[oracle] = box(kind, genes, dimension, length, curvature)
        elif kind.rotates and dimension == 2:
            members[oracle] = turning(kind, genes, tilt, curvature)
        else:
            convex = Class(kind.name, kind.constants, max(kind.low, 0), kind.high)
            members[oracle] = pieces(
                convex if has_minimum else kind, genes, tilt, length, curvature
            )
    return members
