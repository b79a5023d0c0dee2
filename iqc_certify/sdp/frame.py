"""Coordinates in which a pencil is well conditioned.

A frame is a congruence on each block and a change of unknowns; neither changes what is feasible.
It is computed in floats. When a probe shows that these have lost too many digits, the changes so
far are applied to the exact pencil in high precision, and the floats start afresh from that anchor.
"""

from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from flint import arb_mat, fmpq, fmpq_mat
from scipy.linalg import lapack

from iqc_certify.core.exact import binary, identity, row
from iqc_certify.core.precision import working_precision
from iqc_certify.sdp.pencil import Pencil, as_array, as_flint
from iqc_certify.sdp.solvers import Array, Cone, cone_identity, packing

PRECISION = 384
TOLERATED_ERROR = 1e-6  # of a float entry, where each column has norm 1
MAX_ANCHORS = 6  # at one parameter; each gains up to 15 digits
EPSILON = 1.2e-16


class Step(NamedTuple):
    """A change of frame: a matrix that multiplies the rows, or one that gives the old unknowns."""

    rows: Array | None
    unknowns: Array | None


class Anchor(NamedTuple):
    """The pencil after its first `steps` changes, in high precision, with its base at t = 0."""

    steps: int
    base: arb_mat
    slope: arb_mat
    unknowns: arb_mat  # gives those of the pencil


