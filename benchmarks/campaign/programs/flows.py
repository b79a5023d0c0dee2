"""The same checks in continuous time. Here the text's next state is the state's derivative."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from campaign.interpreter import State
from campaign.orbits import floats
from campaign.problem import Problem
from campaign.programs.descent import CLOSE, worst
from campaign.programs.interpreter import Listing, Text
from campaign.programs.moments import Linearized
from campaign.programs.witnesses import Graph
from campaign.programs.worlds import Extremes, Genes, Sizes, World, norm, world_of

QUADRATICS = 8
EIGENVALUE = 1e-6  # the error of a double one
INSTANT, EXCESS = 1e-6, 1e-4  # the step of a difference quotient of V, and its error at a kink
SIZES = Sizes(2, 0, 1)


@dataclass
class FlowChecks:
    problem: Problem
    result: Any
    seed: int
    effort: int
    made: list[str]

    def __post_init__(self) -> None:
        self.text, self.random = Text(self.problem), np.random.default_rng(self.seed)

    def _world(self, genes: Genes) -> World:
        return world_of(self.problem, SIZES, genes, False)

    def _decay_rate(self, world: World) -> float:
        _, (velocity,) = Linearized(self.text, world, None).outcomes(0, 0)
        return -np.linalg.eigvals(velocity[:-1, :-1]).real.max()

    def witness(self) -> Iterator[str]:
        graphs = self.result.certificate.as_data()["witness"]["oracles"]
        members = {name: Graph(floats(g["Y"]), floats(g["U"])) for name, g in graphs.items()}
        world = replace(
            self._world(Genes(self.random)), members=members, size=len(graphs["f"]["Y"])
        )
        for name, kind in self.problem.classes.items():
            centre, radius = (kind.high + kind.low) / 2, (kind.high - kind.low) / 2
            unit = np.eye(world.size)
            if np.linalg.norm(members[name].gradient(unit) - centre * unit, 2) > radius + 1e-9:
                yield f"{name} of the witness is not as assumed"
        if (rate := self._decay_rate(world)) > self.result.decay_rate_upper + EIGENVALUE:
            yield f"decay_rate_upper = {self.result.decay_rate_upper}, but the witness has {rate}"

    def quadratics(self) -> Iterator[str]:
        genes = (Genes(Extremes(self.random)) for _ in range(QUADRATICS))
        rate = min(self._decay_rate(self._world(one).quadratic(one, False)) for one in genes)
        if rate < self.result.decay_rate - EIGENVALUE:
            yield f"decay_rate = {self.result.decay_rate}, but a quadratic has {rate}"

    def _value(self, world: World, state: State) -> np.ndarray:
        """V may weigh the function value of each call. A class with m = L has none."""
        flow, weights = self.result.problem.flow, dict(self.result.value_weights)
        z = np.stack(np.broadcast_arrays(*(state[name] for name in flow.states)), axis=-1)
        total = (z @ self.result.P * z).sum(axis=(-1, -2))[..., None]
        points = np.array(flow.velocity.C.tolist(), dtype=float)
        for oracle, (y, _), point in zip(
            flow.calls, flow.velocity.call_names(), points, strict=True
        ):
            if (name := f"{oracle}({y})") in weights:
                total = total + weights.pop(name) * world.height(oracle, z @ point)
        assert not weights
        return total.ravel()

    def lyapunov(self) -> Iterator[str]:
        genes, rate = Genes(self.random), self.result.decay_rate

        def start() -> tuple[World, State]:
            state = {name: genes.take(name, 1, SIZES.size) for name in self.text.held}
            return self._world(genes), state

        def positivity(_: Any) -> np.ndarray:
            world, state = start()
            return 1 - self._value(world, state) / sum(norm(v) ** 2 for v in state.values()).ravel()

        def decrease(_: Any) -> np.ndarray:
            world, state = start()
            velocity = self.text.step(world, Listing(), state)
            after, before = (
                self._value(world, {name: v + time * velocity[name] for name, v in state.items()})
                for time in (INSTANT, -INSTANT)
            )
            return (after - before) / (INSTANT * (after + before)) + 2 * rate

        if (excess := worst(genes, [()], positivity, self.effort, 15)[0]) > EXCESS:
            yield f"V is too small, by a share of {excess:.3g}"
        if (excess := worst(genes, [()], decrease, self.effort, 60)[0]) > EXCESS:
            yield f"V falls too slowly, by {excess:.3g}"
        elif excess > -CLOSE * 2 * rate:
            self.made.append("close")

    def applicable(self) -> list[Any]:
        upper = [self.quadratics, self.lyapunov] if self.result.status == "converges" else []
        return [*([self.witness] if self.result.witness else []), *upper]
