"""The best mixture of spirals at one rate, by a linear program.

It has a column for each possible spiral and a row for each lag, so both are added as needed.
"""

import math

import numpy as np

from iqc_certify.core.witnesses.orbit import MAX_SPIRALS
from iqc_certify.search.lower.orbit_margins import (
    LEAST_MARGIN,
    NEVER,
    TINY,
    Margins,
    Mixture,
    RowSet,
    lowest_dips,
    turns_around,
)
from iqc_certify.search.lower.response import Numbers

MAX_ROUNDS = 40
MAX_ENTRIES = 4 * 10**6  # over all the programs that one search solves
# The first program is kept small: every eighth turn, and the first lags of a spiral or a cycle.
FIRST_STRIDE, FIRST_LAGS, FIRST_LAGS_OF_CYCLE = 8, 5, 9
ZOOMS = 2  # around the best new turns; the next round refines them further
SAME_TURN = 0.01  # spirals whose turns differ by less than this share are tried as one
LEAST_GAIN = 0.1  # relative to the largest: a direction with less is not scaled up further
SOLVER_OPTIONS = {
    "presolve": False,
    "primal_feasibility_tolerance": LEAST_MARGIN / 10,
    "dual_feasibility_tolerance": LEAST_MARGIN / 10,
}


class MixtureSearch:
    """Solves at one rate after another, each time from the rows and spirals that last mattered."""

    def __init__(self, fastest_turn: float = 0.5, most_entries: int = MAX_ENTRIES) -> None:
        self.fastest_turn, self.most_entries = fastest_turn, most_entries
        self._rows: RowSet = set()
        self._last: Mixture | None = None
        self._entries = 0

    def __call__(self, margins: Margins) -> Mixture | None:
        """A mixture whose margin is positive, if one is found."""
        grid = margins.grid()
        grid = grid[grid <= self.fastest_turn]
        coarse = grid if margins.period else grid[::-FIRST_STRIDE]
        bases = _bases(margins.signals(coarse)).mT
        turns, inputs = coarse.repeat(bases.shape[1]), bases.reshape(-1, bases.shape[2])
        if self._last is not None:
            turns, inputs = _joined((turns, inputs), self._last)
        for index, pair in enumerate(margins.pairs):
            lags = pair.among(
                np.arange(min(margins.period or FIRST_LAGS, FIRST_LAGS_OF_CYCLE), dtype=float)
            )
            self._rows |= {(index, k) for k in (NEVER, *lags.tolist())}
        for _ in range(MAX_ROUNDS):
            rows = sorted(self._rows)
            solved = self._solve(margins, rows, turns, inputs)
            if solved is None:
                break
            self._last, prices = mixture, _ = solved
            fresh, gain = _new_spirals(margins, rows, prices, grid)
            promising = gain - mixture.margin > max(abs(mixture.margin) / 2, margins.least)
            if mixture.margin > margins.least:
                least, violated = margins.scan(mixture)
                self._rows |= violated
                if least > max(mixture.margin / 2, margins.least):
                    return mixture._replace(margin=least)
            elif not promising:
                break
            turns, inputs = _joined((turns, inputs), fresh)
        return None

    def merged(self, margins: Margins, mixture: Mixture) -> Mixture:
        """With neighbouring spirals as one, if the margin stays positive: fewer dimensions."""
        order = np.argsort(mixture.turns)
        turns, inputs = mixture.turns[order], mixture.inputs[order]
        cuts = np.flatnonzero(np.diff(turns) > turns[1:] * SAME_TURN) + 1
        centres, directions = [], []
        for near, lines in zip(np.split(turns, cuts), np.split(inputs, cuts), strict=True):
            centres.append(np.average(near, weights=(abs(lines) ** 2).sum(axis=1)))
            directions.append(np.linalg.svd(lines)[2][0])
        solved = self._solve(margins, sorted(self._rows), np.array(centres), np.array(directions))
        works = solved is not None and margins.scan(solved[0])[0] > margins.least
        return solved[0] if solved is not None and works else mixture

    def _solve(
        self, margins: Margins, rows: list[tuple[int, float]], turns: Numbers, inputs: Numbers
    ) -> tuple[Mixture, Numbers] | None:
        """The best mixture of these spirals on these rows, and the price of each row."""
        from scipy.optimize import linprog

        self._entries += len(rows) * len(turns)
        if self._entries > self.most_entries:
            return None
        bases = _bases(margins.signals(turns))
        inputs = inputs / np.linalg.norm(np.linalg.solve(bases, inputs[..., None]), axis=1)
        points = margins.points(turns, inputs)
        blocks = [
            np.hstack(margins.entries(pair, _of_pair(rows, index)[1], turns, points))
            for index, pair in enumerate(margins.pairs)
        ]
        errors = _error_forms(margins) @ abs(inputs.T) ** 2
        A = np.vstack([*blocks, np.pad(errors, ((0, 0), (0, margins.calls)))])
        if not np.isfinite(A).all():
            return None
        count, free = len(turns), margins.calls + 1  # the function values, and the margin
        solution = linprog(
            [0] * (count + free - 1) + [-1],
            A_ub=np.hstack([-A, np.ones((len(A), 1))]),
            b_ub=np.zeros(len(A)),
            A_eq=[[1] * count + [0] * free],
            b_eq=[1],
            bounds=[(0, None)] * count + [(None, None)] * free,
            method="highs-ds",
            options=SOLVER_OPTIONS,
        )
        if not solution.success:
            return None
        weights = solution.x[:count]
        used = np.argsort(-weights)[: min(MAX_SPIRALS, np.count_nonzero(weights > 0))]
        sized = inputs[used] * np.sqrt(weights[used, None])
        mixture = Mixture(turns[used], sized, solution.x[count:-1], -solution.fun)
        return mixture, -solution.ineqlin.marginals


