"""A model's noise is part of the problem that is posed, and its divergence is reported."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from support import pose, smooth

import iqc_certify as iqc
from iqc_certify.studies.steady_state import growth, searches
from iqc_certify.studies.steady_state.study import studies_of

REPEATED = "x[k+1] = x - alpha*grad(x) - beta*(grad(x) - grad(x[k-1]))"
RANDOM = np.random.default_rng(1)
FEATURES, TARGETS = RANDOM.standard_normal((7, 3)), RANDOM.standard_normal(7)
HESSIANS = [2 * np.outer(u, u) + 0.1 * np.eye(3) for u in FEATURES]
TABLE, UNIT = iqc.lms(FEATURES, TARGETS, reg=0.1), np.eye(3)


def radius(steps):
    """Of the second moments, when each step is one of these matrices, all equally likely."""
    return abs(np.linalg.eigvals(np.mean([np.kron(M, M) for M in steps], axis=0))).max()


@pytest.fixture
def repeated(tmp_path):
    path = tmp_path / "repeated.toml"
    path.write_text(f'[algorithm]\nupdate = "{REPEATED}"\n[parameters]\nalpha = 0.01\nbeta = 0.1')
    return path


def test_repeated_calls_on_a_model_have_separate_errors(repeated):
    spec = replace(iqc.load_problem(repeated), model={"covariance": 1, "noise_variance": 1})
    study = iqc.noise(spec)
    # Each of the three calls has its own G = 2 u^2, of mean 2 and variance 8, as these values are.
    draws = product([2 - 8**0.5, 2 + 8**0.5], repeat=3)
    true = radius([np.array([[1 - 0.01 * a - 0.1 * b, 0.1 * c], [1, 0]]) for a, b, c in draws])
    assert study.status == "does-not-converge"
    assert 1 < float(study.growth.proved) <= true == pytest.approx(study.growth.estimate)


def test_a_hessian_poses_the_problem_that_its_noise_does(repeated):
    spec = iqc.load_problem(repeated).with_values({"sigma2": 1})
    problem = studies_of(replace(spec, model={"hessian": 1}))[0]().posed.problem
    method = iqc.algorithm(REPEATED)(alpha=0.01, beta=0.1)
    assert len(problem.noisy_calls) == 3
    assert problem == pose(method, [smooth(1)], iqc.GradientNoise(1)).problem


def test_the_largest_error_holds_the_method_fixed(cli):
    tuned = ("--m", 1, "--L", 10, "--delta", 0.25, "--alpha", "0.125/(1 + delta)", "--json")
    limit = cli("noise", *tuned).json["largest_delta"]
    assert limit == iqc.noise(iqc.gradient(alpha=0.1), smooth(10), delta=0.25).largest_delta
    assert limit == pytest.approx(1, abs=1e-3)  # alpha L (1 + delta) = 2, and 1 - delta = 0


@pytest.mark.parametrize("model", [TABLE, iqc.lms(covariance=[1, 2], noise_variance=1)])
def test_a_model_meets_its_assumptions(model):
    study = iqc.noise(iqc.gradient(alpha=0.01), model)
    assert study.result.message == "proved in exact arithmetic"


def test_gaussian_lms_with_a_large_step_has_no_steady_state(cli):
    arguments = ("noise", "--covariance", "1,2,3", "--noise-variance", 0.01, "--alpha", 0.3)
    out = cli(*arguments).out
    assert "does-not-converge" in out and "about 8.25" in out and "excess risk" not in out
    data, moves = cli(*arguments, "--json").json, 0.3 * np.array([2, 4, 6])
    true = np.linalg.eigvalsh(np.diag((1 - moves) ** 2 + moves**2) + np.outer(moves, moves))[-1]
    assert 0.99 * true < data["growth"]["at_least"] <= true
    assert {data["long_term"][key] for key in data["long_term"].keys() - {"of"}} == {None}


@pytest.mark.parametrize(
    ("alpha", "beta"), [(0.1, 0), (0.2, 0), (0.4, 0), (3, 0), (0.02, 0.8), (0.1, 0.8), (0.05, 0.99)]
)
def test_growth_on_a_table_is_that_of_its_rows(alpha, beta, monkeypatch):
    monkeypatch.setattr(searches, "step_limit", lambda _: None)  # slow, and not asked about
    blocks = ([[(1 + beta) * UNIT - alpha * G, -beta * UNIT], [UNIT, 0 * UNIT]] for G in HESSIANS)
    true = radius(list(map(np.block, blocks)))
    study = iqc.noise(iqc.heavy_ball(alpha=alpha, beta=beta), TABLE, lmi="sector", tol=0.01)
    assert (study.status == "does-not-converge") == (true > 1) == (study.long_term.msd is None)
    assert true < 1 or 1 < float(study.growth.proved) <= true


def test_a_quadratic_with_growing_noise_has_no_steady_state():
    study = iqc.noise(iqc.gradient(alpha=0.5), hessian=[[2, 1], [1, 2]], sigma2=1, beta2=4)
    assert study.status == "does-not-converge" and study.long_term.covariance is None
    assert 1.24 < float(study.growth.proved) <= 0.25 + 0.25 * 4


def test_no_factor_above_the_true_one_is_proved():
    problem = pose(iqc.gradient(alpha=0.4), [smooth(100)], TABLE.noise).problem
    T = growth.SecondMoments(problem, TABLE, TABLE.constant_hessian)
    true = radius([UNIT - 0.4 * G for G in HESSIANS])
    assert growth._grows_by(T, true * (1 - 1e-6), 50)
    assert not any(growth._grows_by(T, true * excess, 50) for excess in (1 + 1e-9, 1.1, 10))


def test_growth_in_floats_alone_is_an_approximation(monkeypatch):
    monkeypatch.setattr(growth, "SHARES", ())
    study = iqc.noise(iqc.gradient(alpha=0.4), iqc.lms(covariance=[1, 2], noise_variance=1))
    assert study.status == "undecided" and "(an approximation)" in repr(study)
    assert study.long_term.msd is None
