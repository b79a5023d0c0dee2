"""The tools that users would otherwise run: as they come, and as well as we can set them up."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import permutations
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from autolyap import IterationIndependent, SolverOptions
from autolyap.algorithms import Algorithm
from autolyap.problemclass import InclusionProblem, SmoothStronglyConvex

TOL = 1e-6  # of the gap 1 - rho2: iqc_certify's default, asked of every peer

Matrices = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # A, B, C, D


@dataclass(frozen=True)
class Setup:
    """What a user can do for a peer, short of writing another search."""

    scaled: bool = False  # mL = 1, and the state (x, sqrt(L/m) (x - x_prev))
    strict: bool = False  # an inaccurate solve counts as infeasible
    bracketed: bool = False  # try a known lower bound first, and bisect only above it
    reused: bool = False  # the cvxpy script is compiled once for all methods
    weight: float = 1  # V is at least this times the measure
    clarabel: dict[str, Any] = field(default_factory=dict)


AS_IT_COMES = Setup()
# The best of the settings tried on the methods of rate.py. Without the smaller weight AutoLyap's
# worst error is 60 times as large, and with its warm starts it finds no rate for some methods.
AUTOLYAP_SET_UP = Setup(
    scaled=True,
    strict=True,
    bracketed=True,
    weight=1e-2,
    clarabel={"warm_start": False, "max_iter": 40, "max_threads": 1},
)
CVXPY_SET_UP = Setup(scaled=True, strict=True, bracketed=True, reused=True)


class Momentum(NamedTuple):
    """x+ = x + beta (x - x_prev) - step/L grad(x + gamma (x - x_prev)), with L/m = kappa."""

    kappa: float
    step: float
    beta: float
    gamma: float

    def rho2_on_quadratics(self) -> float:
        kappa, step, beta, gamma = self
        loops = ([1, h * (1 + gamma) - 1 - beta, beta - h * gamma] for h in (step / kappa, step))
        return float(max(abs(np.roots(loop)).max() for loop in loops) ** 2)

    def posed(self, setup: Setup) -> tuple[Matrices, float, float]:
        """The system, m and L. Unscaled, m = 1, as iqc_certify gets it."""
        kappa, step, beta, gamma = self
        m = kappa**-0.5 if setup.scaled else 1.0
        alpha = step / (m * kappa)
        if beta == gamma == 0:
            A, B, C = [[1]], [[-alpha]], [[1]]
        elif setup.scaled:
            A, B, C = [[1, beta * m], [0, beta]], [[-alpha], [-alpha / m]], [[1, gamma * m]]
        else:
            A, B, C = [[1 + beta, -beta], [1, 0]], [[-alpha], [0]], [[1 + gamma, -gamma]]
        return (np.array(A, float), np.array(B), np.array(C, float), np.zeros((1, 1))), m, m * kappa


def nesterov(kappa: float) -> Momentum:
    beta = (kappa**0.5 - 1) / (kappa**0.5 + 1)
    return Momentum(kappa, 1, beta, beta)


def triple_momentum(kappa: float) -> Momentum:
    r = 1 - kappa**-0.5
    return Momentum(kappa, 1 + r, r**2 / (2 - r), r**2 / ((1 + r) * (2 - r)))


class System(Algorithm):
    """An AutoLyap algorithm with given matrices, and the oracles of another or one gradient."""

    def __init__(self, matrices: Matrices, like: Algorithm | None = None) -> None:
        oracles = (like.m, like.m_bar_is, like.I_func, like.I_op) if like else (1, [1], [1], [])
        super().__init__(len(matrices[0]), *oracles)
        self.matrices = matrices

    def get_ABCD(self, k: int) -> Matrices:
        return self.matrices


def unless_failed(solve: Callable[[], Any]) -> Any:
    """What a peer returns, or None if its solver fails."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return solve()
        except cp.SolverError:
            return None
        except BaseException as error:  # the class of Clarabel's panic cannot be imported
            if type(error).__name__ != "PanicException":
                raise
            return None


def autolyap_rho2(
    algorithm: Algorithm,
    classes: list[Any],
    setup: Setup,
    tol: float,
    lower: float,
    value: bool = False,
) -> float | None:
    """AutoLyap's rate for the distance or the value, within `tol`. None if none is below 1."""
    analysis = IterationIndependent.LinearConvergence
    if value:
        measure = analysis.get_parameters_function_value_suboptimality(algorithm)
    else:
        measure = analysis.get_parameters_distance_to_solution(algorithm)
    P, p, T, t = measure if len(measure) == 4 else (measure[0], None, measure[1], None)
    problem = InclusionProblem(classes), algorithm, setup.weight * P, T
    options = {
        "p": None if p is None else setup.weight * p,
        "t": t,
        "S_equals_T": True,
        "s_equals_t": True,
        "remove_C3": True,
        "verbosity": 0,
        "solver_options": SolverOptions(
            backend="cvxpy",
            cvxpy_solver="CLARABEL",
            cvxpy_solver_params=setup.clarabel,
            cvxpy_accept_inaccurate=not setup.strict,
        ),
    }

    def search() -> float | None:
        if not setup.bracketed:
            return analysis.bisection_search_rho(*problem, tol=tol, **options)["rho"]
        if lower + tol >= 1:
            return None
        first = IterationIndependent.search_lyapunov(*problem, rho=lower + tol, **options)
        if first["status"] == "feasible":
            return lower + tol
        return analysis.bisection_search_rho(*problem, lower_bound=lower, tol=tol, **options)["rho"]

    rho2 = unless_failed(search)
    return None if rho2 == 1 else rho2


