"""The changes that may lie between a method as written and the system that is analysed.

A search proposes them, since an LMI is degenerate or weak without them. Each is applied here, and
only if its condition holds exactly. Apart from a `Repair`, the runs of the two systems then agree
from the second step on, so they have the same rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ZERO, beside, identity, row, shape, stack, submatrix
from iqc_certify.core.jumps import JumpSystem
from iqc_certify.core.records import Record
from iqc_certify.core.system import Dynamics, System
from iqc_certify.core.text import significant

LARGEST_REPAIR = fmpq(1, 10**5)  # of a row; well above the rounding error of single precision


class Setting(NamedTuple):
    """What a rewrite must know besides the system."""

    assumptions: Mapping[str, Assumption]
    measure: str
    has_errors: bool  # whether each call has an error of its own
    floor_sees_states: bool  # whether a floor would depend on the choice of the states


class Rewrite(Record):
    def is_allowed(self, system: System, setting: Setting) -> bool:
        raise NotImplementedError

    def rewritten(self, system: System) -> System:
        raise NotImplementedError

    def applied(self, system: Dynamics, setting: Setting) -> Dynamics:
        if not (isinstance(system, System) and self.is_allowed(system, setting)):
            raise InputError(f"the rewrite {self.kind} does not hold for this method")
        return self.rewritten(system)

    def describe(self, system: Dynamics) -> str:
        """What is done to this system."""
        raise NotImplementedError


@dataclass(frozen=True)
class Sharing(Rewrite):
    """Call `again` is dropped, because call `first` asks the same oracle at the same point."""

    first: int
    again: int

    def _is_repeatable(self, system: System, setting: Setting) -> bool:
        """Whether the two calls would return the same value at the same point."""
        pair = (self.first, self.again)
        if self.first == self.again or not all(0 <= call < len(system.calls) for call in pair):
            return False
        oracle = system.calls[self.first]
        explicit = all(system.D[call, call] == 0 for call in pair)
        exact = not (setting.has_errors or setting.assumptions[oracle].is_random)
        return oracle == system.calls[self.again] and explicit and exact

    def _parts(self, system: System) -> tuple[fmpq_mat, fmpq_mat, fmpq_mat, tuple[str, ...]]:
        """Rows that pick the call `first`, the call `again` and all the others; and those."""
        unit = identity(len(system.calls))
        others = [i for i in range(len(system.calls)) if i != self.again]
        keep = submatrix(unit, others, range(len(system.calls)))
        calls = tuple(system.calls[i] for i in others)
        return row(unit, self.first), row(unit, self.again), keep, calls


@dataclass(frozen=True)
class SharedCall(Sharing, kind="shared-call"):
    """Both calls are in one step."""

    def is_allowed(self, system: System, setting: Setting) -> bool:
        if not (self.first < self.again and self._is_repeatable(system, setting)):
            return False
        points = beside(system.C, system.D)
        return row(points, self.first) == row(points, self.again)

    def rewritten(self, system: System) -> System:
        first, again, keep, calls = self._parts(system)
        values = keep.transpose() + again.transpose() * first * keep.transpose()
        B, C, D = system.B * values, keep * system.C, keep * system.D * values
        return System(system.A, B, C, D, system.states, calls)

    def describe(self, system: Dynamics) -> str:
        (y, u), (_, repeated) = (system.call_names()[i] for i in (self.first, self.again))
        return f"{repeated} = {u}, as {system.calls[self.first]} has one value at {y}"


@dataclass(frozen=True)
class CarriedCall(Sharing, kind="carried-call"):
    """Call `again` repeats call `first` of the step before, whose value becomes a last state."""

    state: str

    def is_allowed(self, system: System, setting: Setting) -> bool:
        if not self._is_repeatable(system, setting) or any(row(system.D, self.again)):
            return False
        # The output is the point of call 0. Only the same point a step later may take its place.
        if setting.measure == "output" and self.again == 0 and self.first != 1:
            return False
        next_point = row(system.C, self.again) * beside(system.A, system.B)
        return row(beside(system.C, system.D), self.first) == next_point

    def rewritten(self, system: System) -> System:
        first, again, keep, calls = self._parts(system)
        size = len(system.states) + 1
        return System(
            stack(beside(system.A, system.B * again.transpose()), fmpq_mat(1, size)),
            stack(system.B, first) * keep.transpose(),
            keep * beside(system.C, system.D * again.transpose()),
            keep * system.D * keep.transpose(),
            (*system.states, self.state),
            calls,
        )

    def describe(self, system: Dynamics) -> str:
        (y, u), (_, repeated) = (system.call_names()[i] for i in (self.first, self.again))
        oracle = system.calls[self.first]
        return f"next {repeated} = {u}, as {oracle} has one value at {y}; it is kept as a state"


@dataclass(frozen=True)
class FewerStates(Rewrite, kind="fewer-states"):
    """The state becomes `keep` times the old one, and `expand` is a right inverse of `keep`.

    What is lost must be either never read, or zero after one step.
    """

    keep: fmpq_mat
    expand: fmpq_mat
    states: tuple[str, ...]

    def is_allowed(self, system: System, setting: Setting) -> bool:
        old, new = len(system.states), len(self.states)
        if setting.floor_sees_states or not 0 < new < old:
            return False
        if (shape(self.keep), shape(self.expand)) != ((new, old), (old, new)):
            return False
        kept = self.expand * self.keep
        read, written = stack(system.A, system.C), beside(system.A, system.B)
        is_inverse = self.keep * self.expand == identity(new)
        return is_inverse and (read * kept == read or kept * written == written)

    def rewritten(self, system: System) -> System:
        A, B, C = self.keep * system.A * self.expand, self.keep * system.B, system.C * self.expand
        return replace(system, A=A, B=B, C=C, states=self.states)

    def describe(self, system: Dynamics) -> str:
        return "states that nothing reads, or that others determine, are removed"


@dataclass(frozen=True)
class ExtraCall(Rewrite, kind="extra-call"):
    """A smooth function is also called at the point of call `at`, and the result is not used."""

    oracle: str
    at: int

    def is_allowed(self, system: System, setting: Setting) -> bool:
        if setting.has_errors or self.oracle not in system.calls:
            return False
        return setting.assumptions[self.oracle].is_smooth and 0 <= self.at < len(system.calls)

    def rewritten(self, system: System) -> System:
        C, D = (stack(M, row(M, self.at)) for M in (system.C, system.D))
        B, D = (beside(M, fmpq_mat(M.nrows(), 1)) for M in (system.B, D))
        return System(system.A, B, C, D, system.states, (*system.calls, self.oracle))

    def describe(self, system: Dynamics) -> str:
        return f"{self.oracle} is also called at {system.call_names()[self.at][0]}, to no effect"


@dataclass(frozen=True)
class Repair(Rewrite, kind="repair"):
    """Rounded entries, with which the solution is no fixed point, are replaced by nearby ones.

    This one is not an equivalence. The claim is about `system`, and says how far that is.
    """

    system: Dynamics

    def applied(self, system: Dynamics, setting: Setting) -> Dynamics:
        if self.size(system) > LARGEST_REPAIR:
            raise InputError("a repair may move an entry only by a rounding error")
        return self.system

    def size(self, system: Dynamics) -> fmpq:
        """The largest change of an entry, relative to the sum of the sizes in its row."""
        before, after = _rows(system), _rows(self.system)
        names = (system.states, system.calls, system.ridge)
        same_names = names == (self.system.states, self.system.calls, self.system.ridge)
        if type(system) is not type(self.system) or not same_names or len(before) != len(after):
            raise InputError("a repair may change only the entries of a system")
        largest = ZERO
        for old, new in zip(before, after, strict=True):
            if any(a == 0 != b for a, b in zip(old, new, strict=True)):
                raise InputError("a repair may not move an entry that is zero")
            if old != new:
                change = max(abs(a - b) for a, b in zip(old, new, strict=True))
                largest = max(largest, change / sum(map(abs, old)))
        return largest

    def describe(self, system: Dynamics) -> str:
        size = significant(self.size(system), upper=True, digits=2)
        return (
            f"rounded entries are moved by up to {size} of their row; the claim is about the "
            "method so mended"
        )


def _rows(system: Dynamics) -> list[list[fmpq]]:
    """The coefficients of each equation, and the probabilities."""
    if isinstance(system, System):
        return [*beside(system.C, system.D).tolist(), *beside(system.A, system.B).tolist()]
    if not isinstance(system, JumpSystem):
        raise InputError("a table method is not repaired")
    updates = stack(*map(beside, system.A, system.B)).tolist()
    return [*beside(system.C, system.D).tolist(), *updates, list(system.probabilities)]
