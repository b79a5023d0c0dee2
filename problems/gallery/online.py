"""Online learning. In each of N rounds a point of a set of diameter D is played, and only then an
L-Lipschitz convex loss is shown. The regret is the total loss, less that of any fixed point."""

from math import sqrt

import iqc_certify as iqc
from problems.gallery.theory import Answer, at_most, exactly


def _game(
    name: str, N: int, L: float, D: float
) -> tuple[iqc.WrittenRun, iqc.RunOracle, list[iqc.RunOracle]]:
    run = iqc.WrittenRun(name)
    C = run.function(iqc.BoundedSet(D), "C")
    return run, C, [run.function(iqc.ConvexLipschitz(L), f"f{k + 1}") for k in range(N)]


def _regret(
    C: iqc.RunOracle, losses: list[iqc.RunOracle], plays: list[iqc.RunVector]
) -> iqc.RunScalar:
    rival = C.point("rival")
    return sum(f(x) - f(rival) for f, x in zip(losses, plays, strict=True))


def online_gradient(N: int = 3, L: float = 1, D: float = 1) -> Answer:
    """A projected step of D/(L sqrt N) against the last loss keeps the regret to L D sqrt(N)."""
    run, C, losses = _game("online gradient descent", N, L, D)
    plays = [x := C.point("x1")]
    for f in losses[:-1]:
        plays.append(x := C.prox(x - D / (L * sqrt(N)) * f.grad(x)))
    return iqc.bound(run, _regret(C, losses, plays)), exactly(L * D * sqrt(N))


def follow_the_leader(N: int = 3, L: float = 1, D: float = 1) -> Answer:
    """Play what would have been best so far. The adversary can throw that point from side to side,
    so the regret stays near the L D a round that any play at all achieves."""
    run, C, losses = _game("follow the leader", N, L, D)
    plays = [C.point("x1"), *(sum(losses[:k], C).point_with(0) for k in range(1, N))]
    return iqc.bound(run, _regret(C, losses, plays)), at_most(N * L * D)


def follow_the_regularized_leader(N: int = 3, L: float = 1, D: float = 1) -> Answer:
    """A pull toward the first play steadies the leader, and gives the regret of gradient steps."""
    run, C, losses = _game("follow the regularized leader", N, L, D)
    first = C.point("x1")
    plays = [first, *(sum(losses[:k], C).prox(first, D / (L * sqrt(N))) for k in range(1, N))]
    return iqc.bound(run, _regret(C, losses, plays)), exactly(L * D * sqrt(N))


def online_frank_wolfe(N: int = 3, L: float = 1, D: float = 1) -> Answer:
    """With no projection: take one Frank-Wolfe step on the regularized sum of the linearized
    losses. The price is a regret of the order N^(3/4)."""
    run, C, losses = _game("online Frank-Wolfe", N, L, D)
    weight, share = D / (2 * L) * (3 / N) ** 0.75, min(1, sqrt(3 / N))
    plays, total = [x := C.point("x1")], 0
    for f in losses[:-1]:
        total += f.grad(x)
        plays.append(x := x + share * (C.lmo(weight * total + x - plays[0]) - x))
    return iqc.bound(run, _regret(C, losses, plays)), at_most(4 * L * D * (N / 3) ** 0.75)
