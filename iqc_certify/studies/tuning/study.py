"""The parameters that give the best certified rate, or the lowest noise floor at a given rate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import Underway, best_so_far, searching
from iqc_certify.core.noise import Noise
from iqc_certify.core.statements import rate_statement
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import whole_number
from iqc_certify.present.summary import as_text, summary_rows
from iqc_certify.search.certify import may_be_sublinear, solve
from iqc_certify.search.result import Result
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.horizon.posing import with_bound_options
from iqc_certify.spec.options import BOUND_OPTIONS, OPTIONS
from iqc_certify.spec.posing import Posed
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.tuning.best import BestFound
from iqc_certify.studies.tuning.choice import Tuned
from iqc_certify.studies.tuning.decay import DecayTuning, tuned_for_decay
from iqc_certify.studies.tuning.horizon.result import Design
from iqc_certify.studies.tuning.horizon.study import DESIGNS, designed
from iqc_certify.studies.tuning.objective import (
    AverageObjective,
    FloorObjective,
    Trial,
    rate_loss,
    rate_objective,
    required_gap,
)
from iqc_certify.studies.tuning.search import TuningSearch
from iqc_certify.studies.tuning.space import ParameterSpace

EVALUATIONS = 1000  # the default budget for each tuned parameter
PENALTIES = (4, 40, 400)  # for missing the asked rate: mild at first, as a harsh one is a cliff
HELD = 100  # in tolerances: a point that misses the rate and gains less than this is no better
COARSER = 30  # the tolerance with more history, which costs ten times as much and gains little
ONLY_OF_BOUNDS = BOUND_OPTIONS.keys() - OPTIONS.keys()  # a rate has a measure too
Rounds = list[TuningSearch[Posed]]  # the search for the rate, and then those for the floor


@dataclass(frozen=True, repr=False, kw_only=True)
class Tuning(BestFound, Result):
    """The result at the best parameters found. Its bounds are proved; their optimality is not."""

    def to_dict(self, with_proof: bool = True) -> dict[str, Any]:
        return super().to_dict(with_proof) | self._search_data()

    def __repr__(self) -> str:
        return as_text(self, [self._best_row(), *summary_rows(self)])


def tune(
    algorithm: Algorithm | str | Spec,
    *assumptions: Any,
    over: str | Sequence[str] | None = None,
    bounds: Mapping[str, Sequence[Any]] | None = None,
    max_evaluations: int | None = None,
    noise: Noise | None = None,
    design: str | None = None,
    **options: Any,
) -> Tuning | DecayTuning | Design:
    """Search for the parameters with the best certified rate, and certify them.

    The algorithm's own values, where it has any, are where the search starts. If there is no
    linear rate, it seeks the highest order p of 1/k^p, and then the least bound at k = 100.

    Args:
        over: the parameters to tune; by default, every continuous one in the equations.
        bounds: (low, high) by name. Each is a number, an expression such as "2/L", or None.
        max_evaluations: how many points to try; by default, up to 1000 for each parameter,
            or 20 for a sublinear rate.
        design: with `steps`, what is tuned: "schedule" (the default), a value for each step;
            "constant", one for all steps; or "fixed-step", every h in x_k+1 = x_k - sum h_kj g_j.

    The other arguments are those of `certify`. With noise and `at_rho2`, the search is for the
    lowest floor at that squared rate, or with prefer="average" for the lowest time average.
    With `steps`, or a problem that has a table [bound], they
    are those of `bound`, and the search is for the least bound after that many steps.
    """
    options = {name: value for name, value in options.items() if value is not None}
    has_table = isinstance(algorithm, Spec) and bool(algorithm.horizon)
    if has_table or design is not None or options.keys() & ONLY_OF_BOUNDS:
        spec = with_bound_options(Spec.of(algorithm, assumptions, noise), options)
        return designed(spec, design or DESIGNS[0], over, bounds, max_evaluations)
    spec = Spec.of(algorithm, assumptions, noise, **options)
    try:
        space = ParameterSpace(
            spec.with_options({"prefer": spec.options.get("prefer", "rate")}), over, bounds
        )
    except InputError:
        if (
            found := tuned_for_decay(spec, over, bounds, max_evaluations, has_linear=False)
        ) is None:
            raise
        return found
    if space.example.options.prefer != "rate" and space.example.options.at_rho2 is None:
        raise InputError("the floor falls without end as the rate slows: give a rate with at_rho2")
    linear = _tuned(space, max_evaluations)
    # A point that only circles ties with those that converge, so the search may have ended on it.
    if not (may_be_sublinear(linear) or linear.rho_lower == 1):
        return linear
    with searching(lambda within: best_so_far(within) or replace(linear, interrupted=True)):
        return tuned_for_decay(spec, over, bounds, max_evaluations, has_linear=True) or linear


def _tuned(space: ParameterSpace, max_evaluations: int | None) -> Tuning:
    budget = EVALUATIONS * len(space.names)
    if max_evaluations is not None:
        budget = whole_number(max_evaluations, "max_evaluations")
    options, for_floor = space.example.options, _seeks_floor(space.example)

    # For a floor, the rate need only be good enough.
    enough = rate_loss(required_gap(options) if for_floor else 1.0)
    if space.example.problem.flow is not None:
        enough = -math.inf
    searches = [TuningSearch(space, rate_objective, budget, enough)]
    underway = Underway("trying parameters", lambda: _estimate(searches))
    with searching(lambda _: _so_far(space, searches), underway):
        (search,) = searches
        if space.start is None or search.trial(space.start).loss >= 0:
            search.try_guesses()
        search.descend()
        for_floor = for_floor and search.best[0] <= enough
        if for_floor:
            search = _for_floor(searches)

        notes = []
        if search.evaluations >= search.budget:
            notes.append("The search was stopped by its limit on evaluations.")
        if search.best[0] >= 0:
            notes.append("The search found no parameters for which convergence is proved.")
        if search.best[0] <= enough and not for_floor:
            notes.append("The search stops at rho = 1e-6; other parameters may be faster still.")
        has_loss = search.best[0] < math.inf
        point = search.shortest() if has_loss else search.best[1] or space.fallback()
        return _certified(space, point, for_floor, search.evaluations, notes)


def _estimate(searches: Rounds) -> str | None:
    loss = searches[-1].best[0]
    if loss >= 0 or searches[0].space.example.problem.flow is not None:
        return None
    if len(searches) > 1:
        return f"best estimate {-1 / loss:.6g}"
    return f"best estimate of rho {math.exp(loss / 2):.7g}"


def _so_far(space: ParameterSpace, searches: Rounds) -> Tuning | None:
    """A trial is only an estimate, so the best point is certified now."""
    search = searches[-1]
    if not (point := search.best[1]):
        return None
    found = _certified(space, point, len(searches) > 1, search.evaluations, [], in_haste=True)
    return replace(found, interrupted=True)


def _for_floor(searches: Rounds) -> TuningSearch[Posed]:
    """Go on from a point with the asked rate, until a penalty holds the search to that rate."""
    for_average = searches[0].space.example.options.prefer == "average"
    for penalty in PENALTIES:
        search = _continued(
            searches, (AverageObjective if for_average else FloorObjective)(penalty)
        )
        if search.best[0] <= search.lowest[0] * (1 - HELD * search.tol):
            break
    if not for_average:
        return search
    return _continued(searches, AverageObjective(penalty, with_history=True), COARSER)


def _continued(
    searches: Rounds, objective: Callable[[Posed, float], Trial], coarser: float = 1
) -> TuningSearch[Posed]:
    """Add a search that starts where the last one ended."""
    last = searches[-1]
    search = TuningSearch(last.space, objective, last.budget, -math.inf)
    search.best, search.evaluations = (math.inf, last.best[1]), last.evaluations
    search.tol *= coarser
    searches.append(search)
    search.trial(last.best[1])
    search.descend()
    return search


def _seeks_floor(case: Posed) -> bool:
    """Whether a rate is given and the proof has a floor. Raises if the options do not apply."""
    asked = case.options.at_rho2
    has_floor = next(search_for(case.problem, case.options).searches()).lmi.has_floor
    if asked is None or not has_floor or not rate_statement(case.problem).is_rate_of_lmi:
        return False
    if asked >= 1:
        raise InputError("a floor needs a rate below 1: at_rho2 must be less than 1")
    return True


def _certified(
    space: ParameterSpace,
    point: Tuned,
    for_floor: bool,
    evaluations: int,
    remarks: list[str],
    in_haste: bool = False,
) -> Tuning:
    posed = space.case(point)
    if in_haste:
        posed = replace(posed, options=replace(posed.options, tight=False))
    values = dict(zip(space.names, point, strict=True))
    lowered = "average" if posed.options.prefer == "average" else "floor"
    goal = f"lowest {lowered} at this rate" if for_floor else "best rate"
    notes = [f"This is the {goal} found in {evaluations} trials; a better one may exist.", *remarks]
    notes += space.notes_on_bounds(point)
    result = solve(posed)
    if result.floor and posed.options.at_rho2 is None:
        notes.append("The floor was not tuned. Give a slower rate as at_rho2 to lower it.")
    result = replace(result, posed=replace(posed, notes=(*posed.notes, *notes)))
    algorithm = space.spec.algorithm
    return Tuning(
        **{field.name: getattr(result, field.name) for field in fields(result)},
        algorithm=algorithm(**{k: v for k, v in values.items() if k in algorithm.parameter_names}),
        values=values,
        objective=lowered if for_floor else "rate",
        evaluations=evaluations,
    )
