"""Rates against closed forms and independently computed reference values."""

import json
import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
from support import assert_gap, gap_of, linear_part, smooth, verified

import iqc_certify as iqc

KAPPAS = [1.001, 2, 10, 1e3, 1e4, 1e6, 1e8, 1e10, 1e12]


@pytest.mark.parametrize("m", [1e-8, 1, 1e8])
@pytest.mark.parametrize(
    ("method", "kappa", "rho"),
    [
        (iqc.nesterov, 10, 0.7518212308),
        (iqc.nesterov, 100, 0.9279331110),
        (iqc.nesterov, 1e3, 0.9780655707),
        (iqc.nesterov, 1e4, 0.9931920239),
        (iqc.nesterov, 1e6, 0.9993291465),
        (iqc.heavy_ball, 4, 0.5895486384),
        (iqc.heavy_ball, 9, 0.8325614080),
        (iqc.heavy_ball, 16, 0.9745808403),
    ],
)
def test_reference_values(method, kappa, rho, m):
    assert_gap(iqc.certify(method(), smooth(kappa, m)), 1 - rho**2)


@pytest.mark.parametrize(("kappa", "distance"), [(1e8, 0.667962e-4), (1e12, 0.666795e-6)])
def test_nesterov_at_extreme_conditioning(kappa, distance):
    # The reference has six digits, so it is itself uncertain by 7.5e-7.
    assert_gap(iqc.certify(iqc.nesterov(), smooth(kappa)), gap_of(distance), rel=1.75e-6)


@pytest.mark.parametrize(("kappa", "rho"), [(4, 0.572999), (9, 0.816409), (16, 0.971155)])
def test_more_history_tightens_heavy_ball(kappa, rho):
    result = verified(iqc.certify(iqc.heavy_ball(), smooth(kappa), history=3))
    assert result.rho == pytest.approx(rho, abs=1e-6)


@pytest.mark.parametrize("m", [1e-8, 3.7, 1e8])
@pytest.mark.parametrize("kappa", KAPPAS)
def test_attained_closed_forms(kappa, m):
    f, q = smooth(kappa, m), kappa**-0.5
    assert_gap(iqc.certify(iqc.triple_momentum(), f), gap_of(q))
    assert_gap(iqc.certify(iqc.robust_momentum(), f), gap_of((q + 1 / kappa) / 2))
    assert_gap(iqc.certify(iqc.gradient(alpha="2/(m+L)"), f), gap_of(2 / (1 + kappa)))
    assert_gap(iqc.certify(iqc.momentum(alpha="0.37/L"), f), gap_of(0.37 / kappa))


@pytest.mark.parametrize("lmi", ["sector", "off-by-one", "interpolation"])
@pytest.mark.parametrize("kappa", [1, 3, 1e4, 1e12])
@pytest.mark.parametrize("step", ["0.3", "1.9", "2.5"])
def test_gradient_in_every_family(lmi, kappa, step):
    result = iqc.certify(iqc.gradient(alpha=f"{step}/L"), smooth(kappa), lmi=lmi)
    rho = max(abs(1 - Fraction(step) / Fraction(kappa)), abs(1 - Fraction(step)))
    assert_gap(result, float(1 - rho**2))
    assert result.reference == pytest.approx(float(rho))


@pytest.mark.parametrize("kappa", [2, 100, 1e6, 1e12])
def test_classical_families_reach_their_theorems(kappa):
    f = smooth(kappa)
    assert_gap(iqc.certify(iqc.nesterov(), f, lmi="dissipativity"), kappa**-0.5)
    assert_gap(iqc.certify(iqc.triple_momentum(), f, lmi="off-by-one"), gap_of(kappa**-0.5))


@pytest.mark.parametrize("seed", range(30))
def test_arbitrary_tuning_is_scale_free_and_no_family_beats_the_default(seed):
    draw = random.Random(seed)
    kappa = 10 ** draw.uniform(0, 12)
    beta = 1 - kappa ** -draw.uniform(0, 0.55)
    method = iqc.momentum(
        alpha=f"{draw.uniform(0.05, 2)}/L", beta=beta, gamma=beta * draw.uniform(0, 1.2)
    )
    result = verified(iqc.certify(method, iqc.SmoothStronglyConvex(1, kappa)))
    m = Fraction(10 ** draw.uniform(-8, 8))
    scaled = iqc.SmoothStronglyConvex(m, m * Fraction(repr(kappa)))
    assert_gap(iqc.certify(method, scaled, tol=1e-8), result.gap)
    for lmi in ("sector", "off-by-one", "dissipativity"):
        other = iqc.certify(method, scaled, lmi=lmi).gap
        assert other is None or other <= result.gap + 1e-6 * abs(result.gap)


