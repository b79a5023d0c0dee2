"""Implicit steps on a convex function, alone or after a gradient step on a smooth one."""

from collections.abc import Sequence
from math import sqrt

import iqc_certify as iqc
from problems.gallery.sequences import nesterov_numbers
from problems.gallery.theory import Answer, at_most, exactly


def proximal_point(N: int = 4, alpha: float = 1) -> Answer:
    """Any step is safe. The worst f is a cone, whose slope takes the iterates half way to x*."""
    result = iqc.bound(iqc.proximal_point(alpha=alpha), iqc.Convex(), steps=N)
    return result, exactly(1 / (4 * alpha * N))


def accelerated_proximal_point(steps: Sequence[float] = (1, 2, 3), weight: float = 5) -> Answer:
    """Güler's method, with any steps, from f(x0) - f* + weight |x0 - x*|^2 / 2 <= 1. It is the sum
    of the square roots of the steps that counts."""
    run = iqc.WrittenRun("accelerated proximal point")
    f = run.function(iqc.Convex())
    x_star, x = f.solution(), run.point("x0")
    run.assume(f(x) - f(x_star) + weight / 2 * (x - x_star) ** 2 <= 1)
    z, A = x, 1 / weight
    for alpha in steps:
        t = 1 / 2 + sqrt(1 / 4 + A / alpha)
        y = x + (z - x) / t
        x = f.prox(y, alpha)
        z, A = z + t * (x - y), alpha * t**2
    return iqc.bound(run, f(x) - f(x_star)), at_most(4 / weight / sum(map(sqrt, steps)) ** 2)


def proximal_gradient(N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 1) -> Answer:
    """A convex term g costs nothing: the squared distance shrinks as in gradient descent on f."""
    method, f = iqc.proximal_gradient(alpha=alpha), iqc.SmoothStronglyConvex(m, L)
    result = iqc.bound(method, f, iqc.Convex(), steps=N, measure="distance")
    return result, exactly(max(1 - alpha * m, alpha * L - 1) ** (2 * N))


def proximal_least_squares(N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 1) -> Answer:
    """Nor does it help that f is quadratic, as in the lasso: the worst f was a parabola already."""
    method, f = iqc.proximal_gradient(alpha=alpha), iqc.Quadratic(m, L)
    result = iqc.bound(method, f, iqc.Convex(), steps=N, measure="distance")
    return result, exactly(max(1 - alpha * m, alpha * L - 1) ** (2 * N))


def fista(N: int = 3, L: float = 1) -> Answer:
    """Nesterov's momentum on f + g keeps the textbook's bound for f alone."""
    result = iqc.bound(iqc.fista, iqc.SmoothConvex(L), iqc.Convex(), steps=N)
    return result, at_most(L / (2 * nesterov_numbers(N - 1)[-1] ** 2))


def fista_simple_momentum(N: int = 3, L: float = 1) -> Answer:
    """With the momentum k/(k + 3) the price of g shows exactly: N^2 + 5N + 2, where f alone has
    N^2 + 5N + 6."""
    result = iqc.bound(iqc.fista(beta="k/(k + 3)"), iqc.SmoothConvex(L), iqc.Convex(), steps=N)
    return result, exactly(2 * L / (N**2 + 5 * N + 2))
