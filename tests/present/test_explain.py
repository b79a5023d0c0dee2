"""Explanations are read back, as text, and their algebra is redone with SymPy."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pytest
import sympy
from flint import fmpq
from support import HOMEWORK, smooth

import iqc_certify as iqc

PROBLEMS = {
    "gradient": lambda: iqc.certify(iqc.gradient(), smooth(10)),
    "nesterov": lambda: iqc.certify(iqc.nesterov(), smooth(100)),
    "heavy ball": lambda: iqc.certify(iqc.heavy_ball(), smooth(4), history=2),
    "off-by-one": lambda: iqc.certify(iqc.nesterov(), smooth(9), lmi="off-by-one"),
    "dissipativity": lambda: iqc.certify(iqc.nesterov(), smooth(16), lmi="dissipativity"),
    "value": lambda: iqc.certify(iqc.gradient(), smooth(10), measure="value"),
    "splitting": lambda: iqc.certify(iqc.douglas_rachford(), smooth(9)),
    "linear": lambda: iqc.certify(iqc.linear([[0.5, 1], [0, 0.8]])),
    "jumps": lambda: iqc.certify(iqc.linear([[[0.5, 1], [0, 0]], [[0, 0], [1, 0.2]]], [0.5, 0.5])),
    "noise": lambda: iqc.certify(iqc.gradient(), smooth(10), noise=iqc.GradientNoise(1, 4)),
    "inexact": lambda: iqc.certify(iqc.gradient(), smooth(5), noise=iqc.RelativeError(0.1)),
    "sgd": lambda: iqc.certify(iqc.sgd(), smooth(10)),
    "second moment": lambda: iqc.certify(iqc.sgd(), smooth(10), lmi="second-moment"),
    "saga": lambda: iqc.certify(iqc.saga(n=20), smooth(10)),
    "saga in full": lambda: iqc.certify(iqc.saga(n=2), smooth(10), lmi="full"),
    "svrg": lambda: iqc.certify(iqc.svrg(), smooth(10)),
}
NUMBER = r"\d+(?:\.\d+)?(?:e-?\d+)?(?:/\d+)?"
STEP = r"\[k(?:[+-]\d+)?\]"
GRADIENT = rf"grad f\(\w+{STEP}\)"
SIGNAL = rf"(?:\(\w+ - (?:mean\(\w+\)|L y)\)|\w+\(\w+\)|\w+){STEP}"
VALUE = rf"\b[fg]\(\w+{STEP}\)|F{STEP}"


@pytest.fixture(scope="module", params=PROBLEMS)
def result(request):
    return PROBLEMS[request.param]()


def formulas(text):
    """The displayed equations, as (left, right), with continued lines joined."""
    lines = re.findall(r"^    (\S.*? = .*)$", re.sub(r"\n {8}(?=\S)", " ", text), re.MULTILINE)
    return [
        tuple(re.sub(r" >?= 0$", "", line).split(" = ", 1))
        if line.count("=") > 1
        else tuple(line.split(" = "))
        for line in lines
    ]


def expression(text):
    """A formula in one dimension, where a norm is a square and an inner product a product."""
    names = {}

    def symbol(match):
        return names.setdefault(match[0], f"s{len(names)}_")

    text = re.sub(rf"{GRADIENT}|{VALUE}|{SIGNAL}", symbol, text)
    text = re.sub(rf"(?<![\w^]){NUMBER}", lambda match: f"R('{match[0]}')", text)
    text = re.sub(r"\|([^|]*)\|\^2", r"((\1)**2)", text)
    text = re.sub(r"<([^<>]*?), ([^<>]*?)>", r"((\1)*(\2))", text)
    text = re.sub(r"(?<=[\w)]) (?=[\w(])", "*", text)
    known = {short: sympy.Symbol(name) for name, short in names.items()}
    return sympy.sympify(text, {**known, "R": sympy.Rational, "S": sympy.Symbol("S")})


def identities(text):
    """For each condition: its expanded left side, less the printed combination."""
    proof, expanded = (formulas(part) for part in text.split("proof, expanded"))
    is_side = re.compile(r"(rho2 )?V\[k\] - ").match
    starts = (
        [i for i, (left, _) in enumerate(part) if is_side(left)] for part in (proof, expanded)
    )
    for i, j in zip(*starts, strict=False):  # the proof of an average comes later, and is not here
        known = {}
        for left, right in takewhile(lambda line: line[0].startswith("H_"), expanded[j + 1 :]):
            known[sympy.Symbol(left)] = expression(right)
        if proof[i + 1 :] and proof[i + 1][0] == "S":
            assert not re.search(r"(^|\^2 )-", proof[i + 1][1]), "a square has a negative weight"
            known[sympy.Symbol("S")] = expression(proof[i + 1][1])
        combination = expression(proof[i][1])
        for symbol, right in known.items():
            is_equation = re.search(rf"\n    {symbol} = [^=]* = 0\n", text)
            assert is_equation or combination.coeff(symbol) > 0, right
        yield sympy.expand(expression(expanded[j][1]) - combination.xreplace(known))


@pytest.mark.parametrize("short", [False, True])
def test_the_printed_inequalities_add_up(result, short):
    text = iqc.explain(result, short=short, exact=True).text
    differences = list(identities(text))
    assert len(differences) == len(result.used_lmi.conditions)
    assert all(difference == 0 for difference in differences)


def test_the_reader_notices_a_wrong_multiplier():
    text = iqc.explain(PROBLEMS["gradient"](), short=True).text
    assert "0.02 H_1" in text
    assert list(identities(text.replace("0.02 H_1", "0.03 H_1"))) != [0]


def test_the_printed_proof_is_true_of_a_real_run():
    """V, the update and each H, evaluated along Nesterov's method on a function of the class."""
    printed = formulas(iqc.explain(PROBLEMS["nesterov"](), short=True, exact=True).text)
    first = {
        left: expression(right).subs({"m": 1, "L": 100})
        for left, right in printed[::-1]
        if re.fullmatch(r"H_\d+|rho2|[xV]\[k(\+1)?\]", left)
    }
    first["rho2 V[k] - V[k+1]"] = expression(dict(printed)["rho2 V[k] - V[k+1]"])
    assert "L - m" in dict(printed[::-1])["H_1"]

    def f(y):
        return y**2 / 2 + 99 * np.log(np.cosh(y))

    def along(formula, k):
        run = {"x": xs[1:], "x_prev": xs, "y": ys, "u": us}
        values = {}
        for symbol in formula.free_symbols:
            name, shift = re.search(r"(\w+)\[k(.*)\]", symbol.name).groups()
            value = run[name][k + int(shift or 0)]
            values[symbol] = f(value) if symbol.name.startswith("f(") else value
        return float(formula.xreplace(values))

    xs, ys, us = [3.0, -2.0], [], []
    for _ in range(12):
        ys.append(xs[-1] + 9 / 11 * (xs[-1] - xs[-2]))
        us.append(ys[-1] + 99 * np.tanh(ys[-1]))
        xs.append(ys[-1] - us[-1] / 100)
    for k in range(10):
        assert along(first["x[k+1]"], k) == pytest.approx(xs[k + 2])
        now, after = along(first["V[k]"], k), along(first["V[k]"], k + 1)
        decrease = along(first["rho2 V[k] - V[k+1]"], k)
        assert decrease == pytest.approx(float(first["rho2"]) * now - after) and decrease >= 0
        assert now >= xs[k] ** 2 + xs[k + 1] ** 2
        assert all(along(H, k) >= -1e-9 for name, H in first.items() if name.startswith("H_"))


