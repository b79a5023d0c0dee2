"""A lower bound for a program: quadratics, with a network, a map and modes to go with them."""

from dataclasses import dataclass
from math import lcm

from flint import arb, arb_mat, fmpq, fmpq_mat

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.classes.saddle import Saddle
from iqc_certify.core.exact import (
    ONE,
    ZERO,
    identity,
    is_semidefinite,
    round_significant,
    selector,
    shape,
    sqrt_bounds,
    stack,
)
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import Argmin, OracleCall
from iqc_certify.core.programs.program import Program
from iqc_certify.core.text import listed, matrix_text, number
from iqc_certify.core.witnesses.components import (
    Groups,
    describe_groups,
    mean_curvature,
    require_partition,
)
from iqc_certify.core.witnesses.linear import MAX_DIMENSION, Graph
from iqc_certify.core.witnesses.quadratics import OnQuadratics, Quadratics, moment_steps
from iqc_certify.core.witnesses.stability import BITS, Loop
from iqc_certify.core.witnesses.witness import Witness

MAX_PERIOD = 64
MAX_SIZE, MAX_MOMENTS = 400, 600  # of a deterministic loop; and entries of a random one's P


@dataclass(frozen=True)
class Instance(Witness, kind="instance"):
    """On it the mean square decays no faster than rho^(2k). It has no noise at the solution."""

    rho: fmpq
    oracles: dict[str, Graph]  # all but the finite sum; a saddle function's U is its Hessian
    groups: Groups = ()  # of the finite sum
    errors: tuple[fmpq, ...] = ()  # for each group, its share of the largest relative error
    gossip: tuple[fmpq_mat, ...] = ()  # on the groups' means; several are taken in turn
    linear_map: fmpq_mat | None = None
    modes: tuple[int, ...] = ()  # that are taken in turn, if they may come in any order
    across: tuple[fmpq, ...] = ()  # given just in a plane: as `errors`, but at a right angle

    def check(self, problem: Problem) -> None:
        program = problem.equilibrium.program
        self._check_surroundings(program)
        self._check_errors(program)
        self._check_sum(problem, program)
        if self.oracles.keys() != set(program.oracles) - {program.sampled}:
            raise InvalidCertificate("the witness must give each oracle but the finite sum")
        for name, graph in self.oracles.items():
            self._check_oracle(program, name, graph, problem.assumptions[name])
        if self.rho < 0 or (self.rho > 0 and not self._is_slow(problem)):
            raise InvalidCertificate(
                f"the witness is faster than its stated rate {number(self.rho)}"
            )

    def _is_slow(self, problem: Problem) -> bool:
        if problem.epoch is None:
            return self.loop(problem).is_no_faster_than(self.rho)
        with working_precision(BITS):
            return bool(self.epoch_mean_square(problem) >= arb(self.rho2))

    def epoch_mean_square(self, problem: Problem) -> arb:
        """E w^2 after an epoch from x = w = 1, at the working precision.

        The loop gets a third state, which adds up the iterates.
        """
        program = problem.equilibrium.program
        assert program.epoch is not None
        own, steps = moment_steps(program, self.at(0), 0), []
        for weight, T in own:  # a part that carries the anchor is that of an outcome's mean
            total = [ONE / program.epoch.steps, ZERO, ONE] if T[1, 1] else [ZERO] * 3
            steps.append((weight, fmpq_mat([[*line, ZERO] for line in T.tolist()] + [total])))
        loop, end = Loop(steps, (3,)), 2 if program.epoch.averaged else 0
        power = arb_mat(loop.operator()) ** program.epoch.steps
        column, rows = loop.positions.index((end, end)), enumerate(loop.positions)
        return sum((power[r, column] * (2 - (i == j)) for r, (i, j) in rows if j < 2), arb(0))

    def step_rho(self, problem: Problem) -> fmpq:
        program = problem.equilibrium.program
        if program.epoch is None or program.epoch.averaged:
            return self.rho
        steps = moment_steps(program, self.at(0), 0)  # with w = 0, they scale x^2
        return sqrt_bounds(sum((weight * T[0, 0] ** 2 for weight, T in steps), ZERO))[0]

    def _check_surroundings(self, program: Program) -> None:
        gossip, M = program.gossip, program.linear_map
        is_switched = program.mode_count > 1 and program.transitions is None
        given = (self.gossip, self.linear_map is not None, self.modes)
        if list(map(bool, given)) != [gossip is not None, M is not None, is_switched]:
            raise InvalidCertificate(
                "the witness has a network, a map and modes just if the method does"
            )
        if self.period > MAX_PERIOD or not all(
            0 <= mode < program.mode_count for mode in self.modes
        ):
            raise InvalidCertificate(
                f"the witness's period must be at most {MAX_PERIOD} of the method's modes"
            )
        if M is not None and self.linear_map is not None:
            is_small = (
                0 < min(shape(self.linear_map)) <= max(shape(self.linear_map)) <= MAX_DIMENSION
            )
            if not (is_small and M.admits(self.linear_map)):
                raise InvalidCertificate(f"the witness's map is not as assumed: {M.describe()}")
        if gossip is not None:
            shares = [group.share for group in self.groups]
            is_given = gossip.matrix is None or self.gossip == (gossip.matrix,)
            is_fixed = gossip.varies or len(self.gossip) == 1
            if not (is_given and is_fixed and all(gossip.admits(W, shares) for W in self.gossip)):
                raise InvalidCertificate(
                    f"the witness's network is not as assumed: {gossip.describe()}"
                )

    def _check_errors(self, program: Program) -> None:
        count = max(len(self.groups), 1)
        along, across = (shares or (ZERO,) * count for shares in (self.errors, self.across))
        if not len(along) == len(across) == count or any(
            a * a + b * b > 1 for a, b in zip(along, across, strict=True)
        ):
            raise InvalidCertificate(
                "the witness's errors are a number from -1 to 1 for each group, and no longer "
                "than 1 with those across"
            )
        # An example of a bound after N steps has the rate 0, and lies on a line.
        if self.across and (program.dual or program.linear_map or program.epoch or not self.rho):
            raise InvalidCertificate(
                "a witness in a plane has a positive rate, and its method no epochs or dual space"
            )

    def _check_sum(self, problem: Problem, program: Program) -> None:
        if bool(self.groups) != (program.sampled is not None):
            raise InvalidCertificate("the witness has groups just if the method has a finite sum")
        if program.sampled is None or problem.mean is None:
            return
        require_partition(self.groups, program.n)
        each = problem.assumptions[program.sampled]
        for curvature in {group.curvature for group in self.groups}:
            if not Graph.scalar(curvature).belongs_to(each):
                raise InvalidCertificate(f"a group of the witness is not {each.describe()}")
        self._check_oracle(program, program.sampled, self._whole(), problem.mean)

    def _whole(self) -> Graph:
        return Graph.scalar(mean_curvature(self.groups))

    def _check_oracle(self, program: Program, name: str, graph: Graph, kind: Assumption) -> None:
        if isinstance(kind, Saddle):
            if identity(2) != graph.Y or not kind.admits(graph.U):
                raise InvalidCertificate(f"the witness's {name} is not {kind.describe()}")
            return
        M, size = self.linear_map, 2 if self.across and name != program.sampled else 1
        if M is not None and name != program.sampled:
            size = M.nrows() if ("oracle", name) in program.dual else M.ncols()
        if (shape(graph.Y), shape(graph.U)) != ((size, size),) * 2 or not graph.belongs_to(kind):
            raise InvalidCertificate(f"the witness's {name} is not {kind.describe()}")
        steps = (c.step for c in program.every(OracleCall, Argmin) if c.oracle == name and c.step)
        pairing = graph.Y.transpose() * graph.U
        if kind.is_function and any(steps) and not is_semidefinite(pairing):
            raise InvalidCertificate(f"a proximal step needs the witness's {name} to be convex")
        limit = program.blocks.L if program.blocks and name == program.oracles[0] else None
        Y, U = graph.Y, graph.U
        if limit is not None and not is_semidefinite(
            limit**2 * Y.transpose() * Y - U.transpose() * U
        ):
            raise InvalidCertificate(f"the witness's {name} is steeper than L_block")

    @property
    def period(self) -> int:
        return lcm(len(self.gossip) or 1, len(self.modes) or 1)

    def at(self, step: int) -> Quadratics:
        W = self.gossip[step % len(self.gossip)] if self.gossip else None
        return Quadratics(self.oracles, self.groups, self.errors, W, self.linear_map, self.across)

    def loop(self, problem: Problem) -> Loop:
        """The step, on what the measure sees of the starts that the claim is about."""
        loop, _, output = self.signals(problem)
        return loop if output is None else loop.seen_through(output)

    def signals(self, problem: Problem) -> tuple[Loop, fmpq_mat, fmpq_mat | None]:
        """The loop; and on its state the change in one step, and the output if that is measured.

        The loop has a copy of the state for each step of the period and each mode of a chain.
        """
        equilibrium = problem.equilibrium
        program, chain = equilibrium.program, equilibrium.program.transitions
        modes = range(1 if chain is None else program.mode_count)
        nodes = [(step, mode) for step in range(self.period) for mode in modes]
        sizes = OnQuadratics(program, self.at(0), {}).sizes
        size, count = sum(sizes), len(nodes)
        moments = count * sum(block * (block + 1) // 2 for block in sizes)
        if size * count > MAX_SIZE or (program.is_random and moments > MAX_MOMENTS):
            raise InvalidCertificate("the witness is too large to check")
        steps, moves, conserved, outputs = [], [], [], []
        for index, (step, mode) in enumerate(nodes):
            here = selector(fmpq_mat, size * count, size * index, size)
            own = moment_steps(
                program, self.at(step), self.modes[step % len(self.modes)] if self.modes else mode
            )
            for following in modes:
                chance = ONE if chain is None else chain[mode, following]
                there = selector(
                    fmpq_mat,
                    size * count,
                    size * nodes.index(((step + 1) % self.period, following)),
                    size,
                )
                steps += [(chance * w, there.transpose() * T * here) for w, T in own if chance]
            moves += [(T - identity(size)) * here for _, T in own] if len(own) == 1 else []
            machine = OnQuadratics(program, self.at(step), {})
            state = machine.start()
            for value in equilibrium.conserved_values(machine, state):
                conserved.append(machine.rows(list(value.values())) * here)
            if problem.measure != "distance":
                output = machine.combined(equilibrium.output, state).values()
                outputs.append(machine.rows(list(map(machine.blocks.mean, output))) * here)
        nothing = fmpq_mat(0, size * count)
        if program.is_random:
            loop = Loop(steps or [(ONE, nothing.transpose() * nothing)], tuple(sizes) * count)
        else:  # each step acts on another copy, so together they are one matrix
            loop = Loop(
                [(ONE, sum((T for _, T in steps), nothing.transpose() * nothing))], (size * count,)
            )
        loop, basis = loop.within(stack(nothing, *conserved))
        return loop, stack(nothing, *moves) * basis, stack(*outputs) * basis if outputs else None

    def diverges(self, problem: Problem) -> bool:
        """At the rate 1, a run that keeps moving does. One that comes to rest may converge."""
        if problem.epoch is not None:
            return self.rho > 1
        if self.rho != 1 or not problem.equilibrium.program.has_solution:
            return self.rho >= 1
        loop, moves, _ = self.signals(problem)
        is_shown = not problem.is_random and problem.measure == "distance" and any(moves)
        return is_shown and loop.seen_through(moves).is_no_faster_than(ONE)

    def describe(self, problem: Problem) -> str:
        program, texts = problem.equilibrium.program, []
        if self.groups:
            texts.append(describe_groups(self.groups, program.n))
        for name, graph in self.oracles.items():
            kind = problem.assumptions[name]
            if isinstance(kind, Saddle):
                texts.append(f"the quadratic {name} with the Hessian {matrix_text(graph.U)}")
            else:
                texts.append(graph.describe(name, kind.is_function))
        if self.linear_map is not None:
            texts.append(f"M = {matrix_text(self.linear_map)}")
        if self.gossip and program.gossip is not None and program.gossip.matrix is None:
            texts.append(self._describe_gossip())
        for where, own in (("along", self.errors), ("at a right angle to", self.across)):
            if any(own):
                shares = ", ".join(map(number, own if len(set(own)) > 1 else own[:1]))
                texts.append(f"errors {where} their vector, of {shares} times the largest size")
        if self.modes:
            modes = ", ".join(str(mode + 1) for mode in self.modes)
            texts.append(
                f"the modes {modes} in turn" if self.modes[1:] else f"always the mode {modes}"
            )
        return listed(texts) if texts else "an eigenvector"

    def _describe_gossip(self) -> str:
        turns = " in turn" if len(self.gossip) > 1 else ""
        mean = fmpq_mat([[group.share for group in self.groups]] * len(self.groups))
        rest = identity(len(self.groups)) - mean
        factors = [(W - mean)[0, 0] / rest[0, 0] for W in self.gossip if any(rest)]
        if [mean + factor * rest for factor in factors] == list(self.gossip):
            eigenvalues = ", ".join(map(number, factors))
            return f"a W that multiplies the disagreement by {eigenvalues}{turns}"
        (W, *later), real = self.gossip, (sum(self.gossip[0].entries()[::4], ZERO) - 1) / 2
        if len(self.groups) == 3 and not later and W.det() > real**2:
            pair = (round_significant(x, 4) for x in (real, sqrt_bounds(W.det() - real**2)[0]))
            eigenvalues = " +- ".join(map(number, pair))
            return f"a W that turns the disagreement, with eigenvalues of about {eigenvalues} i"
        return f"W = {', '.join(map(matrix_text, self.gossip))}{turns} between these groups"
