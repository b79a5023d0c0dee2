"""What the package claims of a problem, in a form that arrays can test.

V is taken from the package's own objects. That costs no independence, as it is only a hint: if V is
at least the measure and falls along the interpreter's steps, the claim holds, whatever V is.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import iqc_certify as iqc
from campaign.interfaces import arguments_of, options_of, write_problem
from campaign.interpreter import State
from campaign.problem import Problem
from campaign.programs.interpreter import Listing
from campaign.programs.worlds import World, norm
from iqc_certify.core.lmi.by_component import ByComponent
from iqc_certify.core.lmi.epoch_chain import EpochChain
from iqc_certify.core.lmi.probes import Probing
from iqc_certify.core.lmi.program import Builder
from iqc_certify.core.lmi.two_step import TwoStep
from iqc_certify.core.programs.program import Machine, Program
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.steady_state.case import NoiseCase
from iqc_certify.studies.steady_state.programs import simulate

Word = tuple[int, ...]  # of modes
MAX_AHEAD = 48  # outcomes of the step that a V looks ahead, whose square must be listed
Refusal = iqc.InputError


def result_of(problem: Problem) -> Any:
    """The answer about a linear rate. Sublinear rates have a campaign of their own."""
    result = iqc.certify(*arguments_of(problem), **options_of(problem))
    return result.linear if result.status == "converges-sublinearly" else result


def is_program(result: Any) -> bool:
    return isinstance(result.problem.system, Program)


def lost_in_files(problem: Problem, result: Any, folder: Path) -> list[str]:
    """How a problem file, or the saved certificate, says something else than the API."""
    found = []
    if not problem.values.keys() & {"W", "transitions"}:
        spec = iqc.load_problem(write_problem(problem, folder, problem.values | problem.noise))
        if spec.with_options(problem.options).pose().problem != result.problem:
            found.append("the problem file states another problem")
    if result.certificate is not None:
        result.save(path := folder / "certificate.json")
        claim = iqc.verify(path)
        if claim.to_dict() != result.claim.to_dict() or str(claim) != str(result.claim):
            found.append(f"the saved certificate proves {claim.to_dict()}")
    return found


def simulation_of(problem: Problem, result: Any, steps: int, runs: int) -> Any:
    """The package's own, without the further solves of a whole study."""
    options = options_of(problem)
    algorithm, *classes = arguments_of(problem)
    case = NoiseCase(Spec.of(algorithm, classes, options.pop("noise", None), **options))
    return simulate(case, result, steps, runs, 0, None)


