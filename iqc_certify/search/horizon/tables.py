"""An example from the dual of a plan: points that nearly satisfy all facts, mixed with a little of
a run that satisfies them strictly.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import ONE, ZERO, binary, identity, row
from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.checker import CheckedExample, check_example
from iqc_certify.core.horizon.example import Realized
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.members import Oracle
from iqc_certify.core.horizon.table import MAX_EXACT, Table, all_vectors, matrix_facts, slacks
from iqc_certify.core.horizon.transcript import Finite, Transcript
from iqc_certify.sdp.solvers import Array
from iqc_certify.sdp.sparse.elimination import Elimination
from iqc_certify.sdp.sparse.layout import Dual, floats
from iqc_certify.sdp.sparse.minimize import inner_dual
from iqc_certify.search.horizon.plans import WHOLE
from iqc_certify.search.horizon.trials import Trials
from iqc_certify.search.horizon.upper import PlanSearch

INNER_SLOPES = np.array([0.35, 0.6, 0.85])  # along the linear members of each class
DEPTHS = (1e-3, 1e-5)  # of a dual solution that is to satisfy the facts strictly
NEGLIGIBLE = 1e-4  # a coordinate this small beside the largest is first left out
SHARES = 10 ** np.arange(-10, 1, 0.5)  # of the strict run, at which better values are sought
# A further share must outweigh rounding, and what restoring any equations changes.
SPARE, SPARE_FOR_EQUATIONS = (1e-8, 1e-6), (1e-5, 1e-3)


class Points(NamedTuple):
    X: Array  # a row for each free vector
    scalars: Array

    def realized(self, run: Transcript) -> Realized:
        vectors = np.array(all_vectors(run, list(self.X), float))
        gram = (vectors @ vectors.T).tolist()
        return Realized(lambda i, j: gram[i][j], self.scalars.item, float)

    def measure(self, run: Transcript) -> float:
        return min(map(self.realized(run), run.measures))

    def slacks(self, facts: Facts) -> Array:
        """Of the inequalities; for a matrix, its least eigenvalue."""
        realized = self.realized(facts.run)
        found = [slack for slack, is_equality in slacks(facts, realized) if not is_equality]
        for fact in matrix_facts(facts):
            M = np.array([list(map(realized, line)) for line in fact.entries])
            found.append(np.linalg.eigvalsh(M + M.T)[0])
        return np.array(found)

    def mixed(self, other: "Points", share: float) -> "Points":
        X = np.hstack([self.X * np.sqrt(1 - share), other.X * np.sqrt(share)])
        return Points(X, (1 - share) * self.scalars + share * other.scalars)

    def principal(self, threshold: float) -> "Points":
        """Turned so that the first coordinates are the largest, and without the least."""
        lengths = np.linalg.norm(self.X, axis=1, keepdims=True)
        _, values, axes = np.linalg.svd(
            self.X / np.where(lengths > 0, lengths, 1), full_matrices=False
        )
        return self._replace(X=self.X @ axes[values >= threshold * values[0]].T)


def points_of(search: PlanSearch, dual: Dual) -> Points:
    """Each stage's new vectors follow from the carried ones by regression."""
    run, stages = search.program.run, search.checker.chain.stages
    place = {number: position for position, number in enumerate(run.free)}
    X, rows, used = np.zeros((len(place), len(place))), {0: np.zeros(len(place))}, 0
    for stage, factor in zip(stages, dual.factors, strict=False):
        size, carried = len(stage.basis), stage.carried
        if not size:
            continue
        lower = np.linalg.qr(factor.T).R.T
        old = np.array([rows[a] - rows[b] for a, b in stage.basis[:carried]]).reshape(
            carried, len(place)
        )
        lengths = np.linalg.norm(lower[:carried], axis=1, keepdims=True) + 1e-300
        white = np.linalg.lstsq(lower[:carried, :carried] / lengths, old / lengths, rcond=1e-9)[0]
        new = lower[carried:, :carried] @ white
        new[:, used : used + size - carried] = lower[carried:, carried:]
        used += size - carried
        vectors = floats(stage.span.T) @ np.vstack([old, new])
        rows = dict(zip(stage.span.numbers, vectors, strict=True))
        for number, _ in stage.basis[carried:]:
            X[place[number]] = rows[number]
    scalars = np.zeros(len(run.scalars))
    scalars[search.program.scalars] = -dual.equations
    for scalar, (y, half) in search.program.shifts.items():
        scalars[scalar] += float(half) * rows[y] @ rows[y]
    return Points(X, scalars)


