"""Which LMIs to try for a problem, and which of their bounds to keep."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.checker import epoch_factor
from iqc_certify.core.exact import magnitude, round_up
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.lmi.families import WITH_HISTORY
from iqc_certify.core.noise import AnchoredSampling
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.sdp.solvers import find_solver
from iqc_certify.search.lower.linear import has_many_solutions
from iqc_certify.search.upper.bounds import Bound, LmiSearch
from iqc_certify.search.upper.floors import best_trade, floor_of, lowest_floor_at
from iqc_certify.spec.options import Options


class Best(NamedTuple):
    search: LmiSearch
    bound: Bound | None
    boundary: float  # an estimate of the LMI's best gap; NaN if unknown


def lmi_choices(problem: Problem, options: Options) -> Iterator[tuple[str, int]]:
    """The (family, history) pairs to try, smallest first."""
    system = problem.system
    if options.lmi is not None or options.history is not None:
        usual = "increments" if _needs_increments(problem) else "interpolation"
        family = usual if options.lmi is None else options.lmi
        yield family, int(family in WITH_HISTORY) if options.history is None else options.history
    elif isinstance(system, TableSystem):
        yield "reduced" if system.n > 1 else "full", 0
        if system.n > 1:
            yield "reduced-values", 0
    elif not system.calls:
        yield "lyapunov", 0
    elif isinstance(system, JumpSystem):
        yield "full" if problem.mean is not None else "sector", 0
    elif _needs_increments(problem):
        yield "increments", 1
    else:
        inequalities = [one for kind in problem.assumptions.values() for one in kind.inequalities()]
        relates_steps = any(one.pairs != "solution" or one.uses_values for one in inequalities)
        needs_history = problem.measure == "value"
        in_epochs = isinstance(problem.noise, AnchoredSampling)
        if not needs_history and (len(system.states) == 1 or not relates_steps):
            yield "sector", 0
        if (relates_steps or needs_history) and not in_epochs:
            yield "interpolation", 1
        if problem.measure in ("value", "residual"):
            yield "increments", 1


def _needs_increments(problem: Problem) -> bool:
    """With many solutions, no V that refers to one of them can decay. Values are for one oracle."""
    measures = ("residual", "value") if len(problem.assumptions) == 1 else ("residual",)
    return problem.measure in measures and problem.noise is None and has_many_solutions(problem)


def lmi_searches(
    problem: Problem, options: Options, witness: Witness | None
) -> Iterator[LmiSearch]:
    """A search for each of `lmi_choices` that applies."""
    limit = 1.0 if witness is None else float(1 - witness.step_rho(problem) ** 2)
    solver = find_solver(options.solver)
    for index, (family, history) in enumerate(lmi_choices(problem, options)):
        try:
            search = LmiSearch(problem, family, history, solver, options.tol, limit)
            if isinstance(problem.noise, AnchoredSampling) and search.lmi.unit != "P":
                raise InputError("epochs need an LMI with V = |x - x*|^2, such as the default")
            _ = search.pencil if problem.system.calls else None
        except InputError:
            if index == 0:
                raise
            continue  # a further default that does not apply
        yield search


def best_bound(problem: Problem, options: Options, witness: Witness | None) -> Best:
    return best_of(lmi_searches(problem, options, witness), options, None)


def best_of(searches: Iterable[LmiSearch], options: Options, guess: float | None) -> Best:
    best = None
    for search in searches:
        if search.has_floor:
            candidate = _with_floor(search, options)
            if best is None or cost(candidate, options) < cost(best, options):
                best = candidate
            continue
        to_beat = None if best is None or best.bound is None else float(best.bound.gap)
        found = search.fastest(guess, to_beat and to_beat + search.tolerance(to_beat))
        if best is None or (found and (best.bound is None or found.checked.gap > best.bound.gap)):
            best = Best(search, *found[:2]) if found else Best(search, None, math.nan)
        if best.bound is not None and is_settled(search, float(best.bound.gap), options):
            break
    assert best is not None
    return best


def is_settled(search: LmiSearch, gap: float, options: Options) -> bool:
    """Whether, with this gap in hand, the LMIs after `search` need not be tried."""
    # Function values are for the table methods that have no proof without them.
    enough = search.family == "reduced" and gap > 0 and not options.tight
    return enough or search.limit - gap <= search.tolerance(search.limit)


def _with_floor(search: LmiSearch, options: Options) -> Best:
    found = search.fastest()
    if found is None:
        return Best(search, None, math.nan)
    bound, asked = found.checked, options.at_rho2
    if bound.gap <= 0:
        pass
    elif isinstance(search.problem.noise, AnchoredSampling):
        bound = best_trade(search, bound, partial(epoch_rho2, search.problem))
    elif asked is not None and 0 < 1 - asked <= bound.gap:
        bound = lowest_floor_at(search, 1 - asked, bound) or bound
    elif asked is not None or options.prefer == "rate":
        bound = lowest_floor_at(search, bound.gap, bound) or bound
    else:
        bound = best_trade(search, bound)
    return Best(search, bound, found.boundary)


def cost(best: Best, options: Options) -> tuple[int, float]:
    """Orders bounds that have floors. A larger LMI must win by more than the tolerance."""
    bound, handicap = best.bound, 10 * options.tol * best.search.history
    if bound is None:
        return 2, 0
    wanted = (
        options.prefer == "floor" if options.at_rho2 is None else 1 - bound.gap <= options.at_rho2
    )
    if bound.gap > 0 and wanted:
        return 0, float(floor_of(bound)) * (1 + handicap)
    return 1, -float(bound.gap) + handicap * abs(float(bound.gap))


def epoch_rho2(problem: Problem, bound: Bound) -> fmpq:
    factor = epoch_factor(problem, 1 - bound.gap, floor_of(bound))
    return round_up(factor, 12 - min(magnitude(factor), magnitude(1 - factor), 0))
