"""Update equations in Python and as text, and steps that repeat."""

import itertools
import math
import pickle

import numpy as np
import pytest
from support import assert_gap, pose, smooth, verified

import iqc_certify as iqc

F = iqc.StronglyMonotone(1) & iqc.Lipschitz(10)


@pytest.mark.parametrize(
    "text",
    [
        "y = x + beta*(x - x_prev)\nx[k+1] = y - alpha*grad(y)\nx_prev[k+1] = x",
        "y[k] = x[k] + beta*(x[k] - x[k-1]); x[k + 1] = y[k] - alpha*grad(y[k])  # Nesterov",
        "c = 1 + beta\r\ny = c*x[k-1] - beta*x[k-2]\r\n\r\nx[k] = y - grad_f(y)*sqrt(alpha^2)",
    ],
)
def test_text_gives_the_matrices_of_the_catalogue(text):
    written, listed = (
        pose(method(alpha=0.1, beta=0.5), [smooth(10)]).problem.system
        for method in (pickle.loads(pickle.dumps(iqc.algorithm(text))), iqc.nesterov)
    )
    assert [getattr(written, part) for part in "ABCD"] == [getattr(listed, part) for part in "ABCD"]


def test_a_table_method_as_text():
    text = "g = grad(x); x[k+1] = x - alpha*(g - y + mean(y)); y[k+1] = g"
    f = iqc.FiniteSum(1, 10, 20)
    written = iqc.algorithm(text, tables=["y"])(alpha=0.02)
    assert pose(written, [f]).problem == pose(iqc.saga(alpha=0.02), [f]).problem


@pytest.mark.parametrize(
    ("listed", "kinds", "text"),
    [
        (iqc.optimistic_gradient, [F], "x[k+1] = x - 2*alpha*forward(x) + alpha*forward(x[k-1])"),
        (
            iqc.optimistic_gradient,
            [F],
            "y[k+1] = x - alpha*forward(y); x[k+1] = x - alpha*forward(y[k+1])",
        ),
        (
            iqc.forward_reflected_backward,
            [F],
            "x[k+1] = resolvent(x - alpha*(2*forward(x) - forward(x[k-1])), alpha)",
        ),
        (
            iqc.forward_backward_forward,
            [F],
            "y = resolvent(x - alpha*forward(x), alpha)\n"
            "x[k+1] = y - alpha*forward(y) + alpha*forward(x)",
        ),
        (
            iqc.douglas_rachford,
            [smooth(10)],
            "r = 2*prox_g(z, alpha) - z; z[k+1] = (z + 2*prox_f(r, alpha) - r)/2",
        ),
        (
            iqc.douglas_rachford,
            [smooth(10)],
            "x[k+1] = prox_f(z - u, alpha); z[k+1] = prox_g(x[k+1] + u, alpha)\n"
            "u[k+1] = u + x[k+1] - z[k+1]",
        ),
        (
            iqc.proximal_gradient,
            [smooth(10)],
            "x = prox_g(v, alpha); v[k+1] = x - alpha*grad_f(x)",
        ),
        (
            iqc.nesterov(beta=0.5),
            [smooth(10)],
            "x[k+1] = y - alpha*grad(y); y[k+1] = x[k+1] + (x[k+1] - x)/2",
        ),
    ],
)
def test_a_method_written_in_two_ways_gets_one_rate(listed, kinds, text):
    expected = iqc.certify(listed(alpha=0.04), *kinds).gap
    assert_gap(iqc.certify(iqc.algorithm(text)(alpha=0.04), *kinds), expected, rel=2e-6)


