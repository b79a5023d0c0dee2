"""The vectors and scalars of a written run. They are never modified, and belong to one run."""

import numbers
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.exact import ONE, ZERO, rational
from iqc_certify.core.forms import NOTHING, Form, constant, inner, signal
from iqc_certify.core.horizon.recorder import Recorder
from iqc_certify.core.system import require_names
from iqc_certify.methods.nudges import relative_nudge

MAX_TERMS = 4  # a longer combination is written down, so that what a step carries stays small
SIMPLE = 10**6  # the largest denominator of a fraction that a float is taken for
FLOAT_ERROR = fmpq(1, 10**15)  # relative, after a few operations
DRIFT = fmpq(1, 10**13)


class Sheet(Recorder):
    """A recorder that takes floats for what they were meant to be."""

    def __init__(self) -> None:
        super().__init__({})
        self.has_floats = False  # whether any was rounded
        self._shifts: dict[int, fmpq] = {}  # how each vector moves if every point moves by 1

    def number(self, value: Any) -> fmpq:
        """A float such as 1/3 is that fraction; any other is the decimal that it prints as."""
        exact = rational(value, "a factor")
        if isinstance(value, numbers.Rational | Decimal | fmpq | str) or not relative_nudge(exact):
            return exact
        self.has_floats = True
        simple = rational(Fraction(float(value)).limit_denominator(SIMPLE))
        return simple if abs(simple - exact) <= FLOAT_ERROR * abs(exact) else exact

    def point(self, label: str) -> int:
        number = self.free(label)
        self._shifts[number] = ONE
        return number

    def label(self, name: str | None = None) -> str:
        """For the next vector: the user's name, or else its number."""
        if name is None:
            return f"v{len(self.vectors)}"
        require_names("vector", (name,), 1)
        return name

    def balanced(self, weights: Mapping[int, fmpq]) -> list[tuple[int, fmpq]]:
        """Weights on points that add up to a whole number but for rounding are made to."""
        shifts = {number: weight * self._shift(number) for number, weight in weights.items()}
        total = sum(shifts.values(), start=ZERO)
        excess = total - (total + fmpq(1, 2)).floor()
        if self.has_floats and excess:
            largest = max(shifts, key=lambda number: abs(shifts[number]))
            if abs(excess) <= DRIFT * abs(shifts[largest]):
                weights = {**weights, largest: weights[largest] - excess / self._shift(largest)}
        return list(weights.items())

    def _shift(self, number: int) -> fmpq:
        if number not in self._shifts:
            for earlier in range(len(self.vectors)):
                if earlier not in self._shifts:
                    terms = self.vectors[earlier].terms or ()
                    self._shifts[earlier] = sum((self._shifts[i] * w for i, w in terms), start=ZERO)
        return self._shifts[number]


class Constraint(NamedTuple):
    """What a comparison says, for `assume`."""

    sheet: Sheet
    form: Form
    is_equality: bool
    vanishes: int = 0  # the vector that it says is zero, if any

    def __bool__(self) -> NoReturn:
        raise InputError("a run cannot branch on its own values: pass a comparison to assume")


def _not_linear(*_: Any) -> NoReturn:
    raise InputError("vectors can only be added and scaled; a @ b and a**2 are inner products")


