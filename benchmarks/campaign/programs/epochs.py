"""The same checks for a method with an anchor. Its rate is that of a whole epoch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from campaign.problem import Problem
from campaign.programs import witnesses
from campaign.programs.claims import Claims
from campaign.programs.descent import CLOSE, worst
from campaign.programs.interpreter import Listing, Text
from campaign.programs.moments import Linearized
from campaign.programs.worlds import Extremes, Genes, Sizes, World, norm, world_of

QUADRATICS, ROUNDING = 4, 1e-7


@dataclass
class EpochChecks:
    problem: Problem
    result: Any
    seed: int
    effort: int
    made: list[str]

    def __post_init__(self) -> None:
        self.text, self.claims = Text(self.problem), Claims(self.result)
        self.random = np.random.default_rng(self.seed)
        self.sizes = Sizes.of(self.problem, self.random)
        self.steps, self.averaged = (self.problem.values[key] for key in ("epoch", "averaged"))

    def _measure(self, world: World, x: np.ndarray) -> np.ndarray:
        return self.claims.measure(world, {"x": x, "memory": 0 * x})

    def _factor(self, run: Linearized) -> float:
        """By which an epoch changes the measure, from the second moment of (x, anchor, mean)."""
        size, (chances, outcomes) = run.world.size, run.outcomes(0, 0)
        T, start = np.zeros((len(chances), 3 * size, 3 * size)), self.random.normal(size=size)
        T[:, : 2 * size, : 2 * size] = outcomes[:, :-1, :-1]
        T[:, 2 * size :] = np.kron([1 / self.steps, 0, 1], np.eye(size))
        moment = np.outer(first := np.kron([1, 1, 0], start), first)
        for _ in range(self.steps):
            moment = np.tensordot(chances, T @ moment @ T.mT, 1)
        end = slice(2 * size, None) if self.averaged else slice(size)
        variances, axes = np.linalg.eigh(moment[end, end])
        after = variances @ self._measure(run.world, axes.T[:, None]).ravel()
        return after / self._measure(run.world, start[None, None]).item()

    def witness(self) -> Iterator[str]:
        witness = self.result.certificate.as_data()["witness"]
        run = witnesses.linearized(self.problem, self.text, self.claims, witness)
        for part in witnesses.trespasses(self.problem, run):
            yield f"{part} of the witness is not as assumed"
        if self.result.rho_lower**2 > (factor := self._factor(run)) * (1 + ROUNDING) + ROUNDING**2:
            yield f"rho2 >= {self.result.rho_lower**2} is claimed, but the witness has {factor}"

    def quadratics(self) -> Iterator[str]:
        for genes in (Genes(Extremes(self.random)) for _ in range(QUADRATICS)):
            world = world_of(self.problem, self.sizes, genes, True).quadratic(genes, True)
            factor = self._factor(Linearized(self.text, world, self.claims))
            if factor > self.result.rho2 * (1 + ROUNDING) + ROUNDING**2:
                yield f"rho2 = {self.result.rho2}, but a quadratic has {factor}"

    def fixed_lyapunov(self) -> Iterator[str]:
        """One step from any iterate x and anchor w. An epoch of these gives the claim."""
        genes, rho2 = Genes(self.random), self.result.rho2
        r, P = float(self.result.proof.rho2), self.result.P.item()

        def decrease(_: Any) -> np.ndarray:
            world, listing = world_of(self.problem, self.sizes, genes, True), Listing()
            x, w = (genes.take(name, 1, world.size) for name in "xw")
            after = self.text.step(world, listing, {"x": x, "memory": w})["x"]
            change, now, anchor = listing.expected(norm(after) ** 2), norm(x) ** 2, norm(w) ** 2
            if self.averaged:
                allowed = rho2 * self._measure(world, w) - self._measure(world, x)
                excess = P * (change - now + anchor / self.steps) - allowed
            else:
                drift = (rho2 - r**self.steps) / sum(r**k for k in range(self.steps))
                excess = change - r * now - drift * anchor
            return (excess / (now + anchor + ROUNDING)).ravel()

        if (excess := worst(genes, [()], decrease, self.effort, 60)[0]) > ROUNDING or P < 0:
            yield f"V falls too little, by a share of {excess:.3g}"
        elif excess > -CLOSE * abs(1 - r):
            self.made.append("close")

    def varying_lyapunov(self) -> Iterator[str]:
        """V bounds what the rest of the epoch adds to the mean measure, at steps all through it."""
        genes, T, (V,) = Genes(self.random), self.steps, self.claims.proofs
        knots = V.builder.knots

        def value(world: World, x: np.ndarray, w: np.ndarray, k: int) -> Any:
            if k == 0:
                return self.result.rho2 * self._measure(world, w)
            weights = [np.interp(k, knots, unit) * (k < T) for unit in np.eye(len(knots))]
            state = {"x": x + 0 * w, "memory": w + 0 * x}
            return sum(
                c * V.held(world, state, (n,), (), 0) for c, n in zip(weights, knots, strict=True)
            )

        def decrease(word: tuple[int]) -> np.ndarray:
            world, listing, (k,) = world_of(self.problem, self.sizes, genes, True), Listing(), word
            x, w = (genes.take(name, 1, world.size) for name in ("xw" if k else "ww"))
            after = self.text.step(world, listing, {"x": x, "memory": w})["x"]
            needed = self._measure(world, x) / T + listing.expected(value(world, after, w, k + 1))
            size = (1 + V.scale) * (norm(x) ** 2 + norm(w) ** 2) + ROUNDING
            return ((needed - value(world, x, w, k)) / size).ravel()

        steps = {0, 1, T - 2, T - 1, int(self.random.integers(T))}
        if (excess := worst(genes, [(k,) for k in steps], decrease, self.effort, 60)[0]) > ROUNDING:
            yield f"V falls too little, by a share of {excess:.3g}"
        elif excess > -CLOSE * abs(self.result.gap) / T:
            self.made.append("close")

    def lyapunov(self) -> Iterator[str]:
        return self.varying_lyapunov() if self.result.proof.history else self.fixed_lyapunov()

    def applicable(self) -> list[Any]:
        upper = [self.quadratics, self.lyapunov] if self.result.rho2 else []
        return [*([self.witness] if self.result.rho_lower else []), *upper]
