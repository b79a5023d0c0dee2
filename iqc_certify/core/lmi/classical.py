"""LMIs from the literature whose signals are not simply those of a run."""

from dataclasses import replace

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.functions import SmoothStronglyConvex
from iqc_certify.core.classes.pointwise import QuadraticConstraints, RestrictedSecant, Sector
from iqc_certify.core.exact import ONE, ZERO, beside
from iqc_certify.core.forms import (
    Column,
    Form,
    Vector,
    function_value,
    inner,
    mapped,
    signal,
    square,
    squares,
)
from iqc_certify.core.kernel import Fact, FactName, Place
from iqc_certify.core.lmi.conditions import (
    UNIT,
    Condition,
    Lmi,
    Part,
    Term,
    Use,
    decrease,
    positivity,
)
from iqc_certify.core.lmi.general import general_lmi
from iqc_certify.core.noise import Sampling
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import Basis, at
from iqc_certify.core.system import System


def _one_gradient(problem: Problem, family: str) -> tuple[System, SmoothStronglyConvex]:
    system, f = problem.system, next(iter(problem.assumptions.values()), None)
    if not (
        isinstance(system, System)
        and isinstance(f, SmoothStronglyConvex)
        and len(system.calls) == 1
        and problem.noise is None
        and problem.measure == "distance"
    ):
        raise InputError(
            f"the {family} LMI bounds the distance for a method with one exact gradient a step, of "
            "a smooth strongly convex function"
        )
    return system, f


def _step(system: System, state: list[Vector], u: Vector) -> tuple[Vector, list[Vector]]:
    """The point of the gradient u, and the next state."""
    (y,) = mapped(beside(system.C, system.D), [*state, u])
    return y, mapped(beside(system.A, system.B), [*state, u])


def _fact(system: System, rule: str, step: int, label: str, form: Form) -> Fact:
    return Fact(FactName(rule, system.calls[0], (Place("step", step),)), label, form)


def off_by_one_lmi(problem: Problem) -> Lmi:
    """The weighted off-by-one constraint of Lessard, Recht and Packard, one step at a time.

    With v = u - m y, F = (L - m)(f - m|y|^2/2) - |v|^2/2 is nonnegative, and the interpolation
    inequalities for (*, k) and (k-1, k) bound it as below. Carrying F[k-1] in V gives their
    constraint for every weight up to min(1, rho2). At k = 0 the previous point is the solution.
    """
    system, f = _one_gradient(problem, "off-by-one")
    size, ((y_name, u_name),) = len(system.states), system.call_names()
    names = (*(at(x, 0) for x in system.states), at(f"{u_name} - L {y_name}", -1))
    basis = Basis((*names, at(u_name, 0)), ("F[k-1]", "F[k]"))
    state, z, u = [signal(i) for i in range(size)], signal(size), signal(size + 1)
    y, next_state = _step(system, state, u)
    previous, current = function_value(0), function_value(1)
    below_L, above_m = y * f.L - u, u - y * f.m
    facts = [
        _fact(system, "nonnegative", -1, "F[k-1] >= 0", previous),
        _fact(system, "nonnegative", 0, "F[k] >= 0", current),
        _fact(system, "sector", 0, "sector", inner(below_L, above_m) - current),
        _fact(
            system, "off-by-one", 0, "off-by-one", inner(below_L + z, above_m) - current + previous
        ),
    ]
    weight = Part("weight of F[k-1]", ("F[k-1]",))
    now = [Term("P", Column([*state, z])), Term(weight.unknown, previous)]
    after = [Term("P", Column([*next_state, u - y * f.L])), Term(weight.unknown, current)]
    conditions = [
        decrease(basis, now, after, facts),
        positivity(Basis(names, weight.signals), now, squares(state), facts[:1]),
    ]
    remark = (
        "Here $F[k] = (L - m) (f(y[k]) - m |y[k]|^2/2) - |u[k] - m y[k]|^2/2$. At $k = 0$, take "
        "the solution as the previous point, so that its signals and $F[-1]$ are zero."
    )
    return Lmi(conditions, {"P": size + 1}, [Part("P", names), weight], remark=remark)


