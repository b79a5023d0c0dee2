"""Lower bounds from runs that spiral or cycle for ever.

In one complex plane, let every signal at step k be z^k times its value at step 0, with
z = rho e^(2 pi i turn). Any oracle values u at step 0 then give a run of the method, from the state
(zI - A)^-1 B u. An orbit puts several such spirals, of one rho, in orthogonal planes, and scales
the function values by rho^2 at each step. The run comes from members of the classes if its points
satisfy the classes' inequalities, and that is checked in ball arithmetic.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from flint import acb, acb_mat, arb, fmpq, fmpq_mat

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.classes.base import ANY_PAIR, Assumption, Inequality
from iqc_certify.core.exact import identity
from iqc_certify.core.forms import square
from iqc_certify.core.noise import GradientNoise, RelativeError, Sampling
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.system import System
from iqc_certify.core.witnesses.linear import Graph
from iqc_certify.core.witnesses.witness import Witness

BITS = 192
MAX_SPIRALS = 32
MAX_SIZE = 64  # states plus calls
MAX_TERMS = 10**6  # evaluated in one check, which takes a few seconds

# Classes that hold every function whose curvature lies in an interval. By the interpolation
# theorem, points that satisfy their inequalities lie on a member.
INTERPOLABLE = (
    "smooth-strongly-convex",
    "smooth-convex",
    "smooth-weakly-convex",
    "smooth",
    "strongly-convex",
    "convex",
    "weakly-convex",
)
# Classes that constrain each point alone. Distinct points that satisfy them strictly, and gather
# only at x*, lie on a member: for a sector, a quadratic with a small bump at each point. With
# offsets the oracle is random and no function of its point, so its points need not be distinct.
POINTWISE = ("sector", "quadratic-constraints")

DISTINCT = Inequality("distinct points", lambda p, q: square(p.y - q.y), "symmetric")


def pair_matrix(inequality: Inequality) -> fmpq_mat:
    """Its form on (y, u) of two points, and then on their function values, as a diagonal."""
    form = inequality.form(*ANY_PAIR)
    Q = fmpq_mat([[form.entry(i, j) for j in range(6)] for i in range(6)])
    Q[4, 4], Q[5, 5] = form.weight(0), form.weight(1)
    return Q


@dataclass(frozen=True)
class Spiral:
    turn: fmpq  # the angle of one step, in full turns
    u: fmpq_mat  # at step 0, a row for each call: the real and imaginary part of its value
    error: fmpq_mat | None = None  # likewise, under a relative error


class Plane(NamedTuple):
    """A spiral's signals at step 0."""

    z: acb
    state: list[acb]
    y: list[acb]
    u: list[acb]
    error: list[acb]


