"""Tuning for a sublinear rate."""

import pytest
import sympy

import iqc_certify as iqc


def test_descent_takes_a_longer_step():
    result = iqc.tune(iqc.gradient(alpha=1), iqc.SmoothConvex(1), max_evaluations=4)
    alpha, bound = result.tuned["alpha"], sympy.sympify(result.decay).subs("k", 100)
    assert 1 < alpha < 2 and iqc.verify(result.certificate).order == 1
    assert 1 / (400 * alpha + 2) <= bound * (1 + 1e-12) < 1 / 402  # a Huber function attains it


def test_a_parameter_that_depends_on_k_is_refused():
    with pytest.raises(iqc.InputError, match="beta"):
        iqc.tune(iqc.fast_gradient, iqc.SmoothConvex(1), over="beta")
