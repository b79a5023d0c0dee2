"""The stand-ins that update equations are run on to find their matrices."""

import ast
import operator
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import Scalar, rational
from iqc_certify.methods.expressions import EXACT, MAX_BITS, Arithmetic, Scope, sqrt


def coefficient(value: Any) -> Scalar:
    """The exact number, or the symbolic one, that a factor stands for."""
    if isinstance(value, Parameter):
        return value.value
    return (
        value
        if hasattr(value, "free_symbols") and not value.is_number
        else rational(value, "a factor")
    )


def _arithmetic(function: Callable[[Any, Any], Any], swap: bool = False) -> Callable[..., Any]:
    def method(self: "Parameter", other: Any) -> Any:
        if isinstance(other, Signal):
            return NotImplemented
        operands = (self.value, coefficient(other))
        result = function(*(operands[::-1] if swap else operands))
        return result if isinstance(result, bool) else Parameter(result)

    return method


class Parameter:
    """An exact number that mixes with floats, as in `0.5 * alpha`, and stays exact."""

    __slots__ = ("value",)
    __array_priority__, _op_priority = 1, 99  # NumPy and SymPy defer to the methods below

    def __init__(self, value: fmpq) -> None:
        self.value = value

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, swap=True)
    __truediv__, __rtruediv__ = (
        _arithmetic(operator.truediv),
        _arithmetic(operator.truediv, swap=True),
    )
    __pow__, __rpow__ = _arithmetic(EXACT.power), _arithmetic(EXACT.power, swap=True)
    __lt__, __le__ = _arithmetic(operator.lt), _arithmetic(operator.le)
    __gt__, __ge__ = _arithmetic(operator.gt), _arithmetic(operator.ge)
    __eq__ = _arithmetic(operator.eq)

    def __neg__(self) -> "Parameter":
        return Parameter(-self.value)

    def __pos__(self) -> "Parameter":
        return self

    def __abs__(self) -> "Parameter":
        return Parameter(abs(self.value))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __index__(self) -> int:
        if self.value.q != 1:
            raise InputError(f"a whole number is needed, not {self.value}")
        return int(self.value.p)

    def sqrt(self) -> "Parameter":  # what numpy.sqrt calls
        return Parameter(sqrt(self.value))


class Signal:
    """A linear combination of the states and of the oracles' values."""

    __slots__ = ("weights",)
    _op_priority = 100  # makes SymPy numbers defer to the methods below

    def __init__(self, weights: dict[Hashable, Scalar]) -> None:
        self.weights = weights

    def __array_ufunc__(self, function: Any, _: str, *operands: Any, **options: Any) -> Any:
        """Arithmetic with NumPy scalars. Any other function of NumPy's is refused."""
        names = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv"}
        if function.__name__ not in names or options:
            self._refuse()
        left, right = operands
        if left is self:
            return getattr(self, f"__{names[function.__name__]}__")(right)
        return getattr(self, f"__r{names[function.__name__]}__")(left)

    def __add__(self, other: Any) -> "Signal":
        if not isinstance(other, Signal):
            if coefficient(other) != 0:
                raise InputError("adding a constant to a vector is not linear")
            return self
        weights = dict(self.weights)
        for key, weight in other.weights.items():
            weights[key] = weights[key] + weight if key in weights else weight
        return Signal(weights)

    def __mul__(self, factor: Any) -> "Signal":
        if isinstance(factor, Signal):
            self._refuse()
        scale = coefficient(factor)
        return Signal({key: scale * weight for key, weight in self.weights.items()})

    def __truediv__(self, divisor: Any) -> "Signal":
        return self._refuse() if isinstance(divisor, Signal) else self * (1 / coefficient(divisor))

    def __neg__(self) -> "Signal":
        return Signal({key: -weight for key, weight in self.weights.items()})

    def __pos__(self) -> "Signal":
        return self

    def __sub__(self, other: Any) -> "Signal":
        return self + -other

    def __rsub__(self, other: Any) -> "Signal":
        return -self + other

    def copy(self) -> "Signal":
        return self

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("this is not linear: vectors can only be added, and scaled by numbers")

    __radd__, __rmul__ = __add__, __mul__
    __rtruediv__ = __pow__ = __rpow__ = __matmul__ = __rmatmul__ = __abs__ = _refuse
    __bool__ = __float__ = __array__ = __getitem__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _refuse


class SignalScope(Scope):
    """Evaluates parsed text in which some names stand for signals."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        super().__init__({}, arithmetic)

    def checked(self, node: ast.expr) -> Any:
        """The value of a whole expression, or an `InputError`."""
        try:
            return self.node(node)
        except ZeroDivisionError:
            raise InputError("it divides by zero") from None
        except (TypeError, AttributeError):
            raise InputError("it is not valid arithmetic") from None

    def node(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(ast.Name(name), operands, []) if name in self.arithmetic.functions:
                return self.arithmetic.functions[name](*map(self._number, operands))
            case ast.BinOp(base, ast.Pow(), exponent):
                return self.arithmetic.power(self._number(base), self._number(exponent))
        value = super().node(node)
        weights = value.weights.values() if isinstance(value, Signal) else ()
        if any(isinstance(w, fmpq) and w.height_bits() > MAX_BITS for w in weights):
            raise InputError(f"a number needs more than the limit of {MAX_BITS} bits")
        return value

    def _number(self, node: ast.expr) -> Scalar:
        value = self.node(node)
        return value._refuse() if isinstance(value, Signal) else value
