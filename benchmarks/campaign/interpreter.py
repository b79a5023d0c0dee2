"""Runs update equations as they are written, on many runs at once.

A vector is an array (runs, dimension), and a table an array (entries, runs, dimension). Every call
in the text is made, in order, with an error of its own. Nothing is merged, removed or repaired.

Two calls serve to state what a user gives by other means: `full(y)` is the gradient of a whole
finite sum, and `pick(a, b, ...)` is the number that belongs to the drawn mode of a jump system.
"""

import ast
import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from campaign.problem import Number, Problem

State = dict[str, np.ndarray]
Error = Callable[[int, np.ndarray, np.ndarray], np.ndarray]  # of a call's number, point and value
ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


@dataclass
class Oracles:
    """What the calls of one step return."""

    members: dict[str, Any]  # by oracle
    drawn: np.ndarray  # (runs, batch): the components or the mode of this step
    error: Error
    points: list[np.ndarray] = field(default_factory=list)
    explicit_calls: int = 0

    def call(self, name: str, point: np.ndarray, step: float | None = None) -> np.ndarray:
        kind, _, oracle = name.partition("_")
        member = self.members[oracle or "f"]
        if kind == "full":
            every = [np.full_like(self.drawn, i) for i in range(member.count)]
            return sum(member.value(point, drawn) for drawn in every) / member.count
        if kind in ("prox", "resolvent"):
            self.points.append(member.resolvent(point, step))
            return self.points[-1]
        self.points.append(point.copy())
        value = member.value(point, self.drawn)
        self.explicit_calls += 1
        return value + self.error(self.explicit_calls - 1, point, value)


def parse(text: str) -> list[ast.stmt]:
    return ast.parse(text.replace("^", "**")).body


def shift_of(node: ast.expr) -> tuple[str, int]:
    """The name and the shift in time of x, x[k], x[k+1] or x[k-2]."""
    if isinstance(node, ast.Name):
        return node.id, 0
    if isinstance(node.slice, ast.Name):
        return node.value.id, 0
    sign = 1 if isinstance(node.slice.op, ast.Add) else -1
    return node.value.id, sign * node.slice.right.value


@dataclass
class Step:
    """The values known so far within a step, by name and shift."""

    known: dict[tuple[str, int], Any]
    tables: tuple[str, ...] = ()
    oracles: Oracles | None = None

    def evaluate(self, node: ast.expr, whole_tables: bool = False) -> Any:
        match node:
            case ast.BinOp(left, op, right):
                return ARITHMETIC[type(op)](
                    self.evaluate(left, whole_tables), self.evaluate(right, whole_tables)
                )
            case ast.Name() | ast.Subscript():
                name, shift = shift_of(node)
                value = self.known[name, shift]
                return value[self.entry()] if name in self.tables and not whole_tables else value
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                return -self.evaluate(operand, whole_tables)
            case ast.Call(ast.Name("mean"), [argument]):
                return self.evaluate(argument, whole_tables=True).mean(axis=0)
            case ast.Call(ast.Name("sqrt"), [argument]):
                return math.sqrt(self.evaluate(argument))
            case ast.Call(ast.Name("pick"), arguments):
                return np.array([self.evaluate(one) for one in arguments])[self.oracles.drawn]
            case ast.Call(ast.Name(name), arguments):
                return self.oracles.call(name, *map(self.evaluate, arguments))
        raise ValueError(f"cannot run {ast.unparse(node)}")

    def entry(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each run's drawn entry in a table."""
        return self.oracles.drawn[:, 0], np.arange(len(self.oracles.drawn))

    def assign(self, equation: ast.Assign) -> None:
        name, shift = shift_of(equation.targets[0])
        value = self.evaluate(equation.value)
        if name in self.tables:  # only the drawn entry changes
            self.known[name, shift] = self.known[name, 0].copy()
            self.known[name, shift][self.entry()] = value
        else:
            self.known[name, shift] = value


def number(value: Number, constants: dict[str, float]) -> float:
    if not isinstance(value, str):
        return value
    known = {(name, 0): constant for name, constant in constants.items()}
    return Step(known).evaluate(parse(value)[0].value)


class Equations:
    """Update text. Its states are each x that has an x[k+1], and the past values that it reads."""

    def __init__(self, text: str, tables: tuple[str, ...]) -> None:
        self.equations, self.tables = parse(text), tables
        nodes = [node for equation in self.equations for node in ast.walk(equation)]
        shifts = [shift_of(node) for node in nodes if isinstance(node, ast.Subscript)]
        self.shifts = {name: (name, 0) for name, shift in shifts if shift == 1}
        for name, shift in shifts:
            self.shifts |= {f"{name}[k{past}]": (name, past) for past in range(shift, 0)}
        self.states = list(self.shifts)
        calls = [node.func.id for node in nodes if isinstance(node, ast.Call)]
        self.explicit_calls = sum(name.startswith(("grad", "forward")) for name in calls)

    def step(self, state: State, oracles: Oracles, values: dict[str, float]) -> State:
        known = {(name, 0): value for name, value in values.items()}
        known |= {self.shifts[name]: value for name, value in state.items()}
        step = Step(known, self.tables, oracles)
        for equation in self.equations:
            step.assign(equation)
        return {label: known[name, shift + 1] for label, (name, shift) in self.shifts.items()}


class PythonFunction:
    """A function of one gradient, run on the very arrays that it returned a step before."""

    tables = ()

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        arguments = inspect.signature(function).parameters.values()
        self.states = [one.name for one in arguments if one.kind is not one.KEYWORD_ONLY]
        self.keywords = [one.name for one in arguments if one.kind is one.KEYWORD_ONLY]

    def step(self, state: State, oracles: Oracles, values: dict[str, float]) -> State:
        known = values | {"grad": partial(oracles.call, "grad")}
        result = self.function(*state.values(), **{name: known[name] for name in self.keywords})
        return dict(zip(self.states, result if len(state) > 1 else [result], strict=True))


def program_of(problem: Problem) -> Equations | PythonFunction:
    method = problem.method
    if method.text:
        return Equations(method.text, method.tables)
    return PythonFunction(method.make_function())


def period_of(problem: Problem) -> list[dict[str, float]]:
    """The parameters at each step of what rho is about: a step, a period or an epoch."""
    given = problem.classes["f"].constants if problem.classes else {}
    constants = {name: number(given[name], {}) for name in ("m", "L", "n") if name in given}
    values = constants | {name: number(value, constants) for name, value in problem.values.items()}
    if "epoch" in values:  # the anchor is renewed by the last step
        return [values | {"renew": 0}] * (values["epoch"] - 1) + [values | {"renew": 1}]
    steps = zip(*problem.schedule.values(), strict=True)
    return [
        values
        | {name: number(v, constants) for name, v in zip(problem.schedule, step, strict=True)}
        for step in steps
    ] or [values]
