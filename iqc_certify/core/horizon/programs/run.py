"""The question about N steps of a program: its steps, its start and its measure.

Each state starts at a multiple of one vector x0, which is the same for every client, or else
anywhere. Its deviation from rest must then be known from x0 and from the offsets, which are the
components' gradients at x* less their mean. So a table that starts at zero is off by the offsets,
whose mean square is at most sigma2. A dual variable that starts at zero would be off by y*, which
nothing bounds, and that start is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ONE, ZERO
from iqc_certify.core.horizon.measured import Measured
from iqc_certify.core.horizon.method import ITERATES, MAX_STEPS, SHOWN_STEPS
from iqc_certify.core.horizon.programs.reading import Views, last_call
from iqc_certify.core.horizon.quantity import Quantity
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import Mean
from iqc_certify.core.programs.equilibrium import Equilibrium
from iqc_certify.core.programs.program import Machine, Program, Value
from iqc_certify.core.system import quoted
from iqc_certify.core.text import combination, listed, number

# What the steps of one run have in common. Their coefficients, coins and batches may differ.
COMMON = (
    *("states", "local", "tables", "sampled", "n", "sigma2", "oracles", "dual", "at_origin"),
    *("gossip", "blocks", "linear_map", "transitions", "mode_count"),
)


def unplaced(views: Views, initial: tuple[fmpq | None, ...]) -> list[str]:
    """The states whose distance from rest at the start does not follow from x0 and the offsets."""
    rests = [line[:-1] for line in views.rest.tolist()]
    tied = [(name, c, rest) for name, c, rest in zip(views.names, initial, rests, strict=False)]
    x0 = next(([r / c for r in rest] for _, c, rest in tied if c), [ZERO] * len(rests[0]))
    return [name for name, c, rest in tied if c is not None and rest != [c * r for r in x0]]


@dataclass(frozen=True)
class ProgramRun(Measured, kind="program-run"):
    """The worst expected `measure` after `count` steps, from any start with `start` <= `size`."""

    steps: tuple[Program, ...]  # they are taken in turn, and then again from the first
    count: int
    assumptions: dict[str, Assumption]  # by oracle; of a finite sum, about its components
    mean: Assumption | None  # of the components
    initial: tuple[fmpq | None, ...]  # each state as a multiple of x0; None: anywhere
    start: Quantity  # its weights, like the measure's, are on the `views`
    size: fmpq
    measure: Quantity
    iterate: str = "last"

    def __post_init__(self) -> None:
        if not 0 <= self.count <= MAX_STEPS or not 0 < len(self.steps) <= MAX_STEPS + 1:
            raise InputError(f"a bound is limited to {MAX_STEPS} steps")
        if not self.assumptions:
            raise InputError("a bound after N steps needs a method with an oracle")
        if any(step.epoch for step in self.steps):
            raise InputError(
                "a bound after N steps does not model epochs: try a coin, as in l-svrg"
            )
        if self.iterate not in ITERATES:
            raise unknown_name("iterate", self.iterate, ITERATES)
        self._check_steps()
        self._check_start()
        for quantity in (self.start, self.measure):
            self._check_quantity(quantity)
        if self.iterate == "average":
            self._check_average()

    @cached_property
    def problems(self) -> list[Problem]:
        """Of each step, as a rate would have it."""
        return [Problem(step, self.assumptions, mean=self.mean) for step in self.steps]

    @property
    def program(self) -> Program:
        return self.steps[0]

    @property
    def equilibrium(self) -> Equilibrium:
        return self.problems[0].equilibrium

    @cached_property
    def views(self) -> Views:
        return Views(self.equilibrium)

    @property
    def is_random(self) -> bool:
        return any(step.is_random for step in self.steps)

    @property
    def length(self) -> int:
        """The number of steps that the measure depends on."""
        return self.count + self.measure.looks_ahead

    @property
    def transcript(self) -> NoReturn:
        raise InputError(
            "a bound of a method with tables, coins, clients, modes or a linear map cannot be "
            "explained, tuned or shown as one run. `bound` proves it, and `verify` checks its file"
        )

    def _check_steps(self) -> None:
        def resting(equilibrium: Equilibrium) -> tuple[object, ...]:
            rest = equilibrium.rest
            states = {s: {k: c for k, c in v.weights.items() if c} for s, v in rest.states.items()}
            offsets = rest.has_offsets, rest.stored
            return states, rest.is_composite, offsets, equilibrium.conserved, equilibrium.calls

        first = resting(self.equilibrium)
        for k, (step, problem) in enumerate(zip(self.steps, self.problems, strict=True)):
            for name in COMMON:
                if getattr(step, name) != getattr(self.program, name):
                    raise InputError(f"steps 0 and {k} differ in their {name}, which cannot change")
            if resting(problem.equilibrium) != first:
                raise InputError(
                    f"steps 0 and {k} rest at different points, or conserve different quantities: "
                    "scale the states so that their rest does not depend on k"
                )

    def _check_start(self) -> None:
        states = self.program.states
        if len(self.initial) != len(states) or self.size < 0:
            raise InputError("each state needs a start, and its size is not negative")
        if self.start.looks_ahead:
            raise InputError("a start cannot depend on a step")
        tied = (state for state, c in zip(states, self.initial, strict=True) if c)
        if len({("state", state) in self.program.dual for state in tied}) > 1:
            raise InputError("a primal and a dual state cannot both start at a multiple of x0")
        if lost := unplaced(self.views, self.initial):
            raise InputError(
                f"nothing bounds how far {listed(lost)} starts from its rest, which depends on the "
                "solution: use the start 'state', or an expression that mentions it"
            )

    def _check_quantity(self, quantity: Quantity) -> None:
        program, views = self.program, self.views
        quantity.require_states(len(views.names))
        moves = [weights for kind, weights in quantity.readings if kind == "move"]
        if any(views.row(w).keys() & set(program.tables) for w in (*moves, *quantity.points)):
            raise InputError("a value, a gradient or a move is not read at a table: take its mean")
        self._check_spaces(quantity)
        for point in quantity.points:
            if program.dual:
                raise InputError(
                    "with a linear map or a saddle function, measure the distance, the residual "
                    "or the gap"
                )
            if not views.is_iterate(point):
                raise InputError("a value or a gradient is read at a point that rests at x*")
        curvatures = [kind.curvature() for kind in self.classes]
        has_values = all(
            ends is not None and (kind.has_values or ends[0] == ends[1])
            for kind, ends in zip(self.classes, curvatures, strict=True)
        )
        if (quantity.values or quantity.gap) and not has_values:
            raise InputError("these classes have no function values: measure the distance")
        if quantity.values and not self._has_minimum:
            raise InputError(
                "for this method a function value needs classes under which x* is a minimizer, "
                "such as convex ones"
            )
        outcomes = [outcome for step in self.steps for outcome in step.outcomes]
        for oracle, _ in quantity.gap:
            if program.sampled or not all(last_call(outcome, oracle) for outcome in outcomes):
                raise InputError(
                    "a duality gap needs a gradient or a proximal step of each of its terms in "
                    "every step, and no finite sum"
                )
        quantity.require_convex_duals(self.assumptions)

    def _check_spaces(self, quantity: Quantity) -> None:
        """A proof turns the dual space, which keeps no product of a primal and a dual vector."""
        views, dual = self.views, self.program.dual
        spaces = [
            {("state", views.origins[name]) in dual for name in views.row(weights)}
            for _, weights in quantity.readings
        ]
        for a, line in zip(spaces, quantity.Q.tolist(), strict=True):
            if any(weight and len(a | b) > 1 for b, weight in zip(spaces, line, strict=True)):
                raise InputError("the start or the measure mixes a primal vector with a dual one")

    @property
    def classes(self) -> list[Assumption]:
        sampled, mean = self.program.sampled, self.mean
        return [mean & k if mean and o == sampled else k for o, k in self.assumptions.items()]

    @property
    def _has_minimum(self) -> bool:
        """A curvature of at least m and a growth of at least m/2 say the same of the value."""
        lows = [(kind.curvature() or (ZERO,))[0] for kind in self.classes]
        growths = (kind.least_growth() for kind in self.classes)
        return sum(max(low, 2 * c if c else low) for low, c in zip(lows, growths, strict=True)) >= 0

    def _check_average(self) -> None:
        measure = self.measure
        if measure.looks_ahead or not self.count:
            raise InputError("an average needs a step, and has no next state for a residual")
        if not self.has_convex_measure:
            raise InputError(
                "for this method the average iterate needs a convex measure, such as the distance "
                "or the value of a convex function. Try the best iterate"
            )
        if any(self.views.row(w).keys() & set(self.program.tables) for _, w in measure.readings):
            raise InputError("the entries of a table have no average iterate: take their mean")

    def started(
        self, machine: Machine[Value], anywhere: Mapping[str, Value], offsets: Value
    ) -> dict[str, Value]:
        """The first state. The mean of the first state that starts at x0 stands for x0."""
        initial = dict(zip(self.program.states, self.initial, strict=True))
        known, first = {"offsets": offsets}, next((s for s, c in initial.items() if c), None)
        if first is not None:
            known["x0"] = machine.execute([Mean("", {first: ONE})], anywhere)[""]
        state = {}
        for name, c in initial.items():
            row = {"offsets": -self.equilibrium.rest.stored.get(name, ZERO)}
            if c and first is not None and (unit := initial[first]):
                row["x0"] = c / unit
            state[name] = anywhere[name] if c is None else machine.combined(row, known)
        return state

    @property
    def offset_states(self) -> list[str]:
        """Those that store the offsets at rest, and do not start there."""
        placed = zip(self.program.states, self.initial, strict=True)
        return [s for s, c in placed if c is not None and s in self.equilibrium.rest.stored]

    @property
    def read_at(self) -> tuple[Sequence[str], fmpq_mat]:
        return self.views.names, self.views.rest

    def start_text(self) -> str:
        places = [
            f"{quoted(state)}[0] {'is free' if c is None else '= ' + combination([c], ['x0'])}"
            for state, c in zip(self.program.states, self.initial, strict=True)
            if c != 1 or state in (*self.program.local, *self.program.tables)
        ]
        tied = [
            f"{quoted(state)}[0]"
            for state, c in zip(self.program.states, self.initial, strict=True)
            if c == 1
        ]
        places += [" = ".join(tied)] if len(tied) > 1 else []
        return "; ".join([f"{self.text(self.start, '0')} <= {number(self.size)}", *places])

    def _assumed(self) -> list[str]:
        program, lines = self.program, self.problems[0].describe_assumptions()
        if self.offset_states:
            variance = f"the variance over j of grad {program.sampled}_j(x*)"
            lines.append(f"{variance} is at most {number(program.sigma2)}")
        if program.transitions is not None:
            lines.append("the Markov chain starts in any mode")
        if self.measure.gap:
            lines.append(self.measure.gap_text())
            point = "M x*" if self.equilibrium.rest.is_composite else "y*"
            dual = [oracle for oracle, _ in self.measure.gap if ("oracle", oracle) in program.dual]
            lines += [f"in the term of {oracle}, x* stands for {point}" for oracle in dual]
        return lines

    def premises(self) -> list[tuple[str, str]]:
        return [("start", self.start_text()), *(("assumed", line) for line in self._assumed())]

    def describe(self) -> list[str]:
        lines = self.program.describe() if len(self.steps) == 1 else []
        for k, step in enumerate(self.steps[:SHOWN_STEPS] if not lines else ()):
            again = f" of each {len(self.steps)}" if len(self.steps) < self.length else ""
            lines += [f"step {k}{again}:", *(f"    {line}" for line in step.describe())]
        if len(self.steps) > SHOWN_STEPS:
            lines.append(f"steps {SHOWN_STEPS} to {len(self.steps) - 1} are in the certificate")
        means = [mean.text() for mean in self.views.means]
        return [*lines, *means, *self._assumed(), f"at the start, {self.start_text()}"]
