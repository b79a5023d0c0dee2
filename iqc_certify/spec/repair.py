"""Changes that take a system as typed to the one that is analysed. Each comes with a note."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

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
from iqc_certify.core.text import combination

ROUNDING = 1e-14  # the largest relative error that is put down to floating point


def without_redundant_states(system: System, notes: list[str]) -> System:
    """Remove combinations of states that nothing reads, and states that others determine.

    Neither changes the rate, and both would make the LMI degenerate.
    """
    names = system.states
    while system.calls:
        A, B, C, size = system.A, system.B, system.C, len(system.states)
        if 0 < stack(A, C).rank() < size:
            keep, pivots = echelon(stack(A, C))
            states = tuple(combination(line, system.states) for line in keep.tolist())
            expand = submatrix(identity(size), range(size), pivots)
        elif 0 < beside(A, B).rank() < size:
            reached, pivots = echelon(beside(A, B).transpose())
            states = tuple(system.states[i] for i in pivots)
            keep, expand = submatrix(identity(size), pivots, range(size)), reached.transpose()
        else:
            break
        if max(map(len, states)) > 60 or len(set(states)) < len(states):
            states = tuple(f"state{i + 1}" for i in range(len(states)))
        system = replace(system, A=keep * A * expand, B=keep * B, C=C * expand, states=states)
    if system.states != names:
        notes.append(
            f"Redundant states were removed; the state is ({', '.join(system.states)}), and "
            "distances are those of this state."
        )
    return system


def without_repeated_calls(system: System, notes: list[str]) -> System:
    """Evaluate an oracle once at each point: in one step, and in two consecutive steps.

    An LMI could learn that two such values are equal only from an infinite multiplier.
    """
    count = len(system.calls)
    while len(system.calls) > len(system.oracles) and (fewer := _with_one_call_less(system)):
        system = fewer
    if len(system.calls) < count:
        notes.append("A value that the method computes twice at one point is computed once.")
    return system


def _with_one_call_less(system: System) -> System | None:
    A, B, C, D, states, calls = system.A, system.B, system.C, system.D, system.states, system.calls
    points, next_points = beside(C, D).tolist(), (C * beside(A, B)).tolist()
    explicit = [i for i in range(len(calls)) if D[i, i] == 0]
    for first, again in permutations(explicit, 2):
        if calls[first] != calls[again]:
            continue
        others = [i for i in range(len(calls)) if i != again]
        keep = submatrix(identity(len(calls)), others, range(len(calls)))
        source, target = (row(identity(len(calls)), i) for i in (first, again))
        left = tuple(calls[i] for i in others)
        if first < again and points[first] == points[again]:
            merge = keep.transpose() + target.transpose() * source * keep.transpose()
            return System(A, B * merge, keep * C, keep * D * merge, states, left)
        if not any(row(D, again)) and points[first] == next_points[again]:
            names = (f"{calls[first]}_prev{i or ''}" for i in range(len(states) + 1))
            return System(
                stack(beside(A, B * target.transpose()), fmpq_mat(1, len(states) + 1)),
                stack(B, source) * keep.transpose(),
                keep * beside(C, D * target.transpose()),
                keep * D * keep.transpose(),
                (*states, next(name for name in names if name not in states)),
                left,
            )
    return None


def with_objective_evaluated(system: System, smooth: Collection[str], notes: list[str]) -> System:
    """Call each `smooth` function where the one other function is called, and discard the result.

    The method is unchanged, and there is then a point at which the whole objective has a value.
    """
    rough = [i for i, name in enumerate(system.calls) if name not in smooth]
    if len({system.calls[i] for i in rough}) > 1:
        return system
    A, B, C, D, calls = system.A, system.B, system.C, system.D, system.calls
    call = rough[-1] if rough else len(calls) - 1
    points, next_points = beside(C, D).tolist(), (C * beside(A, B)).tolist()
    there = {
        name
        for i, name in enumerate(calls)
        if points[i] == points[call] or (next_points[i] == points[call] and not any(row(D, i)))
    }
    extra = tuple(name for name in system.oracles if name not in there)
    if not extra:
        return system
    notes.append(f"The objective is taken where {calls[call]} is called, at y{call + 1}.")
    C, D = (stack(M, *[row(M, call)] * len(extra)) for M in (C, D))
    B, D = (beside(M, fmpq_mat(M.nrows(), len(extra))) for M in (B, D))
    return System(A, B, C, D, system.states, calls + extra)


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
