"""The functions and operators of a written run, their sums, and the steps that they take."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.classes.functions import Indicator
from iqc_certify.core.exact import ONE, ZERO
from iqc_certify.core.forms import NOTHING, inner, signal
from iqc_certify.core.horizon.transcript import Condition, Visit
from iqc_certify.core.text import combination
from iqc_certify.spec.written.algebra import Constraint, RunScalar, RunVector, Sheet


class Book(Sheet):
    """A sheet, and what its oracles need to know of one another."""

    def __init__(self) -> None:
        super().__init__()
        self.reusing: set[str] = set()  # the oracles that give one answer at each point
        self.is_relaxed = False  # whether a step was stated only by what it implies
        self._zeros: list[int] = []  # the vectors that are assumed to vanish
        self.searches: list[tuple[RunVector, set[int]]] = []  # each step, and its directions

    def assume(self, *constraints: Any) -> None:
        for one in constraints:
            if not isinstance(one, Constraint) or one.sheet is not self:
                raise InputError(f"{excerpt(one)} is no comparison of this run's scalars")
        for _, form, is_equality, vanishes in constraints:
            label = f"assumption {len(self.conditions) + 1}"
            self.conditions.append(Condition(label, form, is_equality))
            self._zeros += [vanishes] if vanishes else []

    def orthogonalities(self) -> Iterator[Condition]:
        """A vector that is assumed to be zero is orthogonal to every other.

        That follows from |v|^2 = 0, but a proof from that alone needs an infinite multiplier.
        """
        unused = {visit.u for visit in self.visits if visit.role == "probe"}
        free = [i for i, line in enumerate(self.vectors) if line.terms is None and i not in unused]
        for zero, other in product(self._zeros, free):
            form = inner(signal(zero), signal(other))
            yield Condition(f"{self.vectors[zero].label} is zero", form, True)

    def new_point(self, name: str | None = None) -> RunVector:
        return self.vector(self.point(self.label(name)))

    def new_vector(self, name: str | None = None) -> RunVector:
        return self.vector(self.free(self.label(name)))

    def vector(self, number: int) -> RunVector:
        return RunVector(self, {number: ONE})


class OraclePoint(NamedTuple):
    y: RunVector
    u: RunVector
    f: RunScalar


class InexactProx(NamedTuple):
    y: RunVector  # the approximate proximal point
    v: RunVector  # the approximate subgradient there
    gap: RunScalar  # the duality gap of the proximal problem, times the step


class RunOracle:
    """A function or an operator; or a sum of them, with any weights."""

    __array_ufunc__ = None

    def __init__(self, book: Book, parts: dict[str, fmpq], is_function: bool) -> None:
        self.book, self.is_function = book, is_function
        self.parts = {name: weight for name, weight in parts.items() if weight}

    def _term(self, other: Any) -> "RunOracle":
        if isinstance(other, int) and other == 0:  # the start of a sum
            return RunOracle(self.book, {}, is_function=True)
        if not isinstance(other, RunOracle) or other.book is not self.book:
            raise InputError(f"{excerpt(other)} is no function or operator of this run")
        return other

    def __add__(self, other: Any) -> "RunOracle":
        other = self._term(other)
        parts = {
            n: self.parts.get(n, ZERO) + other.parts.get(n, ZERO) for n in self.parts | other.parts
        }
        return RunOracle(self.book, parts, self.is_function and other.is_function)

    def __mul__(self, factor: Any) -> "RunOracle":
        scale = self.book.number(factor)
        return RunOracle(self.book, {n: scale * w for n, w in self.parts.items()}, self.is_function)

    def __truediv__(self, divisor: Any) -> "RunOracle":
        return self * (RunScalar.of(self.book, 1) / divisor).form.constant

    def __sub__(self, other: "RunOracle") -> "RunOracle":
        return self + -self._term(other)

    def __neg__(self) -> "RunOracle":
        return self * -1

    def __repr__(self) -> str:
        terms = combination(list(self.parts.values()), list(self.parts))
        return f"<{'function' if self.is_function else 'operator'} {terms}>"

    __radd__, __rmul__ = __add__, __mul__

    def _curves_at_least(self, least: fmpq) -> bool:
        """Whether the classes show that its curvature is nowhere below this."""
        total = ZERO
        for name, weight in self.parts.items():
            known = filter(None, (kind.curvature() for kind in self.book.assumptions[name].parts()))
            ends = [interval[0 if weight > 0 else 1] for interval in known]
            if not (floors := [weight * end for end in ends if end is not None]):
                return False
            total += max(floors)
        return total >= least

    def _minimizing(self, pull: fmpq = ZERO) -> None:
        """A step minimizes f + pull |.|^2 / 2 + a linear term, and is stated as a stationary point.

        Only if that is convex are the two the same.
        """
        self.book.is_relaxed |= self.is_function and not self._curves_at_least(-pull)

    def _require_function(self, step: str) -> None:
        if not self.is_function:
            raise InputError(f"{step} needs a function, and an operator has no values")

    def __call__(self, x: RunVector) -> Any:
        """A function's value, which may be infinite outside its domain; an operator's vector."""
        if not self.is_function:
            return self.grad(x)
        y, total = self._number(x), NOTHING
        for name, weight in self.parts.items():
            if weight < 0:  # an infinite value could not be subtracted
                self.book.found(name, y, only_value=False)
            total += self.book.found(name, y, only_value=True).point().f * weight
        return RunScalar(self.book, total)

    def _number(self, x: Any) -> int:
        return RunVector.of(self.book, x).written()

    def _answer(self, name: str, y: int) -> Visit:
        if name in self.book.reusing:
            return self.book.found(name, y, only_value=False)
        return self.book.explicit(name, y)

    def grad(self, x: RunVector) -> RunVector:
        """The gradient, or any subgradient. To ask for one is to assume that x has one."""
        y = self._number(x)
        terms = (self.book.vector(self._answer(n, y).u) * w for n, w in self.parts.items())
        return sum(terms, start=RunVector(self.book, {}))

    def through(self, x: RunVector, u: RunVector) -> None:
        """Assume that it can return u at x."""
        self._through(self._number(x), RunVector.of(self.book, u), "call")

    def _through(self, y: int, u: RunVector, role: str) -> None:
        """One part gets what the others leave: a set-valued one, where there is one."""
        book = self.book
        if not self.parts:
            raise InputError("this sum of functions is zero")
        last = max(self.parts, key=lambda name: not book.assumptions[name].is_single_valued)
        for name, weight in self.parts.items():
            if name != last and role == "solution":
                free = book.free(f"{name}'({book.vectors[y].label})")
                u -= book.vector(book.visit(name, y, free, role).u) * weight
            elif name != last:
                u -= book.vector(self._answer(name, y).u) * weight
        book.visit(last, y, (u / self.parts[last]).written(), role)

    def solution(self, name: str = "x*") -> RunVector:
        """A new point at which it can return zero: a minimizer, if it is convex."""
        y = self.book.point(self.book.label(name))
        self._through(y, RunVector(self.book, {}), "solution")
        return self.book.vector(y)

    def point(self, name: str | None = None) -> RunVector:
        """A new point at which it can return something: for an indicator, any point of the set."""
        book = self.book
        y = book.point(book.label(name))
        for part in self.parts:
            if isinstance(book.assumptions[part], Indicator):
                book.inside(part, y)
            else:
                book.explicit(part, y)
        return book.vector(y)

    def point_with(self, u: RunVector) -> RunVector:
        """A new point at which it can return u."""
        given = self.book.vector(self._number(u))
        y = self.book.new_point()
        self.through(y, given)
        return y

    def lmo(self, c: RunVector) -> RunVector:
        """A minimizer of <c, y> + f(y). For an indicator, that is Frank-Wolfe's step."""
        self._require_function("a step that minimizes")
        y = self.point_with(-RunVector.of(self.book, c))
        self._minimizing()
        return y

    def _step(self, step: Any) -> fmpq:
        if (size := self.book.number(step)) <= 0:
            raise InputError("a proximal step must be positive")
        return size

    def prox(self, x: RunVector, step: Any = 1) -> RunVector:
        """y = x - step u, with u returned at y: a proximal step, a resolvent or a projection."""
        book, size = self.book, self._step(step)
        start, label = book.balanced(RunVector.of(book, x).weights), book.label()
        values = {name: book.free(f"{name}'({label})") for name in self.parts}
        moves = [(values[name], -size * weight) for name, weight in self.parts.items()]
        y = book.combine([*start, *moves], label)
        for name, u in values.items():
            book.visit(name, y, u)
        self._minimizing(1 / size)
        return book.vector(y)

    resolvent = prox

    def inexact_grad(self, x: RunVector, error: Any, relative: bool = True) -> RunVector:
        """Any vector within `error` of the gradient; times the gradient's length, if `relative`."""
        book, size = self.book, self.book.number(error)
        if size < 0:
            raise InputError("the error of a gradient cannot be negative")
        exact = self.grad(x)
        if not size:
            return exact
        miss = book.new_vector()
        book.assume(miss**2 <= size**2 * (exact**2 if relative else 1))
        return exact + miss

    def line_search(self, x: RunVector, *directions: RunVector) -> RunVector:
        """The best point of x + span(directions).

        It is known only by its gradient, which is orthogonal to the directions, to the step, and to
        the step of each earlier search among these directions. That allows more points than the
        search can return, so the run gets no example.
        """
        book = self.book
        start, span = RunVector.of(book, x), {self._number(one) for one in directions} - {0}
        self._require_function("a line search")
        if not directions:
            raise InputError("a line search needs a direction, as in line_search(x, f.grad(x))")
        y = book.new_point()
        gradient, book.is_relaxed = self.grad(y), True
        book.searches.append((y - start, span))
        steps = [step for step, earlier in book.searches if earlier <= span]
        for direction in (*steps, *map(book.vector, sorted(span))):
            book.assume(gradient @ direction == 0)
        return y

    def found(self, x: RunVector) -> RunVector:
        """The subgradient that the step to x found, or the first that was asked for there."""
        y = self._number(x)
        visits = ((self.book.found(name, y, only_value=False), w) for name, w in self.parts.items())
        return sum((self.book.vector(v.u) * w for v, w in visits), start=RunVector(self.book, {}))

    def divergence(self, x: RunVector, y: RunVector) -> RunScalar:
        """Bregman's f(x) - f(y) - <u, x - y>, with the u that was `found` at y."""
        self._require_function("a divergence")
        u = self.found(y)
        return self(x) - self(y) - u @ (x - y)

    def mirror_step(
        self, x: RunVector, direction: RunVector, plus: "RunOracle | None" = None
    ) -> RunVector:
        """A minimizer over y of <direction, y> + divergence(y, x) + plus(y)."""
        return (self if plus is None else self + plus).lmo(direction - self.found(x))

    def epsilon_subgradient(self, x: RunVector) -> tuple[RunVector, RunScalar]:
        """A subgradient from any other point, and the least e that makes it an e-subgradient."""
        self._require_function("an epsilon-subgradient")
        if not self._curves_at_least(ZERO):
            raise InputError("epsilon-subgradients and duality gaps need a convex function")
        x, other = RunVector.of(self.book, x), self.book.new_point()
        u = self.grad(other)
        return u, self(x) - self(other) - u @ (x - other)

    def inexact_prox(self, x: RunVector, step: Any = 1) -> InexactProx:
        """Any primal and dual point for prox(x, step). Bound their `gap` with `assume`."""
        x, size, y = RunVector.of(self.book, x), self._step(step), self.book.new_point()
        v, slack = self.epsilon_subgradient(y)
        return InexactProx(y, v, (y - x + v * size) ** 2 / 2 + slack * size)

    @property
    def points(self) -> list[OraclePoint]:
        """Those of a single oracle so far, for stating inequalities of one's own between them."""
        if list(self.parts.values()) != [1]:
            raise InputError("only a single function or operator has a list of points")
        book = self.book
        visits = (v for v in book.visits if v.oracle in self.parts and v.role != "probe")
        return [
            OraclePoint(book.vector(v.y), book.vector(v.u), RunScalar(book, v.point().f))
            for v in visits
        ]
