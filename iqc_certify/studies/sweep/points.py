"""Certifying a stretch of neighbouring points: what one worker does at a time."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.methods.expressions import Scope
from iqc_certify.search.certify import solve
from iqc_certify.search.result import Result
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.sweep.plan import column_of, setup_at

Row: TypeAlias = tuple[Any, ...]  # in the order of the plan's columns
Trail: TypeAlias = list[tuple[float, float]]  # (position, best gap) of the last few points
SECONDS = 0.5  # a task then hands back what it has, so that slow points are saved as they finish
TRAIL = 7


class Point(NamedTuple):
    number: int
    inputs: dict[str, Any]
    position: float  # along its line of the grid
    follows: bool  # whether the point before it in the task, or the trail, is its neighbour


class Task(NamedTuple):
    label: str
    setup: Spec
    points: list[Point]
    trail: Trail
    columns: tuple[str, ...]
    inputs: tuple[str, ...]
    words: frozenset[str]
    with_certificates: bool


class Finished(NamedTuple):
    number: int
    row: Row
    certificate: str | None
    boundary: float  # the best gap as a guide for neighbours; NaN if it is none
    lower: fmpq | None = None  # rho_lower, if it is a short decimal that its float falls below


def run_task(task: Task) -> list[Finished]:
    """The first points of the task, as many as there is time for."""
    finished: list[Finished] = []
    trail, start = list(task.trail), time.monotonic()
    for point in task.points:
        if not point.follows:
            trail.clear()
        finished.append(_certified(task, point, extrapolated(trail, point.position)))
        extend(trail, point.position, finished[-1].boundary)
        if time.monotonic() - start > SECONDS:
            break
    return finished


def _certified(task: Task, point: Point, guess: float | None) -> Finished:
    try:
        result = solve(setup_at(task.setup, point.inputs).pose(), guess)
        row = _row(task, point, _outcome(result), result.parameters)
    except InputError as error:
        return failed(task, point, str(error))
    except Exception as error:  # the other points are still wanted
        return failed(task, point, f"{type(error).__name__}: {error}")
    certificate = None
    if task.with_certificates and result.certificate is not None:
        certificate = result.certificate.to_json()
    return Finished(point.number, row, certificate, _guide(result), _short_lower(result))


def failed(task: Task, point: Point, reason: str) -> Finished:
    row = _row(task, point, {"status": "failed", "message": reason}, {})
    return Finished(point.number, row, None, math.nan)


def _short_lower(result: Result) -> fmpq | None:
    if result.claim is None:
        return None
    witness = result.claim.certificate.witness
    if witness is None or 10**15 % witness.rho.q or result.rho_lower == float(witness.rho):
        return None
    return witness.rho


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


def _row(task: Task, point: Point, cells: dict[str, Any], known: Mapping[str, Any]) -> Row:
    """The cells of an outcome, with the inputs beside them. `known` holds evaluated inputs."""
    stated = {**task.setup.values, **task.setup.options, **point.inputs}
    for name in task.inputs:
        value: Any = known.get(name)
        if value is None and name in stated:
            value = (
                str(stated[name]) if name in task.words else _evaluated(task.setup, stated, name)
            )
        cells.setdefault(column_of(name), value)
    cells |= {"algorithm": task.label, "message": " ".join(cells["message"].split())}
    return tuple(map(cells.get, task.columns))


def _outcome(result: Result) -> dict[str, Any]:
    names = ("status", "rho", "rho2", "gap", "rho_lower", "reference", "floor", "verdict")
    cells = {name: getattr(result, name) for name in (*names, "lmi", "history", "message")}
    cells["rho_per_step"] = result.rho_per_step
    rho, reference, exact = cells["rho"], cells["reference"], result.posed.reference
    if rho is not None and reference is not None:
        cells["difference"] = rho - reference
        if exact is not None and result.exact_rho2:  # near 1, floats would cancel
            cells["difference"] = float(result.exact_rho2 - exact**2) / (rho + reference)
    return cells


def _guide(result: Result) -> float:
    """The best gap, unless the proof meets the witness: the search starts there by itself."""
    limit = result.search.limit
    return (
        math.nan if limit - result.boundary <= result.search.tolerance(limit) else result.boundary
    )


def _evaluated(setup: Spec, stated: Mapping[str, Any], name: str) -> float | None:
    """An input that the result does not report, as far as it has a value."""
    with suppress(InputError, OverflowError):
        return float(Scope({**setup.names().definitions, **stated})[name])
    return None
