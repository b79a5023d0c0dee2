"""Asks the package about a problem, by each of its public ways in."""

import contextlib
import io
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import iqc_certify as iqc
from campaign.interpreter import number, period_of
from campaign.problem import Answer, Class, Problem
from iqc_certify.cli.app import run

Interface = Callable[[Problem, Path], Answer]  # the path is a folder for its files
FIELDS = ("status", "rho", "rho_lower", "floor", "average")
TUNING_POINTS = 3
CLASSES = {
    "smooth-strongly-convex": iqc.SmoothStronglyConvex,
    "smooth-convex": iqc.SmoothConvex,
    "smooth": iqc.Smooth,
    "quadratic": iqc.Quadratic,
    "sector": iqc.Sector,
    "convex": iqc.Convex,
    "strongly-convex": iqc.StronglyConvex,
    "convex-lipschitz": iqc.ConvexLipschitz,
    "indicator": iqc.Indicator,
    "bounded-set": iqc.BoundedSet,
    "monotone": iqc.Monotone,
    "cocoercive": iqc.Cocoercive,
    "fixed-point": iqc.FixedPoint,
    "monotone & lipschitz": lambda L: iqc.Monotone() & iqc.Lipschitz(L),
    "strongly-monotone & lipschitz": lambda m, L: iqc.StronglyMonotone(m) & iqc.Lipschitz(L),
    "quadratic-constraints": iqc.QuadraticConstraints,
    "finite-sum": iqc.FiniteSum,
    "saddle": iqc.Saddle,
}


def from_result(result: Any) -> Answer:
    """A sublinear result has no average, and another kind of witness."""
    answer = Answer(*(getattr(result, name, None) for name in FIELDS))
    is_orbit = getattr(getattr(result.certificate, "witness", None), "kind", None) == "orbit"
    return replace(answer, with_orbit=result.certificate.as_data()) if is_orbit else answer


def from_row(row: Mapping[str, Any]) -> Answer:
    return Answer(*(row.get(name) for name in FIELDS))


# The problem as Python objects.


def algorithm_of(problem: Problem) -> Any:
    method = problem.method
    match problem.form:
        case "text":
            algorithm = iqc.algorithm(method.text, tables=method.tables, **method.reading)
        case "function":
            algorithm = iqc.algorithm(method.make_function(), tables=method.tables)
        case "matrices" if problem.classes:
            algorithm = iqc.Algorithm(**method.matrices)
        case "matrices":
            algorithm = iqc.linear(**method.matrices)
        case "catalogue":
            algorithm = getattr(iqc, method.catalogue)
    if problem.schedule:
        algorithm = iqc.periodic(algorithm, **problem.schedule)
    return algorithm(**problem.values)


def class_of(kind: Class) -> Any:
    """A class takes no expression in Python, where one would write math.sqrt(2)."""
    constants = {k: number(v, {}) if k == "L" else v for k, v in kind.constants.items()}
    return CLASSES[kind.name](**constants)


def arguments_of(problem: Problem) -> list[Any]:
    return [algorithm_of(problem), *map(class_of, problem.classes.values())]


def options_of(problem: Problem) -> dict[str, Any]:
    if not problem.noise:
        return problem.options
    kind = iqc.RelativeError if "delta" in problem.noise else iqc.GradientNoise
    return problem.options | {"noise": kind(**problem.noise)}


def study_of(problem: Problem) -> Any:
    model, options = dict(problem.model), problem.options | problem.noise
    if not model:
        return iqc.noise(*arguments_of(problem), **options)
    if "hessian" in model:
        return iqc.noise(algorithm_of(problem), hessian=np.diag(model["hessian"]), **options)
    if "rows" in model:
        rows = np.array(model["rows"])
        fitted = iqc.lms(rows[:, :-1], rows[:, -1], reg=model["reg"])
    else:
        fitted = iqc.lms(**model)
    return iqc.noise(algorithm_of(problem), fitted, **options)


def result_of(problem: Problem) -> Any:
    if problem.model:
        return study_of(problem).result
    return iqc.certify(*arguments_of(problem), **options_of(problem))


# The problem as a file and a command.


def write_problem(problem: Problem, folder: Path, parameters: Mapping[str, Any]) -> str:
    """A problem file with these parameters. JSON's numbers, texts and lists are TOML's too."""
    method = problem.method
    tables = {"parameters": parameters, "schedule": problem.schedule}
    if method.catalogue:
        tables["algorithm"] = {"name": method.catalogue}
    else:
        tables["algorithm"] = method.matrices or {"update": method.text, "tables": method.tables}
        tables["algorithm"] = tables["algorithm"] | method.reading
    if not problem.model:
        for oracle, kind in problem.classes.items():
            tables[f"assumptions.{oracle}"] = {"class": kind.name, **kind.constants}
    lines = []
    for title, table in tables.items():
        if table:
            lines += [f"[{title}]", *(f"{key} = {json.dumps(v)}" for key, v in table.items())]
    path = folder / "problem.toml"
    path.write_text("\n".join(lines))
    return str(path)


