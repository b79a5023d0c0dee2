"""The bound from all pairs of points as a function of the parameters, in floats. It proves nothing.

The lines of a transcript say T = W T + E, where T has each vector in terms of the free ones, and
only W depends on the parameters p. The bound is the least cost of multipliers x whose values cancel
and under which S = T' M(x) T is semidefinite. With R the inverse of I - W,

    dS = (dW T)' R' M(x) T + its transpose,

and the bound moves by -<dS, G>, where the dual G is the Gram matrix of the worst run. At a kink
there are many worst runs. A `step` heeds them all: it solves for new multipliers and a change d of
p together, with S + sum_i d_i dS/dp_i semidefinite.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from iqc_certify.base.errors import InputError
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.members import can_replay
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.sdp.solvers import Array, Cone, packing
from iqc_certify.sdp.sparse.conic import solve
from iqc_certify.sdp.sparse.program import UNIT
from iqc_certify.search.horizon.plans import preference, whole_plan
from iqc_certify.search.horizon.trials import Trials
from iqc_certify.search.horizon.upper import PlanSearch, outline_of
from iqc_certify.studies.tuning.horizon.family import Family
from iqc_certify.studies.tuning.horizon.weights import Weights

FARTHEST = 1e3  # in scales: a proximal step, for one, is the better the longer it is
RESCALING = 10  # a bound that has fallen by this factor has lost a digit of the solver
INFEASIBLE = 1e-5  # a solve that misses its equations or its dual's value by this much has failed


class Trial(NamedTuple):
    point: Array
    bound: float = math.inf
    multipliers: Array = np.zeros(0)
    weights: Array = np.zeros(0)


def _packed(left: Array, right: Array) -> Array:
    """(a b' + b a')/2 for each row a of the left and b of the right."""
    i, j, weights, _ = packing(left.shape[1])
    return (left[:, i] * right[:, j] + left[:, j] * right[:, i]) * (weights / 2)


class FloatProgram:
    """`origin` is the point that gives the parameters their units."""

    def __init__(self, weights: Weights, origin: Array) -> None:
        self.family, self.weights, self.origin = weights.family, weights, origin
        self._lines, self._sources = np.array(weights.terms).T
        typical, problem = weights.typical(origin)
        self._lay_out(problem)
        effects = self._effects(typical)
        self.matter = effects > 0  # whether each slot has any
        # A parameter's unit is the least change, at any step, that moves a vector by its length.
        names = np.array([name for name, _ in self.family.slots])
        self.scales = np.array([1 / (effects[names == name].max() or 1) for name in names])
        self.farthest = FARTHEST * np.maximum(self.scales, abs(origin))
        self.limits = np.clip(self.family.limits, -self.farthest, self.farthest)
        self._level: float | None = None  # a bound that the scaling suits

    @classmethod
    def of(cls, family: Family) -> "FloatProgram":
        return cls(Weights(family), family.start)

    def _lay_out(self, problem: Finite) -> None:
        """Take the structure and the scaling from the search for a proof."""
        run = problem.transcript
        facts = Facts(run)
        plan, pilot = whole_plan(facts), Trials(problem).pilot if can_replay(run) else None
        plain = plan._replace(slopes={})  # so that each row of the block is a vector of the run
        search = PlanSearch(problem, facts, plain, outline_of(facts, plain), pilot)
        scaled, (stage,) = search.scaled, search.program.chain.stages
        self._layout = layout = scaled.layout
        # A frame that is not diagonal would fill the matrices in.
        frames = [W if W.ndim == 2 else np.linalg.norm(W, axis=2) for W in scaled.frames]
        self._G = (layout.congruence(scaled.equations, frames) @ layout.G).toarray()
        self._S = slice(*layout.starts[:2])  # its rows
        groups = zip(layout.groups, frames, strict=True)
        sizes = next(W[0] for (_, blocks, _), W in groups if blocks[0] == 0)
        unit = np.eye(len(run.vectors))
        self._E = unit[:, [number for number, _ in stage.basis]] * sizes
        # A gradient's free part is u - m y, or a tiny vector would be a difference of large ones.
        self._shifts = []
        for u, (y, m) in preference(run, plan).leaning.items():
            _, L = run.assumptions[run.calls[u].visit.oracle].curvature() or (m, None)
            if L is not None and m < L:
                self._shifts.append((u, y, float(m)))
                self._E[u] *= float(1 - m / L)

        # M(x) is the sum over the products of x[unknown] (left right' + right left')/2.
        unknowns, coefficients, *rows = zip(*layout.sdp.blocks[0].products, strict=True)
        a, b, c, d = np.array(stage.span.numbers)[np.array(rows)]
        self._left = (unit[a] - unit[b]) * np.array(coefficients, dtype=float)[:, None]
        self._right, self._unknowns = unit[c] - unit[d], np.array(unknowns)
        entries = np.ones(len(a)), (self._unknowns, np.arange(len(a)))
        self._sum = sparse.csr_array(entries, shape=(layout.sdp.count, len(a)))
        self._used = np.unique([a, b, c, d])

    def trial(self, point: Array, tolerance: float) -> Trial:
        """A bound that is far below the earlier ones is found again, with a new scaling."""
        trial = self._trial(point, tolerance)
        if self._level is None and trial.bound < math.inf:
            self._level = abs(trial.bound)
        if self._level is not None and RESCALING * abs(trial.bound) < self._level:
            with suppress(InputError, OverflowError):
                self._lay_out(self.weights.typical(point)[1])
                self._level, trial = abs(trial.bound), self._trial(point, tolerance)
        return trial

    def _trial(self, point: Array, tolerance: float) -> Trial:
        try:
            weights = self.weights.at(point)
        except (InputError, OverflowError):
            return Trial(point)
        _, T = self._vectors(weights)
        found = self._solve(T, np.zeros((0, 0)), np.zeros((2, 0)), tolerance)
        return Trial(point) if found is None else Trial(point, *found[:2], weights)

    def step(self, at: Trial, reach: Array, tolerance: float) -> tuple[Array, float] | None:
        """The best point within this reach to first order, and the bound that it promises."""
        try:
            slopes = self.weights.slopes(at.point)
        except (InputError, OverflowError):
            return None
        R, T = self._vectors(at.weights)
        half = self._left.T @ (at.multipliers[self._unknowns, None] * self._right)
        pull = R.T @ (half + half.T) @ T
        low, high = self.limits
        moves = self.matter & (low < high)
        changes = (slopes * reach)[:, moves].T @ _packed(T[self._sources], pull[self._lines])
        box = np.clip((self.limits - at.point) / reach, -1, 1)[:, moves]
        if (found := self._solve(T, changes, box, tolerance)) is None:
            return None
        point = at.point.copy()
        point[moves] += reach[moves] * found[2]
        return np.clip(point, low, high), found[0]

    def _vectors(self, weights: Array) -> tuple[Array, Array]:
        """R and T."""
        R = np.eye(len(self._E))
        terms = zip(self._lines.tolist(), self._sources.tolist(), weights, strict=True)
        for line, source, weight in sorted([*terms, *self._shifts]):
            R[line] += weight * R[source]
        return R, R @ self._E

    def _solve(
        self, T: Array, changes: Array, box: Array, tolerance: float
    ) -> tuple[float, Array, Array] | None:
        """The cost, the multipliers, and how much of each change of S is taken, within the box."""
        layout, G, extra = self._layout, self._G.copy(), len(changes)
        G[self._S] = (self._sum @ _packed(self._left @ T, self._right @ T)).T
        largest = np.maximum(abs(G).max(axis=0), abs(layout.cost))
        scale = 1 / np.where(largest > 0, largest, 1)
        G = np.hstack([G * scale, np.zeros((len(G), extra))])
        G[range(layout.zeros, layout.scalars), layout.sdp.nonnegative] = 1
        count, unit = len(scale), scale[UNIT]
        if extra:
            G[self._S, count:] = changes.T * unit
        walls = np.zeros((2 * extra, count + extra))
        walls[:, UNIT] = np.concatenate([-box[0], box[1]])
        walls[:, count:] = np.vstack([np.eye(extra), -np.eye(extra)])
        G = np.vstack([G[: layout.scalars], walls, G[layout.scalars :]])
        cost = np.concatenate([layout.cost * scale, np.zeros(extra)])
        cone = Cone(layout.cone.scalars + 2 * extra, layout.cone.blocks)
        matrix, offset = sparse.csc_array(G[:, 1:]), G[:, UNIT].copy()
        if (answer := solve(cost[1:], matrix, offset, layout.zeros, cone, tolerance)) is None:
            return None
        x = np.concatenate([[1], answer.x])
        value, gap = float(cost @ x), float(cost[1:] @ answer.x + offset @ answer.z)
        error = max(abs(G[: layout.zeros] @ x).max(), abs(gap))
        if error > max(INFEASIBLE, 10 * tolerance) * max(1, abs(value)):
            return None
        return value / unit, x[:count] * scale / unit, x[count:]

    def _effects(self, point: Array) -> Array:
        """For each slot, the fastest that it moves a vector in use, relative to its length."""
        used = self._used
        R, T = self._vectors(self.weights.at(point))
        lengths = np.linalg.norm(T[used], axis=1)
        spread = R[used][lengths > 0][:, self._lines] / lengths[lengths > 0, None]
        moves = ((spread * slopes) @ T[self._sources] for slopes in self.weights.slopes(point).T)
        return np.array([np.linalg.norm(move, axis=1).max() for move in moves])
