"""One question: ask two interfaces, and set their answers against each other and real runs."""

import math
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from campaign.bounds.generator import draw_question
from campaign.bounds.growing import ungrown
from campaign.bounds.interfaces import api, ask, others_for
from campaign.bounds.question import Bracket, Question
from campaign.bounds.runs import replayed, worst_run

STATUSES = ("proved", "unbounded", "undecided")
# The interpreter works in floats: so much of a result, or of its typical size, is rounding.
RELATIVE, ABSOLUTE = 1e-8, 1e-11
NARROW = 1e-5  # a bracket's width
CLOSE = 0.9  # a run that reaches this share of a bound would have exposed one a little too low


@dataclass(frozen=True)
class Trial:
    seed: int
    kind: str
    interface: str
    status: str
    is_narrow: bool
    is_approached: bool  # whether the search for a bad run came close to the bound
    is_replayed: bool
    missed_by: tuple[str, ...]  # the interfaces that proved no bound, though there is one
    seconds: float  # of the slower interface
    violation: str | None


def exceeds(value: float, limit: float, unit: float) -> bool:
    return value > limit + RELATIVE * abs(limit) + ABSOLUTE * unit


def implausible(question: Question, answer: Bracket) -> Iterator[str]:
    """What is wrong with an answer on its face."""
    if answer.status not in STATUSES:
        yield f"{answer.status}: {answer.message}"
    if (answer.status == "proved") != (answer.bound is not None):
        yield f"it is {answer.status}, with the bound {answer.bound}"
    if answer.status == "unbounded" and question.has_bound:
        yield "it is called unbounded, and has a bound"


def disagreements(question: Question, first: Bracket, second: Bracket) -> Iterator[str]:
    """One search may get further than another, but the two brackets must meet."""
    if {first.status, second.status} == {"proved", "unbounded"}:
        yield f"the statuses are {first.status} and {second.status}"
    for lower, upper in (first.bound_lower, second.bound), (second.bound_lower, first.bound):
        if None not in (lower, upper) and exceeds(lower, upper, question.unit):
            yield f"one has bound_lower = {lower}, and the other bound = {upper}"


def unreproduced(question: Question, answer: Bracket) -> Iterator[str]:
    """How the user's equations, on the example, differ from what is said of it."""
    start, measure, excess = replayed(question, answer.example)
    lower, rounding = answer.bound_lower, ABSOLUTE * question.unit
    if not math.isclose(measure, lower, rel_tol=RELATIVE, abs_tol=rounding):
        yield f"bound_lower = {lower}, but the example gives {measure}"
    # Every multiple of an example is allowed only if its start is zero.
    if exceeds(start, 0 if answer.status == "unbounded" else question.size, question.size):
        yield f"the example of a result that is {answer.status} starts at {start}"
    if exceeds(excess, 0, question.length * question.curvature):
        yield f"an error of the example is too long by {excess}"


def trial(seed: int) -> Trial:
    question = draw_question(seed)
    interfaces = others_for(question)
    other, answers, seconds = interfaces[seed % len(interfaces)], {}, 0.0
    with tempfile.TemporaryDirectory() as folder:
        for interface in (api, other):
            start = time.process_time()
            answers[interface.__name__] = ask(interface, question, Path(folder))
            seconds = max(seconds, time.process_time() - start)

    first, second = answers.values()
    found = [f"api and {other.__name__}: {one}" for one in disagreements(question, first, second)]
    worst = worst_run(question, seed)
    for name, answer in answers.items():
        found += [f"{name}: {finding}" for finding in implausible(question, answer)]
        if answer.example is not None:
            found += [f"{name}: {finding}" for finding in unreproduced(question, answer)]
        if answer.tables:
            findings = ungrown(question, answer.tables, answer.bound_lower)
            found += [f"{name}: {finding}" for finding in findings]
        if answer.bound is not None and exceeds(worst, answer.bound, question.unit):
            found.append(f"{name}: bound = {answer.bound}, but a run reaches {worst}")
    has_bound = question.has_bound or "proved" in (first.status, second.status)
    return Trial(
        seed,
        question.kind,
        other.__name__,
        first.status,
        is_narrow=first.width is not None and first.width <= NARROW,
        is_approached=first.bound is not None and worst >= CLOSE * first.bound,
        is_replayed=first.example is not None or bool(first.tables),
        missed_by=tuple(n for n, one in answers.items() if has_bound and one.status == "undecided"),
        seconds=seconds,
        violation=f"seed {seed}: {'; '.join(found)}\n  {question}" if found else None,
    )
