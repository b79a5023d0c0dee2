"""For a system with no oracle, P solves rho2 P - E[A'PA] = 2 rho2 I. That needs no SDP."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter
from itertools import product

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from iqc_certify.core.exact import LARGE, MAX_DIGITS, ONE, binary, identity, submatrix
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.flow import cayley_loop
from iqc_certify.core.witnesses.linear import closed_loop
from iqc_certify.core.witnesses.stability import Loop
from iqc_certify.sdp.pencil import as_array

REFINEMENTS, RESIDUAL = 3, 0.2  # solves in floats, and the share of I that their error may take
UNRESOLVED = 1e-12  # an eigenvalue this small beside the entries is lost in floats
MAX_CONDITION = 1e3  # of the eigenvectors: its square is the constant, and the equation gives 1e7
ROOM = 1e-4  # by which P exceeds I, so that it can be rounded for printing
SPARE_DIGITS = 100  # of those that a file can hold, for a denominator


def lyapunov_solutions(problem: Problem, rho2: fmpq) -> Iterator[fmpq_mat]:
    """Candidates for P, at the rising precision that defective or badly scaled matrices need."""
    if (flow := problem.flow) is None:
        loop = closed_loop(problem, {}, fmpq(0))
    elif (step := cayley_loop(flow, flow.velocity.A, flow.decay_rate(rho2))) is not None:
        loop, rho2 = step, fmpq(1)
    else:
        return
    is_small = loop.is_deterministic and loop.sizes[0] <= LARGE
    if is_small and (P := _from_eigenvectors(loop.steps[0][1])) is not None:
        yield P
    yield from _solutions(loop, rho2)


def _from_eigenvectors(A: fmpq_mat) -> fmpq_mat | None:
    """The squared length in a basis of eigenvectors, in which each coordinate falls by itself.

    The equation's P grows as rho nears the spectral radius, and with it the constant in the bound.
    """
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
        vectors = np.linalg.eig(as_array(A)).eigenvectors
        if np.linalg.cond(vectors) < MAX_CONDITION:
            coordinates = np.linalg.inv(vectors) * np.linalg.norm(vectors, 2)  # so that P >= I
            P = (coordinates.conj().T @ coordinates).real
            P = (P + P.T) / 2 * (1 + ROOM)
            return fmpq_mat([list(map(binary, line)) for line in P.tolist()])
    return None


def _solutions(loop: Loop, rho2: fmpq) -> Iterator[fmpq_mat]:
    (size,) = loop.sizes
    growth = sum(weight * entry**2 for weight, A in loop.steps for entry in A.entries()) / rho2
    # Rounding to this grid moves rho2 P - A'PA by less than rho2 I.
    grid = 2 ** (size * (2 + growth.ceil())).bit_length()

    def rounded(P: fmpq_mat) -> fmpq_mat:
        entries = [(entry * grid).floor() for entry in (P + P.transpose()).entries()]
        return fmpq_mat(size, size, entries) / grid

    if loop.is_deterministic and size > LARGE:
        if (P := _in_floats(loop.steps[0][1], rho2)) is not None:
            yield rounded(P)
        if (P := _by_blocks(loop.steps[0][1], rho2)) is not None:
            yield P
    for precision in (128, 512, 2048, 8192):
        if precision * size**3 > 2**30:
            return
        if loop.is_deterministic:
            with working_precision(precision):
                P = _by_doubling(loop, rho2)
        else:
            P = loop.approximate_solution(rho2, precision)
        if P is not None:
            yield rounded(P if loop.is_deterministic else P * rho2)


def _in_floats(A: fmpq_mat, rho2: fmpq) -> fmpq_mat | None:
    """The solution of P - A'PA/rho2 = I, if floats can hold it."""
    from scipy.linalg import solve_discrete_lyapunov

    step, size = as_array(A) / math.sqrt(rho2), A.nrows()
    P, residual = np.zeros((size, size)), np.eye(size)
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, np.linalg.LinAlgError):
        for _ in range(REFINEMENTS):
            P += solve_discrete_lyapunov(step.T, residual)
            residual = np.eye(size) - P + step.T @ P @ step
            if np.linalg.norm(residual) + np.finfo(float).eps * np.linalg.norm(P) < RESIDUAL:
                return fmpq_mat(size, size, list(map(binary, P.ravel().tolist())))
    return None


def _by_blocks(A: fmpq_mat, rho2: fmpq) -> fmpq_mat | None:
    """A block diagonal P, if A is block triangular in some order of the states.

    Each diagonal block has its own P_i, in whose norm it is faster than rho by a slack. The weight
    of a block is so far above the weights of those it feeds, that all links fit in the slacks.
    This P has few long entries, where the solution of the equation has them everywhere.
    """
    from scipy.sparse.csgraph import connected_components

    entries = abs(as_array(A))
    count, labels = connected_components(entries > 0, connection="strong")
    if count == 1:
        return None
    members = labels == np.arange(count)[:, None]
    groups = [np.flatnonzero(line).tolist() for line in members]
    links = members @ entries @ members.T * (1 - np.eye(count))  # at least the norm of each block
    crowd = max((links > 0).sum(axis=axis).max() for axis in (0, 1))
    parts = []
    for group in groups:
        block = Loop([(ONE, submatrix(A, group, group))], (len(group),))
        if (part := next(_solutions(block, rho2), None)) is None:
            return None
        parts.append(part)
    low, high = np.array([_log_eigenvalues(part) for part in parts]).T
    slack = math.log2(rho2) / 2 - 1 - high  # in bits, as are the weights
    fed = {j: np.flatnonzero(links[:, j]).tolist() for j in range(count)}
    P, weights = 0 * A, np.zeros(count)
    for j in TopologicalSorter(fed).static_order():
        needed = weights + high - low[j] - slack - slack[j]
        needed = needed[fed[j]] + 2 * np.log2(2 * crowd * links[fed[j], j])
        weights[j] = math.ceil(needed.max(initial=0))
        scaled = parts[j] * fmpq(2) ** int(weights[j])
        for (a, b), entry in zip(product(groups[j], repeat=2), scaled.entries(), strict=True):
            P[a, b] = entry
    return P if (weights + high).max() * math.log10(2) < MAX_DIGITS - SPARE_DIGITS else None


def _log_eigenvalues(P: fmpq_mat) -> tuple[float, float]:
    """Bounds in bits on the least and the largest eigenvalue of P >= I."""
    bits = max(entry.floor().bit_length() for entry in P.entries())
    least, largest = np.linalg.eigvalsh(as_array(P / fmpq(2) ** bits))[[0, -1]]
    return (bits + math.log2(least) if least > UNRESOLVED else 0.0), bits + math.log2(largest)


def _by_doubling(loop: Loop, rho2: fmpq) -> fmpq_mat | None:
    """The sum of (A^k)' A^k / rho2^k, with twice as many terms at each round."""
    A = (arb_mat(loop.steps[0][1]) / arb(rho2).sqrt()).mid()
    P = arb_mat(identity(A.nrows()))
    for _ in range(200):
        largest = max(abs(entry) for entry in A.entries())
        if largest * A.nrows() < 0.01:
            return fmpq_mat([[entry.mid().fmpq() for entry in line] for line in P.tolist()])
        if largest > arb(2) ** ctx.prec:
            break
        P, A = (P + A.transpose() * P * A).mid(), (A * A).mid()
    return None
