"""What the default output says in words, held against runs of the methods."""

import pickle
import re
import shlex
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize

import iqc_certify as iqc
from iqc_certify.cli.app import COMMANDS
from iqc_certify.cli.tasks import TASKS
from iqc_certify.present.document import spaced

F = iqc.SmoothStronglyConvex(1, 10)


def words(shown):
    return " ".join(str(shown).split())


def test_the_count_of_gradient_descent_is_what_its_slowest_quadratic_needs():
    result = iqc.certify(iqc.gradient, F)
    for accuracy in (Fraction(1, 2), Fraction(1, 10**6), Fraction(1, 10**30)):
        k = result.iterations(accuracy)
        assert Fraction(81, 100) ** k <= accuracy < Fraction(81, 100) ** (k - 1)
    assert result.start_constant == 1 and "after 66 steps, the bound is at most 1e-6 D" in words(
        result
    )
    assert "Suppose that f is L-smooth and m-strongly convex" in words(result)


def test_the_count_includes_a_transient():
    A = np.array([[0.5, 1000], [0, 0.4]])
    result = iqc.certify(iqc.linear(A))
    k = result.iterations(1e-6)
    assert np.linalg.norm(np.linalg.matrix_power(A, k), 2) ** 2 <= 1e-6
    assert np.linalg.norm(np.linalg.matrix_power(A, 10), 2) ** 2 > 1e-6 > result.rho2**10
    assert result.start_constant >= np.linalg.norm(A, 2) ** 2


def test_a_count_without_a_constant_is_called_asymptotic():
    result = iqc.certify(iqc.nesterov, F)
    assert result.start_constant is None and "asymptotic: c is not known" in repr(result)
    assert result.rho2 ** result.iterations() <= 1e-6 < result.rho2 ** (result.iterations() - 1)


def test_the_count_of_a_sublinear_rate(cli):
    answer = cli(
        "rate", "gradient", "--L", 1, "--assume", "smooth-convex", "--accuracy", "1e-3", "--json"
    ).json
    decay = sympy.lambdify("k", answer["decay"])
    assert (
        decay(answer["iterations"]) <= answer["accuracy"] == 1e-3 < decay(answer["iterations"] - 1)
    )


@pytest.mark.parametrize("accuracy", ["0", "1", "-1e-3", "tiny"])
def test_a_bad_accuracy(cli, accuracy):
    assert cli("rate", "gradient", "--m", 1, "--L", 10, f"--accuracy={accuracy}").status == 2
    assert "accuracy" in cli.err and not cli.out


@pytest.mark.parametrize("method", [iqc.gradient(alpha=0.3), iqc.heavy_ball_flow(friction=-1)])
def test_growth_is_no_proved_rate(method):
    result = iqc.certify(method, F)
    assert result.iterations() is None and result.rho > 1
    assert "at worst" in repr(result) and not re.search(
        "proved rate|claim|iterations ", repr(result)
    )


def test_the_numbers_of_a_proof_wait_for_details(cli):
    arguments = ["rate", "nesterov", "--m", 1, "--L", 100]
    assert "multipliers" not in cli(*arguments).out
    assert "multipliers" in cli(*arguments, "--details").out


def test_the_formula_of_a_witness_is_the_function_that_it_runs_on(cli):
    text = cli("witness", "heavy-ball", "--m", 1, "--L", 25, "--steps", 9).out
    rows = re.findall(r"^  \d +\((.*), (.*)\) +\((.*), (.*)\) +(.*)$", text, re.M)
    points = np.vstack([np.array(rows, dtype=float), np.zeros(5)])
    a, b = map(float, re.search(r"a = (\S+) and b = (\S+)", text).groups())
    y, g = points[:, :2], points[:, 2:4] - a * points[:, :2]
    heights = points[:, 4] - a * (y * y).sum(1) / 2 + (g * g).sum(1) / (2 * b)
    case = iqc.worst_case(iqc.certify(iqc.heavy_ball, iqc.SmoothStronglyConvex(1, 25)), steps=9)
    assert len(rows) == 3
    for x in np.random.default_rng(0).normal(size=(5, 2)):
        above = {"type": "ineq", "fun": lambda v: v[2] - heights - (g * (v[:2] - y)).sum(1)}
        found = minimize(
            lambda v, x=x: v[2] + b * (x - v[:2]) @ (x - v[:2]) / 2, np.zeros(3), constraints=above
        )
        assert a * x @ x / 2 + found.fun == pytest.approx(case.value(x), rel=1e-3)


def test_a_rate_on_the_boundary_is_proved_by_a_theorem(tmp_path):
    result = iqc.certify(iqc.gradient, F, at_rho2="(1 - m/L)^2")
    assert result.verdict == "proved" and result.succeeded and result.rho2 > 0.81
    pickle.loads(pickle.dumps(result)).save(tmp_path / "proof.json")
    assert iqc.verify(tmp_path / "proof.json").to_dict()["rho2"] == "(1 - m/L)^2"


def test_a_rate_just_past_the_boundary_stays_marginal():
    asked = "1 - sqrt(m/L)*(1 + 1e-9)"
    result = iqc.certify(iqc.nesterov, F, lmi="dissipativity", at_rho2=asked)
    assert (result.verdict, result.theorem) == ("marginal", None)


