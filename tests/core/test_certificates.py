"""The certificate file and the exact checker."""

import copy
import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from support import ROOT, smooth

import iqc_certify as iqc
from iqc_certify.core.exact import is_semidefinite
from iqc_certify.core.witnesses.stability import Loop


def data_of(*arguments, **options):
    return json.loads(iqc.certify(*arguments, **options).certificate.to_json())


def check(data):
    return iqc.verify(iqc.Certificate.from_json(json.dumps(data)))


def multiplier(data, rule, *places):
    """A new entry for this multiplier of the decrease condition, in place of any old one."""
    entries = data["proofs"][0]["multipliers"]["decrease"]
    name = {"rule": rule, "subject": "f", "places": list(places)}
    entries[:] = [entry for entry in entries if not name.items() <= entry.items()]
    entries.append(name)
    return name


CALL, NEXT_CALL, SOLUTION = ["call", 0, 0], ["call", 1, 0], ["solution", 0, 0]


@pytest.fixture
def nesterov():
    return data_of(iqc.nesterov(), smooth(100))


CASES = {
    "interpolation": lambda: data_of(iqc.nesterov(), smooth(100)),
    "off-by-one": lambda: data_of(iqc.nesterov(), smooth(100), lmi="off-by-one"),
    "dissipativity": lambda: data_of(iqc.nesterov(), smooth(100), lmi="dissipativity"),
    "sector": lambda: data_of(iqc.gradient(), smooth(10)),
    "lyapunov": lambda: data_of(iqc.linear([[0.5, 1], [0, 0.9]])),
    "reduced": lambda: data_of(iqc.saga(n=20), smooth(10)),
    "reduced-values": lambda: data_of(iqc.sag(n=1000), smooth(10)),
    "noise": lambda: data_of(
        iqc.gradient(), smooth(10), noise=iqc.GradientNoise(1, 4), lmi="sector"
    ),
    "epochs": lambda: data_of(iqc.svrg(), smooth(10)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_better_rate_pasted_in_is_rejected(case):
    data = CASES[case]()
    assert check(data).status == "converges"
    rho2 = fmpq(data["rho2"])
    data["rho2"] = str(rho2 - (1 - rho2) / 10**5)
    with pytest.raises(iqc.InvalidCertificate):
        check(data)
    step_rho2 = fmpq(data["proofs"][0]["rho2"])
    data["proofs"][0]["rho2"] = str(step_rho2 - (1 - step_rho2) / 10**3)
    with pytest.raises(iqc.InvalidCertificate, match="decrease"):
        check(data)


@pytest.mark.parametrize("case", CASES)
def test_a_slower_witness_pasted_in_is_rejected(case):
    data = CASES[case]()
    data["witness"]["rho"] = str(fmpq(data["witness"]["rho"]) + fmpq(1, 10**9))
    with pytest.raises(iqc.InvalidCertificate, match="witness"):
        check(data)


@pytest.mark.parametrize(
    "other",
    [
        lambda: data_of(iqc.heavy_ball(), smooth(100), lmi="sector"),
        lambda: data_of(iqc.nesterov(), smooth(101)),
        lambda: data_of(iqc.gradient(), smooth(100)),
        lambda: data_of(iqc.nesterov(), iqc.Sector(1, 100)),
        CASES["reduced"],
    ],
)
def test_another_problem_pasted_in_is_rejected(nesterov, other):
    with pytest.raises(iqc.InvalidCertificate):
        check(nesterov | {"problem": other()["problem"], "witness": None})


def test_the_zero_solution_proves_nothing(nesterov):
    nesterov["proofs"][0] |= {
        "matrices": {"P": [["0"] * 3] * 3},
        "weights": ["0"],
        "multipliers": {},
    }
    with pytest.raises(iqc.InvalidCertificate, match="positivity"):
        check(nesterov)


def test_a_semidefinite_P_does_not_certify_an_unstable_system():
    data = data_of(iqc.linear(np.diag([0.5, 2])))
    data |= {"rho2": "1/4", "witness": None}
    data["proofs"][0] |= {"rho2": "1/4", "matrices": {"P": [["1", "0"], ["0", "0"]]}}
    with pytest.raises(iqc.InvalidCertificate, match="positivity"):
        check(data)


def test_a_singular_lmi_is_accepted_at_the_exact_rate():
    data = data_of(iqc.gradient(), smooth(10))
    data["rho2"] = data["proofs"][0]["rho2"] = "81/100"
    multiplier(data, "sector", CALL, SOLUTION)["value"] = "1/50"
    assert check(data).rho2 == fmpq(81, 100)
    data["rho2"] = data["proofs"][0]["rho2"] = "0.80999999999999999999999999999999999"
    with pytest.raises(iqc.InvalidCertificate):
        check(data)


def test_a_negative_multiplier_is_rejected(nesterov):
    multiplier(nesterov, "interpolation", NEXT_CALL, CALL)["value"] = "-1e-24"
    with pytest.raises(iqc.InvalidCertificate, match="negative"):
        check(nesterov)


def test_a_fact_that_the_run_does_not_have_is_rejected(nesterov):
    multiplier(nesterov, "interpolation", ["call", 2, 0], CALL)["value"] = "1"
    with pytest.raises(iqc.InvalidCertificate, match="no such fact"):
        check(nesterov)


@pytest.mark.parametrize("case", CASES)
def test_the_order_of_the_multipliers_means_nothing(case):
    data = CASES[case]()
    rho2 = check(data).rho2
    for entries in data["proofs"][0]["multipliers"].values():
        entries.reverse()
    assert check(data).rho2 == rho2


def test_only_the_checker_makes_a_claim(nesterov):
    claim = check(nesterov)
    forged = replace(claim.certificate, rho2=fmpq(1, 4))
    for forge in (
        lambda: iqc.Claim(forged, None),
        lambda: iqc.Claim(object(), forged, None),
        lambda: replace(claim, certificate=forged),
    ):
        with pytest.raises((TypeError, ValueError)):
            forge()


def test_a_witness_outside_the_class_is_rejected(nesterov):
    nesterov["witness"]["oracles"]["f"]["U"] = [["99/100"]]
    with pytest.raises(iqc.InvalidCertificate, match="is not L-smooth"):
        check(nesterov)


def test_a_rotation_is_no_gradient(nesterov):
    graph = {"Y": [["1", "0"], ["0", "1"]], "U": [["50", "-10"], ["10", "50"]]}
    nesterov["witness"] |= {"rho": "0", "oracles": {"f": graph}}
    with pytest.raises(iqc.InvalidCertificate):
        check(nesterov)


def test_every_field_that_the_check_uses_is_in_the_claim():
    data = json.loads((Path(__file__).parents[1] / "certificates/format-2/epochs.json").read_text())
    data["problem"]["noise"] |= {"n": 10, "replacement": False}
    with pytest.raises(iqc.InputError, match="with replacement"):
        check(data)
    assert "plus 1 x* is zero" in str(check(data_of(iqc.sdca(n=5), smooth(10))))


def test_names_cannot_pass_for_assumptions(nesterov):
    text = json.dumps(nesterov)
    with pytest.raises(iqc.InputError, match="cannot name an oracle"):
        iqc.Certificate.from_json(text.replace('"f"', '"f is convex; h"'))
    renamed = iqc.Certificate.from_json(text.replace('"x_prev"', '"x; L = 1000"'))
    assert "next 'x; L = 1000' = x" in str(iqc.verify(renamed))


def test_a_small_file_cannot_demand_huge_work(nesterov):
    system = nesterov["problem"]["method"]
    system |= {"calls": ["f"] * 7, "C": system["C"] * 7, "D": [["0"] * 7] * 7}
    system["B"] = [line * 7 for line in system["B"]]
    nesterov["proofs"][0]["history"] = 10
    with pytest.raises(iqc.InvalidCertificate, match="too many inequalities"):
        check(nesterov | {"witness": None})
    data = data_of(iqc.linear(np.eye(25) / 2 * np.ones((2, 1, 1)), [0.5, 0.5]))
    data["problem"]["method"]["A"][0][0][1] = "1e-5000"
    with pytest.raises(iqc.InputError, match="too long"):
        check(data)


@pytest.mark.parametrize("place", ["class", "witness", "rate"])
def test_long_numbers_are_refused_before_any_work(place):
    data = data_of(iqc.nesterov(), smooth(100), history=8)
    long = [f"{10**4000 + i}/{7**4700 + i}" for i in range(4)]
    if place == "class":
        data["problem"]["assumptions"]["f"]["m"] = "1e-4999"
    elif place == "witness":
        data["witness"]["oracles"]["f"] = {"Y": [long[:2]] * 2, "U": [long[2:]] * 2}
    else:
        data["rho2"], *data["proofs"][0]["weights"][:3] = long
    with pytest.raises(iqc.InputError, match="too long"):
        check(data)


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


JUNK = [None, True, 0, -1, 2, 10**40, 0.5, [], [[]], [["1"]], {}]
JUNK += ["", "0", "-1", "1/0", "nan", "1e9999", "9**9**9", "x", "sector", "value"]


@pytest.mark.parametrize("case", CASES)
def test_damaged_certificates_get_a_message_or_stay_true(case):
    original, draw = CASES[case](), random.Random(case)
    truth = check(original)
    for _ in range(250):
        data = copy.deepcopy(original)
        parent, key = draw.choice(list(places(data)))
        if draw.random() < 0.15:
            del parent[key]
        else:
            parent[key] = draw.choice(JUNK)
        try:
            claim = check(data)
        except (iqc.InputError, iqc.InvalidCertificate):
            continue
        assert str(claim)
        if data["problem"] == original["problem"]:
            assert claim.rho2 is None or claim.rho2 >= truth.rho2_lower
            assert claim.rho2_lower is None or claim.rho2_lower <= truth.rho2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[]", "format"),
        (lambda text: text.replace("certificate/2", "certificate/9"), "format"),
        (lambda text: text.replace('"rho2"', '"rho2": "1/2", "rho2"', 1), "twice"),
        (lambda text: text.replace('"measure"', '"maesure"'), "Did you mean 'measure'"),
        (lambda text: text.replace('"L": "100"', '"L": 100.0'), "exact number"),
        (lambda text: text.replace('"L": "100"', f'"L": "{"9" * 10**6}"'), "digits"),
        (lambda text: text.replace('["1", "0"]', '["1"]'), "same length"),
    ],
)
def test_unreadable_files_name_the_cause(nesterov, damage, cause):
    with pytest.raises(iqc.InputError, match=cause):
        iqc.Certificate.from_json(damage(json.dumps(nesterov)))


