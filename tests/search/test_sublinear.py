"""Bounds for every k, found from the equations and the classes alone, against known ones."""

import json
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import sympy

import iqc_certify as iqc
from iqc_certify.search.sublinear.constants import Constants

SMOOTH, CONVEX = iqc.SmoothConvex(1), iqc.Convex()
MONOTONE = iqc.Monotone() & iqc.Lipschitz(1)
STEPS = (1, 2, 3, 5, 10, 100, 10**4, 10**9)

nesterov = iqc.algorithm("y = x + beta*(x - x[k-1]); x[k+1] = y - grad(y)/L")
optimistic = iqc.algorithm("x[k+1] = x - (2*forward(x) - forward(x[k-1]))/3")
anchored_extragradient = iqc.algorithm(
    "p = x + (a - x)/(k+2); x[k+1] = p - forward(p - forward(x)/8)/8; a[k+1] = a"
)
fast_extragradient = iqc.algorithm(
    "p = x + (a - x)/(k+1); x[k+1] = p - forward(p - k/(k+1)*forward(x)); a[k+1] = a"
)
# A method that several tests prove is one object, so that `proved` searches once.
underdamped, long_step = nesterov(beta="k/(k + 2)"), iqc.gradient(alpha=1.9)
douglas_rachford = iqc.douglas_rachford(alpha=1)


def at(expression, k):
    return sympy.sympify(expression, rational=True).subs("k", k)


@cache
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
        (douglas_rachford, [CONVEX], {}, "1/(k + 1)"),
        (iqc.extragradient, [MONOTONE], {}, "52/(13*k + 51)"),
        (fast_extragradient, [MONOTONE], {}, "4/k**2"),
    ],
)
def test_the_constants_are_exact(method, classes, options, known):
    result = proved(method, *classes, **options)
    assert result.first <= 1
    assert [at(result.decay, k) for k in STEPS] == [at(known, k) for k in STEPS]
    assert all(0 < share <= 1 for share in result.attained.values())


