"""Whether the mean square grows on a model whose observed gradient is affine, as that of LMS is.

The difference of two runs on the same noise has a second moment S with S+ = T(S), where T is
linear and keeps S semidefinite. If the spectral radius of T were below g, then T(S) - g S > 0 would
make S negative definite. So such an S with a positive direction proves that from some start the
mean square grows by a factor of g or more a step. Floats suggest S, and balls check it.
"""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from iqc_certify.core.exact import beside, binary, round_significant
from iqc_certify.core.problem import Problem
from iqc_certify.sdp.pencil import as_array
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.steady_state.balls import Ball, is_definite
from iqc_certify.studies.steady_state.models import Model

MAX_SIZE = 400  # of the second moment: (states + calls) x dimension
WORK = 2 * 10**9  # multiplications in the products of one search: a few seconds
LEAST_STEPS, MOST_STEPS = 10, 300  # of one search, each an application of T
SETTLED = 1e-7  # the relative change of the second moment at which its growth is taken as known
SHARES = (0.999, 0.5)  # of the estimated excess over 1, for which a proof is tried


class Growth(NamedTuple):
    """The factor, above 1, by which the mean square grows in a step."""

    estimate: float | None  # in floats; None if it did not settle
    proved: fmpq | None  # a lower bound


class SecondMoments:
    """The map T, for a method that only takes gradients, each with an observation of its own."""

    def __init__(self, problem: Problem, model: Model, hessian: Ball) -> None:
        system, self._model = problem.system, model
        (mode,), states, unit = system.modes, len(system.states), np.eye(len(hessian.mid))
        signals = np.eye(states + len(system.calls))  # the states, and then the gradients

        def lifted(rows: Array) -> Ball:
            return Ball.around(np.kron(rows, unit))

        self.size = states * len(unit)
        self._start = lifted(signals[:, :states])
        self._update = lifted(as_array(beside(mode.A, mode.B)))
        self._calls = []
        for i, row in enumerate(as_array(beside(system.C, system.D))):
            point, slot = lifted(row[None]), lifted(signals[:, [states + i]])
            self._calls.append((point, slot, slot @ hessian @ point + lifted(signals)))

    def __call__(self, S: Ball) -> Ball:
        S = _congruent(self._start, S)
        for point, slot, mean in self._calls:
            S = _congruent(mean, S) + _congruent(slot, self._model.spread(_congruent(point, S)))
        return _congruent(self._update, S)


def _congruent(M: Ball, S: Ball) -> Ball:
    return M @ S @ M.T


def mean_square_growth(problem: Problem, model: Model) -> Growth | None:
    """None if no growth is found, or if the recursion is not linear or is too large."""
    system, hessian = problem.system, model.constant_hessian
    if hessian is None or len(system.oracles) > 1 or np.triu(as_array(system.D)).any():
        return None
    dimension, calls = len(hessian.mid), len(system.calls)
    size = (len(system.states) + calls) * dimension
    if size > MAX_SIZE:
        return None
    cost = 10 * calls * (size**3 + model.rows * dimension**2)  # a call takes about ten products
    T, steps = SecondMoments(problem, model, hessian), WORK // cost
    steps = min(max(steps, LEAST_STEPS), MOST_STEPS)
    with np.errstate(all="ignore"):  # after an overflow nothing is found
        factor, settled = _estimate(T, steps)
        if not 1 < factor < np.inf:
            return None
        trials = (1 + round_significant(binary(share * (factor - 1)), 4) for share in SHARES)
        proved = next((g for g in trials if _grows_by(T, g, steps)), None)
    if proved is None and not settled:
        return None
    return Growth(factor if settled else None, proved)


def _estimate(T: SecondMoments, steps: int) -> tuple[float, bool]:
    """The spectral radius by the power method, and whether that settled."""
    S, factor = np.eye(T.size) / T.size, 0.0
    for _ in range(steps):
        image = T(Ball(S)).mid
        factor = float(np.trace(image))
        if not abs(image - factor * S).max() > SETTLED * factor:
            return factor, True
        S = image / factor * 0.75 + S * 0.25  # the mix damps the rotation of a momentum method
    return factor, False


def _grows_by(T: SecondMoments, g: fmpq, steps: int) -> bool:
    from scipy.sparse.linalg import LinearOperator, gmres

    def excess(S: Array) -> Ball:
        return T(Ball(S)) - Ball.around(float(g)) * S

    def flat(entries: Array) -> Array:
        return excess(entries.reshape(T.size, T.size)).mid.ravel()

    # Within 1/2 of the identity, the excess is definite.
    operator, unit = LinearOperator((T.size**2,) * 2, flat, dtype=float), np.eye(T.size).ravel()
    S = gmres(operator, unit, rtol=0, atol=0.5, restart=steps, maxiter=1)[0].reshape(T.size, -1)
    S = (S + S.T) / 2
    if not np.isfinite(S).all():
        return False
    direction = Ball(np.linalg.eigh(S)[1][:, -1:].T)
    return is_definite(excess(S)) and is_definite(_congruent(direction, Ball(S)))
