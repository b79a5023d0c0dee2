"""Asks the package for a bound, by each of its public ways in."""

import json
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

import iqc_certify as iqc
from campaign.bounds.interpreter import Interpreter
from campaign.bounds.question import Bracket, Example, Point, Question, Tabled
from campaign.interfaces import arguments_of, class_of, options_of, printed, write_problem

Interface = Callable[[Question, Path], Bracket]  # the path is a folder for its files


def table_at(run: Any, witness: dict[str, Any], t: int) -> Tabled:
    exact = np.vectorize(Fraction, otypes=[object])
    free, vectors = iter(exact(witness["X"]) + t * exact(witness["velocity"])), []
    zero = 0 * exact(witness["X"][0])
    for _, terms in run.vectors:
        parts = (Fraction(str(weight)) * vectors[i] for i, weight in terms or ())
        vectors.append(next(free) if terms is None else sum(parts, zero))
    values = exact(witness["scalars"]) + exact(witness["gains"]) @ [t, t * t]
    rows = np.array(vectors, dtype=float)
    points = [
        Point(oracle, role, rows[y], rows[u], 0.0 if value is None else float(values[value]))
        for oracle, y, u, value, role in run.visits
    ]
    return Tabled(points, {run.vectors[i].label: rows[i] for i in run.inputs})


def from_result(result: Any) -> Bracket:
    witness = result.certificate and result.certificate.as_data()["witness"]
    if witness and witness["kind"] == "growing-points":
        tables = tuple(table_at(result.problem.transcript, witness, t) for t in (0, 9, 99))
        return replace(Bracket.of(result.to_dict()), tables=tables)
    if not witness or witness["kind"] != "members":
        return Bracket.of(result.to_dict())
    run = result.problem.transcript
    oracles = {
        name: {key: float(Fraction(value)) for key, value in member.items()}
        for name, member in witness["oracles"].items()
    }
    inputs = zip(run.inputs, witness["inputs"], strict=True)
    example = Example(oracles, [(run.vectors[i].label, float(Fraction(x))) for i, x in inputs])
    return Bracket.of(result.to_dict(), example)


def result_of(question: Question) -> Any:
    return iqc.bound(*arguments_of(question), **options_of(question))


class Written:
    """A `World` whose vectors are those of a `WrittenRun`."""

    def __init__(self, question: Question) -> None:
        self.run, self.delta, self.oracles = iqc.WrittenRun(), question.noise.get("delta"), {}
        for name, kind in question.classes.items():
            declare = self.run.operator if kind.rotates else self.run.function
            self.oracles[name] = declare(class_of(kind), name)
        self.total = sum(self.oracles.values())
        self.solution = self.total.solution()

    def call(self, name: str, point: Any, step: float | None = None) -> Any:
        verb, _, suffix = name.partition("_")
        oracle = self.oracles[suffix or "f"]
        if verb == "lmo":
            return oracle.lmo(point)
        if verb in ("prox", "resolvent"):
            return oracle.prox(point, step)
        return oracle.inexact_grad(point, self.delta) if self.delta else oracle.grad(point)

    def gap(self, point: Any) -> Any:
        return self.total(point) - self.total(self.solution)

    def gradient(self, point: Any, oracle: str | None = None) -> Any:
        return (self.total if oracle is None else self.oracles[oracle]).found(point)

    def square(self, vector: Any) -> Any:
        return vector**2


def api(question: Question, folder: Path) -> Bracket:
    return from_result(result_of(question))


def other_form(question: Question, folder: Path) -> Bracket:
    (form,) = set(question.method.forms) - {question.form}
    return api(replace(question, form=form), folder)


def problem_file(question: Question, folder: Path) -> Bracket:
    path = write_problem(question, folder, question.values | question.noise)
    lines = (f"{key} = {json.dumps(value)}" for key, value in question.options.items())
    with open(path, "a") as file:
        print("\n[bound]", *lines, sep="\n", file=file)
    return from_result(iqc.bound(iqc.load_problem(path)))


def bound_command(question: Question, folder: Path) -> Bracket:
    path = write_problem(question, folder, question.values)
    exit_status, row = printed("bound", path, question.options | question.noise)
    if (exit_status == 0) != (row["status"] == "proved"):
        raise AssertionError(f"the exit status is {exit_status}, with the status {row['status']}")
    return Bracket.of(row)


def saved_certificate(question: Question, folder: Path) -> Bracket:
    result, path = result_of(question), folder / "certificate.json"
    if result.certificate is None:
        return from_result(result)
    result.save(path)
    return Bracket.of(printed("verify", str(path), {})[1])


def written_run(question: Question, folder: Path) -> Bracket:
    program, world = Interpreter(question), Written(question)
    run, velocities = world.run, question.method.velocities
    names = program.vectors if question.start == "state" else []
    free = {name: run.vector() if name in velocities else run.point() for name in names}
    x0 = free[names[0]] if free else run.point("x0")
    first = program.first_states(x0, free)
    measures = program.measures(world, program.run(world, first))
    run.assume(program.start(world, first, x0) <= question.size)
    return Bracket.of(iqc.bound(run, measures).to_dict())


def others_for(question: Question) -> list[Interface]:
    """The interfaces that can state this question, beside the API."""
    interfaces = [saved_certificate, problem_file, bound_command]
    if len(question.method.forms) > 1:
        interfaces.append(other_form)
    # With values, a method's x* is a minimizer. That of a written run is only stationary.
    if question.classes["f"].name != "smooth" or "value" not in (question.start, question.measure):
        interfaces += [written_run, written_run]
    return interfaces


def ask(interface: Interface, question: Question, folder: Path) -> Bracket:
    try:
        return interface(question, folder)
    except iqc.InputError as error:
        return Bracket("refused", message=str(error))
    except Exception as error:  # a crash is a finding, and the campaign goes on
        return Bracket("crashed", message=repr(error))
