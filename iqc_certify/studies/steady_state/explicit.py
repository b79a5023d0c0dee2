"""Bounds for the gradient method that follow from scalar recursions, in exact or ball arithmetic.

e is the error, and f that of the long-term model f+ = (I - alpha H) f - alpha s, which starts at e
and is driven by the same noise. docs/noise.md derives each recursion.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from flint import arb, arb_mat, fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import outward, rational, sqrt_bounds
from iqc_certify.core.noise import nonnegative
from iqc_certify.core.precision import working_precision
from iqc_certify.core.text import number
from iqc_certify.methods.expressions import whole_number
from iqc_certify.studies.steady_state.models import Constants

MEANINGS = {
    "second_moment": "E|e|^2",
    "fourth_moment": "E|e|^4",
    "bias": "|E e|",
    "model_second_moment": "E|f|^2",
    "model_distance": "E|e - f|^2",
    "msd_gap": "|E|e|^2 - E|f|^2|",
    "risk_gap": "|E e'He - E f'Hf|/2",
}


class Moments(NamedTuple):
    """Upper bounds on the quantities of `MEANINGS`. None where there is no bound."""

    second_moment: float | None
    fourth_moment: float | None
    bias: float | None
    model_second_moment: float | None
    model_distance: float | None
    msd_gap: float | None
    risk_gap: float | None


class Sayed(NamedTuple):
    rho2: fmpq
    floor: fmpq | None  # None unless rho2 < 1
    step_limit: fmpq  # rho2 < 1 for the steps below it


# One recursion: its factor, its constant, and the weight of one earlier quantity.
Recursion = tuple[fmpq, fmpq, int, fmpq]


@dataclass(frozen=True)
class ExplicitBounds:
    alpha: fmpq
    constants: Constants

    def _contraction(self, low: fmpq, high: fmpq) -> fmpq:
        return max(abs(1 - self.alpha * low), abs(1 - self.alpha * high))

    @property
    def rho2(self) -> fmpq:
        c = self.constants
        return self._contraction(c.m, c.L) ** 2 + self.alpha**2 * c.beta2

    @property
    def sayed(self) -> "Sayed":
        """The textbook analysis, which bounds <grad f, e> and |grad f| apart and is no better."""
        m, L, sigma2, beta2 = self.constants[:4]
        rho2 = 1 - 2 * self.alpha * m + self.alpha**2 * (L**2 + beta2)
        floor = self.alpha**2 * sigma2 / (1 - rho2) if rho2 < 1 else None
        return Sayed(rho2, floor, 2 * m / (L**2 + beta2))

    @property
    def rho4(self) -> fmpq | None:
        """The factor by which the fourth moment contracts."""
        c, r2, a2 = self.constants, self._contraction(*self.constants[:2]) ** 2, self.alpha**2
        if c.sigma4 is None or c.beta4 is None:
            return None
        return r2**2 + 8 * a2 * r2 * c.beta2 + 3 * a2**2 * c.beta4

    @property
    def _curvatures(self) -> tuple[fmpq, fmpq]:
        return self.constants.curvatures or (self.constants.m, self.constants.L)

    def _recursions(self) -> list[Recursion | None]:
        """For the first five of `Moments`, in order."""
        c, a2, rho4, zero = self.constants, self.alpha**2, self.rho4, fmpq(0)
        r, q = self._contraction(c.m, c.L), self._contraction(*self._curvatures)
        second, model = (self.rho2, a2 * c.sigma2, 0, zero), (q**2, a2 * c.sigma2, 0, a2 * c.beta2)
        fourth = bias = distance = None
        if rho4 is not None and c.sigma4 is not None:
            fourth = rho4, 3 * a2**2 * c.sigma4, 0, 8 * a2 * r**2 * c.sigma2
        if c.K is not None:
            bias = q, zero, 0, self.alpha * c.K / 2
            if q < 1:  # (q x + y)^2 <= q x^2 + y^2/(1 - q)
                distance = q, zero, 1, a2 * c.K**2 / (4 * (1 - q))
        return [second, fourth, bias, model, distance]

    @property
    def limits(self) -> Moments:
        """Bounds on the limits superior."""
        found: list[Any] = []
        for recursion in self._recursions():
            factor, constant, source, weight = recursion or (1, 0, 0, 0)
            feeding = found[source] if weight else 0
            known = factor < 1 and feeding is not None
            found.append((constant + weight * feeding) / (1 - factor) if known else None)
        return self._with_gaps(found)

    def after(self, steps: Any, distance: Any) -> Moments:
        """Bounds after this many steps from a point at most `distance` from the minimizer."""
        count, e = _step_count(steps), nonnegative(distance, "the distance")
        M, known = fmpq_mat(6, 6), list[bool]()
        M[5, 5] = 1
        for i, recursion in enumerate(self._recursions()):
            factor, constant, source, weight = recursion or (fmpq(0), fmpq(0), 0, fmpq(0))
            M[i, source], M[i, 5] = weight, constant
            M[i, i] = factor
            known.append(recursion is not None and (not weight or known[source]))
        with working_precision(320):
            end = arb_mat(M) ** count * arb_mat(6, 1, [e**2, e**4, e, e**2, 0, 1])
            return self._with_gaps(
                [_upper(end[i, 0]) if usable else None for i, usable in enumerate(known)]
            )

    def _with_gaps(self, found: list[Any]) -> Moments:
        a, _, _, c, g = found
        gap = None
        if g is not None and (not g or (a is not None and c is not None)):
            gap = g and sqrt_bounds(g)[1] * (sqrt_bounds(a)[1] + sqrt_bounds(c)[1])
        risk_gap = gap and gap * self._curvatures[1] / 2
        return Moments(*(outward(value, upper=True) for value in (*found, gap, risk_gap)))


def _step_count(steps: Any) -> int:
    return whole_number(count, "the number of steps") if (count := rational(steps, "steps")) else 0


def _upper(value: arb) -> fmpq | None:
    """The upper end of a ball, unless it is beyond what a float can hold."""
    if not value < arb(10) ** 300:
        return None
    return fmpq(0) if value.is_zero() else (value + arb(2) ** -1100).upper().fmpq()


class DecayingStep:
    """With the steps tau/(k + offset), E|e_k|^2 <= max(offset |e_0|^2, constant)/(k + offset)."""

    def __init__(self, constants: Constants, tau: Any = None, offset: Any = None) -> None:
        m, L, sigma2, beta2 = constants[:4]
        self.tau = tau = 1 / m if tau is None else rational(tau, "tau")
        room, cost = 2 * m * tau - 1, tau**2 * (m**2 + beta2)
        if room <= 0:
            raise InputError(
                f"the error falls as 1/k only if tau is above 1/(2m) = {number(1 / (2 * m))}; "
                "below that the worst case falls as k^(-2 m tau)"
            )
        least = tau * (m + L) / 2
        usual = fmpq(max(least, 2 * cost / room).ceil())  # it at most doubles the constant
        self.offset = offset = usual if offset is None else rational(offset, "the offset")
        if offset < least or offset <= cost / room:
            raise InputError(
                f"the first steps are too large: the offset must be at least {number(least)}, and "
                f"above {number(cost / room)}"
            )
        self.constant: fmpq = tau**2 * sigma2 / (room - cost / offset)

    def after(self, steps: Any, distance: Any) -> float | None:
        """The bound on E|e|^2."""
        start = self.offset * nonnegative(distance, "the distance") ** 2
        return outward(max(start, self.constant) / (_step_count(steps) + self.offset), upper=True)

    def to_dict(self) -> dict[str, float | None]:
        constant = outward(self.constant, upper=True)
        return {"tau": float(self.tau), "offset": float(self.offset), "constant": constant}
