"""Classes that relate each point of an oracle to the solution alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption, Curvature, Inequality, Point, Slope
from iqc_certify.core.exact import Matrix, Scalar, rational, sqrt_bounds
from iqc_certify.core.forms import Column, Form, constant, inner
from iqc_certify.core.inputs import exact_matrix, nested_rows
from iqc_certify.core.text import number

MAX_CONSTRAINTS = 32


@dataclass(frozen=True)
class Sector(Assumption, kind="sector"):
    """The gradient lies in the sector [m, L] about the minimizer. f need not be convex."""

    m: fmpq
    L: fmpq

    m_is_lower_bound = True

    def __init__(self, m: Any, L: Any) -> None:
        self._set(m=rational(m, "m"), L=rational(L, "L"))
        if self.m > self.L:
            raise InputError(f"m = {number(self.m)} is larger than L = {number(self.L)}")

    def sector(self, p: Point, q: Point) -> Form:
        y, u = p.y - q.y, p.u - q.u
        return inner(y * self.L - u, u - y * self.m)

    def inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("sector", self.sector, "solution"),)

    def slopes(self) -> tuple[Slope, ...]:
        return Slope(self.m), Slope(self.L)

    def slope_range(self) -> Curvature | None:
        return self.m, self.L

    def describe(self) -> str:
        return f"sector-bounded about the solution, with m = {number(self.m)}, L = {number(self.L)}"


@dataclass(frozen=True)
class RestrictedSecant(Assumption, kind="restricted-secant"):
    """<grad f(y), y - x*> >= m |y - x*|^2, also called one-point strong convexity."""

    m: fmpq

    m_is_lower_bound = True

    def __init__(self, m: Any) -> None:
        self._set(m=rational(m, "m"))
        if self.m <= 0:
            raise InputError(f"the restricted secant inequality needs m > 0, not {number(self.m)}")

    def secant(self, p: Point, _: Point) -> Form:
        return inner(2 * p.y, p.u - p.y * self.m)

    def inequalities(self) -> tuple[Inequality, ...]:
        return (Inequality("secant", self.secant, "solution"),)

    def slopes(self) -> tuple[Slope, ...]:
        return Slope(self.m), Slope(None)

    def slope_range(self) -> Curvature:
        return self.m, None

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
        if len(forms) > MAX_CONSTRAINTS:
            raise InputError(f"give between 1 and {MAX_CONSTRAINTS} constraint matrices")
        if any((Q.nrows(), Q.ncols()) != (2, 2) or Q.transpose() != Q for Q in forms):
            raise InputError("a constraint matrix must be 2 x 2 and symmetric, acting on (y, u)")
        given = [0] * len(forms) if offsets is None else offsets
        constants = tuple(exact_matrix(given, "the offsets").entries())
        if len(constants) != len(forms) or min(constants) < 0:
            raise InputError("give one offset, zero or positive, for each constraint matrix")
        self._set(matrices=forms, offsets=constants)

    @property
    def is_random(self) -> bool:
        return any(self.offsets)

    def inequalities(self) -> tuple[Inequality, ...]:
        def form(Q: Matrix, offset: Scalar) -> Callable[[Point, Point], Form]:
            return lambda p, _: Column([p.y, p.u]).quadratic(Q) + constant(offset)

        return tuple(
            Inequality(f"constraint{i + 1}", form(Q, offset), "solution")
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
        where = "in expectation given the past, " if self.is_random else ""
        return f"such that, {where}about the solution, " + " and ".join(forms).replace("+ -", "- ")
