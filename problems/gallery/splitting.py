"""Douglas-Rachford and Davis-Yin splitting, which take one resolvent of each term at a time."""

from collections.abc import Callable
from math import sqrt

import iqc_certify as iqc
from problems.gallery.theory import Answer, exactly


def _splitting_step(
    alpha: float, relax: float, A: iqc.RunOracle, B: iqc.RunOracle, C: iqc.RunOracle | None = None
) -> Callable[[iqc.RunVector], iqc.RunVector]:
    """The resolvent of A, a reflection, a forward step of C if there is one, and that of B."""

    def step(z: iqc.RunVector) -> iqc.RunVector:
        x = A.prox(z, alpha)
        reflected = 2 * x - z if C is None else 2 * x - z - alpha * C.grad(x)
        return z + relax * (B.prox(reflected, alpha) - x)

    return step


def _contraction(
    run: iqc.WrittenRun, step: Callable[[iqc.RunVector], iqc.RunVector], N: int = 1
) -> iqc.BoundResult:
    """The squared distance between two runs that start at most 1 apart."""
    z, w = run.point("z0"), run.point("w0")
    run.assume((z - w) ** 2 <= 1)
    for _ in range(N):
        z, w = step(z), step(w)
    return iqc.bound(run, (z - w) ** 2)


def douglas_rachford_value(N: int = 3, L: float = 1, alpha: float = 1, relax: float = 1) -> Answer:
    """f is smooth and g convex. The first proximal point of f is within 1 of x*, and the measure
    is the gap of f + g at the last proximal point of g."""
    run = iqc.WrittenRun("Douglas-Rachford")
    f, g = run.function(iqc.SmoothConvex(L)), run.function(iqc.Convex())
    x_star, z = (f + g).solution(), run.point("z0")
    for k in range(N):
        x = f.prox(z, alpha)
        if k == 0:
            run.assume((x - x_star) ** 2 <= 1)
        y = g.prox(2 * x - z, alpha)
        z = z + relax * (y - x)
    return iqc.bound(run, (f + g)(y) - (f + g)(x_star)), None


def accelerated_douglas_rachford(
    N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 0.9
) -> Answer:
    """For quadratic f and alpha < 1/L, the splitting is a gradient method on an envelope, and so
    takes momentum. Here f is not quadratic. z starts within 1 of its fixed point."""
    run = iqc.WrittenRun("accelerated Douglas-Rachford")
    f, g = run.function(iqc.SmoothStronglyConvex(m, L)), run.function(iqc.Convex())
    x_star, z = (f + g).solution(), run.point("z0")
    run.assume((z - x_star - alpha * f.grad(x_star)) ** 2 <= 1)
    ahead, relax = z, (1 - alpha * L) / (1 + alpha * L)
    for k in range(N):
        x = f.prox(ahead, alpha)
        y = g.prox(2 * x - ahead, alpha)
        z, before = ahead + relax * (y - x), z
        ahead = z + max(k - 1, 0) / (k + 2) * (z - before)
    return iqc.bound(run, (f + g)(y) - (f + g)(x_star)), None


def douglas_rachford_contraction(
    N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 3
) -> Answer:
    """If one term is smooth and strongly convex, each step contracts by the larger of
    1/(1 + alpha m) and alpha L/(1 + alpha L)."""
    run = iqc.WrittenRun("two runs of Douglas-Rachford")
    f, g = run.function(iqc.SmoothStronglyConvex(m, L)), run.function(iqc.Convex())
    rate = max(1 / (1 + alpha * m), alpha * L / (1 + alpha * L))
    return _contraction(run, _splitting_step(alpha, 1, g, f), N), exactly(rate ** (2 * N))


def douglas_rachford_lipschitz(
    m: float = 0.1, L: float = 1, alpha: float = 1.3, relax: float = 0.9
) -> Answer:
    """One step for a strongly monotone A and a monotone, Lipschitz B. The formula holds where its
    condition does, which takes in the usual steps."""
    run = iqc.WrittenRun("Douglas-Rachford with a Lipschitz operator")
    A = run.operator(iqc.StronglyMonotone(m), "A")
    B = run.operator(iqc.Monotone() & iqc.Lipschitz(L), "B")
    mu, ell2 = alpha * m, (alpha * L) ** 2
    p, q = 2 * (relax - 1) * mu + relax - 2, relax - 2 * (mu + 1)
    radius = sqrt((p**2 + ell2 * q**2) / (1 + ell2))
    holds = radius + mu * (p - ell2 * q) / (1 + ell2) >= 0
    theory = exactly(((relax + radius) / (2 * mu + 2)) ** 2) if holds else None
    return _contraction(run, _splitting_step(alpha, relax, A, B)), theory


def douglas_rachford_cocoercive(
    m: float = 0.1, L: float = 1, alpha: float = 0.3, relax: float = 1.5
) -> Answer:
    """One step for a strongly monotone A and a (1/L)-cocoercive B. While the step and the
    relaxation are small enough, nothing is worse than A = m I with B = 0."""
    run = iqc.WrittenRun("Douglas-Rachford with a cocoercive operator")
    A, B = run.operator(iqc.StronglyMonotone(m), "A"), run.operator(iqc.Cocoercive(L=L), "B")
    mu, beta = alpha * m, 1 / (alpha * L)
    room = beta - mu - mu * beta
    holds = (
        room > 0 and relax * (room + mu * (2 * beta - mu - 2 * mu * beta)) <= 2 * (mu + 1) * room
    )
    theory = exactly((1 - relax * mu / (1 + mu)) ** 2) if holds else None
    return _contraction(run, _splitting_step(alpha, relax, A, B)), theory


def davis_yin_functions(
    N: int = 2, m: float = 0.1, L: float = 10, L_h: float = 1, alpha: float = 1
) -> Answer:
    """Two runs on f + g + h. The smooth, strongly convex f and the convex g take proximal steps,
    and the smooth convex h takes a gradient step."""
    run = iqc.WrittenRun("two runs of Davis-Yin")
    f, g = run.function(iqc.SmoothStronglyConvex(m, L)), run.function(iqc.Convex())
    h = run.function(iqc.SmoothConvex(L_h))
    return _contraction(run, _splitting_step(alpha, 1, g, f, h), N), None


def davis_yin_operators(
    m: float = 0.1, L: float = 1, L_A: float = 1, alpha: float = 0.9, relax: float = 1.3
) -> Answer:
    """One step for a cocoercive A, a monotone B and the gradient of a strongly convex f, which is
    used only in the forward step."""
    run = iqc.WrittenRun("Davis-Yin with operators")
    A, B = run.operator(iqc.Cocoercive(L=L_A), "A"), run.operator(iqc.Monotone(), "B")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    return _contraction(run, _splitting_step(alpha, relax, A, B, f)), None
