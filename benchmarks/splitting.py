"""Every linear-rate method of AutoLyap's, in both tools, on one core.

Set up, AutoLyap gets our lower bound for nothing, and the best of four settings with hindsight.
It is also timed with those settings and no lower bound, which it cannot find by itself.
Where its rate is the lower, a witness or a longer history says which tool is right.
With --cases, each case is printed too.
"""

import statistics
import sys
from collections import Counter
from dataclasses import replace
from functools import partial

from common import print_table, timed

import numpy as np
from autolyap import algorithms as their
from autolyap import problemclass as classes
from peers import AS_IT_COMES, AUTOLYAP_SET_UP, TOL, System, autolyap_rho2

import iqc_certify as iqc

REPEATS = 2  # for both tools, after a call that is not timed
SAME = 1e-3  # of the gap: about AutoLyap's worst error in rate.py, once it is set up
SAME_RATE, HIGHER, NO_RATE = "the same rate", "a weaker rate", "no rate"
WAYS = ("as it comes", "set up, with no lower bound", "set up")
GOAL = 5  # times faster, in every case
FALSE, LOWER = "a rate that a witness refutes", "a better rate"
# Where the first setting gives a weaker rate or none, this one mostly gives ours.
LENIENT = replace(
    AUTOLYAP_SET_UP, strict=False, clarabel=AUTOLYAP_SET_UP.clarabel | {"equilibrate_enable": False}
)


def cases(kappa, scale):
    """(name, our arguments, AutoLyap's algorithm, AutoLyap's classes), with L = 1.

    In AutoLyap's classes, every oracle is multiplied by `scale`.
    """
    m = 1 / kappa
    root = kappa**0.5
    beta = (root - 1) / (root + 1)
    f, f_ = iqc.SmoothStronglyConvex(m, 1), classes.SmoothStronglyConvex(scale * m, scale)
    F = iqc.StronglyMonotone(m) & iqc.Lipschitz(1)
    F_ = [classes.StronglyMonotone(scale * m), classes.LipschitzOperator(scale)]
    convex, monotone = classes.Convex(), classes.MaximallyMonotone()
    strong, strong_ = iqc.StronglyMonotone(m), classes.StronglyMonotone(scale * m)
    yield "gradient", (iqc.gradient(alpha=1), f), their.GradientMethod(1), [f_]
    yield "heavy ball", (iqc.heavy_ball(alpha=1, beta=0.4), f), their.HeavyBallMethod(1, 0.4), [f_]
    yield "Nesterov", (iqc.nesterov, f), their.NesterovConstant(m, 1), [f_]
    yield (
        "Nesterov, other momentum",
        (iqc.nesterov(alpha=0.8, beta=0.8 * beta), f),
        their.GradientNesterovMomentum(0.8, 0.8 * beta),
        [f_],
    )
    yield "triple momentum", (iqc.triple_momentum, f), their.TripleMomentum(m, 1), [f_]
    yield (
        "proximal point",
        (iqc.proximal_point(alpha=2), iqc.StronglyConvex(m)),
        their.ProximalPoint(2),
        [classes.StronglyConvex(scale * m)],
    )
    yield "forward step", (iqc.forward_step(alpha=m), F), their.ForwardMethod(m), [F_]
    yield "extragradient", (iqc.extragradient(alpha=0.5), F), their.Extragradient(0.5, 0.5), [F_]
    yield (
        "projected extragradient",
        (iqc.proximal_extragradient(alpha=0.5), F, iqc.Indicator()),
        their.Extragradient(0.5, 0.5, type="constrained"),
        [F_, classes.IndicatorFunctionOfClosedConvexSet()],
    )
    yield (
        "forward-backward-forward",
        (iqc.forward_backward_forward(alpha=0.5), F),
        their.TsengFBF(0.5, 1),
        [F_, monotone],
    )
    yield (
        "forward-reflected-backward",
        (iqc.forward_reflected_backward(alpha=0.4), F),
        their.MalitskyTamFRB(0.4),
        [F_, monotone],
    )
    yield (
        "forward-reflected-backward, G strong",
        (iqc.forward_reflected_backward(alpha=0.4), iqc.Monotone() & iqc.Lipschitz(1), strong),
        their.MalitskyTamFRB(0.4),
        [[monotone, classes.LipschitzOperator(scale)], strong_],
    )
    yield (
        "Douglas-Rachford",
        (iqc.douglas_rachford(alpha=root), f),
        their.DouglasRachford(root, 1, type="function"),
        [f_, convex],
    )
    yield (
        "Douglas-Rachford, weakly convex g",
        (iqc.douglas_rachford(alpha=1), f, iqc.WeaklyConvex(m / 2)),
        their.DouglasRachford(1, 1, type="function"),
        [f_, classes.WeaklyConvex(scale * m / 2)],
    )
    yield (
        "Douglas-Rachford, cocoercive",
        (iqc.douglas_rachford(alpha=2, t=0.75), strong, iqc.Cocoercive(L=1)),
        their.DouglasRachford(2, 1.5),
        [strong_, classes.Cocoercive(1 / scale)],
    )
    yield (
        "Peaceman-Rachford, Lipschitz",
        (iqc.peaceman_rachford(alpha=1), F, iqc.Monotone()),
        their.DouglasRachford(1, 2),
        [F_, monotone],
    )
    yield (
        "Davis-Yin",
        (iqc.davis_yin(alpha=0.9), f, iqc.SmoothConvex(2)),
        their.DavisYin(0.9, 1),
        [classes.SmoothConvex(2 * scale), f_, convex],
    )
    yield (
        "Chambolle-Pock",
        (iqc.chambolle_pock(alpha=1.2, sigma=0.7, theta=0.6), f, f),
        their.ChambollePock(1.2, 0.7, 0.6),
        [f_, f_],
    )
    for name, ours, theirs in (
        ("gradient", iqc.gradient(alpha=1), their.GradientMethod(1)),
        ("heavy ball", iqc.heavy_ball(alpha=1, beta=0.3), their.HeavyBallMethod(1, 0.3)),
    ):
        yield (
            f"{name}, gradient-dominated",
            (ours, iqc.GradientDominated(m) & iqc.Smooth(1)),
            theirs,
            [[classes.GradientDominated(scale * m), classes.Smooth(scale)]],
        )


