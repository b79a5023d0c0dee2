"""The user's equations on a table of points that is said to grow without limit.

Each call is answered from the table, whose points are tested against the textbook inequality.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from campaign.bounds.interpreter import Interpreter
from campaign.bounds.question import Point, Question, Tabled
from campaign.problem import Class

ROUNDING = 1e-9  # relative to the largest entry of its kind


class NotInTable(Exception):
    pass


class Sizes(NamedTuple):
    y: float
    u: float


class Looked:
    """A `World`. Of several answers at one point, calls take each in turn."""

    def __init__(self, question: Question, table: Tabled) -> None:
        self.points, self.delta = table.points, question.noise.get("delta", 0)
        self.sizes = Sizes(*(max(abs(p[i]).max() for p in self.points) for i in (2, 3)))
        self.unused = [p for p in self.points if p.role == "call"]
        self.solution = self.points[0].y
        self.errors = (v for label, v in table.inputs.items() if label.startswith("error"))
        self.found: list[tuple[np.ndarray, Point]] = []

    def _near(self, oracle: str, v: np.ndarray, y: float, u: float, among: list[Point]) -> Point:
        """The first at which this combination of the point and the answer is v."""
        for p in (p for p in among if p.oracle == oracle):
            if abs(y * p.y + u * p.u - v).max() <= ROUNDING * np.dot(self.sizes, (y, abs(u))):
                return p
        raise NotInTable(f"the table has no point of {oracle} for {v}")

    def call(self, name: str, point: np.ndarray, step: float | None = None) -> np.ndarray:
        verb, _, oracle = name.partition("_")
        weights = (0, -1) if verb == "lmo" else (1, step or 0)
        answers = [*self.unused, *(p for p in self.points if p.role != "probe")]
        p = self._near(oracle or "f", point, *weights, answers)
        self.unused = [other for other in self.unused if other is not p]
        if verb == "lmo" or step:
            self.found.append((result := p.y.copy(), p))
            return result
        error = next(self.errors, 0 * p.u)
        if np.linalg.norm(error) > self.delta * np.linalg.norm(p.u) * (1 + ROUNDING):
            raise NotInTable("an error is too long")
        return p.u + error

    def _all_at(self, point: np.ndarray, among: list[Point]) -> dict[str, Point]:
        oracles = dict.fromkeys(p.oracle for p in self.points)
        near = {oracle: self._near(oracle, point, 1, 0, among) for oracle in oracles}
        return near | {p.oracle: p for at, p in self.found if at is point}

    def gap(self, point: np.ndarray) -> float:
        optimum = sum(p.f for p in self.points if p.role == "solution")
        return sum(p.f for p in self._all_at(point, self.points).values()) - optimum

    def gradient(self, point: np.ndarray, oracle: str | None = None) -> np.ndarray:
        answers = [*self.unused, *(p for p in self.points if p.role != "probe")]
        return sum(p.u for p in self._all_at(point, answers).values() if oracle in (None, p.oracle))

    def square(self, vector: np.ndarray) -> float:
        return vector @ vector


def is_interpolated(kind: Class, points: list[Point], sizes: Sizes) -> bool:
    """A probe of a set may have a positive value, which then stands for infinity."""
    m, L = kind.low, kind.constants.get("L", np.inf)
    rounding = ROUNDING * sizes.y * (sizes.u + abs(m) * sizes.y)
    for p, q in permutations(points, 2):
        y, u = p.y - q.y, p.u - q.u - m * (p.y - q.y)
        if p.f - q.f - q.u @ y - m / 2 * y @ y - u @ u / (2 * (L - m)) < -rounding:
            return False
        is_inside = "probe" not in (p.role, q.role)
        if is_inside and y @ y > kind.constants.get("D", np.inf) ** 2 * (1 + ROUNDING):
            return False
    is_set = kind.name in ("indicator", "bounded-set")
    return not (is_set and any(p.f for p in points if p.role != "probe"))


def ungrown(question: Question, tables: tuple[Tabled, ...], lower: float) -> Iterator[str]:
    """What is wrong with the tables at t = 0 and at ever larger t."""
    program, measures = Interpreter(question), []
    for table in tables:
        world = Looked(question, table)
        for name, kind in question.classes.items():
            if not is_interpolated(
                kind, [p for p in table.points if p.oracle == name], world.sizes
            ):
                yield f"the table's {name} is not {kind.name}"
        if abs(sum(p.u for p in table.points if p.role == "solution")).max() > 0:
            yield "the table's x* is no solution"
        free = {label.removesuffix("[0]"): vector for label, vector in table.inputs.items()}
        x0 = free.get("x0", world.solution)
        first = program.first_states(x0, free)
        try:
            measures.append(min(program.measures(world, program.run(world, first))))
            start = program.start(world, first, x0)
        except NotInTable as error:
            yield str(error)
            return
        if start > question.size * (1 + ROUNDING):
            yield f"the table starts at {start}"
    if not np.isclose(measures[0], lower, rtol=1e-6, atol=ROUNDING * abs(measures[-1])):
        yield f"bound_lower = {lower}, but the table gives {measures[0]}"
    if not measures[0] < measures[1] < measures[2]:
        yield f"the table's measures are {measures}"
