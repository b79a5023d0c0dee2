"""The LMIs of one step within an epoch, from the iterate x, with the anchor w. V is P |x|^2.

If the last iterate is the next anchor, P is 1 and E V[k+1] <= rho2 V[k] + drift |w|^2.

If the mean of the T iterates is, then with any convex measure m,

    V[k] - E V[k+1] - P |w|^2/T - m(x) + rho2 m(w)  >=  0.

The epoch starts at x = w, so in the sum over its steps the terms in P leave -V[T] <= 0. Hence
E m(next w) <= the mean of E m(x) <= rho2 m(w).
"""

from dataclasses import replace

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, ZERO, Scalar
from iqc_certify.core.forms import NOTHING, Column, Vector, constant, signal, square
from iqc_certify.core.kernel import Fact, FactName
from iqc_certify.core.lmi.conditions import UNIT, Condition, Lmi, Part, Term, decrease
from iqc_certify.core.lmi.program import REMARK, Builder, Stage
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.surroundings import Epoch
from iqc_certify.core.run import Basis, at


def epoch_lmi(problem: Problem, epoch: Epoch, history: int, with_values: bool) -> Lmi:
    if history:
        raise InputError("epochs need an LMI with V = |x - x*|^2, such as the default")
    stage = Stage(Builder(problem, problem.equilibrium, 0, with_values))
    iterate, anchor = stage.state.values()
    name = stage.run.program.states[0]

    def lyapunov(vector: Vector, weight: Scalar) -> list[Term]:
        return [Term("P", Column(own), weight * by) for by, own in stage.parts([vector], "", False)]

    after = []
    for outcome in stage.run.program.outcomes:
        stage.run.now = stage.start
        after += lyapunov(stage.run.after(outcome, stage.state)[name], outcome.probability)
    parts = [Part("P", (at(name, 0),))]
    if not epoch.averaged:
        facts, matrix_facts = stage.facts()
        rule = FactName("anchor", "(noise)", ())
        facts.append(Fact(rule, "the anchor's unit", constant(ONE) - stage.form(square(anchor))))
        falls = decrease(stage.basis, lyapunov(iterate, ONE), after, facts, matrix_facts)
        return Lmi([falls], {"P": 1}, parts, unit="P", remark=REMARK)

    here, there = (stage.measure_at({state: ONE}) for state in (name, epoch.anchor))
    after += [*lyapunov(iterate, -ONE), *lyapunov(anchor, ONE / epoch.steps), Term(UNIT, here)]
    falls = decrease(stage.basis, [Term(UNIT, there)], after, *stage.facts())
    meaning = "V[k+1] <= V[k] - V[0]/T - measure[k] + rho2 measure[0]"
    left = "V[k] - E(V[k+1]) - V[0]/T - measure[k] + rho2 measure[0]"
    square_of_x = [Term("P", Column([signal(0)])), Term(UNIT, NOTHING, ZERO)]
    sign = Condition("positivity", "V[k] >= 0", Basis(parts[0].signals), square_of_x, [], [])
    conditions = [replace(falls, meaning=meaning, left=left), replace(sign, left="V[k]")]
    return Lmi(conditions, {"P": 1}, parts, remark=REMARK)
