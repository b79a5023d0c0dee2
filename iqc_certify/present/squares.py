"""A quadratic form as a sum of squares, on numbers or on rational functions."""

from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from iqc_certify.core.exact import Matrix, Scalar, binary, is_zero, quotient
from iqc_certify.core.lmi.conditions import Lmi, Unknowns
from iqc_certify.sdp.pencil import as_array


class Square(NamedTuple):
    """weight |line . signals|^2, where the line has a 1 at `pivot`."""

    weight: Scalar
    line: list[Scalar]
    pivot: int


def complete_squares(M: Matrix, largest_first: bool = False) -> tuple[list[Square], list[Scalar]]:
    """The squares, and the nonzero entries left once the diagonal is used up.

    M is semidefinite exactly when no weight is negative and nothing is left. The shortest
    squares come first; or, for numbers, the largest, whose lines have no large coefficient.
    """
    rows, squares = M.tolist(), []
    while pivots := [i for i, line in enumerate(rows) if not is_zero(line[i])]:
        if largest_first:
            pivot = max(pivots, key=lambda i: rows[i][i])
        else:
            pivot = min(pivots, key=lambda i: sum(not is_zero(entry) for entry in rows[i]))
        column = rows[pivot]
        line = [quotient(entry, column[pivot]) for entry in column]
        squares.append(Square(column[pivot], line, pivot))
        rows = _eliminated(rows, column, line)
    return squares, [entry for line in rows for entry in line if not is_zero(entry)]


def _eliminated(rows: list[list[Scalar]], column: list[Scalar], line: list[Scalar]) -> list[list]:
    """rows - column line'."""
    return [
        old if is_zero(factor) else [a - factor * b for a, b in zip(old, line, strict=True)]
        for old, factor in zip(rows, column, strict=True)
    ]


def approximate_spectrum(M: fmpq_mat) -> list[fmpq]:
    """The eigenvalues of a symmetric matrix of any scale, from floats, in ascending order."""
    scale = max(map(abs, M.entries())) or fmpq(1)
    return [scale * binary(float(value)) for value in np.linalg.eigvalsh(as_array(M / scale))]


def suggested_unit(lmi: Lmi, values: Unknowns) -> Scalar:
    """A constant c for V >= c x measure. It is not checked here.

    For a measure with no function value it works if any positive constant does.
    With R the remainder at c = 0 and M the measure, this is 1/trace(R^-1 M).
    """
    assert lmi.positivity is not None
    room = lmi.positivity.room(values)
    ratios, measure = list(zip(room.costs, room.budgets, strict=True)), room.measure.tolist()
    for weight, line, pivot in complete_squares(room.matrix)[0]:
        ratios.append((measure[pivot][pivot], weight))
        measure = _eliminated(measure, line, measure[pivot])
        measure = _eliminated(measure, [old[pivot] for old in measure], line)
    ratios = [(cost, budget) for cost, budget in ratios if not (is_zero(cost) or is_zero(budget))]
    parts = [quotient(cost, budget) for cost, budget in ratios]
    total = sum((part for part in parts if not isinstance(part, fmpq) or part > 0), start=fmpq(0))
    return fmpq(1) if is_zero(total) else quotient(fmpq(1), total)


def possible_units(lmi: Lmi, values: Unknowns) -> list[Scalar]:
    """The suggested unit, and each that spends all of V's weight on a function value."""
    assert lmi.positivity is not None
    room = lmi.positivity.room(values)
    pairs = zip(room.budgets, room.costs, strict=True)
    whole = [quotient(a, b) for a, b in pairs if not (is_zero(a) or is_zero(b))]
    return [suggested_unit(lmi, values), *whole]
