"""What is done to a method on the way to its LMI is checked, shown, and changes no claim."""

import json
from dataclasses import replace

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from support import pose, smooth, verified

import iqc_certify as iqc
from iqc_certify.core.rewrites import (
    CarriedCall,
    ExtraCall,
    FewerStates,
    Repair,
    SharedCall,
    SharedValues,
)

OPTIMISTIC = iqc.algorithm("x[k+1] = x - (2*grad(x) - grad(x[k-1]))/10")
DAMPED = iqc.algorithm("x[k+1] = x - grad(x)/100 - (grad(x) - grad(x[k-1]))/10")
WITHIN_ONE = iqc.QuadraticConstraints([[-1, 1], [1, -1]], offsets=1)  # E|u - y|^2 <= 1


def test_verify_prints_the_method_as_written_and_what_was_done():
    text = str(iqc.verify(verified(iqc.certify(OPTIMISTIC, smooth(3))).certificate))
    written, changes = text.split("analysed with these changes")
    assert "next x = x - 0.2 u1 + 0.1 u2" in written
    assert "next u2 = u1" in changes


def test_a_random_oracle_is_not_shared():
    x = previous = 0.0
    for _ in range(2000):  # the two calls at one point err in opposite directions
        x, previous = x - (2 * (x - 1) - (previous + 1)) / 10, x
    result = verified(iqc.certify(OPTIMISTIC, WITHIN_ONE, measure="output"))
    assert x**2 == pytest.approx(9) and x**2 <= result.floor < 9.1


@pytest.mark.parametrize("kappa", [1, 1.1])
def test_noisy_calls_at_one_point_keep_their_own_errors(kappa):
    result = verified(iqc.certify(DAMPED, smooth(kappa), noise=iqc.GradientNoise(1)))
    A, P = np.array([[0.89, 0.1], [1, 0]]), np.zeros((2, 2))
    for _ in range(5000):
        P = A @ P @ A.T + np.diag([0.01**2 + 2 * 0.1**2, 0])
    assert P[0, 0] <= result.floor < 2 * P[0, 0]
    assert "each call has an error of its own" in result.notes[0]
    assert len(result.signals["lmi_matrix"]) <= 8  # of 11 without sharing the exact values


def test_sharing_exact_values_changes_no_rate():
    noise = iqc.RelativeError(0.1)
    named = iqc.algorithm("g = grad(x)\nx[k+1] = x - g/10")
    twice = iqc.algorithm("x[k+1] = x - grad(x)/20 - grad(x)/20")
    first, second = (iqc.certify(method, smooth(5), noise=noise) for method in (named, twice))
    assert second.problem.rewrites == (SharedValues(),)
    assert verified(second).rho == pytest.approx(first.rho, rel=1e-6)


@pytest.mark.parametrize(
    ("method", "kind", "noise", "rewrite"),
    [
        (OPTIMISTIC, smooth(3), None, SharedCall(0, 1)),  # at two points
        (OPTIMISTIC, smooth(3), None, CarriedCall(1, 0, "g")),  # the wrong way round
        (OPTIMISTIC, smooth(3), None, CarriedCall(0, 7, "g")),
        (OPTIMISTIC, smooth(3), iqc.GradientNoise(1), CarriedCall(0, 1, "g")),
        (OPTIMISTIC, WITHIN_ONE, None, CarriedCall(0, 1, "g")),
        (OPTIMISTIC, WITHIN_ONE, None, SharedValues()),
        (iqc.proximal_point(alpha=1), iqc.StronglyConvex(1), None, ExtraCall("f", 0)),
        (
            iqc.nesterov(),
            smooth(9),
            None,
            FewerStates(fmpq_mat([[1, 0]]), fmpq_mat([[1], [1]]), ("x",)),
        ),
    ],
)
def test_a_rewrite_that_does_not_hold_is_refused(method, kind, noise, rewrite):
    with pytest.raises(iqc.InputError, match="does not hold"):
        replace(pose(method, [kind], noise).problem, rewrites=(rewrite,))


def test_a_file_is_checked_for_its_rewrites():
    data = json.loads(iqc.certify(OPTIMISTIC, smooth(3)).certificate.to_json())
    data["problem"]["method"]["C"][1] = ["-1", "2"]
    with pytest.raises(iqc.InputError, match="does not hold"):
        iqc.Certificate.from_json(json.dumps(data))


@iqc.algorithm
def lagging(x, w, w_prev, *, grad):
    """Its first point diverges, and its second converges."""
    old, g, new = grad(w_prev), grad(x), grad(w)
    return x - g / 10, x + 2 * (w - x) - (new - old) / 100, w


@pytest.mark.parametrize("measure", ["output", "value"])
def test_the_point_of_a_measure_does_not_move(measure):
    problem = pose(lagging, [smooth(10)], measure=measure).problem
    with pytest.raises(iqc.InputError, match="does not hold"):
        replace(problem, rewrites=(CarriedCall(2, 0, "g"),))


def test_a_claim_names_its_point_as_the_equations_do():
    method = iqc.algorithm("x[k+1] = x - grad(x)/10\ny[k+1] = x + 2*(y - x)")
    numbers = {"rho2": "0.81", "P": [[1, 0], [0, 0]], "multipliers": ["0.02"]}
    check = iqc.check(method, smooth(10), measure="output", lmi="sector", **numbers)
    assert "|point[k] - x*|^2 <=" in str(iqc.verify(check.certificate))


@pytest.mark.parametrize(("L", "number"), [(1, np.float32), (1e7, np.float32), (1e16, float)])
def test_a_repair_cannot_turn_a_small_step_round(L, number):
    """As written it diverges, and with the opposite sign of b it would converge."""
    method = iqc.algorithm("x[k+1] = x - a*grad_f(x) + b*grad_g(x)")
    classes = iqc.SmoothStronglyConvex(L / 10, L / 5), iqc.SmoothStronglyConvex(L, 2 * L)
    with pytest.raises(iqc.InputError, match="not fixed points"):
        iqc.certify(method(a=number(2 / (3 * L)), b=number(1 / (7 * L))), *classes)


@pytest.mark.parametrize(
    ("factor", "cause"), [(-1, "rounding error"), (1 + fmpq(1, 10**9), "needs no repair")]
)
def test_a_repair_is_small_and_needed(factor, cause):
    problem = pose(iqc.gradient(), [smooth(2, m=10**9)]).problem
    changed = replace(problem.system, B=factor * problem.system.B)
    with pytest.raises(iqc.InputError, match=cause):
        replace(problem, rewrites=(Repair(changed),))


def test_what_is_left_of_a_cancellation_is_repaired():
    residue = 0.1 + 0.2 - 0.3
    method = iqc.Algorithm([[1, residue], [1, 0]], [-0.1, 0], [1, 0])
    assert verified(iqc.certify(method, smooth(10))).rho == pytest.approx(0.9, rel=1e-5)
