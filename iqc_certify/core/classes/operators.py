"""Classes of operators, which need not be gradients. A resolvent is assumed to exist."""

from dataclasses import dataclass
from typing import Any, ClassVar

from flint import fmpq

from iqc_certify.core.classes.base import Assumption, Curvature, Inequality, Point
from iqc_certify.core.classes.functions import positive
from iqc_certify.core.exact import ZERO, rational
from iqc_certify.core.forms import Form, Vector, inner, square
from iqc_certify.core.text import number


class Operator(Assumption):
    """One inequality on the differences y and u between two points."""

    is_function: ClassVar[bool] = False
    is_interpolable = True  # by the extension theorems of Kirszbraun and Minty

    def form(self, y: Vector, u: Vector) -> Form:
        raise NotImplementedError

    def inequalities(self) -> tuple[Inequality, ...]:
        def between(p: Point, q: Point) -> Form:
            return self.form(p.y - q.y, p.u - q.u)

        return (Inequality(self.kind, between, "solution" if self.stands_alone else "symmetric"),)


@dataclass(frozen=True)
class Monotone(Operator, kind="monotone"):
    """<u - u', y - y'> >= 0. The operator may be set-valued."""

    def form(self, y: Vector, u: Vector) -> Form:
        return inner(u, y)

    def slope_range(self) -> Curvature:
        return ZERO, None

    def describe(self) -> str:
        return "monotone"


@dataclass(frozen=True)
class StronglyMonotone(Operator, kind="strongly-monotone"):
    """<u - u', y - y'> >= m |y - y'|^2."""

    m: fmpq

    m_is_lower_bound = True

    def __init__(self, m: Any) -> None:
        self._set(m=positive(m, "m"))

    def form(self, y: Vector, u: Vector) -> Form:
        return inner(u - y * self.m, y)

    def slope_range(self) -> Curvature:
        return self.m, None

    def describe(self) -> str:
        return f"m-strongly monotone, with m = {number(self.m)}"


@dataclass(frozen=True)
class Lipschitz(Operator, kind="lipschitz"):
    """|u - u'| <= L |y - y'|."""

    L: fmpq

    def __init__(self, L: Any) -> None:
        self._set(L=positive(L, "L"))

    def form(self, y: Vector, u: Vector) -> Form:
        return square(y * self.L) - square(u)

    def slope_range(self) -> Curvature:
        return -self.L, self.L

    @property
    def is_single_valued(self) -> bool:
        return True

    def describe(self) -> str:
        return f"L-Lipschitz, with L = {number(self.L)}"


@dataclass(frozen=True)
class Cocoercive(Operator, kind="cocoercive"):
    """<u - u', y - y'> >= |u - u'|^2 / L. A beta-cocoercive operator has L = 1/beta."""

    L: fmpq

    def __init__(self, *, L: Any) -> None:
        self._set(L=positive(L, "L"))

    def form(self, y: Vector, u: Vector) -> Form:
        return inner(y * self.L - u, u)

    def slope_range(self) -> Curvature:
        return ZERO, self.L

    @property
    def is_single_valued(self) -> bool:
        return True

    def describe(self) -> str:
        return f"(1/L)-cocoercive, with L = {number(self.L)}"


class FixedPoint(Lipschitz, kind="fixed-point"):
    """u = y - T(y) for an L-Lipschitz map T, whose fixed point is sought. L = 1 is nonexpansive."""

    L_is_upper_bound = False

    def form(self, y: Vector, u: Vector) -> Form:
        return super().form(y, y - u)

    def slope_range(self) -> Curvature:
        return 1 - self.L, 1 + self.L

    def describe(self) -> str:
        return f"x - T(x) for an L-Lipschitz map T, with L = {number(self.L)}"


@dataclass(frozen=True)
class WeakMinty(Operator, kind="weak-minty"):
    """<u, y - x*> >= -nu |u|^2, about the solution only. A negative nu is a stronger assumption."""

    nu: fmpq

    stands_alone = True
    is_interpolable = False

    def __init__(self, nu: Any) -> None:
        self._set(nu=rational(nu, "nu"))

    def form(self, y: Vector, u: Vector) -> Form:
        return inner(y + u * self.nu, u)

    def describe(self) -> str:
        return f"weak Minty: <u, y - x*> >= -nu |u|^2, with nu = {number(self.nu)}"
