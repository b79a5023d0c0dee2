"""A program on quadratics. It is then linear, and so is the step of its second moments.

The components fall into groups of equal curvature. A method treats the members of a group alike,
so each local value is known by the mean and the spread within each group, whatever n is. A signal
is one number of the state, and noise is multiplicative: it copies a value into a block of its own.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import TypeAlias

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import ONE, identity, sqrt_bounds
from iqc_certify.core.forms import ORIGIN, Vector, combined, mapped, signal
from iqc_certify.core.programs.blocks import Blocks
from iqc_certify.core.programs.calls import (
    DRAWN,
    EACH,
    Argmin,
    Coordinates,
    Entry,
    Error,
    Mapped,
    Mean,
    Mix,
    OracleCall,
    Partial,
    Row,
)
from iqc_certify.core.programs.program import Machine, Outcome, Program
from iqc_certify.core.witnesses.components import Groups, curvature_variance, mean_curvature
from iqc_certify.core.witnesses.linear import Graph

MAX_DRAWN = 256  # ways in which the single draws of a step can fall into the groups
Value: TypeAlias = dict[tuple[int, int], Vector]  # by group and coordinate; zero if left out


@dataclass(frozen=True)
class Quadratics:
    """The oracles and all else that an adversary chooses, for one step."""

    oracles: Mapping[str, Graph]  # a saddle function's is its Hessian; a finite sum has none
    groups: Groups
    errors: Sequence[fmpq]  # for each group: which share of the largest relative error it makes
    gossip: fmpq_mat | None  # on the groups' means
    linear_map: fmpq_mat | None
    across: Sequence[fmpq] = ()  # if the points lie in a plane: the errors' shares at a right angle


class OnQuadratics(Machine[Value]):
    """`drawn` gives the group that each single draw falls into."""

    def __init__(self, program: Program, chosen: Quadratics, drawn: Mapping[int, int]) -> None:
        super().__init__(program)
        self.chosen, self.drawn, self.blocks = chosen, drawn, Blocks()
        self.shares = [group.share for group in chosen.groups] or [ONE]
        self.counts = [share * (program.n or 1) for share in self.shares]
        self.levels: dict[Hashable, int] = {}
        self.means, self.spreads = self.blocks.add(0, "", False), self.blocks.add(0, "", True)
        # The numbers of the state: first all means, and then each group's spreads. Where nothing
        # makes a spread, the start may as well have none.
        local = {*program.local, *program.tables}
        own_noise = any(call.each and call.zero_mean for call in program.every(Error))
        self.places = [
            (state, group, axis, False)
            for state in program.states
            for group in (range(len(self.shares)) if state in local else (0,))
            for axis in range(self._dimension(("state", state) in program.dual))
        ]
        self.sizes = [len(self.places)]
        for group, count in enumerate(self.counts) if program.tables or own_noise else ():
            own = [
                (s, g, a, True)
                for s, g, a, _ in self.places[: self.sizes[0]]
                if s in local and g == group
            ]
            if count > 1 and own:
                self.places += own
                self.sizes.append(len(own))

    def _dimension(self, is_dual: bool) -> int:
        M = self.chosen.linear_map
        if M is None:
            return 2 if self.chosen.across else 1
        return M.nrows() if is_dual else M.ncols()

    def start(self) -> dict[str, Value]:
        local = {*self.program.local, *self.program.tables}
        state: dict[str, Value] = {name: {} for name in self.program.states}
        for number, (name, group, axis, is_spread) in enumerate(self.places):
            own = signal(number, self.spreads if is_spread else self.means)
            for g in (group,) if name in local else range(len(self.shares)):
                state[name][g, axis] = state[name].get((g, axis), ORIGIN) + own
        return state

    def moments(self, state: Mapping[str, Value]) -> Iterator[tuple[fmpq, fmpq_mat]]:
        """For each block, its weight and the state's part in it, in terms of the first state."""
        vectors = [
            (self.blocks.spread if is_spread else self.blocks.mean)(
                state[name].get((group, axis), ORIGIN)
            )
            for name, group, axis, is_spread in self.places
        ]
        for block, parts in self.blocks.by_block(vectors).items():
            yield self.blocks.all[block].weight, self.rows(parts)

    def rows(self, vectors: Sequence[Vector]) -> fmpq_mat:
        """Of vectors that lie in one block, or in the two of the start."""
        rows = fmpq_mat(len(vectors), len(self.places))
        for i, v in enumerate(vectors):
            for (_, number), weight in v.weights.items():
                rows[i, number] = weight
        return rows

    def combined(self, row: Row, values: Mapping[str, Value]) -> Value:
        keys = {key for name in row for key in values[name]}
        weights = list(row.values())
        return {key: combined(weights, [values[n].get(key, ORIGIN) for n in row]) for key in keys}

    def _shared(self, by_axis: Mapping[int, Vector]) -> Value:
        return {(g, axis): v for axis, v in by_axis.items() for g in range(len(self.shares))}

    def _times(self, M: fmpq_mat, v: Value) -> Value:
        result: Value = {}
        for group in range(len(self.shares)):
            column = [v.get((group, axis), ORIGIN) for axis in range(M.ncols())]
            result |= {(group, axis): entry for axis, entry in enumerate(mapped(M, column))}
        return result

    def _level(self, source: Hashable) -> int:
        if source not in self.levels:
            self.levels[source] = self.blocks.new_level()
        return self.levels[source]

    def _multiplied(self, v: Value, source: Hashable, variance: fmpq) -> Value:
        """v times a number of mean zero and this variance, which must be independent of it."""
        level = self._level(source)
        if variance and any(self.blocks.level(entry) >= level for entry in v.values()):
            raise InvalidCertificate(
                "the witness's moments are not known at a point that its draw moved"
            )
        return {
            key: self.blocks.copied(self.blocks.mean(entry), source, level, False, variance)
            + self.blocks.copied(self.blocks.spread(entry), source, level, True, variance)
            for key, entry in v.items()
        }

    def mean(self, _: Mean | None, v: Value) -> Value:
        by_axis: dict[int, Vector] = {}
        for (group, axis), entry in v.items():
            by_axis[axis] = by_axis.get(axis, ORIGIN) + self.blocks.mean(entry) * self.shares[group]
        return self._shared(by_axis)

    def entry(self, _: Entry | None, table: Value) -> Value:
        return self._shared(
            {
                axis: self.blocks.mean(v)
                + self.blocks.copied(self.blocks.spread(v), "entry", 0, False, ONE)
                for (group, axis), v in table.items()
                if group == self.drawn[0]
            }
        )

    def stored(self, table: Value, entry: Value) -> Value:
        old, group, result = self.entry(None, table), self.drawn[0], dict(table)
        for key in (key for key in table if key[0] == group):
            new = entry.get(key, ORIGIN)
            result[key] = self.blocks.stored(table[key], old[key], new, self.counts[group])
        return result

    def oracle(self, call: OracleCall, v: Value) -> Value:
        if call.oracle != self.program.sampled:
            graph = self.chosen.oracles[call.oracle]
            return self._times(graph.U * _inverse(graph.Y + call.step * graph.U), v)
        groups = self.chosen.groups
        slopes = [mean_curvature(groups)] * len(groups)
        if call.of == EACH:
            slopes = [group.curvature for group in groups]
        elif call.of == DRAWN and call.draw in self.drawn:
            slopes = [groups[self.drawn[call.draw]].curvature] * len(groups)
        if any(1 + call.step * slope <= 0 for slope in slopes):
            raise InvalidCertificate("a proximal step on the witness has no minimizer")
        u = {
            key: entry * (slopes[key[0]] / (1 + call.step * slopes[key[0]]))
            for key, entry in v.items()
        }
        if call.of != DRAWN or call.draw in self.drawn:
            return u
        variance = self.program.batches[call.draw].factor(self.program.n) * curvature_variance(
            groups
        )
        return _sum(u, self._multiplied(v, ("batch", call.draw), variance))

    def coordinates(self, _: Coordinates, v: Value) -> Value:
        """Each block is a line or a plane of its own, and all are alike. This follows one."""
        assert self.program.blocks is not None
        chance = ONE / self.program.blocks.count
        kept = {key: entry * chance for key, entry in v.items()}
        return _sum(kept, self._multiplied(v, "block", chance * (1 - chance)))

    def error(self, call: Error, v: Value) -> Value:
        if not call.zero_mean:
            largest = sqrt_bounds(call.relative)[0]

            def scaled(shares: Sequence[fmpq], w: Value) -> Value:
                own = {key: shares[key[0] if call.each else 0] for key in w if shares}
                return {key: w[key] * (largest * share) for key, share in own.items()}

            turned = {(group, 1 - axis): e * (1 - 2 * axis) for (group, axis), e in v.items()}
            return _sum(scaled(self.chosen.errors, v), scaled(self.chosen.across, turned))
        if not call.each:
            return self._multiplied(v, ("error", call.name), call.relative)
        level, copied, result = self._level(("error", call.name)), self.blocks.copied, {}
        for (group, axis), entry in v.items():
            share = 1 / self.counts[group]
            result[group, axis] = copied(
                entry, ("mean of", call.name, group), level, False, call.relative * share
            )
            result[group, axis] += copied(
                entry, ("spread of", call.name, group), level, True, call.relative * (1 - share)
            )
        return result

    def mix(self, _: Mix, v: Value) -> Value:
        """Within a group, W has its least eigenvalue."""
        assert self.chosen.gossip is not None and self.program.gossip is not None
        result = {}
        for axis in {axis for _, axis in v}:
            column = [v.get((group, axis), ORIGIN) for group in range(len(self.shares))]
            means = mapped(self.chosen.gossip, list(map(self.blocks.mean, column)))
            for group, (mean, entry) in enumerate(zip(means, column, strict=True)):
                result[group, axis] = mean + self.blocks.spread(entry) * self.program.gossip.low
        return result

    def mapped(self, call: Mapped, v: Value) -> Value:
        M = self.chosen.linear_map
        assert M is not None
        return self._times(M.transpose() if call.adjoint else M, v)

    def argmin(self, call: Argmin, v: Value) -> Value:
        M = self.chosen.linear_map
        assert M is not None
        if call.oracle == self.program.sampled:
            unit = identity(M.ncols())
            graph = Graph(unit, mean_curvature(self.chosen.groups) * unit)
        else:
            graph = self.chosen.oracles[call.oracle]
        solve = _inverse(call.step * graph.U + M.transpose() * M * graph.Y)
        return self._times(graph.Y * solve * M.transpose(), v)

    def partial(self, call: Partial, x: Value, y: Value) -> Value:
        to_x, to_y = self.chosen.oracles[call.oracle].U.tolist()[call.in_dual]
        return _sum(
            {key: v * to_x for key, v in x.items()}, {key: v * to_y for key, v in y.items()}
        )


