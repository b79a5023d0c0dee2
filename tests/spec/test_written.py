"""Runs written in Python: each step means what it says, and bad input names its cause."""

from fractions import Fraction
from math import sqrt
from types import SimpleNamespace

import numpy as np
import pytest
import sympy

import iqc_certify as iqc


def started(kind=None, **options):
    """A run with |x - x*| <= 1."""
    run = iqc.WrittenRun()
    f = run.function(kind or iqc.SmoothConvex(1), **options)
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    return run, f, x_star, x


def unit(run):
    v = run.vector()
    run.assume(v**2 <= 1)
    return v


def assert_worst(run, measure, value, has_example=True):
    result = iqc.bound(run, measure)
    claim = iqc.verify(iqc.Certificate.from_json(result.certificate.to_json()))
    assert claim.bound == result.exact_bound
    assert value - 1e-12 <= result.bound == pytest.approx(value, rel=1e-5, abs=1e-7)
    if has_example:
        assert value + 1e-12 >= result.bound_lower == pytest.approx(value, rel=1e-4, abs=1e-7)
    return result


def test_a_run_can_go_on_after_a_bound_and_runs_do_not_mix():
    (run, f, x_star, x), (other, g, y_star, y) = started(), started(iqc.Convex())
    for N in (1, 2, 3):
        x, y = x - f.grad(x), g.prox(y, 2)
        assert_worst(run, f(x) - f(x_star), 1 / (4 * N + 2))
        assert_worst(other, g(y) - g(y_star), 1 / (8 * N))


@pytest.mark.parametrize("third", [1 / 3, Fraction(1, 3), np.float64(1 / 3), sympy.Rational(1, 3)])
def test_every_kind_of_number_scales_exactly(third):
    run = iqc.WrittenRun()
    v = run.vector()  # it has no bound, so any rounding would show
    assert iqc.bound(run, (third * v + v * third + v / 3 - v) ** 2).exact_bound == 0


def test_float_weights_on_points_still_add_up_to_one():
    run, _, x_star, x = started()
    share = 1 / sqrt(7)
    result = assert_worst(run, (share * x + (1 - share) * x_star - x_star) ** 2, 1 / 7)
    assert any("float" in note for note in result.notes)


def test_the_least_of_several_measures_counts():
    run = iqc.WrittenRun()
    s = run.scalar()
    assert_worst(run, [s, 3 - 2 * s, 5], 1, has_example=False)


def test_equations_between_scalars_and_between_vectors():
    run = iqc.WrittenRun()
    a, b, c = unit(run), unit(run), run.vector()
    run.assume(a @ b == 0, c == a + b)
    assert_worst(run, c**2, 2, has_example=False)


def test_a_semidefinite_matrix_bounds_its_corner():
    run = iqc.WrittenRun()
    s = run.scalar()
    run.assume_semidefinite([[unit(run) ** 2, s], [s, 9]])
    assert_worst(run, s, 3)


def test_without_a_start_there_is_no_bound():
    run = iqc.WrittenRun()
    f = run.function(iqc.SmoothConvex(1))
    assert iqc.bound(run, f(run.point()) - f(f.solution())).status == "unbounded"


@pytest.mark.parametrize(("reuse", "worst"), [(False, 4), (True, 0)])
def test_two_subgradients_at_one_point_may_differ_unless_reused(reuse, worst):
    run, f, _, x = started(iqc.ConvexLipschitz(1), reuse=reuse)
    assert_worst(run, (f.grad(x) - f.grad(x)) ** 2, worst)


def test_a_weighted_sum_has_the_weighted_curvatures():
    run = iqc.WrittenRun()
    f, g = (run.function(iqc.SmoothStronglyConvex(m, L)) for m, L in ((2, 3), (1, 2)))
    total = sum([2 * f, -g / 2])  # its curvatures are from 3 to 5.5
    x_star, x = total.solution(), run.point()
    run.assume((x - x_star) ** 2 <= 1)
    assert_worst(run, total(x) - total(x_star), 5.5 / 2)
    assert_worst(run, (total.prox(x, 1) - x_star) ** 2, 1 / 16)
    assert repr(total).startswith("<function 2 f - ")


def test_points_of_a_set_are_within_its_diameter():
    run = iqc.WrittenRun()
    C = run.function(iqc.BoundedSet(3))
    x = C.point()
    assert_worst(run, (x - C.point()) ** 2, 9)
    c = unit(run)
    assert_worst(run, c @ (x - C.lmo(c)), 3)
    assert_worst(run, c @ (C.lmo(c) - x), 0)


def test_a_point_with_a_given_gradient():
    run, f, x_star, _ = started(iqc.StronglyConvex(2))
    assert_worst(run, (f.point_with(unit(run)) - x_star) ** 2, 1 / 4)


def test_a_mirror_step_moves_the_gradient_of_the_kernel_against_the_direction():
    run, h, x_star, x = started(iqc.SmoothStronglyConvex(2, 3))
    assert_worst(run, h.divergence(x_star, x), 3 / 2)
    direction = unit(run)
    y = h.mirror_step(x, direction)
    assert_worst(run, direction @ (x - y), 1 / 2)
    assert_worst(run, h.divergence(x, y), 1 / 4)


