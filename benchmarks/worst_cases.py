"""How far `tight` closes the bracket, and how much of heavy ball's map stays undecided.

No peer gives lower bounds on asymptotic rates, so the comparison is with quadratics.
"""

from collections import Counter
from functools import partial

from common import print_table, timed

import iqc_certify as iqc
from iqc_certify.search.lower.orbits import find_cycle

BRACKETS = [(iqc.heavy_ball, kappa) for kappa in (4, 9, 16, 25)]
BRACKETS += [(iqc.nesterov, kappa) for kappa in (10, 100, 1000, 1e6, 1e12)]
GRID = 60


def brackets() -> None:
    rows = []
    for algorithm, kappa in BRACKETS:
        question = partial(iqc.certify, algorithm(), iqc.SmoothStronglyConvex(1, kappa))
        plain = question()
        tight, seconds = timed(partial(question, tight=True), 3)
        checking = timed(partial(iqc.verify, tight.certificate), 3)[1]
        rows.append(
            [
                algorithm.name,
                f"{kappa:g}",
                f"{plain.width:.1%}",
                f"{100 * tight.width:.2g}%",
                tight.history,
                tight.certificate.witness.describe(tight.problem),
                f"{seconds:.2f} s",
                f"{1000 * checking:.0f} ms",
            ]
        )
    header = ["method", "L/m", "default width", "tight width", "history", "witness"]
    print_table([*header, "search", "verify"], rows)


def heavy_ball_map(lowest_beta: int) -> list[object]:
    """The centres of a grid over 0 < alpha < 4/L, where alpha < 2 (1 + beta)/L."""
    f, centres = iqc.SmoothStronglyConvex(1, 25), [(i + 0.5) / GRID for i in range(GRID)]
    points = [(4 * a / 25, lowest_beta + (1 - lowest_beta) * b) for a in centres for b in centres]
    stable = [iqc.heavy_ball(alpha=a, beta=b) for a, b in points if a < 2 * (1 + b) / 25 - 1e-12]
    results = [iqc.certify(method, f) for method in stable]
    counts = Counter(result.status for result in results)
    left = sum(
        iqc.certify(method, f, tight=True, tol=1e-3).status == "undecided"
        for method, result in zip(stable, results, strict=True)
        if result.status == "undecided"
    )
    unproved = [result.problem for result in results if result.status != "converges"]
    seconds = timed(lambda: [find_cycle(problem) for problem in unproved], 3)[1]
    shares = [counts["converges"], counts["does-not-converge"], counts["undecided"], left]
    return [
        f"{lowest_beta} to 1",
        len(stable),
        *(f"{count / len(stable):.2%}" for count in shares),
        f"{1000 * seconds / len(unproved):.2f} ms",
    ]


if __name__ == "__main__":
    brackets()
    header = ["beta", "points stable on quadratics", "converge", "cycle", "undecided"]
    header += ["undecided with tight", "cycle search and check"]
    print_table(header, [heavy_ball_map(0), heavy_ball_map(-1)])
