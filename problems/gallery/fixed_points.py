"""Fixed points of a map T that expands no distance. The measure is |F(x)|^2, with F = I - T."""

from math import sqrt

import iqc_certify as iqc
from problems.gallery.theory import Answer, at_most, exactly


def krasnoselskii_mann(N: int = 3, alpha: float = 0.75) -> Answer:
    """Go the share alpha >= 1/2 of the way to T(x). The worst T is a rotation, and for alpha near
    1 it is the half turn."""
    result = iqc.bound(iqc.krasnoselskii_mann(alpha=alpha), iqc.FixedPoint(1), steps=N)
    share = N / (N + 1)
    if (2 * alpha - 1) ** 2 > share:
        return result, exactly(4 * (2 * alpha - 1) ** (2 * N))
    return result, exactly(share**N / ((N + 1) * alpha * (1 - alpha)))


def krasnoselskii_mann_growing(N: int = 3) -> Answer:
    """The share (k + 1)/(k + 2) tends to 1, so ever less of a rotation is damped."""
    method = iqc.krasnoselskii_mann(alpha="(k + 1)/(k + 2)")
    return iqc.bound(method, iqc.FixedPoint(1), steps=N), None


def halpern(N: int = 4) -> Answer:
    """The same shares, but the rest goes to x0 and not to x. That anchor gives the order 1/N^2."""
    return iqc.bound(iqc.halpern, iqc.FixedPoint(1), steps=N), exactly(4 / (N + 1) ** 2)


def halpern_contraction(N: int = 4, L: float = 0.9) -> Answer:
    """If T contracts by L < 1, the anchor's weight should be 1/(1 + L^-2 + ... + L^-(2k + 2))."""
    method = iqc.halpern(beta="(L^-2 - 1)/(L^(-2*k - 4) - 1)")
    result = iqc.bound(method, iqc.FixedPoint(L), steps=N)
    return result, exactly(((1 + L) / sum(L**-k for k in range(N + 1))) ** 2)


def halpern_without_fixed_point(N: int = 4) -> Answer:
    """If T has no fixed point, F(x_N) tends to the shortest vector v in the range of F. The measure
    is |F(x_N) - v|^2, from within 1 of a point at which F is v."""
    run = iqc.WrittenRun("Halpern with no fixed point")
    F = run.operator(iqc.FixedPoint(1))
    x_star, x0 = run.point("x*"), run.point("x0")
    run.assume((x0 - x_star) ** 2 <= 1)
    x, v = x0, F(x_star)
    for k in range(N):
        x = (x0 + (k + 1) * (x - F(x))) / (k + 2)
    excess = F(x) - v
    run.assume(*((u - v) @ v >= 0 for _, u, _ in F.points[1:]))  # v is the projection of 0
    harmonic = sum(1 / k for k in range(1, N + 1))
    return iqc.bound(run, excess**2), at_most(((sqrt(harmonic + 12) + 1) / (N + 1)) ** 2)