def test_a_file_from_windows_is_read(tmp_path):
    certificate = iqc.certify(iqc.gradient(), smooth(10)).certificate
    (tmp_path / "p.json").write_text(certificate.to_json(), encoding="utf-8-sig", newline="\r\n")
    assert iqc.verify(tmp_path / "p.json").certificate == certificate


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "proof.json"
    iqc.certify(iqc.gradient(), smooth(5)).save(path)
    precious = path.read_text()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(iqc.InputError, match="No space"):
        iqc.certify(iqc.gradient(), smooth(10)).certificate.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("proof.json", precious)
    ]


def test_verify_needs_no_solver(tmp_path):
    iqc.certify(iqc.nesterov(), smooth(100)).save(tmp_path / "proof.json")
    modules = ["clarabel", "scs", "cvxpy", "scipy", "numpy"]
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    code = f"{blocked}; from iqc_certify.cli.app import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "verify", tmp_path / "proof.json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "rho = 0.927933" in done.stdout
    assert "m = 1, L = 100" in done.stdout


@pytest.mark.parametrize("seed", range(40))
def test_exact_tests_agree_with_eigenvalues(seed):
    generator = np.random.default_rng(seed)
    size = int(generator.integers(1, 16))
    factor = generator.integers(-3, 4, (size, max(1, size - 1)))
    gram = fmpq_mat((factor @ factor.T).tolist())
    assert is_semidefinite(gram)
    if size > 1:  # it is singular, so any shift down makes it indefinite
        assert not is_semidefinite(gram - fmpq_mat(np.eye(size, dtype=int).tolist()) / 10**40)

    A = generator.integers(-9, 10, (2, size, size)) + 10 * np.eye(size, dtype=int)
    steps = [(fmpq(1, 2), fmpq_mat(M.tolist())) for M in A]
    squares = sum(np.kron(M, M) for M in A) / 2
    for loop, radius in (
        (Loop([(fmpq(1), steps[0][1])], (size,)), max(abs(np.linalg.eigvals(A[0])))),
        (Loop(steps, (size,)), max(abs(np.linalg.eigvals(squares))) ** 0.5),
    ):
        assert loop.is_no_faster_than(fmpq(int(radius * 1e6) - 1, 10**6))
        assert not loop.is_no_faster_than(fmpq(int(radius * 1e6) + 2, 10**6))


def with_keys_reversed(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])))


def test_the_order_of_keys_means_nothing():
    paths = sorted((ROOT / "tests" / "certificates").glob("*/*.json"))
    assert len(paths) > 50
    for text in (path.read_text() for path in paths):
        first, second = map(iqc.Certificate.from_json, (text, with_keys_reversed(text)))
        assert iqc.verify(second).status == iqc.verify(first).status


def test_oracles_that_are_not_in_alphabetical_order_keep_theirs():
    method = iqc.algorithm("x[k+1] = prox_a(x - grad_z(x), 1)")
    result = iqc.bound(method, {"z": iqc.SmoothConvex(1), "a": iqc.Convex()}, steps=2)
    data = json.loads(result.certificate.to_json())
    reread = iqc.Certificate.from_json(json.dumps(data, sort_keys=True))
    assert str(iqc.verify(reread)) == str(iqc.verify(result.certificate))
    data["problem"]["oracles"] = ["z", "z"]
    with pytest.raises(iqc.InputError, match="each oracle of its assumptions once"):
        iqc.Certificate.from_json(json.dumps(data))
