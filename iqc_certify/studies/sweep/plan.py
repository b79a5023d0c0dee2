"""What a sweep will do: a grid of points for each algorithm, and the columns of the output."""

import hashlib
import math
import random
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.lmi.families import build
from iqc_certify.core.statements import rate_statement
from iqc_certify.present.columns import IN_SWEEPS
from iqc_certify.sdp.solvers import find_solver
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import OPTIONS
from iqc_certify.spec.posing import Posed
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.sweep.axes import (
    WORD_OPTIONS,
    Axis,
    InputValues,
    axes_of,
    check_size,
    read_values,
)

OUTCOMES = (*(column.name for column in IN_SWEEPS if not column.needs_period), "certificate")
PERIODIC_OUTCOMES = tuple(column.name for column in IN_SWEEPS if column.needs_period)
COUNTS = ("n", "batch", "epoch")  # of a method that samples a finite sum
MAX_TRIED = 300  # if this many scattered points are all invalid, the input is at fault
SAMPLES = 12  # valid points that are posed, at most, to learn which inputs a target uses


def column_of(name: str) -> str:
    """An input's column. A parameter that is named like a result gets a prefix."""
    taken = name in (*OUTCOMES, *PERIODIC_OUTCOMES, "algorithm", "parameters", "point", "checksum")
    return f"input_{name}" if taken and name not in OPTIONS else name


def setup_at(setup: Spec, inputs: Mapping[str, Any]) -> Spec:
    options = {name: value for name, value in inputs.items() if name in OPTIONS}
    values = {name: value for name, value in inputs.items() if name not in OPTIONS}
    return setup.with_options(options).with_values(values)


@dataclass(frozen=True)
class TargetGrid:
    """One algorithm at every combination of the axes' steps; the last axis changes fastest."""

    label: str
    setup: Spec
    axes: tuple[Axis, ...]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.steps) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def rate_unit(self) -> str | None:
        """What the rate is about, unless that is one step."""
        problem = next(self.samples()).problem
        unit = rate_statement(problem).unit(problem)
        return None if unit is None else f"per {unit}"

    @property
    def title(self) -> str:
        return self.label if self.rate_unit is None else f"{self.label} ({self.rate_unit})"

    @property
    def names(self) -> list[str]:
        return [name for axis in self.axes for name in axis.names]

    def inputs(self, index: int) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for axis in reversed(self.axes):
            index, step = divmod(index, len(axis.steps))
            inputs.update(zip(axis.names, axis.steps[step], strict=True))
        return {name: value for name, value in inputs.items() if value is not None}

    def without(self, names: Collection[str]) -> "TargetGrid":
        values = {name: value for name, value in self.setup.values.items() if name not in names}
        axes = (axis.without(names) for axis in self.axes)
        setup = replace(self.setup, values=values)
        return TargetGrid(self.label, setup, tuple(axis for axis in axes if axis.names))

    def samples(self) -> Iterator[Posed]:
        """Valid points from all over the grid. If there is none, the input is refused."""
        scattered = random.Random(0).sample(range(self.size), min(self.size, MAX_TRIED))
        errors, tried = [], dict.fromkeys([0, self.size - 1, *scattered])
        for index in tried:
            try:
                yield _sample(setup_at(self.setup, self.inputs(index)))
            except InputError as error:
                errors.append(error)
        if len(errors) == len(tried):
            raise InputError(f"{self.label}: {errors[0]}")


def _sample(setup: Spec) -> Posed:
    posed = setup.pose()
    find_solver(posed.options.solver)
    build(posed.problem, *next(search_for(posed.problem, posed.options).choices()))
    return posed


