"""Clarabel on a sparse program. Nothing that it returns is trusted."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from iqc_certify.sdp.solvers import Array, Cone, run_clarabel


class Answer(NamedTuple):
    x: Array
    z: Array  # the multiplier of the cone constraint
    has_settled: bool  # if not, the program probably has no strictly feasible point


def solve(
    cost: Array, G: Any, offset: Array, zeros: int, cone: Cone, tolerance: float, damping: float = 0
) -> Answer | None:
    """Minimize cost'x + damping |x|^2/2 with G x + offset in {0} x cone. None if that fails."""
    import clarabel

    if not np.isfinite(cost.sum() + G.data.sum() + offset.sum()):
        return None
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.max_iter = False, 1, 50 if damping else 80
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    # The program arrives scaled, and split into blocks.
    settings.equilibrate_enable = settings.presolve_enable = False
    settings.chordal_decomposition_enable = False
    settings.iterative_refinement_enable = False  # it takes a third of the time, and gains nothing
    settings.static_regularization_constant = 3e-8  # at the default, corrections often break down
    cones = [clarabel.ZeroConeT(zeros), clarabel.NonnegativeConeT(cone.scalars)]
    cones += [clarabel.PSDTriangleConeT(size) for size in cone.blocks]
    count = len(cost)
    quadratic = sparse.csc_array((np.full(count, damping), np.arange(count), np.arange(count + 1)))
    try:
        found = run_clarabel(quadratic, cost, -G.tocsc(), offset, cones, settings)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a Rust panic is not an Exception
        return None
    x, z = np.array(found.x), np.array(found.z)
    has_failed = "Infeasible" in str(found.status) or not np.isfinite(x.sum() + z.sum())
    return None if has_failed else Answer(x, z, found.iterations < settings.max_iter)
