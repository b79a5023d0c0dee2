"""What a question about N steps asks, and how that reads: of a method and a program alike."""

from collections.abc import Sequence

from flint import fmpq_mat

from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.horizon.quantity import Quantity
from iqc_certify.core.horizon.transcript import Finite


class Measured(Finite):
    count: int
    assumptions: dict[str, Assumption]
    measure: Quantity
    iterate: str

    @property
    def is_random(self) -> bool:
        raise NotImplementedError

    @property
    def read_at(self) -> tuple[Sequence[str], fmpq_mat]:
        """The names on which a quantity has its weights, and where each of them rests."""
        raise NotImplementedError

    @property
    def classes(self) -> list[Assumption]:
        """Of the terms of the objective."""
        return list(self.assumptions.values())

    @property
    def has_convex_measure(self) -> bool:
        kinds = self.classes if self.measure.values or self.measure.gap else ()
        return self.measure.is_convex and all(kind.is_convex for kind in kinds)

    def text(self, quantity: Quantity, time: str) -> str:
        names = " + ".join(self.assumptions)
        objective = names if len(self.assumptions) == 1 else f"({names})"
        is_function = all(kind.is_function for kind in self.assumptions.values())
        return quantity.text(*self.read_at, time, objective, "'" if is_function else "")

    def measured(self, time: str) -> str:
        text = self.text(self.measure, time)
        return f"E[{text}]" if self.is_random else text

    def measure_text(self) -> str:
        if self.iterate == "average":
            text = self.measured("mean")
            return f"{text}, where [mean] is the average over k = 1, ..., {self.count}"
        if self.iterate == "best":
            text = self.measured("k")
            return f"the least over k = 0, ..., {self.count} of {text}"
        return self.measured(str(self.count))
