"""An LMI: the identities that make V a Lyapunov function, with V and the multipliers unknown.

    decrease:     rho2 V[k] - V[k+1] + drift  >=  0
    positivity:   V[k] - unit measure[k]      >=  0

Under switching there is a condition of each kind for each case, and V may differ between cases.

A `Proof` gives V and the multipliers, and `Lmi.identities` hands them to the kernel. That is all
that a check relies on. The rest, from `Use` on, lays the unknowns out for a search: it has one
multiplier less for each function value, since that one is whatever cancels the value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.exact import ONE, ZERO, Matrix, Scalar, from_rows, is_zero, shape
from iqc_certify.core.forms import Column, Form, constant, weighted_sum
from iqc_certify.core.kernel import Fact, FactName, Identity, MatrixFact, Place
from iqc_certify.core.run import Basis

UNIT = "unit"
Unknowns: TypeAlias = Mapping[str, Any]  # a matrix or a scalar for each name


@dataclass(frozen=True)
class Proof:
    """Values for the LMI that `lmi` and `history` name, at the rate `rho2` of one step."""

    lmi: str
    history: int
    rho2: Scalar
    matrices: Mapping[str, Matrix]
    weights: tuple[Scalar, ...]  # of the function values in V
    multipliers: Mapping[str, Mapping[FactName, Scalar]]  # by condition; zero if left out
    unit: Scalar = ONE  # a certificate has 1; a user's V may have any scale

    def normalized(self) -> "Proof":
        """The same proof with unit 1. Every condition is homogeneous."""
        return replace(
            self,
            matrices={name: P / self.unit for name, P in self.matrices.items()},
            weights=tuple(weight / self.unit for weight in self.weights),
            multipliers={
                condition: {name: value / self.unit for name, value in values.items()}
                for condition, values in self.multipliers.items()
            },
            unit=ONE,
        )


class Term(NamedTuple):
    """(weight + rate x rho2) times z'Pz for a matrix unknown P, or times a scalar and a form."""

    unknown: str
    acts_on: Column | Form
    weight: Scalar = ONE
    rate: Scalar = ZERO


class Use(NamedTuple):
    """A fact whose multiplier is (weight + rate x rho2) times a scalar unknown."""

    unknown: str
    fact: Fact
    weight: Scalar = ONE
    rate: Scalar = ZERO


def entry_name(fact: MatrixFact, a: int, b: int) -> FactName:
    """A proof lists a matrix multiplier by its entries on and above the diagonal."""
    return fact.name._replace(places=(*fact.name.places, Place("entry", min(a, b), max(a, b))))


