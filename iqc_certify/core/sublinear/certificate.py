"""The certificate of a bound for every k, and its part of format 2, key by key."""

from dataclasses import dataclass, field
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import Matrix, Scalar, from_rows
from iqc_certify.core.formats.format2 import FORMAT, NAMES, NUMBERS, ByFact
from iqc_certify.core.formats.schema import (
    FLAG,
    INTEGER,
    NUMBER,
    ByName,
    ListOf,
    Object,
    Omissible,
    Row,
)
from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.certificate import HORIZON, PROBLEM, FormOf, WithOracles
from iqc_certify.core.kernel import FactName
from iqc_certify.core.stored import Stored
from iqc_certify.core.sublinear.conditions import Decay
from iqc_certify.core.sublinear.functions import OfT, of_coefficients
from iqc_certify.core.sublinear.mapped import AnyEndless, EndlessMapped, MappedRun
from iqc_certify.core.sublinear.problem import Endless
from iqc_certify.core.sublinear.recursion import Recursion
from iqc_certify.core.system import System

STATEMENT = {"kind": "sublinear"}


@dataclass(frozen=True)
class DecayProof:
    history: int
    V: Form  # on the slots of a window
    multipliers: dict[str, dict[FactName, Scalar]]  # by condition
    recursion: Recursion | None = None
    matrices: dict[str, dict[FactName, Matrix]] = field(default_factory=dict)  # by condition


@dataclass(frozen=True, repr=False)
class DecayCertificate(Stored):
    problem: AnyEndless
    decay: Decay
    proof: DecayProof

    def as_data(self) -> dict[str, Any]:
        return {"format": FORMAT, "statement": STATEMENT, **BODY.write(self)}


class _Function:
    """A number; or the coefficients of a numerator and a denominator in t, from the constant on."""

    quotient = Object(of_coefficients, above=NUMBERS, below=NUMBERS)

    def read(self, data: Any, where: str) -> Scalar:
        return (self.quotient if isinstance(data, dict) else NUMBER).read(data, where)

    def write(self, value: Scalar) -> Any:
        if not isinstance(value, OfT):
            return NUMBER.write(value)
        return {
            "above": NUMBERS.write(value.above.coeffs()),
            "below": NUMBERS.write(value.below.coeffs()),
        }


class _Matrix:
    rows = ListOf(ListOf(_Function()))

    def read(self, data: Any, where: str) -> Matrix:
        lines = self.rows.read(data, where)
        if len(set(map(len, lines))) != 1:
            raise InputError(f"the rows of {where} must all have the same length")
        return from_rows(list(map(list, lines)))

    def write(self, value: Matrix) -> Any:
        return self.rows.write(value.tolist())


FUNCTION, MATRIX = _Function(), _Matrix()
STEP = Object(System, A=MATRIX, B=MATRIX, C=MATRIX, D=MATRIX, states=NAMES, calls=NAMES)
RECURSION = Object(
    Recursion,
    start=NUMBER,
    early=ListOf(Row(NUMBER, NUMBER)),
    rate=FUNCTION,
    drift=FUNCTION,
    settled=INTEGER,
)


class _AnyProblem:
    """One with a linear map has only its opening."""

    plain = Object(
        Endless,
        opening=HORIZON,
        step=STEP,
        lag=INTEGER,
        extra=ListOf(NUMBERS),
        pace=Omissible(Row(FUNCTION, FUNCTION)),
    )
    mapped = Object(
        EndlessMapped, opening=WithOracles(MappedRun, **PROBLEM.kinds[MappedRun.kind].keys)
    )

    def read(self, data: Any, where: str) -> AnyEndless:
        is_mapped = isinstance(data, dict) and data.keys() == {"opening"}
        return (self.mapped if is_mapped else self.plain).read(data, where)

    def write(self, problem: AnyEndless) -> dict[str, Any]:
        return (self.plain if isinstance(problem, Endless) else self.mapped).write(problem)


BODY = Object(
    DecayCertificate,
    problem=_AnyProblem(),
    decay=Object(Decay, is_sum=FLAG, weight=NUMBERS, early=NUMBERS, loss=NUMBER),
    proof=Object(
        DecayProof,
        history=INTEGER,
        V=FormOf(FUNCTION),
        multipliers=ByName(ByFact(FUNCTION)),
        recursion=Omissible(RECURSION),
        matrices=Omissible(ByName(ByFact(MATRIX)), {}),
    ),
)
