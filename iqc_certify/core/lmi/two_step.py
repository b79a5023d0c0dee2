"""The LMI of a program whose V looks one step ahead, though that step is random.

    V[k] = V0(state[k]) + E V1(state[k+1]),

where each of the two is a program's V with history 1. The decrease then spans two steps, and has
the inequalities between their points. Where an adversary makes errors, the expectation is along its
strategy: the induction needs no more than E V[k+1] <= rho2 E V[k].
"""

from collections.abc import Mapping
from dataclasses import replace

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, Scalar
from iqc_certify.core.forms import Vector
from iqc_certify.core.lmi.conditions import Lmi, Term, decrease, positivity
from iqc_certify.core.lmi.probes import Probing
from iqc_certify.core.lmi.program import Stage
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.unrolling import Moment

MAX_OUTCOMES = 4  # the decrease has the square of this many
REMARK = (
    "Below, $V[k]$ is the sum of two functions: the one for step 0, taken at $k$, and the "
    "expectation of the one for step 1, taken at $k + 1$."
)
Successor = tuple[Scalar, Mapping[str, Vector], Moment]


class TwoStep(Probing):
    def __init__(self, problem: Problem) -> None:
        program = problem.equilibrium.program
        if program.tables or program.epoch or program.mode_count > 1 or program.transitions:
            raise InputError("the two-step LMI is for a method without tables, epochs or modes")
        if program.is_determined:
            raise InputError("with no draws, coins or errors, history 2 is the two-step LMI")
        if len(program.outcomes) > MAX_OUTCOMES:
            raise InputError(f"the two-step LMI is limited to {MAX_OUTCOMES} outcomes of the coins")
        super().__init__(problem, 1)

    def lmi(self) -> Lmi:
        stage = Stage(self)
        known = stage.known(stage.state, ())
        self.shapes = {(k,): self._shape(stage, known, f"at step {k}") for k in (0, 1)}

        stage = Stage(self)
        now, successors = self._lyapunov(stage, (ONE, stage.state, stage.start))
        after = [term for one in successors for term in self._lyapunov(stage, one)[0]]
        measure, facts = stage.measure(), stage.facts()
        falls = decrease(stage.basis, now, after, *facts, measure)

        stage = Stage(self)
        now, _ = self._lyapunov(stage, (ONE, stage.state, stage.start))
        measure, facts = stage.measure(), stage.facts()
        lmi = self.of([falls, positivity(stage.basis, now, measure, *facts)])
        return replace(lmi, remark=f"{lmi.remark} {REMARK}".strip())

    def _lyapunov(self, stage: Stage, at: Successor) -> tuple[list[Term], list[Successor]]:
        """V, times the chance of getting there; and the states that follow."""
        chance, state, stage.run.now = at
        terms = stage.terms(self.shapes[0,], stage.known(state, ()), chance)
        successors: list[Successor] = []
        for outcome in self.program.outcomes:
            stage.run.now, weight = at[2], chance * outcome.probability
            following = stage.run.after(outcome, state)
            successors.append((weight, following, stage.run.now))
            terms += stage.terms(self.shapes[1,], stage.known(following, ()), weight)
        return terms, successors
