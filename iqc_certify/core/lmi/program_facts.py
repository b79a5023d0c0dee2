"""All that the assumptions say about an unrolled program."""

from collections.abc import Iterator
from itertools import combinations, permutations

from iqc_certify.core.classes.base import SOLUTION, Assumption, Inequality
from iqc_certify.core.classes.functions import Quadratic
from iqc_certify.core.classes.saddle import Saddle
from iqc_certify.core.exact import HALF
from iqc_certify.core.forms import Form, Vector, constant, inner, square
from iqc_certify.core.kernel import Fact, FactName, MatrixFact, Place
from iqc_certify.core.programs.calls import EACH, WHOLE
from iqc_certify.core.programs.signals import DUAL
from iqc_certify.core.programs.unrolling import Linear, Unrolling
from iqc_certify.core.run import MEAN, Site, pair_facts

AT_SOLUTION = Site(Place("solution"), "*", SOLUTION)


def facts_of(run: Unrolling) -> Iterator[Fact | MatrixFact]:
    for oracle in run.program.oracles:
        kind = run.classes[oracle, WHOLE]
        if isinstance(kind, Saddle):
            yield from _saddle_facts(run, oracle, kind)
        elif oracle == run.program.sampled:
            yield from _sum_facts(run, oracle)
        else:
            suffix = f" of {oracle}" if len(run.program.oracles) > 1 else ""
            sites = _sites(run, oracle, WHOLE)
            yield from pair_facts(_inequalities(run, kind), oracle, suffix, sites)
    yield from _block_facts(run)
    for position, (call, label, given, error) in enumerate(run.erred):
        rule, place = "variance" if call.zero_mean else "size", Place("error", 0, position)
        form = square(given, call.relative) + constant(call.absolute) - square(error)
        yield Fact(FactName(rule, "(noise)", (place,)), f"{rule}({label})", form)
    if run.has_offsets:
        name = FactName("variance at x*", "(noise)", ())
        yield Fact(name, name.rule, constant(run.program.sigma2) - square(run.offset))
    for position, linear in enumerate(run.linear.values()):
        yield from linear_facts(linear, Place("map", 0, position))


def _inequalities(run: Unrolling, kind: Assumption) -> tuple[Inequality, ...]:
    if isinstance(kind, Quadratic) and not any(asked.step < 0 for asked in run.asked):
        return ()  # its Hessian's facts say it all
    return kind.inequalities() if run.with_values else kind.sector_inequalities()


def _sites(run: Unrolling, oracle: str, who: object) -> list[Site]:
    return [
        Site(Place("point", 0, position), asked.label, asked.point)
        for position, asked in enumerate(run.asked)
        if (asked.oracle, asked.who) == (oracle, who)
    ]


def _sum_facts(run: Unrolling, oracle: str) -> Iterator[Fact]:
    """Of the components, averaged over j; of their mean; and of the mean of each drawn batch."""
    each, whole = run.classes[oracle, EACH], run.classes[oracle, WHOLE]
    inequalities, own = _inequalities(run, each), _sites(run, oracle, EACH)
    yield from pair_facts(inequalities, oracle, f" of {oracle}_j", own)

    # Where the components have the class of f, their inequalities imply those of f.
    shared = [site for site in own if not run.blocks.spread(site.point.y).weights]
    sites = _sites(run, oracle, WHOLE)
    labels = {site.label for site in shared} if each == whole else set()
    implied = {site.place for site in sites if site.label in labels} | {AT_SOLUTION.place}
    for fact in pair_facts(_inequalities(run, whole), MEAN, f" of {oracle}", sites):
        if not implied.issuperset(fact.name.places):
            yield fact

    for draw in dict.fromkeys(a.who for a in run.asked if a.who not in (WHOLE, EACH)):
        drawn = _sites(run, oracle, draw)
        older = [
            site._replace(point=site.point._replace(u=run.picked(site.point.u, draw)))
            for site in shared
            if run.is_older(site.point.u, draw) and run.is_older(site.point.y, draw)
        ]
        for fact in pair_facts(inequalities, oracle, f" of {oracle}_i", [*drawn, *older]):
            if any(site.place in fact.name.places for site in drawn):
                yield fact


def _saddle_facts(run: Unrolling, oracle: str, kind: Saddle) -> Iterator[Fact]:
    def split(v: Vector) -> tuple[Vector, Vector]:
        dual = run.blocks.where(v, lambda block: block.part == DUAL)
        return v - dual, dual

    sites = [*_sites(run, oracle, WHOLE), AT_SOLUTION]
    for i, j in permutations(range(len(sites)), 2):
        p, q = sites[i], sites[j]
        for rule, form in kind.between(p.point, q.point, split, i < j).items():
            if run.with_values or rule in ("monotone", "lipschitz"):
                name = FactName(rule, oracle, (p.place, q.place))
                yield Fact(name, f"{rule} of {oracle}({p.label}, {q.label})", form)


def _block_facts(run: Unrolling) -> Iterator[Fact]:
    """The descent inequality, between two points that differ on the drawn block alone."""
    blocks = run.program.blocks
    if blocks is None or blocks.L is None or not run.with_values or ("block", ()) not in run.levels:
        return
    oracle, level = run.program.oracles[0], run.levels["block", ()]
    for p, q in permutations(_sites(run, oracle, WHOLE), 2):
        move = p.point.y - q.point.y
        on_block = run.on_block(run.blocks.at_levels(move, range(level)) * blocks.count, ())
        if on_block is not None and (move - on_block).is_zero() and p.point.f.values:
            form = q.point.f + inner(q.point.u + move * (blocks.L * HALF), move) - p.point.f
            name = FactName("block descent", oracle, (p.place, q.place))
            yield Fact(name, f"block descent({p.label}, {q.label})", form)


def linear_facts(linear: Linear, place: Place) -> Iterator[Fact | MatrixFact]:
    """With inputs X and outputs Y: X'Y = Y'X, and (Y - low X)'(high X - Y) is semidefinite.

    For low = -high, the symmetric part of that matrix is high^2 X'X - Y'Y, whatever the map is.
    """
    pairs = linear.samples.pairs
    entries: list[list[Form]] = [
        [inner(y - x * linear.low, other_x * linear.high - other_y) for other_x, other_y in pairs]
        for x, y in pairs
    ]
    name, label = FactName("spectrum", "(map)", (place,)), f"spectrum of {linear.label}"
    if len(pairs) == 1:
        yield Fact(name, label, entries[0][0])
    elif pairs:
        yield MatrixFact(name, label, entries)
    for a, b in combinations(range(len(pairs)), 2) if linear.symmetric else ():
        form = inner(pairs[a][0], pairs[b][1]) - inner(pairs[a][1], pairs[b][0])
        name = FactName("symmetry", "(map)", (place, Place("entry", a, b)))
        yield Fact(name, f"symmetry of {linear.label}, {a + 1} {b + 1}", form, is_equality=True)
