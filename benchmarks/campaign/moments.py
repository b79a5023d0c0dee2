"""The exact mean-square rate and steady state of a method on affine oracles.

For each outcome of its draws and errors, a step is then a map z -> T z + b, which the interpreter
reveals when it is run from each unit vector. Second moments evolve by the mean of kron(T, T).
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import scipy.linalg

from campaign.interpreter import Equations, Oracles, period_of
from campaign.members import Instance, components_of, draws_of
from campaign.problem import Problem

ROUNDING = 1e-13  # the relative error of a probed matrix, with room to spare
MOST_DOUBT = 1e-2  # rounding moves even a sevenfold eigenvalue by less


@dataclass(frozen=True)
class AffineStep:
    chances: np.ndarray  # of each outcome
    T: np.ndarray  # (outcomes, size, size)
    b: np.ndarray  # (outcomes, size)
    C: np.ndarray  # the measured point is C z + d
    d: np.ndarray

    @cached_property
    def second_moments(self) -> np.ndarray:
        size = self.T.shape[1]
        flat = self.T.reshape(len(self.T), -1)
        products = ((self.chances[:, None] * flat).T @ flat).reshape(size, size, size, size)
        return products.transpose(0, 2, 1, 3).reshape(size**2, size**2)

    def restricted(self, kept: np.ndarray) -> "AffineStep":
        return replace(self, T=self.T[:, kept][:, :, kept], b=self.b[:, kept], C=self.C[:, kept])


def probe(
    problem: Problem, program: Equations, instance: Instance, values: dict[str, float]
) -> AffineStep:
    draws, draw_chances = draws_of(problem)
    factors = [draw_chances, *(law.chances for law in instance.laws)]
    outcomes = np.array(list(itertools.product(*(range(len(p)) for p in factors))))
    chances = np.prod([p[outcomes[:, j]] for j, p in enumerate(factors)], axis=0)

    # One run for each outcome and unit vector. The last coordinate weighs the constant terms.
    dimension = instance.dimension
    entries = [components_of(problem) if name in program.tables else 1 for name in program.states]
    size = dimension * sum(entries)
    starts = np.tile(np.eye(size + 1), (len(outcomes), 1))
    outcomes, unit, runs = outcomes.repeat(size + 1, axis=0), starts[:, -1:], len(starts)
    vectors = starts[:, :-1].reshape(runs, -1, dimension).transpose(1, 0, 2)
    blocks = zip(program.states, np.split(vectors, np.cumsum(entries)[:-1]), strict=True)
    state = {name: block if name in program.tables else block[0] for name, block in blocks}

    oracles = Oracles(
        {name: replace(member, unit=unit) for name, member in instance.members.items()},
        draws[outcomes[:, 0]],
        lambda call, y, u: instance.laws[call].error(outcomes[:, call + 1], y, u, unit),
    )
    following = program.step(state, oracles, values)
    vectors = np.concatenate([block.reshape(-1, runs, dimension) for block in following.values()])
    maps = vectors.transpose(1, 0, 2).reshape(-1, size + 1, size).transpose(0, 2, 1)
    if not oracles.points or (problem.has_floor and not problem.measures_output):
        # The distance is at least that of the first state, whichever others the package counts.
        point = state[program.states[0]][: size + 1].T
    else:
        point = oracles.points[0][: size + 1].T
    return AffineStep(chances, maps[..., :-1], maps[..., -1], point[:, :-1], point[:, -1])


def observed(steps: list[AffineStep]) -> list[AffineStep]:
    """Without the coordinates that never reach the measured point."""
    feeds = np.any([step.T.any(axis=0) for step in steps], axis=0)
    kept = np.any([step.C.any(axis=0) for step in steps], axis=0)
    for _ in range(len(kept)):
        kept = kept | feeds[kept].any(axis=0)
    return steps if kept.all() else [step.restricted(kept) for step in steps]


def affine_period(problem: Problem, program: Equations, instance: Instance) -> list[AffineStep]:
    steps = []
    for values, repeats in itertools.groupby(period_of(problem)):
        steps += [probe(problem, program, instance, values)] * len(list(repeats))
    return observed(steps) if problem.measures_output else steps


def in_turn(matrices: list[np.ndarray]) -> np.ndarray:
    return reduce(lambda earlier, later: later @ earlier, matrices)


def growth(steps: list[AffineStep]) -> tuple[np.ndarray, float]:
    """A matrix, and the power of its spectral radius that is the rate of a period."""
    if len(steps[0].chances) == 1:
        return in_turn([step.T[0] for step in steps]), 1.0
    return in_turn([step.second_moments for step in steps]), 0.5


def rate(steps: list[AffineStep]) -> float:
    matrix, power = growth(steps)
    return abs(np.linalg.eigvals(matrix)).max(initial=0) ** power


def rate_range(steps: list[AffineStep]) -> tuple[float, float]:
    """Bounds on the rate that allow for rounding, by the condition of each eigenvalue."""
    matrix, power = growth(steps)
    matrix = scipy.linalg.matrix_balance(matrix, permute=False)[0]
    roots, left, right = scipy.linalg.eig(matrix, left=True)
    alignment = np.maximum(abs((left.conj() * right).sum(axis=0)), ROUNDING / MOST_DOUBT)
    doubt = ROUNDING * max(1, np.linalg.norm(matrix)) / alignment
    return (abs(roots) - doubt).max(initial=0) ** power, (abs(roots) + doubt).max() ** power


def steady_errors(steps: list[AffineStep]) -> list[float]:
    """The limit of the measured point's mean square, at each step of a stable period."""
    size = steps[0].T.shape[1]
    mean_maps = [(np.tensordot(s.chances, s.T, 1), s.chances @ s.b) for s in steps]
    means = periodic_solution(mean_maps)
    covariance_maps = []
    for step, mean, following in zip(steps, means, means[1:] + means[:1], strict=True):
        kicks = step.T @ mean + step.b - following
        forcing = (step.chances[:, None] * kicks).T @ kicks
        covariance_maps.append((step.second_moments, forcing.ravel()))
    covariances = [flat.reshape(size, size) for flat in periodic_solution(covariance_maps)]
    return [
        np.trace(step.C @ covariance @ step.C.T) + np.sum((step.C @ mean + step.d) ** 2)
        for step, mean, covariance in zip(steps, means, covariances, strict=True)
    ]


def periodic_solution(maps: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The cycle of z -> M z + c, for each (M, c) in turn."""
    whole = in_turn([M for M, _ in maps])
    forced = reduce(lambda z, pair: pair[0] @ z + pair[1], maps, np.zeros(len(whole)))
    cycle = [np.linalg.solve(np.eye(len(whole)) - whole, forced)]
    for M, c in maps[:-1]:
        cycle.append(M @ cycle[-1] + c)
    return cycle
