"""Repairs of inputs that miss an exact identity by a rounding error. Each comes with a note."""

from dataclasses import replace
from fractions import Fraction

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import (
    beside,
    binary,
    echelon,
    identity,
    round_significant,
    row,
    stack,
    submatrix,
)
from iqc_certify.core.jumps import JumpSystem
from iqc_certify.core.system import System

ROUNDING = 1e-14  # the largest relative error that is put down to floating point


def normalized(probabilities: tuple[fmpq, ...], notes: list[str]) -> tuple[fmpq, ...]:
    """Probabilities typed as floats, such as three times 1/3, scaled to add up to 1."""
    total = sum(probabilities, start=fmpq(0))
    if total == 1 or abs(total - 1) > binary(ROUNDING) * len(probabilities):
        return probabilities
    notes.append("The probabilities were scaled by a rounding error, to add up to exactly 1.")
    return tuple(p / total for p in probabilities)


def with_exact_fixed_point(system: System | JumpSystem, notes: list[str]) -> System | JumpSystem:
    """A system that misses its fixed point by rounding errors, moved to the nearest exact one."""
    if not system.calls:
        return system
    try:
        _ = system.fixed_point
    except InputError:
        for largest_denominator in (10**6, None):
            moved = _snapped(system, _approximate_fixed_point(system, largest_denominator))
            if moved is not None:
                notes.append(
                    "The matrices missed their fixed point by a rounding error, so entries were "
                    f"moved by less than {ROUNDING:.0e} of their row to the nearest exact system."
                )
                return moved
    return system


def _approximate_fixed_point(
    system: System | JumpSystem, largest_denominator: int | None
) -> fmpq_mat:
    """The least-squares solution, with its entries made simple fractions or simply rounded."""
    left, right = system.fixed_point_equations()
    try:
        solution = (left.transpose() * left).solve(left.transpose() * right)
    except ZeroDivisionError:
        return fmpq_mat(left.ncols(), right.ncols())

    def simple(value: fmpq) -> fmpq:
        if largest_denominator is None:
            return round_significant(value, 20)
        near = Fraction(int(value.p), int(value.q)).limit_denominator(largest_denominator)
        return fmpq(near.numerator, near.denominator)

    return fmpq_mat([[simple(value) for value in line] for line in solution.tolist()])


def _snapped(system: System | JumpSystem, fixed: fmpq_mat) -> System | JumpSystem | None:
    points, values = system.solution_signals()
    at_rest, size = stack(fixed, values), len(system.states)

    def corrected(left: fmpq_mat, right: fmpq_mat, target: fmpq_mat) -> tuple[fmpq_mat, fmpq_mat]:
        whole = beside(left, right)
        lines = [
            _corrected_row(row(whole, i), at_rest, row(target, i)) for i in range(whole.nrows())
        ]
        whole, rows = stack(*lines), range(len(lines))
        return submatrix(whole, rows, range(size)), submatrix(
            whole, rows, range(size, whole.ncols())
        )

    try:
        C, D = corrected(system.C, system.D, points)
        if isinstance(system, System):
            A, B = corrected(system.A, system.B, fixed)
            return replace(system, A=A, B=B, C=C, D=D)
        As, Bs = zip(
            *(corrected(A, B, fixed) for A, B in zip(system.A, system.B, strict=True)), strict=True
        )
        return replace(system, A=As, B=Bs, C=C, D=D)
    except _TooFar:
        return None


class _TooFar(Exception):
    pass


def _corrected_row(line: fmpq_mat, at_rest: fmpq_mat, target: fmpq_mat) -> fmpq_mat:
    """The nearest row with row x at_rest = target, changing only entries that look rounded."""
    residual = target - line * at_rest
    if not any(residual):
        return line
    rounded = [j for j, value in enumerate(line.entries()) if value.height_bits() > 30]
    pick = submatrix(identity(line.ncols()), rounded, range(line.ncols()))
    equations = pick * at_rest
    _, independent = echelon(equations)
    if not independent:
        raise _TooFar
    equations = submatrix(equations, range(len(rounded)), independent)
    normal = (equations.transpose() * equations).inv()
    change = submatrix(residual, [0], independent) * normal * equations.transpose() * pick
    allowed = binary(ROUNDING) * sum(map(abs, line.entries()))
    if (line + change) * at_rest != target or max(map(abs, change.entries())) > allowed:
        raise _TooFar
    return line + change
