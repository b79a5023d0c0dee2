"""The best bound that one plan gives."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.exact import magnitude, round_up
from iqc_certify.core.horizon.chain import Outline
from iqc_certify.core.horizon.checker import ChainChecker, ProvedBound
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.sdp.solvers import Array
from iqc_certify.sdp.sparse.blending import blends, inner_point
from iqc_certify.sdp.sparse.duals import Forced
from iqc_certify.sdp.sparse.faces import reduced, restricted
from iqc_certify.sdp.sparse.layout import Layout, Scaled, Sizes, balanced, balanced_sizes
from iqc_certify.sdp.sparse.minimize import Candidate, candidates, recentred
from iqc_certify.sdp.sparse.program import Sdp
from iqc_certify.search.horizon.plans import WHOLE, Plan, preference
from iqc_certify.search.horizon.program import ChainProgram
from iqc_certify.search.horizon.symmetry import unnoticed_moves
from iqc_certify.search.horizon.trials import Pilot

DIGITS = 12  # of a bound as it is stated
BLUR = 0.1  # added to the pilot's correlations, as the worst run is none of the pilot's
# In tolerances: how near the optimum is near enough. To correct a large block costs much more.
CLOSE, CLOSE_IF_LARGE = 0.3, 0.9
RECENTRINGS = 3
MANY_BLOCKS = 100  # from which the margin of each may be below the solver's error
STRAY = 0.01  # of the cost: far more than the margin of any correction takes
MAX_WHITENED = 12  # coordinates of a block; whitening a larger one would make its columns dense


def outline_of(facts: Facts, plan: Plan) -> Outline:
    names = [*(pair.name for pair in plan.pairs), *facts.stated, *plan.zero_means]
    if plan.reach == WHOLE:
        names += facts.of_classes
    return Outline(facts, plan.cuts, names)


class PlanSearch:
    def __init__(
        self, problem: Finite, facts: Facts, plan: Plan, outline: Outline, pilot: Pilot | None
    ) -> None:
        self._prefer = preference(facts.run, plan)
        self.checker = ChainChecker(problem, outline, self._prefer)
        self.program = ChainProgram(facts, self.checker.chain, plan)
        self.plan, self.pilot = plan, pilot
        self.best: ProvedBound | None = None
        self.latest: Candidate | None = None  # of the program as it is, with nothing reduced

    @cached_property
    def _signals(self) -> list[Array]:
        """The pilot's runs in the basis of each stage."""
        assert self.pilot is not None
        stages, vectors = self.checker.chain.stages, self.pilot.vectors.copy()
        for u, (y, slope) in self._prefer.leaning.items():
            vectors[u] -= float(slope) * self.pilot.vectors[y]
        a, b = (
            np.array([pair for stage in stages for pair in stage.basis], dtype=int).reshape(-1, 2).T
        )
        return np.split(
            vectors[a] - vectors[b], np.cumsum([len(stage.basis) for stage in stages])[:-1]
        )

    @cached_property
    def _idle(self) -> list[list[int]]:
        """The coordinates of each block that the pilot does not move, such as x*."""
        if self.pilot is None:
            return []
        idle = [np.flatnonzero(~X.any(axis=1)).tolist() for X in self._signals]
        return idle + [[] for _ in self.program.matrices]

    @cached_property
    def scaled(self) -> Scaled:
        return self._scaled(self.program.sdp)

    @property
    def _pilot_knows_all(self) -> bool:
        return self.pilot is not None and not any(self._idle) and not self.program.matrices

    def _scaling(self, face: Sdp) -> Scaled:
        return self.scaled if face == self.program.sdp else self._scaled(face)

    def _unnoticed(self) -> Forced:
        directions: dict[int, list[list[fmpq]]] = {}
        for move in unnoticed_moves(self.program.run):
            leaned = {
                u: move[u] - slope * move[y] for u, (y, slope) in self._prefer.leaning.items()
            }
            for number, stage in enumerate(self.checker.chain.stages):
                direction = [leaned.get(a, move[a]) - move[b] for a, b in stage.basis]
                if any(direction):
                    directions.setdefault(number, []).append(direction)
        return Forced(set(), directions)

    def _scaled(self, sdp: Sdp) -> Scaled:
        layout = Layout(sdp, clean=not self._pilot_knows_all)
        if self.pilot is None or self.program.matrices:
            return Scaled(layout, balanced_sizes(layout))
        frames: list[Array] = [np.zeros(0)] * len(sdp.blocks)
        for size, which, _ in layout.groups:
            X = np.array([self._signals[b][list(sdp.blocks[b].kept)] for b in which])
            if not X.any(axis=2).all():
                return Scaled(layout, balanced_sizes(layout))
            for b, frame in zip(which, _whitening(X, size), strict=True):
                frames[b] = frame
        equations = np.append(self.pilot.scalars[self.program.scalars], 0)[sdp.origins]
        return Scaled(layout, Sizes(frames, equations))

    def _scalings(self) -> Iterator[Scaled]:
        """From the cheapest to set up, to the surest to have a margin."""
        program, stages = self.program, self.checker.chain.stages
        # With no bound on any distance, the distance to x* is free, and leaves no margin.
        has_distance = any(form.gram and form.constant for _, form, _ in program.run.conditions)
        is_plain = self.pilot is not None and not program.matrices and has_distance
        tried = None
        if is_plain and self._pilot_knows_all:
            tried = program.sdp
            yield self.scaled
        face = restricted(program.sdp, self._unnoticed(), self._idle)
        is_cheap = max(len(stage.basis) for stage in stages) <= MAX_WHITENED
        if is_plain and is_cheap and face != tried:
            tried = face
            yield self._scaling(face)
        if (smallest := reduced(face, self._idle)) is not None:
            if smallest != tried:
                yield self._scaling(smallest)
            if self.pilot is not None and is_cheap:  # its runs may be unlike the worst
                yield balanced(smallest)

    def search(self, is_enough: Callable[[fmpq], bool], tolerance: float) -> ProvedBound | None:
        """Stops at a bound that is enough, or that this plan cannot improve on."""
        self._is_enough, self._tolerance = is_enough, tolerance
        last = None
        for scaled in self._scalings():
            last = self._attempt(scaled)
            if self.best is not None and not self._has_strayed(last):
                break
        for _ in range(RECENTRINGS):
            if last is None or (last.is_well_scaled and not self._has_strayed(last)):
                break
            last = self._attempt(recentred(last))
        return self.best

    def _has_strayed(self, first: Candidate | None) -> bool:
        """Whether the bound came from a correction that ended far above the first answer."""
        if first is None or self.best is None:
            return False
        return float(self.best.bound) - first.cost > STRAY * abs(first.cost)

    def _attempt(self, scaled: Scaled) -> Candidate | None:
        """None if nothing is left to try; otherwise the solver's first answer."""
        first, slack = None, CLOSE_IF_LARGE if max(scaled.layout.sizes) > MAX_WHITENED else CLOSE
        for candidate in candidates(scaled):
            first = first or candidate
            if self.best is not None and candidate.cost >= float(self.best.bound):
                break
            if scaled.layout.sdp is self.program.sdp:
                self.latest = candidate
            if candidate.is_inside:
                self._check(candidate)
            if self.best is not None:
                bound = float(self.best.bound)
                is_optimal = abs(bound - candidate.limit) <= slack * self._tolerance * abs(bound)
                if is_optimal or self._is_enough(self.best.bound):
                    return None
        if self.best is None and first is not None and len(scaled.layout.sizes) > MANY_BLOCKS:
            self._blend(first, candidate)
        return first

    def _blend(self, first: Candidate, last: Candidate) -> None:
        """Mix the solver's answers with a point well inside the cone, the cheapest mix first."""
        if first.is_well_scaled and (inner := inner_point(first)) is not None:
            both = [*blends(last, inner), *blends(first, inner)]
            for blend in sorted(both, key=lambda candidate: candidate.cost):
                if self.best is None:
                    self._check(blend)

    def _check(self, candidate: Candidate) -> None:
        if (x := candidate.exact()) is not None:
            proof, bound = self.program.proof(x)
            with suppress(InvalidCertificate, InputError):
                self.best = self.checker.check(
                    proof, round_up(bound, DIGITS - 1 - magnitude(bound))
                )


def _whitening(X: Array, size: int) -> Array:
    """For each stack of runs X: a W with W W' near X X'; or its diagonal, for a large block."""
    largest = abs(X).max(axis=2)
    if size > MAX_WHITENED:
        return largest
    X = X / largest[:, :, None]
    X /= np.linalg.norm(X, axis=2, keepdims=True)
    correlation = (X @ X.conj().transpose(0, 2, 1)).real
    return largest[:, :, None] * np.linalg.cholesky(
        (correlation + BLUR * np.eye(size)) / (1 + BLUR)
    )
