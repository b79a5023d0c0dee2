"""One problem: ask two interfaces, and set their answers against each other and the real method."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import fmean

from campaign import moments, orbits, runs
from campaign.generator import draw_problem
from campaign.interfaces import api, ask, others_for
from campaign.interpreter import program_of
from campaign.members import instances_of
from campaign.problem import Answer, Problem

STATUSES = (
    "converges",
    "converges-sublinearly",
    "does-not-converge",
    "no-linear-rate",
    "undecided",
    "refused",
)
TOLERANCES = 5  # two searches may each end a tolerance from the best rate, and then round it
FLOOR_AGREEMENT = 0.1
# A steady state is solved for in floats, with a relative error of 1e-16 over the gap.
LEAST_GAP, STEADY_ERROR = 1e-9, 1e-6
NO_ERROR = 1e-10  # a mean square that counts as zero, where the iterates' scale is 1


@dataclass(frozen=True)
class Trial:
    kind: str
    interface: str
    status: str
    simulated: bool  # whenever an interface gave a bound
    replayed: bool  # whether an orbit was
    violation: str | None


def implausible(problem: Problem, answer: Answer) -> Iterator[str]:
    """What is wrong with an answer on its face."""
    if answer.status not in STATUSES:
        yield f"{answer.status} {answer.message}"
    if answer.status == "refused" and not problem.may_be_refused:
        yield f"a sound problem is refused: {answer.message}"
    if answer.status == problem.false_status:
        yield f"the status {answer.status} is false"
    if answer.status == "converges" and (answer.rho is None or answer.rho > 1):
        yield f"it converges, with rho = {answer.rho}"
    if None not in (answer.rho, answer.rho_lower) and answer.rho_lower > answer.rho:
        yield f"rho_lower = {answer.rho_lower} exceeds rho = {answer.rho}"


def disagreements(problem: Problem, first: Answer, second: Answer) -> Iterator[str]:
    if {first.status, second.status} & {"refused", "crashed"}:
        return
    if first.status != second.status:
        yield f"the statuses are {first.status} and {second.status}"
    for lower, upper in (first.rho_lower, second.rho), (second.rho_lower, first.rho):
        if None not in (lower, upper) and lower > upper * (1 + moments.ROUNDING):
            yield f"one has rho_lower = {lower}, and the other rho = {upper}"
    if first.status != "converges" or second.status != "converges":
        return
    # The lowest floor is flat in the rate, and the floor at the fastest rate is steep in it.
    if (first.floor is None) != (second.floor is None):
        yield f"the floors are {first.floor} and {second.floor}"
    elif first.floor and problem.options.get("prefer") == "floor":
        if not math.isclose(first.floor, second.floor, rel_tol=FLOOR_AGREEMENT):
            yield f"the floors are {first.floor} and {second.floor}"
    else:
        gaps, tolerance = (1 - first.rho**2, 1 - second.rho**2), problem.options["tol"]
        if not math.isclose(*gaps, rel_tol=TOLERANCES * tolerance, abs_tol=moments.ROUNDING):
            yield f"the rates are {first.rho} and {second.rho}"


def broken_on_quadratics(problem: Problem, answer: Answer) -> Iterator[str]:
    program = program_of(problem)
    for instance in instances_of(problem, program.explicit_calls):
        steps = moments.affine_period(problem, program, instance)
        rate = moments.rate(steps)
        if rate > answer.rho and moments.rate_range(steps)[0] > answer.rho:
            yield f"rho = {answer.rho}, but the rate is {rate} with {instance}"
        elif not instance.members:  # a linear system has no other instance
            if (answer.rho_lower or 0) > moments.rate_range(steps)[1]:
                yield f"rho_lower = {answer.rho_lower}, but the rate is {rate}"
        elif answer.status == "converges" and rate < 1 - LEAST_GAP:
            errors = moments.steady_errors(steps)
            if max(errors) > (answer.floor or NO_ERROR) * (1 + STEADY_ERROR):
                shown = ", ".join(f"{error:.7g}" for error in errors)
                yield f"floor = {answer.floor}, but the steady state is {shown} with {instance}"
            elif answer.average and (mean := fmean(errors)) > answer.average * (1 + STEADY_ERROR):
                yield f"average = {answer.average}, but it is {mean} with {instance}"


def broken_in_runs(problem: Problem, answer: Answer, seed: int) -> Iterator[str]:
    if runs.outruns(problem, seed, answer.rho):
        yield f"rho = {answer.rho}, but runs on piecewise quadratics are slower"
    elif answer.floor:
        error = runs.least_steady_error(problem, seed, math.sqrt(answer.floor))
        if error > answer.floor:
            yield f"floor = {answer.floor}, but runs on piecewise quadratics reach {error}"


def simulate(problem: Problem, answer: Answer, seed: int) -> list[str]:
    """How the real method breaks the answer's bounds: the first finding of each check."""
    findings = []
    if problem.method.text:
        findings += islice(broken_on_quadratics(problem, answer), 1)
    if problem.classes:
        findings += broken_in_runs(problem, answer, seed)
    return findings


def strongest(answers: list[Answer]) -> Answer | None:
    """All the answers' bounds in one. Each of them is a claim by itself."""
    bounded = [answer for answer in answers if answer.rho is not None]
    if not bounded:
        return None
    least = {
        name: min({getattr(answer, name) for answer in bounded} - {None}, default=None)
        for name in ("floor", "average")
    }
    return replace(min(bounded, key=lambda answer: answer.rho), **least)


def trial(seed: int, by_default: bool = False) -> Trial:
    problem = draw_problem(seed).by_default() if by_default else draw_problem(seed)
    interfaces = others_for(problem)
    other = interfaces[seed % len(interfaces)]
    with tempfile.TemporaryDirectory() as folder:
        second = ask(other, problem, Path(folder))
        problem = replace(problem, values=problem.values | second.tuned)
        first = ask(api, problem, Path(folder))

    found = [f"api: {finding}" for finding in implausible(problem, first)]
    found += [f"{other.__name__}: {finding}" for finding in implausible(problem, second)]
    found += [f"api and {other.__name__}: {one}" for one in disagreements(problem, first, second)]
    if claimed := strongest([first, second]):
        found += simulate(problem, claimed, seed)
    if replayed := bool(first.with_orbit and orbits.can_replay(problem, first.with_orbit)):
        found += orbits.faults(problem, first.with_orbit["witness"])
    violation = f"seed {seed} ({problem.kind}): {'; '.join(found)}\n  {problem}" if found else None
    simulated = claimed is not None
    return Trial(problem.kind, other.__name__, first.status, simulated, replayed, violation)