class RunVector:
    """A point, or what an oracle returns. `a @ b` is the inner product, and `a**2` is |a|^2."""

    __array_ufunc__ = None  # NumPy scalars defer to the methods below
    _op_priority = 100  # and so do SymPy's

    def __init__(self, sheet: Sheet, weights: dict[int, fmpq]) -> None:
        self.sheet, self.weights = sheet, {i: w for i, w in weights.items() if i and w}
        if len(self.weights) > MAX_TERMS:
            self.written()

    @classmethod
    def of(cls, sheet: Sheet, value: Any) -> "RunVector":
        """A vector of this run, or the one that 0 stands for."""
        if isinstance(value, numbers.Number) and value == 0:
            return cls(sheet, {})
        if not isinstance(value, RunVector):
            raise InputError(f"{excerpt(value)} is not a vector")
        if value.sheet is not sheet:
            raise InputError("a vector of one run cannot be used in another")
        return value

    def written(self) -> int:
        """Its number in the transcript. From then on it is built upon as one vector."""
        number = self.sheet.combine(self.sheet.balanced(self.weights), self.sheet.label())
        self.weights = {number: ONE} if number else {}
        return number

    def __add__(self, other: Any) -> "RunVector":
        weights = dict(self.weights)
        for number, weight in self.of(self.sheet, other).weights.items():
            weights[number] = weights.get(number, ZERO) + weight
        return RunVector(self.sheet, weights)

    def __mul__(self, factor: Any) -> "RunVector":
        if isinstance(factor, RunVector | RunScalar):
            _not_linear()
        scale = self.sheet.number(factor)
        return RunVector(self.sheet, {i: scale * weight for i, weight in self.weights.items()})

    def __truediv__(self, divisor: Any) -> "RunVector":
        return self * _inverse(self.sheet, divisor)

    def __neg__(self) -> "RunVector":
        return self * -1

    def __sub__(self, other: Any) -> "RunVector":
        return self + -self.of(self.sheet, other)

    def __rsub__(self, other: Any) -> "RunVector":
        return -self + other

    def __matmul__(self, other: Any) -> "RunScalar":
        a, b = self.written(), self.of(self.sheet, other).written()
        return RunScalar(self.sheet, inner(signal(a), signal(b)) if a and b else NOTHING)

    def __rmatmul__(self, other: Any) -> "RunScalar":
        if hasattr(other, "__len__"):
            raise InputError("a run holds in any dimension: for a matrix, use its linear_map")
        return self @ other

    def __pow__(self, exponent: Any) -> "RunScalar":
        return self @ self if exponent == 2 else _not_linear()

    def __eq__(self, other: Any) -> Constraint:  # type: ignore[override]
        difference = self - other
        return Constraint(self.sheet, (difference**2).form, True, difference.written())

    def __repr__(self) -> str:
        terms = (f"{weight} {self.sheet.vectors[i].label}" for i, weight in self.weights.items())
        return f"<vector {' + '.join(terms) or 0}>"

    __radd__, __rmul__ = __add__, __mul__
    __rtruediv__ = __abs__ = __bool__ = __float__ = _not_linear
    __lt__ = __le__ = __gt__ = __ge__ = _not_linear


class RunScalar:
    """Inner products, function values and numbers, combined. Comparing gives a constraint."""

    __array_ufunc__ = None
    _op_priority = 100

    def __init__(self, sheet: Sheet, form: Form) -> None:
        self.sheet, self.form = sheet, form

    @classmethod
    def of(cls, sheet: Sheet, value: Any) -> "RunScalar":
        if isinstance(value, RunVector):
            raise InputError("a scalar is needed, not a vector: its squared length is v**2")
        if not isinstance(value, RunScalar):
            return cls(sheet, constant(sheet.number(value)))
        if value.sheet is not sheet:
            raise InputError("a scalar of one run cannot be used in another")
        return value

    def __add__(self, other: Any) -> "RunScalar":
        return RunScalar(self.sheet, self.form + self.of(self.sheet, other).form)

    def __mul__(self, factor: Any) -> "RunScalar":
        if isinstance(factor, RunVector | RunScalar):
            self._refuse()
        return RunScalar(self.sheet, self.form * self.sheet.number(factor))

    def __truediv__(self, divisor: Any) -> "RunScalar":
        return self * _inverse(self.sheet, divisor)

    def __neg__(self) -> "RunScalar":
        return self * -1

    def __sub__(self, other: Any) -> "RunScalar":
        return self + -self.of(self.sheet, other)

    def __rsub__(self, other: Any) -> "RunScalar":
        return -self + other

    def __ge__(self, other: Any) -> Constraint:
        return Constraint(self.sheet, (self - other).form, False)

    def __le__(self, other: Any) -> Constraint:
        return -self >= -self.of(self.sheet, other)

    def __eq__(self, other: Any) -> Constraint:  # type: ignore[override]
        return Constraint(self.sheet, (self - other).form, True)

    def _strict(self, _: Any) -> NoReturn:
        raise InputError("an assumption is not strict, and a run cannot branch: use <=, >= or ==")

    def _refuse(self, *_: Any) -> NoReturn:
        raise InputError("a run's scalars can only be added, and scaled by numbers")

    def __repr__(self) -> str:
        return "<scalar of a run>"

    __radd__, __rmul__ = __add__, __mul__
    __lt__ = __gt__ = __ne__ = _strict
    __rtruediv__ = __pow__ = __abs__ = __bool__ = __float__ = _refuse


def _inverse(sheet: Sheet, divisor: Any) -> fmpq:
    if isinstance(divisor, RunVector | RunScalar):
        raise InputError("a run's vectors and scalars can be divided by numbers only")
    if not (value := sheet.number(divisor)):
        raise InputError("the run divides by zero")
    return 1 / value
