"""The best weights that one program allows, as simple fractions where the optimum is one.

The leading coefficient of w is made as large as it can be, and then the others.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.exact import ONE, ZERO, binary, magnitude, round_down, simplest_between
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.sdp.sparse.faces import reduced
from iqc_certify.sdp.sparse.layout import Layout, Scaled, balanced_sizes
from iqc_certify.sdp.sparse.minimize import candidates
from iqc_certify.sdp.sparse.program import UNIT, Sdp
from iqc_certify.search.sublinear.program import DecayProgram

NEAR = 2e-5  # how far a solver's optimum may be from the simple fraction that it stands for
SIMPLE = 10**4  # the largest product of a simple fraction's terms, in the problem's own unit
SLACKS = (1e-4, 1e-2)  # given up of an optimum that is no simple fraction, to leave a margin
DIGITS = 5


def _pinned(sdp: Sdp, values: Mapping[int, fmpq]) -> Sdp:
    sdp = sdp.with_zeros({unknown for unknown, value in values.items() if not value})
    equations = [{unknown: ONE, UNIT: -value} for unknown, value in values.items() if value]
    return replace(
        sdp, equations=sdp.equations + equations, origins=sdp.origins + [-1] * len(equations)
    )


class Constants:
    """`unit` is the size that the classes give to a weight, such as 1/L for a function value."""

    def __init__(self, program: DecayProgram, unit: fmpq) -> None:
        self.program, self.unit = program, unit
        self.leading = program.weights[-1]

    def face(self) -> Sdp | None:
        """None if there is no proof of this order."""
        return reduced(self.program.sdp, needed=self.leading)

    def optimum(self, sdp: Sdp, unknowns: Sequence[int]) -> list[float] | None:
        """In floats, with the sum of these unknowns at its largest."""
        scaled = self._scaled(replace(sdp, cost=dict.fromkeys(unknowns, -1 / self.unit)))
        found = next(candidates(scaled), None)
        return None if found is None else found.floats().tolist()

    def _scaled(self, sdp: Sdp) -> Scaled:
        layout = Layout(sdp, clean=True)
        return Scaled(layout, balanced_sizes(layout))

    def _proved(self, sdp: Sdp | None) -> DecayClaim | None:
        for candidate in () if sdp is None else candidates(self._scaled(replace(sdp, cost={}))):
            if candidate.is_inside and (x := candidate.exact()) is not None:
                with suppress(InvalidCertificate, InputError):
                    return self.program.checker.check(*self.program.proof(x))
        return None

    def _simple(self, value: float, size: float) -> fmpq | None:
        """`size` is that of the largest value beside it."""
        if value <= NEAR * size:
            return ZERO
        low, high = (binary(value + sign * NEAR * size) / self.unit for sign in (-1, 1))
        found = simplest_between(low, high)
        return found * self.unit if found.p * found.q <= SIMPLE else None

    def _below(self, value: float, slack: float) -> fmpq:
        exact = binary(max(value, 0) * (1 - slack)) / self.unit
        return round_down(exact, DIGITS - 1 - magnitude(exact)) * self.unit

    def proved(self, face: Sdp, best: float) -> DecayClaim | None:
        """`best` is the largest leading coefficient."""
        if simple := self._simple(best, best):
            exact = reduced(_pinned(face, {self.leading: simple}))
            if exact is not None and (claim := self._with_others(exact, best)):
                return claim
        for slack in SLACKS:
            if claim := self._with_others(
                _pinned(face, {self.leading: self._below(best, slack)}), best
            ):
                return claim
        return None

    def _with_others(self, sdp: Sdp, leading: float) -> DecayClaim | None:
        others = [
            j for j in (*self.program.weights[:-1], *self.program.early) if j in sdp.nonnegative
        ]
        if not others:
            return self._proved(sdp)
        if (x := self.optimum(sdp, others)) is None:
            return None
        size = max(leading, *(x[j] for j in others))
        simple = {j: found for j in others if (found := self._simple(x[j], size)) is not None}
        if len(simple) == len(others) and (claim := self._proved(reduced(_pinned(sdp, simple)))):
            return claim
        for slack in SLACKS:
            values = {j: self._below(x[j], slack) if x[j] > NEAR * size else ZERO for j in others}
            if claim := self._proved(_pinned(sdp, values)):
                return claim
        return None