def used(certificate):
    return len(set(re.findall(r"H_\d+", iqc.explain(certificate).text)))


def test_a_short_proof_is_checked_shorter_and_within_its_cost(result):
    short = iqc.shorten(result.certificate)
    claim, gap = iqc.verify(iqc.Certificate.from_json(short.to_json())), 1 - result.exact_rho2
    assert 1 - claim.rho2 >= gap * fmpq(99, 100)
    assert (claim.floor or 0) <= (result.claim.floor or 0) * fmpq(102, 100)
    assert used(short) <= used(result.certificate)
    assert len(short.to_json()) < len(result.certificate.to_json())


def test_short_proofs_of_the_textbook_methods():
    gradient = iqc.shorten(PROBLEMS["gradient"]().certificate)
    assert gradient.rho2 == fmpq(81, 100)
    assert list(gradient.proof.multipliers["decrease"].values()) == [fmpq(1, 50)]
    nesterov = PROBLEMS["nesterov"]().certificate
    assert used(iqc.shorten(nesterov)) <= 3 < used(nesterov)
    assert iqc.shorten(nesterov, cost=1e-4).rho2 - nesterov.rho2 <= (1 - nesterov.rho2) / 10**4
    with pytest.raises(iqc.InputError, match="share of the gap"):
        iqc.shorten(nesterov, cost=2)


