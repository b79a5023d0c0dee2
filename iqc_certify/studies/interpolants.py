"""Functions of a class that pass through given points, in floating point."""

from typing import Any

import numpy as np

from iqc_certify.base.errors import InputError
from iqc_certify.search.lower.response import Numbers

BASE_ROUNDS, ROUNDS_PER_DIMENSION = 100, 20  # far more than an active set takes to settle
ROUNDING = 4e-15  # the relative error of a piece's value: a smaller gain is none
RIDGE = 1e-13  # just above rounding, it keeps the equations of dependent pieces solvable
CORE = 0.1  # the share of a bump's radius on which it is affine


class Interpolant:
    """A function on vectors of `dimension` entries. Those here vanish at zero, with their slope."""

    dimension: int

    def value(self, x: Any) -> float:
        raise InputError("this oracle has no values: it is an operator or a constraint")

    def grad(self, x: Any) -> Numbers:
        """The gradient; at a kink, a subgradient; for an operator, its value."""
        raise NotImplementedError

    def prox(self, v: Any, step: float) -> Numbers:
        """The y with y + step grad(y) = v."""
        raise InputError("this function need not be convex, and has no proximal map here")

    def _vector(self, x: Any) -> Numbers:
        vector = np.asarray(x, dtype=float)
        if self.dimension == 1 and not vector.shape:  # on the line, a number is a point
            return vector.reshape(1)
        if vector.shape != (self.dimension,):
            raise InputError(f"a point must have the shape ({self.dimension},), not {vector.shape}")
        return vector


class LinearInterpolant(Interpolant):
    """u = U s at y = Y s, for every s."""

    def __init__(self, Y: Numbers, U: Numbers) -> None:
        self.Y, self.U, self.dimension = Y, U, len(Y)

    def value(self, x: Any) -> float:
        pairing = self.Y.T @ self.U
        if np.linalg.matrix_rank(self.Y) < self.dimension or not np.array_equal(pairing, pairing.T):
            return super().value(x)
        return float(self.grad(x) @ self._vector(x) / 2)

    def grad(self, x: Any) -> Numbers:
        try:
            return self.U @ np.linalg.solve(self.Y, self._vector(x))
        except np.linalg.LinAlgError:
            raise InputError("this oracle is a constraint: use its proximal map") from None

    def prox(self, v: Any, step: float) -> Numbers:
        return self.Y @ np.linalg.solve(self.Y + step * self.U, self._vector(v))


class MoreauInterpolant(Interpolant):
    """Curvature in [low, high], with the values f and gradients u at the points y, and at zero.

    It is low |x|^2/2 plus the Moreau envelope of a maximum of affine pieces, one for each point.
    Near a point that satisfies the inequalities strictly the Hessian is `low` times the identity,
    so a run that follows the points recovers from rounding errors.
    """

    def __init__(self, y: Numbers, u: Numbers, f: Numbers, low: float, high: float) -> None:
        self.dimension, self._low, self._high = y.shape[1], low, high
        first = np.argmax(y.any(axis=1))  # the first point but zero
        slope = abs(u[first]).max() / (abs(y[first]).max() or 1.0)
        self._unit = float(slope) or 1.0  # keeps the squares in range
        self._smoothing = self._unit / (high - low)
        slopes = (u - low * y) / self._unit
        heights = (f - low * _squares(y) / 2) / self._unit
        offsets = heights - (slopes * y).sum(axis=1) + self._smoothing * _squares(slopes) / 2
        self._slopes = np.vstack([np.zeros(self.dimension), slopes])
        self._offsets, self._sizes = np.append(0, offsets), _squares(self._slopes)

    def formula(self, name: str) -> list[str]:
        """In terms of the points y, with their gradients u and their values."""
        is_smooth, piece = self._high < np.inf, f"{name}(y) - a|y|^2/2 + <u - a y, z - y>"
        if not is_smooth:
            return [
                f"{name}(z) = a|z|^2/2 + h(z), with a = {self._low:.10g}",
                f"h(z) = the largest over the points, and y = u = 0, of {piece}",
            ]
        return [
            f"{name}(x) = a|x|^2/2 + min over z of (h(z) + b|x - z|^2/2), with a = "
            f"{self._low:.10g} and b = {self._high - self._low:.10g}",
            "h(z) = the largest over the points, and y = u = 0, of",
            f"       {piece} + |u - a y|^2/(2b)",
        ]

    def value(self, x: Any) -> float:
        x = self._vector(x)
        return float(self._low * (x @ x) / 2 + self._unit * self._envelope(x, self._smoothing)[0])

    def grad(self, x: Any) -> Numbers:
        x = self._vector(x)
        return self._low * x + self._unit * self._envelope(x, self._smoothing)[1]

    def prox(self, v: Any, step: float) -> Numbers:
        require_step(step, self._low)
        return self._resolve(v, step)

    def _resolve(self, v: Any, step: float) -> Numbers:
        """The step may be negative, while 1 + step x curvature stays positive."""
        shrink = 1 + step * self._low
        x, reach = self._vector(v) / shrink, step * self._unit / shrink
        return x - reach * self._envelope(x, self._smoothing + reach)[1]

    def _envelope(self, x: Numbers, smoothing: float) -> tuple[float, Numbers]:
        """The greatest mean of the pieces less smoothing |mean slope|^2/2, and that mean slope.

        An active-set method over the weights of the mean. It is exact up to rounding, and on the
        orbit it ends at once.
        """
        pieces = self._offsets + self._slopes @ x
        active, weights = np.array([np.argmax(pieces - smoothing * self._sizes / 2)]), np.ones(1)
        for _ in range(BASE_ROUNDS + ROUNDS_PER_DIMENSION * self.dimension):
            scores = pieces - smoothing * (self._slopes @ (weights @ self._slopes[active]))
            best = np.argmax(scores)
            noise = ROUNDING * (abs(self._offsets[best]) + abs(self._slopes[best]) @ abs(x))
            if not scores[best] - weights @ scores[active] > noise:
                break
            if best not in active:
                active, weights = np.append(active, best), np.append(weights, 0)
            active, weights = _levelled(self._slopes, scores, smoothing, active, weights)
        slope = weights @ self._slopes[active]
        return weights @ pieces[active] - smoothing * (slope @ slope) / 2, slope


