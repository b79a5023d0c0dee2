"""The default search for a cycle, and `tight`."""

import numpy as np
import pytest
from support import accelerated_proximal, smooth, verified

import iqc_certify as iqc


@iqc.algorithm
def two_heavy_ball_steps(x, x_prev, *, grad, alpha, beta):
    y = x + beta * (x - x_prev) - alpha * grad(x)
    return y + beta * (y - x) - alpha * grad(y), y


@pytest.mark.parametrize(
    ("algorithm", "kappa", "spiral", "width"),
    [
        (iqc.heavy_ball, 4, 0.572998, 1e-5),
        (iqc.heavy_ball, 9, 0.816357, 1e-5),
        (iqc.heavy_ball, 16, 0.971008, 1e-5),
        (iqc.nesterov, 10, 0.751279, 0.003),
        (iqc.nesterov, 100, 0.927158, 0.01),
        (iqc.nesterov, 1000, 0.977587, 0.01),
        (iqc.nesterov, 10**12, 1 - 0.7e-6, 0.01),
    ],
)
def test_the_bracket_closes(algorithm, kappa, spiral, width):
    result = verified(iqc.certify(algorithm(), smooth(kappa), tight=True))
    assert spiral <= result.rho_lower <= result.rho < 1
    assert result.width <= width
    assert result.width == pytest.approx((result.rho - result.rho_lower) / (1 - result.rho), 1e-3)


@pytest.mark.parametrize("m", [1e-55, 1e55])
def test_the_scale_does_not_matter(m):
    result = verified(iqc.certify(iqc.nesterov(), smooth(100, m), tight=True))
    assert result.rho_lower == pytest.approx(0.927307, abs=3e-6)
    assert iqc.certify(iqc.heavy_ball(), smooth(25, m)).status == "does-not-converge"


@pytest.mark.parametrize("kappa", [18, 25, 100, 1e4, 1e12])
def test_heavy_ball_cycles_by_default(kappa):
    result = verified(iqc.certify(iqc.heavy_ball(), smooth(kappa)))
    assert (result.status, result.rho_lower) == ("does-not-converge", 1)
    assert "cycle of period 3" in result.message


def test_the_cycle_appears_where_convergence_ends():
    """The threshold for Polyak's tuning is 9 + 4 sqrt(5) = 17.94427."""
    assert iqc.certify(iqc.heavy_ball(), smooth(17.9442)).status == "converges"
    assert iqc.certify(iqc.heavy_ball(), smooth(17.9443)).status == "does-not-converge"


def test_a_long_cycle():
    result = verified(iqc.certify(iqc.heavy_ball(alpha=1e-8, beta="1 - 1e-10"), smooth(25)))
    assert result.status == "does-not-converge"
    assert result.certificate.witness.period > 10_000


def test_little_of_the_heavy_ball_map_is_undecided():
    rng = np.random.default_rng(0)
    points = zip(rng.uniform(0, 4 / 25, 300), rng.uniform(0, 1, 300), strict=True)
    stable = [iqc.heavy_ball(alpha=a, beta=b) for a, b in points if a < 2 * (1 + b) / 25]
    statuses = [iqc.certify(method, smooth(25)).status for method in stable]
    assert statuses.count("undecided") < 0.03 * len(stable)
    assert statuses.count("does-not-converge") > 0.25 * len(stable)


@pytest.mark.parametrize("tight", [False, True])
def test_history_decides_what_one_step_leaves_open(tight):
    method = iqc.heavy_ball(alpha=0.104444, beta=0.430556)
    assert "try" in iqc.certify(method, smooth(25), history=1).message
    result = verified(iqc.certify(method, smooth(25), tight=tight))
    assert result.status == "converges" and result.history > 1


def test_history_jumps_to_a_winding():
    method = iqc.heavy_ball(alpha=0.2, beta=0.6)
    plain, tight = (iqc.certify(method, smooth(4), history=1, tight=t) for t in (False, True))
    assert iqc.certify(method, smooth(4), history=3).rho == pytest.approx(plain.rho, abs=1e-6)
    assert verified(tight).history > 3 and tight.width < 0.01


