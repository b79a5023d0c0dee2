"""A stretch of consecutive steps of a method, and all that is known about it."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.assumptions import Inequality, Point
from iqc_certify.core.exact import Matrix, Scalar, inner, maker, row, stack
from iqc_certify.core.lmi.forms import Basis, Fact
from iqc_certify.core.problem import Problem

MAX_ENTRIES = 10_000_000  # in all the forms of one window


def at(name: str, step: int) -> str:
    """The name of a signal `step` steps after step k."""
    name = f"({name})" if " " in name else name
    return f"{name}[k{step:+}]" if step else f"{name}[k]"


class Key(NamedTuple):
    """An oracle's value (no `part`), or one part of its error."""

    step: int
    call: int
    part: str = ""


class Window:
    """Steps k, ..., k + steps - 1. The basis is the state at step k and then, in the order in
    which they happen, the oracle values and errors.

    Unless the window is `closed`, errors that only affect the state after it are left out.
    """

    def __init__(self, problem: Problem, steps: int, with_values: bool, closed: bool) -> None:
        self.problem, system = problem, problem.system
        self.inequalities = {
            oracle: kind.inequalities() if with_values else kind.sector_inequalities()
            for oracle, kind in problem.assumptions.items()
        }
        self.names = names = system.call_names()
        calls = [Key(step, call) for step in range(steps) for call in range(len(names))]
        self.keys = [key for call in calls for key in (call, *self._errors(call, steps, closed))]
        self.valued = [key for key in calls if self._has_values(system.calls[key.call])]
        self.basis = basis = Basis(
            maker(system.C),
            (*(at(x, 0) for x in system.states), *map(self._name, self.keys)),
            tuple(
                f"{system.calls[call]}({at(names[call][0], step)})" for step, call, _ in self.valued
            ),
        )
        self.signals = {key: basis.rows(i) for i, key in enumerate(self.keys, len(system.states))}
        self.values = {key: basis.value(i) for i, key in enumerate(self.valued)}
        self.solution = Point(basis.zero(1), basis.zero(1), basis.zero())

        self.states = [basis.rows(0, len(system.states))]
        self.received: list[Matrix] = []  # at each step: the oracle values plus their errors
        self.points: dict[Key, Point] = {}
        for step in range(steps):
            if step:
                ((_, state),) = self.successors(step - 1)
                self.states.append(state)
            self.received.append(self._received(step))
            y = system.C * self.states[step] + system.D * self.received[step]
            for key in calls[step * len(names) : (step + 1) * len(names)]:
                value = self.values.get(key, self.solution.f)
                self.points[key] = Point(row(y, key.call), self.signals[key], value)

    def _errors(self, call: Key, steps: int, closed: bool) -> list[Key]:
        noise, D = self.problem.noise, self.problem.system.D
        if noise is None or call.call not in self.problem.noisy_calls:
            return []
        felt = (
            closed
            or call.step < steps - 1
            or any(D[i, call.call] != 0 for i in range(len(self.names)))
        )
        return [call._replace(part=part) for part in noise.parts] if felt else []

    def _name(self, key: Key) -> str:
        value = self.names[key.call][1]
        return at(f"{key.part}({value})" if key.part else value, key.step)

    def _has_values(self, oracle: str) -> bool:
        return any(inequality.uses_values for inequality in self.inequalities[oracle])

    def _received(self, step: int) -> Matrix:
        rows = [self.solution.u] * len(self.names)
        for key, signal in self.signals.items():
            if key.step == step:
                rows[key.call] = rows[key.call] + signal
        return stack(self.basis.zero(0), *rows)

    def successors(self, step: int) -> list[tuple[Scalar, Matrix]]:
        """Each state that can follow the one at `step`, with its probability."""
        state, u = self.states[step], self.received[step]
        return [
            (mode.probability, mode.A * state + mode.B * u) for mode in self.problem.system.modes
        ]

    def point_name(self, key: Key) -> str:
        return at(self.names[key.call][0], key.step)

    def facts(self) -> list[Fact]:
        """Everything that the assumptions say about the window."""
        calls, facts = self.problem.system.calls, []
        counts = (
            len(self.points) // len(calls) * calls.count(name) + 1 for name in self.inequalities
        )
        pairs = sum(
            count**2 * len(each)
            for count, each in zip(counts, self.inequalities.values(), strict=True)
        )
        errors = len(self.keys) - len(self.points)
        if (pairs + errors * self.basis.size) * self.basis.size**2 > MAX_ENTRIES:
            raise InputError(
                "this LMI has too many inequalities: use less history, or fewer calls a step"
            )
        for oracle, inequalities in self.inequalities.items():
            label = f" of {oracle}" if len(self.inequalities) > 1 else ""
            points = {
                self.point_name(k): p for k, p in self.points.items() if calls[k.call] == oracle
            }
            facts += pair_facts(inequalities, label, points, self.solution)
        if self.problem.mean is not None and self.points:
            (first, *rest), count = self.points.values(), len(self.points)
            mean = first._replace(u=sum((point.u for point in rest), start=first.u) / count)
            inequalities = self.problem.mean.sector_inequalities()
            facts += pair_facts(inequalities, " of f", {"y[k]": mean}, self.solution)
        return facts + list(self._noise_facts())

    def _noise_facts(self) -> Iterator[Fact]:
        noise, names = self.problem.noise, self.basis.signals
        for key, point in self.points.items() if noise is not None else ():
            parts = [k for k in self.keys if k.part and k[:2] == key[:2]]
            if noise is None or not parts:
                continue
            for name, form, constant in noise.facts(point, [self.signals[k] for k in parts]):
                yield Fact(f"{name}({self.point_name(key)})", form, constant)
            known = len(self.problem.system.states) + self.keys.index(key) + 1
            for part in parts if noise.zero_mean else ():
                for earlier in range(known):
                    form = inner(self.signals[part], self.basis.rows(earlier))
                    yield Fact(
                        f"zero mean({self._name(part)}, {names[earlier]})", form, equality=True
                    )


def pair_facts(
    inequalities: tuple[Inequality, ...], label: str, points: dict[str, Point], solution: Point
) -> list[Fact]:
    """Each inequality at each pair that it covers, among `points` and the solution `*`."""
    every, facts = {**points, "*": solution}, []
    for name, form, pairs, _, constant in inequalities:
        if pairs == "solution":
            covered = [(p, "*") for p in points]
        else:
            covered = list(permutations(every, 2) if pairs == "ordered" else combinations(every, 2))
        facts += [
            Fact(f"{name}{label}({p}, {q})", form(every[p], every[q]), constant) for p, q in covered
        ]
    return facts


def split_bounds(basis: Basis, facts: list[Fact]) -> tuple[list[Fact], list[Fact]]:
    """Set aside, for each function value, the first fact that involves that value alone."""
    slots = range(len(basis.signals), basis.size)
    rest, bounds = [], {}
    for fact in facts:
        involved = [slot for slot in slots if fact.form[slot, slot] != 0]
        if len(involved) == 1 and involved[0] not in bounds:
            bounds[involved[0]] = fact
        else:
            rest.append(fact)
    if len(bounds) < len(slots):  # no other family leaves out facts about the solution
        raise InputError(
            "the increments LMI is for classes whose solutions need not be unique: it needs a "
            "bound on f - f* that holds whichever solution is taken. Use the interpolation LMI."
        )
    return rest, [bounds[slot] for slot in slots]
