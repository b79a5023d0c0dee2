"""An exact LMI laid out as one cone constraint: (base - t slope) x is in the cone.

x stacks the unknowns. The driver maximizes t, which is the gap 1 - rho2 unless said otherwise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat, nmod_mat
from numpy.typing import NDArray

from iqc_certify.core.exact import LARGE, ZERO, identity, null_space, submatrix
from iqc_certify.core.forms import Column, Form, weighted_sum
from iqc_certify.core.lmi.conditions import Condition, Lmi
from iqc_certify.sdp.solvers import Array, Cone, packing

Exact: TypeAlias = Any  # a NumPy array of FLINT rationals
PRIME = 2**61 - 1


def exact_array(values: Sequence[Any]) -> Exact:
    return np.fromiter(values, dtype=object, count=len(values))


def as_flint(array: Exact) -> fmpq_mat:
    return fmpq_mat(array.shape[0], array.shape[1], array.ravel().tolist())


def as_array(M: fmpq_mat) -> Array:
    return np.array(M.entries(), dtype=float).reshape(M.nrows(), M.ncols())


@dataclass(frozen=True)
class Pencil:
    lmi: Lmi
    columns: dict[str, int]  # where each unknown starts in x; a matrix is packed
    data: Exact  # (base, slope) x rows x unknowns. Off-diagonal entries are not weighted.
    cone: Cone
    drift: Exact  # the drift is this row times x
    embedding: fmpq_mat | None = None  # if set, `data` acts on z, and x = embedding z

    def values(self, x: Sequence[fmpq]) -> dict[str, fmpq | fmpq_mat]:
        """x by the names of the unknowns."""
        values: dict[str, fmpq | fmpq_mat] = {}
        for name, start in self.columns.items():
            size = self.lmi.matrices.get(name)
            if size is None:
                values[name] = x[start]
            else:
                values[name] = fmpq_mat(
                    size, size, [x[start + i] for i in packing(size).positions.ravel().tolist()]
                )
        return values

    def blocks(self) -> Iterator[tuple[int, slice]]:
        """The size and the rows of each semidefinite block."""
        start = self.cone.scalars
        for size in self.cone.blocks:
            yield size, slice(start, start + size * (size + 1) // 2)
            start += size * (size + 1) // 2

    def restricted(self, basis: fmpq_mat) -> "Pencil":
        """The pencil on the unknowns z, where the present ones are basis z."""
        data = np.stack([exact_array((as_flint(part) * basis).entries()) for part in self.data])
        embedding = basis if self.embedding is None else self.embedding * basis
        return replace(self, data=data.reshape(2, -1, basis.ncols()), embedding=embedding)

    def without_redundancy(self) -> "Pencil":
        """Drop unknowns that change nothing, and directions in which a block is always zero."""
        width = self.data.shape[2]
        scalars = np.flatnonzero(self.data[:, : self.cone.scalars].astype(bool).any(axis=(0, 2)))
        singles, sizes = [scalars], []
        blocks: list[Any] = []
        for size, rows in self.blocks():
            matrices = self.data[:, rows][:, packing(size).positions]
            pivots = _independent(as_flint(matrices.transpose(0, 3, 1, 2).reshape(-1, size)))
            kept = rows.start + principal_rows(size, tuple(pivots))
            (singles if len(pivots) <= 1 else blocks).append(kept)
            if len(pivots) > 1:
                sizes.append(len(pivots))
        cone = Cone(sum(map(len, singles)), tuple(sizes))
        data = self.data[:, np.concatenate(singles + blocks)]
        # The combination of unknowns that has no effect may vary with t, so take a generic t.
        pivots = _independent(as_flint(data[0]) - fmpq(314159, 1000003) * as_flint(data[1]))
        if len(pivots) == width:
            return replace(self, data=data, cone=cone)
        whole = identity(width) if self.embedding is None else self.embedding
        embedding = submatrix(whole, range(whole.nrows()), pivots)
        return replace(self, data=data[:, :, pivots], cone=cone, embedding=embedding)

    def forced_rows(self) -> list[int]:
        """The entries that must vanish, as the diagonal entry in their row always does."""
        is_used, forced = self.data.astype(bool).any(axis=(0, 2)), []
        for size, rows in self.blocks():
            positions = rows.start + packing(size).positions
            forced += [i for a in range(size) if not is_used[positions[a, a]] for i in positions[a]]
        return [int(i) for i in forced if is_used[i]]

    def face_at(self, t: fmpq) -> "Pencil | None":
        """The pencil at one t, on the unknowns with which the forced rows vanish, if any do."""
        fixed = np.stack([self.data[0] - t * self.data[1], ZERO * self.data[1]])
        basis = null_space(as_flint(fixed[0, self.forced_rows()])).transpose()
        if not basis.ncols():
            return None
        return replace(self, data=fixed).restricted(basis).without_redundancy()

    def with_floor(self, floor: fmpq) -> "Pencil":
        """Also require drift <= floor x gap."""
        return self._with_row(self.data, -self.drift, -floor * self._unit_row())

    def floor_at(self, gap: fmpq) -> "Pencil":
        """The pencil at one gap, whose parameter t is minus a bound on the floor."""
        fixed = np.stack([self.data[0] - gap * self.data[1], ZERO * self.data[1]])
        return self._with_row(fixed, -self.drift, gap * self._unit_row())

    def _unit_row(self) -> Exact:
        return exact_array([fmpq(i == self.columns[self.lmi.unit]) for i in range(len(self.drift))])

    def _with_row(self, data: Exact, base: Exact, slope: Exact) -> "Pencil":
        row = np.stack([base, slope])
        if self.embedding is not None:
            row = exact_array((as_flint(row) * self.embedding).entries()).reshape(2, -1)
        data = np.concatenate([row[:, None], data], axis=1)
        return replace(self, data=data, cone=self.cone._replace(scalars=self.cone.scalars + 1))


def _independent(M: fmpq_mat) -> list[int]:
    """The columns that do not depend on those before them.

    Modulo a prime the entries stay short. If it divides a minor, a search only loses a direction.
    """
    reduced, rank = nmod_mat(M.numer_denom()[0], PRIME).rref()
    columns = iter(range(M.ncols()))
    return [next(j for j in columns if reduced[i, j] != 0) for i in range(rank)]


def row_count(lmi: Lmi) -> int:
    """About how many rows its pencil has, without assembling it."""
    sizes = (size for condition in lmi.conditions for size in condition.basis.block_sizes)
    return sum(size * (size + 1) // 2 for size in sizes) + len(lmi.scalars)


def assemble(lmi: Lmi) -> Pencil:
    columns, width = {}, 0
    for name in (*lmi.matrices, *lmi.scalars):
        size = lmi.matrices.get(name, 1)
        columns[name] = width
        width += size * (size + 1) // 2
    signs = [(lmi.unit, fmpq(1), ZERO)]
    drift = np.full(width, ZERO)
    for use in (use for condition in lmi.conditions for use in condition.uses):
        if not use.fact.is_equality:
            signs.append((use.unknown, use.weight, use.rate))
        if use.fact.form.constant:
            drift[columns[use.unknown]] = use.weight * use.fact.form.constant
    sign_rows: Exact = np.full((2, len(signs), width), ZERO)
    for index, (unknown, weight, rate) in enumerate(signs):
        sign_rows[:, index, columns[unknown]] = weight + rate, rate

    scalars, sizes = [sign_rows], []
    blocks: list[Exact] = []
    for condition in lmi.conditions:
        size = len(condition.basis.signals)
        rows = _condition_rows(condition, columns, width)
        used = rows.astype(bool).any(axis=(0, 2))
        triangle = size * (size + 1) // 2
        scalars.append(rows[:, triangle:][:, used[triangle:]])
        for group in _connected_signals(size, used[:triangle].tobytes()):
            (scalars if len(group) == 1 else blocks).append(rows[:, principal_rows(size, group)])
            if len(group) > 1:
                sizes.append(len(group))
        for fact, entries in zip(condition.matrix_facts, condition.entries, strict=True):
            multiplier: Exact = np.full((2, len(entries), width), ZERO)
            for index, use in enumerate(entries):
                multiplier[0, index, columns[use.unknown]] = fmpq(1)
            blocks.append(multiplier)
            sizes.append(len(fact.entries))
    cone = Cone(sum(rows.shape[1] for rows in scalars), tuple(sizes))
    return Pencil(lmi, columns, np.concatenate(scalars + blocks, axis=1), cone, drift)


@lru_cache(maxsize=1024)
def principal_rows(size: int, group: tuple[int, ...]) -> NDArray[np.intp]:
    """The packed positions of the principal submatrix on `group`."""
    indices, small = np.array(group, dtype=np.intp), packing(len(group))
    return packing(size).positions[indices[small.rows], indices[small.columns]]


@lru_cache(maxsize=1024)
def _connected_signals(size: int, used: bytes) -> list[tuple[int, ...]]:
    """The diagonal blocks of a matrix with these packed entries in use."""
    linked = np.frombuffer(used, dtype=bool)[packing(size).positions]
    for _ in range(size.bit_length()):
        linked = linked | (linked @ linked)
    groups = (tuple(np.flatnonzero(line).tolist()) for line in linked)
    return [group for group in dict.fromkeys(groups) if group]


def _condition_rows(condition: Condition, columns: dict[str, int], width: int) -> Exact:
    """The packed remainder, then the multipliers of the closing facts, as linear functions of x."""
    size = len(condition.basis.signals)
    triangle = size * (size + 1) // 2
    rows = np.full((2, triangle + len(condition.closing), width), ZERO)

    congruences: dict[tuple[int, str, tuple[int, ...]], list[tuple[fmpq, fmpq_mat]]] = {}
    for name, acts_on, weight, rate in condition.terms:
        if isinstance(acts_on, Column):
            for (layer, factor), part in product(_layers(weight, rate), acts_on.coordinates):
                key = layer, name, tuple(part.numbers)
                congruences.setdefault(key, []).append((factor, part.T))
    filled = set()
    for (layer, name, numbers), terms in congruences.items():
        block, start = _congruences(terms), columns[name]
        where = layer, principal_rows(size, numbers), slice(start, start + block.shape[1])
        rows[where] = rows[where] + block if (layer, name) in filled else block
        filled.add((layer, name))

    summands: dict[tuple[int, int], list[tuple[fmpq, Form]]] = {}
    for name, form, weight, rate in condition.scalar_terms:
        for layer, factor in _layers(weight, rate):
            summands.setdefault((layer, columns[name]), []).append((factor, form))
    for (layer, column), parts in summands.items():
        line = [ZERO] * rows.shape[1]
        for factor, form in list(parts):
            for value, weight in form.values.items():
                closing = condition.closing[value].form
                multiplier = factor * weight / closing.weight(value)
                line[triangle + value] += multiplier
                parts.append((-multiplier, closing))
        for (_, i, j), entry in weighted_sum(parts).gram.items():
            line[j * (j + 1) // 2 + i] = entry
        rows[layer, :, column] = exact_array(line)
    return rows


def _layers(weight: fmpq, rate: fmpq) -> list[tuple[int, fmpq]]:
    """The factor weight + rate rho2, with rho2 = 1 - t, in the base (0) and in the slope (1)."""
    return [(layer, factor) for layer, factor in enumerate((weight + rate, rate)) if factor]


def _congruences(terms: list[tuple[fmpq, fmpq_mat]]) -> Exact:
    """The map from a packed P to the packed sum of weight T'PT."""
    order, size = terms[0][1].nrows(), terms[0][1].ncols()
    flat = fmpq_mat([T.entries() for _, T in terms])
    weighted = fmpq_mat([(weight * T).entries() for weight, T in terms])
    # The sums of weight T[a, i] T[b, j].
    if order <= LARGE:
        products = exact_array((flat.transpose() * weighted).entries())
    else:  # a large T mostly shifts the state, and has few entries
        used = [i for i, column in enumerate(flat.transpose().tolist()) if any(column)]
        flat, weighted = (submatrix(M, range(len(terms)), used) for M in (flat, weighted))
        products = np.full((order * size) ** 2, ZERO)
        places = np.add.outer(np.multiply(used, order * size), used).ravel()
        products[places] = exact_array((flat.transpose() * weighted).entries())
    direct, mirrored, off_diagonal = _product_positions(order, size)
    result = products[direct]
    result[:, off_diagonal] += products[mirrored]
    return result


@lru_cache(maxsize=64)
def _product_positions(order: int, size: int) -> tuple[NDArray[np.intp], ...]:
    i, j = packing(size).rows[:, None], packing(size).columns[:, None]
    a, b = packing(order).rows, packing(order).columns
    off_diagonal = np.flatnonzero(a != b)

    def position(a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.intp]:
        return (a * size + i) * order * size + b * size + j

    return position(a, b), position(b, a)[:, off_diagonal], off_diagonal
