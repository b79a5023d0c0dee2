"""Sparse linear equations, solved exactly by changing a few well-chosen unknowns."""

from collections import defaultdict
from collections.abc import Sequence

from flint import fmpq

from iqc_certify.core.exact import ZERO
from iqc_certify.sdp.sparse.program import Linear

# Of the best in its row. Among such pivots, one is taken that disturbs few other equations, and no
# earlier one if possible: a late error could swamp the tiny unknowns early in a chain.
GOOD_PIVOT = 1e-3


class Elimination:
    def __init__(self, equations: Sequence[Linear], room: Sequence[float]) -> None:
        """`room` says how far each unknown may move. One with none is changed as a last resort."""
        rows = [dict(equation) for equation in equations]
        occurs: dict[int, set[int]] = defaultdict(set)  # the rows still to come that have each
        for number, row in enumerate(rows):
            for j in row:
                occurs[j].add(number)
        counts = {j: len(own) for j, own in occurs.items()}
        self.independent: list[int] = []  # the equations that the earlier ones do not imply
        self.solved: list[tuple[int, Linear]] = []  # each pivot, with its reduced equation
        for number, row in enumerate(rows):
            if not row:
                continue
            effect = {j: abs(float(coefficient)) * room[j] for j, coefficient in row.items()}
            enough = GOOD_PIVOT * max(effect.values())
            good = (j for j in row if effect[j] >= enough)
            pivot = min(good, key=lambda j: (counts[j], counts[j] - len(occurs[j]), -effect[j]))
            for j in row:
                occurs[j].discard(number)
            for later in list(occurs[pivot]):
                other = rows[later]
                factor = other[pivot] / row[pivot]
                for j, coefficient in row.items():
                    if entry := other.get(j, ZERO) - factor * coefficient:
                        other[j] = entry
                        occurs[j].add(later)
                    else:
                        del other[j]
                        occurs[j].discard(later)
            self.independent.append(number)
            self.solved.append((pivot, row))

    def restore(self, x: list[fmpq]) -> list[fmpq]:
        """Change the pivots of x so that every equation holds."""
        for pivot, row in reversed(self.solved):
            x[pivot] -= sum((c * x[j] for j, c in row.items()), start=ZERO) / row[pivot]
        return x
