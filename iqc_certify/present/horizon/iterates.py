"""Which vectors of a method's transcript are its states."""

from collections.abc import Sequence

from iqc_certify.core.forms import Form
from iqc_certify.core.horizon.method import Horizon, _State, _Writer
from iqc_certify.core.horizon.quantity import Quantity


class Iterates(_Writer):
    """Writes the transcript again, and keeps `states[k]`: the vector of each state at step k.

    They go up to N, or N + 1 if the measure looks ahead.
    """

    def __init__(self, horizon: Horizon) -> None:
        super().__init__(horizon)
        self.states: dict[int, Sequence[int]] = {}
        self.transcript()

    def _step(self, k: int, state: Sequence[int]) -> list[int]:
        following = super()._step(k, state)
        self.states |= {k: state, k + 1: following}
        return following

    def _form(self, quantity: Quantity, at: _State) -> Form:
        self.states.setdefault(0, at.now)  # with N = 0 there is no step
        return super()._form(quantity, at)
