"""Bounds after N steps of programs, against closed forms and against the tree of all outcomes.

Each tree is a `WrittenRun` for two components, which shares no model of randomness with a program.
With all pairs of points, its bound is the worst case over all such sums, quadratic or not.
"""

from fractions import Fraction
from itertools import product

import pytest

import iqc_certify as iqc

HALF, THIRD = Fraction(1, 2), Fraction(1, 3)
M, L, ALPHA = Fraction(1, 10), 1, Fraction(2, 5)
F, SUM = iqc.SmoothStronglyConvex(M, L), iqc.FiniteSum(M, L, sigma2=HALF)


class Tree:
    """Two components, whose gradients at x* have a variance of at most 1/2."""

    def __init__(self, kind=F):
        self.run = run = iqc.WrittenRun()
        self.parts = [run.function(kind, reuse=True) for _ in range(2)]
        self.f = (self.parts[0] + self.parts[1]) * HALF
        self.star, self.x0 = self.f.solution(), run.point()
        self.zero = self.x0 - self.x0
        run.assume((self.x0 - self.star) ** 2 <= 1, self.parts[0].grad(self.star) ** 2 <= HALF)

    def grad(self, j, x):
        return self.parts[j].grad(x)

    def worst(self, ends, measure="value"):
        """Of the expectation over (chance, point)."""

        def of(x):
            return self.f(x) - self.f(self.star) if measure == "value" else (x - self.star) ** 2

        first, *others = (of(x) * chance for chance, x in ends)
        return iqc.bound(self.run, sum(others, first), tight=True).bound


def table_method(tree, steps, direction):
    for draws in product(range(2), repeat=steps):
        x, y = tree.x0, [tree.zero, tree.zero]
        for j in draws:
            g = tree.grad(j, x)
            x, y[j] = x - ALPHA * direction(g, y[j], (y[0] + y[1]) * HALF), g
        yield HALF**steps, x


def saga(tree):
    return table_method(tree, 3, lambda g, old, mean: g - old + mean)


def sag(tree):
    return table_method(tree, 3, lambda g, old, mean: mean + (g - old) * HALF)


def finito(tree):
    for draws in product(range(2), repeat=3):
        phi = [tree.x0, tree.x0]
        for j in draws:
            v = (phi[0] + phi[1]) * HALF
            phi[j] = v - 2 * ALPHA * tree.grad(j, v)
        yield HALF**3, (phi[0] + phi[1]) * HALF


def point_saga(tree):
    for draws in product(range(2), repeat=2):
        x, y = tree.x0, [tree.zero, tree.zero]
        for j in draws:
            z = x + ALPHA * (y[j] - y[1 - j]) * HALF
            x = tree.parts[j].prox(z, ALPHA)
            y[j] = (z - x) / ALPHA
        yield HALF**2, x


def l_svrg(tree):
    """The first step is a full one, and leaves the anchor at x0 whatever its coin says."""
    x1 = tree.x0 - ALPHA * tree.f.grad(tree.x0)

    def step(x, w, j):
        return x - ALPHA * (tree.grad(j, x) - tree.grad(j, w) + tree.f.grad(w))

    for i, j, (chance, w) in product(range(2), range(2), [(THIRD, x1), (1 - THIRD, tree.x0)]):
        yield chance / 4, step(step(x1, tree.x0, i), w, j)


def local_gd(tree):
    x = tree.x0
    for _ in range(2):
        y = [x, x]
        for _ in range(2):
            y = [y[j] - ALPHA * tree.grad(j, y[j]) for j in range(2)]
        x = (y[0] + y[1]) * HALF
    yield 1, x


def gossip(v):
    """With the eigenvalue 1/2."""
    return [(3 * v[j] + v[1 - j]) / 4 for j in range(2)]


def diging(tree):
    x, t = [tree.x0] * 2, [tree.zero] * 2
    for _ in range(3):
        g = [tree.grad(j, x[j]) for j in range(2)]
        y = [t[j] + g[j] for j in range(2)]
        x = [gossip(x)[j] - ALPHA * y[j] for j in range(2)]
        t = [gossip(y)[j] - g[j] for j in range(2)]
    yield from ((HALF, own) for own in x)


