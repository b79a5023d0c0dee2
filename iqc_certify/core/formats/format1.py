"""The migration from format 1. What it returns is checked like any other certificate.

Format 1 holds the system that was analysed, with no rewrites and no schedule. Its proof is a table
of unknowns by their labels, without one multiplier for each function value.
"""

from dataclasses import replace
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate, excerpt
from iqc_certify.core.exact import require_tractable, shape
from iqc_certify.core.formats import format2
from iqc_certify.core.formats.schema import (
    INTEGER,
    MATRIX,
    NUMBER,
    TEXT,
    ByName,
    Object,
    OneOf,
    OrNull,
)
from iqc_certify.core.lmi.conditions import Proof
from iqc_certify.core.lmi.families import build, require_short_numbers
from iqc_certify.core.noise import Sampling
from iqc_certify.core.problem import Problem
from iqc_certify.core.records import numbers_in
from iqc_certify.core.statements import rate_statement
from iqc_certify.core.witnesses.components import Group
from iqc_certify.core.witnesses.linear import LinearWitness
from iqc_certify.core.witnesses.orbit import Orbit
from iqc_certify.core.witnesses.witness import Witness

FORMAT = "iqc-certify-certificate/1"


class _NumberOrMatrix:
    def read(self, data: Any, where: str) -> fmpq | fmpq_mat:
        return MATRIX.read(data, where) if isinstance(data, list) else NUMBER.read(data, where)

    def write(self, value: Any) -> Any:
        raise NotImplementedError("format 1 is only read")


def _problem(kind: str, system: Any, **others: Any) -> Problem:
    if kind != "problem":
        raise InputError(f"the kind of a problem is 'problem', not {excerpt(kind)}")
    return Problem(system, **others)


_SHARED_KEYS = {
    key: format2.PROBLEM.keys[key] for key in ("assumptions", "measure", "noise", "mean")
}
_PROOF = Object(
    dict, lmi=TEXT, history=INTEGER, values=ByName(_NumberOrMatrix()), step_rho2=OrNull(NUMBER)
)
_LINEAR = format2.WITNESS.kinds[LinearWitness.kind].keys
_WITNESS = OneOf(
    format2.WITNESS.kinds[Orbit.kind],
    Object(LinearWitness, **{key: _LINEAR[key] for key in ("rho", "oracles", "error")}),
)
_CERTIFICATE = Object(
    dict,
    problem=Object(_problem, kind=TEXT, system=format2.METHOD, **_SHARED_KEYS),
    rho2=OrNull(NUMBER),
    proof=OrNull(_PROOF),
    witness=OrNull(_WITNESS),
)


def read(data: dict[str, Any]) -> dict[str, Any]:
    """The fields of a certificate."""
    fields = _CERTIFICATE.read(data, "certificate")
    problem, rho2, proof = fields["problem"], fields["rho2"], fields.pop("proof")
    if (rho2 is None) != (proof is None):
        raise InputError("a certificate has both `rho2` and `proof`, or neither")
    proofs = () if proof is None else (_proof(problem, rho2, **proof),)
    witness = _with_groups(problem, fields["witness"])
    return fields | {"statement": rate_statement(problem), "proofs": proofs, "witness": witness}


def _with_groups(problem: Problem, witness: Witness | None) -> Witness | None:
    """A witness of SGD on any number of components gave only their mean curvature.

    It meant components of the two extreme curvatures, mixed to that mean.
    """
    noise = problem.noise
    if not (isinstance(witness, LinearWitness) and type(noise) is Sampling and noise.n is None):
        return witness
    graph = witness.oracles.get(problem.system.calls[problem.noisy_calls[0]])
    m, L = noise.component.m, noise.component.L
    if graph is None or shape(graph.U) != (1, 1) or not m < graph.U[0, 0] < L:
        return witness
    steep = (graph.U[0, 0] - m) / (L - m)
    return replace(witness, groups=(Group(1 - steep, m), Group(steep, L)))


def _proof(
    problem: Problem, rho2: fmpq, lmi: str, history: int, values: Any, step_rho2: fmpq | None
) -> Proof:
    require_short_numbers(problem, history)
    try:
        built = build(problem, lmi, history)
    except InputError as error:
        raise InvalidCertificate(f"the proof does not fit the problem: {error}") from None
    require_tractable(numbers_in((rho2, step_rho2, values)), built.decrease.basis.size)
    expected = {*built.scalars, *built.matrices}
    if strange := values.keys() - expected:
        raise InvalidCertificate(f"{excerpt(min(strange))} is not an unknown of this LMI")
    if missing := expected - values.keys():
        raise InvalidCertificate(f"{excerpt(min(missing))} has no value")
    for name, value in values.items():
        size = shape(value)[1] if isinstance(value, fmpq_mat) else None
        if size != built.matrices.get(name):
            raise InvalidCertificate(f"{name} is not of the size that this LMI needs")
    proof = built.proof(values, rho2 if step_rho2 is None else step_rho2)
    if proof.unit != 1:
        raise InvalidCertificate(f"{built.unit} must be 1")
    return proof
