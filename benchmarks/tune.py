"""Tuning the momentum family from gradient descent: `iqc.tune`, and Nelder-Mead around a peer."""

import math
import time
from contextlib import suppress
from functools import partial

from common import print_table, timed

import numpy as np
from peers import PEERS, TOL, Momentum, nesterov
from scipy.optimize import minimize

import iqc_certify as iqc

KAPPAS = (10, 1000)
SECONDS = 4  # a peer's time limit, for the script to end within 40 s
NEAR = 1e-3  # the excess at which a peer is stopped, and counts as done


class Stop(Exception):
    """The peer is near the optimum, or out of time."""


def excess(rho, kappa):
    """How far a rate is from the best possible, 1 - sqrt(m/L), relative to sqrt(m/L)."""
    return 1 - (1 - rho) * math.sqrt(kappa)


def nelder_mead(peer, kappa):
    """The best rho. It gets scaled coordinates and restarts, and skips unstable quadratics."""
    deadline, best_rho, best_x = time.perf_counter() + SECONDS, math.inf, np.array([1.0, 0, 0])

    def cost(x):
        nonlocal best_rho, best_x
        method = Momentum(kappa, *x)
        lower = method.rho2_on_quadratics()
        rho2 = peer(method, TOL * (1 - lower), lower) if lower < 1 else None
        rho = 1 + math.sqrt(lower) if rho2 is None else math.sqrt(rho2)
        if rho < best_rho:
            best_rho, best_x = rho, x.copy()
        if excess(best_rho, kappa) <= NEAR or time.perf_counter() > deadline:
            raise Stop
        return rho

    with suppress(Stop):
        while True:
            corners = np.vstack([best_x, best_x + 0.1 * np.eye(3)])
            options = {"initial_simplex": corners, "xatol": 1e-3, "fatol": 1e-5 / math.sqrt(kappa)}
            minimize(cost, best_x, method="Nelder-Mead", options=options)
    return best_rho


def ours(kappa):
    return iqc.tune(iqc.momentum, iqc.SmoothStronglyConvex(1, kappa)).rho


def main():
    iqc.tune(iqc.gradient, iqc.SmoothStronglyConvex(1, 10))  # every tool is warm, and runs once
    tools = {"iqc_certify": ours}
    for name, peer in PEERS.items():
        peer(nesterov(10), TOL, 0)
        tools[name] = partial(nelder_mead, peer)
    rows = []
    for name, tool in tools.items():
        row = [name]
        for kappa in KAPPAS:
            rho, seconds = timed(partial(tool, kappa))
            row += [f"{seconds:.1f} s", f"{excess(rho, kappa):.0e}" if rho < 1 else "no rate"]
        rows.append(row)
    print_table(["", *(part for kappa in KAPPAS for part in (f"L/m = {kappa}", "excess"))], rows)


if __name__ == "__main__":
    main()
