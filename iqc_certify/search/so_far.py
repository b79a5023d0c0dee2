"""The best rate that a search has checked, should it be interrupted."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.base.progress import Underway
from iqc_certify.core.checker import Slowness, check_witness, conclude
from iqc_certify.core.statements import rate_statement
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.search.result import Result
from iqc_certify.search.upper.bounds import Bound
from iqc_certify.search.upper.selection import Best, RateSearch, UpperBound
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.posing import Posed


class RateSoFar:
    """It is offered bounds and witnesses, and the solver's latest point that is not yet checked."""

    def __init__(self, posed: Posed) -> None:
        self.posed, self.problem = posed, posed.problem
        self.offers: list[Any] = []
        self.unchecked: Any = None

    def underway(self) -> Underway:
        return Underway("seeking a lower bound", self._text, self._take)

    def _take(self, found: Any) -> None:
        if callable(found):
            self.unchecked = found
        else:
            self.offers.append(found)

    def _bounds(self) -> list[Bound]:
        """On the way, a search also proves bounds on other problems, such as one without noise."""
        bounds = (found for found in self.offers if isinstance(found, Bound))
        return [bound for bound in bounds if bound.contraction.problem is self.problem]

    def _text(self) -> str | None:
        gap = max((bound.gap for bound in self._bounds()), default=0)
        if gap <= 0 or not rate_statement(self.problem).is_rate_of_lmi:
            return None
        return f"best rho {math.sqrt(float(1 - gap)):.7g}"

    def result(self) -> Result:
        found = self.unchecked
        while callable(found):
            found = found()
        self.offers.append(found)
        problem, rates = self.problem, search_for(self.problem, self.posed.options)
        best = self._best(rates)
        upper = None if best.bound is None else self._upper(rates, best.bound)
        slowness, claim = self._slowness(), None
        if upper is not None or slowness is not None:
            rho2, contractions, _ = upper or (None, [], None)
            claim = conclude(problem, rate_statement(problem), rho2, contractions, slowness)
        limit = 1.0 if slowness is None else float(1 - slowness.witness.step_rho(problem) ** 2)
        posed = replace(self.posed, again=None)
        return Result(posed, claim, best.search.lmi, math.nan, 0.0, limit, interrupted=True)

    def _best(self, rates: RateSearch) -> Best:
        def on_its_lmi(bound: Bound) -> Best:
            proof = bound.contraction.proof
            return Best(rates.search(proof.lmi, proof.history), bound)

        if not (bounds := self._bounds()):
            return Best(next(rates.searches()))
        if any(bound.drift for bound in bounds):
            return min(map(on_its_lmi, bounds), key=rates.cost)
        return on_its_lmi(max(bounds, key=lambda bound: bound.gap))

    def _upper(self, rates: RateSearch, bound: Bound) -> UpperBound | None:
        """With no further search. A floor for a period would take one from each of its steps."""
        step = bound.contraction.step
        if self.problem.period > 1 and step.floor is not None:
            return None
        rho2 = rates.stated_rho2(step)
        return None if rho2 is None else UpperBound(rho2, [bound.contraction])

    def _slowness(self) -> Slowness[Any] | None:
        """Later witnesses are slower. One that is of a nudged problem may fail its check."""
        for found in reversed(self.offers):
            if isinstance(found, Slowness) and found.problem is self.problem:
                return found
            if isinstance(found, Witness):
                with suppress(InvalidCertificate):
                    return check_witness(self.problem, found)
        return None
