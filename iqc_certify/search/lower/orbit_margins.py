"""The inequalities between the points of an orbit, in floats. `Orbit` has the notation.

A row is one inequality between two points that lie a given number of steps, the lag, apart. Its
margin is linear in the squared sizes of the spirals and in the function values.
"""

import copy
import math
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from flint import fmpq

from iqc_certify.core.classes.base import Inequality
from iqc_certify.core.exact import rational
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.orbit import Orbit, Spiral, pair_matrix
from iqc_certify.sdp.pencil import as_array
from iqc_certify.search.lower.response import FrequencyResponse, Numbers

LEAST_MARGIN = 1e-9
MAX_SCANNED = 20_000  # lags at which a mixture is tested
MAX_WINDINGS = 10_000  # while a spiral shrinks by the factor e; the checker follows each one
ZOOMS = 4  # ever finer grids, each around the best points of the last
ZOOM_POINTS = 17  # between a point's two neighbours, so each grid is eight times finer
FLOAT_ERROR = 1e-15  # of a row, before it is divided by its size
TINY = 1e-100  # added to a divisor that may vanish
# Turns are sought from a share of the decay rate on: geometrically, and evenly for the fast ones.
FAST_DECAY, SLOWEST_TURN, TURNS_PER_DECADE, EVEN_TURNS = 0.1, 1 / 200, 40, 128
# Lags are scanned until a spiral has shrunk by e^16, which is below the margins that count:
# evenly, often enough to follow each winding, and geometrically for the first ones.
SCANNED_DECAY, LAGS_PER_WINDING, EVEN_LAGS, GEOMETRIC_LAGS = 16, 48, 200, 400
NEVER = 2.0**200  # the lag of the solution

RowSet = set[tuple[int, float]]  # the index of a pair, and a lag


class CallPair(NamedTuple):
    """An inequality Q between call `first` at step 0, and call `second` some steps inward."""

    Q: Numbers  # on (y, u) of each point, and then on their function values
    first: int
    second: int
    related: bool  # if not, the second point can only be the solution

    def among(self, lags: Numbers) -> Numbers:
        return lags[lags >= int(self.first == self.second)] if self.related else lags[:0]


class Mixture(NamedTuple):
    """A suggestion for an orbit."""

    turns: Numbers
    inputs: Numbers  # a row for each spiral: each call's value, and then each error
    values: Numbers
    margin: float


