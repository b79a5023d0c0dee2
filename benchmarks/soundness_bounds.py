"""Random questions about N steps, as users write them: no bound may be broken by the method itself.

Each goes through the API and one other interface, whose brackets must meet. An interpreter that
shares no code with the package then runs the user's own equations: on members of the classes, in
search of a run above the bound; and on the example, which must give the lower bound.
"""

import argparse
from collections import Counter

from common import print_table

from campaign.bounds.trial import CLOSE, NARROW, STATUSES, Trial, trial
from joblib import Parallel, delayed

SLOWEST = 5


def row(label: str, trials: list[Trial]) -> list[object]:
    counts = Counter(one.status for one in trials)
    proved = counts["proved"] or 1
    return [
        label,
        len(trials),
        *(f"{counts[status] / len(trials):.1%}" for status in STATUSES),
        f"{sum(one.is_narrow for one in trials) / proved:.1%}",
        f"{sum(one.is_approached for one in trials) / proved:.1%}",
        sum(one.is_replayed for one in trials),
        sum(one.violation is not None for one in trials),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=3000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default, one a core")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    report(Parallel(n_jobs=arguments.jobs)(delayed(trial)(seed) for seed in seeds))


def report(trials: list[Trial]) -> None:
    kinds = sorted({one.kind for one in trials})
    rows = [row(kind, [one for one in trials if one.kind == kind]) for kind in kinds]
    of_proved = [f"of the proved: bracket <= {NARROW:g}", f"a run reaches {CLOSE:.0%}"]
    header = ["problems", "count", *STATUSES, *of_proved, "examples replayed", "violations"]
    print_table(header, [*rows, row("all", trials)])
    print_table(["beside the API", "count"], sorted(Counter(t.interface for t in trials).items()))
    missed = (f"{one.seed} ({', '.join(one.missed_by)})" for one in trials if one.missed_by)
    print("Undecided, though there is a bound:", ", ".join(missed) or "none")
    slowest = sorted(trials, key=lambda one: -one.seconds)[:SLOWEST]
    print("Slowest:", ", ".join(f"{one.seed} ({one.seconds:.1f} s)" for one in slowest))
    if violations := [one.violation for one in trials if one.violation]:
        print("\n".join(violations))
        raise SystemExit(1)


if __name__ == "__main__":
    main()
