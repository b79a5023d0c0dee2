"""The LMI of a program. V has a matrix for each kind of block, and weights on function values.

With history 0, V holds the state. With 1, also what the calls that the state determines return.
Each further step of history adds a step's calls, for each way that the modes can go; so V then
depends on those modes. A random step has no such future, and its history 2 adds the smooth oracles
at every iterate instead. Under a Markov chain, V depends on the mode that is about to be used.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption, intersect
from iqc_certify.core.exact import ONE, Scalar, is_zero
from iqc_certify.core.forms import (
    Column,
    Form,
    Vector,
    inner,
    signal,
    square,
    squares,
    weighted_sum,
)
from iqc_certify.core.kernel import Fact, MatrixFact
from iqc_certify.core.lmi.conditions import Condition, Lmi, Part, Term, decrease, positivity
from iqc_certify.core.lmi.program_facts import facts_of
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.calls import EACH, WHOLE, Call, OracleCall, Row
from iqc_certify.core.programs.equilibrium import Equilibrium, independent
from iqc_certify.core.programs.lookahead import held_calls
from iqc_certify.core.programs.signals import part_name
from iqc_certify.core.programs.unrolling import Known, Unrolling
from iqc_certify.core.run import Basis

MAX_CASES = 64  # conditions of decrease
REMARK = (
    "An inner product is averaged over the components $j$, and is an expectation. A vector is the "
    "sum of its mean over $j$, of the spread about that, and of one fluctuation for each draw; "
    "these are orthogonal."
)
Word = tuple[int, ...]  # of modes


class Held(NamedTuple):
    """Which of the known vectors one matrix of V acts on, and in which blocks."""

    name: str
    part: str
    is_local: bool
    positions: list[int]


class Shape(NamedTuple):
    """Of one V."""

    matrices: list[Held]
    values: dict[str, int]  # the position of each weight's value


class Stage:
    """One run from any state at which the conserved quantities are zero."""

    def __init__(self, builder: "Builder") -> None:
        equilibrium = builder.equilibrium
        self.builder, program = builder, equilibrium.program
        self.run = builder.unrolling(
            program, builder.classes, builder.with_values, equilibrium.rest.has_offsets
        )
        self.state, self.start = self.run.start(), self.run.now
        self.pinned: dict[int, Vector] = {}  # signals that the others determine
        for quantity in equilibrium.conserved_values(self.run, self.state):
            for part in self.run.blocks.by_block([quantity]).values():
                self._pin(self._restricted(part[0]))

    def _pin(self, zero: Vector) -> None:
        if keys := [key for key, weight in zero.weights.items() if not is_zero(weight)]:
            block, number = min(keys, key=lambda key: key[1])
            self.pinned[number] = signal(number, block) - zero * (ONE / zero.weights[block, number])

    def _restricted(self, v: Vector) -> Vector:
        """Of a vector in the base blocks."""
        for number, value in self.pinned.items():
            if (key := (self.run.signals[number][1], number)) in v.weights:
                v = v + (value - Vector({key: ONE})) * v.weights[key]
        return v

    def form(self, form: Form) -> Form:
        form = self.run.blocks.folded(form)
        moved = [key for key in form.gram if key[1] in self.pinned or key[2] in self.pinned]
        terms = []
        for block, i, j in moved:
            a, b = (self._restricted(signal(number, block)) for number in (i, j))
            terms.append((form.gram.pop((block, i, j)) * (1 if i == j else 2), inner(a, b)))
        return form + weighted_sum(terms) if terms else form

    def parts(
        self, vectors: list[Vector], part: str, is_local: bool
    ) -> list[tuple[Scalar, list[Vector]]]:
        """For each block of this kind: its weight, and the vectors' parts in it."""
        blocks = self.run.blocks
        return [
            (blocks.all[block].weight, list(map(self._restricted, parts)))
            for block, parts in blocks.by_block(vectors).items()
            if (blocks.all[block].part, blocks.all[block].is_local) == (part, is_local)
        ]

    def known(self, state: Mapping[str, Vector], word: Word) -> list[Known]:
        """All that V may hold at this state, if the next modes are these."""
        run, program = self.run, self.run.program
        run.known = [Known(f"{name}[k]", vector) for name, vector in state.items()]
        if run.has_offsets and program.local:
            run.known.append(Known(f"grad {program.sampled}_j(x*)", run.offset))
        for mode in word:
            (outcome,) = program.outcomes_of(mode)
            state = run.after(outcome, state)
        run.execute(self.builder.calls, state)
        known, run.known = run.known, []
        return known

    def terms(self, shape: Shape, known: list[Known], chance: Scalar = ONE) -> list[Term]:
        terms = [
            Term(held.name, Column(vectors), chance * weight)
            for held in shape.matrices
            for weight, vectors in self.parts([known[i].vector for i in held.positions], *held[1:3])
        ]
        values = ((name, self.form(known[i].value)) for name, i in shape.values.items())
        return terms + [Term(name, value, chance) for name, value in values]

    def measure(self) -> Form:
        if self.builder.measure == "distance":
            return self.form(squares(self.state.values()))
        return self.measure_at(self.builder.equilibrium.output)

    def measure_at(self, row: Row) -> Form:
        """The value, or else the squared distance, of this combination of the states."""
        run = self.run
        if self.builder.measure != "value":
            return self.form(square(run.combined(row, self.state)))
        run.now = self.start
        return self.form(self.builder.value_at(run, row, self.state))

    def facts(self) -> tuple[list[Fact], list[MatrixFact]]:
        facts, matrix_facts = [], []
        for fact in self.builder.facts_of(self.run):
            if isinstance(fact, MatrixFact):
                entries = [list(map(self.form, line)) for line in fact.entries]
                matrix_facts.append(fact._replace(entries=entries))
            elif not (form := self.form(fact.form)).is_zero():
                facts.append(fact._replace(form=form))
        return facts, matrix_facts

    @property
    def basis(self) -> Basis:
        names, bases = zip(*self.run.signals, strict=True)
        return Basis(names, tuple(self.run.value_names), bases)


