"""The classes of functions and operators, against real members and real non-members."""

import itertools
import json

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from support import assert_gap, smooth, verified

import iqc_certify as iqc
from iqc_certify.core.classes.base import ANY_PAIR
from iqc_certify.core.classes.functions import LinearImage
from iqc_certify.core.witnesses.linear import Graph
from iqc_certify.methods.expressions import Scope
from iqc_certify.spec.classes import construct, table_of

SECTOR = [[-10, 5.5], [5.5, -1]]  # the sector [1, 10]

TURN = np.array([[0, -1], [1, 0]])


def wavy(middle, swing):
    """A function whose curvature fills [middle - swing, middle + swing]."""
    return lambda x: (
        x,
        middle * x + swing * np.sin(x),
        middle * x @ x / 2 - swing * np.cos(x).sum(),
    )


def kinked(curvature):
    return lambda x: (x, np.sign(x) + curvature * x, abs(x).sum() + curvature * x @ x / 2)


def on_the_box(x):
    return np.clip(x, -1, 1), x - np.clip(x, -1, 1), 0


def spiral(real, imaginary):
    return lambda x: (x, real * x + imaginary * TURN @ x, 0)


def dominated(x):
    """x^2 + 3 sin^2 x is not convex; it is gradient-dominated with m a little above 1/6."""
    return x, 2 * x + 3 * np.sin(2 * x), x @ x + 3 * (np.sin(x) ** 2).sum()


def least_slack(kind, oracle, inequalities="inequalities"):
    """Over random points, as deviations from a solution at which u need not vanish."""
    draw = np.random.default_rng(0)
    y0, u0, f0 = oracle(np.zeros(2) if kind.stands_alone else draw.normal(size=2))
    data = [
        (y - y0, u - u0, f - f0 - u0 @ (y - y0))
        for y, u, f in map(oracle, 2.5 * draw.normal(size=(24, 2)))
    ]
    points = [(np.zeros(2), np.zeros(2), 0), *data]

    def value(form, p, q):
        signals = np.array([*p[:2], *q[:2]])
        G = np.array([[float(form.entry(i, j)) for j in range(4)] for i in range(4)])
        values = float(form.weight(0)) * p[2] + float(form.weight(1)) * q[2]
        return np.sum(G * (signals @ signals.T)) + values

    slacks = []
    for one in getattr(kind, inequalities)():
        form, seconds = one.form(*ANY_PAIR), points[:1] if one.pairs == "solution" else points
        slacks += [value(form, p, q) for p in points for q in seconds]
    return min(slacks)


