"""The search for the slowest linear oracles."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.checker import Slowness
from iqc_certify.core.classes.base import Slope
from iqc_certify.core.exact import binary, round_significant
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.witnesses.components import Groups, components_of
from iqc_certify.core.witnesses.linear import Graph, LinearWitness
from iqc_certify.sdp.pencil import as_array
from iqc_certify.search.lower.flows import flow_slowness
from iqc_certify.search.lower.instances import CORNERS, THOROUGH, instance_slowness
from iqc_certify.search.lower.plane import slowest_on_plane
from iqc_certify.search.lower.rates import Candidate, Linear, best_checked, estimated
from iqc_certify.search.lower.slopes import distinct, extreme_slopes, graph_of, step_size
from iqc_certify.search.lower.sums import Mixes, placements

MAX_CANDIDATES = 256  # every choice between two corners for eight oracles
INTERIOR_SLOPES, INTERIOR_ROUNDS = 24, 5  # they locate a slope to about six digits
INTERIOR_DIGITS = 9  # that are kept of it
STEEP = 1000  # a slope that stands for infinity, times the step size
WILD = STEEP / 10  # a rate beyond this comes from that slope, and is not worth raising
NEARLY_FLAT = fmpq(1, 10**9)  # a slope that stands for zero, over the largest


def slowest_linear(problem: Problem, thorough: bool = False) -> Linear | None:
    found = linear_slowness(problem, thorough)
    return None if found is None else found.witness


def linear_slowness(problem: Problem, thorough: bool = False) -> Slowness[Any] | None:
    """The best checked witness among the extreme members of the classes, if any is admissible.

    For a finite sum, `thorough` also scans the share of steep components.
    """
    if problem.flow is not None:
        return flow_slowness(problem, problem.flow)
    if isinstance(problem.system, Program):
        return instance_slowness(problem, THOROUGH if thorough else CORNERS)
    options, choices = _extreme_slopes(problem), []
    for slopes in _slope_choices(problem, options):
        plane = any(slope.imaginary for slope in slopes.values())
        choices.append({name: graph_of(slope, plane) for name, slope in slopes.items()})
    candidates = [one for oracles in choices for one in _candidates(problem, oracles)]
    candidates += _unequal_sums(problem, choices, thorough)
    slowest = max((float(candidate.witness.rho) for candidate in candidates), default=0.0)
    if slowest < WILD and (planar := slowest_on_plane(problem, options, slowest)):
        candidates += _candidates(problem, planar)
    flat = None  # a witness of rate 1 on which the method converges: another may tie with it
    for candidate in sorted(candidates, key=lambda candidate: -candidate.least):
        if flat is not None and 1 - candidate.least > fmpq(10) ** (4 - candidate.digits):
            break
        if (found := best_checked(problem, candidate)) is None:
            continue
        if (flat is None and found.witness.rho < 1) or found.witness.diverges(problem):
            return found
        flat = flat or found
    return flat


def _candidates(
    problem: Problem, oracles: dict[str, Graph], groups: Groups = ()
) -> Iterator[Candidate]:
    """One for each extreme error, unless the method is not defined on these oracles."""
    for error in distinct([-problem.relative_error, problem.relative_error]):
        with suppress(InvalidCertificate):
            yield estimated(problem, LinearWitness(fmpq(0), oracles, error, groups))


def _unequal_sums(
    problem: Problem, choices: list[dict[str, Graph]], thorough: bool
) -> list[Candidate]:
    """Unequal components, beside each choice of the other oracles."""
    components = components_of(problem)
    mixes = None if components is None else Mixes.of(components)
    if components is None or mixes is None:
        return []
    others, found = [], []
    for choice in choices:
        rest = {name: graph for name, graph in choice.items() if name not in components.oracles}
        if rest not in others:
            others.append(rest)

    def rate(groups: Groups) -> fmpq:
        new = [
            candidate
            for (oracles, listed), rest in product(placements(problem, components, groups), others)
            for candidate in _candidates(problem, oracles | rest, listed)
        ]
        found.extend(new)
        return max((candidate.least for candidate in new), default=fmpq(0))

    for groups in map(mixes.at, mixes.ends()):
        if len(groups) > 1:  # equal components are among the choices
            rate(groups)
    if thorough:
        mixes.scan(rate)
    return found


def rate_on(problem: Problem, witness: Linear) -> fmpq:
    """An estimate of a problem's rate on the oracles of a witness found for a nearby one."""
    return estimated(problem, witness).witness.rho


