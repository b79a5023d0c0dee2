"""A search that ends undecided goes on by itself, and what it then finds is checked."""

from dataclasses import replace

import pytest
from flint import fmpq
from support import smooth

import iqc_certify as iqc
from iqc_certify.core.programs.calls import OracleCall
from iqc_certify.core.programs.unrolling import Unrolling
from iqc_certify.search import certify, escalation

DGD = "x[k+1] = mix(x) - alpha*grad(x)"
TWICE = "x[k+1] = x - alpha*(2*grad(x) - grad(x))"
SHIFTED = """
h[k+1] = h + 0.3*contract(grad(x - alpha/2*grad(x)) - h, 0.6)
x[k+1] = x - alpha*h[k+1]
"""
CONVEX_SUM = iqc.FiniteSum(1, 4, components="convex", sigma2=0)


def verified(result, tmp_path):
    result.save(path := tmp_path / "certificate.json")
    return iqc.verify(path)


def test_a_problem_that_is_decided_at_once_goes_no_further(monkeypatch):
    monkeypatch.delattr(certify, "escalated")
    assert iqc.certify(iqc.nesterov(), smooth(100)).status == "converges"
    assert iqc.certify(iqc.gradient(alpha=1), smooth(100)).status == "does-not-converge"
    flat = iqc.certify(iqc.gradient(alpha=1), iqc.SmoothConvex(1), measure="value")
    assert flat.status == "converges-sublinearly"


def test_more_history_is_tried_unless_one_was_chosen(tmp_path):
    text = "x[k+1] = prox_g(x + 0.822*(x - x[k-1]) - alpha*grad_f(x), alpha)"
    problem = iqc.algorithm(text)(alpha="1.23/L"), smooth(121), iqc.Convex()
    result = iqc.certify(*problem, tol=1e-3)
    assert result.proof.history == 2 and verified(result, tmp_path).status == "converges"
    chosen = iqc.certify(*problem, history=1, tol=1e-3)
    assert chosen.status == "undecided" and "history 2" in chosen.message


def test_probes_see_the_curvature_of_the_mean(tmp_path):
    method = iqc.algorithm(DGD)(alpha=0.05, w_norm=0.3)
    assert iqc.certify(method, CONVEX_SUM, lmi="interpolation", tol=0.1).status == "undecided"
    result = iqc.certify(method, CONVEX_SUM, tol=1e-3)
    assert result.proof.lmi == "probed" and verified(result, tmp_path).status == "converges"
    assert 1 - 0.05 <= result.rho_lower <= result.rho < result.rho_lower + 0.002
    assert "y(probe1)[k] for x[k]" in " ".join(iqc.explain(result).text.split())


def test_probes_need_a_finite_sum():
    with pytest.raises(iqc.InputError, match="finite sum"):
        iqc.certify(iqc.nesterov(), smooth(10), lmi="probed")


@pytest.mark.parametrize("steps", [2, 3, 20])
def test_a_short_averaged_epoch_nearly_has_the_rate_of_the_flattest_quadratic(steps, tmp_path):
    method = iqc.svrg(alpha=0.007, epoch=steps, averaged=True)
    result = iqc.certify(method, iqc.FiniteSum(1, 10), tol=1e-2)
    flattest = sum(0.993**k for k in range(steps)) / steps
    assert verified(result, tmp_path).status == "converges"
    assert flattest <= result.rho < 1 - 0.85 * (1 - flattest)


def test_an_oracle_with_offsets_answers_each_call_anew(tmp_path):
    """With the slopes 1 and 10 in turn, x+ = (1 + 8 alpha) x. A function gives x - alpha grad."""
    method, Q = iqc.algorithm(TWICE)(alpha=0.01), [[-10, 5.5], [5.5, -1]]
    result = iqc.certify(method, iqc.QuadraticConstraints(Q, 1), tol=1e-2)
    assert verified(result, tmp_path).status == "does-not-converge"
    assert 1 <= result.rho_lower <= 1.08 <= result.rho
    assert iqc.certify(method, iqc.QuadraticConstraints(Q)).status == "converges"


def test_an_error_can_rotate(tmp_path):
    result = iqc.certify(iqc.algorithm(SHIFTED)(alpha=0.17), smooth(4), tol=1e-2)
    assert verified(result, tmp_path).status == "does-not-converge"
    assert "right angle" in str(result.claim)
    certificate, witness = result.certificate, result.certificate.witness
    for change, complaint in [
        ({"across": (fmpq(1),), "errors": (fmpq(1, 100),)}, "errors are"),
        ({"across": (fmpq(0), fmpq(0))}, "errors are"),
        ({"across": (fmpq(0),)}, "faster than"),
        ({"across": ()}, "f is not"),
        ({"rho": fmpq(0)}, "positive rate"),
    ]:
        with pytest.raises(iqc.InvalidCertificate, match=complaint):
            iqc.verify(replace(certificate, witness=replace(witness, **change)))


@pytest.mark.parametrize(
    "network", [{"W": [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]}, {"w_min": 0, "w_max": 0.5}]
)
def test_a_network_of_components_that_need_not_be_convex_has_a_witness(network):
    f = iqc.FiniteSum(1, 10, n=3, components="smooth", sigma2=0)
    result = iqc.certify(iqc.algorithm(DGD)(alpha=0.002, **network), f, tol=0.1)
    assert 0.998 <= result.rho_lower <= result.rho < 1


