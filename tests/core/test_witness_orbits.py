"""The checker of orbits, against enumeration, published thresholds and altered certificates."""

import cmath
import json
import math
import random
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from flint import acb, arb, fmpq, fmpq_mat
from support import smooth

import iqc_certify as iqc
from iqc_certify.core.exact import rational
from iqc_certify.core.problem import Problem
from iqc_certify.core.system import System
from iqc_certify.core.witnesses import orbit as orbits
from iqc_certify.core.witnesses.orbit import Orbit, Spiral, stays_positive


def accepts(orbit, problem):
    try:
        orbit.check(problem)
    except iqc.InvalidCertificate:
        return False
    return True


@pytest.fixture(scope="module")
def nesterov():
    return iqc.certify(iqc.nesterov(), smooth(100), tight=True).certificate


@pytest.fixture(scope="module")
def cycle():
    return iqc.certify(iqc.heavy_ball(), smooth(25)).certificate


@pytest.mark.parametrize("seed", range(60))
def test_strides_miss_no_dip(seed):
    """The constant is set just above, and then just below, the deepest dip."""
    rng = np.random.default_rng(seed)
    end = int(rng.integers(5, 3000)) if seed % 3 == 0 else None
    decay = 0 if end else -(10 ** rng.uniform(-3, -1))
    sizes = rng.normal(size=3) + 1j * rng.normal(size=3)
    logs = decay + 1j * np.pi * 10 ** rng.uniform(-3, 0, size=3)
    steps = np.arange(1, end or 20_000)
    dip = (sizes * np.exp(steps[:, None] * logs)).real.sum(axis=1).min()
    terms = [(acb(complex(c)), acb(complex(s))) for c, s in zip(sizes, logs, strict=True)]
    if not end:
        dip = min(dip, 0)  # the limit
    assert stays_positive(arb(1e-6 - dip), terms, 1, end, count())
    assert not stays_positive(arb(-1e-6 - dip), terms, 1, end, count())


def least_interpolation_margin(points, m, L):
    """Over all pairs of (y, u, f) in the complex plane, relative to the larger of the two."""
    y, u, f = map(np.array, zip(*points, (0, 0, 0), strict=True))
    dy, du = y[:, None] - y, u[:, None] - u
    q = f[:, None] - f - (u.conj() * dy).real - m * abs(dy) ** 2 / 2
    q -= abs(du - m * dy) ** 2 / (2 * (L - m))
    scale = np.maximum.outer(abs(y), abs(y)) ** 2
    different = ~np.eye(len(y), dtype=bool)
    return (q[different] / scale[different]).min()


def test_the_checker_agrees_with_every_pair_of_points():
    rng, verdicts = random.Random(1), []
    problem = iqc.certify(iqc.heavy_ball(alpha="1/9", beta="4/9"), smooth(25)).problem
    for _ in range(300):
        rho, turn = round(rng.uniform(0.6, 1.15), 3), round(rng.uniform(0.25, 0.4), 3)
        if abs(rho - 1) < 0.02:
            rho, turn = 1, fmpq(rng.randint(1, 3), rng.choice([7, 9, 10, 11]))
        z = rho * cmath.exp(2j * math.pi * float(turn))
        w = 9 * (1 + 4 / 9 - z - 4 / 9 / z)  # the gradient at 1 that sends heavy ball on to z
        value = w.real * rng.uniform(0.4, 0.6)
        steps = range(int(turn.q) if rho == 1 else 150)
        points = [(z**k, w * z**k, value * rho ** (2 * k)) for k in steps]
        u = fmpq_mat([[rational(w.real), rational(w.imag)]])
        orbit = Orbit(rational(rho), (Spiral(rational(turn), u),), (rational(value),))
        verdicts.append(accepts(orbit, problem))
        assert verdicts[-1] == (least_interpolation_margin(points, 1, 25) > 0)
    assert 30 < sum(verdicts) < 270


