"""A word that Python reserves, such as lambda, names a parameter like any other."""

import keyword

import pytest
from support import smooth

import iqc_certify as iqc
from iqc_certify.methods.expressions import Scope

FILE = """
[algorithm]
update = "x[k+1] = x - lambda*grad(x)"
[parameters]
m = 1
L = 10
lambda = 0.1
"""


@pytest.mark.parametrize("word", sorted(set(keyword.kwlist) - {"None"}))
def test_a_keyword_is_a_name(word):
    text = f"2*{word} if 0 < {word} and {word} < 4 else -({word})^2"
    assert [Scope({word: value}).evaluate(text) for value in (3, 5)] == [6, -25]


def test_lambda_in_python():
    method = iqc.algorithm("in = grad(x); x[k+1] = x - lambda*in")(**{"lambda": 0.1})
    assert iqc.certify(method, smooth(10)).rho == pytest.approx(0.9)
    stated = iqc.inequality("<u1 - u2, y1 - y2> >= lambda*|y1 - y2|^2", **{"lambda": 2})
    assert stated == iqc.inequality("<u1 - u2, y1 - y2> >= 2*|y1 - y2|^2")


@pytest.fixture
def run(cli, tmp_path):
    def answer(text, command, *arguments):
        (path := tmp_path / "problem.toml").write_text(text)
        assert cli(command, path, *arguments, "--json").status == 0
        return cli.json

    return answer


def test_lambda_in_files_and_commands(run):
    assert run(FILE, "rate", "--set", "lambda=0.05")["rho"] == pytest.approx(0.95)
    stated = (
        FILE + '[assumptions.f]\ninequality = "|u - 5*y + 5*y_star|^2 <= 90*lambda*|y - y_star|^2"'
    )
    assert run(stated.replace("m = 1\nL = 10\n", ""), "rate")["rho"] == pytest.approx(0.8)
    rows = run(FILE, "sweep", "--set", "lambda=0.05,0.1")["rows"]
    assert [row["lambda"] for row in rows] == [0.05, 0.1]


def test_lambda_in_a_theorem(run):
    text = """
    lmi = "sector"
    [algorithm]
    update = "x[k+1] = x - lambda*grad(x)"
    [proof]
    domain = ["0 < m < L", "0 < lambda <= 1/L"]
    rho = "1 - lambda*m"
    P = 1
    multipliers = ["2*lambda*(1 - lambda*m)/(L - m)"]
    """
    assert run(text, "prove")["status"] == "proved"
