"""What `bound` returns, as plain data. Every bound in it has passed the exact checker."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.base.progress import INTERRUPTED
from iqc_certify.core.exact import outward, round_significant
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.horizon.example import Example
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.core.text import number, significant
from iqc_certify.present.summary import Rows, aligned, html_table, titled
from iqc_certify.spec.horizon.posing import PosedBound

LONGEST = 160  # characters of a measure in the summary; the certificate has all of it


@dataclass(frozen=True, repr=False)
class BoundResult:
    """bound_lower <= the worst case <= bound. Floats are rounded outward."""

    posed: PosedBound
    claim: BoundClaim | None
    source: str | None  # the inequalities that the proof uses
    advice: str | None  # why the bracket is open, and what to try
    interrupted: bool = False  # whether Ctrl-C ended the search

    @property
    def problem(self) -> Finite:
        return self.posed.problem

    @property
    def certificate(self) -> BoundCertificate | None:
        """None if neither a proof nor an example was found."""
        return None if self.claim is None else self.claim.certificate

    @property
    def witness(self) -> Example | None:
        return None if self.certificate is None else self.certificate.witness

    @property
    def status(self) -> str:
        """One of "proved", "unbounded" and "undecided"."""
        return "undecided" if self.claim is None else self.claim.status

    @property
    def succeeded(self) -> bool:
        return self.status == "proved"

    @property
    def exact_bound(self) -> fmpq | None:
        return None if self.claim is None else self.claim.bound

    @property
    def bound(self) -> float | None:
        return outward(self.exact_bound, upper=True)

    @property
    def bound_lower(self) -> float | None:
        return None if self.claim is None else self.claim.to_dict()["bound_lower"]

    @property
    def width(self) -> float | None:
        """(bound - bound_lower) / bound."""
        return None if self.claim is None else outward(self.claim.width, upper=True)

    @property
    def reference(self) -> float | None:
        """A closed form from the literature, for comparison only."""
        reference = self.posed.reference
        return None if reference is None or abs(reference) > 10**300 else float(reference)

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.posed.parameters.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.posed.notes

    @property
    def message(self) -> str:
        reasons = {
            "proved": "checked in exact arithmetic",
            "unbounded": "the example can be enlarged without limit",
            "undecided": "no bound was proved, nor that there is none",
        }
        advice = INTERRUPTED if self.interrupted else self.advice
        return reasons[self.status] + ("" if advice is None else f"; {advice}")

    def save(self, path: PathLike) -> None:
        if self.certificate is None:
            raise InputError("there is no certificate to save: no proof and no example was found")
        self.certificate.save(path)

    def to_dict(self) -> dict[str, Any]:
        names = ("status", "bound", "bound_lower", "width", "reference", "parameters", "message")
        example = self.witness and self.witness.describe(self.problem)
        texts = {"measure": self.problem.measure_text(), "example": example}
        remarks = {"notes": list(self.notes), "interrupted": self.interrupted}
        return {name: getattr(self, name) for name in names} | texts | remarks

    def heading(self) -> str:
        return titled(self.posed.name, self.posed.parameters)

    def rows(self) -> Rows:
        claim, problem, measure = self.claim, self.problem, self.problem.measure_text()
        rows = [("status", f"{self.status}: {self.message}")]
        if claim is not None and claim.bound is not None:
            quantity = measure if len(measure) <= LONGEST else "the measure"
            runs = "every run with the start and the assumptions below"
            runs = runs if problem.premises() else "every run as written"
            most = significant(claim.bound, upper=True)
            rows.append(("claim", f"In any dimension, on {runs}, {quantity} is at most {most}."))
        rows.append(("measure", measure if len(measure) <= LONGEST else measure[:LONGEST] + "..."))
        rows += problem.premises()
        if claim is not None and claim.bound is not None:
            rows.append(("bound", f"{significant(claim.bound, upper=True)}, from {self.source}"))
        if claim is not None and claim.bound_lower is not None and self.witness is not None:
            lower = significant(claim.bound_lower, upper=False)
            rows.append(("example", f"{lower}, on {self.witness.describe(problem)}"))
        if claim is not None and claim.width is not None:
            rows.append(("bracket", _shortfall(claim.width)))
        if (reference := self.posed.reference) is not None:
            shown = number(round_significant(reference, 7))
            rows.append(("reference", f"{shown}, {self.posed.reference_label}"))
        return [*rows, *(("note", note) for note in self.notes)]

    def __repr__(self) -> str:
        return "\n".join([self.heading(), *aligned(self.rows())])

    def _repr_html_(self) -> str:
        return html_table(self.heading(), self.rows())


def _shortfall(width: fmpq) -> str:
    """From the difference of the bound and the example, relative to the bound."""
    if 1 < 2 * width < 2:
        ratio = significant(1 / (1 - width), upper=True, digits=3)
        return f"the bound is at most {ratio} times the example"
    return f"the example falls short by {significant(width, upper=True, digits=2)} of the bound"
