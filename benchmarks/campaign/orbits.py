"""A certificate's orbit, replayed on the method's own text and set against the classes.

Only what the calls return is taken from the certificate. The points follow from the text.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from campaign.interpreter import Oracles, period_of, program_of
from campaign.problem import Class, Problem

STEPS = 40  # whose points are set against one another, unless the orbit outgrows `RANGE` first
RANGE, ROUNDING = 1e3, 1e-7
RENUMBERING = {"shared-call", "carried-call", "extra-call"}  # rewrites that change the calls


def floats(entries: Any) -> np.ndarray:
    return np.vectorize(lambda entry: float(Fraction(entry)), otypes=[float])(entries)


@dataclass
class Given:
    """An oracle that returns the next of some given vectors, and notes who was asked."""

    name: str
    answers: Iterator[np.ndarray]
    asked: list[str]

    def value(self, *_: Any) -> np.ndarray:
        self.asked.append(self.name)
        return next(self.answers)

    def resolvent(self, v: np.ndarray, step: float) -> np.ndarray:
        return v - step * self.value()


def can_replay(problem: Problem, certificate: dict[str, Any]) -> bool:
    rewrites = {rewrite["kind"] for rewrite in certificate["problem"]["rewrites"]}
    return bool(problem.method.text) and not rewrites & RENUMBERING


def _matrices(problem: Problem, calls: int) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """[A B] and [C D] of one period, and the oracle of each call."""
    program, asked = program_of(problem), []
    units = iter(np.eye(len(program.states) + calls)[..., None])
    state = {name: next(units) for name in program.states}
    members = {name: Given(name, units, asked) for name in problem.classes}
    oracles = Oracles(members, np.zeros((1, 1), int), lambda *_: 0)
    for values in period_of(problem):
        state = program.step(state, oracles, values)
    return np.hstack(list(state.values())).T, np.hstack(oracles.points).T, asked


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a.conj() * b).real.sum(axis=-1)


def _slack(kind: Class, y: np.ndarray, u: np.ndarray, f: np.ndarray) -> float:
    """The least by which the class's inequalities hold, relative to the sizes of their terms."""
    m, L = kind.constants.get("m", kind.low), kind.constants.get("L", kind.high)
    y, u, f = (np.concatenate([part, 0 * part[:1]]) for part in (y, u, f))  # and the solution
    dy, du, size = y[:, None] - y, u[:, None] - u, np.sqrt(_dot(y, y) * _dot(u, u))
    if kind.name in ("sector", "quadratic-constraints"):
        is_same = _dot(dy, dy) <= ROUNDING**3 * _dot(y, y)
        differs = _dot(du, du) > ROUNDING**2 * _dot(u, u)
        if "offsets" not in kind.constants and (is_same & differs).any():
            return -math.inf  # no function has two values at one point
        return (_dot(u - m * y, L * y - u)[:-1] / (L * size[:-1])).min()
    bend = 0 if kind.name == "convex" else _dot(du - m * dy, du - m * dy) / (2 * (L - m))
    slack = f[:, None] - f - _dot(u[None], dy) - m * _dot(dy, dy) / 2 - bend
    return (slack / (size[:, None] + size + np.eye(len(f)))).min()


def faults(problem: Problem, witness: dict[str, Any]) -> Iterator[str]:
    """Each spiral has a complex coordinate of its own."""
    rho, values = float(Fraction(witness["rho"])), floats(witness["values"])
    step, query, asked = _matrices(problem, len(values))
    z = rho * np.exp(2j * np.pi * floats([spiral["turn"] for spiral in witness["spirals"]]))
    u, errors = (
        np.array([floats(one[key] or [[0, 0]] * len(values)) for one in witness["spirals"]])
        @ [1, 1j]
        for key in ("u", "error")
    )
    A, B = np.hsplit(step, [len(step)])
    states = [
        np.linalg.solve(turn * np.eye(len(A)) - A, B @ received)
        for turn, received in zip(z, u + errors, strict=True)
    ]
    y, u, errors = query @ np.hstack([states, u + errors]).T, u.T, errors.T
    if not _dot(y[0], y[0]) > 0:
        yield "the orbit is at the solution"
    if (_dot(errors, errors) > problem.noise.get("delta", 0) ** 2 * _dot(u, u)).any():
        yield "an error of the orbit is too large"
    count = STEPS if rho == 1 else int(min(STEPS, 2 + math.log(RANGE) / abs(math.log(rho))))
    k = np.arange(count)[:, None, None]
    for name, kind in problem.classes.items():
        own = np.array(asked) == name
        if kind.low <= 0 and not u[own].any() and not values[own].any():
            continue  # the zero function
        points, slopes = ((z**k * part[own]).reshape(-1, len(z)) for part in (y, u))
        heights = (rho ** (2 * k[:, 0]) * values[own]).ravel()
        if not _slack(kind, points, slopes, heights) > -ROUNDING:
            yield f"the orbit lies on no {name} of the class"