SAGA = "g = grad(x); x[k+1] = x - alpha*(g - t + mean(t)); t[k+1] = g"


@pytest.mark.parametrize("options", [{}, {"measure": "output"}, {"measure": "value"}], ids=str)
def test_a_few_components_are_taken_one_by_one(options, tmp_path):
    method = iqc.algorithm(SAGA, tables=["t"])(alpha=0.43)
    result = iqc.certify(method, iqc.FiniteSum(1, 2, 2, "convex"), tol=1e-2, **options)
    assert result.lmi == "by-component" and verified(result, tmp_path).status == "converges"
    assert 0.979 < result.rho_lower < result.rho < 0.986


@pytest.mark.parametrize(
    ("text", "n", "options", "cause"),
    [
        (SAGA, 7, {}, "2 to 6 entries"),
        (
            SAGA.replace("grad(x)", "grad(x); h = grad(x, draw(2))").replace("(g -", "(h -"),
            2,
            {},
            "batches of 1",
        ),
        (SAGA.replace("x", "t_1"), 2, {"measure": "output"}, "its own name"),
    ],
)
def test_what_cannot_be_taken_by_component_is_refused(text, n, options, cause):
    method = iqc.algorithm(text, tables=["t"])(alpha=0.1)
    with pytest.raises(iqc.InputError, match=cause):
        iqc.certify(method, iqc.FiniteSum(1, 2, n), lmi="by-component", **options)


def test_v_looks_a_random_step_ahead(tmp_path):
    A, B = [[[1.06, -0.06], [1, 0]], [[1.69, -0.69], [1, 0]]], [[[-0.449], [0]], [[-0.483], [0]]]
    method = iqc.Algorithm(A=A, B=B, C=[[1, 0]], probabilities=[0.25, 0.75])
    result = iqc.certify(method, smooth(4.96), tol=1e-2)
    assert result.lmi == "two-step" and verified(result, tmp_path).status == "converges"


@pytest.mark.parametrize(
    "text",
    [
        "x[k+1] = x - compress(grad(x), 1)/5",
        "x[k+1] = x - inexact(grad(x), 0.5)/5",
        "x[k+1] = x - block(grad(x), 3)/5 if coin(0.5) else x",
    ],
)
def test_two_steps_prove_no_more_than_is_true(text):
    """One step is tight here, as a quadratic shows."""
    result = iqc.certify(iqc.algorithm(text), smooth(4), lmi="two-step", tol=1e-3)
    assert result.rho_lower <= result.rho < result.rho_lower + 1e-3


def test_two_steps_are_for_chance_alone():
    with pytest.raises(iqc.InputError, match="history 2"):
        iqc.certify(iqc.nesterov(), smooth(10), lmi="two-step")


def test_a_tall_map_beside_a_finite_sum_has_a_kernel():
    """The part of y that M' does not see never moves."""
    text = "x[k+1] = x - (grad(x) + adjoint(y))/4; y[k+1] = y + linear_map(2*x[k+1] - x)/4"
    method = iqc.algorithm(text)(s_min=1, s_max=2, tall=True)
    result = iqc.certify(method, iqc.FiniteSum(1, 2, sigma2=0), measure="distance", history=0)
    assert result.status == "no-linear-rate"


@pytest.mark.parametrize(
    "options", [{"lmi": "by-component"}, {"lmi": "probed", "history": 2}], ids=str
)
def test_a_sum_of_the_dual_space_is_not_asked_at_an_iterate(options):
    """On the kernel of M only r acts, so x shrinks there by no more than 1 - alpha/10."""
    text = "g = grad(linear_map(x)); t[k+1] = g\n"
    text += "x[k+1] = x - alpha*(grad_r(x) + adjoint(g - t + mean(t)))"
    method = iqc.algorithm(text, tables=["t"])(alpha=0.1, s_min=1, s_max=1.2)
    classes = iqc.FiniteSum(1, 2, 2), iqc.SmoothStronglyConvex(0.1, 0.2)
    assert 0.99 <= iqc.certify(method, *classes, tol=0.1, **options).rho < 1


def test_a_mean_that_is_strongly_convex_is_not_taken_for_flat():
    text = "x[k+1] = mix(x - (grad(x) + adjoint(grad_l(linear_map(x))))/32)"
    method = iqc.algorithm(text)(w_norm=0.5, s_max=1)
    assert iqc.certify(method, CONVEX_SUM, iqc.SmoothConvex(1), tol=0.1).status == "converges"


def test_tight_tries_larger_lmis(monkeypatch):
    monkeypatch.setattr(escalation, "OTHER_ROWS", 50)
    problem = iqc.algorithm(SAGA, tables=["t"])(alpha=0.43), iqc.FiniteSum(1, 2, 2, "convex")
    assert iqc.certify(*problem, tol=0.1).status == "undecided"
    assert iqc.certify(*problem, tol=0.1, tight=True).status == "converges"


def test_no_lmi_can_ask_an_oracle_outside_its_space():
    method = iqc.algorithm("x[k+1] = x - (grad(x) + adjoint(grad_l(linear_map(x))))/16")
    classes = smooth(2), smooth(2)
    program = iqc.certify(method(s_min=1, s_max=2), *classes, tol=0.1).problem.system
    run = Unrolling(program)
    with pytest.raises(iqc.InputError, match="ask l at a point of the other space"):
        run.execute([OracleCall("u", {"x": fmpq(1)}, "l")], run.start())