class Frame:
    """`layers` holds the pencil in this frame. Methods that change the frame return a new one."""

    def __init__(self, pencil: Pencil) -> None:
        self.pencil, self.cone = pencil, pencil.cone
        self.origin = fmpq(0)  # the parameter at which the base is taken
        data, nonzero = np.zeros(pencil.data.shape), pencil.data.astype(bool)
        data[nonzero] = pencil.data[nonzero]
        self.layers = _with_noise(data)
        self.steps: tuple[Step, ...] = ()
        self.anchor: Anchor | None = None

    @property
    def error(self) -> float:
        """An estimate of the rounding error in the base."""
        return float(abs(self.layers[2]).max())

    def at(self, parameter: fmpq) -> tuple["Frame", Array, Array]:
        """An equivalent frame with orthonormal columns at `parameter`, and its base and slope."""
        frame, weights = self.moved(parameter), _weights(self.cone)[:, None]
        for _ in range(MAX_ANCHORS):
            frame = frame._transformed(None, _orthonormalizer(weights * frame.layers[0]))
            if frame.error < TOLERATED_ERROR:
                break
            frame = frame.anchored()
        return frame, weights * frame.layers[0], weights * frame.layers[1]

    def scaled(self, parameter: fmpq) -> "Frame":
        """Scale signals and unknowns so that entries are near 1, whatever their units were."""
        frame = self.moved(parameter)
        sizes = abs(frame.layers[0]) + EPSILON * abs(frame.layers[1])
        present = sizes > 0
        logs = np.log2(sizes, where=present, out=np.zeros_like(sizes))
        from_rows, from_columns = _least_squares(self.cone, present.tobytes())
        exponents = np.rint(from_columns @ logs.sum(axis=0) - from_rows @ logs.sum(axis=1))
        return frame._transformed(np.diag(np.exp2(_incidence(self.cone) @ exponents)), None)

    def balanced(self) -> "Frame":
        """One round of operator scaling: every direction of every block gets the same weight."""
        weights = _weights(self.cone)[:, None]
        basis = self.layers[0] @ _orthonormalizer(weights * self.layers[0])
        flat = (M.reshape(len(M), -1) for M in self._matrices(basis))
        leverages = [M @ M.T / len(M) for M in flat]
        return self._whitened(
            np.sqrt((basis[: self.cone.scalars] ** 2).sum(axis=1)), leverages, 0.25, 1e-12
        )

    def looks_redundant(self) -> bool:
        """Whether some unknown, or some direction of a block, seems to have no effect."""
        blocks = (M.reshape(len(M), -1).T for M in self._matrices(np.hstack(list(self.layers[:2]))))
        return any(_pivots(M).min() < 1e-10 for M in (self.layers[0], *blocks))

    def is_interior(self, point: Array) -> bool:
        """Whether the slack at `point` is positive definite by more than the frame's error."""
        slack = self.layers[0] @ point - (self.error + 1e-12) * cone_identity(self.cone)
        definite = (lapack.dpotrf(block)[1] == 0 for block in self._matrices(slack))
        return bool((slack[: self.cone.scalars] > 0).all()) and all(definite)

    def centred(self, point: Array, shift: float) -> "Frame":
        """Make the slack at `point`, plus `shift` times the identity, the identity."""
        slack = self.layers[0] @ point + shift * cone_identity(self.cone)
        return self._whitened(slack[: self.cone.scalars], list(self._matrices(slack)), 0.5, 1e-9)

    def anchored(self) -> "Frame":
        """The same frame, less the rounding errors of its changes so far."""
        with working_precision(PRECISION):
            done, base, slope, unknowns = self.anchor or _first_anchor(self.pencil)
            pending = self.steps[done:]
            changes = [_balls(step.unknowns) for step in pending if step.unknowns is not None]
            if changes:
                right = reduce(_times, changes)
                base, slope, unknowns = (_times(part, right) for part in (base, slope, unknowns))
            if transforms := [step.rows for step in pending if step.rows is not None]:
                left = self._composed(transforms)
                base, slope = _by_blocks(left, base), _by_blocks(left, slope)
            entries = [*(base - self.origin * slope).entries(), *slope.entries()]
        frame = self._copy()
        frame.anchor = Anchor(len(self.steps), base, slope, unknowns)
        frame.layers = _with_noise(np.array(entries, dtype=float).reshape(2, base.nrows(), -1))
        return frame

    def unknowns(self, point: Array) -> Iterator[list[fmpq]]:
        """The pencil's x for a point of this frame, scaled to unit 1: short numbers first."""
        unit, embedding = self.pencil.columns[self.pencil.lmi.unit], self.pencil.embedding
        if embedding is None:
            yield from self._rounded_unknowns(point, np.eye(1, len(point), unit)[0])
            return
        # The embedding may stand for equations, so it is applied after the rounding.
        for z in self._rounded_unknowns(point, as_array(row(embedding, unit))[0]):
            x = (embedding * fmpq_mat(len(z), 1, z)).entries()
            if x[unit] > 0:
                yield [value / x[unit] for value in x]

    def _rounded_unknowns(self, point: Array, unit: Array) -> Iterator[list[fmpq]]:
        """Those of `pencil.data`, scaled so that this combination of them is 1."""
        for _, change in self.steps[self.anchor.steps if self.anchor else 0 :][::-1]:
            point = point if change is None else change @ point
        if self.anchor is None:
            if (scale := unit @ point) > 0:
                yield [binary(value) for value in (point / scale).tolist()]
            return
        with working_precision(PRECISION):
            z = (self.anchor.unknowns * _balls(point[:, None])).mid()
            size = (_balls(unit[None]) * z)[0, 0].mid()
        for bits in (64, 128, PRECISION) if size > 0 else ():
            with working_precision(bits):
                rounded = [(value / size).mid().fmpq() for value in z.entries()]
            yield rounded

    def pulled_back(self, dual: Array, point: Array) -> tuple[Array, Array]:
        """A dual solution and a point of this frame, on the rows and columns of `pencil.data`."""
        dual = dual * _weights(self.cone)
        for rows, unknowns in self.steps[::-1]:
            dual = dual if rows is None else dual @ rows
            point = point if unknowns is None else unknowns @ point
        return dual, point

    def _copy(self) -> "Frame":
        frame = Frame.__new__(Frame)  # `copy.copy` would add 2% to a rate
        vars(frame).update(vars(self))
        return frame

    def _composed(self, transforms: list[Array]) -> list[arb_mat]:
        """The diagonal blocks of the product of transforms of the rows, with the last one left."""
        singles = (slice(i, i + 1) for i in range(self.cone.scalars))
        return [
            reduce(_times, (_balls(M[own, own]) for M in reversed(transforms)))
            for own in (*singles, *(rows for _, rows in self.pencil.blocks()))
        ]

    def _matrices(self, packed: Array) -> Iterator[Array]:
        return (packed[rows][packing(size).positions] for size, rows in self.pencil.blocks())

    def _whitened(self, scalars: Array, blocks: list[Array], power: float, floor: float) -> "Frame":
        size = self.layers.shape[1]
        transform = np.zeros((size, size))
        transform.flat[: len(scalars) * (size + 1) : size + 1] = 1 / np.maximum(scalars, floor)
        for block, (_, rows) in zip(blocks, self.pencil.blocks(), strict=True):
            values, vectors, _ = lapack.dsyev(block)
            values = np.maximum(values, floor * max(values[-1], floor))
            transform[rows, rows] = _congruence((vectors * values**-power) @ vectors.T)
        return self._transformed(transform, None)

    def moved(self, parameter: fmpq) -> "Frame":
        frame, distance = self._copy(), parameter - self.origin
        if distance == 0:
            return frame
        frame.origin = parameter
        frame.layers = self.layers.copy()
        frame.layers[::2] -= float(distance) * self.layers[1::2]
        return frame

    def _transformed(self, rows: Array | None, unknowns: Array | None) -> "Frame":
        frame = self._copy()
        frame.steps = (*self.steps, Step(rows, unknowns))
        if rows is None:
            assert unknowns is not None
            frame.layers, sizes = self.layers @ unknowns, abs(self.layers[:2]) @ abs(unknowns)
        else:
            frame.layers, sizes = rows @ self.layers, abs(rows) @ abs(self.layers[:2])
        frame.layers[2:] += sizes * _noise(sizes.shape)  # the product's own rounding
        return frame


