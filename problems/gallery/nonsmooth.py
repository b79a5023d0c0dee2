"""What is left without smoothness: bounded subgradients, or a parabola above the function."""

from math import sqrt

import iqc_certify as iqc
from problems.gallery.theory import Answer, at_most, exactly


def subgradient(N: int = 4, L: float = 1) -> Answer:
    """On an L-Lipschitz f, the best of the iterates with the step 1/(L sqrt(N + 1))."""
    result = iqc.bound(iqc.subgradient, iqc.ConvexLipschitz(L), steps=N)
    return result, exactly(L / sqrt(N + 1))


def epsilon_subgradient(
    N: int = 3, L: float = 1, alpha: float = 0.5, epsilon: float = 0.1
) -> Answer:
    """Each direction is the slope, at most L, of a plane below f that misses f(x) by up to epsilon.
    That adds at most epsilon to the usual bound on the best iterate."""
    run = iqc.WrittenRun("epsilon-subgradients")
    f = run.function(iqc.Convex())
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    iterates = [x]
    for _ in range(N):
        slope, miss = f.epsilon_subgradient(x)
        run.assume(slope**2 <= L**2, miss <= epsilon)
        iterates.append(x := x - alpha * slope)
    run.assume(f.grad(x) ** 2 <= L**2)
    theory = 1 / (2 * alpha * (N + 1)) + alpha * L**2 / 2 + epsilon
    return iqc.bound(run, [f(x) - f(x_star) for x in iterates]), at_most(theory)


def secant_and_error_bound(N: int = 3, m: float = 0.1, L: float = 1, alpha: float = 0.1) -> Answer:
    """All that is known of a direction u is <u, x - x*> >= m |x - x*|^2 and |u| <= L |x - x*|.
    The worst u makes the iterates spiral, so the best step is as short as m/L^2."""
    error_bound = iqc.inequality("|u - u_star|^2 <= L^2*|y - y_star|^2", L=L)
    kind = iqc.RestrictedSecant(m) & error_bound
    result = iqc.bound(iqc.gradient(alpha=alpha), kind, steps=N, measure="distance")
    return result, exactly((1 - 2 * alpha * m + (alpha * L) ** 2) ** N)


class _BelowParabola:
    """A run on a convex f with f(x) - f* <= L |x - x*|^2 / 2. It may have kinks away from x*."""

    def __init__(self, name: str, L: float) -> None:
        self.run, self.L = iqc.WrittenRun(name), L
        self.f = self.run.function(iqc.Convex(), reuse=True)
        self.x_star, self.x0 = self.f.solution(), self.run.point("x0")
        self.run.assume((self.x0 - self.x_star) ** 2 <= 1)

    def value_at(self, x: iqc.RunVector) -> iqc.BoundResult:
        """The class says that every tangent, the one at x too, stays below the parabola."""
        f, x_star = self.f, self.x_star
        f.grad(x)
        for y, u, value in f.points[1:]:
            self.run.assume(value + u @ (x_star - y) + u**2 / (2 * self.L) <= f(x_star))
        return iqc.bound(self.run, f(x) - f(x_star))


def growth_constant_steps(N: int = 3, L: float = 1, alpha: float = 0.2) -> Answer:
    """Below a parabola, a constant step does not converge: a kink can throw the last iterate back
    to the value alpha L^2 / 2."""
    problem = _BelowParabola("constant steps below a parabola", L)
    x = problem.x0
    for _ in range(N):
        x = x - alpha * problem.f.grad(x)
    return problem.value_at(x), exactly(L / 2 * max(1 / (2 * N * alpha * L + 1), alpha * L))


def growth_decreasing_steps(N: int = 3, L: float = 1) -> Answer:
    """The steps 1/(L s_k), with s_0 = 1 and s_k+1 - s_k = 2/s_k+1, balance creeping against being
    thrown back. The value falls like 1/sqrt(N)."""
    problem = _BelowParabola("decreasing steps below a parabola", L)
    x, s = problem.x0, 1.0
    for _ in range(N):
        s = (s + sqrt(s**2 + 8)) / 2
        x = x - problem.f.grad(x) / (L * s)
    return problem.value_at(x), exactly(L / (2 * s))


def growth_heavy_ball(N: int = 3, L: float = 1) -> Answer:
    """With the step 1/(L (k + 2)) and the momentum k/(k + 2), a heavy ball has the order 1/N."""
    problem = _BelowParabola("the heavy ball below a parabola", L)
    x = before = problem.x0
    for k in range(N):
        x, before = x + (k * (x - before) - problem.f.grad(x) / L) / (k + 2), x
    return problem.value_at(x), exactly(L / (2 * N + 2))


def growth_conjugate_gradient(N: int = 3, L: float = 1) -> Answer:
    """A search in the span of all subgradients so far does no better than that heavy ball. At a
    kink, the method goes on with the subgradient that is orthogonal to the span."""
    problem = _BelowParabola("conjugate gradients below a parabola", L)
    x, slopes = problem.x0, []
    for _ in range(N):
        slopes.append(problem.f.grad(x))
        x = problem.f.line_search(problem.x0, *slopes)
    return problem.value_at(x), exactly(L / (2 * N + 2))
