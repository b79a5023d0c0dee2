"""The gallery against the 96 examples of PEPit 0.5.1, each at the size that PEPit runs it at.

PEPit solves with Clarabel through cvxpy. Our time includes both exact checks. Both are CPU seconds.
Give parts of PEPit's names to run only some: python benchmarks/gallery.py online_learning
"""

import contextlib
import inspect
import io
import sys
import time
import warnings
from collections.abc import Callable
from fractions import Fraction
from importlib import import_module
from math import sqrt
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

from common import print_table

from PEPit import PEP

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from problems.gallery import examples

CLOSE = 1e-4  # relative
ZERO = 1e-7  # what a solver's error leaves of a value that is zero
OUR_NAMES = {"n": "N", "mu": "m", "gamma": "alpha", "theta": "relax", "epsilon": "error", "M": "L"}


class Case:
    """Our example, and PEPit's arguments. Ours takes those that it has a name for, and `ours`."""

    def __init__(self, example: str, ours: Any = (), scale: float = 1, **theirs: Any) -> None:
        self.example, self.theirs = examples()[example], theirs
        self.scale = scale  # PEPit's measure over ours
        taken = inspect.signature(self.example).parameters
        renamed = {OUR_NAMES.get(name, name): value for name, value in theirs.items()}
        self.ours = {name: value for name, value in renamed.items() if name in taken} | dict(ours)
        for name, value in self.ours.items():
            if "Fraction" in str(taken[name].annotation):
                self.ours[name] = Fraction(value).limit_denominator(10**6)


