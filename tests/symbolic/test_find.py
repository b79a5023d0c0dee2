"""Theorems with no P given: found, proposed, refuted, saved, and true of real runs."""

import json
import math
import random
import re
from functools import cache

import numpy as np
import pytest
import sympy
from flint import fmpq
from support import ROOT

import iqc_certify as iqc

STORED = ROOT / "tests" / "certificates" / "theorems"
ALL = "0 < m <= L"
DELAYED = iqc.algorithm("x[k+1] = x - alpha*grad(x[k-1])")(alpha="L/(L + m)^2")
ROOT_END = "m > 0, L >= (1 + sqrt(2))*m"


prove_once = cache(iqc.prove)


def proposed(name, domain=ALL):
    return prove_once(name, find=True, domain=domain)


def reloaded(theorem):
    return iqc.verify(iqc.Certificate.from_json(theorem.certificate.to_json()))


@pytest.mark.parametrize(
    ("method", "rho", "domain", "tight"),
    [
        (iqc.gradient(alpha="2/(m + L)"), "(L - m)/(L + m)", ALL, True),
        (iqc.admm(), "1/(1 + sqrt(m/L))", ALL, True),
        (iqc.extragradient(), "1 - m/(4*L)", ALL, False),
        (iqc.optimistic_gradient(), "1 - m/(6*L)", ALL, False),
        (iqc.heavy_ball(alpha="1/L", beta="1/4"), "1 - m/(2*L)", ALL, False),
        (DELAYED, "L/(L + m)", "m > 0, L >= 3*m", True),
        (DELAYED, "L/(L + m)", ROOT_END, True),
        (iqc.proximal_gradient(), "1 - alpha*m", f"{ALL}, 0 < alpha <= 2/(m + L)", True),
        (iqc.extragradient(), "1 - alpha*m/2", f"{ALL}, 0 < alpha <= 1/(2*L)", False),
        (iqc.douglas_rachford(), "1/(1 + sqrt(m/L))", "0 < m < L, L >= 3*m", True),
        (iqc.saga(), "sqrt(1 - min(1/(3*n), m/(3*L)))", f"{ALL}, n >= 1", False),
    ],
)
def test_a_proof_is_found_and_its_file_verifies(method, rho, domain, tight):
    theorem = iqc.prove(method, rho=rho, domain=domain)
    claim = reloaded(theorem)
    assert theorem.converges and claim.converges and theorem.tight == claim.tight == tight


@pytest.mark.parametrize(
    ("name", "domain", "rho2"),
    [
        ("gradient", ALL, "(1 - m/L)**2"),
        ("gradient", f"{ALL}, 0 < alpha < 2/L", "Max(1 - alpha*m, alpha*L - 1)**2"),
        ("douglas-rachford", ALL, "1/(1 + sqrt(m/L))**2"),
        ("forward-step", ALL, "1 - m**2/L**2"),
        ("triple-momentum", ALL, "(1 - sqrt(m/L))**2"),
        ("nesterov", ALL, "(1 - 2*sqrt(m/L)/3)**2"),
    ],
)
def test_the_closed_form_is_proposed(name, domain, rho2):
    theorem = proposed(name, domain)
    difference = sympy.sympify(theorem.rho2.replace("max", "Max")) - sympy.sympify(rho2)
    assert theorem.converges and sympy.simplify(difference) == 0


def test_triple_momentum_has_the_short_identity():
    theorem = proposed("triple-momentum")
    text = " ".join(str(theorem).split())
    assert theorem.tight and "|x[k+1] - rho2 x[k]|^2" in text
    assert re.search(r"rho2 V\[k\] - V\[k\+1\] = rho2 H_2 \+ \(1 - rho2\) H_3 W is", text)
    assert "C rho^(2*(k - 1))" in text  # at m = L the rate is 0, and x_prev is x0 after one step


