"""Bounds after N steps, against closed forms that are worked out here in floats."""

import math
import pickle

import pytest
from support import checked_bound

import iqc_certify as iqc

Q = 0.1


def optimized_gradient(N):
    t = 1.0
    for k in range(N):
        t = (1 + math.sqrt(1 + (8 if k == N - 1 else 4) * t * t)) / 2
    return 1 / (2 * t * t)


def item(N):
    A = 0.0
    for _ in range(N):
        A = ((1 + Q) * A + 2 + 2 * math.sqrt((1 + A) * (1 + Q * A))) / (1 - Q) ** 2
    return 1 / (1 + Q * A)


def long_steps(a):
    return lambda N: max(1 / (4 * N * a + 2), (1 - a) ** (2 * N) / 2)


DISTANCE, AHEAD = {"measure": "distance"}, {"output": "x + r^2/(1 - r^2)*(x - x_prev)"}
# The method, m/L, the options, and the worst case at L = R = 1.
CLOSED_FORMS = {
    "gradient": (iqc.gradient, 0, {}, lambda N: 1 / (4 * N + 2)),
    "step 1.5": (iqc.gradient(alpha="1.5/L"), 0, {}, long_steps(1.5)),
    "optimized": (iqc.optimized_gradient, 0, {}, optimized_gradient),
    "fast": (iqc.fast_gradient, 0, {}, lambda N: 2 / (N * N + 5 * N + 6)),
    "strongly convex": (iqc.gradient, Q, {}, lambda N: Q / (2 * (Q - 1 + (1 - Q) ** (-2 * N)))),
    "contraction": (
        iqc.gradient(alpha="2/(m + L)"),
        Q,
        DISTANCE,
        lambda N: ((1 - Q) / (1 + Q)) ** (2 * N),
    ),
    "item": (iqc.item, Q, DISTANCE, item),
    "triple momentum": (iqc.triple_momentum, Q, AHEAD, lambda N: (1 - Q**0.5) ** (2 * N) / (2 * Q)),
    "proximal gradient": (iqc.proximal_gradient, 0, {}, lambda N: 1 / (4 * N)),
}


def assert_encloses(result, truth, width=1e-6):
    checked_bound(result)
    assert truth * (1 - width) <= result.bound_lower <= truth * (1 + 1e-11)
    assert truth * (1 - 1e-11) <= result.bound <= truth * (1 + width)
    if result.reference is not None and result.posed.reference_label == "closed form":
        assert result.reference == pytest.approx(truth, rel=1e-9)


@pytest.mark.parametrize("N", [1, 5, 20, 100])
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms_are_enclosed(name, N):
    method, q, options, truth = CLOSED_FORMS[name]
    assert_encloses(iqc.bound(method, iqc.SmoothStronglyConvex(q, 1), steps=N, **options), truth(N))


@pytest.mark.parametrize(
    ("L", "R"), [(1e-6, 1e-6), (1e6, 1e-6), (1e-6, 1e6), (1e6, 1e6), (3e4, 0.7)]
)
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_units_do_not_matter(name, L, R):
    method, q, options, truth = CLOSED_FORMS[name]
    f = iqc.SmoothStronglyConvex(f"{q * L:.12g}", L)
    unit = R * R * (1 if options is DISTANCE else L)
    assert_encloses(iqc.bound(method, f, steps=12, radius=R, **options), unit * truth(12))


@pytest.mark.parametrize("N", [1, 7, 100])
@pytest.mark.parametrize(
    ("method", "classes", "options", "truth"),
    [
        (iqc.proximal_point, [iqc.Convex()], {}, lambda N: 1 / (4 * N)),
        (iqc.halpern, [], {}, lambda N: 4 / (N + 1) ** 2),
        (iqc.krasnoselskii_mann, [], {}, lambda N: 4 * (N / (N + 1)) ** N / (N + 1)),
        (iqc.proximal_point, [iqc.Monotone()], {}, lambda N: (N / (N + 1)) ** N / (N + 1)),
        (
            iqc.gradient,
            [iqc.SmoothConvex(1)],
            {"start": "value", "measure": "gradient"},
            lambda N: 2 / (2 * N + 1),
        ),
    ],
)
def test_other_classes_and_starts(method, classes, options, truth, N):
    assert_encloses(iqc.bound(method, *classes, steps=N, **options), truth(N))


