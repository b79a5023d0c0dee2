"""Bounds after N steps, against PEPit with Clarabel on one core.

Our times include posing, the exact check of the proof and that of the example. Both tools are warm,
and L = R = 1, where PEPit is at its most accurate.
"""

import argparse
import math
import statistics
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from common import print_table, process, timed

from PEPit import PEP
from PEPit.functions import ConvexFunction, SmoothConvexFunction, SmoothStronglyConvexFunction
from PEPit.operators import LipschitzOperator
from PEPit.primitive_steps import proximal_step

import iqc_certify as iqc

Steps = Callable[[Any, Any, int], Any]  # from the oracle, x0 and N to the output
Q = 0.1


def momentum(alpha: float, beta: float = 0, gamma: float = 0, ahead: float = 0) -> Steps:
    def steps(f, x, count):
        before = x
        for _ in range(count):
            move = x - before
            before, x = x, x + beta * move - alpha * f.gradient(x + gamma * move if gamma else x)
        return x + ahead * (x - before) if ahead else x

    return steps


def fast_gradient(f, x, count):
    y = x
    for k in range(count):
        before, x = x, y - f.gradient(y)
        y = x + k / (k + 3) * (x - before)
    return x


def optimized_gradient(f, x, count):
    y, t = x, 1.0
    for k in range(count):
        before, y = y, x - f.gradient(x)
        t_next = (1 + math.sqrt(1 + (8 if k == count - 1 else 4) * t * t)) / 2
        x, t = y + (t - 1) / t_next * (y - before) + t / t_next * (y - x), t_next
    return x


def item(f, z, count):
    x, A = z, 0.0
    for _ in range(count):
        A_next = ((1 + Q) * A + 2 + 2 * math.sqrt((1 + A) * (1 + Q * A))) / (1 - Q) ** 2
        y = z + A / ((1 - Q) * A_next) * (x - z)
        gamma, u = ((1 - Q) ** 2 * A_next - (1 + Q) * A) / (2 * (1 + Q + Q * A)), f.gradient(y)
        x, z, A = y - u, z + gamma * (Q * (y - z) - u), A_next
    return z


def proximal_point(f, x, count):
    for _ in range(count):
        x = proximal_step(x, f, 1)[0]
    return x


def halpern(T, x, count):
    anchor = x
    for k in range(count):
        x = anchor / (k + 2) + (k + 1) / (k + 2) * T.gradient(x)
    return x


def silver(f, x, count):
    for k in range(1, count + 1):
        x = x - (1 + (1 + math.sqrt(2)) ** ((k & -k).bit_length() - 2)) * f.gradient(x)
    return x


class Case(NamedTuple):
    method: Any
    steps: Steps
    m: float | None = 0  # None: f need not be smooth
    measure: str = "value"
    output: str | None = None

    def ours(self, count: int, **options: Any) -> iqc.BoundResult:
        classes = [iqc.Convex() if self.m is None else iqc.SmoothStronglyConvex(self.m, 1)]
        classes = [] if self.measure == "residual" else classes
        asked = {"steps": count, "measure": self.measure, "output": self.output}
        return iqc.bound(self.method, *classes, **asked, **options)

    def pepit(self, count: int) -> float | None:
        problem = PEP()
        if self.measure == "residual":
            f = problem.declare_function(LipschitzOperator, L=1)
        elif self.m is None:
            f = problem.declare_function(ConvexFunction)
        elif self.m == 0:
            f = problem.declare_function(SmoothConvexFunction, L=1)
        else:
            f = problem.declare_function(SmoothStronglyConvexFunction, mu=self.m, L=1)
        star = f.fixed_point()[0] if self.measure == "residual" else f.stationary_point()
        start = problem.set_initial_point()
        problem.set_initial_condition((start - star) ** 2 <= 1)
        x = self.steps(f, start, count)
        if self.measure == "value":
            problem.set_performance_metric(f(x) - f(star))
        else:
            problem.set_performance_metric(
                (x - (f.gradient(x) if self.measure == "residual" else star)) ** 2
            )
        with warnings.catch_warnings(action="ignore"):
            try:
                return problem.solve(wrapper="cvxpy", solver="CLARABEL", max_threads=1, verbose=0)
            except Exception:  # the solver gave up
                return None


