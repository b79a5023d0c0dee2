"""What the default output says in words, held against runs of the methods."""

import pickle
import re
import shlex
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize

import iqc_certify as iqc
from iqc_certify.cli.app import COMMANDS
from iqc_certify.cli.tasks import TASKS

F = iqc.SmoothStronglyConvex(1, 10)


def words(shown):
    return " ".join(str(shown).split())


def test_the_count_of_gradient_descent_is_what_its_slowest_quadratic_needs():
    result = iqc.certify(iqc.gradient, F)
    for accuracy in (Fraction(1, 2), Fraction(1, 10**6), Fraction(1, 10**30)):
        k = result.iterations(accuracy)
        assert Fraction(81, 100) ** k <= accuracy < Fraction(81, 100) ** (k - 1)
    assert result.start_constant == 1 and "after 66 steps, the bound is at most 1e-6 D" in words(
        result
    )
    assert "Suppose that f is L-smooth and m-strongly convex" in words(result)


def test_the_count_includes_a_transient():
    A = np.array([[0.5, 1000], [0, 0.4]])
    result = iqc.certify(iqc.linear(A))
    k = result.iterations(1e-6)
    assert np.linalg.norm(np.linalg.matrix_power(A, k), 2) ** 2 <= 1e-6
    assert np.linalg.norm(np.linalg.matrix_power(A, 10), 2) ** 2 > 1e-6 > result.rho2**10
    assert result.start_constant >= np.linalg.norm(A, 2) ** 2


def test_a_count_without_a_constant_is_called_asymptotic():
    result = iqc.certify(iqc.nesterov, F)
    assert result.start_constant is None and "asymptotic: c is not known" in repr(result)
    assert result.rho2 ** result.iterations() <= 1e-6 < result.rho2 ** (result.iterations() - 1)


def test_the_count_of_a_sublinear_rate(cli):
    answer = cli(
        "rate", "gradient", "--L", 1, "--assume", "smooth-convex", "--accuracy", "1e-3", "--json"
    ).json
    decay = sympy.lambdify("k", answer["decay"])
    assert (
        decay(answer["iterations"]) <= answer["accuracy"] == 1e-3 < decay(answer["iterations"] - 1)
    )


@pytest.mark.parametrize("accuracy", ["0", "1", "-1e-3", "tiny"])
def test_a_bad_accuracy(cli, accuracy):
    assert cli("rate", "gradient", "--m", 1, "--L", 10, f"--accuracy={accuracy}").status == 2
    assert "accuracy" in cli.err and not cli.out


@pytest.mark.parametrize("method", [iqc.gradient(alpha=0.3), iqc.heavy_ball_flow(friction=-1)])
def test_growth_is_no_proved_rate(method):
    result = iqc.certify(method, F)
    assert result.iterations() is None and result.rho > 1
    assert "at worst" in repr(result) and not re.search(
        "proved rate|claim|iterations ", repr(result)
    )


def test_the_numbers_of_a_proof_wait_for_details(cli):
    arguments = ["rate", "nesterov", "--m", 1, "--L", 100]
    assert "multipliers" not in cli(*arguments).out
    assert "multipliers" in cli(*arguments, "--details").out


def test_the_formula_of_a_witness_is_the_function_that_it_runs_on(cli):
    text = cli("witness", "heavy-ball", "--m", 1, "--L", 25, "--steps", 9).out
    rows = re.findall(r"^  \d +\((.*), (.*)\) +\((.*), (.*)\) +(.*)$", text, re.M)
    points = np.vstack([np.array(rows, dtype=float), np.zeros(5)])
    a, b = map(float, re.search(r"a = (\S+) and b = (\S+)", text).groups())
    y, g = points[:, :2], points[:, 2:4] - a * points[:, :2]
    heights = points[:, 4] - a * (y * y).sum(1) / 2 + (g * g).sum(1) / (2 * b)
    case = iqc.worst_case(iqc.certify(iqc.heavy_ball, iqc.SmoothStronglyConvex(1, 25)), steps=9)
    assert len(rows) == 3
    for x in np.random.default_rng(0).normal(size=(5, 2)):
        above = {"type": "ineq", "fun": lambda v: v[2] - heights - (g * (v[:2] - y)).sum(1)}
        found = minimize(
            lambda v, x=x: v[2] + b * (x - v[:2]) @ (x - v[:2]) / 2, np.zeros(3), constraints=above
        )
        assert a * x @ x / 2 + found.fun == pytest.approx(case.value(x), rel=1e-3)


def test_a_rate_on_the_boundary_is_proved_by_a_theorem(tmp_path):
    result = iqc.certify(iqc.gradient, F, at_rho2="(1 - m/L)^2")
    assert result.verdict == "proved" and result.succeeded and result.rho2 > 0.81
    pickle.loads(pickle.dumps(result)).save(tmp_path / "proof.json")
    assert iqc.verify(tmp_path / "proof.json").to_dict()["rho2"] == "(1 - m/L)^2"


def test_a_rate_just_past_the_boundary_stays_marginal():
    asked = "1 - sqrt(m/L)*(1 + 1e-9)"
    result = iqc.certify(iqc.nesterov, F, lmi="dissipativity", at_rho2=asked)
    assert (result.verdict, result.theorem) == ("marginal", None)


def test_the_help_has_every_command_and_its_examples_run(cli, tmp_path, monkeypatch):
    from iqc_certify.cli import commands

    modules = {path.stem for path in type(tmp_path)(commands.__path__[0]).glob("[a-z]*.py")}
    assert set(COMMANDS) == modules and all(task in cli("--help").out for task in TASKS)
    monkeypatch.chdir(tmp_path)
    for task in TASKS.values():
        for name, examples in task.items():
            shown = words(cli(name, "--help").out)
            for line in examples:
                assert line in shown and cli(*shlex.split(line)).status == 0, line
