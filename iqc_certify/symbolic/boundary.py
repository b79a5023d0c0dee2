"""A verdict on a rate that is exactly an LMI's best.

No solver finds a proof there, as the LMI has no interior; and if the rate is irrational, the
rounded problem need not have it at all. A theorem for all m and L has neither difficulty.
"""

from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import searching
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.theorems.certificate import TheoremCertificate
from iqc_certify.methods.expressions import names_in
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.search import certify as numerical
from iqc_certify.search.result import Result
from iqc_certify.spec.classes import ready_made
from iqc_certify.spec.options import OPTIONS
from iqc_certify.spec.spec import Spec

DOMAIN = "0 < m < L"
CLEARLY_BELOW = 1 - fmpq(1, 10**6)  # m/L, so that m < L does not hang on rounding
SECONDS = 10


@wraps(numerical.certify)
def certify(algorithm: Any, *assumptions: Any, **options: Any) -> Result | DecayResult:
    result = numerical.certify(algorithm, *assumptions, **options)
    if not isinstance(result, Result) or result.verdict != "marginal":
        return result
    given = {name: value for name, value in options.items() if name in OPTIONS}
    spec = Spec.of(algorithm, assumptions, options.get("noise"), **given)
    with searching(lambda _: replace(result, interrupted=True)), suppress(InputError):
        return replace(result, theorem=_theorem(spec, result))
    return result


certify.__module__ = __name__  # so that it pickles


def _theorem(spec: Spec, result: Result) -> TheoremCertificate | None:
    """One of which the result's problem, at the rate that it asks about, is a case."""
    formula, values = spec.options["at_rho2"], result.exact_parameters
    if not (isinstance(formula, str) and names_in(formula) and {"m", "L"} <= values.keys()):
        return None
    if not 0 < values["m"] < CLEARLY_BELOW * values["L"]:
        return None
    general = replace(_with_named_constants(spec), proof={})
    here = general.with_values({name: values[name] for name in ("m", "L")}).pose()
    if (here.problem, here.options.at_rho2) != (result.problem, result.at_rho2):
        return None
    from iqc_certify.symbolic.proposal import Proposal  # no other rate needs any of this
    from iqc_certify.symbolic.proving import prove_proposal

    theorem = prove_proposal(Proposal(general, {"domain": DOMAIN}), {}, SECONDS, find=True)
    return None if theorem.found is None else theorem.found.certificate


def _with_named_constants(spec: Spec) -> Spec:
    """A class such as SmoothStronglyConvex(1, 10), as its name with the constants m and L."""
    tables = dict(spec.assumptions)
    for oracle in spec.algorithm.source.oracles[:1]:
        if len(kinds := ready_made(tables.get(oracle, {}))) == 1 and isinstance(
            kinds[0], Assumption
        ):
            tables[oracle] = {"class": kinds[0].kind}
    return replace(spec, assumptions=tables)