def test_the_theorem_for_nesterov_is_true_of_real_runs():
    """V from the certificate, along the method on a function that is no quadratic."""
    (case, _) = proposed("nesterov").certificate.cases
    assert sum(map(len, case.proof["multipliers"].values())) <= 4
    draw = random.Random(0)
    for L in (1.5, 30, 2000):
        m = draw.uniform(0.5, 1)
        s = math.sqrt(m / L)

        def at(formula, s=s, L=L):
            return float(sympy.sympify(formula).subs({"s": s, "L": L}))

        P = np.array([list(map(at, line)) for line in case.proof["matrices"]["P"]])
        weight, unit = at(case.proof["weights"][0]), at(case.proof["unit"])
        x, before, values = 3.0, -2.0, []
        for _ in range(6):
            y = x + (1 - s) / (1 + s) * (x - before)
            u, f = m * y + (L - m) * math.tanh(y), m * y * y / 2 + (L - m) * math.log(math.cosh(y))
            z = np.array([x, before, u])
            values.append(z @ P @ z + weight * f)
            assert values[-1] >= unit * (x * x + before * before) and unit > 0
            x, before = y - u / L, x
        assert all(np.array(values[1:]) <= (1 - 2 * s / 3) ** 2 * np.array(values[:-1]))


@pytest.mark.parametrize(
    ("method", "rho", "domain", "least"),
    [
        (iqc.gradient(), "(1 - m/L)*(1 - 1e-20)", ALL, 1),
        (iqc.gradient(), "1 - m/L*(1 + 1e-9*(1 - 1e9*m/L))", ALL, 10**9),
        (iqc.triple_momentum(), "1 - sqrt(m/L)*(1 + max(0, 1e-6 - sqrt(m/L)))", ALL, 10**12),
        (iqc.forward_step(), "sqrt(1 - m^2/L^2*(1 + (1 - 1e9*m/L)/1e12))", ALL, 10**9),
        (iqc.triple_momentum(), "1 - sqrt(m/L)*(1 + max(0, 1 - 1e9*m/L)/1000)", ALL, 10**9),
        (iqc.nesterov(), "1 - 0.75*sqrt(m/L)", ALL, 1),
        (iqc.heavy_ball(), "1 - m/(100*L)", ALL, 9),
        (DELAYED, "L/(L + m)", "m > 0, L >= sqrt(2)*m", 1),
    ],
)
def test_a_false_rate_is_refuted_by_a_witness(method, rho, domain, least):
    theorem = iqc.prove(method, rho=rho, domain=domain)
    m, L = theorem.point["m"], theorem.point["L"]
    assert theorem.status == "refuted" and least * m <= L
    claimed = sympy.sympify(rho.replace("max", "Max"), rational=True).subs(
        {"m": str(m), "L": str(L)}
    )
    assert sympy.Rational(str(reloaded(theorem).rho2_lower)) > claimed**2
    assert "x[0] = " in str(theorem)


def test_a_rate_that_is_only_not_found_is_undecided():
    theorem = iqc.prove(iqc.nesterov(), rho="1 - 0.6*sqrt(m/L)", domain=ALL, lmi="sector")
    assert theorem.status == "undecided" and "no witness refutes it" in theorem.reason
    with pytest.raises(iqc.InputError, match="no certificate"):
        _ = theorem.certificate


@pytest.mark.parametrize(
    ("domain", "rho2", "status"),
    [
        ("0 < a <= sqrt(2)", "2", "proved"),
        ("0 < a <= sqrt(2)", "2 - 1e-30", "refuted"),
        ("a > 0, 1/a >= (sqrt(5) - 1)/2", "a + 1", "proved"),
        ("a > 0, 1/a >= (sqrt(5) - 1)/2 - 1e-20", "a + 1", "refuted"),
        ("0 < a, a^2 <= 2", "a^2 + 0*(1/(2 - a^2))", "undecided"),  # a pole at the very end
        ("0 < a, a^2 <= 2, a^2 >= 2", "1", "undecided"),  # one point, and no rational one
    ],
)
def test_an_irrational_end(domain, rho2, status):
    assert iqc.prove(iqc.linear([["a"]]), domain=domain, rho2=rho2).status == status


def changed(theorem, path, value):
    data = place = json.loads(theorem.certificate.to_json())
    *parents, last = path
    for key in parents:
        place = place[key]
    place[last] = value(place[last]) if callable(value) else value
    return iqc.Certificate.from_json(json.dumps(data))


