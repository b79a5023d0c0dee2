"""The oracles of an example after N steps, as functions that can be called anywhere."""

import math
from typing import Any, NamedTuple

import numpy as np

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.horizon.members import Member
from iqc_certify.search.lower.response import Numbers
from iqc_certify.studies.interpolants import (
    Interpolant,
    LargestInterpolant,
    LinearInterpolant,
    MoreauInterpolant,
    require_step,
)

INSIDE = 1e-7  # of a set's size: a projection onto it is only this accurate


class Points(NamedTuple):
    """Where an oracle is asked (y), what it returns (u), and its values (f): a row for each."""

    labels: list[str]
    y: Numbers
    u: Numbers
    f: Numbers | None  # an operator has none


class HuberMember(Interpolant):
    """u = slope y + clip(y / softness, -depth, height) on the line. At a kink, u is `height`."""

    dimension = 1

    def __init__(self, member: Member) -> None:
        self._slope, _, self._depth, self._height, self._softness = map(float, member)
        self._least = float(member.slopes()[0])

    def _bent(self, z: Numbers, divisor: float) -> Numbers:
        if not divisor:
            return np.where(z >= 0, self._height, -self._depth)
        return np.clip(z / divisor, -self._depth, self._height)

    def value(self, x: Any) -> float:
        x = self._vector(x)
        bent = self._bent(x, self._softness)
        return float(self._slope * (x @ x) / 2 + bent @ (x - self._softness * bent / 2))

    def grad(self, x: Any) -> Numbers:
        x = self._vector(x)
        return self._slope * x + self._bent(x, self._softness)

    def prox(self, v: Any, step: float) -> Numbers:
        v, damping = self._vector(v), 1 + step * self._slope
        require_step(step, self._least)
        return (v - step * self._bent(v, self._softness * damping + step)) / damping


class Moved(Interpolant):
    """A function that vanishes at zero, moved to the point y and given the tangent (u, f) there."""

    def __init__(self, centred: Interpolant, y: Numbers, u: Numbers, f: float) -> None:
        self.dimension, self._centred, self._y, self._u, self._f = len(y), centred, y, u, f

    def value(self, x: Any) -> float:
        offset = self._vector(x) - self._y
        return float(self._f + self._u @ offset + self._centred.value(offset))

    def grad(self, x: Any) -> Numbers:
        return self._u + self._centred.grad(self._vector(x) - self._y)

    def prox(self, v: Any, step: float) -> Numbers:
        return self._y + self._centred.prox(self._vector(v) - self._y - step * self._u, step)


class Hull(Interpolant):
    """The indicator of the convex hull of some points."""

    def __init__(self, y: Numbers) -> None:
        self.dimension, self._points, self._first = y.shape[1], y, y[0]
        offsets = y - y[0]
        self._size = abs(offsets).max()
        # The projection is the gradient of |x|^2/2 - distance^2/2, which is convex and 1-smooth.
        self._potential = MoreauInterpolant(offsets, offsets, (offsets**2).sum(axis=1) / 2, 0, 1)

    def prox(self, v: Any, step: float = 1) -> Numbers:
        return self._first + self._potential.grad(self._vector(v) - self._first)

    def lmo(self, c: Any) -> Numbers:
        """A point of the set at which <c, y> is least."""
        return self._points[np.argmin(self._points @ self._vector(c))].copy()

    def value(self, x: Any) -> float:
        is_inside = abs(self.prox(x) - x).max() <= INSIDE * self._size
        return 0.0 if is_inside else math.inf

    def grad(self, x: Any) -> Numbers:
        raise InputError("this oracle is a constraint: use its proximal map")


class OnlyPoints(Interpolant):
    def __init__(self, name: str, dimension: int) -> None:
        self.name, self.dimension = name, dimension

    def grad(self, x: Any) -> Numbers:
        raise InputError(f"only the points of {self.name} are known, and no formula: see points")

    def prox(self, v: Any, step: float) -> Numbers:
        return self.grad(v)


def of_member(member: Member, dimension: int) -> Interpolant:
    if not member.is_linear:
        return HuberMember(member)
    slope, turn = float(member.slope), float(member.turn)
    U = np.array([[slope, -turn], [turn, slope]])[:dimension, :dimension]
    return LinearInterpolant(np.eye(dimension), U)


def through(name: str, kind: Assumption, points: Points) -> Interpolant:
    """A member of the class through the points of a table, if it is a class of functions."""
    _, y, u, f = points
    dimension, curvature = y.shape[1], kind.curvature()
    if f is None or curvature is None or not len(y):
        return OnlyPoints(name, dimension)
    if kind.is_zero_on_domain:
        return Hull(y)
    low, high = float(curvature[0]), math.inf if curvature[1] is None else float(curvature[1])
    dy, du = y - y[0], u - u[0]
    centred: Interpolant
    if low == high or kind.matrix_inequality() is not None:
        # Of all symmetric H >= low with H dy = du, this one is the least.
        excess = du - low * dy
        H = excess.T @ np.linalg.pinv(dy @ excess.T, hermitian=True) @ excess
        H = low * np.eye(dimension) + (0 if low == high else (H + H.T) / 2)
        centred = LinearInterpolant(np.eye(dimension), H)
    else:  # with no largest curvature it is a maximum of tangents, whose slopes are the given ones
        make = LargestInterpolant if low < 0 and high < math.inf else MoreauInterpolant
        centred = make(dy, du, f - f[0] - dy @ u[0], low, high)
    return Moved(centred, y[0], u[0], float(f[0]))
