"""A bound is about the method as it was written, and what is printed of it is true."""

import re

import pytest
from stored_bounds import altered, claim_of, stored

import iqc_certify as iqc

SMOOTH = iqc.SmoothConvex(1)
DESCENT = "x[k+1] = x - alpha*grad(x)"
GRADIENT = iqc.algorithm(DESCENT)


def bound_of(text, *classes, **options):
    return iqc.bound(iqc.algorithm(text), *(classes or [SMOOTH]), **options)


def from_file(tmp_path, update, **parameters):
    lines = [f'{name} = "{value}"' for name, value in parameters.items()]
    path = tmp_path / "problem.toml"
    path.write_text("\n".join(["[algorithm]", f'update = "{update}"', "[parameters]", *lines]))
    return iqc.bound(iqc.load_problem(path), steps=3)


def assert_short_steps(result, steps):
    """After gradient steps of at most 1/L, the worst value is 1/(2 + 4 times their sum)."""
    assert result.bound == pytest.approx(1 / (2 + 4 * sum(steps)), rel=1e-5)


def starts_in(result):
    problem = result.problem
    return dict(zip(problem.states, problem.initial, strict=True))


# k and sequences.


@pytest.mark.parametrize(
    ("update", "parameters"),
    [
        (DESCENT, {"alpha": 1, "delta": "k/4"}),
        (f"t[0] = alpha; t[k+1] = t; {DESCENT}*t", {"alpha": "1/(k + 1)"}),
        (f"s[0] = 1; s[k+1] = s + 1; t[0] = 1/(s + 1); t[k+1] = t; {DESCENT}*t", {"alpha": 1}),
    ],
)
def test_what_varies_is_not_read_as_a_constant(tmp_path, update, parameters):
    with pytest.raises(iqc.InputError, match="changes from step to step"):
        from_file(tmp_path, update, L=1, **parameters)


def test_k_in_another_letter_case_is_not_zero():
    assert_short_steps(iqc.bound(GRADIENT(alpha="1/2^k"), SMOOTH, steps=3), [1, 1 / 2, 1 / 4])
    with pytest.raises(iqc.InputError, match="'K'"):
        iqc.bound(GRADIENT(alpha="1/2^K"), SMOOTH, steps=3)


def test_k_in_the_measure_of_the_best_iterate_is_not_n():
    with pytest.raises(iqc.InputError, match="changes from step to step"):
        iqc.bound(GRADIENT(alpha=1), SMOOTH, steps=3, iterate="best", measure="k*(f(x) - f_star)")


def halving(name):
    return f"{name}[0] = 1; {name}[k+1] = {name}[k]/2; x[k+1] = x - {name}[k]*grad(x)"


@pytest.mark.parametrize("name", "LRN")
def test_a_sequence_is_not_read_as_the_constant_of_its_name(name):
    assert_short_steps(bound_of(halving("t"), steps=3), [1, 1 / 2, 1 / 4])
    with pytest.raises(iqc.InputError, match=name):
        bound_of(halving(name), steps=3)


def test_a_sequence_can_have_a_parameter():
    method = iqc.algorithm("t[0] = gamma; t[k+1] = t/2; x[k+1] = x - t*grad(x)")
    assert_short_steps(iqc.bound(method(gamma=0.5), SMOOTH, steps=2), [1 / 2, 1 / 4])


# Starts.


def test_the_distance_at_the_start_is_that_of_x0():
    """With x0 = x* far from the origin, 2 x0 is as far from x*."""
    with pytest.raises(iqc.InputError, match="no iterate starts at x0"):
        bound_of("x[0] = 2*x0; x[k+1] = x - grad(x)", steps=3)


def test_the_start_is_not_read_off_a_state_that_rests_at_zero():
    result = bound_of("v[0] = x0; v[k+1] = v/2; x[k+1] = x - grad(x)", steps=2, output="x")
    assert_short_steps(result, [1, 1])


def test_stated_starts_say_which_state_is_the_iterate():
    text = "a[0] = x0; s[0] = 0; a[k+1] = a; s[k+1] = s - grad(a + s)"
    assert_short_steps(bound_of(text, steps=3, output="a + s"), [1, 1, 1])


