"""The vectors of an LMI under the method's own names, rebuilt from its update equations.

A name, or a textbook's inequality, is used only where it has been found equal to what the LMI
holds. The rest is written out in the LMI's signals, so any LMI can be shown.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from iqc_certify.core.classes.base import ANY_PAIR, SOLUTION, Assumption, intersect
from iqc_certify.core.classes.saddle import Saddle
from iqc_certify.core.exact import ONE, Scalar, is_zero
from iqc_certify.core.forms import (
    NOTHING,
    ORIGIN,
    Column,
    Form,
    Vector,
    combined,
    function_value,
    signal,
)
from iqc_certify.core.horizon.facts import relative
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.kernel import Fact
from iqc_certify.core.lmi.conditions import UNIT, Condition, Lmi, Proof, Term
from iqc_certify.core.noise import Sampling
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.run import MEAN, at
from iqc_certify.core.system import System
from iqc_certify.present.argument import (
    Argument,
    Combination,
    Equality,
    MatrixUse,
    Summand,
    Use,
    terms_of,
)
from iqc_certify.present.inequalities import (
    OF_DESCENT,
    OF_NOISE,
    PAIR,
    Inequality,
    matching,
    of_a_class,
)

Named = tuple[str | None, str | None, str | None]  # a point, what is returned there, and the value


def _later(name: str) -> str:
    """The name one step on."""
    return re.sub(r"\[k([+-]\d+)?\]", lambda step: at("", int(step[1] or 0) + 1), name)


class Steps:
    """Those that one condition sees."""

    def __init__(self, problem: Problem, condition: Condition) -> None:
        self.problem, self.condition, basis = problem, condition, condition.basis
        forms = [fact.form for fact in condition.facts]
        forms += (term.acts_on for term in condition.terms if isinstance(term.acts_on, Form))
        columns = (term.acts_on for term in condition.terms if isinstance(term.acts_on, Column))
        blocks = dict(enumerate(basis.blocks))
        blocks |= {i: block for form in forms for block, *pair in form.gram for i in pair}
        blocks |= {i: block for z in columns for vector in z.vectors for block, i in vector.weights}
        self.free = {name: blocks.get(i, 0) for i, name in enumerate(basis.signals)}
        self.vectors = {name: signal(i, self.free[name]) for i, name in enumerate(basis.signals)}
        self.values = {name: function_value(i) for i, name in enumerate(basis.values)}
        self.equations: dict[str, Combination] = {}
        self.points: list[Named] = [(None, None, None)]
        self.is_rebuilt = True  # whether no vector and no inequality had to be taken as it is
        self._rules: dict[tuple[str, str], list[Inequality]] = {}
        system = problem.system
        if isinstance(system, TableSystem) and len({*self.free.values()}) > 1:
            self._add_table_step(system)
        elif isinstance(system, TableSystem):
            self._add_steps(problem.expanded() if system.n <= len(self.free) else None)
        elif isinstance(system, System | JumpSystem):
            self._add_steps(problem)

    def define(self, name: str, parts: Sequence[tuple[Scalar, str]]) -> bool:
        """If all its parts are known."""
        parts = [(c, part) for c, part in parts if not is_zero(c)]
        if name in self.vectors or any(part not in self.vectors for _, part in parts):
            return False
        self.equations[name] = parts
        self.vectors[name] = combined([c for c, _ in parts], [self.vectors[p] for _, p in parts])
        return True

    def _add_steps(self, problem: Problem | None) -> None:
        if problem is None:
            return
        system, parts = problem.system, () if problem.noise is None else problem.noise.parts
        (queries, _), *branches = system.equations()
        returned = self.free.keys() - {at(state, 0) for state in system.states}
        for step in range(len(returned) + 1):  # each further step takes one of these at least

            def terms(coefficients: list[Scalar], signals: list[str], step: int = step) -> Any:
                pairs = list(zip(coefficients, signals, strict=True))
                errors = ((c, at(f"{part}({name})", step)) for c, name in pairs for part in parts)
                known = [(c, error) for c, error in errors if error in self.free]
                return [*((c, at(name, step)) for c, name in pairs), *known]

            for (y, coefficients, signals, _), (_, u), oracle in zip(
                queries, system.call_names(), system.calls, strict=True
            ):
                self.define(at(y, step), terms(coefficients, signals))
                self._add_point(at(y, step), at(u, step), f"{oracle}({at(y, step)})")
            for number, (updates, probability) in enumerate(branches, start=1):
                for state, coefficients, signals, _ in updates:
                    name = at(state, step + 1) + ("" if probability is None else f"#{number}")
                    self.define(name, terms(coefficients, signals))

    def _add_point(self, y: str, u: str, value: str | None) -> None:
        if y in self.vectors and u in self.vectors:
            self.points.append((y, u, value if value in self.values else None))

    def _add_table_step(self, system: TableSystem) -> None:
        """A signal with the index i is its mean over i, plus a part orthogonal to every mean."""
        ((y, u),), n = system.call_names(), ONE * system.n
        ((query, *updates), _), gradient = system.equations()[0], f"grad f({at(y, 0)})"
        self.define(at(y, 0), [(c, at(s, 0)) for c, s in zip(*query[1:3], strict=True)])
        for name, mean in ((u, gradient), *((t, at(f"mean({t})", 0)) for t in system.tables)):
            self.define(at(f"{name}_i", 0), [(ONE, mean), (ONE, at(f"{name}_i - mean({name})", 0))])
        for left, coefficients, signals, _ in updates:
            names = [at(f"{u}_i" if s == u else s, 0) for s in signals]
            self.define(at(left, 1), list(zip(coefficients, names, strict=True)))
        for table in system.tables:
            new, old, mean = at(f"{table}_i", 1), at(f"{table}_i", 0), f"mean({table})"
            self.define(at(mean, 1), [(ONE, at(mean, 0)), (1 / n, new), (-1 / n, old)])
            # With the entry's spread d and its change c, the spread's mean square becomes
            # ((n - 2) |d|^2)/(n - 1) + (n - 1) |c + n d/(n - 1)|^2/n^2.
            spread = at(f"{table}_i - mean({table})", 0)
            if not is_zero(n - 1):
                moved = [(ONE, new), (-ONE, old), (n / (n - 1), spread)]
                self.define(f"{new} - {old} + n/(n - 1) {spread}", moved)
        self.define(at(y, 1), [(c, at(s, 1)) for c, s in zip(*query[1:3], strict=True)])
        following = f"grad f({at(y, 1)})"
        self.define(following, [(ONE, f"E {following}"), (ONE, f"{following} - its mean")])
        self._add_point(at(y, 0), at(f"{u}_i", 0), None)
        for step in (0, 1):
            self._add_point(at(y, step), f"grad f({at(y, step)})", f"f({at(y, step)})")

    def name_of(self, vector: Vector, likely: str) -> str | None:
        """It is defined from the signals if no equation gives it."""
        if all(map(is_zero, vector.weights.values())):
            return likely if likely in self.equations and self.vectors[likely].is_zero() else None
        for name in sorted(self.vectors, key=lambda name: not name.startswith(likely)):
            if all(map(is_zero, (self.vectors[name] - vector).weights.values())):
                return name
        while likely in self.vectors:
            likely += "'"
        signals, self.is_rebuilt = self.condition.basis.signals, False
        self.define(likely, [(c, signals[i]) for (_, i), c in vector.weights.items()])
        return likely

    def use(self, fact: Fact, multiplier: Scalar) -> Use:
        plain = Use(multiplier, fact.label, fact.is_equality, subject=fact.name.subject)
        for inequality, slots in self._readings(fact):
            if inequality.equals(fact.form, self._filled(slots)):
                own = {slot: slots[slot] for slot in inequality.slots}
                return plain._replace(inequality=inequality, slots=own)
        plain = plain._replace(terms=self.terms(fact.form))
        self.is_rebuilt &= fact.is_equality or not fact.form.gram
        return self._by_label(plain, fact)

    def _by_label(self, use: Use, fact: Fact) -> Use:
        """A program's fact, as the inequality of its class at the points that its label names."""
        problem, (rule, subject, _) = self.problem, fact.name
        found = re.fullmatch(r".*?(?: of (\w+))?\((.+), (.+)\)", fact.label)
        kind = problem.assumptions.get(subject)
        if subject == MEAN and problem.mean is not None and isinstance(problem.system, Program):
            kind = intersect(problem.mean, problem.assumptions[str(problem.system.sampled)])
        if not (isinstance(problem.system, Program) and found and kind) or isinstance(kind, Saddle):
            return use
        f, has_values = found[1] or subject, any(not is_zero(c) for c in fact.form.values.values())
        names = (
            (p, f"grad {f}({p})", f"{f}({p})") if p != "*" else (None,) * 3
            for p in found.groups()[1:]
        )
        slots = dict(zip(PAIR, (name for point in names for name in point), strict=True))
        options = [
            i for i in self._of_class(kind, rule, subject) if has_values == ("fp" in i.slots)
        ]
        if not options:
            return use
        is_stated = subject != MEAN or kind == problem.mean
        inequality = options[0]._replace(is_named=options[0].is_named and is_stated)
        return use._replace(inequality=inequality, slots=slots, is_rebuilt=False)

    def terms(self, form: Form) -> Any:
        return terms_of(form, *self.condition.basis[:2])

    def _filled(self, slots: Mapping[str, str | None]) -> dict[str, Any]:
        """The slots of function values are those that begin with f."""
        known: dict[Any, Any] = self.vectors | self.values
        return {
            slot: known.get(name, NOTHING if slot[0] == "f" else ORIGIN)
            for slot, name in slots.items()
        }

    def _readings(self, fact: Fact) -> Iterator[tuple[Inequality, dict[str, str | None]]]:
        """Inequalities that the fact may be, each with the points to put in."""
        problem, (rule, subject, _) = self.problem, fact.name
        kind = problem.mean if subject == MEAN else problem.assumptions.get(subject)
        if kind is None and fact.name.is_about_an_oracle:  # a component of a table method
            kind = problem.assumptions.get("f_i")
        for p, q in product(self.points, repeat=2) if kind is not None else ():
            if fact.label.endswith(f"({p[0] or '*'}, {q[0] or '*'})"):
                assert kind is not None
                slots = dict(zip(PAIR, (*p, *q), strict=True))
                yield from ((one, slots) for one in self._of_class(kind, rule, subject))
        for y, u, _ in self.points[1:]:
            if kind is not None and y is not None and y.endswith("[k]"):
                x = [at(problem.system.states[0], step) for step in (0, 1)]
                slots = {"p": y, "up": u, "x0": x[0], "x1": x[1]}
                slots |= {f"f{step}": f"{subject}({x[step]})" for step in (0, 1)}
                if found := matching(OF_DESCENT, kind.constants(), fact.form, self._filled(slots)):
                    yield found, slots
            if (noise := problem.noise) is not None and fact.label.endswith(f"({y})"):
                errors = [re.sub(r"(.*)(\[.*)", rf"{part}(\1)\2", str(u)) for part in noise.parts]
                slots = {"p": y, "up": u, "s": errors[0], "r": errors[-1]}
                constants = dict(vars(noise))
                if isinstance(noise, Sampling):
                    constants |= {**noise.component.constants(), "weight": 1 / noise.factor}
                if found := matching(OF_NOISE, constants, fact.form, self._filled(slots)):
                    yield found._replace(is_named=False), slots

    def _of_class(self, kind: Assumption, rule: str, subject: str) -> list[Inequality]:
        if (rule, subject) not in self._rules:
            p, q = ANY_PAIR
            forms = (
                one.form(*((relative(p, q), SOLUTION) if one.pairs == "solution" else (p, q)))
                for one in (*kind.inequalities(), *kind.sector_inequalities())
                if one.name == rule
            )
            self._rules[rule, subject] = [of_a_class(kind, form) for form in forms]
        return self._rules[rule, subject]