def test_the_help_has_every_command_and_its_examples_run(cli, tmp_path, monkeypatch):
    from iqc_certify.cli import commands

    modules = {path.stem for path in type(tmp_path)(commands.__path__[0]).glob("[a-z]*.py")}
    assert set(COMMANDS) == modules and all(task in cli("--help").out for task in TASKS)
    monkeypatch.chdir(tmp_path)
    for task in TASKS.values():
        for name, examples in task.items():
            shown = words(cli(name, "--help").out)
            for line in examples:
                assert line in shown and cli(*shlex.split(line)).status == 0, line


def test_no_constant_is_claimed_for_a_state_that_forgets_the_start():
    """z equals x from the first step on, but that step reads both."""
    twin = iqc.algorithm("x[k+1] = z - grad(x)/10\nz[k+1] = z - grad(x)/10")
    result = iqc.certify(twin, F)
    assert result.problem.system.states == ("x",)  # from x = x* and z = x* + 1, it moves by 1
    assert result.start_constant is None and " D" not in result.promise.sentence()

    unread = iqc.algorithm("x[k+1] = x - grad(x)/10\nz[k+1] = 1000*x")
    assert iqc.certify(unread, F).start_constant == 1


def test_the_constant_of_a_table_is_for_the_mean_over_its_entries():
    f, alpha = iqc.FiniteSum(m=1, L=10, n=2), 1 / 30
    assert iqc.certify(iqc.saga, f, lmi="full").start_constant is None  # its P adds them up
    result = iqc.certify(iqc.saga, f)
    assert "A table counts by the mean over its entries" in words(result)
    for h in ([1, 1], [1, 10], [10, 10]):
        steps = []
        for i in (0, 1):  # on (x, y_1, y_2)
            step = np.eye(3)
            step[0] = [1 - alpha * h[i], *(alpha * (np.eye(2)[i] - 1 / 2))]
            step[1 + i] = [h[i], 0, 0]
            steps.append(step)
        start = error = np.diag([1, 1 / 2, 1 / 2])
        for k in range(1, 100):
            error = sum(step.T @ error @ step for step in steps) / 2
            bound = result.start_constant * result.rho2**k * start
            assert np.linalg.eigvalsh(bound - error)[0] >= 0


def test_the_claim_says_how_its_method_differs_from_the_one_written():
    twice = iqc.algorithm("x[k+1] = x - (2*forward_F(x) - forward_F(x[k-1]))/8")
    carried = iqc.certify(twice, iqc.StronglyMonotone(1) & iqc.Lipschitz(2))
    assert "The state includes F_prev" in words(carried)
    rounded = iqc.Algorithm(np.float32([[4 / 3, -1 / 3], [1, 0]]), [[-0.1], [0]], [[1, 0]])
    assert "with its rounded entries mended" in words(iqc.certify(rounded, F))
    assert "has a solution" in words(iqc.certify(iqc.gradient, F, measure="residual"))


def test_a_floor_is_not_measured_from_the_point_where_a_biased_method_stops():
    result = iqc.certify(iqc.local_gd, iqc.FiniteSum(m=1, L=10))
    assert result.floor and "of x from its value at x*" in words(result)


def test_a_sublinear_claim_keeps_the_start_of_a_velocity():
    method = iqc.algorithm("v[k+1] = v/4 - grad(x)/2\nx[k+1] = x + v[k+1]")
    assert "v[0] = 0" in dict(iqc.certify(method, iqc.SmoothConvex(1)).rows())["start"]


def test_an_accuracy_that_is_no_short_decimal():
    assert (
        "at most 3.333334e-5 D"
        in dict(iqc.certify(iqc.gradient, F).rows(False, "1/30000"))["iterations"]
    )


def test_a_theorem_does_not_repeat_the_spacing_of_its_domain():
    theorem = iqc.prove(iqc.gradient, domain="0<m<L ,m>=1", rho="1-m/L")
    assert theorem.domain == ["0 < m < L, m >= 1"] and "Let 0 < m < L, m >= 1" in str(theorem)
    assert "rho = 1 - m/L" in str(theorem) and len(repr(theorem.certificate)) < 100
    assert (
        spaced("-a+2.e-3*(-b) if a<=-1 else -max(a,b)-1")
        == "-a + 2.e-3*(-b) if a <= -1 else -max(a, b) - 1"
    )


def test_a_claim_says_which_problem_is_solved_unless_it_is_the_usual_one():
    result = iqc.certify(iqc.sdca, iqc.FiniteSum(m=1, L=10, n=4, components="convex"))
    assert "the mean of the oracles plus 1 x* is zero" in words(result)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (iqc.gradient(alpha=0.1), {}),  # the step is 1/L only here
        (iqc.gradient, {"at_rho2": "(1 - m/10)^2 - 1e-12"}),
        (iqc.gradient, {"noise": iqc.RelativeError(1e-9)}),
        (iqc.gradient, {"noise": iqc.GradientNoise(beta2=1e-8)}),
    ],
)
def test_a_theorem_about_a_nearby_problem_gives_no_verdict(method, options):
    result = iqc.certify(method, F, **{"at_rho2": "(1 - m/L)^2", **options})
    assert result.theorem is None and result.verdict in ("marginal", "refuted")


def test_an_unknown_name_is_given_its_neighbours():
    with pytest.raises(AttributeError, match=r"nearest names are .*gradient"):
        _ = iqc.gradient_descent
