"""What the solution for a random method looks like: its symmetry, and whether P can be diagonal."""

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from flint import fmpq_mat

from iqc_certify.core.exact import outward
from iqc_certify.core.jumps import TableSystem
from iqc_certify.sdp.solvers import packing
from iqc_certify.search.upper.bounds import LmiSearch

if TYPE_CHECKING:
    from iqc_certify.search.result import Result

EQUAL = 1e-4  # the relative spread below which a solver's numbers count as equal


@dataclass(frozen=True)
class Structure:
    """Fields are None where they do not apply to the problem or the LMI."""

    equal_multipliers: bool | None  # whether all components f_i have the same multiplier
    permutation_invariant: bool | None  # whether P is unchanged by renumbering the components
    blocks: dict[str, float] | None  # then, P has only these distinct entries
    diagonal_gap: float | None  # the best gap proved with a diagonal P
    diagonal_enough: bool  # whether that reaches `at_rho2`, or else proves convergence

    def rows(self, asked: bool) -> list[tuple[str, str]]:
        rows = []
        if self.equal_multipliers is not None:
            how = "equal" if self.equal_multipliers else "not equal"
            rows.append(("multipliers", f"{how} across the components"))
        if self.blocks is not None:
            entries = ", ".join(f"({pair}): {entry:.6g}" for pair, entry in self.blocks.items())
            rows.append(("P", f"permutation invariant, with entries {entries}"))
        goal = "this rate" if asked else "convergence"
        gap = (
            "" if self.diagonal_gap is None else f"; its best gap is about {self.diagonal_gap:.7g}"
        )
        return [
            *rows,
            ("diagonal P", f"{'' if self.diagonal_enough else 'not '}enough for {goal}{gap}"),
        ]


def structure_of(result: "Result") -> Structure:
    system, search = result.problem.system, result.search
    of_components = [value for name, value in result.multipliers.items() if " of f_" in name]
    comparable = of_components and result.problem.mean is not None  # a lone f_i is called f
    equal = _are_equal(of_components, max(of_components)) if comparable else None
    invariant = blocks = None
    if isinstance(system, TableSystem) and result.lmi != "reduced-values":
        blocks = (
            _lifted_blocks(system, result)
            if result.lmi == "reduced"
            else _observed_blocks(system, result)
        )
        invariant = blocks is not None
    if isinstance(system, TableSystem) and system.n > 1:
        search = replace(search, family="reduced")
    found = search.driver(search.pencil.restricted(_diagonal_basis(search))).maximize(
        search.limit, None, -1.0
    )
    gap = None if found is None else found.checked.gap
    enough = gap is not None and (gap > 0 if result.at_rho2 is None else 1 - gap <= result.at_rho2)
    return Structure(equal, invariant, blocks, outward(gap, upper=False), enough)


def _are_equal(values: list[float], scale: float) -> bool:
    return max(values) - min(values) <= EQUAL * scale


def _pair_names(system: TableSystem, a: int, b: int) -> list[str]:
    """The kinds of entry of P between states a <= b: at one index, and for tables at two."""
    first, second = (
        name + "_i" * (name in system.tables) for name in (system.states[a], system.states[b])
    )
    two_indices = a >= len(system.shared) and system.n > 1
    return [f"{first}, {second}", *[f"{first}, {second[:-1]}j"] * two_indices]


def _lifted_blocks(system: TableSystem, result: "Result") -> dict[str, float]:
    """V = z'P z + mean of d_j' P_spread d_j, written out in the entries of the tables."""
    P, spread, shared, n = (
        result.matrices["P"],
        result.matrices["P_spread"],
        len(system.shared),
        system.n,
    )
    blocks: dict[str, float] = {}
    for a, b in zip(*(indices.tolist() for indices in np.triu_indices(len(P))), strict=True):
        if a < shared:
            entries = [P[a, b] / (1 if b < shared else n)]
        else:
            apart = (P[a, b] - spread[a - shared, b - shared]) / n**2
            entries = [apart + spread[a - shared, b - shared] / n, *[apart] * (n > 1)]
        blocks.update(zip(_pair_names(system, a, b), map(float, entries), strict=True))
    return blocks


def _observed_blocks(system: TableSystem, result: "Result") -> dict[str, float] | None:
    """The same entries, read off the full P; None if it does not have that pattern."""
    P, shared, n = result.matrices["P"], len(system.shared), system.n
    starts = [*range(shared), *range(shared, len(P) + 1, n)]
    blocks = {}
    for a, b in zip(
        *(indices.tolist() for indices in np.triu_indices(len(system.states))), strict=True
    ):
        block = P[starts[a] : starts[a + 1], starts[b] : starts[b + 1]]
        same_index = np.eye(n, dtype=bool) if a >= shared else np.ones(block.shape, dtype=bool)
        scale = (P[starts[a], starts[a]] * P[starts[b], starts[b]]) ** 0.5
        for name, where in zip(_pair_names(system, a, b), (same_index, ~same_index), strict=False):
            if not _are_equal(block[where].tolist(), scale):
                return None
            blocks[name] = float(block[where].mean())
    return blocks


def _diagonal_basis(search: LmiSearch) -> fmpq_mat:
    """The unknowns that a diagonal P leaves, as columns. It weighs mean and spread alike."""
    columns, sizes = search.pencil.columns, search.lmi.matrices

    def diagonal(name: str) -> list[int]:
        return (columns[name] + packing(sizes[name]).positions.diagonal()).tolist()

    groups = [[column] for column in diagonal("P")]
    for group, column in zip(
        groups[::-1], diagonal("P_spread")[::-1] if "P_spread" in sizes else (), strict=False
    ):
        group.append(column)
    groups += [[columns[name]] for name in search.lmi.scalars]
    width = search.pencil.data.shape[2]
    return fmpq_mat(
        width, len(groups), [int(i in group) for i, group in product(range(width), groups)]
    )
