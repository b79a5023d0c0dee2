"""What `tune` returns for a number of steps."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.core.text import number, significant
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.summary import Rows
from iqc_certify.studies.tuning.choice import in_full

LONGEST = 24  # characters, as of any float


@dataclass(frozen=True, repr=False, kw_only=True)
class Design(BoundResult):
    """The bound of the best method found. The bound is proved; that none is better is not."""

    algorithm: Algorithm  # with the tuned values set
    # By name, exactly: a constant, a value for each step, or the rows of the coefficients h.
    values: dict[str, Any]
    initial: BoundResult  # of the method that the search started from
    evaluations: int

    @property
    def tuned(self) -> dict[str, Any]:
        return {name: _floats(value) for name, value in self.values.items()}

    def to_dict(self) -> dict[str, Any]:
        search = {"tuned": self.tuned, "objective": "bound", "evaluations": self.evaluations}
        return super().to_dict() | search | {"initial_bound": self.initial.bound}

    def rows(self) -> Rows:
        lines = [line for name, value in self.values.items() for line in _lines(name, value)]
        found = [("" if i else "best found", line) for i, line in enumerate(lines)]
        rows = super().rows()
        notes = len(rows) - len(self.notes)
        return [*found, *rows[:notes], ("before", self._before()), *rows[notes:]]

    def _before(self) -> str:
        if (bound := self.initial.exact_bound) is None:
            return f"{self.initial.status}, for the method that the search started from"
        return f"{significant(bound, upper=True)}, for the method that the search started from"


def _floats(value: Any) -> Any:
    return float(value) if isinstance(value, fmpq) else list(map(_floats, value))


def _lines(name: str, value: Any) -> list[str]:
    if isinstance(value, fmpq):
        return [f"{name} = {_text(value)}"]
    if isinstance(value[0], fmpq):
        return [f"{name} = {', '.join(map(_text, value))}"]
    return [line for k, row in enumerate(value) for line in _lines(f"{name}[{k}]", row)]


def _text(value: fmpq) -> str:
    """In full, but for an irrational value that the search left as it was given."""
    return text if len(text := in_full(value)) <= LONGEST else number(value)
