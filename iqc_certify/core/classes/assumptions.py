"""What is assumed of a function or operator, as quadratic inequalities.

Every signal is a deviation from a solution: y - x*, u - u*, and for a function value
f(y) - f(x*) - <u*, y - x*>. The solution itself is therefore the point (0, 0, 0).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import (
    Matrix,
    Scalar,
    Symbolic,
    entries,
    inner,
    rational,
    selector,
    sqrt_bounds,
    square,
)
from iqc_certify.core.inputs import exact_matrix, nested_rows
from iqc_certify.core.records import Record
from iqc_certify.core.text import number


class Point(NamedTuple):
    """Where an oracle was called (y), what it returned (u), and the function value (f).

    y and u are rows that pick a signal out of a basis; f is a quadratic form on that basis.
    """

    y: Matrix
    u: Matrix
    f: Matrix


class Inequality(NamedTuple):
    """form(p, q) + constant >= 0 for two points of one oracle."""

    name: str
    form: Callable[[Point, Point], Matrix]
    # "ordered": any two points. "symmetric": likewise, and the order does not matter.
    # "solution": q must be the solution.
    pairs: Literal["ordered", "symmetric", "solution"]
    uses_values: bool = False
    constant: Scalar = 0  # if nonzero, the inequality holds in expectation only


class Slope(NamedTuple):
    """The linear oracle u = (real + i imaginary) y on the plane; `None` stands for infinity."""

    real: fmpq | None
    imaginary: fmpq = fmpq(0)


class Assumption(Record):
    """A class of functions or operators."""

    is_function: ClassVar[bool] = True  # whether the oracle is a (sub)gradient
    # Whether the class is lost when a linear term is added, so that it needs u* = 0.
    stands_alone: ClassVar[bool] = False

    def inequalities(self) -> tuple[Inequality, ...]:
        """The sharpest description of the class."""
        raise NotImplementedError

    def sector_inequalities(self) -> tuple[Inequality, ...]:
        """Consequences of `inequalities` that use no function value."""
        usable = (i for i in self.inequalities() if not (i.uses_values and i.pairs == "solution"))
        return tuple(map(_without_values, usable))

    def witness_inequalities(self) -> tuple[Inequality, ...]:
        """What makes an oracle with u* = 0 a member, if it holds at all of its points."""
        return self.inequalities()

    def least_growth(self) -> Scalar | None:
        """The largest c for which one of the inequalities gives f >= c |y|^2; None if none does."""
        y, u, f = (selector(fmpq_mat, 3, i) for i in range(3))
        point, solution, found = Point(y, u, square(f)), Point(0 * y, 0 * y, 0 * square(f)), []
        for inequality in self.inequalities():
            Q = inequality.form(point, solution)
            if Q[2, 2] > 0 and inequality.constant == 0:
                a, b, c = (-Q[i, j] / Q[2, 2] for i, j in ((0, 0), (0, 1), (1, 1)))
                if c > 0 or b == c == 0:  # f >= a |y|^2 + 2 b <y, u> + c |u|^2, whatever u is
                    found.append(a - b * b / c if c else a)
        return max(found, default=None)

    def slopes(self) -> tuple[Slope, ...]:
        """Extreme linear members, as suggestions for a lower bound. The checker tests them."""
        return ()

    def constants(self) -> dict[str, Scalar]:
        """The numbers that a default tuning may use."""
        return {
            name: value for name, value in vars(self).items() if isinstance(value, fmpq | Symbolic)
        }

    def describe(self) -> str:
        """What is assumed, completing "f is ..."."""
        raise NotImplementedError

    def __and__(self, other: "Assumption") -> "Assumption":
        """The oracles that belong to both classes."""
        from iqc_certify.core.classes.composite import intersect  # it imports this module

        return intersect(self, other) if isinstance(other, Assumption) else NotImplemented


def _without_values(inequality: Inequality) -> Inequality:
    """Add an inequality to its mirror image, which cancels f(p) - f(q)."""
    if not inequality.uses_values:
        return inequality
    form = inequality.form
    return Inequality(inequality.name, lambda p, q: form(p, q) + form(q, p), "symmetric")


@dataclass(frozen=True)
class Sector(Assumption, kind="sector"):
    """The gradient lies in the sector [m, L] about the minimizer. f need not be convex."""

    m: fmpq
    L: fmpq

    def __init__(self, m: Any, L: Any) -> None:
        self._set(m=rational(m, "m"), L=rational(L, "L"))
        if self.m > self.L:
            raise InputError(f"m = {number(self.m)} is larger than L = {number(self.L)}")

    def sector(self, p: Point, q: Point) -> Matrix:
        y, u = p.y - q.y, p.u - q.u
        return inner(self.L * y - u, u - self.m * y)

    def inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("sector", self.sector, "solution"),)

    def slopes(self) -> tuple[Slope, ...]:
        return Slope(self.m), Slope(self.L)

    def describe(self) -> str:
        return f"sector-bounded about the solution, with m = {number(self.m)}, L = {number(self.L)}"


class SmoothStronglyConvex(Sector, kind="smooth-strongly-convex"):
    """f is m-strongly convex with an L-Lipschitz gradient. With m = L it is a quadratic."""

    def __init__(self, m: Any, L: Any) -> None:
        super().__init__(m, L)
        if self.m < 0 or self.L == 0:
            raise InputError(
                f"strong convexity needs m >= 0 and L > 0, not m = {number(self.m)}, "
                f"L = {number(self.L)}"
            )

    def interpolation(self, p: Point, q: Point) -> Matrix:
        y, u, m, L = p.y - q.y, p.u - q.u, self.m, self.L
        # f(p) - f(q) - <u_q, y> - (|u|^2 - 2m <u, y> + mL |y|^2) / (2 (L - m))
        c = 1 / (2 * (L - m))
        return p.f - q.f - u.transpose() * (c * u) - inner(q.u + c * m * (L * y - 2 * u), y)

    def inequalities(self) -> tuple[Inequality, ...]:
        if self.m == self.L:  # the sector inequality then says u = m y, which is everything
            return self.sector_inequalities()
        return (Inequality("interpolation", self.interpolation, "ordered", uses_values=True),)

    def sector_inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("sector", self.sector, "symmetric"),)

    def describe(self) -> str:
        return f"L-smooth and m-strongly convex, with m = {number(self.m)}, L = {number(self.L)}"


@dataclass(frozen=True)
class RestrictedSecant(Assumption, kind="restricted-secant"):
    """<grad f(y), y - x*> >= m |y - x*|^2, also called one-point strong convexity."""

    m: fmpq

    def __init__(self, m: Any) -> None:
        self._set(m=rational(m, "m"))
        if self.m <= 0:
            raise InputError(f"the restricted secant inequality needs m > 0, not {number(self.m)}")

    def secant(self, p: Point, _: Point) -> Matrix:
        return 2 * inner(p.y, p.u - self.m * p.y)

    def inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("secant", self.secant, "solution"),)

    def slopes(self) -> tuple[Slope, ...]:
        return Slope(self.m), Slope(None)

    def describe(self) -> str:
        return f"one-point strongly convex (restricted secant), with m = {number(self.m)}"


@dataclass(frozen=True)
class QuadraticConstraints(Assumption, kind="quadratic-constraints"):
    """(y, u)' Q (y, u) + offset >= 0 for each 2 x 2 matrix Q, about the solution.

    With nonzero `offsets` the oracle is random and the inequalities hold in expectation given
    the past; the result then has a noise floor. One matrix or offset needs no list around it.
    """

    matrices: tuple[fmpq_mat, ...]
    offsets: tuple[fmpq, ...]

    is_function: ClassVar[bool] = False

    def __init__(self, matrices: Any, offsets: Any = None) -> None:
        name, listed = "a constraint matrix", hasattr(matrices, "__iter__")
        items = list(matrices) if listed and not isinstance(matrices, str | fmpq_mat) else []
        if not any(len(nested_rows(item, name)) > 1 for item in items):
            items = [matrices]
        forms = tuple(exact_matrix(Q, name) for Q in items)
        if len(forms) > 32:
            raise InputError("give between 1 and 32 constraint matrices")
        if any((Q.nrows(), Q.ncols()) != (2, 2) or Q.transpose() != Q for Q in forms):
            raise InputError("a constraint matrix must be 2 x 2 and symmetric, acting on (y, u)")
        given = [0] * len(forms) if offsets is None else offsets
        constants = tuple(entries(exact_matrix(given, "the offsets")))
        if len(constants) != len(forms) or min(constants) < 0:
            raise InputError("give one offset, zero or positive, for each constraint matrix")
        self._set(matrices=forms, offsets=constants)

    def inequalities(self) -> tuple[Inequality, ...]:
        def form(Q: Matrix) -> Callable[[Point, Point], Matrix]:
            return lambda p, _: (
                inner(Q[0, 0] * p.y + 2 * Q[0, 1] * p.u, p.y) + Q[1, 1] * square(p.u)
            )

        return tuple(
            Inequality(f"constraint{i + 1}", form(Q), "solution", constant=offset)
            for i, (Q, offset) in enumerate(zip(self.matrices, self.offsets, strict=True))
        )

    def slopes(self) -> tuple[Slope, ...]:
        roots = []
        for a, b, _, c in (Q.entries() for Q in self.matrices):  # a + 2 b h + c h^2 = 0
            if c and b * b >= a * c:
                root = sqrt_bounds(b * b - a * c)[0]
                roots += [(-b + root) / c, (-b - root) / c]
            elif b and not c:
                roots.append(-a / (2 * b))
        return tuple(map(Slope, sorted(set(roots))))

    def describe(self) -> str:
        forms = [
            f"{number(Q[0, 0])} |y|^2 + {number(2 * Q[0, 1])} <y, u> + {number(Q[1, 1])} |u|^2"
            + (f" + {number(offset)}" if offset else "")
            + " >= 0"
            for Q, offset in zip(self.matrices, self.offsets, strict=True)
        ]
        where = "in expectation given the past, " if any(self.offsets) else ""
        return f"such that, {where}about the solution, " + " and ".join(forms).replace("+ -", "- ")
