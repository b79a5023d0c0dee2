"""The long-term model: the method on the cost's Hessian, with the noise frozen at the minimizer.

Everything here is computed in floats, and approximates the true steady state. None is a bound.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq_mat

from iqc_certify.core.exact import beside, identity, selector, stack, submatrix
from iqc_certify.core.problem import Problem
from iqc_certify.sdp.pencil import as_array
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.steady_state.models import Model

MAX_STATES = 30  # each Lyapunov equation has the square of this many unknowns
CURVATURES_TRIED = 65


def noisy_function_calls(problem: Problem) -> list[int]:
    """The calls, proximal ones included, of the function whose gradients are noisy."""
    calls = problem.system.calls
    return [i for i, name in enumerate(calls) if name == calls[problem.noisy_calls[0]]]


def _rest(problem: Problem) -> fmpq_mat:
    """The state at rest at the point 1, where every oracle returns zero."""
    return submatrix(problem.system.fixed_point, range(len(problem.system.states)), [0])


class LinearizedMethod:
    """The method on scalar quadratics of curvatures h, as xi+ - xi = N xi + G s and y = c xi.

    Every function but the noisy one is zero.
    """

    def __init__(self, problem: Problem, h: Array) -> None:
        system, size = problem.system, len(problem.system.states)
        (mode,), rest, calls = system.modes, _rest(problem), noisy_function_calls(problem)
        # With the state at rest as the first axis, a small step is not lost in a difference.
        pivot = max(range(size), key=lambda i: abs(rest[i, 0]))
        T = beside(
            rest, *(selector(fmpq_mat, size, i).transpose() for i in range(size) if i != pivot)
        )
        free = as_array(T.inv() * (mode.A - identity(size)) * T)
        B, C, D = as_array(T.inv() * mode.B), as_array(system.C * T), as_array(system.D)
        B, C, D = B[:, calls], C[calls], D[np.ix_(calls, calls)]
        slopes, noisy = h[:, None, None], [calls.index(call) for call in problem.noisy_calls]
        received = B @ np.linalg.inv(np.eye(len(D)) - slopes * D)
        self.N, self.G = free + slopes * received @ C, received[:, :, noisy]
        self.c = C[0] / (1 - h[:, None] * D[0, 0])
        roots = np.linalg.eigvals(self.N)
        self.gaps = (-2 * roots.real - abs(roots) ** 2).min(axis=1)  # 1 - rho^2 for each h

    def gains(self, j: Any = slice(None)) -> Array:
        """The steady E y_j y_k, over k, when E s_j s_k = 1. By default j = k."""
        N, size = self.N, self.N.shape[1]
        unit = np.broadcast_to(np.eye(size), N.shape)

        def product(X: Array, Y: Array) -> Array:
            return np.einsum("...ab,...cd->...acbd", X, Y).reshape(-1, size**2, size**2)

        change = product(N[j], unit) + product(unit, N) + product(N[j], N)
        driven = (self.G[j] @ self.G.mT).reshape(-1, size**2, 1)
        moments = np.linalg.solve(-change, driven).reshape(N.shape)
        return np.einsum("...a,...ab,...b->...", self.c[j], moments, self.c)


def _slow_step(problem: Problem) -> tuple[float, float]:
    """The slow part of the state moves by -step grad f + noise of `spread` times its variance."""
    system = problem.system
    (mode,), size = system.modes, len(system.states)
    equations = stack((mode.A - identity(size)).transpose(), _rest(problem).transpose())
    last = selector(fmpq_mat, size + 1, size).transpose()
    if equations.rank() < size:  # the eigenvalue 1 is repeated
        return 0.0, 0.0
    slow = (equations.transpose() * equations).solve(equations.transpose() * last).transpose()
    moves = as_array(slow * mode.B)[0]
    return -moves[noisy_function_calls(problem)].sum(), (moves[problem.noisy_calls] ** 2).sum()


@dataclass(frozen=True)
class LongTerm:
    """Steady-state values at the point y of the first gradient; None if the model is unstable."""

    problem: Problem
    model: Model
    grows: bool = False  # whether the model's mean square was found to grow

    @cached_property
    def _modes(self) -> tuple[Array, Array, Array]:
        """The eigenvalues and eigenvectors of H, and the noise covariance along them."""
        assert self.model.hessian is not None
        h, vectors = np.linalg.eigh(self.model.hessian)
        h = np.maximum(h, float(self.model.constants.m))
        return h, vectors, vectors.T @ self.model.noise_covariance @ vectors

    @cached_property
    def _response(self) -> LinearizedMethod:
        return LinearizedMethod(self.problem, self._modes[0])

    @property
    def gap(self) -> float:
        """1 - rho^2 of the model's slowest mode."""
        return float(self._response.gaps.min())

    @cached_property
    def _loop(self) -> Array | None:
        """How the variances feed back through the noise: for Gaussian models and one gradient."""
        feedback = self.model.variance_feedback(self._modes[0])
        if feedback is None or len(noisy_function_calls(self.problem)) > 1:
            return None
        return self._response.gains()[:, None] * feedback

    @cached_property
    def is_stable(self) -> bool:
        """If not, there is no steady state to approximate, even where frozen noise has one."""
        if self.grows or self.gap <= 0:
            return False
        return self._loop is None or bool(abs(np.linalg.eigvals(self._loop)).max() < 1)

    @cached_property
    def covariance(self) -> Array | None:
        """The solution of the Lyapunov equation."""
        h, vectors, Rs = self._modes
        if not self.is_stable:
            return None
        gains = np.array([self._response.gains(j) for j in range(len(h))])
        return vectors @ (gains * Rs) @ vectors.T

    def _totals(self, variances: Any) -> tuple[float, float]:
        return float(variances.sum()), float(variances @ self._modes[0] / 2)

    @cached_property
    def _frozen(self) -> tuple[float | None, float | None]:
        if not self.is_stable:
            return None, None
        return self._totals(self._response.gains() * np.diag(self._modes[2]))

    @property
    def msd(self) -> float | None:
        """The mean-square deviation, the trace of `covariance`."""
        return self._frozen[0]

    @property
    def excess_risk(self) -> float | None:
        return self._frozen[1]

    @property
    def first_order(self) -> tuple[float | None, float | None]:
        """The deviation and the excess risk to first order in the step."""
        (h, _, Rs), (step, spread) = self._modes, _slow_step(self.problem)
        if step <= 0 or not self.is_stable:
            return None, None
        return self._totals(spread / (2 * step) * np.diag(Rs) / h)

    @cached_property
    def unfrozen(self) -> tuple[float | None, float | None]:
        """The true deviation and excess risk, for Gaussian models and one gradient a step."""
        if not self.is_stable or self._loop is None:
            return None, None
        frozen = self._response.gains() * np.diag(self._modes[2])
        return self._totals(np.linalg.solve(np.eye(len(frozen)) - self._loop, frozen))

    def to_dict(self) -> dict[str, float | None]:
        pairs = {"": self._frozen, "first_order_": self.first_order, "exact_": self.unfrozen}
        return {
            prefix + name: value
            for prefix, pair in pairs.items()
            for name, value in zip(("msd", "excess_risk"), pair, strict=True)
        }


def worst_curvature(problem: Problem, m: float, L: float) -> float:
    """The h in [m, L] at which the method amplifies noise most, from a grid."""
    grid = np.geomspace(m, L, CURVATURES_TRIED)
    response = LinearizedMethod(problem, grid)
    unstable = response.gaps.min() <= 0
    return float(grid[(-response.gaps if unstable else response.gains()).argmax()])
