"""Random problems, as users write them: no rate or floor may be broken by the method itself.

Each goes through the API and one other interface, which must agree. Its own equations are then run
on members of its classes, by an interpreter that shares no code with the package.
"""

import argparse
from collections import Counter

from common import print_table

from campaign.trial import STATUSES, Trial, trial
from joblib import Parallel, delayed


def row(label: str, trials: list[Trial]) -> list[object]:
    counts = Counter(one.status for one in trials)
    return [
        label,
        len(trials),
        *(f"{counts[status] / len(trials):.1%}" for status in STATUSES),
        sum(one.simulated for one in trials),
        sum(one.replayed for one in trials),
        sum(one.violation is not None for one in trials),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default, one a core")
    parser.add_argument(
        "--by-default", action="store_true", help="choose no LMI, history or solver"
    )
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    work = (delayed(trial)(seed, arguments.by_default) for seed in seeds)
    trials = Parallel(n_jobs=arguments.jobs)(work)

    kinds = sorted({one.kind for one in trials})
    rows = [row(kind, [one for one in trials if one.kind == kind]) for kind in kinds]
    decidable = [one for one in trials if one.kind != "rate 1"]
    header = ["problems", "count", *STATUSES, "simulated", "orbits replayed", "violations"]
    print_table(header, [*rows, row("all", trials), row("all but rate 1", decidable)])
    print_table(["beside the API", "count"], sorted(Counter(t.interface for t in trials).items()))
    if violations := [one.violation for one in trials if one.violation]:
        print("\n".join(violations))
        raise SystemExit(1)


if __name__ == "__main__":
    main()
