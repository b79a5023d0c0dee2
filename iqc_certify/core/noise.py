"""Errors added to the gradient at every explicit (not proximal) call."""

from dataclasses import dataclass
from typing import Any, ClassVar

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import SOLUTION, Point
from iqc_certify.core.classes.pointwise import Sector
from iqc_certify.core.exact import ZERO, Scalar, rational
from iqc_certify.core.forms import Form, Vector, constant, inner, square
from iqc_certify.core.records import Record
from iqc_certify.core.text import number


def nonnegative(value: Any, name: str) -> fmpq:
    exact = rational(value, name)
    if exact < 0:
        raise InputError(f"{name} cannot be negative, and is {number(exact)}")
    return exact


class Noise(Record):
    """The method receives u plus the sum of the error's `parts`."""

    zero_mean: ClassVar[bool] = True  # each part has mean zero given the past

    @property
    def parts(self) -> tuple[str, ...]:
        return ("s",)

    def facts(self, point: Point, parts: list[Vector]) -> dict[str, Form]:
        """Forms whose expectation is not negative, by the name of their rule."""
        raise NotImplementedError

    def slope_variance(self, slope: fmpq, among_components: fmpq) -> fmpq:
        """The variance of a random e such that s = e y is admissible when u = slope y.

        If f is a finite sum of quadratics, `among_components` is the variance of their slopes.
        """
        return fmpq(0)

    def without_floor(self) -> "Noise | None":
        """The noise less the part that stays at the solution, where that can be split off."""
        return self

    def part_variance(self) -> "GradientNoise | None":
        """Constants with E|part|^2 <= beta2 |y - x*|^2 + sigma2 for each part, if it states any."""
        return None

    def describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class GradientNoise(Noise, kind="gradient-noise"):
    """Given the past, E s = 0 and E|s|^2 <= beta2 |y - x*|^2 + sigma2."""

    sigma2: fmpq
    beta2: fmpq

    def __init__(self, sigma2: Any = 0, beta2: Any = 0) -> None:
        self._set(sigma2=nonnegative(sigma2, "sigma2"), beta2=nonnegative(beta2, "beta2"))

    def facts(self, point: Point, parts: list[Vector]) -> dict[str, Form]:
        return {"variance": square(point.y, self.beta2) + constant(self.sigma2) - square(parts[0])}

    def without_floor(self) -> Noise | None:
        return GradientNoise(0, self.beta2) if self.beta2 else None

    def part_variance(self) -> "GradientNoise":
        return self

    def slope_variance(self, slope: fmpq, among_components: fmpq) -> fmpq:
        return self.beta2

    def describe(self) -> str:
        return (
            "each gradient has an error s with, given the past, E s = 0 and "
            f"E|s|^2 <= {number(self.beta2)} |y - x*|^2 + {number(self.sigma2)}"
        )


@dataclass(frozen=True)
class ObservationNoise(Noise, kind="observation-noise"):
    """The error d + r of a gradient from one observation: r is its error at x*, and d the rest.

    E|r|^2 <= sigma2, and E|d|^2 is at most both beta2 |y - x*|^2 and growth <u, y - x*>.
    """

    sigma2: fmpq
    beta2: fmpq
    growth: fmpq
    uncorrelated: bool = False  # E<d, r> = 0, so the two variances add
    total: fmpq | None = None  # a bound on E|d + r|^2 at every point

    def __post_init__(self) -> None:
        for name in ("sigma2", "beta2", "growth", "total"):
            nonnegative(getattr(self, name) or 0, name)

    @property
    def parts(self) -> tuple[str, ...]:
        return ("s",) if self.uncorrelated else ("d", "r")

    def facts(self, point: Point, parts: list[Vector]) -> dict[str, Form]:
        slack = constant(self.sigma2 if self.uncorrelated else ZERO) - square(parts[0])
        facts = {
            "variance by distance": square(point.y, self.beta2) + slack,
            "variance by gradient": inner(point.u * self.growth, point.y) + slack,
        }
        if not self.uncorrelated:
            facts["variance at x*"] = constant(self.sigma2) - square(parts[1])
        if self.total is not None:
            facts["total variance"] = constant(self.total) - square(sum(parts[1:], parts[0]))
        return facts

    def part_variance(self) -> GradientNoise:
        return GradientNoise(self.sigma2, self.beta2)

    def slope_variance(self, slope: fmpq, among_components: fmpq) -> fmpq:
        unbounded = self.total is None and slope > 0
        return min(self.beta2, self.growth * slope) if unbounded else fmpq(0)

    def describe(self) -> str:
        bounds = [
            "E d = E r = 0",
            f"E|r|^2 <= {number(self.sigma2)}",
            f"E|d|^2 <= {number(self.beta2)} |y - x*|^2",
            f"E|d|^2 <= {number(self.growth)} <u, y - x*>",
        ]
        if self.uncorrelated:
            bounds.append("E<d, r> = 0")
        if self.total is not None:
            bounds.append(f"E|d + r|^2 <= {number(self.total)}")
        return f"each gradient u has an error d + r with, given the past, {', '.join(bounds)}"


