"""`iqc-certify rate`."""

import os
import re
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.cli.arguments import Search, Values, print_json, spec_of
from iqc_certify.core.text import number, table_lines
from iqc_certify.present.columns import table_cells
from iqc_certify.present.proof_listing import proof_lines
from iqc_certify.present.summary import as_text
from iqc_certify.search.certify import certify
from iqc_certify.search.result import Result


def command(
    *targets: str,
    values: Values | None = None,
    search: Search | None = None,
    save: str | None = None,
    details: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Certify the rate of an algorithm, and set a lower bound beside it.

    Parameters
    ----------
    targets
        Catalogue names or TOML problem files. Several give one table.
    save
        Write the certificate to this file.
    details
        Show P, the multipliers and the LMI matrix in full, for every case.
    as_json
        Print one JSON object and nothing else.
    """
    if not targets:
        raise InputError("give an algorithm or a problem file, as in: rate nesterov --m 1 --L 100")
    for target in targets:
        if re.match(r"\w+=", target) and not os.path.exists(target):
            raise InputError(f"{target} is not a target: give a value as --set {target}")
    check_outputs([(save, CERTIFICATE)], targets)
    specs = [spec_of(target, values, search) for target in targets]
    cases = [
        (target, case)
        for target, spec in zip(targets, specs, strict=True)
        for case in spec.expanded()
    ]
    if save is not None and len(cases) > 1:
        raise InputError(f"--save writes one certificate, and there are {len(cases)} cases")
    results = []
    for target, case in cases:
        try:
            results.append(certify(case))
        except InputError as error:
            named = str(error).startswith(f"{target} ")
            raise InputError(error if named else f"{target}: {error}") from None
    if save is not None:
        results[0].save(save)

    if as_json and len(results) == 1:
        print_json(results[0].to_dict())
    elif as_json:
        worst = max(results, key=lambda result: (not result.succeeded, result.rho or float("inf")))
        print_json(
            {**worst.to_dict(with_proof=False), "cases": [result.to_dict() for result in results]}
        )
    else:
        if len(specs) == 1 and specs[0].title:
            print(specs[0].title)
        if len(results) > 1:
            print("\n".join(_table([target for target, _ in cases], results)))
        if len(results) == 1:
            print(_in_full(results[0], details))
        elif details:
            print("".join(f"\n{_in_full(result, details)}\n" for result in results), end="")
        if save is not None:
            print(f"certificate saved to {save}")
    return 0 if all(result.succeeded for result in results) else 1


def _table(targets: list[str], results: list[Result]) -> list[str]:
    rows = []
    for target, result in zip(targets, results, strict=True):
        row = {"problem": target} if len(set(targets)) > 1 else {}
        row |= {name: number(value) for name, value in result.posed.parameters.items()}
        rows.append((row, _outcome(result)))
    columns = list(
        dict.fromkeys(name for part in zip(*rows, strict=True) for row in part for name in row)
    )
    return table_lines(
        [columns, *([(left | right).get(name, "") for name in columns] for left, right in rows)]
    )


def _outcome(result: Result) -> dict[str, str]:
    row = {name: text for name, text in table_cells(result.exact_row()).items() if text}
    if result.at_rho2 is not None:
        row = {"status": result.status, "at rho2": number(result.at_rho2)} | row
    if (structure := result.structure) is not None:
        answers = {
            "equal multipliers": structure.equal_multipliers,
            "invariant P": structure.permutation_invariant,
            "diagonal P enough": structure.diagonal_enough,
        }
        row |= {
            name: "yes" if holds else "no" for name, holds in answers.items() if holds is not None
        }
    elif 0 < len(result.multipliers) <= 2:
        row["lambda"] = ", ".join(f"{value:.6g}" for value in result.multipliers.values())
    return row


def _in_full(result: Result, details: bool) -> str:
    summary = as_text(result, result.rows(with_structure=True))
    return "\n".join([summary, *proof_lines(result, details)])