def test_two_noisy_calls_at_one_point_stay_two():
    twice = iqc.algorithm("x[k+1] = x - (grad(x) + grad(x))/20")
    assert len(pose(twice, [smooth(10)]).problem.system.calls) == 1
    assert len(pose(twice, [smooth(10)], iqc.GradientNoise(1)).problem.system.calls) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y = x\n\nx[k+1] = y*grad(y)", "line 3 .*y\\*grad.* not linear"),
        ("x[k+1] = x - abs(grad(x))", "line 1 .* not linear"),
        ("x[k+1] = max(x - grad(x), 0)", "not linear"),
        ("x[k+1] = x^2 - grad(x)", "not linear"),
        ("x[k+1] = x - grad(x) if x > 0 else x", "not linear"),
        ("x[k+1] = x - grad(x) + 1", "adding a constant"),
        ("x[k+1] = x - grad(x)/(1 - 1)", "divides by zero"),
        ("x = x - grad(x)", "written x\\[k\\+1\\]"),
        ("x+ = x - grad(x)", "starts with"),
        ("x[k+1] -= grad(x)", "starts with"),
        ("x[k+1] = y; y = x - grad(x)", "y is used before it is defined"),
        ("y = x; y = 2*x; x[k+1] = y", "defined twice"),
        ("x[k+1] = x - grad(x)/k", "schedule"),
        ("x[k+1] = x - grad(y[k-1])", "no line defines y"),
        ("x[k+1] = x - gard(x)", "Did you mean 'grad'"),
        ("x[k+1] = prox(x)", "a point and a step"),
        ("x[k+1] = prox(0.1, x)", "a point and a step"),
        ("x[k+1] = prox(x, -1)", "must be positive"),
        ("x[k+1] = x - step*grad(x)", "needs a value for step"),
        ("x[k+1] = x.copy() - grad(x)", "only numbers, names"),
        ("x[k+1] = [eval(c) for c in x]", "unknown function 'eval'"),
        ("# nothing", "no state"),
        ("x[k+1] = x/2 - grad(x)", "not fixed points"),
        ("a = 1e2000*x; b = 1e2000*a; x[k+1] = b - grad(x)", "8000 bits"),
        ("x[k+1] = x" + " - grad(x)" * 65, "64 oracle calls"),
    ],
)
def test_bad_text_names_its_line_or_cause(text, cause):
    with pytest.raises(iqc.InputError, match=cause):
        pose(iqc.algorithm(text), [smooth(10)])


@pytest.mark.parametrize(
    "clip", [abs, np.sign, math.tanh, np.linalg.norm, lambda g: np.clip(g, 0, 1)]
)
def test_a_nonlinear_function_is_reported_at_its_line(clip):
    def method(x, *, grad):
        step = clip(grad(x))
        return x - step

    with pytest.raises(iqc.InputError, match=r"line \d+ \(.*clip\(g.*not linear"):
        pose(iqc.algorithm(method), [smooth(10)])


def test_a_step_that_changes_between_calls_is_refused():
    counter = itertools.count(1)
    method = iqc.algorithm(lambda x, *, grad: x - 0.1 / next(counter) * grad(x))
    with pytest.raises(iqc.InputError, match="changes from one call to the next"):
        iqc.certify(method, smooth(10))


def test_a_class_does_not_replace_a_parameter_of_the_same_name():
    @iqc.algorithm
    def heavy(x, x_prev, *, grad, alpha=0.1, m=0.3):
        return x - alpha * grad(x) + m * (x - x_prev), x

    with pytest.raises(iqc.InputError, match="rename the parameter"):
        iqc.certify(heavy, smooth(10))
    expected = pose(iqc.heavy_ball(alpha=0.1, beta=0.3), [smooth(10)]).problem
    assert pose(heavy(m=0.3), [smooth(10)]).problem == expected


def test_the_finite_sum_is_the_function_whose_gradient_is_taken():
    @iqc.algorithm(assumes={"f": "finite-sum"})
    def proximal_sgd(x, *, prox_g, grad, alpha=0.01):
        return prox_g(x - alpha * grad(x), alpha)

    posed = pose(proximal_sgd, [{"f": smooth(10)}])
    assert posed.problem.assumptions == {"g": iqc.Convex(), "f": smooth(10)}
    assert (posed.problem.system.sampled, posed.problem.mean) == ("f", smooth(10))
    assert "Each component is taken to be" in posed.notes[0]


def test_a_sample_of_the_whole_sum_keeps_the_class_of_the_components():
    f = iqc.FiniteSum(1, 10, 1, components="smooth", mean="one-point")
    kind = pose(iqc.sgd(alpha=0.01), [f]).problem.assumptions["f"]
    assert kind == iqc.RestrictedSecant(1) & iqc.Sector(-10, 10)


