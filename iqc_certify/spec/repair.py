"""Changes that take a system as typed to the one that is analysed. Each comes with a note."""

from collections.abc import Collection
from dataclasses import replace
from itertools import permutations

from flint import fmpq_mat

from iqc_certify.core.exact import (
    beside,
    echelon,
    identity,
    row,
    stack,
    submatrix,
)
from iqc_certify.core.system import System
from iqc_certify.core.text import combination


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
