"""The LMI of an averaged epoch, with a V that changes from step to step.

V[k] bounds what the steps from k on add to the mean of the measure m. It is a function of the
iterate x and the anchor w, as a program's V with history 1 is. For an epoch of T steps,

    rho2 m(w) >= m(w)/T + E V[1]  from x = w,    V[k] >= m(x)/T + E V[k+1],    V[T-1] >= m(x)/T.

So E m(next w) <= the mean of E m(x) <= rho2 m(w), as m is convex.

V has its own unknowns at a few steps, the *knots*, and is affine in k between them. So is the
middle condition, which therefore holds on a piece if it does at the piece's first and last step.
"""

from dataclasses import replace
from itertools import pairwise

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, Scalar
from iqc_certify.core.forms import Form
from iqc_certify.core.lmi.conditions import UNIT, Condition, Lmi, Term, decrease, positivity
from iqc_certify.core.lmi.program import Builder, Stage
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.surroundings import Epoch
from iqc_certify.core.programs.unrolling import Known

KNOTS = (
    "Within an epoch of $T$ steps, $V$ is given at some steps, and is affine in $k$ between them. "
    "So what holds at both ends of such a piece holds at each of its steps. The first identity is "
    "for $k = 0$, where the iterate is the anchor, and the last for $k = T - 1$."
)


class EpochChain(Builder):
    def __init__(self, problem: Problem, epoch: Epoch, pieces: int) -> None:
        super().__init__(problem, problem.equilibrium, 1, with_values=True)
        if epoch.steps == 1:
            raise InputError("an averaged epoch of one step never moves, and has no history")
        self.epoch = epoch
        self.knots = sorted({1 + (epoch.steps - 2) * i // pieces for i in range(pieces + 1)})

    def lmi(self) -> Lmi:
        stage = Stage(self)
        known = stage.known(stage.state, ())
        self.shapes = {(k,): self._shape(stage, known, f"at step {k}") for k in self.knots}
        ends = sorted({k for first, after in pairwise(self.knots) for k in (first, after - 1)})
        lmi = self.of([self._first(), *map(self._step, ends), self._last()])
        return replace(lmi, remark=f"{lmi.remark} {KNOTS}".strip())

    def weights(self, step: int) -> dict[int, Scalar]:
        """Of the knots, in V at this step."""
        if step in self.knots:
            return {step: ONE}
        before, after = next(pair for pair in pairwise(self.knots) if step < pair[1])
        share = ONE * (step - before) / (after - before)
        return {before: 1 - share, after: share}

    def _terms(self, stage: Stage, known: list[Known], step: int, factor: Scalar) -> list[Term]:
        return [
            term
            for knot, weight in self.weights(step).items()
            for term in stage.terms(self.shapes[knot,], known, factor * weight)
        ]

    def _following(self, stage: Stage, step: int) -> list[Term]:
        """m(x)/T + E V[step + 1]."""
        terms = []
        for outcome in self.program.outcomes:
            stage.run.now = stage.start
            known = stage.known(stage.run.after(outcome, stage.state), ())
            terms += self._terms(stage, known, step + 1, outcome.probability)
        return [*terms, Term(UNIT, self._share(stage))]

    def _share(self, stage: Stage) -> Form:
        return stage.measure_at(self.equilibrium.output) * (ONE / self.epoch.steps)

    def _first(self) -> Condition:
        stage = Stage(self)
        stage.state = dict.fromkeys(stage.state, stage.state[self.epoch.anchor])
        allowed = [Term(UNIT, stage.measure_at(self.equilibrium.output))]
        following, facts = self._following(stage, 0), stage.facts()
        falls = decrease(stage.basis, allowed, following, *facts)
        left = "(rho2 - 1/T) measure[k] - E(V[k+1])"
        return replace(falls, meaning="V[1] <= (rho2 - 1/T) measure[0]", left=left)

    def _step(self, step: int) -> Condition:
        stage = Stage(self)
        now = self._terms(stage, stage.known(stage.state, ()), step, -ONE)
        following, facts = self._following(stage, step), stage.facts()
        falls = decrease(stage.basis, [], now + following, *facts, case=f"at step {step}")
        left = "V[k] - E(V[k+1]) - measure[k]/T"
        return replace(falls, meaning="V[k+1] <= V[k] - measure[k]/T", left=left)

    def _last(self) -> Condition:
        stage = Stage(self)
        now = self._terms(stage, stage.known(stage.state, ()), self.knots[-1], ONE)
        share, facts = self._share(stage), stage.facts()
        bound = positivity(stage.basis, now, share, *facts)
        return replace(bound, meaning="V[T-1] >= measure[T-1]/T", left="V[k] - measure[k]/T")
