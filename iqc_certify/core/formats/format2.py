"""Format 2, key by key. A change here is a change of the format, and of its specification."""

from collections.abc import Mapping
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.core import noise, rewrites, statements
from iqc_certify.core.classes import functions, operators, pointwise
from iqc_certify.core.classes.base import Intersection
from iqc_certify.core.classes.saddle import Saddle
from iqc_certify.core.classes.stated import Stated
from iqc_certify.core.exact import is_zero
from iqc_certify.core.flow import Flow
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
    Schema,
    require,
)
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.kernel import FactName, Place
from iqc_certify.core.lmi.conditions import Proof
from iqc_certify.core.problem import Problem
from iqc_certify.core.schedule import Schedule
from iqc_certify.core.system import System
from iqc_certify.core.witnesses.components import Group
from iqc_certify.core.witnesses.flow import FlowWitness
from iqc_certify.core.witnesses.instance import Instance
from iqc_certify.core.witnesses.linear import Graph, LinearWitness
from iqc_certify.core.witnesses.orbit import Orbit, Spiral

FORMAT = "iqc-certify-certificate/2"
NAMES, NUMBERS, MATRICES = ListOf(TEXT), ListOf(NUMBER), ListOf(MATRIX)

CALLS: dict[str, Schema] = {"C": MATRIX, "D": MATRIX, "states": NAMES, "calls": NAMES}
LINEAR = Object(System, A=MATRIX, B=MATRIX, **CALLS)
_JUMP = Object(JumpSystem, probabilities=NUMBERS, A=MATRICES, B=MATRICES, **CALLS, ridge=NUMBER)
METHOD = OneOf(
    LINEAR,
    _JUMP,
    Object(
        TableSystem,
        n=INTEGER,
        shared=NAMES,
        tables=NAMES,
        query=MATRIX,
        update=MATRIX,
        ridge=NUMBER,
    ),
    Object(Schedule, steps=ListOf(OneOf(LINEAR))),
    PROGRAM,
    Object(Flow, velocity=OneOf(LINEAR), at_origin=FLAG, unit=NUMBER),
)

_SECTORS = (
    Object(pointwise.Sector, m=NUMBER, L=NUMBER),
    Object(functions.SmoothStronglyConvex, m=NUMBER, L=NUMBER),
)
CLASS = OneOf(
    *_SECTORS,
    Object(pointwise.RestrictedSecant, m=NUMBER),
    Object(pointwise.QuadraticConstraints, matrices=MATRICES, offsets=NUMBERS),
    Object(functions.Convex),
    Object(functions.Quadratic, m=NUMBER, L=NUMBER),
    Object(functions.ConvexLipschitz, L=NUMBER),
    Object(functions.Indicator),
    Object(functions.BoundedSet, D=NUMBER),
    Object(functions.SupportFunction),
    Object(functions.StronglyConvex, m=NUMBER),
    Object(functions.WeaklyConvex, m=NUMBER),
    Object(functions.Smooth, L=NUMBER),
    Object(functions.SmoothConvex, L=NUMBER),
    Object(functions.SmoothWeaklyConvex, m=NUMBER, L=NUMBER),
    Object(functions.GradientDominated, m=NUMBER),
    Object(Saddle, m=NUMBER, L=NUMBER),
    Object(operators.Monotone),
    Object(operators.StronglyMonotone, m=NUMBER),
    Object(operators.Lipschitz, L=NUMBER),
    Object(operators.Cocoercive, L=NUMBER),
    Object(operators.FixedPoint, L=NUMBER),
    Object(operators.WeakMinty, nu=NUMBER),
    Object(Stated, name=TEXT, Q=MATRIX, weight=NUMBER, at_solution=FLAG, gradient=FLAG),
)
CLASS.add(
    Object(functions.LinearImage, function=CLASS, s_min=NUMBER, s_max=NUMBER),
    Object(Intersection, members=ListOf(CLASS)),
)

_SAMPLING: dict[str, Schema] = {
    "component": OneOf(*_SECTORS),
    "sigma2": NUMBER,
    "batch": INTEGER,
    "n": OrNull(INTEGER),
    "replacement": FLAG,
}
NOISE = OneOf(
    Object(noise.GradientNoise, sigma2=NUMBER, beta2=NUMBER),
    Object(
        noise.ObservationNoise,
        sigma2=NUMBER,
        beta2=NUMBER,
        growth=NUMBER,
        uncorrelated=FLAG,
        total=OrNull(NUMBER),
    ),
    Object(noise.RelativeError, delta=NUMBER),
    Object(noise.Sampling, **_SAMPLING),
    Object(noise.AnchoredSampling, **_SAMPLING, steps=INTEGER),
)

