"""Each command of docs/homework.md gives the answer that the page states."""

import re
import shlex
import tomllib

import numpy as np
import pytest
import sympy
from support import HOMEWORK, ROOT

import iqc_certify as iqc

PAGE = (ROOT / "docs" / "homework.md").read_text()
m, L, alpha, beta, rho2, lambda_1, lambda_2 = sympy.symbols("m L alpha beta rho2 lambda_1 lambda_2")


@pytest.fixture
def run(cli, monkeypatch):
    """Runs the command at this place in an exercise's section."""
    monkeypatch.chdir(ROOT)

    def command(exercise, index=0, *more):
        section = next(part for part in PAGE.split("\n## ") if exercise in part.split(".")[0])
        line = re.findall(r"^iqc-certify (.*)", section, re.MULTILINE)[index]
        return cli(*shlex.split(line, comments=True), *more)

    return command


def is_zero(M):
    return M.applyfunc(sympy.simplify).is_zero_matrix


def test_the_page_uses_every_file():
    assert set(re.findall(r"homework/(\w+\.toml)", PAGE)) == {p.name for p in HOMEWORK.iterdir()}


def test_1a_and_1b(run):
    A = np.array(tomllib.loads((HOMEWORK / "1a.toml").read_text())["algorithm"]["A"])
    answer = run("1a", 0, "--json").json
    P = np.array(answer["P"])
    assert answer["verdict"] == "proved"
    assert np.linalg.eigvalsh(P)[0] > 0 > np.linalg.eigvalsh(A.T @ P @ A - P)[-1]
    answer = run("1b", 0, "--json").json
    assert 0.9729275 <= answer["rho_lower"] <= max(abs(np.linalg.eigvals(A))) + 1e-14
    assert answer["rho"] <= 0.9729276


def test_1c(run):
    cases = run("1c", 0, "--json").json["cases"]
    assert len(cases) == 20
    for case in cases:
        values = case["parameters"]
        rho = max(abs(1 - values["alpha"] * values[name]) for name in "mL")
        assert case["gap"] == pytest.approx(1 - rho**2, rel=2e-6)
    assert "1 - rho2 - 2*m*L lambda_1" in run("1c", 1).out
    stated = sympy.Matrix([[1 - rho2, -alpha], [-alpha, alpha**2]])
    stated -= lambda_1 * sympy.Matrix([[2 * m * L, -(m + L)], [-(m + L), 2]])
    assert is_zero(iqc.symbolic_lmi(HOMEWORK / "1c.toml").matrix - stated)


def test_2a(run):
    assert "E(z' X_1 z) <= M\n" in run("2a").out
    stated = sympy.Matrix([[1 - rho2, -alpha], [-alpha, alpha**2]])
    stated -= lambda_1 * sympy.diag(-2 * L**2, 1) + lambda_2 * sympy.Matrix([[2 * m, -1], [-1, 0]])
    assert is_zero(iqc.symbolic_lmi(HOMEWORK / "2b.toml").matrix - stated)
    text = run("2a", 1).out
    assert "rho2 = 0.995\n" in text and "<= rho^(2*k) |x[0]|^2 + 0.01\n" in text


def test_2b(run):
    answer = run("2b")
    assert answer.status == 0 and "V[k+1] = " in answer.out and "S = " not in answer.out
    assert "rho^(2*k) + alpha^2*M/(2*m*alpha - 2*L^2*alpha^2)" in answer.out


def test_2c(run):
    answer = run("2c")
    assert answer.status == 0 and len(re.findall(r"proved .* yes +yes +yes", answer.out)) == 2
    assert run("2c", 1).status == 0


def test_3a_and_3b(run):
    t, up = alpha * (2 - L * alpha), 1 + beta
    stated = {
        "X1": [
            [m * beta**2, -m * beta**2, -beta],
            [-m * beta**2, m * beta**2, beta],
            [-beta, beta, t],
        ],
        "X2": [
            [m * up**2, -m * beta * up, -up],
            [-m * beta * up, m * beta**2, beta],
            [-up, beta, t],
        ],
    }
    for index, (name, rows) in enumerate(stated.items()):
        printed = re.findall(r"\[ (.*) \]", run("3a", index).out)
        names = {symbol.name: symbol for symbol in (m, L, alpha, beta)}
        X = sympy.Matrix(
            [[sympy.sympify(e, names) for e in re.split("  +", r.strip())] for r in printed]
        )
        assert is_zero(2 * X - sympy.Matrix(rows))
        assert is_zero(X - iqc.symbolic_lmi(HOMEWORK / "3a.toml").parts[name])


def test_3c(run):
    answer = run("3c", 0, "--json")
    assert (
        answer.status == 0 and [case["verdict"] for case in answer.json["cases"]] == ["proved"] * 4
    )
    for case in run("3c", 1, "--json").json["cases"]:
        P, matrix = case["matrices"]["P"], case["matrices"]["LMI"]
        assert (P["numerical_rank"], matrix["numerical_rank"]) == (1, 1)
        assert matrix["pattern"] == ["-+.", "+-.", "..."]


def test_3d(run):
    answer = run("3d")
    (weight,) = re.findall(r"S = (.*) \|x\[k\] - x_prev\[k\]\|\^2", answer.out)
    root_m, root_L = sympy.sympify("s*ell"), sympy.sympify("ell")
    c = root_m * (root_L - root_m) ** 3 / (2 * root_L * (root_L + root_m))
    assert answer.status == 0 and sympy.simplify(sympy.sympify(weight) - c) == 0
    assert [shape["rank"] for shape in run("3d", 1, "--json").json["matrices"].values()] == [1, 1]
