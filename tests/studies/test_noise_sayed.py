"""The noise covariance, bounds with high probability, and complex LMS, against direct sums."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import chi2
from support import smooth, verified

import iqc_certify as iqc
from iqc_certify.studies.steady_state import searches
from iqc_certify.studies.steady_state.balls import Ball

RANDOM = np.random.default_rng(0)
U, D = RANDOM.exponential(size=(5, 2)) - 0.5, RANDOM.standard_normal(5)
COMPLEX_U = RANDOM.standard_normal((9, 2)) + 1j * RANDOM.exponential(size=(9, 2))  # not circular
COMPLEX_D = COMPLEX_U[:, 0] ** 2
HERMITIAN = np.array([[2, 1 - 0.5j], [1 + 0.5j, 1.5]])


def stacked(z):
    return np.concatenate([z.real, z.imag], axis=-1)


def joined(x):
    return x[..., : x.shape[-1] // 2] + 1j * x[..., x.shape[-1] // 2 :]


def lms_rows(w):
    return 2 * (w @ U.T - D)[..., None] * U + 0.5 * w[..., None, :]


def logistic_rows(w):
    y = np.sign(D)
    return (-y * expit(-y * (w @ U.T)))[..., None] * U + 0.5 * w[..., None, :]


def complex_rows(x):
    w = joined(x)
    errors = w @ COMPLEX_U.T - COMPLEX_D
    return stacked(2 * errors[..., None] * COMPLEX_U.conj() + 0.5 * w[..., None, :])


TABLES = [
    (iqc.lms(U, D, reg=0.5), lms_rows),
    (iqc.logistic(U, D > 0, reg=0.5), logistic_rows),
    (iqc.lms(COMPLEX_U, COMPLEX_D, reg=0.5), complex_rows),
]


def covariance(rows):
    s = rows - rows.mean(axis=-2, keepdims=True)
    return s.mT @ s / s.shape[-2]


@pytest.mark.parametrize(("model", "rows"), TABLES)
def test_the_noise_covariance_moves_no_more_than_its_constants_say(model, rows):
    Rs, c = covariance(rows(model.minimizer)), model.constants
    assert model.noise_covariance == pytest.approx(Rs)
    e = RANDOM.standard_normal((400, len(Rs))) * np.geomspace(1e-3, 1e3, 400)[:, None]
    moved = np.linalg.norm(covariance(rows(model.minimizer + e)) - Rs, 2, axis=(1, 2))
    size = np.linalg.norm(e, axis=1)
    assert 0.1 < max(moved / (float(c.Ks) * size + float(c.Ks2) * size**2)) <= 1


@pytest.mark.parametrize(("model", "rows"), TABLES)
def test_bounds_hold_over_every_path(model, rows):
    study = iqc.noise(iqc.gradient(alpha=0.01), model)
    w = model.minimizer[None] + 0.1
    distance = 0.1 * w.size**0.5 + 1e-12
    for k in range(1, 5):
        w = (w[:, None] - 0.01 * rows(w)).reshape(-1, w.shape[1])
        e, bounds = w - model.minimizer, study.bounds.after(k, distance)
        gap = covariance(rows(w)).mean(axis=0) - model.noise_covariance
        assert 0 < np.linalg.norm(gap, 2) <= bounds.covariance_gap
        left_out = np.linalg.norm(rows(w).mean(axis=1) - e @ model.hessian, axis=1)
        assert left_out.mean() <= bounds.remainder + 1e-12
        tail = study.with_probability(0.05, k, distance)
        assert np.mean(np.vecdot(e, e) <= tail.error) >= 0.05
        assert np.mean(left_out <= tail.remainder + 1e-12) >= 0.05


@pytest.mark.parametrize("power", [0.5, 1, 2, 3, 4])
def test_the_covariance_gap_has_sayeds_order(power):
    @cache
    def gap(alpha):
        constants = {"sigma2": 1, "sigma4": 3, "Ks": 2, "Ks_power": power}
        return iqc.noise(iqc.gradient(alpha=alpha), smooth(1), **constants).bounds.limits

    # On x^2/2 with Gaussian noise the steady error is Gaussian, of variance alpha/(2 - alpha).
    moment = chi2(1).expect(lambda t: (t * 1e-4 / (2 - 1e-4)) ** (power / 2))
    assert 1 - 1e-9 <= gap(1e-4).covariance_gap / (2 * moment) < 1.5
    slope = np.log10(gap(1e-4).covariance_gap / gap(1e-5).covariance_gap)
    assert slope == pytest.approx(power / 2, abs=1e-3)


def test_markovs_bound_takes_the_better_moment(cli):
    line = ["noise", "--m", 1, "--L", 1, "--alpha", 0.01, "--sigma2", 1, "--probability", 0.99]
    floor = 0.01 / 1.99
    plain = cli(*line, "--json").json["with_probability"]
    assert plain == pytest.approx(
        {"probability": 0.99, "error": 100 * floor, "remainder": None, "model_distance": None}
    )
    data = cli(*line, "--set", "sigma4=3", "--set", "K=2", "--json").json
    found, bounds = data["with_probability"], data["bounds"]
    assert found["error"] == pytest.approx(10 * bounds["fourth_moment"] ** 0.5)
    assert floor * chi2(1).ppf(0.99) < found["error"] < plain["error"] / 4
    assert found["remainder"] == pytest.approx(found["error"])
    assert found["model_distance"] == pytest.approx(100 * bounds["model_distance"])
    assert "With probability 0.99 or more at any one step" in cli(*line).out


def test_markovs_bound_is_nearly_attained():
    """Noise that is rare and large: with alpha = 1/L the error is the last noise."""
    study = iqc.noise(iqc.gradient(alpha=1), smooth(1), sigma2=1)
    assert 20 <= study.with_probability(0.95).error < 20.01  # s^2 = 1/p, with a chance p > 0.05


def test_a_momentum_method_has_a_bound_with_high_probability():
    study = iqc.noise(iqc.nesterov(alpha=0.05, beta=0.3), smooth(10), sigma2=1)
    assert study.with_probability(0.9).error == pytest.approx(10 * study.floor)
    assert study.with_probability(0.9, 20, 3).error == pytest.approx(10 * study.envelope(3)(20))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--m 1 --L 10 --sigma2 1 --probability 95", "between 0 and 1"),
        ("--m 1 --L 10 --beta2 1 --probability 0.9", "no floor"),
        ("--m 1 --L 10 --sigma2 1 --alpha 1 --probability 0.9", "no convergence"),
        ("--m 1 --L 10 --sigma2 1 --set Ks=1 --set Ks_power=5", "at most 4"),
        ("--m 1 --L 10 --sigma2 1 --set Ks_power=2", "give Ks too"),
        ("--covariance 2,1i;-1i,2 --noise-variance 1", "circular"),
        ("--covariance 2,1i;1i,2 --noise-variance 1 --circular", "Hermitian"),
        ("--covariance 1,2i;-2i,1 --noise-variance 1 --circular", "negative eigenvalue"),
        ("--covariance 1 --model logistic --reg 1 --circular", "does not apply"),
        ("--hessian 2,1i;-1i,2 --sigma2 1", "'1i' is not a finite number"),
    ],
)
def test_bad_input(cli, line, cause):
    cli("noise", *line.split())
    assert (cli.status, cli.out) == (2, "") and cause in cli.err


def test_the_constants_of_a_complex_table_hold():
    model, rows = TABLES[2]
    m, L, _, _, sigma4, beta4 = map(float, model.constants[:6])
    R, r = COMPLEX_U.conj().T @ COMPLEX_U / 9, rows(model.minimizer)
    assert [m, L] == pytest.approx(2 * np.linalg.eigvalsh(R) + 0.5, rel=1e-5)
    assert abs(r.mean(axis=0)).max() < 1e-12
    assert 1 <= float(model.noise.sigma2) / np.vecdot(r, r).mean() < 1 + 1e-5
    e = RANDOM.standard_normal((2000, 4))
    observed, e2 = rows(model.minimizer + e), np.vecdot(e, e)
    u = observed.mean(axis=1)
    s = observed - u[:, None]
    d2 = np.vecdot(s - r, s - r).mean(axis=1)
    assert 0.99 < max(d2 / e2) / float(model.noise.beta2) <= 1
    assert 0.99 < max(d2 / np.vecdot(u, e)) / float(model.noise.growth) <= 1
    assert np.all((np.vecdot(s, s) ** 2).mean(axis=1) <= beta4 * e2**2 + sigma4)
    drawn = model.observed_gradient(np.tile(e[0], (200, 1)), RANDOM)
    assert np.linalg.norm(drawn[:, None] - observed[0], axis=2).min(axis=1).max() < 1e-12


@pytest.mark.parametrize("alpha", [0.1, 0.4])
def test_growth_on_a_complex_table_is_that_of_its_rows(alpha):
    steps = [np.eye(2) - alpha * (2 * np.outer(u.conj(), u) + 0.5 * np.eye(2)) for u in COMPLEX_U]
    true = abs(np.linalg.eigvals(np.mean([np.kron(M, M.conj()) for M in steps], axis=0))).max()
    study = iqc.noise(iqc.gradient(alpha=alpha), TABLES[2][0])
    if true < 1:
        assert true <= verified(study.fastest).rho2 < 1
    else:
        assert 0.99 * true < float(study.growth.proved) <= true


def circular_nodes():
    """Regressors and weights that integrate the fourth moments of a circular Gaussian exactly."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    z = joined(np.array(list(product(nodes, repeat=4)))) / 2**0.5
    chances = np.prod(list(product(weights / weights.sum(), repeat=4)), axis=1)
    return z @ np.linalg.cholesky(HERMITIAN).conj().T, chances


