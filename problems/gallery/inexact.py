"""Gradients and proximal steps that are only roughly right. An adversary picks each error."""

from math import sqrt

import iqc_certify as iqc
from problems.gallery.sequences import nesterov_numbers
from problems.gallery.theory import Answer, at_least, at_most, exactly


def _blurred_rate(m: float, L: float, error: float) -> float:
    """A relative error in the gradient acts as if it widened the curvatures by that share."""
    low, high = (1 - error) * m, (1 + error) * L
    return (high - low) / (high + low)


def inexact_gradient(N: int = 2, m: float = 0.1, L: float = 1, error: float = 0.1) -> Answer:
    """Each gradient is off by up to `error` times its length, and the step is tuned for that. The
    start is f(x0) - f* <= 1."""
    run = iqc.WrittenRun("inexact gradient descent")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    run.assume(f(x) - f(x_star) <= 1)
    alpha = 2 / ((1 - error) * m + (1 + error) * L)
    for _ in range(N):
        x = x - alpha * f.inexact_grad(x, error)
    return iqc.bound(run, f(x) - f(x_star)), exactly(_blurred_rate(m, L, error) ** (2 * N))


def inexact_direction(N: int = 2, m: float = 0.1, L: float = 1, error: float = 0.1) -> Answer:
    """An exact line search along such a direction has the same worst case as the tuned step."""
    run = iqc.WrittenRun("line search along inexact gradients")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    run.assume(f(x) - f(x_star) <= 1)
    for _ in range(N):
        x = f.line_search(x, f.inexact_grad(x, error))
    return iqc.bound(run, f(x) - f(x_star)), exactly(_blurred_rate(m, L, error) ** (2 * N))


def inexact_fast_gradient(N: int = 3, L: float = 1, error: float = 0.1) -> Answer:
    """Nesterov's method under a relative error. The theory is its worst case with no error."""
    noise = iqc.RelativeError(error)
    result = iqc.bound(iqc.fast_gradient, iqc.SmoothConvex(L), steps=N, noise=noise)
    return result, at_least(2 * L / ((N + 2) * (N + 3)))


def inexact_proximal_point(N: int = 3, alpha: float = 1, error: float = 0.5) -> Answer:
    """Each step is the exact proximal step from a wrong point, which is off by up to `error` times
    the move that results. The order of f - f* drops from 1 to sqrt(1 - error^2)."""
    run = iqc.WrittenRun("inexact proximal point")
    f = run.function(iqc.Convex())
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    for _ in range(N):
        miss = run.vector()
        x, before = f.prox(x + miss, alpha), x
        run.assume(miss**2 <= error**2 * (x - before) ** 2)
    theory = (1 + error) / (4 * alpha * N ** sqrt(1 - error**2))
    return iqc.bound(run, f(x) - f(x_star)), at_most(theory)


def inexact_forward_backward(N: int = 3, L: float = 1, error: float = 0.5) -> Answer:
    """An accelerated method for f + g solves each proximal problem only up to a duality gap, which
    is small beside the step. Its bound grows by just the factor 1/(1 - error^2)."""
    run = iqc.WrittenRun("accelerated inexact forward-backward")
    f, g = run.function(iqc.SmoothConvex(L)), run.function(iqc.Convex())
    x_star, x = (f + g).solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    z = x
    for t in nesterov_numbers(N - 1):
        y = x + (z - x) / t
        x, dual, gap = g.inexact_prox(y - f.grad(y) / L, 1 / L)
        move = (f.grad(y) + dual) / L
        run.assume(gap <= error**2 / 2 * move**2)
        z = z - (1 - error**2) * t * move
    return iqc.bound(run, (f + g)(x) - (f + g)(x_star)), at_most(2 * L / (1 - error**2) / N**2)


def inexact_douglas_rachford(
    N: int = 2, m: float = 0.1, L: float = 5, alpha: float = 1.4, error: float = 0.2
) -> Answer:
    """Only the proximal step of the smooth f has a relative error. The measure is the squared
    distance of z from its fixed point x* + alpha grad f(x*), which is at most 1 at the start."""
    run = iqc.WrittenRun("partly inexact Douglas-Rachford")
    f, g = run.function(iqc.SmoothStronglyConvex(m, L)), run.function(iqc.Convex())
    x_star, z = (f + g).solution(), run.point("z0")
    z_star = x_star + alpha * f.grad(x_star)
    run.assume((z - z_star) ** 2 <= 1)
    for _ in range(N):
        miss = run.vector()
        x = f.prox(z + miss, alpha)
        y = g.prox(x - alpha * f.grad(x), alpha)
        run.assume(miss**2 <= error**2 * (y - x + miss) ** 2)
        z = z + y - x
    flat = (1 - error + error * alpha * m) / (1 - error + alpha * m)
    steep = 1 - (1 - error) / (1 + (1 - error) * alpha * L)
    return iqc.bound(run, (z - z_star) ** 2), exactly(max(flat, steep) ** (2 * N))
