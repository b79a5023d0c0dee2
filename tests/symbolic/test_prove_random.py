"""Seeded random theorems, right and wrong, against plain arithmetic and the numeric checker."""

import random
from collections import Counter
from fractions import Fraction
from itertools import product

import sympy

import iqc_certify as iqc

GRID = [Fraction(k, 2) for k in range(-4, 7)] + [Fraction(1, 10**9), Fraction(10**9)]
DOMAINS = [
    "0 < a <= b, n >= 1",
    "-2 <= a <= 2, b >= 0, n <= 3",
    "0 <= a < 1, a*b <= 1, n == 2",
    "a > 0, b > 0, n*a >= b",
    "a*a + b*b <= 4, n >= 1",
]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "a", "b", "n", "F(1)", "F(2)", "F(3)"])
    x, y, z = (random_expression(rng, rng.randrange(depth)) for _ in range(3))
    forms = ["{}+{}", "{}-{}", "{}*{}", "{}/{}", "min({},{})", "max({},{})", "abs({}-{})"]
    forms += ["({}-{})**2", "sqrt(({}-{})**2)", "{2} if {0} <= {1} else {0}"]
    return f"({rng.choice(forms).format(x, y, z)})"


def in_fractions(text, point):
    """The value by Python's own arithmetic, or None where there is none."""
    names = {"F": Fraction, "sqrt": lambda x: Fraction(str(sympy.sqrt(sympy.Rational(x))))}
    try:
        return eval(text, names | point)  # noqa: S307 (the text is generated above)
    except ZeroDivisionError:
        return None


def scalar_verdict(rng):
    """x+ = x has the rate 1 + slack exactly where the slack is defined and not negative."""
    slack, domain = random_expression(rng, 3), rng.choice(DOMAINS)
    try:
        theorem = iqc.prove(iqc.linear([[1]]), domain=domain, rho2="1 + " + slack.replace("F", ""))
    except iqc.InputError as error:  # no region is left on which the proof holds
        assert "divides by zero" in str(error)
        return "undefined"

    def fails(point):
        value = in_fractions(slack, point) if all(in_fractions(domain, point)) else 0
        return value is None or value < 0

    if theorem.status == "refuted":
        point = {name: Fraction(str(value)) for name, value in theorem.point.items()}
        assert fails(point) and point["n"].denominator == 1 <= point["n"], (slack, domain)
    elif theorem.status == "proved":
        for a, b, n in product(GRID, GRID, (1, 2, 3, 50)):
            assert not fails({"a": a, "b": b, "n": Fraction(n)}), (slack, domain, a, b, n)
    return theorem.status


def matrix_verdict(rng):
    """A triangular system on a domain with roots, and a P that is often singular on its edge."""
    small = ["0", "s", "t", "s*t", "(s - t)", "(t - s)/2", "1/2", "s^2"]
    a, b, c = (rng.choice(small) for _ in range(3))
    diagonal = ["1", "4", "t", "1 + s", "(1 - s)^2", "1 + (s - t)^2"]
    p, q, r = rng.choice(diagonal), rng.choice(["0", *small]), rng.choice(diagonal)
    proof = {"P": [[p, q], [q, r]], "rho2": rng.choice(["1", "4", "1 + t", "3*t^2", "(s + t)^2"])}
    rows = [[a, b], ["0", c]]
    system = iqc.linear(
        [[e.replace("t", "(y^0.5)").replace("s", "(x^0.5)") for e in r] for r in rows]
    )
    roots = {"s": "sqrt(x)", "t": "sqrt(y)"}
    theorem = iqc.prove(system, domain="0 <= x <= y <= 1, y > 0", where=roots, **proof)

    def holds(s, t):
        def matrix(rows):
            return sympy.Matrix(rows).subs({"s": s, "t": t})

        A, P = matrix([[a, b], [0, c]]), matrix(proof["P"])
        M = matrix([proof["rho2"]])[0] * P - A.T * P * A
        return P[0, 0] > 0 and P.det() > 0 and M.trace() >= 0 and M.det() >= 0

    if theorem.status == "refuted":
        assert not holds(*(sympy.sqrt(sympy.Rational(str(theorem.point[k]))) for k in "xy"))
    elif theorem.status == "proved":
        for i, j in ((0, 1), (1, 1), (0, 8), (8, 8), (4, 8), (1, 8), (3, 4), (7, 8), (2, 4)):
            assert holds(sympy.Rational(i, 8), sympy.Rational(j, 8)), (a, b, c, proof, i, j)
    return theorem.status


def test_branches_poles_and_counts():
    seen = Counter(scalar_verdict(random.Random(seed)) for seed in range(60))
    assert seen["proved"] > 10 and seen["refuted"] > 10


def test_roots_and_singular_matrices():
    seen = Counter(matrix_verdict(random.Random(seed)) for seed in range(40))
    assert seen["proved"] > 2 and seen["refuted"] > 10
