"""`iqc-certify noise`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.base.progress import searching, trying
from iqc_certify.base.tables import table_lines
from iqc_certify.cli.arguments import Expression, Repeated, Save, SearchFlags, ValueFlags, spec_of
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.cli.watching import each_or_best_so_far, or_best_so_far, was_interrupted
from iqc_certify.methods.expressions import Scope
from iqc_certify.methods.matrix_files import names_a_file
from iqc_certify.present.columns import worst_of
from iqc_certify.present.figures import image_kind
from iqc_certify.studies.steady_state import summary
from iqc_certify.studies.steady_state.study import MATRICES, NoiseStudy, model_table, studies_of


@Parameter(name="*", group="Model (a matrix is typed as '[2 1; 1 2]', or is a file)")
@dataclass(kw_only=True)
class ModelFlags:
    kind: Annotated[str | None, Parameter(name="--model")] = None
    """lms (default) or logistic."""
    data: str | None = None
    """A table with one observation to a row: text, a workbook, .npy or .mat."""
    target: str | None = None
    """The column to predict: its name, or its number from 1 if it has none."""
    drop: Repeated = ()
    """A column to leave out; may be repeated."""
    standardize: bool = False
    """Give each column mean 0 and variance 1."""
    intercept: bool = False
    """Add a column of ones."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the table has a header, where its first line looks like data."""
    skip_missing: bool = False
    """Leave out the rows that have a missing value."""
    decimal: str | None = None
    """The table's decimal mark, where its numbers leave that in doubt."""
    reg: Expression = None
    """The weight of the penalty |w|^2/2."""
    covariance: Expression = None
    """In place of data: the covariance of Gaussian regressors. One row is a diagonal."""
    noise_variance: Expression = None
    """With a covariance: the variance of the measurement noise."""
    circular: bool = False
    """With a covariance: regressors and noise are circular complex Gaussians."""
    hessian: Expression = None
    """The Hessian at the minimizer, for the long-term model."""
    noise_covariance: Expression = None
    """The covariance of the gradient noise at the minimizer."""

    def as_table(self) -> dict[str, Any]:
        table = {key: value for key, value in vars(self).items() if value not in (None, False, ())}
        for key in table.keys() & MATRICES:
            table[key] = text if names_a_file(text := table[key]) else f"[{text}]"
        return table if self.header is None else table | {"header": self.header}


@Parameter(name="*", group="Further results")
@dataclass(kw_only=True)
class Extras:
    tradeoff: bool = False
    """List certificates from the fastest rate to the lowest floor."""
    probability: Expression = None
    """Bound the error with this probability, such as 0.95."""
    tau: Expression = None
    """Bound the error under the decaying step tau/(k + offset), and simulate with it."""
    offset: Expression = None
    """The offset of that step."""
    simulate: bool = False
    """Run the method on the model, or on a member of the classes."""
    coupled: bool = False
    """Also run the long-term model on the same noise."""
    steps: str | None = None
    """Steps in each run (default: enough for the steady state, up to 50000)."""
    runs: str | None = None
    """Independent runs (default: about 200)."""
    seed: str | None = None
    """Of the simulation (default 0)."""
    plot: str | None = None
    """Draw the learning curve under its proved envelope."""
    plot_steps: str | None = None
    """Draw each steady-state quantity against the step."""
    plot_tradeoff: str | None = None
    """Draw the floor against the rate."""
    show: Literal["floor", "average"] | None = None
    """For that plot: the floor (default), or the time average as the step varies."""
    save: Save = None


