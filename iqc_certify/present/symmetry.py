"""What the proof for a random method looks like: whether it treats all components alike."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.system import Dynamics
from iqc_certify.present.outcome import Outcome
from iqc_certify.sdp.solvers import Array

EQUAL = 1e-4  # the relative spread below which a solver's numbers count as equal


@dataclass(frozen=True)
class Symmetry:
    """Fields are None where they do not apply to the problem or the LMI."""

    equal_multipliers: bool | None  # whether all components f_i have the same multiplier
    permutation_invariant: bool | None  # whether P is unchanged by renumbering the components
    blocks: dict[str, float] | None  # then, P has only these distinct entries

    def rows(self) -> list[tuple[str, str]]:
        rows = []
        if self.equal_multipliers is not None:
            how = "equal" if self.equal_multipliers else "not equal"
            rows.append(("multipliers", f"{how} across the components"))
        if self.blocks is not None:
            entries = ", ".join(f"({pair}): {entry:.6g}" for pair, entry in self.blocks.items())
            rows.append(("P", f"permutation invariant, with entries {entries}"))
        return rows


def symmetry_of(outcome: Outcome) -> Symmetry | None:
    """For a jump system or a table method, if it calls an oracle and has a proof."""
    problem, system, lmi = outcome.problem, outcome.problem.system, outcome.used_lmi
    if outcome.proof is None or not (system.calls and isinstance(system, JumpSystem | TableSystem)):
        return None
    if outcome.lmi in ("by-component", "two-step"):  # their V is not on the state alone
        return None
    equal = None
    if problem.mean is not None and system.draws != 1:
        given = outcome.multipliers
        of_components = [given[f.label] for f in lmi.decrease.facts if f.name.is_about_an_oracle]
        equal = _are_equal(of_components, max(of_components))
    if not system.tables or lmi.weights:
        return Symmetry(equal, None, None)
    matrices = outcome.matrices
    if "P_spread" in matrices:
        return Symmetry(equal, True, _lifted_blocks(system, matrices["P"], matrices["P_spread"]))
    blocks = _observed_blocks(system, matrices["P"])
    return Symmetry(equal, blocks is not None, blocks)


def _are_equal(values: list[float], scale: float) -> bool:
    return max(values) - min(values) <= EQUAL * scale


def _pair_names(system: Dynamics, a: int, b: int) -> list[str]:
    """The kinds of entry of P between states a <= b: at one index, and for tables at two."""
    first, second = (
        f"{name}_i" if name in system.tables else name
        for name in (system.states[a], system.states[b])
    )
    if system.states[a] in system.tables and system.draws != 1:
        return [f"{first}, {second}", f"{first}, {second[:-1]}j"]
    return [f"{first}, {second}"]


def _lifted_blocks(system: Dynamics, P: Array, spread: Array) -> dict[str, float]:
    """V = z'P z + mean of d_j' P_spread d_j, written out in the entries of the tables."""
    shared, n = len(P) - len(spread), system.draws or 1
    blocks: dict[str, float] = {}
    for a, b in combinations_with_replacement(range(len(P)), 2):
        if a < shared:
            entries = [P[a, b] if b < shared else P[a, b] / n]
        else:
            apart = (P[a, b] - spread[a - shared, b - shared]) / n**2
            entries = [apart + spread[a - shared, b - shared] / n, apart]
        blocks.update(zip(_pair_names(system, a, b), map(float, entries), strict=False))
    return blocks


def _observed_blocks(system: Dynamics, P: Array) -> dict[str, float] | None:
    """The same entries, read off the full P; None if it does not have that pattern."""
    shared, n = len(system.states) - len(system.tables), system.draws or 1
    starts = [*range(shared), *range(shared, len(P) + 1, n)]
    blocks = {}
    for a, b in combinations_with_replacement(range(len(system.states)), 2):
        block = P[starts[a] : starts[a + 1], starts[b] : starts[b + 1]]
        same_index = np.eye(n, dtype=bool) if a >= shared else np.ones(block.shape, dtype=bool)
        scale = (P[starts[a], starts[a]] * P[starts[b], starts[b]]) ** 0.5
        for name, where in zip(_pair_names(system, a, b), (same_index, ~same_index), strict=False):
            if not _are_equal(block[where].tolist(), scale):
                return None
            blocks[name] = float(block[where].mean())
    return blocks
