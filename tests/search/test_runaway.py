import pytest

import iqc_certify as iqc


def test_a_gradient_that_grows_is_not_left_undecided():
    result = iqc.certify(iqc.gradient(alpha=2.1), iqc.SmoothConvex(1), measure="gradient")
    assert result.status == "does-not-converge" and 1.09 < result.rho_lower <= 1.1


def test_ctrl_c_leaves_no_result_about_another_measure(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("iqc_certify.search.certify.with_divergence", interrupted)
    with pytest.raises(KeyboardInterrupt):
        iqc.certify(iqc.gradient(alpha=2.1), iqc.SmoothConvex(1), measure="gradient")
    best = iqc.best_so_far()
    assert best.interrupted and best.status == "undecided" and best.certificate is None
