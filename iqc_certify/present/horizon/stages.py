"""A chain of identities as an argument: a quantity V that starts at zero and never rises.

The certificate's V is only the quadratic part. Here it also carries the function values and
constants that earlier stages have handed on, so that stage k reads V_k - V_k+1 = W_k + S_k.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.core.classes.base import ANY_PAIR
from iqc_certify.core.exact import ONE
from iqc_certify.core.forms import NOTHING, Column, Form, signal, weighted_sum
from iqc_certify.core.horizon.chain import ChainProof, Stage
from iqc_certify.core.horizon.checker import checker_of
from iqc_certify.core.horizon.facts import RUN, Rule, rules_of
from iqc_certify.core.horizon.transcript import Finite, Transcript, Visit
from iqc_certify.core.kernel import Fact, Identity, MatrixFact
from iqc_certify.core.run import Basis
from iqc_certify.core.text import significant
from iqc_certify.present.horizon.names import MEASURE
from iqc_certify.present.horizon.page import Page
from iqc_certify.present.squares import complete_squares

FIRST_STAGES, LAST_STAGES = 3, 3  # those between look alike
FIRST_LINES, LAST_LINES = 8, 4  # of the definitions or the conditions in one stage
MAX_SQUARES = 8  # a larger remainder fills pages, and its exact factors take long to find


class Link(NamedTuple):
    """Stage k, and the V that it hands on."""

    k: int
    stage: Stage
    identity: Identity
    V: Form


def links_of(problem: Finite, proof: ChainProof, bound: fmpq) -> list[Link]:
    stages = (chain := checker_of(problem, proof).chain).stages
    *identities, _ = chain.identities(proof, bound)
    _postpone_values(problem.transcript, proof.cuts, identities)
    links, V = [], NOTHING
    for k, (stage, identity) in enumerate(zip(stages, identities, strict=True)):
        V = V - identity.target  # the target is V_k - V_k+1
        gram = {key: entry for key, entry in V.gram.items() if entry}
        V = Form(gram, {i: weight for i, weight in V.values.items() if weight}, V.constant)
        links.append(Link(k, stage, identity, V))
    return links


def _postpone_values(run: Transcript, cuts: Sequence[int], identities: list[Identity]) -> None:
    """A condition on values alone, such as the measure's, has no vector and so is in stage 0.

    It is moved to the stage that meets those values, or else every V would carry them. It goes
    from both sides of one identity to both sides of another, so no remainder changes.
    """
    met = {visit.value: bisect_right(cuts, max(visit.y, visit.u)) for visit in run.visits[::-1]}
    first = identities[0]
    moved = [use for use in first.uses if use[0].name.subject == RUN and not use[0].form.gram]
    names = {fact.name for fact, _ in moved}
    identities[0] = first._replace(
        target=first.target - weighted_sum((weight, fact.form) for fact, weight in moved),
        uses=[use for use in first.uses if use[0].name not in names],
    )
    for fact, weight in moved:
        k = max((met.get(value, 0) for value in fact.form.values), default=0)
        target, uses = (
            identities[k].target + fact.form * weight,
            [*identities[k].uses, (fact, weight)],
        )
        identities[k] = identities[k]._replace(target=target, uses=uses)


class ProofWriter:
    def __init__(self, page: Page, problem: Finite, proof: ChainProof, bound: fmpq) -> None:
        self.page, self.document, self.bound = page, page.document, bound
        self.starts, self.links = [1, *proof.cuts], links_of(problem, proof, bound)
        used = {name[:2] for name, multiplier in proof.multipliers.items() if multiplier}
        rules = [
            rule
            for rules in starmap(rules_of, page.run.assumptions.items())
            for rule in rules
            if (rule.name, rule.oracle) in used
        ]
        self.rules = {(r.name, r.oracle): (f"H_{i}", r) for i, r in enumerate(rules, start=1)}
        self.matrix_oracles = [name.subject for name in proof.matrices if name.subject != RUN]
        self.matrix_count = 0
        self.introduced: set[int] = set()  # visits

    def write(self) -> None:
        self._write_rules()
        self._write_plan()
        self.page.write_ends(self.links, self._write_stage, "stages", FIRST_STAGES, LAST_STAGES)
        self._write_sum()

    def _write_rules(self) -> None:
        document, run = self.document, self.page.run
        if not (self.rules or self.matrix_oracles):
            return
        document.heading("The inequalities")
        document.say(
            "Let $p$ and $q$ be points at which an oracle is asked, and $u(p)$ and $u(q)$ what it "
            "returns there. Its class gives the following, for all such points."
        )
        for symbol, rule in self.rules.values():
            self._write_rule(symbol, rule)
        for oracle in self.matrix_oracles:
            self._write_class_matrix(oracle)
        if len({(visit.oracle, visit.y) for visit in run.visits}) < len(run.visits):
            document.say("Where an oracle has several answers, $(p; u)$ says which is meant.")
        if any(kind.is_zero_on_domain for kind in run.assumptions.values()):
            document.say(
                "An indicator is zero on its set, so such values drop out. It can return 0 at any "
                "point of the set, such as a convex combination of earlier ones."
            )
        if any(visit.role == "probe" for visit in run.visits):
            document.say(
                "Where only a value is asked for, there may be no subgradient. The inequalities "
                "hold all the same, with the slope of a tangent that comes close to that value."
            )

    def _write_rule(self, symbol: str, rule: Rule) -> None:
        f = rule.oracle
        where = ", where $q$ is the solution" if rule.pairs == "solution" else ""
        self.document.say("{name}, for ${f}$" + where + ":", item=True, name=rule.name, f=f)
        if rule.pairs == "single":
            points, form, signals = "p", rule.form, ("p", "u(p)", "q", "u(q)")
        else:  # in differences, as a textbook has it
            points, signals = "p, q", ("p - q", "u(p) - u(q)", "q", "u(q)")
            plain = Column([signal(0) + signal(2), signal(1) + signal(3), signal(2), signal(3)])
            gram = plain.quadratic(Basis(signals).matrix(rule.form)).gram
            form = Form(gram, rule.form.values, rule.form.constant)
        text = self.page.notation.form(form, Basis(signals, (f"{f}(p)", f"{f}(q)")))
        self.document.formula(f"{symbol}({points}) = {text} {'=' if rule.is_equality else '>='} 0")

    def _write_class_matrix(self, oracle: str) -> None:
        entry = self.page.run.assumptions[oracle].matrix_inequality()
        assert entry is not None
        self.document.say(
            "The matrix of ${f}$ is semidefinite. It has a row and a column for each point but the "
            "first, from which points and answers are measured, and the entries",
            item=True,
            f=oracle,
        )
        text = self.page.notation.form(entry(*ANY_PAIR), Basis(("p", "u(p)", "q", "u(q)")))
        self.document.formula(f"G(p, q) = {text}")

    def _write_plan(self) -> None:
        count = len(self.links)
        self.document.heading("The proof")
        self.document.say(
            "The proof has {stages}. It follows a quantity $V$, from $V_0 = 0$ on. Stage $k$ adds "
            "up some inequalities, each times a multiplier, to a sum $W_k >= 0$. (No multiplier is "
            "negative, unless it is that of an equation.) It hands on the next $V$, chosen so that",
            stages="one stage" if count == 1 else f"{count} stages",
        )
        self.document.formula("V[k] - V[k+1] = W_k + S_k >= 0")
        self.document.say(
            "where $S_k$ is a sum of squares. To check a stage, put its definitions into both "
            "sides and expand. The multipliers come from a numerical search, so many are close to "
            "zero: they are the margin that makes the identity hold exactly."
        )

    def _write_stage(self, link: Link) -> None:
        page, document, (k, stage, identity, V) = self.page, self.document, link
        document.heading(f"Stage {k}", 3)
        lines = page.run.vectors
        defined = [i for i in stage.span.numbers if i >= self.starts[k] and lines[i].terms]
        if defined:
            document.say("The run defines")
            page.write_ends(defined, page.write_definition, "definitions", FIRST_LINES, LAST_LINES)
        uses = [(fact, multiplier) for fact, multiplier in identity.uses if multiplier]
        self._write_answers([fact for fact, _ in uses if fact.name.subject != RUN])
        stated = [fact for fact, _ in uses if fact.name.subject == RUN]
        page.write_ends(stated, self._write_stated, "conditions", FIRST_LINES, LAST_LINES)
        terms = [(multiplier, self._symbol(fact)) for fact, multiplier in uses]
        terms += [(ONE, self._write_matrix_use(*use)) for use in identity.matrix_uses]
        document.say("With the multipliers, largest first,")
        document.formula(f"W_{k} = {page.sum(sorted(terms, key=lambda term: -abs(term[0])))}")
        document.say("The stage hands on")
        document.formula(f"V_{k + 1} = {page.form(V)}")
        self._write_remainder(link)

    def _write_answers(self, facts: list[Fact]) -> None:
        """Say what u(p) is, at each new point p where the names do not."""
        names, visits = self.page.names, self.page.run.visits
        new = {place.step for fact in facts for place in fact.name.places} - self.introduced
        self.introduced |= new

        def write(visit: Visit) -> None:
            f, y, u = visit.oracle, names.point(visit), names.vectors[visit.u]
            self.document.say("At ${y}$, ${f}$ returns ${u}$.", y=y, f=f, u=u)

        unclear = [
            visit
            for visit in (visits[number] for number in sorted(new))
            if names.vectors[visit.u] != names.answer(visit.oracle, names.point(visit))
        ]
        self.page.write_ends(unclear, write, "points", FIRST_LINES, LAST_LINES)

    def _symbol(self, fact: Fact) -> str:
        name, first = fact.name, fact.name.places[0].step
        if name.subject == RUN:
            return f"{'M' if name.rule == 'measure' else 'C'}_{first + 1}"
        numbers = dict.fromkeys(place.step for place in name.places)
        points = ", ".join(self.page.names.visit(self.page.run.visits[i]) for i in numbers)
        return f"{self.rules[name[:2]][0]}({points})"

    def _write_stated(self, fact: Fact) -> None:
        if fact.name.rule == "measure":
            self.document.say("By the definition of the measure,")
        else:
            self.document.say("From {label},", label=fact.label)
        relation = "=" if fact.is_equality else ">="
        self.document.formula(f"{self._symbol(fact)} = {self.page.form(fact.form)} {relation} 0")

    def _write_matrix_use(self, fact: MatrixFact, multiplier: fmpq_mat) -> str:
        """Returns the symbol of the weighted sum of its entries."""
        self.matrix_count += 1
        T, Z = f"T_{self.matrix_count}", f"Z_{self.matrix_count}"
        self.document.say(
            "A matrix is semidefinite: see {label}. Weighting its entries by those of "
            "the semidefinite multiplier ${Z}$ gives",
            label=fact.label,
            Z=Z,
        )
        self.document.formula(f"{T} = {self.page.form(fact.weighted(multiplier))} >= 0")
        self.page.write_matrix(Z, multiplier.tolist(), self.page.notation.number)
        return T

    def _write_remainder(self, link: Link) -> None:
        k, stage, identity, _ = link
        page, size = self.page, len(stage.basis)
        opening = f"Then $V_{k} - V_{k + 1} = W_{k} + S_{k}$, "
        if size > MAX_SQUARES:
            self.document.say(
                f"{opening}where $S_{k}$ is a quadratic form in {size} free vectors. The checker "
                "has shown that its matrix is semidefinite; the squares are too long to print."
            )
            if not page.exact:
                return
        names = [page.names.vectors[number] for number, _ in stage.basis]
        M = stage.span.T.transpose() * stage.span.matrix(identity.remainder()) * stage.span.T
        if size > MAX_SQUARES:
            text = page.sum(page.notation.quadratic_terms(M, names))
        else:
            self.document.say(opening + "with")
            text = page.notation.sum_of_squares(complete_squares(M, largest_first=True)[0], names)
        self.document.formula(f"S_{k} = {text}")

    def _write_sum(self) -> None:
        document, end = self.document, len(self.links)
        document.heading("Why it adds up")
        document.say(
            "No stage lets $V$ rise, so $V_{end} <= V_0 = 0$. In the last $V$ all inner products "
            "and function values have cancelled, but for the measure itself:",
            end=end,
        )
        document.formula(f"V_{end} = {self.page.form(self.links[-1].V)} <= 0")
        document.say("So on every run, in any dimension,")
        bound = self.bound
        text = self.page.notation.number(bound) if self.page.exact else significant(bound, True)
        document.formula(f"{MEASURE} <= {text}")
