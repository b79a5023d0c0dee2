"""The LMI of a table method, reduced by its symmetry to a size that does not depend on n.

A signal that depends on the drawn index i is the sum of its mean over i and a fluctuation. The two
are orthogonal in expectation, so each kind has a block of its own.
"""

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Point
from iqc_certify.core.exact import ZERO, Matrix, beside, echelon, from_rows, maker, selector
from iqc_certify.core.forms import NOTHING, Column, Vector, function_value, mapped, signal, squares
from iqc_certify.core.jumps import Moment, TableSystem
from iqc_certify.core.kernel import Place
from iqc_certify.core.lmi.conditions import Lmi, Part, Term, decrease, positivity
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import MEAN, Basis, Site, at, pair_facts
from iqc_certify.core.text import combination

FLUCTUATION = 1  # the block; means are in block 0


def reduced_lmi(problem: Problem, with_values: bool = False) -> Lmi:
    """V = z' P z + the mean over j of d_j' P_spread d_j, with d_j = entry j - its mean.

    z is the shared states and the table means. `with_values` adds to z the gradient of f, and to V
    the value of f, at the current query point and, if z determines it, at the one before.
    The measure is |shared|^2 plus the mean of |entry j|^2, as deviations from the fixed point.
    """
    system, f = problem.system, problem.mean
    if not isinstance(system, TableSystem):
        raise InputError("the reduced LMI is for methods that keep a table")
    if with_values and not (f and any(one.uses_values for one in f.inequalities())):
        raise InputError("function values need f to be smooth and strongly convex, with m < L")
    of_f = () if f is None else f.inequalities() if with_values else f.sector_inequalities()
    ((y_name, u_name),) = system.call_names()
    means = [signal(i) for i in range(len(system.states))]

    # The points at which f is known so far. The last is the current one.
    queries = [(0, at(y_name, 0), system.query)]
    if with_values and (earlier := _previous_query(system)) is not None:
        queries.insert(0, (-1, at(combination(earlier, system.mean_names), 0), earlier))
    known = []
    for i, (step, label, query) in enumerate(queries):
        value = function_value(i) if with_values else NOTHING
        point = Point(mapped(query, means)[0], signal(len(means) + i), value)
        known.append(Site(Place("query", step), label, point))
    held = known if with_values else []  # those that V holds

    mean_names = [at(name, 0) for name in system.mean_names]
    z_names = (*mean_names, *(f"grad f({site.label})" for site in held))
    d_names = tuple(at(f"{table}_i - mean({table})", 0) for table in system.tables)
    weights = [Part(f"weight of f({site.label})", (f"f({site.label})",)) for site in held]

    def spread_from(first: int) -> list[Vector]:
        return [signal(first + i, FLUCTUATION) for i in range(len(d_names))]

    def on_means(z: list[Vector], sites: list[Site]) -> list[Term]:
        """The terms of V apart from the spread."""
        terms = [Term("P", Column([*z, *(site.point.u for site in sites)]))]
        return terms + [Term(w.unknown, s.point.f) for w, s in zip(weights, sites, strict=True)]

    # One step: the drawn entries and the drawn gradient fluctuate.
    names = [*mean_names, *(f"grad f({site.label})" for site in known)]
    spread, u_spread = spread_from(len(names)), signal(len(names) + len(d_names), FLUCTUATION)
    names += [*d_names, at(f"{u_name}_i - mean({u_name})", 0)]
    values, current = [part.signals[0] for part in weights], known[-1]
    inputs = [*means, current.point.u, *spread, u_spread]
    mean, fluctuation, *spreads = _moments(system)
    next_means = mapped(mean.T + fluctuation.T, inputs)
    following = []
    if with_values:  # the next query point is random, and so is the gradient of f there
        label, gradient = at(y_name, 1), signal(len(names)) + signal(len(names) + 1, FLUCTUATION)
        point = Point(mapped(system.query, next_means)[0], gradient, function_value(len(values)))
        following.append(Site(Place("query", 1), label, point))
        names += [f"E grad f({label})", f"grad f({label}) - its mean"]
        values.append(f"f({label})")
    now = [*on_means(means, held), Term("P_spread", Column(spread))]
    after = on_means(next_means, [*held, *following][1:])  # each point replaces the one before it
    after += [Term("P_spread", Column(mapped(T, inputs)), w) for _, w, T in spreads]
    drawn = current._replace(point=current.point._replace(u=current.point.u + u_spread))
    facts = pair_facts(problem.assumptions["f_i"].sector_inequalities(), "f_i", " of f_i", [drawn])
    facts += pair_facts(of_f, MEAN, " of f", [*known, *following])
    decreasing = decrease(Basis(tuple(names), tuple(values)), now, after, facts)

    spread = spread_from(len(z_names))
    positive = positivity(
        Basis(z_names + d_names, tuple(values[: len(held)])),
        [*on_means(means, held), Term("P_spread", Column(spread))],
        squares([*means, *spread]),
        pair_facts(of_f, MEAN, " of f", held),
    )
    return Lmi(
        [decreasing, positive],
        {"P": len(z_names), "P_spread": len(d_names)},
        [Part("P", z_names), Part("P_spread", d_names), *weights],
        remark="A term with the index $i$ stands for its mean over $i$.",
    )


def _moments(system: TableSystem) -> list[Moment]:
    """As matrices on (means, mean gradient, spread of the entries, spread of the gradient)."""
    counts = (len(system.states), 1, len(system.tables), 1)
    picks = (
        selector(maker(system.query), sum(counts), sum(counts[:i]), count)
        for i, count in enumerate(counts)
    )
    return system.next_moments(*picks)


def _previous_query(system: TableSystem) -> Matrix | None:
    """The row that, whatever i was drawn, maps the next z back to the current query point."""
    size = len(system.states)
    mean, fluctuation, *_ = _moments(system)
    means = selector(maker(system.query), mean.T.ncols(), 0, size)
    # The two parts act on different signals, so one equation covers both.
    reduced, pivots = echelon(
        beside((mean.T + fluctuation.T).transpose(), (system.query * means).transpose())
    )
    if size in pivots:
        return None
    return from_rows(
        [[reduced[pivots.index(j), size] if j in pivots else ZERO for j in range(size)]]
    )