def test_a_slower_rate_or_a_smaller_class_is_refused(nesterov):
    orbit, problem = nesterov.witness, nesterov.problem
    assert accepts(orbit, problem)
    assert not accepts(replace(orbit, rho=orbit.rho + fmpq(1, 10**5)), problem)
    for factor in fmpq(99, 100), fmpq(101, 100):
        assert not accepts(replace(orbit, values=(orbit.values[0] * factor,)), problem)
    for kind in iqc.SmoothStronglyConvex(1.01, 100), iqc.SmoothStronglyConvex(1, 90), smooth(1):
        assert not accepts(orbit, replace(problem, assumptions={"f": kind}))


@pytest.mark.parametrize(
    ("kind", "admitted"),
    [
        (iqc.Convex(), True),
        (iqc.Smooth(25), True),
        (iqc.Sector(1, 25), True),
        (iqc.Indicator(), False),  # the points are convex, but no indicator has these values
        (iqc.SupportFunction(), False),
        (iqc.GradientDominated(1e-3), False),
        (iqc.Monotone(), False),
    ],
)
def test_only_classes_with_an_interpolation_theorem(cycle, kind, admitted):
    problem = replace(cycle.problem, assumptions={"f": kind})
    assert accepts(cycle.witness, problem) == admitted


def test_a_sector_cannot_give_one_point_two_gradients():
    """Two calls at one point, with different values that each lie in the sector."""

    def problem_with(coupling):
        A, B, C = fmpq_mat([[1]]), fmpq_mat([[-1, -1]]) / 20, fmpq_mat([[1], [1]])
        system = System(A, B, C, fmpq_mat([[0, 0], [coupling, 0]]), ("x",), ("f", "f"))
        return Problem(system, {"f": iqc.Sector(1, 10)})

    orbit = Orbit(fmpq(1, 2), (Spiral(fmpq(0), fmpq_mat([[4, 0], [6, 0]])),), (fmpq(0),) * 2)
    assert accepts(orbit, problem_with(fmpq(-1, 100)))
    assert not accepts(orbit, problem_with(0))


def test_errors_must_be_allowed():
    result = iqc.certify(iqc.nesterov(), smooth(10), noise=iqc.RelativeError(0.1), tight=True)
    orbit, problem = result.certificate.witness, result.problem
    assert orbit.spirals[0].error is not None and accepts(orbit, problem)
    for noise in None, iqc.RelativeError(0.09), iqc.GradientNoise(beta2=100):
        with pytest.raises(iqc.InvalidCertificate, match="error is larger"):
            orbit.check(replace(problem, noise=noise))


def test_a_random_method_has_no_orbit(cycle):
    problem = iqc.certify(iqc.linear([[[0.5]], [[0.1]]], probabilities=[0.5, 0.5])).problem
    with pytest.raises(iqc.InvalidCertificate, match="deterministic"):
        cycle.witness.check(problem)


SPIRAL = {"turn": "1/3", "u": [["39/2", "-4"]], "error": None}


@pytest.mark.parametrize(
    "change",
    [
        {"rho": "0"},
        {"rho": "-1"},
        {"rho": "1." + "0" * 500 + "1"},
        {"spirals": []},
        {"spirals": [SPIRAL] * 33},
        {"spirals": [SPIRAL | {"turn": "0"}]},
        {"spirals": [SPIRAL | {"turn": "4/3"}]},
        {"spirals": [SPIRAL | {"turn": "0." + "3" * 4900}]},
        {"spirals": [SPIRAL | {"u": [["0", "0"]]}], "values": ["0"]},
        {"spirals": [SPIRAL | {"u": [["1"]]}]},
        {"spirals": [SPIRAL | {"u": []}]},
        {"spirals": [SPIRAL | {"error": [["1", "0"]]}]},
        {"values": []},
        {"values": ["1e4000"]},
    ],
    ids=lambda change: str(change)[:50],
)
def test_an_altered_file_is_invalid(cycle, change, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(orbits, "MAX_TERMS", 10**4)
    data = json.loads(cycle.to_json())
    data["witness"] |= change
    (tmp_path / "altered.json").write_text(json.dumps(data))
    assert cli("verify", tmp_path / "altered.json").status == 1
    assert cli.err.startswith("invalid")


def test_work_is_bounded(nesterov, monkeypatch):
    monkeypatch.setattr(orbits, "MAX_TERMS", 30)
    with pytest.raises(iqc.InvalidCertificate, match="too long"):
        iqc.verify(nesterov)
