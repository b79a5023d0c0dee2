"""Which facts a proof may use, and where its chain is cut: from the cheapest plan to all facts."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from flint import fmpq

from iqc_certify.core.horizon.chain import Difference, Preference
from iqc_certify.core.horizon.facts import Facts, Pair
from iqc_certify.core.horizon.transcript import Transcript
from iqc_certify.core.kernel import FactName

WHOLE = 0  # the reach of the plan that has every fact
LONG = 1.9  # over L: a step from about 2/L on ensures no descent
LONGER = 1.3  # times another step, to stand out from it


class Plan(NamedTuple):
    reach: int  # how many visits apart the two points of a pair may be, unless one is a solution
    pairs: list[Pair]
    cuts: list[int]
    # By oracle: an m for which the search works with f - m |y|^2/2. With the least curvature, each
    # pair's form has a few rows and columns, where it would fill a large block.
    slopes: dict[str, fmpq]
    zero_means: list[FactName]
    spans_long_steps: bool = False  # whether it has the pairs of `_across_long_steps` too

    @property
    def text(self) -> str:
        if self.reach == WHOLE:
            return "all pairs of points"
        near = f"points up to {self.reach} calls apart" if self.reach > 1 else "neighbouring points"
        return f"{near} and the ends of long steps" if self.spans_long_steps else near


def near_plan(facts: Facts, reach: int) -> Plan:
    far = {oracle: _across_long_steps(facts, oracle) for oracle in facts.run.assumptions}
    run, pairs = facts.run, list[Pair]()
    for rule in facts.rules.values():
        visits = facts.visits[rule.oracle]
        solutions = [i for i in visits if run.visits[i].role == "solution"]
        others = [i for i in visits if run.visits[i].role != "solution"]
        near = {(i, j) for i in visits for j in (i, *solutions)}
        near.update((i, j) for k, i in enumerate(others) for j in others[k + 1 : k + 1 + reach])
        near.update(far[rule.oracle])
        both_ways = sorted(near.union((j, i) for i, j in near))
        pairs += filter(facts.applies, (Pair(rule, p, q) for p, q in both_ways))
    cuts, zero_means = _cuts(run, stride=reach), _near_zero_means(facts, reach)
    return Plan(reach, pairs, cuts, {}, zero_means, any(far.values()))


def _across_long_steps(facts: Facts, oracle: str) -> list[tuple[int, int]]:
    """A long step among shorter ones may go uphill, and only later points show what it gained.

    So its ends are paired with each later point, until a step about as long takes its place.
    """
    run = facts.run
    _, largest = run.assumptions[oracle].curvature() or (None, None)
    if not largest:
        return []
    steps = list(pairwise(i for i in facts.visits[oracle] if run.visits[i].role == "call"))
    lengths = [-_weight(run, run.visits[i].u, run.visits[j].y) * float(largest) for i, j in steps]
    pairs, pending = list[tuple[int, int]](), list[int]()
    for k, length in enumerate(lengths):
        pairs += [(end, steps[k][1]) for earlier in pending for end in steps[earlier]]
        if length > max(LONG, LONGER * min(lengths[max(k - 1, 0) : k + 2])):
            pending = [*(one for one in pending if lengths[one] > LONGER * length), k]
    return pairs


def _weight(run: Transcript, free: int, later: int) -> float:
    """That of a free vector in a later one."""
    weights = {free: 1.0}
    for number in range(free + 1, later + 1):
        terms = run.vectors[number].terms or ()
        weights[number] = sum(weights.get(i, 0) * float(weight) for i, weight in terms)
    return weights.get(later, 0)


def _near_zero_means(facts: Facts, reach: int) -> list[FactName]:
    """Each draw against the vectors that later ones combine, the solution, and recent visits."""
    run, names = facts.run, []
    last_use = {i: number for number, line in enumerate(run.vectors) for i, _ in line.terms or ()}
    solution = {i for visit in run.visits if visit.role == "solution" for i in visit[1:3]}
    alive, known = set[int](), 0
    for parts in run.draws:
        alive.update(range(known, known := parts[0]))
        alive = {number for number in alive if last_use.get(number, 0) > known}
        recent = set(solution)
        for visits in facts.visits.values():
            count = bisect_left(visits, known, key=lambda i: max(run.visits[i][1:3]))
            recent.update(
                i for v in visits[max(count - reach, 0) : count] for i in run.visits[v][1:3]
            )
        for drawn, vector in product(parts, sorted(alive | recent)):
            if facts.is_known(vector, drawn):
                names.append(facts.zero_mean(drawn, vector).fact.name)
    return names


def whole_plan(facts: Facts) -> Plan:
    curvatures = {name: kind.curvature() for name, kind in facts.run.assumptions.items()}
    slopes = {name: ends[0] for name, ends in curvatures.items() if ends and ends[0] > 0}
    return Plan(WHOLE, list(facts.pairs()), [], slopes, [fact.name for fact in facts.zero_means()])


def preference(run: Transcript, plan: Plan) -> Preference:
    leaning = {
        u: (visit.y, plan.slopes[visit.oracle])
        for u, (visit, _, step) in run.calls.items()
        if visit.oracle in plan.slopes and not step
    }
    return Preference(Positions(run), leaning)


def _cuts(run: Transcript, stride: int) -> list[int]:
    """Before every `stride` calls, so that a stage ends with the point of the next call."""
    visited = {number for visit in run.visits if visit.role != "solution" for number in visit[1:3]}
    answers = {visit.u for visit in run.visits}
    points = {visit.y for visit in run.visits if visit.u < visit.y}
    new = [i for i in run.free if i in visited and (i in answers or i in points)]
    return new[stride::stride]


def reaches(run: Transcript) -> Iterator[int]:
    """Doubling, while a stage stays well below the whole run."""
    yield 1
    reach = 4
    while 4 * reach * len(run.assumptions) <= len(run.free):
        yield reach
        reach *= 2


class Positions:
    """Chooses each stage's basis: oracle values, differences of points, and one point.

    Successive points are close, and floats would lose their difference.
    """

    def __init__(self, run: Transcript) -> None:
        answers = {visit.u for visit in run.visits}.union(*run.draws)
        self.weights: list[float] = []  # how each vector moves if all free points move by 1
        for number, (_, terms) in enumerate(run.vectors):
            moved = sum(self.weights[i] * float(weight) for i, weight in terms or ())
            self.weights.append(float(number not in answers) if terms is None else round(moved, 6))

    def __call__(self, vectors: list[int]) -> list[Difference]:
        points = [number for number in vectors if self.weights[number] == 1]
        others = [(number, 0) for number in vectors if self.weights[number] != 1]
        return [*others, *((later, earlier) for earlier, later in pairwise(points))]