def test_a_witness_refutes_a_rate(cli):
    question = ("rate", "nesterov", "--m", 1, "--L", 100, "--at-rho2", 0.85, "--json")
    assert cli(*question).json["verdict"] == "not-proved"
    assert cli(*question, "--tight").json["verdict"] == "refuted"
    assert cli.json["width"] < 0.01
    cli("rate", "heavy-ball", "--m", 1, "--L", 25, "--at-rho2", 0.99, "--json")
    assert cli.json["verdict"] == "refuted"
    assert "bracket      0.87% of" in cli("rate", "nesterov", "--m", 1, "--L", 100, "--tight").out


def test_a_spiral_meets_the_circle_criterion():
    result = verified(iqc.certify(iqc.nesterov(), iqc.Sector(1, 5), tight=True))
    assert result.width < 1e-5
    assert iqc.certify(iqc.nesterov(), iqc.Sector(1, 50)).status == "does-not-converge"


@pytest.mark.parametrize("measure", ["output", "value", "residual"])
def test_other_measures(measure):
    result = verified(iqc.certify(iqc.nesterov(), smooth(10), measure=measure, tight=True))
    assert result.width < 0.003


@pytest.mark.parametrize("g", [iqc.Convex(), iqc.Indicator()])
def test_a_proximal_step(g):
    method = accelerated_proximal(alpha=0.01, beta="9/11", gamma="9/11")
    assert verified(iqc.certify(method, smooth(100), g, tight=True)).width < 0.015
    cycling = accelerated_proximal(alpha="1/9", beta="4/9", gamma=0)
    assert verified(iqc.certify(cycling, smooth(25), g)).status == "does-not-converge"


def test_two_steps_in_one_square_the_rate():
    result = iqc.certify(two_heavy_ball_steps(alpha="4/9", beta="1/9"), smooth(4), tight=True)
    assert verified(result).rho_lower == pytest.approx(0.572999**2, abs=1e-4)
    cycling = iqc.certify(two_heavy_ball_steps(alpha="1/9", beta="4/9"), smooth(25))
    assert verified(cycling).certificate.witness.period == 3


def test_history_is_added_where_no_orbit_applies():
    noise = iqc.GradientNoise(beta2=0.1)
    plain, tight = (iqc.certify(iqc.heavy_ball(), smooth(9), noise=noise, tight=t) for t in (0, 1))
    assert verified(tight).rho < plain.rho - 0.005


@pytest.mark.parametrize(
    "arguments",
    [
        ("gradient", "--m", 1, "--L", 10),
        ("gradient", "--m", 1, "--L", 1),
        ("gradient", "--m", 1, "--L", 10, "--sigma2", 1),
        ("douglas-rachford", "--m", 1, "--L", 100),
        ("saga", "--m", 1, "--L", 10, "--n", 20),
        ("nesterov", "--m", 1, "--L", 10, "--lmi", "off-by-one"),
    ],
    ids=lambda arguments: " ".join(map(str, arguments)),
)
def test_tight_never_loses(cli, arguments):
    plain, tight = (cli("rate", *arguments, "--json", *flag).json for flag in ((), ("--tight",)))
    assert plain["rho_lower"] <= tight["rho_lower"] <= tight["rho"]
    assert tight["floor"] <= plain["floor"] if plain["floor"] else tight["rho"] <= plain["rho"]


@pytest.mark.parametrize("measure", ["value", "residual"])
@pytest.mark.parametrize("method", [iqc.gradient(), iqc.nesterov(alpha=1, beta=0.5)])
def test_tight_on_convex_functions(method, measure):
    f = iqc.SmoothStronglyConvex(0, 1)
    result = verified(iqc.certify(method, f, measure=measure, tight=True).linear)
    assert result.status == "undecided" and 1 - 1e-8 < result.rho_lower < 1


def test_tight_closer_to_one_than_floats_resolve():
    result = verified(iqc.certify(iqc.nesterov(), smooth(10**30), tight=True))
    assert float(1 - result.certificate.witness.rho) == pytest.approx(1e-15, rel=1e-6, abs=0)
