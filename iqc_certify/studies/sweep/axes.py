"""Lists and ranges of values, and the axes of the grid that they span."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.exact import rational, round_significant
from iqc_certify.methods.expressions import Scope, names_in

MAX_POINTS = 10**6
LOG_DIGITS = 13  # kept of a geometric step, so that a float in the output is the value certified


class InputValues(NamedTuple):
    items: list[Any]  # exact numbers, expressions or words
    is_range: bool = False  # evenly spaced, on some scale


class Axis(NamedTuple):
    """Inputs that change together. In a step, None leaves that input at its default."""

    names: tuple[str, ...]
    steps: list[tuple[Any, ...]]
    is_range: bool = False

    def without(self, dropped: Collection[str]) -> "Axis":
        kept = [i for i, name in enumerate(self.names) if name not in dropped]
        if len(kept) == len(self.names):
            return self
        steps = dict.fromkeys(tuple(step[i] for i in kept) for step in self.steps)
        return Axis(tuple(self.names[i] for i in kept), list(steps), self.is_range)


def check_size(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"a sweep is limited to {MAX_POINTS:,} points")


def read_values(name: str, given: Any, whole: bool = False, is_word: bool = False) -> InputValues:
    """One value, a sequence, or text such as `1,2,5` or `5:500:400:log`.

    With `whole`, a range is rounded to distinct whole numbers, and `1:50` stands for all of them.
    """
    if isinstance(given, Mapping):
        raise InputError(f"{name} must be a number, a list or a range, not {excerpt(given)}")
    single = isinstance(given, str | bytes) or getattr(given, "shape", None) == ()
    many = isinstance(given, Iterable) and not single
    entries = list(islice(given, MAX_POINTS + 1)) if many else [given]
    check_size(len(entries))
    parts: list[Any] = []
    for entry in entries:
        parts += _split(entry, is_word) if isinstance(entry, str) else [entry]
    if not parts:
        raise InputError(f"{name} has an empty list of values")
    items: list[Any] = []
    for part in parts:
        if is_word:
            items.append(part if isinstance(part, bool) else str(part))
        elif isinstance(part, str) and ":" in part:
            items += _range(name, part, whole)
            check_size(len(items))
        else:
            items.append(_item(name, part))
    return InputValues(items, len(parts) == 1 < len(items) and not whole)


def _split(text: str, is_word: bool) -> list[str]:
    """The parts between commas, except those in a call `min(m, 1)`, or in a measure's `<a, b>`."""
    opening, closing = ("(<", ")>") if is_word else ("(", ")")
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    parts, depth = [""], 0
    for character in text:
        depth += (character in opening) - (character in closing)
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _item(name: str, value: Any) -> Any:
    """An exact number if it depends on no other input, and otherwise its text."""
    if not isinstance(value, str):
        return rational(int(value) if name == "replacement" and value in (0, 1) else value, name)
    if re.fullmatch(r"0\d+", value):
        raise InputError(
            f"in {name}, commas separate values, so {value!r} stands alone: write 1000 or 0.05"
        )
    try:
        names = names_in(value)
    except InputError as error:
        raise InputError(f"in {name}: {error}") from None
    finite = not {other.lower() for other in names} & {"nan", "inf", "infinity"}
    return value if names and finite else Scope({}).evaluate(value, name)


def _range(name: str, text: str, whole: bool) -> list[Any]:
    parts = [part.strip() for part in text.split(":")]
    if whole and len(parts) == 2 and all(parts):
        return _every_whole_number(name, text, *(_item(name, part) for part in parts))
    spacing = parts.pop().lower() if len(parts) == 4 else "lin"
    usage = f"in {name} = {excerpt(text)}: a range is FROM:TO:COUNT, or FROM:TO:COUNT:log"
    if len(parts) != 3 or not all(parts) or spacing not in ("log", "lin", "linear"):
        raise InputError(usage)
    first, last, count = (_item(name, part) for part in parts)
    if isinstance(count, str) or count.q != 1 or count < 1 + (first != last):
        raise InputError(f"{usage}, where COUNT is a whole number of points, 2 or more")
    check_size(count)
    if count == 1:
        return [first]
    steps, geometric = int(count) - 1, spacing == "log"
    numbers = [end for end in (first, last) if not isinstance(end, str)]
    if geometric and (0 in numbers or math.prod(numbers) < 0 < len(numbers) - 1):
        raise InputError(f"in {name} = {excerpt(text)}: a log range cannot reach or cross zero")
    if len(numbers) < 2:
        form = "({0})*(({1})/({0}))^({2})" if geometric else "({0}) + (({1}) - ({0}))*{2}"
        return [first, *(form.format(first, last, fmpq(i, steps)) for i in range(1, steps)), last]
    if geometric:
        between = _geometric(first, last, steps)
    else:
        between = [first + (last - first) * fmpq(i, steps) for i in range(1, steps)]
    items = [first, *between, last]
    if whole:
        return list(dict.fromkeys(fmpq((item + fmpq(1, 2)).floor()) for item in items))
    return items


def _every_whole_number(name: str, text: str, first: Any, last: Any) -> list[fmpq]:
    if any(isinstance(end, str) or end.q != 1 for end in (first, last)):
        raise InputError(f"in {name} = {excerpt(text)}: FROM:TO takes two whole numbers")
    check_size(abs(last - first) + 1)
    step = 1 if first <= last else -1
    return [fmpq(count) for count in range(int(first), int(last) + step, step)]


def _geometric(first: fmpq, last: fmpq, steps: int) -> list[fmpq]:
    ratio = Scope({"ratio": last / first}).evaluate(f"exp(log(ratio)/{steps})")
    value, between = first, []
    for _ in range(1, steps):
        value = round_significant(value * ratio, 2 * LOG_DIGITS)
        between.append(round_significant(value, LOG_DIGITS))
    return between


def axes_of(
    values: Mapping[str, InputValues],
    cases: Sequence[Mapping[str, InputValues]],
    paired: Sequence[Sequence[str]],
) -> list[Axis]:
    """An axis for the cases of a problem file, for each paired group, and for each other input."""
    in_cases = tuple(dict.fromkeys(name for case in cases for name in case))
    axes = [_case_axis(in_cases, cases, values)] if in_cases else []
    free = {name: entry for name, entry in values.items() if name not in in_cases}
    if missing := [name for group in paired for name in group if name not in free]:
        raise unknown_name("input to pair", missing[0], free)
    for name in list(free):
        if name in free:
            group = next((group for group in paired if name in group), [name])
            axes.append(_paired_axis({other: free.pop(other) for other in group}))
    return axes


def _case_axis(
    names: tuple[str, ...],
    cases: Sequence[Mapping[str, InputValues]],
    values: Mapping[str, InputValues],
) -> Axis:
    steps: list[tuple[Any, ...]] = []
    for case in cases:
        lists = [
            (case.get(name) or values.get(name) or InputValues([None])).items for name in names
        ]
        check_size(len(steps) + math.prod(map(len, lists)))
        steps += product(*lists)
    return Axis(names, list(dict.fromkeys(steps)))


def _paired_axis(group: Mapping[str, InputValues]) -> Axis:
    if len({len(entry.items) for entry in group.values()}) > 1:
        counts = ", ".join(f"{name} has {len(entry.items)}" for name, entry in group.items())
        raise InputError(f"paired inputs need equally many values, but {counts}")
    steps = list(zip(*(entry.items for entry in group.values()), strict=True))
    return Axis(tuple(group), steps, all(entry.is_range for entry in group.values()))
