"""The search for the slowest linear oracles."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.classes.assumptions import Assumption, Slope
from iqc_certify.core.exact import binary, magnitude, round_down, round_significant
from iqc_certify.core.noise import AnchoredSampling, RelativeError, Sampling
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.linear import Graph, LinearWitness, closed_loop
from iqc_certify.core.witnesses.stability import Loop, root_moduli
from iqc_certify.sdp.pencil import as_array
from iqc_certify.search.lower.plane import graph_of, member_near, slowest_on_plane
from iqc_certify.search.lower.slopes import corners, step_size

MAX_CANDIDATES = 256
EXACT_OPERATOR_SIZE = 40  # above this, a mean-square rate is estimated in floats
INTERIOR_SLOPES = 24
STEEP = 1000  # a slope that stands for infinity, times the step size


class Candidate(NamedTuple):
    rho: fmpq  # an estimate, good to about `digits` digits
    digits: int
    oracles: dict[str, Graph]
    error: fmpq


def slowest_linear(problem: Problem) -> LinearWitness | None:
    """The best checked witness among the extreme members of the classes, if any is admissible."""
    noise = problem.noise
    errors = [-noise.delta, noise.delta] if isinstance(noise, RelativeError) else [fmpq(0)]
    options, candidates = _extreme_slopes(problem), []

    def consider(oracles: dict[str, Graph]) -> None:
        for error in errors:
            with suppress(InvalidCertificate):
                loop = closed_loop(problem, oracles, error)
                candidates.append(Candidate(*_rate(problem, loop), oracles, error))

    for slopes in _slope_choices(problem, options):
        plane = any(slope.imaginary for slope in slopes.values())
        consider({name: graph_of(slope, plane) for name, slope in slopes.items()})
    slowest = max((float(candidate.rho) for candidate in candidates), default=0.0)
    if slowest < STEEP / 10 and (planar := slowest_on_plane(problem, options, slowest)):
        consider(planar)
    flat = None  # a witness of rate 1 on which the method converges: another may tie with it
    for candidate in sorted(candidates, key=lambda candidate: -candidate.rho):
        if flat is not None and 1 - candidate.rho > fmpq(10) ** (4 - candidate.digits):
            break
        if (witness := _checked(problem, candidate)) is None:
            continue
        if witness.diverges(problem) or (flat is None and witness.rho < 1):
            return witness
        flat = flat or witness
    return flat


def _checked(problem: Problem, candidate: Candidate) -> LinearWitness | None:
    for rho in _rates_to_try(candidate):
        witness = LinearWitness(rho, candidate.oracles, candidate.error)
        with suppress(InvalidCertificate):
            witness.check(problem)
            return witness
    return None


def rate_on(problem: Problem, witness: LinearWitness) -> fmpq:
    """An estimate of a problem's rate on the oracles of a witness found for a nearby one."""
    return _rate(problem, closed_loop(problem, witness.oracles, witness.error))[0]


def extreme_slopes(kind: Assumption) -> list[Slope]:
    """The corners of a class: its own suggestions if it has some, or else from its inequalities."""
    return list(kind.slopes()) or [member_near(corner.gram, kind) for corner in corners(kind)]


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
    for slopes in options.values() if problem.measure in ("value", "residual") else ():
        # These measures see nothing of a flat function, but a nearly flat one is slow.
        largest = max((slope.real or fmpq(0) for slope in slopes), default=fmpq(0))
        slopes += [Slope(largest / 10**9)] * (largest > 0 and Slope(fmpq(0)) in slopes)
    if isinstance(problem.noise, Sampling):
        options[system.calls[problem.noisy_calls[0]]] += problem.noise.component.slopes()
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
    choices = product(*map(dict.fromkeys, lists))
    return (dict(zip(options, slopes, strict=True)) for slopes in islice(choices, MAX_CANDIDATES))


def _interior_slopes(problem: Problem, slopes: list[Slope]) -> list[Slope]:
    """The slowest real slope between the extremes, located in floats."""
    system = problem.system
    reals = [
        float(slope.real) for slope in slopes if slope.real is not None and not slope.imaginary
    ]
    # With one call and two states, the polynomials stable at a given rate form a convex set.
    simple = len(system.calls) == 1 and len(system.states) <= 2
    if simple or problem.is_random or len(set(reals)) < 2:
        return []
    (mode,) = system.modes
    A, B, C, D = map(as_array, (mode.A, mode.B, system.C, system.D))
    low, high = min(reals), max(reals)
    grid = np.linspace(low, high, INTERIOR_SLOPES)
    grid = np.unique([*grid, *np.geomspace(low, high, INTERIOR_SLOPES)[1:-1]]) if low > 0 else grid
    for _ in range(5):
        h = grid[:, None, None]
        try:
            radii = abs(
                np.linalg.eigvals(A + h * B @ np.linalg.solve(np.eye(len(D)) - h * D, C))
            ).max(axis=1)
        except np.linalg.LinAlgError:
            return []
        best = int(radii.argmax())
        slope = float(grid[best])
        if slope in (low, high):
            return []
        grid = np.linspace(
            grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], INTERIOR_SLOPES
        )
    return [Slope(round_significant(binary(slope), 9))]


def _rate(problem: Problem, loop: Loop) -> tuple[fmpq, int]:
    """The loop's root-mean-square rate, and how many digits of it to believe."""
    if not loop.is_deterministic and len(loop.positions) > EXACT_OPERATOR_SIZE:
        eigenvalues = np.linalg.eigvals(as_array(loop.operator()))
        return binary(float(abs(eigenvalues).max()) ** 0.5), 12
    M = loop.steps[0][1] if loop.is_deterministic else loop.operator()
    with working_precision(160):
        radius = max((modulus.mid() for modulus in root_moduli(M.charpoly())), default=None)
        if not radius:
            return fmpq(0), 40
        if isinstance(problem.noise, AnchoredSampling):  # a rate per epoch, kept to a sane size
            radius = min(max((radius**problem.noise.steps).mid(), arb(1e-30)), arb(1e30))
        return (radius if loop.is_deterministic else radius.sqrt()).mid().fmpq(), 40


def _rates_to_try(candidate: Candidate) -> Iterator[fmpq]:
    """The estimate itself if it is a simple fraction; then ever safer roundings down."""
    rho, digits = candidate.rho, candidate.digits
    simple = round_significant(rho, digits - 4) if rho else rho
    if simple.height_bits() < digits * 2 or simple == 1:
        yield simple
    decimals = 12 if rho == 1 else min(digits - 1, 12 - magnitude(1 - rho))
    for fewer in (0, 3, 6):
        yield max(fmpq(0), round_down(rho - fmpq(1, 10 ** (digits - 2)), max(3, decimals - fewer)))
