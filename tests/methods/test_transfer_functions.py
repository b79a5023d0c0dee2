"""Factors that a transfer function's numerator and denominator share, exactly or nearly."""

import math

import pytest
from support import smooth

import iqc_certify as iqc

z = pytest.importorskip("control").tf([1, 0], [1], True)
GRADIENT = -0.1 / (z - 1)  # its rate is max(|1 - 0.1 m|, |1 - 0.1 L|) = 0.9


def certified(system):
    return iqc.certify(iqc.Algorithm(system), smooth(10))


@pytest.mark.parametrize(
    "system", [-0.05 / (z - 1) - 0.05 / (z - 1), GRADIENT * (z - 2) / (z - 2), GRADIENT * z / z]
)
def test_an_exact_factor_cancels_in_silence(system):
    result = certified(system)
    assert (result.rho, result.rho_lower) == pytest.approx((0.9, 0.9), abs=1e-6)
    assert result.notes == ()


@pytest.mark.parametrize(
    "factor",
    [
        z - 0.99,
        z - math.sqrt(0.98),
        z + 0.97,
        (z - 0.99) ** 2,
        (z - math.sqrt(0.997)) ** 2,
        (z - 0.95) * (z - 0.99),
        z**2 - 1.3 * z + 0.97,
        z**2 - math.sqrt(2) * z + 0.99,
    ],
)
def test_a_stable_factor_cancels_however_it_was_rounded(factor):
    result = certified(GRADIENT * factor / factor)
    assert (result.rho, result.rho_lower) == pytest.approx((0.9, 0.9), abs=1e-6)


def test_a_cancellation_up_to_rounding_is_noted():
    result = certified(GRADIENT * (z - 0.9900000000000004) / (z - 0.99))
    assert result.rho == pytest.approx(0.9, abs=1e-6)
    assert "z = 0.99 were equal up to rounding, and were cancelled" in result.notes[0]


def test_a_pole_that_is_only_near_a_zero_stays():
    slow = certified(GRADIENT * (z - 0.99 - 1e-10) / (z - 0.99))
    assert slow.rho_lower == pytest.approx(0.99, abs=1e-6)
    unstable = certified(GRADIENT * (z - 1.1 - 1e-12) / (z - 1.1))
    assert unstable.rho_lower == pytest.approx(1.1, abs=1e-6)


@pytest.mark.parametrize("pole", [1.0, -1.0, 1.5])
def test_an_unstable_pole_within_rounding_of_a_zero_is_refused(pole):
    with pytest.raises(iqc.InputError, match=f"z = {pole:g} that differ by a rounding error"):
        iqc.Algorithm(GRADIENT * (z - pole * (1 + 4e-16)) / (z - pole))


def test_nothing_may_be_left():
    with pytest.raises(iqc.InputError, match="is a constant"):
        iqc.Algorithm((z - 1) / (z - 1))
