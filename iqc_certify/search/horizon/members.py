"""The worst explicit members: each oracle is searched along a few families of one parameter."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import LARGEST_FLOAT, ZERO, binary, rational, simplest_between
from iqc_certify.core.horizon.checker import CheckedExample, check_example
from iqc_certify.core.horizon.members import Member, Members, Oracle
from iqc_certify.sdp.solvers import Array
from iqc_certify.search.horizon.trials import Family, Trials

GRID = 96  # runs at once cost hardly more than one
MAX_COMBINATIONS = 3000
ZOOMS = 6
MAX_STARTS = 8  # of a refined search, each with other families
MAX_ZOOMED = 4  # oracles; with more, the best point of the grid stands
FAR = 1e3  # times the largest distance: a kink that no run reaches
FLAT = 1e-9  # a peak whose neighbours are this close to it is found
NEARBY = 1e-5  # relatively, how far such a peak may be from the true one
SAFETY = 1e-13  # by which a rounded start is shrunk, so that it meets its condition


class Choice(NamedTuple):
    family: Family
    t: float

    def oracle(self) -> Oracle:
        return self.family(np.array([self.t]))


def _families(trials: Trials, name: str) -> list[Family]:
    kind, unit = trials.run.assumptions[name], trials.unit(name)
    families = [trials.line(name)]
    if kind.is_zero_on_domain:
        return [lambda t: Oracle(0 * t)]
    if not kind.is_function:
        families.append(trials.arc(name))
    allowed = kind.slope_range()
    if allowed is not None and allowed[0] != allowed[1]:
        low, high = trials.ranges[name]
        least, most = np.log(_knees(trials, name))
        softness = 0.0 if high is None else 1 / float(high - low)

        def height(t: Array) -> Array:
            return unit * np.exp(least + t * (most - least))

        steep = unit * np.exp(most) * FAR
        families.append(lambda t: Oracle(float(low), height(t), height(t), softness))
        if kind.largest_value() is None:  # a wall behind the solution
            families.append(lambda t: Oracle(float(low), steep, height(t), softness))
        if high is not None:  # flat near the solution, and steep far from it
            families.append(lambda t: Oracle(float(high), height(t), height(t), -softness))
    return families


def _knees(trials: Trials, name: str) -> tuple[float, float]:
    """The range of distances from the solution at which a kink may matter, from a start of 1."""
    run, least, most = trials.run, 1.0, 1.0
    if trials.pilot is not None and trials.starts:
        points = [v.y for v in run.visits if v.oracle == name and v.role != "solution"]
        sizes = abs(trials.pilot.vectors[points] / trials.pilot.vectors[trials.starts[0]]).max(
            axis=1
        )
        least, most = sizes[sizes > 0].min(initial=1.0), sizes.max(initial=1.0)
    return least * 1e-2 / len(run.free) ** 2, 4 * most


def _joined(oracles: list[Oracle]) -> Oracle:
    parts = [np.broadcast_arrays(*oracle) for oracle in oracles]
    return Oracle(*map(np.concatenate, zip(*parts, strict=True)))


def _first_choices(
    trials: Trials, inputs: Mapping[int, float]
) -> Iterator[tuple[dict[str, Choice], float, float]]:
    """For each way to pick the families, best first: a point of a coarse grid, its measure, and
    the spacing of the grid.
    """
    families = {name: _families(trials, name) for name in trials.run.assumptions}
    count = np.prod([len(own) for own in families.values()], dtype=float)
    size = int(np.clip((MAX_COMBINATIONS / count) ** (1 / max(1, len(families))), 2, GRID))
    grid = np.linspace(0, 1, size)
    members = [_joined([family(grid) for family in own]) for own in families.values()]
    counts = [len(oracle.slope) for oracle in members]
    if np.prod(counts, dtype=float) <= 2 * MAX_COMBINATIONS:
        picks = np.indices(counts).reshape(len(counts), math.prod(counts))
    else:
        picks = np.random.default_rng(0).integers(counts, size=(MAX_COMBINATIONS, len(counts))).T
    oracles = {
        name: Oracle(*(part[pick] for part in oracle))
        for name, oracle, pick in zip(families, members, picks, strict=True)
    }
    measures, seen = _measures(trials, oracles, inputs), set()
    for best in np.argsort(-measures, kind="stable"):
        which, steps = np.divmod(picks[:, best], size)
        if measures[best] > -np.inf and tuple(which) not in seen:
            seen.add(tuple(which))
            pairs = zip(families.items(), which, grid[steps], strict=True)
            yield {name: Choice(own[i], t) for (name, own), i, t in pairs}, measures[best], grid[1]


def _measures(trials: Trials, oracles: Mapping[str, Oracle], inputs: Mapping[int, float]) -> Array:
    """Of the runs that the checker can replay."""
    measures = trials(oracles, inputs).measure
    turns = sum(np.imag(oracle.slope) != 0 for oracle in oracles.values())
    kinks = sum(oracle.height != 0 for oracle in oracles.values())
    return np.where(np.multiply(turns, kinks), -np.inf, measures)


def _zoomed(
    trials: Trials,
    choices: dict[str, Choice],
    name: str,
    width: float,
    inputs: Mapping[int, float],
    value: float,
    flat: float,
) -> tuple[Choice, float]:
    best, oracles = choices[name], {other: choice.oracle() for other, choice in choices.items()}
    for _ in range(ZOOMS):
        t = np.linspace(max(best.t - width, 0), min(best.t + width, 1), GRID)
        measures = _measures(trials, oracles | {name: best.family(t)}, inputs)
        peak, width = int(measures.argmax()), t[1] - t[0]
        if measures[peak] > value + abs(value) * 1e-14:
            best, value = best._replace(t=t[peak]), measures[peak]
        if (
            best.t in (0, 1)
            or measures[max(peak - 1, 0) : peak + 2].min() >= value - abs(value) * flat
        ):
            break
    return best, value


def _simple(value: float, error: float) -> fmpq:
    """A short fraction this close to the value, relatively."""
    if not value:
        return ZERO
    found = simplest_between(binary(abs(value) * (1 - error)), binary(abs(value) * (1 + error)))
    return found if value > 0 else -found


def exact_member(
    trials: Trials, name: str, oracle: Oracle, scale: float, error: float = 0
) -> Member:
    """The ends of the class are taken exactly. Other numbers may move by the relative `error`."""
    slope, depth, height, softness = (np.ravel(part)[0] for part in oracle)
    low, high = trials.ranges[name]
    if slope.imag:
        return Member(rational(float(slope.real)), rational(float(slope.imag)))
    ends = [
        end
        for end in (low, high)
        if end is not None and abs(float(end) - slope.real) <= 1e-14 * abs(slope)
    ]
    exact = ends[0] if ends else _simple(float(slope.real), max(error, 1e-12))
    if not height:
        return Member(exact)
    below, above = (_simple(float(size * scale), max(error, 1e-10)) for size in (depth, height))
    if (largest := trials.run.assumptions[name].largest_value()) is not None:
        below, above = min(below, largest), min(above, largest)
    knee = ZERO if high is None else int(np.sign(softness)) / (high - low)
    return Member(exact, ZERO, below, above, knee)


def _examples(
    trials: Trials, choices: dict[str, Choice], inputs: Mapping[int, float], error: float = 0
) -> Iterator[Members]:
    """The best run in exact numbers: with a simple start if that will do, and else a safe one."""
    oracles = {name: choice.oracle() for name, choice in choices.items()}
    (scale,) = np.sqrt(trials(oracles, inputs).scale)
    scale = float(scale) if np.isfinite(scale) else 1.0
    members = {name: exact_member(trials, name, one, scale, error) for name, one in oracles.items()}
    starts = [inputs.get(number, 0.0) * scale for number in trials.run.inputs]
    yield Members(members, tuple(_simple(start, SAFETY) for start in starts))
    for shrunk in (1 - 10 * SAFETY, 1 - 1e-9):
        yield Members(members, tuple(rational(start * shrunk) for start in starts))


def _tidied(
    trials: Trials, choices: dict[str, Choice], inputs: Mapping[int, float], found: CheckedExample
) -> CheckedExample:
    """A peak is flat, so floats place it only roughly. A simple fraction nearby may be the peak."""
    least = found.attained.lower - abs(found.attained.lower) * rational(SAFETY)
    example = next(_examples(trials, choices, inputs, NEARBY))
    if example != found.example:
        with suppress(InvalidCertificate):
            if (tidy := check_example(trials.problem, example)).attained.lower >= least:
                return tidy
    return found


def worst_members(
    trials: Trials, from_solution: bool = False, flat: float = FLAT
) -> Iterator[CheckedExample]:
    """Ever worse ones, the most promising first.

    `from_solution` starts there, which only a kink can make into a run that moves.
    """
    inputs, best = {} if from_solution else trials.inputs, -np.inf
    for choices, value, width in islice(_first_choices(trials, inputs), MAX_STARTS):
        if np.isfinite(value) and len(choices) <= MAX_ZOOMED:
            for name in [*choices] * min(len(choices), 2):
                choices[name], value = _zoomed(trials, choices, name, width, inputs, value, flat)
        if value > best + abs(best) * FLAT or best == -np.inf:
            for example in _examples(trials, choices, inputs):
                with suppress(InvalidCertificate):
                    found = _tidied(trials, choices, inputs, check_example(trials.problem, example))
                    best = max(best, float(min(found.attained.lower, LARGEST_FLOAT)))
                    yield found
                    break
