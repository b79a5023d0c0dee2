"""The checker agrees with one that was written from the format's specification."""

import json
import random
from fractions import Fraction

import pytest
import second_checker
from support import smooth

import iqc_certify as iqc

CASES = {
    "sector": lambda: iqc.certify(iqc.heavy_ball(), smooth(3), lmi="sector"),
    "history": lambda: iqc.certify(iqc.nesterov(), smooth(10), history=2),
    "noise": lambda: iqc.certify(iqc.nesterov(), smooth(10), noise=iqc.GradientNoise(1, 1)),
}


def ours(data):
    try:
        claim = iqc.verify(iqc.Certificate.from_json(json.dumps(data)))
    except iqc.InvalidCertificate:
        return None
    return Fraction(str(claim.rho2)), Fraction(str(claim.floor or 0))


def theirs(data):
    try:
        return second_checker.check(data)
    except second_checker.Rejected:
        return None


@pytest.mark.parametrize("case", CASES)
def test_the_two_checkers_agree(case):
    text, draw = CASES[case]().certificate.to_json(), random.Random(case)
    assert ours(json.loads(text)) == theirs(json.loads(text)) is not None
    verdicts = []
    for exponent in range(2, 20):
        data = json.loads(text)
        entry = draw.choice(data["proofs"][0]["multipliers"]["decrease"])
        entry["value"] = str(Fraction(entry["value"]) * (1 + Fraction(1, 10**exponent)))
        verdicts.append(ours(data))
        assert verdicts[-1] == theirs(data)
    assert None in verdicts
