"""The relative error in the gap 1 - rho^2 as L/m grows from 100 to 1e12, for us and the peers.

Every tool is asked for six digits of the gap. No one setting suits every L/m, so a peer that is
set up gets the best of several, chosen with hindsight.
A negative error is a weaker bound. A positive error, against a closed form, is a false claim.
"""

from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import product

from common import print_table

from peers import (
    AS_IT_COMES,
    AUTOLYAP_SET_UP,
    CVXPY_SET_UP,
    TOL,
    Momentum,
    Setup,
    autolyap_momentum,
    cvxpy_momentum,
    nesterov,
    triple_momentum,
    unless_failed,
)
from PEPit import PEP
from PEPit.functions import SmoothStronglyConvexFunction

import iqc_certify as iqc

KAPPAS = [10**power for power in (2, 4, 6, 8, 10, 12)]
CLARABEL = [  # each is the best at some L/m
    {},
    {"equilibrate_enable": False},
    {"static_regularization_enable": False},
    {"static_regularization_constant": 1e-7},
]
FINEST = 1e-15  # the least tolerance on rho2 at which a bisection in floats ends


def gradient(kappa):
    return Momentum(kappa, 2 * kappa / (1 + kappa), 0, 0)


def pepit_gap(method, m=1, shift=0, weight=1, strict=False, **solver):
    """Gradient descent's gap, from the worst squared distance after one step from distance 1.

    The solver maximizes that distance less `shift`, times `weight`.
    """
    problem, L = PEP(), m * method.kappa
    f = problem.declare_function(SmoothStronglyConvexFunction, mu=m, L=L)
    solution, x = f.stationary_point(), problem.set_initial_point()
    before, after = (x - solution) ** 2, (x - method.step / L * f.gradient(x) - solution) ** 2
    problem.set_initial_condition(before <= 1)
    problem.set_performance_metric(weight * (after - shift))
    with redirect_stdout(None):  # it prints warnings whatever its verbosity
        value = unless_failed(partial(problem.solve, verbose=0, **solver))
    if value is None or (strict and problem.wrapper.prob.status != "optimal"):
        return None
    gap = 1 - shift - value / weight
    return gap if gap > 0 else None


def pepit_gaps(method):
    """Set up: Clarabel, at L = 1, mL = 1 or m = 1, on the change in the distance, scaled or not."""
    kappa = method.kappa
    for m, weight, options in product((1 / kappa, kappa**-0.5, 1), (1, kappa), CLARABEL):
        yield pepit_gap(method, m, 1, weight, strict=True, solver="CLARABEL", **options)


def variants(setup):
    for strict, weight, options in product((True, False), (1, 1e-2), CLARABEL):
        yield replace(setup, strict=strict, weight=weight, clarabel=setup.clarabel | options)


def gaps(peer, setups, method, truth):
    """The gap that the peer finds under each setup, or None."""
    for setup in setups:
        rho2 = peer(setup, method, max(TOL * truth, FINEST), method.rho2_on_quadratics())
        yield None if rho2 is None else 1 - rho2


def least_error(found, truth):
    errors = [gap / truth - 1 for gap in found if gap is not None]
    return f"{min(errors, key=abs):+.0e}" if errors else "no rate"


def row(name, method, ours, truth):
    columns = [
        [ours],
        gaps(autolyap_momentum, [AS_IT_COMES], method, truth),
        gaps(autolyap_momentum, variants(AUTOLYAP_SET_UP), method, truth),
        gaps(cvxpy_momentum, [AS_IT_COMES], method, truth),
        gaps(cvxpy_momentum, variants(CVXPY_SET_UP), method, truth),
    ]
    return [name, f"{method.kappa:.0e}", *(least_error(found, truth) for found in columns)]


def false_claims(cases):
    """Count them as the two settings that bear on them are turned on, without a lower bound."""
    setups = {
        "as it comes": AS_IT_COMES,
        "inaccurate solves refused": Setup(strict=True),
        "scaled": Setup(scaled=True),
        "both": Setup(scaled=True, strict=True),
    }
    rows = []
    for name, peer in (("AutoLyap", autolyap_momentum), ("cvxpy script", cvxpy_momentum)):
        cells = []
        for setup in setups.values():
            found = [(*gaps(peer, [setup], method, truth), truth) for method, truth in cases]
            errors = [gap / truth - 1 for gap, truth in found if gap is not None]
            cells.append(f"{sum(error > TOL for error in errors)} of {len(errors)}")
        rows.append([name, *cells])
    print_table(["false claims, of the rates found", *setups], rows)


def main():
    families = {  # our algorithm, the peers', and the true gap where it has a closed form
        "gradient": (iqc.gradient(alpha="2/(m+L)"), gradient, lambda k: 4 * k / (1 + k) ** 2),
        "triple momentum": (iqc.triple_momentum, triple_momentum, lambda k: 2 * k**-0.5 - 1 / k),
        "Nesterov": (iqc.nesterov, nesterov, None),
    }
    rows, pepit_rows, known = [], [], []
    for (name, (algorithm, tuning, closed_form)), kappa in product(families.items(), KAPPAS):
        method, f = tuning(kappa), iqc.SmoothStronglyConvex(1, kappa)
        if closed_form:
            truth = closed_form(kappa)
            known.append((method, truth))
        else:
            truth = iqc.certify(algorithm, f, tol=1e-9).gap
        rows.append(row(name, method, iqc.certify(algorithm, f).gap, truth))
        if tuning is gradient:
            columns = [pepit_gap(method)], pepit_gaps(method)
            pepit_rows.append([least_error(found, truth) for found in columns])
    peers = ["AutoLyap as it comes", "set up", "cvxpy script as it comes", "set up"]
    print_table(["method", "L/m", "iqc_certify", *peers], rows)
    as_it_comes, set_up = zip(*pepit_rows, strict=True)
    print_table(
        ["PEPit, one gradient step, L/m", *(f"{kappa:.0e}" for kappa in KAPPAS)],
        [["as it comes", *as_it_comes], ["set up", *set_up]],
    )
    false_claims(known)


if __name__ == "__main__":
    main()
