"""Convex sets, known only by projections onto them or by their extreme points."""

import iqc_certify as iqc
from problems.gallery.theory import Answer, at_most


def frank_wolfe(N: int = 3, L: float = 1, D: float = 1) -> Answer:
    """From any point of a set of diameter D, go 2/(k + 2) of the way to the point of the set that
    the gradient likes best. The textbook's bound on f - f* is not attained."""
    run = iqc.WrittenRun("Frank-Wolfe")
    f, C = run.function(iqc.SmoothConvex(L)), run.function(iqc.BoundedSet(D), "C")
    x_star, x = (f + C).solution(), C.point("x0")
    for k in range(N):
        x = x + 2 / (k + 2) * (C.lmo(f.grad(x)) - x)
    return iqc.bound(run, f(x) - f(x_star)), at_most(2 * L * D**2 / (N + 2))


def _two_sets(name: str) -> tuple[iqc.WrittenRun, iqc.RunOracle, iqc.RunOracle, iqc.RunVector]:
    """A start within 1 of a point that both sets have."""
    run = iqc.WrittenRun(name)
    A, B = run.function(iqc.Indicator(), "A"), run.function(iqc.Indicator(), "B")
    common, x = A.point("x*"), run.point("x0")
    B.through(common, 0)
    run.assume((x - common) ** 2 <= 1)
    return run, A, B, x


def alternating_projections(N: int = 3) -> Answer:
    """Project onto A, then onto B, N times. How far is the result from A, squared? Two lines that
    cross at a small angle are the worst case."""
    run, A, B, x = _two_sets("alternating projections")
    for _ in range(N):
        x = B.prox(A.prox(x))
    return iqc.bound(run, (x - A.prox(x)) ** 2), None


def averaged_projections(N: int = 3) -> Answer:
    """Go to the midpoint of the two projections. How far apart are they in the end, squared?"""
    run, A, B, x = _two_sets("averaged projections")
    for _ in range(N):
        x = (A.prox(x) + B.prox(x)) / 2
    return iqc.bound(run, (A.prox(x) - B.prox(x)) ** 2), None


def dykstra(N: int = 3) -> Answer:
    """Before each projection, put back what that set took off the last time. The iterates then
    seek the common point nearest to x0. The measure is the squared distance from A."""
    run, A, B, x = _two_sets("Dykstra's projections")
    taken = {A: 0, B: 0}
    for C in N * [A, B]:
        restored = x + taken[C]
        x = C.prox(restored)
        taken[C] = restored - x
    return iqc.bound(run, (x - A.prox(x)) ** 2), None
