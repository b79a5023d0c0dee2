"""Steps in the geometry of a convex kernel h, where D(x, y) = h(x) - h(y) - <grad h(y), x - y>.

f is L-smooth relative to h if L h - f is convex. So the run declares that difference as a function,
and puts h together from it.
"""

from itertools import pairwise
from math import sqrt

import iqc_certify as iqc
from problems.gallery.theory import Answer, at_most, exactly


def bregman_proximal_point(N: int = 3, alpha: float = 1) -> Answer:
    """Minimize alpha f + D(., x) in each step, from D(x*, x0) <= 1. The worst f - f* is twice what
    the Euclidean kernel allows."""
    run = iqc.WrittenRun("Bregman proximal point")
    f, h = run.function(iqc.Convex()), run.function(iqc.Convex(), "h")
    x_star, x = f.solution(), run.point("x0")
    run.assume(h.divergence(x_star, x) <= 1)
    for _ in range(N):
        x = h.mirror_step(x, 0, plus=alpha * f)
    return iqc.bound(run, f(x) - f(x_star)), exactly(1 / (alpha * N))


def _mirror_descent(
    f: iqc.RunOracle, h: iqc.RunOracle, C: iqc.RunOracle, x: iqc.RunVector, N: int, alpha: float
) -> list[iqc.RunVector]:
    """Each iterate minimizes alpha <grad f(x), .> + D(., x) over the set C."""
    iterates = [x]
    for _ in range(N):
        iterates.append(x := h.mirror_step(x, alpha * f.grad(x), plus=C))
    return iterates


def _convex(run: iqc.WrittenRun, L: float) -> tuple[iqc.RunOracle, iqc.RunOracle, iqc.RunOracle]:
    """A convex f, a kernel to which it is L-smooth, and a set."""
    f, rest = (run.function(iqc.Convex(), name, reuse=True) for name in ("f", "rest"))
    return f, (f + rest) / L, run.function(iqc.Indicator(), "C")


def _nonconvex(run: iqc.WrittenRun, L: float) -> tuple[iqc.RunOracle, iqc.RunOracle, iqc.RunOracle]:
    """Likewise, but all that is known is that L h + f and L h - f are convex."""
    plus, minus = (run.function(iqc.Convex(), name, reuse=True) for name in ("plus", "minus"))
    return (plus - minus) / 2, (plus + minus) / (2 * L), run.function(iqc.Indicator(), "C")


def mirror_descent_value(N: int = 3, L: float = 1, alpha: float = 0.5) -> Answer:
    """NoLips: mirror descent with alpha <= 1/L on a relatively smooth f, from D(x*, x0) <= 1. It
    does as well as the proximal method."""
    run = iqc.WrittenRun("NoLips")
    f, h, C = _convex(run, L)
    x_star, x0 = (f + C).solution(), run.point("x0")
    run.assume(h.divergence(x_star, x0) <= 1)
    x = _mirror_descent(f, h, C, x0, N, alpha)[-1]
    return iqc.bound(run, f(x) - f(x_star)), exactly(1 / (alpha * N))


def mirror_descent_move(N: int = 3, L: float = 1) -> Answer:
    """With the step 1/L, the least of its moves D(x_k, x_k+1) falls like 1/N^2."""
    run = iqc.WrittenRun("the moves of NoLips")
    f, h, C = _convex(run, L)
    x_star, x0 = (f + C).solution(), run.point("x0")
    run.assume(h.divergence(x_star, x0) <= 1)
    moves = [h.divergence(x, y) for x, y in pairwise(_mirror_descent(f, h, C, x0, N, 1 / L))]
    return iqc.bound(run, moves), exactly(2 / (N * (N - 1)))


def nonconvex_mirror_move(N: int = 3, L: float = 1, alpha: float = 1) -> Answer:
    """Without convexity, a move D(x_k, x_k+1) lowers f by 1/alpha times as much, for any
    alpha <= 1/L. If f falls by at most 1 in all, some move is small."""
    run = iqc.WrittenRun("nonconvex NoLips")
    f, h, C = _nonconvex(run, L)
    iterates = _mirror_descent(f, h, C, C.point("x0"), N, alpha)
    moves = [h.divergence(x, y) for x, y in pairwise(iterates)]
    run.assume(f(iterates[0]) - f(iterates[-1]) <= 1)
    return iqc.bound(run, moves), exactly(alpha / N)


def nonconvex_mirror_move_reversed(N: int = 3, L: float = 1, alpha: float = 0.5) -> Answer:
    """A divergence is not symmetric. Measured as D(x_k+1, x_k), a move lowers f by only
    1/alpha - L times as much, so the step must be below 1/L."""
    run = iqc.WrittenRun("nonconvex NoLips, measured backwards")
    f, h, C = _nonconvex(run, L)
    iterates = _mirror_descent(f, h, C, C.point("x0"), N, alpha)
    moves = [h.divergence(y, x) for x, y in pairwise(iterates)]
    run.assume(f(iterates[0]) - f(iterates[-1]) <= 1)
    return iqc.bound(run, moves), exactly(alpha / (N * (1 - alpha * L)))


def accelerated_mirror_descent(N: int = 3, L: float = 1, weight: float = 1) -> Answer:
    """The improved interior gradient method: if f is smooth and h is 1-strongly convex, mirror
    steps take momentum. The start is in the set, with f(x0) - f* + weight D(x*, x0) <= 1."""
    run = iqc.WrittenRun("improved interior gradient")
    f, C = run.function(iqc.SmoothConvex(L)), run.function(iqc.Indicator(), "C")
    h = run.function(iqc.StronglyConvex(1), "h", reuse=True)
    x_star, x = (f + C).solution(), C.point("x0")
    run.assume(f(x) - f(x_star) + weight * h.divergence(x_star, x) <= 1)
    z, t = x, sqrt(L / weight)
    for _ in range(N):
        t = 1 / 2 + sqrt(1 / 4 + t**2)
        z = h.mirror_step(z, t / L * f.grad(x + (z - x) / t), plus=C)
        x = x + (z - x) / t
    return iqc.bound(run, f(x) - f(x_star)), at_most(4 * L / (weight * (N + 1) ** 2))
