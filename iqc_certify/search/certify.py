"""From a problem to a checked result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import cleandoc
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.core.certificate import Certificate, Proof
from iqc_certify.core.checker import Claim, check_proof
from iqc_certify.core.noise import AnchoredSampling, Noise
from iqc_certify.core.witnesses.stability import MAX_RANDOM_STATES
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.search.result import Result
from iqc_certify.search.robustness import robust
from iqc_certify.search.tight import tightened, with_divergence
from iqc_certify.search.upper.selection import Best, best_of, epoch_rho2, lmi_searches
from iqc_certify.spec.options import OPTIONS_HELP, Options
from iqc_certify.spec.posing import Posed
from iqc_certify.spec.spec import Spec

LARGE = 30  # states and calls, from which an LMI may be too large


def certify(
    algorithm: Algorithm | Spec, *assumptions: Any, noise: Noise | None = None, **options: Any
) -> Result:
    """Find the best rate that can be proved for an algorithm, and a lower bound beside it.

    Args:
        algorithm: or a problem from `load_problem`, which has its own assumptions and options.
        assumptions: a class for each oracle in order, or one dictionary of them by name.
        noise: an error added to each gradient.
    """
    return solve(Spec.of(algorithm, assumptions, noise, **options).pose())


certify.__doc__ = f"{cleandoc(certify.__doc__ or '')}\n\n{OPTIONS_HELP}"


def solve(posed: Posed, guess: float | None = None) -> Result:
    """The guess estimates the best gap, as `Result.boundary` of a nearby problem does."""
    return robust(search_as_posed(posed, guess), posed, search_as_posed)


def search_as_posed(posed: Posed, guess: float | None = None) -> Result:
    """As `solve`, but with every rounded input taken for exact."""
    posed = replace(posed, again=None)  # so a result pickles, even if its method does not
    problem, options = posed.problem, posed.options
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
            witness = with_divergence(best, linear)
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
