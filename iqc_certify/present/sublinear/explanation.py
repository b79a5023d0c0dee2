"""The certificate of a bound for every k, as an argument that a person can follow and check."""

from collections.abc import Sequence
from dataclasses import replace

from flint import fmpq_poly

from iqc_certify.core.exact import ONE, Scalar, is_zero
from iqc_certify.core.horizon.method import SHOWN_STEPS
from iqc_certify.core.kernel import Identity
from iqc_certify.core.sublinear.checker import DecayClaim, identity_of
from iqc_certify.core.sublinear.conditions import Condition, Potential, conditions
from iqc_certify.core.sublinear.functions import T, composed, ratio
from iqc_certify.present.document import Document
from iqc_certify.present.horizon.names import Names
from iqc_certify.present.horizon.page import LONGEST_NUMBER, Page
from iqc_certify.present.horizon.rules import FIRST_LINES, LAST_LINES, RuleWriter, UseWriter
from iqc_certify.present.horizon.setting import (
    write_assumptions,
    write_conventions,
    write_preface,
    write_step,
)
from iqc_certify.present.squares import complete_squares
from iqc_certify.present.sublinear.notation import InK, NamesFromK, step_text

TITLE = "A proof of a bound for every k"
MAX_SHOWN = 4  # free vectors of a remainder: with polynomials in k, a larger one fills a page


def write_decay_explanation(
    claim: DecayClaim, exact: bool = False, title: str = "", notes: Sequence[str] = ()
) -> Document:
    return _Writer(claim, exact).written(title or TITLE, notes)


