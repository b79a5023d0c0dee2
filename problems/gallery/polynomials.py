"""Infinitely many inequalities at once: a polynomial, whose coefficients are scalars of a run, is
nonnegative. Both conditions here say that it is made of sums of squares."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement

import iqc_certify as iqc
from problems.gallery.theory import Number

Powers = tuple[int, int]  # of two variables


def assume_cubic_nonnegative(
    run: iqc.WrittenRun, coefficients: Sequence[iqc.RunScalar], end: Number
) -> None:
    """On [0, end] that means it is (end - s) p(s) + s q(s), with quadratics p, q >= 0."""
    c = coefficients
    p = [c[0] / end, run.scalar(), run.scalar()]
    q = [c[1] + p[0] - end * p[1], c[2] + p[1] - end * p[2], c[3] + p[2]]
    for constant, linear, square in (p, q):
        run.assume_semidefinite([[constant, linear / 2], [linear / 2, square]])


def assume_sum_of_squares(
    run: iqc.WrittenRun, polynomial: Mapping[Powers, iqc.RunScalar], monomials: Sequence[Powers]
) -> None:
    """It is z' G z, for the vector z of these monomials and some semidefinite G."""
    places = defaultdict(list)  # of G, by the monomial that they add to
    for (i, a), (j, b) in combinations_with_replacement(enumerate(monomials), 2):
        places[a[0] + b[0], a[1] + b[1]].append((i, j))
    G = [[0] * len(monomials) for _ in monomials]  # above the diagonal, twice the entries
    for powers, (first, *others) in places.items():
        shares = {place: run.scalar() for place in others}
        shares[first] = polynomial.get(powers, 0) - sum(shares.values())
        for (i, j), share in shares.items():
            G[i][j] = share
    run.assume_semidefinite(G)