def dgd(tree):
    x = [tree.x0] * 2
    for _ in range(3):
        x = [gossip(x)[j] - ALPHA * tree.grad(j, x[j]) for j in range(2)]
    yield 1, (x[0] + x[1]) * HALF


NETWORK = {"alpha": ALPHA, "w_min": HALF, "w_max": HALF}
TREES = {  # each with its steps and its measure
    saga: (iqc.saga(alpha=ALPHA, n=2), 3, "value"),
    sag: (iqc.sag(alpha=ALPHA, n=2), 3, "distance"),
    finito: (iqc.finito(alpha=ALPHA, n=2), 3, "value"),
    point_saga: (iqc.point_saga(alpha=ALPHA, n=2), 2, "distance"),
    l_svrg: (iqc.l_svrg(alpha=ALPHA, p=THIRD), 3, "value"),
    local_gd: (iqc.local_gd(alpha=ALPHA, local_steps=2), 2, "value"),
    diging: (iqc.diging(**NETWORK), 3, "distance"),
    dgd: (iqc.dgd(**NETWORK), 3, "value"),
}


@pytest.mark.parametrize("ends", TREES, ids=lambda ends: ends.__name__)
def test_the_bound_is_above_the_worst_sum_of_two_components_and_near_it(ends):
    (method, steps, measure), tree = TREES[ends], Tree()
    worst = tree.worst(ends(tree), measure)
    result = iqc.bound(method(n=2), SUM, steps=steps, measure=measure)
    assert result.bound_lower <= worst <= result.bound * (1 + 1e-5)
    assert result.bound <= 1.15 * worst


class Quadratics:
    """The components of a result's example, in the place of a tree's."""

    def __init__(self, example):
        self.curvatures = [Fraction(str(group.curvature)) for group in example.instance.groups]
        self.offsets = [Fraction(str(b)) for b in example.offsets] or [0, 0]
        self.x0, self.zero, self.f = Fraction(str(example.start[0])), 0, self

    def grad(self, *arguments):
        *which, x = arguments
        each = [h * x + b for h, b in zip(self.curvatures * 2, self.offsets, strict=False)]
        return each[which[0]] if which else sum(each) / 2


@pytest.mark.parametrize(
    "ends", [one for one in TREES if one is not point_saga], ids=lambda e: e.__name__
)
def test_the_example_does_what_it_claims_over_all_outcomes(ends):
    method, steps, measure = TREES[ends]
    result = iqc.bound(method(n=2), SUM, steps=steps, measure=measure)
    example = Quadratics(result.witness)
    weight = sum(example.curvatures) / len(example.curvatures) / 2 if measure == "value" else 1
    expected = sum(chance * weight * x**2 for chance, x in ends(example))
    assert example.x0**2 <= 1 and example.offsets[0] ** 2 <= HALF
    assert result.bound_lower == pytest.approx(float(expected), rel=1e-12)


def test_no_sequence_of_delays_exceeds_the_bound():
    result, worst = iqc.bound(iqc.delayed_gradient(alpha=0.9, max_delay=1), F, steps=3), 0
    for delays in product(range(2), repeat=2):
        run = iqc.WrittenRun()
        f = run.function(F, reuse=True)
        star, x = f.solution(), [run.point()]
        run.assume((x[0] - star) ** 2 <= 1)
        for delay in (0, *delays):
            x.append(x[-1] - 0.9 * f.grad(x[-1 - delay]))
        worst = max(worst, iqc.bound(run, f(x[-1]) - f(star)).bound_lower)
    assert worst <= result.bound <= worst * 1.001


def test_a_markov_chain_is_averaged_over_its_paths():
    chain = [[Fraction(9, 10), Fraction(1, 10)], [Fraction(3, 10), Fraction(7, 10)]]
    result = iqc.bound(iqc.delayed_gradient(alpha=0.9, transitions=chain), F, steps=4)
    (h,), expected = result.witness.instance.oracles["f"].U.entries(), 0
    for later in product(range(2), repeat=3):
        modes, x, chance = (result.witness.mode, *later), [float(result.witness.start[0])] * 2, 1
        for before, mode in zip((None, *modes), modes, strict=False):
            chance *= 1 if before is None else chain[before][mode]
            x.append(x[-1] - 0.9 * float(h) * x[-1 - mode])
        expected += chance * float(h) * x[-1] ** 2 / 2
    assert result.bound_lower == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("steps", [0, 1, 10, 300])
