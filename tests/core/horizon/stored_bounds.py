"""The stored certificates of bounds, as data that a test may alter."""

import json

from support import ROOT

import iqc_certify as iqc

STORED = ROOT / "tests" / "certificates" / "bounds"


def stored(name, *, without=None):
    """Without its "proof" or its "witness", the other part has to stand alone."""
    data = json.loads((STORED / f"{name}.json").read_text())
    if without == "proof":
        data["bound"] = None
    return data if without is None else data | {without: None}


def claim_of(data):
    return iqc.verify(iqc.Certificate.from_json(json.dumps(data)))


def altered(data, path, value):
    """A path is as in "problem.steps.0.B". A function is applied to what was there."""
    *parents, last = (int(key) if key.lstrip("-").isdigit() else key for key in path.split("."))
    owner = data
    for key in parents:
        owner = owner[key]
    owner[last] = value(owner[last]) if callable(value) else value
    return data
