"""Methods written out in plain Python attain the stated lower bound on the returned functions."""

import csv
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from flint import fmpq, fmpq_mat

import iqc_certify as iqc
from iqc_certify.core.horizon.table import Table

SMOOTH, STRONG = iqc.SmoothConvex(1), iqc.SmoothStronglyConvex("1/10", 1)


def descent(kind=SMOOTH, steps=3, alpha=1, **options):
    return iqc.bound(iqc.gradient(alpha=alpha), kind, steps=steps, **options)


def written():
    run = iqc.WrittenRun()
    f = run.function(STRONG)
    x_star, x = f.solution(), run.point("x0")
    run.assume((x - x_star) ** 2 <= 1)
    previous = x
    for _ in range(3):
        x, previous = x - 2 * f.grad(x) + (x - previous) / 4, x
    return iqc.bound(run, f(x) - f(x_star))


PROBLEMS = {
    "gradient": descent,
    "heavy ball": lambda: iqc.bound(iqc.heavy_ball(alpha=2, beta=0.25), STRONG, steps=5),
    "nonconvex": lambda: descent(iqc.Smooth(1), start="value", measure="gradient", iterate="best"),
    "subgradient": lambda: iqc.bound(iqc.subgradient(alpha=0.4), iqc.ConvexLipschitz(1), steps=4),
    "projected": lambda: iqc.bound(
        iqc.proximal_gradient(alpha=1), SMOOTH, iqc.Indicator(), steps=3
    ),
    "rotation": lambda: iqc.bound(iqc.proximal_point(alpha=1), iqc.Monotone(), steps=3),
    "written": written,
}


@cache
def example(name):
    return iqc.worst_case(PROBLEMS[name]())


def assert_attained(case, measures, iterates=None):
    """`measures` are those of the last steps."""
    run = case.run()
    assert run.attained == pytest.approx(case.bound_lower, rel=1e-9, abs=0)
    assert run.measures[-len(measures) :] == pytest.approx(measures, rel=1e-7, abs=0)
    if iterates is not None:
        assert run.states[:, 0] == pytest.approx(
            np.array(iterates), abs=1e-8 * abs(run.states).max()
        )


@pytest.mark.parametrize(("L", "R", "N"), [(1, 1, 0), (1, 1, 7), (1e6, 1e-6, 5), (2, 3, 120)])
def test_gradient_descent(L, R, N):
    case = iqc.worst_case(descent(iqc.SmoothConvex(L), N, "1/L", radius=R))
    xs = [case.start["x"]]
    for _ in range(N):
        xs.append(xs[-1] - case.grad(xs[-1]) / L)
    assert case.value(xs[-1]) == pytest.approx(L * R**2 / (4 * N + 2), rel=1e-6, abs=0)
    assert (case.dimension, case.steps, case.value(0)) == (1, N, 0)
    assert_attained(case, list(map(case.value, xs)), xs)


def test_fista():
    case = iqc.worst_case(iqc.bound(iqc.fista(), SMOOTH, iqc.Convex(), steps=5))
    f, g, t = case.functions["f"], case.functions["g"], 1
    xs = [y := case.start["x"]]
    for _ in range(5):
        xs.append(g.prox(y - f.grad(y), 1))
        t_next = (1 + math.sqrt(1 + 4 * t * t)) / 2
        y, t = xs[-1] + (t - 1) / t_next * (xs[-1] - xs[-2]), t_next
    assert_attained(case, [f.value(x) + g.value(x) for x in xs], xs)


def test_the_optimized_gradient_method():
    case, t = iqc.worst_case(iqc.bound(iqc.optimized_gradient(), SMOOTH, steps=5)), 1
    x = y = case.start["x"]
    for k in range(5):
        y_next, t_next = x - case.grad(x), (1 + math.sqrt(1 + (8 if k == 4 else 4) * t * t)) / 2
        x = y_next + (t - 1) / t_next * (y_next - y) + t / t_next * (y_next - x)
        y, t = y_next, t_next
    assert case.value(x) == pytest.approx(1.858814e-2, rel=1e-6)
    assert_attained(case, [case.value(x)])


def momentum(case, x, steps):
    xs = [x, x]
    for _ in range(steps):
        xs.append(xs[-1] - 2 * case.grad(xs[-1]) + (xs[-1] - xs[-2]) / 4)
    return xs[1:]


def test_heavy_ball_on_the_function_through_a_table():
    case = example("heavy ball")
    assert isinstance(case.witness, Table) and 1 < case.main_dimension < case.dimension
    xs = momentum(case, case.start["x"], 5)
    assert_attained(case, list(map(case.value, xs)), xs)
    y = case.points["f"].y
    assert np.linalg.norm(y[:, case.main_dimension :]) < 0.02 * np.linalg.norm(y)


def test_a_written_run():
    case = example("written")
    x0, x_star = case.start["x0"], case.solution
    xs = momentum(case, x0, 3)
    assert np.linalg.norm(x0 - x_star) <= 1 + 1e-12 and case.steps is None
    assert_attained(case, [case.value(xs[-1]) - case.value(x_star)], xs)


