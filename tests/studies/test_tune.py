"""Tuning, against optima known from the literature and against plain grids."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from flint import fmpq
from support import pose, smooth, verified

import iqc_certify as iqc
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.tuning.descent import quasi_newton
from iqc_certify.studies.tuning.objective import AverageObjective, FloorObjective, rate_objective

NOISE = iqc.GradientNoise(sigma2=1)


def assert_optimal(result, rho, rel=1e-4):
    """A proof cannot beat the optimum, and must come within `rel` of its distance from 1."""
    assert verified(result).status == "converges"
    assert -1e-9 <= (result.rho - rho) / (1 - rho) <= rel


@pytest.mark.parametrize("kappa", [10, 100, 10**4])
def test_momentum_from_gradient_descent_reaches_the_best_possible_rate(kappa):
    assert_optimal(iqc.tune(iqc.momentum, smooth(kappa)), 1 - kappa**-0.5, rel=1e-3)


def test_a_users_method_needs_no_start_and_no_units():
    @iqc.algorithm
    def mine(x, x_prev, *, grad, h, push, look):
        return x + push * (x - x_prev) - h * grad(x + look * (x - x_prev)), x

    assert_optimal(iqc.tune(mine, smooth(37, m=3e9)), 1 - 37**-0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("m", "kappa", "start"), [(1, 10, "1/L"), (1e-7, 1e6, "1e-4/L"), (40, 3, "50/L"), (1, 9, -1)]
)
def test_gradient_step(m, kappa, start):
    result = iqc.tune(iqc.gradient(alpha=start), smooth(kappa, m))
    assert_optimal(result, (kappa - 1) / (kappa + 1))
    assert result.tuned["alpha"] == pytest.approx(2 / (m + m * kappa), rel=1e-4)


@pytest.mark.parametrize(("kappa", "start"), [(100, 1e-5), (10**4, 100)])
def test_douglas_rachford_step(kappa, start):
    method, root = iqc.douglas_rachford(alpha=start), math.sqrt(kappa)
    step_only, both = iqc.tune(method, smooth(kappa), over="alpha"), iqc.tune(method, smooth(kappa))
    assert_optimal(step_only, root / (root + 1))
    assert_optimal(both, (root - 1) / (root + 1))
    assert step_only.tuned == pytest.approx({"alpha": 1 / root}, rel=1e-4)
    assert both.tuned == pytest.approx({"alpha": 1 / root, "t": 1}, rel=1e-4)


def test_two_alternating_steps_leave_a_symmetric_start():
    result = iqc.tune(iqc.periodic(iqc.gradient, alpha=[0.1, 0.1]), smooth(10))
    root = math.hypot(10, 9)
    assert_optimal(result, (root - 10) / (2 + root - 10))
    assert sorted(result.tuned.values()) == pytest.approx([2 / (1 + root), 2 / (21 - root)], 1e-4)


def test_a_linear_system_finds_polyaks_tuning():
    A = "[1+b-a, -b, 0, 0; 1, 0, 0, 0; 0, 0, 1+b-100*a, -b; 0, 0, 1, 0]"
    result = iqc.tune(iqc.linear(A))
    assert_optimal(result, 9 / 11, rel=1e-3)
    assert result.tuned == pytest.approx({"a": 4 / 121, "b": 81 / 121}, rel=1e-3)


@pytest.mark.parametrize(
    ("method", "steps"),
    [
        (iqc.saga(n=100), [1 / 30, *np.geomspace(1e-3, 0.1, 15)]),
        (iqc.svrg(epoch=100), np.geomspace(3e-3, 0.03, 6)),
    ],
    ids=["saga", "svrg"],
)
def test_a_stochastic_step_beats_the_default_and_a_grid(method, steps):
    result = verified(iqc.tune(method, smooth(10)))
    assert list(result.tuned) == ["alpha"]
    assert result.gap > iqc.certify(method, smooth(10)).gap
    assert all(result.gap >= iqc.certify(method(alpha=a), smooth(10)).gap for a in steps)


def test_heavy_ball_leaves_its_cycle_for_the_point_that_gradient_descent_leads_to():
    from_polyak = iqc.tune(iqc.heavy_ball, smooth(25))
    from_gradient = iqc.tune(iqc.heavy_ball(alpha="1/L", beta=0), smooth(25))
    assert verified(from_polyak).rho < 24 / 26
    assert from_polyak.gap == pytest.approx(from_gradient.gap, rel=1e-4)


def test_the_search_follows_the_edge_of_a_region_with_no_value():
    @iqc.algorithm
    def shy(x, *, grad, alpha=0.01):
        if alpha > 0.15:
            raise ValueError("too bold")
        return x - alpha * grad(x)

    assert_optimal(iqc.tune(shy, smooth(10)), 0.85, rel=1e-3)


def test_the_printed_values_reproduce_the_result():
    result = iqc.tune(iqc.nesterov, smooth(30))
    (line,) = (line for line in str(result).splitlines() if "best found" in line)
    typed = dict(pair.split(" = ") for pair in line.split("best found")[1].strip().split(", "))
    for method in (iqc.nesterov(**typed), iqc.nesterov(**result.tuned), result.algorithm):
        again = iqc.certify(method, smooth(30))
        assert (again.problem, again.exact_rho2) == (result.problem, result.exact_rho2)
    assert result.gap > iqc.certify(iqc.nesterov, smooth(30)).gap


def test_an_auxiliary_parameter_is_tuned_on_request():
    result = iqc.tune(iqc.robust_momentum, smooth(100), over=["r"])
    assert_optimal(result, 0.9)
    assert list(result.tuned) == ["r"]


def test_ties_and_whole_numbers_are_left_alone():
    @iqc.algorithm
    def repeated(x, *, grad, alpha="1/L", second=1, count=1):
        for _ in range(count):
            x = x - (alpha + second) / 2 * grad(x)
        return x

    result = iqc.tune(repeated(second="alpha"), smooth(10))
    assert list(result.tuned) == ["alpha"]
    assert result.parameters["second"] == result.tuned["alpha"] == pytest.approx(2 / 11, 1e-4)


@pytest.mark.parametrize(
    ("bounds", "alpha", "note"),
    [
        ((None, "1/(3*L)"), fmpq(1, 30), "upper bound"),
        ((0.19, math.inf), fmpq(19, 100), "lower bound"),
        ((0.05, 0.05), fmpq(1, 20), "bound"),
    ],
)
def test_an_active_bound_is_met_exactly(bounds, alpha, note):
    result = iqc.tune(iqc.gradient, smooth(10), bounds={"alpha": bounds})
    assert result.values == {"alpha": alpha}
    assert any(note in line for line in result.notes)


def test_one_bound_active_and_one_parameter_free():
    result = iqc.tune(iqc.nesterov(beta=0), smooth(20), bounds={"alpha": (0, "0.5/L")})
    assert result.values["alpha"] == fmpq(1, 40)
    grid = (iqc.nesterov(alpha="0.5/L", beta=beta) for beta in np.linspace(0.5, 0.9, 21))
    assert result.gap >= max(iqc.certify(method, smooth(20)).gap for method in grid)


@pytest.mark.parametrize("rho", [0.9, 0.999])
def test_lowest_floor_of_the_gradient_method(rho):
    # The slowest step that has this rate is (1 - rho)/m, and f = m x^2/2 attains its floor.
    result = verified(iqc.tune(iqc.gradient, smooth(10, m=2), noise=NOISE, at_rho2=rho**2))
    assert (result.objective, result.verdict) == ("floor", "proved")
    assert result.tuned["alpha"] == pytest.approx((1 - rho) / 2, rel=1e-4)
    assert 1 - 1e-9 <= result.floor / ((1 - rho) / (1 + rho) / 4) <= 1 + 1e-4


def test_lowest_floor_beats_a_grid_at_a_rate_that_needs_momentum():
    options = {"noise": NOISE, "at_rho2": 0.64}
    result = verified(iqc.tune(iqc.nesterov(beta=0), smooth(10), tol=1e-4, **options))
    grid = [
        iqc.certify(iqc.nesterov(alpha=alpha, beta=beta), smooth(10), tol=1e-4, **options)
        for alpha in (0.07, 0.09, 0.11, 0.13)
        for beta in (0.3, 0.4, 0.5, 0.6)
    ]
    assert result.verdict == "proved"
    assert result.floor <= min(other.floor for other in grid if other.verdict == "proved")


def test_a_rate_out_of_reach_gives_the_best_rate_and_says_so():
    result = iqc.tune(iqc.gradient, smooth(10), noise=NOISE, at_rho2=0.5)
    assert (result.objective, result.verdict) == ("rate", "refuted")
    assert_optimal(result, 9 / 11)


def test_no_proof_anywhere_is_reported_as_such():
    result = iqc.tune(iqc.gradient, smooth(10), bounds={"alpha": (1, 2)})
    assert result.status != "converges"
    assert any("no parameters" in note for note in result.notes)


@pytest.mark.parametrize("f", [iqc.StronglyConvex(1), smooth(50), smooth(3, m=1e-4)])
def test_an_unbounded_search_stops_and_says_so(f):
    result = iqc.tune(iqc.proximal_point, f)
    assert verified(result).rho <= 2e-6
    assert any("faster still" in note for note in result.notes)


def test_a_small_budget_is_kept_and_never_loses_the_start():
    result = iqc.tune(iqc.triple_momentum, smooth(100), max_evaluations=10)
    assert result.evaluations <= 30
    assert any("limit on evaluations" in note for note in result.notes)
    assert_optimal(result, 0.9, rel=1e-5)


@pytest.mark.parametrize(
    ("objective", "method", "noise", "at_rho2"),
    [
        (rate_objective, iqc.nesterov(beta=0.6), None, None),  # from the dual
        (rate_objective, iqc.gradient, None, None),  # from the witness
        (rate_objective, iqc.saga(n=5), None, None),
        (FloorObjective(4), iqc.nesterov(beta=0.5), NOISE, fmpq(8, 10)),
    ],
)
def test_sensitivities_match_differences_of_full_solves(objective, method, noise, at_rho2):
    def case(change):
        step = method(alpha=fmpq(1, 15) + change)
        return pose(step, [smooth(10)], noise, at_rho2=at_rho2, tol=1e-8)

    above, below = (objective(case(fmpq(sign, 10**5)), math.inf).loss for sign in (1, -1))
    slope = objective(case(0), math.inf).change(case(fmpq(1, 10**10))) * 1e10
    assert slope == pytest.approx((above - below) / 2e-5, rel=2e-3)


def test_quasi_newton_follows_a_curved_kink():
    seen = [np.array([0.1, 0.7])]

    def loss(x):
        return 8 * abs(x[1] - x[0] ** 2) + (1 - x[0]) ** 2

    def cost(x, ceiling):
        seen.append(x)
        return math.asinh(loss(x))

    def slope(x, direction):
        side = 8 * np.sign(x[1] - x[0] ** 2)
        return direction @ [-2 * x[0] * side - 2 * (1 - x[0]), side] / math.hypot(1, loss(x))

    landscape = SimpleNamespace(cost=cost, slope=slope)
    while (end := quasi_newton(landscape, min(seen, key=loss), 1e-8)) == "crawling":
        assert len(seen) < 3000
    assert end == "stationary"
    assert min(map(loss, seen)) < 1e-6


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        (iqc.gradient, {"over": "alfa"}, "Did you mean 'alpha'"),
        (iqc.gradient, {"over": []}, "names no parameter"),
        (iqc.gradient, {"over": 3}, "must name parameters"),
        (iqc.gradient, {"over": "L"}, "describes the problem"),
        (iqc.sgd, {"over": "batch"}, "does not vary continuously"),
        (iqc.sag, {}, "needs a value for n"),
        (iqc.gradient, {"bounds": [(0, 1)]}, "bounds must be like"),
        (iqc.gradient, {"bounds": {"alpha": 1}}, r"must be \(low, high\)"),
        (iqc.gradient, {"bounds": {"alpha": (1, 0)}}, "is above the upper"),
        (iqc.gradient, {"bounds": {"alpha": (0, math.nan)}}, "not a finite number"),
        (iqc.gradient, {"bounds": {"alpha": (math.inf, None)}}, "not a finite number"),
        (iqc.gradient, {"bounds": {"alpha": (1e70, None)}}, "leave no value"),
        (iqc.nesterov, {"bounds": {"alpha": (0, "beta")}}, "depends on a tuned"),
        (iqc.nesterov, {"over": "alpha", "bounds": {"beta": (0, 1)}}, "tuned parameters are alpha"),
        (iqc.gradient, {"noise": NOISE, "at_rho2": 1}, "rate below 1"),
        (iqc.gradient, {"lmi": "lyapunov"}, "for linear systems"),
        (iqc.gradient, {"max_evaluations": 0}, "whole number"),
        (iqc.Algorithm(1, "-1/L", 1), {}, "no parameter to tune"),
        (iqc.Algorithm(1, "-a*b", 1), {"over": "a"}, "needs a value for b"),
        (iqc.Algorithm(1, "-" + "-".join(f"a{i}" for i in range(13)), 1), {}, "limited to 12"),
        (0.1, {}, "not an algorithm"),
        ("gradiant", {}, "Did you mean 'gradient'"),
    ],
)
def test_bad_input_names_its_cause(method, arguments, message):
    with pytest.raises(iqc.InputError, match=message):
        iqc.tune(method, smooth(10), **arguments)


@pytest.mark.parametrize("kind", [AverageObjective, FloorObjective])
def test_the_low_floor_of_a_slow_trial_does_not_hide_later_trials(kind):
    def case(alpha):
        f, noise = iqc.SmoothStronglyConvex(1, 10), iqc.GradientNoise(1)
        return Spec.of(iqc.gradient(alpha=alpha), [f], noise, at_rho2=0.9).pose()

    objective = kind(penalty=4)
    first, _, again = (objective(case(alpha), math.inf) for alpha in (0.06, 0.001, 0.06))
    assert -1 / first.loss >= 0.06 / (2 - 0.06) - 1e-9  # an estimate, and the variance on x^2/2
    assert again.loss == pytest.approx(first.loss)
