"""Long runs on piecewise quadratic functions, with sampled noise or an adversary."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from campaign.interpreter import Error, Oracles, State, period_of, program_of
from campaign.members import (
    Kinked,
    component_offsets,
    draws_of,
    kinked_members,
    zero_mean_law,
)
from campaign.problem import Problem

RUNS = 256  # for a rate, each on a function of its own
FUNCTIONS, COPIES = 4, 128  # for a floor, which is a mean over many runs on one function
WARM_UP = 256  # calls after which a Python function may have changed its ways
SHORT, LONG = 40, 600  # steps; a long run follows a short one that gains on the bound
GAIN = 1.1  # of the last quarter of a short run on the quarter before
# The bound's constant is unknown, so the second half of a run is set against the first. A transient
# like k^3 gains a factor 8 in that, and a rate that is 1% too low gains 20.
TRANSIENT = 16
LEAST_RATE = 0.05  # below this, rounding sets the pace
LOG_RANGE = 300  # of the floats whose squares exist
STANDARD_ERRORS = 6


def adversary(delta: float, random: np.random.Generator) -> Error:
    """Relative errors of full size, whose sign follows a feedback of the last points."""
    weights, points = random.normal(size=(3, RUNS, 1)), [0, 0, 0]

    def error(call: int, y: np.ndarray, u: np.ndarray) -> np.ndarray:
        points[:] = y, *points[:2]
        return delta * abs(u) * np.sign(sum(map(np.multiply, weights, points)))

    return error


def sampled_errors(problem: Problem, random: np.random.Generator, unit: float) -> Error:
    law = zero_mean_law(problem)
    if len(law.chances) == 1:
        return lambda call, y, u: 0.0
    return lambda call, y, u: law.error(random.integers(len(law.chances), size=len(y)), y, u, unit)


def measured(
    problem: Problem,
    members: dict[str, Kinked],
    error: Error,
    start: Callable[..., np.ndarray],
    random: np.random.Generator,
) -> Iterator[list[np.ndarray]]:
    """The vectors whose size is the measure, at each step. `start` makes an array of a shape."""
    program, period, (draws, chances) = program_of(problem), period_of(problem), draws_of(problem)
    _, runs, entries = members["f"].slopes.shape
    thresholds = np.cumsum(chances)[:-1]

    def first_state() -> State:
        return {
            name: start((entries, runs, 1) if name in program.tables else (runs, 1))
            for name in program.states
        }

    def oracles() -> Oracles:
        return Oracles(members, draws[thresholds.searchsorted(random.random(runs))], error)

    if not problem.method.text:
        state = first_state()
        for _ in range(WARM_UP):
            state = program.step(state, oracles(), period[0])
    state = first_state()
    for values in itertools.cycle(period):
        calls = oracles()
        state = program.step(state, calls, values)
        yield calls.points[:1] if problem.measures_output else list(state.values())


def log_excess(problem: Problem, seed: int, rho: float, steps: int) -> np.ndarray:
    """The logarithm of the runs' root mean square over rho^k, at each period k.

    Only the noise that vanishes at the solution is applied.
    """
    random = np.random.default_rng(seed)
    if "delta" in problem.noise:
        error = adversary(problem.noise["delta"], random)
    else:
        error = sampled_errors(problem, random, unit=0.0)
    members = kinked_members(problem, random, RUNS)
    path = measured(problem, members, error, partial(random.normal, 0, 3), random)
    period, log_rho = len(period_of(problem)), math.log(max(rho, LEAST_RATE))
    count = max(8, int(min(steps / period, LOG_RANGE / (abs(log_rho) + 1 / LONG))))
    with np.errstate(all="ignore"):
        periods = itertools.islice(path, 0, count * period, period)
        squares = np.array([sum(np.vdot(v, v) for v in vectors) for vectors in periods])
        return np.log(np.where(np.isnan(squares), np.inf, squares)) / 2 - log_rho * np.arange(count)


def outruns(problem: Problem, seed: int, rho: float) -> bool:
    """Whether runs gain on rho^k by more than a transient can."""
    for steps, parts, gain in (SHORT, 4, GAIN), (LONG, 2, TRANSIENT):
        *_, earlier, later = map(max, np.array_split(log_excess(problem, seed, rho, steps), parts))
        if later < np.inf and later <= earlier + math.log(gain):
            return False
    return True


def least_steady_error(problem: Problem, seed: int, scale: float) -> float:
    """A value that the mean square surely reaches from rest, with kinks about `scale` apart."""
    random, f = np.random.default_rng(seed), problem.classes["f"]
    offsets = component_offsets(f) if f.name == "finite-sum" else 0.0
    members = {
        oracle: Kinked(scale * few.knots.repeat(COPIES, 1), few.slopes.repeat(COPIES, 1), offsets)
        for oracle, few in kinked_members(problem, random, FUNCTIONS).items()
    }
    error, period = sampled_errors(problem, random, unit=1.0), len(period_of(problem))
    path = measured(problem, members, error, np.zeros, random)
    squares = [vectors[0] ** 2 for vectors in itertools.islice(path, SHORT // period * period)]
    by_period = np.reshape(squares, (-1, period, FUNCTIONS, COPIES))
    by_run = by_period[len(by_period) // 2 :].mean(axis=0)
    doubt = STANDARD_ERRORS * by_run.std(axis=-1, ddof=1) / math.sqrt(COPIES)
    return (by_run.mean(axis=-1) - doubt).max()
