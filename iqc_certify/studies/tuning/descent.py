"""Minimization of a cost that has kinks, and no value in places.

BFGS learns a kink as a direction of huge curvature and then follows the ridge, provided that its
line search asks only for the weak Wolfe conditions. SciPy's line searches ask for the strong ones,
which a step across a kink rarely meets, so the line search is here and the update is SciPy's.
"""

import math
from typing import Literal, NamedTuple, Protocol

import numpy as np
from scipy.optimize import BFGS, minimize, nnls

from iqc_certify.sdp.solvers import Array

ARMIJO, CURVATURE = 1e-4, 0.9  # the usual constants of the two Wolfe conditions
REACH = 0.3  # of the first step
NEIGHBOURHOOD = 0.1  # within which a stationary point promises no gain
MAX_TRIALS = 50  # of one line search
CRAWL = 0.1  # gains below this that do not die out mean a narrow curved ridge
FLATNESS = 100  # a tangent plane is doubted by its squared distance over this: far ones count less
UP_THE_WALL = 0.3  # the share of a line's gain that is given back to land safely past a kink
LARGEST_COST = 700  # sinh overflows soon after this


class Landscape(Protocol):
    def cost(self, x: Array, ceiling: float) -> float:
        """The asinh of a piecewise smooth loss. It may be given as infinite above the ceiling."""

    def slope(self, x: Array, direction: Array) -> float:
        """The derivative in a direction, at the point that has just had a finite cost."""


class Iterate(NamedTuple):
    x: Array
    value: float
    gradient: Array


class LinePoint(NamedTuple):
    """The cost along a line."""

    at: float
    value: float
    slope: float


def quasi_newton(
    landscape: Landscape, x: Array, tol: float
) -> Literal["stationary", "stalled", "crawling"]:
    """Descend from x, and say why the descent ended."""
    if (value := landscape.cost(x, math.inf)) == math.inf:
        return "stalled"
    path = [_iterate(landscape, x, value)]
    if not path[0].gradient.any():
        return "stalled"
    first = REACH / float(np.linalg.norm(path[0].gradient))
    inverse = BFGS(min_curvature=0.0, init_scale=first)
    inverse.initialize(len(x), "inv_hess")
    direction, span = -first * path[0].gradient, 2 * len(x) + 1
    while (reached := _weak_wolfe(landscape, path[-1], direction, tol)) is not None:
        inverse.update(reached.x - path[-1].x, reached.gradient - path[-1].gradient)
        direction = -inverse.dot(reached.gradient)
        path.append(reached)
        if _promised_gain(path[-2 * span :]) <= 2 * tol:
            return "stationary"
        if len(path) > span and path[-1 - span].value - reached.value <= tol / 4:
            break
        if len(path) > 4 * span:
            start, middle = path[-1 - 4 * span].value, path[-1 - 2 * span].value
            if CRAWL > middle - reached.value > (start - middle) / 4:
                return "crawling"
    return "stalled"


def _iterate(landscape: Landscape, x: Array, value: float) -> Iterate:
    return Iterate(x, value, np.array([landscape.slope(x, axis) for axis in np.eye(len(x))]))


def _promised_gain(path: list[Iterate]) -> float:
    """What the flattest average of these tangent planes leaves to gain near the last point."""
    points, values, gradients = map(np.array, zip(*path, strict=True))
    offsets = points[-1] - points
    misses = abs(values[-1] - values - (gradients * offsets).sum(axis=1))
    planes = np.vstack([NEIGHBOURHOOD * gradients.T, misses + (offsets**2).sum(axis=1) / FLATNESS])
    # The least norm over weights that add up to 1, as nonnegative least squares.
    try:
        weights, _ = nnls(np.vstack([planes, np.ones(len(path))]), np.eye(len(planes) + 1)[-1])
    except (RuntimeError, ValueError):
        return math.inf
    return float(np.linalg.norm(planes @ weights) / weights.sum()) if weights.any() else math.inf


def _weak_wolfe(landscape: Landscape, at: Iterate, direction: Array, tol: float) -> Iterate | None:
    """A point along the direction where the cost is lower and falls less steeply."""
    falls = -float(at.gradient @ direction)
    short, long, length = LinePoint(0.0, at.value, -falls), math.inf, 1.0
    for count in range(MAX_TRIALS):
        if not length * falls > tol / 100:
            break
        x, ceiling = at.x + length * direction, at.value - ARMIJO * length * falls
        value = landscape.cost(x, math.inf if count else ceiling)  # a first miss is just halved
        aim = math.nan
        if value <= ceiling:
            if -(slope := landscape.slope(x, direction)) <= CURVATURE * falls:
                return _iterate(landscape, x, value)
            short = LinePoint(length, value, slope)
        else:
            long = length
            if count and value < math.inf:
                wall = LinePoint(length, value, landscape.slope(x, direction))
                aim = _past_the_kink(short, wall, at.value)
        if long == math.inf:
            length *= 3
        else:
            length = aim if short.at < aim < long else (short.at + long) / 2
    return None


def _past_the_kink(floor: LinePoint, wall: LinePoint, start: float) -> float:
    """The point of the wall a little above its foot. Both are nearly straight in sinh(cost)."""
    if not wall.slope > 0 or wall.value > LARGEST_COST:
        return math.nan
    (low, descent), (high, ascent) = (
        (math.sinh(side.value), side.slope * math.cosh(side.value)) for side in (floor, wall)
    )
    back = (high - low - descent * (wall.at - floor.at)) / (ascent - descent)
    foot = high - ascent * back
    return wall.at - back + UP_THE_WALL * (math.sinh(start) - foot) / ascent


def simplex(landscape: Landscape, x: Array, tol: float) -> None:
    """Nelder-Mead from x, which needs neither slopes nor a value everywhere."""
    corners = np.vstack([x, x + REACH * np.eye(len(x))])
    options = {"initial_simplex": corners, "xatol": tol**0.5, "fatol": tol, "adaptive": len(x) > 2}
    with np.errstate(invalid="ignore"):  # differences of infinite costs
        minimize(landscape.cost, x, args=(math.inf,), method="Nelder-Mead", options=options)
