"""`iqc-certify check`."""

from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.cli.arguments import Expression, SearchFlags, ValueFlags, is_certificate, spec_of
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.core.certificate import Certificate, of_a_rate
from iqc_certify.core.text import number
from iqc_certify.present.columns import with_usual_keys
from iqc_certify.search.certify import solve
from iqc_certify.spec.spec import Spec
from iqc_certify.symbolic import checking
from iqc_certify.symbolic.checking import Check, check_certificate
from iqc_certify.symbolic.proposal import Proposal


def command(
    target: str,
    /,
    *,
    rho2: Annotated[Expression, Parameter(name="--rho2")] = None,
    P: Annotated[Expression, Parameter(name=("--P", "--p"))] = None,
    multipliers: Expression = None,
    weights: Expression = None,
    save: str | None = None,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    as_json: AsJson = False,
) -> int:
    """Check your own P and multipliers exactly, and show the rank and pattern of the matrices.

    Parameters
    ----------
    target
        A catalogue name, a problem file or a certificate. The numbers come from its [proof] and
        the options below; if there are none, the solver's are shown.
    rho2
        The squared rate.
    P
        The matrix of V, as in "[2 -1; -1 1]".
    multipliers
        In the order that the lmi command shows, as in "0.02, 0".
    weights
        The coefficients of the function values in V.
    save
        If the numbers are valid, write them to this file as a certificate.
    """
    check_outputs([(save, CERTIFICATE)], [target])
    lists = {"multipliers": multipliers, "weights": weights}
    given = {"rho2": rho2, "P": P, **{k: v and f"[{v.strip()}]" for k, v in lists.items()}}
    if is_certificate(target, values, search, *given.values()):
        checks = {"": check_certificate(of_a_rate(Certificate.load(target), "check"))}
    else:
        checks = {
            ", ".join(f"{k} = {number(v)}" for k, v in case.values.items()): _check(case, given)
            for case in spec_of(target, values, search).expanded()
        }
    if save is not None and len(checks) > 1:
        raise InputError(f"--save writes one certificate, and there are {len(checks)} cases")
    valid, first = all(check.valid for check in checks.values()), next(iter(checks.values()))
    if save is not None and valid:
        first.certificate.save(save)
    if as_json:
        each = [with_usual_keys({"case": name, **one.to_dict()}) for name, one in checks.items()]
        worst = max(each, key=lambda case: (not case["valid"], case["rho2"]))
        print_json(worst | ({"cases": each} if len(each) > 1 else {}))
    elif len(checks) > 1:
        print("\n\n".join(f"{name}\n{check}" for name, check in checks.items()))
    else:
        print(first)
    return 0 if valid else 1


def _check(spec: Spec, given: dict[str, Any]) -> Check:
    if Proposal.read(spec).updated(given).table.keys() - {"show"}:
        return checking.check(spec, **given)
    result = solve(spec.pose())
    if result.at_rho2 is not None and result.verdict in ("refuted", "not-proved"):
        raise InputError(
            f"there is nothing to check: the verdict on rho2 = {number(result.at_rho2)} is "
            f"{result.verdict}, so the solver has no numbers for it"
        )
    certificate = result.certificate
    if certificate is None or certificate.proof is None:
        raise InputError("there is nothing to check: give --rho2 and --P, as the solver found none")
    return replace(check_certificate(certificate), parameters=result.posed.parameters)
