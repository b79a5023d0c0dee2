"""Thin adapters that solve one margin problem. Nothing they return is trusted.

    maximize t   subject to   G z - t e in the cone,   e' G z = e' e

With `fixed`, only the first row has the margin t, and fixed z = 1 takes the place of the trace.
The cone is a product of nonnegative numbers and semidefinite matrices, and e is its identity.
Matrices are packed by columns of the upper triangle, with off-diagonal entries times sqrt(2).
"""

import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from iqc_certify.base.errors import unknown_name

Array = NDArray[np.float64]
SPARSE_FROM = 24  # unknowns; with fewer, a sparser basis costs more than it saves
DUAL_FROM = 60  # unknowns, from which the solver is given the dual if that has far fewer
LONG_FROM = 400  # rows, from which a solve may take a good part of a second
BRIEF = 10_000  # entries of a problem that SCS is done with in well under a second


class Cone(NamedTuple):
    scalars: int
    blocks: tuple[int, ...]


class Packing(NamedTuple):
    """Where the entries of a symmetric matrix go."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    weights: Array
    positions: NDArray[np.intp]  # of entry (i, j) in the packed vector


@lru_cache(maxsize=256)
def packing(size: int) -> Packing:
    columns, rows = np.tril_indices(size)
    positions = np.zeros((size, size), dtype=np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return Packing(rows, columns, np.where(rows == columns, 1.0, np.sqrt(2)), positions)


@lru_cache(maxsize=256)
def cone_identity(cone: Cone) -> Array:
    diagonals = [packing(size).rows == packing(size).columns for size in cone.blocks]
    return np.concatenate([np.ones(cone.scalars), *diagonals])


class Solution(NamedTuple):
    point: Array  # z
    margin: float  # t
    dual: Array  # the multiplier of the cone constraint


class Solver(NamedTuple):
    """`solve(G, cone, fixed, digits)` returns None if it has nothing to offer.

    The digits are those of the margin that are wanted. A solver may give more or fewer.
    """

    solve: Callable[[Array, Cone, Array | None, int], Solution | None]
    is_default: bool = False  # only Clarabel is also given sparse programs


class _Standard:
    """minimize c'x subject to b - A x in the cone.

    x is z, but for one entry: the equation determines that, and t takes its place. A solver that is
    given the equation itself needs a regularization that costs digits and doubles its iterations.
    """

    def __init__(self, G: Array, cone: Cone, fixed: Array | None) -> None:
        e = cone_identity(cone)
        equation, value = (e @ G, e @ e) if fixed is None else (fixed, 1.0)
        self.pivot = pivot = int(abs(equation).argmax())
        self.ratios, self.start = equation / equation[pivot], value / equation[pivot]
        self.A, self.b = G[:, pivot, None] * self.ratios - G, self.start * G[:, pivot]
        self.A[:, pivot] = e if fixed is None else np.eye(1, len(e))[0]
        self.c = np.zeros(len(equation))
        self.c[pivot] = -1

    def solution(self, x: Any, dual: Any) -> Solution:
        point = np.array(x, dtype=float)
        margin, point[self.pivot] = float(point[self.pivot]), 0
        point[self.pivot] = self.start - self.ratios @ point
        return Solution(point, margin, np.array(dual, dtype=float))


class _Columns(NamedTuple):
    """The attributes of a SciPy CSC matrix that Clarabel reads.

    Building and unpacking a real one adds 8% to a rate and to a point of a sweep.
    """

    data: list[float]
    indices: list[int]
    indptr: list[int]
    shape: tuple[int, int]
    has_canonical_format: bool = True


@lru_cache(maxsize=16)
def _clarabel_layout(cone: Cone, rows: int, columns: int) -> tuple[Any, _Columns, _Columns]:
    import clarabel

    cones = [clarabel.NonnegativeConeT(cone.scalars)]
    cones += [clarabel.PSDTriangleConeT(size) for size in cone.blocks]
    dense = _Columns(
        [], list(range(rows)) * columns, list(range(0, rows * columns + 1, rows)), (rows, columns)
    )
    return cones, _Columns([], [], [0] * (columns + 1), (columns, columns)), dense


@cache
def _clarabel_settings(digits: int) -> Any:
    import clarabel

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.max_iter = False, 1, 60
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 10.0**-digits
    # The problem arrives conditioned, dense and without redundant rows.
    settings.equilibrate_enable = settings.presolve_enable = False
    settings.chordal_decomposition_enable = False
    settings.iterative_refinement_enable = False
    settings.static_regularization_constant = 1e-9  # more slows the last steps; less breaks them
    return settings


def run_clarabel(P: Any, q: Any, A: Any, b: Any, cones: Any, settings: Any) -> Any:
    """Python sees no Ctrl-C during a solve, so a long one runs beside the thread that waits for it.

    The solver swallows what its callback raises. That only asks whether anyone is still waiting.
    """
    import clarabel

    if len(b) < LONG_FROM:
        return clarabel.DefaultSolver(P, q, A, b, cones, settings).solve()
    from concurrent.futures import ThreadPoolExecutor

    is_abandoned, beside = False, ThreadPoolExecutor(1)

    def solve() -> Any:
        solver = clarabel.DefaultSolver(P, q, A, b, cones, settings)
        solver.set_termination_callback(lambda _: is_abandoned)
        return solver.solve()

    try:
        return beside.submit(solve).result()
    except KeyboardInterrupt:
        is_abandoned = True
        raise
    finally:
        beside.shutdown(wait=not is_abandoned)


def _sparser(G: Array, cone: Cone) -> tuple[Array, Array]:
    """(G W, W), where the new unknowns are well-chosen rows of G, scalar ones where possible."""
    from scipy.linalg import qr

    preference = np.where(np.arange(len(G)) < cone.scalars, 30.0, 1.0)
    chosen = qr(G.T * preference, mode="r", pivoting=True)[1][: G.shape[1]]
    change = np.linalg.inv(G[chosen])
    sparser = G @ change
    sparser[chosen] = np.eye(len(chosen))
    return sparser, change


def _minimized(c: Array, A: Array, b: Array, cone: Cone, digits: int, is_dense: bool) -> Any:
    """Clarabel's answer to: minimize c'x subject to b - A x in the cone."""
    cones, no_quadratic, dense = _clarabel_layout(cone, *A.shape)
    if is_dense:
        matrix = dense._replace(data=A.ravel(order="F").tolist())
    else:
        columns, rows = np.nonzero(A.T)
        starts = np.searchsorted(columns, np.arange(A.shape[1] + 1))
        matrix = _Columns(A[rows, columns].tolist(), rows.tolist(), starts.tolist(), dense.shape)
    settings = _clarabel_settings(digits)
    return run_clarabel(no_quadratic, c.tolist(), matrix, b.tolist(), cones, settings)


def _solve_dual_with_clarabel(G: Array, cone: Cone, digits: int) -> Solution:
    """Where G is nearly square, the dual has few unknowns: it is a e + N w, with G'N = 0.

    It minimizes a e'e = 1 - e'N w over those of trace 1 in the cone. The multiplier is G z - t e.
    """
    e, count = cone_identity(cone), G.shape[1]
    Q, R = np.linalg.qr(G, mode="complete")
    centre, traces = e / (e @ e), e @ Q[:, count:]
    traceless = Q[:, count:] - np.outer(centre, traces)
    result = _minimized(-traces, -traceless, centre, cone, digits, is_dense=True)
    slack = np.array(result.z)
    margin = 1 - float(centre @ slack)
    point = np.linalg.solve(R[:count], (slack + margin * e) @ Q[:, :count])
    return Solution(point, margin, centre + traceless @ result.x)


def _solve_with_clarabel(G: Array, cone: Cone, fixed: Array | None, digits: int) -> Solution:
    if fixed is None and G.shape[1] >= DUAL_FROM and 0 < 2 * (len(G) - G.shape[1]) < G.shape[1]:
        return _solve_dual_with_clarabel(G, cone, digits)
    G, change = _sparser(G, cone) if G.shape[1] >= SPARSE_FROM else (G, None)
    problem = _Standard(G, cone, fixed if fixed is None or change is None else fixed @ change)
    result = _minimized(problem.c, problem.A, problem.b, cone, digits, is_dense=change is None)
    found = problem.solution(result.x, result.z)
    return found if change is None else found._replace(point=change @ found.point)


@contextmanager
def _holding_interrupts(G: Array) -> Iterator[None]:
    """SCS forgets a Ctrl-C in its setup or last steps, which are much of a brief solve."""
    if G.size > BRIEF or sys.platform == "win32":
        yield
        return
    held = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


def _pass_on_interruption(result: dict[str, Any]) -> None:
    """SCS catches Ctrl-C itself, and reports it as a status."""
    if result["info"]["status"] == "interrupted":
        raise KeyboardInterrupt


def _solve_with_scs(G: Array, cone: Cone, fixed: Array | None, digits: int) -> Solution:
    import scs
    from scipy.sparse import csc_matrix

    problem = _Standard(G, cone, fixed)
    order, start = [np.arange(cone.scalars)], cone.scalars
    for size in cone.blocks:  # SCS packs the lower triangle by columns
        order.append(start + packing(size).positions[np.triu_indices(size)])
        start += len(order[-1])
    rows = np.concatenate(order)
    data = {"A": csc_matrix(problem.A[rows]), "b": problem.b[rows], "c": problem.c}
    cones = {"l": cone.scalars, "s": list(cone.blocks)}
    with _holding_interrupts(G):
        result = scs.solve(data, cones, verbose=False, eps_abs=1e-8, eps_rel=1e-8, max_iters=5000)
    _pass_on_interruption(result)
    return problem.solution(result["x"], result["y"][np.argsort(rows)])


def _solve_with_cvxpy(
    name: str, G: Array, cone: Cone, fixed: Array | None, digits: int
) -> Solution:
    import cvxpy

    standard, start = _Standard(G, cone, fixed), cone.scalars
    x: Any = cvxpy.Variable(G.shape[1])
    slack = standard.b - standard.A @ x
    constraints: list[Any] = [slack[:start] >= 0] if start else []
    for size in cone.blocks:
        _, _, weights, positions = packing(size)
        block = (slack[start : start + len(weights)] / weights)[positions.ravel()]
        constraints.append(cvxpy.reshape(block, (size, size), order="C") >> 0)
        start += len(weights)
    problem = cvxpy.Problem(cvxpy.Minimize(standard.c @ x), constraints)
    with warnings.catch_warnings(action="ignore"):  # in steps, as `solve` hides the solver's status
        data, chain, inverse = problem.get_problem_data(name, solver_opts={})
        with _holding_interrupts(G):
            result = chain.solve_via_data(problem, data)
        if name == "SCS":
            _pass_on_interruption(result)
        problem.unpack_results(result, chain, inverse)
    duals = [np.atleast_1d(constraint.dual_value) for constraint in constraints]
    for i, size in enumerate(cone.blocks, start=bool(cone.scalars)):
        rows, columns, weights, _ = packing(size)
        duals[i] = duals[i][rows, columns] * weights
    return standard.solution(x.value, np.concatenate(duals))


def _guarded(
    solve: Callable[..., Solution], G: Array, cone: Cone, fixed: Array | None, digits: int
) -> Solution | None:
    if not np.isfinite(G.sum()):
        return None
    try:
        found = solve(G, cone, fixed, digits)
    except (KeyboardInterrupt, SystemExit, ImportError):
        raise
    except BaseException:  # a Rust panic is not an Exception
        return None
    is_finite = found and np.isfinite(found.point.sum() + found.margin + found.dual.sum())
    return found if is_finite else None


def find_solver(name: str) -> Solver:
    """`clarabel` and `scs` are called directly; `cvxpy:NAME` or any other name goes to cvxpy."""
    folded = str(name).strip().lower()
    if folded == "clarabel":
        return Solver(partial(_guarded, _solve_with_clarabel), is_default=True)
    if folded == "scs":
        return Solver(partial(_guarded, _solve_with_scs))
    from cvxpy.reductions.solvers.defines import INSTALLED_CONIC_SOLVERS, SOLVER_MAP_CONIC

    def handles_matrices(solver: Any) -> bool:
        return any("PSD" in kind.__name__ for kind in solver.SUPPORTED_CONSTRAINTS)

    able = [
        key.lower() for key in INSTALLED_CONIC_SOLVERS if handles_matrices(SOLVER_MAP_CONIC[key])
    ]
    bare = folded.removeprefix("cvxpy:")
    if bare not in able:
        raise unknown_name("semidefinite solver", name, able)
    return Solver(partial(_guarded, partial(_solve_with_cvxpy, bare.upper())))