class Holding(Machine):
    """Makes the calls that V reads, and keeps what they return and the function values."""

    def __init__(self, program: Program, world: World, time: int = 0) -> None:
        self.program, self.world, self.time, self.known = program, world, time, []

    def keep(self, vector: np.ndarray, value: Any = 0) -> np.ndarray:
        self.known.append((vector, value))
        return vector

    def combined(self, row: Any, values: State) -> np.ndarray:
        return sum(float(weight) * values[name] for name, weight in row.items())

    def mean(self, _: Any, v: np.ndarray) -> np.ndarray:
        return self.world.mean(v)

    def oracle(self, call: Any, v: np.ndarray) -> np.ndarray:
        world, step = self.world, float(call.step)
        name, _, number = call.oracle.partition("_")
        if number:  # one component, as an oracle of its own
            own = np.s_[..., int(number) - 1 : int(number), :]
            u = replace(world, offsets=0.0).each(name, v, step)
            return self.keep(u[own], world.height(name, v - step * u)[own])
        if call.oracle == world.sampled and call.of == "whole":
            value = world.mean(world.whole(world.height, call.oracle, v))
            return self.keep(world.whole(world.each, call.oracle, v), value)
        u = world.each(call.oracle, v, step)
        offsets = world.offsets if call.oracle == world.sampled else 0
        self.keep(u - offsets, world.mean(world.height(call.oracle, v - step * u)))
        return u

    def mix(self, _: Any, v: np.ndarray) -> np.ndarray:
        return self.keep(self.world.mix(v, self.time))

    def mapped(self, call: Any, v: np.ndarray) -> np.ndarray:
        return self.keep((self.world.adjoint if call.adjoint else self.world.linear_map)(v))

    def argmin(self, call: Any, v: np.ndarray) -> np.ndarray:
        x = self.world.argmin(v, float(call.step))
        self.keep(self.world.each("f", x), self.world.height("f", x))
        return self.keep(x)

    def partial(self, call: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        both = self.world.partials(x, y)
        lead = np.broadcast_shapes(*(part.shape[:-1] for part in both))
        whole = np.concatenate([np.broadcast_to(u, (*lead, u.shape[-1])) for u in both], axis=-1)
        self.keep(whole, self.world.saddle_height(x, y))
        return both[call.in_dual]


@dataclass
class Claims:
    """States are named as the interpreter names them. Its delays come in the package's order."""

    result: Any

    def __post_init__(self) -> None:
        self.problem, self.program = self.result.problem, self.result.problem.system
        self.equilibrium = self.problem.equilibrium

    def renamed(self, state: State) -> State:
        own = [name for name in state if not name.startswith("memory")]
        delays = [name for name in self.program.states if name not in own]
        return dict(zip([*own, *delays], state.values(), strict=True))

    def conserved(self, world: World, state: State) -> list[np.ndarray]:
        """The claim is about the starts at which these are zero."""
        return self.equilibrium.conserved_values(Holding(self.program, world), self.renamed(state))

    def admissible(self, world: World, state: State) -> State:
        """The state, with one part moved for each conserved quantity."""
        rows, names = self.equilibrium.conserved, dict(zip(self.renamed(state), state, strict=True))
        read = {name for call in self.equilibrium.calls for row in call.rows for name in row}
        for index, row in enumerate(rows):
            taken = read.union(*(other for other in rows if other is not row))
            if not (free := [name for name in row if name in names and name not in taken]):
                raise NotImplementedError("no one state settles a conserved quantity")
            move = self.conserved(world, state)[index] / float(row[free[0]])
            state = state | {names[free[0]]: state[names[free[0]]] - move}
        return state

    def measure(self, world: World, deviation: State) -> np.ndarray:
        if self.problem.measure == "distance":
            return sum(world.mean(norm(v) ** 2) for v in deviation.values())
        output = Holding(self.program, world).combined(
            self.equilibrium.output, self.renamed(deviation)
        )
        if self.problem.measure == "output":
            return world.mean(norm(output) ** 2)
        return world.mean(world.whole(world.height, "f", output))

    @cached_property
    def proofs(self) -> list["Lyapunov"]:
        """Of the rate with its floor, and of the average."""
        certificate, result = self.result.certificate, self.result
        drift = (result.floor or 0) * float(1 - certificate.rho2)
        found = [Lyapunov(self, certificate.proof, float(certificate.rho2), drift, False)]
        if certificate.average is not None:
            found.append(Lyapunov(self, certificate.average, 1.0, result.average, True))
        return found


@dataclass
class Lyapunov:
    """E V+ <= rho2 V + drift, and V >= measure. For an average, the measure is in the first."""

    claims: Claims
    proof: Any
    rho2: float
    drift: float
    is_average: bool

    def __post_init__(self) -> None:
        claims, proof = self.claims, self.proof
        with_values, epoch = proof.lmi in ("interpolation", "matrix"), claims.program.epoch
        if epoch is not None:
            self.builder = EpochChain(claims.problem, epoch, proof.history)
        elif proof.lmi == "by-component":
            self.builder = ByComponent(claims.problem)
        elif proof.lmi == "two-step":
            self.builder = TwoStep(claims.problem)
        elif proof.lmi == "probed":
            self.builder = Probing(claims.problem, proof.history)
        else:
            self.builder = Builder(claims.problem, claims.equilibrium, proof.history, with_values)
        unknowns = self.builder.lmi().lyapunov_values(proof)
        self.unknowns = {
            name: np.array(value.tolist() if name in proof.matrices else value, dtype=float)
            for name, value in unknowns.items()
        }
        self.scale = max(abs(value).max() for value in self.unknowns.values())
        self.is_chain = claims.program.transitions is not None

    @property
    def words(self) -> list[Word]:
        """The mode of a step, and those after it on which V depends."""
        modes = range(self.claims.program.mode_count)
        return list(product(modes, repeat=self.builder.memory + 1))

    def __call__(
        self, world: World, deviation: State, node: Word, time: int, step: Any = None
    ) -> np.ndarray:
        """V where the solution is 0. If it looks a random step ahead, `step` takes that."""
        if not isinstance(self.builder, TwoStep):
            return self.held(world, deviation, node, node * (not self.is_chain), time)
        listing, known = Listing(), max(v.ndim for v in deviation.values())
        listing.weights = np.ones([1] * known)  # so that its choices get axes of their own
        after = step(listing, deviation, 0, time)
        if listing.weights.size > MAX_AHEAD:
            raise NotImplementedError("two steps have too many outcomes")
        after = {name: after[name] + np.zeros(v.shape[-2:]) for name, v in deviation.items()}
        ahead = listing.weights * self.held(world, after, (1,), (), time + 1)
        expected = ahead.sum(axis=tuple(range(listing.weights.ndim - known)))
        return self.held(world, deviation, (0,), (), time) + expected

    def held(self, world: World, deviation: State, key: Word, modes: Word, time: int) -> np.ndarray:
        """One of the functions in V, which may hold the calls of steps in these modes."""
        program, state = self.builder.program, self.claims.renamed(deviation)
        machine = Holding(program, world, time)
        if isinstance(self.builder, ByComponent):
            for table in self.claims.program.tables:
                entries = np.split(state[table], len(world.shares), axis=-2)
                state |= {f"{table}_{j + 1}": entry for j, entry in enumerate(entries)}
        for name in program.states:
            machine.keep(state[name])
        if self.claims.equilibrium.rest.has_offsets and program.local:
            machine.keep(world.offsets + np.zeros((1, 1, world.size)))
        for mode in modes:
            state = machine.step(*program.outcomes_of(mode), state)
            machine.time += 1
        machine.execute(self.builder.calls, state)
        shape = self.builder.shapes[key]
        total = sum(self.unknowns[name] * machine.known[i][1] for name, i in shape.values.items())
        for name, part, is_local, positions in shape.matrices:
            vectors = [self._part(world, machine.known[i][0], part) for i in positions]
            vectors = [v - world.mean(v) if is_local else world.mean(v) for v in vectors]
            z = np.stack(np.broadcast_arrays(*vectors), axis=-1)
            total = total + world.mean((z @ self.unknowns[name] * z).sum(axis=(-1, -2))[..., None])
        return total

    def _part(self, world: World, v: np.ndarray, part: str) -> np.ndarray:
        """M is diagonal, so its polar isometry pairs the first coordinates of the two spaces."""
        if world.M is None:
            return v
        p, q, M = world.size, world.dual_size, self.claims.program.linear_map
        start = p if M is None and v.shape[-1] == q else 0  # a saddle's y comes after its x
        padded = np.zeros((*v.shape[:-1], p + q))
        padded[..., start : start + v.shape[-1]] = v
        end = p if M is None else min(p, q) if M.s_min else max(p, q)
        return padded[..., end:] if part else padded[..., :end]