def _merged(terms: Sequence[Term]) -> list[Term]:
    """A mean and a fluctuation with one matrix and one weight are one vector."""
    merged: list[Term] = []
    for term in terms:
        last = merged[-1] if merged else term
        a, b = last.acts_on, term.acts_on
        if isinstance(a, Column) and isinstance(b, Column) and last.unknown == term.unknown:
            blocks = [{part.block for part in column.coordinates} for column in (a, b)]
            is_alike = is_zero(last.weight - term.weight) and is_zero(last.rate - term.rate)
            if merged and is_alike and blocks[0].isdisjoint(blocks[1]):
                merged[-1] = term._replace(
                    acts_on=Column([*map(Vector.__add__, a.vectors, b.vectors)])
                )
                continue
        merged.append(term)
    return merged


def _left_side(
    argument: Argument, steps: Steps, lmi: Lmi, values: Mapping[str, Any]
) -> Iterator[Summand]:
    for unknown, acts_on, weight, rate in _merged(steps.condition.terms):
        value, parts = values[unknown], list[Summand]()
        if isinstance(acts_on, Column):
            signals = lmi.blocks.get(unknown, ())
            likely = [
                _later(name) if steps.condition.is_decrease and is_zero(rate) else name
                for name in signals
            ]
            names = list(
                map(steps.name_of, acts_on.vectors, likely or ["z"] * len(acts_on.vectors))
            )
            pairs = [(i, j) for i in range(len(names)) for j in range(i, len(names))]
            function = [(value[i, j] * (1 if i == j else 2), (i, j)) for i, j in pairs]
            if function := [term for term in function if not is_zero(term[0])]:
                argument.functions[unknown] = [*function]
                parts.append(Summand(ONE, unknown, names))
        elif not is_zero(value) and (terms := steps.terms(acts_on)):
            name = "unit x measure" if unknown == UNIT and lmi.has_free_unit else unknown
            parts.append(argument.summand(ONE, name, [(c * value, own) for c, own in terms]))
        for part, (factor, has_rate) in product(parts, ((rate, True), (weight, False))):
            if not is_zero(factor):
                yield part._replace(factor=factor, has_rate=has_rate)


def argument_of(problem: Problem, lmi: Lmi, proof: Proof) -> tuple[Argument, list[Steps]]:
    """With the steps that each of its equalities sees."""
    argument, seen = Argument(rho2=proof.rho2, unit=proof.unit), []
    values = lmi.lyapunov_values(proof)
    for condition, identity in zip(lmi.conditions, lmi.identities(proof), strict=True):
        steps = Steps(problem, condition)
        left = list(_left_side(argument, steps, lmi, values))
        if not is_zero(drift := identity.target.constant):
            left.append(argument.summand(ONE, "drift", [(drift, ())]))
        uses = [steps.use(fact, weight) for fact, weight in identity.uses if not is_zero(weight)]
        matrix_uses = [
            MatrixUse(Z, fact.label, [list(map(steps.terms, line)) for line in fact.entries])
            for fact, Z in identity.matrix_uses
            if not all(map(is_zero, Z.entries()))
        ]
        remainder = condition.basis.matrix(identity.remainder())
        argument.equalities.append(
            Equality(
                condition.meaning, steps.free, steps.equations, left, uses, matrix_uses, remainder
            )
        )
        seen.append(steps)
        argument.is_rebuilt &= steps.is_rebuilt
    return argument, seen
