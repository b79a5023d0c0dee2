"""What every worst case has, of a rate or after N steps: functions, and a start."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from iqc_certify.base.errors import InputError
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.search.lower.response import Numbers
from iqc_certify.studies.interpolants import Interpolant

Stored = TypeVar("Stored", Certificate, BoundCertificate)


@dataclass(frozen=True, repr=False)
class Case(Generic[Stored]):
    """These are floating-point copies; `certificate` holds the exact witness."""

    certificate: Stored
    functions: dict[str, Interpolant]  # by oracle name
    start: dict[str, Numbers]  # by state name

    @property
    def witness(self) -> Any:
        return self.certificate.witness

    @property
    def description(self) -> str:
        return self.witness.describe(self.certificate.problem)

    def value(self, x: Any) -> float:
        """The objective: the sum of `functions`."""
        return sum(function.value(x) for function in self._terms())

    def grad(self, x: Any) -> Numbers:
        """The objective's gradient."""
        return np.sum([function.grad(x) for function in self._terms()], axis=0)

    def _terms(self) -> list[Interpolant]:
        if not self.functions:
            raise InputError("this run calls no function, so it has no objective")
        return list(self.functions.values())
