"""This checkout beside another: python benchmarks/against_release.py FOLDER

The two take turns, each in processes of its own. A figure is the median CPU time over the rounds.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

from common import README_COMMAND, print_table

ROUNDS = 5
# It uses only the public API, so that it runs in both checkouts.
MEASURE = """
import json, statistics, time
import iqc_certify as iqc

def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start

f = iqc.SmoothStronglyConvex(1, 100)
cases = {
    "gradient": (iqc.gradient, f),
    "Nesterov": (iqc.nesterov, f),
    "a random momentum": (iqc.momentum(alpha=0.0113094, beta=0.6418273, gamma=0.3725519), f),
    "Douglas-Rachford": (iqc.douglas_rachford(alpha=0.1), f),
    "SAGA": (iqc.saga, iqc.FiniteSum(1, 10, 1000)),
    "SGD with a floor": (iqc.sgd(alpha=0.05), iqc.FiniteSum(1, 10, components="convex", sigma2=1)),
}
times = {}
for name, case in cases.items():
    assert iqc.certify(*case).status == "converges", name  # this call is also the warm-up
    times[name] = statistics.median(cpu_seconds(iqc.certify, *case) for _ in range(5))
iqc.sweep("nesterov", m=1, L=[5, 6], jobs=1)
times["a sweep's point"] = cpu_seconds(iqc.sweep, "nesterov", m=1, L="5:500:400:log", jobs=1) / 400
print(json.dumps(times))
"""


def run(folder, *arguments):
    """The output and the CPU seconds of Python in a checkout, whose package it then imports."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(folder)}
    output = subprocess.check_output([sys.executable, *arguments], cwd=folder, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder):
    times = json.loads(run(folder, "-c", MEASURE)[0])
    return times | {"the README's command": run(folder, *README_COMMAND)[1]}


def main():
    if len(sys.argv) != 2 or not Path(sys.argv[1], "iqc_certify", "__init__.py").exists():
        raise SystemExit("give the folder of another checkout of iqc_certify")
    folders = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[1]
    rounds = [[measure(folder) for folder in folders] for _ in range(ROUNDS)]
    rows = []
    for name in rounds[0][0]:
        other, this = (
            statistics.median(times[name] for times in side) for side in zip(*rounds, strict=True)
        )
        rows.append([name, f"{1e3 * other:.2f}", f"{1e3 * this:.2f}", f"{this / other:.2f}"])
    print_table(["", "the other, ms", "this one, ms", "this over the other"], rows)


if __name__ == "__main__":
    main()
