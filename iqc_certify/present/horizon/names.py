"""A distinct name for each vector and scalar of a run, fit to stand in a formula."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from iqc_certify.core.horizon.method import Horizon
from iqc_certify.core.horizon.quantity import Quantity
from iqc_certify.core.horizon.transcript import WORST, Finite, Transcript, Visit
from iqc_certify.core.system import quoted

MEASURE = "measure"
_PLAIN = re.compile(r"[^\W\d]\w*(?:\(\w+\))?(?:\[\w+\]|\*)?")  # x, x[3], mean(x)[3], x*
_APPLIED = re.compile(r"([^\W\d]\w*'?)\((.+)\)")  # f'(x), error(x)


class Names:
    """A method's states go by their own names. Any label that is no formula is quoted."""

    def __init__(
        self, run: Transcript, states: Sequence[str], numbers: Mapping[int, Sequence[int]]
    ) -> None:
        """`numbers` has the vectors of the states at each step. A written run has no states."""
        self.run, self.is_method = run, bool(states)
        self.literal: set[str] = set()  # the quoted parts, which a document must not interpret
        self.has_repeats = False
        self._taken = Counter([MEASURE])
        self._answers = Counter((visit.oracle, visit.y) for visit in run.visits)

        named: dict[int, str] = {}
        for k, vectors in numbers.items():
            for state, number in zip(states, vectors, strict=True):
                named.setdefault(number, self._quoted(state) + self.timed(f"[{k}]"))
        named.pop(0, None)
        self.vectors = ["0", *[""] * (len(run.vectors) - 1)]
        for number, name in named.items():
            self.vectors[number] = self._distinct(name)
        answers = {u: call.visit for u, call in run.calls.items()}
        if self.is_method:
            answers |= {visit.u: visit for visit in run.visits if visit.role == "solution"}
        points = {visit.y for visit in run.visits}
        for number, line in enumerate(run.vectors):
            if not self.vectors[number] and (number in points or number not in answers):
                self.vectors[number] = self._distinct(self._formula(line.label))
        for number, visit in answers.items():  # named after their points
            if not self.vectors[number]:
                self.vectors[number] = self._distinct(self.answer(visit.oracle, self.point(visit)))

        values = {visit.value: visit for visit in reversed(run.visits)}
        self.scalars = [MEASURE] * len(run.scalars)
        for number in range(WORST + 1, len(run.scalars)):
            if number in values:
                visit = values[number]
                name = f"{visit.oracle}({self.point(visit)})"
            else:
                name = self._formula(run.scalars[number])
            self.scalars[number] = self._distinct(name)

    @staticmethod
    def of(problem: Finite) -> "Names":
        if isinstance(problem, Horizon):
            return Names(problem.transcript, problem.states, problem.expansion.states)
        return Names(problem.transcript, (), {})

    def timed(self, label: str) -> str:
        """With its steps as the reader counts them."""
        return label

    def answer(self, oracle: str, point: str) -> str:
        prime = "'" if self.run.assumptions[oracle].is_function else ""
        return f"{oracle}{prime}({point})"

    def point(self, visit: Visit) -> str:
        is_origin = self.is_method and visit.role == "solution" and not visit.y
        return "x*" if is_origin else self.vectors[visit.y]

    def visit(self, visit: Visit) -> str:
        """Its point; and its answer too, if the oracle gives several there."""
        if self._answers[visit.oracle, visit.y] == 1:
            return self.point(visit)
        return f"({self.point(visit)}; {self.vectors[visit.u]})"

    def _quoted(self, name: str) -> str:
        if (text := quoted(name)) != name:
            self.literal.add(text)
        return text

    def _formula(self, label: str) -> str:
        if _PLAIN.fullmatch(label):
            return self.timed(label)
        if applied := _APPLIED.fullmatch(label):
            return f"{applied[1]}({self._formula(applied[2])})"
        return self._quoted(label)

    def _distinct(self, name: str) -> str:
        self._taken[name] += 1
        if self._taken[name] == 1:
            return name
        self.has_repeats = True
        return f"{name}#{self._taken[name]}"


def quantity_text(horizon: Horizon, quantity: Quantity, time: str) -> str:
    """A start or a measure, as a formula in the states at this time."""
    total = " + ".join(horizon.assumptions)
    objective = total if len(horizon.assumptions) == 1 else f"({total})"
    return quantity.text(horizon.states, horizon.rest, time, objective)
