"""A table of points that moves with a parameter t >= 0, and on which the measure has no bound.

Its vectors are linear in t, and its scalars are quadratic. So every form is a polynomial in t,
which is not negative if none of its coefficients is. One that is positive for large t passes that
test once t is counted from far enough on.

A probe of an indicator may have a positive value. Its tangent then separates it from the other
points, whose convex hull is the set, so the true value is infinite. Otherwise that is zero or
infinite. It is never below the table's, which will do wherever a larger value does no harm.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import mul
from typing import TypeAlias

from flint import fmpq, fmpq_mat, fmpq_poly

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import is_semidefinite, shape
from iqc_certify.core.horizon.example import Attained, Realized
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.table import (
    MAX_BITS,
    MAX_EXACT,
    Table,
    all_vectors,
    bits_of,
    matrix_facts,
    slacks,
)
from iqc_certify.core.horizon.transcript import Finite, Transcript
from iqc_certify.core.text import listed

MAX_WORK = 2 * 10**9  # pairs of vectors, times their coordinates, times the bits of one
NAMED = 3  # vectors that a description says to grow
Path: TypeAlias = Sequence[fmpq_poly]  # one coordinate of every vector


def along(paths: Sequence[Path], scalars: Sequence[fmpq_poly]) -> Realized:
    rows = list(zip(*paths, strict=True))

    @cache
    def product(i: int, j: int) -> fmpq_poly:
        return sum(map(mul, rows[i], rows[j]), fmpq_poly())

    return Realized(product, scalars.__getitem__, lambda c: fmpq_poly([c]))


def is_affordable(run: Transcript, size: int, numbers: Sequence[fmpq] = ()) -> bool:
    count, bits = max(len(run.free), len(run.visits)), bits_of(run, numbers)
    has_matrix = run.matrices or any(k.matrix_inequality() for k in run.assumptions.values())
    is_small = bits <= MAX_BITS and not (has_matrix and len(run.free) > MAX_EXACT)
    return is_small and count**2 * size * bits <= MAX_WORK


@dataclass(frozen=True)
class GrowingTable(Table, kind="growing-points"):
    """The vectors are X + t `velocity`. `gains` has the factors of t and t^2 in each scalar."""

    velocity: fmpq_mat
    gains: fmpq_mat

    enlarged = "the runs on"

    def check(self, problem: Finite) -> Attained:
        run, facts = problem.transcript, Facts(problem.transcript)
        self._require_fit(run, problem.has_members)
        if shape(self.velocity) != shape(self.X) or shape(self.gains) != (len(self.scalars), 2):
            raise InvalidCertificate("each coordinate needs a velocity, and each scalar two gains")
        if set(self.weights) != {1}:
            raise InvalidCertificate("the coordinates of a growing table have the weight 1")
        numbers = (*self.scalars, *(x for M in (self.X, self.velocity, self.gains) for x in M))
        if not is_affordable(run, len(self.weights), numbers):
            raise InvalidCertificate("the table is too large to check")
        columns = zip(self.X.transpose().tolist(), self.velocity.transpose().tolist(), strict=True)
        paths = [
            all_vectors(run, [fmpq_poly([*pair]) for pair in zip(*column, strict=True)], fmpq)
            for column in columns
        ]
        rows = zip(self.scalars, self.gains.tolist(), strict=True)
        realized = along(paths, [fmpq_poly([value, *gains]) for value, gains in rows])
        _require_true_probes(run, paths)
        for slack, is_zero in slacks(facts, realized):
            if slack if is_zero else any(c < 0 for c in slack.coeffs()):
                raise InvalidCertificate("the table is not shown to satisfy every inequality")
        for fact in matrix_facts(facts):
            entries = [list(map(realized, line)) for line in fact.entries]
            matrices = (fmpq_mat([[p[n] for p in line] for line in entries]) for n in range(3))
            if not all(is_semidefinite(M + M.transpose()) for M in matrices):
                raise InvalidCertificate(f"the table is not shown to satisfy {fact.label}")
        measures = list(map(realized, run.measures))
        if not all(map(grows, measures)):
            raise InvalidCertificate("the measure does not grow with the table")
        return Attained(min(measure[0] for measure in measures), True)

    def describe(self, problem: Finite) -> str:
        run = problem.transcript
        rows = zip(run.free, self.velocity.tolist(), strict=True)
        names = [run.vectors[number].label for number, line in rows if any(line)][:NAMED]
        moving = f"{listed(names or ['a value'])} can be as large as one likes"
        return f"{super().describe(problem)}, where {moving}"


def grows(p: fmpq_poly) -> bool:
    """Whether it tends to infinity with t."""
    return p.degree() > 0 and p.leading_coefficient() > 0


def _require_true_probes(run: Transcript, paths: Sequence[Path]) -> None:
    """Of a class that minds its domain, each is at a point of a call, or its value may rise."""
    forms = [*run.measures, *(form for _, form, is_zero in run.conditions if not is_zero)]
    fixed = {i for form in forms for i, weight in form.values.items() if weight < 0}
    forms = [form for _, form, is_zero in run.conditions if is_zero]
    forms += (form for _, entries in run.matrices for line in entries for form in line)
    fixed.update(i for form in forms for i in form.values)
    owners, points = Counter(visit.value for visit in run.visits), list(zip(*paths, strict=True))
    for oracle, y, _, value, role in run.visits:
        kind = run.assumptions[oracle]
        if role != "probe" or not kind.minds_domain:
            continue
        is_own = value is not None and value not in fixed and owners[value] == 1
        called = (points[v.y] for v in run.visits if v.oracle == oracle and v.role != "probe")
        if not (kind.is_zero_on_domain and is_own) and points[y] not in called:
            raise InvalidCertificate(f"{oracle} may be infinite where the table gives it a value")
