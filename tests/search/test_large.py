"""Large problems, each of which has a search of its own, against closed forms and each other."""

import math
import pickle

import numpy as np
import pytest
from support import smooth, verified

import iqc_certify as iqc
from iqc_certify.search.upper import bounds, decrease_first, many_calls

TURN = np.array([[0.6, 0.6], [-0.6, 0.6]])


def chain(size):
    return 0.9 * np.eye(size) + 0.1 * np.eye(size, k=-1)


def shuffled(A):
    order = np.random.default_rng(0).permutation(len(A))
    return A[np.ix_(order, order)]


@pytest.mark.parametrize(
    ("A", "radius"),
    [
        (chain(50), 0.9),
        (chain(200), 0.9),
        (shuffled(chain(40)), 0.9),
        (0.9 * np.eye(100) + np.eye(100, k=1), 0.9),
        (np.triu(np.ones((30, 30))) / 2, 0.5),
        (np.kron(np.eye(20), TURN) + np.eye(40, k=2), 0.6 * math.sqrt(2)),
        (0.4 * np.eye(60, k=1) + 0.4 * np.eye(60, k=-1), 0.8 * math.cos(math.pi / 61)),
    ],
)
def test_a_linear_system_gets_its_spectral_radius(A, radius):
    assert radius <= verified(iqc.certify(iqc.linear(A))).rho <= radius + 1e-7


def silver(period, kappa):
    """The steps, and their rate per period in closed form (Altschuler and Parrilo)."""

    def step(t):
        return (1 + kappa * t) / (1 + t) / kappa

    z = 1 / kappa
    steps = [step(z)]
    while len(steps) < period:
        factor = 1 - z + math.hypot(1, 1 - z)
        steps = [*steps[:-1], step(z / factor), *steps[:-1], step(z := z * factor)]
    return iqc.periodic(iqc.gradient, alpha=[round(h, 11) for h in steps]), (1 - z) / (1 + z)


@pytest.mark.parametrize(("period", "kappa"), [(16, 32), (16, 1000), (64, 100)])
def test_silver_steps_are_proved_by_default(period, kappa):
    method, rho = silver(period, kappa)
    assert iqc.certify(method, smooth(kappa)).rho == pytest.approx(rho, rel=1e-6)


def test_a_long_period_agrees_with_the_bound_after_one_period():
    method = iqc.periodic(iqc.gradient, alpha=np.linspace(0.1, 0.22, 32).round(4).tolist())
    result = verified(iqc.certify(method, smooth(10)))
    after = iqc.bound(method, smooth(10), steps=32, measure="distance")
    assert result.rho2 == pytest.approx(after.bound, rel=2e-6)
    assert result.rho2 > 1.2 * result.rho_lower**2  # so no quadratic gave the answer away


@pytest.mark.parametrize(
    ("kappa", "step"), [(4, 0.35), (1e4, 1.5e-4), (1e8, 1e-8), (1.001, 0.1), (10, 0.21)]
)
def test_one_step_repeated(kappa, step):
    rho2 = max(abs(1 - step), abs(1 - step * kappa)) ** 40
    result = verified(iqc.certify(iqc.periodic(iqc.gradient, alpha=[step] * 20), smooth(kappa)))
    assert result.rho2 == pytest.approx(rho2, abs=2e-6 * max(min(rho2, abs(1 - rho2)), 1e-6))


def test_a_long_period_of_the_longest_step_does_not_converge():
    result = iqc.certify(iqc.periodic(iqc.gradient, alpha=[0.2] * 14), smooth(10))
    assert (result.status, result.rho) == ("does-not-converge", pytest.approx(1))


def restarted(steps, momentum=lambda i: f"{i}/{i + 3}", start="z"):
    lines = ["y0 = x", "z0 = x"]
    for i in range(steps):
        lines.append(f"z{i + 1} = y{i} - grad(y{i})/L")
        lines.append(f"y{i + 1} = z{i + 1} + {momentum(i)}*(z{i + 1} - z{i})")
    return iqc.algorithm("\n".join([*lines, f"x[k+1] = {start}{steps}"]))


def test_a_restart_every_20_steps_is_as_slow_as_on_the_flattest_quadratic():
    y = z = 1.0
    for i in range(20):
        z, before = y * (1 - 1 / 81.4), z
        y = z + i / (i + 3) * (z - before)
    result = verified(iqc.certify(restarted(20), smooth(81.4)))
    assert result.rho == pytest.approx(z, rel=1e-6)
    assert pickle.loads(pickle.dumps(result)).rho == result.rho


