"""What `rate` prints as a proof passes `check` as printed."""

import re
from fractions import Fraction

import numpy as np
import pytest
from support import HOMEWORK

import iqc_certify as iqc
from iqc_certify.spec.problem_file import load_target


def printed_proof(text):
    """The arguments of `check`, read from the text alone."""
    sections = {}
    for line in text.splitlines():
        if line.startswith(" "):
            sections[next(reversed(sections))].append(re.split(r" {2,}", line.strip()))
        else:
            sections[line] = []
    proof = {"rho2": re.findall(r"rho2 = ([\d./]*\d)", text)[-1]}
    for name in sections.keys() & {"P", "P_spread"}:
        proof[name] = [row[1:] for row in sections[name]]
    for key, title in (("weights", "function values in V"), ("multipliers", "multipliers")):
        if title in sections:
            proof[key] = dict(sections[title])
    return proof


def assert_passes_as_printed(cli, path, *options):
    assert cli("rate", path, *options).status == 0, cli.err
    proof = printed_proof(cli.out)
    family, history = re.search(r"LMI +([\w-]+)(?:, history (\d+))?", cli.out).groups()
    check = iqc.check(load_target(path), lmi=family, history=history and int(history), **proof)
    assert check.valid, cli.out
    return proof


def test_a_nearly_singular_P_stays_positive_definite(cli, tmp_path):
    path = tmp_path / "p.toml"
    path.write_text("at_rho2 = 1\n[algorithm]\nA = [[0.5, 0.4], [0.3, 0.2]]\n")
    proof = assert_passes_as_printed(cli, path)
    (a, b), (_, d) = (map(Fraction, row) for row in proof["P"])
    assert a > 0 and a * d > b * b
    assert iqc.check(load_target(path), rho2=1, P=proof["P"]).valid


def test_homework_1a(cli):
    assert_passes_as_printed(cli, HOMEWORK / "1a.toml")


@pytest.mark.parametrize("seed", range(12))
def test_random_linear_systems(seed, cli, tmp_path):
    A = np.random.default_rng(seed).normal(size=(2 + seed % 4,) * 2)
    A = (A * 0.9 / max(abs(np.linalg.eigvals(A)))).round(3)
    (tmp_path / "p.toml").write_text(f"[algorithm]\nA = {A.tolist()}\n")
    assert_passes_as_printed(cli, tmp_path / "p.toml")


@pytest.mark.parametrize("seed", range(12))
def test_random_momentum_methods(seed, cli, tmp_path):
    rng = np.random.default_rng(seed)
    L, (step, beta) = int(rng.integers(2, 200)), rng.uniform(0.1, 0.7, 2).round(2)
    (tmp_path / "p.toml").write_text(
        f'algorithm = "momentum"\n[parameters]\nm = 1\nL = {L}\nalpha = "{step}/L"\n'
        f"beta = {beta}\ngamma = {beta * (seed % 2)}\n"
    )
    assert "multipliers" in assert_passes_as_printed(cli, tmp_path / "p.toml", "--details")


@pytest.mark.parametrize(
    "problem",
    [
        'algorithm = "saga"\n[parameters]\nn = 20',
        'algorithm = "sgd"\n[parameters]\nsigma2 = 1',
        'algorithm = "douglas-rachford"\n[parameters]',
        'algorithm = "nesterov"\nlmi = "dissipativity"\n[parameters]',
        'algorithm = "nesterov"\nlmi = "off-by-one"\n[parameters]',
        'algorithm = "nesterov"\nmeasure = "value"\n[parameters]',
        'algorithm = "gradient"\nmeasure = "residual"\n[parameters]',
    ],
)
def test_other_lmis_and_measures(problem, cli, tmp_path):
    (tmp_path / "p.toml").write_text(f"{problem}\nm = 1\nL = 10\n")
    assert_passes_as_printed(cli, tmp_path / "p.toml", "--details")