def _new_spirals(
    margins: Margins, rows: list[tuple[int, float]], prices: Numbers, grid: Numbers
) -> tuple[Mixture, float]:
    """The spirals worth most at these prices, and their worth, which bounds the best margin."""
    for zooms_left in range(0 if margins.period else ZOOMS, -1, -1):
        worths, inputs = _worths(margins, rows, prices, grid)
        peaks = lowest_dips(-worths, 4 + margins.calls)
        if zooms_left:
            grid = turns_around(grid, peaks)
    return Mixture(grid[peaks], inputs[peaks], np.zeros(0), math.nan), float(worths.max())


def _worths(
    margins: Margins, rows: list[tuple[int, float]], prices: Numbers, turns: Numbers
) -> tuple[Numbers, Numbers]:
    """At each turn, the greatest priced sum of the rows, and the input that gives it."""
    signals = margins.signals(turns)
    total = np.diag(prices[len(rows) :] @ _error_forms(margins)) + 0j
    for index, pair in enumerate(margins.pairs):
        places, lags = _of_pair(rows, index)
        priced = prices[places] > 0
        if priced.any():
            squares, change, size = margins.factors(turns, lags[priced])
            weights = prices[places][priced] / size[:, 0]
            first, second, across = margins.forms(pair, signals)
            total = total + weights.sum() * first + (weights @ squares) * second
            total = total + (weights @ change)[:, None, None] * across
    bases = _bases(signals)
    total = bases.conj().mT @ total @ bases
    worths, directions = np.linalg.eigh((total + total.conj().mT) / 2)
    return worths[:, -1], (bases @ directions[:, :, -1:])[:, :, 0]


def _bases(signals: Numbers) -> Numbers:
    """For each turn, columns of inputs for which |y| |u| is about 1."""
    _, gains, directions = np.linalg.svd(signals[:, :, 0])
    gains = np.pad(gains, ((0, 0), (0, signals.shape[-1] - gains.shape[-1])), "edge")
    gains = np.maximum(gains, np.minimum(gains[:, :1], 1) * LEAST_GAIN) + TINY
    return directions.conj().mT / np.sqrt(gains)[:, None, :]


def _error_forms(margins: Margins) -> Numbers:
    """For each noisy call, the diagonal of |u|^2 - |error/delta|^2."""
    picks = np.eye(margins.calls + len(margins.noisy))
    return picks[margins.noisy] - picks[margins.calls :] / (margins.delta**2 or 1)


def _of_pair(rows: list[tuple[int, float]], index: int) -> tuple[list[int], Numbers]:
    """The places of one pair's rows, and their lags as a column."""
    places = [place for place, (pair, _) in enumerate(rows) if pair == index]
    return places, np.array([rows[place][1] for place in places])[:, None]


def _joined(spirals: tuple[Numbers, Numbers], more: Mixture) -> tuple[Numbers, Numbers]:
    return np.concatenate([spirals[0], more.turns]), np.concatenate([spirals[1], more.inputs])
