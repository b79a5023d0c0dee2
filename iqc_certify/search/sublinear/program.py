"""The conditions on V as one semidefinite program, and its solution as a proof.

V and the multipliers are polynomials in t, the latter with no negative coefficient. A remainder,
freed of its denominators, is to be S0(t) + t S1(t) with two matrix sums of squares. So there is an
equation for each coefficient of each entry, and two Gram matrices for each condition.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

from flint import fmpq, fmpq_mat, fmpq_poly

from iqc_certify.core.exact import ONE, ZERO, identity, stack, zeros
from iqc_certify.core.forms import Form, Vector, function_value, inner, signal, weighted_sum
from iqc_certify.core.kernel import FactName
from iqc_certify.core.sublinear.certificate import DecayProof
from iqc_certify.core.sublinear.checker import DecayChecker
from iqc_certify.core.sublinear.conditions import Condition, Decay, Potential
from iqc_certify.core.sublinear.functions import parts, ratio
from iqc_certify.core.sublinear.matrices import Rows, cleared, pulled_back
from iqc_certify.core.sublinear.problem import Window
from iqc_certify.sdp.sparse.program import UNIT, Block, Linear, Sdp

Key = tuple[int, int]  # an entry of the matrix; or -1 and a function value
Polynomials = dict[Key, fmpq_poly]


def _increments(window: Window, rest: fmpq_mat, from_start: bool) -> fmpq_mat:
    """The free vectors in terms of smaller ones, which facial reduction can then remove one by one.

    An iterate is taken less the first, and what an oracle returns less what it returned before.
    """
    run = window.run
    place, W = {number: i for i, number in enumerate(run.free)}, fmpq_mat(identity(len(run.free)))
    iterates = [] if from_start else [i for i in range(rest.nrows()) if rest[i, 0] == 1]
    for i in iterates[1:]:
        W[i, iterates[0]] = 1
    before: dict[str, int] = {}
    for oracle, _, u, _, role in run.visits:
        if role != "solution":
            for j in range(place[u]) if oracle in before else ():
                W[place[u], j] = W[before[oracle], j]
            before[oracle] = place[u]
    return W


def _features(window: Window, history: int, rest: fmpq_mat) -> list[Form]:
    """The forms on the slots that V combines. A slot that repeats another is left out."""
    numbers, values = window.slots(0, history)
    vectors: list[Vector] = [
        signal(i) for i, number in enumerate(numbers) if number not in numbers[:i]
    ]
    iterates = [i for i in range(rest.nrows()) if rest[i, 0] == 1]
    for i in iterates[1:]:
        vectors[i] -= signal(iterates[0])
    products = (inner(a, b) for a, b in combinations_with_replacement(vectors, 2))
    return [*products, *(function_value(i) for i, v in enumerate(values) if v not in values[:i])]


class DecayProgram:
    """`weights` are the unknowns for the coefficients of w, and `early` for a sum's first terms."""

    def __init__(self, checker: DecayChecker, order: int, degree: int) -> None:
        self.checker, self.degree, self._rest = checker, degree, checker.problem.opening.rest
        self.count, self._equations = UNIT + 1, dict[tuple[str, Key, int], Linear]()
        self._blocks: list[Block] = []
        first = checker.problem.opening.count
        self.weights = self._unknowns(order if checker.is_sum else order + 1)
        self.early = self._unknowns(first + checker.history if checker.is_sum else 0)
        self._nonnegative = [*self.weights, *self.early]
        self._features = _features(checker.conditions[0].window, checker.history, self._rest)
        self._V = [self._unknowns(degree + 1) for _ in self._features]
        self._multipliers: dict[str, dict[FactName, range]] = {}
        for condition in checker.conditions:
            self._add(condition)
        equations = [{j: c for j, c in row.items() if c} for row in self._equations.values()]
        self.sdp = Sdp(
            self.count, {}, equations, self._nonnegative, self._blocks, [-1] * len(equations)
        )

    def _unknowns(self, count: int) -> range:
        self.count += count
        return range(self.count - count, self.count)

    def _add(self, condition: Condition) -> None:
        window, name = condition.window, condition.name
        T = cleared(window.span.T * _increments(window, self._rest, not condition.is_for_all_t))
        self._put(name, UNIT, _expanded(window.start, T), fmpq_poly([1]))
        for part in condition.parts:
            if isinstance(part, Potential):
                for feature, unknowns in zip(self._features, self._V, strict=True):
                    form = window.potential(feature, part.offset, self.checker.history, ZERO)
                    entries = {
                        key: p * parts(part.factor)[0] for key, p in _expanded(form, T).items()
                    }
                    self._put_powers(name, unknowns, entries, parts(part.time)[0])
            else:
                measure = _expanded(window.measures[part.offset] * -ONE, T)
                unknowns = (
                    self.early[part.offset : part.offset + 1] if part.k is None else self.weights
                )
                self._put_powers(
                    name, unknowns, measure, parts(ZERO if part.k is None else part.k)[0]
                )
        self._multipliers[name] = {}
        degree = self.degree + bool(self.checker.loss) if condition.is_for_all_t else 0
        for fact in window.facts:
            if entries := _expanded(fact.form * -ONE, T):
                unknowns = self._unknowns(degree + 1)
                self._nonnegative += () if fact.is_equality else unknowns
                self._multipliers[name][fact.name] = unknowns
                self._put_powers(name, unknowns, entries, fmpq_poly([0, 1]))
        self._add_squares(name, len(window.run.free))

    def _put_powers(
        self, name: str, unknowns: range, entries: Polynomials, base: fmpq_poly
    ) -> None:
        for power, unknown in enumerate(unknowns):
            self._put(name, unknown, entries, base**power)

    def _put(self, name: str, unknown: int, entries: Polynomials, factor: fmpq_poly) -> None:
        for key, entry in entries.items():
            for power, c in enumerate((entry * factor).coeffs()):
                if c:
                    row = self._equations.setdefault((name, key, power), {})
                    row[unknown] = row.get(unknown, ZERO) + c

    def _add_squares(self, name: str, size: int) -> None:
        degrees = [-1] * size
        for (owner, (a, b), power), row in self._equations.items():
            if owner == name and a == b and any(row.values()):
                degrees[a] = max(degrees[a], power)
        for odd in (0, 1):
            basis = [(a, p) for a in range(size) for p in range((degrees[a] - odd) // 2 + 1)]
            products = []
            for i, j in combinations_with_replacement(range(len(basis)), 2):
                (a, p), (b, q), (unknown,) = basis[i], basis[j], self._unknowns(1)
                products.append((unknown, fmpq(1 if i == j else 2), i + 1, 0, j + 1, 0))
                row = self._equations.setdefault((name, (a, b), p + q + odd), {})
                row[unknown] = fmpq(-2 if a == b and i != j else -1)
            if basis:
                rows = stack(zeros(fmpq_mat, 1, len(basis)), identity(len(basis)))
                self._blocks.append(Block.of(rows, products))

    def proof(self, x: Sequence[fmpq]) -> tuple[Decay, DecayProof]:
        def polynomial(unknowns: range) -> fmpq:
            return ratio(fmpq_poly([x[j] for j in unknowns]))

        V = weighted_sum(zip(map(polynomial, self._V), self._features, strict=True))
        multipliers = {
            name: {fact: polynomial(unknowns) for fact, unknowns in own.items()}
            for name, own in self._multipliers.items()
        }
        weights, early = (tuple(x[j] for j in unknowns) for unknowns in (self.weights, self.early))
        return Decay(self.checker.is_sum, weights, early, self.checker.loss), DecayProof(
            self.checker.history, V, multipliers
        )


def _expanded(form: Form, T: Rows) -> Polynomials:
    """A form with constant coefficients, on the free vectors."""
    entries = ((i, j, fmpq_poly([c])) for (_, i, j), c in form.gram.items())
    values = {(-1, number): fmpq_poly([c]) for number, c in form.values.items()}
    return {key: p for key, p in (pulled_back(entries, T) | values).items() if p}
