"""Starts and scalar recursions in update equations.

    t[0] = 1
    t[k+1] = (1 + sqrt(1 + 4*t[k]^2))/2

These become the definitions t_0 and t_next. A step then reads t, t_next and t_prev as parameters.
"""

import re
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.methods.tracing import oracle_names

_START = re.compile(r"(\w+)\s*\[\s*(0|-\s*\d{1,3})\s*\]")
_INDEXED = re.compile(r"\b(\w+)\s*\[([^\]]*)\]")
_SUFFIXES = {"k": "", "k+1": "_next", "k-1": "_prev", "0": "_0"}


class Written(NamedTuple):
    """One equation, as text."""

    place: str
    left: str
    right: str

    @property
    def name(self) -> str:
        return self.left.partition("[")[0].strip()

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[^\W\d]\w*", self.right))


def state_name(name: str, offset: int) -> str:
    """Of the state that holds name[k + offset]: x, x_prev, x_prev2, ..."""
    if offset < -1:
        return f"{name}_prev{-offset}"
    return f"{name}_prev" if offset else name


def _state(start: re.Match[str]) -> str:
    return state_name(start[1], int(start[2].replace(" ", "")))


def without_sequences(
    equations: list[Written],
) -> tuple[list[Written], dict[str, str], dict[str, str]]:
    """The equations that remain, the definitions, and the starts of the states."""
    starts = [one for one in equations if _START.fullmatch(one.left)]
    if not starts:
        return equations, {}, {}
    steps = [one for one in equations if one not in starts]
    started = {one.name for one in starts}
    vectors = {"x0", *(one.name for one in steps if "+" in one.left and one.name not in started)}
    for _ in equations:  # whatever depends on a vector is one
        vectors |= {e.name for e in equations if e.words & vectors or oracle_names([*e.words])}
    scalars = started - vectors
    for _ in equations:  # with the lines that they need
        needed = set().union(*(one.words for one in equations if one.name in scalars))
        scalars |= needed & {one.name for one in steps}

    def plain(text: str, place: str) -> str:
        def renamed(found: re.Match[str]) -> str:
            suffix = _SUFFIXES.get(found[2].replace(" ", ""))
            if found[1] in scalars and suffix is None:
                raise InputError(f"{place}: the index of a sequence is 0, k-1, k or k+1")
            return f"{found[1]}{suffix}" if found[1] in scalars else found[0]

        return _INDEXED.sub(renamed, text)

    remaining, definitions, vector_starts = [], dict[str, str](), dict[str, str]()
    for place, left, right in equations:
        start, name, text = _START.fullmatch(left), plain(left, place), plain(right, place)
        key = _state(start) if start else None
        if name in definitions or key in vector_starts:
            raise InputError(f"{place}: {left} is defined twice")
        if Written(place, left, right).name in scalars:
            if name in ("k", "N", "R"):
                raise InputError(
                    f"{place}: k, N and R stand for the step, their number and the radius"
                )
            definitions[name] = text.strip()
        elif key is not None:
            vector_starts[key] = _START.sub(lambda at: f"{_state(at)}_0", text)
        else:
            remaining.append(Written(place, left, text))
    for name in started & scalars:
        if f"{name}_next" not in definitions:
            raise InputError(f"{name}[0] is given, but no line defines {name}[k+1]")
    return remaining, definitions, vector_starts
