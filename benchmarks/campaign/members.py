"""Concrete members of a problem's classes, and errors that its noise admits. The solution is 0."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from campaign.problem import Class, Problem


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


@dataclass(frozen=True)
class Affine:
    """Component i returns slopes[i] y + offsets[i]: a quadratic, or a linear operator."""

    slopes: np.ndarray  # (components, dimension, dimension)
    offsets: np.ndarray  # (components, dimension)
    unit: np.ndarray | float = 1.0  # the weight of the offsets, in each run

    @property
    def count(self) -> int:
        return len(self.slopes)

    def value(self, y: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        slopes, offsets = self.slopes[drawn % self.count], self.offsets[drawn % self.count]
        return apply(slopes.mean(axis=1), y) + self.unit * offsets.mean(axis=1)

    def resolvent(self, v: np.ndarray, step: float) -> np.ndarray:
        inverse = np.linalg.inv(np.eye(v.shape[1]) + step * self.slopes[0])
        return apply(inverse, v - step * self.unit * self.offsets[0])


def broken_line(y: np.ndarray, knots: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The function through the origin with slopes[j] from knots[j] to knots[j + 1]."""
    starts, ends = knots[:-1], knots[1:]
    lengths = np.minimum(np.maximum(y, starts), ends) - np.minimum(np.maximum(0, starts), ends)
    return (slopes * lengths).sum(axis=0)


@dataclass(frozen=True)
class Kinked:
    """Functions on the line, one for each run and component, of three quadratic pieces each."""

    knots: np.ndarray  # (4, runs, components), the outer two infinite
    slopes: np.ndarray  # (3, runs, components)
    offsets: np.ndarray | float = 0.0  # the components' gradients at the solution

    @classmethod
    def drawn(cls, random: np.random.Generator, low: np.ndarray, high: float) -> "Kinked":
        """`low` is the least curvature, for each run and component."""
        # A kink at the solution is felt however small the iterates become.
        first = random.normal(size=low.shape) * (random.random(low.shape) < 0.7)
        second, far = first + random.exponential(size=low.shape), np.full(low.shape, np.inf)
        is_low = random.random((3, *low.shape)) < 0.5
        is_low[1] = ~is_low[0]
        return cls(np.array([-far, first, second, far]), np.where(is_low, low, high))

    @property
    def count(self) -> int:
        return self.slopes.shape[2]

    def value(self, y: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        values = broken_line(y, self.knots, self.slopes) + self.offsets
        if self.count == 1:
            return values
        return np.take_along_axis(values, drawn, axis=1).mean(axis=1, keepdims=True)

    def resolvent(self, v: np.ndarray, step: float) -> np.ndarray:
        knots = self.knots.copy()
        for knot in knots[1:-1]:
            knot += step * broken_line(knot, self.knots, self.slopes)
        return broken_line(v, knots, 1 / (1 + step * self.slopes))


@dataclass(frozen=True)
class Law:
    """A call at y with the value u has the error G[j] y + gain u + b[j], with chances[j]."""

    chances: np.ndarray
    G: np.ndarray
    b: np.ndarray
    gain: float = 0.0

    def error(
        self, outcome: np.ndarray, y: np.ndarray, u: np.ndarray, unit: np.ndarray | float
    ) -> np.ndarray:
        return apply(self.G[outcome], y) + self.gain * u + unit * self.b[outcome]


@dataclass(frozen=True)
class Instance:
    """Affine oracles, and the law of the error at each explicit call of a step."""

    members: dict[str, Affine]
    laws: tuple[Law, ...]
    dimension: int = 1

    def __str__(self) -> str:
        slopes = {name: member.slopes.squeeze().tolist() for name, member in self.members.items()}
        return f"the slopes {slopes}" if self.members else "no oracle"


def certain(dimension: int = 1, gain: float = 0.0, bias: float = 0.0) -> Law:
    return Law(np.ones(1), np.zeros((1, dimension, dimension)), np.full((1, dimension), bias), gain)


def coin_flips(sigma2: float, beta2: float, dimension: int = 1) -> Law:
    """Errors of mean zero, whose variance is exactly beta2 |y|^2 + sigma2."""
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=2)))
    G = math.sqrt(beta2) * signs[:, 0, None, None] * np.eye(dimension)
    b = math.sqrt(sigma2 / dimension) * signs[:, 1, None] * np.ones(dimension)
    return Law(np.full(4, 1 / 4), G, b)


def least_squares(model: dict) -> Law:
    """The gradient of (v - u'w)^2 + reg |w|^2/2 for one observation, about the minimizer."""
    if "rows" in model:
        rows = np.array(model["rows"])
        u, v, chances = rows[:, :-1], rows[:, -1], np.full(len(rows), 1 / len(rows))
    else:  # three points have the first five moments of a Gaussian, and four matter
        nodes = [(-math.sqrt(3), 1 / 6), (0, 2 / 3), (math.sqrt(3), 1 / 6)]
        axes = [nodes] * len(model["covariance"]) + [[(-1, 1 / 2), (1, 1 / 2)]]
        grid = np.array(list(itertools.product(*axes)))
        points = grid[..., 0] * np.sqrt([*model["covariance"], model["noise_variance"]])
        u, v, chances = points[:, :-1], points[:, -1], grid[..., 1].prod(axis=1)
    G = 2 * u[:, :, None] * u[:, None, :] + model.get("reg", 0) * np.eye(u.shape[1])
    pull = 2 * u * v[:, None]
    minimizer = np.linalg.solve(np.tensordot(chances, G, 1), chances @ pull)
    return Law(chances, G, G @ minimizer - pull)


