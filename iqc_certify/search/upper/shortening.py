"""A shorter proof of a slightly slower rate. The exact checker decides every candidate."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import ProofChecker, verify
from iqc_certify.core.exact import (
    ZERO,
    binary,
    echelon,
    magnitude,
    round_down,
    round_significant,
    round_up,
    simplest_between,
)
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.lmi.conditions import Unknowns
from iqc_certify.methods.expressions import Scope
from iqc_certify.present.squares import suggested_unit
from iqc_certify.sdp.driver import Driver
from iqc_certify.sdp.pencil import Exact, Pencil, as_flint, assemble, row_count
from iqc_certify.sdp.solvers import find_solver
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options

ONLY_RATES = (
    "only the proof of a rate can be made short, not that of a bound after N steps or for every k"
)
COST = 0.01
MAX_ROWS = 300  # a larger LMI is rounded, and keeps its multipliers
WORK = 2 * 10**8  # rows^2 x unknowns, summed over the solves that try to drop multipliers
MAX_DIGITS = 40
SIMPLE = 40  # bits in a rate that is still easy to read


def shorten(certificate: Certificate, cost: Any = COST) -> Certificate:
    """A certificate with few multipliers and small numbers, or this one if none is found.

    It gives up at most the share `cost` of the gap 1 - rho2; a floor grows by at most twice that.
    """
    if isinstance(certificate, BoundCertificate):
        raise InputError(ONLY_RATES)
    share = Scope({}).evaluate(cost, "cost")
    if not 0 < share <= fmpq(1, 4):
        raise InputError("the cost is a share of the gap 1 - rho2: above 0, and at most 0.25")
    claim, proof, problem = verify(certificate), certificate.proof, certificate.problem
    if proof is None or claim.rho2 is None:
        return certificate
    own, rates = ProofChecker(problem, proof.lmi, proof.history), search_for(problem, Options())
    floor = own.check(proof).step.floor
    # A smaller LMI may do: one with less history, or the reduced one of a table method.
    choices = [(proof.lmi, history) for history in range(1, proof.history)]
    if problem.system.tables and len(own.lmi.matrices) == 1:
        choices.append(("reduced", 0))
    checkers = []
    for choice in choices:
        with suppress(InputError):
            checkers.append(ProofChecker(problem, *choice))
    # Over an epoch small losses add up, so a step may have to give up less.
    for part, checker in product((share, share / 4, share / 30), [*checkers, own]):
        shortener = _Shortener(checker, None if floor is None else floor * (1 + 2 * part))
        known = own.lmi.unknowns(proof) if checker is own else None
        for rate, unknowns in shortener.candidates(known, proof.rho2, part, claim.rho2_lower):
            shorter = checker.check(checker.lmi.proof(unknowns, rate))
            stated = rates.stated_rho2(shorter.step)
            if stated is None:
                continue
            if stated != rate:
                stated = round_up(stated, 3 - min(magnitude(stated), magnitude(1 - stated)))
            proofs = (shorter.proof, *certificate.proofs[1:])
            stated = max([stated, *(later.rho2 for later in proofs[1:])])
            if stated <= claim.rho2 + share * abs(1 - claim.rho2):
                return verify(replace(certificate, rho2=stated, proofs=proofs)).certificate
    return certificate


def _short_decimal(low: fmpq, high: fmpq) -> fmpq:
    """The largest number in [low, high] among those with the fewest decimals."""
    candidates = (round_down(high, decimals) for decimals in range(10**4))
    return next((value for value in candidates if value >= low), high)


def _mapped(values: Unknowns, tidy: Callable[[fmpq, int], fmpq], digits: int) -> Unknowns:
    return {
        name: fmpq_mat([[tidy(entry, digits) for entry in line] for line in value.tolist()])
        if isinstance(value, fmpq_mat)
        else tidy(value, digits)
        for name, value in values.items()
    }


def _snapped(value: fmpq, digits: int) -> fmpq:
    """The simplest fraction that agrees to about this many digits; a whole number stays."""
    if value.q == 1:
        return value
    error = abs(value) / 10 ** (digits + 1)
    return simplest_between(abs(value) - error, abs(value) + error) * (1 if value > 0 else -1)


@dataclass
class _Shortener:
    checker: ProofChecker
    floor: fmpq | None  # the highest that is allowed

    def __post_init__(self) -> None:
        self.lmi = self.checker.lmi

    def candidates(
        self, values: Unknowns | None, rho2: fmpq, share: fmpq, lower: fmpq | None
    ) -> Iterator[tuple[fmpq, Unknowns]]:
        """Checked proofs, the most readable first. `values`, if given, hold at `rho2`."""
        room = share * abs(1 - rho2)
        # The solver may have stopped next to a simple exact optimum, such as the lower bound.
        near = min(room, abs(1 - rho2) / 10**5, rho2 / 2)
        optima = [lower] if lower and lower.height_bits() < SIMPLE and rho2 - lower <= near else []
        optima.append(simplest_between(rho2 - near, rho2 + near) if near else rho2)
        if values is not None and len(self.lmi.scalars) <= 3:
            for rate, digits, tidy in product(optima, (1, 2, 3, 4), (round_significant, _snapped)):
                if self._holds(guess := _mapped(values, tidy, digits), rate):
                    yield rate, guess
        rate = _short_decimal(rho2 + room * 2 / 3, rho2 + room)
        if row_count(self.lmi) <= MAX_ROWS:
            pencil = assemble(self.lmi)
            for zeros in (self._droppable(pencil, rho2 + room / 3), []):
                if (sparse := self._sparse(pencil, rate, zeros)) is not None:
                    yield rate, sparse
        if values is None:
            return
        for digits in range(1, MAX_DIGITS):
            rounded = _mapped(values, round_significant, digits)
            if self._holds(rounded, rate):
                yield rate, rounded
                return

    def _holds(self, values: Unknowns, rho2: fmpq) -> bool:
        try:
            drift = self.checker.check(self.lmi.proof(values, rho2)).step.drift
        except InvalidCertificate:
            return False
        return self.floor is None or drift <= self.floor * (1 - rho2)

    def _quantities(self, pencil: Pencil, rho2: fmpq) -> Exact:
        """What could be zero, as rows acting on the unknowns: multipliers, then all else."""
        rows = (pencil.data[0] - (1 - rho2) * pencil.data[1])[: pencil.cone.scalars]
        return np.concatenate([rows, np.eye(rows.shape[1], dtype=int).astype(object) + ZERO])

    def _basis(self, pencil: Pencil, rho2: fmpq, zeros: list[int]) -> tuple[fmpq_mat, list[int]]:
        """The unknowns that keep these quantities zero, in terms of some free ones among them."""
        width, unit = pencil.data.shape[2], pencil.columns[self.lmi.unit]
        order = [*(j for j in reversed(range(width)) if j != unit), unit]
        reduced, pivots = echelon(as_flint(self._quantities(pencil, rho2)[zeros][:, order]))
        free = [j for j in range(width) if j not in pivots]
        basis = fmpq_mat(width, len(free))
        for column, j in enumerate(free):
            basis[order[j], column] = 1
            for i, pivot in enumerate(pivots):
                basis[order[pivot], column] = -reduced[i, j]
        return basis, [order[j] for j in free]

    def _solve(self, pencil: Pencil, rho2: fmpq, zeros: list[int]) -> list[fmpq] | None:
        """A checked solution, well inside the feasible set, with these quantities zero."""
        basis, free = self._basis(pencil, rho2, zeros)
        if pencil.columns[self.lmi.unit] not in free:
            return None
        if len(free) == 1:
            x = basis.entries()
            return x if self._holds(pencil.values(x), rho2) else None
        limited = pencil if self.floor is None else pencil.with_floor(self.floor)
        base = limited.data[0] - (1 - rho2) * limited.data[1]
        fixed = replace(limited, data=np.stack([base, ZERO * base])).restricted(basis)

        def accept(_: fmpq, x: list[fmpq]) -> list[fmpq] | None:
            x = (basis * fmpq_mat(len(free), 1, [x[j] for j in free])).entries()
            return x if self._holds(pencil.values(x), rho2) else None

        driver = Driver(fixed.without_redundancy(), find_solver("clarabel"), accept, lambda _: 1.0)
        return driver.attempt(ZERO)

    def _droppable(self, pencil: Pencil, rho2: fmpq) -> list[int]:
        """Quantities that can all be zero at once, found greedily from the least important."""
        x = self._solve(pencil, rho2, [])
        if x is None:
            return []
        quantities, scalars = self._quantities(pencil, rho2), pencil.cone.scalars
        norms = abs(pencil.data[0].astype(float)).max(axis=0)

        def importance(index: int) -> float:
            line = quantities[index]
            largest = max(norm for norm, entry in zip(norms, line, strict=True) if entry)
            return float(abs(line @ x) / max(map(abs, line))) * largest

        multipliers = [i for i in range(scalars) if any(quantities[i])]
        alone = {np.flatnonzero(quantities[i].astype(bool)).tobytes() for i in multipliers}
        others = [scalars + j for j in range(len(x)) if np.array([j]).tobytes() not in alone]
        groups = [sorted(others, key=importance), sorted(multipliers, key=importance)]
        zeros: list[int] = []
        for _ in range(min(200, WORK // (pencil.data.shape[1] ** 2 * len(x)))):
            if not groups:
                break
            group = groups.pop()
            if group and self._solve(pencil, rho2, zeros + group) is not None:
                zeros += group
            elif len(group) > 1:
                groups += [group[len(group) // 2 :], group[: len(group) // 2]]
        return zeros

    def _sparse(self, pencil: Pencil, rho2: fmpq, zeros: list[int]) -> Unknowns | None:
        x = self._solve(pencil, rho2, zeros)
        if x is None:
            return None
        (basis, free), unit = self._basis(pencil, rho2, zeros), pencil.columns[self.lmi.unit]

        def values(z: list[fmpq]) -> Unknowns:
            return pencil.values((basis * fmpq_mat(len(z), 1, z)).entries())

        z = [x[j] for j in free]
        if self.lmi.has_free_unit:
            # The solver leaves V far above the measure, and V[0] is the constant of the bound.
            scale = suggested_unit(self.lmi, pencil.values(x)) * binary(0.9)
            smaller = [x[j] if j == unit else x[j] / scale for j in free]
            z = smaller if self._holds(values(smaller), rho2) else z
        return next(
            (values(z) for z in self._rounded(z, lambda z: self._holds(values(z), rho2))), None
        )

    def _rounded(self, z: list[fmpq], holds: Callable[[list[fmpq]], bool]) -> Iterator[list[fmpq]]:
        """The fewest digits that do for all entries, and then fewer for each that allows it."""
        for digits in range(1, MAX_DIGITS):
            if holds(short := [round_significant(entry, digits) for entry in z]):
                for i, entry in enumerate(z):
                    for fewer in range(max(1, digits - 4), digits):
                        trial = [*short[:i], round_significant(entry, fewer), *short[i + 1 :]]
                        if trial == short or holds(trial):
                            short = trial
                            break
                yield short
                return
