"""One rate at a time: iqc_certify, AutoLyap and a cvxpy bisection, side by side on one core."""

import random
import statistics
from functools import partial

from common import README_COMMAND, print_table, process, timed

from peers import PEERS, TOL, Momentum, nesterov, triple_momentum

import iqc_certify as iqc

REPEATS = 3  # for every tool; the least time counts, so the first run is the warm-up
AUTOLYAP_PROCESS = """
from autolyap import IterationIndependent, SolverOptions, algorithms, problemclass
method, analysis = algorithms.NesterovConstant(1, 100), IterationIndependent.LinearConvergence
problem = problemclass.InclusionProblem([problemclass.SmoothStronglyConvex(1, 100)])
P, p, T, t = analysis.get_parameters_distance_to_solution(method)
options = SolverOptions(backend="cvxpy", cvxpy_solver="CLARABEL")
assert analysis.bisection_search_rho(
    problem, method, P, T, p, t, S_equals_T=True, s_equals_t=True, remove_C3=True,
    tol=1.4e-7, solver_options=options, verbosity=0,  # six digits of the gap
)["rho"]
"""


def ours(method, tol=TOL):
    algorithm = iqc.momentum(alpha=method.step / method.kappa, beta=method.beta, gamma=method.gamma)
    return iqc.certify(algorithm, iqc.SmoothStronglyConvex(1, method.kappa), tol=tol).rho2


def methods(count=60):
    """Convergent momentum methods with L/m from 3 to 1000, where the peers mostly work."""
    draw = random.Random(2027)
    while count:
        kappa = 10 ** draw.uniform(0.5, 3)
        beta = nesterov(kappa).beta * draw.uniform(0.3, 1.05)
        method = [
            nesterov(kappa),
            triple_momentum(kappa),
            Momentum(kappa, draw.uniform(0.3, 2), beta, 0),
            Momentum(kappa, draw.uniform(0.4, 1.3), beta, beta),
            Momentum(kappa, draw.uniform(0.4, 1.6), beta, beta * draw.uniform(0.1, 1)),
        ][count % 5]
        if ours(method) < 1:
            count -= 1
            yield method


def measure(method):
    """For each tool that finds a rate: its seconds, our seconds and its error in the gap."""
    best = ours(method, tol=1e-9)
    question = method, TOL * (1 - best), method.rho2_on_quadratics()
    runs = {"iqc_certify": timed(partial(ours, method), REPEATS)}
    runs |= {name: timed(partial(peer, *question), REPEATS) for name, peer in PEERS.items()}
    return {
        name: (seconds, runs["iqc_certify"][1], abs(rho2 - best) / (1 - best))
        for name, (rho2, seconds) in runs.items()
        if rho2 is not None
    }


def compare():
    runs, rows = [measure(method) for method in methods()], []
    for name in ("iqc_certify", *PEERS):
        seconds, our_seconds, errors = zip(*(run[name] for run in runs if name in run), strict=True)
        row = [name]
        for average in (statistics.median, statistics.mean):
            ratio = average(seconds) / average(our_seconds)
            row += [f"{1e3 * average(seconds):.1f} ms", f"{ratio:.1f}x"]
        rows.append([*row, f"{max(errors):.0e}", len(runs) - len(errors)])
    print_table(["", "median", "over ours", "mean", "over ours", "worst error", "no rate"], rows)


def ill_conditioned():
    rows = [
        [name, f"{1e3 * seconds:.1f} ms", f"{seconds / our_seconds:.1f}x", f"{error:.0e}"]
        for name, (seconds, our_seconds, error) in measure(nesterov(1e6)).items()
    ]
    print_table(["Nesterov at L/m = 1e6", "time", "over ours", "error"], rows)


def whole_processes():
    commands = {
        "`iqc-certify rate`": README_COMMAND,
        "AutoLyap": ["-Wignore", "-c", AUTOLYAP_PROCESS],
    }
    rows = []
    for name, arguments in commands.items():
        status, seconds, megabytes = process(*arguments, repeats=REPEATS)
        assert status == 0
        rows.append([name, f"{seconds:.2f} s", f"{megabytes:.0f} MB"])
    print_table(["whole process, Nesterov at L/m = 100", "time", "peak memory"], rows)


if __name__ == "__main__":
    compare()
    ill_conditioned()
    whole_processes()
