"""Matrices whose entries may be functions of parameters."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.core.exact import Scalar, Symbolic, is_zero, rational


class SymbolicMatrix:
    """The part of `fmpq_mat`'s interface that the model and the LMI builder use."""

    def __init__(self, rows: int, columns: int, entries: Sequence[Scalar | int]) -> None:
        self.shape = rows, columns
        self._entries = [e if type(e) is fmpq else rational(e) for e in entries]

    def nrows(self) -> int:
        return self.shape[0]

    def ncols(self) -> int:
        return self.shape[1]

    def entries(self) -> list[Scalar]:
        return list(self._entries)

    def tolist(self) -> list[list[Scalar]]:
        rows, columns = self.shape
        return [self._entries[i * columns : (i + 1) * columns] for i in range(rows)]

    def transpose(self) -> "SymbolicMatrix":
        rows, columns = self.shape
        flat = [entry for j in range(columns) for entry in self._entries[j::columns]]
        return SymbolicMatrix(columns, rows, flat)

    def rref(self) -> tuple["SymbolicMatrix", int]:
        rest, done = self.tolist(), list[list[Scalar]]()
        for j in range(self.ncols()):
            rest.sort(key=lambda line: isinstance(line[j], Symbolic))  # constants first
            found = next((i for i, line in enumerate(rest) if line[j] != 0), None)
            if found is not None:
                pivot = rest.pop(found)
                pivot = [entry / pivot[j] for entry in pivot]
                for line in (*done, *rest):
                    line[:] = [a - line[j] * b for a, b in zip(line, pivot, strict=True)]
                done.append(pivot)
        return SymbolicMatrix(*self.shape, [e for line in done + rest for e in line]), len(done)

    def rank(self) -> int:
        return self.rref()[1]

    def __iter__(self) -> Iterator[Scalar]:
        return iter(self._entries)

    def __getitem__(self, index: tuple[int, int]) -> Scalar:
        return self._entries[index[0] * self.shape[1] + index[1]]

    def __eq__(self, other: Any) -> bool:
        same_shape = isinstance(other, MATRICES) and (other.nrows(), other.ncols()) == self.shape
        return same_shape and self._entries == other.entries()

    def __add__(self, other: Any) -> "SymbolicMatrix":
        if (other.nrows(), other.ncols()) != self.shape:
            raise ValueError("the matrices have different shapes")
        return SymbolicMatrix(*self.shape, list(map(operator.add, self, other.entries())))

    def __mul__(self, other: Any) -> "SymbolicMatrix":
        if not isinstance(other, MATRICES):
            return SymbolicMatrix(*self.shape, [entry * other for entry in self])
        if not any(isinstance(entry, Symbolic) for entry in (*self, *other.entries())):
            left, right = (fmpq_mat(M.nrows(), M.ncols(), M.entries()) for M in (self, other))
            return lifted(left * right)
        columns = other.transpose().tolist()
        flat = [
            sum(a * b for a, b in zip(line, column, strict=True) if not (is_zero(a) or is_zero(b)))
            for line in self.tolist()
            for column in columns
        ]
        return SymbolicMatrix(self.nrows(), other.ncols(), flat)

    def __rmul__(self, other: Any) -> "SymbolicMatrix":
        return lifted(other) * self if isinstance(other, fmpq_mat) else self * other

    def __neg__(self) -> "SymbolicMatrix":
        return self * -1

    def __sub__(self, other: Any) -> "SymbolicMatrix":
        return self + -other

    def __rsub__(self, other: Any) -> "SymbolicMatrix":
        return -self + other

    def __truediv__(self, other: Scalar) -> "SymbolicMatrix":
        return self * (fmpq(1) / other)

    __radd__ = __add__


MATRICES = (SymbolicMatrix, fmpq_mat)


def lifted(M: fmpq_mat) -> SymbolicMatrix:
    return SymbolicMatrix(M.nrows(), M.ncols(), M.entries())