# fmt: off
CASES = {
    "adaptive_methods": {
        "polyak_steps_in_distance_to_optimum": Case("polyak_distance", L=1, mu=0.1, gamma=2 / 1.1),
        "polyak_steps_in_function_value": Case("polyak_value", L=1, mu=0.1, gamma=2 / 1.1),
    },
    "composite_convex_minimization": {
        "accelerated_douglas_rachford_splitting":
            Case("accelerated_douglas_rachford", mu=0.1, L=1, alpha=0.9, n=2),
        "accelerated_proximal_gradient": Case("fista", L=1, mu=0, n=4),
        "accelerated_proximal_gradient_simplified": Case("fista_simple_momentum", L=1, mu=0, n=4),
        "bregman_proximal_point": Case("bregman_proximal_point", gamma=3, n=5),
        "douglas_rachford_splitting": Case("douglas_rachford_value", L=1, alpha=1, theta=1, n=9),
        "douglas_rachford_splitting_contraction":
            Case("douglas_rachford_contraction", mu=0.1, L=1, alpha=3, theta=1, n=2),
        "frank_wolfe": Case("frank_wolfe", L=1, D=1, R=float("inf"), center=None, n=10),
        "improved_interior_algorithm":
            Case("accelerated_mirror_descent", {"weight": 1}, L=1, mu=1, c=1, lam=1, n=5),
        "no_lips_in_bregman_divergence": Case("mirror_descent_move", L=1, gamma=1, n=10),
        "no_lips_in_function_value": Case("mirror_descent_value", L=1, gamma=0.5, n=3),
        "proximal_gradient": Case("proximal_gradient", L=1, mu=0.1, gamma=1, n=2),
        "proximal_gradient_quadratics": Case("proximal_least_squares", L=1, mu=0.1, gamma=1, n=2),
        "three_operator_splitting": Case(
            "davis_yin_functions", {"m": 0.1, "L": 10, "L_h": 1},
            mu1=0.1, L1=10, L3=1, alpha=1, theta=1, n=4,
        ),
    },
    "continuous_time_models": {
        "accelerated_gradient_flow_convex": Case("accelerated_flow", t=3.4),
        "accelerated_gradient_flow_strongly_convex":
            Case("damped_oscillator", {"omega": sqrt(0.1)}, mu=0.1, psd=True),
        "gradient_flow_convex": Case("gradient_flow", t=2.5),
        "gradient_flow_strongly_convex": Case("gradient_flow_strongly_convex", mu=0.1),
    },
    "fixed_point_problems": {
        "halpern_iteration": Case("halpern", n=25),
        "inconsistent_halpern_iteration": Case("halpern_without_fixed_point", n=25),
        "krasnoselskii_mann_constant_step_sizes":
            Case("krasnoselskii_mann", scale=1 / 4, n=3, gamma=0.75),
        "krasnoselskii_mann_increasing_step_sizes":
            Case("krasnoselskii_mann_growing", scale=1 / 4, n=3),
        "optimal_contractive_halpern_iteration":
            Case("halpern_contraction", {"L": Fraction(10, 11)}, n=10, gamma=1.1),
    },
    "inexact_proximal_methods": {
        "accelerated_inexact_forward_backward":
            Case("inexact_forward_backward", {"error": 0.45}, L=1.3, zeta=0.45, n=11),
        "partially_inexact_douglas_rachford_splitting": Case(
            "inexact_douglas_rachford", {"error": 0.2}, mu=0.1, L=5, n=5, gamma=1.4, sigma=0.2
        ),
        "relatively_inexact_proximal_point_algorithm":
            Case("inexact_proximal_point", {"error": 0.65}, n=8, gamma=10, sigma=0.65),
    },
    "low_dimensional_worst_cases_scenarios": {
        "alternate_projections": Case("alternating_projections", n=10),
        "averaged_projections": Case("averaged_projections", n=10),
        "dykstra": Case("dykstra", n=10),
        "frank_wolfe": Case("frank_wolfe", L=1, D=1, n=10),
        "gradient_descent": Case("nonconvex_gradient", L=1, gamma=1, n=5),
        "halpern_iteration": Case("halpern", n=10),
        "inexact_gradient": Case("inexact_gradient", L=1, mu=0.1, epsilon=0.1, n=6),
        "optimized_gradient": Case("optimized_gradient", L=3, n=4),
        "proximal_point": Case("resolvent_iteration", alpha=2.2, n=11),
    },
    "monotone_inclusions_variational_inequalities": {
        "accelerated_proximal_point": Case("accelerated_resolvent", alpha=2, n=10),
        "douglas_rachford_splitting":
            Case("douglas_rachford_lipschitz", L=1, mu=0.1, alpha=1.3, theta=0.9),
        "douglas_rachford_splitting_2": Case(
            "douglas_rachford_cocoercive", {"L": Fraction(5, 6)},
            beta=1.2, mu=0.1, alpha=0.3, theta=1.5,
        ),
        "optimal_strongly_monotone_proximal_point":
            Case("optimal_strongly_monotone", n=10, mu=0.05),
        "optimistic_gradient": Case("optimistic_gradient", n=5, gamma=0.25, L=1),
        "optimistic_gradient_refined": Case("optimistic_with_triples", n=1, gamma=0.25, L=1),
        "optimistic_gradient_refined_cocoercive":
            Case("optimistic_cocoercive", {"L": 4}, n=1, gamma=0.25, beta=0.25),
        "past_extragradient": Case("past_extragradient", n=5, gamma=0.25, L=1),
        "proximal_point": Case("resolvent_iteration", alpha=2, n=10),
        "three_operator_splitting":
            Case("davis_yin_operators", {"L_A": 1}, L=1, mu=0.1, beta=1, alpha=0.9, theta=1.3),
    },
    "nonconvex_optimization": {
        "difference_of_convex_algorithm": Case(
            "difference_of_convex", {"m_f": 0.15, "L_f": 2, "m_g": 0.1, "L_g": 5},
            mu1=0.15, mu2=0.1, L1=2, L2=5, n=5, alpha=0,
        ),
        "gradient_descent": Case("nonconvex_gradient", L=1, gamma=1, n=5),
        "gradient_descent_quadratic_lojasiewicz_expensive":
            Case("lojasiewicz_all_joined", L=1, mu=0.2, gamma=1, n=1),
        "gradient_descent_quadratic_lojasiewicz_intermediate":
            Case("lojasiewicz_joined", {"s": 2 / 11}, L=1, mu=0.2, gamma=1, n=1, alpha=2 / 11),
        "gradient_descent_quadratic_lojasiewicz_naive":
            Case("lojasiewicz", L=1, mu=0.2, gamma=1, n=1),
        "no_lips_1": Case("nonconvex_mirror_move_reversed", L=1, gamma=0.5, n=5),
        "no_lips_2": Case("nonconvex_mirror_move", L=1, gamma=1, n=3),
    },
    "online_learning": {
        "online_follow_leader": Case("follow_the_leader", M=1, D=0.5, n=2),
        "online_follow_regularized_leader": Case("follow_the_regularized_leader", M=1, D=0.5, n=2),
        "online_frank_wolfe": Case("online_frank_wolfe", M=1, D=0.5, n=2),
        "online_gradient_descent": Case("online_gradient", M=1, D=0.5, n=2),
    },
    "potential_functions": {
        "accelerated_gradient_method":
            Case("fast_gradient_potential", {"t": (1 + sqrt(401)) / 2}, L=1, gamma=1, lam=10),
        "gradient_descent_lyapunov_1": Case("gradient_potential", {"k": 10}, L=1, gamma=1, n=10),
        "gradient_descent_lyapunov_2":
            Case("gradient_potential_sharper", {"k": 10}, L=1, gamma=1, n=10),
    },
    "stochastic_and_randomized_convex_minimization": {
        "point_saga": Case("point_saga", {"n": 10}, L=1, mu=0.01, n=10),
        "randomized_coordinate_descent_smooth_convex":
            Case("random_coordinates", {"n": 2, "k": 3}, L=1, gamma=1, d=2, t=4),
        "randomized_coordinate_descent_smooth_strongly_convex":
            Case("random_coordinates_strongly_convex", {"n": 2}, L=1, mu=0.1, gamma=2 / 1.1, d=2),
        "saga": Case("saga", {"n": 5}, L=1, mu=0.1, n=5),
        "sgd": Case("sgd", {"n": 5, "sigma": 1}, L=1, mu=0.1, gamma=0.7, v=1, R=2, n=5),
        "sgd_overparametrized": Case("sgd_interpolating", {"n": 5}, L=1, mu=0.1, gamma=2.3, n=5),
    },
    "tutorials": {
        "gradient_descent_contraction": Case("gradient_contraction", L=1, mu=0.1, gamma=1, n=1),
    },
    "unconstrained_convex_minimization": {
        "accelerated_gradient_convex": Case("fast_gradient_classical", mu=0, L=1, n=1),
        "accelerated_gradient_convex_simplified": Case("fast_gradient", mu=0, L=1, n=1),
        "accelerated_gradient_strongly_convex": Case("constant_momentum", mu=0.1, L=1, n=2),
        "accelerated_proximal_point": Case(
            "accelerated_proximal_point", {"weight": 5, "steps": [1 / 1.1, 2 / 1.1, 3 / 1.1]},
            A0=5, gammas=[1 / 1.1, 2 / 1.1, 3 / 1.1], n=3,
        ),
        "conjugate_gradient": Case("conjugate_gradient", L=1, n=2),
        "conjugate_gradient_qg_convex": Case("growth_conjugate_gradient", L=1, n=12),
        "cyclic_coordinate_descent": Case("cyclic_coordinates", L=[1, 2, 10], n=9),
        "epsilon_subgradient_method":
            Case("epsilon_subgradient", {"epsilon": 0.1}, M=2, n=6, gamma=7**-0.5, eps=0.1, R=1),
        "gradient_descent": Case("gradient_descent", L=3, gamma=1 / 3, n=4),
        "gradient_descent_lc": Case(
            "gradient_through_a_map", {"m": 0.3, "L": 3},
            mug=0.3, Lg=3, typeM="gen", muM=0.1, LM=1, gamma=1 / 3, n=3,
        ),
        "gradient_descent_qg_convex": Case("growth_constant_steps", L=1, gamma=0.2, n=4),
        "gradient_descent_qg_convex_decreasing": Case("growth_decreasing_steps", L=1, n=6),
        "gradient_descent_quadratics":
            Case("gradient_on_quadratics", mu=0.3, L=3, gamma=1 / 3, n=4),
        "gradient_descent_silver_stepsize_convex": Case("silver_steps", L=10, n=7),
        "gradient_descent_silver_stepsize_strongly_convex":
            Case("silver_steps_strongly_convex", {"doublings": 3}, L=3.2, mu=0.1, n=8),
        "gradient_exact_line_search": Case("exact_line_search", L=1, mu=0.1, n=2),
        "heavy_ball_momentum":
            Case("heavy_ball", mu=0.1, L=1, alpha=0.5, beta=sqrt(0.95 * 0.5), n=2),
        "heavy_ball_momentum_qg_convex": Case("growth_heavy_ball", L=1, n=5),
        "inexact_accelerated_gradient": Case("inexact_fast_gradient", L=1, epsilon=0.1, n=5),
        "inexact_gradient_descent": Case("inexact_gradient", L=1, mu=0.1, epsilon=0.1, n=2),
        "inexact_gradient_exact_line_search":
            Case("inexact_direction", L=1, mu=0.1, epsilon=0.1, n=2),
        "information_theoretic_exact_method": Case("information_theoretic", mu=0.001, L=1, n=15),
        "optimized_gradient": Case("optimized_gradient", L=3, n=4),
        "optimized_gradient_for_gradient": Case("optimized_for_the_gradient", L=3, n=4),
        "proximal_point": Case("proximal_point", gamma=3, n=4),
        "robust_momentum": Case(
            "robust_momentum_potential", {"rho": 0.2 * 0.9 + 0.8 * (1 - sqrt(0.1))},
            mu=0.1, L=1, lam=0.2,
        ),
        "subgradient_method": Case("subgradient", M=2, n=6, gamma=1 / (2 * sqrt(7))),
        "subgradient_method_rsi_eb": Case("secant_and_error_bound", mu=0.1, L=1, gamma=0.1, n=4),
        "triple_momentum": Case("triple_momentum", mu=0.1, L=1, n=4),
    },
}
# fmt: on


