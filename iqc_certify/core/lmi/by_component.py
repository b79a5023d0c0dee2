"""The LMI of a method with tables and a few components, each of which is an oracle of its own.

A draw is then a coin, and each entry of a table is a state. So V can relate an entry to the
gradient of its own component, which the means and spreads of the other LMIs cannot.

Only deviations from the solution are written out. They obey the method's own equations. If the
components' gradients at x* stay in those, each is taken for an error: of n vectors with the mean 0
and the variance sigma2, none has a square above (n - 1) sigma2.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NoReturn, TypeAlias

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Point, intersect
from iqc_certify.core.classes.functions import Curved
from iqc_certify.core.exact import ONE, ZERO, Scalar
from iqc_certify.core.forms import ORIGIN, Form, Vector, combined, weighted_sum
from iqc_certify.core.jumps import TableSystem
from iqc_certify.core.kernel import Fact, MatrixFact, Place
from iqc_certify.core.lmi.conditions import Lmi
from iqc_certify.core.lmi.program import Builder
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import (
    DRAWN,
    EACH,
    WHOLE,
    Call,
    Entry,
    Error,
    Mean,
    OracleCall,
    Row,
)
from iqc_certify.core.programs.classical import as_program
from iqc_certify.core.programs.equilibrium import Equilibrium
from iqc_certify.core.programs.lookahead import held_calls, needed
from iqc_certify.core.programs.program import Machine, Outcome, Program
from iqc_certify.core.programs.rest import Rest
from iqc_certify.core.programs.unrolling import Asked, Moment, Unrolling
from iqc_certify.core.run import MEAN, Site, pair_facts

MAX_COMPONENTS = 6  # the signals grow as n^2
REMARK = (
    "Each component and each entry of a table has its number, and each draw is an outcome of the "
    "step. A squared distance is summed over the entries here, which can only make it larger."
)
Entries: TypeAlias = list[Row]  # one for each component; those of a shared value are all equal


def _sum(weights: Sequence[Scalar], rows: Sequence[Row]) -> Row:
    total: dict[str, Scalar] = {}
    for weight, row in zip(weights, rows, strict=True):
        for name, coefficient in row.items():
            total[name] = total.get(name, ZERO) + weight * coefficient
    return {name: coefficient for name, coefficient in total.items() if coefficient}


class _Writing(Machine[Entries]):
    """Writes down the calls of a step whose draws are known."""

    def __init__(self, program: Program, oracles: Sequence[str], drawn: Sequence[int]) -> None:
        super().__init__(program)
        self.oracles, self.n, self.drawn, self.calls = oracles, len(oracles), drawn, list[Call]()

    def combined(self, row: Row, values: Mapping[str, Entries]) -> Entries:
        return [_sum([*row.values()], [values[name][j] for name in row]) for j in range(self.n)]

    def stored(self, table: Entries, entry: Entries) -> Entries:
        return [(entry if j == self.drawn[0] else table)[j] for j in range(self.n)]

    def mean(self, _: Mean | None, v: Entries) -> Entries:
        return [_sum([ONE / self.n] * self.n, v)] * self.n

    def entry(self, _: Entry, table: Entries) -> Entries:
        return [table[self.drawn[0]]] * self.n

    def refuse(self, call: Call, *_: Entries) -> NoReturn:
        raise InputError(f"the by-component LMI does not model this call: {call.text()}")

    def shared(self, call: Call, v: Entries) -> Entries:
        if v != v[:1] * self.n or call.returns_local(False):
            self.refuse(call)
        self.calls.append(replace(call, point=v[0]))
        return [{call.name: ONE}] * self.n

    error = coordinates = mapped = shared
    mix = argmin = partial = refuse

    def oracle(self, call: OracleCall, v: Entries) -> Entries:
        def component(j: int) -> Row:
            name, offset = f"{call.name}_{j + 1}", dict[str, Scalar]()
            if self.program.sigma2:
                offset[f"offset_{name}"] = ONE
                size = (self.n - 1) * self.program.sigma2
                self.calls.append(Error(f"offset_{name}", {}, False, ZERO, size))
            point = _sum([ONE, -call.step], [v[j], offset])
            self.calls.append(OracleCall(name, point, self.oracles[j], step=call.step))
            return {name: ONE, **offset}

        if call.oracle != self.program.sampled:
            return self.shared(call, v)
        if call.of == DRAWN:
            return [component(self.drawn[call.draw])] * self.n
        if call.of == WHOLE and (call.step or v != v[:1] * self.n):
            self.refuse(call)
        each = [component(j) for j in range(self.n)]
        return each if call.of == EACH else self.mean(None, each)


def _written_out(program: Program, oracles: Sequence[str]) -> Program:
    """The states keep their order, with the entries of a table side by side."""
    if any(draw.batch > 1 for draw in program.batches) or set(oracles) & set(program.oracles):
        raise InputError(f"the by-component LMI needs batches of 1, and no other {oracles[0]}")
    n, outcomes = len(oracles), []
    names = {
        state: [f"{state}_{j + 1}" for j in range(n)] if state in program.tables else [state]
        for state in program.states
    }
    start: dict[str, Entries] = {
        state: [{own[j % len(own)]: ONE} for j in range(n)] for state, own in names.items()
    }
    for outcome, drawn in product(program.outcomes, product(range(n), repeat=len(program.batches))):
        writing = _Writing(program, oracles, drawn)
        after = writing.step(outcome, start)
        following = {name: after[s][j] for s, own in names.items() for j, name in enumerate(own)}
        calls = needed(writing.calls, {name for row in following.values() for name in row})
        chance = outcome.probability / n ** len(drawn)
        outcomes.append(Outcome(tuple(calls), following, chance, outcome.mode))
    return Program(
        tuple(name for own in names.values() for name in own),
        tuple(outcomes),
        blocks=program.blocks and replace(program.blocks, L=None),  # which is not about f_1
        linear_map=program.linear_map,
        transitions=program.transitions,
    )


@dataclass(frozen=True)
class _Deviations(Equilibrium):
    """They rest at zero. No start is ruled out, and the output is that of the method as written."""

    measured: Row

    @property
    def output(self) -> Row:
        return self.measured


class _Reusing(Unrolling):
    """A proximal step on a smooth function gives its gradient. Asking again would leave the LMI
    with two points that coincide, and so with no interior."""

    def _repeated(self, oracle: str, who: Hashable, v: Vector, step: Scalar) -> Asked | None:
        if step or not self.classes[oracle, WHOLE].is_smooth:
            return super()._repeated(oracle, who, v, step)
        same = (one for one in self.asked if one.oracle == oracle)
        return next((one for one in same if (one.point.y - v).is_zero()), None)


class ByComponent(Builder):
    """V holds the state, the gradients that it determines, and those at the output."""

    unrolling = _Reusing

    def __init__(self, problem: Problem) -> None:
        system, output, is_primal = problem.system, dict[str, Scalar](), True
        n = (system.n if isinstance(system, TableSystem | Program) else None) or 0
        if not system.tables or problem.mean is None or not 1 < n <= MAX_COMPONENTS:
            raise InputError(f"the by-component LMI is for tables of 2 to {MAX_COMPONENTS} entries")
        if isinstance(system, TableSystem):
            program, each = as_program(system.expanded(n)), problem.assumptions["f_i"]
            self.components = list(program.oracles)
        else:
            own = problem.equilibrium
            assert own.program.sampled is not None
            each = problem.assumptions[own.program.sampled]
            if not each.is_smooth:
                raise InputError("the by-component LMI needs smooth components")
            self.components = [f"{own.program.sampled}_{j + 1}" for j in range(n)]
            sigma2 = own.program.sigma2 if own.rest.has_offsets else ZERO
            program = _written_out(replace(own.program, sigma2=sigma2), self.components)
            output.update(own.output if own.has_output else {})
            is_primal = ("oracle", own.program.sampled) not in own.program.dual
        rest = Rest(dict.fromkeys(program.states, ORIGIN), False, False)
        super().__init__(problem, _Deviations(program, rest, (), (), output), 0, with_values=True)
        self.classes |= {(name, WHOLE): each for name in self.components}
        is_kept_by_means = isinstance(each, Curved) and each.is_whole_interval
        whole = intersect(problem.mean, each) if is_kept_by_means else problem.mean
        self.of_mean = whole.inequalities() if each.has_values else whole.sector_inequalities()
        # A proximal step of each outcome, at each next state, would take n^2 more points.
        held = held_calls(program)
        explicit = {c.name for c in held if not (isinstance(c, OracleCall) and c.step)}
        self.calls = needed(held, explicit)
        if output and is_primal:  # a function of the dual space has no gradient at the output
            self.calls += [OracleCall("output", output, name) for name in self.components]

    def facts_of(self, run: Unrolling) -> Iterator[Fact | MatrixFact]:
        """Where one component has its gradient taken, all may. Their mean is then a point of f."""
        sites: list[Site] = []
        run.now = Moment()
        for asked in [one for one in run.asked if one.oracle in self.components and not one.step]:
            if not any((asked.given - site.point.y).is_zero() for site in sites):
                place = Place("point", 0, len(sites))
                sites.append(Site(place, asked.label, self._whole(run, asked.given)))
        yield from super().facts_of(run)
        yield from pair_facts(self.of_mean, MEAN, " of f", sites)

    def value_at(self, run: Unrolling, row: Row, state: Mapping[str, Vector]) -> Form:
        return self._whole(run, run.combined(row, state)).f

    def _whole(self, run: Unrolling, y: Vector) -> Point:
        """The point of f at y."""
        known, shares = [], [ONE / len(self.components)] * len(self.components)
        for name in self.components:
            run.execute([OracleCall("probe", {"(point)": ONE}, name)], {"(point)": y})
            known.append(run.known.pop())
        value = weighted_sum(zip(shares, (one.value for one in known), strict=True))
        return Point(y, combined(shares, [one.vector for one in known]), value)

    def lmi(self) -> Lmi:
        return replace(super().lmi(), remark=REMARK)
