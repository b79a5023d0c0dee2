"""An LMI that is too large for the solver, with only the pairs of calls that are close in time.

Its proofs are proofs of the whole LMI, in which the other multipliers are zero.
"""

from dataclasses import replace

from iqc_certify.core.kernel import Fact
from iqc_certify.core.lmi.conditions import Lmi
from iqc_certify.sdp.pencil import row_count

NARROW = 3  # calls; a wider band costs much, and gains only where the momentum is large


def banded(lmi: Lmi, max_rows: int, widest: bool) -> Lmi:
    """For history 0, where all calls are in one step. Even the narrow band may be too large."""
    width = NARROW
    while widest and row_count(_within(lmi, width + 1)) <= max_rows < row_count(lmi):
        width += 1
    return _within(lmi, width)


def _within(lmi: Lmi, width: int) -> Lmi:
    def is_near(fact: Fact) -> bool:
        calls = [place.position for place in fact.name.places if place.kind == "call"]
        return not calls or max(calls) - min(calls) <= width

    uses = [use for use in lmi.decrease.uses if is_near(use.fact)]
    return replace(lmi, conditions=[replace(lmi.decrease, uses=uses), *lmi.conditions[1:]])
