"""The shape of every LMI: unknowns, and conditions that are linear in them and affine in rho2.

A condition is a statement about real trajectories,

    sum of terms  -  sum of (multiplier x fact)  =  a positive semidefinite form,

where each fact is known to be nonnegative. So the sum of the terms is nonnegative too.

Forms are symmetric matrices on a basis of signals. A function value gets one more diagonal slot
of the matrix. Each slot has a `bound`, a fact that involves this value alone; its multiplier is
not an unknown but whatever cancels the slot, and must be nonnegative like any other.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from iqc_certify.core.exact import Maker, Matrix, Scalar, plus_multiple, selector, square, zeros

Values = Mapping[str, Scalar | Matrix]


class Basis(NamedTuple):
    """Named vector signals, followed by named function values."""

    make: Maker
    signals: tuple[str, ...]
    values: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.signals) + len(self.values)

    def rows(self, start: int, count: int = 1) -> Matrix:
        """The matrix that picks `count` signals out of the basis."""
        return selector(self.make, self.size, start, count)

    def value(self, index: int) -> Matrix:
        """The form that equals function value `index`."""
        return square(self.rows(len(self.signals) + index))

    def zero(self, rows: int | None = None) -> Matrix:
        return zeros(self.make, self.size if rows is None else rows, self.size)


class Fact(NamedTuple):
    """form + constant >= 0 on every trajectory (in expectation, for a random method)."""

    name: str
    form: Matrix
    constant: Scalar = 0
    equality: bool = False  # the form is zero, so its multiplier may have either sign


class Term(NamedTuple):
    """(weight + rate x rho2) times T'PT for a matrix unknown P, or times a scalar and a form."""

    unknown: str
    matrix: Matrix  # T, or the form
    weight: Scalar = 1
    rate: Scalar = 0


class Use(NamedTuple):
    """A fact whose multiplier is (weight + rate x rho2) times a scalar unknown."""

    unknown: str
    fact: Fact
    weight: Scalar = 1
    rate: Scalar = 0


class Evaluation(NamedTuple):
    """A condition at given values of the unknowns. It holds if `remainder` is semidefinite and
    no inequality has a negative multiplier."""

    remainder: Matrix  # zero in the slots of the function values
    multipliers: list[tuple[Fact, Scalar]]


@dataclass(frozen=True)
class Condition:
    name: str
    statement: str  # what the condition proves, such as "V[k+1] <= rho2 V[k]"
    basis: Basis
    terms: list[Term]
    uses: list[Use] = field(default_factory=list)
    bounds: list[Fact] = field(default_factory=list)  # one for each function value, in order

    def cancel_values(self, form: Matrix) -> tuple[Matrix, list[Scalar]]:
        """Subtract the multiples of `bounds` that clear the function values out of a form."""
        multipliers = []
        for slot, bound in enumerate(self.bounds, start=len(self.basis.signals)):
            multipliers.append(form[slot, slot] / bound.form[slot, slot])
            form = plus_multiple(form, -multipliers[-1], bound.form)
        return form, multipliers

    def total(self, values: Values, rho2: Scalar) -> Matrix:
        """The sum of the terms: the form that the condition proves nonnegative."""
        total = self.basis.zero()
        for unknown, M, weight, rate in self.terms:
            value = values[unknown]
            form = M.transpose() * value * M if hasattr(value, "tolist") else value * M
            total = plus_multiple(total, weight + rate * rho2, form)
        return total

    def evaluate(self, values: Values, rho2: Scalar) -> Evaluation:
        remainder = self.total(values, rho2)
        multipliers = []
        for unknown, fact, weight, rate in self.uses:
            multipliers.append((fact, (weight + rate * rho2) * values[unknown]))
            remainder = remainder - multipliers[-1][1] * fact.form
        remainder, cancelling = self.cancel_values(remainder)
        return Evaluation(remainder, [*multipliers, *zip(self.bounds, cancelling, strict=True)])


class Part(NamedTuple):
    """One summand of the Lyapunov function, for display: an unknown and what it multiplies."""

    unknown: str
    signals: tuple[str, ...]  # a matrix unknown acts on these; a scalar multiplies the only one


@dataclass(frozen=True)
class Lmi:
    """Conditions that together prove

        measure[k] <= V[k]   and   V[k+1] <= rho2 V[k] + drift,

    provided the unknown `unit` equals 1. The drift is the sum of multiplier x constant over the
    facts used. Every condition is homogeneous, so a solution with a positive unit can be scaled.
    """

    conditions: list[Condition]  # the first is the decrease of V
    matrices: dict[str, int]  # the symmetric matrix unknowns, with their sizes
    unit: str
    lyapunov: list[Part]

    @property
    def scalars(self) -> list[str]:
        """The scalar unknowns, in order of appearance."""
        names = (item[0] for c in self.conditions for item in (*c.terms, *c.uses))
        return [name for name in dict.fromkeys(names) if name not in self.matrices]
