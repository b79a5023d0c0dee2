"""Random problems across families, solvers and scales: no proved rate may be too good.

Each certificate is checked again from its file. Each upper bound is then set against a witness
and against the real method on a piecewise quadratic function. A second search, which is not told
the witness, makes that comparison one that can fail.
"""

import argparse
import dataclasses
import random
from collections import Counter

from common import print_table

import numpy as np

import iqc_certify as iqc
from iqc_certify.sdp.solvers import find_solver

STEPS, RUNS, DIMENSION = 60, 64, 2


class Kinked:
    """Gradients of random functions whose curvature jumps between `low` and `high`, one a run."""

    def __init__(self, generator, low, high):
        self.low, self.high = low, high
        self.axes = np.linalg.qr(generator.normal(size=(RUNS, DIMENSION, DIMENSION)))[0]
        self.left, self.right = generator.exponential(size=(2, RUNS, DIMENSION))
        steep_inside = generator.random((RUNS, DIMENSION)) < 0.5
        self.inner, self.outer = (
            np.where(steep_inside, high, low),
            np.where(steep_inside, low, high),
        )

    def _split(self, x, stretch=1):
        z = np.einsum("rij,rj->ri", self.axes, x)
        inside = np.clip(z, -self.left * stretch, self.right * stretch)
        return inside, z - inside

    def _back(self, z):
        return np.einsum("rji,rj->ri", self.axes, z)

    def grad(self, x):
        inside, outside = self._split(x)
        return self._back(self.inner * inside + self.outer * outside)

    def prox(self, x, step):
        inside, outside = self._split(x, 1 + step * self.inner)
        return self._back(inside / (1 + step * self.inner) + outside / (1 + step * self.outer))

    def value(self, x):
        inside, outside = self._split(x)
        parts = self.inner * inside * (inside + 2 * outside) + self.outer * outside**2
        return parts.sum(axis=1) / 2


def draw_problem(draw):
    """(kind, algorithm, assumption, options)."""
    m = 10 ** draw.uniform(-8, 8)
    kappa = draw.choice(
        [1, 10 ** draw.uniform(0, 3), 10 ** draw.uniform(0, 3), 10 ** draw.uniform(3, 12)]
    )
    L, step = m * kappa, draw.uniform(0.02, 2.4)
    f = iqc.SmoothStronglyConvex(m, L)
    beta = draw.choice([draw.uniform(-0.2, 1), 1 - kappa ** -draw.uniform(0, 0.6)])
    momentum = iqc.momentum(
        alpha=step / L, beta=beta, gamma=beta * draw.choice([0, 1, draw.random()])
    )
    options = {"solver": draw.choices(["clarabel", "scs", "cvxpy:clarabel"], [90, 7, 3])[0]}
    kind = draw.choices(
        [
            "default",
            "family",
            "history",
            "linear",
            "noise",
            "relative error",
            "table",
            "sgd",
            "proximal",
        ],
        [20, 20, 8, 8, 8, 8, 12, 4, 12],
    )[0]
    if kind == "family":
        kind = options["lmi"] = draw.choice(["sector", "off-by-one", "dissipativity"])
    elif kind == "history":
        options["history"] = draw.choice([0, 2, 3])
    elif kind == "noise":
        options |= {"noise": iqc.GradientNoise(m * m, m * m * draw.uniform(0, 3)), "prefer": "rate"}
    elif kind == "relative error":
        options["noise"] = iqc.RelativeError(draw.uniform(0, 0.6))
    elif kind == "linear":
        size, modes = draw.randint(1, 6), draw.randint(1, 3)
        A = np.random.default_rng(draw.getrandbits(32)).normal(size=(modes, size, size)) / size**0.5
        scale = 10.0 ** np.array([draw.uniform(-4, 4) for _ in range(size)])
        A = A * draw.uniform(0.3, 1.2) * scale[:, None] / scale
        return kind, iqc.linear(A[0]) if modes == 1 else iqc.linear(A, "uniform"), None, {}
    elif kind == "proximal":
        step = 10 ** draw.uniform(-1, 1) / (m * L) ** 0.5 if draw.random() < 0.5 else step / L
        method = draw.choice([iqc.proximal_gradient, iqc.douglas_rachford])
        return kind, method(alpha=step), f, options
    elif kind in ("table", "sgd"):
        n, components = (
            round(10 ** draw.uniform(0, draw.choice([1, 9]))),
            draw.choice(["sc", "cvx", "smooth"]),
        )
        method = (
            iqc.sgd if kind == "sgd" else draw.choice([iqc.saga, iqc.sag, iqc.finito, iqc.sdca])
        )
        alpha = step / draw.choice([3 * L, 16 * L, L + m * n, L * kappa + m * n])
        if kind == "table" and n <= 4:
            options["lmi"] = draw.choice(["full", "reduced"])
        return kind, method(alpha=alpha), iqc.FiniteSum(m, L, n, components), options
    return kind, momentum, f, options


