"""No verdict hangs on how an input was rounded, and exact inputs keep theirs."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from support import assert_gap, smooth

import iqc_certify as iqc
from iqc_certify.search import certify

ROOT2 = math.sqrt(2)


def assert_withheld(result):
    assert result.status == "undecided"
    assert result.certificate is None or iqc.verify(result.certificate).status == "undecided"


def rotation(angle):
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


@pytest.mark.parametrize(
    "A",
    [
        np.ones((3, 3)) / 3,
        np.ones((3, 3), dtype=np.float32) / 3,
        [["1/2", "-sqrt(3)/2"], ["sqrt(3)/2", "1/2"]],
        [["1/2", "-3^0.5/2"], [sympy.sqrt(3) / 2, "1/2"]],
        rotation(1e-4),
        [[0.9999, 1 - 0.9999], [1 - 0.9999, 0.9999]],
        [[0.99999, 0.5], [1 - 0.99999, 0.5]],
        "exp(log(3))/3",
        "exp(-1e-30)",
        "[0.333333333333333 0.666666666666666; 0.666666666666666 0.333333333333333]",
    ],
)
def test_a_rate_within_rounding_of_one_is_undecided(A):
    result = iqc.certify(iqc.linear(A))
    assert_withheld(result)
    assert "how an input was rounded" in result.message


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("seed", range(6))
def test_stochastic_matrices_and_rotations_do_not_converge_by_luck(seed, dtype, tmp_path):
    rng = np.random.default_rng(seed)
    weights = rng.random((4, 4)).astype(dtype)
    orthogonal = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    for A in (weights / weights.sum(1, keepdims=True), rotation(rng.random()), orthogonal):
        np.save(tmp_path / "A.npy", A.astype(dtype))
        np.savetxt(tmp_path / "A.csv", A.astype(dtype), delimiter=",")
        for given in (A.astype(dtype), tmp_path / "A.npy", tmp_path / "A.csv"):
            assert_withheld(iqc.certify(iqc.linear(given)))


def test_random_rotations_do_not_converge_in_mean_square():
    assert_withheld(iqc.certify(iqc.linear([rotation(k) for k in (1, 2, 3)], [1 / 3] * 3)))


@pytest.mark.parametrize(
    ("method", "L"),
    [
        (iqc.gradient(alpha="sqrt(2)"), sympy.sqrt(2)),
        (iqc.gradient(alpha=ROOT2), ROOT2),
        (iqc.gradient(alpha=2 / ROOT2), ROOT2),
        (iqc.gradient(alpha=np.float32(ROOT2)), np.float32(ROOT2)),
        (iqc.gradient(alpha=1.5), 4 / 3),
        (iqc.gradient(alpha=2 / 3), 3),
        (iqc.algorithm("x[k+1] = x - sqrt(2)*sqrt(2)*grad(x)"), 1),
        (iqc.algorithm(lambda x, *, grad: x - 2 / 3 * grad(x)), 3),
        (iqc.algorithm(lambda x, *, grad, a=2: x - np.sqrt(a) * a**0.5 * grad(x)), 1),
        (iqc.periodic(iqc.gradient, alpha=[2 / 3, 2 / 3]), 3),
    ],
)
def test_a_step_within_rounding_of_the_limit_is_undecided(method, L):
    assert_withheld(iqc.certify(method, smooth(L)))


def test_a_stated_class_and_an_error_level_are_inputs_too():
    stated = iqc.inequality("<u - y + y_star, L*(y - y_star) - u> >= 0", L=4 / 3)
    assert_withheld(iqc.certify(iqc.gradient(alpha=1.5), stated))
    noise = iqc.RelativeError(1 / 3)
    assert iqc.certify(iqc.gradient(alpha=1.5), smooth(1), noise=noise).status == "undecided"


@pytest.mark.parametrize(
    ("method", "L", "status"),
    [
        (iqc.gradient, 1e30, "converges"),
        (iqc.gradient, 10**15.3, "converges"),
        (iqc.gradient, 10**17.3, "converges"),
        (iqc.nesterov, 2e30, "converges"),
        (iqc.gradient(alpha="2/L - 1e-30"), 3, "converges"),
        (iqc.gradient(alpha="2/L + 1e-30"), 3, "does-not-converge"),
        (iqc.gradient(alpha="2/L"), math.pi, "does-not-converge"),
        (iqc.gradient(alpha=Fraction(2, 3)), 3, "does-not-converge"),
        (iqc.gradient(alpha=0.66666666666), 3, "converges"),
        (iqc.heavy_ball, 30, "does-not-converge"),
    ],
)
def test_a_small_margin_that_rounding_does_not_decide_stands(method, L, status):
    assert iqc.certify(method, smooth(L)).status == status


def test_an_exact_entry_decides_beside_a_rounded_one():
    assert iqc.certify(iqc.linear([["1 - 1e-20", 0], [1, 1 / 3]])).status == "converges"
    assert iqc.certify(iqc.linear([[-1, 0], [1, 1 / 3]])).status == "does-not-converge"


@pytest.mark.parametrize("alpha", ["1e-15", 1.2345678901234567e-15, "sqrt(2)*1e-15"])
def test_an_exactly_computed_entry_is_never_repaired(alpha):
    drifting = iqc.algorithm("x[k+1] = (1 + 2*alpha)*x - alpha*grad(x)")
    with pytest.raises(iqc.InputError, match="not fixed points"):
        iqc.certify(drifting(alpha=alpha), smooth(10))


def test_exact_probabilities_are_never_scaled():
    with pytest.raises(iqc.InputError, match="add up to"):
        iqc.certify(iqc.linear([0.5, 0.5], ["1/2", "1/2 + 1e-15"]))


def test_convergence_must_survive_the_repair():
    assert_withheld(iqc.certify(iqc.Algorithm(1 + 2e-15, -1e-15, 1), smooth(10)))
    assert_gap(iqc.certify(iqc.Algorithm(1 + 2e-15, -0.1, 1), smooth(10)), 0.19)


@pytest.mark.parametrize("seed", range(8))
def test_float32_is_repaired_at_its_own_precision(seed, tmp_path):
    rng = np.random.default_rng(seed)
    b = np.float32(rng.random() / 3)
    np.save(tmp_path / "A.npy", A := np.array([[1 + b, -b], [1, 0]], dtype=np.float32))
    expected = iqc.certify(iqc.heavy_ball(alpha=0.1, beta=b), smooth(10)).gap
    for given in (A, tmp_path / "A.npy"):
        assert_gap(iqc.certify(iqc.Algorithm(given, [-0.1, 0], [1, 0]), smooth(10)), expected, 1e-4)
    weights = rng.random(3).astype(np.float32)
    assert_gap(iqc.certify(iqc.linear([0.5] * 3, weights / weights.sum())), 0.75)


def test_a_transfer_function_in_floats_is_repaired():
    signal = pytest.importorskip("scipy.signal")
    b = 1 / 7
    system = signal.dlti([-0.3, 0], 3 * np.poly([1, b]))
    expected = iqc.certify(iqc.heavy_ball(alpha=0.1, beta=b), smooth(10)).gap
    assert_gap(iqc.certify(iqc.Algorithm(system), smooth(10)), expected, 1e-5)
    control = pytest.importorskip("control")
    for lead in (3, 7, 0.3):
        system = control.tf([-0.1 * lead, 0], lead * np.poly([1, b]), True)
        assert_gap(iqc.certify(iqc.Algorithm(system), smooth(10)), expected, 1e-5)


def test_a_verdict_within_rounding_of_the_rate_is_marginal():
    def verdict(A, asked):
        return iqc.certify(iqc.linear(A), at_rho2=asked).verdict

    assert verdict(0.1 + 0.2, 0.09) == verdict(0.3, 0.08999999999999998) == "marginal"
    assert verdict(0.3, "0.09 - 1e-17") == verdict(0.1 + 0.2, 0.0899999) == "refuted"
    assert verdict(0.1 + 0.2, 0.0900001) == "proved"


def test_check_shows_no_convergence_by_rounding():
    rho2 = "1 - 1e-17"
    checked = iqc.check(iqc.linear(np.ones((3, 3)) / 3), rho2=rho2, P=np.eye(3))
    assert not checked.valid and "how an input was rounded" in str(checked)
    assert iqc.check(iqc.linear("1 - 1e-16"), rho2=rho2, P=1).valid


def test_every_interface_withholds_it(cli):
    given = ["gradient", "--m", "1", "--L", "sqrt(2)", "--alpha", "sqrt(2)"]
    for command in (["rate", *given], ["noise", *given, "--sigma2", "1"]):
        assert "how an input was rounded" in " ".join(cli(*command).out.split())
    assert iqc.sweep("gradient", smooth(4 / 3), alpha=[1.4, 1.5], jobs=1)["status"] == [
        "converges",
        "undecided",
    ]
    assert iqc.sweep("gradient", m=1, L=3, alpha=[2 / 3], jobs=1)["status"] == ["undecided"]
    assert_withheld(iqc.tune(iqc.gradient, smooth(4 / 3), bounds={"alpha": (1.5, 1.5)}))


def test_a_result_pickles_though_its_method_does_not():
    result = iqc.certify(iqc.algorithm(lambda x, *, grad: x - grad(x) / 10), smooth(10))
    assert pickle.loads(pickle.dumps(result)).rho == result.rho


def test_a_repair_passes_over_a_mode_that_is_never_drawn():
    steps = [[[-0.1]], [[-5]], [[-0.1]], [[-0.1]]]
    method = iqc.Algorithm([[[1]]] * 4, steps, [[1]], probabilities=[1 / 3, 0, 1 / 3, 1 / 3])
    result = iqc.certify(method, iqc.SmoothStronglyConvex(1, 10))
    assert result.rho == pytest.approx(0.9, abs=1e-6)
    assert any("probabilities were scaled" in note for note in result.notes)
    assert iqc.verify(iqc.Certificate.from_json(result.certificate.to_json())).status == "converges"


def test_a_proof_that_survives_the_nudges_is_not_sought_again(monkeypatch):
    searched = []
    search = certify.search_as_posed
    monkeypatch.setattr(certify, "search_as_posed", lambda *a: searched.append(a) or search(*a))
    result = iqc.certify(iqc.point_saga(n=10**9), iqc.FiniteSum(1, 10))
    assert result.status == "converges" and result.gap < 1e-8 and len(searched) == 1
