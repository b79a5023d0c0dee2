"""Worst cases that are infinite, though no multiple of an example shows it."""

from fractions import Fraction

import numpy as np
import pytest
from campaign.bounds.generator import draw_question
from campaign.bounds.interfaces import result_of
from stored_bounds import altered, claim_of
from support import checked_bound

import iqc_certify as iqc
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.search.horizon.growing import growing_example
from iqc_certify.search.horizon.trials import Trials

F, SET = iqc.SmoothConvex(1), iqc.Indicator()
FROM_ORIGIN = "x[-1] = 0; x[k+1] = x + (x - x[k-1])/2 - grad(x)"
PROXIMAL = "x[k+1] = prox_g(x - grad_f(x), 1)"
FAST = "x[k+1] = prox_g(y - grad_f(y)/50, 1/50); y[k+1] = x[k+1] + k/(k + 3)*(x[k+1] - x)"
SHORT_STEPS = "normal = grad_g(x); x[k+1] = x + (lmo_g(grad_f(x)) - x)/(k + 2)"
CASES = {
    "far from the origin": (FROM_ORIGIN, [F], {"steps": 3}),
    "on a quadratic": (FROM_ORIGIN, [iqc.Quadratic(0.1, 1)], {"steps": 2, "iterate": "average"}),
    "steep at the start": (PROXIMAL, [F, iqc.Convex()], {"steps": 0}),
    "outside the set": (FAST, [F, SET], {"steps": 4, "output": "y"}),
    "a long normal": (PROXIMAL, [F, SET], {"steps": 0, "measure": "gradient", "start": "value"}),
    "a steep linear f": (SHORT_STEPS, [F, iqc.BoundedSet(1)], {"steps": 3}),
    "errors along a face": (
        PROXIMAL,
        [F, SET],
        {"steps": 2, "measure": "distance", "noise": iqc.RelativeError(0.1)},
    ),
}


def result_for(name):
    text, classes, options = CASES[name]
    return iqc.bound(iqc.algorithm(text), *classes, **options)


@pytest.mark.parametrize("name", CASES)
def test_it_is_unbounded(name):
    result = checked_bound(result_for(name))
    assert (result.status, result.witness.kind) == ("unbounded", "growing-points")


def test_the_table_is_the_methods_own_run():
    """Its points lie on f = h (x - x*)^2/2, and the method is run on that here."""
    result = result_for("far from the origin")
    table, run = result.witness, result.problem.transcript
    for t in (0, 10, 1000):
        rows = np.array((table.X + table.velocity * t).tolist(), dtype=float)[:, 0]
        free = {run.vectors[number].label: x for number, x in zip(run.free, rows, strict=True)}
        assert abs(free["x0"] - free["x*"]) <= 1
        found = []
        for h in (0.5, 1):
            x, before = free["x0"], 0
            for _ in range(3):
                x, before = x + (x - before) / 2 - h * (x - free["x*"]), x
            found.append(h * (x - free["x*"]) ** 2 / 2)
        assert pytest.approx(result.bound_lower * (1 + t) ** 2) in found


def scaled(factor):
    return lambda rows: [[str(Fraction(x) * factor) for x in row] for row in rows]


@pytest.mark.parametrize(
    ("name", "path", "value", "reason"),
    [
        ("far from the origin", "witness.velocity.0", ["2"], "every inequality"),
        ("far from the origin", "witness.gains", scaled(2), "every inequality"),
        ("far from the origin", "witness.gains", lambda rows: rows[1:], "two gains"),
        ("far from the origin", "witness.weights", ["4"], "weight 1"),
        ("on a quadratic", "problem.assumptions.f.m", "1/2", "not shown"),
        ("a steep linear f", "problem.assumptions.g.D", "1/1000", "every inequality"),
        ("errors along a face", "problem.noise.delta", "1/1000", "every inequality"),
        ("steep at the start", "witness.gains", scaled(0), "does not grow"),
        ("outside the set", "problem.measure.values.0.weight", "-1", "may be infinite"),
    ],
)
def test_an_altered_table_is_refused(name, path, value, reason):
    data = result_for(name).certificate.as_data()
    with pytest.raises(iqc.InvalidCertificate, match=reason):
        claim_of(altered(data, path, value))


def test_no_table_grows_where_there_is_a_bound():
    questions = [q for q in map(draw_question, range(25)) if q.has_bound]
    for problem in (result_of(question).problem for question in questions):
        assert growing_example(Facts(problem.transcript), Trials(problem)) is None
