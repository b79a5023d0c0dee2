"""Momentum, from the heavy ball to the methods that no other can beat."""

from itertools import pairwise
from math import sqrt

import iqc_certify as iqc
from problems.gallery.sequences import nesterov_numbers, optimized_numbers
from problems.gallery.theory import Answer, at_most, exactly


def heavy_ball(N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 0.5) -> Answer:
    """With a step below 1/L and the momentum sqrt((1 - alpha m)(1 - alpha L)), the heavy ball is
    safe on every strongly convex f. The start is f(x0) - f* <= 1."""
    method = iqc.heavy_ball(alpha=alpha, beta="sqrt((1 - alpha*m)*(1 - alpha*L))")
    result = iqc.bound(method, iqc.SmoothStronglyConvex(m, L), steps=N, start="value")
    return result, at_most((1 - alpha * m) ** N)


def fast_gradient(N: int = 4, L: float = 1) -> Answer:
    """Nesterov's method with the momentum k/(k + 3) brings f - f* down like 2L/N^2."""
    result = iqc.bound(iqc.fast_gradient, iqc.SmoothConvex(L), steps=N)
    return result, exactly(2 * L / ((N + 2) * (N + 3)))


def fast_gradient_classical(N: int = 4, L: float = 1) -> Answer:
    """The same with the momentum (t_k - 1)/t_k+1, where t_k+1^2 - t_k+1 = t_k^2. The textbook's
    bound is not attained."""
    t = nesterov_numbers(N)
    run = iqc.WrittenRun("Nesterov's method")
    f = run.function(iqc.SmoothConvex(L))
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    y = x
    for now, later in pairwise(t):
        x, before = y - f.grad(y) / L, x
        y = x + (now - 1) / later * (x - before)
    return iqc.bound(run, f(x) - f(x_star)), at_most(L / (2 * t[N - 1] ** 2))


def constant_momentum(N: int = 3, m: float = 0.1, L: float = 1) -> Answer:
    """Nesterov's method for strongly convex f, from f(x0) - f* + m |x0 - x*|^2 / 2 <= 1. The
    textbook has f - f* fall by the factor 1 - sqrt(m/L) in each step."""
    run = iqc.WrittenRun("constant momentum")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    run.assume(f(x) - f(x_star) + m / 2 * (x - x_star) ** 2 <= 1)
    root, before = sqrt(m / L), x
    for _ in range(N):
        y = x + (1 - root) / (1 + root) * (x - before)
        x, before = y - f.grad(y) / L, x
    return iqc.bound(run, f(x) - f(x_star)), at_most((1 - root) ** N)


def triple_momentum(N: int = 4, m: float = 0.1, L: float = 1) -> Answer:
    """Its rate rho = 1 - sqrt(m/L) is that of the distance, so f - f* falls by rho^2. The value is
    taken at the extrapolated point (x_N - rho^2 x_N-1)/(1 - rho^2)."""
    ahead = "x + (1 - sqrt(m/L))^2/(1 - (1 - sqrt(m/L))^2)*(x - x_prev)"
    result = iqc.bound(iqc.triple_momentum, iqc.SmoothStronglyConvex(m, L), steps=N, output=ahead)
    return result, exactly(L**2 / (2 * m) * (1 - sqrt(m / L)) ** (2 * N))


def optimized_gradient(N: int = 4, L: float = 1) -> Answer:
    """A second momentum term and a longer last step halve Nesterov's bound on f - f*."""
    result = iqc.bound(iqc.optimized_gradient, iqc.SmoothConvex(L), steps=N)
    return result, exactly(L / (2 * optimized_numbers(N)[-1] ** 2))


def optimized_for_the_gradient(N: int = 4, L: float = 1) -> Answer:
    """The optimized method's numbers, read backwards, make |grad f(x_N)|^2 small instead. The
    start is f(x0) - f* <= 1."""
    t = optimized_numbers(N)
    run = iqc.WrittenRun("OGM-G")
    f = run.function(iqc.SmoothConvex(L))
    x_star, x = f.solution(), run.point("x0")
    run.assume(f(x) - f(x_star) <= 1)
    y = x
    for now, later in pairwise(reversed(t)):
        y, before = x - f.grad(x) / L, y
        x = y + (2 * later - 1) / (2 * now - 1) * ((1 - 1 / now) * (y - before) + (y - x))
    return iqc.bound(run, f.grad(x) ** 2), exactly(2 * L / t[-1] ** 2)


def information_theoretic(N: int = 4, m: float = 0.1, L: float = 1) -> Answer:
    """ITEM has the least worst case of |z_N - x*|^2 on strongly convex functions. It starts like
    the optimized gradient method, and ends like triple momentum."""
    result = iqc.bound(iqc.item, iqc.SmoothStronglyConvex(m, L), steps=N, measure="distance")
    q, A = m / L, 0.0
    for _ in range(N):
        A = ((sqrt(1 + A) + sqrt(1 + q * A)) / (1 - q)) ** 2
    return result, exactly(1 / (1 + q * A))