@pytest.mark.parametrize("L", [10, 1000])
def test_two_alternating_steps_reach_their_closed_form(L):
    S = math.hypot(L, L - 1)
    rho = (S - L) / (2 + S - L)
    method = iqc.periodic(iqc.gradient, alpha=[2 / (1 + S), 2 / (2 * L + 1 - S)])
    result = iqc.certify(method, smooth(L))
    assert_gap(result, 1 - rho**2)
    assert result.rho <= result.rho_per_step**2 <= result.rho + 1e-15
    assert result.rho_per_step < (L - 1) / (L + 1)
    assert "per period of 2 steps" in str(result) and result.to_dict()["period"] == 2


def test_a_schedule_is_the_steps_written_out():
    @iqc.algorithm
    def by_hand(x, x_prev, *, grad_f, prox_g):
        for alpha, beta in ((0.05, 0.5), (0.1, 0.25), (0.08, 0)):
            y = x + beta * (x - x_prev)
            x, x_prev = prox_g(y - alpha * grad_f(y), alpha), x
        return x, x_prev

    scheduled = iqc.periodic(
        iqc.accelerated_proximal_gradient, alpha=np.array([0.05, 0.1, 1]), beta=[0.5, "1/4", 0]
    )
    written = pose(by_hand, [smooth(10)]).problem.system
    assert pose(scheduled(alpha_3=0.08), [smooth(10)]).problem.system == written


def test_a_constant_schedule_has_the_rate_of_its_step():
    method = iqc.periodic(iqc.Algorithm(1, "-a", 1), a=["1/L"] * 3)
    assert verified(iqc.certify(method, smooth(10))).rho_per_step == pytest.approx(0.9, abs=1e-7)


@pytest.mark.parametrize(
    ("method", "schedule", "cause"),
    [
        (iqc.gradient, {"alpha": []}, "a list of 1 to 64"),
        (iqc.gradient, {"step": [1]}, "unknown parameter"),
        (iqc.nesterov, {"alpha": [1, 2], "beta": [1]}, "all of one length"),
        (iqc.saga, {"alpha": [1, 2]}, "deterministic"),
    ],
)
def test_a_bad_schedule_names_its_cause(method, schedule, cause):
    with pytest.raises(iqc.InputError, match=cause):
        iqc.periodic(method, **schedule)


def test_a_parameter_that_is_defined_by_a_scheduled_one_follows_it():
    steps, F = [0.1, 0.3], iqc.StronglyMonotone(0.1) & iqc.Lipschitz(1)

    def rate(method):
        return iqc.certify(method, F).rho_lower

    def on_flattest(lookaheads):
        pairs = zip(steps, lookaheads, strict=True)
        return np.prod([1 - 0.1 * alpha * (1 - 0.1 * ahead) for alpha, ahead in pairs])

    scheduled = iqc.periodic(iqc.extragradient, alpha=steps)
    assert rate(scheduled) == pytest.approx(on_flattest(steps), abs=1e-9)
    assert rate(scheduled(lookahead=0.4)) == pytest.approx(on_flattest([0.4, 0.4]), abs=1e-9)
    doubled = iqc.periodic(iqc.extragradient(lookahead="2*alpha"), alpha=steps)
    assert rate(doubled) == pytest.approx(on_flattest([0.2, 0.6]), abs=1e-9)


def test_a_schedule_does_not_take_over_a_name():
    two = iqc.algorithm("x[k+1] = x - beta*grad(x) + beta_1*(x - x[k-1])")
    with pytest.raises(iqc.InputError, match="beta_1 would be the value of beta in step 1"):
        iqc.periodic(two, beta=[0.15, 0.05])
    heavy = iqc.algorithm("x[k+1] = x - alpha*grad(x) + m*(x - x[k-1])")(m="alpha")
    with pytest.raises(iqc.InputError, match="m is a constant of the class"):  # and m = 1 diverges
        iqc.certify(iqc.periodic(heavy, alpha=[0.1, 0.05]), smooth(10))
