"""A search that ends undecided goes on by itself, and what it then finds is checked."""

from dataclasses import replace

import pytest
from flint import fmpq
from support import smooth

import iqc_certify as iqc
from iqc_certify.search import certify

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
