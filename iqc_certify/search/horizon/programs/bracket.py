"""From the question about a program to a checked result: an example, and then longer histories."""

from collections.abc import Iterator

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import doing
from iqc_certify.core.exact import LARGEST_FLOAT, rational
from iqc_certify.core.horizon.checker import BoundClaim, CheckedExample, ProvedBound, conclude
from iqc_certify.core.horizon.programs.chain import MAX_HISTORY, LinkChain
from iqc_certify.core.horizon.programs.run import ProgramRun
from iqc_certify.search.horizon.programs.lower import worst_example
from iqc_certify.search.horizon.programs.upper import LinkSearch

# The `_work` up to which a longer history is tried, and that of any search. A second does 10^5.
QUICK, MAX_WORK = 2 * 10**5, 3 * 10**7
NOTICEABLE = 10  # times the tolerance: a narrower bracket needs no remark


class ProgramBracket:
    def __init__(self, question: ProgramRun, tolerance: float) -> None:
        self.question, self.tolerance = question, tolerance
        self.upper: ProvedBound | None = None
        self.lower: CheckedExample | None = None
        self.history = 0  # of that proof
        self.has_more = False  # whether a longer history was left untried

    def narrow(self, tight: bool) -> None:
        first = LinkChain(self.question, 1)
        if _work(first) > MAX_WORK:
            raise InputError("this method has too many inequalities for so many steps")
        self.lower = worst_example(self.question)
        lower = max(float(min(self.lower.attained.lower, LARGEST_FLOAT)), 0) if self.lower else 0
        for chain in self._chains(first, tight):
            doing(f"seeking a proof with the history {chain.history}")
            found = LinkSearch(chain, lower, self.tolerance).search()
            if found is not None:
                gain = 1 if self.upper is None else float(self.upper.bound - found.bound)
                if gain > 0:
                    self.upper, self.history = found, chain.history
                is_little = chain is not first and gain <= self.tolerance * abs(float(found.bound))
                if self._is_closed(self.tolerance) or (is_little and not tight):
                    return

    def _chains(self, chain: LinkChain, tight: bool) -> Iterator[LinkChain]:
        """Each has more inequalities than the last, and is not too large."""
        yield chain
        for history in range(chain.history + 1, MAX_HISTORY + 1):
            if not tight and _work(chain) > QUICK:
                self.has_more = True
                return
            try:
                last, chain = chain, LinkChain(self.question, history)
            except InputError:  # the method has no such history
                return
            if _work(chain) > (MAX_WORK if tight else QUICK):
                self.has_more = _work(chain) <= MAX_WORK
                return
            if _work(chain) > _work(last):
                yield chain

    def claim(self) -> BoundClaim | None:
        if self.upper is None and self.lower is None:
            return None
        return conclude(self.question, self.upper, self.lower)

    def _is_closed(self, tolerance: float) -> bool:
        claim = self.claim()
        return claim is not None and claim.width is not None and claim.width <= rational(tolerance)

    @property
    def source(self) -> str | None:
        if self.upper is None:
            return None
        return f"a Lyapunov function for each step, with the history {self.history}"

    @property
    def advice(self) -> str | None:
        if self._is_closed(NOTICEABLE * self.tolerance):
            return None
        if self.upper is None:
            if self.has_more:
                return "a longer history may give a proof: try tight"
            return "does the start bound everything that the measure depends on?"
        if self.has_more:
            return "the example is quadratic, and a longer history may be lower: try tight"
        return "the example is quadratic, and the worst case may lie anywhere in the bracket"


def _work(chain: LinkChain) -> int:
    """The solver's time grows about as the square of the multipliers in a link."""
    return sum(sum(len(one.weighed) for one in link.conditions) ** 2 for link in chain.links)