@pytest.mark.parametrize(
    ("method", "classes", "options", "truth"),
    [
        (iqc.gradient(alpha=1.9), [iqc.SmoothConvex(1)], {"steps": 20}, long_steps(1.9)(20)),
        (iqc.silver, [iqc.SmoothConvex(1)], {"steps": 15}, 1 / (4 * (1 + 2**0.5) ** 4 - 2)),
        (iqc.subgradient, [iqc.ConvexLipschitz(3)], {"steps": 8, "radius": 2}, 2),
        (iqc.proximal_point(alpha=1e7), [iqc.SmoothConvex(1)], {"steps": 3}, 1 / (12e7 + 2)),
        (iqc.gradient, [iqc.Quadratic(0, 1)], {"steps": 5}, (10 / 11) ** 10 / 22),
        (
            iqc.gradient,
            [iqc.Smooth(1)],
            {"steps": 6, "start": "value", "measure": "gradient", "iterate": "best"},
            4 / 20,
        ),
        (
            iqc.gradient(alpha=2 / 1.28),
            [iqc.SmoothStronglyConvex(0.1, 1)],
            {"steps": 2, "start": "value", "noise": iqc.RelativeError(0.2)},
            ((1.2 - 0.08) / 1.28) ** 4,
        ),
    ],
)
def test_distant_pairs_matrices_and_tables(method, classes, options, truth):
    assert_encloses(iqc.bound(method, *classes, **options), truth)


def test_heavy_ball_needs_all_pairs_and_a_table():
    method, f = iqc.heavy_ball(alpha=1, beta=0.5), iqc.SmoothStronglyConvex(0.01, 1)
    result = checked_bound(iqc.bound(method, f, steps=8))
    assert result.width <= 1e-6 and result.source == "all pairs of points"
    assert "table" in result.to_dict()["example"]


def test_frank_wolfe_is_bracketed_below_its_textbook_bound():
    result = checked_bound(
        iqc.bound(iqc.frank_wolfe, iqc.SmoothConvex(2), iqc.BoundedSet(3), steps=4)
    )
    assert result.reference == 2 * 2 * 9 / 6 and result.bound < result.reference
    assert result.width < 1e-4


def test_splitting_with_a_set_has_a_symmetry_with_untidy_weights():
    f, method = iqc.SmoothConvex(113000), iqc.douglas_rachford(alpha="0.498/L", t=0.451)
    on_sets = checked_bound(iqc.bound(method, f, iqc.Indicator(), steps=3, radius=376))
    assert on_sets.bound <= iqc.bound(method, f, steps=3, radius=376).bound * (1 + 1e-6)


@pytest.mark.parametrize(
    ("f", "options"),
    [
        (iqc.Convex(), {"steps": 5}),
        (iqc.Convex(), {"steps": 20}),
        (iqc.SmoothConvex(1), {"steps": 5, "start": "value", "measure": "distance"}),
    ],
)
def test_unbounded_has_a_witness(f, options):
    result = checked_bound(iqc.bound(iqc.gradient(alpha=1), f, **options))
    assert (result.status, result.bound) == ("unbounded", None)


def test_a_divergent_method_has_a_large_bound_or_a_large_example():
    f = iqc.SmoothConvex(1)
    assert_encloses(iqc.bound(iqc.gradient(alpha=3), f, steps=30), 4**30 / 2)
    assert iqc.bound(iqc.gradient(alpha=3), f, steps=600).to_dict()["status"] == "undecided"


def test_a_class_without_interpolation_gets_no_table():
    result = checked_bound(iqc.bound(iqc.extragradient, iqc.Monotone() & iqc.Lipschitz(1), steps=3))
    assert "table" not in result.to_dict()["example"] and "need not be a real run" in result.message


def test_an_open_bracket_says_what_to_try():
    result = iqc.bound(iqc.heavy_ball(alpha=1, beta=0.7), iqc.SmoothConvex(1), steps=60, tol=1e-3)
    assert result.status == "proved" and result.width > 1e-2 and "try tight" in result.message


def test_long_steps_are_paired_with_the_points_that_follow():
    result = iqc.bound(iqc.silver, iqc.SmoothConvex(1), steps=63)
    assert_encloses(result, 1 / (4 * (1 + 2**0.5) ** 6 - 2))
    too_long = iqc.bound(iqc.silver, iqc.SmoothConvex(1), steps=511)
    assert too_long.status == "undecided" and "the run is too long" in too_long.message


def test_an_example_has_the_simple_numbers_of_its_peak():
    result = iqc.bound(iqc.gradient, iqc.SmoothConvex(1), steps=10)
    assert "clip(x, -1/21, 1/21)" in str(result)


def test_a_result_pickles_and_prints():
    result = iqc.bound(iqc.fista, iqc.SmoothConvex(1), steps=3)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "&lt;= 1" in result._repr_html_()
