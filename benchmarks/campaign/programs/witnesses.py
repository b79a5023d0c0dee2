"""A certificate's witness, as a world with all of its agents and coordinates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigvals, null_space

from campaign.orbits import floats
from campaign.problem import Problem
from campaign.programs.interpreter import Text
from campaign.programs.moments import Linearized
from campaign.programs.worlds import Kinked, World, stated_count

ROUNDING = 1e-9


@dataclass(frozen=True)
class Graph:
    """It returns U s at Y s."""

    Y: np.ndarray
    U: np.ndarray

    def gradient(self, y: np.ndarray) -> np.ndarray:
        return y @ (self.U @ np.linalg.inv(self.Y)).T

    def solve(self, c: Any, r: np.ndarray) -> np.ndarray:
        return r @ (self.Y @ np.linalg.inv(self.U + np.reshape(c, (-1, 1)) * self.Y)).T

    def height(self, y: np.ndarray) -> np.ndarray:
        is_finite = np.linalg.det(self.Y) != 0
        return (y * self.gradient(y)).sum(axis=-1, keepdims=True) / 2 if is_finite else 0 * y


def linearized(problem: Problem, text: Text, claims: Any, witness: dict[str, Any]) -> Linearized:
    """With no n, a group is one client, whose weight is its share."""
    values, groups = problem.values, witness.get("groups", [{"share": 1, "curvature": 0}])
    shares, slopes = floats([[group["share"], group["curvature"]] for group in groups]).T
    n = stated_count(problem)
    counts = np.round(shares * n).astype(int) if n else np.ones(len(groups), dtype=int)
    group = np.repeat(np.arange(len(groups)), counts)
    M = floats(witness["linear_map"]) if "linear_map" in witness else None
    members = {"f": Kinked(slopes[group, None], slopes[group, None])}
    for name, graph in witness["oracles"].items():
        Y, U = (np.kron(np.eye(values.get("blocks", 1)), floats(graph[key])) for key in "YU")
        members[name] = Graph(Y, U)
        if problem.classes[name].name == "saddle":
            members |= {name: Kinked(U[0, 0], U[0, 0]), "concave": Kinked(-U[1, 1], -U[1, 1])}
            M = U[1:, :1]
    multiples = floats(witness.get("errors", [0] * len(groups)))[group, None]
    across = floats(witness.get("across", [0] * len(groups)))[group, None]
    block_size = 2 if "across" in witness else 1

    def errors(number, shape, about, zero_mean, seen, coins) -> Any:
        if about is None:
            return np.zeros(shape)
        if zero_mean:
            return about * np.ones((shape[0], 1))
        if block_size == 1:
            return about * multiples[: shape[0]]
        turned = about @ np.kron(np.eye(shape[1] // 2), [[0, 1], [-1, 0]])
        return about * multiples[: shape[0]] + turned * across[: shape[0]]

    within = np.eye(len(group)) - (group[:, None] == group) / counts[group]
    least = values.get("w_min", -values.get("w_norm", 0))
    networks = [
        floats(W)[np.ix_(group, group)] / counts[group] + least * within
        for W in witness.get("gossip", ())
    ]
    dual_size, size = (0, block_size * values.get("blocks", 1)) if M is None else M.shape
    world = World(
        size,
        dual_size,
        (shares / counts)[group],
        members,
        errors,
        "f" if "groups" in witness else None,
        lambda time: networks[time % len(networks)],
        M,
        block_size=block_size,
    )
    modes = tuple(witness.get("modes", [0]))
    return Linearized(text, world, claims, modes, math.lcm(len(modes), len(networks) or 1))


def trespasses(problem: Problem, run: Linearized) -> Iterator[str]:
    """The parts of a witness that the problem does not allow."""
    values, world = problem.values, run.world

    def leaves(numbers: Any, low: float, high: float) -> bool:
        slack = ROUNDING * max(abs(low), 1)
        return bool(np.any((numbers < low - slack) | (numbers > high * (1 + ROUNDING) + slack)))

    for name, kind in problem.classes.items():
        member = world.members[name]
        if kind.name == "saddle":
            a, b, c = member.outer, world.M[0, 0], world.members["concave"].outer
            slopes = np.array([a, c, np.linalg.norm([[a, b], [b, -c]], 2)])
        elif kind.rotates:  # its least monotonicity, and its norm
            slope = member.U @ np.linalg.inv(member.Y)
            slopes = np.array(
                [np.linalg.eigvalsh(slope + slope.T)[0] / 2, np.linalg.norm(slope, 2)]
            )
        else:
            slopes = eigvals(member.U, member.Y).real if isinstance(member, Graph) else member.outer
        high = min(kind.high, values.get("L_block", math.inf)) if name == "f" else kind.high
        if leaves(slopes, kind.low, high):
            yield name
        if kind.name == "finite-sum" and leaves(world.shares @ slopes, kind.constants["m"], high):
            yield "the mean of the components"
    probe = np.ones((len(world.shares), world.size))
    error = world.errors(1, probe.shape, probe, False, [], [])
    if leaves(np.linalg.norm(error, axis=1) / world.size**0.5, 0, 1):
        yield "an error"
    if "s_max" in values:
        square = world.M.T @ world.M if values.get("tall") else world.M @ world.M.T
        if leaves(np.linalg.eigvalsh(square), values.get("s_min", 0) ** 2, values["s_max"] ** 2):
            yield "M"
    for time in range(run.period) if run.text.is_network else ():
        W, roots = world.gossip(time), np.sqrt(world.shares)
        rest = null_space(roots[None])
        moved = rest.T @ (roots[:, None] * W / roots) @ rest
        is_allowed = np.allclose(W.sum(axis=1), 1) and np.allclose(world.shares @ W, world.shares)
        if "W" in values:
            is_allowed &= np.allclose(W, values["W"])
        elif "w_norm" in values:
            is_allowed &= not leaves(np.linalg.svdvals(moved), 0, values["w_norm"])
        else:
            is_allowed &= np.allclose(moved, moved.T)
            is_allowed &= not leaves(np.linalg.eigvalsh(moved), values["w_min"], values["w_max"])
        if not values.get("w_varies", "w_norm" in values):
            is_allowed &= np.allclose(W, world.gossip(0))
        if not is_allowed:
            yield "W"
