"""Exported scripts: each passes on its own, and fails once a multiplier or an equation changes."""

import ast
import re
import subprocess
import sys
from functools import cache

import pytest
from support import ROOT, smooth

import iqc_certify as iqc

HOSTILE = "x'\"]); print('run') #\\"
DECAYS = ROOT / "tests" / "certificates" / "sublinear"
SOURCES = {
    "rate": lambda: iqc.certify(iqc.nesterov(), smooth(100)),
    "splitting": lambda: iqc.certify(iqc.douglas_rachford(), smooth(9)),
    "noise": lambda: iqc.certify(iqc.gradient(), smooth(10), noise=iqc.GradientNoise(1, 4)),
    "table": lambda: iqc.certify(iqc.saga(n=20), smooth(10)),
    "network": lambda: iqc.certify(iqc.nids(w_min=0, w_max=0.5), smooth(4)),
    "bound": lambda: iqc.bound(iqc.fista(), iqc.SmoothConvex(1), iqc.Convex(), steps=3),
    "matrix bound": lambda: iqc.bound(iqc.gradient(alpha=1), iqc.Quadratic(0, 1), steps=3),
    "sublinear": lambda: DECAYS / "accelerated.json",
    "theorem": lambda: iqc.prove(iqc.optimistic_gradient(), rho="1 - m/(6*L)", domain="0 < m <= L"),
    "given theorem": lambda: iqc.prove("nesterov"),
}
IN_SYMBOLS = ("sublinear", "theorem", "given theorem")


@cache
def script(name):
    return iqc.explain(SOURCES[name]()).python


def outcome(text):
    """It runs in this process, as SymPy is slow to import."""
    try:
        exec(text, {})  # noqa: S102 (the script is what is tested)
    except SystemExit as failure:
        return str(failure)
    return "passed"


@pytest.mark.parametrize("name", SOURCES)
def test_a_script_passes_and_notices_each_change(name):
    text = script(name)
    assert outcome(text) == "passed"
    assert ("not rebuilt" in text) == (name == "network")
    multipliers = list(re.finditer(r"\('([^']*)', '>?=', ", text))
    steps = list(re.finditer(r"'x\[(?:k\+)?1\]': \[\s*\('([^']*)'", text))
    assert multipliers and (steps or name in ("splitting", "network"))
    for found in (*multipliers[:: len(multipliers) // 3 + 1], *steps[:1]):
        other = f"({found[1]})*1001/1000" if name in IN_SYMBOLS else "1001/997"
        assert "FAILED" in outcome(text[: found.start(1)] + other + text[found.end(1) :])


@pytest.mark.parametrize("name", SOURCES)
def test_a_script_needs_nothing_of_ours(name):
    nodes = list(ast.walk(ast.parse(script(name))))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
    assert modules - sys.stdlib_module_names == ({"sympy"} if name in IN_SYMBOLS else set())


def test_a_sign_that_fails_far_out_is_noticed():
    text = script("given theorem")
    sign = text[: text.index("CLAIM = ")] + "\nlist(settings({}))".replace(
        "{}", "{'parameters': {'s': True}, 'ends': [], 'edges': []}"
    )
    for formula, verdict in (("(s - 1/10**9)**2", "passed"), ("s - 1/10**9", "FAILED: sign")):
        assert outcome(f"{sign}\nrequire(is_nonnegative(number('{formula}')), 'sign')") == verdict


def test_a_pole_at_one_point_is_noticed():
    text = script("given theorem")
    head = text[: text.index("CLAIM = ")].replace("t:1", "t:2")
    head += "\nlist(settings({'parameters': {'a': False, 'b': False}, 'ends': [], 'edges': []}))"
    assert outcome(f"{head}\nnumber('1/(a**2 - a*b + b**2)')") == "passed"
    assert "pole" in outcome(f"{head}\nnumber('1/((a - 1)**2 + (b - 1)**2)')")


@pytest.mark.parametrize("term", [("-1", "y", "y"), ("-1", "x"), ("-1", "x", "y")])
def test_no_term_is_dropped(term):
    """None of these is a sum of squares, whatever the undefined y is."""
    text = script("bound")
    left = [(["1"], "F", list(term[1:]))]
    identity = {"free": {"x": 0}, "equations": {}, "left": left, "facts": []}
    proof = {"functions": {"F": [(term[0], *range(len(term) - 1))]}}
    assert "FAILED" in outcome(f"{text[: text.index('CLAIM = ')]}\ncheck({identity}, {proof})")


def test_a_script_claims_only_what_it_checks():
    assert "is at most" in script("bound") and "at least" not in script("bound")
    mapped = iqc.chambolle_pock(alpha=0.5, sigma=0.5, s_max=1)
    assert "not rebuilt" in iqc.explain(iqc.certify(mapped, iqc.Convex(), iqc.Convex())).python


def test_names_stay_data(tmp_path):
    method = iqc.Algorithm([[1.1, -0.1], [1, 0]], [-0.2, 0], [1, 0], states=[HOSTILE, "\u6f22"])
    (path := tmp_path / "check.py").write_text(iqc.explain(iqc.certify(method, smooth(4))).python)
    run = subprocess.run([sys.executable, "-I", "-S", path], capture_output=True, encoding="utf-8")
    assert run.returncode == 0 and "run" not in run.stdout.splitlines()
    named = iqc.prove(
        iqc.linear([["exit*lambda"]]), domain="0 < exit < 1, lambda > 0", rho="lambda"
    )
    assert outcome(iqc.explain(named).python) == "passed"


def test_at_the_command_line(cli, tmp_path):
    for _ in range(2):  # it may replace its own file
        assert (
            cli("explain", "gradient", "--m", 1, "--L", 9, "--out", tmp_path / "a.py").status == 0
        )
    assert outcome((tmp_path / "a.py").read_text()) == "passed"
    assert cli("lmi", "gradient", "--format", "python").status == 2 and "no proof" in cli.err
