"""The script of each kind of claim."""

from collections.abc import Mapping
from typing import Any

from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import ONE, Scalar, is_zero
from iqc_certify.core.forms import Form, Vector, combined, constant, function_value, signal
from iqc_certify.core.horizon.chain import ChainProof
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.horizon.facts import Facts, rules_of
from iqc_certify.core.horizon.transcript import WORST
from iqc_certify.core.kernel import Fact, FactName, Identity, Span
from iqc_certify.core.lmi.average import average_lmi
from iqc_certify.core.lmi.families import build
from iqc_certify.core.run import Basis
from iqc_certify.core.sublinear.checker import DecayClaim, identity_of
from iqc_certify.core.sublinear.conditions import Conditions, Potential, factor_of
from iqc_certify.core.sublinear.functions import parts, polynomial_text
from iqc_certify.core.sublinear.mapped import EndlessMapped
from iqc_certify.core.theorems.checker import TheoremClaim
from iqc_certify.core.theorems.formulas import Names as Formulas
from iqc_certify.present.argument import Argument, Equality, MatrixUse, Summand, Use, terms_of
from iqc_certify.present.horizon.names import Names
from iqc_certify.present.inequalities import PAIR, of_a_class
from iqc_certify.present.script.writing import MAX_REMAINDER, Part, script_text
from iqc_certify.present.steps import argument_of
from iqc_certify.present.sublinear.notation import NamesFromK
from iqc_certify.present.theorem import written_cases

SAFE_NAMES = ("L", "m", "n", "ell", *"abcdehpqrsv")


def rate_script(claim: Claim) -> str:
    certificate, found = claim.certificate, []
    for number, proof in enumerate(certificate.proofs):
        problem = certificate.statement.problem_of(certificate.problem, number)
        argument, _ = argument_of(problem, build(problem, proof.lmi, proof.history), proof)
        found.append(Part(argument, name=f"proof {number + 1}" * (len(certificate.proofs) > 1)))
    if (average := certificate.average) is not None:
        lmi = average_lmi(build(certificate.problem, average.lmi, average.history))
        found.append(Part(argument_of(certificate.problem, lmi, average)[0], name="the average"))
    return script_text(
        str(claim.without_witness()).rpartition("\nThere is no witness")[0] or str(claim), found
    )


def theorem_script(claim: TheoremClaim) -> str:
    """Its parameters are renamed where SymPy, or Python, might take a name for something else."""
    found = []
    for number, (case, space, problem, lmi, proof, _, ends, _) in enumerate(
        written_cases(claim), 1
    ):
        names = {
            name: name if name in SAFE_NAMES else f"p{i}_"
            for i, name in enumerate(case.parameters, 1)
        }
        own = Formulas(space, {name: space.generator(i) for i, name in enumerate(names)}, {})
        argument, edges = argument_of(problem, lmi, proof)[0], list(map(own.plainly, case.edges))
        space.symbols = {names[name]: space.symbols[name] for name in names}
        values = ", ".join(f"{name} = {space.formula(x)}" for name, x in space.values.items())
        found.append(
            Part(
                argument,
                space.formula,
                f"case {number} ({values})",
                {names[name]: name in case.fractions for name in names},
                list(map(space.formula, edges)),
                [{names[name]: int(x.p) for name, x in end.items()} for end in ends],
            )
        )
    return script_text(str(claim), found)