@pytest.mark.parametrize(
    ("error", "relative", "worst"), [(0.5, True, 9), (0.5, False, 6.25), (0, True, 4)]
)
def test_an_inexact_gradient_is_longer_by_its_error(error, relative, worst):
    run, f, _, x = started(iqc.SmoothConvex(2))
    assert_worst(run, f.inexact_grad(x, error, relative) ** 2, worst)


def test_an_epsilon_subgradient_at_the_minimizer():
    """The least e of a slope u there is f*(u) + f(x*), which is at least |u|^2/(2L)."""
    run, f, x_star, _ = started(iqc.SmoothConvex(3))
    u, e = f.epsilon_subgradient(x_star)
    run.assume(e <= 2)
    assert_worst(run, u**2, 12)


def test_the_duality_gap_bounds_the_distance_from_the_proximal_point():
    run, f, _, x = started(iqc.Convex())
    y, _, gap = f.inexact_prox(x, 3)
    run.assume(gap <= 2)
    assert_worst(run, (y - f.prox(x, 3)) ** 2, 4)


@pytest.mark.parametrize("from_start", [True, False])
def test_a_span_search_keeps_the_earlier_steps_in_its_span(from_start):
    run, f, x_star, x0 = started()
    x, gradients = x0, []
    for _ in range(2):
        gradients.append(f.grad(x))
        x = f.line_search(x0 if from_start else x, *gradients)
    theta = (1 + sqrt(1 + 2 * (1 + sqrt(5)) ** 2)) / 2
    result = assert_worst(run, f(x) - f(x_star), 1 / (2 * theta**2), has_example=False)
    assert result.witness is None and any("no example" in note for note in result.notes)


def test_a_search_along_a_new_line_is_not_orthogonal_to_the_step_before():
    run, f, _, x0 = started(iqc.SmoothStronglyConvex(1, 10))
    x1 = f.line_search(x0, f.grad(x0))
    x2 = f.line_search(x1, f.grad(x1))
    # On diag(1, 10), steepest descent from this point zigzags.
    H, a = np.diag([1.0, 10.0]), np.array([10.0, 1.0]) / sqrt(101)
    b = a - 2 / 11 * H @ a
    c = b - 2 / 11 * H @ b
    assert iqc.bound(run, f.grad(x2) @ (x0 - x1)).bound >= (H @ c) @ (a - b) > 0.1


@pytest.mark.parametrize(
    ("kind", "step", "is_relaxed"),
    [
        (iqc.WeaklyConvex(1), lambda f, x: f.prox(x, 0.5), False),
        (iqc.WeaklyConvex(1), lambda f, x: f.prox(x, 2), True),
        (iqc.SmoothConvex(1), lambda f, x: (-f).prox(x, 2), True),
        (iqc.Convex(), lambda f, x: (-f).prox(x, 0.01), True),
        (iqc.Smooth(1), lambda f, x: f.lmo(f.grad(x)), True),
        (iqc.Smooth(1), lambda f, x: f.mirror_step(x, 0), True),
        (iqc.Smooth(1), lambda f, x: f.point_with(f.grad(x)), False),
        (iqc.Smooth(1) & iqc.ConvexLipschitz(1), lambda f, x: f.lmo(f.grad(x)), False),
    ],
)
def test_a_stationary_point_stands_for_a_minimizer_only_under_convexity(kind, step, is_relaxed):
    run, f, x_star, x = started(kind)
    step(f, x)
    result = iqc.bound(run, (x - x_star) ** 2)
    assert result.posed.is_relaxed == is_relaxed
    assert result.witness is None or not is_relaxed


def test_inequalities_of_ones_own_between_points():
    run, f, x_star, x = started(iqc.Convex())
    u = f.grad(x)
    solution, point = f.points
    run.assume(point.u**2 <= 4, relaxed=True)
    assert_worst(run, point.f - solution.f, 2, has_example=False)
    assert assert_worst(run, u @ (x - x_star), 2, has_example=False).witness is None


def test_a_linear_map_and_its_adjoint():
    run = iqc.WrittenRun()
    M, a, b = run.linear_map(2), unit(run), unit(run)
    assert_worst(run, (M.T @ (M @ a)) ** 2, 16)
    assert_worst(run, M(a) @ b - a @ M.T(b), 0)
    assert_worst(run, (M(a + b) - M(a) - M(b)) ** 2, 0)


def test_a_symmetric_map_has_its_eigenvalues():
    run = iqc.WrittenRun()
    M, a = run.symmetric_map(-3, 2), unit(run)
    assert_worst(run, a @ M(a), 2)
    assert_worst(run, M.T(a) ** 2, 9)


def test_a_skew_map_turns_by_a_right_angle():
    run = iqc.WrittenRun()
    M, a = run.skew_map(2), unit(run)
    assert_worst(run, (a + M @ a) ** 2, 5)
    assert_worst(run, (M.T @ a) @ (M @ a) + 2 * M(a) ** 2, 4)


