"""All that an adversary chooses: the functions, the solution, the network, the map and the errors.

Each choice is a function of `Genes`, and every value of those gives a member of the classes.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import null_space

from campaign.problem import Class, Problem

STEEPEST = 7  # the logarithm of a slope that stands for infinity
TINY = 1e-150


@dataclass
class Extremes:
    """In place of a generator: most genes are then at the ends of their ranges."""

    random: np.random.Generator

    def normal(self, size: tuple[int, ...]) -> np.ndarray:
        values = self.random.normal(size=size)
        return np.where(self.random.random(size) < 0.85, np.sign(values) * np.pi / 2, values)


class Genes:
    """Real numbers for each of several worlds. A name gets random ones when it is first read."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random, self.values, self.places = random, np.zeros((1, 0)), {}

    def take(self, name: Hashable, *shape: int) -> np.ndarray:
        if name not in self.places:
            worlds, size = self.values.shape
            self.places[name] = slice(size, size + math.prod(shape))
            new = self.random.normal(size=(worlds, math.prod(shape)))
            self.values = np.hstack([self.values, new])
        return self.values[:, self.places[name]].reshape(-1, *shape)

    def between(self, name: Hashable, low: Any, high: Any, *shape: int) -> np.ndarray:
        """The ends are at -pi/2 and pi/2."""
        wave = np.sin(self.take(name, *shape))
        if np.all(np.isinf(high)):
            return low + np.exp(STEEPEST * wave) - math.exp(-STEEPEST)
        return low + (high - low) * (1 + wave) / 2


def norm(v: np.ndarray) -> np.ndarray:
    return np.sqrt((v * v).sum(axis=-1, keepdims=True))


def unit(v: np.ndarray) -> np.ndarray:
    return v / (norm(v) + TINY)


def mirrored(v: np.ndarray, normal: np.ndarray | None) -> np.ndarray:
    return v if normal is None else v - 2 * (v * normal).sum(axis=-1, keepdims=True) * normal


@dataclass(frozen=True)
class Kinked:
    """In mirrored coordinates, the gradient has one slope between two kinks and another outside."""

    outer: Any
    inner: Any
    first: Any = 0.0
    last: Any = 0.0
    normal: np.ndarray | None = None
    turn: Any = None  # an operator adds this multiple of a quarter turn of the first two axes

    def _clipped(self, t: Any) -> np.ndarray:
        return np.minimum(np.maximum(t, self.first), self.last)

    def _slope_sum(self, t: np.ndarray) -> np.ndarray:
        return self.outer * t + (self.inner - self.outer) * (self._clipped(t) - self._clipped(0))

    def gradient(self, y: np.ndarray) -> np.ndarray:
        u = mirrored(self._slope_sum(mirrored(y, self.normal)), self.normal)
        if self.turn is None:
            return u
        first, second = np.eye(y.shape[-1])[:2]
        return u + self.turn * (y[..., :1] * second - y[..., 1:2] * first)

    def solve(self, c: Any, r: np.ndarray) -> np.ndarray:
        """The y with gradient(y) + c y = r. If the coordinates are mirrored, c is one number."""
        r, at_first = mirrored(r, self.normal), self._slope_sum(self.first) + c * self.first
        inside = self._clipped(self.first + (r - at_first) / (self.inner + c)) - self._clipped(0)
        return mirrored((r - (self.inner - self.outer) * inside) / (self.outer + c), self.normal)

    def height(self, y: np.ndarray) -> np.ndarray:
        t, start = mirrored(y, self.normal), self._clipped(0)
        end = self._clipped(t)
        bent = (end - start) * (t - (end + start) / 2)
        return (self.outer * t * t / 2 + (self.inner - self.outer) * bent).sum(-1, keepdims=True)


@dataclass
class Adversary:
    """Errors of the largest size. Their directions depend on all that the step has computed."""

    genes: Genes
    shares: np.ndarray

    def __call__(self, number, shape, about, zero_mean, seen, coins) -> np.ndarray:
        take = self.genes.take
        direction = take(("error", number), *shape)
        for i, coin in enumerate(coins):
            direction = direction + coin * take(("error at a coin", number, i), *shape)
        for i, value in enumerate(seen if about is None else [*seen, about]):
            if value.shape[-1] == shape[1]:
                known = value if value.shape[-2] <= shape[0] else value.mean(-2, keepdims=True)
                direction = direction + known * take(("error by a line", number, i), shape[0], 1)
        return unit(direction) * (1 if about is None else norm(about))


@dataclass
class LinearAdversary:
    """A relative error is a multiple of its vector, and any other is constant."""

    genes: Genes
    has_floor: bool

    def __call__(self, number, shape, about, zero_mean, seen, coins) -> np.ndarray:
        if about is None:
            return unit(self.genes.take(("error", number), *shape)) * self.has_floor
        return about * self.genes.between(("multiple", number), -1, 1, shape[0], 1)


