"""Gradient descent on smooth convex functions: how much the class and the step sizes matter."""

from math import hypot, sqrt

import numpy as np

import iqc_certify as iqc
from problems.gallery.theory import Answer, at_least, exactly


def gradient_descent(N: int = 4, L: float = 1, alpha: float = 1) -> Answer:
    """f(x_N) - f* with a step up to 2/L. The worst f is a Huber function, on whose straight part
    the method creeps, or the steepest parabola, which it overshoots."""
    result = iqc.bound(iqc.gradient(alpha=alpha), iqc.SmoothConvex(L), steps=N)
    h = alpha * L
    return result, exactly(L / 2 * max(1 / (2 * N * h + 1), (1 - h) ** (2 * N)))


def gradient_contraction(N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 1) -> Answer:
    """Two runs on one strongly convex f start at most 1 apart. Their squared distance shrinks as
    it does on the flattest or the steepest parabola."""
    run = iqc.WrittenRun("two runs of gradient descent")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x, y = run.point("x0"), run.point("y0")
    run.assume((x - y) ** 2 <= 1)
    for _ in range(N):
        x, y = x - alpha * f.grad(x), y - alpha * f.grad(y)
    return iqc.bound(run, (x - y) ** 2), exactly(max(1 - alpha * m, alpha * L - 1) ** (2 * N))


def gradient_on_quadratics(N: int = 3, m: float = 0.1, L: float = 1, alpha: float = 1) -> Answer:
    """On a quadratic, f(x_N) - f* is at most the largest c (1 - alpha c)^2N / 2 over the
    curvatures c in [m, L]. That is at L, or as near to 1/(alpha (2N + 1)) as the class allows."""
    result = iqc.bound(iqc.gradient(alpha=alpha), iqc.Quadratic(m, L), steps=N)
    peak = min(max(m, 1 / (alpha * (2 * N + 1))), L)
    return result, exactly(max(c / 2 * (1 - alpha * c) ** (2 * N) for c in (peak, L)))


def gradient_through_a_map(N: int = 2, m: float = 0.1, L: float = 1, alpha: float = 1) -> Answer:
    """Minimize g(M x), where g is strongly convex and |M| <= 1. The theory is the worst case over
    the multiples M = s I, which leave the curvatures in [m s^2, L s^2]. The bound meets it."""
    run = iqc.WrittenRun("gradient descent on g(M x)")
    g, M = run.function(iqc.SmoothStronglyConvex(m, L), "g"), run.linear_map(norm=1)
    x_star, x = run.point("x*"), run.point("x0")
    M.T.through(g.grad(M @ x_star), 0)
    run.assume((x - x_star) ** 2 <= 1)
    for _ in range(N):
        x = x - alpha * (M.T @ g.grad(M @ x))
    s2 = np.linspace(0, 1, 10_001)
    creeping = m * s2 / (m / L - 1 + (1 - alpha * m * s2) ** (-2 * N))
    worst = max(creeping.max(), L * (1 - alpha * L) ** (2 * N)) / 2
    return iqc.bound(run, g(M @ x) - g(M @ x_star)), at_least(worst)


def silver_steps(N: int = 3, L: float = 1) -> Answer:
    """With no momentum, a few long steps beat 1/N. After N = 2^j - 1 steps of the silver schedule,
    f - f* falls like (1 + sqrt 2)^-j, which is N^-1.27."""
    result = iqc.bound(iqc.silver, iqc.SmoothConvex(L), steps=N)
    j = N.bit_length()
    return result, exactly(L / (4 * (1 + sqrt(2)) ** j - 2)) if 2**j - 1 == N else None


def silver_steps_strongly_convex(doublings: int = 2, m: float = 0.1, L: float = 1) -> Answer:
    """A schedule is doubled by playing it twice, with its last step shortened the first time and
    lengthened the second. The squared distance is what a condition number of 1/z would give."""

    def step(z: float) -> float:
        return (1 / L + z / m) / (1 + z)

    z, opening = m / L, list[float]()  # all steps but the last
    for _ in range(doublings):
        gain = 1 - z + hypot(1, 1 - z)
        z, opening = z * gain, [*opening, step(z / gain), *opening]
    run = iqc.WrittenRun("silver steps")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    for alpha in (*opening, step(z)):
        x = x - alpha * f.grad(x)
    return iqc.bound(run, (x - x_star) ** 2), exactly(((1 - z) / (1 + z)) ** 2)