def test_a_restart_from_the_extrapolated_point_converges():
    t, momenta, y, z = 1.0, [], 1.0, 1.0
    for _ in range(20):
        t, last = (1 + math.sqrt(1 + 4 * t * t)) / 2, t
        momenta.append(round((last - 1) / t, 12))
        z, before = y * (1 - 1 / 81.38), z
        y = z + momenta[-1] * (z - before)
    result = verified(iqc.certify(restarted(20, momenta.__getitem__, "y"), smooth(81.38)))
    assert result.rho_lower == pytest.approx(y, rel=1e-9)
    assert result.rho < 0.3935


@pytest.mark.parametrize("seed", range(3))
def test_one_program_agrees_with_bisection(monkeypatch, seed):
    steps = np.random.default_rng(seed).uniform(0.05, 0.3, 7).round(3).tolist()
    problem = iqc.periodic(iqc.gradient, alpha=steps), smooth(10)
    bisected = iqc.certify(*problem, history=0)
    monkeypatch.setattr(many_calls, "MANY_CALLS", 1)
    monkeypatch.setattr(bounds, "assemble", None)
    assert iqc.certify(*problem, history=0).rho2 == pytest.approx(bisected.rho2, rel=2e-6)


def long_memory(states):
    past = (f"{0.09 * 0.8**i:.6f}*(x[k-{i}] - x[k-{i + 1}])" for i in range(states - 1))
    return iqc.algorithm(f"x[k+1] = x - 0.1*grad(x) + {' + '.join(past)}".replace("k-0", "k"))


def test_the_decrease_alone_agrees_with_the_whole_lmi(monkeypatch):
    alone = verified(iqc.certify(long_memory(12), smooth(10)))
    monkeypatch.setattr(decrease_first, "LARGE_P", 100)
    whole = iqc.certify(long_memory(12), smooth(10))
    assert alone.gap == pytest.approx(whole.gap, rel=2e-6)
    assert alone.rho > alone.rho_lower + 1e-5


def test_37_states():
    result = verified(iqc.certify(long_memory(37), smooth(10)))
    assert result.rho_lower < result.rho < result.rho_lower + 1e-3


def test_many_calls_of_a_class_without_function_values():
    result = iqc.certify(iqc.periodic(iqc.gradient, alpha=[0.1, 0.2] * 8), smooth(1))
    assert (result.history, result.rho) == (0, pytest.approx(0.72**8, rel=1e-5))


@pytest.mark.parametrize("options", [{}, {"history": 0}])
def test_a_period_with_momentum_keeps_the_near_pairs_if_all_are_too_many(monkeypatch, options):
    steps = np.linspace(0.04, 0.12, 10).round(3)
    monkeypatch.setattr("iqc_certify.search.upper.bounds.MAX_ROWS", 170)
    method = iqc.periodic(iqc.heavy_ball(beta=0.2), alpha=steps)
    result = iqc.certify(method, iqc.SmoothStronglyConvex(1, 10), **options)
    period = np.linalg.multi_dot([[[1.2 - alpha, -0.2], [1, 0]] for alpha in steps[::-1]])
    assert len(result.certificate.proof.multipliers["decrease"]) < 11 * 10
    assert iqc.verify(result.certificate).to_dict()["rho"] == pytest.approx(
        abs(np.linalg.eigvals(period)).max(), rel=1e-5
    )


def test_a_large_proof_is_explained_without_its_squares():
    A = np.random.default_rng(0).normal(size=(60, 60)) / 10
    assert "too many to print" in str(iqc.explain(iqc.certify(iqc.linear(A))))


@pytest.mark.parametrize("A", [[[0.9, 0.1], [0, 0.5]], [[0.6, -0.9], [0.4, 0.6]]])
def test_a_small_linear_system_gets_about_as_many_steps_as_it_takes(A):
    steps = iqc.certify(iqc.linear(A)).iterations(1e-6)
    growth = [np.linalg.norm(np.linalg.matrix_power(A, k), 2) ** 2 for k in (steps, steps - 8)]
    assert growth[0] <= 1e-6 < growth[1]


def test_no_costly_lmi_is_solved_for_a_method_that_is_shown_to_diverge(monkeypatch):
    solved, fastest = [], bounds.LmiSearch.fastest

    def recorded(search, *arguments):
        solved.append(search.history)
        return fastest(search, *arguments)

    monkeypatch.setattr(bounds.LmiSearch, "fastest", recorded)
    text = "h[k+1] = h + inexact(grad(x) - h, 0.1); x[k+1] = prox_g(x - 0.6*delayed(h[k+1]), 0.6)"
    result = iqc.certify(iqc.algorithm(text)(max_delay=2), smooth(4), iqc.Convex(), tol=0.01)
    assert result.status == "does-not-converge" and solved == [0]
