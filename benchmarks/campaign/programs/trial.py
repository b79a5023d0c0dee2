"""One problem: ask the package, and set all that it claims against the method's own text."""

import tempfile
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from campaign.interpreter import State
from campaign.problem import Problem
from campaign.programs import claims, witnesses
from campaign.programs.descent import CLOSE, Descent, worst
from campaign.programs.epochs import EpochChecks
from campaign.programs.flows import FlowChecks
from campaign.programs.generator import draw_problem
from campaign.programs.interpreter import Sampling, Text
from campaign.programs.moments import Linearized
from campaign.programs.worlds import Extremes, Genes, Sizes, World, world_of

STATUSES = ("converges", "does-not-converge", "no-linear-rate", "undecided", "refused")
EXCESS = 1e-7  # of a condition on V: less may be rounding
EIGENVALUE = 1e-4  # the error of a triple eigenvalue, which a second moment often has
STEADY = 1e-6  # the relative error of a steady state
QUADRATICS, RUNS, STEPS, STANDARD_ERRORS = 3, 64, 40, 6
SETTLING, LONGEST, FALLEN = 30, 1000, 1e-4  # after 15/gap steps, e^-15 of the start is left


@dataclass
class Trial:
    seed: int
    kind: str
    status: str = "refused"
    refusal: str = ""
    seconds: float = 0.0  # that the package took
    checks: list[str] = field(default_factory=list)  # those that were made
    skipped: list[str] = field(default_factory=list)  # why others could not be
    findings: list[str] = field(default_factory=list)
    violation: str | None = None