@dataclass(frozen=True)
class Condition:
    name: str
    meaning: str  # such as "V[k+1] <= rho2 V[k]"
    basis: Basis
    terms: list[Term]
    uses: list[Use]
    closing: list[Fact]  # for each function value, a fact that involves that value alone
    matrix_facts: Sequence[MatrixFact] = ()
    measured: Form | None = None  # in a decrease: measure[k], if these signals give it
    left: str = ""  # what the terms add up to, as a formula, if that is not as for a rate per step

    @property
    def is_decrease(self) -> bool:
        return self.name.startswith("decrease")

    @cached_property
    def facts(self) -> list[Fact]:
        return [*(use.fact for use in self.uses), *self.closing]

    @cached_property
    def entries(self) -> list[list[Use]]:
        """The unknowns of each matrix multiplier, by columns of its upper triangle.

        What an entry multiplies is no fact by itself, and never reaches the kernel as one.
        """

        def entry(fact: MatrixFact, a: int, b: int) -> Use:
            form = fact.entries[a][b] + fact.entries[b][a] if a < b else fact.entries[a][a]
            label = f"{fact.label}, entry {a + 1} {b + 1}"
            return Use(self.unknown(label), Fact(entry_name(fact, a, b), label, form))

        return [
            [entry(fact, a, b) for b in range(len(fact.entries)) for a in range(b + 1)]
            for fact in self.matrix_facts
        ]

    @cached_property
    def weighed(self) -> list[Use]:
        """All that has a multiplier among the unknowns."""
        return [*self.uses, *(use for entries in self.entries for use in entries)]

    def unknown(self, label: str) -> str:
        return _unknown(self.name, label)

    def identity(self, target: Form, given: Mapping[FactName, Scalar]) -> Identity:
        """With these multipliers, and zero for the others."""
        known = {use.fact.name for use in self.weighed}.union(fact.name for fact in self.closing)
        if strange := given.keys() - known:
            rule = min(name.rule for name in strange)
            raise InvalidCertificate(f"the {self.name} condition has no such fact {rule!r}")
        uses, matrix_uses = [(fact, given.get(fact.name, ZERO)) for fact in self.facts], []
        for fact in self.matrix_facts:
            indices = range(len(fact.entries))
            rows = [[given.get(entry_name(fact, a, b), ZERO) for a in indices] for b in indices]
            matrix_uses.append((fact, from_rows(rows)))
        return Identity(f"the {self.name} condition, {self.meaning}", target, uses, matrix_uses)

    def total(self, unknowns: Unknowns, rho2: Scalar) -> Form:
        """The sum of the terms."""
        summands = []
        for unknown, acts_on, weight, rate in self.terms:
            factor, value = weight + rate * rho2, unknowns[unknown]
            if isinstance(acts_on, Column):
                summands.append((ONE, acts_on.quadratic(value * factor)))
            else:
                summands.append((factor * value, acts_on))
        return weighted_sum(summands)

    @cached_property
    def scalar_terms(self) -> list[tuple[str, Form, Scalar, Scalar]]:
        """What each scalar unknown adds to the remainder: (unknown, form, weight, rate)."""
        terms = [(t.unknown, t.acts_on, t.weight, t.rate) for t in self.terms]
        uses = [(use.unknown, use.fact.form, -use.weight, -use.rate) for use in self.weighed]
        return [(name, f, a, b) for name, f, a, b in (*terms, *uses) if isinstance(f, Form)]

    def multipliers(self, unknowns: Unknowns, rho2: Scalar) -> dict[FactName, Scalar]:
        """Those of the uses, and those of the closing facts that cancel the function values."""
        found = {
            u.fact.name: (u.weight + u.rate * rho2) * unknowns[u.unknown] for u in self.weighed
        }
        left = [ZERO] * len(self.closing)
        for unknown, form, weight, rate in self.scalar_terms:
            for value, coefficient in form.values.items():
                left[value] += (weight + rate * rho2) * unknowns[unknown] * coefficient
        for value, fact in enumerate(self.closing):
            found[fact.name] = left[value] / fact.form.weight(value)
        return {name: value for name, value in found.items() if not is_zero(value)}

    @property
    def measure(self) -> Form:
        """Of the positivity condition, whose last term is minus the unit times the measure."""
        measure = self.terms[-1].acts_on
        assert isinstance(measure, Form)
        return measure

    def room(self, unknowns: Unknowns) -> "Room":
        """Of the positivity condition."""
        unknowns, measure = {**unknowns, UNIT: ZERO}, self.measure
        proved = self.identity(self.total(unknowns, ZERO), self.multipliers(unknowns, ZERO))
        uses, left = proved.uses, proved.remainder()
        costs = [measure.weight(i) / fact.form.weight(i) for i, fact in enumerate(self.closing)]
        needed = Identity(self.meaning, measure, list(zip(self.closing, costs, strict=True)))
        budgets = [multiplier for _, multiplier in uses[len(self.uses) :]]
        return Room(self.basis.matrix(left), self.basis.matrix(needed.remainder()), budgets, costs)


class Room(NamedTuple):
    """V >= unit x measure holds if `matrix` >= unit x `measure`, and each budget >= unit x cost."""

    matrix: Matrix
    measure: Matrix
    budgets: list[Scalar]
    costs: list[Scalar]


