"""Algorithms as users write them, and the input that is refused."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from support import assert_gap, smooth

import iqc_certify as iqc

NESTEROV_GAP = 1 - 0.9279331110**2


@iqc.algorithm
def with_velocity(x, v, *, grad, alpha, beta):
    v = beta * v - alpha * grad(x + beta * v)
    return x + v, v


@iqc.algorithm
def with_spare_states(x, y, unused, *, grad, m, L):
    beta = (np.sqrt(L) - math.sqrt(m)) / (L**0.5 + 1.0)
    x_next = y - grad(y) / L
    return x_next, x_next + beta * (x_next - x), x


@pytest.mark.parametrize(
    "method",
    [
        with_velocity(alpha=0.01, beta=Fraction(9, 11)),
        with_velocity(alpha="1/L", beta="9/11"),
        with_spare_states(),
        iqc.Algorithm([["1+b", "-b"], [1, 0]], ["-1/L", 0], ["1+b", "-b"])(b="9/11"),
        iqc.momentum(beta="9/11", gamma="beta"),
    ],
)
def test_one_method_written_in_several_ways(method):
    assert_gap(iqc.certify(method, smooth(100)), NESTEROV_GAP)


@pytest.mark.parametrize("kappa", [3, 17, 123.456, 1e4, 1e7])
def test_matrices_in_floats_are_moved_to_the_exact_fixed_point(kappa):
    b = (math.sqrt(kappa) - 1) / (math.sqrt(kappa) + 1)
    A, C = np.array([[1 + b, -b], [1, 0]]), np.array([[1 + b, -b]])
    result = iqc.certify(iqc.Algorithm(A, np.array([[-1 / kappa], [0]]), C), smooth(kappa))
    assert_gap(result, iqc.certify(iqc.nesterov(), smooth(kappa)).gap)
    exact = Fraction(repr(1 + b)) - Fraction(repr(b)) == 1
    assert any("rounding error" in note for note in result.notes) != exact


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: iqc.SmoothStronglyConvex(10, 1), "m = 10 is larger than L = 1"),
        (lambda: iqc.SmoothStronglyConvex(-1, 1), "m >= 0"),
        (lambda: iqc.SmoothStronglyConvex(1, math.inf), "L: 'inf' is not a finite number"),
        (lambda: iqc.gradient(alpha=math.nan), "alpha: 'nan' is not a finite number"),
        (lambda: iqc.gradient(alpha=1j), "alpha must be a real number"),
        (lambda: iqc.gradient(alpah=1), "Did you mean 'alpha'"),
        (lambda: iqc.certify(iqc.gradient()), "needs an assumption on f"),
        (lambda: iqc.certify(iqc.gradient(), (1, 10)), "is not a class"),
        (lambda: iqc.certify(with_velocity(alpha=1), smooth(2)), "needs a value for beta"),
        (lambda: iqc.certify(iqc.gradient(), smooth(2), lmi="sectr"), "Did you mean 'sector'"),
        (lambda: iqc.certify(iqc.gradient(), smooth(2), solver="osqp"), "semidefinite solver"),
        (lambda: iqc.certify(iqc.gradient(), smooth(2), history=11), "between 0 and 10"),
        (lambda: iqc.certify(iqc.gradient(), smooth(2), history=1.5), "whole number"),
        (lambda: iqc.certify(iqc.gradient(), smooth(2), tol=0), "tol must lie"),
        (
            lambda: iqc.certify(iqc.gradient(), iqc.Sector(1, 2), lmi="off-by-one"),
            "strongly convex",
        ),
        (lambda: iqc.certify(iqc.gradient(), smooth(1e200)), "supported range"),
        (
            lambda: iqc.certify(iqc.gradient(alpha=0), smooth(2)),
            "fixed points that are not solutions",
        ),
        (lambda: iqc.certify(iqc.Algorithm(0.5, -1, 1), smooth(2)), "not fixed points"),
        (lambda: iqc.certify(iqc.Algorithm(1 - 1e-9, -0.1, 1), smooth(2)), "not fixed points"),
        (
            lambda: iqc.certify(iqc.Algorithm(np.eye(2), [[1]], [[1, 0]]), smooth(2)),
            "B must be 2 x 1",
        ),
        (lambda: iqc.certify(iqc.linear([[1, 2, 3], [4, 5, 6]])), "A must be 2 x 2"),
        (lambda: iqc.certify(iqc.linear([[1, 2], [3]])), "same length"),
        (lambda: iqc.certify(iqc.linear([[math.nan]])), "not a finite number"),
        (lambda: iqc.QuadraticConstraints([[[1, 2], [3, 4]]]), "symmetric"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(iqc.InputError, match=cause):
        call()


def test_names_stay_text_in_a_notebook():
    method = iqc.Algorithm(1, -0.1, 1, name="<script>")
    html = iqc.certify(method, smooth(10))._repr_html_()
    assert "&lt;script&gt;" in html
    assert "0.9000001" in html


def test_a_column_stands_for_the_row_c():
    by_matrices = iqc.Algorithm([[1.5, -0.5], [1, 0]], [[-0.1, 0]], [[1.25], [-0.25]])
    by_name = iqc.momentum(alpha=0.1, beta=0.5, gamma=0.25)
    assert_gap(iqc.certify(by_matrices, smooth(10)), iqc.certify(by_name, smooth(10)).gap)


def test_a_partial_function_is_an_algorithm():
    step = functools.partial(lambda x, *, grad, alpha: x - alpha * grad(x), alpha=0.1)
    assert_gap(iqc.certify(iqc.algorithm(step), smooth(10)), 0.19)
