"""A certificate and its file. Opening one does not check it; `checker.verify` does."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import PathLike, read_text
from iqc_certify.base.json_text import parsed
from iqc_certify.core.formats import format1, format2
from iqc_certify.core.horizon import certificate as bounds
from iqc_certify.core.lmi.conditions import Proof
from iqc_certify.core.problem import Problem
from iqc_certify.core.statements import Statement
from iqc_certify.core.stored import Stored
from iqc_certify.core.sublinear import certificate as decays
from iqc_certify.core.theorems import certificate as theorems
from iqc_certify.core.witnesses.witness import Witness

READERS = {format2.FORMAT: format2.read, format1.FORMAT: format1.read}
OTHER_STATEMENTS = tuple((kind.STATEMENT, kind.BODY) for kind in (bounds, decays, theorems))


@dataclass(frozen=True, repr=False)
class Certificate(Stored):
    """An upper bound `rho2` with its proofs, a lower bound with its witness, or both."""

    problem: Problem
    statement: Statement
    rho2: fmpq | None
    proofs: tuple[Proof, ...]
    witness: Witness | None
    average: Proof | None = None  # of a bound on the time average, under noise

    def __post_init__(self) -> None:
        if (self.rho2 is None) != (not self.proofs):
            raise InputError("a certificate has both `rho2` and a proof, or neither")
        if not self.proofs and self.witness is None:
            raise InputError("the certificate claims nothing: it has no proof and no witness")

    @property
    def proof(self) -> Proof | None:
        """The first. Only the floor of a schedule takes more than one."""
        return self.proofs[0] if self.proofs else None

    def as_data(self) -> dict[str, Any]:
        return format2.write(self)

    @classmethod
    def from_json(cls, text: str) -> "AnyCertificate":
        """That of any statement."""
        try:
            data: Any = parsed(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a certificate, because it is not valid JSON: {error}") from None
        found = data.pop("format", None) if isinstance(data, dict) else None
        if not isinstance(found, str) or found not in READERS:
            raise InputError(
                f"not a certificate of format {format2.FORMAT!r}: its format is {excerpt(found)}"
            )
        try:
            for statement, body in OTHER_STATEMENTS if found == format2.FORMAT else ():
                if data.get("statement") == statement:
                    return body.read({k: data[k] for k in data if k != "statement"}, "certificate")
            return cls(**READERS[found](data))
        except RecursionError:
            raise InputError("the certificate is nested too deeply") from None

    @classmethod
    def load(cls, path: PathLike) -> "AnyCertificate":
        text = read_text(path)
        try:
            return cls.from_json(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


AnyCertificate = (
    Certificate | bounds.BoundCertificate | decays.DecayCertificate | theorems.TheoremCertificate
)


def of_a_rate(certificate: AnyCertificate, purpose: str) -> Certificate:
    if not isinstance(certificate, Certificate):
        raise InputError(f"{purpose} takes the certificate of a linear rate, and this is another")
    return certificate