class LargestInterpolant(MoreauInterpolant):
    """The negative of the interpolant of the negated points: the largest function, not the least.

    With `low` < 0 the least falls without end. This one is nowhere below the least of the
    f - |u|^2/(2 high), so it keeps a minimizer that the points allow.
    """

    def __init__(self, y: Numbers, u: Numbers, f: Numbers, low: float, high: float) -> None:
        super().__init__(y, -u, -f, -high, -low)
        self._least = low

    def value(self, x: Any) -> float:
        return -super().value(x)

    def grad(self, x: Any) -> Numbers:
        return -super().grad(x)

    def prox(self, v: Any, step: float) -> Numbers:
        require_step(step, self._least)
        return self._resolve(v, -step)


def require_step(step: float, least_curvature: float) -> None:
    if not (step > 0 and 1 + step * least_curvature > 0):
        raise InputError(f"the proximal map is not defined for the step {step}")


def _levelled(
    slopes: Numbers, scores: Numbers, smoothing: float, active: Numbers, weights: Numbers
) -> tuple[Numbers, Numbers]:
    """The weights that make the active scores equal, dropping each piece whose weight runs out."""
    scores = scores[active]
    while len(active) > 1:
        edges = slopes[active[1:]] - slopes[active[0]]
        gram = smoothing * edges @ edges.T
        ridge = np.diag(RIDGE * gram.diagonal() + 1e-305)  # dependent edges give a long step
        step = np.linalg.solve(gram + ridge, scores[1:] - scores[0])
        change = np.append(-step.sum(), step)
        room = np.divide(weights, -change, out=np.full(len(active), np.inf), where=change < 0)
        length = min(room.min(), 1)
        weights = np.maximum(weights + length * change, 0)
        if length == 1:
            break
        scores = scores - smoothing * slopes[active] @ (length * step @ edges)
        kept = np.arange(len(active)) != room.argmin()
        active, weights, scores = active[kept], weights[kept], scores[kept]
    return active, weights / weights.sum()


class SectorInterpolant(Interpolant):
    """A gradient in the sector [m, L], equal to u at the points y, which lie strictly inside it.

    It is (m + L)|x|^2/4, plus a bump at each point so narrow that it stays inside the sector.
    """

    def __init__(self, y: Numbers, u: Numbers, m: float, L: float) -> None:
        from scipy.spatial import KDTree

        self.dimension, self._centre, self._points = y.shape[1], (m + L) / 2, KDTree(y)
        self._tilts = u - self._centre * y
        room = np.sqrt(_squares(y)) - np.sqrt(_squares(self._tilts / ((L - m) / 2)))
        self._radii = np.minimum(room, self._points.query(y, k=2)[0][:, 1] / 2)

    def value(self, x: Any) -> float:
        x = self._vector(x)
        return float(self._centre * (x @ x) / 2 + self._bump(x)[0])

    def grad(self, x: Any) -> Numbers:
        x = self._vector(x)
        return self._centre * x + self._bump(x)[1]

    def _bump(self, x: Numbers) -> tuple[float, Numbers]:
        """The value and gradient of <tilt, x - y> (1 - s^2)^2, at the nearest point y.

        s is 0 on the core, so that rounding errors do not grow, and 1 at the
        rim. The gradient is then nowhere longer than the tilt.
        """
        distance, nearest = self._points.query(x)
        if nearest == self._points.n or not distance < self._radii[nearest]:
            return 0.0, 0 * x
        tilt, offset = self._tilts[nearest], x - self._points.data[nearest]
        flank = (1 - CORE) * self._radii[nearest]
        s = max(0.0, 1 - (self._radii[nearest] - distance) / flank)
        fall = 4 * s * (1 - s * s) * (tilt @ offset) / flank / distance if s else 0.0
        return (tilt @ offset) * (1 - s * s) ** 2, (1 - s * s) ** 2 * tilt - fall * offset


def _squares(rows: Numbers) -> Numbers:
    return (rows * rows).sum(axis=1)