FIRST = ("cases", 0)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("rho2",), "(1 - sqrt(m/L))^2*(1 - max(0, 1 - 1e9*m/L)/1e9)"),
        (("domain", "conditions"), ["0 <= m <= L", "L > 0"]),
        (("definitions", "alpha"), "(1 + r)/L*(1 + 1e-20)"),
        (("definitions", "r"), "r"),
        (("problem", "assumptions", "f", "L"), "2*L"),
        (("problem", "method", "B"), [["-max(alpha, 0)"], ["0"]]),
        (("cases",), lambda cases: cases[:1]),
        ((*FIRST, "share"), "1"),
        ((*FIRST, "share"), None),
        ((*FIRST, "slopes"), {"f": "L*s"}),
        ((*FIRST, "slopes"), {"f": "L*s^2/2"}),
        ((*FIRST, "edges"), ["1 - 2*s"]),
        ((*FIRST, "parameters", "s"), "m/L"),
        ((*FIRST, "proof", "unit"), "0"),
        ((*FIRST, "proof", "unit"), lambda unit: f"({unit})*(1 - 2*s)^2"),
        ((*FIRST, "proof", "weights", 0), lambda weight: f"({weight})*(1 - 3*s)/(1 - 3*s)"),
        ((*FIRST, "proof", "multipliers", "decrease", 0, "value"), lambda x: f"{x} + s^9/1e30"),
        ((*FIRST, "proof", "history"), "s"),
    ],
)
def test_an_altered_theorem_is_invalid(path, value):
    with pytest.raises(iqc.InvalidCertificate):
        iqc.verify(changed(proposed("triple-momentum"), path, value))


def test_a_wider_domain_than_the_algebraic_end_is_invalid():
    theorem = iqc.prove(DELAYED, rho="L/(L + m)", domain=ROOT_END)
    with pytest.raises(iqc.InvalidCertificate):
        iqc.verify(changed(theorem, ("domain", "conditions"), ["m > 0, L >= (1 + sqrt(1.9999))*m"]))


@pytest.mark.parametrize("name", ["gradient", "nesterov", "saga", "sgd"])
def test_a_given_proof_is_saved_too(name):
    claim = reloaded(iqc.prove(name))
    # At m = L Nesterov's rate is 0, which holds of the value and not of the iterate before.
    assert claim.converges and ("f(x[k]) - f* <=" in str(claim)) == (name == "nesterov")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_theorem_still_verifies(path):
    claim = iqc.verify(path)
    assert claim.converges and claim.certificate.to_json() == path.read_text()


def test_at_the_command_line(cli, tmp_path):
    saved, problem = tmp_path / "theorem.json", tmp_path / "problem.toml"
    assert cli("prove", "gradient", "--rho", "1 - m/L", "--find", "--save", saved).status == 0
    assert "The rate is tight" in cli.out
    assert cli("verify", saved, "--json").json["tight"] and cli.json["domain"] == [ALL]
    assert "\\frac{ m }{ L }" in cli("explain", saved, "--format", "latex").out
    for refused in (["witness", saved], ["check", saved], ["explain", saved, "--short"]):
        assert cli(*refused).status == 2
    assert cli("prove", "gradient", "--rho", "1 - 2*m/L", "--find", "--save", saved).status == 1
    assert iqc.verify(saved).rho2_lower > fmpq(0)
    problem.write_text(
        'algorithm = "extragradient"\n[proof]\ndomain = "0<m<L"\nrho = "1 - m/(4*L)"'
    )
    assert cli("prove", problem, "--json").json["status"] == "proved"
    assert cli("prove", "heavy-ball").status == 2 and "--find" in cli.err
    assert cli("prove", "gradient", "--find", "--lmi", "secotr").status == 2


@pytest.mark.parametrize("method", [iqc.gradient(alpha="3/L"), iqc.heavy_ball])
def test_a_method_that_diverges_is_shown_to_have_no_rate(method):
    theorem = iqc.prove(method, find=True)
    assert theorem.status == "refuted" and "does not converge on" in theorem.reason
    assert iqc.verify(theorem.witness.certificate).status == "does-not-converge"
    assert theorem.rho2 is None


def test_a_class_with_numbers_is_no_domain():
    with pytest.raises(iqc.InputError, match="takes no class with numbers"):
        iqc.prove(iqc.gradient, iqc.SmoothStronglyConvex(m=1, L=10))
