"""How the lines of a transcript depend on the parameters, in floats.

Away from special values, such as zero, all the methods of a family have the same transcript but
for the weights in its lines. Most often these are affine in the parameters. Otherwise the method
is posed again at each point, and once more for each group of slots that share no weight.
"""

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.horizon.transcript import Finite, Transcript
from iqc_certify.sdp.solvers import Array
from iqc_certify.spec.horizon.posing import pose_bound
from iqc_certify.studies.tuning.choice import Tuned
from iqc_certify.studies.tuning.horizon.family import Family

# Relative changes: to leave a special value, for a derivative, and to show a bend.
JITTER, DIFFERENCE, FAR = 1e-10, 1e-7, 0.1
STRAIGHT = 1e-9  # a relative error that is only rounding


def _terms(run: Transcript) -> list[tuple[int, int]]:
    return [(i, j) for i, line in enumerate(run.vectors) for j, _ in line.terms or ()]


def _weights(run: Transcript) -> list[fmpq]:
    return [weight for line in run.vectors for _, weight in line.terms or ()]


class Weights:
    """Weight t is that of vector `terms[t][1]` in the line of vector `terms[t][0]`."""

    def __init__(self, family: Family) -> None:
        self.family, count = family, len(family.slots)
        self._direction = np.random.default_rng(0).uniform(0.5, 1, count)
        origin = self._generic(family.start)
        self.problem: Finite = pose_bound(family.spec_at(origin)).problem
        self.run = self.problem.transcript
        self.terms = _terms(self.run)
        self._origin = np.array(origin, dtype=float)
        self._at_origin = np.array(_weights(self.run), dtype=float)
        self._slopes = self._differences(family.start, list(np.eye(count, dtype=bool))).T
        self._groups = _groups(self._slopes != 0)
        self._is_affine = self._predicts(family.start + FAR * self._direction * family.sizes)
        calls = (call.visit for call in self.run.calls.values() if call.step)
        self._proximal = [self.terms.index((visit.y, visit.u)) for visit in calls]

    @property
    def matter(self) -> Array:
        """Whether each slot has any effect."""
        return self._slopes.any(axis=0)

    def at(self, point: Array) -> Array:
        """Raises `InputError` if there is no such method."""
        if not self._is_affine:
            return np.array(self._exact(self._generic(point)), dtype=float)
        weights = self._predicted(point)
        if (weights[self._proximal] >= 0).any():
            raise InputError("a proximal step must be positive")
        return weights

    def slopes(self, point: Array) -> Array:
        """Of each weight, in each slot."""
        if self._is_affine:
            return self._slopes
        slopes = np.zeros_like(self._slopes)
        for group, column in zip(self._groups, self._differences(point, self._groups), strict=True):
            slopes[:, group] = (self._slopes[:, group] != 0) * column[:, None]
        return slopes

    def _predicted(self, point: Array) -> Array:
        return self._at_origin + self._slopes @ (point - self._origin)

    def _predicts(self, point: Array) -> bool:
        try:
            weights = np.array(self._exact(self.family.exact(point)), dtype=float)
        except InputError:
            return False
        return np.allclose(self._predicted(point), weights, rtol=STRAIGHT, atol=0)

    def _generic(self, point: Array) -> Tuned:
        sizes = np.maximum(abs(point), self.family.sizes)
        return self.family.exact(point + JITTER * self._direction * sizes)

    def _exact(self, point: Tuned) -> list[fmpq]:
        run, first = pose_bound(self.family.spec_at(point)).problem.transcript, self.run
        if _terms(run) != self.terms or run.visits != first.visits:
            raise InputError("the calls that the method makes depend on a tuned parameter")
        if (run.conditions, run.measures) != (first.conditions, first.measures):
            raise InputError("the start and the measure must not depend on a tuned parameter")
        return _weights(run)

    def _differences(self, point: Array, groups: list[Array]) -> Array:
        """For each group, the slopes of the weights as all its slots move at one speed."""
        here, sizes = self._generic(point), np.maximum(abs(point), self.family.sizes)
        before, slopes = self._exact(here), []
        for group in groups:
            step = fmpq(10) ** int(np.floor(np.log10(DIFFERENCE * sizes[group].max())))
            near = tuple(x + step if moves else x for x, moves in zip(here, group, strict=True))
            after = self._exact(near)
            slopes.append([float((b - a) / step) for a, b in zip(before, after, strict=True)])
        return np.array(slopes)


def _groups(pattern: Array) -> list[Array]:
    """Masks of columns that have no row in common."""
    groups: list[Array] = []
    for column in np.flatnonzero(pattern.any(axis=0)):
        apart = (group for group in groups if not pattern[pattern[:, column]][:, group].any())
        if (group := next(apart, None)) is None:
            groups.append(group := np.zeros(pattern.shape[1], dtype=bool))
        group[column] = True
    return groups
