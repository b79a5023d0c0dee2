"""One step of update text, on arrays (..., runs, clients, dimension).

A shared vector has one client. A `Listing` gives each random choice a leading axis of its own, so
that a step holds all of its outcomes. Both branches of a condition are computed.
"""

import ast
import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from campaign.interpreter import ARITHMETIC, Equations, State, shift_of
from campaign.problem import Problem
from campaign.programs.worlds import World

# By call: whether its error has mean zero, whether that is relative, and its squared size.
ERRORS = {
    "compress": (True, True, lambda omega: omega),
    "contract": (False, True, lambda contraction: 1 - contraction),
    "inexact": (False, True, lambda share: share**2),
    "noisy": (True, False, lambda variance: variance),
    "perturb": (False, False, lambda size: size**2),
}


class Listing:
    def __init__(self) -> None:
        self.weights = np.ones((1, 1, 1))

    def choose(self, chances: Any) -> np.ndarray:
        shape = (-1, *[1] * self.weights.ndim)
        self.weights = np.reshape(chances, shape) * self.weights
        return np.arange(len(chances)).reshape(shape)

    def signs(self, count: int) -> np.ndarray:
        bits = self.choose(np.full(2**count, 0.5**count)) >> np.arange(count)[:, None]
        return 1 - 2 * (bits & 1)

    def expected(self, value: np.ndarray) -> np.ndarray:
        return (self.weights * value).sum(axis=tuple(range(self.weights.ndim - 3)))


@dataclass
class Sampling:
    random: np.random.Generator
    runs: int

    def choose(self, chances: Any) -> np.ndarray:
        return self.random.choice(len(chances), (self.runs, 1, 1), p=chances)

    def signs(self, count: int) -> np.ndarray:
        return self.random.choice([-1, 1], (self.runs, count, 1))


class Text:
    """A method. Its states are those of the equations, and then the memory of each delay."""

    def __init__(self, problem: Problem) -> None:
        self.values, self.noise, self.tables = problem.values, problem.noise, problem.method.tables
        equations = Equations(problem.method.text, self.tables)
        self.equations = equations.equations
        self.held = {
            name + {0: "", -1: "_prev"}.get(shift, f"_prev{-shift}"): (name, shift)
            for name, shift in equations.shifts.values()
        }
        nodes = [node for equation in self.equations for node in ast.walk(equation)]
        self.calls = [node for node in nodes if isinstance(node, ast.Call)]
        self.is_network = bool(self.named("mix"))
        self.chain = np.array(self.values["transitions"]) if "transitions" in self.values else None

    def named(self, name: str) -> list[ast.Call]:
        return [call for call in self.calls if call.func.id == name]

    @cached_property
    def modes(self) -> int:
        if self.chain is not None:
            return len(self.chain)
        counts = [call.args[0].value for call in self.named("switch")]
        return counts[0] if counts else self.values.get("max_delay", 0) + 1

    def step(self, world: World, chance: Any, state: State, mode: Any = 0, time: int = 0) -> State:
        step = Step(self, world, chance, state, mode, time)
        for equation in self.equations:
            step.assign(equation)
        following = {state: step.known[name, at + 1] for state, (name, at) in self.held.items()}
        return following | step.memory

    def shapes(self, world: World) -> dict[str, tuple[int, int]]:
        """Each client has its own of a state if a step makes it so."""
        shapes, chance = {}, Sampling(np.random.default_rng(0), 1)
        for state, (name, _) in self.held.items():
            is_local = self.is_network or name in self.tables
            size = world.dual_size if name.startswith("y") else world.size
            shapes[state] = (len(world.shares) if is_local else 1, size)
        while True:
            after = self.step(world, chance, {s: np.ones((1, *v)) for s, v in shapes.items()})
            grown = {s: max(v.shape[-2:], shapes.get(s, ())) for s, v in after.items()}
            if self.is_network:
                grown = {state: (len(world.shares), size) for state, (_, size) in grown.items()}
            if grown == shapes:
                return shapes
            shapes = grown


