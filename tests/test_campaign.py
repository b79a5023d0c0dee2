"""The campaign of benchmarks/soundness.py finds nothing wrong, and its checks can fail."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from campaign import generator, interfaces, methods, moments, orbits, runs, trial
from campaign.interpreter import program_of
from campaign.members import instances_of
from campaign.problem import Answer, Class, Problem

SLICE = range(150)


def on_smooth(method, m=1, L=10, **fields):
    return Problem("test", method, classes={"f": generator.smooth(m, L)}, **fields)


def periods(problem):
    program = program_of(problem)
    instances = instances_of(problem, program.explicit_calls)
    return [moments.affine_period(problem, program, instance) for instance in instances]


@pytest.mark.parametrize("seed", SLICE)
def test_no_bound_is_broken_and_the_interfaces_agree(seed):
    assert trial.trial(seed).violation is None


def test_the_slice_has_every_kind_of_problem():
    every_kind = {generator.draw_problem(seed).kind for seed in range(2000)}
    assert {generator.draw_problem(seed).kind for seed in SLICE} == every_kind


def test_the_interpreter_loads_nothing_of_the_package():
    modules = "campaign.moments, campaign.orbits, campaign.runs"
    script = f"import sys, {modules}; sys.exit('iqc_certify' in sys.modules)"
    folder = Path(generator.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", script], cwd=folder).returncode == 0


def test_each_call_has_an_error_of_its_own():
    values = {"alpha": 0.5, "beta": 1}  # x+ = x/2 - s1 + s2/2
    problem = on_smooth(methods.twice, L=1, values=values, noise={"sigma2": 1})
    assert moments.steady_errors(periods(problem)[0]) == pytest.approx([1.25 / 0.75])


def test_a_schedule_has_a_steady_state_at_each_step():
    problem = on_smooth(methods.gradient, L=1, schedule={"alpha": [1, 0.2]}, noise={"sigma2": 1})
    assert moments.steady_errors(periods(problem)[0]) == pytest.approx([0.68, 1])


def test_lms_has_its_textbook_rate_and_steady_state():
    model, alpha = {"covariance": [1], "noise_variance": 2}, 0.1
    (steps,) = periods(Problem("test", methods.gradient, {"alpha": alpha}, model=model))
    factor = 1 - 4 * alpha + 12 * alpha**2
    assert moments.rate(steps) ** 2 == pytest.approx(factor)
    assert moments.steady_errors(steps) == pytest.approx([8 * alpha**2 / (1 - factor)])


def test_only_the_drawn_entry_of_a_table_changes():
    f = Class("finite-sum", {"m": 1, "L": 1, "n": 4, "sigma2": 0}, 1, 1)
    method = replace(methods.finito, text="phi[k+1] = phi - grad(phi)/2")
    steps = periods(Problem("test", method, classes={"f": f}))[0]
    assert moments.rate(steps) ** 2 == pytest.approx(3 / 4 + 1 / 16)


def test_a_relative_error_is_adversarial():
    problem = on_smooth(methods.gradient, values={"alpha": 0.1}, noise={"delta": 0.5})
    assert max(map(moments.rate, periods(problem))) == pytest.approx(0.95)
    assert runs.outruns(problem, 0, 0.93)
    assert not runs.outruns(problem, 0, 0.95)


def test_runs_find_what_no_quadratic_shows():
    """Polyak's tuning has the rate 2/3 on quadratics, and cycles on other functions."""
    problem = on_smooth(methods.momentum, L=25, values={"alpha": 1 / 9, "beta": 4 / 9, "gamma": 0})
    (finding,) = trial.simulate(problem, Answer("converges", rho=0.7), 0)
    assert "piecewise" in finding


@pytest.mark.parametrize(
    ("method", "values", "traced_rate"),
    [
        (methods.warming_up(200), {"alpha": 0.1}, 0.9),
        (methods.IN_PLACE[0], {"alpha": 0.22, "beta": 0.25}, 0.99),
    ],
)
def test_a_python_function_is_judged_as_it_runs(method, values, traced_rate):
    assert trial.simulate(on_smooth(method, values=values), Answer("converges", traced_rate), 0)


@pytest.mark.parametrize(
    "problem",
    [
        on_smooth(methods.gradient, values={"alpha": 0.1}, noise={"sigma2": 1}),
        on_smooth(methods.gradient, values={"alpha": 0.05}, noise={"sigma2": 1, "beta2": 2}),
    ],
)
def test_a_falsified_rate_or_floor_is_caught(problem, tmp_path):
    answer = interfaces.api(problem, tmp_path)
    assert trial.simulate(problem, answer, 0) == []
    (finding,) = trial.simulate(problem, replace(answer, rho=0.9999 * answer.rho_lower), 0)
    assert "but the rate is" in finding
    (finding,) = trial.simulate(problem, replace(answer, floor=0.99 * answer.floor), 0)
    assert "but the steady state is" in finding
    (finding,) = trial.simulate(problem, replace(answer, average=answer.average / 2), 0)
    assert "average" in finding
    assert list(trial.broken_in_runs(problem, replace(answer, rho=0.95 * answer.rho_lower), 0))
    assert list(trial.broken_in_runs(problem, replace(answer, floor=answer.floor / 10), 0))


@pytest.mark.parametrize(
    "change", [{"status": "does-not-converge"}, {"rho": 0.901}, {"rho_lower": 0.95}, {"floor": 1}]
)
def test_interfaces_that_disagree_are_caught(change):
    problem = on_smooth(methods.gradient, options={"tol": 1e-4})
    answer = Answer("converges", 0.9, 0.8)
    assert not list(trial.disagreements(problem, answer, answer))
    assert list(trial.disagreements(problem, answer, replace(answer, **change)))


def test_an_orbit_is_replayed_and_a_false_one_caught(tmp_path):
    values = {"alpha": 0.0304, "beta": 0.796}
    problem = on_smooth(methods.velocity, L=7.38, values=values, noise={"delta": 0.579})
    certificate = interfaces.api(problem, tmp_path).with_orbit
    witness = certificate["witness"]
    assert orbits.can_replay(problem, certificate) and not list(orbits.faults(problem, witness))
    assert list(orbits.faults(problem, witness | {"rho": "11/10"}))
    assert list(orbits.faults(replace(problem, noise={"delta": 0.5}), witness))
    assert list(orbits.faults(replace(problem, classes={"f": generator.smooth(1, 5)}), witness))


def test_only_an_oracle_with_offsets_may_give_two_answers_at_one_point(tmp_path):
    problem = on_smooth(methods.twice, L=17, values={"alpha": 0.0472, "beta": 0.616})
    problem = generator.with_offset(Random(0), problem, 1, 17)
    witness = interfaces.api(problem, tmp_path).with_orbit["witness"]
    assert not list(orbits.faults(problem, witness))
    sector = {"f": generator.smooth(1, 17, "sector")}
    assert list(orbits.faults(replace(problem, classes=sector), witness))