def _strict_points(search: PlanSearch, trials: Trials | None) -> Iterator[Points]:
    """Runs that may satisfy every inequality strictly."""
    run = search.program.run
    if trials is not None:
        oracles = {
            name: Oracle(trials.line(name)(np.roll(INNER_SLOPES, k)).slope)
            for k, name in enumerate(run.assumptions)
        }
        trial = trials(oracles, trials.inputs, only_points=True)
        if np.isfinite(trial.scale).all():
            weights = trial.scale / (2 * len(trial.scale))
            X = np.array([trial.vectors[number] * np.sqrt(weights) for number in run.free])
            values = [np.sum(trial.realized.scalar(i) * weights) for i in range(len(run.scalars))]
            yield Points(X, np.array(values))
    if search.plan.reach == WHOLE:
        for depth in DEPTHS:
            if (dual := inner_dual(search.scaled, depth)) is not None:
                yield points_of(search, dual)


class ValueGraph:
    """The pairs that bound one function value by another. Shortest paths make them all hold.

    The dual of a chain knows nothing of distant pairs, so its values often break them.
    """

    def __init__(self, facts: Facts) -> None:
        run, edges = facts.run, []
        first = sum(not is_equality for *_, is_equality in run.conditions)
        for position, (rule, p, q) in enumerate(facts.pairs(), first):
            if rule.form.values == {
                0: 1,
                1: -1,
            }:  # f_q <= f_p + ..., where scalar 0 stands for zero
                edges.append((position, run.visits[p].value or 0, run.visits[q].value or 0))
        self.positions, self.sources, self.targets = np.array(edges, dtype=int).reshape(-1, 3).T
        self.fixed = [0, *(v.value for v in run.visits if v.role == "solution" and v.value)]
        self.count = len(run.scalars)

    def raised(self, slack: Array) -> Array | None:
        """The largest change of the values that keeps these slacks nonnegative, if any does."""
        lengths = np.full((self.count, self.count), np.inf)
        np.minimum.at(lengths, (self.sources, self.targets), slack[self.positions])
        change = np.full(self.count, np.inf)
        change[self.fixed] = 0
        for _ in range(self.count):
            lower = np.minimum(change, (change[:, None] + lengths).min(axis=0))
            if lower[self.fixed].any():
                break
            if (lower == change).all():
                return np.where(np.isfinite(change), change, 0)
            change = lower
        return None


def _variants(
    worst: Points, facts: Facts, graph: ValueGraph | None, room: Array
) -> Iterator[tuple[Points, Array]]:
    """The points in few dimensions and in all, and each with better values; and their slacks."""
    few, full = worst.principal(NEGLIGIBLE), worst.principal(0)
    for points in (few, full) if few.X.shape != full.X.shape else (full,):
        yield points, (slack := points.slacks(facts))
        if graph is None or not len(graph.positions):
            continue
        for share in SHARES:
            if (change := graph.raised(slack + share * room)) is not None:
                better = points._replace(scalars=points.scalars + change)
                yield better, better.slacks(facts)
                break


