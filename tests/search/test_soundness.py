"""No real trajectory breaks a certificate, and no solver can make one false."""

import random

import numpy as np
import pytest
from campaign.members import Kinked
from flint import fmpq, fmpq_mat
from support import smooth, verified

import iqc_certify as iqc
from iqc_certify.core.noise import ObservationNoise
from iqc_certify.core.witnesses.linear import Graph, LinearWitness
from iqc_certify.sdp import solvers
from iqc_certify.search.upper.selection import RateSearch

RUNS, STEPS = 128, 60


def height(f, y):
    ends, nearest = np.clip(y, f.knots[:-1], f.knots[1:]), np.clip(0, f.knots[:-1], f.knots[1:])
    return (f.slopes * (ends - nearest) * ((ends - nearest) / 2 + (y - ends))).sum(axis=0)


def breaks_lyapunov_bound(result, rho2, generator):
    """Whether a momentum method's measure ever exceeds V[0] rho2^k, for the V of the result."""
    values = result.parameters
    f = Kinked.drawn(generator, np.full((RUNS, 1), values["m"]), values["L"])
    x, x_prev = 4 * generator.normal(size=(2, RUNS, 1))
    signals = {"x[k]": x, "x_prev[k]": x_prev, "(u - L y)[k-1]": 0 * x}
    heights, measures = {"f(x[k])": height(f, x), "F[k-1]": 0 * x}, []
    for k in range(STEPS):
        measures.append(height(f, x) if result.lmi == "dissipativity" else x * x)
        y = x + values["gamma"] * (x - x_prev)
        index = f"[k+{k}]" if k else "[k]"
        u = signals[f"u{index}"] = f.value(y, None)
        heights[f"f(y{index})"] = height(f, y)
        x, x_prev = x + values["beta"] * (x - x_prev) - values["alpha"] * u, x
    z = np.array([signals[name] for name in result.signals["P"]])
    terms = [*np.einsum("ab,ari,bri->abri", result.P, z, z).reshape(-1, RUNS, 1)]
    terms += [weight * heights[name] for name, weight in result.value_weights.items()]
    V = np.sum(terms, axis=0) + 1e-12 * np.abs(terms).sum(axis=0)  # with room for rounding
    return any((measure > V * (rho2**k + 1e-25)).any() for k, measure in enumerate(measures))


@pytest.mark.parametrize("seed", range(60))
def test_no_trajectory_breaks_the_bound(seed):
    draw = random.Random(seed)
    m = 10 ** draw.uniform(-8, 8)
    L = m * 10 ** draw.uniform(0.05, 5)
    method = iqc.momentum(
        alpha=draw.uniform(0.05, 2.6) / L, beta=draw.uniform(-0.2, 1), gamma=draw.random()
    )
    lmi = draw.choice(["sector", "off-by-one", "dissipativity", "interpolation", None])
    result = verified(iqc.certify(method, iqc.SmoothStronglyConvex(m, L), lmi=lmi))
    if result.rho is None:
        assert lmi == "dissipativity"  # it has no rates above 1
    else:
        assert result.rho_lower <= result.rho
        assert not breaks_lyapunov_bound(result, result.rho2, np.random.default_rng(seed))


def test_a_trajectory_breaks_a_false_rate():
    result = iqc.certify(iqc.momentum(beta=0.5, gamma=0.5), smooth(10))
    assert not breaks_lyapunov_bound(result, result.rho2, np.random.default_rng(0))
    assert breaks_lyapunov_bound(result, 0.2 * result.rho_lower**2, np.random.default_rng(0))


class Panic(BaseException):
    pass


def _panics(*_):
    raise Panic


def _lies(G, cone, *_):
    """Claims a healthy margin at an arbitrary point."""
    e = solvers.cone_identity(cone)
    return solvers.Solution(G.T @ e, 0.5, e / (e @ e))


@pytest.mark.parametrize("broken", [_panics, _lies, lambda *_: None])
def test_a_broken_solver_is_never_a_verdict(monkeypatch, broken):
    monkeypatch.setattr(solvers, "_solve_with_clarabel", broken)
    result = iqc.certify(iqc.nesterov(), smooth(100))
    assert result.status == "undecided"
    assert result.rho is None or verified(result).rho >= 0.927933
    assert result.rho_lower == pytest.approx(0.9)


@iqc.algorithm
def gradient_then_prox(x, *, grad, prox_f, alpha):
    return prox_f(x - alpha * grad(x), 1)


@pytest.mark.parametrize("delta", [0.5, 1])
def test_a_relative_error_spares_proximal_steps(delta):
    result = iqc.certify(gradient_then_prox(alpha=0.01), smooth(10), noise=iqc.RelativeError(delta))
    assert verified(result).rho_lower == pytest.approx((1 - 0.01 * (1 - delta)) / 2)


@pytest.mark.parametrize("method", [iqc.gradient, iqc.nesterov, gradient_then_prox(alpha=0.15)])
@pytest.mark.parametrize("measure", ["distance", "output", "residual"])
@pytest.mark.parametrize("noise", [None, iqc.RelativeError(0.3), iqc.GradientNoise(beta2=2)])
def test_a_search_that_ignores_the_witness_never_passes_it(method, measure, noise):
    result = iqc.certify(method, smooth(10), noise=noise, measure=measure)
    blind = RateSearch(result.problem, result.posed.options, witness=None).fastest()
    assert 1 - blind.bound.gap >= result.claim.rho2_lower


def test_a_value_that_falls_without_bound_is_not_convergence():
    concave = iqc.Smooth(10) & iqc.Sector(-10, -1)
    with pytest.raises(iqc.InputError, match="x\\* is a minimizer"):
        iqc.certify(iqc.gradient(alpha=0.1), concave, measure="value")


def test_a_witness_takes_only_proximal_steps_that_exist():
    result = iqc.certify(iqc.proximal_point(alpha=3), iqc.WeaklyConvex(1))
    graph = result.certificate.witness.oracles["f"]
    assert (graph.Y + 3 * graph.U)[0, 0] > 0
    concave = LinearWitness(fmpq(2), {"f": Graph(fmpq_mat([[1]]), fmpq_mat([[fmpq(-1, 2)]]))})
    with pytest.raises(iqc.InvalidCertificate, match="no minimizer"):
        concave.check(result.problem)


def test_a_witness_admits_some_noise():
    noise = ObservationNoise(fmpq(1), fmpq(1), fmpq(1))  # it implies <u, y> >= 0
    result = iqc.certify(iqc.gradient(alpha=0.1), iqc.Sector(-1, 10), noise=noise, prefer="rate")
    assert result.rho_lower <= 1


def test_printed_bounds_are_rounded_outward():
    text = str(iqc.certify(iqc.gradient(alpha="1/3"), smooth(2)))
    assert "rho = 0.6666668" in text or "rho = 0.6666667" in text
    assert "rho >= 0.6666666," in text


def test_the_result_names_a_valid_lmi_solution():
    result = iqc.certify(iqc.gradient(alpha=0.05), iqc.Sector(1, 10), lmi="sector")
    (multiplier,) = result.multipliers.values()
    by_hand = np.array([[1 - result.rho2, -0.05], [-0.05, 0.0025]]) + multiplier * np.array(
        [[-10, 5.5], [5.5, -1]]
    )
    assert result.P.tolist() == [[1]]
    assert result.lmi_matrix == pytest.approx(by_hand)
    assert np.linalg.eigvalsh(by_hand).max() <= 0