class Margins:
    """The rows of a problem, at the rate that `at` sets.

    Oracles other than the `active` ones return zero, and their calls are not counted.
    """

    rho, log, period = fmpq(1), 0.0, 0

    def __init__(self, problem: Problem, active: list[str]) -> None:
        names = problem.system.calls
        places = [i for i, name in enumerate(names) if name in active]
        self.response, self.calls = FrequencyResponse(problem.system, places), len(places)
        self.pairs: list[CallPair] = []
        for oracle in active:
            calls = [i for i, place in enumerate(places) if names[place] == oracle]
            for inequality in problem.assumptions[oracle].inequalities():
                self.pairs += self._pairs_of(inequality, calls)
        self.delta = float(problem.relative_error)
        noisy = problem.noisy_calls if self.delta else []
        self.noisy = [i for i, place in enumerate(places) if place in noisy]

    def _pairs_of(self, inequality: Inequality, calls: list[int]) -> list[CallPair]:
        form, unit = pair_matrix(inequality), self.response.unit
        size = float(abs(form[4, 4]) or abs(form[0, 1]) or 1)
        units = float(unit) ** np.array([-0.5, 0.5, -0.5, 0.5, 0, 0])
        Q, swap = as_array(form) * np.outer(units, units / size), [2, 3, 0, 1, 5, 4]
        if inequality.pairs == "solution":
            return [CallPair(Q, i, i, False) for i in calls]
        forms = [Q, Q[swap][:, swap]] if inequality.pairs == "ordered" else [Q]
        return [CallPair(Q, i, j, True) for Q, i, j in product(forms, calls, calls)]

    def at(self, rho: fmpq, period: int = 0) -> Self:
        """A cycle, with rho = 1, needs a period."""
        moved = copy.copy(self)
        moved.rho, moved.period = rho, period
        moved.log = math.log1p(float(rho - 1)) if 2 * rho > 1 else math.log(float(rho))
        return moved

    @property
    def least(self) -> float:
        """The margin below which rounding decides."""
        return LEAST_MARGIN + (FLOAT_ERROR / abs(self.log) if self.log else 0)

    def grid(self) -> Numbers:
        """The turns at which to look for spirals."""
        if self.period:
            return np.arange(1, self.period // 2 + 1) / self.period
        slowest = min(abs(self.log), FAST_DECAY) * SLOWEST_TURN
        geometric = np.geomspace(slowest, 0.5, round(-TURNS_PER_DECADE * math.log10(slowest)))
        turns = np.unique([*geometric, *np.linspace(0.5 / EVEN_TURNS, 0.5, EVEN_TURNS)])
        return turns[turns <= MAX_WINDINGS * abs(self.log)]

    def signals(self, turns: Numbers) -> Numbers:
        """For each turn and call, the matrix from the inputs to (y, u)."""
        G = self.response(self.log + 2j * np.pi * turns)
        signals = np.zeros((len(turns), self.calls, 2, self.calls + len(self.noisy)), complex)
        signals[:, :, 0] = G[:, :, [*range(self.calls), *self.noisy]]
        signals[:, :, 1] = np.eye(self.calls, signals.shape[-1])
        return signals

    def points(self, turns: Numbers, inputs: Numbers) -> Numbers:
        """For each spiral and call, (y, u) as a column."""
        return self.signals(turns) @ inputs[:, None, :, None]

    def forms(self, pair: CallPair, signals: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """The forms on the inputs: of the first point alone, the second alone, and across."""
        p, q, Q = signals[:, pair.first], signals[:, pair.second], pair.Q
        parts = (p, Q[:2, :2], p), (q, Q[2:4, 2:4], q), (p, 2 * Q[:2, 2:4], q)
        first, second, across = (np.einsum("nai,ab,nbj->nij", a.conj(), M, b) for a, M, b in parts)
        return first, second, across

    def factors(self, turns: Numbers, lags: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """How the second point's squares and its signals have changed, and the row's own size.

        `lags` is a column, or has a column for each turn.
        """
        inward, finite = -1 if self.log > 0 else 1, lags < NEVER
        k = np.where(finite, lags, 0)
        decay = np.where(finite, np.exp(-abs(self.log) * k), 0)
        size = -np.expm1(-2 * abs(self.log) * lags)
        change = decay * np.exp(2j * np.pi * inward * k * turns)
        return decay**2, change, np.where(size == 0, 1, size)

    def entries(
        self, pair: CallPair, lags: Numbers, turns: Numbers, points: Numbers
    ) -> tuple[Numbers, Numbers]:
        """The rows of one pair: their entries for each spiral, and for each function value."""
        first, second, across = (form[:, 0, 0] for form in self.forms(pair, points))
        squares, change, size = self.factors(turns, lags)
        values = np.zeros((len(lags), self.calls))
        values[:, pair.first] += pair.Q[4, 4]
        values[:, pair.second] += pair.Q[5, 5] * squares[:, 0]
        return (first + squares * second + change * across).real / size, values / size[:, :1]

    def scan(self, mixture: Mixture) -> tuple[float, RowSet]:
        """The least margin over all lags, and the rows that fall below the mixture's own."""
        turns, inputs, values, claimed = mixture
        if self.period:
            wanted = np.arange(self.period, dtype=float)
        else:
            last = SCANNED_DECAY / abs(self.log) + 2
            count = int(min(last * turns.max() * LAGS_PER_WINDING, MAX_SCANNED)) + EVEN_LAGS
            spread = [np.linspace(0, last, count), np.geomspace(1, last, GEOMETRIC_LAGS)]
            wanted = np.unique(np.concatenate(spread).round())
        points, least, violated = self.points(turns, inputs), claimed, set()
        for index, pair in enumerate(self.pairs):
            lags = pair.among(wanted)
            if not len(lags):
                continue
            for zooms_left in reversed(range(ZOOMS)):
                of_spirals, of_values = self.entries(pair, lags[:, None], turns, points)
                margins = of_spirals.sum(axis=1) + of_values @ values
                dips = lowest_dips(margins, 4 + 2 * len(turns))
                before, after = _neighbours(lags, dips)
                if not zooms_left or (after - before).max() <= 2:
                    least = min(least, float(margins.min()))
                    violated |= {(index, k) for k in lags[dips[margins[dips] < claimed]].tolist()}
                    break
                lags = np.unique(np.linspace(before, after, ZOOM_POINTS).round())
        return least, violated

    def orbit(self, mixture: Mixture) -> Orbit:
        """The mixture in exact numbers, with its first point at distance 1. It is not checked."""
        turns, inputs, values, _ = mixture
        start = self.points(turns, inputs)[:, 0, 0, 0]
        size, period, spirals = np.linalg.norm(start), self.period, []
        aligned = inputs * np.exp(-1j * np.angle(start))[:, None] / size
        for i in np.argsort(-abs(start)):
            error = np.zeros(self.calls, complex)
            error[self.noisy] = aligned[i, self.calls :]
            turn = fmpq(round(turns[i] * period), period) if period else rational(turns[i])
            u = self.response.exact_rows(aligned[i, : self.calls])
            spirals.append(Spiral(turn, u, self.response.exact_rows(error) if self.noisy else None))
        return Orbit(self.rho, tuple(spirals), self.response.exact(values / size**2))


def lowest_dips(curve: Numbers, count: int) -> Numbers:
    """The places of the lowest local minima."""
    padded = np.concatenate([[np.inf], curve, [np.inf]])
    dips = np.flatnonzero((curve <= padded[:-2]) & (curve <= padded[2:]))
    return dips[np.argsort(curve[dips])[:count]]


def turns_around(turns: Numbers, places: Numbers, count: int = ZOOM_POINTS) -> Numbers:
    """A finer grid between the neighbours of these places, with turns that are short decimals."""
    return np.unique(np.linspace(*_neighbours(turns, places), count).round(15))


def _neighbours(grid: Numbers, places: Numbers) -> tuple[Numbers, Numbers]:
    return grid[np.maximum(places - 1, 0)], grid[np.minimum(places + 1, len(grid) - 1)]
