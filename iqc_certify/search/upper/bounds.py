"""The best upper bound that one LMI gives."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.checker import check_lmi
from iqc_certify.core.exact import submatrix
from iqc_certify.core.lmi.families import build
from iqc_certify.core.noise import GradientNoise, Sampling
from iqc_certify.core.problem import Problem
from iqc_certify.sdp.driver import AIM, Driver, Found
from iqc_certify.sdp.pencil import Pencil, assemble, row_count
from iqc_certify.sdp.solvers import Solver
from iqc_certify.search.upper.lyapunov_equation import lyapunov_solutions

MAX_ROWS = 1600  # of the solver's problem; time grows with the cube of this
SLOWEST = 1e12  # no rho2 is sought beyond this many times that of the witness


class Bound(NamedTuple):
    """Values of the unknowns that have passed the exact check at this gap."""

    gap: fmpq
    values: dict[str, fmpq | fmpq_mat]
    drift: fmpq


@dataclass
class LmiSearch:
    problem: Problem
    family: str
    history: int
    solver: Solver
    tol: float
    limit: float  # the gap of the slowest known witness, which no proof can exceed

    def __post_init__(self) -> None:
        self.lmi = build(self.problem, self.family, self.history)

    @cached_property
    def pencil(self) -> Pencil:
        if row_count(self.lmi) > MAX_ROWS:
            signals = len(self.lmi.conditions[0].basis.signals)
            raise InputError(
                f"this {self.family} LMI, with {signals} signals and {len(self.lmi.scalars)} "
                f"multipliers, is too large to solve (the limit is {MAX_ROWS} rows). Use a "
                "smaller LMI family, fewer states or less history."
            )
        return assemble(self.lmi)

    @property
    def has_floor(self) -> bool:
        return any(use.fact.constant for c in self.lmi.conditions for use in c.uses)

    def tolerance(self, gap: float) -> float:
        """Relative to the gap, or to rho2 where that is smaller, and never quite zero."""
        return self.tol * max(min(abs(gap), max(1 - gap, 1e-6)), 1e-6 * (abs(self.limit) or 1e-3))

    def checked(self, gap: fmpq, values: dict[str, fmpq | fmpq_mat]) -> Bound | None:
        try:
            return Bound(gap, values, check_lmi(self.lmi, values, 1 - gap))
        except InvalidCertificate:
            return None

    def driver(self, pencil: Pencil) -> Driver[Bound]:
        """A driver over the gap, for the LMI's pencil or a restriction of it."""

        def accept(gap: fmpq, x: list[fmpq]) -> Bound | None:
            values = pencil.values(x)
            return self.checked(gap, self._shrunk(values)) or self.checked(gap, values)

        return Driver(pencil, self.solver, accept, self.tolerance)

    def _shrunk(self, values: dict[str, fmpq | fmpq_mat]) -> dict[str, fmpq | fmpq_mat]:
        """V divided by a power of two, as far as it can be while it stays above the measure.

        The solver has no reason to keep V small, but V[0] is the constant in the bound.
        """
        condition, unit = self.lmi.conditions[-1], self.lmi.unit
        measures = [
            term.matrix for term in condition.terms if term.unknown == unit and term.weight < 0
        ]
        if condition is self.lmi.conditions[0] or not measures:
            return values
        measure, costs = condition.cancel_values(measures[0])
        room, multipliers = condition.evaluate({**values, unit: fmpq(0)}, fmpq(0))
        budgets = [multiplier for _, multiplier in multipliers[len(condition.uses) :]]
        signals = range(len(condition.basis.signals))
        try:  # the trace bounds the largest generalized eigenvalue
            ratio = submatrix(room, signals, signals).solve(submatrix(measure, signals, signals))
            shares = [cost / budget for cost, budget in zip(costs, budgets, strict=True)]
            largest: fmpq = max([sum((ratio[i, i] for i in signals), start=fmpq(0)), *shares])
            factor = 2 ** max(0, int((1 / largest).floor().bit_length()) - 1)
        except ZeroDivisionError:
            return values
        return {name: value if name == unit else value / factor for name, value in values.items()}

    def fastest(
        self, guess: float | None = None, lowest: float | None = None
    ) -> Found[Bound] | None:
        """The smallest rho2, sought only above the gap `lowest`."""
        if not self.problem.system.calls:
            return self._from_lyapunov_equation()
        if lowest is None:
            lowest = -SLOWEST * max(1.0, 1 - self.limit)
        limit = self._limit_without_floor() if guess is None and self.has_floor else self.limit
        return self.driver(self.pencil).maximize(limit, guess, lowest)

    def _limit_without_floor(self) -> float:
        """The best gap with sigma2 = 0. A constant variance leaves it as it is, but flattens the
        margin beyond it to zero, which would leave the driver nothing to follow."""
        noise = self.problem.noise
        if isinstance(noise, GradientNoise):
            noise = GradientNoise(0, noise.beta2) if noise.beta2 else None
        elif isinstance(noise, Sampling):
            noise = Sampling(noise.component, fmpq(0), noise.batch, noise.n, noise.replacement)
        else:
            return self.limit
        quiet = replace(self, problem=replace(self.problem, noise=noise), tol=self.tol / 4)
        found = quiet.fastest()
        return self.limit if found is None or math.isnan(found.boundary) else found.boundary

    def _from_lyapunov_equation(self) -> Found[Bound] | None:
        """With no oracle the witness is exact, and just above its rate there is an explicit P."""
        for widening in (1, 1e3, 1e6):
            distance = AIM * self.tolerance(self.limit) * widening
            scale = fmpq(10) ** (1 - math.floor(math.log10(distance)))
            gap = math.floor((self.limit - distance) * float(scale)) / scale
            for P in lyapunov_solutions(self.problem, 1 - gap):
                values: dict[str, fmpq | fmpq_mat] = (
                    {"P": P / P[0, 0]} if self.lmi.unit == "P" else {"P": P, self.lmi.unit: fmpq(1)}
                )
                if (bound := self.checked(gap, values)) is not None:
                    return Found(bound, self.limit if widening == 1 else math.nan)
        return None