def test_the_best_iterate_of_the_subgradient_method():
    case = example("subgradient")
    xs = [case.start["x"]]
    for _ in range(4):
        xs.append(xs[-1] - 0.4 * case.grad(xs[-1]))
    assert_attained(case, list(map(case.value, xs)), xs)
    assert case.run().attained == pytest.approx(min(map(case.value, xs)))


def test_projected_gradient_on_the_hull_of_a_table():
    case = example("projected")
    f, g, xs = case.functions["f"], case.functions["g"], [case.start["x"]]
    for _ in range(3):
        xs.append(g.prox(xs[-1] - f.grad(xs[-1]), 1))
    assert_attained(case, [case.value(x) - case.value(case.solution) for x in xs[1:]], xs)
    assert g.value(xs[-1] + 1) == math.inf


def test_frank_wolfe():
    case = iqc.worst_case(iqc.bound(iqc.frank_wolfe(), SMOOTH, iqc.BoundedSet(1), steps=3))
    f, g, xs = case.functions["f"], case.functions["g"], [case.start["x"]]
    for k in range(3):
        xs.append(xs[-1] + 2 / (k + 2) * (g.lmo(f.grad(xs[-1])) - xs[-1]))
    assert_attained(case, [f.value(x) - f.value(case.solution) for x in xs], xs)


def test_operators():
    case = example("rotation")
    xs = [case.start["x"]]
    for _ in range(4):
        xs.append(case.functions["f"].prox(xs[-1], 1))
    assert case.dimension == 2 and case.points["f"].f is None
    assert_attained(case, (np.diff(xs, axis=0) ** 2).sum(axis=1), xs[:-1])

    case = iqc.worst_case(iqc.bound(iqc.halpern(), iqc.FixedPoint(1), steps=4))
    x = x0 = case.start["x"]
    for k in range(4):
        x = x0 / (k + 2) + (k + 1) / (k + 2) * (x - case.grad(x))
    assert_attained(case, case.grad(x) ** 2)


def test_an_average_and_inexact_gradients():
    case = iqc.worst_case(descent(iterate="average"))
    means = np.cumsum(case.run().states[1:, 0], axis=0) / [[1], [2], [3]]
    assert_attained(case, list(map(case.value, means)))
    assert math.isnan(case.run().measures[0])

    case = iqc.worst_case(descent(noise=iqc.RelativeError(0.3)))
    x = case.start["x"]
    for error in (vector for name, vector in case.vectors.items() if name.startswith("error")):
        assert np.linalg.norm(error) <= 0.3 * np.linalg.norm(case.grad(x)) + 1e-12
        x = x - case.grad(x) - error
    assert_attained(case, [case.value(x)])


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("gradient", 0, 1), ("heavy ball", 0.1, 1), ("nonconvex", -1, 1), ("subgradient", 0, None)],
)
def test_the_function_is_in_its_class_everywhere(name, low, high):
    case, random = example(name), np.random.default_rng(0)
    f, (_, y, u, values) = case.functions["f"], case.points["f"]
    assert list(map(f.value, y)) == pytest.approx(values, abs=1e-10)
    assert np.array(list(map(f.grad, y))) == pytest.approx(u, abs=1e-7)
    for scale in np.geomspace(0.01, 30, 60):
        a, b = y[random.integers(len(y), size=2)] + scale * random.normal(size=(2, case.dimension))
        bend, square = f.value(a) - f.value(b) - f.grad(b) @ (a - b), (a - b) @ (a - b) / 2
        assert low * square - 1e-9 <= bend and f.value(a) >= f.value(case.solution) - 1e-9
        nearest = f.prox(a, 0.5)
        if high is None:
            assert np.linalg.norm(f.grad(a)) <= 1 + 1e-12
            assert f.value(b) >= f.value(nearest) + 2 * (a - nearest) @ (b - nearest) - 1e-9
        else:
            assert bend <= high * square + 1e-9
            assert nearest + 0.5 * f.grad(nearest) == pytest.approx(a, abs=1e-8)


def test_a_table_of_a_quadratic_gives_a_quadratic():
    """One step of size 1 from (0.6, 0.8), on the Hessian diag(1/4, 1/2)."""
    certificate = descent(iqc.Quadratic("1/4", 1), 1).certificate
    H, x0 = np.array([fmpq(1, 4), fmpq(1, 2)]), np.array([fmpq(3, 5), fmpq(4, 5)])
    x1 = x0 - H * x0
    values = (fmpq(0), *((H * x * x).sum() / 2 for x in (x0, x1)))
    table = Table(fmpq_mat([list(x0), list(H * x0), list(H * x1)]), (fmpq(1),) * 2, values)
    case = iqc.worst_case(replace(certificate, witness=table))
    hessian = np.array([case.grad(unit) for unit in np.eye(2)])
    assert np.linalg.eigvalsh(hessian) == pytest.approx([0.25, 0.5])
    assert_attained(case, [case.value(case.start["x"] - hessian @ case.start["x"])])