def rescaled(algorithm, scale):
    """For oracles multiplied by `scale`. A state (x, x_prev) becomes (x, scale (x - x_prev))."""
    A, B, C, D = algorithm.get_ABCD(0)
    change = np.eye(len(A))
    if len(A) == 2 and list(A[1]) == [1, 0]:
        change = np.array([[1, 0], [scale, -scale]])
    back = np.linalg.inv(change)
    return System((change @ A @ back, change @ B / scale, C @ back, D / scale), algorithm)


def comparison(result, arguments, theirs):
    """What AutoLyap found, beside our result."""
    if theirs is None:
        return NO_RATE
    if abs(theirs - result.rho2) <= SAME * result.gap:
        return SAME_RATE
    if theirs > result.rho2:
        return HIGHER
    return FALSE if iqc.certify(*arguments, tight=True).rho_lower ** 2 > theirs else LOWER


def closest(runs, result):
    """The first run that gives our rate within the two tools' tolerances, or else the nearest."""
    errors = {}
    for run in runs:
        errors[run] = abs((run() or np.inf) - result.rho2)
        if errors[run] <= 2 * TOL * result.gap:
            break
    return min(errors, key=errors.get)


def compare(kappa):
    """For each case and way to run AutoLyap: (way, case, comparison, its time over ours)."""
    scales = (1, kappa**0.5)  # L = 1 and mL = 1
    for versions in zip(*(cases(kappa, scale) for scale in scales), strict=True):
        name, arguments, algorithm, kinds = versions[0]
        certify = partial(iqc.certify, *arguments)
        result = certify()
        ours = timed(certify, REPEATS)[1]
        peer = partial(
            autolyap_rho2,
            tol=TOL * result.gap,
            lower=result.rho_lower**2,
            value=result.problem.measure == "value",
        )
        bisecting, set_up = (
            [
                partial(peer, rescaled(algorithm, scale), scaled, replace(setup, bracketed=is_told))
                for setup in (AUTOLYAP_SET_UP, LENIENT)
                for scale, (*_, scaled) in zip(scales, versions, strict=True)
            ]
            for is_told in (False, True)
        )
        ways = [partial(peer, algorithm, kinds, AS_IT_COMES)], bisecting, set_up
        for way, runs in zip(WAYS, ways, strict=True):
            theirs, seconds = timed(closest(runs, result), REPEATS)
            found = comparison(result, arguments, theirs)
            yield way, f"{name}, L/m = {kappa}", found, seconds / ours


def main():
    runs = [*compare(10), *compare(1000)]
    if "--cases" in sys.argv:
        rows = [[*run, f"{ratio:.2f}x"] for *run, ratio in runs]
        print_table(["AutoLyap", "case", "finds", "time over ours"], rows)
    outcomes, rows = [SAME_RATE, HIGHER, NO_RATE, FALSE, LOWER], []
    for chosen in WAYS:
        counts = Counter(found for way, _, found, _ in runs if way == chosen)
        ratios = [ratio for way, _, found, ratio in runs if way == chosen and found != NO_RATE]
        times = (f"{summary(ratios):.2f}x" for summary in (statistics.median, min, max))
        short = sum(ratio < GOAL for ratio in ratios)
        rows.append([chosen, *(counts[outcome] for outcome in outcomes), *times, short])
    speeds = ["time over ours, median", "least", "most", f"cases below {GOAL}x"]
    print_table(["AutoLyap", *outcomes, *speeds], rows)
    if any(found == LOWER for _, _, found, _ in runs):
        raise SystemExit("a rate is looser than AutoLyap's: run with --cases")


if __name__ == "__main__":
    main()
