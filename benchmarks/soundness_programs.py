"""Random methods with draws, coins, clients, networks, maps, delays and modes, as text.

Each claim is set against that text, run by an interpreter that shares no code with the package:
the witness and the bounds against exact second moments, and the certificate's V against a search
over states and functions that are not quadratic. A search is *close* if it ends within 5% of the
gap of the proved rate, so that it would have exposed a rate that much too low.
"""

import argparse
from collections import Counter

from common import print_table

from campaign.programs.trial import STATUSES, Trial, trial
from joblib import Parallel, delayed

CHECKS = ("witness", "quadratics", "lyapunov", "close")


def row(label: str, trials: list[Trial]) -> list[object]:
    counts = Counter(word for one in trials for word in (one.status, *one.checks))
    violations = sum(one.violation is not None for one in trials)
    return [label, len(trials), *(counts[word] for word in (*STATUSES, *CHECKS)), violations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--effort", type=int, default=1, help="the starts of each search")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default, one a core")
    parser.add_argument(
        "--by-default", action="store_true", help="choose no LMI, history or solver"
    )
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    work = (delayed(trial)(seed, arguments.effort, arguments.by_default) for seed in seeds)
    trials = Parallel(n_jobs=arguments.jobs)(work)

    kinds = sorted({one.kind for one in trials})
    rows = [row(kind, [one for one in trials if one.kind == kind]) for kind in kinds]
    header = ["problems", "count", *STATUSES, *CHECKS, "violations"]
    print_table(header, [*rows, row("all", trials)])
    refusals = Counter(one.refusal[:80] for one in trials if one.refusal)
    print_table(["refused because", "count"], refusals.most_common())
    skipped = Counter(reason for one in trials for reason in one.skipped)
    print_table(["a check was left out because", "count"], skipped.most_common())
    if violations := [one.violation for one in trials if one.violation]:
        print("\n".join(violations))
        raise SystemExit(1)


if __name__ == "__main__":
    main()
