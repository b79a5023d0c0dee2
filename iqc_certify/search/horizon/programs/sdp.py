"""The links of a chain as a semidefinite program, and its solution as a proof.

The unknowns are the multipliers, the entries of each V and any free shares. Each condition has a
block for each kind of its signals, and an equation for each function value.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.core.exact import ONE, ZERO, binary, identity, stack, zeros
from iqc_certify.core.forms import Column, Form
from iqc_certify.core.horizon.programs.chain import Link, LinkChain, LinkProof, LyapunovChain
from iqc_certify.core.horizon.programs.stage import NEXT
from iqc_certify.core.kernel import MatrixFact
from iqc_certify.core.lmi.conditions import Condition
from iqc_certify.core.programs.signals import part_name
from iqc_certify.sdp.solvers import Array
from iqc_certify.sdp.sparse.duals import Forced
from iqc_certify.sdp.sparse.faces import restricted
from iqc_certify.sdp.sparse.program import UNIT, Block, Linear, Product, Sdp

SHARE = "share"
Slot = tuple[Hashable, int, int]  # an unknown of V, or a multiplier; and the entry of a matrix
Coordinate = tuple[str, str]  # the name of a condition, and that of a signal


def _triangle(size: int) -> Iterator[tuple[int, int]]:
    """By columns, as a condition lists the entries of a matrix multiplier."""
    return ((a, b) for b in range(size) for a in range(b + 1))


def row_name(fact: MatrixFact, row: int) -> str:
    return f"{fact.label}, row {row}"


class Piece(NamedTuple):
    """A block, with the positions of a `Pattern`'s slots in the place of unknowns."""

    T: fmpq_mat
    products: list[Product]
    coordinates: list[Coordinate]


class Pattern:
    """What one link adds to the program. The steps that are alike have one."""

    def __init__(self, link: Link) -> None:
        self.slots: dict[Slot, int] = {}
        self.pieces: list[Piece] = []
        self.equations: list[Linear] = []
        self.cost: Linear = {}
        self.signed: set[int] = set()
        self.multipliers: dict[str, dict[Hashable, int]] = {}
        for condition in link.conditions:
            self._add(condition)

    def _slot(self, name: Hashable, a: int = 0, b: int = 0) -> int:
        return self.slots.setdefault((name, a, b), len(self.slots))

    def _forms(self, condition: Condition) -> Iterator[tuple[int, fmpq, Form]]:
        """Each scalar unknown, with the form that it multiplies in the remainder."""
        for unknown, acts_on, weight, rate in condition.terms:
            if isinstance(acts_on, Form):
                yield self._slot(unknown), weight + rate, acts_on
        if condition.measured is not None:
            yield self._slot(SHARE), -ONE, condition.measured
        own = self.multipliers[condition.name] = {}
        entries = [[use.fact for use in uses] for uses in condition.entries]
        for fact in (*condition.facts, *(fact for facts in entries for fact in facts)):
            # All cases pay for a constant at one price, so that the drift is linear.
            slot = own[fact.name] = self._slot((fact.name, fact.form.constant or condition.name))
            if fact.form.constant:
                self.cost[slot] = fact.form.constant
            yield slot, -ONE, fact.form
        self.signed.update(own[fact.name] for fact in condition.facts if not fact.is_equality)
        for matrix, facts in zip(condition.matrix_facts, entries, strict=True):
            size = len(matrix.entries)
            products: list[Product] = [
                (own[entry.name], fmpq(1 if a == b else 2), a + 1, 0, b + 1, 0)
                for entry, (a, b) in zip(facts, _triangle(size), strict=True)
            ]
            T = stack(zeros(fmpq_mat, 1, size), identity(size))
            self.pieces.append(
                Piece(T, products, [(condition.name, row_name(matrix, a)) for a in range(size)])
            )

    def _add(self, condition: Condition) -> None:
        # By block: its products, on rows that are given by their weights on the signals.
        rows: dict[int, dict[tuple[tuple[int, fmpq], ...], int]] = {}
        products: dict[int, list[Product]] = {}

        def add(block: int, slot: int, c: fmpq, *sides: tuple[tuple[int, fmpq], ...]) -> None:
            if c and all(sides):
                own = rows.setdefault(block, {(): 0})
                a, b = (own.setdefault(side, len(own)) for side in sides)
                products.setdefault(block, []).append((slot, c, a, 0, b, 0))

        balances: dict[int, Linear] = {}
        for slot, factor, form in self._forms(condition):
            for (block, i, j), c in form.gram.items():
                add(block, slot, factor * (c if i == j else 2 * c), ((i, ONE),), ((j, ONE),))
            for value, c in form.values.items():
                balance = balances.setdefault(value, {})
                balance[slot] = balance.get(slot, ZERO) + factor * c
        for unknown, acts_on, weight, rate in condition.terms:
            for block, numbers, T in acts_on.coordinates if isinstance(acts_on, Column) else ():
                sides = [
                    tuple((i, c) for i, c in zip(numbers, line, strict=True) if c)
                    for line in T.tolist()
                ]
                for a, b in combinations_with_replacement(range(len(sides)), 2):
                    c = (weight + rate) * (1 if a == b else 2)
                    add(block, self._slot(unknown, a, b), c, sides[a], sides[b])
        self.equations += [{j: c for j, c in balance.items() if c} for balance in balances.values()]
        for block, own in rows.items():
            numbers = sorted({i for side in own for i, _ in side})
            T = fmpq_mat([[dict(side).get(i, ZERO) for i in numbers] for side in own])
            coordinates = [(condition.name, condition.basis.signals[i]) for i in numbers]
            self.pieces.append(Piece(T, products[block], coordinates))