def command(
    problem: str = "gradient",
    /,
    *,
    values: ValueFlags | None = None,
    model: ModelFlags | None = None,
    extras: Extras | None = None,
    search: SearchFlags | None = None,
    as_json: AsJson = False,
) -> int:
    """Certify the rate, the error floor and the largest step under noise, and simulate.

    Parameters
    ----------
    problem
        A catalogue name (default: gradient) or a TOML problem file.
    """
    extras, spec = extras or Extras(), spec_of(problem, values, search)
    figures = [p for p in (extras.plot, extras.plot_steps, extras.plot_tradeoff) if p is not None]
    check_outputs([(extras.save, CERTIFICATE), *((p, image_kind(p)) for p in figures)], [problem])
    if extras.show and not extras.plot_tradeoff:
        raise InputError("--show chooses what --plot-tradeoff draws: give that too")
    table = model_table(spec) | (model or ModelFlags()).as_table()
    if (figures or extras.save) and len(spec.expanded()) > 1:
        raise InputError(f"a file holds one case, and there are {len(spec.expanded())}")
    studies = each_or_best_so_far(studies_of(replace(spec, model=table, folder="")))
    reports: list[tuple[dict[str, Any], list[str]]] = [({}, []) for _ in studies]

    def report() -> object:
        with searching(lambda _: reports), trying("working on the tables, simulations and plots"):
            for study, (data, lines) in zip(studies, reports, strict=True):
                _report(study, extras, data, lines)
        return reports

    if not was_interrupted():
        or_best_so_far(report)
    if as_json:
        cases = [study.to_dict() | data for study, (data, _) in zip(studies, reports, strict=True)]
        print_json(worst_of(cases) | ({"cases": cases} if len(cases) > 1 else {}))
    else:
        if spec.title:
            print(spec.title)
        pairs = zip(studies, reports, strict=True)
        print("\n\n".join("\n".join([str(one), *lines]) for one, (_, lines) in pairs))
    if extras.save:
        studies[0].result.save(extras.save)
        if not as_json:
            print(f"wrote {extras.save}")
    return 0 if all(study.result.succeeded for study in studies) else 1


def _report(study: NoiseStudy, extras: Extras, data: dict[str, Any], lines: list[str]) -> None:
    """Add what is shown after the study itself, as JSON data and as lines. Also draws the plots."""
    decaying = None
    needs_a_step = study.remarks or (study.model is not None and study.status != "converges")
    if needs_a_step and (studies := study.over_steps()):
        data["steps"] = list(map(summary.step_point, studies))
        lines += ["Steps to choose from", *table_lines(summary.step_rows(studies), "  ")]
    if extras.tradeoff:
        curve = study.tradeoff()
        data["tradeoff"] = list(map(summary.point, curve))
        lines += ["Rate against floor (proved)", *table_lines(summary.tradeoff_rows(curve), "  ")]
    scope = Scope(study.posed.parameters)
    if extras.probability is not None:
        tail = study.with_probability(scope.evaluate(extras.probability, "the probability"))
        data["with_probability"] = tail._asdict()
        lines += summary.tail_lines(study, tail)
    if extras.tau is not None or extras.offset is not None:
        tau, offset = (
            None if text is None else scope.evaluate(text, name)
            for name, text in (("tau", extras.tau), ("offset", extras.offset))
        )
        decaying = study.decaying(tau, offset)
        data["decaying"] = decaying.to_dict()
        lines.append(summary.decaying_line(decaying))
    given = {name: getattr(extras, name) for name in ("steps", "runs", "seed", "coupled")}
    settings = {name: value for name, value in given.items() if value}
    if extras.simulate or extras.plot or (settings and not extras.plot_steps):
        simulation = study.simulate(**settings, decaying=decaying)
        data["simulation"] = simulation.to_dict()
        lines += summary.simulation_lines(study, simulation)
        if extras.plot:
            study.plot(extras.plot, simulation)
    if extras.plot_steps:
        study.plot_steps(extras.plot_steps, **settings)
    if extras.plot_tradeoff:
        study.plot_tradeoff(extras.plot_tradeoff, show=extras.show or "floor")
    written = (extras.plot, extras.plot_steps, extras.plot_tradeoff)
    lines += [f"wrote {path}" for path in written if path]
