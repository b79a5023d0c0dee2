"""Stored certificates prove what they proved, and the specification names all of format 2."""

import json
import re

import pytest
from support import ROOT

import iqc_certify as iqc
from iqc_certify.core.formats import format2
from iqc_certify.core.formats.schema import ByName, ListOf, Object, OneOf, OrNull
from iqc_certify.core.horizon.certificate import BODY

STORED = ROOT / "tests" / "certificates"
CLAIMS = json.loads((STORED / "format-1-claims.json").read_text())  # by the release that wrote them


def stored(name):
    return json.loads((STORED / "format-1" / f"{name}.json").read_text())


def opened(data):
    return iqc.Certificate.from_json(json.dumps(data))


@pytest.mark.parametrize("name", CLAIMS)
def test_format_1_proves_what_it_did(name):
    claim = iqc.verify(opened(stored(name)))
    found = {key: getattr(claim, key) for key in CLAIMS[name]}
    assert {key: None if x is None else str(x) for key, x in found.items()} == CLAIMS[name]


@pytest.mark.parametrize("name", CLAIMS)
def test_format_1_is_migrated_whole(name):
    old = stored(name)
    certificate = opened(old)
    new = json.loads(certificate.to_json())
    assert iqc.verify(opened(new)).certificate == certificate
    assert new["problem"]["method"] == old["problem"].pop("system")
    assert old["problem"].pop("kind") == "problem"
    assert old["problem"].items() <= new["problem"].items()
    assert old["witness"].items() <= new["witness"].items()
    assert new["rho2"] == old["rho2"]
    for key, value in (old["proof"] or {"values": {}})["values"].items():
        if isinstance(value, list):
            assert new["proofs"][0]["matrices"][key] == value
        elif key != "unit" and value != "0":
            assert f'"{value}"' in json.dumps(new["proofs"]), key


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"unit": "0"}, "unit must be 1"),
        ({"P": "1"}, "size"),
        ({"interpolation(y[k+1], y[k])": "-1e-30"}, "negative"),
        ({"interpolation(y[k+2], y[k])": "1"}, "not an unknown"),
    ],
)
def test_a_false_proof_in_format_1_stays_false(change, cause):
    data = stored("interpolation")
    data["proof"]["values"] |= change
    with pytest.raises(iqc.InvalidCertificate, match=cause):
        iqc.verify(opened(data))


@pytest.mark.parametrize("path", sorted(STORED.glob("format-2/*.json")), ids=lambda p: p.stem)
def test_format_2_is_written_as_it_was_read(path):
    claim = iqc.verify(path)
    assert claim.status != "undecided"
    assert json.loads(claim.certificate.to_json()) == json.loads(path.read_text())


def words_of(schema, seen):
    """The kinds and keys that a schema can read."""
    if id(schema) in seen:
        return set()
    seen.add(id(schema))
    parts = {}
    if isinstance(schema, Object):
        parts = schema.keys
    elif isinstance(schema, OneOf):
        parts = schema.kinds
    elif isinstance(schema, OrNull):
        return words_of(schema.schema, seen)
    elif isinstance(schema, ListOf | ByName):
        return words_of(schema.item, seen)
    return set(parts).union(*(words_of(part, seen) for part in parts.values()))


def test_the_specification_names_every_kind_and_key():
    text = (ROOT / "docs" / "certificate-format.md").read_text()
    words = words_of(format2.CERTIFICATE, set()) | words_of(BODY, set())
    for path in STORED.glob("format-2/*.json"):
        words |= set(re.findall(r'"rule": "([^"]*)"', path.read_text()))
    assert {"carried-call", "groups", "interpolation"} <= words
    assert words - set(re.findall(r"`([^`\n]+)`", text)) == set()