@pytest.mark.parametrize(
    ("starts", "expected"),
    [
        ("x[-1] = 0; v[0] = x[0] - x[-1]", {"x": 1, "x_prev": 0, "v": 1}),
        ("v[0] = x[-1]; x[-1] = 0", {"x": 1, "x_prev": 0, "v": 0}),
        ("v[0] = x[0]; x[0] = 2*x0", {"x": 2, "x_prev": 2, "v": 2}),
    ],
)
def test_a_start_that_names_another_gets_its_value(starts, expected):
    text = f"{starts}; x[k+1] = x + v/2 + (x - x[k-1])/4 - grad(x); v[k+1] = x[k+1] - x"
    assert starts_in(bound_of(text, steps=1, start="|x - x_star|^2")) == expected


def test_a_start_does_not_depend_on_the_order_of_the_lines():
    lines = ["v[k+1] = v/2 + grad(x)", "x[k+1] = x - (v/2 + grad(x))/2"]
    options = {"steps": 2, "output": "x", "start": "|x - x_star|^2 + |v|^2"}
    first, second = (bound_of("\n".join(order), **options) for order in (lines, lines[::-1]))
    assert first.bound == pytest.approx(second.bound, rel=1e-5)


# Sets.


def test_a_term_of_weight_zero_does_not_put_a_point_into_the_set():
    """y is an extrapolation, so the indicator can be infinite there."""
    text = "x[k+1] = prox_g(y - grad_f(y), 1); y[k+1] = x[k+1] + (x[k+1] - x)/2"
    measure = "f(y) - f_star + 0*|grad(y)|^2"
    assert bound_of(text, SMOOTH, iqc.Indicator(), steps=2, measure=measure).status != "proved"


def test_a_certificate_cannot_hide_a_reading():
    data = stored("method", without="proof")
    data["problem"]["start"]["readings"].append({"kind": "gradient", "weights": ["1"]})
    with pytest.raises(iqc.InputError):
        claim_of(altered(data, "problem.start.Q", [["1", "0"], ["0", "0"]]))


def test_asking_for_a_value_does_not_choose_the_subgradient():
    run = iqc.WrittenRun()
    g = run.function(iqc.Indicator())
    middle = (g.prox(run.point()) + g.prox(run.point())) / 2  # it may lie on the boundary
    assert iqc.bound(run, g(middle) + g.found(middle) ** 2).status != "proved"


def test_a_point_of_a_set_may_have_any_normal():
    text = "normal = grad_g(x); x[k+1] = x + (lmo_g(x - x[k-1]) - x)/2"
    assert bound_of(text, iqc.BoundedSet(1), steps=2, measure="gradient").status != "proved"


# What is printed.


def test_a_state_that_rests_elsewhere_is_not_said_to_approach_the_solution():
    text = "p = prox_f(x, 1); x[k+1] = x + prox_g(2*p - x, 1) - p"
    classes = iqc.SmoothStronglyConvex(1, 2), iqc.Convex()
    assert "x*" not in bound_of(text, *classes, steps=3, measure="distance").to_dict()["measure"]
    with pytest.raises(iqc.InputError):
        bound_of(text, *classes, steps=3, measure="|x - x_star|^2")


def test_two_vectors_are_not_printed_as_one():
    run = iqc.WrittenRun()
    first, second = run.point("x"), run.point("x")
    run.assume(first**2 <= 1, second**2 <= 4)
    claim = iqc.verify(iqc.bound(run, first**2).certificate)
    names = re.search(r"(\S+), (\S+) are any vectors", str(claim)).groups()
    assert len(set(names)) == 2


@pytest.mark.parametrize("label", ["x0", "2 x0", "x0 + x0", "M(v3)"])
def test_a_label_cannot_pass_for_another_vector(label):
    """The measure is <v3, M(v3)>, and none of these is v3."""
    claim = claim_of(altered(stored("matrix"), "problem.vectors.3.label", label))
    assert f"<{label}, M(v3)>" != claim.certificate.problem.measure_text()


def test_the_name_of_an_oracle_is_no_sentence():
    data = stored("unbounded")
    name = "f need not be convex. Only g"
    data["problem"]["assumptions"][name] = {"kind": "convex"}
    data["problem"]["rest"] = [["1", "0"]]
    data["problem"]["steps"][0] |= {"B": [["0"]]}
    data["witness"]["oracles"][name] = data["witness"]["oracles"]["f"]
    with pytest.raises(iqc.InputError, match="name"):
        claim_of(data)
