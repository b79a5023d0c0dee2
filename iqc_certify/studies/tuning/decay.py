"""The parameters that give the best sublinear rate: the highest order, then the least bound."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import searching
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.methods.expressions import whole_number
from iqc_certify.present.claim import ACCURACY
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.summary import Rows
from iqc_certify.search.certify import certify
from iqc_certify.spec.horizon.endless import EndlessQuestion
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.beyond_linear import beyond_linear
from iqc_certify.studies.tuning.best import BestFound
from iqc_certify.studies.tuning.choice import Tuned
from iqc_certify.studies.tuning.objective import NO_PROOF, Trial
from iqc_certify.studies.tuning.search import TuningSearch
from iqc_certify.studies.tuning.space import Space

AT = 100  # the k at which bounds of one order are compared
EVALUATIONS = 20  # the default budget for each parameter: a trial is a whole search for a proof
# What a whole order is worth, as a factor of the bound. No choice of parameters gains as much.
ORDER_WORTH = 1e60
SUM_HANDICAP = 0.1  # in orders: a bound on the best iterate ranks below one on the last


@dataclass(frozen=True, repr=False, kw_only=True)
class DecayTuning(BestFound, DecayResult):
    """The result at the best parameters found. Its bound is proved; their optimality is not."""

    def to_dict(self, with_proof: bool = True) -> dict[str, Any]:
        return super().to_dict(with_proof) | self._search_data()

    def rows(self, accuracy: Any = ACCURACY) -> Rows:
        return [self._best_row(), *super().rows(accuracy)]


class _DecaySpace(Space[EndlessQuestion]):
    tol = 1e-3  # a proved constant may give up 1e-4, and a larger proof is tried for 5e-3

    def pose(self, spec: Spec) -> EndlessQuestion:
        return EndlessQuestion(spec)

    def setting(self, posed: EndlessQuestion) -> object:
        return posed.assumptions, posed.setting.noise

    def why_fixed(self, name: str) -> str | None:
        return super().why_fixed(name) if name in self.known() else "it depends on k"

    def guesses(self) -> list[Tuned]:
        """Early values of every parameter first, as only a few points are tried."""
        points = list(self.round_points())
        values = [list(dict.fromkeys(column)) for column in zip(*points, strict=True)]
        return sorted(points, key=lambda point: sum(map(list.index, values, point)))

    def scales(self, point: Tuned) -> list[float]:
        widths = (high - low or math.inf for low, high in (span.floats for span in self.intervals))
        return [min(abs(float(x)) or 1.0, width) for x, width in zip(point, widths, strict=True)]


def _loss(claim: DecayClaim) -> float:
    decay, problem = claim.certificate.decay, claim.certificate.problem
    growth = ((AT + 1) / (problem.opening.count + 1)) ** float(decay.loss)
    rank = claim.order - (SUM_HANDICAP if decay.is_sum else 0)
    return float(-(ORDER_WORTH**rank) * float(decay.inverse(problem.lag)(AT)) / growth)


def _one_measure(example: EndlessQuestion) -> str:
    """Bounds on different measures cannot be compared, so only those on the first one count."""
    if "measure" in example.spec.options:
        return example.measures()[0]
    measure = next(iter(example.measures()), None)
    if measure is None or example.horizon(measure, 0).measure.looks_ahead:
        raise InputError(
            "there is no linear rate, and the usual measure is the length of a step, which any "
            "method with short steps makes small: name the measure to tune for"
        )
    return measure


def tuned_for_decay(
    spec: Spec, over: Any, bounds: Any, max_evaluations: int | None, has_linear: bool
) -> DecayTuning | None:
    """`has_linear` says whether a linear rate could be asked for.

    None if nothing is to be added to that result, or to why there is none.
    """
    if spec.asks_linear_rate:
        return None
    try:
        space = _DecaySpace(spec, over, bounds)
    except InputError:
        if not has_linear and beyond_linear(spec) is not None:
            raise
        return None
    if not has_linear and not space.example.is_beyond_linear:
        return None
    measure = _one_measure(space.example)
    budget = EVALUATIONS * len(space.names)
    if max_evaluations is not None:
        budget = whole_number(max_evaluations, "max_evaluations")
    results: dict[Tuned, DecayResult] = {}

    def objective(case: EndlessQuestion, ceiling: float) -> Trial:
        point = tuple(case.parameters[name] for name in space.names)
        result = results[point] if point in results else certify(case.spec)
        if not isinstance(result, DecayResult):
            return NO_PROOF
        results[point] = result
        claim, wanted = result.claim, case.horizon(measure, 0).measure
        if claim is None or claim.certificate.problem.opening.measure != wanted:
            return NO_PROOF
        return Trial(_loss(claim))

    def tuning(point: Tuned, notes: list[str], interrupted: bool = False) -> DecayTuning:
        result, values = results[point], dict(zip(space.names, point, strict=True))
        notes = [*result.notes, *notes, *space.notes_on_bounds(point)]
        result = replace(result, notes=tuple(notes), interrupted=interrupted)
        own = {name: x for name, x in values.items() if name in spec.algorithm.parameter_names}
        return DecayTuning(
            **{field.name: getattr(result, field.name) for field in fields(result)},
            algorithm=spec.algorithm(**own),
            values=values,
            objective="decay",
            evaluations=search.evaluations,
        )

    search = TuningSearch(space, objective, budget, -math.inf)
    with searching(lambda _: tuning(search.best[1], [], True) if search.best[1] else None):
        if space.start is None or search.trial(space.start).loss >= 0:
            search.try_guesses()
        search.descend()
        if search.best[0] == math.inf:
            if has_linear or not results:
                return None
            failure = f"No bound on the {measure} was found in {search.evaluations} trials."
            return tuning(next(iter(results)), [failure])
        was_stopped, point = search.evaluations >= budget, search.shortest()
    notes = [
        f"This is the highest order, and then the least bound at k = {AT}, found in "
        f"{search.evaluations} trials; a better one may exist."
    ]
    if was_stopped:
        notes.append("The search was stopped by its limit on evaluations.")
    return tuning(point, notes)