class Part(NamedTuple):
    """One summand of V: an unknown, and the names of what it multiplies."""

    unknown: str
    signals: tuple[str, ...]  # a matrix unknown acts on these; a scalar multiplies the only one


@dataclass(frozen=True)
class Lmi:
    """Conditions that together give measure[k] <= V[k] and V[k+1] <= rho2 V[k] + drift."""

    conditions: list[Condition]  # those of decrease, and then those of positivity
    matrices: dict[str, int]  # the symmetric matrix unknowns, with their sizes
    lyapunov: list[Part]
    unit: str = UNIT  # the unknown that must be 1: the unit, or P if V is P times the measure
    bounded: str | None = None  # what V is at least, if that is not the problem's measure
    bounds_distances: bool = True  # if not, V is the same about every solution
    splits_errors: bool = True  # if not, a noisy gradient is one signal
    remark: str = ""  # what a reader must know of its signals, with formulas between dollars
    family: str = ""
    history: int = 0
    takes_history: bool = False  # whether its family has an LMI for each length of history

    @property
    def decrease(self) -> Condition:
        return self.conditions[0]

    @property
    def positivity(self) -> Condition | None:
        """The first. None if V is the measure itself."""
        return next((one for one in self.conditions if not one.is_decrease), None)

    @property
    def decreases(self) -> list[Condition]:
        return [condition for condition in self.conditions if condition.is_decrease]

    @property
    def blocks(self) -> dict[str, tuple[str, ...]]:
        """The signals that each matrix of V acts on."""
        return {name: signals for name, signals in self.lyapunov if name in self.matrices}

    @property
    def function_values(self) -> dict[str, str]:
        """The function value that each scalar of V multiplies."""
        return {name: signals[0] for name, signals in self.lyapunov if name not in self.matrices}

    @cached_property
    def weights(self) -> list[Part]:
        """The parts of V that are an unknown times a function value."""
        return [part for part in self.lyapunov if part.unknown not in (*self.matrices, UNIT)]

    @cached_property
    def scalars(self) -> list[str]:
        """The scalar unknowns of a search, in order of appearance."""
        names: list[str] = []
        for condition in self.conditions:
            names += [term.unknown for term in condition.terms]
            names += [use.unknown for use in condition.weighed]
        return [name for name in dict.fromkeys(names) if name not in self.matrices]

    @property
    def has_free_unit(self) -> bool:
        """Whether the unit is only the constant of V >= unit x measure, and no part of V."""
        return all(part.unknown != self.unit for part in self.lyapunov)

    @cached_property
    def has_floor(self) -> bool:
        return any(not is_zero(f.form.constant) for c in self.decreases for f in c.facts)

    def lyapunov_values(self, proof: Proof) -> dict[str, Any]:
        """V's unknowns by name. Raises `InvalidCertificate` unless the proof has just those."""
        if proof.matrices.keys() != self.matrices.keys() or len(proof.weights) != len(self.weights):
            raise InvalidCertificate(
                f"V of this LMI has {', '.join(self.matrices)} and {len(self.weights)} weights"
            )
        for name, P in proof.matrices.items():
            size = self.matrices[name]
            if shape(P) != (size, size) or P.transpose() != P:
                raise InvalidCertificate(f"{name} must be a symmetric {size} x {size} matrix")
        if self.unit in self.matrices and proof.matrices[self.unit][0, 0] != proof.unit:
            raise InvalidCertificate(f"{self.unit} must be 1")
        weights = zip((part.unknown for part in self.weights), proof.weights, strict=True)
        return {**proof.matrices, **dict(weights), UNIT: proof.unit}

    def drift(self, proof: Proof) -> Scalar:
        """The least constant with which the decrease can hold."""
        drifts = []
        for condition in self.decreases:
            given = proof.multipliers.get(condition.name, {})
            paid = (given.get(fact.name, ZERO) * fact.form.constant for fact in condition.facts)
            drifts.append(sum(paid, ZERO))
        return max(drifts)

    def identities(self, proof: Proof) -> list[Identity]:
        """One for each condition."""
        values, identities = self.lyapunov_values(proof), []
        if unknown := proof.multipliers.keys() - {condition.name for condition in self.conditions}:
            raise InvalidCertificate(f"this LMI has no condition {min(unknown)!r}")
        for condition in self.conditions:
            target = condition.total(values, proof.rho2)
            if condition.is_decrease and self.has_floor:
                target += constant(self.drift(proof))
            identities.append(condition.identity(target, proof.multipliers.get(condition.name, {})))
        return identities

    def proof(self, unknowns: Unknowns, rho2: Scalar) -> Proof:
        """The proof that the unknowns of a search stand for. It is not checked."""
        unit = unknowns[self.unit]
        return Proof(
            self.family,
            self.history,
            rho2,
            {name: unknowns[name] for name in self.matrices},
            tuple(unknowns[part.unknown] for part in self.weights),
            {c.name: c.multipliers(unknowns, rho2) for c in self.conditions},
            unit[0, 0] if self.unit in self.matrices else unit,
        )

    def unknowns(self, proof: Proof) -> dict[str, Any]:
        """The inverse of `proof`."""
        values = self.lyapunov_values(proof)
        for condition in self.conditions:
            given = proof.multipliers.get(condition.name, {})
            for use in condition.weighed:
                values.setdefault(use.unknown, given.get(use.fact.name, ZERO))
        return {name: values[name] for name in (*self.matrices, *self.scalars)}


