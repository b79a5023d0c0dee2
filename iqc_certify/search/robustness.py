"""A verdict must not hang on how an input was rounded. A close one is tried on nudged inputs."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.checker import ProofChecker, conclude
from iqc_certify.core.exact import binary
from iqc_certify.core.problem import Problem
from iqc_certify.core.statements import rate_statement
from iqc_certify.methods.expressions import EXACT
from iqc_certify.methods.nudges import nudged_pairs
from iqc_certify.search.result import Result
from iqc_certify.spec.posing import Posed

Search = Callable[[Posed], Result]
CLOSE = fmpq(1, 10**5)  # a wider margin in rho2 is beyond rounding, even that of float32
LOOSE = 0.1  # the tolerance of a search that has only the sign of the gap to find


def robust(result: Result, posed: Posed, search: Search) -> Result:
    """The result of `search(posed)`, less what it owes to rounding."""
    if result.claim is None:
        return result
    rho2, lower = result.claim.rho2 or fmpq(0), result.claim.rho2_lower or fmpq(0)
    asked = posed.options.at_rho2
    if result.claim.hangs_on_repair:
        return replace(result, claim=None, hangs_on_rounding="status")
    if result.status != "undecided":
        # A cycle has the rate 1 however much room it has, and floats find none without room. So
        # divergence is close only if the linear witness, whose gap is the limit, is close too.
        margin = max(lower - 1, binary(result.limit))
        if result.status == "converges":
            margin = 1 - rho2
        if status_hangs_on_rounding(posed, result.status, margin, search, result):
            return replace(result, claim=None, hangs_on_rounding="status")
    if asked is not None and result.verdict in ("proved", "refuted"):
        # With a floor, the proof is at the rate that was asked for, however far the best one is.
        margin = lower - asked if result.verdict == "refuted" else asked - rho2
        if result.verdict == "proved" and result.floor and not math.isnan(result.boundary):
            margin = max(margin, asked - 1 + binary(result.boundary))
        if _changes(posed, margin, lambda other: search(other).verdict == result.verdict):
            return replace(result, hangs_on_rounding="verdict")
    return result


def status_hangs_on_rounding(
    posed: Posed, status: str, margin: fmpq, search: Search, found: Result | None = None
) -> bool:
    """`margin` is the distance from 1 of the bound on rho2 that decides the status."""
    if status == "converges" and posed.problem.may_move(margin, posed.problem.repair_size):
        return True

    def agrees(other: Posed) -> bool:
        if status == "converges" and found is not None and _still_converges(found, other.problem):
            return True
        options = replace(other.options, at_rho2=None, tol=LOOSE, prefer="rate")
        return search(replace(other, options=options)).status == status

    return _changes(posed, margin, agrees)


def _still_converges(found: Result, nudged: Problem) -> bool:
    """By the same V and multipliers. A solver's proof has far more room than a nudge takes."""
    assert found.claim is not None and found.proof is not None
    proof, rho2 = found.proof, found.claim.rho2
    try:
        checker = ProofChecker(nudged, proof.lmi, proof.history)
        step = checker.check(checker.lmi.proof(checker.lmi.unknowns(proof), proof.rho2))
        return conclude(nudged, rate_statement(nudged), rho2, [step], None).status == "converges"
    except (InputError, InvalidCertificate):
        return False


def _changes(posed: Posed, margin: fmpq, agrees: Callable[[Posed], bool]) -> bool:
    """Whether some nudged problem gets another answer, or a pattern cannot be tried at all."""
    if margin > CLOSE or posed.again is None:
        return False
    for pair in nudged_pairs():
        others = []
        for arithmetic in pair:
            with suppress(InputError):  # m <= L, say, may rule out one direction
                others.append(posed.again(arithmetic))
            if others and not posed.problem.may_move(margin, arithmetic.largest):
                return False
        if not others:
            return True
        for other in others:
            options = posed.options
            if options.at_rho2 is not None and posed.again(EXACT).options == options:
                options = other.options  # the rate that is asked about is nudged too
            differs = (other.problem, options) != (posed.problem, posed.options)
            if differs and not agrees(replace(other, options=options)):
                return True
    return False