def model_flags(model: dict[str, Any], folder: Path) -> dict[str, Any]:
    if "rows" in model:
        path = folder / "data.csv"
        np.savetxt(path, model["rows"], "%.3g", ",", header="a,b,response", comments="")
        return {"data": path, "target": "response", "reg": model["reg"]}
    return {k: ",".join(map(str, np.atleast_1d(v))) for k, v in model.items()}


def printed(name: str, target: str, flags: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    """The exit status of a command, and its JSON."""
    arguments = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
    output, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        exit_status = run([name, target, *arguments, "--json"])
    if exit_status == 2:
        raise iqc.InputError(errors.getvalue().strip())
    return exit_status, json.loads(output.getvalue())


def command(name: str, target: str, flags: Mapping[str, Any]) -> Answer:
    exit_status, row = printed(name, target, flags)
    answer = from_row(row)
    if name != "verify" and (exit_status == 0) != answer.status.startswith("converges"):
        raise AssertionError(f"the exit status is {exit_status}, with the status {answer.status}")
    return answer


# The interfaces.


def api(problem: Problem, folder: Path) -> Answer:
    return noise_study(problem, folder) if problem.model else from_result(result_of(problem))


def other_form(problem: Problem, folder: Path) -> Answer:
    (form,) = set(problem.method.forms) - {problem.form}
    return api(replace(problem, form=form), folder)


def problem_file(problem: Problem, folder: Path) -> Answer:
    path = write_problem(problem, folder, problem.values | problem.noise)
    return from_result(iqc.certify(iqc.load_problem(path), **problem.options))


def rate_command(problem: Problem, folder: Path) -> Answer:
    path = write_problem(problem, folder, problem.values)
    return command("rate", path, problem.options | problem.noise)


def noise_command(problem: Problem, folder: Path) -> Answer:
    path = write_problem(problem, folder, problem.values)
    flags = problem.options | problem.noise | model_flags(problem.model, folder)
    return command("noise", path, flags)


def noise_study(problem: Problem, folder: Path) -> Answer:
    study = study_of(problem)  # its status also knows of growth on the model itself
    return replace(from_result(study.result), status=study.status)


def saved_certificate(problem: Problem, folder: Path) -> Answer:
    result, path = result_of(problem), folder / "certificate.json"
    status = study_of(problem).status if problem.model else result.status
    if result.certificate is None:
        return replace(from_result(result), status=status)
    result.save(path)
    # The status is the search's: a verdict can rest on more than the certificate holds.
    return replace(command("verify", str(path), {}), status=status)


def sweep(problem: Problem, folder: Path) -> Answer:
    """The last point of two, which starts from what its neighbour found."""
    steps = [0.98 * period_of(problem)[0]["alpha"], problem.values["alpha"]]
    rows = iqc.sweep(*arguments_of(problem), alpha=steps, jobs=1, **options_of(problem))
    if rows[1]["status"] == "failed":
        raise iqc.InputError(rows[1]["message"])
    return from_row(rows[1])


def tune(problem: Problem, folder: Path) -> Answer:
    options = {key: value for key, value in options_of(problem).items() if key != "prefer"}
    best = iqc.tune(*arguments_of(problem), over="alpha", max_evaluations=TUNING_POINTS, **options)
    return replace(from_result(best), tuned=best.tuned)


def others_for(problem: Problem) -> list[Interface]:
    """The interfaces that can state this problem, beside the API."""
    if problem.model:
        return [noise_command]
    interfaces = [saved_certificate]
    if len(problem.method.forms) > 1:
        interfaces.append(other_form)
    if problem.method.text and not problem.is_rounded:
        interfaces += [problem_file, rate_command]
    if problem.noise and not problem.schedule:
        interfaces.append(noise_study)
    if "alpha" in problem.values:
        interfaces.append(sweep)
        if not problem.false_status and problem.options.get("prefer") != "floor":
            return [*interfaces, *interfaces, tune]  # it is slow, so it takes fewer turns
    return interfaces


def ask(interface: Interface, problem: Problem, folder: Path) -> Answer:
    try:
        return interface(problem, folder)
    except iqc.InputError as error:
        return Answer("refused", message=str(error))
    except Exception as error:  # a crash is a finding, and the campaign goes on
        return Answer("crashed", message=repr(error))