def tables_of(
    problem: Finite, facts: Facts, search: PlanSearch, trials: Trials | None, tolerance: float
) -> Iterator[tuple[float, Callable[[], CheckedExample | None]]]:
    """Points that satisfy the facts in floats, the most promising first: the measure of each, and
    the call that checks it.
    """
    run, equations = facts.run, _equations(facts)
    if equations and (search.plan.reach != WHOLE or len(run.free) > MAX_EXACT):
        return
    dual = search.latest.dual() if search.latest else inner_dual(search.scaled, 0)
    if dual is None:
        return
    worst, graph = points_of(search, dual), None if equations else ValueGraph(facts)
    for strict in _strict_points(search, None if equations else trials):
        if not ((room := strict.slacks(facts)) >= 0).all():
            continue
        mixtures = [(strict.measure(run), strict)]  # all there is, if the solver's dual is poor
        for points, slack in _variants(worst, facts, graph, room):
            lacking = np.maximum(-slack, 0)
            share = 1.05 * (lacking / (lacking + room + 1e-300)).max(initial=0)
            for spare in SPARE_FOR_EQUATIONS if equations else SPARE:
                mixture = points.mixed(strict, min(share + spare, 1))
                mixtures.append((mixture.measure(run), mixture))
        # Of those that are about as good as the best, the one in fewest dimensions comes first.
        best = max(measure for measure, _ in mixtures)
        enough = best - tolerance / 4 * abs(best)
        mixtures.sort(key=lambda found: (-min(found[0], enough), found[1].X.shape[1]))
        for measure, points in mixtures:
            yield measure, partial(_checked, problem, points, equations)


def standing_still(problem: Finite) -> CheckedExample | None:
    """The run in which everything is zero. It shows at least that some run exists."""
    run = problem.transcript
    return _checked(problem, Points(np.zeros((len(run.free), 1)), np.zeros(len(run.scalars))), [])


def _checked(problem: Finite, points: Points, equations: list[Form]) -> CheckedExample | None:
    try:
        return check_example(problem, _table(problem.transcript, points, equations))
    except InvalidCertificate:
        return None


def _equations(facts: Facts) -> list[Form]:
    run = facts.run
    forms = [form for _, form, is_equality in run.conditions if is_equality]
    if any(rule.is_equality for rule in facts.rules.values()):
        forms += [
            rule.at(run.visits[p], run.visits[q])
            for rule, p, q in facts.pairs()
            if rule.is_equality
        ]
    return forms


def _table(run: Transcript, points: Points, equations: list[Form]) -> Table:
    scalars = list(map(binary, points.scalars.tolist()))
    if not equations:
        X = points.principal(0).X
        return Table(
            fmpq_mat([[*map(binary, line)] for line in X.tolist()]),
            (ONE,) * X.shape[1],
            tuple(scalars),
        )
    # Equations are linear in the inner products. They are restored there, and then factored.
    size, gram = len(run.free), points.X @ points.X.T
    entries = list(combinations_with_replacement(range(size), 2))
    rows = all_vectors(run, [row(identity(size), i) for i in range(size)], fmpq)
    linears = []
    for form in equations:
        M = fmpq_mat(size, size)
        for (_, i, j), entry in form.gram.items():
            M += rows[i].transpose() * rows[j] * (entry if i == j else 2 * entry)
        weights = [M[i, i] if i == j else M[i, j] + M[j, i] for i, j in entries]
        weights = [form.constant, *weights, *map(form.weight, range(len(scalars)))]
        linears.append({j: weight for j, weight in enumerate(weights) if weight})
    room = [0.0, *(np.sqrt(gram[i, i] * gram[j, j]) for i, j in entries), *abs(points.scalars)]
    x = Elimination(linears, room).restore(
        [ONE, *(binary(float(gram[at])) for at in entries), *scalars]
    )
    G = fmpq_mat(size, size)
    for (i, j), entry in zip(entries, x[1:], strict=False):
        G[i, j] = G[j, i] = entry
    columns, weights = [], []
    for i in range(size):
        if (pivot := G[i, i]) != ZERO:
            columns.append(row(G, i) / pivot)
            weights.append(pivot)
            G -= columns[-1].transpose() * columns[-1] * pivot
    X_exact = fmpq_mat([column.entries() for column in columns]).transpose()
    return Table(X_exact, tuple(weights), tuple(x[1 + len(entries) :]))
