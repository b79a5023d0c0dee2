"""The two conditions that make V a Lyapunov function. Every family is assembled from them."""

from iqc_certify.core.exact import Matrix
from iqc_certify.core.lmi.forms import Basis, Condition, Fact, Term, Use
from iqc_certify.core.run import split_bounds

UNIT = "unit"


def decrease(basis: Basis, now: list[Term], after: list[Term], facts: list[Fact]) -> Condition:
    """rho2 V[k] - V[k+1] is a combination of the facts plus a sum of squares."""
    terms = [Term(unknown, M, 0, weight) for unknown, M, weight, _ in now]
    terms += [Term(unknown, M, -weight) for unknown, M, weight, _ in after]
    free, bounds = split_bounds(basis, facts)
    uses = [Use(fact.name, fact) for fact in free]
    return Condition("decrease", "V[k+1] <= rho2 V[k]", basis, terms, uses, bounds)


def positivity(basis: Basis, now: list[Term], measure: Matrix, facts: list[Fact]) -> Condition:
    """V[k] - measure[k] is a combination of the facts plus a sum of squares."""
    free, bounds = split_bounds(basis, [fact for fact in facts if fact.constant == 0])
    uses = [Use(f"positivity: {fact.name}", fact) for fact in free]
    terms = [*now, Term(UNIT, measure, -1)]
    return Condition("positivity", "V[k] >= measure[k]", basis, terms, uses, bounds)
