"""LMIs from the literature whose signals are not simply a window of steps."""

from dataclasses import replace

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.assumptions import (
    QuadraticConstraints,
    RestrictedSecant,
    Sector,
    SmoothStronglyConvex,
)
from iqc_certify.core.exact import beside, inner, maker, row, square, stack
from iqc_certify.core.lmi.conditions import UNIT, decrease, positivity
from iqc_certify.core.lmi.forms import Basis, Condition, Fact, Lmi, Part, Term, Use
from iqc_certify.core.lmi.general import Choice, general_lmi
from iqc_certify.core.noise import Sampling
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import at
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


def off_by_one_lmi(problem: Problem) -> Lmi:
    """The weighted off-by-one constraint of Lessard, Recht and Packard, one step at a time.

    With v = u - m y, F = (L - m)(f - m|y|^2/2) - |v|^2/2 is nonnegative, and the interpolation
    inequalities for (*, k) and (k-1, k) bound it as below. Carrying F[k-1] in V gives their
    constraint for every weight up to min(1, rho2). At k = 0 the previous point is the solution.
    """
    system, f = _one_gradient(problem, "off-by-one")
    size, ((y_name, u_name),) = len(system.states), system.call_names()
    names = (*(at(x, 0) for x in system.states), at(f"{u_name} - L {y_name}", -1))
    basis = Basis(maker(system.C), (*names, at(u_name, 0)), ("F[k-1]", "F[k]"))
    state, z, u = basis.rows(0, size), basis.rows(size), basis.rows(size + 1)
    y, previous, current = system.C * state + system.D * u, basis.value(0), basis.value(1)
    facts = [
        Fact("F[k-1] >= 0", previous),
        Fact("F[k] >= 0", current),
        Fact("sector", inner(f.L * y - u, u - f.m * y) - current),
        Fact("off-by-one", inner(f.L * y - u + z, u - f.m * y) - current + previous),
    ]
    weight = "weight of F[k-1]"
    now = [Term("P", stack(state, z)), Term(weight, previous)]
    after = [Term("P", stack(system.A * state + system.B * u, u - f.L * y)), Term(weight, current)]

    own = Basis(basis.make, names, basis.values[:1])
    V = [Term("P", own.rows(0, size + 1)), Term(weight, own.value(0))]
    positive = positivity(own, V, square(own.rows(0, size)), [Fact("F[k-1] >= 0", own.value(0))])
    parts = [Part("P", names), Part(weight, own.values)]
    return Lmi([decrease(basis, now, after, facts), positive], {"P": size + 1}, UNIT, parts)


def dissipativity_lmi(problem: Problem) -> Lmi:
    """V = xi' P xi + f(x) - f* with P >= 0, where x is the first state (Hu and Lessard).

    V bounds |x - x*|^2 through strong convexity, and the other states follow from x.
    """
    system, f = _one_gradient(problem, "dissipativity")
    if f.m == 0 or not _is_history_of_first_state(system):
        raise InputError(
            "the dissipativity LMI needs m > 0, and a state made of the iterate and its past values"
        )
    size, x_name = len(system.states), system.states[0]
    names = tuple(at(x, 0) for x in system.states)
    values = tuple(f"{system.calls[0]}({at(x_name, step)})" for step in (0, 1))
    basis = Basis(maker(system.C), (*names, at(system.call_names()[0][1], 0)), values)
    state, u = basis.rows(0, size), basis.rows(size)
    y, successor = system.C * state + system.D * u, system.A * state + system.B * u
    x, x_next, value, value_next = row(state, 0), row(successor, 0), basis.value(0), basis.value(1)

    descent = inner(u, y - x_next) - f.L * square(x_next - y) / 2  # at most f(y) - f(x+)
    X1 = descent + inner(u, x - y) + f.m * square(x - y) / 2  # at most f(x) - f(x+)
    X2 = descent - inner(u, y) + f.m * square(y) / 2  # at most f* - f(x+)
    minimum = [
        Fact(f"{name} >= f*", form) for name, form in zip(values, (value, value_next), strict=True)
    ]
    now = [Term("P", state), Term(UNIT, value)]
    after = [Term("P", successor), Term(UNIT, value_next)]
    uses = [
        Use(UNIT, Fact("X1", value - value_next - X1), 0, 1),
        Use(UNIT, Fact("X2", -value_next - X2), 1, -1),
    ]

    own = Basis(basis.make, names)
    conditions = [
        replace(decrease(basis, now, after, minimum), uses=uses),
        Condition("positivity", "P >= 0", own, [Term("P", own.rows(0, size))]),
    ]
    return Lmi(conditions, {"P": size}, UNIT, [Part("P", names), Part(UNIT, values[:1])])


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
    plain = isinstance(f, Sector | RestrictedSecant) and len(problem.system.calls) == 1
    if not (isinstance(noise, Sampling) and plain):
        raise InputError("the second-moment LMI is for methods with one sampled gradient a step")
    make, a, L, m = maker(problem.system.C), noise.component.m, noise.component.L, vars(f)["m"]
    moments = QuadraticConstraints.symbolic(
        matrices=(make(2, 2, [-2 * a * L, a + L, a + L, -1]), make(2, 2, [-2 * m, 1, 1, 0])),
        offsets=(2 * noise.sigma2, 0),
    )
    assumptions = dict.fromkeys(problem.assumptions, moments)
    implied = Problem.symbolic(
        system=problem.system, assumptions=assumptions, measure=problem.measure
    )
    return general_lmi(implied, Choice(0, with_values=False))