def cpu_timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def pepit_example(name: str) -> Callable[..., Any]:
    module = import_module(f"PEPit.examples.{name.replace('/', '.')}")
    return next(value for key, value in vars(module).items() if key.startswith("wc_"))


def pepit_value(example: Callable[..., Any], arguments: dict[str, Any]) -> float | None:
    """Some examples pass no solver on, so it is set here. Some go on to seek a worst case of low
    rank, which is left out: it takes further solves, and gives no better value."""
    solve = PEP.solve

    def with_clarabel(problem: PEP, **_: Any) -> Any:
        return solve(problem, wrapper="cvxpy", solver="CLARABEL", verbose=0)

    quiet = contextlib.redirect_stdout(io.StringIO())
    with patch.object(PEP, "solve", with_clarabel), quiet, warnings.catch_warnings(action="ignore"):
        try:
            return example(**arguments, verbose=-1)[0]
        except Exception:  # a solver's failure reaches us as any kind of error
            return None


class Comparison(NamedTuple):
    name: str
    theirs: float | None
    bound: float | None
    lower: float | None
    their_time: float
    our_time: float

    @classmethod
    def of(cls, name: str, case: Case) -> "Comparison":
        peer = pepit_example(name)
        theirs, their_time = cpu_timed(lambda: pepit_value(peer, case.theirs))
        (result, _), our_time = cpu_timed(lambda: case.example(**case.ours))
        bound, lower = (end and end * case.scale for end in (result.bound, result.bound_lower))
        return cls(name, theirs, bound, lower, their_time, our_time)

    @property
    def difference(self) -> float | None:
        """Relative to our bound; or absolute, if that is zero."""
        if self.bound is None or self.theirs is None:
            return None
        return (self.theirs - self.bound) / (abs(self.bound) or 1)

    @property
    def agrees(self) -> bool:
        return self.difference is not None and abs(self.difference) <= (
            CLOSE if self.bound else ZERO
        )

    @property
    def is_enclosed(self) -> bool:
        if self.bound is None or self.lower is None:
            return False
        return self.bound - self.lower <= CLOSE * abs(self.bound)

    def row(self) -> list[str]:
        values = (self.theirs, self.bound, self.lower, self.difference, *self[-2:])
        formats = (".7g", ".7g", ".7g", "+.0e", ".2f", ".2f")
        shown = ("-" if v is None else format(v, f) for v, f in zip(values, formats, strict=True))
        return [self.name, *shown]


