"""SAGA at alpha = 1/(3L), on one core: the full and the reduced LMI, here and in a cvxpy script."""

from functools import partial

from common import print_table, timed

import cvxpy as cp
import numpy as np
from peers import AS_IT_COMES, CVXPY_SET_UP, TOL, cvxpy_rho2
from scipy import sparse

import iqc_certify as iqc

KAPPA = 10
REPEATS = 3  # for every tool; the least time counts, so the first run is the warm-up


def sector(x, u, m, L):
    """The matrix of (L x - u)(u - m x), which is nonnegative."""
    Q = np.outer(L * x - u, u - m * x)
    return (Q + Q.T) / 2


def full_lmi(n):
    """In the signals (table, x, each gradient), with m = 1."""
    alpha, basis = 1 / (3 * KAPPA), np.eye(2 * n + 1)
    table, x, w = basis[:n], basis[n], basis[n + 1 :]
    P, rho2 = cp.Variable((n + 1, n + 1), symmetric=True), cp.Parameter(nonneg=True, name="rho2")
    expected = 0
    for i in range(n):
        step = np.vstack([table, x - alpha * (w[i] - table[i] + table.mean(axis=0))])
        step[i] = w[i]
        expected = expected + sparse.kron(step.T, step.T) / n
    sectors = sparse.csr_matrix([sector(x, u, 1, KAPPA).ravel() for u in (*w, w.mean(axis=0))]).T
    weights, flat = cp.Variable(n + 1, nonneg=True), cp.vec(P, order="C")
    present = sparse.kron(basis[: n + 1].T, basis[: n + 1].T)
    slack = rho2 * (present @ flat) - expected @ flat - sectors @ weights
    constraints = [cp.reshape(slack, basis.shape, order="C") >> 0, P >> np.diag(x[: n + 1])]
    return cp.Problem(cp.Minimize(0), constraints)


def reduced_lmi(n):
    """By symmetry V is a form P in (mean of the table, x), plus p times the table's variance.

    The LMI then has a block for the means and one for the deviations from them. Here mL = 1.
    """
    m, L = KAPPA**-0.5, KAPPA**0.5
    alpha, rho2 = 1 / (3 * L), cp.Parameter(nonneg=True, name="rho2")
    P, p = cp.Variable((2, 2), symmetric=True), cp.Variable(nonneg=True)
    each, mean = cp.Variable(nonneg=True), cp.Variable(nonneg=True)

    table, x, w = np.eye(3)
    now, after = np.array([table, x]), np.array([table + (w - table) / n, x - alpha * w])
    means = rho2 * (now.T @ P @ now) - after.T @ P @ after - (each + mean) * sector(x, w, m, L)
    means -= p * (n - 1) / n**2 * np.outer(w - table, w - table)

    kick = np.array([1 / n, -alpha])  # of a sampled w - table, on (mean of the table, x)
    deviations = p * (rho2 - 1 + 1 / n) * np.diag([1, 0]) + (each - p / n) * np.diag([0, 1])
    deviations -= (kick @ P @ kick - p / n**2) * np.array([[1, -1], [-1, 1]])
    return cp.Problem(cp.Minimize(0), [means >> 0, deviations >> 0, P >> np.diag([0, 1])])


def ours(n, **options):
    return iqc.certify(iqc.saga(), iqc.FiniteSum(1, KAPPA, n), **options).gap


def script(lmi, setup, n, truth):
    """A table entry outlives a step with probability 1 - 1/n, which bounds rho2 below."""
    rho2 = cvxpy_rho2(lmi(n), setup, max(TOL * truth, 1e-15), 1 - 1 / n)
    return None if rho2 is None else 1 - rho2


def main():
    small, large = 12, 10**9
    truth = {n: ours(n, tol=1e-9) for n in (small, large)}
    as_it_comes = partial(script, full_lmi, AS_IT_COMES, truth=truth[small])
    runs = [
        ("iqc_certify", "reduced", small, ours),
        ("iqc_certify", "reduced", large, ours),
        ("iqc_certify", "full", small, partial(ours, lmi="full")),
        ("cvxpy script as it comes", "full", small, as_it_comes),
    ]
    for n in (small, large):
        set_up = partial(script, reduced_lmi, CVXPY_SET_UP, truth=truth[n])
        runs.append(("cvxpy script set up", "reduced", n, set_up))
    rows = []
    for name, lmi, n, tool in runs:
        gap, seconds = timed(partial(tool, n), REPEATS)
        error = "no rate" if gap is None else f"{gap / truth[n] - 1:+.0e}"
        rows.append([name, lmi, f"{n:g}", f"{1e3 * seconds:.1f} ms", error])
    print_table(["", "LMI", "n", "time", "error"], rows)


if __name__ == "__main__":
    main()