def test_coordinate_descent_has_its_closed_form(steps):
    result = iqc.bound(iqc.coordinate_descent(n=5), F, steps=steps, measure="distance")
    exact = (1 - (1 - 0.9**2) / 5) ** steps
    assert result.bound_lower <= exact <= result.bound <= exact * (1 + 1e-6)
    assert result.width < 2e-6


def test_a_potential_of_coordinate_descent_does_not_grow():
    """It is (1 + k/n)(f - f*) + L|x - x*|^2/2, here from k = 3."""
    start, after = (f"{weight}*(f(x) - f_star) + |x - x_star|^2/2" for weight in ("8/5", "9/5"))
    method = iqc.coordinate_descent(n=5)
    result = iqc.bound(method, iqc.SmoothConvex(1), steps=1, start=start, measure=after)
    assert result.bound == pytest.approx(1, rel=1e-5)


def test_point_saga_contracts_its_published_potential():
    potential, method = "|x - x_star|^2 + |y - rest(y)|^2/(m*L)", iqc.point_saga(n=10)
    result = iqc.bound(method, iqc.FiniteSum(M, L), steps=1, start=potential, measure=potential)
    assert result.bound <= 1 / (1 + result.parameters["alpha"] * M) * (1 + 1e-6)
    assert result.bound_lower > 0.9


def tossed(update, **values):
    """The same method, with a coin that changes nothing."""
    lines = [line.strip() for line in update.split(";")]
    name, value = lines[-1].split(" = ")
    return iqc.algorithm("; ".join([*lines[:-1], f"{name} = {value} if coin(1/3) else {value}"]))(
        **values
    )


GRADIENT = "x[k+1] = x - a*grad(x)"
MOMENTUM = "y = x + k/(k + 3)*(x - x[k-1]); x[k+1] = y - a*grad(y)"
PROXIMAL = "x[k+1] = prox_g(x - a*grad(x), a)"
CONVEX = iqc.SmoothConvex(1)


@pytest.mark.parametrize(
    ("update", "step", "classes", "question"),
    [
        (GRADIENT, 1, [CONVEX], {}),
        (GRADIENT, 1.5, [F], {"measure": "gradient"}),
        (GRADIENT, 1, [F], {"measure": "residual", "radius": 1000}),
        (GRADIENT, 1, [CONVEX], {"measure": "gradient", "start": "value"}),
        (GRADIENT, 1, [CONVEX], {"iterate": "best"}),
        (GRADIENT, "1 + 1/(k + 2)", [CONVEX], {}),
        (GRADIENT, 1e-6, [iqc.SmoothConvex(1e6)], {"radius": 1e-3}),
        (MOMENTUM, 1, [CONVEX], {}),
        (PROXIMAL, 1, [CONVEX, iqc.Convex()], {}),
    ],
)
def test_a_coin_that_changes_nothing_changes_no_bound(update, step, classes, question):
    plain = iqc.bound(iqc.algorithm(update)(a=step), *classes, steps=6, **question)
    result = iqc.bound(tossed(update, a=step), *classes, steps=6, **question)
    assert result.problem.kind == "program-run"
    assert plain.bound_lower <= result.bound <= plain.bound * (1 + 1e-5)
    assert 0 < result.bound_lower <= plain.bound


def test_a_start_that_bounds_no_distance_is_decided_in_a_long_run():
    result = iqc.bound(tossed(GRADIENT, a=1), CONVEX, steps=100, start="value", measure="gradient")
    assert result.bound == pytest.approx(2 / (2 * 100 + 1), rel=1e-5)


def test_the_average_iterate_is_bounded_by_the_mean_of_the_measures():
    plain = iqc.bound(iqc.gradient(alpha=1), F, steps=5, iterate="average", measure="distance")
    result = iqc.bound(tossed(GRADIENT, a=1), F, steps=5, iterate="average", measure="distance")
    mean_square, square_of_mean = sum(0.81**k for k in range(1, 6)) / 5, plain.bound
    assert result.bound == pytest.approx(mean_square, rel=1e-6)
    assert result.bound_lower == pytest.approx(square_of_mean, rel=1e-6)


