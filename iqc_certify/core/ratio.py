"""The arithmetic that every ratio of polynomials shares."""

from collections.abc import Callable
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import Scalar, Symbolic, rational
from iqc_certify.core.symbolic_matrix import MATRICES, SymbolicMatrix, lifted


def binary_operator(method: Callable[[Any, Scalar], Any]) -> Callable[..., Any]:
    """An operator whose other operand may be any exact or floating-point number."""

    def operation(self: "Ratio", other: Any) -> Any:
        try:
            other = rational(other)
        except InputError:
            return NotImplemented
        return method(self, other)

    return operation


class Ratio(Symbolic):
    """A subclass has `_sum`, `_product`, `_reciprocal` and negation, and decides comparisons."""

    matrix = SymbolicMatrix
    __array_priority__ = 1

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, MATRICES):
            return lifted(other) * self  # type: ignore[arg-type]
        return self._times(other)

    _times = binary_operator(lambda a, b: a._product(b))
    __rmul__ = __mul__
    __add__ = __radd__ = binary_operator(lambda a, b: a._sum(b))
    __sub__ = binary_operator(lambda a, b: a + -b)
    __rsub__ = binary_operator(lambda a, b: -a + b)
    __truediv__ = binary_operator(lambda a, b: a * (1 / b))
    __rtruediv__ = binary_operator(lambda a, b: a._reciprocal() * b)

    def __pos__(self) -> "Ratio":
        return self
