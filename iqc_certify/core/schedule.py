"""A method whose steps repeat with a period."""

from dataclasses import dataclass
from functools import cached_property

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import maker, selector, stack
from iqc_certify.core.records import Record
from iqc_certify.core.system import MAX_CALLS, System


@dataclass(frozen=True)
class Schedule(Record, kind="schedule"):
    """The `steps` are taken in turn, for ever."""

    steps: tuple[System, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.steps) <= MAX_CALLS:
            raise InputError(f"a period is limited to {MAX_CALLS} steps, and needs one")
        if not all(isinstance(step, System) for step in self.steps):
            raise InputError("a schedule needs a deterministic algorithm")
        if sum(len(step.calls) for step in self.steps) > MAX_CALLS:
            raise InputError(f"a period is limited to {MAX_CALLS} oracle calls")
        if len({step.states for step in self.steps}) > 1:
            raise InputError("the steps of a period must have the same states")

    def starting_at(self, step: int) -> "Schedule":
        return Schedule(self.steps[step:] + self.steps[:step])

    @cached_property
    def composed(self) -> System:
        """One period as one long step."""
        states, make = self.steps[0].states, maker(self.steps[0].A)
        calls = tuple(call for step in self.steps for call in step.calls)
        # Every signal is a combination of the first state and of the period's oracle values.
        size = len(states) + len(calls)
        first = selector(make, size, 0, len(states))
        values = selector(make, size, len(states), len(calls))
        state, points, start = first, [], len(states)
        for step in self.steps:
            u = selector(make, size, start, len(step.calls))
            points.append(step.C * state + step.D * u)
            state = step.A * state + step.B * u
            start += len(step.calls)
        A, B = state * first.transpose(), state * values.transpose()
        C, D = stack(*points) * first.transpose(), stack(*points) * values.transpose()
        return System(A, B, C, D, states, calls)

    def describe(self) -> list[str]:
        lines = []
        for number, step in enumerate(self.steps, start=1):
            lines.append(f"step {number} of each period of {len(self.steps)}:")
            lines += [f"    {line}" for line in step.describe()]
        return lines
