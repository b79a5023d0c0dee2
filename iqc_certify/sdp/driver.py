"""The bisection driver: the largest parameter t at which a pencil is strictly feasible.

Each solve gives a margin, and its dual the margin's slope in t. Steps follow that slope while they
stay inside the bracket and shrink it; otherwise the bracket is halved.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from flint import fmpq

from iqc_certify.base.progress import offer
from iqc_certify.sdp.frame import Frame
from iqc_certify.sdp.pencil import Pencil
from iqc_certify.sdp.solvers import Array, Cone, Solution, Solver, cone_identity

T = TypeVar("T")
MAX_TRIALS = 90
MAX_ZOOMS = 4
FEWEST_DIGITS, MOST_DIGITS = 9, 12  # of a margin; with fewer, a zoom often lands off centre
RESOLVED = 1e-4  # the share of a tolerance by which the solver's error may move the boundary
# With fewer unknowns and a wider gap than these, balancing before the first solve saves no solve.
FEW_UNKNOWNS, WIDE_GAP = 20, fmpq(1, 1000)
MAX_DIRECT, ROUGH = 6, 1e-2  # solves for a boundary; and the relative error of a useful first one
CENTRING = 1e-4  # how far inside a solution on the boundary the next frame has its centre
NEAR_ZERO = 1e-6  # of the first trial: a boundary this close to zero is probably at zero
AIM, CLOSE = 0.3, 0.7  # in tolerances: how far inside the boundary to aim, and to accept


class Probe(NamedTuple):
    """What the solver said at one parameter."""

    t: float
    exact: fmpq
    frame: Frame
    epoch: int  # margins compare only within an epoch, during which the blocks keep their scale
    solution: Solution | None = None  # None if the sign of the margin stayed in doubt
    slope: float = 0.0  # the rate at which the margin falls as t grows

    @property
    def margin(self) -> float:
        return self.solution.margin if self.solution else 0.0

    @property
    def feasible(self) -> bool:
        return self.margin > 0

    @property
    def root(self) -> float:
        """Newton's estimate of the boundary."""
        return self.t + self.margin / self.slope if self.slope > 0 else math.nan


class Found(NamedTuple, Generic[T]):
    checked: T
    boundary: float  # an estimate of the best t; NaN if the search did not close in on it
    probe: Probe | None = None  # the solve next to the boundary, whose dual gives sensitivities