def _with_noise(data: Array) -> Array:
    """Base and slope, then rounding-sized perturbations that go through the same transforms."""
    return np.concatenate([data, data * _noise(data.shape)])


def _first_anchor(pencil: Pencil) -> Anchor:
    base, slope = (arb_mat(as_flint(part)) for part in pencil.data)
    return Anchor(0, base, slope, arb_mat(identity(base.ncols())))


def _balls(M: Array) -> arb_mat:
    return arb_mat(M.shape[0], M.shape[1], M.ravel().tolist())


def _times(A: arb_mat, B: arb_mat) -> arb_mat:
    return (A * B).mid()


def _by_blocks(blocks: list[arb_mat], M: arb_mat) -> arb_mat:
    """The block diagonal matrix times M."""
    rows = iter(M.tolist())
    parts = (_times(block, arb_mat(list(islice(rows, block.nrows())))) for block in blocks)
    return arb_mat([line for part in parts for line in part.tolist()])


def _orthonormalizer(M: Array) -> Array:
    """W such that M W has orthonormal columns."""
    width = M.shape[1]
    if len(M) < width:
        M = np.vstack([M, np.zeros((width - len(M), width))])
    R = lapack.dgeqrf(M)[0][:width] * _upper(width)
    smallest = 1e-15 * np.sqrt((M * M).sum(axis=0)) + 1e-150
    R.flat[:: width + 1] = np.where(abs(R.diagonal()) > smallest, R.diagonal(), smallest)
    return lapack.dtrtri(R)[0]


def _pivots(M: Array) -> Array:
    """How far each column, relative to its length, is from the span of those before it."""
    if len(M) < M.shape[1]:
        return np.zeros(1)
    return abs(lapack.dgeqrf(M)[0].diagonal()) / (np.sqrt((M * M).sum(axis=0)) + 1e-300)


def _congruence(S: Array) -> Array:
    """The map X -> S X S on packed matrices. S is cut to 25 bits, so that the map is exact."""
    quantum = 2.0 ** (np.frexp(abs(S).max())[1] - 25)
    flat = (np.rint(S / quantum) * quantum).ravel()
    ia, jb, ib, ja, off_diagonal = _congruence_positions(len(S))
    return flat[ia] * flat[jb] + off_diagonal * flat[ib] * flat[ja]


@lru_cache(maxsize=64)
def _congruence_positions(size: int) -> tuple[Any, ...]:
    a, b, _, _ = packing(size)
    i, j = size * a[:, None], size * b[:, None]
    return i + a, j + b, i + b, j + a, (a != b).astype(float)


@lru_cache(maxsize=64)
def _upper(size: int) -> Array:
    return np.triu(np.ones((size, size)))


@lru_cache(maxsize=64)
def _noise(shape: tuple[int, ...]) -> Array:
    return 2 * EPSILON * np.sin(np.arange(np.prod(shape)) ** 2.0 + 1).reshape(shape)


@lru_cache(maxsize=256)
def _weights(cone: Cone) -> Array:
    return np.concatenate([np.ones(cone.scalars), *(packing(size).weights for size in cone.blocks)])


@lru_cache(maxsize=256)
def _incidence(cone: Cone) -> Array:
    """Which scalar row, or which two signals, scale each packed row."""
    unit, start = np.eye(cone.scalars + sum(cone.blocks)), cone.scalars
    parts = [unit[:start]]
    for size in cone.blocks:
        parts.append(unit[start + packing(size).rows] + unit[start + packing(size).columns])
        start += size
    return np.concatenate(parts)


@lru_cache(maxsize=64)
def _least_squares(cone: Cone, pattern: bytes) -> tuple[Array, Array]:
    """The scales that bring the logarithms of the present entries nearest to zero.

    They are linear in the sums of these logarithms over each row and over each column.
    """
    incidence = _incidence(cone)
    present = np.frombuffer(pattern, dtype=bool).reshape(len(incidence), -1)
    shared, counts = incidence.T @ present, present.sum(axis=0) + 1e-9
    normal = (incidence.T * present.sum(axis=1)) @ incidence - (shared / counts) @ shared.T
    inverse = np.linalg.inv(normal + 1e-6 * np.eye(len(normal)))  # a common scale is free
    return inverse @ incidence.T, inverse @ (shared / counts)
