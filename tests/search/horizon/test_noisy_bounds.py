"""Bounds on an expectation after N steps, against second moments and runs on real functions."""

import json
from itertools import product

import numpy as np
import pytest

import iqc_certify as iqc

STRONG, SMOOTH = iqc.SmoothStronglyConvex(0.1, 1), iqc.SmoothConvex(1)


def claim_of(data):
    return iqc.verify(iqc.Certificate.from_json(json.dumps(data)))


@pytest.mark.parametrize(("sigma2", "beta2", "steps"), [(1, 0, 5), (0.3, 0.2, 40), (0, 0.5, 10)])
def test_the_distance_is_that_on_the_flattest_quadratic(sigma2, beta2, steps):
    moment = 1.0
    for alpha in (10 / (k + 10) for k in range(steps)):
        moment = (1 - 0.1 * alpha) ** 2 * moment + alpha**2 * (sigma2 + beta2 * moment)
    noise, method = iqc.GradientNoise(sigma2, beta2), iqc.gradient(alpha="10/(k + 10)")
    result = iqc.bound(method, STRONG, noise=noise, steps=steps, measure="distance")
    assert result.bound_lower <= moment <= result.bound
    assert result.width < 1e-5
    assert claim_of(result.certificate.as_data()).bound == result.exact_bound


def test_momentum_on_a_huber_function_with_every_sequence_of_signs():
    method, steps = iqc.heavy_ball(alpha=0.5, beta=0.3), 6
    result = iqc.bound(method, SMOOTH, noise=iqc.GradientNoise(0.04), steps=steps)
    errors = 0.2 * np.array(list(product([-1, 1], repeat=steps))).T[:, :, None]
    knee = np.geomspace(0.01, 2, 50)
    x = before = 1.0
    for error in errors:
        x, before = x + 0.3 * (x - before) - 0.5 * (np.clip(x, -knee, knee) + error), x
    slope = np.clip(x, -knee, knee)
    worst = (slope * x - slope**2 / 2).mean(axis=0).max()
    assert 0.6 * result.bound < worst <= result.bound


def test_mini_batches_on_two_quadratics_with_every_sequence_of_components():
    steps, f = 5, iqc.FiniteSum(0.5, 1, components="convex")
    result = iqc.bound(iqc.sgd(alpha="2/(k + 2)"), f, steps=steps, measure="distance")
    moments = []
    for sign in (1, -1):  # the components are x^2/2 + sign x, and -sign x
        x = np.ones(2**steps)
        for k, is_first in enumerate(np.array(list(product([0, 1], repeat=steps))).T):
            x = x - 2 / (k + 2) * np.where(is_first, x + sign, -sign)
        moments.append((x**2).mean())
    assert result.bound_lower > 0 and result.bound / 3 < max(moments) <= result.bound


def test_noise_of_mean_zero_does_less_harm_than_any_other():
    """Three errors of length 1 could add up to a squared length of 9."""
    still = iqc.SmoothConvex(1e-9)
    result = iqc.bound(
        iqc.gradient(alpha=1), still, noise=iqc.GradientNoise(1), steps=3, measure="distance"
    )
    assert result.bound == pytest.approx(4, rel=1e-5)


@pytest.fixture(scope="module")
def stored():
    method, f = iqc.sgd(alpha=0.5), iqc.FiniteSum(0.1, 1)
    return iqc.bound(method, f, steps=3, measure="distance").certificate.to_json()


def test_more_noise_is_refused(stored):
    data = json.loads(stored)
    data["problem"]["noise"]["sigma2"] = "1.01"
    with pytest.raises(iqc.InvalidCertificate):
        claim_of(data)


@pytest.mark.parametrize("later", [0, 1, 2])
def test_a_draw_is_not_orthogonal_to_its_other_part_or_to_the_future(stored, later):
    data = json.loads(stored)
    first = claim_of(data).certificate.problem.transcript.draws[0][0]
    (use, *_) = (use for use in data["proof"]["multipliers"] if use["rule"] == "zero mean")
    places = [["vector", first, 0], ["vector", first + later, 0]]
    data["proof"]["multipliers"].append(use | {"places": places, "value": "0"})
    with pytest.raises(iqc.InvalidCertificate, match="no such fact"):
        claim_of(data)


@pytest.mark.parametrize("size", ["0.5", "1.5"])
def test_the_components_of_an_example_are_the_same_at_every_step(stored, size):
    data = json.loads(stored)
    data["witness"]["inputs"][-1] = size
    with pytest.raises(iqc.InvalidCertificate, match="components"):
        claim_of(data)


def test_an_example_with_too_much_noise_or_a_kink_is_refused(stored):
    data = json.loads(stored)
    data["witness"]["inputs"][2::2] = ["1.01"] * 3
    with pytest.raises(iqc.InvalidCertificate, match="variance"):
        claim_of(data)
    data = json.loads(stored)
    data["witness"]["oracles"]["f"] |= {"height": "1", "depth": "1", "softness": "10"}
    with pytest.raises(iqc.InvalidCertificate, match="linear"):
        claim_of(data)


@pytest.mark.parametrize("L", [1e-6, 1e6])
def test_a_relative_error_is_bounded_where_the_start_mixes_units(L):
    """The velocity is a sum of gradients, so one of the two states all but vanishes."""
    method = iqc.algorithm("v[k+1] = 0.72*v + grad(x); x[k+1] = x - 1.147/L*v[k+1]")
    f, noise = iqc.SmoothStronglyConvex(0.47 * L, L), iqc.RelativeError(0.478)
    result = iqc.bound(method, f, noise=noise, steps=4, start="state", output="x")
    assert result.status == "proved" and result.width < 1e-5
