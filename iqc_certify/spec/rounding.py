"""Repairs of inputs that miss an exact identity by a rounding error. Each comes with a note."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import (
    ZERO,
    beside,
    echelon,
    magnitude,
    round_down,
    round_significant,
    row,
    stack,
    submatrix,
)
from iqc_certify.core.problem import one_step
from iqc_certify.core.rewrites import LARGEST_REPAIR, Repair
from iqc_certify.core.system import Dynamics, Mode
from iqc_certify.core.text import significant
from iqc_certify.methods.expressions import Scope
from iqc_certify.methods.nudges import nudged_pairs
from iqc_certify.methods.source import Source

# A fixed point is tried as fractions with denominators up to these, and then as it comes.
DENOMINATORS = (10**3, 10**6, None)


@dataclass
class Repairs:
    """An entry may move as far, relative to its row, as nudges of the rounded inputs move it.

    So one that was typed or computed exactly never moves.
    """

    scope: Scope
    source: Source
    notes: list[str]

    def mended(self, system: Dynamics) -> Dynamics:
        """The system itself, unless it misses an identity by rounding errors alone."""
        return system if system.tables else self._with_exact_fixed_point(self._normalized(system))

    @cached_property
    def _nudged(self) -> list[tuple[Dynamics, fmpq]]:
        """The system with nudged inputs, and the largest nudge."""
        found = []
        for arithmetic in (one for pair in nudged_pairs() for one in pair):
            with suppress(InputError):
                method = self.source.build(Scope(self.scope.definitions, arithmetic))
                found.append((one_step(method), arithmetic.largest))
        return found

    def _leeway(self, system: Dynamics, read: Callable[[Dynamics], list[fmpq]]) -> list[fmpq]:
        """How far each entry may be from what was meant, relative to itself."""
        entries = read(system)
        leeway = [fmpq(0)] * len(entries)
        for moved, largest in self._nudged:
            nudged = read(moved)
            if len(nudged) != len(entries):  # the update took another branch
                continue
            for j, (entry, other) in enumerate(zip(entries, nudged, strict=True)):
                if entry and other != entry:
                    leeway[j] = max(leeway[j], min(abs(other / entry - 1), largest))
        return [self.scope.arithmetic.repair_slack * share for share in leeway]

    def _normalized(self, system: Dynamics) -> Dynamics:
        """Probabilities typed as floats, such as three times 1/3, scaled to add up to 1."""
        probabilities = _probabilities(system)
        missing = 1 - sum(probabilities, start=fmpq(0))
        if not missing:
            return system
        pairs = zip(probabilities, self._leeway(system, _probabilities), strict=True)
        rounded = [p if share >= abs(missing) else 0 for p, share in pairs]
        if (total := sum(rounded, start=fmpq(0))) <= 0:
            return system
        self.notes.append(
            "The probabilities were scaled by a rounding error, to add up to exactly 1."
        )
        modes = [
            Mode(p + missing * r / total, A, B)
            for (p, A, B), r in zip(system.modes, rounded, strict=True)
        ]
        return system.with_modes(modes, system.C, system.D)

    def _with_exact_fixed_point(self, system: Dynamics) -> Dynamics:
        """A system that misses its fixed point by rounding errors, moved to the nearest one."""
        if not system.calls or _has_fixed_point(system):
            return system
        whole = coefficients(system)
        leeway = self._leeway(system, lambda moved: coefficients(moved).entries())
        shares = fmpq_mat(whole.nrows(), whole.ncols(), leeway).tolist()
        points, values = system.solution_signals()
        for largest_denominator in DENOMINATORS:
            fixed = _approximate_fixed_point(system, largest_denominator)
            targets = stack(points, *[fixed] * ((whole.nrows() - points.nrows()) // fixed.nrows()))
            at_rest = stack(fixed, values)
            try:
                lines = [
                    _corrected_row(row(whole, i), shares[i], at_rest, row(targets, i))
                    for i in range(whole.nrows())
                ]
            except _TooFar:
                continue
            mended = _with_coefficients(system, stack(*lines))
            size = significant(Repair(mended).size(system), upper=True, digits=1)
            self.notes.append(
                "The matrices missed their fixed point by a rounding error, so entries were moved "
                f"by up to {size} of their size to the nearest exact system."
            )
            return mended
        return system


def _has_fixed_point(system: Dynamics) -> bool:
    try:
        _ = system.fixed_point
    except InputError:
        return False
    return True


def _probabilities(system: Dynamics) -> list[fmpq]:
    return [mode.probability for mode in system.modes]


def coefficients(system: Dynamics) -> fmpq_mat:
    """[C D], above [A B] for each mode."""
    return stack(beside(system.C, system.D), *(beside(A, B) for _, A, B in system.modes))


def _with_coefficients(system: Dynamics, whole: fmpq_mat) -> Dynamics:
    states, calls = len(system.states), len(system.calls)
    blocks = [range(calls), *(range(i, i + states) for i in range(calls, whole.nrows(), states))]
    C, *As = (submatrix(whole, rows, range(states)) for rows in blocks)
    D, *Bs = (submatrix(whole, rows, range(states, states + calls)) for rows in blocks)
    return system.with_modes(list(map(Mode, _probabilities(system), As, Bs)), C, D)


def _approximate_fixed_point(system: Dynamics, largest_denominator: int | None) -> fmpq_mat:
    """The least-squares solution, with its entries made simple fractions or simply rounded."""
    left, right = system.fixed_point_equations()
    try:
        solution = (left.transpose() * left).solve(left.transpose() * right)
    except ZeroDivisionError:
        return fmpq_mat(left.ncols(), right.ncols())

    def simple(value: fmpq) -> fmpq:
        if largest_denominator is None:
            return round_significant(value, 20)
        near = Fraction(int(value.p), int(value.q)).limit_denominator(largest_denominator)
        return fmpq(near.numerator, near.denominator)

    return fmpq_mat([[simple(value) for value in line] for line in solution.tolist()])


class _TooFar(Exception):
    pass


def _corrected_row(
    line: fmpq_mat, leeway: list[fmpq], at_rest: fmpq_mat, target: fmpq_mat
) -> fmpq_mat:
    """The nearest row with row x at_rest = target."""
    residual = target - line * at_rest
    if not any(residual):
        return line
    sizes = [abs(entry) for entry in line.entries()]
    errors = [share * sum(sizes) for share in leeway]  # a small entry may be a difference of large
    needed = max(map(abs, residual.entries())) / len(sizes)  # an entry must be able to do its share
    reach = [max(map(abs, values)) for values in at_rest.tolist()]
    errors = [
        error if error * far >= needed else ZERO for error, far in zip(errors, reach, strict=True)
    ]
    # What is left of a cancellation is all error. It may matter, so its neighbours move instead.
    if residue := sum(
        (size for size, error in zip(sizes, errors, strict=True) if size <= error), start=ZERO
    ):
        errors = [max(error, 2 * residue) for error in errors]
    allowed = [min(error, LARGEST_REPAIR * size) for error, size in zip(errors, sizes, strict=True)]
    allowed = [round_down(x, -magnitude(x)) for x in allowed]  # short, as the result then is

    # Least squares, with each change in units of what is allowed.
    units = fmpq_mat(
        [[x if i == j else 0 for j in range(len(sizes))] for i, x in enumerate(allowed)]
    )
    _, independent = echelon(units * at_rest)
    if not independent:
        raise _TooFar
    equations = submatrix(units * at_rest, range(len(sizes)), independent)
    normal = (equations.transpose() * equations).inv()
    shares = submatrix(residual, [0], independent) * normal * equations.transpose()
    if (line + shares * units) * at_rest != target or max(map(abs, shares.entries())) > 1:
        raise _TooFar
    return line + shares * units