OPTIMISTIC = iqc.optimistic_gradient(alpha="1/3")
AVERAGE, GAP = {"iterate": "average"}, {"measure": "gap"}
KNOWN = {
    "gradient, summed": (iqc.gradient, [SMOOTH], AVERAGE, "1/(2*k + 2)"),
    "step 0.5": (iqc.gradient(alpha=0.5), [SMOOTH], {}, "1/(2*k + 2)"),
    "untidy step": (iqc.gradient(alpha=0.371234), [SMOOTH], {}, "1.0002/(1.484936*k + 2)"),
    "Douglas-Rachford": (douglas_rachford, [CONVEX], GAP, "1/(2*k + 2)"),
    "Chambolle-Pock": (iqc.chambolle_pock(alpha=1), [CONVEX], GAP, "1/(k + 1)"),
    "optimistic": (OPTIMISTIC, [MONOTONE], {}, "13.944/(k + 1)"),
    "optimistic, in x alone": (optimistic, [MONOTONE], {}, "13.944/(k + 1)"),
    "optimistic, at w": (OPTIMISTIC, [MONOTONE], {"measure": "|grad(x + F_prev/3)|^2"}, "12.137/k"),
    "Nesterov": (nesterov(beta="k/(k + 3)"), [SMOOTH], {}, "2/(k + 2)**2"),
    "Nesterov's gradients": (
        iqc.fast_gradient,
        [SMOOTH],
        {"measure": "|grad(y)|^2", "iterate": "best"},
        "24/((k + 1)*(k + 2)*(2*k + 3))",
    ),
    "r = 2": (
        underdamped,
        [SMOOTH],
        {},
        "10/9*Max(1, gamma(k + 2/3)/gamma(k)/gamma(8/3))/(k + 1)**2",
    ),
    "FISTA": (iqc.fista(beta="(k - 1)/(k + 2)"), [SMOOTH], {}, "2/(k + 1)**2"),
    "FISTA's own sequence": (iqc.fista, [SMOOTH], {}, "2/(k + 1)**2"),
    "anchored": (anchored_extragradient, [MONOTONE], {}, "256/(k + 1)**2"),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_bound_is_met_or_bettered(name):
    method, classes, options, known = KNOWN[name]
    result = proved(method, *classes, **options)
    assert result.first <= 1
    assert all(at(result.decay, k) <= at(known, k) for k in STEPS[:-1])
    assert all(0 < share <= 1 for share in result.attained.values())


@pytest.mark.parametrize(
    ("method", "classes", "known"),
    [
        (long_step, [SMOOTH], "6.9743/(7.6*k + 2)"),
        (iqc.davis_yin, [SMOOTH, CONVEX, CONVEX], "2.0003/(k + 1)"),
    ],
)
def test_a_bound_with_another_offset_is_bettered_with_the_early_ones(method, classes, known):
    result = proved(method, *classes)
    assert all(result.early.get(k, at(result.decay, k)) < at(known, k) for k in (0, 4, 6, *STEPS))


def test_the_early_bounds_of_a_long_step_are_those_of_the_quadratic():
    result = proved(long_step, SMOOTH)
    assert all(1 <= result.early[k] / (0.81**k / 2) < 1.0001 for k in range(5))
    assert "at most 0.5 at k = 0" in iqc.explain(result).text.replace("\n", " ")
    for k in range(5):
        data = result.certificate.as_data()
        data["decay"]["early"][k] = str(2.0001 / 0.81**k)
        with pytest.raises(iqc.InvalidCertificate, match=f"first {k}"):
            iqc.verify(iqc.Certificate.from_json(json.dumps(data)))


def test_an_order_that_rounding_has_lost_is_sought_in_one_shape_only(monkeypatch):
    tried, attempt = [], Constants.proved
    monkeypatch.setattr(Constants, "proved", lambda c: tried.append(c.program.goal) or attempt(c))
    assert proved(iqc.nesterov(beta="k/(k + sqrt(3)^2)"), SMOOTH).order == pytest.approx(5 / 3)
    assert [goal.loss for goal in tried].count(0) == 1


def test_chambolle_pock_sums_its_gaps_up_to_the_step_1_15():
    def status(step):
        method = iqc.chambolle_pock(alpha=step, sigma=step)
        return iqc.certify(method, CONVEX, measure="gap", iterate="average").status

    assert (status(1.15), status(1.2)) == ("converges-sublinearly", "undecided")


def test_a_sum_is_about_the_average_only_if_the_measure_is_convex():
    assert "average" in proved(iqc.gradient, SMOOTH, **AVERAGE).to_dict()["measure"]
    assert "least" in proved(iqc.gradient, iqc.Smooth(1)).to_dict()["measure"]
    assert (
        "least" in proved(iqc.gradient, SMOOTH, measure="gradient", **AVERAGE).to_dict()["measure"]
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"iterate": "first"}, "unknown iterate"),
        ({"output": "z"}, "unknown name 'z'"),
        ({"radius": 0}, "positive"),
        ({"iterate": "best", "lmi": "sector"}, "linear rate"),
    ],
)
def test_a_bad_question_names_its_cause(options, cause):
    with pytest.raises(iqc.InputError, match=cause):
        iqc.certify(iqc.gradient, SMOOTH, **options)


@pytest.mark.parametrize("alpha", [1e-6, 1.999, "(k + 1)/(k + 2)"])
def test_an_awkward_step_still_bounds_the_last_iterate(alpha):
    result = proved(iqc.gradient(alpha=alpha), SMOOTH)
    assert result.order == 1 and not result.certificate.decay.is_sum
    assert 0.3 < result.attained[60] <= 1


def test_a_kernel_that_depends_on_an_untidy_parameter_is_found():
    assert proved(iqc.halpern(beta="1/(k + 3.87793)"), iqc.FixedPoint(1)).order == 2


