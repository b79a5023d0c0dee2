"""The chain's identities as a semidefinite program, and its solution as a proof.

The unknowns are the multipliers and the entries of each V. Block k is the remainder of stage k,
and there is one equation for each scalar, whose weights must cancel.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

from flint import fmpq, fmpq_mat

from iqc_certify.core.exact import ONE, ZERO, identity, stack, zeros
from iqc_certify.core.exact import row as row_of
from iqc_certify.core.forms import ORIGIN, Column, Form, signal, square
from iqc_certify.core.horizon.chain import Chain, ChainProof, Stage
from iqc_certify.core.horizon.facts import Facts, Rule
from iqc_certify.core.horizon.transcript import WORST
from iqc_certify.core.kernel import Fact, FactName, MatrixFact
from iqc_certify.sdp.sparse.program import UNIT, Block, Linear, Product, Sdp
from iqc_certify.search.horizon.plans import Plan


def _triangle(size: int) -> Iterator[tuple[int, int]]:
    return combinations_with_replacement(range(size), 2)


def _on_differences(rule: Rule, slope: fmpq) -> list[tuple[fmpq, int, int]]:
    """The products in minus the rule's form, on (y_p - y_q, w_p - w_q, y_q, w_q).

    Here w = u - slope y, and a function value is taken less slope |y|^2/2.
    """
    y_p, y_q, w_p, w_q = signal(0) + signal(2), signal(2), signal(1) + signal(3), signal(3)
    Q = fmpq_mat([[rule.form.entry(i, j) for j in range(4)] for i in range(4)])
    form = Column([y_p, w_p + y_p * slope, y_q, w_q + y_q * slope]).quadratic(Q)
    for side, y in enumerate((y_p, y_q)):
        form += square(y, rule.form.weight(side) * slope / 2)
    return [(-c if a == b else -2 * c, a, b) for (_, a, b), c in form.gram.items() if c]


class ChainProgram:
    def __init__(self, facts: Facts, chain: Chain, plan: Plan) -> None:
        self.run, self.chain = facts.run, chain
        self._pairs = {pair.name: pair for pair in plan.pairs}
        # A value that is zero cannot be taken less anything.
        visits = [v for v in self.run.visits if v.oracle in plan.slopes]
        self._slopes = plan.slopes if all(v.value or not v.y for v in visits) else {}
        self.shifts = {
            v.value: (v.y, self._slopes[v.oracle] / 2) for v in visits if v.value and self._slopes
        }
        self._templates = {
            key: _on_differences(rule, self._slopes.get(rule.oracle, ZERO))
            for key, rule in facts.rules.items()
        }
        self.count = UNIT + 1
        self.multipliers: dict[FactName, int] = {}
        self.matrices: dict[FactName, tuple[int, int]] = {}  # the first unknown, and the size
        self.potentials = [self._unknowns(len([*_triangle(s.carried)])) for s in chain.stages]
        self._cost, self._nonnegative, self._multiplier_blocks = (
            Linear(),
            list[int](),
            list[Block](),
        )
        self._balances: dict[int, Linear] = {WORST: {UNIT: ONE}}
        blocks = [self._block(k, stage) for k, stage in enumerate(chain.stages)]
        self.scalars = sorted(self._balances)  # that of each equation
        equations = [self._balances[scalar] for scalar in self.scalars]
        blocks += self._multiplier_blocks
        self.sdp = Sdp(
            self.count, self._cost, equations, self._nonnegative, blocks, [*range(len(equations))]
        )

    def _unknowns(self, count: int) -> int:
        self.count += count
        return self.count - count

    def _block(self, k: int, stage: Stage) -> Block:
        row = {number: position for position, number in enumerate(stage.span.numbers)}
        products: list[Product] = []
        T, self._leaned = self._with_leaned_rows(stage.span.T, row)
        for fact in stage.facts:
            add = self._add_fact if isinstance(fact, Fact) else self._add_matrix
            products += add(fact, row)  # type: ignore[arg-type]
        for sign, cut in ((ONE, k), (-ONE, k + 1)):
            if cut < len(self.chain.stages):
                after = self.chain.stages[cut]
                rows, twice = [(row[a], row[b]) for a, b in after.basis[: after.carried]], 2 * sign
                for unknown, (i, j) in enumerate(_triangle(after.carried), self.potentials[cut]):
                    products.append((unknown, sign if i == j else twice, *rows[i], *rows[j]))
        return Block.of(T, products)

    def _with_leaned_rows(
        self, T: fmpq_mat, row: dict[int, int]
    ) -> tuple[fmpq_mat, dict[int, int]]:
        """T with a row for the w of each visit that has a slope, and where each of those is."""
        rows, places = [T], dict[int, int]()
        for number, (oracle, y, u, *_) in enumerate(self.run.visits if self._slopes else ()):
            if oracle in self._slopes and y in row and u in row:
                places[number] = T.nrows() + len(places)
                rows.append(row_of(T, row[u]) - row_of(T, row[y]) * self._slopes[oracle])
        return stack(*rows) if places else T, places

    def _add_linear(self, unknown: int, form: Form) -> None:
        if form.constant:
            self._cost[unknown] = form.constant
        for scalar, weight in form.values.items():
            if weight:
                self._balances.setdefault(scalar, {})[unknown] = weight

    def _add_form(self, unknown: int, form: Form, row: dict[int, int]) -> list[Product]:
        self._add_linear(unknown, form)
        for scalar in form.values.keys() & self.shifts.keys():
            y, half = self.shifts[scalar]
            form += square(signal(y), form.values[scalar] * half)
        entries = form.gram.items()
        return [
            (unknown, -c if i == j else -2 * c, row[i], 0, row[j], 0) for (_, i, j), c in entries
        ]

    def _add_fact(self, fact: Fact, row: dict[int, int]) -> list[Product]:
        if fact.form.is_zero():  # no example could satisfy it strictly
            return []
        self.multipliers[fact.name] = unknown = self._unknowns(1)
        if not fact.is_equality:
            self._nonnegative.append(unknown)
        if (pair := self._pairs.get(fact.name)) is None:
            return self._add_form(unknown, fact.form, row)
        self._add_linear(unknown, fact.form)
        p, q = self.run.visits[pair.p], self.run.visits[pair.q]
        w_p, w_q = self._leaned.get(pair.p, row[p.u]), self._leaned.get(pair.q, row[q.u])
        rows = (row[p.y], row[q.y]), (w_p, w_q), (row[q.y], 0), (w_q, 0)
        template = self._templates[pair.rule.oracle, pair.rule.name]
        return [(unknown, c, *rows[a], *rows[b]) for c, a, b in template]

    def _add_matrix(self, fact: MatrixFact, row: dict[int, int]) -> list[Product]:
        size, E = len(fact.entries), fact.entries
        first = self._unknowns(size * (size + 1) // 2)
        self.matrices[fact.name] = first, size
        products, own = [], []
        for unknown, (i, j) in enumerate(_triangle(size), first):
            products += self._add_form(unknown, E[i][i] if i == j else E[i][j] + E[j][i], row)
            own.append((unknown, fmpq(1 if i == j else 2), i + 1, 0, j + 1, 0))
        self._multiplier_blocks.append(
            Block.of(stack(zeros(fmpq_mat, 1, size), identity(size)), own)
        )
        return products

    def proof(self, x: Sequence[fmpq]) -> tuple[ChainProof, fmpq]:
        """And the bound that it would prove."""
        potentials = []
        for stage, first in zip(self.chain.stages[1:], self.potentials[1:], strict=True):
            carried = [
                signal(a) - (signal(b) if b else ORIGIN) for a, b in stage.basis[: stage.carried]
            ]
            potentials.append(Column(carried).quadratic(_symmetric(x, first, stage.carried)))
        multipliers = {name: x[unknown] for name, unknown in self.multipliers.items()}
        matrices = {name: _symmetric(x, *where) for name, where in self.matrices.items()}
        bound = sum((c * x[unknown] for unknown, c in self.sdp.cost.items()), start=ZERO)
        return ChainProof(self.chain.cuts, tuple(potentials), multipliers, matrices), bound


def _symmetric(x: Sequence[fmpq], first: int, size: int) -> fmpq_mat:
    M = fmpq_mat(size, size)
    for unknown, (i, j) in enumerate(_triangle(size), first):
        M[i, j] = M[j, i] = x[unknown]
    return M
