"""The bound that a certificate gives at every step of a run that starts at rest."""

from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.pointwise import Sector
from iqc_certify.core.exact import outward, selector, sqrt_bounds, stack
from iqc_certify.core.kernel import Place
from iqc_certify.core.noise import GradientNoise, nonnegative
from iqc_certify.core.run import Run
from iqc_certify.sdp.solvers import Array
from iqc_certify.search.result import Result


class ErrorEnvelope(NamedTuple):
    """E[measure at step k] <= (1 - gap)^k start + (1 - (1 - gap)^k) floor."""

    start: fmpq
    gap: fmpq
    floor: fmpq

    def __call__(self, steps: Any) -> Array:
        """The bound at these steps, raised by more than the error of its floats."""
        gap = outward(self.gap, upper=False) or 0.0  # near 1, its last bit is much of rho2
        exponent = np.asarray(steps) * np.log1p(-min(gap, 1 - 1e-15))
        bound = float(self.start) * np.exp(exponent) - float(self.floor) * np.expm1(exponent)
        return bound * (1 + 1e-12)


def envelope(result: Result, distance: Any) -> ErrorEnvelope:
    """For a run whose states all start at one point, at most `distance` from the minimizer."""
    problem, rho2 = result.problem, result.exact_rho2
    if result.claim is None or rho2 is None or rho2 >= 1:
        raise InputError("no convergence is proved, so there is no envelope")
    (f, *others), system = problem.assumptions.values(), problem.system
    variance = None if problem.noise is None else problem.noise.part_variance()
    if (
        others
        or not isinstance(f, Sector)
        or variance is None
        or len(problem.noisy_calls) < len(system.calls)
        or not result.used_lmi.bounds_distances
    ):
        raise InputError(
            "an envelope needs gradient steps on one smooth function, gradient noise, and the "
            "sector or the interpolation LMI"
        )
    start = _starting_value(result, f, variance, nonnegative(distance, "the distance"))
    return ErrorEnvelope(start, 1 - rho2, result.claim.floor or fmpq(0))


def _starting_value(result: Result, f: Sector, noise: GradientNoise, distance: fmpq) -> fmpq:
    """A bound on E V[0].

    Each signal of V is a combination of sources with bounded root mean squares: the first error,
    each gradient's departure from (m + L) y/2, which is at most (L - m)|y|/2, and the noise.
    """
    proof, system = result.proof, result.problem.system
    assert proof is not None
    run = Run(result.problem, proof.history, with_values=bool(proof.weights))
    later = [place for place in run.signals if place.kind != "state"]
    width, sizes = 1 + len(later), [distance]
    signals = system.fixed_point * selector(fmpq_mat, width, 0)
    reach: dict[Place, Any] = {}  # a bound on the root mean square of y - x* at each call
    for index, place in enumerate(later, start=1):
        call, source = place._replace(kind="call"), selector(fmpq_mat, width, index)
        if call not in reach:
            weights = run.points[call].y.weights
            y = fmpq_mat([[weights.get((0, i), 0) for i in range(signals.nrows())]]) * signals
            reach[call] = sum(abs(y[0, i]) * size for i, size in enumerate(sizes))
        if place == call:
            sizes.append((f.L - f.m) / 2 * reach[call])
            source = source + (f.m + f.L) / 2 * y
        else:
            sizes.append(sqrt_bounds(noise.beta2 * reach[call] ** 2 + noise.sigma2)[1])
        signals = stack(signals, source)
    form = signals.transpose() * proof.matrices["P"] * signals
    total: Any = sum(
        (max(form[i, i], fmpq(0)) if i == j else abs(form[i, j])) * sizes[i] * sizes[j]
        for i in range(width)
        for j in range(width)
    )
    for call, weight in zip(run.values, proof.weights, strict=True):
        total += max(weight, fmpq(0)) * f.L / 2 * reach[call] ** 2
    return total
