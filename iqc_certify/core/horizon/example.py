"""An example is a realization of a run. Its measure is a lower bound on the worst case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from flint import fmpq

from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.core.records import Record


class Attained(NamedTuple):
    lower: fmpq  # no measure of the example is smaller
    is_ray: bool  # whether the example can be enlarged so that every measure tends to infinity


class Example(Record):
    enlarged: ClassVar[str] = "multiples of the run on"  # what a ray is made of

    def check(self, problem: Finite) -> Attained:
        """Raise `InvalidCertificate` unless it is a realization."""
        raise NotImplementedError

    def describe(self, problem: Finite) -> str:
        """Completes "the method does this badly on ..."."""
        raise NotImplementedError


@dataclass(frozen=True)
class Realized:
    """Values for a run's inner products and scalars: floats, arrays, balls or rationals."""

    product: Callable[[int, int], Any]  # of two vectors
    scalar: Callable[[int], Any]
    lift: Callable[[fmpq], Any]  # makes a rational into such a number

    def without_constant(self, form: Form) -> Any:
        total = self.lift(fmpq(0))
        for (_, i, j), entry in form.gram.items():
            total = total + self.lift(entry if i == j else 2 * entry) * self.product(i, j)
        for number, weight in form.values.items():
            total = total + self.lift(weight) * self.scalar(number)
        return total

    def __call__(self, form: Form) -> Any:
        return self.without_constant(form) + self.lift(form.constant)
