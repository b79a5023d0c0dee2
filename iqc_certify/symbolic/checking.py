"""Someone's own numbers in an LMI: valid, or which condition fails and by how much."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.certificate import Certificate, Proof
from iqc_certify.core.checker import check_lmi
from iqc_certify.core.exact import (
    ROUNDED_DIGITS,
    is_semidefinite,
    magnitude,
    outward,
    require_tractable,
    round_significant,
    round_up,
    sqrt_bounds,
    submatrix,
)
from iqc_certify.core.lmi.families import build
from iqc_certify.core.noise import AnchoredSampling, Noise
from iqc_certify.core.precision import working_precision
from iqc_certify.core.records import numbers_in
from iqc_certify.core.text import bound, number, root_bound, significant
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.present.document import Document
from iqc_certify.present.squares import approximate_spectrum
from iqc_certify.present.summary import HANGS_ON_ROUNDING
from iqc_certify.search.certify import search_as_posed
from iqc_certify.search.robustness import status_hangs_on_rounding
from iqc_certify.spec.options import OPTIONS
from iqc_certify.spec.spec import Spec
from iqc_certify.symbolic.proposal import Instance, Proposal

NEGLIGIBLE = 1e-5  # relative to the largest entry, or eigenvalue
EXACT_SPECTRUM = 16  # up to this size, eigenvalues come from the characteristic polynomial
SHOWN_SIZE = 48


def _digits(value: fmpq, digits: int = 4) -> str:
    return number(round_significant(value, digits))


class Structure(NamedTuple):
    """What a symmetric matrix looks like. Only `rank` is exact."""

    signals: tuple[str, ...]
    matrix: fmpq_mat
    rank: int
    eigenvalues: list[fmpq]  # ascending

    @classmethod
    def of(cls, M: fmpq_mat, signals: tuple[str, ...]) -> "Structure":
        M = submatrix(M, range(len(signals)), range(len(signals)))
        if len(signals) <= EXACT_SPECTRUM:  # floats would lose the small ones, which matter most
            with working_precision(64):
                roots = M.charpoly().complex_roots()
            values = [root.real.mid().fmpq() for root, count in roots for _ in range(count)]
        else:
            values = approximate_spectrum(M)
        return cls(signals, M, M.rank(), sorted(values))

    @property
    def numerical_rank(self) -> int:
        largest = max(map(abs, self.eigenvalues))
        return sum(float(abs(value) / largest) > NEGLIGIBLE for value in self.eigenvalues if value)

    @property
    def pattern(self) -> list[str]:
        """A row of +, -, 0 and, for a negligible entry, a point."""
        largest = max(map(abs, self.matrix.entries()))

        def mark(entry: fmpq) -> str:
            if not entry:
                return "0"
            return "." if float(abs(entry) / largest) <= NEGLIGIBLE else "-+"[entry > 0]

        return ["".join(map(mark, line)) for line in self.matrix.tolist()]


class Failure(NamedTuple):
    condition: str
    amount: fmpq  # how far it is from holding; approximate if it is an eigenvalue
    message: str


@dataclass(frozen=True, repr=False)
class Check:
    """The verdict on numbers. `valid` is the exact checker's; the rest explains it."""

    instance: Instance
    parameters: Mapping[str, fmpq] = field(default_factory=dict)  # a certificate has none
    hangs_on_rounding: bool = False  # whether the convergence that the numbers show does

    def __post_init__(self) -> None:
        numbers = numbers_in((*self.instance.values.values(), self.instance.rho2))
        require_tractable(numbers, self.instance.lmi.conditions[0].basis.size)

    @cached_property
    def _drift(self) -> fmpq | None:
        """None unless the LMI holds."""
        return self._drift_at(self.instance.rho2)

    def _drift_at(self, rho2: fmpq) -> fmpq | None:
        if self.instance.unit <= 0:
            return None
        try:
            return check_lmi(self.instance.lmi, self._normalized, rho2)
        except InvalidCertificate:
            return None

    @cached_property
    def _normalized(self) -> dict[str, Any]:
        return {name: value / self.instance.unit for name, value in self.instance.values.items()}

    @property
    def floor(self) -> fmpq | None:
        rho2 = self.instance.rho2
        return self._drift / (1 - rho2) if self._drift and rho2 < 1 else None

    @property
    def valid(self) -> bool:
        claimed, rho2 = self.instance.floor, self.instance.rho2
        if self.hangs_on_rounding:
            return False
        if self._drift is None or claimed is None:
            return self._drift is not None
        return rho2 < 1 and (self.floor or 0) <= claimed

    @cached_property
    def structures(self) -> dict[str, Structure]:
        """Of each matrix of V, and of the LMI matrix, which must be negative semidefinite."""
        lmi, values = self.instance.lmi, self.instance.values
        parts = (part for part in lmi.lyapunov if part.unknown in lmi.matrices)
        found = {name: Structure.of(values[name], signals) for name, signals in parts}
        remainder, _ = lmi.conditions[0].evaluate(values, self.instance.rho2)
        return found | {"LMI": Structure.of(-remainder, lmi.conditions[0].basis.signals)}

    @cached_property
    def failures(self) -> list[Failure]:
        instance, found = self.instance, []
        for name, value in (("rho2", instance.rho2), (instance.lmi.unit, instance.unit)):
            if value <= 0:
                found.append(Failure(name, -value, f"{name} is {number(value)}, not positive"))
        for condition in instance.lmi.conditions:
            remainder, multipliers = condition.evaluate(instance.values, instance.rho2)
            for fact, value in multipliers:
                if value < 0 and not fact.equality:
                    text = f"the multiplier of {fact.name} is negative: {_digits(value)}"
                    found.append(Failure(condition.name, -value, f"{condition.name}: {text}"))
            if not is_semidefinite(remainder):
                least, *_ = spectrum = Structure.of(remainder, condition.basis.signals).eigenvalues
                text = (
                    f"{condition.name}: {condition.statement} fails. Its matrix has an eigenvalue "
                    f"of the wrong sign, of size {_digits(abs(least))}, where the largest is "
                    f"{_digits(max(map(abs, spectrum)))}"
                )
                if abs(least) * 10 ** (ROUNDED_DIGITS - 4) < max(map(abs, spectrum)):
                    text += (
                        f". Roots are rounded to {ROUNDED_DIGITS} digits here, which can be the "
                        "whole cause; `prove` keeps them exact"
                    )
                found.append(Failure(condition.name, abs(least), text))
        if self.hangs_on_rounding:
            found.append(Failure("rounding", 1 - instance.rho2, HANGS_ON_ROUNDING))
        elif self._drift is not None and not self.valid:
            found.append(self._floor_failure())
        return found

    def _floor_failure(self) -> Failure:
        rho2, claimed, floor = self.instance.rho2, self.instance.floor or 0, self.floor or fmpq(0)
        if rho2 >= 1:
            return Failure("floor", rho2 - 1, f"a floor needs rho2 < 1, not {number(rho2)}")
        text = f"the floor that follows, {number(floor)}, exceeds the one claimed by "
        return Failure("floor", floor - claimed, text + _digits(floor - claimed))

    @cached_property
    def nearest_rho2(self) -> fmpq | None:
        """If the LMI fails: a slower rate, below 1, at which the same numbers do hold."""
        rho2 = self.instance.rho2
        if self._drift is not None or not 0 < rho2 < 1:
            return None
        steps = [fmpq(10) ** -k for k in (20, 12, 9, 7, 6, 5, 4, 3, 2, 1)] + [fmpq(1, 2)]
        for step in (step * (1 - rho2) for step in steps):
            candidate = round_up(rho2 + step, -magnitude(step))
            if candidate < 1 and self._drift_at(candidate) is not None:
                return candidate
        return None

    @property
    def certificate(self) -> Certificate:
        """Valid numbers as a certificate, which `verify` and `explain` take."""
        instance = self.instance
        if not self.valid or isinstance(instance.problem.noise, AnchoredSampling):
            raise InputError("these numbers give no certificate: they do not prove a rate")
        proof = Proof(instance.family, instance.history, self._normalized)
        return Certificate(instance.problem, instance.rho2, proof, None)

    def to_dict(self) -> dict[str, Any]:
        """`rho2` is the rate that was checked. `rho` and `gap` are given if it is the method's."""
        rho2 = self.instance.rho2
        proved = self.valid and not isinstance(self.instance.problem.noise, AnchoredSampling)
        return {
            "valid": self.valid,
            "status": "converges" if proved and rho2 < 1 else "undecided",
            "lmi": self.instance.family,
            "rho": outward(sqrt_bounds(rho2)[1], upper=True) if proved else None,
            "rho2": outward(rho2, upper=True),
            "gap": outward(1 - rho2, upper=False) if proved else None,
            "parameters": {name: float(value) for name, value in self.parameters.items()} or None,
            "floor": outward(self.floor, upper=True),
            "failures": [
                {"condition": name, "amount": outward(amount, upper=True), "message": message}
                for name, amount, message in self.failures
            ],
            "nearest_rho2": outward(self.nearest_rho2, upper=True),
            "matrices": {
                name: {
                    "signals": list(shape.signals),
                    "rank": shape.rank,
                    "numerical_rank": shape.numerical_rank,
                    "eigenvalues": [outward(value, upper=True) for value in shape.eigenvalues],
                    "pattern": shape.pattern,
                }
                for name, shape in self.structures.items()
            },
        }

    def __repr__(self) -> str:
        instance, document = self.instance, Document()
        step = " a step" * isinstance(instance.problem.noise, AnchoredSampling)
        where = f"the {instance.family} LMI at rho2 = {number(instance.rho2)}{step}"
        if self.valid:
            proved = f"rho = {root_bound(instance.rho2, upper=True)}"
            proved += f", floor = {significant(self.floor, upper=True)}" if self.floor else ""
            proved += ", which is not convergence" * (instance.rho2 >= 1)
            document.say("valid: the numbers satisfy {w}, exactly: {p}", w=where, p=proved)
        else:
            document.say("invalid: the numbers do not satisfy {where}", where=where)
        for failure in self.failures:
            document.say("{message}", item=True, message=failure.message)
        if self.nearest_rho2 is not None:
            nearest = bound(self.nearest_rho2, upper=True, extra=20)
            document.say("The same numbers are valid at rho2 = {rho2}.", rho2=nearest)
        lines = [repr(document)]
        for name, shape in self.structures.items():
            lines += ["", *_structure_lines("LMI matrix" if name == "LMI" else name, shape)]
        return "\n".join(lines)


