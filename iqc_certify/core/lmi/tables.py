"""The LMI of a table method, reduced by its symmetry to a size that does not depend on n.

A random signal is a matrix of two rows: its mean over the drawn index i, and its fluctuation.
`inner` adds up the rows, which is the expectation over i.
"""

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.assumptions import Inequality, Point
from iqc_certify.core.exact import (
    Matrix,
    beside,
    echelon,
    from_rows,
    maker,
    selector,
    square,
    stack,
)
from iqc_certify.core.jumps import TableSystem
from iqc_certify.core.lmi.conditions import UNIT, decrease, positivity
from iqc_certify.core.lmi.forms import Basis, Fact, Lmi, Part, Term
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import at, pair_facts
from iqc_certify.core.text import combination


def reduced_lmi(problem: Problem, with_values: bool = False) -> Lmi:
    """V = z' P z + the mean over j of d_j' P_spread d_j, with d_j = entry j - its mean.

    z is the shared states and the table means. `with_values` adds to z the gradient of f, and to V
    the value of f, at the current query point and, if z determines it, at the one before.
    The measure is |shared|^2 plus the mean of |entry j|^2, as deviations from the fixed point.
    """
    system, mean = problem.system, problem.mean
    if not isinstance(system, TableSystem):
        raise InputError("the reduced LMI is for methods that keep a table")
    if with_values and not (mean and any(one.uses_values for one in mean.inequalities())):
        raise InputError("function values need f to be smooth and strongly convex, with m < L")
    of_mean = (
        () if mean is None else mean.inequalities() if with_values else mean.sector_inequalities()
    )
    make, size, tables = maker(system.query), len(system.states), len(system.tables)
    ((y_name, u_name),) = system.call_names()

    # The points at which f is known, as rows on z. The last is the current one.
    earlier = _previous_query(system) if with_values else None
    places = {} if earlier is None else {at(combination(earlier, system.mean_names), 0): earlier}
    places[at(y_name, 0)] = system.query
    kept = len(places) if with_values else 0  # how many of them V holds
    gradients = [f"grad f({name})" for name in places]
    values = tuple(f"f({name})" for name in places)[:kept]
    z_names = (*(at(name, 0) for name in system.mean_names), *gradients[:kept])
    d_names = tuple(at(f"{table}_i - mean({table})", 0) for table in system.tables)
    parts = [
        Part("P", z_names),
        Part("P_spread", d_names),
        *(Part(f"weight of {v}", (v,)) for v in values),
    ]
    weights = [part.unknown for part in parts[2:]]

    def lyapunov(basis: Basis, spread_at: int) -> list[Term]:
        terms = [
            Term("P", basis.rows(0, len(z_names))),
            Term("P_spread", basis.rows(spread_at, tables)),
        ]
        return terms + [Term(weight, basis.value(i)) for i, weight in enumerate(weights)]

    def known_points(basis: Basis) -> dict[str, Point]:
        return {
            name: Point(
                stack(place * basis.rows(0, size), basis.zero(1)),
                stack(basis.rows(size + i), basis.zero(1)),
                basis.value(i) if with_values else basis.zero(),
            )
            for i, (name, place) in enumerate(places.items())
        }

    spread_at, following = size + len(places), at(y_name, 1)
    names = (*z_names[:size], *gradients, *d_names, at(f"{u_name}_i - mean({u_name})", 0))
    next_names = (f"E grad f({following})", f"grad f({following}) - its mean") * with_values
    basis = Basis(make, names + next_names, values + (f"f({following})",) * with_values)
    points, u_spread = known_points(basis), basis.rows(spread_at + tables)
    u, current = basis.rows(spread_at - 1), points[at(y_name, 0)]
    z_mean, z_fluctuation, *spreads = system.next_moments(
        basis.rows(0, size), u, basis.rows(spread_at, tables), u_spread
    )
    z_next = [z_mean.T, z_fluctuation.T]
    after = [Term("P_spread", T, weight) for _, weight, T in spreads]
    if with_values:  # one step on, each point takes the place of the one before it
        y_next = stack(*(system.query * part for part in z_next))
        points[following] = Point(y_next, basis.rows(len(names), 2), basis.value(kept))
        moved = list(points.values())[1:]
        z_next = [
            stack(z_next[i], *(selector(make, 2, i) * point.u for point in moved)) for i in (0, 1)
        ]
        after += [Term(weight, point.f) for weight, point in zip(weights, moved, strict=True)]
    after += [Term("P", part) for part in z_next]
    drawn = {at(y_name, 0): current._replace(u=stack(u, u_spread))}
    facts = _facts(problem.assumptions["f_i"].sector_inequalities(), "f_i", drawn, basis)
    decreasing = decrease(
        basis, lyapunov(basis, spread_at), after, facts + _facts(of_mean, "f", points, basis)
    )

    own = Basis(make, z_names + d_names, values)
    measure = square(own.rows(0, size)) + square(own.rows(len(z_names), tables))
    known = _facts(of_mean, "f", known_points(own), own) if with_values else []
    positive = positivity(own, lyapunov(own, len(z_names)), measure, known)
    return Lmi([decreasing, positive], {"P": len(z_names), "P_spread": tables}, UNIT, parts)


def _facts(
    inequalities: tuple[Inequality, ...], oracle: str, points: dict[str, Point], basis: Basis
) -> list[Fact]:
    return pair_facts(
        inequalities, f" of {oracle}", points, Point(basis.zero(2), basis.zero(2), basis.zero())
    )


def _previous_query(system: TableSystem) -> Matrix | None:
    """The row that, whatever i was drawn, maps the next z back to the current query point."""
    size, tables = len(system.states), len(system.tables)
    basis = Basis(maker(system.query), ("",) * (size + tables + 2))
    means = basis.rows(0, size)
    signals = (means, basis.rows(size), basis.rows(size + 1, tables), basis.rows(size + tables + 1))
    mean, fluctuation, *_ = system.next_moments(*signals)
    # The two parts act on different signals, so one equation covers both.
    reduced, pivots = echelon(
        beside((mean.T + fluctuation.T).transpose(), (system.query * means).transpose())
    )
    if size in pivots:
        return None
    return from_rows([[reduced[pivots.index(j), size] if j in pivots else 0 for j in range(size)]])