def test_heavy_ball_s_constant_does_not_jump():
    methods = (iqc.heavy_ball(alpha=alpha, beta=0.1) for alpha in (0.6, 0.64, 0.66, 0.7))
    bounds = [at(proved(method, SMOOTH).decay, 100) for method in methods]
    assert all(1 < earlier / later < 1.1 for earlier, later in pairwise(bounds))


def test_a_claim_does_not_hang_on_rounding():
    """This r is below 3, where the order is below 2. It is rounded to 3."""
    result = iqc.certify(nesterov(beta="k/(k + 2 + exp(-1e-40))"), SMOOTH)
    assert result.status == "undecided" and "rounded" in result.message
    result = proved(iqc.gradient(alpha="sqrt(2)/2"), SMOOTH)
    assert result.order == 1 and "rounded" in result.notes[0]


def test_fista_s_sequence_is_not_rounded():
    """The bound holds on a run with the sequence in floats, on a Huber function of any knee."""
    result, knee = proved(iqc.fista, SMOOTH), np.geomspace(1e-6, 1, 2000)
    x, y, t = 1.0, 1.0, 1.0
    for k in range(1, 200):
        following, later = y - np.clip(y, -knee, knee), (1 + (1 + 4 * t * t) ** 0.5) / 2
        x, y, t = following, following + (t - 1) / later * (following - x), later
        slope = np.clip(x, -knee, knee)
        share = (slope * x - slope**2 / 2).max() / float(at(result.decay, k))
        assert 0.6 < share <= 1
    assert share > 0.95 and result.notes == ()


@pytest.mark.parametrize(
    ("method", "classes", "measure"),
    [
        (long_step, [SMOOTH], "value"),
        (iqc.heavy_ball(alpha=0.73, beta=0.9), [SMOOTH], "value"),
        (underdamped, [SMOOTH], "value"),
        (iqc.fista(beta="(k - 1)/(k + 2)"), [SMOOTH], "value"),
        (iqc.gradient(alpha="(k + 1)/(k + 2)"), [SMOOTH], "value"),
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
    assert proved(underdamped, SMOOTH).order == pytest.approx(4 / 3)


def test_the_limit_of_stability_has_no_bound():
    assert iqc.certify(iqc.gradient(alpha=2), SMOOTH).status == "does-not-converge"
    assert iqc.certify(iqc.gradient(alpha="2 + 1/(k + 1)"), SMOOTH).status == "undecided"


def test_a_step_that_divides_by_zero_is_refused_for_that():
    with pytest.raises(iqc.InputError, match=r"at k = 0.*divides by zero"):
        iqc.certify(iqc.gradient(alpha="1/k"), SMOOTH)


def test_steps_with_a_finite_sum_have_no_bound():
    assert iqc.certify(iqc.gradient(alpha="1/(k + 1)^2"), SMOOTH).status == "undecided"


@pytest.mark.parametrize("method", [iqc.item, iqc.gradient(alpha="1/sqrt(k + 1)")])
def test_other_sequences_are_undecided_with_the_reason(method):
    result = iqc.certify(method, iqc.SmoothStronglyConvex(0.1, 1))
    assert result.status == "undecided" and "ratios of polynomials" in result.message


def test_asking_for_an_lmi_asks_for_a_linear_rate():
    assert iqc.certify(iqc.gradient, SMOOTH, lmi="sector").status == "no-linear-rate"
    assert iqc.certify(iqc.gradient, SMOOTH).linear.status == "no-linear-rate"


def test_a_sequence_that_is_not_used_leaves_no_note():
    assert iqc.certify(iqc.fista(beta="k/(k + 3)"), SMOOTH).notes == ()


@pytest.mark.parametrize(
    ("method", "measure"),
    [(douglas_rachford, "residual"), (iqc.proximal_point(alpha=1), "value")],
)
def test_naming_the_usual_measure_changes_nothing(method, measure):
    assert proved(method, CONVEX, measure=measure).decay == proved(method, CONVEX).decay
