"""Examples that are tables of points. By interpolation, they lie on members of the classes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb, arb_mat, fmpq, fmpq_mat

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import ZERO, is_semidefinite, shape
from iqc_certify.core.horizon.example import Attained, Example, Realized
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.members import precision
from iqc_certify.core.horizon.transcript import Finite, Transcript
from iqc_certify.core.kernel import MatrixFact
from iqc_certify.core.precision import working_precision

MAX_VISITS = 400
# Of a table that balls cannot decide: its free vectors, and the bits that a coordinate can reach.
MAX_EXACT, MAX_BITS = 60, 40_000


def slacks(facts: Facts, realized: Realized) -> Iterator[tuple[Any, bool]]:
    """The value of each condition and of each pair's form, and whether it must be zero."""
    run, lift, product = facts.run, realized.lift, realized.product
    for _, form, is_equality in run.conditions:
        yield realized(form), is_equality
    lifted = {}  # the work of `realized(rule.at(p, q))`, less what all pairs share
    for key, rule in facts.rules.items():
        gram = [(a, b, lift(c if a == b else 2 * c)) for (_, a, b), c in rule.form.gram.items()]
        values = [(side, lift(weight)) for side, weight in rule.form.values.items()]
        lifted[key] = gram, values, lift(rule.form.constant)
    for rule, i, j in facts.pairs():
        gram, values, total = lifted[rule.oracle, rule.name]
        p, q = pair = run.visits[i], run.visits[j]
        numbers = (p.y, p.u, q.y, q.u)
        for a, b, weight in gram:
            total = total + weight * product(numbers[a], numbers[b])
        for side, weight in values:
            if (value := pair[side].value) is not None:
                total = total + weight * realized.scalar(value)
        yield total, rule.is_equality


def matrix_facts(facts: Facts) -> list[MatrixFact]:
    every = (*facts.stated.values(), *facts.of_classes.values())
    return [fact for fact, _ in every if isinstance(fact, MatrixFact)]


def all_vectors(run: Transcript, free: Sequence[Any], lift: Callable[[fmpq], Any]) -> list[Any]:
    """From the free ones, as rows of any kind."""
    given, rows = iter(free), list[Any]()
    for _, terms in run.vectors:
        if terms is None:
            rows.append(next(given))
        else:
            rows.append(sum((rows[i] * lift(w) for i, w in terms), start=free[0] * lift(ZERO)))
    return rows


def bits_of(run: Transcript, numbers: Sequence[fmpq]) -> int:
    """How long a coordinate can get, if those of the free vectors are among these numbers."""
    weights = [weight for line in run.vectors for _, weight in line.terms or ()]
    return sum(map(fmpq.height_bits, weights)) + max(map(fmpq.height_bits, numbers), default=0)


@dataclass(frozen=True)
class Table(Example, kind="points"):
    """Coordinate j of free vector i is X[i, j] times the square root of weights[j]."""

    X: fmpq_mat
    weights: tuple[fmpq, ...]
    scalars: tuple[fmpq, ...]

    def realized(self, run: Transcript, lift: Any, matrix: Any) -> Realized:
        """In balls or in rationals."""
        size = len(self.weights)
        free = [matrix(1, size, list(map(lift, line))) for line in self.X.tolist()]
        X = matrix([row.entries() for row in all_vectors(run, free, lift)])
        weights = matrix(size, size)
        for j, weight in enumerate(self.weights):
            weights[j, j] = lift(weight)
        gram = (X * weights * X.transpose()).tolist()
        scalars = list(map(lift, self.scalars))
        return Realized(lambda i, j: gram[i][j], scalars.__getitem__, lift)

    def _require_fit(self, run: Transcript, is_interpolable: bool) -> None:
        if not is_interpolable:
            raise InvalidCertificate("points that satisfy these inequalities may lie on no member")
        size = len(self.weights)
        if shape(self.X) != (len(run.free), size) or len(self.scalars) != len(run.scalars):
            raise InvalidCertificate("the table needs a row for each free vector, and each scalar")
        if not 0 < size <= 2 * MAX_VISITS or min(self.weights) < 0 or not run.free:
            raise InvalidCertificate("the table needs a few coordinates, with no negative weight")
        if len(run.visits) > MAX_VISITS or len(run.vectors) > 4 * MAX_VISITS:
            raise InvalidCertificate(f"a table is limited to {MAX_VISITS} points")

    def check(self, problem: Finite) -> Attained:
        run, facts = problem.transcript, Facts(problem.transcript)
        self._require_fit(run, problem.is_interpolable)
        if not matrix_facts(facts):
            with working_precision(precision(run)):
                realized = self.realized(run, arb, arb_mat)
                if _satisfies(facts, realized):
                    return Attained(min(realized(m).lower().fmpq() for m in run.measures), False)
        numbers = (*self.X.entries(), *self.weights, *self.scalars)
        if len(run.free) <= MAX_EXACT and bits_of(run, numbers) <= MAX_BITS:
            realized = self.realized(run, fmpq, fmpq_mat)
            matrices = (
                fmpq_mat([list(map(realized, line)) for line in fact.entries])
                for fact in matrix_facts(facts)
            )
            if _satisfies(facts, realized) and all(
                is_semidefinite(M + M.transpose()) for M in matrices
            ):
                return Attained(min(map(realized, run.measures)), False)
        raise InvalidCertificate("the table is not shown to satisfy every inequality")

    def describe(self, problem: Finite) -> str:
        size = len(self.weights)
        dimensions = "1 dimension" if size == 1 else f"{size} dimensions"
        run = problem.transcript
        items = f"{len(run.visits)} points" if run.visits else f"{len(run.free)} vectors"
        return f"a table of {items} in {dimensions}"


def _satisfies(facts: Facts, realized: Realized) -> bool:
    return all(slack == 0 if is_zero else slack >= 0 for slack, is_zero in slacks(facts, realized))
