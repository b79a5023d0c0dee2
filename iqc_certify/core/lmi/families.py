"""The LMI families by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.classes.saddle import Saddle
from iqc_certify.core.exact import require_tractable
from iqc_certify.core.flow import Flow
from iqc_certify.core.lmi.by_component import ByComponent
from iqc_certify.core.lmi.classical import dissipativity_lmi, off_by_one_lmi, second_moment_lmi
from iqc_certify.core.lmi.conditions import Lmi
from iqc_certify.core.lmi.epoch import epoch_lmi
from iqc_certify.core.lmi.epoch_chain import EpochChain
from iqc_certify.core.lmi.flow import flow_lmi
from iqc_certify.core.lmi.general import general_lmi
from iqc_certify.core.lmi.probes import probed_lmi
from iqc_certify.core.lmi.program import program_lmi
from iqc_certify.core.lmi.tables import reduced_lmi
from iqc_certify.core.lmi.two_step import TwoStep
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.records import numbers_in

MAX_HISTORY = 10


def _program_lmi(problem: Problem, history: int, with_values: bool) -> Lmi:
    if (epoch := problem.equilibrium.program.epoch) is not None:
        if epoch.averaged and history:
            return EpochChain(problem, epoch, history).lmi()
        return epoch_lmi(problem, epoch, history, with_values)
    return program_lmi(problem, history, with_values)


def _lyapunov_lmi(problem: Problem) -> Lmi:
    if problem.system.calls:
        raise InputError("the lyapunov LMI is for linear systems, which call no oracle")
    return _sector_lmi(problem)


def _sector_lmi(problem: Problem) -> Lmi:
    if isinstance(problem.system, Program):
        return _program_lmi(problem, 0, with_values=False)
    expanded = problem.expanded()
    if expanded is not problem:
        require_short_numbers(expanded, 0)
    return general_lmi(expanded, 0, with_values=False)


def _interpolation_lmi(problem: Problem, history: int) -> Lmi:
    if problem.has_history:
        return general_lmi(problem, history, with_values=True)
    return _program_lmi(problem, history, with_values=True)


def _increments_lmi(problem: Problem, history: int) -> Lmi:
    if not problem.has_history:
        raise InputError("the increments LMI is for deterministic update equations with an oracle")
    # With several functions, a value less its tangent depends on the reference solution.
    single = len(problem.system.oracles) == 1
    return general_lmi(problem, history, with_values=single, invariant=True)


WITHOUT_HISTORY: dict[str, Callable[[Problem], Lmi]] = {
    "lyapunov": _lyapunov_lmi,
    "sector": _sector_lmi,
    "off-by-one": off_by_one_lmi,
    "dissipativity": dissipativity_lmi,
    "second-moment": second_moment_lmi,
    "full": _sector_lmi,
    "reduced": reduced_lmi,
    "reduced-values": partial(reduced_lmi, with_values=True),
    "by-component": lambda problem: ByComponent(problem).lmi(),
    "two-step": lambda problem: TwoStep(problem).lmi(),
}
WITH_HISTORY: dict[str, Callable[[Problem, int], Lmi]] = {
    "interpolation": _interpolation_lmi,
    "matrix": partial(_program_lmi, with_values=True),
    "probed": probed_lmi,
    "increments": _increments_lmi,
}
FAMILIES = (*WITHOUT_HISTORY, *WITH_HISTORY)


def _flow_lmi(problem: Problem, flow: Flow, family: str, history: int) -> Lmi:
    if history or family not in ("sector", "interpolation", *(() if flow.calls else ("lyapunov",))):
        raise InputError("a flow has the sector and the interpolation LMI, and no history")
    return replace(flow_lmi(problem, flow, with_values=family == "interpolation"), family=family)


def build(problem: Problem, family: str, history: int = 0) -> Lmi:
    """The exact LMI of a problem. Raises `InputError` if the family does not apply to it."""
    if family not in FAMILIES:
        raise unknown_name("LMI family", family, FAMILIES)
    if isinstance(problem.system, Flow):
        return _flow_lmi(problem, problem.system, family, history)
    if family in WITHOUT_HISTORY:
        if history:
            raise InputError(f"the {family} LMI has no history; the interpolation LMI has")
        return replace(WITHOUT_HISTORY[family](problem), family=family)
    if not 0 <= history <= MAX_HISTORY:
        raise InputError(f"the history must be between 0 and {MAX_HISTORY}, not {history}")
    if not (problem.system.calls or isinstance(problem.system, Program)):
        raise InputError(f"the {family} LMI is for update equations with an oracle")
    if history > 1:
        require_short_numbers(problem, history)
    lmi = WITH_HISTORY[family](problem, history)
    return replace(lmi, family=family, history=history, takes_history=True)


def require_short_numbers(problem: Problem, history: int) -> None:
    """Refuse a problem whose LMI would take too long to build: numbers grow with each step."""
    steps = min(max(history, 0), MAX_HISTORY) + 1
    signals = len(problem.system.states) + steps * len(problem.system.calls)
    kinds = (kind for kind in problem.assumptions.values() if not isinstance(kind, Saddle))
    counts = (len(kind.inequalities()) for kind in kinds)
    stated = (problem.system, problem.assumptions, problem.noise, problem.mean)
    require_tractable(numbers_in(stated), signals * steps * max(counts, default=1))
