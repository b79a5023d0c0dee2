"""The search for a rate per period. A floor takes a proof from each step of the period."""

from dataclasses import replace

from iqc_certify.core.statements import RatePerPeriod
from iqc_certify.search.upper.bounds import Bound
from iqc_certify.search.upper.selection import RateSearch, UpperBound


class PeriodSearch(RateSearch):
    def upper_bound(self, bound: Bound) -> UpperBound | None:
        contractions, proof = [bound.contraction], bound.contraction.proof
        if bound.contraction.step.floor is not None:
            options = replace(self.options, lmi=proof.lmi, history=proof.history)
            for start in range(1, self.problem.period):
                problem = RatePerPeriod().problem_of(self.problem, start)
                later = RateSearch(problem, options, self.witness).best().bound
                if later is None:
                    return None
                contractions.append(later.contraction)
        return UpperBound(max(one.step.rho2 for one in contractions), contractions)