def test_sources_and_refusals(tmp_path):
    result = descent()
    result.save(tmp_path / "bound.json")
    sources = (result, result.claim, result.certificate, tmp_path / "bound.json")
    assert len({repr(iqc.worst_case(source)) for source in sources}) == 1
    assert len(iqc.worst_case(result).run(2).states) == 3
    for call, cause in (
        (lambda: iqc.worst_case(result, steps=5), "its own number of steps"),
        (lambda: iqc.worst_case(result, planar=True), "planar is for a rate"),
        (lambda: iqc.worst_case(result).run(4), "from 0 to 3"),
        (lambda: iqc.worst_case(replace(result.certificate, witness=None)), "no witness"),
    ):
        with pytest.raises(iqc.InputError, match=cause):
            call()
    too_far = replace(result.witness, inputs=(fmpq(2),))
    with pytest.raises(iqc.InvalidCertificate):
        iqc.worst_case(replace(result.certificate, witness=too_far))
    assert "no bound" in repr(iqc.worst_case(descent(start="value", measure="distance")))


@pytest.mark.parametrize("name", ["gradient", "projected", "rotation", "written"])
def test_the_plot_shows_the_iterates_and_keeps_its_legend_clear(name):
    case = example(name)
    figure = case.plot()
    figure.draw_without_rendering()
    path = case.run().states[:, 0]
    xy = path[:, :2] if case.main_dimension > 1 else np.c_[path[:, 0], list(map(case.value, path))]
    drawn = (line.get_xydata() for line in figure.axes[0].lines)
    assert any(line.shape == xy.shape and np.allclose(line, xy, atol=1e-6) for line in drawn)
    legend = figure.legends[0].get_window_extent()
    assert not any(legend.overlaps(axes.get_window_extent()) for axes in figure.axes)


def test_the_command_chooses_a_rate_or_a_bound(cli, tmp_path):
    problem, saved = tmp_path / "problem.toml", tmp_path / "bound.json"
    problem.write_text('algorithm = "gradient"\n[parameters]\nL = 1\n[bound]\nsteps = 2\n')
    strong = ("gradient", "--m", 0.1, "--L", 1, "--alpha", 1, "--steps", 5)
    assert cli("witness", *strong, "--json").json["simulated_rate"] == pytest.approx(0.9)
    for arguments, worst in (
        ((problem, "--save", saved), 1 / 10),
        ((saved,), 1 / 10),
        ((problem, "--steps", 3), 1 / 14),
        (("gradient", "--L", 1, "--steps", 3), 1 / 14),
        (("fast-gradient", "--L", 1, "--steps", 5), 2 / 56),
        ((*strong, "--bound"), 2.540687e-2),
        ((*strong, "--radius", 2, "--measure", "distance"), 4 * 0.9**10),
    ):
        assert cli("witness", *arguments, "--json").status == 0, cli.err
        assert cli.json["attained"] == cli.json["measures"][-1] == pytest.approx(worst, rel=1e-6)
    assert "worst case after 2 steps" in cli("witness", saved, "--plot", tmp_path / "run.svg").out
    assert (tmp_path / "run.svg").stat().st_size
    for arguments, cause in (
        ((saved, "--steps", 3), "its own number of steps"),
        ((saved, "--radius", 3), "states its own problem"),
        ((problem, "--planar"), "planar is for a rate"),
        (("gradient", "--L", 1, "--bound"), "number of steps"),
        (("gradient", "--L", 1, "--steps", 5000), "as a bound after N steps"),
    ):
        assert cli("witness", *arguments).status == 2 and cause in cli.err


def test_the_points_as_csv(cli, tmp_path):
    case, saved, out = example("written"), tmp_path / "bound.json", tmp_path / "points.csv"
    case.certificate.save(saved)
    for _ in range(2):  # it may replace its own file
        assert cli("witness", saved, "--out", out).status == 0
    header, *rows = csv.reader(out.read_text().splitlines())
    assert header[:4] == ["oracle", "point", "f", "y1"] and len(rows) == 5
    for _, _, value, *numbers in rows:
        y, u = np.array(numbers, dtype=float).reshape(2, -1)
        assert case.value(y) == pytest.approx(float(value), abs=1e-9)
        assert case.grad(y) == pytest.approx(u, abs=1e-7)


def test_a_name_stays_text_in_the_plot_and_the_csv(cli, tmp_path):
    method = iqc.Algorithm([[1]], [[-1]], [[1]], states=[r"=$\nosuch$"])
    iqc.bound(method, SMOOTH, steps=2).save(saved := tmp_path / "bound.json")
    out = tmp_path / "points.csv"
    assert cli("witness", saved, "--out", out, "--plot", tmp_path / "run.png").status == 0
    labels = [row[1] for row in csv.reader(out.read_text().splitlines())]
    assert "nosuch" in labels[-1] and not any(label.startswith("=") for label in labels)