@dataclass(frozen=True)
class RelativeError(Noise, kind="relative-error"):
    """|s| <= delta |grad f(y)|, in any direction, adversarial included."""

    delta: fmpq

    zero_mean: ClassVar[bool] = False

    def __init__(self, delta: Any) -> None:
        self._set(delta=nonnegative(delta, "delta"))

    def facts(self, point: Point, parts: list[Vector]) -> dict[str, Form]:
        return {"relative error": square(point.u, self.delta**2) - square(parts[0])}

    def describe(self) -> str:
        return f"each gradient u has an error s with |s| <= {number(self.delta)} |u|"


@dataclass(frozen=True)
class Sampling(Noise, kind="sampling"):
    """The gradient of f = mean f_i is estimated from a random batch of its components.

    With w_i = grad f_i(y) - grad f_i(x*), the error has two parts: d, the batch mean of
    w_i - mean w, and r, that of grad f_i(x*) - grad f(x*), whose variance for one sample is at
    most `sigma2`. A batch multiplies both variances by `factor`.
    """

    component: Sector
    sigma2: fmpq
    batch: int = 1
    n: int | None = None  # None: any number of components
    replacement: bool = True

    def __post_init__(self) -> None:
        nonnegative(self.sigma2, "sigma2")
        if self.batch < 1 or (self.n is not None and self.n < 1):
            raise InputError("the batch size and n must be at least 1")
        if not self.replacement and (self.n is None or self.batch >= self.n):
            raise InputError("sampling without replacement needs n, and a batch smaller than n")

    @property
    def factor(self) -> Scalar:
        if self.replacement or self.n is None:
            return fmpq(1) / self.batch
        return fmpq(1) * (self.n - self.batch) / (self.batch * (self.n - 1))

    @property
    def parts(self) -> tuple[str, ...]:
        return ("d",) if self.sigma2 == 0 or self.n == 1 else ("d", "r")

    def facts(self, point: Point, parts: list[Vector]) -> dict[str, Form]:
        # Averaged over i, the sector of f_i is that of the mean, less the variance of w_i.
        weight = 1 / self.factor
        facts = {"sector of f_i": self.component.sector(point, SOLUTION) - square(parts[0], weight)}
        if self.n == 1:  # the sample is the whole sum
            facts["no sampling error"] = square(parts[0], fmpq(-1))
        if len(parts) > 1:
            facts["variance at x*"] = constant(self.sigma2) - square(parts[1], weight)
        return facts

    def without_floor(self) -> Noise:
        return Sampling(self.component, ZERO, self.batch, self.n, self.replacement)

    def slope_variance(self, slope: fmpq, among_components: fmpq) -> fmpq:
        return self.factor * among_components

    def describe(self) -> str:
        among = "its components" if self.n is None else f"its {self.n} components"
        how = "with" if self.replacement else "without"
        return (
            f"each gradient of f = mean f_i is a mean over {self.batch} of {among}, drawn {how} "
            f"replacement; each f_i is {self.component.describe()}; the variance of grad f_i(x*) "
            f"is at most {number(self.sigma2)}"
        )


@dataclass(frozen=True)
class AnchoredSampling(Sampling, kind="anchored-sampling"):
    """SVRG: the sample grad f_i(y) - grad f_i(a) + grad f(a), about an anchor a.

    Its part r is the fluctuation of w_i at the anchor, so `sigma2` is in units of |a - x*|^2.
    After `steps` steps the iterate becomes the anchor, and rates are per such epoch.
    """

    steps: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma2 != (self.component.L - self.component.m) ** 2 / 4:
            raise InputError("the variance at the anchor must be (L - m)^2/4 of the components")
        if not 1 <= self.steps <= 10**15:
            raise InputError("an epoch must have between 1 and 1e15 steps")

    def describe(self) -> str:
        return (
            "each gradient of f = mean f_i is estimated as grad f_i(y) - grad f_i(a) + grad f(a), "
            f"averaged over {self.batch} random i; each f_i is {self.component.describe()}; "
            f"k counts epochs of {self.steps} steps, each with its first iterate as the anchor a"
        )
