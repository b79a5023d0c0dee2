"""Steps that depend on what the method sees. An equation says how each was chosen."""

import iqc_certify as iqc
from problems.gallery.sequences import optimized_numbers
from problems.gallery.theory import Answer, exactly


def exact_line_search(N: int = 2, m: float = 0.1, L: float = 1) -> Answer:
    """Steepest descent from f(x0) - f* <= 1 zigzags. In the worst case it is no faster than the
    fixed step 2/(m + L)."""
    run = iqc.WrittenRun("steepest descent")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    run.assume(f(x) - f(x_star) <= 1)
    for _ in range(N):
        x = f.line_search(x, f.grad(x))
    return iqc.bound(run, f(x) - f(x_star)), exactly(((L - m) / (L + m)) ** (2 * N))


def conjugate_gradient(N: int = 2, L: float = 1) -> Answer:
    """Each iterate is the best point of x0 + the span of all gradients so far. Its worst case is
    that of the optimized gradient method, which searches nothing."""
    run = iqc.WrittenRun("conjugate gradients")
    f = run.function(iqc.SmoothConvex(L))
    x_star, x0 = f.solution(), run.point("x0")
    run.assume((x0 - x_star) ** 2 <= 1)
    x, gradients = x0, []
    for _ in range(N):
        gradients.append(f.grad(x))
        x = f.line_search(x0, *gradients)
    return iqc.bound(run, f(x) - f(x_star)), exactly(L / (2 * optimized_numbers(N)[-1] ** 2))


def polyak_distance(m: float = 0.1, L: float = 1, alpha: float = 2) -> Answer:
    """Polyak's step is alpha = 2 (f - f*)/|grad f|^2, which lies in [1/L, 1/m]. Given that it came
    out as alpha, how far does one step shrink the squared distance?"""
    run = iqc.WrittenRun("a Polyak step")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1, alpha * f.grad(x) ** 2 == 2 * (f(x) - f(x_star)))
    factor = (alpha * L - 1) * (1 - alpha * m) / (alpha * (L + m) - 1)
    return iqc.bound(run, (x - alpha * f.grad(x) - x_star) ** 2), exactly(factor)


def polyak_value(m: float = 0.1, L: float = 1, alpha: float = 1.5) -> Answer:
    """A variant for the value takes alpha L = 2 - |grad f|^2/(2L (f - f*)), which lies in
    [1, 2 - m/L]. The bound is on one step from f - f* <= 1."""
    run = iqc.WrittenRun("a Polyak step for the value")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, x = f.solution(), run.point("x0")
    gap, h = f(x) - f(x_star), alpha * L
    run.assume(gap <= 1, f.grad(x) ** 2 == 2 * L * (2 - h) * gap)
    factor = (h - 1) * (h * (3 - alpha * (L + m)) - 1)
    return iqc.bound(run, f(x - alpha * f.grad(x)) - f(x_star)), exactly(factor)
