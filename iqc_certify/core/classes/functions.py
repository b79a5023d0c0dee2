"""Classes of functions: most are an interval of curvatures.

A function is proper and lower semicontinuous, and u is a subgradient. Where f + m|x|^2/2 is
convex for some m, that means a subgradient of this convex function, less m y. Subtracting a
tangent changes no curvature, so the inequalities hold for deviations from the solution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption, Curvature, Inequality, Point, Slope
from iqc_certify.core.classes.pointwise import Sector
from iqc_certify.core.exact import HALF, Scalar, rational
from iqc_certify.core.forms import Form, constant, inner, square
from iqc_certify.core.text import number


def positive(value: Any, name: str) -> fmpq:
    exact = rational(value, name)
    if exact <= 0:
        raise InputError(f"{name} must be positive, not {number(exact)}")
    return exact


def _trapezoid_error(p: Point, q: Point) -> Form:
    return p.f - q.f - inner(p.u + q.u, (p.y - q.y) * HALF)


# The trapezoid rule is exact on a quadratic.
TRAPEZOID = Inequality("trapezoid", _trapezoid_error, "symmetric", True, is_equality=True)


class Curved(Assumption):
    """Functions whose curvature lies in an interval."""

    is_whole_interval: ClassVar[bool] = True  # whether every such function is a member
    is_interpolable = True

    def curvature(self) -> Curvature:
        raise NotImplementedError

    def interpolation(self, p: Point, q: Point) -> Form:
        """f(p) is above the tangent at q by at least what the two curvatures force."""
        even, odd = self._halves(p, q)
        return even + odd

    def _halves(self, p: Point, q: Point) -> tuple[Form, Form]:
        """The sector of the two curvatures, which bounds the error of the trapezoid rule."""
        (low, high), y, u = self.curvature(), p.y - q.y, p.u - q.u
        half = y * HALF
        below_high = half if high is None else (y * high - u) * (HALF / (high - low))
        return inner(below_high, u - y * low), inner(p.u + q.u, half * -1) + (p.f - q.f)

    def inequalities(self) -> tuple[Inequality, ...]:
        low, high = self.curvature()
        if high is not None and low == high:  # the sector then says u = low y, which is everything
            return (Inequality("sector", Sector(low, high).sector, "symmetric"),)
        name = "subgradient" if high is None else "interpolation"
        return (Inequality(name, self.interpolation, "ordered", True, self._halves),)

    def further_inequalities(self) -> tuple[Inequality, ...]:
        low, high = self.curvature()
        return (TRAPEZOID,) if low == high else ()

    def slopes(self) -> tuple[Slope, ...]:
        return tuple(map(Slope, self.curvature()))

    def slope_range(self) -> Curvature | None:
        return self.curvature() if self.is_whole_interval else None

    def merged_with(self, other: Assumption) -> Assumption | None:
        if not (isinstance(other, Curved) and self.is_whole_interval and other.is_whole_interval):
            return None
        (low, high), (other_low, other_high) = self.curvature(), other.curvature()
        low = max(low, other_low)
        high = min((end for end in (high, other_high) if end is not None), default=None)
        if low > 0:
            return StronglyConvex(low) if high is None else SmoothStronglyConvex(low, high)
        if low < 0:
            return WeaklyConvex(-low) if high is None else SmoothWeaklyConvex(-low, high)
        return Convex() if high is None else SmoothConvex(high)


class SmoothStronglyConvex(Curved, Sector, kind="smooth-strongly-convex"):
    """f is m-strongly convex with an L-Lipschitz gradient. With m = L it is a quadratic."""

    def __init__(self, m: Any, L: Any) -> None:
        super().__init__(m, L)
        if self.m < 0 or self.L == 0:
            raise InputError(
                f"strong convexity needs m >= 0 and L > 0, not m = {number(self.m)}, "
                f"L = {number(self.L)}"
            )

    def curvature(self) -> Curvature:
        return self.m, self.L

    def sector_inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("sector", self.sector, "symmetric"),)

    def describe(self) -> str:
        return f"L-smooth and m-strongly convex, with m = {number(self.m)}, L = {number(self.L)}"


class Quadratic(SmoothStronglyConvex, kind="quadratic"):
    """f is a convex quadratic, whose Hessian has its eigenvalues from m to L."""

    is_whole_interval = False

    def further_inequalities(self) -> tuple[Inequality, ...]:
        return (TRAPEZOID,)

    def matrix_inequality(self) -> Callable[[Point, Point], Form]:
        return lambda p, q: inner(p.y * self.L - p.u, q.u - q.y * self.m)

    def describe(self) -> str:
        return f"quadratic, with curvatures from m = {number(self.m)} to L = {number(self.L)}"


@dataclass(frozen=True)
class Convex(Curved, kind="convex"):
    """f is convex. It may be nonsmooth, and infinite outside a convex set."""

    def curvature(self) -> Curvature:
        return fmpq(0), None

    def describe(self) -> str:
        return "convex"


class Indicator(Convex, kind="indicator"):
    """f is zero on a closed convex set and infinite outside, so its proximal map projects."""

    is_whole_interval = False
    minds_tangent = minds_domain = is_zero_on_domain = True

    # Less its tangent, f is no longer constant: a proof has only convexity to use.
    def witness_inequalities(self) -> tuple[Inequality, ...]:
        constant = Inequality("constant", lambda p, q: p.f - q.f, "ordered", uses_values=True)
        return (*self.inequalities(), constant)

    def describe(self) -> str:
        return "the indicator of a closed convex set"


@dataclass(frozen=True)
class BoundedSet(Indicator, kind="bounded-set"):
    """f is the indicator of a closed convex set whose diameter is at most D."""

    D: fmpq

    def __init__(self, D: Any) -> None:
        self._set(D=positive(D, "D"))

    def further_inequalities(self) -> tuple[Inequality, ...]:
        def diameter(p: Point, q: Point) -> Form:
            return constant(self.D**2) - square(p.y - q.y)

        return (Inequality("diameter", diameter, "symmetric"),)

    def witness_inequalities(self) -> tuple[Inequality, ...]:
        return (*super().witness_inequalities(), *self.further_inequalities())

    def describe(self) -> str:
        return f"the indicator of a closed convex set of diameter at most D = {number(self.D)}"


@dataclass(frozen=True)
class ConvexLipschitz(Convex, kind="convex-lipschitz"):
    """f is convex, and no subgradient is longer than L."""

    L: fmpq

    is_whole_interval = False
    minds_tangent = True

    def __init__(self, L: Any) -> None:
        self._set(L=positive(L, "L"))

    def further_inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("length", lambda p, _: constant(self.L**2) - square(p.u), "single"),)

    def witness_inequalities(self) -> tuple[Inequality, ...]:
        return (*self.inequalities(), *self.further_inequalities())

    def slope_range(self) -> Curvature:
        return self.curvature()

    def largest_value(self) -> Scalar:
        return self.L

    def describe(self) -> str:
        return f"convex and L-Lipschitz, with L = {number(self.L)}"


class SupportFunction(Convex, kind="support-function"):
    """f(x) is the largest <c, x> over a closed convex set of c, as every norm is."""

    is_whole_interval = False
    minds_tangent = minds_origin = minds_domain = True

    def further_inequalities(self) -> tuple[Inequality, ...]:
        def homogeneous(p: Point, _: Point) -> Form:
            return p.f - inner(p.u, p.y)

        return (Inequality("homogeneous", homogeneous, "single", True, is_equality=True),)

    def witness_inequalities(self) -> tuple[Inequality, ...]:
        return (*self.inequalities(), *self.further_inequalities())

    def describe(self) -> str:
        return "the support function of a closed convex set"


@dataclass(frozen=True)
class StronglyConvex(Curved, kind="strongly-convex"):
    """f - m|x|^2/2 is convex."""

    m: fmpq

    m_is_lower_bound = True

    def __init__(self, m: Any) -> None:
        self._set(m=positive(m, "m"))

    def curvature(self) -> Curvature:
        return self.m, None

    def describe(self) -> str:
        return f"m-strongly convex, with m = {number(self.m)}"


@dataclass(frozen=True)
class WeaklyConvex(Curved, kind="weakly-convex"):
    """f + m|x|^2/2 is convex."""

    m: fmpq

    def __init__(self, m: Any) -> None:
        self._set(m=positive(m, "m"))

    def curvature(self) -> Curvature:
        return -self.m, None

    def describe(self) -> str:
        return f"m-weakly convex (convex after adding m|x|^2/2), with m = {number(self.m)}"


@dataclass(frozen=True)
class Smooth(Curved, kind="smooth"):
    """f has an L-Lipschitz gradient, and need not be convex."""

    L: fmpq

    def __init__(self, L: Any) -> None:
        self._set(L=positive(L, "L"))

    def curvature(self) -> Curvature:
        return -self.L, self.L

    def describe(self) -> str:
        return f"L-smooth, with L = {number(self.L)}"


class SmoothConvex(Smooth, kind="smooth-convex"):
    """f is convex with an L-Lipschitz gradient."""

    def curvature(self) -> Curvature:
        return fmpq(0), self.L

    def describe(self) -> str:
        return f"L-smooth and convex, with L = {number(self.L)}"


@dataclass(frozen=True)
class SmoothWeaklyConvex(Curved, kind="smooth-weakly-convex"):
    """f + m|x|^2/2 and L|x|^2/2 - f are convex: the curvature lies in [-m, L]."""

    m: fmpq
    L: fmpq

    def __init__(self, m: Any, L: Any) -> None:
        self._set(m=positive(m, "m"), L=positive(L, "L"))

    def curvature(self) -> Curvature:
        return -self.m, self.L

    def describe(self) -> str:
        return f"smooth with curvature in [-m, L], with m = {number(self.m)}, L = {number(self.L)}"


@dataclass(frozen=True)
class LinearImage(Curved, kind="linear-image"):
    """y -> min{function(x): A x = y}, where A has singular values in [s_min, s_max].

    Its conjugate is v -> function*(A'v), whose curvature is that of function* times at least
    s_min^2 and at most s_max^2. If the rows of A are dependent, s_min is zero.
    """

    function: Assumption
    s_min: fmpq
    s_max: fmpq

    is_whole_interval = is_interpolable = False

    def __init__(self, function: Assumption, s_min: Any, s_max: Any) -> None:
        self._set(function=function, s_min=rational(s_min, "s_min"), s_max=positive(s_max, "s_max"))
        if not 0 <= self.s_min <= self.s_max:
            raise InputError(
                "singular values need 0 <= s_min <= s_max, not "
                f"s_min = {number(self.s_min)}, s_max = {number(self.s_max)}"
            )
        interval = function.curvature()
        if interval is None or interval[0] <= 0 or isinstance(function, LinearImage):
            raise InputError("a linear map needs a function that is strongly convex")

    def curvature(self) -> Curvature:
        low, high = self.function.curvature() or (fmpq(0), None)
        greatest = None if high is None or self.s_min == 0 else high / self.s_min**2
        return low / self.s_max**2, greatest

    def constants(self) -> dict[str, Scalar]:
        return self.function.constants()

    def describe(self) -> str:
        return (
            f"y -> min{{f0(x): A x = y}}, where A A' has eigenvalues from {number(self.s_min**2)} "
            f"to {number(self.s_max**2)} and f0 is {self.function.describe()}"
        )


@dataclass(frozen=True)
class GradientDominated(Assumption, kind="gradient-dominated"):
    """|grad f|^2 >= 2 m (f - min f), the Polyak-Lojasiewicz inequality."""

    m: fmpq

    stands_alone = True
    m_is_lower_bound = True

    def __init__(self, m: Any) -> None:
        self._set(m=positive(m, "m"))

    def inequalities(self) -> tuple[Inequality, ...]:
        return (
            Inequality("minimum", lambda p, _: p.f, "solution", uses_values=True),
            Inequality("dominance", self.dominance, "solution", uses_values=True),
        )

    def slope_range(self) -> Curvature:
        return self.m, None

    def dominance(self, p: Point, _: Point) -> Form:
        return square(p.u) - p.f * (2 * self.m)

    def describe(self) -> str:
        return (
            "gradient-dominated (Polyak-Lojasiewicz): |grad f|^2 >= 2 m (f - f*) >= 0, "
            f"with m = {number(self.m)}"
        )
