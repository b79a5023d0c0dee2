"""The stored certificates of bounds for every k, as data that a test may alter."""

import json

from support import ROOT

import iqc_certify as iqc

STORED = ROOT / "tests" / "certificates" / "sublinear"


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


def claim_of(data):
    return iqc.verify(iqc.Certificate.from_json(json.dumps(data)))


def polynomial(*coefficients):
    """In t, from the constant on."""
    return {"above": list(map(str, coefficients)), "below": ["1"]}