def test_noise_of_a_fixed_size_is_in_the_example():
    method = iqc.algorithm("x[k+1] = x - (1 if coin(1/2) else 1/2)*noisy(grad(x), 3)")
    result, exact = iqc.bound(method, F, steps=8, measure="distance"), 1
    for _ in range(8):
        exact = exact * (0.9**2 + 0.95**2) / 2 + 3 * (1 + 1 / 4) / 2
    assert result.bound_lower <= exact * (1 + 1e-12) and exact <= result.bound
    assert result.width < 2e-6


def test_a_batch_shared_by_two_calls_has_the_variance_of_its_offsets():
    method = iqc.algorithm("x[k+1] = x - (grad(x) + grad(x))/2")(batch=4)
    result = iqc.bound(method, iqc.FiniteSum(1, 1, sigma2=2), steps=3, measure="distance")
    assert (result.bound_lower, result.bound) == pytest.approx((1 / 2, 1 / 2), rel=1e-6)


def test_the_gap_of_chambolle_pock_is_that_of_the_method_without_a_map():
    method, question = iqc.chambolle_pock(alpha=1, sigma=HALF), {"measure": "gap", "start": "state"}
    classes = iqc.Convex(), iqc.Convex()
    plain = iqc.bound(method, *classes, steps=3, iterate="best", **question)
    mapped = iqc.bound(method(s_max=1), *classes, steps=3, iterate="best", **question)
    assert mapped.problem.kind == "program-run"
    assert plain.bound_lower <= mapped.bound <= 2 * plain.bound


def test_descent_ascent_has_its_closed_form():
    method, saddle = iqc.descent_ascent(alpha=0.01), iqc.Saddle(1, 10)
    result = iqc.bound(method, saddle, steps=5, measure="|x - x_star|^2 + |y - rest(y)|^2")
    exact = (1 - 2 * 0.01 + 0.01**2 * 10**2) ** 5
    assert (result.bound_lower, result.bound) == pytest.approx((exact, exact), rel=1e-6)


def test_a_long_run_falls_at_the_proved_rate():
    method, f = iqc.saga(n=10), iqc.FiniteSum(1, 10)
    early, late = (iqc.bound(method, f, steps=steps).bound for steps in (200, 400))
    assert (late / early) ** (1 / 200) == pytest.approx(iqc.certify(method, f).rho2, rel=1e-3)


def test_a_long_run_on_a_network_is_brought_into_the_cone():
    method = iqc.diging(alpha=0.04, w_min=0, w_max=0.8, w_varies=True)
    result = iqc.bound(method, iqc.FiniteSum(1, 10, sigma2=0), steps=150)
    assert result.succeeded and result.bound < 5 * 0.96443**150  # L R^2/2, at its rate


def test_a_table_that_rests_at_an_unknown_gradient_starts_anywhere():
    result = iqc.bound(iqc.proximal_saga(n=3), SUM, iqc.Convex(), steps=2)
    assert result.succeeded and "y[0] is free" in repr(result)
    assert "y[0] = 0" in repr(iqc.bound(iqc.saga(n=3), SUM, steps=2))


TEXTBOOK_TRACKING = "x[k+1] = mix(x) - y/5; y[k+1] = mix(y) + grad(x[k+1]) - grad(x)"


