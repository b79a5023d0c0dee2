"""Zeros of monotone operators, and variational inequalities. Here rotations are the enemy."""

from itertools import permutations

import iqc_certify as iqc
from problems.gallery.polynomials import assume_sum_of_squares
from problems.gallery.theory import Answer, exactly


def resolvent_iteration(N: int = 4, alpha: float = 1) -> Answer:
    """The proximal point method on a monotone operator. Its last squared move is about 1/(e N),
    whatever the step is."""
    run = iqc.WrittenRun("proximal point")
    A = run.operator(iqc.Monotone(), "A")
    x_star, x = A.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    for _ in range(N):
        x, before = A.resolvent(x, alpha), x
    return iqc.bound(run, (x - before) ** 2), exactly((1 - 1 / N) ** (N - 1) / N)


def accelerated_resolvent(N: int = 4, alpha: float = 1) -> Answer:
    """Momentum, with a correction that undoes the last resolvent's move, makes that 1/N^2. It is
    the same as Halpern's iteration on the reflection 2 J - I, which is how it is written here."""
    run = iqc.WrittenRun("accelerated proximal point")
    A = run.operator(iqc.Monotone(), "A")
    x_star, y0 = A.solution(), run.point("x0")
    run.assume((y0 - x_star) ** 2 <= 1)
    y = y0
    for k in range(N):
        move = A.resolvent(y, alpha) - y
        y = (y0 + (k + 1) * (y + 2 * move)) / (k + 2)
    return iqc.bound(run, move**2), exactly(1 / N**2)


def optimal_strongly_monotone(N: int = 4, m: float = 0.05) -> Answer:
    """If A is m-strongly monotone, y + (1 + 1/c)(J y - y) contracts by 1/c, with c = 1 + 2m. The
    optimal proximal method is Halpern's iteration for that contraction."""
    run = iqc.WrittenRun("optimal proximal point")
    A = run.operator(iqc.StronglyMonotone(m), "A")
    x_star, y0 = A.solution(), run.point("x0")
    run.assume((y0 - x_star) ** 2 <= 1)
    y, c = y0, 1 + 2 * m
    for k in range(N):
        move = A.resolvent(y) - y
        image = y + (1 + 1 / c) * move
        y = image + (y0 - image) / sum(c ** (2 * j) for j in range(k + 2))
    return iqc.bound(run, move**2), exactly(1 / sum(c**j for j in range(N)) ** 2)


def _inequality(run: iqc.WrittenRun, F: iqc.RunOracle) -> tuple[iqc.RunOracle, iqc.RunVector]:
    """A set on which F has a solution, and the projection of a point that is within 1 of it."""
    C = run.function(iqc.Indicator(), "C")
    x_star, x = (F + C).solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    return C, C.prox(x)


def past_extragradient(N: int = 2, L: float = 1, alpha: float = 0.25) -> Answer:
    """Popov's method looks ahead with the last value of a monotone, Lipschitz F. So it projects
    twice in a step, but calls F once. The measure is the last squared move."""
    run = iqc.WrittenRun("past extragradient")
    F = run.operator(iqc.Monotone() & iqc.Lipschitz(L))
    C, x = _inequality(run, F)
    ahead = x
    for _ in range(N):
        ahead = C.prox(x - alpha * F(ahead))
        x, before = C.prox(x - alpha * F(ahead)), x
    return iqc.bound(run, (x - before) ** 2), None


def _optimistic_move(run: iqc.WrittenRun, F: iqc.RunOracle, N: int, alpha: float) -> iqc.RunScalar:
    C, x = _inequality(run, F)
    before = x
    for _ in range(N):
        x, before = C.prox(x - alpha * (2 * F(x) - F(before))), x
    return (x - before) ** 2


def optimistic_gradient(N: int = 2, L: float = 1, alpha: float = 0.25) -> Answer:
    """One projection is enough if the step uses 2 F(x_k) - F(x_k-1), a guess at the next value."""
    run = iqc.WrittenRun("optimistic gradient")
    F = run.operator(iqc.Monotone() & iqc.Lipschitz(L))
    return iqc.bound(run, _optimistic_move(run, F, N, alpha)), None


def optimistic_cocoercive(N: int = 2, L: float = 4, alpha: float = 0.25) -> Answer:
    """The same on a (1/L)-cocoercive F. Its inequality between pairs of points is the whole truth
    about that class, so a table of points can show that the bound is attained."""
    run = iqc.WrittenRun("optimistic gradient on a cocoercive operator")
    F = run.operator(iqc.Cocoercive(L=L))
    return iqc.bound(run, _optimistic_move(run, F, N, alpha)), None


def optimistic_with_triples(N: int = 2, L: float = 1, alpha: float = 0.25) -> Answer:
    """Points that are monotone and Lipschitz in pairs may lie on no such operator. This run also
    assumes a condition on triples: a polynomial in the slacks of the pairs is a sum of squares."""
    run = iqc.WrittenRun("optimistic gradient, with triples of points")
    F = run.operator(iqc.Monotone() & iqc.Lipschitz(L))
    move = _optimistic_move(run, F, N, alpha)
    hexagon = [(0, 0), (1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]
    for i, j, k in permutations(F.points, 3):
        sides = [(p.y - q.y, p.u - q.u) for p, q in ((i, j), (j, k), (i, k))]
        lipschitz = [L**2 * y**2 - u**2 for y, u in sides]
        monotone = [2 * L * (u @ y) for y, u in sides]
        for (P_ij, P_jk, P_ik), (Q_ij, Q_jk, Q_ik) in permutations([lipschitz, monotone]):
            polynomial = {(0, 0): P_jk + P_ik - P_ij, (0, 2): P_jk, (0, -2): P_ik}
            polynomial |= {(2, 0): Q_ij, (2, -2): Q_ij, (-2, 2): Q_jk, (-2, 0): Q_ik}
            assume_sum_of_squares(run, polynomial, hexagon)
    return iqc.bound(run, move), None
