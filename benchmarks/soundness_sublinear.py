"""Random questions about every k: no printed bound may be broken after a few steps.

SymPy reads each bound. At three N up to 20 it is set against the checked example of `bound`, and
against runs of the user's own equations by an interpreter that shares no code with the package.
The table also says how often a goal that is feasible in floats gets an exact certificate.
"""

import argparse
from statistics import median

from common import print_table

from campaign.bounds.trial import CLOSE
from campaign.sublinear.trial import PATIENCE, Trial, trial
from joblib import Parallel, delayed

HEADER = [
    "problems",
    "count",
    "proved",
    "does not converge",
    "undecided",
    "stopped as too slow",
    "feasible in floats",
    "of those, each feasible goal is exact",
    f"bound reached to {CLOSE:.0%}",
    "median CPU, s",
    "most CPU, s",
    "violations",
]


def row(label: str, trials: list[Trial]) -> list[object]:
    feasible = [one for one in trials if one.is_feasible]
    exact = sum(not one.missed for one in feasible)
    return [
        label,
        len(trials),
        sum(one.status == "converges-sublinearly" for one in trials),
        sum(one.status == "does-not-converge" for one in trials),
        sum(one.status in ("undecided", "no-linear-rate") for one in trials),
        sum(one.status == "stopped" for one in trials),
        len(feasible),
        f"{exact} ({exact / max(len(feasible), 1):.1%})",
        sum(one.reached >= CLOSE for one in trials),
        f"{median(one.seconds for one in trials):.2f}",
        f"{max(one.seconds for one in trials):.1f}",
        sum(one.violation is not None for one in trials),
    ]


def report(trials: list[Trial]) -> None:
    kinds = sorted({one.kind for one in trials})
    rows = [row(kind, [one for one in trials if one.kind == kind]) for kind in kinds]
    print_table(HEADER, [*rows, row("all", trials)])
    missed = (f"{one.seed} ({'; '.join(one.missed)})" for one in trials if one.missed)
    print("Feasible in floats, with no certificate:", ", ".join(missed) or "none")
    if violations := [one.violation for one in trials if one.violation]:
        print("\n".join(violations))
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default, one a core")
    parser.add_argument("--patience", type=float, default=PATIENCE, help="CPU seconds a search")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    report(
        Parallel(n_jobs=arguments.jobs)(delayed(trial)(seed, arguments.patience) for seed in seeds)
    )


if __name__ == "__main__":
    main()
