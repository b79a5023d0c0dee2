"""A quadratic form as a sum of squares, on numbers or on rational functions."""

from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from iqc_certify.core.exact import Matrix, Scalar, binary
from iqc_certify.core.lmi.forms import Lmi, Values
from iqc_certify.sdp.pencil import as_array
from iqc_certify.symbolic.symbols import is_zero, quotient


class Square(NamedTuple):
    """weight |line . signals|^2, where the line has a 1 at `pivot`."""

    weight: Scalar
    line: list[Scalar]
    pivot: int


def complete_squares(M: Matrix) -> tuple[list[Square], list[Scalar]]:
    """The squares, and the nonzero entries left once the diagonal is used up.

    M is semidefinite exactly when no weight is negative and nothing is left.
    """
    rows, squares = M.tolist(), []
    while pivots := [i for i, line in enumerate(rows) if not is_zero(line[i])]:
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


def has_free_unit(lmi: Lmi) -> bool:
    """Whether the unit is only the constant of V >= unit x measure, and no part of V."""
    return all(part.unknown != lmi.unit for part in lmi.lyapunov)


def suggested_unit(lmi: Lmi, values: Values) -> Scalar:
    """A constant c that makes V >= c x measure, if any positive one does. It is not checked here.

    With R the remainder at c = 0 and M the measure, this is 1/trace(R^-1 M).
    """
    condition = lmi.conditions[-1]
    (room, budgets), (less, spent) = (
        condition.evaluate({**values, lmi.unit: fmpq(unit)}, fmpq(0)) for unit in (0, 1)
    )
    ratios = [(a - b, a) for (_, a), (_, b) in zip(budgets, spent, strict=True)]
    measure = (room - less).tolist()
    for weight, line, pivot in complete_squares(room)[0]:
        ratios.append((measure[pivot][pivot], weight))
        measure = _eliminated(measure, line, measure[pivot])
        measure = _eliminated(measure, [old[pivot] for old in measure], line)
    ratios = [(cost, budget) for cost, budget in ratios if not (is_zero(cost) or is_zero(budget))]
    parts = [quotient(cost, budget) for cost, budget in ratios]
    total = sum(part for part in parts if not isinstance(part, fmpq) or part > 0)
    return fmpq(1) if is_zero(total) else quotient(fmpq(1), total)
