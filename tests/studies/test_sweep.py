"""Sweeps: which points there are, and that each has the right answer."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from support import HOMEWORK, gap_of, smooth

import iqc_certify as iqc
from iqc_certify.sdp import solvers
from iqc_certify.studies.sweep import points

GRADIENT = ("gradient", "--m", 1, "--L", 10)


def sweep(*targets, **inputs):
    return iqc.sweep(*targets, **{"jobs": 1, **inputs})


def assert_gradient_rates(result):
    for row in result:
        m, L, alpha = (Fraction(row[name]) for name in ("m", "L", "alpha"))
        rho = max(abs(1 - alpha * m), abs(1 - alpha * L))
        assert row["gap"] == pytest.approx(float(1 - rho**2), rel=1e-6, abs=0)
        assert row["reference"] == pytest.approx(float(rho), rel=1e-14)
        assert row["rho_lower"] <= row["rho"]
        assert 0 <= row["difference"] <= 1e-6 * row["gap"] / rho


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("10,100", [10, 100]),
        (" [10, 100, ] ", [10, 100]),
        ("2:10:5", [2, 4, 6, 8, 10]),
        ("10:2:3", [10, 6, 2]),
        ("10 : 1e4 : 4 : LOG", [10, 100, 1000, 10000]),
        ("2:4:3,50", [2, 3, 4, 50]),
        ("max(2, 3),2^4,sqrt(25)", [3, 16, 5]),
        ("2*m:8*m:3:log", [2, 4, 8]),
        ("2*m:8:3", [2, 5, 8]),
        ("7:7:1", [7]),
        (np.array([2.5, 4]), [2.5, 4]),
        (np.array(3.0), [3]),
        (range(2, 5), [2, 3, 4]),
        ((Fraction(5, 2), "3*m"), [2.5, 3]),
    ],
)
def test_lists_and_ranges(given, values):
    assert sweep("gradient", m=1, L=given)["L"] == values


def test_a_grid_is_in_the_order_given():
    result = sweep("gradient", m=1, L=[10, 100], alpha="0.1/L:1.9/L:3")
    assert result["L"] == [10] * 3 + [100] * 3
    assert result["alpha"] == [0.01, 0.1, 0.19, 0.001, 0.01, 0.019]
    assert_gradient_rates(result)


def test_paired_values_are_the_cases_of_exercise_1c():
    m, L = [1, 1, 0.1, 1, 1], [10, 100, 23, 1000, 50000]
    result = sweep("gradient", m=m, L=L, alpha="0.1/L,1/L,2/(m+L),1.9/L", pair=("m", "L"))
    from_file = sweep(HOMEWORK / "1c.toml")
    assert len(result) == 20
    assert all(result[name] == from_file[name] for name in ("m", "L", "alpha"))
    assert_gradient_rates(result)
    assert_gradient_rates(from_file)


def test_a_problem_file_may_hold_ranges_which_inputs_override(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'algorithm = "gradient"\ncases = [{ L = 10 }, { L = [20, 40], alpha = "1/L" }]\n'
        '[parameters]\nm = 1\nc = 0.5\nalpha = "c/L:1/L:2"\n'
    )
    assert sweep(path)["alpha"] == [0.05, 0.1, 0.05, 0.025]
    assert sweep(path, L=[2, 4], alpha=0.25)["L"] == [2, 4]
    assert sweep(path, alpha=0.01)["algorithm"] == ["mine"] * 3


def test_names_are_respelt_as_in_a_single_call():
    result = sweep("gradient", M=[1, 2], l=[10, 40], pair="M,l")
    assert (result["L"], result["reference"]) == ([10, 40], [0.9, 0.95])


def test_a_range_of_counts_is_rounded():
    assert sweep("saga", m=1, L=10, n="2:20:4:log")["n"] == [2, 4, 9, 20]


def test_an_algorithm_ignores_only_what_it_has_no_use_for():
    result = sweep("gradient", "heavy-ball", "saga", m=1, L=10, beta=[0.1, 0.2], n=20)
    assert result["algorithm"] == ["gradient", "heavy-ball", "heavy-ball", "saga"]
    assert result["beta"] == [None, 0.1, 0.2, None]
    assert result["n"] == [None, None, None, 20]


def test_every_way_to_state_an_algorithm_gives_the_same_rates():
    @iqc.algorithm
    def mine(x, v, *, grad, alpha, rho):
        velocity = rho * v - alpha * grad(x)
        return x + velocity, velocity

    matrices = iqc.Algorithm([["1+b", "-b"], [1, 0]], ["-alpha", 0], [1, 0])
    targets = {"a": "heavy-ball", "b": mine(rho="beta"), "c": matrices(b="beta")}
    result = sweep(targets, smooth(10), alpha=0.1, beta="0.1:0.5:5")
    gaps = np.reshape(result["gap"], (3, 5))
    assert np.allclose(gaps, gaps[0], rtol=2e-6)
    assert result["input_rho"][5:10] == [0.1, 0.2, 0.3, 0.4, 0.5]


def test_a_class_can_be_given_and_its_constants_varied():
    result = sweep(iqc.gradient(alpha="1/L"), iqc.Sector(2, 10), L=[20, 200])
    assert result["rho"] == pytest.approx([0.9, 0.99])
    saga = sweep("saga", iqc.FiniteSum(1, 10, 20, components="convex"), L=[10, 20])
    single = iqc.certify(iqc.saga(), iqc.FiniteSum(1, 20, 20, components="convex"))
    assert saga[1]["gap"] == pytest.approx(single.gap, rel=2e-6)


def test_options_can_vary():
    result = sweep("nesterov", m=1, L=100, lmi="dissipativity,interpolation", at_rho2=[0.87, 0.95])
    assert result["verdict"] == ["not-proved", "proved", "proved", "proved"]
    assert result["lmi"] == ["dissipativity"] * 2 + ["interpolation"] * 2
    assert result[0]["rho2"] == pytest.approx(0.9)


def test_noise_floors_are_carried():
    result = sweep("sgd", m=1, L=10, alpha=[0.002, 0.005], components="smooth", lmi="second-moment")
    for row in result:
        gap = 2 * row["alpha"] - 200 * row["alpha"] ** 2
        assert row["floor"] == pytest.approx(2 * row["alpha"] ** 2 / gap, rel=1e-4)


def test_a_noise_model_is_the_same_as_its_values():
    result = sweep("gradient", smooth(1), alpha=0.5, noise=iqc.GradientNoise(sigma2=3))
    assert result["floor"] == [pytest.approx(0.25 * 3 / (1 - 0.25), rel=1e-4)]


def test_a_high_condition_number_keeps_its_digits():
    result = sweep("triple-momentum", m=1, L="1e2:1e12:6:log")
    expected = [gap_of(L**-0.5) for L in result["L"]]
    assert result["gap"] == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("nesterov", {"L": "5:50:40:log"}),
        ("nesterov", {"L": random.Random(0).choices([2, 3, 10, 1e3, 1e6], k=12)}),
        ("momentum", {"L": 10, "gamma": 0.1, "beta": "-0.2:0.6:5", "alpha": "0.02:0.3:15"}),
    ],
)
def test_neighbours_change_no_answer(name, inputs):
    for row in sweep(name, m=1, **inputs):
        given = {key: row[key] for key in inputs if key != "L"}
        single = iqc.certify(getattr(iqc, name)(**given), smooth(row["L"]))
        assert row["status"] == single.status
        assert row["rho_lower"] == pytest.approx(single.rho_lower, rel=1e-9)
        if single.status == "converges":
            assert row["gap"] == pytest.approx(single.gap, rel=1e-6)


def test_neighbours_save_solves(monkeypatch):
    calls, solve = [], solvers._solve_with_clarabel
    monkeypatch.setattr(solvers, "_solve_with_clarabel", lambda *a: calls.append(1) or solve(*a))
    assert len(sweep("nesterov", m=1, L="20:60:100:log")) * 1.4 > len(calls) >= 100


def test_extrapolation_follows_a_smooth_curve():
    trail = [(t, math.exp(-t / 50) / (1 + t / 90)) for t in range(7)]
    assert points.extrapolated(trail, 7) == pytest.approx(math.exp(-7 / 50) / (1 + 7 / 90), 1e-9)
    assert points.extrapolated([(1, 0.1), (1, 0.2)], 2) is None


def test_a_failed_point_has_its_reason_and_the_rest_go_on():
    @iqc.algorithm
    def fragile(x, *, grad, alpha):
        if alpha > 0.15:
            raise KeyError("too long")
        return x - alpha * grad(x)

    result = sweep(fragile, m=1, L=[10, 0.5], alpha=[0.1, 0.2])
    assert result["status"] == ["converges", "failed", "failed", "failed"]
    assert result["message"][1:3] == ["KeyError: 'too long'", "m = 1 is larger than L = 0.5"]
    assert (result[2]["L"], result[2]["alpha"], result[2]["rho"]) == (0.5, 0.1, None)


def test_saved_certificates_prove_their_rows(tmp_path):
    result = sweep("gradient", m=1, L=10, alpha=[0.1, 0.3], certificates=tmp_path / "proofs")
    assert result["status"] == ["converges", "does-not-converge"]
    for row in result:
        claim = iqc.verify(tmp_path / "proofs" / row["certificate"]).to_dict()
        assert all(claim[name] == row[name] for name in ("status", "rho", "rho_lower"))


def test_pandas_has_numeric_columns():
    frame = sweep("gradient", m=1, L=[0.5, 10]).to_pandas()
    assert list(frame.status) == ["failed", "converges"]
    assert frame.rho.isna().tolist() == [True, False]
    assert frame.floor.dtype == frame.L.dtype == float


def test_the_table_rounds_outward():
    result = sweep("gradient", m=1, L=[3, 7, 3e12])
    header, *lines = (line.split() for line in result.table().splitlines())
    for line, L in zip(lines, (3, 7, 3 * 10**12), strict=True):
        low, high = (Fraction(line[header.index(name)]) for name in ("rho_lower", "rho"))
        assert low <= 1 - Fraction(1, L) <= high < 1
    assert "&lt;b&gt;" in sweep({"<b>": "gradient", "c": "gradient"}, m=1, L=2)._repr_html_()


def test_the_command_line(cli):
    cli("sweep", "gradient", "--m", "1,2", "--L", "10,40", "--pair", "m,L", "--json", "--jobs", 1)
    assert cli.status == 0
    assert [row["reference"] for row in cli.json["rows"]] == [0.9, 0.95]
    assert (cli.json["reference"], cli.json["parameters"]["L"]) == (0.95, 40)
    cli("sweep", "gradient", "--set", "kappa=4,5", "--m", 2, "--L", "kappa*m", "--alpha", "-1,0.1")
    assert cli.status == 1
    assert "4 points: does-not-converge 2, converges 2" in cli.out
    assert cli.err == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--L 10:20", "FROM:TO:COUNT"),
        ("--L 10:20:2.5", "whole number"),
        ("--L 10:20:1", "2 or more"),
        ("--L 10:20:5:cubic", "FROM:TO:COUNT"),
        ("--L 0:20:5:log", "cross zero"),
        ("--L 1,000", "commas separate"),
        ("--L ,", "empty list"),
        ("--L 10,nan", "not a finite number"),
        ("--L 10,2+", "cannot read"),
        ("--L 2:3:1e12", "limited to"),
        ("--L 2:3:2000 --alpha 0:1:2000", "limited to"),
        ("--L 0.1,0.2", "larger than L"),
        ("--L 2,3 --set alhpa=1,2", "Did you mean 'alpha'"),
        ("--L 2,3 --beta 0,0.5", "unknown parameter 'beta'"),
        ("--L 2,3 --alpha 1,2,3 --pair L,alpha", "L has 2, alpha has 3"),
        ("--L 2,3 --pair L,n", "input to pair"),
        ("--L 2,3 --pair x,y", "input to pair"),
        ("--L 2,3 --lmi nothing", "unknown"),
        ("--L 2,3 --solver clarabel --tol 5", "tol must"),
        ("--L 2,3 --jobs 0", "jobs must"),
        ("--L 2,3 --out rows.xlsx", ".csv or .json"),
        ("--L 2,3 --out missing/rows.csv", "cannot write"),
        ("--L 2,3 --plot figure.gif", ".png, .svg or .pdf"),
        ("--L 2,3 --plot figure.png --kind map", "two numbers"),
        ("--L 2 --plot figure.png", "nothing varies"),
    ],
)
def test_bad_input_names_its_cause(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    cli("sweep", "gradient", "--m", 1, *arguments.split())
    assert (cli.status, cli.out) == (2, "")
    assert cause in cli.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("alpha", "shown"), [("0.1", "0.9"), ("0.1 + 1e-17", "0.8999999")])
def test_a_table_shows_the_lower_bound_as_rate_does(cli, alpha, shown):
    header, row, _ = cli("sweep", *GRADIENT, "--alpha", alpha).out.splitlines()
    assert row.split()[header.split().index("rho_lower")] == shown
    assert f"rho >= {shown}," in cli("rate", *GRADIENT, "--alpha", alpha).out
