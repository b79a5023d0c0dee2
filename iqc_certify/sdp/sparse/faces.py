"""Facial reduction: from a program with no strictly feasible point to one that has.

Rounding needs a margin. If every feasible block maps a direction to zero, that is imposed by
equations, and the block loses a row and a column. Such directions are sought in three ways, from
the surest to the least sure. A wrong guess only narrows the program, so it cannot make a false
proof.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from iqc_certify.core.exact import ZERO, binary, echelon, simplest_between, stack
from iqc_certify.sdp.solvers import Array
from iqc_certify.sdp.sparse.conic import solve
from iqc_certify.sdp.sparse.elimination import Elimination
from iqc_certify.sdp.sparse.layout import Scaled, balanced
from iqc_certify.sdp.sparse.program import UNIT, Sdp

MAX_ROUNDS = 40
FORCED = 1e-4  # a weight of the linear program above this shows that its entry is zero
MARGIN = 2e-8  # from which the solver's margin is more than its error
# Eigenvalues of the dual that are noise end somewhere in this range, relative to the largest.
NOISE, SIGNAL = 1e-6, 1e-1
ROUNDING = 2e-3  # how far an entry of a direction may be moved, to make it a simple fraction


class Forced(NamedTuple):
    """What is zero at every feasible point."""

    unknowns: set[int]
    directions: Mapping[int, Sequence[Sequence[fmpq]]]  # by block

    def __bool__(self) -> bool:
        return bool(self.unknowns or self.directions)


def reduced(sdp: Sdp, first_to_go: Sequence[Sequence[int]] = (), needed: int = UNIT) -> Sdp | None:
    """The face on which a margin is expected; None if the unknown that is `needed` is zero there.

    Where a block can lose one coordinate or another, it loses those `first_to_go`.
    """
    for _ in range(MAX_ROUNDS):
        sdp, elimination = _independent(sdp)
        if any(pivot == UNIT for pivot, _ in elimination.solved):
            return None
        if not (forced := _always_zero(sdp, elimination)):
            scaled = balanced(sdp)
            forced = _forced_by_diagonals(scaled) or _forced_by_cones(scaled)
        if forced.unknowns & {UNIT, needed}:
            return None
        if not forced:
            break
        sdp = _restricted(sdp, forced, first_to_go)
    return sdp


def _independent(sdp: Sdp) -> tuple[Sdp, Elimination]:
    elimination = Elimination(sdp.equations, [0.0] + [1.0] * (sdp.count - 1))
    equations = [sdp.equations[i] for i in elimination.independent]
    origins = [sdp.origins[i] for i in elimination.independent]
    return replace(sdp, equations=equations, origins=origins), elimination


def restricted(sdp: Sdp, forced: Forced, first_to_go: Sequence[Sequence[int]]) -> Sdp:
    """The face on which these are zero, for a caller that knows of them."""
    return _independent(_restricted(sdp, forced, first_to_go))[0] if forced else sdp


def _restricted(sdp: Sdp, forced: Forced, first_to_go: Sequence[Sequence[int]]) -> Sdp:
    sdp = sdp.with_zeros(forced.unknowns)
    equations, blocks = list(sdp.equations), list(sdp.blocks)
    for number, directions in forced.directions.items():
        block, first = blocks[number], first_to_go[number] if first_to_go else ()
        order = sorted(range(len(block.kept)), key=lambda i: block.kept[i] not in first)
        _, pivots = echelon(fmpq_mat([[direction[i] for i in order] for direction in directions]))
        equations += [row for direction in directions for row in block.annihilating(direction)]
        blocks[number] = block.without({order[pivot] for pivot in pivots})
    origins = sdp.origins + [-1] * (len(equations) - len(sdp.origins))
    return replace(sdp, equations=equations, blocks=blocks, origins=origins)


def _always_zero(sdp: Sdp, elimination: Elimination) -> Forced:
    """What vanishes at random solutions of the equations does so at all of them."""
    draw, points = random.Random(0), list[list[fmpq]]()

    def sample(number: int) -> list[fmpq]:
        if number == len(points):
            points.append(
                elimination.restore([fmpq(draw.getrandbits(20)) for _ in range(sdp.count)])
            )
        return points[number]

    directions = {}
    for number, block in enumerate(sdp.blocks):
        seen, size = fmpq_mat(0, len(block.kept)), len(block.kept)
        for count in range(size + 1):
            before = seen.nrows()
            seen, pivots = echelon(stack(seen, block.at(sample(count))))
            if len(pivots) in (before, size):
                break
        if len(pivots) < size:
            directions[number] = [
                _null_vector(seen, pivots, i) for i in range(size) if i not in pivots
            ]
    return Forced({j for j in sdp.nonnegative if not sample(0)[j]}, directions)


def _null_vector(reduced_rows: fmpq_mat, pivots: list[int], free: int) -> list[fmpq]:
    vector = [fmpq(int(i == free)) for i in range(reduced_rows.ncols())]
    for row, pivot in enumerate(pivots):
        vector[pivot] = -reduced_rows[row, free]
    return vector


def _forced_by_diagonals(scaled: Scaled) -> Forced:
    """A positive combination of diagonal entries and multipliers may vanish identically."""
    from scipy.optimize import linprog

    layout = scaled.layout
    rows = np.flatnonzero(layout.identity)
    unit = sparse.eye_array(1, len(scaled.unknowns))
    G = scaled.G.tocsr()
    M = sparse.vstack([G[: layout.zeros], G[rows], unit]).T
    bounds = [(None, None)] * layout.zeros + [(0, 1)] * (len(rows) + 1)
    cost = np.concatenate([np.zeros(layout.zeros), -np.ones(len(rows) + 1)])
    tight = {"primal_feasibility_tolerance": 1e-10}
    found = linprog(cost, A_eq=M, b_eq=np.zeros(M.shape[0]), bounds=bounds, options=tight).x
    if found is None:
        return Forced(set(), {})
    weights = np.zeros(len(layout.identity))
    weights[rows] = found[layout.zeros : -1]
    unknowns = _unknowns_above(scaled, weights, FORCED) | ({UNIT} if found[-1] > FORCED else set())
    directions: dict[int, list[list[fmpq]]] = {}
    for which, matrices in layout.unpacked(weights):
        size = matrices.shape[1]
        for position, i, _ in zip(*np.nonzero(matrices > FORCED), strict=True):
            directions.setdefault(which[position], []).append(
                [fmpq(int(j == i)) for j in range(size)]
            )
    return Forced(unknowns, directions)


def _unknowns_above(scaled: Scaled, weights: Array, threshold: float) -> set[int]:
    layout = scaled.layout
    own = weights[layout.zeros : layout.scalars]
    return {j for j, weight in zip(layout.sdp.nonnegative, own, strict=True) if weight > threshold}


def _forced_by_cones(scaled: Scaled) -> Forced:
    """If the best margin is zero, its dual is orthogonal to every feasible point."""
    layout, G = scaled.layout, scaled.G
    e, count = layout.identity, len(scaled.unknowns)
    if not e.any():
        return Forced(set(), {})
    rows = sparse.block_array([[(e @ G)[None, :], None], [G, -e[:, None]]], format="csc")
    offset, cost = np.zeros(len(e) + 1), np.zeros(count + 1)
    offset[0], cost[-1] = -e @ e, -1
    answer = solve(cost, rows, offset, layout.zeros + 1, layout.cone, 1e-12)
    if answer is None or answer.x[-1] > MARGIN:
        return Forced(set(), {})
    z = answer.z[1:]
    spectra = [(which, *np.linalg.eigh(Z)) for which, Z in layout.unpacked(z)]
    every = np.concatenate([z[layout.zeros : layout.scalars], *(v.ravel() for _, v, _ in spectra)])
    threshold = _widest_gap(every)
    directions = {}
    for (which, values, vectors), sizes in zip(spectra, scaled.frames, strict=True):
        for b, own, V, size in zip(which, values, vectors, sizes, strict=True):
            if own[-1] > threshold:
                directions[b] = _simple_basis(V[:, own > threshold].T, size)
    return Forced(_unknowns_above(scaled, z, threshold), directions)


def _widest_gap(values: Array) -> float:
    """The level that best separates the large values from the noise."""
    logs = np.log(np.clip(np.sort(values) / values.max(), NOISE, 1))
    logs = np.concatenate([[np.log(NOISE)], logs])
    gaps = np.where(logs[:-1] < np.log(SIGNAL), np.diff(logs), 0)
    return float(values.max() * np.exp(logs[gaps.argmax()] + gaps.max() / 2))


def _simple_basis(rows: Array, sizes: Array) -> list[list[fmpq]]:
    """Simple rational vectors near the span of these scaled ones."""
    from scipy.linalg import qr

    pivots = qr(rows, mode="r", pivoting=True)[1][: len(rows)]
    basis = []
    for row, pivot in zip(np.linalg.solve(rows[:, pivots], rows), pivots, strict=True):
        units = sizes / sizes[pivot]
        basis.append(
            [_simplest(x * unit, ROUNDING * unit) for x, unit in zip(row, units, strict=True)]
        )
    return basis


def _simplest(value: float, error: float) -> fmpq:
    if abs(value) <= error:
        return ZERO
    found = simplest_between(binary(abs(value) - error), binary(abs(value) + error))
    return found if value > 0 else -found