@pytest.mark.parametrize(
    ("m", "L", "alpha", "rho"),
    [
        (1, 50000, "2.1/L", 1.1),
        (1, 50000, "2.001/L", 1.001),
        (1, 1000, "3/L", 2),
        (1e3, 1e7, "1/L", 0.9999),
        (1, 1, "1/2", 0.5),
        (1, 10, 1e6, 1e7 - 1),
        (1, 10, -0.1, 2),
    ],
)
def test_gradient_cases_that_floats_get_wrong(m, L, alpha, rho):
    result = iqc.certify(iqc.gradient(alpha=alpha), iqc.SmoothStronglyConvex(m, L))
    assert_gap(result, 1 - rho**2)
    assert result.status == ("converges" if rho < 1 else "does-not-converge")
    assert result.rho_lower == pytest.approx(rho, rel=1e-12)


@pytest.mark.parametrize(
    ("method", "f", "status"),
    [
        (iqc.gradient(alpha="2/L"), smooth(100), "does-not-converge"),
        (iqc.gradient(), iqc.SmoothStronglyConvex(0, 1), "no-linear-rate"),
        (iqc.heavy_ball(alpha=0.01, beta=1), smooth(1), "does-not-converge"),
    ],
)
def test_rate_exactly_one(method, f, status):
    result = verified(linear_part(iqc.certify(method, f)))
    assert (result.status, result.rho_lower) == (status, 1)
    assert 1 <= result.rho < 1 + 1e-9


@pytest.mark.parametrize(
    "method", [iqc.gradient, iqc.nesterov, iqc.heavy_ball, iqc.robust_momentum]
)
def test_default_tuning_solves_a_round_quadratic_in_one_step(method):
    assert verified(iqc.certify(method(), smooth(1, m=7))).rho < 1e-6


def test_a_rate_above_one_without_a_witness_is_undecided():
    result = verified(iqc.certify(iqc.nesterov(), smooth(100), lmi="off-by-one"))
    assert result.status == "converges"
    result = verified(iqc.certify(iqc.heavy_ball(), smooth(16), lmi="sector"))
    assert result.rho > 1
    assert result.status == "undecided"


@pytest.mark.parametrize("size", [2, 4, 8])
def test_jordan_block(size):
    result = iqc.certify(iqc.linear(0.9 * np.eye(size) + np.eye(size, k=1)))
    assert_gap(result, 0.19)
    assert result.rho > 0.9 == result.reference


@pytest.mark.parametrize("spread", [1e3, 1e12])
def test_badly_scaled_similarity(spread):
    A = np.random.default_rng(1).normal(size=(4, 4)) / 3
    scale = spread ** np.linspace(-1, 1, 4)
    result = iqc.certify(iqc.linear(A * scale[:, None] / scale))
    assert_gap(result, 1 - max(abs(np.linalg.eigvals(A))) ** 2)


@pytest.mark.parametrize(
    ("A", "rho"), [(np.diag([0.5, 2]), 2), ([[0, -1], [1, 0]], 1), ([[1, 1], [0, 1]], 1), (-1, 1)]
)
def test_linear_systems_that_are_not_stable(A, rho):
    result = verified(iqc.certify(iqc.linear(A)))
    assert (result.status, result.rho_lower) == ("does-not-converge", rho)
    assert result.rho == pytest.approx(rho, rel=1e-6)


def test_nilpotent_system():
    assert verified(iqc.certify(iqc.linear(np.eye(3, k=1)))).rho < 1e-6


def test_large_linear_system():
    A = np.random.default_rng(0).normal(size=(40, 40)) / 7
    assert_gap(iqc.certify(iqc.linear(A)), 1 - max(abs(np.linalg.eigvals(A))) ** 2)


@pytest.mark.parametrize("seed", range(8))
def test_one_method_in_other_coordinates(seed):
    generator = np.random.default_rng(seed)
    T = np.diag(10.0 ** generator.integers(-6, 6, 2)) @ [[1, generator.integers(-3, 4)], [0, 2]]
    T = np.vectorize(lambda entry: Fraction(f"{entry:.3g}"))(T)
    inverse = np.array([[T[1, 1], -T[0, 1]], [-T[1, 0], T[0, 0]]]) / (T[0, 0] * T[1, 1])
    b = Fraction(9, 11)
    A, B, C = (
        np.array([[1 + b, -b], [1, 0]]),
        np.array([[Fraction(-1, 100)], [0]]),
        np.array([[1 + b, -b]]),
    )
    result = iqc.certify(iqc.Algorithm(T @ A @ inverse, T @ B, C @ inverse), smooth(100))
    assert_gap(result, 1 - 0.9279331110**2)


