"""An LMI as a cvxpy problem, for users who want to extend it."""

from typing import TYPE_CHECKING, Any

from iqc_certify.sdp.pencil import Pencil
from iqc_certify.sdp.solvers import packing

if TYPE_CHECKING:
    import cvxpy


def to_cvxpy(pencil: Pencil, rho2: float) -> "cvxpy.Problem":
    """Variables are named as in a certificate. Data are rounded to floats, and not rescaled."""
    import cvxpy

    parts: list[Any] = []
    for name in pencil.columns:
        if name in pencil.lmi.matrices:
            size = pencil.lmi.matrices[name]
            P = cvxpy.Variable((size, size), symmetric=True, name=name)
            parts.append(P[packing(size).rows, packing(size).columns])
        else:
            parts.append(cvxpy.reshape(cvxpy.Variable(name=name), (1,), order="C"))
    x, rate = cvxpy.hstack(parts), cvxpy.Parameter(name="rho2", nonneg=True, value=rho2)
    base, slope = pencil.data
    slack = (base - slope).astype(float) @ x + rate * (slope.astype(float) @ x)
    constraints = [x[pencil.columns[pencil.lmi.unit]] == 1, slack[: pencil.cone.scalars] >= 0]
    for size, rows in pencil.blocks():
        entries = slack[rows.start + packing(size).positions.ravel()]
        constraints.append(cvxpy.reshape(entries, (size, size), order="C") >> 0)
    return cvxpy.Problem(cvxpy.Minimize(0), constraints)
