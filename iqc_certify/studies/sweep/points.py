"""Certifying a stretch of neighbouring points: what one worker does at a time."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.methods.expressions import Scope
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.sweep.plan import digest
from iqc_certify.studies.sweep.question import AnyQuestion, PosedT, ResultT, SweepQuestion

Row: TypeAlias = tuple[Any, ...]  # in the order of the plan's columns
Trail: TypeAlias = list[tuple[float, float]]  # (position, best gap) of the last few points
SECONDS = 0.5  # a task then hands back what it has, so that slow points are saved as they finish
TRAIL = 7  # gaps to extrapolate from; more would magnify their errors
UNKNOWN = "0" * 12  # the stamp of a point whose worker died: its row is never reused


class KeptRow(NamedTuple):
    """A row, and the `stamp_of` the problem that it answers."""

    row: Row
    stamp: str


class GridPoint(NamedTuple):
    number: int
    inputs: dict[str, Any]
    position: float  # along its line of the grid
    follows: bool  # whether the point before it in the task, or the trail, is its neighbour


class Task(NamedTuple):
    question: AnyQuestion
    label: str
    setup: Spec
    points: list[GridPoint]
    trail: Trail
    columns: tuple[str, ...]
    inputs: tuple[str, ...]
    words: frozenset[str]
    with_certificates: bool
    tol_factor: float  # multiplies the tolerance of each point


class Finished(NamedTuple):
    number: int
    entry: KeptRow
    certificate: str | None
    boundary: float  # the best gap as a guide for neighbours; NaN if it is none
    lower: fmpq | None = (
        None  # the lower bound, if it is a short decimal that its float falls below
    )


def run_task(task: Task) -> list[Finished]:
    """The first points of the task, as many as there is time for."""
    finished: list[Finished] = []
    question, trail, deadline = task.question, list(task.trail), time.monotonic() + SECONDS
    while len(finished) < len(task.points) and (not finished or time.monotonic() < deadline):
        points = task.points[len(finished) : len(finished) + question.batch]
        problems = [pose(question, question.setup_at(task.setup, p.inputs)) for p in points]
        answers = []
        for point, posed in zip(points, problems, strict=True):
            if not point.follows:
                trail.clear()
            answers.append(_answer(task, posed, extrapolated(trail, point.position)))
            extend(trail, point.position, _guide(question, answers[-1]))
            if time.monotonic() > deadline:
                break
        finished += map(partial(_finished, task), points, problems, answers)
    return finished


def pose(question: SweepQuestion[PosedT, Any], setup: Spec) -> PosedT | str:
    """The problem of a point, or the reason why it has none."""
    try:
        return question.pose(setup)
    except Exception as error:  # the other points are still wanted
        return _reason(error)


def stamp_of(question: SweepQuestion[PosedT, Any], posed: PosedT | str) -> str:
    """A digest of all that a row depends on. It sees any change of the method, however made."""
    return digest(posed if isinstance(posed, str) else question.identity(posed), len(UNKNOWN))


def _answer(task: Task, posed: Any, guess: float | None) -> Any:
    """The result, or the reason why there is none."""
    if isinstance(posed, str):
        return posed
    if task.tol_factor != 1:
        options = replace(posed.options, tol=task.tol_factor * posed.options.tol)
        posed = replace(posed, options=options)
    try:
        return task.question.answer(posed, guess)
    except Exception as error:
        return _reason(error)


def _finished(task: Task, point: GridPoint, posed: Any, result: Any) -> Finished:
    question, stamp = task.question, stamp_of(task.question, posed)
    if isinstance(result, str):
        return failed(task, point, result, stamp)
    try:
        cells = question.cells(result)
    except InputError as error:  # a bound is beyond the range of floats
        return failed(task, point, str(error), stamp)
    certificate = None
    if task.with_certificates and result.certificate is not None:
        certificate = result.certificate.to_json()
    lower = question.exact_lower(result)
    if lower is not None and (10**15 % lower.q or cells[question.lower] == float(lower)):
        lower = None
    entry = KeptRow(_row(task, point, cells, question.evaluated(result)), stamp)
    return Finished(point.number, entry, certificate, _guide(question, result), lower)


def failed(task: Task, point: GridPoint, reason: str, stamp: str = UNKNOWN) -> Finished:
    row = _row(task, point, {"status": "failed", "message": reason}, {})
    return Finished(point.number, KeptRow(row, stamp), None, math.nan)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def extend(trail: Trail, position: float, gap: float) -> None:
    """A point that is no guide ends the trail."""
    trail[:] = [] if math.isnan(gap) else [*trail[1 - TRAIL :], (position, gap)]


def extrapolated(trail: Trail, position: float) -> float | None:
    """A guess at the gap: a polynomial through the last gaps or their logarithms, if better."""
    positions, gaps = [at for at, _ in trail[::-1]], [gap for _, gap in trail[::-1]]
    if not trail or len(set(positions)) < len(positions):
        return None
    guess, doubt = _newton(positions, gaps, position)
    if min(gaps) > 0:
        logarithm, relative = _newton(positions, [math.log(gap) for gap in gaps], position)
        if relative * gaps[0] <= doubt and abs(logarithm) < 100:
            guess = math.exp(logarithm)
    return guess if abs(guess - gaps[0]) < 2 * max(map(abs, gaps)) else None


def _newton(nodes: Sequence[float], values: list[float], at: float) -> tuple[float, float]:
    """Newton's interpolation series, cut at its smallest term; and the size of that term."""
    total, factor, best = values[0], 1.0, (values[0], math.inf)
    for order in range(1, len(nodes)):
        values = [
            (values[i + 1] - values[i]) / (nodes[i + order] - nodes[i])
            for i in range(len(values) - 1)
        ]
        factor *= at - nodes[order - 1]
        total += factor * values[0]
        if abs(factor * values[0]) < best[1]:
            best = total, abs(factor * values[0])
    return best


def _row(task: Task, point: GridPoint, cells: dict[str, Any], known: Mapping[str, Any]) -> Row:
    """The cells of an outcome, with the inputs beside them. `known` holds evaluated inputs."""
    question = task.question
    stated = {**task.setup.options, **question.own_inputs(task.setup), **point.inputs}
    for name in task.inputs:
        value: Any = known.get(name)
        if name in task.words:
            value = stated.get(name, value)
            value = None if value is None else " ".join(str(value).splitlines())
        elif value is None and name in stated:
            value = _evaluated(task.setup, stated, name)
        if name in question.step_counts and isinstance(value, float) and value.is_integer():
            value = int(value)
        cells.setdefault(question.column_of(name), value)
    cells |= {"algorithm": task.label, "message": " ".join(cells["message"].split())}
    return tuple(map(cells.get, task.columns))


def _guide(question: SweepQuestion[Any, ResultT], result: ResultT | str) -> float:
    return math.nan if isinstance(result, str) else question.guide(result)


def _evaluated(setup: Spec, stated: Mapping[str, Any], name: str) -> float | None:
    """An input that the result does not report, as far as it has a value."""
    with suppress(InputError, OverflowError):
        return float(Scope({**setup.names().definitions, **stated})[name])
    return None
