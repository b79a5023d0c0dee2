"""Bounds for every k, found from the equations and the classes alone, against known ones."""

import pytest
import sympy

import iqc_certify as iqc

SMOOTH, CONVEX = iqc.SmoothConvex(1), iqc.Convex()
MONOTONE = iqc.Monotone() & iqc.Lipschitz(1)
STEPS = (1, 2, 3, 5, 10, 100, 10**4, 10**9)

nesterov = iqc.algorithm("y = x + beta*(x - x[k-1]); x[k+1] = y - grad(y)/L")
fast_extragradient = iqc.algorithm(
    "p = x + (a - x)/(k+1); x[k+1] = p - forward(p - k/(k+1)*forward(x)); a[k+1] = a"
)


def at(expression, k):
    return sympy.sympify(expression, rational=True).subs("k", k)


def proved(method, *classes, **options):
    """The result, after its certificate has been through the file format and the checker."""
    result = iqc.certify(method, *classes, **options)
    claim = iqc.verify(iqc.Certificate.from_json(result.certificate.to_json()))
    assert (claim.status, claim.decay) == ("converges-sublinearly", result.decay)
    return result


@pytest.mark.parametrize(
    ("method", "classes", "options", "known"),
    [
        (iqc.gradient, [SMOOTH], {}, "1/(4*k + 2)"),
        (iqc.gradient, [iqc.SmoothConvex(37.5)], {}, "37.5/(4*k + 2)"),
        (iqc.gradient(alpha=0.1), [SMOOTH], {}, "1/(0.4*k + 2)"),
        (iqc.gradient(alpha=1.5), [SMOOTH], {}, "1/(6*k + 2)"),
        (iqc.gradient, [SMOOTH], {"measure": "gradient"}, "1/(k + 1)**2"),
        (iqc.gradient, [iqc.Smooth(1)], {}, "4/(3*k + 2)"),
        (iqc.proximal_point, [CONVEX], {}, "1/(4*k)"),
        (iqc.proximal_gradient, [SMOOTH], {}, "1/(4*k)"),
        (iqc.proximal_gradient, [SMOOTH, iqc.Indicator()], {}, "1/(4*k)"),
        (iqc.heavy_ball(alpha=0.5, beta=0.5), [SMOOTH], {}, "1/(2*k + 2)"),
        (nesterov(beta="(k - 1)/(k + 2)"), [SMOOTH], {}, "2/(k + 2)**2"),
        (iqc.fista(beta="k/(k + 3)"), [SMOOTH], {}, "2/((k + 1)*(k + 3))"),
        (iqc.krasnoselskii_mann, [], {}, "4/(k + 1)"),
        (iqc.halpern, [], {}, "4/(k + 1)**2"),
        (iqc.douglas_rachford(alpha=1), [CONVEX], {}, "1/(k + 1)"),
        (iqc.extragradient, [MONOTONE], {}, "52/(13*k + 51)"),
        (fast_extragradient, [MONOTONE], {}, "4/k**2"),
    ],
)
def test_the_constants_are_exact(method, classes, options, known):
    result = proved(method, *classes, **options)
    assert result.first <= 1
    assert [at(result.decay, k) for k in STEPS] == [at(known, k) for k in STEPS]
    assert all(0 < share <= 1 for share in result.attained.values())


@pytest.mark.parametrize(
    ("method", "classes", "known"),
    [
        (iqc.fista(beta="(k - 1)/(k + 2)"), [SMOOTH], "2/(k + 1)**2"),
        (nesterov(beta="k/(k + 3)"), [SMOOTH], "2/(k + 2)**2"),
        (iqc.optimistic_gradient(alpha="1/3"), [MONOTONE], "13.944/(k + 1)"),
        (iqc.gradient(alpha=0.371234), [SMOOTH], "1.0002/(1.484936*k + 2)"),
    ],
)
def test_a_known_bound_is_met_or_bettered(method, classes, known):
    result = proved(method, *classes)
    assert all(at(result.decay, k) <= at(known, k) for k in STEPS)


@pytest.mark.parametrize(
    ("method", "classes", "measure"),
    [
        (iqc.gradient(alpha=1.9), [SMOOTH], "value"),
        (iqc.heavy_ball(alpha=0.73, beta=0.9), [SMOOTH], "value"),
        (nesterov(beta="k/(k + 2)"), [SMOOTH], "value"),
        (iqc.fista(beta="(k - 1)/(k + 2)"), [SMOOTH], "value"),
        (iqc.extragradient, [MONOTONE], "residual"),
    ],
)
def test_no_worst_case_exceeds_the_bound(method, classes, measure):
    result = proved(method, *classes, measure=measure)
    for N in (1, 2, 4, 9):
        worst = iqc.bound(method, *classes, steps=N, measure=measure).bound_lower
        assert result.first > N or 0 < worst <= at(result.decay, N)


def test_too_little_damping_has_a_fractional_order():
    """With the momentum k/(k + r) and r < 3, the order is 2r/3."""
    assert proved(nesterov(beta="k/(k + 2)"), SMOOTH).order == pytest.approx(4 / 3)


def test_the_limit_of_stability_has_no_bound():
    assert iqc.certify(iqc.gradient(alpha=2), SMOOTH).status == "does-not-converge"
    assert iqc.certify(iqc.gradient(alpha="2 + 1/(k + 1)"), SMOOTH).status == "undecided"


def test_steps_with_a_finite_sum_have_no_bound():
    assert iqc.certify(iqc.gradient(alpha="1/(k + 1)^2"), SMOOTH).status == "undecided"


@pytest.mark.parametrize("method", [iqc.fista, iqc.gradient(alpha="1/sqrt(k + 1)")])
def test_other_sequences_are_undecided_with_the_reason(method):
    result = iqc.certify(method, SMOOTH)
    assert result.status == "undecided" and "ratios of polynomials" in result.message


def test_asking_for_an_lmi_asks_for_a_linear_rate():
    assert iqc.certify(iqc.gradient, SMOOTH, lmi="sector").status == "no-linear-rate"
    assert iqc.certify(iqc.gradient, SMOOTH).linear.status == "no-linear-rate"


def test_a_sequence_that_is_not_used_leaves_no_note():
    assert iqc.certify(iqc.fista(beta="k/(k + 3)"), SMOOTH).notes == ()


@pytest.mark.parametrize(
    ("method", "measure"),
    [(iqc.douglas_rachford(alpha=1), "residual"), (iqc.proximal_point(alpha=1), "value")],
)
def test_naming_the_usual_measure_changes_nothing(method, measure):
    assert proved(method, CONVEX, measure=measure).decay == proved(method, CONVEX).decay
