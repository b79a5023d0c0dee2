"""Tuning for a number of steps, against published designs and plain simulation."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import iqc_certify as iqc
from iqc_certify.spec.horizon.posing import with_bound_options
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.tuning.horizon.family import StepChoice
from iqc_certify.studies.tuning.horizon.program import FloatProgram

CONVEX = iqc.SmoothConvex(1)
ROOT2 = math.sqrt(2)


@cache
def three_steps():
    return iqc.tune(iqc.gradient, CONVEX, steps=3)


def optimized_gradient_bound(steps):
    t = 1.0
    for k in range(steps):
        t = (1 + math.sqrt(1 + (8 if k == steps - 1 else 4) * t**2)) / 2
    return 1 / (2 * t**2)


def program_of(method, *classes, **options):
    spec = with_bound_options(Spec.of(method, classes), options)
    return FloatProgram.of(next(StepChoice(spec).families(is_constant=False)))


@pytest.mark.parametrize(("steps", "best"), [(1, 0.125), (2, 0.065946), (5, 0.024071)])
def test_gradient_descent_reaches_the_best_known_bound(steps, best):
    found = iqc.tune(iqc.gradient, CONVEX, steps=steps)
    assert found.status == "proved"
    assert found.bound == pytest.approx(best, rel=1e-4)
    assert len(found.tuned["alpha"]) == steps
    assert found.initial.bound == pytest.approx(1 / (4 * steps + 2), rel=1e-5)


def test_it_leaves_the_local_minimum_that_is_nearest_to_the_start():
    """A descent from the steps 1/L ends at 0.043827."""
    found = three_steps()
    assert found.bound == pytest.approx(0.042893, rel=1e-4)
    assert found.tuned["alpha"] == pytest.approx([ROOT2, 1 + ROOT2, 1.5], rel=1e-4)
    assert found.width < 1e-5
    assert all(10**7 % int(value.q) == 0 for value in found.values["alpha"])


def test_the_bound_is_met_by_a_simulation_of_the_printed_steps():
    steps, worst = three_steps().tuned["alpha"], 0.0
    for kink in np.linspace(0.001, 1, 4000):  # Huber functions
        x = 1.0
        for alpha in steps:
            x -= alpha * np.clip(x, -kink, kink)
        worst = max(worst, x**2 / 2 if abs(x) <= kink else kink * (abs(x) - kink / 2))
    assert three_steps().bound * (1 - 1e-4) <= worst <= three_steps().bound


def test_the_algorithm_and_the_certificate_stand_alone(tmp_path):
    found = three_steps()
    again = iqc.bound(found.algorithm, CONVEX, steps=3, tight=True)
    assert again.problem == found.problem
    found.save(tmp_path / "design.json")
    assert iqc.verify(tmp_path / "design.json").bound == found.exact_bound
    assert [-step.B[0, 0] for step in found.problem.steps] == found.values["alpha"]


@pytest.mark.parametrize(("L", "R"), [(1e6, 1e-6), (3e-6, 1e6)])
def test_the_units_do_not_matter(L, R):
    found = iqc.tune(iqc.gradient, iqc.SmoothConvex(L), steps=3, radius=R)
    assert found.bound / (L * R**2) == pytest.approx(0.042893, rel=1e-4)


@pytest.mark.parametrize("alpha", [0, -1, 1e4])
def test_a_bad_start_is_left(alpha):
    found = iqc.tune(iqc.gradient(alpha=alpha), CONVEX, steps=2)
    assert found.bound == pytest.approx(0.065946, rel=1e-4)


def test_a_method_of_ones_own_needs_no_values():
    mine = iqc.algorithm("x[k+1] = x - grad(x)/c")  # not affine in c
    found = iqc.tune(mine, iqc.SmoothConvex(10), steps=2)
    assert found.bound == pytest.approx(0.65946, rel=1e-4)


def test_a_constant_step_balances_its_two_worst_functions():
    found = iqc.tune(iqc.gradient, CONVEX, steps=3, design="constant")
    alpha = found.tuned["alpha"]
    assert found.bound == pytest.approx(1 / (12 * alpha + 2), rel=1e-4)
    assert found.bound == pytest.approx((1 - alpha) ** 6 / 2, rel=1e-4)


def test_free_coefficients_give_the_optimized_gradient_method():
    found = iqc.tune(iqc.gradient, CONVEX, steps=3, design="fixed-step")
    assert found.bound == pytest.approx(optimized_gradient_bound(3), rel=1e-4)
    assert list(map(len, found.tuned["h"])) == [1, 2, 3]
    assert found.tuned["h"][0][0] == pytest.approx((1 + math.sqrt(5)) / 2, rel=1e-4)
    again = iqc.bound(found.algorithm, CONVEX, steps=3)
    assert again.bound == pytest.approx(found.bound, rel=1e-5)


def test_free_coefficients_start_from_the_given_method():
    found = iqc.tune(
        iqc.optimized_gradient, CONVEX, steps=3, design="fixed-step", max_evaluations=1
    )
    assert found.bound == pytest.approx(optimized_gradient_bound(3), rel=1e-4)


def test_free_coefficients_give_the_exact_method_for_the_distance():
    q, A = 0.1, 0.0
    for _ in range(3):
        A = ((1 + q) * A + 2 + 2 * math.sqrt((1 + A) * (1 + q * A))) / (1 - q) ** 2
    f = iqc.SmoothStronglyConvex(q, 1)
    found = iqc.tune(iqc.gradient, f, steps=3, measure="distance", design="fixed-step")
    assert found.bound == pytest.approx(1 / (1 + q * A), rel=1e-4)


def test_halperns_weights_are_found_from_others():
    found = iqc.tune(iqc.halpern(beta=0.5), iqc.FixedPoint(1), steps=3)
    assert found.bound == pytest.approx(4 / 16, rel=1e-4)
    assert found.tuned["beta"] == pytest.approx([1 / 2, 1 / 3, 1 / 4], rel=1e-2)


def test_an_optimal_method_is_given_back():
    found = iqc.tune(iqc.halpern, iqc.FixedPoint(1), steps=2)
    assert found.tuned["beta"] == [1 / 2, 1 / 3]
    assert found.bound == found.initial.bound
    assert "none was proved better" in repr(found)


def test_bounds_hold_at_every_step_even_if_the_start_is_better():
    found = iqc.tune(iqc.gradient, iqc.SmoothConvex(3), steps=2, bounds={"alpha": (0, "1/(2*L)")})
    assert [Fraction(str(value)) for value in found.values["alpha"]] == [Fraction(1, 6)] * 2
    assert found.bound == pytest.approx(3 / 6, rel=1e-5)
    assert "alpha reaches its upper bound." in found.notes


def test_a_tied_parameter_follows_and_the_others_are_held():
    found = iqc.tune(iqc.momentum(gamma="beta"), CONVEX, steps=2, over="beta")
    beta = found.values["beta"][1]
    assert list(found.values) == ["beta"]
    assert beta > 0
    assert found.problem.steps[1].C.entries() == [1 + beta, -beta]
    assert found.problem.steps[1].B[0, 0] == -1


def test_the_step_behind_a_residual_is_not_tuned():
    found = iqc.tune(iqc.proximal_gradient, CONVEX, iqc.Convex(), steps=1, measure="residual")
    assert found.problem.steps[1] == found.initial.problem.steps[0]
    assert found.bound < found.initial.bound


def test_a_parameter_that_moves_the_fixed_point_stays_constant():
    f = iqc.SmoothStronglyConvex(0.1, 1)
    found = iqc.tune(iqc.douglas_rachford, f, iqc.Convex(), steps=2, max_evaluations=30)
    assert isinstance(found.tuned["alpha"], float)
    assert len(found.tuned["t"]) == 2
    assert found.bound < found.initial.bound


def test_a_value_that_runs_away_is_reported():
    found = iqc.tune(iqc.proximal_point, iqc.Convex(), steps=1)
    assert found.bound == pytest.approx(1 / (4 * found.tuned["alpha"][0]), rel=1e-4)
    assert any("give it bounds" in note for note in found.notes)


def test_the_budget_is_kept_and_the_search_is_repeatable():
    first, second = (iqc.tune(iqc.gradient, CONVEX, steps=3, max_evaluations=12) for _ in range(2))
    assert first.evaluations <= 12
    assert first.values == second.values
    assert first.bound < first.initial.bound
    assert "The search was stopped by its limit on evaluations." in first.notes


@pytest.mark.parametrize(
    "question",
    [
        (iqc.heavy_ball, iqc.SmoothStronglyConvex(0.3, 1)),
        (iqc.fista, CONVEX, iqc.Convex()),  # its weights are products of parameters
    ],
)
def test_floats_agree_with_the_proof_and_a_short_step_keeps_its_promise(question):
    program = program_of(*question, steps=3)
    at = program.trial(program.origin, 1e-9)
    assert at.bound == pytest.approx(iqc.bound(*question, steps=3, tight=True).bound, rel=1e-5)
    point, promised = program.step(at, 1e-3 * program.scales, 1e-9)
    gain = at.bound - program.trial(point, 1e-9).bound
    assert gain > 0
    assert gain == pytest.approx(at.bound - promised, rel=0.05)


def test_a_parameter_named_like_an_option_of_a_bound_is_tuned_for_the_rate():
    method = iqc.algorithm("x[k+1] = x - radius/steps*grad(x)")(steps=2, radius=0.2)
    found = iqc.tune(method, iqc.SmoothStronglyConvex(1, 10), over="radius", measure="distance")
    assert found.rho == pytest.approx(9 / 11, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 31}, "from 1 to 30 steps"),
        ({"steps": 0}, "from 1 to 30 steps"),
        ({"steps": 21, "design": "fixed-step"}, "limited to 20 steps"),
        ({"steps": 2, "design": "fixed-step", "over": "alpha"}, "takes no over"),
        ({"steps": 2, "design": "fixed-step", "start": "state"}, "starts from one point"),
        ({"steps": 2, "design": "free"}, "unknown design"),
        ({"design": "constant"}, "give the number of steps"),
        ({"steps": 2, "over": "N"}, "N cannot be tuned"),
        ({"steps": 2, "lmi": "static"}, "unknown option of a bound"),
        ({"steps": 2, "bounds": {"alpha": (0, "k")}}, "depends on k"),
        ({"steps": 2, "measure": "alpha*|grad(x)|^2"}, "must not depend on a tuned parameter"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(iqc.InputError, match=message):
        iqc.tune(iqc.gradient, CONVEX, **options)


def test_a_composite_method_has_its_own_limits():
    question = iqc.proximal_gradient, CONVEX, iqc.Convex()
    with pytest.raises(iqc.InputError, match="45 oracle calls"):
        iqc.tune(*question, steps=25)
    with pytest.raises(iqc.InputError, match="one gradient a step"):
        iqc.tune(*question, steps=2, design="fixed-step")
