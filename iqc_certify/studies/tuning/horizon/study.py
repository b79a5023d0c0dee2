"""The method with the least bound after N steps: floats find it, and `solve_bound` proves it."""

import math
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.base.progress import Underway, doing, searching
from iqc_certify.methods.expressions import whole_number
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.search.horizon.bound import solve_bound
from iqc_certify.spec.horizon.posing import PosedBound, pose_bound
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.tuning.choice import Tuned
from iqc_certify.studies.tuning.horizon.family import (
    Family,
    StepChoice,
    algorithm_of,
    pose_for_design,
)
from iqc_certify.studies.tuning.horizon.fixed_step import fixed_step
from iqc_certify.studies.tuning.horizon.program import FloatProgram
from iqc_certify.studies.tuning.horizon.result import Design
from iqc_certify.studies.tuning.horizon.search import FINEST, DesignSearch

DESIGNS = ("schedule", "constant", "fixed-step")
MAX_SLOTS = 250
# The default budget of evaluations, which is the work over n^4 for n free vectors.
WORK, LEAST_BUDGET, MOST_BUDGET = 1e8, 100, 4000
LOOSE = 0.01  # a proof this far above what floats found deserves a remark


def designed(spec: Spec, kind: Any, over: Any, bounds: Any, max_evaluations: Any) -> Design:
    if kind not in DESIGNS:
        raise unknown_name("design", str(kind), DESIGNS)
    budget = None if max_evaluations is None else whole_number(max_evaluations, "max_evaluations")
    try:
        with np.errstate(all="ignore"):  # floats only suggest, and may overflow on the way
            program = FloatProgram.of(_family(spec, kind, over, bounds))
            search = DesignSearch(program, budget or _budget(program))
            with searching(lambda _: _so_far(search), Underway(best=lambda: _estimate(search))):
                search.run()
                point = search.shortest()
                doing("proving the best design")
                return _proved(search, point)
    except OverflowError:
        raise InputError("the problem's numbers are too large or too small to tune") from None


def _family(spec: Spec, kind: str, over: Any, bounds: Any) -> Family:
    if kind == "fixed-step":
        if over is not None:
            raise InputError("a fixed-step design tunes all its coefficients, so it takes no over")
        return fixed_step(spec, pose_for_design(spec), bounds)
    choice = StepChoice(spec, over, bounds)
    families = list(choice.families(is_constant=kind == "constant"))
    if len(families[0].slots) > MAX_SLOTS:
        raise InputError(f"a design is limited to {MAX_SLOTS} values: name fewer in over")
    return families[0] if len(families) == 1 else min(families, key=_bound_at_start)


def _bound_at_start(family: Family) -> float:
    with suppress(InputError, OverflowError):
        return FloatProgram.of(family).trial(family.start, FINEST).bound
    return math.inf


def _budget(program: FloatProgram) -> int:
    return int(np.clip(WORK / len(program.weights.run.free) ** 4, LEAST_BUDGET, MOST_BUDGET))


def _tight(posed: PosedBound) -> BoundResult:
    """Long steps need distant pairs, and the search has used them all."""
    return solve_bound(replace(posed, options=replace(posed.options, tight=True)))


def _estimate(search: DesignSearch) -> str | None:
    return None if search.best.bound == math.inf else f"best estimate {search.best.bound:.6g}"


def _so_far(search: DesignSearch) -> Design:
    family = search.program.family
    point = family.clip(family.exact(search.best.point))
    return replace(_proved(search, point), interrupted=True)


def _proved(search: DesignSearch, point: Tuned) -> Design:
    family = search.program.family
    spec, columns = family.spec_at(point), family.columns_at(point)
    initial, result = _tight(family.given), _tight(pose_bound(spec))
    notes = _remarks(search, result)
    if family.holds_given and not _is_better(result, initial):
        spec, columns, result = family.spec, family.columns, initial
        notes.append("It is the method that the search started from: none was proved better.")
    notes += family.remarks(columns)
    others = {name: x for name, x in result.posed.parameters.items() if name not in columns}
    posed = replace(result.posed, parameters=others, notes=(*result.notes, *notes))
    result = replace(result, posed=posed)
    return Design(
        **{field.name: getattr(result, field.name) for field in fields(result)},
        algorithm=algorithm_of(spec),
        values=family.values(columns),
        initial=initial,
        evaluations=search.evaluations,
    )


def _remarks(search: DesignSearch, result: BoundResult) -> list[str]:
    estimate, trials = search.best.bound, search.evaluations
    remarks = [f"This is the best design found in {trials} trials; a better one may exist."]
    if search.was_cut_short:
        remarks.append("The search was stopped by its limit on evaluations.")
    if estimate == math.inf:
        remarks.append("The search found no design with a finite bound.")
    elif result.bound is None or result.bound - estimate > LOOSE * abs(estimate):
        remarks.append(f"Floats suggest that a design reaches {estimate:.4g}; that is not proved.")
    if (abs(search.best.point) >= search.program.farthest / 2).any():
        remarks.append("The bound keeps falling as a tuned value grows: give it bounds.")
    return remarks


def _is_better(result: BoundResult, initial: BoundResult) -> bool:
    """By more than two proofs of one worst case may differ."""
    new, old, tolerance = result.bound, initial.bound, initial.posed.options.tol
    return new is not None and (old is None or new < old - tolerance * abs(old))