def _sum(a: Value, b: Value) -> Value:
    return {key: a.get(key, ORIGIN) + b.get(key, ORIGIN) for key in a.keys() | b.keys()}


def _inverse(M: fmpq_mat) -> fmpq_mat:
    try:
        return M.inv()
    except ZeroDivisionError:
        raise InvalidCertificate("a step of the method is not defined on the witness") from None


def ways(
    program: Program, chosen: Quadratics, mode: int
) -> Iterator[tuple[fmpq, Outcome, dict[int, int]]]:
    """Each outcome of this mode, with each group that its single draws can fall into."""
    shares = [group.share for group in chosen.groups] or [ONE]
    for outcome in program.outcomes_of(mode):
        used = {
            call.draw for call in outcome.calls if isinstance(call, OracleCall) and call.of == DRAWN
        }
        single = [
            d
            for d in sorted(used | {0} if program.tables else used)
            if program.batches[d].batch == 1
        ]
        if len(shares) ** len(single) > MAX_DRAWN:
            raise InvalidCertificate("the witness has too many groups for so many draws")
        for drawn in product(range(len(shares)), repeat=len(single)):
            chance = prod((shares[group] for group in drawn), start=outcome.probability)
            yield chance, outcome, dict(zip(single, drawn, strict=True))


def moment_steps(program: Program, chosen: Quadratics, mode: int) -> list[tuple[fmpq, fmpq_mat]]:
    """One step in this mode, as a `Loop` has it."""
    steps = []
    for chance, outcome, drawn in ways(program, chosen, mode):
        machine = OnQuadratics(program, chosen, drawn)
        following = machine.step(outcome, machine.start())
        steps += [(chance * weight, T) for weight, T in machine.moments(following)]
    return steps