def dissipativity_lmi(problem: Problem) -> Lmi:
    """V = xi' P xi + f(x) - f* with P >= 0, where x is the first state (Hu and Lessard).

    V bounds |x - x*|^2 through strong convexity, and the other states follow from x.
    """
    system, f = _one_gradient(problem, "dissipativity")
    if f.m == 0 or not _is_history_of_first_state(system):
        raise InputError(
            "the dissipativity LMI needs m > 0, and a state made of the iterate and its past values"
        )
    size, (oracle,) = len(system.states), system.calls
    names = tuple(at(x, 0) for x in system.states)
    values = tuple(f"{oracle}({at(system.states[0], step)})" for step in (0, 1))
    basis = Basis((*names, at(system.call_names()[0][1], 0)), values)
    state, u = [signal(i) for i in range(size)], signal(size)
    y, next_state = _step(system, state, u)
    x, x_next, value, next_value = state[0], next_state[0], function_value(0), function_value(1)

    descent = inner(u, y - x_next) - square(x_next - y, f.L / 2)  # at most f(y) - f(x+)
    X1 = descent + inner(u, x - y) + square(x - y, f.m / 2)  # at most f(x) - f(x+)
    X2 = descent - inner(u, y) + square(y, f.m / 2)  # at most f* - f(x+)
    minimum = [
        _fact(system, "minimum", step, f"{name} >= f*", function_value(step))
        for step, name in enumerate(values)
    ]
    now = [Term("P", Column(state)), Term(UNIT, value)]
    after = [Term("P", Column(next_state)), Term(UNIT, next_value)]
    uses = [  # with the multipliers rho2 and 1 - rho2
        Use(UNIT, _fact(system, "X1", 0, "X1", value - next_value - X1), ZERO, ONE),
        Use(UNIT, _fact(system, "X2", 0, "X2", (next_value + X2) * -ONE), ONE, -ONE),
    ]
    conditions = [
        replace(decrease(basis, now, after, minimum), uses=uses),
        Condition("positivity", "P >= 0", Basis(names), [Term("P", Column(state))], [], []),
    ]
    parts = [Part("P", names), Part(UNIT, values[:1])]
    return Lmi(conditions, {"P": size}, parts, bounded=f"{values[0]} - {oracle}*")


def _is_history_of_first_state(system: System) -> bool:
    """Whether the first state tends to x* and each other one is a function of its last values."""
    rows, size = beside(system.A, system.B).tolist(), len(system.states)
    first = rows[0]
    if first[size] == 0:
        return False
    # Take out of each update the multiple of the first one that removes the gradient.
    rest = [
        [a * first[size] - b * line[size] for a, b in zip(line, first, strict=True)]
        for line in rows
    ]
    shifts = all(rest[i][j] == 0 for i in range(size) for j in range(i, size))
    return shifts and system.fixed_point[0, 0] == 1


def second_moment_lmi(problem: Problem) -> Lmi:
    """SGD's small LMI, in the sampled gradient u as a whole.

    From |a + b|^2 <= 2|a|^2 + 2|b|^2 and the sector [a, L] of each f_i,
    E|u|^2 <= 2 (a + L) <y, E u> - 2 a L |y|^2 + 2 sigma2. A batch only lowers E|u|^2.
    """
    noise, f = problem.noise, next(iter(problem.assumptions.values()), None)
    one_call = len(problem.system.calls) == 1
    if not (isinstance(noise, Sampling) and isinstance(f, Sector | RestrictedSecant) and one_call):
        raise InputError("the second-moment LMI is for methods with one sampled gradient a step")
    a, L = noise.component.m, noise.component.L
    moments = QuadraticConstraints(
        [[[-2 * a * L, a + L], [a + L, -1]], [[-2 * f.m, 1], [1, 0]]], [2 * noise.sigma2, 0]
    )
    implied = Problem(problem.system, dict.fromkeys(problem.assumptions, moments), problem.measure)
    remark = (
        "The first constraint below bounds $E(|u|^2)$: split $u$ into the change of the drawn "
        "gradient from $x*$ and its value at $x*$, and use $|a + b|^2 <= 2 |a|^2 + 2 |b|^2$. "
        "The second is the strong convexity of $f$ about $x*$."
    )
    return replace(general_lmi(implied, 0, with_values=False), splits_errors=False, remark=remark)