class ChainSdp:
    """Of the first `count` links, as if the run ended there."""

    def __init__(self, chain: LinkChain, count: int, patterns: dict[int, Pattern]) -> None:
        """`patterns` keeps those that have been made, by the identity of their link."""
        self.chain, self.links, self.shares = chain, chain.links[:count], chain.shares(count)
        self.numbers: dict[tuple[int, Slot], int] = {}  # of the unknowns, by link and slot
        self.owners: list[tuple[int, list[Coordinate]]] = []  # of each block: its link
        for link in self.links:
            if id(link) not in patterns:
                patterns[id(link)] = Pattern(link)
        self.patterns = [patterns[id(link)] for link in self.links]
        cost, equations, signed, blocks = Linear(), list[Linear](), list[int](), list[Block]()
        for k, pattern in enumerate(self.patterns):
            unknown, scale = zip(*(self._unknown(k, slot) for slot in pattern.slots), strict=True)
            cost |= {unknown[slot]: c for slot, c in pattern.cost.items()}
            signed += [unknown[slot] for slot in sorted(pattern.signed)]
            for balance in pattern.equations:
                equations.append({unknown[j]: c * scale[j] for j, c in balance.items() if scale[j]})
            for T, products, coordinates in pattern.pieces:
                own = [
                    (unknown[j], c if scale[j] is ONE else c * scale[j], a, 0, b, 0)
                    for j, c, a, _, b, _ in products
                    if scale[j] is ONE or scale[j]
                ]
                blocks.append(Block.of(T, own))
                self.owners.append((k, coordinates))
        self._balances = list(filter(None, equations))
        self._free_shares = [j for (_, (name, *_)), j in self.numbers.items() if name == SHARE]
        total = {UNIT: -ONE, **dict.fromkeys(self._free_shares, ONE)}
        equations = [*self._balances, total] if self._free_shares else self._balances
        signed += self._free_shares
        origins = list(range(len(equations)))
        self.sdp = Sdp(len(self.numbers) + 1, cost, equations, signed, blocks, origins)

    def _unknown(self, k: int, slot: Slot) -> tuple[int, fmpq]:
        """The slot stands for this unknown, times this number."""
        name, a, b = slot
        if name == SHARE and self.shares is not None:
            return UNIT, self.shares[k]
        if isinstance(name, str) and name.startswith(NEXT):
            if k + 1 == len(self.links):
                return UNIT, ZERO
            k, slot = k + 1, (name.removeprefix(NEXT), a, b)
        return self.numbers.setdefault((k, slot), len(self.numbers) + 1), ONE

    @cached_property
    def face(self) -> Sdp:
        """If nothing bounds the distance to x*, a proof cannot change when all iterates move."""
        question, moves = self.chain.question, dict[str, fmpq]()
        has_distance = any(reading.kind == "error" for reading in question.start.readings)
        if (
            has_distance
            or sum((kind.least_growth() or ZERO for kind in question.classes), ZERO) > 0
        ):
            return self.sdp
        for state, line in zip(question.program.states, question.views.rest.tolist(), strict=False):
            moves |= {
                part_name(f"{state}[k]", "", False, local): line[0] for local in (False, True)
            }
        lines = ([moves.get(name, ZERO) for _, name in names] for _, names in self.owners)
        directions = {block: [line] for block, line in enumerate(lines) if any(line)}
        rows = (
            row
            for b, (line,) in directions.items()
            for row in self.sdp.blocks[b].annihilating(line)
        )
        changed = {unknown for row in rows for unknown in row}.intersection(self.sdp.nonnegative)
        return restricted(self.sdp, Forced(changed, directions), ())

    def exact(self, floats: Array) -> list[fmpq] | None:
        """Nearby unknowns that cancel the function values. No multiplier falls, so none turns
        negative: each value has a fact of either sign between its point and the solution."""
        signed = set(self.sdp.nonnegative)
        x = [binary(max(c, 0.0) if j in signed else c) for j, c in enumerate(floats.tolist())]
        x[UNIT] = ONE
        if shares := self._free_shares:
            x[max(shares, key=x.__getitem__)] += 1 - sum(x[j] for j in shares)
        counts = Counter(j for equation in self.sdp.equations for j in equation)
        for balance in self._balances:
            if left := sum((c * x[j] for j, c in balance.items()), ZERO):
                own = (
                    j for j, c in balance.items() if j in signed and counts[j] == 1 and c * left < 0
                )
                if (j := next(own, None)) is None:
                    return None
                x[j] -= left / balance[j]
        return x

    def proof(self, x: Sequence[fmpq]) -> tuple[LyapunovChain, fmpq]:
        """And the bound that it would prove."""

        def value(k: int, name: Hashable, a: int = 0, b: int = 0) -> fmpq:
            number = self.numbers.get((k, (name, min(a, b), max(a, b))))
            return ZERO if number is None else x[number]

        links = []
        for k, (link, pattern) in enumerate(zip(self.links, self.patterns, strict=True)):
            slots = list(pattern.slots)
            matrices = {
                name: fmpq_mat([[value(k, name, a, b) for b in range(size)] for a in range(size)])
                for name, size in link.matrices.items()
            }
            multipliers = {
                condition: {fact: value(k, *slots[slot]) for fact, slot in own.items()}
                for condition, own in pattern.multipliers.items()
            }
            share = value(k, SHARE) if self.shares is None else self.shares[k]
            weights = tuple(value(k, name) for name in link.weights)
            links.append(LinkProof(share, matrices, weights, multipliers))  # type: ignore[arg-type]
        bound = sum((c * x[unknown] for unknown, c in self.sdp.cost.items()), start=ZERO)
        return LyapunovChain(self.chain.history, tuple(links)), bound
