"""A finite run, line by line: its vectors, the points of its oracles, and what is asked.

Vectors are numbered. Each is free, or a combination of earlier ones; vector 0 is zero. Scalars are
numbered too, and are all free. A form's signals and values are these numbers. A *realization*
gives each free vector and each scalar a value, in any dimension, so that every visit is a point of
a member of its oracle's class and every condition holds. The worst case is the supremum, over all
realizations, of the least of the `measures`.

A run with `draws` is random. Each draw is a few free vectors that have mean zero, given all the
vectors before the first of them. Every form then stands for its expectation, which is assumed to be
finite. What a class says of each outcome holds for the expectation too.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption, Point
from iqc_certify.core.exact import ONE, ZERO
from iqc_certify.core.forms import NOTHING, ORIGIN, Form, function_value, signal
from iqc_certify.core.records import Record
from iqc_certify.core.system import require_names
from iqc_certify.core.text import combination
from iqc_certify.core.text import number as number_text

MAX_VECTORS = 50_000
MAX_FREE = 6000  # vectors
MAX_MATRIX = 100  # rows of a matrix condition
WORST = 0  # the scalar that stands for the least of the measures
_WORD = re.compile(r"[^\W\d](?:[\w'()\[\]]|\*(?!\w))*")  # such as f'(y[3]) or x*
Terms: TypeAlias = tuple[tuple[int, fmpq], ...]  # vectors with their weights


class Line(NamedTuple):
    label: str
    terms: Terms | None  # None: the vector is free


class Visit(NamedTuple):
    """The oracle can return vector `u` at vector `y`, where the function is scalar `value`."""

    oracle: str
    y: int
    u: int
    value: int | None  # None: it is zero
    # "solution": the point that a class such as a sector refers to. "probe": only the value is
    # asked for, so the point may lie outside the domain and `u` is used nowhere else.
    role: str = "call"

    def point(self) -> Point:
        y, u = (signal(number) if number else ORIGIN for number in (self.y, self.u))
        return Point(y, u, NOTHING if self.value is None else function_value(self.value))


class Condition(NamedTuple):
    """form >= 0, or form = 0."""

    label: str
    form: Form
    is_equality: bool = False


class MatrixCondition(NamedTuple):
    """The symmetric part of the matrix is semidefinite."""

    label: str
    entries: tuple[tuple[Form, ...], ...]


class Call(NamedTuple):
    """A visit whose u is new, at y = (the `terms`) - step u."""

    visit: Visit
    terms: Terms
    step: fmpq


def vectors_in(form: Form) -> set[int]:
    return {number for _, i, j in form.gram for number in (i, j)}


def require_oracles(names: Collection[str]) -> None:
    require_names("oracle", tuple(names), MAX_FREE)
    if not all(name.isascii() and name.isidentifier() for name in names):
        raise InputError("the name of an oracle is a word such as f or g")


def _distinct(vectors: Sequence[str], scalars: Sequence[str]) -> list[str]:
    """Labels that cannot pass for one another, or for part of a formula."""
    found = {"0": None}
    for letter, labels in (("v", vectors), ("s", scalars)):
        for number, label in enumerate(labels):
            if letter == "s" or number:
                label = label if _WORD.fullmatch(label) else f"{letter}{number}"
                while label in found:
                    label += f"_{number}"
                found[label] = None
    return list(found)


class Finite(Record):
    """A question about a finite run."""

    @property
    def transcript(self) -> "Transcript":
        raise NotImplementedError

    @property
    def needs_minimum(self) -> bool:
        """Whether x* is assumed to be a minimizer, though the classes do not make it one."""
        return False

    @property
    def is_interpolable(self) -> bool:
        """Whether points that satisfy all the facts are a run on members of the classes."""
        run = self.transcript
        probed = (run.assumptions[visit.oracle] for visit in run.visits if visit.role == "probe")
        return self.has_members and not any(kind.minds_domain for kind in probed)

    @property
    def has_members(self) -> bool:
        """Likewise, if no probe lies outside a domain."""
        run = self.transcript
        has_theorem = all(kind.is_interpolable for kind in run.assumptions.values())
        for (oracle, *_), _, step in run.calls.values():  # a proximal step needs a single solution
            if 1 + step * (run.assumptions[oracle].curvature() or (ZERO,))[0] <= 0:
                return False
        return has_theorem and not run.draws

    def admits(self, sizes: Sequence[Sequence[fmpq]], is_member: Callable[..., bool]) -> bool:
        """Whether each part of each draw can be plus or minus its size, if the conditions allow.

        `is_member(oracle, kind)` says whether the example's oracle is in a class.
        """
        return True

    def describe(self) -> list[str]:
        """The run and all that is assumed, a line each."""
        raise NotImplementedError

    def measure_text(self) -> str:
        raise NotImplementedError

    def premises(self) -> list[tuple[str, str]]:
        """What a short summary says was assumed, with a label for each."""
        return []


@dataclass(frozen=True)
class Transcript(Finite, kind="run"):
    assumptions: dict[str, Assumption]  # by oracle
    vectors: tuple[Line, ...]
    scalars: tuple[str, ...]  # their labels
    visits: tuple[Visit, ...]
    conditions: tuple[Condition, ...]
    matrices: tuple[MatrixCondition, ...]
    measures: tuple[Form, ...]
    draws: tuple[tuple[int, ...], ...] = ()

    def __post_init__(self) -> None:
        require_oracles(self.assumptions)
        require_names("vector", tuple(line.label for line in self.vectors), MAX_VECTORS)
        require_names("scalar", self.scalars, MAX_VECTORS)
        labels = (*(one.label for one in self.conditions), *(one.label for one in self.matrices))
        require_names("condition", labels, MAX_VECTORS)
        if not (self.vectors and self.vectors[0].terms == () and self.scalars and self.measures):
            raise InputError("a run has the zero vector first, a scalar, and a measure")
        if len(self.free) > MAX_FREE:
            raise InputError(f"a run is limited to {MAX_FREE} oracle calls and free vectors")
        for number, line in enumerate(self.vectors):
            order = [0, *(earlier for earlier, _ in line.terms or ()), number]
            if number and any(a >= b for a, b in pairwise(order)):
                raise InputError(f"{line.label} must combine earlier vectors, in their order")
        for _, entries in self.matrices:
            if not 0 < len(entries) <= MAX_MATRIX or {*map(len, entries)} != {len(entries)}:
                raise InputError(f"a matrix condition is square, with at most {MAX_MATRIX} rows")
        for form in self.forms():
            is_ordered = all(block == 0 and i <= j for block, i, j in form.gram)
            if not (is_ordered and self._has(vectors_in(form), form.values)):
                raise InputError("an expression refers to something that the run does not have")
        self._validate_visits()
        drawn = [number for parts in self.draws for number in parts]
        if not all(self.draws) or drawn != sorted(set(drawn).intersection(self.inputs)):
            raise InputError("draws are free vectors that no call returns, in their order")
        names = _distinct([line.label for line in self.vectors], self.scalars)
        vectors = (
            Line(label, terms) for label, (_, terms) in zip(names, self.vectors, strict=False)
        )
        self._set(vectors=tuple(vectors), scalars=tuple(names[len(self.vectors) :]))

    def forms(self) -> Iterator[Form]:
        """All that it states."""
        yield from self.measures
        yield from (condition.form for condition in self.conditions)
        yield from (form for _, entries in self.matrices for line in entries for form in line)

    def _has(self, vectors: Iterable[int], scalars: Iterable[int]) -> bool:
        return all(0 <= number < len(self.vectors) for number in vectors) and all(
            WORST < number < len(self.scalars) for number in scalars
        )

    def _validate_visits(self) -> None:
        if any(kind.is_random for kind in self.assumptions.values()):
            raise InputError("a bound after N steps cannot use constraints with offsets")
        for oracle, y, u, value, role in self.visits:
            is_known = oracle in self.assumptions and role in ("call", "solution", "probe")
            if not (is_known and self._has((y, u), () if value is None else (value,))):
                raise InputError("a point of an oracle refers to something that the run lacks")
            kind = self.assumptions[oracle]
            if role == "probe" and not kind.is_function:
                raise InputError(f"{oracle} is an operator, so it has no value to probe")
            if role == "solution" and kind.stands_alone and u:
                raise InputError(
                    f"{oracle} is one term of a sum, so it need not vanish at the solution, and "
                    f"cannot be assumed to be {kind.describe()}"
                )
            if kind.is_zero_on_domain and role != "probe" and value is not None:
                raise InputError(f"{oracle} is an indicator, so its values are zero")
        if probed := [visit.u for visit in self.visits if visit.role == "probe"]:
            used = {number for form in self.forms() for number in vectors_in(form)}
            used.update(number for line in self.vectors for number, _ in line.terms or ())
            used.update(visit.y for visit in self.visits)
            used.update(visit.u for visit in self.visits if visit.role != "probe")
            if len(set(probed) & set(self.free) - used) < len(probed):
                raise InputError("the subgradient of a probe must be free, and used nowhere else")

    @property
    def transcript(self) -> "Transcript":
        return self

    @cached_property
    def free(self) -> list[int]:
        return [number for number, line in enumerate(self.vectors) if line.terms is None]

    @cached_property
    def calls(self) -> dict[int, Call]:
        """By the free vector that each returns. A solution's values are not called for."""
        found: dict[int, Call] = {}
        for visit in self.visits:
            if visit.role == "solution" or self.vectors[visit.u].terms is not None:
                continue
            terms = self.vectors[visit.y].terms
            if visit.y < visit.u:
                found.setdefault(visit.u, Call(visit, ((visit.y, ONE),), ZERO))
            elif terms and (step := -terms[-1][1]) > 0 and terms[-1][0] == visit.u:
                found.setdefault(visit.u, Call(visit, terms[:-1], step))
        return found

    @cached_property
    def inputs(self) -> list[int]:
        """The free vectors that no call returns."""
        return [number for number in self.free if number not in self.calls]

    @cached_property
    def call_with_value(self) -> dict[int, int]:
        """For a scalar that is a function's value: what a call at that point returns."""
        return {call.visit.value: u for u, call in self.calls.items() if call.visit.value}

    def form_text(self, form: Form) -> str:
        weights, names = list(form.values.values()), [self.scalars[i] for i in form.values]
        for (_, i, j), entry in form.gram.items():
            a, b = self.vectors[i].label, self.vectors[j].label
            weights.append(entry if i == j else 2 * entry)
            names.append(f"|{a}|^2" if i == j else f"<{a}, {b}>")
        text = combination(weights, names)
        if not form.constant or text == "0":
            return text if not form.constant else number_text(form.constant)
        return f"{number_text(form.constant)} + {text}".replace("+ -", "- ", 1)

    def measure_text(self) -> str:
        texts = list(map(self.form_text, self.measures))
        return texts[0] if len(texts) == 1 else f"min({', '.join(texts)})"

    def describe(self) -> list[str]:
        lines = [f"{name} is {kind.describe()}" for name, kind in self.assumptions.items()]
        labels = [line.label for line in self.vectors]
        lines.append(f"{', '.join(labels[number] for number in self.free)} are any vectors")
        for label, terms in self.vectors[1:]:
            if terms is not None:
                weights, names = [w for _, w in terms], [labels[number] for number, _ in terms]
                lines.append(f"{label} = {combination(weights, names)}")
        for oracle, y, u, value, role in self.visits:
            where = f"the solution {labels[y]}" if role == "solution" else labels[y]
            says = [] if role == "probe" else [f"can return {labels[u]}"]
            if self.assumptions[oracle].is_function:
                says.append(f"has the value {0 if value is None else self.scalars[value]}")
            lines.append(f"at {where}, {oracle} {' and '.join(says)}")
        for parts in self.draws:
            drawn = " and ".join(labels[number] for number in parts)
            lines.append(f"the mean of {drawn} is zero, given the past; so forms are expectations")
        for _, form, is_equality in self.conditions:
            lines.append(f"{self.form_text(form)} {'=' if is_equality else '>='} 0")
        for _, entries in self.matrices:
            rows = (", ".join(map(self.form_text, line)) for line in entries)
            lines.append(f"[{'; '.join(rows)}] is semidefinite")
        return lines
