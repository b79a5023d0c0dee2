"""Takes N steps of the user's own text, and reads the start and the measure off the states.

It only adds and scales vectors. All else is asked of a `World`, so the vectors may be arrays that
hold many runs at once, or those of a written run.
"""

import ast
import re
from typing import Any, Protocol

from campaign.bounds.question import WEIGHTS, Question
from campaign.interpreter import Equations, Step, number, parse

States = dict[str, Any]  # by their names in options: x, x_prev, x_prev2, ...
START = re.compile(r"(\w+)\[(0|-\d+)\]")


class World(Protocol):
    solution: Any

    def call(self, name: str, point: Any, step: float | None = None) -> Any:
        """What a call in the text returns."""

    def gap(self, point: Any) -> Any:
        """The objective, less its value at the solution."""

    def gradient(self, point: Any, oracle: str | None = None) -> Any:
        """Of one oracle or of their sum, with no error; the one that a step found, if any did."""

    def square(self, vector: Any) -> Any: ...


def state_name(name: str, shift: int) -> str:
    return name + {0: "", -1: "_prev"}.get(shift, f"_prev{-shift}")


class KeepingStep(Step):
    """x + 0*v is x itself, and so has the subgradient that the step to x found."""

    def evaluate(self, node: ast.expr, whole_tables: bool = False) -> Any:
        match node:
            case ast.BinOp(left, ast.Add(), ast.BinOp(factor, ast.Mult(), _) as term):
                has_call = any(isinstance(part, ast.Call) for part in ast.walk(term))
                if not has_call and self.evaluate(factor) == 0:
                    return self.evaluate(left)
        return super().evaluate(node, whole_tables)


class Interpreter:
    def __init__(self, question: Question) -> None:
        self.question, self.starts, lines = question, {}, []
        for line in re.split(r"[;\n]", question.method.text):
            left, _, right = map(str.strip, line.partition("="))
            if START.fullmatch(left):
                self.starts[self._plain(left)] = self._plain(right)
            else:
                lines.append(line.strip())
        equations = Equations("\n".join(lines), ())
        self.equations: list[ast.stmt] = equations.equations
        self.held = {state_name(*key): key for key in equations.shifts.values()}
        self.vectors = [state for state, (name, _) in self.held.items() if name not in "st"]
        self.values = [self._values(k) for k in range(question.steps + 1)]
        self.output = parse(question.options["output"])[0].value

    @staticmethod
    def _plain(text: str) -> str:
        return START.sub(lambda found: state_name(found[1], int(found[2])), text)

    def _values(self, k: int) -> dict[str, float]:
        question = self.question
        names = {"k": k, "N": question.steps, "R": question.options["radius"]}
        names |= question.classes["f"].constants
        scheduled = {name: steps[k % len(steps)] for name, steps in question.schedule.items()}
        return names | {n: number(v, names) for n, v in (question.values | scheduled).items()}

    def first_states(self, x0: Any, free: States) -> States:
        """A state is `free`, or as the text says. Otherwise a past value is the first one."""

        def start(state: str) -> Any:
            name, shift = self.held[state]
            if state in free:
                return free[state]
            if state in self.starts:
                words = set(re.findall(r"\w+", self.starts[state])) & self.held.keys()
                names = self.values[0] | {"x0": x0} | {word: start(word) for word in words}
                value = number(self.starts[state], names)
                return x0 * 0 + value if state in self.vectors else value
            if shift:
                return start(state_name(name, shift + 1))
            return x0 * 0 if name in self.question.method.velocities else x0

        return {state: start(state) for state in self.held}

    def rest(self, world: World, state: str) -> Any:
        method = self.question.method
        if method.is_governed:
            return world.solution + self.values[0]["alpha"] * world.gradient(world.solution, "f")
        return world.solution * 0 if state in method.velocities else world.solution

    def run(self, world: World, first: States) -> list[States]:
        """The states from k = 0 to N, and one more if the measure is the next move."""
        question, run = self.question, [first]
        looks_ahead = question.measure == "residual" and not question.measures_operator
        for values in self.values[: question.steps + looks_ahead]:
            known = {(name, 0): value for name, value in values.items()}
            known |= {self.held[state]: value for state, value in run[-1].items()}
            step = KeepingStep(known, (), world)
            for equation in self.equations:
                step.assign(equation)
            run.append({state: known[name, at + 1] for state, (name, at) in self.held.items()})
        return run

    def start(self, world: World, first: States, x0: Any) -> Any:
        """The quantity that the start bounds."""
        if self.question.start == "state":
            return sum(world.square(first[s] - self.rest(world, s)) for s in self.vectors)
        return self._quantity(world, self.question.start, x0)

    def measures(self, world: World, run: list[States]) -> list[Any]:
        """Those of which the least counts."""
        question, N = self.question, self.question.steps
        is_about_x = question.measure in WEIGHTS
        points = [states["x"] if is_about_x else self._output(states) for states in run]
        if question.options["iterate"] == "average":
            mean = points[1] if N == 1 else sum(points[1 : N + 1]) / N
            return [self._quantity(world, question.measure, mean)]
        times = range(N + 1) if question.options["iterate"] == "best" else [N]
        if question.measure == "residual" and not question.measures_operator:
            return [world.square(points[k + 1] - points[k]) for k in times]
        return [self._quantity(world, question.measure, points[k]) for k in times]

    def _output(self, states: States) -> Any:
        return Step({(state, 0): value for state, value in states.items()}).evaluate(self.output)

    def _quantity(self, world: World, name: str, point: Any) -> Any:
        if name in WEIGHTS:
            return sum(
                number(weight, self.values[0]) * self._quantity(world, part, point)
                for part, weight in WEIGHTS[name].items()
            )
        if name == "value":
            return world.gap(point)
        if name == "distance":
            return world.square(point - self.rest(world, "x"))
        return world.square(world.gradient(point))
