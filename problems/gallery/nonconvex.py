"""Without convexity: small gradients, or small values if the gradient dominates them."""

from collections.abc import Callable
from fractions import Fraction
from itertools import permutations

import iqc_certify as iqc
from problems.gallery.polynomials import assume_cubic_nonnegative
from problems.gallery.theory import Answer, Number, at_most, exactly


def nonconvex_gradient(N: int = 3, L: float = 1) -> Answer:
    """With the step 1/L on a smooth f that falls by at most 1 on the way, some iterate has
    |grad f|^2 <= 4L/(3N). The descent lemma gives only 2L/N."""
    run = iqc.WrittenRun("nonconvex gradient descent")
    f = run.function(iqc.Smooth(L))
    iterates = [x := run.point("x0")]
    for _ in range(N):
        iterates.append(x := x - f.grad(x) / L)
    run.assume(f(iterates[0]) - f(x) <= 1)
    return iqc.bound(run, [f.grad(x) ** 2 for x in iterates]), exactly(4 * L / (3 * N))


def difference_of_convex(
    N: int = 3, m_f: float = 0.15, L_f: float = 2, m_g: float = 0.1, L_g: float = 5
) -> Answer:
    """To minimize f - g, replace g by its tangent and minimize what is left. The start is within 1
    of the least value, and the measure is the least squared gradient."""
    run = iqc.WrittenRun("difference of convex functions")
    f = run.function(iqc.SmoothStronglyConvex(m_f, L_f))
    g = run.function(iqc.SmoothStronglyConvex(m_g, L_g))
    F, iterates = f - g, [x := run.point("x0")]
    least = F(F.solution())
    run.assume(F(x) - least <= 1)
    for _ in range(N):
        iterates.append(x := f.point_with(g.grad(x)))
    squares = [F.grad(x) ** 2 for x in iterates]
    for x, square in zip(iterates, squares, strict=True):
        run.assume(F(x) - square / (2 * (L_f - m_g)) >= least)  # a gradient step stays above it
    per_step = (L_f + L_g + m_g * (L_g / L_f - 3)) / (L_f * (L_g - m_g))
    theory = exactly(2 / (N * per_step + 1 / (L_f - m_g))) if L_f < L_g else None
    return iqc.bound(run, squares), theory


def _dominated_descent(
    N: int, m: Number, L: Number, assume: Callable[[iqc.WrittenRun, list[iqc.RunScalar]], None]
) -> Answer:
    """Steps of 1/L from f(x0) - f* <= 1, on a smooth f with |grad f|^2 >= 2m (f - f*).

    For each pair of points, `assume` is given the coefficients of a cubic in s that joins the two
    properties. On this class it is nonnegative for s in [0, 2m/(2L + m)].
    """
    run = iqc.WrittenRun("gradient descent under Polyak-Lojasiewicz")
    f = run.function(iqc.Smooth(L) & iqc.GradientDominated(m))
    least, x = f(f.solution()), run.point("x0")
    run.assume(f(x) - least <= 1)
    for _ in range(N):
        x = x - f.grad(x) / L
    gap = f(x) - least
    run.assume(*(p.f - p.u**2 / (2 * L) >= least for p in f.points[1:]))  # by a step from p
    for p, q in permutations(f.points, 2):
        y, u = p.y - q.y, p.u - q.u
        slack = p.f - q.f - (p.u + q.u) @ y / 2 + (L * y**2 - u**2 / L) / 4  # of smoothness
        below = (L + m) * (p.f - least - p.u**2 / (2 * L))
        above = (L - m) * (q.f - least + q.u**2 / (2 * L))
        # (1 - s)(2m - (L + m) s) slack - s (1 - s)^2 below + s above
        linear, square = above - below - (L + 3 * m) * slack, (L + m) * slack + 2 * below
        assume(run, [2 * m * slack, linear, square, -below])
    return iqc.bound(run, gap), at_most(((2 * L - 2 * m) / (2 * L + m)) ** N)


def lojasiewicz(N: int = 1, m: Number = Fraction(1, 5), L: Number = 1) -> Answer:
    """Gradient descent with the step 1/L converges linearly if |grad f|^2 >= 2m (f - f*). This
    bound uses that inequality and smoothness, each by itself."""
    return _dominated_descent(N, m, L, lambda run, cubic: None)


def lojasiewicz_joined(
    N: int = 1, m: Number = Fraction(1, 5), L: Number = 1, s: Number = Fraction(1, 10)
) -> Answer:
    """The two properties together say more than each does. This run also assumes one inequality
    of a family that joins them, the one for the given s."""

    def assume(run: iqc.WrittenRun, cubic: list[iqc.RunScalar]) -> None:
        run.assume(sum(c * s**power for power, c in enumerate(cubic)) >= 0)

    return _dominated_descent(N, m, L, assume)


def lojasiewicz_all_joined(N: int = 1, m: Number = Fraction(1, 5), L: Number = 1) -> Answer:
    """This one assumes the whole family, as two small semidefinite matrices for each pair."""
    end = 2 * m / (2 * L + m)
    return _dominated_descent(N, m, L, lambda run, cubic: assume_cubic_nonnegative(run, cubic, end))