def draws_of(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Each batch of components, or mode, that a step may draw; and its probability."""
    if chances := problem.method.matrices.get("probabilities"):
        return np.arange(len(chances))[:, None], np.array(chances)
    entries, batch = range(components_of(problem)), problem.values.get("batch", 1)
    if problem.values.get("replacement", True):
        draws = list(itertools.product(entries, repeat=batch))
    else:
        draws = list(itertools.combinations(entries, batch))
    return np.array(draws), np.full(len(draws), 1 / len(draws))


def components_of(problem: Problem) -> int:
    return problem.classes["f"].constants.get("n", 1) if problem.classes else 1


def component_slopes(f: Class) -> list[np.ndarray]:
    """Extreme curvatures of the components of a finite sum, each with a mean of m or more."""
    m, L, n = (f.constants[name] for name in ("m", "L", "n"))
    patterns = [np.full(n, m), np.full(n, L)]
    for steep in sorted({1, n - 1} - {0, n}):
        rest = max(f.low, (n * m - steep * L) / (n - steep))
        patterns.append(np.array([L] * steep + [rest] * (n - steep)))
    return patterns


def component_offsets(f: Class) -> np.ndarray:
    """The components' gradients at the solution: of mean zero, and of mean square sigma2."""
    offsets = np.arange(f.constants["n"]) - (f.constants["n"] - 1) / 2
    return offsets * math.sqrt(f.constants["sigma2"]) / (offsets.std() or 1)


def slopes_of(kind: Class, natural: float) -> list[complex]:
    """The ends of a class and a point between; a complex slope turns the plane."""
    between = math.sqrt(kind.low * kind.high) if kind.low > 0 else min(natural, kind.high)
    slopes = [kind.low, between, kind.high]
    if kind.rotates:
        sizes = [between, kind.high]
        slopes += [complex(kind.low, math.sqrt(max(size**2 - kind.low**2, 0))) for size in sizes]
    return slopes


def affine_members(problem: Problem) -> Iterator[tuple[dict[str, Affine], int]]:
    """Oracles that add up to zero at the origin, and their dimension."""
    f = problem.classes["f"]
    if f.name == "finite-sum":
        for slopes in component_slopes(f):
            yield {"f": Affine(slopes[:, None, None], component_offsets(f)[:, None])}, 1
        return
    dimension = 2 if any(kind.rotates for kind in problem.classes.values()) else 1
    choices = [slopes_of(kind, f.high) for kind in problem.classes.values()]
    offsets = np.arange(len(choices)) - (len(choices) - 1) / 2
    for slopes in itertools.product(*choices):
        members = {}
        for oracle, h, offset in zip(problem.classes, slopes, offsets, strict=True):
            turn = np.array([[h.real, -h.imag], [h.imag, h.real]])[None, :dimension, :dimension]
            members[oracle] = Affine(turn, np.full((1, dimension), offset * f.low))
        yield members, dimension


def zero_mean_law(problem: Problem, dimension: int = 1) -> Law:
    sigma2 = problem.noise.get("sigma2", 0) + problem.classes["f"].constants.get("offsets", 0)
    beta2 = problem.noise.get("beta2", 0)
    return coin_flips(sigma2, beta2, dimension) if sigma2 or beta2 else certain(dimension)


def instances_of(problem: Problem, calls: int) -> Iterator[Instance]:
    """Affine instances of the problem, for a method with so many explicit calls in a step."""
    if problem.model and "hessian" not in problem.model:
        law = least_squares(problem.model)
        hessian = np.tensordot(law.chances, law.G, 1)
        cost = Affine(hessian[None], np.zeros((1, len(hessian))))
        yield Instance({"f": cost}, (replace(law, G=law.G - hessian),) * calls, len(hessian))
        return
    if not problem.classes:
        yield Instance({}, ())
        return
    f, signs = problem.classes["f"], list(itertools.product([-1, 1], repeat=calls))
    for members, dimension in affine_members(problem):
        if delta := problem.noise.get("delta"):
            for chosen in signs:
                laws = tuple(certain(dimension, gain=sign * delta) for sign in chosen)
                yield Instance(members, laws, dimension)
        else:
            yield Instance(members, (zero_mean_law(problem, dimension),) * calls, dimension)
    if offset := f.constants.get("offsets"):
        # The constraint is |u - centre y|^2 <= radius^2 |y|^2 + offset, which admits a bias.
        centre = replace(members["f"], slopes=np.full((1, 1, 1), (f.low + f.high) / 2))
        for chosen in signs:
            laws = tuple(certain(bias=sign * math.sqrt(offset)) for sign in chosen)
            yield Instance({"f": centre}, laws)


def kinked_members(problem: Problem, random: np.random.Generator, runs: int) -> dict[str, Kinked]:
    members = {}
    for oracle, kind in problem.classes.items():
        if kind.name == "finite-sum":
            low = random.choice(np.array(component_slopes(kind)), size=runs)
        else:
            low = np.full((runs, 1), kind.low)
        members[oracle] = Kinked.drawn(random, low, kind.high)
    return members
