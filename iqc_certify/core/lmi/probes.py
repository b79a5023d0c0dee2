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
from iqc_certify.core.lmi.conditions import Lmi
from iqc_certify.core.lmi.program import REMARK, Builder
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import EACH, WHOLE, OracleCall
from iqc_certify.core.programs.program import Program
from iqc_certify.core.programs.unrolling import Moment, Unrolling
from iqc_certify.core.text import listed

PROBES = (
    "The proof also asks the components at probes. Each is the mean over $j$ of a point, as it is "
    "expected before any draw of the component that is asked there: {}."
)


class _Probing(Builder):
    def __init__(self, problem: Problem, history: int) -> None:
        super().__init__(problem, problem.equilibrium, history, with_values=True)
        self.names: dict[str, str] = {}  # of the probes, by the label of their point

    def facts_of(self, run: Unrolling) -> Iterator[Fact | MatrixFact]:
        oracle, run.now = self.program.sampled, Moment()
        for asked in [one for one in run.asked if one.oracle == oracle and one.who != WHOLE]:
            mean = run.blocks.mean(asked.point.y)
            if asked.who != EACH:
                mean = run.blocks.at_levels(mean, range(run.levels[asked.who]))
            name, known = self.names.get(asked.label, f"probe{len(self.names) + 1}"), len(run.asked)
            run.execute([OracleCall(name, {"(mean)": ONE}, asked.oracle, EACH)], {"(mean)": mean})
            if len(run.asked) > known:
                self.names[asked.label] = name
        return super().facts_of(run)


def probed_lmi(problem: Problem, history: int) -> Lmi:
    program = problem.system
    if not isinstance(program, Program) or program.sampled is None or program.epoch is not None:
        raise InputError(
            "the probed LMI is for a method with clients, a network or other such calls on a "
            "finite sum, and without epochs"
        )
    if not problem.assumptions[program.sampled].is_smooth:
        raise InputError("the probed LMI needs smooth components")
    builder = _Probing(problem, history)
    lmi = builder.lmi()
    probes = [f"$y({name})[k]$ for ${label}$" for label, name in builder.names.items()]
    return replace(lmi, remark=f"{REMARK} {PROBES.format(listed(probes))}") if probes else lmi
