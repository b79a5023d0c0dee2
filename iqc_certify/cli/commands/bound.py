"""`iqc-certify bound`."""

from functools import partial

from iqc_certify.base.errors import InputError, located
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.base.tables import table_lines
from iqc_certify.cli.arguments import BoundFlags, Save, ValueFlags, spec_of
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.cli.watching import each_or_best_so_far
from iqc_certify.core.text import number
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.search.horizon.bound import solve_bound
from iqc_certify.spec.horizon.posing import pose_bound, with_bound_options

COLUMNS = ("status", "bound", "example", "bracket", "reference")


def command(
    target: str,
    /,
    *,
    question: BoundFlags | None = None,
    values: ValueFlags | None = None,
    assume: str | None = None,
    tight: bool = False,
    tol: str | None = None,
    save: Save = None,
    as_json: AsJson = False,
) -> int:
    """Prove a bound after N steps, and set an example beside it.

    Parameters
    ----------
    target
        A catalogue name or a TOML problem file.
    assume
        The class of the first function. Without --m it is smooth-convex by default.
    tight
        Go on to all pairs of points, however long that takes.
    tol
        The width of the bracket, relative to the bound, at which to stop (default 1e-6).
    """
    options = (question or BoundFlags()).as_dict() | {"tight": tight or None, "tol": tol}
    spec = with_bound_options(spec_of(target, values, None), options | {"assume": assume})
    check_outputs([(save, CERTIFICATE)], [target, *spec.algorithm.source.files])
    with located(target):
        cases = list(map(pose_bound, spec.expanded()))
    if save is not None and len(cases) > 1:
        raise InputError(f"--save writes one certificate, and there are {len(cases)} cases")
    results = each_or_best_so_far([partial(solve_bound, case) for case in cases])
    if as_json:
        worst = max(results, key=lambda result: (not result.succeeded, result.bound or 0))
        every = {"cases": [result.to_dict() for result in results]} if len(cases) > 1 else {}
        print_json(worst.to_dict() | every)
    else:
        lines = [repr(results[0])] if len(cases) == 1 else _table(results)
        print(*filter(None, [spec.title]), *lines, sep="\n")
    if save is not None:
        results[0].save(save)
        if not as_json:
            print(f"certificate saved to {save}")
    return 0 if all(result.succeeded for result in results) else 1


def _table(results: list[BoundResult]) -> list[str]:
    rows = []
    for result in results:
        cells = {label: text.split()[0].rstrip(",:") for label, text in result.rows()}
        row = {name: number(value) for name, value in result.posed.parameters.items()}
        rows.append(row | {name: cells[name] for name in COLUMNS if name in cells})
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return table_lines([columns, *([row.get(name, "") for name in columns] for row in rows)])