def test_a_witness_alone_is_explained():
    certificate = iqc.certify(iqc.gradient(alpha=0.3), smooth(10)).certificate
    text = iqc.explain(replace(certificate, rho2=None, proofs=()), short=True).text
    assert "No rate below 2 holds" in text and "V[k]" not in text
    assert "does not prove convergence" in " ".join(iqc.explain(certificate).text.split())


def test_an_invalid_certificate_is_not_explained_but_is_diagnosed(cli, tmp_path):
    path = tmp_path / "proof.json"
    data = json.loads(PROBLEMS["gradient"]().certificate.to_json())
    path.write_text(json.dumps(data | {"rho2": "4/5"}))
    assert (cli("explain", path).status, cli.out) == (1, "")
    assert cli("check", path, "--json").status == 1
    assert [failure["condition"] for failure in cli.json["failures"]] == ["decrease"]


def test_files_and_formats(cli, tmp_path):
    proof, page = tmp_path / "proof", tmp_path / "page.md"
    cli("explain", "gradient", "--m", 1, "--L", 10, "--short", "--save", proof, "--out", page)
    assert page.read_text().startswith("# ") and iqc.verify(proof).rho2 == fmpq(81, 100)
    assert cli("explain", proof, "--format", "LaTeX").out.startswith("\\documentclass")
    for refused in (["--out", proof], ["--save", proof], ["--format", "pdf"], ["--m", 2]):
        assert cli("explain", proof, *refused).status == 2
    assert iqc.verify(proof).valid
    assert cli("explain", HOMEWORK / "1c.toml").status == 2 and "cases" in cli.err


NAMES = ["\\input{secret}$%}\\end{document}", "a_b^c #&~ \u03c1 \u6f22`<img src=x>[a](b)"]


@pytest.fixture(scope="module")
def awkward():
    method = iqc.Algorithm([[1.1, -0.1], [1, 0]], [-0.2, 0], [1, 0], states=NAMES, calls=["f_a_b"])
    return iqc.explain(iqc.certify(method, smooth(4)), short=True, title=" ".join(NAMES))


