"""Ways to move a whole run that no fact and no measure notices, such as a shift of all points.

Any multiple of such a move can be added to a run, so every proof's remainder annihilates it. They
are found exactly, whatever the method's coefficients are.
"""

from collections.abc import Iterator

from flint import fmpq

from iqc_certify.core.classes.functions import Curved
from iqc_certify.core.exact import ONE, ZERO
from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.transcript import Transcript
from iqc_certify.sdp.sparse.elimination import Elimination
from iqc_certify.sdp.sparse.program import Linear

MAX_MOVES = 100


def _rows_of(form: Form) -> list[Linear]:
    rows: dict[int, Linear] = {}
    for (_, i, j), entry in form.gram.items():
        if entry:
            rows.setdefault(i, {})[j] = rows.setdefault(j, {})[i] = entry
    return list(rows.values())


def _equations(run: Transcript) -> Iterator[Linear]:
    """On how far each vector moves. All the points of an oracle move alike.

    So do the vectors that it returns, unless it is a function with kinks.
    """
    for number, (_, terms) in enumerate(run.vectors):
        if terms is not None:
            yield {number: -ONE, **{i: weight for i, weight in terms if weight}}
    before: dict[str, tuple[int, int]] = {}
    for oracle, y, u, *_ in run.visits:
        kind, (y_before, u_before) = run.assumptions[oracle], before.get(oracle, (y, u))
        may_jump = isinstance(kind, Curved) and not (kind.is_smooth or kind.minds_origin)
        if y != y_before:
            yield {y: ONE, y_before: -ONE}
        if u != u_before and not may_jump:
            yield {u: ONE, u_before: -ONE}
        if kind.largest_value() is not None:
            yield {u: ONE}
        before[oracle] = y, u
    for form in run.forms():
        yield from _rows_of(form)


def unnoticed_moves(run: Transcript) -> list[list[fmpq]]:
    """For each, how far every vector moves."""
    count = len(run.vectors)
    elimination = Elimination(list(_equations(run)), [1.0] * count)
    pivots = {pivot for pivot, _ in elimination.solved}
    free = [number for number in range(count) if number not in pivots][:MAX_MOVES]
    return [
        elimination.restore([ONE if i == number else ZERO for i in range(count)]) for number in free
    ]
