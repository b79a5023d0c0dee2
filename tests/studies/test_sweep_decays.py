"""Sweeps of sublinear rates."""

import pytest

import iqc_certify as iqc


def test_rows_certificates_and_continuing(tmp_path):
    inputs = {"assume": "smooth-convex", "L": 1, "alpha": [0.5, 1, 3], "jobs": 1}
    files = {"out": tmp_path / "rows.csv", "certificates": tmp_path}
    result = iqc.sweep("gradient", **inputs, **files)
    assert result["status"] == [*["converges-sublinearly"] * 2, "does-not-converge"]
    assert result["constant"][:2] == [0.5, 0.25]  # Drori and Teboulle: 1/(4 alpha k + 2)
    assert (
        iqc.verify(iqc.Certificate.load(tmp_path / result[1]["certificate"])).decay
        == result[1]["decay"]
    )
    again = iqc.sweep("gradient", **inputs, **files)
    assert again.resumed == 3 and again.to_csv() == result.to_csv()
    assert list(result.plot().axes[0].lines[-1].get_ydata()[:2]) == [0.5, 0.25]


def test_coefficients_that_depend_on_k():
    result = iqc.sweep("fast-gradient", L=[1, 2], jobs=1)
    assert result["order"] == [2, 2] and result["constant"] == pytest.approx([2, 4])


def test_only_a_class_without_a_linear_rate_adds_columns():
    assert "order" not in iqc.sweep("gradient", m=1, L=10, alpha=[0.1, 0.3], jobs=1).columns
    assert iqc.sweep("gradient", m=[0, 0.1, 0.2], L=1, alpha=1, jobs=1)["order"] == [1, None, None]
