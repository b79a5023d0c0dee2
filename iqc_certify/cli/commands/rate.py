"""`iqc-certify rate`."""

import os
import re
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.base.tables import table_lines
from iqc_certify.cli.arguments import Save, SearchFlags, ValueFlags, spec_of
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.cli.watching import each_or_best_so_far
from iqc_certify.core.text import number
from iqc_certify.present.claim import ACCURACY, read_accuracy
from iqc_certify.present.columns import table_cells, worst_of
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.proof_listing import proof_lines
from iqc_certify.present.summary import aligned, as_text
from iqc_certify.search.result import Result
from iqc_certify.spec.spec import Spec
from iqc_certify.symbolic.boundary import certify

OfDecay = Annotated[
    str | None, Parameter(group="For every k: these ask for a sublinear bound only")
]
WITHOUT_M = "; give --m and --L, or for a function that is only convex, --assume smooth-convex"
MORE = "--details shows the numbers of the proof, and `iqc-certify explain` writes it out."


def command(
    *targets: str,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    start: OfDecay = None,
    radius: OfDecay = None,
    output: OfDecay = None,
    iterate: OfDecay = None,
    accuracy: str = ACCURACY,
    save: Save = None,
    details: bool = False,
    as_json: AsJson = False,
) -> int:
    """Certify the rate of an algorithm, and set a lower bound beside it.

    Parameters
    ----------
    targets
        Catalogue names or TOML problem files. Several give one table.
    start
        What the bound is a multiple of: distance, value or state; or an expression.
    radius
        Under noise, the bound is a multiple of the larger of the start and this one (default 1).
    output
        What is measured: a state, or a combination of states.
    iterate
        last, best or average.
    accuracy
        Count the iterations that shrink the squared error by this factor (default 1e-6).
    details
        Show the proof's numbers: P, the multipliers and the LMI matrix, for every case.
    """
    if not targets:
        raise InputError("give an algorithm or a problem file, as in: rate nesterov --m 1 --L 100")
    for target in targets:
        if re.match(r"\w+=", target) and not os.path.exists(target):
            raise InputError(f"{target} is not a target: give a value as --set {target}")
    share = read_accuracy(accuracy)
    check_outputs([(save, CERTIFICATE)], targets)
    specs = [spec_of(target, values, search) for target in targets]
    cases = [
        (target, case)
        for target, spec in zip(targets, specs, strict=True)
        for case in spec.expanded()
    ]
    if save is not None and len(cases) > 1:
        raise InputError(f"--save writes one certificate, and there are {len(cases)} cases")

    def certified(target: str, case: Spec) -> Result | DecayResult:
        try:
            result = certify(case, start=start, radius=radius, output=output, iterate=iterate)
        except InputError as error:
            named = str(error).startswith(f"{target} ")
            hint = WITHOUT_M if str(error).endswith("strongly-convex needs a value for m") else ""
            raise InputError(f"{error}{hint}" if named else f"{target}: {error}{hint}") from None
        getattr(result, "structure", None)  # a second search, which Ctrl-C may cut short
        return result

    results = each_or_best_so_far([partial(certified, *case) for case in cases])

    if as_json and len(cases) == 1:
        print_json(_data(results[0], share))
    elif as_json:
        worst = worst_of(_data(result, share, with_proof=False) for result in results)
        print_json(worst | {"cases": [_data(result, share) for result in results]})
    else:
        if len(specs) == 1 and specs[0].title:
            print(specs[0].title)
        if len(cases) == 1:
            print(_in_full(results[0], details, share))
        else:
            print(*_table([target for target, _ in cases[: len(results)]], results), sep="\n")
            if by_theorem := sum(getattr(one, "theorem", None) is not None for one in results):
                print(f"In {by_theorem} of the cases, a theorem for all m and L gives the verdict.")
            if details:
                print(*(f"\n{_in_full(result, details, share)}" for result in results), sep="\n")
    if save is not None:
        results[0].save(save)
        if not as_json:
            print(f"certificate saved to {save}")
    return 0 if all(result.succeeded for result in results) else 1


def _data(result: Result | DecayResult, accuracy: fmpq, with_proof: bool = True) -> dict[str, Any]:
    count = {"accuracy": float(accuracy), "iterations": result.iterations(accuracy)}
    constant = result.start_constant if isinstance(result, Result) else None
    return result.to_dict(with_proof) | count | {"start_constant": constant}


def _table(targets: list[str], results: list[Result | DecayResult]) -> list[str]:
    inputs, outcomes = [], list(map(_outcome, results))
    for target, result in zip(targets, results, strict=True):
        row = {"problem": target} if len(set(targets)) > 1 else {}
        inputs.append(row | {name: number(v) for name, v in result.exact_parameters.items()})
    columns = list(dict.fromkeys(name for row in inputs + outcomes for name in row))
    rows = (left | right for left, right in zip(inputs, outcomes, strict=True))
    return table_lines([columns, *([row.get(name, "") for name in columns] for row in rows)])


def _outcome(result: Result | DecayResult) -> dict[str, str]:
    if isinstance(result, DecayResult):
        return {"status": result.status, "decay": result.decay or ""}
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
    elif len(result.multipliers) == 1:  # of several, some would be only the solver's error
        row["lambda"] = f"{next(iter(result.multipliers.values())):.6g}"
    return row


def _in_full(result: Result | DecayResult, details: bool, accuracy: fmpq) -> str:
    if isinstance(result, DecayResult):
        return "\n".join([result.heading(), *aligned(result.rows(accuracy))])
    summary = as_text(result, result.rows(with_structure=True, accuracy=accuracy))
    hint = [MORE] if result.status == "converges" and not details else []
    return "\n".join([summary, *(proof_lines(result, details) or hint)])
