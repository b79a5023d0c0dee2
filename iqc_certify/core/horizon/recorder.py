"""Writes a transcript, a line at a time."""

from collections.abc import Iterable, Sequence

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ONE, ZERO, is_zero
from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.transcript import (
    MAX_VECTORS,
    Condition,
    Line,
    MatrixCondition,
    Transcript,
    Visit,
)


class Recorder:
    """A combination that is written twice is one vector."""

    def __init__(self, assumptions: dict[str, Assumption]) -> None:
        self.assumptions = assumptions
        self.vectors = [Line("0", ())]
        self.scalars = ["worst"]
        self.visits: list[Visit] = []
        self.conditions: list[Condition] = []
        self.matrices: list[MatrixCondition] = []
        self.draws: list[tuple[int, ...]] = []
        self._combinations: dict[tuple[int, ...], list[int]] = {}  # by the vectors that they use
        self._implied: dict[tuple[str, int], Visit] = {}  # by `inside`
        self._visits_at: dict[tuple[str, int], list[Visit]] = {}

    def _add(self, line: Line) -> int:
        if len(self.vectors) >= MAX_VECTORS:
            raise InputError(f"a run is limited to {MAX_VECTORS} vectors")
        self.vectors.append(line)
        return len(self.vectors) - 1

    def free(self, label: str) -> int:
        return self._add(Line(label, None))

    def scalar(self, label: str) -> int:
        self.scalars.append(label)
        return len(self.scalars) - 1

    def combine(self, parts: Iterable[tuple[int, fmpq]], label: str) -> int:
        weights: dict[int, fmpq] = {}
        for number, weight in parts:
            if number and not is_zero(weight):
                weights[number] = weights[number] + weight if number in weights else weight
        terms = tuple(
            (number, weights[number]) for number in sorted(weights) if not is_zero(weights[number])
        )
        if not terms or (len(terms) == 1 and is_zero(terms[0][1] - 1)):
            return terms[0][0] if terms else 0
        alike = self._combinations.setdefault(tuple(number for number, _ in terms), [])
        for number in alike:
            pairs = zip(self.vectors[number].terms or (), terms, strict=True)
            if all(is_zero(old - new) for (_, old), (_, new) in pairs):
                return number
        alike.append(self._add(Line(label, terms)))
        return alike[-1]

    def visit(self, oracle: str, y: int, u: int, role: str = "call") -> Visit:
        """Say that the oracle can return u at y. A function has one value at one point."""
        kind, earlier = self.assumptions[oracle], self._visits_at.setdefault((oracle, y), [])
        value = None
        if kind.is_function and not (kind.is_zero_on_domain and role != "probe"):
            is_level = role == "solution" and not kind.minds_origin and not y
            if earlier:
                value = earlier[0].value
            elif not is_level:  # otherwise f(x*) is the level from which values are measured
                value = self.scalar(f"{oracle}({self.vectors[y].label})")
        earlier.append(Visit(oracle, y, u, value, role))
        self.visits.append(earlier[-1])
        return earlier[-1]

    def _returned(self, oracle: str, at: str) -> int:
        is_function = self.assumptions[oracle].is_function
        return self.free(f"{oracle}'({at})" if is_function else f"{oracle}({at})")

    def explicit(self, oracle: str, y: int) -> Visit:
        """A call. A set-valued oracle may answer differently each time."""
        kind, earlier = self.assumptions[oracle], self._visits_at.get((oracle, y))
        if earlier and kind.is_single_valued:
            return earlier[0]
        return self.visit(oracle, y, self._returned(oracle, self.vectors[y].label))

    def implicit(
        self, oracle: str, parts: Sequence[tuple[int, fmpq]], step: fmpq, label: str
    ) -> Visit:
        """A proximal step from this combination."""
        u = self._returned(oracle, label)
        return self.visit(oracle, self.combine([*parts, (u, -step)], label), u)

    def is_inside(self, oracle: str, y: int) -> bool:
        """Whether the oracle is an indicator, and y a convex combination of points of its set.

        It can then return 0 at y.
        """
        weights, total = {y: ONE}, ZERO
        while weights and self.assumptions[oracle].is_zero_on_domain:
            weight = weights.pop(number := max(weights))
            terms = self.vectors[number].terms
            if not weight:
                continue
            if weight > 0 and any(
                v.role != "probe" for v in self._visits_at.get((oracle, number), ())
            ):
                total += weight
            elif terms is None:
                return False
            else:
                for earlier, factor in terms:
                    weights[earlier] = weights.get(earlier, ZERO) + weight * factor
        return total == 1

    def inside(self, oracle: str, y: int) -> Visit:
        """Say that y is in an indicator's set. Zero is a normal there, but no step found it."""
        return self._implied.setdefault((oracle, y), self.visit(oracle, y, 0))

    def found(self, oracle: str, y: int, only_value: bool) -> Visit:
        """The first visit at y that tells what is asked; it is made if there is none."""
        for visit in self._visits_at.get((oracle, y), ()):
            if only_value or not (visit.role == "probe" or visit is self._implied.get((oracle, y))):
                return visit
        if only_value and self.is_inside(oracle, y):
            return self.inside(oracle, y)
        if only_value and not self.assumptions[oracle].is_single_valued:
            return self.visit(oracle, y, self._returned(oracle, self.vectors[y].label), "probe")
        return self.explicit(oracle, y)

    def transcript(self, measures: Iterable[Form]) -> Transcript:
        lists = (self.vectors, self.scalars, self.visits, self.conditions, self.matrices, measures)
        draws = tuple(self.draws)
        return Transcript(dict(self.assumptions), *map(tuple, lists), draws)  # type: ignore[arg-type, call-arg]