@dataclass(frozen=True)
class World:
    """A member has its solution at 0. Here it is asked at `points`, and returns `values` there."""

    size: int
    dual_size: int
    shares: np.ndarray  # of the clients, or the components
    members: dict[str, Any]
    errors: Callable[..., np.ndarray]
    sampled: str | None = None
    gossip: Callable[[int], np.ndarray] | None = None  # W at each step
    M: np.ndarray | None = None  # the linear map, or the coupling of a saddle function
    x: Any = 0.0
    y: Any = 0.0
    points: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    offsets: Any = 0.0  # the components' gradients at x*, less their mean
    block_size: int = 1  # the coordinates in a block

    def mean(self, v: np.ndarray) -> np.ndarray:
        return v if v.shape[-2] == 1 else (self.shares @ v)[..., None, :]

    def each(self, oracle: str, v: np.ndarray, step: float = 0) -> np.ndarray:
        """The u that each component has at v - step u."""
        value = self.values.get(oracle, 0) + (self.offsets if oracle == self.sampled else 0)
        member, v = self.members[oracle], v - self.points.get(oracle, 0)
        if not step:
            return member.gradient(v) + value
        return (v - member.solve(1 / step, v / step - value)) / step

    def height(self, oracle: str, y: np.ndarray) -> np.ndarray:
        """Of each component, above its tangent at the solution."""
        return self.members[oracle].height(y - self.points.get(oracle, 0))

    def whole(self, of_each: Callable[..., np.ndarray], oracle: str, v: np.ndarray) -> np.ndarray:
        """The mean over the components, at each client's point."""
        points = np.split(v, v.shape[-2], axis=-2)
        return np.concatenate([self.mean(of_each(oracle, point)) for point in points], axis=-2)

    def mix(self, v: np.ndarray, time: int) -> np.ndarray:
        return v if v.shape[-2] == 1 else self.gossip(time) @ v

    def linear_map(self, v: np.ndarray) -> np.ndarray:
        return v @ self.M.mT

    def adjoint(self, v: np.ndarray) -> np.ndarray:
        return v @ self.M

    def argmin(self, v: np.ndarray, step: float) -> np.ndarray:
        """M'M is diagonal."""
        pull = (self.adjoint(v) - self.x * self._squares) / step - self.values.get("f", 0)
        return self.x + self.members["f"].solve(self._squares / step, pull)

    @property
    def _squares(self) -> np.ndarray:
        return (self.M**2).sum(axis=-2, keepdims=True)

    def partials(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of f(x) + <y, M x> - concave(y)."""
        x, y = x - self.x, y - self.y
        in_x = self.members["f"].gradient(x) + self.adjoint(y) - self.values.get("g", 0)
        in_y = self.linear_map(x) - self.members["concave"].gradient(y) + self.values.get("h", 0)
        return in_x, in_y

    def saddle_height(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        coupling = (self.linear_map(x) * y).sum(axis=-1, keepdims=True)
        return self.height("f", x) + coupling - self.height("concave", y)

    def quadratic(self, genes: Genes, has_floor: bool) -> "World":
        """With the same solution."""
        members = {name: replace(one, inner=one.outer) for name, one in self.members.items()}
        return replace(self, members=members, errors=LinearAdversary(genes, has_floor))

    def shifted(self, random: np.random.Generator) -> "World":
        """With a random solution, at which the oracles do not vanish one by one."""
        x, g = random.normal(size=(2, 1, 1, self.size))
        y, h = random.normal(size=(2, 1, 1, self.dual_size))
        values = {"g": g} if "g" in self.members else {}
        points = {"f": x, "g": x}
        if "concave" in self.members:
            values |= {"h": h} if "h" in self.members else {}
            return replace(self, x=x, y=y, points={"g": x, "h": y}, values=values)
        values["f"] = -values.get("g", 0)
        if self.M is not None:
            if not self.members.keys() & {"h", "l"}:  # the constraint M x = 0
                x[..., : self.dual_size] = 0
            points |= {"h": y, "l": self.linear_map(x)}
            values |= {"f": values["f"] - self.adjoint(y), "h": self.linear_map(x), "l": y}
        return replace(self, x=x, y=y, points=points, values=values)


def stated_count(problem: Problem) -> int:
    """Of the components; 0 if there may be any number."""
    return problem.classes["f"].constants.get("n", len(problem.values.get("W", ())))


@dataclass(frozen=True)
class Sizes:
    size: int
    dual_size: int
    clients: int

    @classmethod
    def of(cls, problem: Problem, random: np.random.Generator) -> "Sizes":
        """A lower bound on the singular values leaves a kernel on one side only."""
        values, text = problem.values, problem.method.text
        is_tall = values.get("tall", False) if values.get("s_min") else random.random() < 0.5
        sizes = (2, 3) if is_tall else (3, 2)
        if "s_max" not in values and "partial" not in text:
            sizes = (values.get("blocks", 2), 0)
        is_sum = problem.classes["f"].name == "finite-sum"
        clients = stated_count(problem) or int(random.integers(2, 5))
        return cls(*sizes, clients if is_sum else 1)


def world_of(problem: Problem, sizes: Sizes, genes: Genes, has_offsets: bool) -> World:
    """With the solution at 0."""
    f, values, n = problem.classes["f"], problem.values, sizes.clients
    shares, members, more = np.full(n, 1 / n), {}, {}
    for name, kind in problem.classes.items():
        size = sizes.dual_size if name in "hl" else sizes.size
        members[name] = _member(genes, name, kind, n if name == "f" else 1, size)
    if f.name == "finite-sum":
        members["f"], more["sampled"] = _lifted(members["f"], f), "f"
        if has_offsets:
            offsets = genes.take("offsets", n, sizes.size)
            offsets = offsets - offsets.mean(axis=1, keepdims=True)
            variance = (norm(offsets) ** 2).mean(axis=1, keepdims=True)
            more["offsets"] = offsets * np.sqrt(f.constants["sigma2"] / (variance + TINY))
    if "L_block" in values:
        members["f"] = _flattened(members["f"], f.low, values["L_block"])
    if "argmin" in problem.method.text:  # which then has a closed form
        members["f"] = replace(members["f"], normal=None)
    if "s_max" in values:
        more["M"] = _diagonal(genes, sizes, values.get("s_min", 0), values["s_max"])
    if f.name == "saddle" or f.rotates:
        # With curvatures within r of c, the Jacobian has a norm of at most r + sqrt(c^2 + |M|^2).
        high = genes.between("curvature", f.low, f.high, 1, 1)
        kind = replace(f, high=high)
        members["f"] = _member(genes, "f", kind, 1, sizes.size)
        room = (f.high - (high - f.low) / 2) ** 2 - ((high + f.low) / 2) ** 2
        coupling = np.sqrt(np.maximum(room, 0))
        if f.rotates:
            members["f"] = replace(members["f"], turn=genes.between("turn", 0, coupling, 1, 1))
        else:
            members["concave"] = _member(genes, "concave", kind, 1, sizes.dual_size)
            more["M"] = _diagonal(genes, sizes, 0, coupling)
    if "mix" in problem.method.text:
        more["gossip"] = _network(genes, values, n)
    return World(sizes.size, sizes.dual_size, shares, members, Adversary(genes, shares), **more)


def _member(genes: Genes, name: str, kind: Class, count: int, size: int) -> Kinked:
    outer, inner = (genes.between((name, k), kind.low, kind.high, count, size) for k in "oi")
    first, width = (genes.take((name, key), count, size) for key in ("kink", "width"))
    normal = unit(genes.take((name, "mirror"), count, size))
    inner = outer if kind.name == "quadratic" else inner
    return Kinked(outer, inner, first - width**2 / 2, first + width**2 / 2, normal)


def _lifted(f: Kinked, kind: Class) -> Kinked:
    """Components that share their kinks, with slopes raised until their mean is at least m."""
    m, L = kind.constants["m"], kind.high
    if kind.low >= m:
        return f

    def lifted(slopes: np.ndarray) -> np.ndarray:
        mean = np.minimum(slopes.mean(axis=1, keepdims=True), m)
        return slopes + (L - slopes) * (m - mean) / (L - mean + TINY)

    shared = (part[:, :1] for part in (f.first, f.last, f.normal))
    return Kinked(lifted(f.outer), lifted(f.inner), *shared)


def _flattened(f: Kinked, m: float, limit: float) -> Kinked:
    """With slopes lowered until the curvature along each coordinate is at most the limit."""
    mirror = mirrored(np.eye(f.outer.shape[-1]), f.normal)
    steepest = (np.maximum(f.outer, f.inner) @ mirror**2).max(axis=-1, keepdims=True)
    share = (limit - m) / (np.maximum(steepest, limit) - m)
    return replace(f, outer=m + share * (f.outer - m), inner=m + share * (f.inner - m))


def _diagonal(genes: Genes, sizes: Sizes, low: Any, high: Any) -> np.ndarray:
    """Any map is diagonal in some coordinates, and the functions have their own."""
    return genes.between("singular", low, high, 1, sizes.size) * np.eye(sizes.dual_size, sizes.size)


def _network(genes: Genes, values: dict[str, Any], n: int) -> Callable[[int], np.ndarray]:
    is_symmetric, rest = "w_norm" not in values, null_space(np.ones((1, n)))
    varies = values.get("w_varies", not is_symmetric)

    def gossip(time: int) -> np.ndarray:
        if "W" in values:
            return np.array(values["W"])
        time = time % 3 * varies
        high = values["w_max" if is_symmetric else "w_norm"]
        gains = genes.between(("gains", time), values.get("w_min", -high), high, 1, n - 1)
        left, right = (
            mirrored(rest, unit(genes.take(("gossip", time, side), 1, n - 1)))
            for side in (0, 0 if is_symmetric else 1)
        )
        return 1 / n + left * gains @ right.mT

    return gossip