def _structure_lines(name: str, shape: Structure) -> list[str]:
    size, rank = len(shape.signals), f"rank {shape.rank}"
    if shape.numerical_rank != shape.rank:
        rank += f" exactly, {shape.numerical_rank} but for eigenvalues below {NEGLIGIBLE} of the"
        rank += " largest"
    shown = [_digits(value) for value in shape.eigenvalues]
    shown = shown if size <= 8 else [*shown[:4], "...", *shown[-4:]]
    lines = [f"{name}: {size} x {size}, {rank}", f"  eigenvalues  {', '.join(shown)}"]
    width = max(map(len, shape.signals))
    rows = zip(shape.signals, shape.pattern, shape.matrix.tolist(), strict=True)
    for signal, marks, line in rows if size <= SHOWN_SIZE else ():
        entries = "".join(f"{_digits(entry, 6):>14}" for entry in line) if size <= 6 else ""
        lines.append(f"  {signal:<{width}}  {' '.join(marks)}{entries}")
    return lines


def check_certificate(certificate: Certificate) -> Check:
    """The LMI part of a certificate, which need not be valid."""
    proof = certificate.proof
    if proof is None:
        raise InputError("there is no P to check: the certificate has only a witness")
    lmi = build(certificate.problem, proof.lmi, proof.history)
    expected = {name: fmpq(0) for name in lmi.scalars} | {
        name: fmpq_mat(size, size) for name, size in lmi.matrices.items()
    }
    if {k: _kind(v) for k, v in expected.items()} != {k: _kind(v) for k, v in proof.values.items()}:
        check_lmi(lmi, proof.values, fmpq(1))  # raises, and names the unknown
    rho2 = certificate.lmi_rho2
    return Check(Instance(certificate.problem, proof.lmi, proof.history, lmi, proof.values, rho2))


def _kind(value: fmpq | fmpq_mat) -> tuple[int, bool] | None:
    return None if isinstance(value, fmpq) else (value.nrows(), value == value.transpose())


def check(
    algorithm: Algorithm | Spec, *assumptions: Any, noise: Noise | None = None, **given: Any
) -> Check:
    """Check your own numbers exactly, on the problem that `certify` poses from these arguments.

    Besides its options, give `rho2` (or `rho`), `P`, and `multipliers` as a list or by name; where
    the LMI has them, also `P_spread` and the `weights` of the function values in V. V may have any
    scale. These replace the entries of a loaded problem's [proof], whose domain plays no part.
    """
    options = {name: given.pop(name) for name in OPTIONS if name in given}
    spec = Spec.of(algorithm, assumptions, noise, **options)
    proposal = Proposal.read(spec).updated(given)
    posed = replace(spec, overridden=(*spec.overridden, *proposal.domain)).pose()
    checked = Check(proposal.instance(posed), posed.parameters)
    margin = 1 - checked.instance.rho2
    if checked.valid and margin > 0:
        hangs = status_hangs_on_rounding(posed, "converges", margin, search_as_posed)
        return replace(checked, hangs_on_rounding=True) if hangs else checked
    return checked
