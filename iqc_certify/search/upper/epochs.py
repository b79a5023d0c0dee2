"""The search for a rate per epoch. Its LMI is about one step within an epoch."""

from collections.abc import Iterator
from itertools import islice

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import magnitude, round_up
from iqc_certify.core.statements import RatePerEpoch, Step
from iqc_certify.search.upper.bounds import Bound, LmiSearch
from iqc_certify.search.upper.floors import lowest_cost
from iqc_certify.search.upper.selection import RateSearch

DIGITS = 12  # of the rate per epoch, and of its distance from 1


class EpochSearch(RateSearch):
    def choices(self) -> Iterator[tuple[str, int]]:
        return islice(super().choices(), 1)  # the others have history

    def search(self, family: str, history: int) -> LmiSearch:
        search = super().search(family, history)
        if search.lmi.positivity is not None:
            raise InputError("epochs need an LMI with V = |x - x*|^2, such as the default")
        return search

    def traded(self, search: LmiSearch, fastest: Bound) -> Bound:
        return lowest_cost(search, fastest, self._factor)

    def _factor(self, gap: fmpq, drift: fmpq) -> fmpq:
        factor = RatePerEpoch.factor(self.problem, Step(1 - gap, drift, True))
        return round_up(factor, DIGITS - min(magnitude(factor), magnitude(1 - factor), 0))

    def stated_rho2(self, step: Step) -> fmpq | None:
        return self._factor(1 - step.rho2, step.drift) if step.rho2 < 1 else None
