"""Which floor is found, and what it is a floor of."""

import json

import numpy as np
import pytest
from support import smooth, verified

import iqc_certify as iqc

NOISE = iqc.GradientNoise(1)


@pytest.mark.parametrize("at_rho2", [0.82, 0.9, 0.99, 0.9999])
def test_a_slower_rate_asked_for_costs_no_floor(at_rho2):
    result = iqc.certify(iqc.gradient(alpha=0.1), smooth(10), noise=NOISE, at_rho2=at_rho2)
    assert verified(result).verdict == "proved"
    assert result.floor == pytest.approx(1 / 19, rel=1e-5)


def test_a_traded_rate_is_pointed_out():
    traded, fastest = (
        iqc.certify(iqc.nesterov(), smooth(100), noise=NOISE, prefer=prefer)
        for prefer in ("floor", "rate")
    )
    assert traded.rho > 0.96 and "0.92793" in traded.notes[0]
    assert fastest.rho == pytest.approx(0.927933, abs=1e-6) and not fastest.notes


@pytest.mark.parametrize("steps", [[1, 0.2], [0.2, 1], [0.1, 0.3, 1.5]])
def test_the_floor_of_a_schedule_holds_at_every_step(steps):
    variance, variances = 0, []
    for alpha in steps * 200:
        variance = (1 - alpha) ** 2 * variance + alpha**2
        variances.append(variance)
    method = iqc.periodic(iqc.gradient, alpha=steps)
    result = verified(iqc.certify(method, smooth(1), noise=NOISE))
    assert max(variances) <= result.floor <= max(variances) * (1 + 1e-4)
    assert f"periods of {len(steps)} steps" in str(iqc.verify(result.certificate))


def test_a_floor_of_a_schedule_needs_a_proof_for_each_step():
    method = iqc.periodic(iqc.gradient, alpha=[1, 0.2])
    data = json.loads(iqc.certify(method, smooth(1), noise=NOISE).certificate.to_json())
    first, _ = data["proofs"]
    for proofs in ([first], [first, first]):
        with pytest.raises(iqc.InvalidCertificate):
            iqc.verify(iqc.Certificate.from_json(json.dumps(data | {"proofs": proofs})))


def test_the_floor_of_a_schedule_covers_an_oracle_with_offsets():
    within_one = iqc.QuadraticConstraints([[-1, 1], [1, -1]], offsets=1)
    x, steps, errors = 0.0, [1.9, 0.1], []
    for k in range(400):  # each error pushes the iterate outward
        x = (1 - steps[k % 2]) * x
        x += np.copysign(steps[k % 2], x)
        errors.append(x**2)
    result = verified(iqc.certify(iqc.periodic(iqc.gradient, alpha=steps), within_one))
    assert max(errors) <= result.floor < 1.01 * max(errors)
