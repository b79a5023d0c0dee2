"""Timing and tables for the benchmarks. Import this first: it keeps BLAS to one thread."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

README_COMMAND = ["-m", "iqc_certify", "rate", "nesterov", "--m", "1", "--L", "100"]

# A process inherits the peak memory of its parent, so a small one starts it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """The function's value, and the least of its running times in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        times.append(time.perf_counter() - start)
    return value, min(times)


def process(*arguments: str, repeats: int = 1) -> tuple[int, float, float]:
    """Run Python with these arguments: its exit status, least seconds and peak megabytes."""
    command = [sys.executable, "-S", "-c", LAUNCHER, *arguments]
    runs = [subprocess.check_output(command).split() for _ in range(repeats)]
    status, seconds, peak = min(runs, key=lambda run: float(run[1]))
    return int(status), float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """A Markdown table, ready for docs/benchmarks.md."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