def simulation_breaks(result, generator):
    """Whether the distance along real runs ever exceeds V[0] rho^(2k). None if not simulated."""
    if result.problem.is_random or result.problem.noise is not None or not 1e-3 < result.rho2 < 100:
        return None
    if result.posed.name == "momentum":
        return momentum_breaks(result, generator)
    if result.lmi == "interpolation" or result.posed.name == "sgd":
        return None
    values = result.parameters
    if result.lmi == "lyapunov":
        A = np.array(result.problem.system.A.tolist(), dtype=float)
        x = generator.normal(size=(RUNS, len(A)))
        V = np.einsum("ab,ra,rb->r", result.P, x, x) + 1e-12 * (
            abs(x) @ abs(result.P) * abs(x)
        ).sum(axis=1)
    else:
        alpha, f = values["alpha"], Kinked(generator, values["m"], values["L"])
        g = Kinked(generator, 0, 1e3 / alpha)
        x = 4 * generator.normal(size=(RUNS, DIMENSION))
        V = result.P.item() * (x * x).sum(axis=1)
    for k in range(STEPS):
        if ((x * x).sum(axis=1) > V * (result.rho2**k * (1 + 1e-11) + 1e-25)).any():
            return True
        if result.lmi == "lyapunov":
            x = x @ A.T
        elif result.posed.name == "proximal-gradient":
            x = g.prox(x - alpha * f.grad(x), alpha)
        else:
            half = f.prox(x, alpha)
            x = x + g.prox(2 * half - x, alpha) - half
    return False


def momentum_breaks(result, generator):
    values = result.parameters
    f = Kinked(generator, values["m"], values["L"])
    x, x_prev = 4 * generator.normal(size=(2, RUNS, DIMENSION))
    path = []
    for _ in range(STEPS):
        y = x + values["gamma"] * (x - x_prev)
        path.append((x, x_prev, y))
        x, x_prev = x + values["beta"] * (x - x_prev) - values["alpha"] * f.grad(y), x
    x, x_prev, _ = path[0]
    signals = {"x[k]": x, "x_prev[k]": x_prev, "(u - L y)[k-1]": 0 * x}
    heights = {"f(x[k])": f.value(x), "F[k-1]": 0}
    for step, (_, _, y) in enumerate(path[:3]):
        index = f"[k+{step}]" if step else "[k]"
        signals["u" + index], heights[f"f(y{index})"] = f.grad(y), f.value(y)
    z = np.array([signals[name] for name in result.signals["P"]])
    terms = np.einsum("ab,ari,bri->abr", result.P, z, z).reshape(-1, RUNS)
    terms = np.vstack(
        [
            terms,
            *(
                weight * heights[name] * np.ones(RUNS)
                for name, weight in result.value_weights.items()
            ),
        ]
    )
    V = terms.sum(axis=0) + 1e-12 * abs(terms).sum(axis=0)  # with room for rounding
    for k, (x, _, _) in enumerate(path):
        measure = f.value(x) if result.lmi == "dissipativity" else (x * x).sum(axis=1)
        if (measure > V * result.rho2**k + 1e-25 * V).any():
            return True
    return False


def trial(seed):
    """(kind, status, whether it was simulated, what went wrong)."""
    kind, method, f, options = draw_problem(random.Random(seed))
    result = iqc.certify(method, *[f] * (f is not None), **options)
    faults, broken = [], None
    if result.certificate is not None:
        claim = iqc.verify(iqc.Certificate.from_json(result.certificate.to_json()))
        faults += ["the file proves something else"] * (claim.to_dict()["rho"] != result.rho)
    if result.rho is not None:
        broken = simulation_breaks(result, np.random.default_rng(seed))
        faults += ["a simulation breaks the bound"] * bool(broken)
    if f is not None and result.rho_lower is not None:
        blind = dataclasses.replace(
            result.search, limit=1.0, solver=find_solver("clarabel"), tol=1e-4
        ).fastest()
        faults += ["a proof beats a witness"] * bool(
            blind and 1 - blind.checked.gap < result.claim.rho2_lower
        )
    return kind, result.status, broken is not None, [f"seed {seed}: {fault}" for fault in faults]


def main():
    from joblib import Parallel, delayed

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    trials = Parallel(n_jobs=-1)(delayed(trial)(seed) for seed in range(parser.parse_args().count))
    rows = []
    for group in (*sorted({kind for kind, *_ in trials}), "all"):
        chosen = [outcome for kind, *outcome in trials if group in (kind, "all")]
        counts = Counter(status for status, _, _ in chosen)
        shares = [
            f"{counts[status] / len(chosen):.1%}"
            for status in ("converges", "no-linear-rate", "does-not-converge", "undecided")
        ]
        rows.append(
            [
                group,
                len(chosen),
                *shares,
                sum(ran for _, ran, _ in chosen),
                sum(len(faults) for *_, faults in chosen),
            ]
        )
    print_table(
        [
            "problems",
            "count",
            "converges",
            "no linear rate",
            "does not converge",
            "undecided",
            "simulated",
            "violations",
        ],
        rows,
    )
    if faults := [fault for *_, faults in trials for fault in faults]:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
