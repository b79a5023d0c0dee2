"""The campaign of benchmarks/soundness_sublinear.py finds nothing, and its checks can fail."""

from types import SimpleNamespace

import pytest
from campaign.sublinear import generator, trial

SLICE = [0, 1, 2, 3, 4, 5, 6, 10, 11, 12, 16, 19, 40, 41, 42]


@pytest.mark.parametrize("seed", SLICE)
def test_a_bound_is_proved_and_not_broken(seed):
    found = trial.trial(seed)
    assert (found.status, found.violation, found.missed) == ("converges-sublinearly", None, ())
    assert found.is_feasible and found.reached > 0


def test_a_bound_that_is_a_hundredth_too_low_is_caught():
    question = generator.draw_question(41)  # the proximal point method, whose bound is tight
    result = trial.certified(question)
    lowered = SimpleNamespace(
        decay=f"0.99*{result.decay}", first=result.first, certificate=result.certificate
    )
    _, excesses = trial.compared(question, lowered, seed=0)
    assert all(any(source in one for one in excesses) for source in ("a run", "a checked example"))


def test_a_slow_search_is_stopped():
    assert trial.trial(10, patience=0.01).status == "stopped"
