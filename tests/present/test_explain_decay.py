"""Explanations of bounds for every k."""

import re
from fractions import Fraction
from functools import cache

import pytest
import sympy

import iqc_certify as iqc
from iqc_certify.spec.problem_file import load_target


@cache
def descent():
    return iqc.certify(iqc.gradient, iqc.SmoothConvex(1))


def test_the_printed_decrease_is_an_identity():
    """In one dimension, with f(p), f'(p) and H_1 read from the text and expanded by SymPy."""
    formulas = [
        b.text for b in iqc.explain(descent(), exact=True).blocks if type(b).__name__ == "Formula"
    ]
    k, x, g0, g1, f0, f1 = sympy.symbols("k x g0 g1 f0 f1")
    points = {"P0": (x, g0, f0), "P1": (x - g0, g1, f1), "Z": (0, 0, 0)}

    def H(p, q):
        (a, u, f), (b, v, h) = points[str(p)], points[str(q)]
        return f - h - v * (a - b) - (u - v) ** 2 / 2

    def read(name):
        text = next(line for line in formulas if line.startswith(f"{name} = ")).split(" = ")[1]
        for old, new in [
            ("x[k+1]", "P1"),
            ("x[k]", "P0"),
            ("x*", "Z"),
            ("f'(P0)", "g0"),
            ("f'(P1)", "g1"),
            ("f(P0)", "f0"),
        ]:
            text = text.replace(old, new)
        text = re.sub(r"<(\w+), (\w+)>", r"\1*\2", text).replace("|", "")
        text = re.sub(r"(?<=[\w)]) (?=[\w(])", "*", text)
        text = re.sub(r"\d+\.\d+(e-?\d+)?", lambda m: f"({Fraction(m[0])})", text)
        return sympy.sympify(text, {"H_1": H}).subs("P0", x)

    V = read("V[k]")
    following = V.subs({k: k + 1, x: x - g0, g0: g1, f0: f1}, simultaneous=True)
    assert V.has(k) and sympy.expand(V - following - read("W_1") - read("S_1")) == 0


def test_every_source_gives_the_argument(tmp_path):
    descent().save(path := tmp_path / "proof.json")
    text = iqc.explain(path).text
    assert "m[k] <= (1/(4 k + 2)) B" in text and "rounded for reading" in text
    assert iqc.explain(descent().claim).text == iqc.explain(descent().certificate).text == text
    assert "~" not in iqc.explain(path, exact=True).text
    with pytest.raises(iqc.InputError, match="made short"):
        iqc.explain(path, short=True)


def test_coefficients_in_k_in_each_format():
    document = iqc.explain(iqc.certify(iqc.halpern), exact=True)
    assert "/(k + 2)" in document.text and "(4/(k + 1)^2) B" in document.text
    assert "V_{k+1}" in document.latex and "V_{k+1}" in document.markdown


def test_a_sum_bounds_the_best_iterate():
    spec = load_target("gradient").with_values({"L": 1, "alpha": 1})
    text = iqc.explain(iqc.certify(spec, assume="smooth")).text
    assert "min(m[0], ..., m[k]) <=" in text and "w(k) m[k] <= B" in text
