"""The general LMI: V is quadratic in the signals of a few steps and linear in their values."""

from typing import NamedTuple

from flint import fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import Matrix, echelon, identity, row, square, stack
from iqc_certify.core.lmi.conditions import UNIT, decrease, positivity
from iqc_certify.core.lmi.forms import Fact, Lmi, Part, Term
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import Key, Window
from iqc_certify.core.text import combination

MAX_SIGNALS = 90  # of an LMI with oracles


class Choice(NamedTuple):
    """Which signals, terms and inequalities the LMI has."""

    history: int  # V[k] holds the state at step k and the oracle values of this many steps
    with_values: bool  # whether V and the inequalities may use function values
    invariant: bool = False  # use only what is the same for every solution


def general_lmi(problem: Problem, choice: Choice) -> Lmi:
    history, with_values, invariant = choice
    system = problem.system
    if system.calls and len(system.states) + (history + 1) * len(system.calls) > MAX_SIGNALS:
        raise InputError(f"this LMI would have more than {MAX_SIGNALS} signals")
    own = Window(problem, history, with_values, closed=False)
    step = Window(problem, history + 1, with_values, closed=history == 0)
    measured, measure = _measure(problem, own, with_values)

    size = len(own.basis.signals)
    view, names = identity(size, own.basis.make), own.basis.signals
    if invariant:
        view = _invariant_rows(own)
        names = tuple(combination(line, names) for line in view.tolist())
    parts = [
        Part("P", names),
        *(Part(f"weight of {value}", (value,)) for value in own.basis.values),
    ]

    def lyapunov(window: Window, shift: int, state: Matrix) -> list[Term]:
        """V, `shift` steps into a window, where the state is `state`."""
        later = [window.signals[key._replace(step=key.step + shift)] for key in own.keys]
        values = [window.values[key._replace(step=key.step + shift)] for key in own.valued]
        forms = [view * stack(state, *later), *values]
        return [Term(part.unknown, form) for part, form in zip(parts, forms, strict=True)]

    def facts(window: Window) -> list[Fact]:
        if not invariant:
            return window.facts()
        shifts = _solution_shifts(window)
        return [fact for fact in window.facts() if not any(fact.form * shifts)]

    after = [
        term._replace(weight=probability)
        for probability, state in step.successors(0)
        for term in lyapunov(step, 1, state)
    ]
    conditions = [decrease(step.basis, lyapunov(step, 0, step.states[0]), after, facts(step))]
    if measured is own and own.basis.size == 1 and not invariant and measure[0, 0] == 1:
        return Lmi(conditions, {"P": 1}, "P", parts)  # with P = 1, V is the measure itself
    now = lyapunov(measured, 0, measured.states[0])
    conditions.append(positivity(measured.basis, now, measure, facts(measured)))
    return Lmi(conditions, {"P": len(names)}, UNIT, parts)


def _measure(problem: Problem, own: Window, with_values: bool) -> tuple[Window, Matrix]:
    """The measure as a form, on a window that contains V's `own`."""
    system, steps = problem.system, len(own.received)
    if problem.measure == "distance":
        return own, square(own.states[0])
    if problem.measure == "output" and system.D[0, 0] == 0:
        return own, square(row(system.C, 0) * own.states[0])
    if problem.measure == "output":
        window = Window(problem, max(steps, 1), with_values, closed=False)
        return window, square(next(iter(window.points.values())).y)
    if problem.measure == "residual":
        window = Window(problem, max(steps, 1), with_values, closed=steps <= 1)
        ((_, state),) = window.successors(0)
        return window, square(state - window.states[0])
    keys = common_point(problem)
    window = Window(problem, max(steps, keys[-1].step + 1), with_values, closed=False)
    if not all(key in window.values for key in keys):
        raise InputError(
            "the measure 'value' needs an LMI with function values, and a class of functions for "
            "every oracle. Try the measure 'residual'."
        )
    # At one common point the tangents subtracted from the functions add up to zero.
    return window, sum((window.values[key] for key in keys), start=window.basis.zero())


def common_point(problem: Problem) -> list[Key]:
    """One call of each oracle, at the first point where they are all called within two steps."""
    calls, points = problem.system.calls, Window(problem, 2, False, closed=False).points
    for point in points.values():
        here = {calls[key.call]: key for key in reversed(points) if points[key].y == point.y}
        if len(here) == len(problem.system.oracles):
            return sorted(here.values())
    raise InputError(
        "the measure 'value' needs a point at which the method calls every function. Try the "
        "measure 'residual'."
    )


def _solution_shifts(window: Window) -> fmpq_mat:
    """Columns: how the basis changes when another solution is taken as the reference."""
    system = window.problem.system
    values = system.solution_signals()[1]
    still = fmpq_mat(1, values.ncols())
    moved = [still if key.part else row(values, key.call) for key in window.keys]
    return stack(system.fixed_point, *moved, *[still] * len(window.valued))


def _invariant_rows(window: Window) -> fmpq_mat:
    """A basis of the combinations of signals that do not depend on the reference solution."""
    size = len(window.basis.signals)
    shifts, pivots = echelon(_solution_shifts(window).transpose())
    if len(pivots) == size:
        raise InputError("no signal is independent of the solution here: give more history")
    return fmpq_mat(
        [
            [-shifts[pivots.index(j), i] if j in pivots else int(j == i) for j in range(size)]
            for i in range(size)
            if i not in pivots
        ]
    )
