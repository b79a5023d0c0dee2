"""What is known of a worst case beforehand. It is for comparison, and no proof uses it."""

from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

import iqc_certify as iqc

Number: TypeAlias = float | Fraction


class Theory(NamedTuple):
    relation: Literal["=", "<=", ">="]  # of the worst case to the value
    value: float


Answer: TypeAlias = tuple[iqc.BoundResult, Theory | None]


def exactly(value: Number) -> Theory:
    return Theory("=", float(value))


def at_most(value: Number) -> Theory:
    return Theory("<=", float(value))


def at_least(value: Number) -> Theory:
    return Theory(">=", float(value))
