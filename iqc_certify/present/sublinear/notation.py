"""The certificate's functions of t, and the steps of a window, as a reader has them: in k."""

import re
from dataclasses import dataclass

from flint import fmpq_poly

from iqc_certify.core.exact import ZERO, Scalar
from iqc_certify.core.sublinear.functions import OfT, parts
from iqc_certify.present.horizon.names import Names
from iqc_certify.present.horizon.page import Rounding


def step_text(offset: int) -> str:
    return f"k+{offset}" if offset else "k"


class NamesFromK(Names):
    """The first step of the run is step k."""

    def timed(self, label: str) -> str:
        return re.sub(r"\[(\d+)\]", lambda step: f"[{step_text(int(step[1]))}]", label)


@dataclass
class InK(Rounding):
    """Writes a function of t in powers of the `variable`, which is t + `shift`."""

    shift: int = 0
    variable: str = "k"

    def number(self, value: Scalar) -> str:
        if not isinstance(value, OfT):
            return super().number(value)
        above, below = (p(fmpq_poly([-self.shift, 1])) for p in parts(value))
        if below == 1:
            return self.polynomial(above)
        top = self.polynomial(above)
        return f"{top if top.lstrip('-').isalnum() else f'({top})'}/({self.polynomial(below)})"

    def term(self, coefficient: Scalar, name: str) -> tuple[bool, str]:
        """The sign of the highest power goes in front."""
        if isinstance(coefficient, OfT) and coefficient.above.leading_coefficient() < 0:
            return True, super().term(-coefficient, name)[1]
        return super().term(coefficient, name)

    def polynomial(self, p: fmpq_poly) -> str:
        powers = ["", self.variable, *(f"{self.variable}^{n}" for n in range(2, p.degree() + 1))]
        return self.sum(reversed(list(zip(p.coeffs(), powers, strict=False))))

    def size(self, value: Scalar) -> Scalar:
        return max(map(abs, parts(value)[0].coeffs()), default=ZERO)
