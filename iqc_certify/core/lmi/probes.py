"""The LMI of a program, with further points at which it asks the components of a finite sum.

Where each component is asked at its own point, no inequality sees the curvature of their mean f,
which may be all that makes the solution unique. A smooth component has a gradient everywhere, so it
can also be asked at a *probe*: the mean of those points, which all components share.
"""

from collections.abc import Iterator
from dataclasses import replace

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE
from iqc_certify.core.kernel import Fact, MatrixFact
from iqc_certify.core.lmi.conditions import Condition, Lmi
from iqc_certify.core.lmi.program import Builder
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import EACH, WHOLE, Mean, OracleCall
from iqc_certify.core.programs.program import Program
from iqc_certify.core.programs.unrolling import Moment, Unrolling
from iqc_certify.core.text import listed

PROBES = (
    "The proof also asks the components at probes. Each is the mean over $j$ of a point, as it is "
    "expected before any draw of the component that is asked there: {}."
)
CENTRE = "The point $y(centre)$ is the mean over $j$ of the first iterate."


class Probing(Builder):
    """From history 2, V also holds f and the gradients at the mean of the first iterate."""

    def __init__(self, problem: Problem, history: int) -> None:
        super().__init__(problem, problem.equilibrium, history, with_values=True)
        self.names: dict[str, str] = {}  # of the probes, by the label of their point
        program, is_iterate = self.program, self.equilibrium.rest.is_iterate
        if program.sampled is not None and not problem.assumptions[program.sampled].is_smooth:
            raise InputError("this LMI needs smooth components")
        iterates = [s for s in program.states if is_iterate(s) and s not in program.tables]
        is_primal = ("oracle", program.sampled) not in program.dual  # as an iterate is
        self.has_centre = history > 1 and bool(iterates) and is_primal
        if self.has_centre:
            assert program.sampled is not None
            mean = Mean("(centre)", {iterates[0]: ONE})
            whose = WHOLE if program.tables else EACH  # a table's next spread has no products
            self.calls += [mean, OracleCall("centre", {mean.name: ONE}, program.sampled, whose)]

    def facts_of(self, run: Unrolling) -> Iterator[Fact | MatrixFact]:
        oracle, run.now = self.program.sampled, Moment()
        for asked in [one for one in run.asked if one.oracle == oracle]:
            mean = run.blocks.mean(asked.point.y)
            if asked.who == WHOLE and (run.blocks.level(mean) or not self.has_centre):
                continue
            if asked.who not in (WHOLE, EACH):
                mean = run.blocks.at_levels(mean, range(run.levels[asked.who]))
            name, known = self.names.get(asked.label, f"probe{len(self.names) + 1}"), len(run.asked)
            run.execute([OracleCall(name, {"(mean)": ONE}, asked.oracle, EACH)], {"(mean)": mean})
            if len(run.asked) > known:
                self.names[asked.label] = name
        return super().facts_of(run)

    def of(self, conditions: list[Condition]) -> Lmi:
        lmi = super().of(conditions)
        probes = [f"$y({name})[k]$ for ${label}$" for label, name in self.names.items()]
        remarks = [lmi.remark, *([PROBES.format(listed(probes))] if probes else [])]
        return replace(lmi, remark=" ".join([*remarks, CENTRE] if self.has_centre else remarks))


def probed_lmi(problem: Problem, history: int) -> Lmi:
    program = problem.system
    if not isinstance(program, Program) or program.sampled is None or program.epoch is not None:
        raise InputError(
            "the probed LMI is for a method with clients, a network or other such calls on a "
            "finite sum, and without epochs"
        )
    return Probing(problem, history).lmi()
