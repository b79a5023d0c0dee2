"""Lower bounds for finite sums, against second moments that are written out in full."""

import json
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pytest
from flint import fmpq
from support import claim_of, verified

import iqc_certify as iqc
from iqc_certify.core.witnesses.components import Group, mean_curvature
from iqc_certify.core.witnesses.linear import Graph, LinearWitness


@iqc.algorithm(tables=["y", "w"])
def two_tables(x, y, w, *, grad, mean, alpha):
    g = grad(x)
    return x - alpha * (g - y + mean(y)) + (mean(w) - x) / 10, y + (g - y) / 2, x


def saga(state, i, h, alpha):
    x, y = state[0], state[1:]
    state[0], y[i] = x - alpha * (h[i] * x - y[i] + y.mean()), h[i] * x


def sag(state, i, h, alpha):
    state[1 + i] = h[i] * state[0]
    state[0] -= alpha * state[1:].mean()


def finito(phi, i, h, alpha):
    phi[i] = phi.mean() * (1 - alpha * len(h) * h[i])


def sdca(y, i, h, alpha):
    y[i] -= alpha * len(h) * (y[i] + h[i] * y.mean())


def with_two_tables(state, i, h, alpha):
    x, (y, w) = state[0], np.split(state[1:], 2)
    state[0] = x - alpha * (h[i] * x - y[i] + y.mean()) + (w.mean() - x) / 10
    y[i], w[i] = (y[i] + h[i] * x) / 2, x


TABLES = [  # the method, its step in NumPy, and its numbers of shared states and of tables
    (iqc.saga, saga, 1, 1),
    (iqc.sag, sag, 1, 1),
    (iqc.finito, finito, 0, 1),
    (iqc.sdca, sdca, 0, 1),
    (two_tables, with_two_tables, 1, 2),
]


def kronecker_rate(step, size, h, alpha, probabilities=None):
    total = 0
    for i, p in enumerate(probabilities or [1 / len(h)] * len(h)):
        T = np.eye(size)
        for line in T:
            step(line, i, h, alpha)
        total = total + p * np.kron(T, T)
    return max(abs(np.linalg.eigvals(total))) ** 0.5


def curvatures(result, n):
    witness = result.certificate.witness
    if witness.groups:
        return [float(g.curvature) for g in witness.groups for _ in range(int(g.share * n))]
    slopes = [float(witness.oracles[name].U[0, 0]) for name in result.problem.system.oracles]
    return slopes * (n // len(slopes))


def holds(problem, witness):
    try:
        claim_of(problem, witness)
    except iqc.InvalidCertificate:
        return False
    return True


def test_sgd_is_slower_on_unequal_components():
    result = verified(iqc.certify(iqc.sgd(alpha=0.15), iqc.FiniteSum(1, 10, 10, "convex")))
    assert result.rho_lower == pytest.approx(np.sqrt(0.9 + 0.1 * 0.25), abs=1e-11)
    assert "on 9 components of curvature 0 and 1 of curvature 10" in repr(result)


def test_saga_diverges_on_unequal_components():
    result = verified(iqc.certify(iqc.saga(alpha=0.05), iqc.FiniteSum(1, 10, 20, "smooth")))
    assert result.status == "does-not-converge"
    expected = kronecker_rate(saga, 21, [10] * 11 + [-10] * 9, 0.05)
    assert result.rho_lower == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("method", "step", "shared", "tables"), TABLES)
@pytest.mark.parametrize("counts", [(1,), (4,), (1, 1), (2, 3), (3, 1, 2)])
def test_the_checker_finds_the_rate_of_the_full_table(method, step, shared, tables, counts):
    n, slopes = sum(counts), (7, 0, 3)[: len(counts)]
    problem = iqc.certify(method(alpha=0.07), iqc.FiniteSum(1, 10, n, "convex")).problem
    groups = tuple(Group(fmpq(k, n), fmpq(h)) for k, h in zip(counts, slopes, strict=True))
    rate = kronecker_rate(step, shared + tables * n, np.repeat(slopes, counts), 0.07)
    oracles = {"f_i": Graph.scalar(mean_curvature(groups))}
    for change, expected in ((-1, True), (2, False)):
        rho = fmpq(int(rate * 10**8) + change, 10**8)
        assert holds(problem, LinearWitness(rho, oracles, groups=groups)) == expected


@pytest.mark.parametrize(("method", "step", "shared", "tables"), TABLES[:3])
@pytest.mark.parametrize("components", ["strongly-convex", "convex", "smooth"])
def test_the_search_matches_a_grid_of_curvatures(method, step, shared, tables, components):
    f, n, size = iqc.FiniteSum(1, 10, 4, components), 4, shared + 4 * tables
    result = verified(iqc.certify(method(alpha=0.04), f, tight=True))
    found = kronecker_rate(step, size, curvatures(result, n), 0.04)
    assert result.rho_lower == pytest.approx(found, abs=1e-9)
    grid = np.linspace(float(f.component_class().m), 10, 4)
    sums = [h for h in combinations_with_replacement(grid, n) if np.mean(h) >= 1]
    assert found >= max(kronecker_rate(step, size, h, 0.04) for h in sums) - 1e-9