@dataclass(frozen=True)
class Orbit(Witness, kind="orbit"):
    """A run whose distance from the solution is exactly rho^k. With rho = 1 it is a cycle."""

    rho: fmpq
    spirals: tuple[Spiral, ...]
    values: tuple[fmpq, ...]  # f - f* at each call of step 0

    @property
    def period(self) -> int | None:
        return math.lcm(*(int(s.turn.q) for s in self.spirals)) if self.rho == 1 else None

    def diverges(self, problem: Problem) -> bool:
        return self.rho >= 1  # no z is 1, so the steps of the run never shrink

    def describe(self, problem: Problem) -> str:
        shape = "a spiral" if len(self.spirals) == 1 else f"a sum of {len(self.spirals)} spirals"
        shape = shape if self.period is None else f"a cycle of period {self.period}"
        return f"{shape} in {2 * len(self.spirals)} dimensions"

    def check(self, problem: Problem) -> None:
        if (reason := obstacle(problem)) is not None:
            raise InvalidCertificate(f"an orbit proves nothing here: {reason}")
        with working_precision(BITS):
            planes = self.planes(problem)
            self._check_measure(problem, planes)
            self._check_errors(problem, planes)
            budget = iter(range(MAX_TERMS // (len(planes) + 1)))
            for oracle, calls in calls_by_oracle(problem).items():
                kind = problem.assumptions[oracle]
                if self.is_idle(calls) and has_zero(kind):
                    continue
                if not can_interpolate(problem, oracle):
                    raise InvalidCertificate(f"an orbit's points need not lie on any {oracle}")
                extra = (DISTINCT,) if kind.kind in POINTWISE and not kind.is_random else ()
                for inequality in kind.inequalities() + extra:
                    if not self._satisfies(inequality, calls, planes, budget):
                        raise InvalidCertificate(
                            f"the orbit is not shown to satisfy '{inequality.name}' of {oracle}"
                        )

    def is_idle(self, calls: list[int]) -> bool:
        """Whether these calls see the zero function."""
        numbers = [spiral.u[i, part] for spiral in self.spirals for i in calls for part in (0, 1)]
        return not any(numbers) and not any(self.values[i] for i in calls)

    def planes(self, problem: Problem) -> list[Plane]:
        """Enclosures at the working precision."""
        system, calls = problem.system, len(problem.system.calls)
        rows = [M for spiral in self.spirals for M in (spiral.u, spiral.error) if M is not None]
        if not 0 < len(self.spirals) <= MAX_SPIRALS or self.rho <= 0:
            raise InvalidCertificate(f"an orbit has rho > 0 and from 1 to {MAX_SPIRALS} spirals")
        if len(self.values) != calls or any((M.nrows(), M.ncols()) != (calls, 2) for M in rows):
            raise InvalidCertificate("an orbit gives each call one value and one complex number")
        if not all(0 <= s.turn < 1 and s.turn.height_bits() <= BITS for s in self.spirals):
            raise InvalidCertificate("the turn of a spiral is a short fraction between 0 and 1")
        (mode,) = system.modes
        A, B, C, D = map(acb_mat, (mode.A, mode.B, system.C, system.D))
        unit = acb_mat(identity(len(system.states)))
        planes = []
        for spiral in self.spirals:
            z = self.rho * acb(2 * spiral.turn).exp_pi_i()
            u, error = (
                acb_mat([[acb(*parts)] for parts in M.tolist()])
                for M in (spiral.u, 0 * spiral.u if spiral.error is None else spiral.error)
            )
            try:
                state = (z * unit - A).solve(B * (u + error))
            except ZeroDivisionError:
                raise InvalidCertificate("a spiral lies on an eigenvalue of A") from None
            y = C * state + D * (u + error)
            planes.append(Plane(z, *(M.entries() for M in (state, y, u, error))))
        return planes

    def _check_measure(self, problem: Problem, planes: list[Plane]) -> None:
        """Each measure is then a positive constant times rho^(2k), or more about another x*.

        No z is 1, which is an eigenvalue of A, so the state moves at every step.
        """
        moves = any(abs(x) > 0 for plane in planes for x in plane.state)
        seen = any(abs(plane.y[0]) > 0 for plane in planes)
        above = all(
            all(self.values[i] > 0 for i in calls) or self.is_idle(calls)
            for calls in calls_by_oracle(problem).values()
        )
        if not (moves and seen and (above or problem.measure != "value")):
            raise InvalidCertificate("the measure vanishes on the orbit")

    def _check_errors(self, problem: Problem, planes: list[Plane]) -> None:
        delta = problem.noise.delta if isinstance(problem.noise, RelativeError) else 0
        for call in range(len(self.values)):
            error = sum(abs(plane.error[call]) ** 2 for plane in planes)
            size = sum(abs(plane.u[call]) ** 2 for plane in planes)
            if not error <= (delta**2 * size if call in problem.noisy_calls else 0):
                raise InvalidCertificate("the orbit's error is larger than the problem allows")

    def _satisfies(
        self, inequality: Inequality, calls: list[int], planes: list[Plane], budget: Iterator[int]
    ) -> bool:
        """Whether it holds strictly, among all points of these calls and with the solution.

        Forms are homogeneous, so in each pair of points the larger can be moved to step 0.
        """
        Q = pair_matrix(inequality).tolist()

        def pairing(plane: Plane, a: int, i: int, b: int, j: int) -> acb:
            """The part of Q that couples call i, as the point a, with call j as the point b."""
            left, right = (plane.y[i], plane.u[i]), (plane.y[j], plane.u[j])
            pairs = product((0, 1), repeat=2)
            terms = (Q[2 * a + s][2 * b + t] * left[s].conjugate() * right[t] for s, t in pairs)
            return sum(terms, start=acb(0))

        def alone(a: int, i: int) -> arb:
            """The form when call i is the point a, and the solution is the other."""
            squares = sum((pairing(plane, a, i, a, i).real for plane in planes), start=arb(0))
            return squares + Q[4 + a][4 + a] * self.values[i]

        places = (0, 1) if inequality.pairs == "ordered" else (0,)
        sizes = {(a, i): alone(a, i) for a in (0, 1) for i in calls}
        if not all(sizes[a, i] > 0 for a in places for i in calls):
            return False
        if inequality.pairs == "solution":
            return True
        inward, log_rho = 1 if self.rho <= 1 else -1, arb(self.rho).log()
        logs = [inward * acb(log_rho, 2 * arb.pi() * _centred(s.turn)) for s in self.spirals]
        for a, i, j in product(places, calls, calls):
            terms = [
                (2 * pairing(plane, a, i, 1 - a, j), log)
                for plane, log in zip(planes, logs, strict=True)
            ]
            terms.append((acb(sizes[1 - a, j]), acb(2 * inward * log_rho)))
            if not stays_positive(sizes[a, i], terms, int(i == j), self.period, budget):
                return False
        return True


def _centred(turn: fmpq) -> fmpq:
    return turn - 1 if 2 * turn > 1 else turn


def stays_positive(
    constant: arb, terms: list[tuple[acb, acb]], k: int, end: int | None, budget: Iterator[int]
) -> bool:
    """Whether constant + sum of Re(c e^(k s)) > 0, over the terms (c, s), at each whole k < end.

    No s has a positive real part, so the size of a term at k bounds it at every later k. Over a
    stride h, a term lies within (h |s|)^2/8 times that size of its chord, and within twice it.
    """
    speeds = [abs(s) ** 2 / 8 for _, s in terms]
    sizes: list[arb] = []
    stride, here = 0, arb(0)
    for _ in budget:
        parts = [c * (s * (k + stride)).exp() for c, s in terms]
        there = constant + sum(part.real for part in parts)
        if not there > 0:
            return False
        if stride > 1:
            pairs = zip(sizes, speeds, strict=True)
            sag = sum(size * (speed * stride**2).min(2) for size, speed in pairs)
            if not (here > sag and there > sag):
                stride //= 2
                continue
        k, here, sizes = k + stride, there, [abs(part) for part in parts]
        if k + 1 == end or constant > sum(sizes):
            return True
        stride = stride + stride // 2 + 1
        stride = stride if end is None else min(stride, end - 1 - k)
    raise InvalidCertificate("the orbit is too long to check")


def calls_by_oracle(problem: Problem) -> dict[str, list[int]]:
    calls = problem.system.calls
    return {oracle: [i for i, name in enumerate(calls) if name == oracle] for oracle in calls}


def has_zero(kind: Assumption) -> bool:
    return Graph.scalar(fmpq(0)).belongs_to(kind)


def can_interpolate(problem: Problem, oracle: str) -> bool:
    """Whether points that satisfy the oracle's inequalities are the calls of some member."""
    system, kind = problem.system, problem.assumptions[oracle]
    steps = [-system.D[i, i] for i in calls_by_oracle(problem)[oracle]]
    if kind.kind in POINTWISE:
        return not any(steps) and problem.measure != "value"
    curvature = kind.curvature() if kind.kind in INTERPOLABLE else None
    # A proximal step must then have no other solution than the orbit's.
    return curvature is not None and all(1 + step * curvature[0] > 0 for step in steps)


def obstacle(problem: Problem) -> str | None:
    """Why the problem can have no orbit; None if it can."""
    system, noise = problem.system, problem.noise
    if not (isinstance(system, System) and system.calls):
        return "it needs deterministic update equations with an oracle"
    if len(system.states) + len(system.calls) > MAX_SIZE:
        return f"it is limited to {MAX_SIZE} states and calls"
    if type(noise) is Sampling:  # equal components make no error, if their class holds f
        whole, part = problem.assumptions[system.calls[problem.noisy_calls[0]]], noise.component
        contained = isinstance(whole, type(part)) and part.m <= whole.m and whole.L <= part.L
        return None if contained else "f is not in the class of its components"
    if noise is not None and type(noise) not in (GradientNoise, RelativeError):
        return "it does not model this noise"
    return None