@pytest.mark.parametrize(
    ("kind", "member", "outsider"),
    [
        (iqc.Convex(), kinked(0), kinked(-0.1)),
        (iqc.Indicator(), on_the_box, kinked(-0.1)),
        (iqc.SupportFunction(), kinked(0), kinked(-0.1)),
        (iqc.StronglyConvex(2), kinked(2), kinked(1.9)),
        (iqc.WeaklyConvex(2), kinked(-2), kinked(-2.1)),
        (iqc.Smooth(3), wavy(0, 3), wavy(-1, 3)),
        (iqc.SmoothConvex(4), wavy(2, 2), wavy(3, 2)),
        (iqc.SmoothWeaklyConvex(1, 5), wavy(2, 3), wavy(1, 3)),
        (iqc.GradientDominated(1 / 6), dominated, wavy(0.1, 0)),
        (iqc.RestrictedSecant(1), kinked(1), wavy(0.9, 0)),
        (iqc.Monotone(), spiral(0, 5), spiral(-0.1, 5)),
        (iqc.StronglyMonotone(2), spiral(2, 5), spiral(1.9, 5)),
        (iqc.Lipschitz(5), spiral(-3, 4), spiral(3, 4.1)),
        (iqc.Cocoercive(L=2), spiral(1, 1), spiral(1, 1.1)),
        (iqc.WeakMinty(0.1), spiral(-1, 3), spiral(-1, 2.9)),
        (iqc.Monotone() & iqc.Lipschitz(5), spiral(3, 4), spiral(-3, 4)),
        (LinearImage(smooth(4), 1, 2), wavy(2.125, 1.875), wavy(0.2, 0)),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_members_satisfy_the_inequalities_and_outsiders_do_not(kind, member, outsider):
    assert least_slack(kind, member) > -1e-9
    assert least_slack(kind, outsider) < -1e-3
    if kind.sector_inequalities():
        assert least_slack(kind, member, "sector_inequalities") > -1e-9


def test_a_witness_must_be_a_member_and_not_only_obey_the_inequalities():
    quadratic = Graph(fmpq_mat([[1]]), fmpq_mat([[3]]))
    line = Graph(fmpq_mat([[1, 0], [0, 0]]), fmpq_mat([[0, 0], [0, 1]]))
    rotation = Graph(fmpq_mat([[1, 0], [0, 1]]), fmpq_mat([[0, -1], [1, 0]]))
    for kind in (iqc.Indicator(), iqc.SupportFunction()):
        assert line.belongs_to(kind) and not quadratic.belongs_to(kind)
    assert rotation.belongs_to(iqc.Monotone() & iqc.Lipschitz(1))
    assert not rotation.belongs_to(iqc.Convex() & iqc.Lipschitz(1))
    text = "<u1 - u2, y1 - y2> >= 0"
    assert rotation.belongs_to(iqc.inequality(text))
    assert not rotation.belongs_to(iqc.inequality(text, gradient=True))


def test_bounds_on_the_curvature_are_merged():
    assert iqc.StronglyConvex(1) & iqc.Smooth(10) == smooth(10)
    assert iqc.Convex() & iqc.Smooth(3) == iqc.SmoothConvex(3)
    assert iqc.WeaklyConvex(1) & iqc.Smooth(3) & iqc.Smooth(5) == iqc.SmoothWeaklyConvex(1, 3)
    assert iqc.Convex() & iqc.WeaklyConvex(1) == iqc.Convex()
    assert iqc.Monotone() & iqc.Monotone() == iqc.Monotone()


@pytest.mark.parametrize(
    "kind",
    [
        iqc.Cocoercive(L=0.5),
        iqc.StronglyMonotone(1) & iqc.Lipschitz(3),
        iqc.Cocoercive(L=2) & iqc.Lipschitz(1),
        iqc.Lipschitz(3) & iqc.inequality("|u|^2 >= |y - y_star|^2"),
        iqc.QuadraticConstraints([[[-2, 3], [3, -2]]]),
        iqc.FiniteSum(1, 10, 5, "convex"),
    ],
)
def test_a_class_survives_being_written_as_a_table(kind):
    assert construct(table_of(kind), Scope({})) == kind


def test_a_stated_class_gets_the_rate_of_the_same_named_class():
    F = iqc.inequality("<u1 - u2, y1 - y2> >= m*|y1 - y2|^2", m=1) & iqc.inequality(
        "norm(u1 - u2)^2 <= L^2*||y1 - y2||^2", L=10
    )
    result = iqc.certify(iqc.forward_step(alpha=0.01), F)
    assert_gap(result, 0.01)
    assert result.rho_lower**2 == pytest.approx(0.99, abs=1e-9)
    f = iqc.inequality(
        "f1 >= f2 + <u2, y1 - y2> + m/2*|y1 - y2|^2 + |u1 - u2 - m*(y1 - y2)|^2/(2*(L - m))",
        m=1,
        L=10,
    )
    method = iqc.accelerated_proximal_gradient(alpha=0.1, beta=0.5)
    assert_gap(iqc.certify(method, f), iqc.certify(method, smooth(10)).gap, rel=2e-6)


def test_the_certificate_states_the_inequality_that_it_uses():
    kind = iqc.inequality("<u, y - y_star> >= 2*|y - y_star|^2", name="mine") & iqc.Lipschitz(4)
    text = iqc.certify(iqc.forward_step(alpha=0.125), kind).certificate.to_json()
    claim = str(iqc.verify(iqc.Certificate.from_json(text)))
    assert "'mine': at every point and the solution, -2 |y-y*|^2 + <y-y*, u> >= 0" in claim
    data = json.loads(text)
    Q = data["problem"]["assumptions"]["F"]["members"][0]["Q"]
    for i, j in itertools.product((0, 2), repeat=2):  # the same inequality with m = 1
        Q[i][j] = str(fmpq(Q[i][j]) / 2)
    with pytest.raises(iqc.InvalidCertificate):
        iqc.verify(iqc.Certificate.from_json(json.dumps(data)))


@pytest.mark.parametrize(
    "kind",
    [
        iqc.GradientDominated(1) & iqc.Smooth(10),
        iqc.WeakMinty(0.1),
        iqc.inequality("|u|^2 >= 2*(f - f_star)"),
        iqc.inequality("<u2, y1 - y2> <= 0"),
    ],
)
def test_a_class_that_a_tangent_would_spoil_is_refused_in_a_sum(kind):
    with pytest.raises(iqc.InputError, match="one term of a sum"):
        iqc.certify(iqc.proximal_gradient(alpha=0.1), kind)


@pytest.mark.parametrize("L", [10, 10**6])
def test_gradient_dominance_is_measured_by_the_value(L):
    stated = iqc.inequality("|u|^2 >= 2*(f - f_star)") & iqc.inequality("f >= f_star")
    for kind, measure in ((iqc.GradientDominated(1), None), (stated, "value")):
        result = iqc.certify(iqc.gradient, kind & iqc.Smooth(L), measure=measure)
        assert result.problem.measure == "value"
        assert_gap(result, 3 / (2 * L + 1))


def test_a_gradient_dominated_function_stays_under_its_bound():
    rho2 = iqc.certify(iqc.gradient, iqc.GradientDominated(1 / 6) & iqc.Smooth(8)).rho2
    for start in np.linspace(0.1, 6, 60):
        x, u, before = dominated(np.array([start]))
        assert dominated(x - u / 8)[2] <= rho2 * before


def test_a_merely_convex_function_has_no_linear_rate():
    result = verified(iqc.certify(iqc.gradient, iqc.SmoothConvex(10), measure="residual").linear)
    assert result.status == "undecided" and result.rho_lower > 1 - 1e-8


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: iqc.StronglyMonotone(2) & iqc.Lipschitz(1), "larger than L"),
        (lambda: iqc.StronglyConvex(2) & iqc.SmoothConvex(1), "larger than L"),
        (lambda: iqc.WeaklyConvex(-1), "must be positive"),
        (lambda: iqc.Lipschitz(float("nan")), "not a finite number"),
        (lambda: iqc.inequality("<u1, y1> >= 0"), "where the origin is"),
        (lambda: iqc.inequality("f1 >= 0"), "through f1 - f2"),
        (lambda: iqc.inequality("|u1 - u2| <= 2*|y1 - y2|"), "each term must be"),
        (lambda: iqc.inequality("|u1 - u2|^2 <= 1"), "each term must be"),
        (lambda: iqc.inequality("u1 >= u2"), "each term must be"),
        (lambda: iqc.inequality("<u1, f1> >= 0"), "combinations of points"),
        (lambda: iqc.inequality("|u1|^2*|u2|^2 >= 0"), "not linear"),
        (lambda: iqc.inequality("<u, y1 - y2> >= 0"), "not both"),
        (lambda: iqc.inequality("<u1 - u2, y1 - y2>"), "two sides"),
        (lambda: iqc.inequality("|u|^2 >= |u|^2"), "0 >= 0"),
        (lambda: iqc.inequality("|u|^2 >= c*|y - y_star|^2"), "unknown name 'c'"),
        (lambda: iqc.inequality("|u|^2 >= |y - y_star|^2", c=1), "unknown constant 'c'"),
        (lambda: iqc.inequality("f >= f_star", gradient=False), "about a gradient"),
        (lambda: iqc.certify(iqc.admm(s_min=3, s_max=2), smooth(10)), "s_min <= s_max"),
    ],
)
def test_a_bad_class_names_its_cause(make, cause):
    with pytest.raises(iqc.InputError, match=cause):
        make()


def test_an_empty_class_is_pointed_out():
    nothing = iqc.QuadraticConstraints([SECTOR, [[-600, 25], [25, -1]]])  # and [20, 30]
    result = iqc.certify(iqc.gradient(alpha=5), nothing)
    assert "vacuous" in str(result)
    assert "no witness" in str(iqc.verify(result.certificate))
    result = iqc.certify(iqc.gradient(alpha=0.1), iqc.QuadraticConstraints([SECTOR]))
    assert "vacuous" not in str(result)
    assert "no witness" not in str(iqc.verify(result.certificate))


@pytest.mark.parametrize("Q", [SECTOR, np.array(SECTOR), "[-10 5.5; 5.5 -1]"])
def test_one_constraint_needs_no_list(Q):
    assert iqc.QuadraticConstraints(Q, 1) == iqc.QuadraticConstraints([SECTOR], [1])