@dataclass
class Step:
    text: Text
    world: World
    chance: Any
    state: State
    mode: Any
    time: int
    memory: State = field(default_factory=dict)  # the next values of the delays' states
    seen: list[np.ndarray] = field(default_factory=list)  # the lines so far, for an adversary
    errors: int = 0

    def __post_init__(self) -> None:
        self.known = {place: self.state[state] for state, place in self.text.held.items()}
        self.known |= {(name, 0): value for name, value in self.text.values.items()}
        self.coins = {}  # an adversary knows them all from the start
        for call in self.text.named("coin"):
            heads = self.evaluate(call.args[0])
            self.coins[call] = self.chance.choose([1 - heads, heads])
        self.draws = {call: self.draw(call.args[0].value) for call in self.text.named("draw")}

    def assign(self, equation: ast.Assign) -> None:
        name, shift = shift_of(equation.targets[0])
        value = self.evaluate(equation.value)
        if name in self.text.tables:
            value = np.where(self.usual_draw > 0, value, self.known[name, 0])
        elif np.ndim(value) and value.shape[-1] > 1:
            self.seen.append(value)
        self.known[name, shift] = value

    def evaluate(self, node: ast.expr, whole_tables: bool = False) -> Any:
        match node:
            case ast.BinOp(left, op, right):
                operands = (self.evaluate(side, whole_tables) for side in (left, right))
                return ARITHMETIC[type(op)](*operands)
            case ast.UnaryOp(ast.USub(), operand):
                return -self.evaluate(operand, whole_tables)
            case ast.Constant(value):
                return value
            case ast.Name() | ast.Subscript():
                name, shift = shift_of(node)
                value, is_entry = self.known[name, shift], name in self.text.tables
                return _picked(value, self.usual_draw) if is_entry and not whole_tables else value
            case ast.IfExp(test, body, orelse):
                return np.where(*map(self.evaluate, (test, body, orelse)))
            case ast.Call(ast.Name("coin")):
                return self.coins[node]
            case ast.Call(ast.Name("draw")):
                return self.draws[node]
            case ast.Call(ast.Name("mean"), [inside]):
                return self.world.mean(self.evaluate(inside, whole_tables=True))
            case ast.Call(ast.Name(name), arguments):
                return self.call(name, *map(self.evaluate, arguments))
        raise ValueError(f"cannot run {ast.unparse(node)}")

    def call(self, name: str, *arguments: Any) -> Any:
        world, (verb, _, oracle) = self.world, name.partition("_")
        match (name if verb not in ("grad", "prox") else verb), arguments:
            case "grad", (point, *sample):
                return self.observed(self.answer(oracle or "f", point, 0, *sample), point)
            case "prox", (point, step, *sample):
                return point - step * self.answer(oracle, point, step, *sample)
            case "full_grad", (point,):
                return self.observed(world.whole(world.each, "f", point), point)
            case "local_grad" | "forward", (point,):
                return self.observed(world.each("f", point), point)
            case "local_prox", (point, step):
                return point - step * world.each("f", point, step)
            case "partial_x" | "partial_y", (x, y):
                return self.observed(world.partials(x, y)[name == "partial_y"], x)
            case "mix", (vector,):
                return world.mix(vector, self.time)
            case "linear_map" | "adjoint" | "argmin", _:
                return getattr(world, name)(*arguments)
            case "anchor", (iterate,):
                return self.memory.setdefault("memory", self.state.get("memory", iterate))
            case "switch", _:
                return self.mode
            case "block" | "delayed", _:
                return getattr(self, name)(*arguments)
        vector, constant = arguments
        zero_mean, is_relative, size = ERRORS[name]
        about = vector if is_relative else None
        return vector + self.error(vector, about, size(constant), zero_mean)

    def answer(self, oracle: str, point: np.ndarray, step: float, sample: Any = None) -> Any:
        every = self.world.each(oracle, point, step)
        if oracle != self.world.sampled or self.text.is_network:
            return every
        return _picked(every, self.usual_draw if sample is None else sample)

    def observed(self, gradient: np.ndarray, point: np.ndarray) -> np.ndarray:
        """With the errors that the problem states beside its equations."""
        noise, result = self.text.noise, gradient
        if "delta" in noise:
            result = result + self.error(gradient, gradient, noise["delta"] ** 2, False)
        if "sigma2" in noise:
            result = result + self.error(gradient, None, noise["sigma2"], True)
        if "beta2" in noise:
            result = result + self.error(gradient, point - self.world.x, noise["beta2"], True)
        return result

    def error(self, like: np.ndarray, about: Any, size2: float, zero_mean: bool) -> np.ndarray:
        self.errors += 1
        shape, coins = like.shape[-2:], list(self.coins.values())
        if not zero_mean:  # and it knows the draws
            draws = [*self.draws.values(), *([self.usual_draw] if self.text.tables else [])]
            coins += [weights[..., :1, :] for weights in draws]
        unit = self.world.errors(self.errors, shape, about, zero_mean, self.seen, coins)
        return size2**0.5 * unit * (self.chance.signs(shape[0]) if zero_mean else 1)

    @cached_property
    def usual_draw(self) -> np.ndarray:
        return self.draw(self.text.values.get("batch", 1))

    def draw(self, batch: int) -> np.ndarray:
        """The weight of each component in the batch's mean."""
        shares = self.world.shares
        if self.text.values.get("replacement", True):
            batches = np.array(list(itertools.product(range(len(shares)), repeat=batch)))
        else:
            batches = np.array(list(itertools.combinations(range(len(shares)), batch)))
        chances, weights = shares[batches].prod(axis=1), np.eye(len(shares))[batches].mean(axis=1)
        return weights[self.chance.choose(chances / chances.sum())[..., 0, 0]][..., None]

    def block(self, vector: np.ndarray, _: int) -> np.ndarray:
        return vector * self.coordinate

    @cached_property
    def coordinate(self) -> np.ndarray:
        """Whether each lies in the drawn block."""
        blocks = np.arange(self.world.size) // self.world.block_size
        return self.chance.choose(np.full(blocks[-1] + 1, 1 / (blocks[-1] + 1))) == blocks

    def delayed(self, vector: np.ndarray) -> np.ndarray:
        fixed, past = self.text.values.get("delay"), [vector]
        for _ in range(self.text.modes - 1 if fixed is None else fixed):
            name = f"memory {len(self.memory)}"
            self.memory[name] = past[-1]
            past.append(self.state.get(name, vector))
        lag = self.mode if fixed is None else fixed
        return sum((lag == age) * value for age, value in enumerate(past))


def _picked(entries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (entries * weights).sum(axis=-2, keepdims=True)
