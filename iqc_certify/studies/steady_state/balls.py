"""Arrays of floats with rigorous error bounds, for tables too large for exact arithmetic.

All that is assumed is that + - * / and sqrt round as IEEE 754 says, and that a matrix product adds
up its terms, in any order. No library function, such as exp or an eigenvalue, is trusted.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import binary, magnitude, round_up

EPSILON = 2.0**-52  # twice the unit roundoff: k EPSILON bounds the error of k operations
UNDERFLOW = 1e-150  # far above the error of any underflow, and its square is not subnormal
DIGITS = 7  # of a constant that is rounded to the safe side


@dataclass(frozen=True)
class Ball:
    """The arrays within `rad` of `mid`, entry by entry. A plain operand is exact."""

    mid: Any
    rad: Any = 0.0

    __array_ufunc__ = None

    @classmethod
    def around(cls, nearest: Any) -> "Ball":
        """The numbers that round to these floats."""
        return _rounded(np.asarray(nearest, dtype=float), 0.0)

    @property
    def T(self) -> "Ball":
        return Ball(self.mid.T, np.transpose(self.rad))

    def __getitem__(self, index: Any) -> "Ball":
        return Ball(self.mid[index], self._radii[index])

    @property
    def _radii(self) -> Any:
        return np.broadcast_to(self.rad, np.shape(self.mid))

    def __add__(self, other: Any) -> "Ball":
        other = _ball(other)
        return _rounded(self.mid + other.mid, self.rad + other.rad)

    def __sub__(self, other: Any) -> "Ball":
        other = _ball(other)
        return _rounded(self.mid - other.mid, self.rad + other.rad)

    def __mul__(self, other: Any) -> "Ball":
        other = _ball(other)
        spread = abs(self.mid) * other.rad + self.rad * (abs(other.mid) + other.rad)
        return _rounded(self.mid * other.mid, spread)

    def __truediv__(self, count: int) -> "Ball":
        return _rounded(self.mid / count, self.rad / count)

    def __matmul__(self, other: Any) -> "Ball":
        other, terms = _ball(other), self.mid.shape[-1]
        spread = abs(self.mid) @ (terms * EPSILON * abs(other.mid) + other.rad)
        if np.any(self.rad):
            spread = spread + self._radii @ (abs(other.mid) + other.rad)
        return _rounded(self.mid @ other.mid, spread, terms)

    def sum(self) -> "Ball":
        """Along the last axis."""
        return self @ np.ones(self.mid.shape[-1])

    def root(self) -> "Ball":
        """From zero to the square root of the upper end."""
        return _rounded(np.zeros_like(self.mid), np.sqrt(abs(self.mid) + self.rad))

    def sigmoid(self) -> "Ball":
        """1/(1 + exp(-t)), with exp(|t|) as the 64th power of a Taylor polynomial."""
        x = np.minimum(abs(self.mid), 40) / 64
        growth = np.polyval([1 / math.factorial(k) for k in range(18, -1, -1)], x)
        for _ in range(6):
            growth = growth * growth
        # The terms are positive, so `growth` is within 64 x 20 EPSILON < 3e-13 relatively.
        small = 1 / (1 + growth)
        return _rounded(np.where(self.mid < 0, small, 1 - small), self.rad / 4 + 1e-12)

    def upper(self) -> fmpq:
        """A number that no entry exceeds."""
        largest = float(np.max(self.mid + self.rad))
        if not math.isfinite(largest):
            raise InputError("the numbers are too large to bound: rescale them")
        return binary(math.nextafter(largest, math.inf))


def _ball(value: Any) -> Ball:
    return value if isinstance(value, Ball) else Ball(value)


def _rounded(mid: Any, spread: Any, terms: int = 0) -> Ball:
    """Add the rounding errors of the midpoint, and of the radius itself."""
    return Ball(mid, (spread + EPSILON * abs(mid)) * (1 + (terms + 8) * EPSILON) + UNDERFLOW)


def safely_above(value: fmpq) -> fmpq:
    """A short decimal that is at least the value."""
    return round_up(value, DIGITS - 1 - magnitude(value))


def safely_below(value: fmpq) -> fmpq:
    return -safely_above(-value)


def is_definite(M: Ball) -> bool:
    """Whether every symmetric matrix in the ball is proved positive definite."""
    try:
        W = np.linalg.inv(np.linalg.cholesky(M.mid)).T
    except np.linalg.LinAlgError:
        return False
    # For any W at all, if W'MW is within 1 of the identity then M is definite.
    with np.errstate(all="ignore"):
        excess = Ball(W.T) @ M @ W - np.eye(len(W))
        return bool(np.max((abs(excess.mid) + excess.rad).sum(axis=1)) < 0.99)


def largest_eigenvalue(M: Ball, N: Ball | None = None) -> fmpq | None:
    """A short decimal t with M <= t N proved; N is the identity by default."""
    N = N or Ball(np.eye(len(M.mid)))
    try:
        W = np.linalg.inv(np.linalg.cholesky(N.mid))
    except np.linalg.LinAlgError:
        return None
    estimate = float(np.linalg.eigvalsh(W @ M.mid @ W.T)[-1])
    scale = abs(estimate) + 1e6 * float(np.max(M.rad) / np.max(N.mid)) + UNDERFLOW
    for digits in range(-9, 4):
        t = safely_above(binary(estimate + scale * 10.0**digits))
        if is_definite(N * Ball.around(float(t)) - M):
            return t
    return None


def spectrum(M: Ball) -> tuple[fmpq, fmpq]:
    """Bounds on the eigenvalues of a semidefinite matrix. The lower one is 0 if it has no proof."""
    unit = Ball(np.eye(len(M.mid)))
    # The inverse's largest eigenvalue stays accurate when the columns differ greatly in scale.
    inverse, largest = largest_eigenvalue(unit, M), largest_eigenvalue(M)
    if largest is None:
        raise InputError("the largest eigenvalue cannot be bounded: rescale the numbers")
    return fmpq(0) if inverse is None else safely_below(1 / inverse), largest
