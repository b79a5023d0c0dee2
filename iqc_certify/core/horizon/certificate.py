"""The certificate of a bound after N steps, and its part of format 2, key by key."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import is_zero
from iqc_certify.core.formats.format2 import (
    CALLS,
    CLASS,
    FORMAT,
    LINEAR,
    NOISE,
    NUMBERS,
    WITNESS,
    ByFact,
)
from iqc_certify.core.formats.programs import PROGRAM
from iqc_certify.core.formats.schema import (
    FLAG,
    INTEGER,
    MATRIX,
    NUMBER,
    TEXT,
    ByName,
    ListOf,
    Object,
    Omissible,
    OneOf,
    OrNull,
    Row,
    Schema,
    require,
)
from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.chain import ChainProof
from iqc_certify.core.horizon.example import Example
from iqc_certify.core.horizon.growing import GrowingTable
from iqc_certify.core.horizon.members import Member, Members
from iqc_certify.core.horizon.method import Horizon
from iqc_certify.core.horizon.programs.chain import LinkProof, LyapunovChain
from iqc_certify.core.horizon.programs.example import QuadraticRun
from iqc_certify.core.horizon.programs.run import ProgramRun
from iqc_certify.core.horizon.quantity import Divergence, Gap, Quantity, Reading
from iqc_certify.core.horizon.table import Table
from iqc_certify.core.horizon.transcript import (
    Condition,
    Finite,
    Line,
    MatrixCondition,
    Transcript,
    Visit,
)
from iqc_certify.core.stored import Stored
from iqc_certify.core.system import InverseSystem

STATEMENT = {"kind": "after-steps"}


class FormOf:
    """A list of G_ij with i <= j, a list of weights on scalars, and a constant."""

    def __init__(self, number: Schema) -> None:
        gram, values = ListOf(Row(INTEGER, INTEGER, number)), ListOf(Row(INTEGER, number))
        self.parts = Object(dict, gram=gram, values=values, constant=number)
        self.number = number

    def read(self, data: Any, where: str) -> Form:
        parts = self.parts.read(data, where)
        gram = {(0, i, j): entry for i, j, entry in parts["gram"] if i <= j}
        values = dict(parts["values"])
        if len(gram) + len(values) < len(parts["gram"]) + len(parts["values"]):
            raise InputError(f"{where} must give each entry once, with i <= j")
        return Form(gram, values, parts["constant"])

    def write(self, form: Form) -> dict[str, Any]:
        write = self.number.write
        return {
            "gram": [[i, j, write(c)] for (_, i, j), c in form.gram.items() if not is_zero(c)],
            "values": [[i, write(c)] for i, c in form.values.items() if not is_zero(c)],
            "constant": write(form.constant),
        }


class WithOracles(Object):
    """The order of its oracles matters, and a tool that saves JSON may change the order of keys."""

    def read(self, data: Any, where: str) -> Any:
        data = dict(require(dict, data, where))
        classes = require(dict, data.get("assumptions", {}), f"{where}.assumptions")
        order = ListOf(TEXT).read(data.pop("oracles", sorted(classes)), f"{where}.oracles")
        if sorted(order) != sorted(classes):
            raise InputError(f"{where}.oracles must name each oracle of its assumptions once")
        return super().read(data | {"assumptions": {name: classes[name] for name in order}}, where)

    def write(self, value: Any) -> dict[str, Any]:
        order = list(value.assumptions)
        return super().write(value) | ({} if order == sorted(order) else {"oracles": order})


FORM = FormOf(NUMBER)
QUANTITY = Object(
    Quantity,
    readings=ListOf(Object(Reading, kind=TEXT, weights=NUMBERS)),
    Q=MATRIX,
    values=ListOf(Object(Gap, weight=NUMBER, point=NUMBERS)),
    gap=Omissible(ListOf(Object(Divergence, oracle=TEXT, is_dual=FLAG)), ()),
)
_INVERSE = Object(InverseSystem, A=MATRIX, B=MATRIX, **CALLS, inverse=ListOf(INTEGER))
HORIZON = WithOracles(
    Horizon,
    steps=ListOf(OneOf(LINEAR, _INVERSE)),
    count=INTEGER,
    assumptions=ByName(CLASS),
    rest=MATRIX,
    initial=ListOf(OrNull(NUMBER)),
    start=QUANTITY,
    size=NUMBER,
    measure=QUANTITY,
    iterate=TEXT,
    noise=Omissible(NOISE),
)
PROBLEM = OneOf(
    HORIZON,
    WithOracles(
        Transcript,
        assumptions=ByName(CLASS),
        vectors=ListOf(Object(Line, label=TEXT, terms=OrNull(ListOf(Row(INTEGER, NUMBER))))),
        scalars=ListOf(TEXT),
        visits=ListOf(
            Object(Visit, oracle=TEXT, y=INTEGER, u=INTEGER, value=OrNull(INTEGER), role=TEXT)
        ),
        conditions=ListOf(Object(Condition, label=TEXT, form=FORM, is_equality=FLAG)),
        matrices=ListOf(Object(MatrixCondition, label=TEXT, entries=ListOf(ListOf(FORM)))),
        measures=ListOf(FORM),
        draws=Omissible(ListOf(ListOf(INTEGER)), ()),
    ),
    WithOracles(
        ProgramRun,
        steps=ListOf(OneOf(PROGRAM)),
        count=INTEGER,
        assumptions=ByName(CLASS),
        mean=OrNull(CLASS),
        initial=ListOf(OrNull(NUMBER)),
        start=QUANTITY,
        size=NUMBER,
        measure=QUANTITY,
        iterate=TEXT,
    ),
)
PROOF = Object(
    ChainProof,
    cuts=ListOf(INTEGER),
    potentials=ListOf(FORM),
    multipliers=ByFact(NUMBER),
    matrices=ByFact(MATRIX),
)
_LINK = Object(
    LinkProof,
    share=Omissible(NUMBER, fmpq(0)),
    matrices=ByName(MATRIX),
    weights=NUMBERS,
    multipliers=ByName(ByFact(NUMBER)),
)
_LINKS = OneOf(Object(LyapunovChain, history=INTEGER, links=ListOf(_LINK)))


class _AnyProof:
    """That of a program has a kind."""

    def read(self, data: Any, where: str) -> ChainProof | LyapunovChain:
        return (_LINKS if isinstance(data, dict) and "kind" in data else PROOF).read(data, where)

    def write(self, proof: ChainProof | LyapunovChain) -> dict[str, Any]:
        return (_LINKS if isinstance(proof, LyapunovChain) else PROOF).write(proof)


_MEMBER = Object(Member, slope=NUMBER, turn=NUMBER, depth=NUMBER, height=NUMBER, softness=NUMBER)
EXAMPLE = OneOf(
    Object(Members, oracles=ByName(_MEMBER), inputs=NUMBERS),
    Object(Table, X=MATRIX, weights=NUMBERS, scalars=NUMBERS),
    Object(GrowingTable, X=MATRIX, weights=NUMBERS, scalars=NUMBERS, velocity=MATRIX, gains=MATRIX),
    Object(
        QuadraticRun,
        instance=OneOf(WITNESS.kinds["instance"]),
        offsets=NUMBERS,
        start=NUMBERS,
        mode=Omissible(INTEGER, 0),
    ),
)


@dataclass(frozen=True, repr=False)
class BoundCertificate(Stored):
    """An upper bound with its proof, an example, or both."""

    problem: Finite
    bound: fmpq | None
    proof: ChainProof | LyapunovChain | None
    witness: Example | None

    def __post_init__(self) -> None:
        if (self.bound is None) != (self.proof is None):
            raise InputError("a certificate has both `bound` and a proof, or neither")
        if self.proof is None and self.witness is None:
            raise InputError("the certificate claims nothing: it has no proof and no witness")
        is_program = isinstance(self.problem, ProgramRun)
        for part in filter(None, (self.proof, self.witness)):
            if isinstance(part, LyapunovChain | QuadraticRun) != is_program:
                raise InputError("the proof or the example is for another kind of problem")

    def as_data(self) -> dict[str, Any]:
        return {"format": FORMAT, "statement": STATEMENT, **BODY.write(self)}


BODY = Object(
    BoundCertificate,
    problem=PROBLEM,
    bound=OrNull(NUMBER),
    proof=OrNull(_AnyProof()),
    witness=OrNull(EXAMPLE),
)
