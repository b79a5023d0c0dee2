"""From a problem to a checked result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.core.certificate import Certificate, Proof
from iqc_certify.core.checker import Claim, check_proof
from iqc_certify.core.noise import AnchoredSampling, Noise
from iqc_certify.core.witnesses.linear import MAX_RANDOM_STATES
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.search.result import Result
from iqc_certify.search.tight import tightened, with_cycle
from iqc_certify.search.upper.selection import Best, best_of, epoch_rho2, lmi_searches
from iqc_certify.spec.options import Options
from iqc_certify.spec.posing import Posed, pose
from iqc_certify.spec.setup import Setup

LARGE = 30  # states and calls, from which an LMI may be too large


def certify(
    algorithm: Algorithm | Setup,
    *assumptions: Any,
    noise: Noise | None = None,
    measure: str | None = None,
    lmi: str | None = None,
    history: int | None = None,
    at_rho2: Any = None,
    tol: float | None = None,
    solver: str | None = None,
    tight: bool | None = None,
    prefer: str | None = None,
) -> Result:
    """Find the best rate that can be proved for an algorithm, and a lower bound beside it.

    Args:
        algorithm: or a problem from `load_problem`, which has its own assumptions and options.
        assumptions: a class for each oracle in order, or one dictionary of them by name.
        noise: an error added to each gradient.
        measure: what decays: "distance", "output", "value" or "residual".
        lmi: the LMI family; by default, the tightest that applies with one step of history.
        history: how many steps of oracle values the Lyapunov function holds.
        at_rho2: a squared rate to pass a verdict on; a number or an expression in m, L, ...
        tol: the accuracy of the search, relative to the gap 1 - rho2; 1e-6 by default.
        solver: "clarabel" (the default), "scs" or any semidefinite solver known to cvxpy.
        tight: add history and nonlinear witnesses until the bracket stops closing.
        prefer: with a noise floor, seek the lowest "floor" (the default) or the fastest "rate".
    """
    given = {"lmi": lmi, "history": history, "at_rho2": at_rho2, "tol": tol, "solver": solver}
    given |= {"tight": tight, "prefer": prefer}
    if not isinstance(algorithm, Setup):
        posed = pose(algorithm, assumptions, noise, measure)
        return solve(posed, Options.read(Scope(posed.parameters), **given))
    if assumptions or noise is not None:
        raise InputError("a problem file states its own assumptions and noise")
    if algorithm.has_model:
        raise InputError("the problem has a [model], which only the noise command reads")
    case, *others = algorithm.expanded()
    if others:
        raise InputError(f"the problem has {len(others) + 1} cases: certify each of its expanded()")
    given["measure"] = measure
    return certify_setup(case.with_options({k: v for k, v in given.items() if v is not None}))


def certify_setup(setup: Setup) -> Result:
    """Certify one case of a problem file or a command."""
    posed, scope = setup.pose()
    return solve(posed, Options.read(scope, **setup.options))


def solve(posed: Posed, options: Options, guess: float | None = None) -> Result:
    """The guess estimates the best gap, as `Result.boundary` of a nearby problem does."""
    problem = posed.problem
    if (
        problem.is_random
        and not problem.system.calls
        and len(problem.system.states) > MAX_RANDOM_STATES
    ):
        raise InputError(f"a random linear system is limited to {MAX_RANDOM_STATES} states")
    with _within_floats():
        if len(problem.system.states) + len(problem.system.calls) > LARGE:
            next(lmi_searches(problem, options, None))  # refuse it before the search for a witness
        linear = slowest_linear(problem)
        best = best_of(lmi_searches(problem, options, linear), options, guess)
        if options.tight:
            best, witness = tightened(best, linear, options)
        else:
            witness = with_cycle(best, linear)
    return _result(posed, options, best, witness)


@contextmanager
def _within_floats() -> Iterator[None]:
    try:
        yield
    except OverflowError:
        raise InputError(
            "the problem's numbers are too large or too small for the search"
        ) from None


def _result(posed: Posed, options: Options, best: Best, witness: Witness | None) -> Result:
    problem, (search, bound, boundary) = posed.problem, best
    in_epochs = isinstance(problem.noise, AnchoredSampling)
    claim = None if witness is None else Claim(Certificate(problem, None, None, witness), None)
    if bound is not None and not (in_epochs and bound.gap <= 0):
        rho2, proof = 1 - bound.gap, Proof(search.family, search.history, bound.values)
        if in_epochs:
            rho2, proof = epoch_rho2(problem, bound), replace(proof, step_rho2=rho2)
        certificate = Certificate(problem, rho2, proof, witness)
        # The search has checked the LMI itself; a floor or an epoch needs the rest of the check.
        claim = Claim(
            certificate, check_proof(certificate, search.lmi) if bound.drift or in_epochs else None
        )
    return Result(posed, search, claim, boundary, options.at_rho2, options.tight)