@dataclass
class Checks:
    """Each of its checks yields what is wrong."""

    problem: Problem
    result: Any
    seed: int = 0
    effort: int = 1  # starts of each search
    made: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text, self.claims = Text(self.problem), claims.Claims(self.result)
        self.random = np.random.default_rng(self.seed)
        self.sizes = Sizes.of(self.problem, self.random)
        # If the package holds that the offsets do not disturb the method, a rest must absorb them.
        self.has_offsets = self.claims.equilibrium.rest.has_offsets

    def _world(self, genes: Genes, has_offsets: bool) -> World:
        return world_of(self.problem, self.sizes, genes, has_offsets)

    def _rest(self, world: World, genes: Genes) -> State | None:
        return Linearized(self.text, world.quadratic(genes, False), self.claims).rest()

    def witness(self) -> Iterator[str]:
        witness = self.result.certificate.as_data()["witness"]
        run = witnesses.linearized(self.problem, self.text, self.claims, witness)
        for part in witnesses.trespasses(self.problem, run):
            yield f"{part} of the witness is not as assumed"
        if self.result.rho_lower**2 > (rho2 := run.rho2()) * (1 + EIGENVALUE):
            yield f"rho2 >= {self.result.rho_lower**2} is claimed, but the witness has {rho2}"

    def quadratics(self) -> Iterator[str]:
        """Most of their genes are at the ends of their ranges."""
        result, random = self.result, self.random
        for _ in range(QUADRATICS):
            genes = Genes(Extremes(random))
            world = self._world(genes, self.has_offsets).quadratic(genes, True)
            modes = tuple(random.integers(self.text.modes, size=3))
            varies = self.text.modes > 1 or self.text.is_network
            run = Linearized(self.text, world, self.claims, modes, 3 if varies else 1)
            if (rho2 := run.rho2()) > result.rho2 * (1 + EIGENVALUE):
                yield f"rho2 = {result.rho2}, but a quadratic has {rho2}"
                return
            measures = run.steady_measures()
            for name, found in (("floor", max(measures)), ("average", np.mean(measures))):
                if found > (getattr(result, name) or 0) * (1 + STEADY) + STEADY**2:
                    yield f"{name} = {getattr(result, name)}, but a quadratic has {found}"

    def lyapunov(self) -> Iterator[str]:
        for V in self.claims.proofs:
            name = "the average's V" if V.is_average else "V"
            genes = Genes(self.random)
            search = Descent(self.problem, self.text, self.sizes, V, self.has_offsets, genes)
            if (excess := worst(genes, V.words, search.positivity, self.effort, 15)[0]) > EXCESS:
                yield f"{name} is too small, by a share of {excess:.3g}"
            if V.drift:
                near = replace(search, genes=Genes(self.random), near=True)
                excess, _ = worst(near.genes, V.words, near.decrease, 2 * self.effort, 60)
                if excess > EXCESS:
                    yield f"{name} falls too little, by {excess:.3g} of its drift"
            excess, word = worst(genes, V.words, search.decrease, self.effort, 60)
            if excess > EXCESS:
                yield f"{name} falls too little, by a share of {excess:.3g}"
            elif not V.is_average:
                self.made += ["close"] if excess > -CLOSE * self.result.gap else []
                yield from self._elsewhere(search, word)

    def _elsewhere(self, search: Descent, word: tuple[int, ...]) -> Iterator[str]:
        """The worst case again, and then runs from it, with the solution away from 0."""
        world = self._world(search.genes, True)
        if "equilibrium" not in self.problem.method.reading:
            world = world.shifted(self.random)
        calm = replace(world, offsets=0.0) if self.has_offsets else world
        if (rest := self._rest(calm, search.genes)) is None:
            yield "the method does not rest at the solution"
            return
        if "x" in rest and not np.allclose(rest["x"], world.x, atol=STEADY):
            yield "the method rests at a point that is no solution"

        def step(chance: Any, deviation: State, mode: Any, time: int = 0) -> State:
            state = {name: rest[name] + deviation[name] for name in rest}
            after = self.text.step(world, chance, state, mode, time)
            return {name: after[name] - rest[name] for name in rest}

        if (excess := search.decrease(word, step)[0]) > EXCESS:
            yield f"about another solution, V falls too little, by a share of {excess:.3g}"
        V, centred, chain = search.V, search.world(), self.text.chain
        modes = [*word, *self.random.integers(self.text.modes, size=STEPS)]
        state, chance, mode = search.start(centred), Sampling(self.random, RUNS), word[0]
        bound = V(centred, state, word if V.is_chain else word[:-1], 0, step).item()
        for k in range(STEPS):
            state, bound = step(chance, state, mode, k), V.rho2 * bound + V.drift
            if chain is None:
                mode = modes[k + 1]
            else:
                luck = self.random.random((RUNS, 1, 1, 1))
                mode = (luck > chain.cumsum(axis=1)[mode][..., :-1]).sum(axis=-1)
            measures = self.claims.measure(centred, state)
            mean, error = measures.mean(), measures.std() / measures.size**0.5
            if mean - STANDARD_ERRORS * error > bound * (1 + STEADY) + STEADY**2:
                yield f"after {k + 1} steps the bound is {bound}, but runs have the mean {mean}"
                return

    def simulator(self) -> Iterator[str]:
        """The package's own runs must reach the floor, or else fall."""
        result = self.result
        if (steps := int(SETTLING / result.gap)) > LONGEST:
            return
        try:
            found = claims.simulation_of(self.problem, result, steps, RUNS // 4)
        except claims.Refusal as refusal:
            if "no start was found" not in str(refusal):
                raise
            raise NotImplementedError(str(refusal)) from None  # no run, and so no claim about one
        mean, error = found.steady["second_moment"]
        limit = found.curve.mean.max() * FALLEN
        if result.floor:
            limit += result.average if found.measure == result.problem.measure else np.inf
        if mean - STANDARD_ERRORS * error > limit:
            yield f"the simulator ends at {mean}, above {limit}"

    def applicable(self) -> list[Any]:
        converges = self.result.status == "converges"
        upper = [self.quadratics, self.lyapunov, self.simulator] if converges else []
        is_slow = bool(self.result.rho_lower)
        return [*([self.witness] if is_slow else []), *upper]


def judged(problem: Problem, seed: int = 0, effort: int = 1) -> Trial:
    trial, start = Trial(seed, problem.kind), time.process_time()
    try:
        try:
            result = claims.result_of(problem)
        except claims.Refusal as error:
            trial.refusal = str(error)
            return trial
        trial.status, trial.seconds = result.status, time.process_time() - start
        str(result), result.to_dict()
        with tempfile.TemporaryDirectory() as folder:
            trial.findings += claims.lost_in_files(problem, result, Path(folder))
        is_flow = "time" in problem.method.reading
        if not (is_flow or claims.is_program(result)):
            trial.skipped.append("the method has plain matrices, as in soundness.py")
            return trial
        kind = FlowChecks if is_flow else EpochChecks if "epoch" in problem.values else Checks
        checks = kind(problem, result, seed, effort, trial.checks)
        for check in checks.applicable():
            try:
                trial.findings += check()
                trial.checks.append(check.__name__)
            except NotImplementedError as error:
                trial.skipped.append(str(error))
    except Exception:  # a crash is a finding, and the campaign goes on
        trial.findings.append(traceback.format_exc(limit=-3))
    finally:
        if trial.findings:
            trial.violation = f"seed {seed}: {'; '.join(trial.findings)}\n  {problem}"
    return trial


def trial(seed: int, effort: int = 1, by_default: bool = False) -> Trial:
    problem = draw_problem(seed)
    return judged(problem.by_default() if by_default else problem, seed, effort)