_R = 1 - math.sqrt(Q)
_TRIPLE = momentum(1 + _R, _R**2 / (2 - _R), _R**2 / ((1 + _R) * (2 - _R)), _R**2 / (1 - _R**2))
CLOSED_FORMS = {
    "gradient": Case(iqc.gradient, momentum(1)),
    "gradient, step 1.5": Case(iqc.gradient(alpha=1.5), momentum(1.5)),
    "optimized gradient": Case(iqc.optimized_gradient, optimized_gradient),
    "fast gradient": Case(iqc.fast_gradient, fast_gradient),
    "proximal point": Case(iqc.proximal_point, proximal_point, None),
    "Halpern": Case(iqc.halpern, halpern, measure="residual"),
    "gradient, m = 0.1": Case(iqc.gradient, momentum(1), Q),
    "gradient, 2/(m + L)": Case(
        iqc.gradient(alpha="2/(m + L)"), momentum(2 / (1 + Q)), Q, "distance"
    ),
    "ITEM": Case(iqc.item, item, Q, "distance"),
    "triple momentum": Case(
        iqc.triple_momentum, _TRIPLE, Q, output="x + r^2/(1 - r^2)*(x - x_prev)"
    ),
}
DISTANT = {
    "gradient, step 1.9": (Case(iqc.gradient(alpha=1.9), momentum(1.9)), (20, 50)),
    "silver": (Case(iqc.silver, silver), (15, 31)),
    "heavy ball": (Case(iqc.heavy_ball(alpha=1, beta=0.5), momentum(1, 0.5), 0.01), (20, 35)),
    "Nesterov": (Case(iqc.nesterov, momentum(1, 9 / 11, 9 / 11), 0.01), (20, 50)),
}


class Race(NamedTuple):
    ours: float  # seconds
    theirs: float
    width: float
    error: float | None  # PEPit's, relative to our bound

    @classmethod
    def of(cls, case: Case, count: int, **options: Any) -> "Race":
        repeats = 3 if count <= 20 else 1
        result, ours = timed(partial(case.ours, count, **options), repeats)
        value, theirs = timed(partial(case.pepit, count), repeats)
        return cls(ours, theirs, result.width, value and value / result.bound - 1)

    def cells(self) -> list[str]:
        error = "fails" if self.error is None else f"{self.error:+.0e}"
        return [
            f"{1e3 * self.ours:.0f} ms",
            f"{self.theirs / self.ours:.1f}x",
            f"{self.width:.0e}",
            error,
        ]


def closed_forms(counts: list[int]) -> None:
    races = {
        name: [Race.of(case, count) for count in counts] for name, case in CLOSED_FORMS.items()
    }
    rows = [[name, *(cell for race in own for cell in race.cells())] for name, own in races.items()]
    medians = (
        statistics.median(r.theirs / r.ours for r in column)
        for column in zip(*races.values(), strict=True)
    )
    rows.append(["median", *(cell for ratio in medians for cell in ("", f"{ratio:.1f}x", "", ""))])
    header = [
        cell for n in counts for cell in (f"N = {n}", "PEPit over ours", "bracket", "its error")
    ]
    print_table(["", *header], rows)


def distant_pairs() -> None:
    rows = [
        [name, count, *Race.of(case, count, tight=True).cells()]
        for name, (case, counts) in DISTANT.items()
        for count in counts
    ]
    print_table(["with `--tight`", "N", "time", "PEPit over ours", "bracket", "its error"], rows)


def long_runs() -> None:
    rows = []
    for name in ("gradient", "fast-gradient", "optimized-gradient", "fista"):
        command = ["-m", "iqc_certify", "bound", name, "--L", "1", "--steps", "1000"]
        status, seconds, peak = process(*command)
        rows.append(
            [f"`bound {name} --L 1 --steps 1000`", status, f"{seconds:.1f} s", f"{peak:.0f} MB"]
        )
    _, seconds = timed(partial(CLOSED_FORMS["gradient"].pepit, 40))
    rows.append(["PEPit, gradient, N = 40, without its imports", "", f"{seconds:.1f} s", ""])
    print_table(["", "exit status", "time", "peak memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["5", "20", "50", "distant", "long"])
    parts = parser.parse_args().parts
    Race.of(CLOSED_FORMS["gradient"], 2)
    if counts := [int(part) for part in parts if part.isdigit()]:
        closed_forms(counts)
    if "distant" in parts:
        distant_pairs()
    if "long" in parts:
        long_runs()


if __name__ == "__main__":
    main()