class _Writer:
    def __init__(self, claim: DecayClaim, exact: bool) -> None:
        self.claim, self.document, certificate = claim, Document(), claim.certificate
        self.problem, self.decay = certificate.problem, certificate.decay
        self.proof, self.k0 = certificate.proof, certificate.problem.opening.count
        self.notation = InK(None if exact else LONGEST_NUMBER, shift=self.k0)
        self.conditions = list(
            conditions(self.problem, self.proof.history, self.decay.is_sum, self.decay.loss)
        )
        self.pages = list(map(self._page, self.conditions))
        self.page = self.pages[0]  # that of the decrease, which sees the most steps

    def _page(self, condition: Condition) -> Page:
        window, naming = condition.window, NamesFromK if condition.is_for_all_t else Names
        names = naming(window.run, self.problem.step.states, dict(enumerate(window.states)))
        return Page(self.document, names, self.notation)

    def written(self, title: str, notes: Sequence[str]) -> Document:
        page, opening = self.page, self.problem.opening
        self.document.heading(title, 1)
        write_preface(page, notes)
        self._write_method()
        write_assumptions(page, opening)
        self._write_claim()
        write_conventions(page, opening)
        used = (
            name
            for multipliers in self.proof.multipliers.values()
            for name, multiplier in multipliers.items()
            if not is_zero(multiplier)
        )
        rules = RuleWriter(page, used)
        rules.write()
        self._write_potential()
        for index, (condition, own) in enumerate(zip(self.conditions, self.pages, strict=True), 1):
            self._write_condition(index, condition, UseWriter(own, rules))
        self._write_induction()
        return self.document

    def _write_method(self) -> None:
        document, opening = self.document, self.problem.opening

        def write_early(k: int) -> None:
            document.say("For $k = {k}$,", k=k)
            write_step(self.page, opening, opening.steps[k])

        document.heading("The method")
        general, early = self.problem.step, range(self.k0)
        if all(
            opening.steps[k].equations() == general.equations()
            and opening.steps[k].calls == general.calls
            for k in early
        ):
            early = range(0)
        self.page.write_ends(early, write_early, "steps", SHOWN_STEPS, 1)
        document.say("For each $k >= {first}$, step $k$ is", first=len(early))
        write_step(self.page, opening, general)

    def _write_claim(self) -> None:
        document, claim, opening = self.document, self.claim, self.problem.opening
        document.heading("The claim")
        document.say("The measure at step $k$, and the size of the start, are")
        document.formula(f"m[k] = {opening.text(opening.measure, 'k')}")
        document.formula(f"B = {claim.start_text()}")
        document.say(
            "On every run, in any dimension, and for every $k >= {first}$,", first=claim.first
        )
        left = f"min(m[{self.problem.lag}], ..., m[k])" if self.decay.is_sum else "m[k]"
        document.formula(f"{left} <= ({claim.decay.replace('**', '^').replace('*', ' ')}) B")

    def _write_potential(self) -> None:
        document, page, proof = self.document, self.page, self.proof
        V = self.conditions[0].window.potential(proof.V, 0, proof.history, T)
        weight = self.notation.polynomial(fmpq_poly(list(self.decay.weight)))
        document.heading("The proof")
        document.say("It follows this quantity, from $k = {k0}$ on:", k0=self.k0)
        document.formula(f"V[k] = {page.form(V)}")
        document.say("The measure gets the weight")
        document.formula(f"w(k) = {weight}")
        document.say(
            "Each of the {count} conditions below is an identity. Its left side equals $W + S$, "
            "where $W >= 0$ adds up some inequalities, each times a multiplier, and $S >= 0$ is a "
            "sum of squares. (No multiplier is negative, unless it is that of an equation.) To "
            "check one, put its definitions into both sides and expand.",
            count=len(self.conditions),
        )

    def _target(self, condition: Condition) -> str:
        def at(name: str, offset: int) -> str:
            return f"{name}[{step_text(offset) if condition.is_for_all_t else offset}]"

        terms: list[tuple[Scalar, str]] = [] if condition.is_for_all_t else [(ONE, "B")]
        w = ratio(fmpq_poly(list(self.decay.weight)))
        for part in condition.parts:
            if isinstance(part, Potential):
                terms.append((part.factor, at("V", part.offset)))
            else:
                weight = self.decay.early[part.offset] if part.k is None else composed(w, part.k)
                terms.append((-weight, at("m", part.offset + self.problem.lag)))
        return self.notation.sum(terms)

    def _write_condition(self, index: int, condition: Condition, uses: UseWriter) -> None:
        document, page = self.document, uses.page
        identity = identity_of(condition, self.decay, self.proof)
        document.heading(f"Condition {index}: {condition.name}", 3)
        if condition.is_for_all_t:
            document.say("For each $k >= {k0}$, and from any state,", k0=self.k0)
        else:
            document.say("From the start,")
        document.formula(f"{self._target(condition)} = W_{index} + S_{index} >= 0")
        if defined := [number for number, line in enumerate(page.run.vectors) if line.terms]:
            document.say("The run defines")
            page.write_ends(defined, page.write_definition, "definitions", FIRST_LINES, LAST_LINES)
        terms = sorted(uses.terms(identity), key=lambda term: -self.notation.size(term[0]))
        # In powers of k - k0, their signs show that the multipliers are never negative.
        in_t = replace(self.notation, shift=0, variable=f"(k - {self.k0})" if self.k0 else "k")
        document.say("With the multipliers, largest first,")
        document.formula(f"W_{index} = {Page(document, page.names, in_t).sum(terms)}")
        self._write_remainder(f"S_{index}", condition, identity, page)

    def _write_remainder(
        self, symbol: str, condition: Condition, identity: Identity, page: Page
    ) -> None:
        span, names = condition.window.span, [page.names.vectors[i] for i in page.run.free]
        self.document.say(
            "What remains is a quadratic form ${S}$ in {vectors}. The checker has shown that its "
            "matrix is semidefinite{when}.",
            S=symbol,
            vectors="one free vector" if len(names) == 1 else f"{len(names)} free vectors",
            when=" for each such k" if condition.is_for_all_t else "",
        )
        if len(names) > MAX_SHOWN and not page.exact:
            self.document.say("An exact explanation shows it.")
            return
        M = span.T.transpose() * span.matrix(identity.remainder()) * span.T
        if condition.is_for_all_t or len(names) > MAX_SHOWN:
            text = page.sum(self.notation.quadratic_terms(M, names))
        else:
            text = self.notation.sum_of_squares(complete_squares(M, largest_first=True)[0], names)
        self.document.formula(f"{symbol} = {text}")

    def _write_induction(self) -> None:
        document, k0, decay = self.document, self.k0, self.decay
        document.heading("The induction")
        if decay.is_sum:
            self._write_summation()
            return
        growth = ""
        if decay.loss:
            base = f"((k + 1)/{k0 + 1})" if k0 else "(k + 1)"
            growth = f"{base}^({decay.loss}) "
            document.say(
                "By condition 1, a step multiplies $V$ by at most $1 + q/(k + 2)$, with $q = {q}$. "
                "That is at most $((k + 2)/(k + 1))^q$, and the product of these telescopes.",
                q=decay.loss,
            )
        else:
            document.say("By condition 1, no step from $k = {k0}$ on lets $V$ rise.", k0=k0)
        document.say(
            "Condition 3 says that $V[{k0}] <= B$. With condition 2, for each $k >= {k0}$,", k0=k0
        )
        newest = step_text(self.proof.history - 1 + self.problem.lag)
        document.formula(f"w({newest}) m[{newest}] <= V[k] <= {growth}B")
        others = "The other conditions cover the steps before. " if self.conditions[3:] else ""
        document.say(others + "Dividing by the weight gives the claim.")

    def _write_summation(self) -> None:
        document, lag, early = self.document, self.problem.lag, self.decay.early
        later = lag + len(early)
        document.say(
            "Add condition 1 for $k = {k0}$ and each later step up to any last one. The $V$ "
            "between cancel, the last is not negative by condition 2, and condition 3 bounds the "
            "first. So for each $k >= {later}$,",
            k0=self.k0,
            later=later,
        )
        first = self.notation.sum((weight, f"m[{lag + j}]") for j, weight in enumerate(early))
        document.formula(f"{first} + w({later}) m[{later}] + ... + w(k) m[k] <= B")
        document.say(
            "Condition 3 with condition 2 gives the same for the first terms alone. No weight is "
            "negative, so the least of these measures is at most $B$ over the sum of their "
            "weights. That is the claim."
        )