def _unknown(condition: str, label: str) -> str:
    return label if condition == "decrease" else f"{condition}: {label}"


def decrease(
    basis: Basis,
    now: list[Term],
    after: list[Term],
    facts: list[Fact],
    matrix_facts: Sequence[MatrixFact] = (),
    measured: Form | None = None,
    case: str = "",
) -> Condition:
    """`now` and `after` are the terms of V[k] and of the expected V[k+1]."""
    name = f"decrease {case}".strip()
    terms = [term._replace(weight=ZERO, rate=term.weight) for term in now]
    terms += [term._replace(weight=-term.weight) for term in after]
    free, closing = _set_aside_closing(basis, facts)
    # All cases pay for a constant at one price, so that the drift is linear in the unknowns.
    uses = [
        Use(_unknown(name, fact.label) if is_zero(fact.form.constant) else fact.label, fact)
        for fact in free
    ]
    meaning = "V[k+1] <= rho2 V[k]"
    return Condition(name, meaning, basis, terms, uses, closing, matrix_facts, measured)


def positivity(
    basis: Basis,
    now: list[Term],
    measure: Form,
    facts: list[Fact],
    matrix_facts: Sequence[MatrixFact] = (),
    case: str = "",
) -> Condition:
    """A fact with a constant is of no use here, as there is no drift to pay for it."""
    name = f"positivity {case}".strip()
    free, closing = _set_aside_closing(basis, [fact for fact in facts if fact.form.constant == 0])
    uses = [Use(_unknown(name, fact.label), fact) for fact in free]
    terms = [*now, Term(UNIT, measure, -ONE)]
    return Condition(name, "V[k] >= measure[k]", basis, terms, uses, closing, matrix_facts)


def _set_aside_closing(basis: Basis, facts: list[Fact]) -> tuple[list[Fact], list[Fact]]:
    """The other facts; and for each function value, the first that involves that value alone."""
    others, closing = [], dict[int, Fact]()
    for fact in facts:
        involved = [value for value, weight in fact.form.values.items() if weight != 0]
        if len(involved) == 1 and involved[0] not in closing:
            closing[involved[0]] = fact
        else:
            others.append(fact)
    if len(closing) < len(basis.values):  # no other family leaves out facts about the solution
        raise InputError(
            "the increments LMI is for classes whose solutions need not be unique: it needs a "
            "bound on f - f* that holds whichever solution is taken. Use the interpolation LMI."
        )
    return others, [closing[value] for value in range(len(basis.values))]
