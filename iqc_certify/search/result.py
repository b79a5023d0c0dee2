"""What `certify` returns. Every bound in it has passed the exact checker."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from flint import arb, fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import outward, rational
from iqc_certify.core.lmi.forms import Evaluation
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.system import System
from iqc_certify.present.summary import as_text, bracket_width, heading, message, summary_rows
from iqc_certify.sdp.export import to_cvxpy
from iqc_certify.sdp.pencil import as_array
from iqc_certify.sdp.solvers import Array
from iqc_certify.search.upper.bounds import LmiSearch
from iqc_certify.search.upper.structure import Structure, structure_of
from iqc_certify.spec.posing import Posed

if TYPE_CHECKING:
    import cvxpy


def _shown(M: fmpq_mat) -> Array:
    """Infinite beyond the range of floats, which P leaves if a long chain of states decays fast."""
    try:
        return as_array(M)
    except OverflowError:
        huge = {True: math.inf, False: -math.inf}
        rows = [[x if abs(x) < 10**308 else huge[x > 0] for x in line] for line in M.tolist()]
        return np.array(rows, dtype=float)


@dataclass(frozen=True, repr=False)
class Result:
    """rho_lower <= the true rate <= rho. Floats are rounded outward; `certificate` is exact."""

    posed: Posed
    search: LmiSearch
    claim: Claim | None
    boundary: float  # the search's estimate of the LMI's best gap: not a bound. NaN if it has none
    at_rho2: fmpq | None = None
    tight: bool = False
    hangs_on_rounding: Literal["status", "verdict"] | None = None  # which is then withheld

    @property
    def problem(self) -> Problem:
        return self.posed.problem

    @property
    def certificate(self) -> Certificate | None:
        """None if neither an upper nor a lower bound was found."""
        return None if self.claim is None else self.claim.certificate

    @property
    def status(self) -> str:
        """One of "converges", "no-linear-rate", "does-not-converge" and "undecided"."""
        return "undecided" if self.claim is None else self.claim.status

    @property
    def message(self) -> str:
        """The reason for the status, and what to try next."""
        return message(self)

    @property
    def exact_rho2(self) -> fmpq | None:
        return None if self.claim is None else self.claim.rho2

    @cached_property
    def _floats(self) -> dict[str, Any]:
        return {} if self.claim is None else self.claim.to_dict()

    @property
    def rho(self) -> float | None:
        """The proved rate of the distance."""
        return self._floats.get("rho")

    @property
    def period(self) -> int:
        """The number of steps that `rho` is about: more than 1 if the parameters repeat."""
        return self.posed.period

    @property
    def rho_per_step(self) -> float | None:
        """The root of `rho` that compares with the rate of a method with constant parameters."""
        if self.exact_rho2 is None or self.period == 1:
            return self.rho
        with working_precision(128):
            return outward(arb(self.exact_rho2).root(2 * self.period).upper().fmpq(), upper=True)

    @property
    def rho2(self) -> float | None:
        return self._floats.get("rho2")

    @property
    def gap(self) -> float | None:
        """1 - rho2, with the digits that a float rho loses."""
        return self._floats.get("gap")

    @property
    def rho_lower(self) -> float | None:
        return self._floats.get("rho_lower")

    @property
    def width(self) -> float | None:
        """Of the bracket: (rho - rho_lower)/|1 - rho|."""
        return outward(bracket_width(self.claim), upper=True)

    @property
    def floor(self) -> float | None:
        """With noise: the proved limit of the mean-square error."""
        return self._floats.get("floor")

    @property
    def reference(self) -> float | None:
        """For comparison only: the closed form, published rate or spectral radius."""
        if self.posed.reference is None and not self.problem.system.calls:
            witness = None if self.certificate is None else self.certificate.witness
            return None if witness is None else float(witness.rho)
        return None if self.posed.reference is None else float(self.posed.reference)

    @property
    def verdict(self) -> str | None:
        """On `at_rho2`: "proved", "marginal", "refuted" or "not-proved"."""
        asked, rho2 = self.at_rho2, self.exact_rho2
        if asked is None:
            return None
        if self.hangs_on_rounding == "verdict":
            return "marginal"
        if rho2 is not None and rho2 <= asked:
            return "proved"
        if self.claim is not None and (self.claim.rho2_lower or 0) > asked:
            return "refuted"
        near = rho2 is not None and float(rho2 - asked) <= self.search.tolerance(float(1 - rho2))
        return "marginal" if near else "not-proved"

    @property
    def lmi(self) -> str:
        """The name of the LMI family."""
        return self.search.family

    @property
    def history(self) -> int:
        return self.search.history

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.posed.parameters.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.posed.notes

    @property
    def matrices(self) -> dict[str, Array]:
        """The matrices of the Lyapunov function; `signals` names their rows."""
        return {name: _shown(M) for name, M in self._values.items() if isinstance(M, fmpq_mat)}

    @property
    def P(self) -> Array | None:
        return self.matrices.get("P")

    @property
    def signals(self) -> dict[str, tuple[str, ...]]:
        """The names of the rows of each of `matrices`, and of `lmi_matrix`."""
        lmi = self.search.lmi
        rows = {part.unknown: part.signals for part in lmi.lyapunov if part.unknown in lmi.matrices}
        return rows | {"lmi_matrix": lmi.conditions[0].basis.signals}

    @property
    def value_weights(self) -> dict[str, float]:
        """The coefficient of each function value in the Lyapunov function."""
        parts = [
            (part.signals[0], self._values.get(part.unknown)) for part in self.search.lmi.lyapunov
        ]
        return {name: float(weight) for name, weight in parts if isinstance(weight, fmpq)}

    @property
    def multipliers(self) -> dict[str, float]:
        """The multiplier of each inequality in the proof that V decreases."""
        pairs = () if self._decrease is None else self._decrease.multipliers
        return {fact.name: float(multiplier) for fact, multiplier in pairs}

    @property
    def lmi_matrix(self) -> Array | None:
        """V[k+1] - rho2 V[k] plus the weighted inequalities: negative semidefinite."""
        size = len(self.signals["lmi_matrix"])
        return None if self._decrease is None else -_shown(self._decrease.remainder)[:size, :size]

    @cached_property
    def structure(self) -> Structure | None:
        """For a jump system or table method with a proof. Finding it takes a second search."""
        system = self.problem.system
        return (
            structure_of(self)
            if self._values and system.calls and not isinstance(system, System)
            else None
        )

    @property
    def _values(self) -> dict[str, fmpq | fmpq_mat]:
        proof = None if self.certificate is None else self.certificate.proof
        return {} if proof is None else proof.values

    @cached_property
    def _decrease(self) -> Evaluation | None:
        if self.certificate is None or not self._values:
            return None
        return self.search.lmi.conditions[0].evaluate(self._values, self.certificate.lmi_rho2)

    def save(self, path: Any) -> None:
        """Write the certificate to a file."""
        if self.certificate is None:
            raise InputError("there is no certificate to save: no bound was found")
        self.certificate.save(path)

    def to_cvxpy(self, rho2: float | None = None) -> "cvxpy.Problem":
        """The LMI as a feasibility problem. Its parameter "rho2" defaults to the proved rate."""
        if rho2 is None:
            proved = None if self.certificate is None else self.certificate.lmi_rho2
            rho2 = 1.0 if proved is None else float(proved)
        return to_cvxpy(self.search.pencil, float(rational(rho2, "rho2")))

    def to_dict(self, with_proof: bool = True) -> dict[str, Any]:
        """The result as JSON data."""
        names = ["status", "rho", "rho2", "gap", "rho_lower", "reference", "floor", "verdict"]
        names += ["period", "rho_per_step"] * (self.period > 1)
        names += ["width", "lmi", "history", "parameters", "message"]
        data = {"algorithm": self.posed.name, **{name: getattr(self, name) for name in names}}
        data |= {"measure": self.problem.measure, "notes": list(self.notes)}
        if with_proof:
            arrays = {"P": None, **self.matrices, "lmi_matrix": self.lmi_matrix}
            data |= {
                name: None if M is None else np.where(np.isfinite(M), M, np.array(None)).tolist()
                for name, M in arrays.items()
            }
            data |= {
                name: getattr(self, name) for name in ("signals", "value_weights", "multipliers")
            }
            data["structure"] = self.structure and asdict(self.structure)
        return data

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        cell = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(text)}</td></tr>"
            for label, text in summary_rows(self)
        )
        return f"<table><caption {cell}>{escape(heading(self))}</caption>{rows}</table>"