def test_names_stay_text(awkward):
    assert all(name in awkward.text for name in NAMES)
    assert "\\input" not in awkward.latex and awkward.latex.count("\\end{document}") == 1
    assert not re.search(r"(?<!\\)(<img|\]\(|`|\\input)", awkward.markdown)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_within_its_margins(awkward, tmp_path):
    documents = [
        awkward,
        iqc.explain(PROBLEMS["nesterov"](), exact=True),
        iqc.explain(PROBLEMS["svrg"]()),
        iqc.prove("nesterov").document(details=True),
        iqc.prove("gradient").document(),
        iqc.prove(iqc.heavy_ball(), rho="1 - m/L", domain="0 < m < L").document(),
        iqc.explain(PROBLEMS["noise"]()),
        iqc.explain(iqc.certify(iqc.l_svrg(n=4), smooth(10))),
        iqc.symbolic_lmi(iqc.saga).document(),
    ]
    preamble = documents[0].latex.partition("\\begin{document}")[0]
    bodies = [d.latex.removeprefix(preamble + "\\begin{document}") for d in documents]
    body = "".join(text.removesuffix("\\end{document}\n") for text in bodies)
    (tmp_path / "all.tex").write_text(f"{preamble}\\begin{{document}}{body}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1000:]
    assert "Overfull" not in run.stdout


def test_own_numbers_are_valid_at_any_scale():
    P = np.array([[50, -45], [-45, 40.5]])
    check = iqc.check(iqc.nesterov(), smooth(100), lmi="dissipativity", rho2=0.9, P=P)
    assert check.valid and [shape.rank for shape in check.structures.values()] == [1, 1]
    assert check.structures["LMI"].pattern == ["-+0", "+-0", "000"]
    assert iqc.verify(check.certificate).rho2 == fmpq(9, 10)
    for scale in (1e-12, 1, 1e12):
        assert iqc.check(
            iqc.gradient(), smooth(10), rho=0.9, P=scale, multipliers=[scale / 50]
        ).valid
        diagonal = scale * np.diag([1, 100])
        assert iqc.check(iqc.linear([[0.5, 1], [0, 0.5]]), rho2=0.5, P=diagonal).valid


def test_a_failure_is_measured():
    check = iqc.check(iqc.gradient(), smooth(10), rho2=0.8, multipliers=[0.02])
    matrix = np.array([[0.2, -0.1], [-0.1, 0.01]]) + 0.02 * np.array([[-10, 5.5], [5.5, -1]])
    ((condition, amount, _),) = check.failures
    assert not check.valid and condition == "decrease"
    assert float(amount) == pytest.approx(np.linalg.eigvalsh(matrix)[-1])
    assert fmpq(81, 100) <= check.nearest_rho2 <= fmpq(82, 100)
    with pytest.raises(iqc.InputError, match="no certificate"):
        _ = check.certificate
    negative = iqc.check(iqc.gradient(), smooth(10), rho2=0.9, multipliers={"lambda_1": -0.5})
    assert "multiplier of sector(y[k], *) is negative: -0.5" in str(negative)


@pytest.mark.parametrize("P", [[[1, 0], [0, 0]], [[0, 0], [0, 0]], [[1, 0], [0, -1]]])
def test_a_lyapunov_matrix_must_be_definite(P):
    check = iqc.check(iqc.linear([[0.5, 0], [0, 2]]), rho2=0.5, P=P)
    assert not check.valid and "positivity" in [failure.condition for failure in check.failures]


def test_the_numbers_of_a_result_can_be_fed_back():
    result = iqc.certify(iqc.saga(n=20), smooth(10))
    numbers = {**result.matrices, "multipliers": result.multipliers}
    assert iqc.check(iqc.saga(n=20), smooth(10), rho2=0.97, **numbers).valid
    assert not iqc.check(iqc.saga(n=20), smooth(10), rho2=0.96, **numbers).valid


def test_checking_at_the_command_line(cli, tmp_path):
    problem = ["check", "nesterov", "--m", 1, "--L", 100, "--lmi", "dissipativity", "--rho2", 0.9]
    saved = tmp_path / "own.json"
    assert cli(*problem, "--P", "[50 -45; -45 40.6]", "--save", saved).status == 1
    assert not saved.exists()
    assert cli(*problem, "--P", "[50 -45; -45 40.5]", "--save", saved).status == 0
    assert iqc.verify(saved).rho2 == fmpq(9, 10)
    assert cli(*problem, "--P", "[50 -45; 45 40.5]").status == 2 and "symmetric" in cli.err
    assert cli(*problem).status == 2 and "needs P" in cli.err


def test_a_random_proof_concludes_only_in_expectation():
    """Its positivity condition may use that the noise has mean zero."""
    method = iqc.nesterov(alpha=0.05, beta=0.3)
    text = iqc.explain(iqc.certify(method, smooth(10), noise=iqc.GradientNoise(1, 4))).text
    assert "E(V[k]) >= E(measure[k])" in " ".join(text.split())


def test_a_lyapunov_function_that_looks_back_says_how_it_starts():
    assert "F[-1] are zero" in " ".join(iqc.explain(PROBLEMS["off-by-one"]()).text.split())


def test_a_short_proof_reaches_a_lower_bound_that_is_simple():
    result = iqc.certify(iqc.gradient(alpha="1/L"), iqc.SmoothStronglyConvex(1, 100))
    assert "rho2 = 0.9801\n" in str(iqc.explain(result, short=True))
