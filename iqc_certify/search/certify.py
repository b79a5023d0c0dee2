"""From a problem to a checked result."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from inspect import cleandoc
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import best_so_far, offer, searching, trying
from iqc_certify.core.checker import Slowness, check_witness, conclude
from iqc_certify.core.noise import Noise
from iqc_certify.core.programs.program import Program
from iqc_certify.core.statements import rate_statement
from iqc_certify.core.system import WithoutMatrices
from iqc_certify.core.text import root_bound
from iqc_certify.core.witnesses.stability import MAX_RANDOM_STATES
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.search.advice import advice_on_measures, advice_when_undecided
from iqc_certify.search.escalation import Proved, escalated
from iqc_certify.search.lower.linear import linear_slowness
from iqc_certify.search.result import Result
from iqc_certify.search.robustness import robust
from iqc_certify.search.so_far import RateSoFar
from iqc_certify.search.tight import tightened, with_divergence
from iqc_certify.search.upper.selection import Best, UpperBound
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import OPTIONS_HELP
from iqc_certify.spec.posing import Posed
from iqc_certify.spec.spec import Spec

AT_ONE = 1e-6  # how far from 1 a bound on the rate 1 may come out
NOTICEABLE_TRADE = fmpq(1, 1000)  # of the gap
DECAY_OPTIONS = ("start", "radius", "output", "iterate")
LARGE = 30  # states and calls, from which an LMI may be too large


def certify(
    algorithm: Algorithm | str | Spec, *assumptions: Any, noise: Noise | None = None, **options: Any
) -> Result | DecayResult:
    """Find the best rate that can be proved for an algorithm, and a lower bound beside it.

    If there is no linear rate, or the coefficients depend on k, it seeks a bound like 1/k or 1/k^2.

    Args:
        algorithm: or a problem from `load_problem`, which has its own assumptions and options.
        assumptions: a class for each oracle in order, or one dictionary of them by name.
        noise: an error added to each gradient.

    With `start`, `radius`, `output` or `iterate`, as `bound` has them, it seeks only such a bound.
    """
    asked = {name: options.pop(name, None) for name in DECAY_OPTIONS}
    spec = Spec.of(algorithm, assumptions, noise, **options)
    if given := {name: value for name, value in asked.items() if value is not None}:
        return _only_sublinear(replace(spec, horizon={**spec.horizon, **given}))
    try:
        posed = spec.pose()
    except InputError:
        if (found := _sublinear(spec, None)) is None:
            raise
        if found.succeeded:
            return found
        with searching(lambda _: replace(found, interrupted=True)), trying("seeking divergence"):
            return _runaway(spec) or found  # a rate that it finds is about another measure
    return or_sublinear(spec, solve(posed))


certify.__doc__ = f"{cleandoc(certify.__doc__ or '')}\n\n{OPTIONS_HELP}"


def _runaway(spec: Spec) -> Result | None:
    """For a measure that no linear rate has: the result, if the iterates grow geometrically."""
    if "measure" in spec.options:
        options = {name: value for name, value in spec.options.items() if name != "measure"}
        with suppress(InputError):
            linear = solve(replace(spec, options=options).pose())
            kinds = linear.problem.assumptions.values()
            # A concave member, on which every method runs away, has no minimizer.
            has_minimum = all(kind.is_convex or not kind.is_function for kind in kinds)
            if has_minimum and linear.status == "does-not-converge" and (linear.rho_lower or 0) > 1:
                return linear
    return None


def or_sublinear(spec: Spec, linear: Result) -> Result | DecayResult:
    """The linear result, unless it has no rate and a sublinear one is found."""
    if not may_be_sublinear(linear):
        return linear

    def so_far(within: KeyboardInterrupt) -> Result | DecayResult:
        found = best_so_far(within)
        return (
            found if found and found.succeeded else replace(linear, advice=None, interrupted=True)
        )

    with searching(so_far):
        return _sublinear(spec, linear) or linear


def may_be_sublinear(result: Result) -> bool:
    """Whether it has no linear rate, or diverges only because f need not be bounded below."""
    system = result.problem.system
    if isinstance(system, WithoutMatrices) and not (
        isinstance(system, Program) and system.linear_map
    ):
        return False
    kinds = list(result.problem.assumptions.values())
    least = [(kind.curvature() or (0,))[0] for kind in kinds]
    if result.status == "undecided":  # a value or a residual is zero on the flattest member itself
        is_at_one = any(abs((rho or 0) - 1) < AT_ONE for rho in (result.rho_lower, result.rho))
        of_mean = (result.problem.mean and result.problem.mean.curvature()) or (0,)
        return is_at_one and not any(m > 0 for m in (*least, of_mean[0]))
    is_nonconvex = len(kinds) == 1 and kinds[0].is_smooth and least[0] < 0
    return result.status == ("does-not-converge" if is_nonconvex else "no-linear-rate")


def _sublinear(spec: Spec, linear: Result | None) -> DecayResult | None:
    if spec.asks_linear_rate:
        return None
    from iqc_certify.search.sublinear.choice import decay_of  # a linear rate needs none of this

    return decay_of(spec, linear)


def _only_sublinear(spec: Spec) -> DecayResult:
    from iqc_certify.search.sublinear.choice import answer
    from iqc_certify.spec.horizon.endless import EndlessQuestion

    if spec.asks_linear_rate:
        raise InputError(
            "lmi, history and at_rho2 are for a linear rate, which has no start or iterate"
        )
    return answer(EndlessQuestion(spec))


def solve(posed: Posed, guess: float | None = None) -> Result:
    """The guess estimates the best gap, as `Result.boundary` of a nearby problem does."""
    so_far = RateSoFar(posed)
    with searching(lambda _: robust(so_far.result(), posed, search_as_posed), so_far.underway()):
        return robust(search_as_posed(posed, guess), posed, search_as_posed)


def search_as_posed(posed: Posed, guess: float | None = None) -> Result:
    """As `solve`, but with every rounded input taken for exact."""
    posed = replace(posed, again=None)  # so a result pickles, even if its method does not
    problem, options = posed.problem, posed.options
    system = problem.system
    if problem.is_random and problem.is_linear and len(system.states) > MAX_RANDOM_STATES:
        raise InputError(f"a random linear system is limited to {MAX_RANDOM_STATES} states")
    with _within_floats():
        if len(system.states) + len(system.calls) > LARGE:
            next(search_for(problem, options).searches())  # refuse it before seeking a witness
        slowness: Slowness[Any] | None = linear_slowness(problem)
        offer(slowness)
        linear = None if slowness is None else slowness.witness
        rates = search_for(problem, options, linear)
        best = rates.best(guess)
        if options.tight:
            best, witness = tightened(best, linear, options)
        else:
            witness = with_divergence(best, linear)
        upper = None if best.bound is None else rates.upper_bound(best.bound)
        if witness is not None and witness is not linear:
            slowness = check_witness(problem, witness)
        result = _result(posed, best, upper, slowness)
        is_open = result.status == "undecided" and (upper is None or upper.rho2 >= 1)
        if not is_open or may_be_sublinear(result) or (found := escalated(rates, best)) is None:
            return result
    if isinstance(found, Proved):
        return _result(posed, *found, slowness)
    return _result(posed, best, upper, check_witness(problem, found))


@contextmanager
def _within_floats() -> Iterator[None]:
    try:
        yield
    except OverflowError:
        raise InputError(
            "the problem's numbers are too large or too small for the search"
        ) from None


def _result(
    posed: Posed, best: Best, upper: UpperBound | None, slowness: Slowness[Any] | None
) -> Result:
    problem, search, claim = posed.problem, best.search, None
    if upper is not None or slowness is not None:
        rho2, contractions, average = upper or (None, [], None)
        claim = conclude(problem, rate_statement(problem), rho2, contractions, slowness, average)
    advice = None
    if claim is None or claim.status == "undecided":
        advice = advice_when_undecided(search, posed.options)
    elif claim.status == "no-linear-rate":
        advice = advice_on_measures(problem, posed.options)
    if claim is not None and claim.floor is not None:
        posed = replace(posed, notes=(*posed.notes, *_trade_notes(best)))
    tolerance = search.tolerance(0.0 if upper is None else float(1 - upper.rho2))
    return Result(posed, claim, search.lmi, best.boundary, tolerance, search.limit, advice)


def _trade_notes(best: Best) -> list[str]:
    assert best.bound is not None and best.fastest is not None
    fastest = best.fastest.checked
    if fastest.gap <= best.bound.gap * (1 + NOTICEABLE_TRADE):
        return []
    return [
        f"The faster rate rho = {root_bound(1 - fastest.gap, upper=True)} is proved too, with a "
        "higher floor. It was traded for this floor; prefer rate keeps it."
    ]
