"""`iqc.tune` after N steps, on smooth convex functions with L = R = 1, against what is known."""

import math
import time

from common import print_table

import iqc_certify as iqc

# The least bounds that are known for gradient descent with a step size for each step.
BEST_KNOWN = {1: 0.125, 2: 0.065946, 3: 0.042893, 5: 0.024071, 10: 0.010622}


def optimized_gradient(steps):
    """1/(2 t_N^2), which no method beats."""
    t = 1.0
    for k in range(steps):
        t = (1 + math.sqrt(1 + (8 if k == steps - 1 else 4) * t**2)) / 2
    return 1 / (2 * t**2)


def row(design, steps, target):
    start = time.process_time()
    found = iqc.tune(iqc.gradient, iqc.SmoothConvex(1), steps=steps, design=design)
    seconds = time.process_time() - start
    bounds = [f"{bound:.7f}" for bound in (found.initial.bound, found.bound)]
    excess = f"{found.bound / target - 1:.0e}"
    return [design, steps, *bounds, f"{target:.6f}", excess, found.evaluations, f"{seconds:.1f} s"]


def main():
    iqc.tune(iqc.gradient, iqc.SmoothConvex(1), steps=2)  # so that no row pays for the imports
    rows = [row("schedule", steps, target) for steps, target in BEST_KNOWN.items()]
    rows += [row("fixed-step", steps, optimized_gradient(steps)) for steps in BEST_KNOWN]
    header = ["design", "N", "step 1/L", "proved", "best known", "excess", "trials", "CPU"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