def has_many_solutions(problem: Problem) -> bool:
    """Whether the classes allow every point to be a solution, or leave some u* undetermined."""
    slopes = [extreme_slopes(kind) for kind in problem.assumptions.values()]
    flat, steep = ([Slope(real) in own for own in slopes] for real in (fmpq(0), None))
    return all(flat) or sum(steep) > 1


def _extreme_slopes(problem: Problem) -> dict[str, list[Slope]]:
    system = problem.system
    options = {name: extreme_slopes(kind) for name, kind in problem.assumptions.items()}
    if problem.is_random:  # the checker takes no rotation as its witness
        options = {name: [s for s in own if not s.imaginary] for name, own in options.items()}
    if problem.mean is not None:
        return options
    for call, name in enumerate(system.calls):
        # An explicit step needs a finite slope: take a steep one.
        if system.D[call, call] == 0 and Slope(None) in options[name]:
            least = max(2 * abs(slope.real or fmpq(0)) for slope in options[name])
            steep = Slope(round_significant(max(STEEP / step_size(system), least), 3))
            options[name] = [steep if slope.real is None else slope for slope in options[name]]
    if problem.measure in ("value", "residual"):
        # These measures see nothing of a flat function, but a nearly flat one is slow.
        for slopes in options.values():
            largest = max((slope.real or fmpq(0) for slope in slopes), default=fmpq(0))
            if largest > 0 and Slope(fmpq(0)) in slopes:
                slopes.append(Slope(largest * NEARLY_FLAT))
    if (components := components_of(problem)) is not None:  # a sampled oracle
        options[components.oracles[0]] += components.each.slopes()
    return options


def _slope_choices(problem: Problem, options: dict[str, list[Slope]]) -> Iterator[dict[str, Slope]]:
    if problem.mean is not None:  # equal components
        common = dict.fromkeys((*problem.mean.slopes(), *next(iter(options.values()))))
        return (dict.fromkeys(options, slope) for slope in common if slope.real is not None)
    lists = [list(slopes) for slopes in options.values()]
    if len(lists) == 1:
        lists[0] += _interior_slopes(problem, lists[0])
    for slopes in lists[1:]:  # only the first oracle's sense of rotation is immaterial
        slopes += [Slope(real, -imaginary) for real, imaginary in slopes if imaginary]
    choices = product(*map(distinct, lists))
    return (dict(zip(options, slopes, strict=True)) for slopes in islice(choices, MAX_CANDIDATES))


def _interior_slopes(problem: Problem, slopes: list[Slope]) -> list[Slope]:
    """The slowest real slope between the extremes, located in floats."""
    system = problem.system
    # With one call and two states, the polynomials stable at a given rate form a convex set.
    if (len(system.calls) == 1 and len(system.states) <= 2) or problem.is_random:
        return []
    reals = [
        float(slope.real) for slope in slopes if slope.real is not None and not slope.imaginary
    ]
    if len(set(reals)) < 2:
        return []
    (mode,) = system.modes
    A, B, C, D = map(as_array, (mode.A, mode.B, system.C, system.D))
    low, high = min(reals), max(reals)
    grid = np.linspace(low, high, INTERIOR_SLOPES)
    grid = np.unique([*grid, *np.geomspace(low, high, INTERIOR_SLOPES)[1:-1]]) if low > 0 else grid
    for _ in range(INTERIOR_ROUNDS):
        h = grid[:, None, None]
        try:
            steps = A + h * B @ np.linalg.solve(np.eye(len(D)) - h * D, C)
            radii = abs(np.linalg.eigvals(steps)).max(axis=1)
        except np.linalg.LinAlgError:
            return []
        best = int(radii.argmax())
        slope = float(grid[best])
        if slope in (low, high):
            return []
        grid = np.linspace(
            grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], INTERIOR_SLOPES
        )
    return [Slope(round_significant(binary(slope), INTERIOR_DIGITS))]