class _Run:
    """A transcript under the names that a document gives it."""

    def __init__(self, names: Names) -> None:
        self.names, self.run = names, names.run
        self.rules = {
            (rule.name, oracle): of_a_class(kind, rule.form)
            for oracle, kind in self.run.assumptions.items()
            for rule in rules_of(oracle, kind)
        }

    def terms(self, form: Form) -> list[tuple[Scalar, tuple[str, ...]]]:
        terms = terms_of(form, self.names.vectors, self.names.scalars)
        return [term for term in terms if "0" not in term[1]]

    def vector(self, number: int) -> str | None:
        return self.names.vectors[number] if number else None

    def value(self, number: int | None) -> str | None:
        return None if number is None else self.names.scalars[number]

    def use(self, fact: Fact, multiplier: Scalar) -> Use:
        label, inequality = self.names.timed(fact.label), self.rules.get(fact.name[:2])
        if inequality is None:
            return Use(multiplier, label, fact.is_equality, self.terms(fact.form))
        visits = (self.run.visits[place.step] for place in fact.name.places)
        named = (
            x for v in visits for x in (self.vector(v.y), self.vector(v.u), self.value(v.value))
        )
        slots = {slot: x for slot, x in zip(PAIR, named, strict=True) if slot in inequality.slots}
        return Use(multiplier, label, fact.is_equality, (), inequality, slots)

    def _span(self) -> Span:
        rows: list[Vector] = []
        for number, (_, terms) in enumerate(self.run.vectors):
            parts = [w for _, w in terms or ()], [rows[i] for i, _ in terms or ()]
            rows.append(signal(self.run.free.index(number)) if terms is None else combined(*parts))
        return Span(range(len(rows)), Basis(("",) * len(self.run.free)).rows(rows))

    def equality(self, identity: Identity, left: list[Summand]) -> Equality:
        vectors, remainder = self.names.vectors, None
        equations = {
            vectors[number]: [(weight, vectors[i]) for i, weight in terms]
            for number, (_, terms) in enumerate(self.run.vectors)
            if number and terms is not None
        }
        uses = [self.use(fact, weight) for fact, weight in identity.uses if not is_zero(weight)]
        matrix_uses = [
            MatrixUse(Z, fact.label, [list(map(self.terms, line)) for line in fact.entries])
            for fact, Z in identity.matrix_uses
        ]
        if len(self.run.free) <= MAX_REMAINDER:
            span = self._span()
            remainder = span.T.transpose() * span.matrix(identity.remainder()) * span.T
        free = {vectors[number]: 0 for number in self.run.free}
        return Equality(identity.title, free, equations, left, uses, matrix_uses, remainder)


def bound_script(claim: BoundClaim) -> str:
    """The stages of the proof are added up, to one identity."""
    problem, proof, bound = claim.certificate.problem, claim.certificate.proof, claim.bound
    assert isinstance(proof, ChainProof) and bound is not None
    run, facts, argument = _Run(Names.of(problem)), Facts(problem.transcript), Argument()

    def found(multipliers: Mapping[FactName, Any]) -> list[tuple[Any, Any]]:
        return [(facts.find(name).fact, value) for name, value in multipliers.items()]

    target = constant(bound) - function_value(WORST)
    identity = Identity("measure <= bound", target, found(proof.multipliers), found(proof.matrices))
    left = [
        argument.summand(ONE, "bound", run.terms(constant(bound))),
        argument.summand(-ONE, "measure", run.terms(function_value(WORST))),
    ]
    argument.equalities.append(run.equality(identity, left))
    return script_text(claim.upper_text(), [Part(argument)])


def decay_script(claim: DecayClaim) -> str:
    certificate, argument = claim.certificate, Argument()
    problem, decay, proof = certificate.problem, certificate.decay, certificate.proof
    every = Conditions(problem).of_claim(decay, proof.history, proof.recursion)
    argument.is_rebuilt = not isinstance(problem, EndlessMapped)
    size = len(every[0].window.slots(0, proof.history)[0])  # V takes its vectors, then its values
    argument.functions["V"] = [
        *((c if i == j else 2 * c, (i, j)) for (_, i, j), c in proof.V.gram.items()),
        *((c, (size + i,)) for i, c in proof.V.values.items()),
    ]
    for condition in every:
        window, left = condition.window, []
        naming = NamesFromK if window.is_for_all_t else Names
        run = _Run(naming(window.run, problem.step.states, dict(enumerate(window.states))))
        for part in condition.parts:
            if isinstance(part, Potential):
                numbers, values = window.slots(part.offset, proof.history)
                arguments = [*map(run.vector, numbers), *map(run.value, values)]
                left.append(Summand(part.factor, "V", arguments, time=part.time))
            else:
                name, terms = (
                    "B" if part.offset is None else "measure",
                    run.terms(condition.form_of(part)),
                )
                left.append(argument.summand(factor_of(part, decay), name, terms))
        argument.equalities.append(run.equality(identity_of(condition, decay, proof), left))

    def write(value: Scalar) -> str:
        above, below = (polynomial_text(p, "t") for p in parts(value))
        return above if below == "1" else f"({above})/({below})"

    text = f"{claim}\nBelow, t >= 0 is the time of the general step, counted from its first."
    if proof.recursion is not None:
        text += "\nThe scalar recursion that these identities give is not solved here."
    return script_text(text, [Part(argument, write, "", {"t": False}, (), [{"t": 0}])])
