"""What to try when nothing is proved. Each suggestion has been checked to apply to the problem."""

from dataclasses import replace

from iqc_certify.base.errors import InputError
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.search.lower.orbits import has_orbits
from iqc_certify.search.upper.bounds import LmiSearch
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options

SOLVERS = ("clarabel", "scs")


def advice_when_undecided(search: LmiSearch, options: Options) -> str | None:
    problem, family, history = search.problem, search.family, search.history
    if search.solver_failed:
        other = next(name for name in SOLVERS if name != options.solver.strip().lower())
        return f"the solver {options.solver} gave no usable answer, so try the solver {other}"
    if not search.lmi.bounds_distances and problem.measure in ("distance", "output"):
        measures = advice_on_measures(problem, options)
        return measures and f"it cannot bound a distance, so {measures}"
    if problem.flow is not None:
        return None
    # The default search has tried more history by itself, and tight goes on from there.
    is_chosen = options.lmi is not None or options.history is not None
    suggestions, may_grow = [], is_chosen and not options.tight
    if not search.lmi.takes_history:
        if _applies(problem, replace(options, lmi="interpolation", history=1)):
            if is_chosen:  # else it has been tried
                suggestions.append("the interpolation LMI")
        elif _applies(problem, replace(options, lmi="interpolation", history=0)):
            suggestions.append("the interpolation LMI with history 0")
    elif may_grow and _applies(problem, replace(options, lmi=family, history=history + 1)):
        suggestions.append(f"history {history + 1}")
    if not options.tight and (isinstance(problem.system, Program) or has_orbits(problem)):
        suggestions.append("tight")
    return f"try {', or '.join(suggestions)}" if suggestions else None


def advice_on_measures(problem: Problem, options: Options) -> str | None:
    """For a problem whose solutions need not be unique."""
    if problem.noise is not None:
        return None
    measures = []
    for measure in ("residual", "value"):
        try:
            other = replace(problem, measure=measure)
        except InputError:
            continue
        if measure != problem.measure and _applies(other, options):
            measures.append(measure)
    return f"try the measure {' or '.join(measures)}" if measures else None


def _applies(problem: Problem, options: Options) -> bool:
    try:
        next(search_for(problem, options).searches())
    except InputError:
        return False
    return True