class Builder:
    unrolling: type[Unrolling] = Unrolling

    def __init__(
        self, problem: Problem, equilibrium: Equilibrium, history: int, with_values: bool
    ) -> None:
        self.equilibrium, self.measure, self.with_values = equilibrium, problem.measure, with_values
        self.program = program = equilibrium.program
        self.classes = _classes(problem, program.sampled)
        if self.measure == "value" and not with_values:
            raise InputError("the measure 'value' needs an LMI with function values")
        self.memory = max(history - 1, 0) if program.is_determined else 0
        if history > 2 + self.memory:
            raise InputError("a method with draws, coins or errors has a history of at most 2")
        if program.mode_count ** (self.memory + 1) > MAX_CASES:
            raise InputError(f"this LMI would have more than {MAX_CASES} cases: use less history")
        explicit = {call.oracle for call in program.every(OracleCall) if not call.step}
        asked = [o for o in program.oracles if o in explicit and ("oracle", o) not in program.dual]
        iterates = [
            s for s in program.states if equilibrium.rest.is_iterate(s) and s not in program.tables
        ]
        further = iterates if history > 1 + self.memory else []
        self.calls = held_calls(program, further, asked) if history else []
        self.shapes: dict[Word, Shape] = {}
        self.parts: list[Part] = []

    def lmi(self) -> Lmi:
        modes, is_chain = range(self.program.mode_count), self.program.transitions is not None
        nodes = list(product(modes, repeat=1 if is_chain else self.memory))
        bounds = [self._positivity(node, () if is_chain else node) for node in nodes]
        words = nodes if is_chain else list(product(modes, repeat=self.memory + 1))
        return self.of([*map(self._decrease, words), *bounds])

    def of(self, conditions: list[Condition]) -> Lmi:
        """The LMI of these conditions, on the V's whose shapes have been made."""
        sizes = {h.name: len(h.positions) for shape in self.shapes.values() for h in shape.matrices}
        parts = sorted(self.parts, key=lambda part: part.unknown not in sizes)
        is_split = self.program.sampled or any(call.is_random for call in self.program.every(Call))
        return Lmi(conditions, sizes, parts, remark=REMARK if is_split else "")

    def facts_of(self, run: Unrolling) -> Iterator[Fact | MatrixFact]:
        """Of a run that has made all the calls that a condition needs."""
        return facts_of(run)

    def value_at(self, run: Unrolling, row: Row, state: Mapping[str, Vector]) -> Form:
        """f - f* at this combination of the states."""
        run.execute([OracleCall("output", row, self.program.oracles[0])], state)
        return run.known.pop().value

    def _case(self, word: Word) -> str:
        modes = " ".join(str(mode + 1) for mode in word)
        return f"in modes {modes}" if word and self.program.mode_count > 1 else ""

    def _positivity(self, node: Word, word: Word) -> Condition:
        stage = Stage(self)
        known = stage.known(stage.state, word)
        shape = self.shapes[node] = self._shape(stage, known, self._case(node))
        terms, measure = stage.terms(shape, known), stage.measure()
        facts, matrix_facts = stage.facts()
        return positivity(stage.basis, terms, measure, facts, matrix_facts, self._case(node))

    def _shape(self, stage: Stage, known: list[Known], case: str) -> Shape:
        """No more than spans all that is known."""
        matrices, values = [], dict[str, int]()
        for part, is_local in product(stage.run.parts, (False, True)):
            # The next spread of a table has the right inner products with tables alone.
            held = known[: len(stage.state)] if is_local and self.program.tables else known
            for _, vectors in stage.parts([one.vector for one in held], part, is_local):
                if positions := independent(vectors):
                    name = "_".join(filter(None, ["P", part, "spread" if is_local else ""]))
                    matrices.append(Held(f"{name} {case}".strip(), part, is_local, positions))
                    labels = (
                        part_name(
                            one.label,
                            part,
                            is_local,
                            bool(stage.run.blocks.spread(one.vector).weights),
                        )
                        for one in (known[i] for i in positions)
                    )
                    self.parts.append(Part(matrices[-1].name, tuple(labels)))
        for position, one in enumerate(known):
            if one.value.values and all(one.value != known[i].value for i in values.values()):
                name = f"weight of {one.value_label} {case}".strip()
                values[name] = position
                self.parts.append(Part(name, (one.value_label,)))
        return Shape(matrices, values)

    def _decrease(self, word: Word) -> Condition:
        stage, transitions = Stage(self), self.program.transitions
        ahead = (word[:-1], word[1:])
        now = stage.terms(
            self.shapes[ahead[0] if transitions is None else word],
            stage.known(stage.state, ahead[0]),
        )
        after = []
        for outcome in self.program.outcomes_of(word[0]):
            stage.run.now = stage.start
            known = stage.known(stage.run.after(outcome, stage.state), ahead[1])
            for chance, node in self._successors(word):
                after += stage.terms(self.shapes[node], known, chance * outcome.probability)
        measure = stage.measure()
        facts, matrix_facts = stage.facts()
        return decrease(stage.basis, now, after, facts, matrix_facts, measure, self._case(word))

    def _successors(self, word: Word) -> Iterator[tuple[Scalar, Word]]:
        if self.program.transitions is None:
            yield ONE, word[1:]
            return
        for mode, chance in enumerate(self.program.transitions.tolist()[word[0]]):
            if chance:
                yield chance, (mode,)


def _classes(problem: Problem, sampled: str | None) -> dict[tuple[str, str], Assumption]:
    """Of each oracle, and of the components. Their mean is in their class too."""
    classes = {(oracle, WHOLE): kind for oracle, kind in problem.assumptions.items()}
    if sampled is not None:
        assert problem.mean is not None
        each = classes[sampled, EACH] = problem.assumptions[sampled]
        classes[sampled, WHOLE] = intersect(problem.mean, each)
    return classes


def program_lmi(problem: Problem, history: int, with_values: bool) -> Lmi:
    return Builder(problem, problem.equilibrium, history, with_values).lmi()