def autolyap_momentum(setup: Setup, method: Momentum, tol: float, lower: float) -> float | None:
    matrices, m, L = method.posed(setup)
    return autolyap_rho2(System(matrices), [SmoothStronglyConvex(m, L)], setup, tol, lower)


def cvxpy_rho2(problem: cp.Problem, setup: Setup, tol: float, lower: float) -> float | None:
    """Bisect on the problem's parameter "rho2". None if no rate is below 1."""
    accepted = ["optimal"] if setup.strict else ["optimal", "optimal_inaccurate"]

    def feasible(rho2: float) -> bool:
        problem.param_dict["rho2"].value = rho2
        solved = unless_failed(
            lambda: problem.solve(solver="CLARABEL", max_threads=1, **setup.clarabel)
        )
        return solved is not None and problem.status in accepted

    low, high = (lower if setup.bracketed else 0.0), 1.0
    if setup.bracketed and low + tol < 1 and feasible(low + tol):
        return low + tol
    while high - low > tol:
        middle = (low + high) / 2
        low, high = (low, middle) if feasible(middle) else (middle, high)
    return high if high < 1 else None


def momentum_data(matrices: Matrices, m: float, L: float) -> dict[str, np.ndarray]:
    """The LMI's data, in the signals (state, u, u+). A matrix is flattened into a column."""
    A, B, C, _ = matrices
    basis = np.eye(len(A) + 2)
    state, (u, u_next) = basis[:-2], basis[-2:]
    following = A @ state + B * u
    points = [(0 * u, 0 * u), (C[0] @ state, u), (C[0] @ following, u_next)]

    def interpolation(points: list[tuple[np.ndarray, np.ndarray]], size: int) -> np.ndarray:
        """For each pair of points, the Q with f_i - f_j + Q >= 0."""
        forms = []
        for (yi, ui), (yj, uj) in permutations(points, 2):
            dy, excess = yi - yj, ui - uj - m * (yi - yj)
            Q = -np.outer(uj + m * dy / 2, dy) - np.outer(excess, excess) / (2 * (L - m))
            forms.append((Q + Q.T)[:size, :size].ravel() / 2)
        return np.transpose(forms)

    after = np.vstack([following, u_next])
    return {
        "advance": np.kron(after.T, after.T),
        "two_steps": interpolation(points, len(basis)),
        "one_step": interpolation(points[:2], len(basis) - 1),
    }


def momentum_lmi(n: int, weight: float, advance: Any, two_steps: Any, one_step: Any) -> cp.Problem:
    """The interpolation LMI with one past step and n states, on arrays or on cvxpy parameters."""
    P, p = cp.Variable((n + 1, n + 1), symmetric=True), cp.Variable()
    rho2, present = cp.Parameter(nonneg=True, name="rho2"), np.eye(n + 1, n + 2)
    falling, positive = cp.Variable(6, nonneg=True), cp.Variable(2, nonneg=True)
    values = np.transpose([fi - fj for fi, fj in permutations(np.eye(3, 2, -1), 2)])
    after = advance @ cp.vec(P, order="C") + two_steps @ falling
    known = cp.reshape(one_step @ positive, P.shape, order="C")
    constraints = [
        rho2 * (present.T @ P @ present) >> cp.reshape(after, (n + 2, n + 2), order="C"),
        cp.hstack([rho2 * p, -p]) >= values @ falling,
        P - known >> weight * np.diag([1] * n + [0]),
        p >= positive[1] - positive[0],
    ]
    return cp.Problem(cp.Minimize(0), constraints)


@cache
def reusable_lmi(n: int, weight: float) -> cp.Problem:
    small, large = (n + 1) ** 2, (n + 2) ** 2
    shapes = {"advance": (large, small), "two_steps": (large, 6), "one_step": (small, 2)}
    data = {name: cp.Parameter(shape, name=name) for name, shape in shapes.items()}
    return momentum_lmi(n, weight, **data)


def cvxpy_momentum(setup: Setup, method: Momentum, tol: float, lower: float) -> float | None:
    matrices, m, L = method.posed(setup)
    n, data = len(matrices[0]), momentum_data(matrices, m, L)
    if setup.reused:
        problem = reusable_lmi(n, setup.weight)
        for name, value in data.items():
            problem.param_dict[name].value = value
    else:
        problem = momentum_lmi(n, setup.weight, **data)
    return cvxpy_rho2(problem, setup, tol, lower)


# Each takes the method, the tolerance on rho2, and a lower bound that only a set-up peer uses.
PEERS = {
    "AutoLyap as it comes": partial(autolyap_momentum, AS_IT_COMES),
    "AutoLyap set up, with no lower bound": partial(
        autolyap_momentum, replace(AUTOLYAP_SET_UP, bracketed=False)
    ),
    "AutoLyap set up": partial(autolyap_momentum, AUTOLYAP_SET_UP),
    "cvxpy script as it comes": partial(cvxpy_momentum, AS_IT_COMES),
    "cvxpy script set up": partial(cvxpy_momentum, CVXPY_SET_UP),
}
