"""How the lines of a transcript depend on the parameters, in floats.

Away from special values, such as zero, all the methods of a family have the same transcript but
for the weights in its lines. Most often these are affine in the parameters. Otherwise the method
is posed again at each point, and once more for each group of slots that share no weight.
"""

from typing import TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from iqc_certify.base.errors import InputError
from iqc_certify.core.horizon.transcript import Finite, Transcript
from iqc_certify.sdp.solvers import Array
from iqc_certify.spec.horizon.posing import pose_bound
from iqc_certify.studies.tuning.choice import Tuned
from iqc_certify.studies.tuning.horizon.family import Family

# Relative changes: to leave a special value; for a derivative; to leave it so far that no tiny
# weight upsets the scaling; and to show a bend.
JITTER, DIFFERENCE, CLEAR, FAR = 1e-10, 1e-7, 1e-2, 0.1
STRAIGHT = 1e-9  # a relative error that is only rounding
Mask: TypeAlias = NDArray[np.bool_]


def _terms(run: Transcript) -> list[tuple[int, int]]:
    return [(i, j) for i, line in enumerate(run.vectors) for j, _ in line.terms or ()]


def _weights(run: Transcript) -> list[fmpq]:
    return [weight for line in run.vectors for _, weight in line.terms or ()]


class Weights:
    """Weight t is that of vector `terms[t][1]` in the line of vector `terms[t][0]`."""

    def __init__(self, family: Family) -> None:
        self.family, count = family, len(family.slots)
        self._direction = np.random.default_rng(0).uniform(0.5, 1, count)
        origin = self._moved(family.start, JITTER)
        self.run = pose_bound(family.spec_at(origin)).problem.transcript
        self.terms = _terms(self.run)
        self._origin = np.array(origin, dtype=float)
        self._at_origin = np.array(_weights(self.run), dtype=float)
        self._slopes = self._differences(family.start, list(np.eye(count, dtype=bool)))
        self._groups = _groups(self._slopes != 0)
        self._is_affine = all(self._predicts(self._moved(family.start, x)) for x in (FAR, -FAR))
        calls = (call.visit for call in self.run.calls.values() if call.step)
        self._proximal = [self.terms.index((visit.y, visit.u)) for visit in calls]

    def typical(self, point: Array) -> tuple[Array, Finite]:
        """A point near this one that has no special value, and the question there."""
        try:
            near = self._moved(point, CLEAR)
            return np.array(near, dtype=float), self._problem(near)
        except InputError:
            near = self._moved(point, JITTER)
            return np.array(near, dtype=float), self._problem(near)

    def at(self, point: Array) -> Array:
        """Raises `InputError` if there is no such method."""
        if not self._is_affine:
            return np.array(self._exact(self._moved(point, JITTER)), dtype=float)
        weights = self._predicted(point)
        if (weights[self._proximal] >= 0).any():
            raise InputError("a proximal step must be positive")
        return weights

    def slopes(self, point: Array) -> Array:
        """Of each weight, in each slot."""
        if self._is_affine:
            return self._slopes
        return self._differences(point, self._groups) * (self._slopes != 0)

    def _predicted(self, point: Array) -> Array:
        return self._at_origin + self._slopes @ (point - self._origin)

    def _predicts(self, point: Tuned) -> bool:
        try:
            weights = np.array(self._exact(point), dtype=float)
        except InputError:
            return False
        predicted = self._predicted(np.array(point, dtype=float))
        return np.allclose(predicted, weights, rtol=STRAIGHT, atol=0)

    def _inward(self, point: Array) -> Array:
        """A change for each slot, towards zero or up from it: a weight from 0 to 1 stays one."""
        return np.where(point, -point, self.family.sizes)

    def _moved(self, point: Array, share: float) -> Tuned:
        return self.family.exact(point + share * self._direction * self._inward(point))

    def _problem(self, point: Tuned) -> Finite:
        problem = pose_bound(self.family.spec_at(point)).problem
        run, first = problem.transcript, self.run
        if _terms(run) != self.terms or run.visits != first.visits:
            raise InputError("the calls that the method makes depend on a tuned parameter")
        if (run.conditions, run.measures) != (first.conditions, first.measures):
            raise InputError("the start and the measure must not depend on a tuned parameter")
        return problem

    def _exact(self, point: Tuned) -> list[fmpq]:
        return _weights(self._problem(point).transcript)

    def _differences(self, point: Array, groups: list[Mask]) -> Array:
        """For each slot, the change of the weights as its whole group moves, over its own move."""
        here = self._moved(point, JITTER)
        there = self.family.exact(np.array(here, dtype=float) + DIFFERENCE * self._inward(point))
        moves = np.array([b - a for a, b in zip(here, there, strict=True)], dtype=float)
        before, slopes = self._exact(here), np.zeros((len(self.terms), len(point)))
        for group in groups:
            after = self._exact(tuple(there[i] if group[i] else x for i, x in enumerate(here)))
            changes = np.array([b - a for a, b in zip(before, after, strict=True)], dtype=float)
            slopes[:, group] = changes[:, None] / moves[group]
        return slopes


def _groups(pattern: Mask) -> list[Mask]:
    """Masks of columns that have no row in common."""
    groups: list[Mask] = []
    for column in np.flatnonzero(pattern.any(axis=0)):
        apart = (group for group in groups if not pattern[pattern[:, column]][:, group].any())
        if (group := next(apart, None)) is None:
            groups.append(group := np.zeros(pattern.shape[1], dtype=bool))
        group[column] = True
    return groups
