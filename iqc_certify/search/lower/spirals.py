"""Orbits in one plane, for a method with one call. They need no solver."""

import math

import numpy as np
from flint import fmpq

from iqc_certify.search.lower.orbit_margins import (
    NEVER,
    TINY,
    ZOOMS,
    Margins,
    Mixture,
    lowest_dips,
    turns_around,
)
from iqc_certify.search.lower.response import Numbers

MAX_ROUNDS = 8  # each adds the lags at which the last spiral failed; two or three are usual
ZOOM_POINTS = 25  # more than for a mixture: no later round refines the turn
# The first round has each short lag, and a few more until the spiral has shrunk by e^8.
SHORT_LAGS, LONG_LAGS, FIRST_DECAY = range(1, 9), 24, 8
# Every polygon and star of a short period, and then polygons of ever longer periods.
_STARS = [(n, K) for K in range(3, 17) for n in range(1, (K + 1) // 2) if math.gcd(n, K) == 1]
_LONG = sorted({round(17 * 1.2**power) for power in range(80)})
_WINDINGS, _PERIODS = np.array(_STARS + [(1, K) for K in _LONG]).T
# In turns: a spiral is most constrained by the point one winding further in.
_NEAR_ONE_TURN = 1 + np.outer([-1, 1], np.geomspace(1e-3, 0.3, 6)).reshape(-1, 1)


def regular_cycle(margins: Margins) -> tuple[Margins, Mixture] | None:
    """The shortest cycle on the corners of a regular polygon."""
    turns = _WINDINGS / _PERIODS
    points = _unit_points(margins, turns)
    least = np.full(len(turns), np.inf)
    for pair in margins.pairs:
        alone, _, across = (form[:, 0, 0] for form in margins.forms(pair, points))
        # Two corners at an angle t have the margin Re(across (e^(it) - 1)), which is divided here
        # by 1 - cos t. Neighbours have the least.
        corners = -across.real - abs(across.imag) / np.tan(np.pi / _PERIODS)
        least = np.minimum(least, corners if pair.related else alone.real)
    (cycles,) = np.nonzero(least > margins.least)
    if not len(cycles):
        return None
    i = cycles[0]
    y, u = points[i, 0, :, 0]
    value = np.array([(y.conjugate() * u).real / 2])
    mixture = Mixture(turns[i : i + 1], _inputs(margins, u), value, least[i])
    return margins.at(fmpq(1), int(_PERIODS[i])), mixture


def single_spiral(margins: Margins) -> Mixture | None:
    """A spiral whose margin is positive, if one is found."""
    grid = margins.grid()
    longer = np.geomspace(1, FIRST_DECAY / abs(margins.log) + 1, LONG_LAGS).round()
    lags = np.unique([*SHORT_LAGS, *longer, NEVER])
    for _ in range(MAX_ROUNDS):
        turns = grid
        for zooms_left in reversed(range(ZOOMS)):
            points = _unit_points(margins, turns)
            least, values = _best_margins(margins, turns, points, lags)
            peaks = lowest_dips(-least, 2)
            if not len(peaks):  # no margin is a number
                return None
            if zooms_left:
                turns = turns_around(turns, peaks, ZOOM_POINTS)
        best = peaks[:1]
        if not least[best[0]] > margins.least:
            return None
        u = points[best[0], 0, 1, 0]
        mixture = Mixture(turns[best], _inputs(margins, u), values[best], least[best[0]])
        margin, violated = margins.scan(mixture)
        if margin > max(mixture.margin / 2, margins.least):
            return mixture
        lags = np.unique([*lags, *(k for _, k in violated)])
    return None


def _best_margins(
    margins: Margins, turns: Numbers, points: Numbers, lags: Numbers
) -> tuple[Numbers, Numbers]:
    """Each spiral's margin, and the function value that gives it.

    Each row holds the value with the coefficient 1 or -1, or not at all.
    """
    own = np.maximum(np.round(_NEAR_ONE_TURN / turns), 1)
    every = np.vstack([lags[:, None].repeat(len(turns), axis=1), own])
    rows = [
        margins.entries(pair, every if pair.related else np.array([[NEVER]]), turns, points)[0]
        for pair in margins.pairs
    ]
    if not margins.pairs[0].Q[4, 4]:
        return np.vstack(rows).min(axis=0), np.zeros(len(turns))
    rising, falling = (entries.min(axis=0) for entries in rows)
    return (rising + falling) / 2, (falling - rising) / 2


def _unit_points(margins: Margins, turns: Numbers) -> Numbers:
    """Each spiral with no error, scaled so that |y| |u| = 1."""
    points = margins.signals(turns)[..., :1]
    return points / np.sqrt(abs(points[:, :, :1]) + TINY)


def _inputs(margins: Margins, u: complex) -> Numbers:
    return np.array([[u, *[0] * len(margins.noisy)]])
