"""The formulas of a run on the page: rounded and cut to a readable length, or else in full."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from iqc_certify.core.exact import Scalar, is_zero, round_significant
from iqc_certify.core.forms import Form
from iqc_certify.core.text import number
from iqc_certify.present.document import Document
from iqc_certify.present.horizon.names import Names
from iqc_certify.present.notation import Notation

DIGITS = 6
LONGEST_NUMBER = 12  # in characters; a longer one is rounded
MAX_TERMS = 40  # of a sum: about ten lines
Item = TypeVar("Item")


class Rounding(Notation):
    """A solver's multipliers are long decimals, which say nothing after a few digits."""

    def number(self, value: Scalar) -> str:
        text = super().number(value)
        if self.longest is None or (len(text) <= self.longest and "~" not in text):
            return text
        self.has_rounded = True
        return f"{'-' if value < 0 else ''}~{number(round_significant(abs(value), DIGITS))}"

    def size(self, value: Scalar) -> Scalar:
        """By which terms are ranked."""
        return abs(value)


class Page:
    def __init__(self, document: Document, names: Names, notation: Rounding) -> None:
        self.document, self.names, self.notation = document, names, notation
        self.run, self.exact = names.run, notation.longest is None
        document.names |= names.literal

    def write_ends(
        self,
        items: Sequence[Item],
        write: Callable[[Item], None],
        what: str,
        first: int,
        last: int,
    ) -> None:
        """Write the first and the last items, and say how many of `what` lie between."""
        hidden = len(items) - first - last
        if self.exact or hidden < 2:
            first, last = len(items), 0
        for item in items[:first]:
            write(item)
        if first < len(items):
            self.document.say(
                "({count} {what} are left out here. An exact explanation has them all.)",
                count=hidden,
                what=what,
            )
        for item in items[len(items) - last :]:
            write(item)

    def sum(self, terms: Iterable[tuple[Scalar, str]]) -> str:
        """Of a long one, the terms with the largest coefficients."""
        present = [term for term in terms if not is_zero(term[0])]
        if self.exact or len(present) <= MAX_TERMS:
            return self.notation.sum(present)
        sizes = [self.notation.size(coefficient) for coefficient, _ in present]
        largest = sorted(range(len(present)), key=lambda i: -sizes[i])[:MAX_TERMS]
        shown = self.notation.sum(present[i] for i in sorted(largest))
        return f"{shown} + ({len(present) - MAX_TERMS} more terms)"

    def form(self, form: Form) -> str:
        """Its scalars, its inner products and its constant."""
        vectors = self.names.vectors
        terms = [(weight, self.names.scalars[i]) for i, weight in sorted(form.values.items())]
        for (_, i, j), entry in sorted(form.gram.items()):
            a, b = vectors[i], vectors[j]
            terms.append((entry, f"|{a}|^2") if i == j else (2 * entry, f"<{a}, {b}>"))
        return self.sum([*terms, (form.constant, "")])

    def write_definition(self, vector: int) -> None:
        names, terms = self.names.vectors, self.run.vectors[vector].terms or ()
        self.document.formula(f"{names[vector]} = {self.sum((w, names[i]) for i, w in terms)}")

    def write_matrix(
        self, name: str, rows: Sequence[Sequence[Item]], text: Callable[[Item], str]
    ) -> None:
        """A large one is only said to be."""
        if self.exact or len(rows) ** 2 <= MAX_TERMS:
            self.document.matrix(name, [list(map(text, line)) for line in rows])
        else:
            template = "${name}$ has {size} rows. An exact explanation shows them."
            self.document.say(template, name=name, size=len(rows))
