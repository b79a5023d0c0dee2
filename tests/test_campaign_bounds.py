"""The campaign of benchmarks/soundness_bounds.py finds nothing wrong, and its checks can fail."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from campaign.bounds import generator, growing, interfaces, methods, runs, trial
from campaign.bounds.question import Bracket, Example, Question
from campaign.problem import Class

SLICE = range(70)
SMOOTH = Class("smooth-convex", {"L": 1}, 0, 1)
OPTIONS = {"steps": 3, "radius": 1, "measure": "value", "output": "x", "iterate": "last"}
DESCENT = Question("test", methods.gradient, {"alpha": 1}, {"f": SMOOTH}, options=OPTIONS)
HUBER = {"slope": 0, "turn": 0, "depth": 1 / 7, "height": 1 / 7, "softness": 1}


@pytest.mark.parametrize("seed", SLICE)
def test_no_bound_is_broken_and_the_interfaces_agree(seed):
    assert trial.trial(seed).violation is None


def test_a_momentum_of_zero_keeps_the_subgradient_that_was_found():
    options = OPTIONS | {"steps": 1, "measure": "gradient", "output": "y"}
    classes = {"f": SMOOTH, "g": Class("convex", {}, 0, 1)}
    question = replace(DESCENT, method=methods.fista, classes=classes, options=options)
    zero = dict.fromkeys(HUBER, 0)
    example = Example({"f": zero, "g": zero | {"depth": 2, "height": 2}}, [("x0", 1)])
    assert runs.replayed(question, example)[1] == 1  # it lands on the kink, with the subgradient 1


def test_the_slice_has_every_kind_of_question():
    assert len({generator.draw_question(seed).kind for seed in SLICE}) == len(generator.KINDS)


def test_the_interpreter_loads_nothing_of_the_package():
    script = "import sys, campaign.bounds.runs; sys.exit('iqc_certify' in sys.modules)"
    folder = Path(generator.__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", script], cwd=folder).returncode == 0


@pytest.mark.parametrize(
    ("change", "worst_case"),
    [
        ({}, 1 / 14),
        ({"method": methods.fast}, 2 / (3**2 + 5 * 3 + 6)),
        ({"values": {"alpha": "1/(k + 1)"}}, 1 / (2 + 4 * (1 + 1 / 2 + 1 / 3))),
        (
            {
                "method": methods.proximal_gradient,
                "classes": {"f": SMOOTH, "g": Class("indicator", {}, 0, 1)},
            },
            1 / 12,
        ),
    ],
)
def test_runs_come_close_to_known_worst_cases_and_stay_below(change, worst_case):
    assert 0.9 * worst_case < runs.worst_run(replace(DESCENT, **change), 0) <= worst_case


def test_an_example_that_is_not_as_stated_is_caught():
    answer = Bracket("proved", bound_lower=1 / 14, example=Example({"f": HUBER}, [("x0", 1)]))
    assert not list(trial.unreproduced(DESCENT, answer))
    for question, cause in [
        (replace(DESCENT, values={"alpha": 0.999999}), "the example gives"),
        (generator.with_options(DESCENT, radius=0.999999), "starts at"),
    ]:
        (finding,) = trial.unreproduced(question, answer)
        assert cause in finding
    assert list(trial.unreproduced(DESCENT, replace(answer, status="unbounded")))


def test_a_table_that_is_not_as_stated_is_caught():
    question = replace(DESCENT, method=methods.from_the_origin, values={"alpha": 1, "beta": 0.5})
    answer = interfaces.api(question, None)

    def findings(**changes):
        changed = replace(question, **changes)
        return "; ".join(growing.ungrown(changed, answer.tables, answer.bound_lower))

    assert answer.status == "unbounded" and not findings()
    assert "no point" in findings(values={"alpha": 1, "beta": 0.499})
    assert "is not" in findings(classes={"f": Class("smooth-convex", {"L": 0.1}, 0, 0.1)})


def test_a_falsified_bound_is_caught(monkeypatch):
    def lowered(interface, question, folder):
        return Bracket("proved", 0.9 * interfaces.api(question, folder).bound)

    monkeypatch.setattr(trial, "draw_question", lambda seed: DESCENT)
    monkeypatch.setattr(trial, "ask", lowered)
    assert "but a run reaches" in trial.trial(0).violation


@pytest.mark.parametrize(
    "other", [Bracket("unbounded"), Bracket("proved", 0.8), Bracket("undecided", None, 1.000001)]
)
def test_interfaces_that_disagree_are_caught(other):
    answer = Bracket("proved", 1.0, 0.9)
    assert not list(trial.disagreements(DESCENT, answer, answer))
    assert list(trial.disagreements(DESCENT, answer, other))
