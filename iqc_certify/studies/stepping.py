"""A deterministic method's matrices, run on arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from iqc_certify.core.system import Dynamics
from iqc_certify.sdp.pencil import as_array
from iqc_certify.sdp.solvers import Array


class Stepper(NamedTuple):
    A: Array
    B: Array
    C: Array
    D: Array

    @classmethod
    def of(cls, system: Dynamics) -> "Stepper":
        (mode,) = system.modes
        return cls(*map(as_array, (mode.A, mode.B, system.C, system.D)))

    def step(self, states: Any, oracle: Callable[[int, Array, float], Any]) -> Array:
        """The next states, which lie along the first axis.

        `oracle(call, v, size)` returns the u of that call at the point v - size u. The size is
        that of a proximal step, or zero.
        """
        shape, (A, B, C, D) = np.shape(states[0]), self
        flat = np.reshape(states, (len(A), -1))
        received = np.zeros((len(D), flat.shape[1]))
        for call, v in enumerate(C @ flat):
            point = v + D[call] @ received if call else v
            received[call] = np.ravel(oracle(call, point.reshape(shape), -D[call, call]))
        return (A @ flat + B @ received).reshape(len(A), *shape)
