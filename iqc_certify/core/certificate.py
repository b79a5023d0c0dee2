"""A certificate and its JSON file. Opening one does not check it; `checker.verify` does."""

import json
import pkgutil
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify import core
from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import CERTIFICATE, PathLike, read_text, write_whole
from iqc_certify.core.codec import decode, encode
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.linear import with_implied_groups
from iqc_certify.core.witnesses.witness import Witness

FORMAT = "iqc-certify-certificate/1"


@dataclass(frozen=True)
class Proof:
    """Values for the unknowns of the LMI that `lmi` and `history` name."""

    lmi: str
    history: int
    values: dict[str, fmpq | fmpq_mat]
    step_rho2: fmpq | None = None  # for a method in epochs: the LMI's rate, which is per step


@dataclass(frozen=True)
class Certificate:
    """An upper bound `rho2` with its proof, a lower bound with its witness, or both."""

    problem: Problem
    rho2: fmpq | None
    proof: Proof | None
    witness: Witness | None

    def __post_init__(self) -> None:
        if (self.rho2 is None) != (self.proof is None):
            raise InputError("a certificate has both `rho2` and `proof`, or neither")
        if self.proof is None and self.witness is None:
            raise InputError("the certificate claims nothing: it has no proof and no witness")

    @property
    def lmi_rho2(self) -> fmpq | None:
        """The rate at which the LMI holds."""
        in_epochs = self.proof is not None and self.proof.step_rho2 is not None
        return self.proof.step_rho2 if self.proof and in_epochs else self.rho2

    def to_json(self) -> str:
        return _layout({"format": FORMAT, **encode(self)}, 0) + "\n"

    def save(self, path: PathLike) -> None:
        write_whole(path, self.to_json(), CERTIFICATE)

    @classmethod
    def from_json(cls, text: str) -> "Certificate":
        try:
            data = json.loads(text, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a certificate, because it is not valid JSON: {error}") from None
        found = data.pop("format", None) if isinstance(data, dict) else None
        if found != FORMAT:
            raise InputError(
                f"not a certificate of format {FORMAT!r}: its format is {excerpt(found)}"
            )
        for module in pkgutil.walk_packages(core.__path__, f"{core.__name__}."):
            import_module(module.name)  # importing registers each kind of record
        try:
            read = decode(cls, data, "certificate")
        except RecursionError:
            raise InputError("the certificate is nested too deeply") from None
        return replace(read, witness=with_implied_groups(read.problem, read.witness))

    @classmethod
    def load(cls, path: PathLike) -> "Certificate":
        text = read_text(path)
        try:
            return cls.from_json(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key could show a reader one value and the checker another."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise InputError(f"the key {excerpt(key)} appears twice")
        data[key] = value
    return data


def _layout(data: Any, depth: int) -> str:
    """Indented JSON that keeps each row of a matrix on one line."""
    if isinstance(data, dict) and data:
        items, brackets = (
            [f"{json.dumps(k)}: {_layout(v, depth + 1)}" for k, v in data.items()],
            "{}",
        )
    elif isinstance(data, list) and any(isinstance(item, list | dict) for item in data):
        items, brackets = [_layout(item, depth + 1) for item in data], "[]"
    else:
        return json.dumps(data)
    indent = "\n" + "  " * depth
    return brackets[0] + ",".join(f"{indent}  {item}" for item in items) + indent + brackets[1]
