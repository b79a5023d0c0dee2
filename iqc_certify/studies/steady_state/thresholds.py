"""The largest value of one parameter, such as the step, at which convergence is proved."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import binary, magnitude, round_down, round_significant
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options
from iqc_certify.spec.posing import Posed

WITNESS_DIGITS, PROOF_DIGITS = 6, 4  # an LMI near the rate 1 is slow to solve
LEAPS = (1, 2, 3, 5, 8, 12, 17, 24, 32, 40)  # in powers of two from the starting value
TOL = 1e-2  # the sign of the gap decides, and its size only guides the secant


class Threshold(NamedTuple):
    """An exact check has passed for convergence at `proved`, and for divergence at `fails`."""

    proved: fmpq | None
    fails: fmpq | None
    single_step: bool = False  # whether the proof contracts the error itself, at every step


def threshold(pose_at: Callable[[fmpq], Posed], start: fmpq, options: Options) -> Threshold:
    """The end of the stretch of proved values that holds `start`, or of the next one below."""
    options = replace(options, tight=False, tol=TOL)
    single_step: set[fmpq | None] = set()

    @cache
    def case(value: fmpq) -> tuple[Problem, Witness | None]:
        problem = pose_at(value).problem
        return problem, slowest_linear(problem)

    def witness_gap(value: fmpq) -> float:
        try:
            witness = case(value)[1]
        except (InputError, OverflowError):  # the method is not defined at this value
            return math.nan
        return 1.0 if witness is None else float(max(1 - witness.rho**2, fmpq(-1)))

    @cache
    def proved_gap(value: fmpq) -> float:
        try:
            problem, witness = case(value)
            bound = search_for(problem, options, witness).fastest(None, -1.0).bound
        except (InputError, OverflowError):
            return math.nan
        if bound is not None and bound.contraction.step.contracts_measure:
            single_step.add(value)
        return -1.0 if bound is None else float(bound.gap)

    # A witness costs far less than a proof, and no proof goes beyond it.
    below, above = _bracket(witness_gap, start, WITNESS_DIGITS, upward=True)
    fails = None
    if above is not None and witness_gap(above) <= 0:
        problem, witness = case(above)
        fails = above if witness is not None and witness.diverges(problem) else None
    if below is not None and not proved_gap(below) > 0:
        first = below if above else start
        below, _ = _bracket(proved_gap, first, PROOF_DIGITS, upward=above is None)
    return Threshold(below, fails, below in single_step)


def _bracket(
    gap: Callable[[fmpq], float], start: fmpq, digits: int, upward: bool
) -> tuple[fmpq | None, fmpq | None]:
    """Neighbouring short decimals, with a positive gap at the lower and none at the upper."""
    start = round_down(start, digits - 1 - magnitude(start))
    low, high = (start, None) if gap(start) > 0 else (None, start)
    if low is not None and not upward:
        return low, None
    for exponent in LEAPS:
        factor = fmpq(2) ** (exponent if high is None else -exponent)
        trial = round_significant(start * factor, digits)
        low, high = (trial, high) if gap(trial) > 0 else (low, trial)
        if low is not None and high is not None:
            break
    else:
        return low, high
    recent = [low, high]
    while high - low > (unit := fmpq(10) ** (magnitude(low) + 1 - digits)):
        # The secant of gap/value, which is linear in the step for the gradient method.
        (x, a), (y, b) = ((float(value), gap(value) / float(value)) for value in recent[-2:])
        root = y - b * (y - x) / (b - a) if a != b else math.nan
        stalling = (
            len(recent) > 4 and abs(recent[-1] - recent[-2]) > abs(recent[-3] - recent[-4]) / 2
        )
        if stalling or not float(low - unit) < root < float(high + unit):
            root = math.sqrt(float(low) * float(high))
        trial = round_down(binary(root), digits - 1 - magnitude(binary(root)))
        trial = min(max(trial, low + unit), high - unit)
        low, high = (trial, high) if gap(trial) > 0 else (low, trial)
        recent.append(trial)
    return low, high
