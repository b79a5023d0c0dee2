"""The user's equations on concrete functions: a search for a bad run, and the given example."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from campaign.bounds.interpreter import Interpreter, States
from campaign.bounds.members import Box, Clipped, Genes, members_of, signed
from campaign.bounds.question import Example, Question

RUNS, PARENTS, GENERATIONS = 120, 8, 5  # of the search in each dimension
MOST_GENES = 300
FAR = 3  # typical lengths, from the origin to the solution
SCALINGS = 3  # of a start, towards the edge of what is allowed
EDGE = 1 + 1e-12  # a start may be this much too large, by rounding


@dataclass
class Concrete:
    """A `World` of arrays. Its members are moved from the origin to the solution."""

    members: dict[str, Any]
    solution: np.ndarray
    error: Callable[[np.ndarray], np.ndarray | float]  # of an explicit call with this value
    found: list[tuple[str, np.ndarray, np.ndarray]] = field(default_factory=list)

    def call(self, name: str, point: np.ndarray, step: float | None = None) -> np.ndarray:
        verb, _, oracle = name.partition("_")
        member = self.members[oracle or "f"]
        if verb == "lmo":
            return self.solution + member.lmo(point)
        if verb in ("prox", "resolvent"):
            result = self.solution + member.prox(point - self.solution, step)
            self.found.append((oracle or "f", result, (point - result) / step))
            return result
        value = member.gradient(point - self.solution)
        return value + self.error(value)

    def gap(self, point: np.ndarray) -> np.ndarray:
        return sum(member.value(point - self.solution) for member in self.members.values())

    def gradient(self, point: np.ndarray, oracle: str | None = None) -> np.ndarray:
        if oracle is None:
            return sum(self.gradient(point, name) for name in self.members)
        if point is self.solution:
            return self.members[oracle].tilt
        found = (value for name, at, value in self.found if name == oracle and at is point)
        return next(found, self.members[oracle].gradient(point - self.solution))

    def square(self, vector: np.ndarray) -> np.ndarray:
        return (vector**2).sum(axis=1)


def reader(genome: np.ndarray) -> Genes:
    positions = count()

    def genes(*shape: int) -> np.ndarray:
        columns = [next(positions) for _ in range(np.prod(shape))]
        return genome[:, columns].reshape(-1, *shape)

    return genes


def drawn_world(question: Question, genes: Genes, dimension: int) -> Concrete:
    def error(value: np.ndarray) -> np.ndarray | float:
        if not question.noise:
            return 0.0
        direction = signed(genes(dimension)) + 1e-9
        lengths = [np.linalg.norm(v, axis=1, keepdims=True) for v in (value, direction)]
        return question.noise["delta"] * direction * lengths[0] / lengths[1]

    length, has_values = question.length, "value" in (question.start, question.measure)
    members = members_of(question.classes, genes, dimension, length, question.curvature, has_values)
    return Concrete(members, FAR * length * signed(genes(dimension)), error)


def drawn_start(program: Interpreter, world: Concrete, genes: Genes) -> tuple[States, np.ndarray]:
    """States about as far out as the start allows, and the start's quantity there."""
    question, dimension = program.question, world.solution.shape[1]
    names = ["x0", *program.vectors] if question.start == "state" else ["x0"]
    moves = {name: question.length * signed(genes(dimension)) for name in names}
    if question.start == "state":  # a velocity is a sum of gradients
        for name in question.method.velocities:
            moves[name] *= genes(1) ** 4
    region = world.members.get("g")
    is_inside = isinstance(region, Box) and (
        question.start == "value" or "lmo" in question.method.text
    )
    for scaling in range(SCALINGS + 2):
        if is_inside:
            moves["x0"] = region.prox(moves["x0"])
        free = {name: program.rest(world, name) + move for name, move in moves.items()}
        first = program.first_states(free["x0"], free)
        size = program.start(world, first, free["x0"])
        # A convex quantity that vanishes at the solution shrinks at least as its argument does.
        ratio = question.size / size[:, None]
        factor = np.sqrt(ratio) if scaling < SCALINGS else np.minimum(ratio, 1)
        moves = {name: move * np.minimum(factor, 1e3) for name, move in moves.items()}
    return first, size


def measured(program: Interpreter, genome: np.ndarray, dimension: int) -> np.ndarray:
    """The measure of each run; minus infinity for one that the question does not allow."""
    genes = reader(genome)
    world = drawn_world(program.question, genes, dimension)
    first, size = drawn_start(program, world, genes)
    run = program.run(world, first)
    measures = np.min(program.measures(world, run), axis=0)
    is_allowed = (size <= program.question.size * EDGE) & ~np.isnan(measures)
    return np.where(is_allowed, measures, -np.inf)


def worst_run(question: Question, seed: int) -> float:
    """The largest measure that some generations of random runs reach."""
    program, random, worst = Interpreter(question), np.random.default_rng(seed), -np.inf
    for dimension in (1, 2 + seed % 2 * (not question.classes["f"].rotates)):
        genome = random.random((RUNS, MOST_GENES))
        for generation in range(1, GENERATIONS + 1):
            with np.errstate(all="ignore"):
                measures = measured(program, genome, dimension)
            worst = max(worst, measures.max())
            parents = genome[np.argsort(measures)[-PARENTS:]]
            genome = parents[np.arange(RUNS) % PARENTS]
            changes = random.normal(size=(RUNS - PARENTS, MOST_GENES)) * 0.2 / generation
            genome[PARENTS:] = np.clip(genome[PARENTS:] + changes, 0, 1)
    return float(worst)


def replayed(question: Question, example: Example) -> tuple[float, float, float]:
    """On the example: the start's quantity, the measure, and the largest excess of an error."""
    program, excesses = Interpreter(question), [0.0]
    inputs = [(label, np.array([[value, 0.0]])) for label, value in example.inputs]
    errors = (vector for label, vector in inputs if label.startswith("error"))

    def error(value: np.ndarray) -> np.ndarray | float:
        if not question.noise:
            return 0.0
        vector = next(errors, 0 * value)
        excesses.append(np.linalg.norm(vector) - question.noise["delta"] * np.linalg.norm(value))
        return vector

    members = {n: Clipped(**keys, length=question.length) for n, keys in example.oracles.items()}
    world = Concrete(members, np.zeros((1, 2)), error)
    free = {label.removesuffix("[0]"): vector for label, vector in inputs}
    x0 = free.get("x0", world.solution)
    first = program.first_states(x0, free)
    measures = program.measures(world, program.run(world, first))
    return program.start(world, first, x0).item(), np.min(measures).item(), max(excesses)