def test_the_moments_of_circular_regressors():
    model, (u, chances) = (
        iqc.lms(covariance=HERMITIAN, noise_variance=1, circular=True),
        circular_nodes(),
    )
    G = 2 * u.conj()[:, :, None] * u[:, None]
    G = np.block([[G.real, -G.imag], [G.imag, G.real]])
    assert np.tensordot(chances, G, 1) == pytest.approx(model.hessian)
    G -= model.hessian
    for e in [*RANDOM.standard_normal((20, 4)), np.linalg.eigh(model.hessian)[1][:, -1]]:
        moved = np.tensordot(chances, G @ np.outer(e, e) @ G, 1)
        assert model.spread(Ball(np.outer(e, e))).mid == pytest.approx(moved)
        assert np.linalg.norm(moved, 2) <= float(model.constants.Ks2) * (e @ e)
    assert 1 <= float(model.noise.beta2) / np.trace(moved) < 1 + 1e-5
    assert np.linalg.norm(moved, 2) == pytest.approx(float(model.constants.Ks2), rel=1e-5)


def test_circular_lms_against_a_complex_loop_and_its_closed_form(cli):
    mu, variance, runs = 0.2, 0.1, 4000
    typed = ["--covariance", "2 1-0.5i; 1+0.5i 1.5", "--circular", "--noise-variance", variance]
    data = cli("noise", *typed, "--alpha", mu / 2, "--steps", 200, "--runs", runs, "--json").json
    loads = mu * np.linalg.eigvalsh(HERMITIAN)
    exact = variance * sum(mu / (2 - loads)) / (1 - sum(loads / (2 - loads)))
    assert data["long_term"]["exact_msd"] == pytest.approx(exact) and exact < data["floor"]
    assert data["long_term"]["first_order_msd"] == pytest.approx(mu * 2 * variance / 2)
    simulated = data["simulation"]["steady"]["second_moment"]
    assert abs(simulated["mean"] - exact) < 4 * simulated["error"] < 0.05 * exact
    w, factor, errors = np.zeros((runs, 2), complex), np.linalg.cholesky(HERMITIAN).conj().T, []
    for _ in range(200):
        u = joined(RANDOM.standard_normal((runs, 4))) @ factor / 2**0.5
        d = joined(RANDOM.standard_normal((runs, 2))) * (variance / 2) ** 0.5
        w += mu * u.conj() * (d - (u * w).sum(axis=1, keepdims=True))
        errors.append(np.mean(np.vecdot(w, w).real))
    assert np.mean(errors[100:]) == pytest.approx(exact, rel=0.03)


def test_complex_data_are_standardized_and_get_an_intercept():
    model = iqc.lms(COMPLEX_U, COMPLEX_D, standardize=True, intercept=True)
    centred = COMPLEX_U - COMPLEX_U.mean(axis=0)
    columns = np.c_[centred / centred.std(axis=0), np.ones(9)]
    assert joined(model.minimizer) == pytest.approx(np.linalg.lstsq(columns, COMPLEX_D)[0])
    assert "complex LMS on 9 rows and 3 columns" in model.description
    with pytest.raises(iqc.InputError, match="needs real features"):
        iqc.logistic(COMPLEX_U, COMPLEX_D.real > 0, reg=1)


@pytest.mark.parametrize("noise", [{"sigma2": 1}, {"delta": 0.1}])
def test_showing_a_study_solves_nothing(noise, monkeypatch):
    study = iqc.noise(iqc.nesterov(alpha=0.05, beta=0.3), smooth(4), lmi="sector", **noise)
    for name in ("solve", "threshold", "search_for"):
        monkeypatch.delattr(searches, name)
    monkeypatch.delattr("clarabel.DefaultSolver")
    assert "largest step" in repr(study) and study.to_dict()["largest_step"] > 0.05
