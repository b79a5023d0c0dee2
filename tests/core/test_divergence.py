"""`does-not-converge` is kept for iterates that approach no solution."""

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from support import claim_of, linear_part, verified

import iqc_certify as iqc
from iqc_certify.core.witnesses.linear import Graph, LinearWitness

CONVEX, SMOOTH_CONVEX = iqc.Convex(), iqc.SmoothConvex(1)
FLAT_SUM = iqc.FiniteSum(0, 1, n=5, components="convex")


@pytest.mark.parametrize(
    ("method", "classes"),
    [
        (iqc.gradient(alpha=1), [SMOOTH_CONVEX]),
        (iqc.gradient(alpha=1.999), [SMOOTH_CONVEX]),
        (iqc.heavy_ball(alpha=0.5, beta=0.3), [SMOOTH_CONVEX]),
        (iqc.proximal_point(alpha=1), [iqc.Monotone()]),
        (iqc.douglas_rachford(alpha=1), [CONVEX, CONVEX]),
        (iqc.proximal_gradient(alpha=1), [SMOOTH_CONVEX, CONVEX]),
        (iqc.extragradient(alpha=0.5), [iqc.Monotone() & iqc.Lipschitz(1)]),
        (iqc.periodic(iqc.gradient, alpha=[0.5, 1.5]), [SMOOTH_CONVEX]),
        (iqc.saga(alpha=0.25), [FLAT_SUM]),
        (iqc.sgd(alpha=0.25), [FLAT_SUM]),
        (iqc.svrg(alpha=0.01, epoch=5), [FLAT_SUM]),
        (iqc.Algorithm(A=[1, 1], B=[-0.5, -1], C=1, probabilities=[0.5, 0.5]), [SMOOTH_CONVEX]),
    ],
)
def test_methods_that_converge_on_flat_problems_only_lack_a_linear_rate(method, classes):
    result = verified(linear_part(iqc.certify(method, *classes)))
    assert (result.status, result.rho_lower) == ("no-linear-rate", 1)


@pytest.mark.parametrize(
    ("method", "classes", "member"),
    [
        (iqc.gradient(alpha=2), [SMOOTH_CONVEX], "f(x) = x^2/2"),
        (iqc.peaceman_rachford(alpha=1), [CONVEX, CONVEX], "the indicator of {0}"),
        # A Jordan block: the iterates drift through the solutions.
        (iqc.heavy_ball(alpha=1, beta=1), [SMOOTH_CONVEX], "f(x) = "),
        # Every point is fixed, and only one is a solution.
        (iqc.extragradient(alpha=1), [iqc.Cocoercive(L=1)], "F(x) = x"),
        # A period returns to its start, by way of -x.
        (iqc.periodic(iqc.gradient, alpha=[2, 2]), [SMOOTH_CONVEX], "f(x) = x^2/2"),
        (iqc.heavy_ball(alpha=2.7, beta=0.45), [SMOOTH_CONVEX], "a cycle"),
        (iqc.linear(np.eye(2)), [], "an eigenvector"),
        (iqc.Algorithm(A=[1, 1], B=[0, -2], C=1, probabilities=[0.5, 0.5]), [SMOOTH_CONVEX], "x^2"),
    ],
)
def test_a_diverging_witness_is_preferred_at_rate_one(method, classes, member):
    result = verified(iqc.certify(method, *classes))
    assert (result.status, result.rho_lower) == ("does-not-converge", 1)
    assert member in result.message


def status_on(method, kind, slope, **options):
    problem = iqc.certify(method, kind, **options).problem
    graph = Graph(fmpq_mat([[1]]), fmpq_mat([[slope]]))
    witness = LinearWitness(fmpq(1), dict.fromkeys(problem.assumptions, graph))
    return claim_of(problem, witness).status


@pytest.mark.parametrize("measure", ["distance", "output"])
def test_the_status_is_that_of_the_stated_witness(measure):
    for method, slope, status in [
        (iqc.gradient(alpha=2), 0, "no-linear-rate"),
        (iqc.gradient(alpha=2), 1, "does-not-converge"),
        (iqc.heavy_ball(alpha=1, beta=0.99), 0, "no-linear-rate"),
        (iqc.heavy_ball(alpha=1, beta=1), 0, "does-not-converge"),
        (iqc.heavy_ball(alpha=1, beta=-1), 0, "does-not-converge"),
    ]:
        assert status_on(method, SMOOTH_CONVEX, slope, measure=measure) == status


def test_a_ridge_takes_part_in_the_solution():
    # The mean curvature -1 cancels the ridge, so every point is a solution.
    problem = iqc.certify(iqc.sdca(alpha=0.01), iqc.FiniteSum(1, 2, 5, "smooth")).problem
    witness = LinearWitness(fmpq(1), {"f_i": Graph(fmpq_mat([[1]]), fmpq_mat([[-1]]))})
    assert not witness.diverges(problem)


def test_the_commands_report_the_status(cli, tmp_path):
    problem = ("gradient", "--assume", "smooth-convex", "--L", 1, "--lmi", "sector")
    assert cli("rate", *problem, "--json", "--save", tmp_path / "c.json").status == 1
    assert cli.json["status"] == "no-linear-rate"
    assert "valid: no-linear-rate" in cli("verify", tmp_path / "c.json").out
    assert "may still converge" in cli("explain", tmp_path / "c.json").out
    cli("sweep", *problem, "--alpha", "1,2", "--jobs", 1, "--plot", tmp_path / "s.svg")
    assert "no-linear-rate 1" in cli.out and "does-not-converge 1" in cli.out
    assert "no linear rate" in (tmp_path / "s.svg").read_text()
