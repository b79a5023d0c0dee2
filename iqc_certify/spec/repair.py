"""The search for rewrites that give a method a better LMI. The core checks each one."""

from collections.abc import Iterator
from itertools import count, permutations

from iqc_certify.core.exact import Scalar, beside, echelon, identity, row, stack, submatrix
from iqc_certify.core.rewrites import (
    CarriedCall,
    ExtraCall,
    FewerStates,
    Rewrite,
    Setting,
    SharedCall,
    SharedValues,
)
from iqc_certify.core.system import System
from iqc_certify.core.text import combination

LONGEST_STATE_NAME = 60


def rewrites_for(system: System, setting: Setting, notes: list[str]) -> list[Rewrite]:
    rewrites: list[Rewrite] = []

    def take(candidates: Iterator[Rewrite]) -> bool:
        """Apply the first of them that is allowed, if one is."""
        nonlocal system
        chosen = next((one for one in candidates if one.is_allowed(system, setting)), None)
        if chosen is not None:
            rewrites.append(chosen)
            system = chosen.rewritten(system)
        return chosen is not None

    while take(_sharings(system)):
        pass
    if rewrites:
        notes.append("A value that the method computes twice at one point is computed once.")
    exact = setting._replace(has_errors=False)
    if any(one.is_allowed(system, exact) for one in _sharings(system)):
        take(iter([SharedValues()]))
        notes.append(
            "The gradient is called twice at one point, and each call has an error of its own. To "
            "use one noisy gradient twice, give it a name."
        )
    elif setting.has_errors and len(system.calls) > 1 and _has_quadratic(setting):
        take(iter([SharedValues()]))
    before = len(rewrites)
    while take(_reductions(system)):
        pass
    if len(rewrites) > before:
        notes.append(
            f"Redundant states were removed; the state is ({', '.join(system.states)}), and "
            "distances are those of this state."
        )
    calls = _calls_for_objective(system, setting) if setting.measure == "value" else []
    if calls and all(take(iter([call])) for call in calls):
        place = calls[0].at
        notes.append(
            f"The objective is taken where {system.calls[place]} is called, at y{place + 1}."
        )
    return rewrites


def _has_quadratic(setting: Setting) -> bool:
    """With m = L, an LMI could learn that u = m y only by an infinite multiplier."""
    curvatures = (kind.curvature() for kind in setting.assumptions.values())
    return any(low == high for low, high in filter(None, curvatures))


def _sharings(system: System) -> Iterator[Rewrite]:
    """An LMI could learn that two values at one point are equal only by an infinite multiplier."""
    if len(system.calls) == len(system.oracles):
        return
    points, next_points = _points(system)
    for first, again in permutations(range(len(system.calls)), 2):
        oracle = system.calls[first]
        if oracle == system.calls[again] and points[first] == points[again]:
            yield SharedCall(first, again)
        if oracle == system.calls[again] and points[first] == next_points[again]:
            names = (f"{oracle}_prev{i or ''}" for i in count())
            yield CarriedCall(first, again, next(x for x in names if x not in system.states))


def _points(system: System) -> tuple[list[list[Scalar]], list[list[Scalar]]]:
    """Of each call, on this step's signals: its point; and the states' part in its next point."""
    return beside(system.C, system.D).tolist(), (system.C * beside(system.A, system.B)).tolist()


def _reductions(system: System) -> Iterator[Rewrite]:
    """States that nothing reads, or that others determine, would make the LMI degenerate."""
    size = len(system.states)
    if not system.calls:
        return
    read, written = stack(system.A, system.C), beside(system.A, system.B)
    if 0 < read.rank() < size:
        keep, pivots = echelon(read)
        states = tuple(combination(line, system.states) for line in keep.tolist())
        if max(map(len, states)) > LONGEST_STATE_NAME or len(set(states)) < len(states):
            states = tuple(f"state{i + 1}" for i in range(len(states)))
        yield FewerStates(keep, submatrix(identity(size), range(size), pivots), states)
    if 0 < written.rank() < size:
        reached, pivots = echelon(written.transpose())
        keep = submatrix(identity(size), pivots, range(size))
        yield FewerStates(keep, reached.transpose(), tuple(system.states[i] for i in pivots))


def _calls_for_objective(system: System, setting: Setting) -> list[ExtraCall]:
    """Each smooth function where the one other is called, so that the sum has a value there."""
    calls = system.calls
    rough = [i for i, name in enumerate(calls) if not setting.assumptions[name].is_smooth]
    if len(system.oracles) < 2 or len({calls[i] for i in rough}) > 1:
        return []
    call = rough[-1] if rough else len(calls) - 1
    points, next_points = _points(system)
    there = {
        name
        for i, name in enumerate(calls)
        if points[call] == points[i]
        or (points[call] == next_points[i] and not any(row(system.D, i)))
    }
    return [ExtraCall(name, call) for name in system.oracles if name not in there]