def main(wanted: list[str]) -> None:
    cases = {f"{folder}/{name}": case for folder in CASES for name, case in CASES[folder].items()}
    Comparison.of(*next(iter(cases.items())))  # so that neither side is timed while it imports
    found = [
        Comparison.of(name, case)
        for name, case in cases.items()
        if not wanted or any(part in name for part in wanted)
    ]
    if not found:
        sys.exit("no example has such a name")
    header = ["example", "PEPit", "bound", "checked example", "PEPit off by", "PEPit, s", "ours, s"]
    print_table(header, [one.row() for one in found])
    summary = {
        "stated": len(found),
        "with an exact bound": sum(one.bound is not None for one in found),
        f"within {CLOSE:.0e} of PEPit": sum(one.agrees for one in found),
        "with a checked example": sum(one.lower is not None for one in found),
        f"with one within {CLOSE:.0e} of the bound": sum(one.is_enclosed for one in found),
        "on which PEPit fails": sum(one.theirs is None for one in found),
        "PEPit's time over ours, median": f"{median(c.their_time / c.our_time for c in found):.1f}",
    }
    print_table(["examples", "count"], list(summary.items()))
    print("Not within that of PEPit:", ", ".join(c.name for c in found if not c.agrees) or "none")


if __name__ == "__main__":
    main(sys.argv[1:])
