"""Time per point of a sweep, beside loops over the peers: on one core, and two through joblib."""

import random
from functools import partial

from common import print_table, timed

from joblib import Parallel, delayed
from peers import PEERS, TOL, Momentum, nesterov

import iqc_certify as iqc

REPEATS = 3  # for every tool; the least time counts, so the first run is the warm-up
CURVE = {"m": 1, "L": "5:500:400:log"}
MAP = {"m": 1, "L": 10, "alpha": "0.004:0.4:40", "beta": "0:0.99:40"}


def loop_seconds(peer, questions):
    return timed(lambda: [peer(*question) for question in questions], REPEATS)[1]


def peer_seconds(peer, questions, jobs):
    """Per point. Each worker times itself on the same points: in so short a loop, joblib's own
    costs would count unfairly against the peer."""
    seconds = Parallel(jobs)(delayed(loop_seconds)(peer, questions) for _ in range(jobs))
    return max(seconds) / (jobs * len(questions))


def column(name, inputs, method_at, jobs, sample):
    """Each tool's time per point, and that over ours. To be quick, a peer gets a sample."""
    result, seconds = timed(partial(iqc.sweep, name, jobs=jobs, **inputs), REPEATS)
    ours, asked, told = seconds / len(result), [], []
    for point in random.Random(0).sample(result.rows, sample):
        method, converges = method_at(point), point["status"] == "converges"
        tol, lower = TOL * (point["gap"] if converges else 1), method.rho2_on_quadratics()
        asked.append((method, tol, lower))
        told.append((method, tol, point["rho2"] if converges else 1.0))
    times = {}
    for tool, peer in PEERS.items():
        times[tool] = peer_seconds(peer, asked, jobs)
        if tool.endswith("set up"):
            times[f"{tool}, told the answer"] = peer_seconds(peer, told, jobs)
    cells = {tool: f"{1e3 * time:.1f} ms, {time / ours:.1f}x" for tool, time in times.items()}
    return {"iqc_certify": f"{1e3 * ours:.2f} ms", **cells}


def on_curve(point):
    return nesterov(point["L"])


def on_map(point):
    return Momentum(MAP["L"], MAP["L"] * point["alpha"], point["beta"], 0)


if __name__ == "__main__":
    columns = {
        "Nesterov, one core": column("nesterov", CURVE, on_curve, jobs=1, sample=16),
        "Nesterov, two cores": column("nesterov", CURVE, on_curve, jobs=2, sample=16),
        "heavy ball, two cores": column("heavy-ball", MAP, on_map, jobs=2, sample=64),
    }
    tools = columns["Nesterov, one core"]
    rows = [[tool, *(cells[tool] for cells in columns.values())] for tool in tools]
    print_table(["time per point, and over ours", *columns], rows)
