"""The outcome of `prove`, and its statement."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.core.exact import is_zero
from iqc_certify.core.inputs import flattened, nested_rows
from iqc_certify.methods.expressions import names_in
from iqc_certify.present.document import Document
from iqc_certify.present.explanation import first_value, measure_bound, used_facts, write_lyapunov
from iqc_certify.present.notation import Notation
from iqc_certify.symbolic.proposal import KEYS, Instance, Proposal
from iqc_certify.symbolic.regions import COUNTS, Region, Variable


class Case(NamedTuple):
    """A region on which every condition holds."""

    region: Region
    instance: Instance
    contracts: bool  # whether rho2 < 1 is shown on it too


@dataclass(frozen=True, repr=False)
class Theorem:
    """`status` is "proved", "refuted" (at `point`) or "undecided". `reason` explains the last two.

    A refutation is of the proof as given. Another P may still prove the same rate.
    """

    proposal: Proposal
    domain: list[str]
    variables: tuple[str, ...]
    status: str
    reason: str | None = None
    point: Mapping[str, fmpq] | None = None
    cases: list[Case] = field(default_factory=list)

    @property
    def converges(self) -> bool:
        """Whether rho2 < 1 is proved on the whole domain as well."""
        return self.status == "proved" and all(case.contracts for case in self.cases)

    @property
    def _general(self) -> Instance:
        """A random case if there is one: a method is deterministic where, say, batch = n."""
        return max((case.instance for case in self.cases), key=lambda i: i.problem.is_random)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "converges": self.converges,
            "variables": list(self.variables),
            "domain": self.domain,
            "rho2": str(self.proposal.rho2),
            "lmi": self._general.lmi.family if self.cases else None,
            "floor": str(self.proposal.table["floor"]) if "floor" in self.proposal.table else None,
            "cases": len(self.cases),
            "point": None if self.point is None else {k: str(v) for k, v in self.point.items()},
            "reason": self.reason,
        }

    def document(self, details: bool = False) -> Document:
        """With `details`: the sums of squares on each region."""
        document, setup = Document(), self.proposal.setup
        document.protect(setup.algorithm.source.states)
        document.heading(setup.title or f"A proof for {setup.algorithm.name}", 1)
        self._write_problem(document)
        counts = (name for name in COUNTS if name in self.variables)
        whole = "".join(f", with {name} a whole number from 1" for name in counts)
        domain = ", ".join(self.domain)
        document.say("On the domain ${domain}${whole}, take", domain=domain, whole=whole)
        self._write_entries(document)
        if self.status == "undecided":
            document.say("undecided: {reason}.", reason=self.reason)
        elif self.point is not None:
            point = ", ".join(f"{name} = {value}" for name, value in self.point.items())
            at = "at ${point}$" if point else "with these values"
            document.say(
                "refuted: " + at + ", {why}.", point=point, why=str(self.reason).rstrip(".")
            )
            document.say("That is a fault of this proof. Another one may still give the rate.")
        else:
            self._write_conclusion(document)
        if details:
            for index, case in enumerate(self.cases, start=1):
                document.heading(f"Region {index}")
                self._write_case(document, case)
        return document

    def _write_problem(self, document: Document) -> None:
        setup = self.proposal.setup
        names = setup.names()
        document.say("The method is {name}.", name=setup.algorithm.name)
        for oracle, table in names.tables.items():
            words = names.words.intersection(names.definitions, names.constants[oracle].values())
            stated = table | {name: names.definitions[name] for name in sorted(words)}
            details = ", ".join(f"{key} = {value}" for key, value in stated.items())
            document.say("For {oracle}: {details}.", item=True, oracle=oracle, details=details)
        if self.cases and (noise := self._general.problem.noise) is not None:
            document.say(
                "The gradients have errors of the kind {kind}.", item=True, kind=noise.kind
            )

    def _write_entries(self, document: Document) -> None:
        setup, table = self.proposal.setup, self.proposal.table
        names = setup.names()
        definitions = names.definitions | self.proposal.where
        given = definitions.keys() - (setup.algorithm.defaults.keys() - setup.values.keys())
        wanted = [*setup.algorithm.source.parameters, *setup.algorithm.given]
        wanted += [name for name in definitions if name in given - names.words]
        for name in wanted:  # grows by the names that the definitions use
            if isinstance(definition := definitions.get(name), str):
                wanted += [other for other in names_in(definition) if other not in wanted]
        for name in dict.fromkeys(wanted):
            if not isinstance(definitions.get(name, Variable(name)), Variable):
                document.formula(f"{name} = {definitions[name]}")
        document.formula(f"rho2 = {table['rho2']}")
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

    def _write_conclusion(self, document: Document) -> None:
        instance, count = self._general, len(self.cases)
        document.say(
            "proved: the {family} LMI holds on the whole domain ({count}, each decided exactly)"
            + (", and $rho2 < 1$ throughout." if self.converges else "; $rho2 < 1$ is not shown."),
            family=" or ".join(dict.fromkeys(case.instance.lmi.family for case in self.cases)),
            count=f"{count} regions" if count > 1 else "1 region",
        )
        noisy = any(case.instance.lmi.has_floor for case in self.cases)
        bound = f"rho2^k {first_value(instance.problem, instance.lmi)}"
        if noisy and instance.floor is None:
            bound = f"({bound} + drift (1 + rho2 + ... + rho2^k))"
        scaled = not all(is_zero(case.instance.proof.unit - 1) for case in self.cases)
        if scaled:
            bound += "/unit"
        if instance.floor is not None:
            bound += " + floor"
        document.say(
            "So with $V$ the Lyapunov function of that LMI, in any dimension and for all $k$,"
        )
        document.formula(f"{measure_bound(instance.problem, instance.lmi)} <= {bound}")
        if (period := self.proposal.setup.algorithm.source.period) > 1:
            document.say(
                "Here $k$ counts periods of {period} steps, each at its start.", period=period
            )
        if "drift" in bound:
            document.say("The drift is the sum of each multiplier times its inequality's constant.")
        if scaled and "unit" not in self.proposal.table:
            document.say("The unit is positive, and depends only on the parameters.")

    def _write_case(self, document: Document, case: Case) -> None:
        region, instance = case.region, case.instance
        notation = Notation(None, [f"t_{index + 1}" for index in range(len(self.variables))])
        if self.variables:
            document.say("For all positive values of the parameters $t_i$, let")
        for name in self.variables:
            document.formula(f"{name} = {notation.number(region.values[name])}")
        document.formula(f"rho2 = {notation.number(instance.proof.rho2)}")
        write_lyapunov(document, instance.lmi, instance.proof, notation)
        for condition, proved in zip(instance.lmi.conditions, instance.identities, strict=True):
            document.say("{name} condition:", name=condition.name.capitalize())
            for fact, value in used_facts(proved):
                template = "{name} has the multiplier ${value}$"
                document.say(template, item=True, name=fact.label, value=notation.number(value))
            document.formula(f"remainder = {notation.squares(proved.remainder(), condition.basis)}")

    def __repr__(self) -> str:
        return repr(self.document())

    def _repr_markdown_(self) -> str:
        return self.document().markdown