@pytest.mark.parametrize("applied_before", [False, True])
def test_a_map_through_a_given_image(applied_before):
    run = iqc.WrittenRun()
    M, a, b = run.linear_map(2), unit(run), run.vector()
    if applied_before:
        M(a)
    M.through(a, 3 * b)
    assert_worst(run, b**2, 4 / 9, has_example=False)


def test_some_block_has_at_most_its_share():
    run = iqc.WrittenRun()
    assert_worst(run, [part**2 for part in run.blocks(3)(unit(run))], 1 / 3)


BAD = [
    (lambda r: r.x * r.x, "inner products"),
    (lambda r: r.x**3, "inner products"),
    (lambda r: abs(r.x), "inner products"),
    (lambda r: r.x <= 1, "inner products"),
    (lambda r: r.x + 1, "not a vector"),
    (lambda r: np.eye(2) @ r.x, "linear_map"),
    (lambda r: r.x / 0, "divides by zero"),
    (lambda r: r.x / r.f(r.x), "numbers only"),
    (lambda r: r.x * float("nan"), "factor"),
    (lambda r: r.x * None, "factor"),
    (lambda r: r.f(r.x) * r.f(r.x), "scaled by numbers"),
    (lambda r: sqrt(r.x**2), "scaled by numbers"),
    (lambda r: r.f(r.x) + r.x, "a scalar is needed"),
    (lambda r: r.f(r.x) < 1, "not strict"),
    (lambda r: 0 <= r.f(r.x) <= 1, "cannot branch"),
    (lambda r: r.x + started()[3], "one run"),
    (lambda r: r.f + started()[1], "of this run"),
    (lambda r: r.f - None, "of this run"),
    (lambda r: r.run.assume(r.x**2 <= 0, True), "no comparison"),
    (lambda r: r.run.assume(started()[3] ** 2 <= 1), "no comparison"),
    (lambda r: r.run.assume_semidefinite([[1, 2]]), "square"),
    (lambda r: r.run.assume_semidefinite([]), "square"),
    (lambda r: r.run.assume_semidefinite([r.f(r.x)]), "list of its rows"),
    (lambda r: r.run.function(iqc.Convex), "not a class"),
    (lambda r: r.run.function(iqc.Monotone()), "use operator"),
    (lambda r: r.run.function(iqc.Convex(), "f"), "taken"),
    (lambda r: r.run.function(iqc.Convex(), ["g"]), "no word"),
    (lambda r: r.run.function(iqc.Indicator(), reuse=True), "many normals"),
    (lambda r: r.run.point(3), "cannot name"),
    (lambda r: r.run.scalar("a\nb"), "cannot name"),
    (lambda r: r.run.linear_map(1, ""), "cannot name"),
    (lambda r: r.run.linear_map(0), "positive"),
    (lambda r: r.run.symmetric_map(2, 1), "least eigenvalue"),
    (lambda r: r.run.blocks(0), "whole number"),
    (lambda r: r.run.blocks(21), "limited"),
    (lambda r: r.f.prox(r.x, 0), "positive"),
    (lambda r: r.f.inexact_prox(r.x, -1), "positive"),
    (lambda r: r.f.inexact_grad(r.x, -0.1), "negative"),
    (lambda r: r.f.line_search(r.x), "direction"),
    (lambda r: (-r.f).epsilon_subgradient(r.x), "convex"),
    (lambda r: (r.f - r.f).solution(), "is zero"),
    (lambda r: (2 * r.f).points, "single"),
    (lambda r: r.F.line_search(r.x, r.x), "needs a function"),
    (lambda r: r.F.divergence(r.x, r.x), "needs a function"),
    (lambda r: r.F.lmo(r.x), "needs a function"),
    (lambda r: r.F.inexact_prox(r.x), "needs a function"),
    (lambda r: iqc.bound(r.run), "one measure"),
    (lambda r: iqc.bound(r.run, []), "what is to be bounded"),
    (lambda r: iqc.bound(r.run, "value"), "what is to be bounded"),
    (lambda r: iqc.bound(r.run, r.x), "a scalar is needed"),
    (lambda r: iqc.bound(r.run, r.f(r.x), steps=3), "steps"),
]


@pytest.mark.parametrize(("mistake", "cause"), BAD)
def test_a_mistake_names_its_cause_and_leaves_the_run_usable(mistake, cause):
    run, f, x_star, x = started()
    with pytest.raises(iqc.InputError, match=cause):
        mistake(SimpleNamespace(run=run, f=f, x=x, F=run.operator(iqc.Monotone())))
    assert_worst(run, f(x) - f(x_star), 1 / 2)


def test_a_class_that_refers_to_a_solution_needs_one():
    run = iqc.WrittenRun()
    f = run.function(iqc.GradientDominated(1))
    with pytest.raises(iqc.InputError, match="solution"):
        iqc.bound(run, f(run.point()))