def test_own_constraints_equal_the_sector():
    method = iqc.momentum(alpha=0.1, beta=0.2, gamma=0.1)
    own = iqc.QuadraticConstraints([[[-16, 9], [9, -2]]])
    assert_gap(iqc.certify(method, own), iqc.certify(method, iqc.Sector(1, 8)).gap)


def test_slowest_quadratic_may_lie_inside_the_class():
    A, B, C = [[0.8, -0.6, 0.8], [1, 0, 0], [0, 1, 0]], [-0.1, 0, 0], [0.9, -0.2, 0.3]
    result = verified(iqc.certify(iqc.Algorithm(A, B, C), iqc.SmoothStronglyConvex(2, 8)))
    loops = [np.array(A) + h * np.outer(B, C) for h in np.linspace(2, 8, 2001)]
    radii = abs(np.linalg.eigvals(loops)).max(axis=1)
    assert 0 < radii.argmax() < 2000
    assert result.rho_lower == pytest.approx(radii.max(), rel=1e-6)


@pytest.mark.parametrize("solver", ["scs", "cvxpy:clarabel", "cvxpy:SCS"])
@pytest.mark.parametrize(("kappa", "rho"), [(100, 0.9279331110), (1e6, 0.9993291465)])
def test_other_solvers(solver, kappa, rho):
    assert_gap(iqc.certify(iqc.nesterov(), smooth(kappa), solver=solver), 1 - rho**2)


@pytest.mark.parametrize(
    ("asked", "verdict"),
    [
        (0.87, "proved"),
        (0.9279331110**2, "marginal"),
        (0.83, "not-proved"),
        ("0.81 - 1e-12", "refuted"),
    ],
)
def test_verdicts(asked, verdict):
    assert iqc.certify(iqc.nesterov(), smooth(100), at_rho2=asked).verdict == verdict


def test_textbook_rate_is_shown_only_for_its_tuning():
    assert iqc.certify(iqc.nesterov(), smooth(100)).reference == pytest.approx(math.sqrt(0.9))
    assert iqc.certify(iqc.nesterov(beta=0.5), smooth(100)).reference is None
    assert iqc.certify(iqc.nesterov(), iqc.Sector(1, 4)).reference is None


@pytest.mark.parametrize(("rho2", "feasible"), [(0.6, True), (0.53, False)])
def test_export_to_cvxpy(rho2, feasible):
    problem = iqc.certify(iqc.nesterov(), smooth(10)).to_cvxpy(rho2)
    problem.solve(solver="CLARABEL")
    assert (problem.status == "optimal") == feasible
    assert problem.var_dict["P"].shape == (3, 3)


def test_more_history_under_noise_is_no_worse():
    # V then holds products with zero mean, which make the LMI's unknowns dependent at each rate.
    options = {"noise": iqc.GradientNoise(sigma2=1), "prefer": "rate"}
    result = iqc.certify(iqc.heavy_ball(), smooth(9), history=2, **options)
    assert_gap(result, iqc.certify(iqc.heavy_ball(), smooth(9), history=2).gap)


def test_a_lyapunov_matrix_beyond_floats():
    result = verified(iqc.certify(iqc.linear(np.eye(30, k=1))))
    assert result.rho < 1e-6
    assert result.P[-1, -1] == np.inf
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["P"][-1][-1] is None


@pytest.mark.parametrize(
    ("method", "f"), [(iqc.nesterov, smooth(10)), (iqc.saga, iqc.FiniteSum(1, 10, n=5))]
)
def test_a_result_can_be_sent_to_another_process(method, f):
    result = iqc.certify(method, f)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_advice_can_be_followed():
    def message(method, f, **options):
        return iqc.certify(method, f, **options).message

    assert "try the interpolation LMI" in message(iqc.nesterov, smooth(100), lmi="sector")
    assert "try history 1" in message(iqc.nesterov, smooth(100), history=0)
    assert "measure residual" in message(iqc.douglas_rachford, smooth(10), lmi="increments")
    for m in (0, 1e-7):  # epochs have neither history nor other measures
        assert "try" not in message(iqc.svrg, iqc.FiniteSum(m, 1))


@pytest.mark.parametrize("kappa", [8, 9])
def test_the_search_does_not_leap_over_the_rates_of_the_dissipativity_lmi(kappa):
    f = iqc.SmoothStronglyConvex(1, kappa)
    assert_gap(iqc.certify(iqc.nesterov(), f, lmi="dissipativity"), kappa**-0.5)