@dataclass(frozen=True)
class SweepPlan:
    """Points are numbered through the grids in order."""

    grids: tuple[TargetGrid, ...]
    inputs: tuple[str, ...]  # the varied inputs, then the other parameters
    words: frozenset[str]  # the inputs that are not numbers

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(grid.size for grid in self.grids)]

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def varied(self) -> list[str]:
        return list(dict.fromkeys(name for grid in self.grids for name in grid.names))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        inputs = (column for column in map(column_of, self.inputs) if column not in OUTCOMES)
        # With a schedule, rho is the rate of a whole period.
        if any(grid.setup.algorithm.source.period > 1 for grid in self.grids):
            return "algorithm", *inputs, *OUTCOMES, *PERIODIC_OUTCOMES
        return "algorithm", *inputs, *OUTCOMES

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the grids and of the stated values. Each row has one of its own problem."""
        stated = []
        for grid in self.grids:
            tables = grid.setup.names().definitions, grid.setup.options
            stated.append([grid.label, grid.axes, *(sorted(table.items()) for table in tables)])
        return "t" + digest(stated, 10)

    def setup_of(self, number: int) -> Spec:
        """The question at one point."""
        index = bisect_right(self.starts, number) - 1
        grid = self.grids[index]
        return setup_at(grid.setup, grid.inputs(number - self.starts[index]))


def digest(data: Any, digits: int) -> str:
    return hashlib.sha256(repr(data).encode()).hexdigest()[:digits]


def make_plan(
    targets: Sequence[tuple[str, Spec]], given: Mapping[str, Any], paired: Sequence[Sequence[str]]
) -> SweepPlan:
    """`given` holds values and options, on top of each target's own.

    An input is left out for the algorithms that have no use for it, but one of them must use it.
    """
    in_pairs = [name for group in paired for name in group]
    if twice := [name for name in in_pairs if in_pairs.count(name) > 1]:
        raise InputError(f"{twice[0]} is paired twice")
    if malformed := [name for name in given if not name.isidentifier()]:
        raise InputError(f"{malformed[0]!r} is not a name for a parameter")
    grids, used, shown, words = [], dict.fromkeys(OPTIONS), list[str](), set(WORD_OPTIONS)
    for label, setup in targets:
        usual = _usual_names(setup, given)
        spelt = {usual[name]: value for name, value in given.items()}
        grid = _grid(label, setup, spelt, [[usual.get(k, k) for k in group] for group in paired])
        known: dict[str, Any] = {}
        offered = [name for name in (*spelt, *grid.names) if name not in OPTIONS]
        for posed in islice(grid.samples(), SAMPLES):
            known |= posed.scope.values
            shown += posed.parameters
            if "at_rho2" in grid.setup.options:
                shown.append("at_rho2")
            if all(name in known for name in offered):
                break
        used |= known | {name: None for name in given if usual[name] in known}
        words |= {name for name, value in known.items() if isinstance(value, str)}
        grids.append(grid.without([name for name in offered if name not in known]))
    if unused := [name for name in given if name not in used]:
        raise unknown_name("parameter", unused[0], [*used][len(OPTIONS) :] + list(OPTIONS))
    check_size(sum(grid.size for grid in grids))
    varied = [name for grid in grids for name in grid.names]
    return SweepPlan(tuple(grids), tuple(dict.fromkeys(varied + shown)), frozenset(words))


def _usual_names(setup: Spec, given: Mapping[str, Any]) -> dict[str, str]:
    """What each given name stands for, such as L for l."""
    texts = {k: v if isinstance(v, str) else 0 for k, v in given.items() if k not in OPTIONS}
    spellings = setup.with_values(texts).spellings
    return {name: spellings.get(name, name) for name in given}


def _grid(
    label: str, setup: Spec, given: Mapping[str, Any], paired: Sequence[Sequence[str]]
) -> TargetGrid:
    def read(table: Mapping[str, Any]) -> dict[str, InputValues]:
        counts = COUNTS if setup.algorithm.samples else ()
        return {name: read_values(name, value, name in counts) for name, value in table.items()}

    own = read(setup.values)
    cases = [read({k: v for k, v in case.items() if k not in given}) for case in setup.cases]
    axes = axes_of(own | read(given), cases, paired)
    fixed = {
        name: value
        for axis in axes
        if len(axis.steps) == 1
        for name, value in zip(axis.names, axis.steps[0], strict=True)
        if value is not None
    }
    # Pose is to accept the names that `given` adds, and those that only replaced values mention.
    replaced = (item for name in own.keys() & given.keys() for item in own[name].items)
    tolerated = (*given, *(item for item in replaced if isinstance(item, str)), *setup.overridden)
    base = setup_at(replace(setup, values={}, cases=(), overridden=tolerated), fixed)
    grid = TargetGrid(label, base, tuple(axis for axis in axes if len(axis.steps) > 1))
    check_size(grid.size)
    return grid