@pytest.mark.parametrize(
    ("method", "classes", "question", "cause"),
    [
        (iqc.svrg, [SUM], {}, "epochs"),
        (iqc.sdca(n=3), [SUM], {}, "ridge"),
        (iqc.proximal_saga(n=3), [SUM, iqc.Convex()], {"start": "distance"}, "how far y starts"),
        (iqc.proximal_saga(n=3), [SUM, iqc.Convex()], {"start": "value"}, "how far y starts"),
        (iqc.saga(n=3), [SUM], {"output": "y", "measure": "value"}, "at a table"),
        (iqc.saga(n=3), [SUM], {"iterate": "average", "measure": "gradient"}, "convex measure"),
        (iqc.saga(n=3), [SUM], {"measure": "gap"}, "no finite sum"),
        (iqc.saga(n="k + 2"), [SUM], {}, "differ in their n|changes from step"),
        (iqc.nids(alpha="1/(k + 1)", w_norm=HALF), [SUM], {}, "rest at different points"),
        (iqc.algorithm(TEXTBOOK_TRACKING)(w_norm=HALF), [SUM], {}, "does not ensure"),
        (iqc.papc(alpha=1, sigma=1, s_max=1), [F, F], {"measure": "value"}, "linear map"),
        (tossed(GRADIENT, a=1), [iqc.Smooth(1)], {"measure": "value"}, "minimizer"),
        (tossed(PROXIMAL, a=1), [F, iqc.Convex()], {"measure": "value", "steps": 0}, "not smooth"),
        (iqc.delayed_gradient(max_delay=8), [F], {"steps": 500}, "too many inequalities"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(method, classes, question, cause):
    with pytest.raises(iqc.InputError, match=cause):
        iqc.bound(method, *classes, **{"steps": 3} | question)


def test_the_other_commands_take_it_or_say_that_they_do_not(cli, tmp_path):
    arguments, path = ["saga", "--m", 1, "--L", 10, "--n", 4], tmp_path / "bound.json"
    assert cli("bound", *arguments, "--steps", 3, "--save", path).status == 0
    assert cli("verify", path).status == 0 and "E[f(x[3]) - f(x*)]" in cli.out
    assert cli("sweep", *arguments, "--steps", "1,2").status == 0
    for command in (["explain", path], ["witness", path], ["tune", *arguments, "--steps", 2]):
        assert cli(*command).status == 2 and "tables, coins" in cli.err


PRIMAL_DUAL = iqc.algorithm(
    "x[k+1] = x - (grad(x) + adjoint(y))/4; y[k+1] = y + (linear_map(x) - grad_h(y))/4"
)


@pytest.mark.parametrize(
    "question",
    [
        {"start": "state", "measure": "-<x - x_star, y - rest(y)>"},
        {"start": "|x - x_star + y - rest(y)|^2 + |y - rest(y)|^2", "measure": "distance"},
        {"start": "state", "measure": "distance", "output": "x - y"},
    ],
)
def test_no_product_of_a_primal_and_a_dual_vector_is_bounded(question):
    """It changes with the sign of M, which the proof does not see."""
    with pytest.raises(iqc.InputError, match="mixes a primal vector with a dual one"):
        iqc.bound(PRIMAL_DUAL(s_max=1), {"f": F, "h": F}, steps=1, **question)


@pytest.mark.parametrize("linear_map", [{}, {"s_max": 1}])
def test_a_gap_takes_the_conjugate_of_a_convex_function_only(linear_map):
    method = iqc.chambolle_pock(alpha=HALF, sigma=HALF, **linear_map)
    with pytest.raises(iqc.InputError, match="conjugate of g, which must be convex"):
        iqc.bound(method, {"f": F, "g": iqc.Smooth(HALF)}, steps=1, measure="gap", start="state")


def test_a_claim_says_that_the_iterates_start_together():
    result = iqc.bound(iqc.delayed_gradient(alpha=ALPHA, max_delay=1), F, steps=2)
    assert "x[0] = x_prev[0]" in str(iqc.verify(result.certificate))


def test_a_value_needs_curvatures_that_add_up_to_a_minimum():
    method = iqc.algorithm("x[k+1] = x - (grad_f(x) + grad_g(x))/9 if coin(1/2) else x")
    f, asked = iqc.SmoothStronglyConvex(1, 2), {"steps": 1, "measure": "value"}
    assert iqc.bound(method, f, iqc.Smooth(1), **asked).status == "proved"
    with pytest.raises(iqc.InputError, match="minimizer"):
        iqc.bound(method, f, iqc.Smooth(1.5), **asked)


def test_a_coin_may_be_certain_for_several_steps():
    method = iqc.algorithm("x[k+1] = x - grad(x) if coin(1 if k < 3 else 1/2) else x")
    result = iqc.bound(method, F, steps=5, measure="distance")
    assert result.bound == pytest.approx(0.81**3 * ((1 + 0.81) / 2) ** 2, rel=1e-5)
