"""One of n terms, or of n blocks of coordinates, at a time. An expectation is a mean over all n."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import permutations
from math import hypot, sqrt
from typing import Any

import iqc_certify as iqc
from problems.gallery.theory import Answer, Number, at_most, exactly


def _mean(terms: Iterable[Any]) -> Any:
    """Of vectors, scalars or functions."""
    listed = list(terms)
    return sum(listed) / len(listed)


def _terms(run: iqc.WrittenRun, n: int, m: Number, L: Number) -> list[iqc.RunOracle]:
    return [run.function(iqc.SmoothStronglyConvex(m, L), f"f{i + 1}") for i in range(n)]


def sgd(
    n: int = 3, m: float = 0.1, L: float = 1, alpha: float = 0.7, sigma: float = 1, R: float = 2
) -> Answer:
    """E |x_1 - x*|^2 after one step from within R of x*, where the terms' gradients have a mean
    square of at most sigma^2."""
    run = iqc.WrittenRun("a step of SGD")
    terms = _terms(run, n, m, L)
    x_star, x = _mean(terms).solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= R**2, _mean(f.grad(x_star) ** 2 for f in terms) <= sigma**2)
    after = _mean((x - alpha * f.grad(x) - x_star) ** 2 for f in terms)
    centre, spread = R * (1 - alpha * (L + m) / 2), R * alpha * (L - m) / 2
    return iqc.bound(run, after), exactly((hypot(centre, alpha * sigma) + spread) ** 2)


def sgd_interpolating(n: int = 3, m: float = 0.1, L: float = 1, alpha: float = 1.5) -> Answer:
    """If x* minimizes every term, the noise is gone and SGD contracts like gradient descent."""
    run = iqc.WrittenRun("a step of SGD on an interpolating model")
    terms = _terms(run, n, m, L)
    x_star, x = run.point("x*"), run.point("x0")
    for f in terms:
        f.through(x_star, 0)
    run.assume((x - x_star) ** 2 <= 1)
    after = _mean((x - alpha * f.grad(x) - x_star) ** 2 for f in terms)
    return iqc.bound(run, after), exactly(max(1 - alpha * m, alpha * L - 1) ** 2)


def saga(n: int = 2, m: Number = Fraction(1, 10), L: Number = 1) -> Answer:
    """A table of the points at which each term was last seen takes the noise out of proximal SGD.
    A step shrinks the mean of V, which joins the distance and the table's Bregman divergences."""
    run = iqc.WrittenRun("a step of SAGA")
    terms, g = _terms(run, n, m, L), run.function(iqc.Convex(), "g")
    x_star, x = (_mean(terms) + g).solution(), run.point("x0")
    table, alpha = {f: run.point() for f in terms}, 1 / (2 * (m * n + L))

    def V(x: iqc.RunVector, table: dict[iqc.RunOracle, iqc.RunVector]) -> iqc.RunScalar:
        staleness = _mean(f.divergence(seen, x_star) for f, seen in table.items())
        return staleness + (x - x_star) ** 2 / (2 * alpha * n * (1 - alpha * m))

    run.assume(V(x, table) <= 1)
    average = _mean(f.grad(seen) for f, seen in table.items())
    after = _mean(
        V(g.prox(x - alpha * (f.grad(x) - f.grad(seen) + average), alpha), table | {f: x})
        for f, seen in table.items()
    )
    return iqc.bound(run, after), exactly(1 - alpha * m)


def point_saga(n: int = 2, m: float = 0.1, L: float = 1) -> Answer:
    """A proximal step on the drawn term, with a table of gradients, allows a step long enough to
    accelerate. V is the squared distance plus the table's mean squared error over m L."""
    run = iqc.WrittenRun("a step of Point-SAGA")
    terms = _terms(run, n, m, L)
    x_star, x = _mean(terms).solution(), run.point("x0")
    table = {f: run.vector() for f in terms}
    alpha = (sqrt((n - 1) ** 2 + 4 * n * L / m) - (n - 1)) / (2 * n * L)

    def V(x: iqc.RunVector, table: dict[iqc.RunOracle, iqc.RunVector]) -> iqc.RunScalar:
        staleness = _mean((stored - f.grad(x_star)) ** 2 for f, stored in table.items())
        return (x - x_star) ** 2 + staleness / (m * L)

    run.assume(V(x, table) <= 1)
    average = _mean(table.values())
    outcomes = {f: f.prox(x + alpha * (table[f] - average), alpha) for f in terms}
    after = _mean(V(y, table | {f: f.grad(y)}) for f, y in outcomes.items())
    return iqc.bound(run, after), at_most(1 / (1 + alpha * m))


def random_coordinates(n: int = 2, k: int = 3, L: Number = 1) -> Answer:
    """A step of 1/L in a random block does not raise the mean of the potential
    V_k = (1 + k/n)(f - f*) + L |x - x*|^2 / 2. So E f - f* falls like n/k."""
    run = iqc.WrittenRun("a step of coordinate descent")
    f, blocks = run.function(iqc.SmoothConvex(L)), run.blocks(n)
    x_star, x = f.solution(), run.point("x")

    def V(k: int, x: iqc.RunVector) -> iqc.RunScalar:
        return (1 + Fraction(k, n)) * (f(x) - f(x_star)) + L * (x - x_star) ** 2 / 2

    run.assume(V(k, x) <= 1)
    return iqc.bound(run, _mean(V(k + 1, x - part / L) for part in blocks(f.grad(x)))), exactly(1)


def random_coordinates_strongly_convex(
    n: int = 2, m: float = 0.1, L: float = 1, alpha: float = 1
) -> Answer:
    """In the mean, a step in one of n blocks gains 1/n of what a full step gains in |x - x*|^2."""
    run = iqc.WrittenRun("a step of coordinate descent")
    f, blocks = run.function(iqc.SmoothStronglyConvex(m, L)), run.blocks(n)
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    after = _mean((x - alpha * part - x_star) ** 2 for part in blocks(f.grad(x)))
    return iqc.bound(run, after), exactly(1 - (1 - max(1 - alpha * m, alpha * L - 1) ** 2) / n)


def cyclic_coordinates(N: int = 2, L: Sequence[float] = (1, 2)) -> Answer:
    """The blocks take turns, each with the step 1/L_i of its own smoothness. The inequalities that
    the run assumes hold for every such convex f, but points that satisfy them may lie on none."""
    run = iqc.WrittenRun("cyclic coordinate descent")
    f, blocks = run.function(iqc.Convex(), reuse=True), run.blocks(len(L))
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    for k in range(N):
        i = k % len(L)
        x = x - blocks(f.grad(x))[i] / L[i]
    f.grad(x)  # the last point has a gradient too
    for p, q in permutations(f.points, 2):
        for L_i, u, v in zip(L, blocks(p.u), blocks(q.u), strict=True):
            run.assume(p.f >= q.f + q.u @ (p.y - q.y) + (u - v) ** 2 / (2 * L_i), relaxed=True)
    return iqc.bound(run, f(x) - f(x_star)), None