@pytest.mark.parametrize("replacement", [True, False])
@pytest.mark.parametrize("batch", [1, 2, 3])
def test_batches(batch, replacement):
    method = iqc.sgd(alpha=0.12, batch=batch, replacement=int(replacement))
    result = verified(iqc.certify(method, iqc.FiniteSum(1, 10, 4, "smooth")))

    def rate(h):
        draws = product(h, repeat=batch) if replacement else combinations(h, batch)
        return np.mean([(1 - 0.12 * np.mean(drawn)) ** 2 for drawn in draws]) ** 0.5

    sums = [h for h in combinations_with_replacement(range(-10, 11, 2), 4) if np.mean(h) >= 1]
    assert result.rho_lower == pytest.approx(rate(curvatures(result, 4)), abs=1e-10)
    assert result.rho_lower == pytest.approx(max(map(rate, sums)), abs=1e-10)


def test_svrg_against_every_sequence_of_draws():
    result = verified(iqc.certify(iqc.svrg(alpha=0.2, epoch=5), iqc.FiniteSum(1, 10, 3, "smooth")))
    h, ends = curvatures(result, 3), []
    for draws in product(h, repeat=5):
        x = 1.0
        for drawn in draws:
            x -= 0.2 * (drawn * (x - 1) + np.mean(h))
        ends.append(x)
    assert result.status == "does-not-converge" and len(set(h)) > 1
    assert result.rho_lower == pytest.approx(np.mean(np.square(ends)) ** 0.5, rel=1e-10)


def test_a_jump_system_that_favours_some_components():
    n, alpha, probabilities = 3, 0.05, [0.2, 0.7, 0.1]
    A, B = np.tile(np.eye(n + 1), (n, 1, 1)), np.zeros((n, n + 1, n))
    for i in range(n):
        A[i, 0, 1:] -= alpha * (1 / n - np.eye(n)[i])
        A[i, 1 + i, 1 + i], B[i, 0, i], B[i, 1 + i, i] = 0, -alpha, 1
    method = iqc.Algorithm(A=list(A), B=list(B), C=np.eye(1, n + 1), probabilities=probabilities)
    result = verified(iqc.certify(method, iqc.FiniteSum(1, 10, n, "convex")))

    def rate(h):
        return kronecker_rate(saga, n + 1, h, alpha, probabilities)

    assert result.rho_lower == pytest.approx(rate(curvatures(result, n)), abs=1e-9)
    sums = [h for h in product((0, 3, 10), repeat=n) if any(h)]
    assert result.rho_lower == pytest.approx(max(map(rate, sums)), abs=1e-9)


@pytest.mark.parametrize("n", [10**6 + 1, 10**30 - 1])
def test_any_number_of_components(n):
    result = verified(iqc.certify(iqc.saga(alpha=0.05), iqc.FiniteSum(1, 10, n, "smooth")))
    # With the table held still, the step multiplies E x^2 by the mean of (1 - alpha h)^2.
    assert result.rho_lower == pytest.approx(np.sqrt(0.55 * 0.25 + 0.45 * 2.25), abs=1e-4)
    slow = verified(iqc.certify(iqc.saga(), iqc.FiniteSum(1, 10, n, "convex")))
    assert 0.5 < float(n * (1 - slow.claim.rho2_lower)) <= 1


def test_false_groups_are_rejected():
    result = iqc.certify(iqc.sgd(alpha=0.15), iqc.FiniteSum(1, 10, 10, "convex"))
    problem, witness = result.problem, replace(result.certificate.witness, rho=fmpq(1, 2))

    def accepts(*groups):
        listed = tuple(Group(fmpq(share), fmpq(h)) for share, h in groups)
        return holds(problem, replace(witness, groups=listed))

    assert accepts(("9/10", 0), ("1/10", 10)) and accepts(("1/2", 0), ("1/2", 2))
    assert not accepts(("7/8", 0), ("1/8", 8))  # no whole numbers
    assert not accepts(("1/2", -1), ("1/2", 3))  # not convex
    assert not accepts(("1/2", 0), ("1/2", 10))  # another mean
    assert not accepts(("1/2", 0), ("1/10", 10))  # too few
    assert not accepts(("11/10", 1), ("-1/10", 1))
    flat = replace(witness, oracles={"f": Graph.scalar(fmpq(0))}, groups=(Group(fmpq(1), fmpq(0)),))
    assert not holds(problem, flat)
    plain = iqc.certify(iqc.gradient(alpha=0.15), iqc.SmoothStronglyConvex(1, 10)).problem
    assert not holds(plain, witness)


def test_a_witness_of_format_1_means_the_extreme_mix():
    result = iqc.certify(iqc.sgd(alpha=0.15), iqc.FiniteSum(1, 10, components="convex"))
    data = json.loads(result.certificate.to_json())
    problem, witness = data["problem"], data["witness"]
    del problem["rewrites"], witness["groups"]
    problem |= {"kind": "problem", "system": problem.pop("method")}
    data = {"format": "iqc-certify-certificate/1", "problem": problem, "witness": witness}
    data |= {"rho2": None, "proof": None}
    claim = iqc.verify(iqc.Certificate.from_json(json.dumps(data)))
    assert claim.certificate.witness == result.certificate.witness
    assert float(claim.rho2_lower) == pytest.approx(0.925)
