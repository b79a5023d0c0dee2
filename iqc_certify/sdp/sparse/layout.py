"""A program in floats: G x lies in {0} x nonnegative numbers x semidefinite matrices."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq_mat
from scipy import sparse

from iqc_certify.sdp.solvers import Array, Cone, cone_identity, packing
from iqc_certify.sdp.sparse.program import UNIT, Linear, Sdp

CHUNK = 2_000_000  # entries of the products that are formed at once
CANCELLED = 1e-13  # a sum this small beside its terms is zero


class Sizes(NamedTuple):
    """Typical magnitudes in the dual solution, by which the program is scaled."""

    blocks: Sequence[Array]  # W for each block, with W W' near the dual; or the diagonal of W
    equations: Array  # of their multipliers; zero where that is not known


def floats(M: fmpq_mat) -> Array:
    return np.array([*map(float, M.entries())]).reshape(M.nrows(), M.ncols())


def _rows(linears: Sequence[Linear], count: int) -> Any:
    data = [float(c) for linear in linears for c in linear.values()]
    starts = np.cumsum([0, *map(len, linears)])
    return sparse.csr_array((data, list(chain(*linears)), starts), shape=(len(linears), count))


class Layout:
    """The rows of G: the equations, the nonnegative unknowns, and then each block, packed."""

    def __init__(self, sdp: Sdp, clean: bool = False) -> None:
        """With `clean`, an entry that cancels up to rounding is an exact zero."""
        self.sdp = sdp
        self.sizes = np.array([len(block.kept) for block in sdp.blocks], dtype=int)
        self.cone = Cone(len(sdp.nonnegative), tuple(int(size) for size in self.sizes if size))
        self.zeros = len(sdp.equations)
        self.scalars = self.zeros + len(sdp.nonnegative)  # the rows before the blocks
        self.starts = self.scalars + np.cumsum([0, *(self.sizes * (self.sizes + 1) // 2)])
        self.identity = np.concatenate([np.zeros(self.zeros), cone_identity(self.cone)])
        self.cost = np.zeros(sdp.count)
        self.cost[list(sdp.cost)] = list(map(float, sdp.cost.values()))
        self.G = self._matrix(clean)

    def _matrix(self, clean: bool) -> Any:
        """The rows of the nonnegative unknowns are left empty: they depend on the scaling."""
        equations = _rows(self.sdp.equations, self.sdp.count).tocoo()
        parts = [(equations.data, equations.row, equations.col), *self._block_entries()]
        data, rows, columns = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        shape = (self.starts[-1], self.sdp.count)
        G = sparse.csr_array((data, (rows, columns)), shape=shape)
        if clean:
            G.data[
                abs(G.data)
                <= CANCELLED * sparse.csr_array((abs(data), (rows, columns)), shape=shape).data
            ] = 0
        G.eliminate_zeros()
        return G

    def _block_entries(self) -> Iterator[tuple[Array, Any, Any]]:
        """All blocks are padded to one size; a smaller block is the start of a packed one."""
        blocks, widest = self.sdp.blocks, max(self.sizes, default=0)
        products = [product for block in blocks for product in block.products]
        if not products or not widest:
            return
        firsts = np.cumsum([0, *(block.T.nrows() for block in blocks)])
        T = np.zeros((firsts[-1], widest))
        for block, first, size in zip(blocks, firsts, self.sizes, strict=False):
            T[first : first + block.T.nrows(), :size] = floats(block.T)
        owners = np.repeat(np.arange(len(blocks)), [len(block.products) for block in blocks])
        unknowns, coefficients, *indices = zip(*products, strict=True)
        a, b, c, d = np.array(indices) + firsts[owners]
        left = (T[a] - T[b]) * np.array(list(map(float, coefficients)))[:, None]
        right, columns = T[c] - T[d], np.array(unknowns)
        i, j, weights, _ = packing(widest)
        step = max(1, CHUNK // len(i))
        for start in range(0, len(products), step):
            u, v = left[start : start + step], right[start : start + step]
            packed = (u[:, i] * v[:, j] + u[:, j] * v[:, i]) * (weights / 2)
            which, entry = np.nonzero(packed)
            rows = self.starts[owners[start + which]] + entry
            yield packed[which, entry], rows, columns[start + which]

    @cached_property
    def groups(self) -> list[tuple[int, Any, Any]]:
        """Each size of block, the blocks of that size, and the rows of each."""
        found = []
        for size in sorted(set(self.cone.blocks)):
            which = np.flatnonzero(self.sizes == size)
            found.append(
                (size, which, self.starts[which, None] + np.arange(size * (size + 1) // 2))
            )
        return found

    def unpacked(self, vector: Array) -> Iterator[tuple[Any, Array]]:
        """The blocks of each size, and their matrices in the vector."""
        for size, which, rows in self.groups:
            yield which, (vector[rows] / packing(size).weights)[:, packing(size).positions]

    def congruence(self, scalars: Array, matrices: Sequence[Array]) -> Any:
        """The map that scales the first rows, and takes each block S to W' S W.

        `matrices` has a stack of W, or of their diagonals, for each size of block.
        """
        first: Any = np.arange(self.scalars)
        data, rows, columns = [scalars], [first], [first]
        for (size, _, own), W in zip(self.groups, matrices, strict=True):
            i, j, weights, _ = packing(size)
            if W.ndim == 2:
                parts = W[:, i] * W[:, j], own, own
            else:
                Wi, Wj = W[:, i], W[:, j]
                M = Wi[:, :, i] * Wj[:, :, j] + Wj[:, :, i] * Wi[:, :, j]
                M *= weights[:, None] * weights / 2
                parts = np.broadcast_arrays(M, own[:, None, :], own[:, :, None])  # type: ignore[assignment]
            for every, part in zip((data, rows, columns), parts, strict=True):
                every.append(part.ravel())
        entries = np.concatenate(data), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(entries, shape=(self.starts[-1],) * 2)

    def coordinates(self) -> tuple[Any, Any]:
        """For each row, the two coordinates that it belongs to, in one numbering of them all.

        The first are the equations. A row with one coordinate only has -1 as its second.
        """
        first, second = np.full((2, self.starts[-1]), -1)
        first[: self.zeros] = np.arange(self.zeros)
        offsets = self.zeros + np.cumsum([0, *self.sizes])
        for size, which, rows in self.groups:
            first[rows] = offsets[which, None] + packing(size).rows
            second[rows] = offsets[which, None] + packing(size).columns
        return first, second


def balanced_sizes(layout: Layout) -> Sizes:
    """The sizes that bring all entries closest to 1, by least squares on their logarithms.

    They follow any change of units, and know nothing of growth or decay along a chain.
    """
    from scipy.sparse.linalg import splu

    G, priced = layout.G.tocoo(), np.flatnonzero(layout.cost)
    count = layout.zeros + int(layout.sizes.sum())
    columns, logs = (
        np.concatenate([G.col, priced]),
        np.log(abs(np.concatenate([G.data, layout.cost[priced]]))),
    )
    factors = [
        np.concatenate([side[G.row], np.full(len(priced), -1)]) for side in layout.coordinates()
    ]
    unknowns = np.concatenate([*factors, count + columns])
    entries, present = np.tile(np.arange(len(logs)), 3), unknowns >= 0
    shape = (len(logs), count + layout.sdp.count)
    M = sparse.csr_array(
        (np.ones(present.sum()), (entries[present], unknowns[present])), shape=shape
    )
    normal = M.T @ M + 1e-9 * sparse.eye_array(shape[1])  # of equally good sizes, those near 1
    # It is definite, and a symmetric order with no pivoting fills in far less.
    factor = splu(normal.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    found = np.exp(factor.solve(-M.T @ logs)[:count])
    equations, *blocks = np.split(found, layout.zeros + np.cumsum([0, *layout.sizes])[:-1])
    return Sizes(blocks, equations)


class Scaled:
    """G and the cost, with rows scaled by the sizes and each column to a largest entry of 1.

    The unknowns are those that occur, from the unit on; x = `columns` times the scaled ones.
    """

    def __init__(self, layout: Layout, sizes: Sizes) -> None:
        self.layout, self.sizes, sdp = layout, sizes, layout.sdp
        self.frames = [np.array([sizes.blocks[b] for b in which]) for _, which, _ in layout.groups]
        self.equations = np.zeros(layout.scalars)
        self.equations[: layout.zeros] = sizes.equations
        G, largest = self._scaled()
        while len(unknown := np.flatnonzero(self.equations[: layout.zeros] == 0)):
            # Such an equation is scaled by the unknowns in it whose size is known by now.
            known = np.divide(1, largest, out=np.zeros(len(largest)), where=largest > 0)
            rows = np.nan_to_num(abs(layout.G[unknown] * known).max(axis=1).toarray().ravel())
            self.equations[unknown] = (
                np.divide(1, rows, out=rows, where=rows > 0) if rows.any() else 1
            )
            G, largest = self._scaled()
        scale = 1 / np.where(largest > 0, largest, 1)
        occurs = np.diff(G.indptr) > 0
        occurs[[UNIT, *sdp.nonnegative]] = True
        self.unknowns = np.flatnonzero(occurs)
        self.columns = scale[self.unknowns] / scale[UNIT]
        self.unit = scale[UNIT]  # a cost is this many times larger in the scaled program
        G.data *= np.repeat(scale, np.diff(G.indptr))
        signs = (
            np.ones(len(sdp.nonnegative)),
            (np.arange(layout.zeros, layout.scalars), sdp.nonnegative),
        )
        self.G = (G + sparse.csc_array(signs, shape=G.shape))[:, self.unknowns]
        self.cost = (layout.cost * scale)[self.unknowns]

    def _scaled(self) -> tuple[Any, Array]:
        """G with its rows scaled, and the largest entry of each column."""
        G = (self.layout.congruence(self.equations, self.frames) @ self.layout.G).tocsc()
        largest = abs(self.layout.cost)
        filled = np.flatnonzero(np.diff(G.indptr))
        if len(filled):
            entries = np.maximum.reduceat(abs(G.data), G.indptr[filled])
            largest[filled] = np.maximum(largest[filled], entries)
        return G, largest

    def point(self, x: Array) -> Array:
        """All the unknowns, from the scaled ones."""
        point = np.zeros(self.layout.sdp.count)
        point[self.unknowns] = x * self.columns
        return point

    def dual(self, z: Array) -> "Dual":
        """In the program's own coordinates."""
        factors: list[Array] = [np.zeros((0, 0))] * len(self.layout.sizes)
        for (which, Z), W in zip(self.layout.unpacked(z), self.frames, strict=True):
            values, vectors = np.linalg.eigh(Z)
            root = vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
            for b, frame, own in zip(which, W, root, strict=True):
                factors[b] = frame[:, None] * own if frame.ndim == 1 else frame @ own
        return Dual(factors, (z[: self.layout.scalars] * self.equations)[: self.layout.zeros])


def balanced(sdp: Sdp) -> Scaled:
    """The scaling for a program of whose solution nothing is known."""
    layout = Layout(sdp, clean=True)
    return Scaled(layout, balanced_sizes(layout))


class Dual(NamedTuple):
    factors: list[Array]  # F for each block, whose dual is F F'
    equations: Array
