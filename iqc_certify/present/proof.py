"""The proof that V is a Lyapunov function, as a paper has it: for numbers, or for symbols."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

from iqc_certify.core.exact import ONE, ZERO, Matrix, Scalar, Symbolic, is_zero, quotient
from iqc_certify.core.forms import constant
from iqc_certify.core.lmi.conditions import UNIT, Condition, Lmi, Part, Proof
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.theorems.pinned import RULE as PINNED
from iqc_certify.core.theorems.squares import Square, complete_squares
from iqc_certify.core.theorems.two_functions import FOLLOWING, OF_W
from iqc_certify.present.argument import Equality, Term, Use, product_text
from iqc_certify.present.document import Document
from iqc_certify.present.inequalities import OF_DESCENT
from iqc_certify.present.notation import Notation, constant_names
from iqc_certify.present.steps import Steps, argument_of

LONG_MULTIPLIER = 30  # characters, from which the multipliers of an identity are named
MAX_COMPLETED = 48  # rows of a remainder; exact squares of 100 rows take half a minute
LONG_SQUARES = 700  # characters, from which a sum of squares in symbols is left out
MAX_SHORTENED = 8  # signals, up to which a shorter way to write V is sought


def expected(problem: Problem, quantity: str) -> str:
    return f"E({quantity})" if problem.is_random else quantity


def write_conventions(document: Document, problem: Problem, lmi: Lmi) -> None:
    if problem.system.calls or problem.assumptions:
        conventions = (
            "From here on each signal stands for its difference from its value at the solution "
            "$x*$; the update equations are the same for these differences."
        )
        if any(condition.basis.values for condition in lmi.conditions):
            conventions += " A function value stands for its excess over the tangent at $x*$."
        document.say(conventions)
    if lmi.remark:
        document.say(lmi.remark)
    if isinstance(problem.system, Program):
        document.say(
            "Here $grad f(p)$ is what an oracle $f$ returns at $p$, and $spread(v) = v - mean(v)$. "
            "A number after a semicolon says which outcome of the step is meant, in the order "
            "above."
        )


def _key(use: Use) -> str:
    """One label may stand for different terms in different conditions."""
    return use.label if use.inequality else f"{use.label} {[(str(c), z) for c, z in use.terms]}"


@dataclass
class ProofWriter:
    """`stated` is the problem in the names that the reader has, if it is not `problem` itself."""

    document: Document
    problem: Problem
    lmi: Lmi
    proof: Proof
    notation: Notation
    stated: tuple[Problem, Notation] | None = None
    shows_all: bool = True
    level: int = 3
    symbols: dict[str, str] = field(default_factory=dict)  # of the facts written so far

    moment = "[k]"  # what follows the name of V

    def __post_init__(self) -> None:
        self.argument, self.steps = argument_of(self.problem, self.lmi, self.proof)
        self.identities = self.lmi.identities(self.proof)
        self.constants = constant_names(*self.stated or (self.problem, None))
        self.multipliers = 0

    def write_functions(self) -> None:
        """V; or one V for each sequence of modes, or step of an epoch; or V and W."""
        groups: dict[str, list[Part]] = {}
        for part in self.lmi.lyapunov:
            own = re.search(rf"{OF_W}$| in modes [\d ]+$| at step \d+$", part.unknown)
            groups.setdefault(own[0] if own else "", []).append(part)
        for mark, parts in groups.items():
            if mark == OF_W:
                self.document.say("Also define")
            elif mark.startswith(" at step"):
                self.document.say("Define,{when},", when=mark)
            else:
                ahead = mark and f"Where the next steps are{mark}, define"
                self.document.say("{opening}", opening=ahead or "Define")
            self._write_function("W" if mark == OF_W else "V", parts)

    def _write_function(self, name: str, parts: Sequence[tuple[str, tuple[str, ...]]]) -> None:
        """The shortest of a few ways to write it."""
        notation, values = self.notation, self.lmi.lyapunov_values(self.proof)
        blocks = [(values[key], signals) for key, signals in parts if key in self.lmi.matrices]
        weights = [(values[key], own[0]) for key, own in parts if key not in self.lmi.matrices]
        expanded = [term for P, signals in blocks for term in notation.quadratic_terms(P, signals)]
        options: list[tuple[str, Sequence[Use]]] = [(notation.sum([*expanded, *weights]), ())]
        if sum(len(signals) for _, signals in blocks) <= MAX_SHORTENED:
            squares = [self._squares(P, signals, self.steps[0]) for P, signals in blocks]
            if all(own is not None for own in squares):
                options.append(
                    (notation.sum([*(t for own in squares for t in own or ()), *weights]), ())
                )
            options += self._with_inequalities(blocks, weights)
        text, uses = min(options, key=lambda option: len(option[0]))
        self.document.formula(f"{name}{self.moment} = {text}")
        if new := [use for use in uses if _key(use) not in self.symbols]:
            self.document.say("where, by the assumptions,")
            for use in new:
                self._write_fact(use)

    def _with_inequalities(
        self, blocks: list[tuple[Matrix, tuple[str, ...]]], weights: list[tuple[Scalar, str]]
    ) -> list[tuple[str, Sequence[Use]]]:
        """As squares, and an inequality in place of each function value."""
        bounding = self.lmi.positivity
        if bounding is None or len(blocks) > 1 or not weights:
            return []
        (P, signals), steps = blocks[0], self.steps[self.lmi.conditions.index(bounding)]
        if (signals, tuple(name for _, name in weights)) != bounding.basis[:2]:
            return []
        uses = []
        for number, ((weight, _), fact) in enumerate(zip(weights, bounding.closing, strict=True)):
            if not is_zero(weight):
                uses.append(steps.use(fact, weight / fact.form.weight(number)))
                P = P - bounding.basis.matrix(fact.form * uses[-1].multiplier)
        if (squares := self._squares(P, signals, steps)) is None:
            return []
        symbols = dict(self.symbols)
        facts = [(u.multiplier, symbols.setdefault(_key(u), f"H_{len(symbols) + 1}")) for u in uses]
        return [(self.notation.sum([*facts, *squares]), uses)]

    def _squares(
        self, M: Matrix, signals: Sequence[str], steps: Steps
    ) -> list[tuple[Scalar, str]] | None:
        """None unless the matrix is a sum of squares."""
        squares, left = complete_squares(M)
        if left or any(square.weight < 0 for square in squares):
            return None
        return [self._square(square, signals, steps) for square in squares]

    def _square(self, square: Square, signals: Sequence[str], steps: Steps) -> tuple[Scalar, str]:
        """In two of the method's own points, if it is a combination of two."""
        notation, (weight, line, _) = self.notation, square
        plain = notation.square(square, signals)
        if sum(not is_zero(c) for c in line) < 3 or tuple(steps.free)[: len(signals)] != signals:
            return plain
        size, options = len(steps.free), [plain]
        line = [*line, *[ZERO] * (size - len(line))]
        rows = {
            name: steps.condition.basis.rows([v]).entries() for name, v in steps.vectors.items()
        }
        for (a, first), (b, second) in (
            permutations(rows.items(), 2) if size <= MAX_SHORTENED else ()
        ):
            alone = (i for i in range(size) if is_zero(second[i]) and not is_zero(first[i]))
            if (i := next(alone, None)) is None or is_zero(scale := quotient(line[i], first[i])):
                continue
            rest = [quotient(c, scale) - x for c, x in zip(line, first, strict=True)]
            ratio = next(
                (quotient(c, x) for c, x in zip(rest, second, strict=True) if not is_zero(x)), ZERO
            )
            if all(is_zero(c - ratio * x) for c, x in zip(rest, second, strict=True)):
                inside = self._sum([(ONE, a), (ratio, b)])
                options.append((weight * scale * scale, f"|{inside}|^2"))
        return min(options, key=lambda option: len(notation.sum([option])))

    def _sum(self, terms: Sequence[tuple[Scalar, str]]) -> str:
        """With the rate under its own name, in symbols."""
        rho2, named = self.proof.rho2, []
        for c, name in terms:
            known = [(ONE, "rho2", rho2), (-ONE, "rho2", -rho2), (ONE, "(1 - rho2)", 1 - rho2)]
            found = (
                (sign, f"{symbol} {name}")
                for sign, symbol, value in known
                if isinstance(c, Symbolic) and is_zero(c - value)
            )
            named.append(next(found, (c, name)))
        return self.notation.sum(named)

    def _terms(self, terms: Sequence[Term]) -> str:
        return self.notation.sum((c, product_text(names)) for c, names in terms)

    def _write_fact(self, use: Use) -> None:
        symbol = self.symbols.setdefault(_key(use), f"H_{len(self.symbols) + 1}")
        text = self._terms(use.terms)
        if (inequality := use.inequality) is not None:
            known = self.constants.get(use.subject, {}) if inequality.is_named else {}
            numbers = {name: self.notation.number(c) for name, c in inequality.constants.items()}
            text = inequality.text({**use.slots, **numbers, **known})
        self.document.formula(f"{symbol} = {text} {'=' if use.is_equality else '>='} 0")

    def left_side(self, condition: Condition) -> str:
        if condition.left:
            return condition.left
        system, has_two = self.problem.system, any(c.name == FOLLOWING for c in self.lmi.conditions)
        after = "E(V[k+1])" if system.is_random else "V[k+1]"
        if condition.name == FOLLOWING:
            return f"theta rho2 W[k] + V[k] - {after.replace('V', 'W')}"
        unit = "" if is_zero(self.proof.unit - 1) else "c_0 "
        if condition.is_decrease:
            is_average = any(term.unknown == UNIT for term in condition.terms[-1:])
            if is_average and self.lmi.has_free_unit:
                return f"V[k] - {after} - {unit}measure[k]"
            return f"rho2 V[k] - {after}"
        if not any(term.unknown == UNIT for term in condition.terms):
            fixed = [part.signals[0] for part in self.lmi.lyapunov if part.unknown == UNIT]
            return " - ".join(["V[k]", *(unit + name for name in fixed)])
        return f"{'W' if has_two else 'V'}[k] - {unit}measure[k]"

    def write_identities(self) -> None:
        parts = zip(self.lmi.conditions, self.argument.equalities, self.steps, strict=True)
        for (condition, equality, steps), identity in zip(parts, self.identities, strict=True):
            self._write_identity(condition, equality, steps, identity.target.constant)

    def _write_identity(
        self, condition: Condition, equality: Equality, steps: Steps, drift: Scalar
    ) -> None:
        document, notation, left = self.document, self.notation, self.left_side(condition)
        name, _, case = condition.name.partition(" ")
        titles = {"decrease": "V decreases", FOLLOWING: "W follows V"}
        document.heading(
            f"{titles.get(name, f'{left[0]} is large enough')} {case}".strip(), self.level
        )
        if any(_key(use) not in self.symbols for use in equality.uses):
            sense = ", in expectation" if self.problem.is_random else ""
            document.say("The assumptions give the following{sense}.", sense=sense)
        is_long = any(len(notation.number(u.multiplier)) > LONG_MULTIPLIER for u in equality.uses)
        named, weighted = {}, []
        for use in equality.uses:
            if _key(use) not in self.symbols:
                self._introduce(use)
            if is_long and self.stated is not None:
                self.multipliers += 1
                named[f"lambda_{self.multipliers}"] = use
                weighted.append((ONE, f"lambda_{self.multipliers} {self.symbols[_key(use)]}"))
            else:
                weighted.append((use.multiplier, self.symbols[_key(use)]))
        for index, (Z, label, entries) in enumerate(equality.matrix_uses, start=1):
            document.say(
                "{label}: $G_{index}$ is semidefinite, as is its multiplier $Z_{index}$. So the "
                "sum $T_{index}$ of the products of their entries is not negative.",
                item=True,
                label=label,
                index=index,
            )
            document.matrix(f"G_{index}", [list(map(self._terms, line)) for line in entries])
            document.matrix(f"Z_{index}", notation.rows(Z), symmetric=True)
            weighted.append((ONE, f"T_{index}"))
        assert equality.remainder is not None
        is_exact = all(map(is_zero, equality.remainder.entries()))
        document.say("Putting in the update equations and expanding shows that")
        rest = [(-drift, ""), (ZERO if is_exact else ONE, "S")]
        document.formula(f"{left} = {self._sum([*weighted, *rest])}")
        if named:
            document.say(
                "with these multipliers, of which only that of an equation may be negative:"
            )
        for symbol, use in named.items():
            document.formula(f"{symbol} = {notation.number(use.multiplier)}")
        if not is_exact:
            self._write_remainder(equality.remainder, condition, steps)

    def _introduce(self, use: Use) -> None:
        name, _, points = use.label.partition("(")
        points = f"({points}".replace(", *)", ", x*)").replace("(*,", "(x*,") if points else ""
        if name.startswith(PINNED):
            if not any(label.startswith(use.label.partition(";")[0]) for label in self.symbols):
                self.document.say(
                    "The class has only one slope here, which fixes what a call returns, and may "
                    "fix a proximal point. Such an equation, times a vector, gives:",
                    item=True,
                )
        else:
            name, of, oracle = name.strip().partition(" of ")
            template = "{name}" + " of ${oracle}$" * bool(of) + ", at ${points}$" * bool(points)
            if use.inequality is not None and use.inequality.source in OF_DESCENT:
                template += ", the sum of smoothness towards the next iterate and strong convexity"
            self.document.say(template + ":", item=True, name=name, oracle=oracle, points=points)
        self._write_fact(use)

    def _write_remainder(self, M: Matrix, condition: Condition, steps: Steps) -> None:
        signals = condition.basis.signals
        if max(condition.basis.block_sizes) > MAX_COMPLETED:
            self.document.say(
                "where $S$ is the quadratic form in {count} signals that is left. The checker has "
                "confirmed that its matrix is semidefinite. Its squares are too many to print.",
                count=len(signals),
            )
            return
        squares = complete_squares(M)[0]
        if self.stated is None:
            text = self.notation.sum_of_squares(squares, signals)
        else:
            text = self.notation.sum(self._square(square, signals, steps) for square in squares)
        if self.shows_all or len(text) <= LONG_SQUARES:
            self.document.say("where $S$ is a sum of squares, and so is not negative:")
            self.document.formula(f"S = {text}")
            return
        self.document.say(
            "where $S$ is the quadratic form in ${signals}$ that is left. Its matrix is "
            "semidefinite: completing the squares leaves {count} weights, and none is negative "
            "anywhere in this case. They are too long to print here, and the script checks them.",
            signals=", ".join(signals),
            count=len(squares),
        )

    def write_expansions(self) -> None:
        """Each side of each identity in the free signals, for a check by hand."""
        document, notation = self.document, self.notation
        parts = zip(self.lmi.conditions, self.identities, self.argument.equalities, strict=True)
        for condition, identity, equality in parts:
            basis, target = condition.basis, identity.target - constant(identity.target.constant)
            document.formula(f"{self.left_side(condition)} = {notation.form(target, basis)}")
            facts = (fact for fact, multiplier in identity.uses if not is_zero(multiplier))
            for fact, use in zip(facts, equality.uses, strict=True):
                text, relation = notation.form(fact.form, basis), "=" if fact.is_equality else ">="
                document.formula(f"{self.symbols[_key(use)]} = {text} {relation} 0")
