"""Checked examples after a few numbers of steps: how fast a measure can fall at best."""

import math
from contextlib import suppress

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import LARGEST_FLOAT, ZERO, binary
from iqc_certify.core.horizon.members import can_replay
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.core.sublinear.mapped import MappedRun
from iqc_certify.search.horizon.members import worst_members
from iqc_certify.search.horizon.noisy import noisy_member
from iqc_certify.search.horizon.programs.lower import worst_example
from iqc_certify.search.horizon.trials import Trials
from iqc_certify.spec.horizon.endless import EndlessQuestion

SAMPLES = (20, 40, 60)  # evenly spaced
FLAT = 1e-5  # the accuracy of a peak: shares are shown to three digits


class Examples:
    def __init__(self, question: EndlessQuestion, measure: str) -> None:
        self.question, self.measure, self._found = question, measure, dict[str, list[fmpq]]()

    def of(self, iterate: str) -> list[fmpq]:
        """For each sample, a lower bound on the measure over the size of the start."""
        if iterate not in self._found:
            self._found[iterate] = [self._after(count, iterate) for count in SAMPLES]
        return self._found[iterate]

    def _after(self, count: int, iterate: str) -> fmpq:
        with suppress(InputError):
            problem = self.question.horizon(self.measure, count, iterate)
            if isinstance(problem, MappedRun):
                worst = worst_example(problem)
                return ZERO if worst is None else min(worst.attained.lower, LARGEST_FLOAT)
            if can_replay(problem.transcript):
                trials = Trials(problem)
                found = filter(
                    None, (next(worst_members(trials, flat=FLAT), None), noisy_member(trials))
                )
                lower = max([ZERO, *(example.attained.lower for example in found)])
                return min(lower / problem.size, LARGEST_FLOAT)
        return ZERO

    def slope(self, iterate: str) -> float:
        """The order that they suggest at most. Without examples it is infinite."""
        *_, last = sizes = list(map(float, self.of(iterate)))
        return math.log(max(sizes) / last, SAMPLES[-1] / SAMPLES[0]) if last else math.inf

    def allowed(self, order: int) -> float:
        """An estimate of the largest leading coefficient, by differences of 1/measure."""
        if order >= len(SAMPLES) or not all(self.of("last")):
            return math.inf
        differences = np.diff([1 / float(example) for example in self.of("last")], order)
        return float(differences[-1]) / (math.factorial(order) * SAMPLES[0] ** order)

    def shares(self, claim: DecayClaim) -> dict[int, fmpq]:
        """By k: the share of the bound that an example reaches."""
        decay, problem = claim.certificate.decay, claim.certificate.problem
        # A sum bounds the best iterate too, and leaving out k = 0 only makes that one worse.
        examples = zip(SAMPLES, self.of("best" if decay.is_sum else "last"), strict=True)
        shares = {k: found * decay.inverse(problem.lag)(k) for k, found in examples}
        for k in shares if decay.loss else ():  # in floats, and so rounded down a little
            factor = ((problem.opening.count + 1) / (k + 1)) ** float(decay.loss)
            shares[k] *= binary(factor * (1 - 1e-12))
        return {k: share for k, share in shares.items() if share}
