import iqc_certify as iqc


def test_a_gradient_that_grows_is_not_left_undecided():
    result = iqc.certify(iqc.gradient(alpha=2.1), iqc.SmoothConvex(1), measure="gradient")
    assert result.status == "does-not-converge" and 1.09 < result.rho_lower <= 1.1
