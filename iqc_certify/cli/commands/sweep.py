"""`iqc-certify sweep`."""

from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import require_own_files
from iqc_certify.cli.arguments import Expression, Repeated, SearchFlags, ValueFlags
from iqc_certify.cli.exits import UNFINISHED
from iqc_certify.cli.json_output import AsJson
from iqc_certify.cli.watching import or_best_so_far, remark
from iqc_certify.spec.options import BOUND_OPTIONS, OPTIONS
from iqc_certify.studies.sweep.result import SHOWN_ROWS
from iqc_certify.studies.sweep.run import run_sweep
from iqc_certify.studies.sweep.targets import plan_sweep
from iqc_certify.studies.sweep.workers import WorkersLost

_Flags: Any = make_dataclass(
    "Flags",
    [
        (name, Annotated[Expression, Parameter(help=help)], None)
        for name, help in BOUND_OPTIONS.items()
        if name not in OPTIONS  # --measure serves both questions
    ],
    kw_only=True,
)


@Parameter(name="*", group="After N steps")
@dataclass(kw_only=True)
class StepFlags(_Flags):
    def as_dict(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value is not None}


def command(
    *targets: str,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    bound: StepFlags | None = None,
    pair: Repeated = (),
    out: str | None = None,
    overwrite: bool = False,
    save: str | None = None,
    plot: str | None = None,
    show: str | None = None,
    x: Annotated[str | None, Parameter(name="--x")] = None,
    kind: str | None = None,
    jobs: Annotated[int | None, Parameter(allow_leading_hyphen=True)] = None,
    cluster: str | None = None,
    as_csv: Annotated[bool, Parameter(name="--csv")] = False,
    as_json: AsJson = False,
) -> int:
    """Certify algorithms over lists (10,100) and ranges (FROM:TO:COUNT, or FROM:TO:COUNT:log).

    With --steps, such as 1:50, or a table [bound], each point is a bound after N steps. Then
    --measure, --assume, --tight and --tol are as in `bound`.

    Parameters
    ----------
    targets
        Catalogue names or TOML problem files.
    pair
        Inputs whose values go together, such as m,L; the others form a grid.
    out
        Write rows to this .csv or .json file as they finish. The same command continues it.
    overwrite
        Start afresh, whatever the --out file holds.
    save
        Write each point's certificate into this folder.
    plot
        Draw to this .png, .svg or .pdf file.
    show
        What to plot: rate (default), gap, iterations or floor; for sublinear rates, constant;
        after N steps, bound or width.
    x
        The input along the plot's horizontal axis.
    kind
        lines or map; by default, a map if two inputs have many values.
    jobs
        Number of processes (default: one for each core).
    cluster
        Run on the Dask scheduler at this address.
    as_csv
        Print CSV and nothing else.
    """
    require_own_files([out, plot, save], targets)
    if as_csv and as_json:
        raise InputError("give either --csv or --json")
    inputs, options = (values or ValueFlags()).as_dict(), (search or SearchFlags()).as_dict()
    if twice := inputs.keys() & options.keys():
        raise InputError(f"{min(twice)} is given twice")
    plan = plan_sweep(targets, inputs | options, pair, asked=(bound or StepFlags()).as_dict())
    if plot is not None:
        from iqc_certify.studies.sweep.plots import check_plot

        check_plot(plan, plot, show, x, kind)
    elif show not in (None, next(iter(plan.question.plotted))) or (x, kind) != (None, None):
        raise InputError("--show, --x and --kind describe a plot: add --plot FILE")
    advice = [f"the same command continues from {out}"] if out else []
    try:
        result = or_best_so_far(lambda: run_sweep(plan, out, overwrite, save, jobs, cluster, None))
    except KeyboardInterrupt:
        raise KeyboardInterrupt(*advice) from None
    except WorkersLost as error:
        remark("; ".join([str(error), *advice]))
        return UNFINISHED

    if as_csv or as_json:
        print(result.to_csv() if as_csv else result.to_json(), end="")
    else:
        print(result.table(SHOWN_ROWS if out or plot else None), result.summary(), sep="\n")
    if result.interrupted:
        raise KeyboardInterrupt(*advice)
    if plot is not None:
        result.plot(plot, show=show, x=x, kind=kind)
    for what, path in (("rows", out), ("certificates", save), ("plot", plot)):
        if path is not None and not (as_csv or as_json):
            print(f"{what} saved to {path}")
    return 0 if result.succeeded else 1
