"""What a search found, as plain data. Every bound in it has passed the exact checker."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from flint import arb, fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.base.progress import INTERRUPTED
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import magnitude, outward, sqrt_bounds
from iqc_certify.core.kernel import Identity
from iqc_certify.core.lmi.conditions import Lmi, Proof
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.theorems.certificate import TheoremCertificate
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.present.claim import ACCURACY, Promise, read_accuracy
from iqc_certify.present.columns import COLUMNS, is_success, occasions_of
from iqc_certify.sdp.pencil import as_array
from iqc_certify.sdp.solvers import Array
from iqc_certify.spec.posing import Posed

HANGS_ON_ROUNDING = (
    "the rate is so close to 1 that the verdict hangs on how an input was rounded; give exact "
    'values, such as "1/3"'
)


@dataclass(frozen=True, repr=False)
class Outcome:
    """rho_lower <= the true rate <= rho. Floats are rounded outward; `certificate` is exact."""

    posed: Posed
    claim: Claim | None
    used_lmi: Lmi
    boundary: float  # the search's estimate of the LMI's best gap: not a bound. NaN if it has none
    tolerance: float  # of the search, in rho2
    limit: float  # the gap of the linear witness, from which the search started
    advice: str | None = None  # what to try next
    hangs_on_rounding: Literal["status", "verdict"] | None = None  # which is then withheld
    interrupted: bool = False  # whether Ctrl-C ended the search
    theorem: TheoremCertificate | None = None  # checked, if only that proves the rate `at_rho2`

    order = decay = None  # of a sublinear bound

    @property
    def problem(self) -> Problem:
        return self.posed.problem

    @property
    def at_rho2(self) -> fmpq | None:
        return self.posed.options.at_rho2

    @property
    def certificate(self) -> Certificate | None:
        """None if neither an upper nor a lower bound was found."""
        return None if self.claim is None else self.claim.certificate

    @property
    def witness(self) -> Witness | None:
        return None if self.certificate is None else self.certificate.witness

    @property
    def status(self) -> str:
        """One of "converges", "no-linear-rate", "does-not-converge" and "undecided"."""
        return "undecided" if self.claim is None else self.claim.status

    @property
    def message(self) -> str:
        """The reason for the status, and what to try next."""
        if self.hangs_on_rounding == "status":
            return HANGS_ON_ROUNDING
        if self.interrupted and self.status in ("converges", "undecided") and not self._is_vacuous:
            return INTERRUPTED
        if self.interrupted:
            return f"{self._reason()}; {INTERRUPTED}"
        return self._reason() if self.advice is None else f"{self._reason()}; {self.advice}"

    @property
    def _is_vacuous(self) -> bool:
        """Whether a rate is proved, and nothing is known to meet its assumptions."""
        has_member = self.witness is not None or self.posed.has_member
        return self.status == "converges" and bool(self.problem.assumptions) and not has_member

    def _reason(self) -> str:
        if self.status == "converges":
            if self._is_vacuous:
                return (
                    "proved, but vacuous if nothing meets the assumptions: no such oracle was found"
                )
            if math.isnan(self.boundary):
                return "proved, though the search stopped short of this LMI's best rate"
            return "proved in exact arithmetic"
        if self.status == "undecided" or self.witness is None:
            found = "no rate" if self.rho is None else "no rate below 1"
            return f"the {self.lmi} LMI gives {found}, and no witness shows divergence"
        member = self.witness.describe(self.problem)
        if self.status == "does-not-converge":
            return f"the iterates approach no solution on {member}"
        return (
            f"there is no rate below 1, as the method has many fixed points on {member}, but it "
            "may still converge"
        )

    @property
    def exact_rho2(self) -> fmpq | None:
        return None if self.claim is None else self.claim.rates["rho2"]

    @property
    def exact_rho_lower(self) -> fmpq | None:
        return None if self.claim is None else self.claim.rates["rho_lower"]

    @cached_property
    def _bounds(self) -> dict[str, Any]:
        return {} if self.claim is None else self.claim.to_dict()

    @property
    def rho(self) -> float | None:
        """The proved rate of the distance."""
        return self._bounds.get("rho")

    @property
    def rho2(self) -> float | None:
        return self._bounds.get("rho2")

    @property
    def gap(self) -> float | None:
        """1 - rho2, with the digits that a float rho loses."""
        return self._bounds.get("gap")

    @property
    def rho_lower(self) -> float | None:
        return self._bounds.get("rho_lower")

    @property
    def floor(self) -> float | None:
        """With noise: the proved limit of the mean-square error."""
        return self._bounds.get("floor")

    @property
    def average(self) -> float | None:
        """With noise: the proved limit of the time average of the mean-square error."""
        return self._bounds.get("average")

    @property
    def decay_rate(self) -> float | None:
        """In continuous time: it is proved that |x(t) - x*| <= c exp(-decay_rate t)."""
        return self._bounds.get("decay_rate")

    @property
    def decay_rate_upper(self) -> float | None:
        """No larger decay rate holds."""
        return self._bounds.get("decay_rate_upper")

    @property
    def period(self) -> int:
        """The number of steps that `rho` is about: more than 1 if the parameters repeat."""
        return self.problem.period

    @property
    def rho_per_step(self) -> float | None:
        """The root of `rho` that compares with the rate of a method with constant parameters."""
        if self.exact_rho2 is None or self.period == 1:
            return self.rho
        with working_precision(128):
            return outward(arb(self.exact_rho2).root(2 * self.period).upper().fmpq(), upper=True)

    @cached_property
    def promise(self) -> Promise | None:
        if self.claim is None or self.status != "converges":
            return None
        return Promise.of(self.claim, self.used_lmi)

    @property
    def start_constant(self) -> float | None:
        """A proved c in measure[k] <= c rho^(2k) |state[0] - state*|^2 + floor, if V has one."""
        return None if self.promise is None else outward(self.promise.c, upper=True)

    def iterations(self, accuracy: Any = ACCURACY) -> int | None:
        """A k with c rho^(2k) <= accuracy, for the `start_constant` c. None without convergence.

        If there is no such constant, the count is for c = 1. It then says how long the bound takes
        to shrink by this factor, and not when the error is below it.
        """
        share = read_accuracy(accuracy)
        return None if self.promise is None else self.promise.iterations(share)

    @property
    def exact_width(self) -> fmpq | None:
        rho2, lower = (
            None if self.claim is None else self.claim.rho2,
            None if self.witness is None else self.witness.rho,
        )
        if rho2 is None or rho2 == 1 or lower is None:
            return None
        below, above = sqrt_bounds(rho2, 30 - magnitude(1 - rho2))
        return (above - lower) / min(abs(1 - below), abs(1 - above))

    @property
    def width(self) -> float | None:
        """Of the bracket: (rho - rho_lower)/|1 - rho|."""
        return outward(self.exact_width, upper=True)

    @property
    def reference(self) -> float | None:
        """For comparison only: the closed form, published rate or spectral radius."""
        reference = self.posed.reference
        if reference is None and self.problem.is_linear and not self.problem.flow:
            reference = self.exact_rho_lower
        return None if reference is None else float(reference)

    @property
    def difference(self) -> float | None:
        """`rho` less the reference."""
        if self.rho is None or self.reference is None:
            return None
        exact = self.posed.reference
        if exact is None or not self.exact_rho2:
            return self.rho - self.reference
        # As a difference of floats it would cancel.
        return float(self.exact_rho2 - exact**2) / (self.rho + self.reference)

    @property
    def verdict(self) -> str | None:
        """On `at_rho2`: "proved", "marginal", "refuted" or "not-proved"."""
        asked, rho2, lower = self.at_rho2, self.exact_rho2, self.exact_rho_lower
        if asked is None:
            return None
        if self.theorem is not None:
            return "proved"
        if self.hangs_on_rounding == "verdict":
            return "marginal"
        if rho2 is not None and rho2 <= asked:
            return "proved"
        if lower is not None and lower**2 > asked:
            return "refuted"
        is_near = rho2 is not None and float(rho2 - asked) <= self.tolerance
        return "marginal" if is_near and not self.interrupted else "not-proved"

    @property
    def succeeded(self) -> bool:
        return is_success(self.status, self.verdict)

    @property
    def lmi(self) -> str:
        """The name of the LMI family."""
        return self.used_lmi.family

    @property
    def history(self) -> int:
        return self.used_lmi.history

    @property
    def exact_parameters(self) -> dict[str, fmpq]:
        return self.posed.parameters

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.posed.parameters.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.posed.notes

    @property
    def proof(self) -> Proof | None:
        return None if self.certificate is None else self.certificate.proof

    @property
    def matrices(self) -> dict[str, Array]:
        """The matrices of the Lyapunov function; `signals` names their rows."""
        return {} if self.proof is None else {k: _floats(P) for k, P in self.proof.matrices.items()}

    @property
    def P(self) -> Array | None:
        return self.matrices.get("P")

    @property
    def signals(self) -> dict[str, tuple[str, ...]]:
        """The names of the rows of each of `matrices`, and of `lmi_matrix`."""
        return self.used_lmi.blocks | {"lmi_matrix": self.used_lmi.decrease.basis.signals}

    @property
    def value_weights(self) -> dict[str, float]:
        """The coefficient of each function value in the Lyapunov function."""
        if self.proof is None:
            return {}
        values = self.used_lmi.lyapunov_values(self.proof)
        return {name: float(values[key]) for key, name in self.used_lmi.function_values.items()}

    @cached_property
    def _decrease(self) -> Identity | None:
        return None if self.proof is None else self.used_lmi.identities(self.proof)[0]

    @property
    def multipliers(self) -> dict[str, float]:
        """The multiplier of each inequality in the proof that V decreases."""
        uses = () if self._decrease is None else self._decrease.uses
        return {fact.label: float(multiplier) for fact, multiplier in uses}

    @property
    def lmi_matrix(self) -> Array | None:
        """V[k+1] - rho2 V[k] plus the weighted inequalities: negative semidefinite."""
        if self._decrease is None:
            return None
        return -_floats(self.used_lmi.decrease.basis.matrix(self._decrease.remainder()))

    def save(self, path: PathLike) -> None:
        """Write the certificate to a file; or the `theorem`, if the verdict rests on one."""
        if (certificate := self.theorem or self.certificate) is None:
            raise InputError("there is no certificate to save: no bound was found")
        certificate.save(path)

    def exact_row(self) -> dict[str, Any]:
        """For `table_cells`, with the bounds as they were checked."""
        rho2, floor = self.exact_rho2, None if self.claim is None else self.claim.floor
        exact = {"rho2": rho2, "gap": None if rho2 is None else 1 - rho2, "floor": floor}
        exact["average"] = None if self.claim is None else self.claim.average
        exact |= {} if self.claim is None else self.claim.rates
        exact |= {"rho_lower": self.exact_rho_lower, "reference": self.posed.reference}
        return self.to_dict(with_proof=False) | exact

    def to_dict(self, with_proof: bool = True) -> dict[str, Any]:
        """The result as JSON data."""
        data: dict[str, Any] = {"algorithm": self.posed.name}
        occasions = (None, *occasions_of(self.problem))
        for column in COLUMNS:
            if column.in_every_command or column.only_for in occasions:
                data[column.name] = getattr(self, column.name)
        data |= {"measure": self.problem.measure, "notes": list(self.notes)}
        data["interrupted"] = self.interrupted
        if with_proof:
            for name, M in {"P": None, **self.matrices, "lmi_matrix": self.lmi_matrix}.items():
                data[name] = (
                    None if M is None else np.where(np.isfinite(M), M, np.array(None)).tolist()
                )
            for name in ("signals", "value_weights", "multipliers"):
                data[name] = getattr(self, name)
        return data


def _floats(M: fmpq_mat) -> Array:
    """Infinite beyond the range of floats, which P leaves if a long chain of states decays fast."""
    try:
        return as_array(M)
    except OverflowError:
        return np.array([[float(arb(entry)) for entry in line] for line in M.tolist()])
