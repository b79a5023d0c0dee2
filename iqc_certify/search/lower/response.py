"""A method's frequency response in floats, accurate near z = 1 and at any scale of m and L."""

from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from iqc_certify.core.exact import identity, magnitude, rational
from iqc_certify.core.system import Dynamics
from iqc_certify.sdp.pencil import as_array

Numbers = NDArray[Any]


class FrequencyResponse:
    """G(z) = C (zI - A)^-1 B + D, for oracle values in units of `unit`: about 1/(step size).

    It covers the calls at these `places`; the others return zero.
    """

    def __init__(self, system: Dynamics, places: list[int]) -> None:
        self._places, self._calls = places, len(system.calls)
        (mode,), ones = system.modes, identity(len(system.states))
        # With the fixed point as a basis vector, floats keep the pole at z = 1 exactly.
        rest = [line[0] for line in system.fixed_point.tolist()]
        basis, replaced = fmpq_mat(ones), max(range(len(rest)), key=lambda i: abs(rest[i]))
        for i, entry in enumerate(rest):
            basis[i, replaced] = entry
        inverse = basis.inv()
        B, C = inverse * mode.B, system.C * basis
        reach = max(map(abs, C.entries()))
        self.unit = fmpq(10) ** -magnitude(reach * max(map(abs, B.entries())))
        self._A = as_array(inverse * (mode.A - ones) * basis)
        self._B, self._C = as_array(B * (self.unit * reach))[:, places], as_array(C / reach)[places]
        self._D = as_array(system.D * self.unit)[places][:, places]

    def __call__(self, logs: Numbers) -> Numbers:
        """One matrix for each z = e^log."""
        shifted = np.expm1(logs)[:, None, None] * np.eye(len(self._A)) - self._A
        return self._C @ np.linalg.solve(shifted, self._B) + self._D

    def exact(self, values: Numbers) -> tuple[fmpq, ...]:
        """Values of the oracles or of the functions, for every call and in the problem's units."""
        known = {call: f"{value:.15g}" for call, value in zip(self._places, values, strict=True)}
        return tuple(rational(known.get(call, 0)) * self.unit for call in range(self._calls))

    def exact_rows(self, values: Numbers) -> fmpq_mat:
        return fmpq_mat([self.exact(values.real), self.exact(values.imag)]).transpose()
