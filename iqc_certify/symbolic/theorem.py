"""The outcome of `prove`."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.base.files import PathLike
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import Claim
from iqc_certify.core.inputs import flattened, nested_rows
from iqc_certify.core.lmi.conditions import Lmi
from iqc_certify.core.theorems.certificate import Case, TheoremCertificate
from iqc_certify.core.theorems.checker import SECONDS, Piece, TheoremClaim, verify_theorem
from iqc_certify.core.theorems.polynomials import Undecided
from iqc_certify.core.theorems.regions import COUNTS, Region, Split, Variable
from iqc_certify.core.theorems.symbols import OutOfTime
from iqc_certify.methods.expressions import names_in
from iqc_certify.present.counterexample import write_counterexample
from iqc_certify.present.document import Document
from iqc_certify.present.explanation import LONGEST_NUMBER
from iqc_certify.present.notation import Notation, write_assumptions, write_method
from iqc_certify.present.script.claims import theorem_script
from iqc_certify.present.theorem import write_theorem
from iqc_certify.symbolic.finding import attaining, chart_of, holds_on
from iqc_certify.symbolic.proposal import KEYS, Instance
from iqc_certify.symbolic.question import Question


class Settled(NamedTuple):
    """A region on which every condition of a given proof holds."""

    region: Region
    instance: Instance
    contracts: bool  # whether rho2 < 1 is shown on it too

    @property
    def lmi(self) -> Lmi:
        return self.instance.lmi


@dataclass(frozen=True, repr=False)
class Theorem:
    """`status` is "proved", "refuted" (at `point`) or "undecided". `reason` explains the last two.

    With a `witness`, the rate itself is false. Any other refutation is of the proof as given.
    """

    question: Question
    status: str
    reason: str | None = None
    point: Mapping[str, fmpq] | None = None
    cases: Sequence[Settled | Piece] = ()
    found: TheoremClaim | None = None  # if the proof was searched for
    witness: Claim | None = None
    interrupted: bool = False  # whether Ctrl-C ended the search

    @property
    def domain(self) -> list[str]:
        return list(self.question.domain.conditions)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.question.domain.variables

    @property
    def rho2(self) -> str | None:
        """A formula. None if no rate was claimed, and none was found."""
        proposal = self.question.proposal
        return str(proposal.rho2) if proposal.has_rate else None

    @property
    def converges(self) -> bool:
        """Whether rho2 < 1 is proved on the whole domain as well."""
        return self.status == "proved" and all(case.contracts for case in self.cases)

    @property
    def tight(self) -> bool:
        """Whether quadratics are proved to attain the rate, on the whole domain."""
        return isinstance(self._claim, TheoremClaim) and self._claim.tight

    @cached_property
    def _claim(self) -> TheoremClaim | str:
        """The theorem as a certificate states it; or why there is none."""
        if self.found is not None or self.status != "proved":
            return self.found or f"the theorem is {self.status}"
        question, cases = self.question, list[Case]()
        settled = sorted(self.cases, key=lambda case: -len(case.region.parameters))
        deadline = time.process_time() + SECONDS
        try:
            for region, instance, *_ in settled:
                assert isinstance(instance, Instance)
                region.deadline = deadline
                if not any(holds_on(question, region, case) for case in cases):
                    chart = chart_of(question, region)
                    posed = question.posed(chart.space)
                    slopes = attaining(posed.problem, question.rho2(posed))
                    case = chart.case(instance.proof, slopes=slopes)
                    cases.append(
                        case if holds_on(question, region, case) else chart.case(instance.proof)
                    )
            return verify_theorem(question.certificate([case.region for case in settled], cases))
        except (Undecided, InputError, InvalidCertificate, OutOfTime, Split) as error:
            return str(error) or "it cannot be written out in time"

    @property
    def certificate(self) -> TheoremCertificate | Certificate:
        """That of the theorem; or of the witness that refutes it."""
        claim = self.witness or self._claim
        if isinstance(claim, str):
            raise InputError(f"there is no certificate: {claim}")
        return claim.certificate

    def save(self, path: PathLike) -> None:
        self.certificate.save(path)

    def to_dict(self) -> dict[str, Any]:
        table = self.question.proposal.table
        largest = max(self.cases, key=lambda case: len(case.region.parameters), default=None)
        return {
            "status": self.status,
            "converges": self.converges,
            "tight": self.tight,
            "variables": list(self.variables),
            "domain": self.domain,
            "rho2": self.rho2,
            "lmi": largest and largest.lmi.family,
            "floor": str(table["floor"]) if "floor" in table else None,
            "has_drift": any(case.lmi.has_floor for case in self.cases),
            "cases": len(self.cases),
            "point": None if self.point is None else {k: str(v) for k, v in self.point.items()},
            "reason": self.reason,
            "interrupted": self.interrupted,
        }

    def document(self, details: bool = False) -> Document:
        """With `details`: every sum of squares, however long."""
        setup = self.question.proposal.setup
        name = "" if setup.algorithm.name == "algorithm" else f" for {setup.algorithm.name}"
        if isinstance(self._claim, TheoremClaim):
            document = write_theorem(self._claim, details, setup.title or f"A theorem{name}")
            return replace(document, script=partial(theorem_script, self._claim))
        document = Document()
        document.protect(setup.algorithm.source.states)
        document.heading(setup.title or f"A claim{name}", 1)
        self._write_claim(document)
        self._write_verdict(document)
        return document

    def _write_claim(self, document: Document) -> None:
        names = self.question.proposal.setup.names()
        # A witness comes with the method and the assumptions, at its point.
        for oracle, table in () if self.witness else names.tables.items():
            words = names.words.intersection(names.definitions, names.constants[oracle].values())
            stated = table | {name: names.definitions[name] for name in sorted(words)}
            details = ", ".join(f"{key} = {value}" for key, value in stated.items())
            document.say("Assume of {oracle}: {details}.", oracle=oracle, details=details)
        counts = (name for name in COUNTS if name in self.variables)
        whole = "".join(f", with {name} a whole number from 1" for name in counts)
        domain = ", ".join(self.domain)
        document.say("On the domain ${domain}${whole}, take", domain=domain, whole=whole)
        self._write_entries(document)

    def _write_verdict(self, document: Document) -> None:
        if self.status == "undecided":
            document.say("undecided: {reason}.", reason=self.reason)
        elif self.point is None:
            document.say(
                "proved: every condition holds on the whole domain{rate}. It is not written out as "
                "one theorem, because {why}.",
                rate=", and rho2 < 1 throughout" if self.converges else "; rho2 < 1 is not shown",
                why=self._claim,
            )
        else:
            point = ", ".join(f"{name} = {value}" for name, value in self.point.items())
            at = "at ${point}$" if point else "with these values"
            document.say(
                "refuted: " + at + ", {why}.", point=point, why=str(self.reason).rstrip(".")
            )
            if self.witness is None:
                document.say("That is a fault of this proof. Another one may still give the rate.")
            else:
                problem, notation = self.witness.certificate.problem, Notation(LONGEST_NUMBER)
                document.heading("The counterexample")
                write_method(document, problem, notation)
                write_assumptions(document, problem, notation)
                write_counterexample(document, self.witness, in_full=True)

    def _write_entries(self, document: Document) -> None:
        setup, table = self.question.proposal.setup, self.question.proposal.table
        names = setup.names()
        definitions = names.definitions | self.question.proposal.where
        given = definitions.keys() - (setup.algorithm.defaults.keys() - setup.values.keys())
        wanted = [*setup.algorithm.source.parameters, *setup.algorithm.given]
        wanted += [name for name in definitions if name in given - names.words]
        for name in wanted:  # grows by the names that the definitions use
            if isinstance(definition := definitions.get(name), str):
                wanted += [other for other in names_in(definition) if other not in wanted]
        for name in dict.fromkeys(wanted):
            if not isinstance(definitions.get(name, Variable(name)), Variable):
                document.define(name, str(definitions[name]))
        if self.rho2 is not None:
            document.define("rho2", self.rho2)
        for key, value in table.items():
            if key not in KEYS:
                rows = nested_rows(value, key)
                document.matrix(key, [[str(e) for e in line] for line in rows], symmetric=True)
            elif key in ("multipliers", "weights") and isinstance(value, Mapping):
                for name, entry in value.items():
                    template = "the {what} ${entry}$ for {name}"
                    document.say(template, item=True, what=key[:-1], entry=entry, name=name)
            elif key in ("multipliers", "weights"):
                letter = "lambda" if key == "multipliers" else "w"
                for index, entry in enumerate(flattened(value, key), start=1):
                    document.formula(f"{letter}_{index} = {entry}")
            elif key in ("unit", "floor"):
                document.formula(f"{key} = {value}")

    def __repr__(self) -> str:
        return repr(self.document())

    def _repr_markdown_(self) -> str:
        return self.document().markdown
