"""In a large LMI the decrease is solved alone: just above the rate of a witness, it nearly always
makes V positive. That halves each solve. With a large P it does far more: the matrix is then all
but free, so the dual has few unknowns."""

from dataclasses import replace

from flint import fmpq

from iqc_certify.core.exact import ZERO
from iqc_certify.core.lmi.conditions import UNIT, Lmi, Term, Unknowns
from iqc_certify.sdp.driver import Driver
from iqc_certify.sdp.pencil import assemble
from iqc_certify.sdp.solvers import Solver

# Rows of P, and multipliers, from either of which this saves more than the second program costs.
LARGE_P, MANY_MULTIPLIERS = 12, 24
SCALE = "scale of V"


def decrease_alone(lmi: Lmi) -> Lmi | None:
    """The LMI without its positivity, if it is large. A multiplier stands in for the unit."""
    is_large = lmi.matrices.get("P", 0) >= LARGE_P or len(lmi.scalars) >= MANY_MULTIPLIERS
    if not is_large or len(lmi.conditions) != 2 or lmi.has_floor:
        return None
    signed = [use.unknown for use in lmi.decrease.uses if not use.fact.is_equality]
    if lmi.positivity is None or not lmi.has_free_unit or not signed:
        return None
    return replace(lmi, conditions=[lmi.decrease], unit=signed[0])


def with_positivity(lmi: Lmi, decreasing: Unknowns, solver: Solver) -> Unknowns | None:
    """All the unknowns, with a multiple of this V. They are not checked."""
    assert lmi.positivity is not None
    V = lmi.positivity.total({**decreasing, UNIT: ZERO}, ZERO)
    positivity = replace(lmi.positivity, terms=[Term(SCALE, V), lmi.positivity.terms[-1]])
    pencil = assemble(Lmi([positivity], {}, []))
    found = Driver(pencil, solver, lambda _, x: pencil.values(x), lambda _: 1.0).attempt(fmpq(1))
    if found is None:
        return None
    scale = found.pop(SCALE)
    return {name: value * scale for name, value in decreasing.items()} | found