class Driver(Generic[T]):
    """`accept(t, x)` is the exact check, and returns None to reject. `tolerance(t)` is absolute."""

    def __init__(
        self,
        pencil: Pencil,
        solver: Solver,
        accept: Callable[[fmpq, list[fmpq]], T | None],
        tolerance: Callable[[float], float],
    ) -> None:
        self.pencil, self.solver, self.accept, self.tolerance = pencil, solver, accept, tolerance
        self._frame: Frame | None = None
        self._epoch = 0
        self.was_answered = False  # whether the solver has ever returned a usable solution

    def maximize(self, limit: float, guess: float | None, lowest: float) -> Found[T] | None:
        """The best checked solution. No t above `limit` is feasible; none below `lowest` counts."""
        start = limit if guess is None else min(guess, limit)
        trial, scale = start - AIM * self.tolerance(start), abs(start) or 1e-6
        probes: list[Probe] = []
        rejections = 0
        for _ in range(MAX_TRIALS):
            probes.append(
                self._decide(self._short(trial), trial >= limit - CLOSE * self.tolerance(limit))
            )
            low = max((p for p in probes if p.feasible), key=lambda p: p.t, default=None)
            if low is probes[-1]:
                offer(partial(self._check, low))
            above = (p for p in probes if not p.feasible and (low is None or p.t > low.t))
            high = min(above, key=lambda p: p.t, default=None)
            top = limit if high is None else high.t
            if low is None:
                if top <= lowest:
                    return None
                trial = max(lowest - self.tolerance(lowest), self._retreat(probes, top, scale))
            elif high is not None and self._is_stale(high, low, probes):
                probes = [p for p in probes if p is not high]
                trial = high.t
            elif not self._is_close(low, top, probes, guess):
                trial = self._advance(probes, low, top, scale)
            elif (checked := self._check(low)) is not None:
                return Found(checked, low.root if low.t < low.root < top else low.t, low)
            else:  # floats misled the solver: repeat in high precision, and then from further in
                probes = [p for p in probes if p is not low]
                self._frame, self._epoch = low.frame.anchored(), low.epoch
                trial = low.t - (4**rejections - 1) * self.tolerance(low.t)
                if rejections:
                    probes.append(low._replace(solution=None, slope=0.0))
                rejections += 1
        for probe in sorted((p for p in probes if p.feasible), key=lambda p: -p.t):
            if (checked := self._check(probe)) is not None:
                return Found(checked, math.nan)
        return None

    def maximize_directly(self, limit: float, guess: float, lowest: float) -> Found[T] | None:
        """As `maximize`, where t enters the first row alone. One solve then finds the boundary.

        That matters, since the margin is often zero beyond it, and tells nothing there.
        """
        has_centre = False
        with np.errstate(all="ignore"):
            for _ in range(MAX_DIRECT):
                best, error, frame = self._direct(self._short(guess))
                if lowest <= best <= limit and (has_centre or error < ROUGH * abs(best)):
                    self._frame, guess = frame, best
                    if error < AIM * self.tolerance(best):
                        break
                    continue
                # The frame is too far from all feasible points: centre it on one.
                inside = None if has_centre else self._decide(self._short(lowest), final=True)
                if inside is None or inside.solution is None or not inside.feasible:
                    break
                self._frame, has_centre = inside.frame.centred(inside.solution.point, 0.0), True
        return self.maximize(limit, guess, lowest)

    def _direct(self, near: fmpq) -> tuple[float, float, Frame]:
        """The boundary, an estimate of its error, and a frame that is centred just inside it."""
        frame, base, slope = (self._frame or self._first_frame(near)).at(near)
        size, e = math.sqrt(slope[0] @ slope[0]), cone_identity(frame.cone)
        solution = self.solver.solve(base, frame.cone, slope[0] / size, MOST_DIGITS)
        if solution is None or not math.isfinite(solution.margin / size):
            return math.nan, math.nan, frame
        point, margin, dual = solution
        best, residual = float(near) + margin / size, dual @ base - margin * slope[0] / size
        error = math.sqrt((residual @ residual) * (point @ point)) / size
        point = point * (e @ e) / (e @ base @ point - margin)
        return best, error, frame.moved(self._short(best)).centred(point, CENTRING)

    def attempt(self, t: fmpq) -> T | None:
        """A checked solution at exactly t, if one is found there."""
        probe = self._decide(t, final=True)
        if probe.feasible and (checked := self._check(probe)) is not None:
            return checked
        if probe.feasible and probe.frame.anchor is None:
            self._frame = probe.frame.anchored()
            return self.attempt(t)
        return None

    def _short(self, t: float) -> fmpq:
        """A short decimal near t, so that the certified rate is easy to read."""
        decimals = 1 - math.floor(math.log10(self.tolerance(t)))
        return fmpq(round(t * 10.0**decimals)) / fmpq(10) ** decimals

    def _check(self, probe: Probe) -> T | None:
        assert probe.solution is not None
        checks = (self.accept(probe.exact, x) for x in probe.frame.unknowns(probe.solution.point))
        return next((checked for checked in checks if checked is not None), None)

    def _first_frame(self, t: fmpq) -> Frame:
        frame = Frame(self.pencil).scaled(t)
        if frame.looks_redundant():
            frame = Frame(self.pencil.without_redundancy()).scaled(t)
        is_easy = self.pencil.data.shape[2] < FEW_UNKNOWNS and t > WIDE_GAP
        return frame if is_easy else frame.balanced()

    def _decide(self, t: fmpq, final: bool) -> Probe:
        """Solve at t. While the margin is lost in the solver's error, zoom in on the solution.

        If t is `final`, any interior point will do, and the margin's size does not matter.
        """
        with np.errstate(all="ignore"):  # an overflow makes the solver fail, which is handled
            frame = self._frame = self._frame or self._first_frame(t)
            for zooms in range(MAX_ZOOMS + 1):
                frame, base, slope = frame.at(t)
                solution = self.solver.solve(base, frame.cone, None, self._digits(t, slope))
                residual = (
                    math.inf if solution is None else _dual_residual(solution, base, frame.cone)
                )
                if solution is None or residual > 0.1:
                    frame = frame.balanced()
                    continue
                self.was_answered = True
                point, margin, _ = solution
                falls = float(effective_dual(solution, frame.cone) @ slope @ point)
                error = residual + frame.error + 3e-11
                # An error that hardly moves the estimate of the boundary need not be resolved.
                precise = final or error < max(margin / 2, 0.2 * falls * self.tolerance(float(t)))
                if margin < -2 * error or (margin > 0 and precise and frame.is_interior(point)):
                    self._frame, self._epoch = frame, self._epoch + zooms
                    return Probe(float(t), t, frame, self._epoch, solution, falls)
                frame = frame.centred(point, max(3e-5, 20 * residual))
        return Probe(float(t), t, self._frame, self._epoch)

    def _digits(self, t: fmpq, slope: Array) -> int:
        """How many digits of the margin a decision at t needs."""
        allowed = RESOLVED * self.tolerance(float(t)) * abs(slope).max()
        enough = (n for n in range(FEWEST_DIGITS, MOST_DIGITS) if 10.0**-n <= allowed)
        return next(enough, MOST_DIGITS)

    def _is_stale(self, high: Probe, low: Probe, probes: list[Probe]) -> bool:
        """A failure seen from a distant centre is weak evidence: retry it before relying on it."""
        pressing = len(probes) > 4 and all(p.feasible for p in probes[-4:])
        pressing = pressing and not low.root < (low.t + high.t) / 2
        return high.epoch < low.epoch and (
            pressing or high.t - low.t <= CLOSE * self.tolerance(low.t)
        )

    def _is_close(self, low: Probe, top: float, probes: list[Probe], guess: float | None) -> bool:
        """Whether the boundary is within the tolerance: by the bracket, or by two estimates."""
        width = CLOSE * self.tolerance(low.t)
        if top - low.t <= width:
            return True
        if not low.root - low.t <= width:
            return False
        if guess is not None and abs(low.root - guess) <= width:
            return True
        beyond = (p for p in probes if not p.feasible and p.epoch == low.epoch)
        return any(abs(p.root - low.root) <= (p.t - low.t) / 2 for p in beyond)

    def _retreat(self, probes: list[Probe], top: float, scale: float) -> float:
        """The next trial while nothing is feasible: Newton's step, stretched if it has crept."""
        count, root = len(probes), _estimated_root(probes)
        far = top - max(abs(top), scale) * 2.0 ** min(count**1.5 / 2 - 2, 40)
        if not root < top:
            return far
        return max(
            far - 1, top - (top - root) * 2.0 ** max(0, count - 4) - AIM * self.tolerance(root)
        )

    def _advance(self, probes: list[Probe], low: Probe, top: float, scale: float) -> float:
        """The next trial inside the bracket (low, top)."""
        if -NEAR_ZERO * scale < low.t < 0 < top:  # the rate 1 is a common boundary: try both sides
            edge = AIM * self.tolerance(0.0)
            if (trial := -edge if low.t < -1.5 * edge else edge) < top:
                return trial
        last, root, tolerance = probes[-1], _estimated_root(probes), self.tolerance(low.t)
        # Beyond the boundary the margin is often flat, and then the slope inside says more.
        is_flat = not last.feasible and not low.t < root < top and low.t < low.root < top
        root, width = low.root if is_flat else root, CLOSE * tolerance
        is_across = (last is low or is_flat) and root - low.t <= width
        if is_across:
            trial = low.t + 0.9 * width  # look across the supposed boundary
        else:
            aim = min(root, top)
            trial = aim - AIM * self.tolerance(aim) if root < top + tolerance else math.nan
        stalling = len(probes) > 3 and abs(trial - last.t) > abs(probes[-2].t - probes[-3].t) / 4
        if is_flat or is_across:
            stalling = sum(p.feasible and low.t - p.t <= 2 * width for p in probes) > 2
        if low.t < trial < top and not stalling:
            return trial
        if last is low and top == probes[0].t and low.root > top:
            # The boundary seems to be just below the first trial: halve the digits between them.
            return top - math.sqrt((top - low.t) * AIM * tolerance)
        if last.solution is not None and last.feasible:
            with np.errstate(all="ignore"):
                self._frame, self._epoch = (
                    last.frame.centred(last.solution.point, 0.0),
                    self._epoch + 1,
                )
        small = 1e-3 * scale  # halve in orders of magnitude, on both sides of zero
        return small * math.sinh((math.asinh(low.t / small) + math.asinh(top / small)) / 2)


def effective_dual(solution: Solution, cone: Cone) -> Array:
    """The dual, less the multiplier of the trace. At an optimum it is orthogonal to the pencil."""
    e = cone_identity(cone)
    return solution.dual - solution.margin / (e @ e) * e


def _dual_residual(solution: Solution, base: Array, cone: Cone) -> float:
    """About how far the best margin may exceed the solver's, whatever status that reported."""
    e = cone_identity(cone)
    residual = effective_dual(solution, cone) @ base
    return math.sqrt(residual @ residual * (e @ e)) + abs(float(solution.dual @ e) - 1)


def _estimated_root(probes: list[Probe]) -> float:
    """Where the margin vanishes: by Newton, or with the probe before by inverse Hermite."""
    last, before = probes[-1], probes[max(0, len(probes) - 2)]
    comparable = before.epoch == last.epoch and 0 < before.slope / 5 < last.slope < 5 * before.slope
    if not comparable or abs(last.margin) >= abs(before.margin):
        return last.root
    change = last.margin - before.margin
    secant = (last.t - before.t) / change
    second = (-1 / last.slope - secant) / change
    third = (second - (secant + 1 / before.slope) / change) / change
    return last.root + last.margin**2 * (second - third * before.margin)
