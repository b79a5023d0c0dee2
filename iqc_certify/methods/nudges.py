"""Arithmetic that moves each rounded input a little, to show what hangs on the rounding.

A value counts as rounded if we computed it as an irrational number, or if it was given with as many
digits as a float prints with. What is typed in fewer digits, as a fraction or as a sum is exact.
"""

import struct
import zlib
from typing import Any

from flint import fmpq

from iqc_certify.core.exact import ROUNDED_DIGITS, round_significant
from iqc_certify.methods.expressions import Arithmetic
from iqc_certify.methods.mat_reader import TYPED_SINGLE_DIGITS

# The least relative nudge of each kind of value: several times its rounding error.
IRRATIONAL = fmpq(1, 10**21)
DOUBLE = fmpq(1, 10**14)  # a spreadsheet keeps only 15 digits
SINGLE = fmpq(5, 10**7)
TYPED_DIGITS = 11  # a decimal with no more significant digits is one that somebody typed
DOUBLE_DIGITS = 21  # numpy.savetxt writes 19; a longer decimal is one of our 24 digits
PATTERNS = 3  # in the first all values grow or shrink together; the others mix the signs
_PRIME = 10007  # as a denominator it keeps a nudged value from being a decimal, and nudged again


def relative_nudge(value: fmpq, is_single: bool = False) -> fmpq:
    """Zero for an exact input. `is_single` says that it was given as a float32."""

    def has_at_most(digits: int) -> bool:
        return round_significant(value, digits) == value

    if is_single:
        return fmpq(0) if has_at_most(TYPED_SINGLE_DIGITS) or value.q == 1 else SINGLE
    is_count = value.q == 1 and abs(value) <= 2**53
    if is_count or has_at_most(TYPED_DIGITS) or not has_at_most(ROUNDED_DIGITS):
        return fmpq(0)
    if not has_at_most(DOUBLE_DIGITS):
        return IRRATIONAL
    if abs(value) < 10**38 and struct.unpack("f", struct.pack("f", value)) == (float(value),):
        return SINGLE  # widened to a double on its way here
    return DOUBLE


class Nudged(Arithmetic):
    """Equal values, and opposite ones, move alike: so m = L stays true, and a matrix symmetric."""

    repair_slack = 100  # its own nudges must be repaired too

    def __init__(self, pattern: int, sign: int) -> None:
        super().__init__()
        self.pattern, self.sign = pattern, sign
        self.largest = fmpq(0)  # a bound on the relative nudges so far

    def number(self, value: Any, name: str) -> fmpq:
        exact = super().number(value, name)
        return self._nudged(exact, relative_nudge(exact, is_float32(value)))

    def entries(self, values: list[fmpq]) -> list[fmpq]:
        """Beside rounded entries a short one is in doubt too: cos(1e-4) prints as 0.999999995."""
        least = self.largest / 2
        return [
            self._nudged(v, least) if v.q > 1 and round_significant(v, TYPED_DIGITS) == v else v
            for v in values
        ]

    def irrational(self, approximation: fmpq) -> fmpq:
        return self._nudged(approximation, IRRATIONAL)

    def _nudged(self, value: fmpq, least: fmpq) -> fmpq:
        if not least:
            return value
        self.largest = max(self.largest, 2 * least)
        draw = zlib.crc32(f"{self.pattern} {abs(value)}".encode()) ** 2 // 2**16  # not linear
        coin, share = divmod(draw, _PRIME - 1)
        sign = -self.sign if self.pattern and coin % 2 else self.sign
        return value * (1 + sign * least * (1 + fmpq(1 + share, _PRIME)))


def is_float32(value: Any) -> bool:
    return getattr(value, "dtype", None) == "float32"


def nudged_pairs() -> list[tuple[Nudged, Nudged]]:
    """Each pattern, in both directions."""
    return [(Nudged(pattern, 1), Nudged(pattern, -1)) for pattern in range(PATTERNS)]