REWRITE = OneOf(
    Object(rewrites.SharedCall, first=INTEGER, again=INTEGER),
    Object(rewrites.CarriedCall, first=INTEGER, again=INTEGER, state=TEXT),
    Object(rewrites.SharedValues),
    Object(rewrites.FewerStates, keep=MATRIX, expand=MATRIX, states=NAMES),
    Object(rewrites.ExtraCall, oracle=TEXT, at=INTEGER),
    Object(rewrites.Repair, system=OneOf(LINEAR, _JUMP)),
)

PROBLEM = Object(
    Problem,
    method=METHOD,
    assumptions=ByName(CLASS),
    measure=TEXT,
    noise=OrNull(NOISE),
    mean=OrNull(CLASS),
    rewrites=ListOf(REWRITE),
)

STATEMENT = OneOf(
    Object(statements.LinearRate),
    Object(statements.RatePerPeriod),
    Object(statements.RatePerEpoch),
    Object(statements.RatePerAveragedEpoch),
    Object(statements.DecayInTime),
)


class _Place:
    """[kind, step, position]."""

    def read(self, data: Any, where: str) -> Place:
        if list(map(type, require(list, data, where))) != [str, int, int]:
            raise InputError(f'{where} must be a place such as ["call", 0, 0]')
        return Place(*data)

    def write(self, value: Place) -> list[Any]:
        return list(value)


class ByFact:
    """A list of facts, each with its multiplier. Those of value zero are left out."""

    def __init__(self, value: Schema) -> None:
        self.value = value
        self.entry = Object(dict, rule=TEXT, subject=TEXT, places=ListOf(_Place()), value=value)

    def read(self, data: Any, where: str) -> dict[FactName, Any]:
        entries = ListOf(self.entry).read(data, where)
        values = {FactName(e["rule"], e["subject"], e["places"]): e["value"] for e in entries}
        if len(values) < len(entries):
            raise InputError(f"{where} gives a fact twice")
        return values

    def write(self, value: Mapping[FactName, Any]) -> list[dict[str, Any]]:
        return [
            name._asdict()
            | {"places": list(map(list, name.places)), "value": self.value.write(multiplier)}
            for name, multiplier in value.items()
            if not is_zero(multiplier)
        ]


PROOF = Object(
    Proof,
    lmi=TEXT,
    history=INTEGER,
    rho2=NUMBER,
    matrices=ByName(MATRIX),
    weights=NUMBERS,
    multipliers=ByName(ByFact(NUMBER)),
)

_GRAPHS = ByName(Object(Graph, Y=MATRIX, U=MATRIX))
_GROUPS = ListOf(Object(Group, share=NUMBER, curvature=NUMBER))
WITNESS = OneOf(
    Object(LinearWitness, rho=NUMBER, oracles=_GRAPHS, error=NUMBER, groups=_GROUPS),
    Object(FlowWitness, factor=NUMBER, oracles=_GRAPHS),
    Object(
        Instance,
        rho=NUMBER,
        oracles=_GRAPHS,
        groups=Omissible(_GROUPS, ()),
        errors=Omissible(NUMBERS, ()),
        gossip=Omissible(MATRICES, ()),
        linear_map=Omissible(MATRIX),
        modes=Omissible(ListOf(INTEGER), ()),
        across=Omissible(NUMBERS, ()),
    ),
    Object(
        Orbit,
        rho=NUMBER,
        spirals=ListOf(Object(Spiral, turn=NUMBER, u=MATRIX, error=OrNull(MATRIX))),
        values=NUMBERS,
    ),
)

CERTIFICATE = Object(
    dict,
    problem=PROBLEM,
    statement=STATEMENT,
    rho2=OrNull(NUMBER),
    proofs=ListOf(PROOF),
    witness=OrNull(WITNESS),
    average=Omissible(PROOF),
)


def read(data: dict[str, Any]) -> dict[str, Any]:
    """The fields of a certificate."""
    return CERTIFICATE.read(data, "certificate")


def write(certificate: object) -> dict[str, Any]:
    return {"format": FORMAT, **CERTIFICATE.write(certificate)}
