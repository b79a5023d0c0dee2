"""Classes that a user makes: intersections, and classes defined by an inequality."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.classes.assumptions import (
    Assumption,
    Inequality,
    Point,
    QuadraticConstraints,
    RestrictedSecant,
    Sector,
    SmoothStronglyConvex,
)
from iqc_certify.core.classes.functions import (
    Convex,
    GradientDominated,
    Smooth,
    SmoothConvex,
    SmoothWeaklyConvex,
    StronglyConvex,
    WeaklyConvex,
    curvature_of,
)
from iqc_certify.core.classes.operators import StronglyMonotone
from iqc_certify.core.exact import Matrix, Scalar, inner, maker, selector, square, stack
from iqc_certify.core.system import require_names, require_shape
from iqc_certify.core.text import combination, number

MAX_MEMBERS = 16
_INTERVALS = (Convex, StronglyConvex, WeaklyConvex, Smooth, SmoothConvex, SmoothWeaklyConvex)


@dataclass(frozen=True)
class Intersection(Assumption, kind="intersection"):
    """The oracle belongs to every one of `members`."""

    members: tuple[Assumption, ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self.members) <= MAX_MEMBERS:
            raise InputError(f"an intersection has from 2 to {MAX_MEMBERS} classes")
        for kind in self.members:
            if isinstance(kind, Intersection):
                raise InputError("an intersection lists its classes one by one")
            if isinstance(kind, QuadraticConstraints) and any(kind.offsets):
                raise InputError("constraints with offsets cannot be part of an intersection")
        self._set(
            is_function=any(kind.is_function for kind in self.members),
            stands_alone=any(kind.stands_alone for kind in self.members),
        )

    def _gathered(self, method: str) -> tuple[Inequality, ...]:
        """The members' inequalities, each under a name of its own."""
        every = [one for kind in self.members for one in getattr(kind, method)()]
        if len({one.name for one in every}) == len(every):
            return tuple(every)
        return tuple(one._replace(name=f"{one.name} #{i}") for i, one in enumerate(every, 1))

    def inequalities(self) -> tuple[Inequality, ...]:
        return self._gathered("inequalities")

    def sector_inequalities(self) -> tuple[Inequality, ...]:
        return self._gathered("sector_inequalities")

    def witness_inequalities(self) -> tuple[Inequality, ...]:
        return self._gathered("witness_inequalities")

    def constants(self) -> dict[str, Scalar]:
        constants: dict[str, Scalar] = {}
        for name, value in (item for kind in self.members for item in kind.constants().items()):
            constants.setdefault(name, value)
        return constants

    def describe(self) -> str:
        return "; and ".join(kind.describe() for kind in self.members)


def members_of(kind: Assumption) -> tuple[Assumption, ...]:
    return kind.members if isinstance(kind, Intersection) else (kind,)


def intersect(*kinds: Assumption) -> Assumption:
    """Bounds on the curvature are merged into one class, whose inequality is the sharper."""
    members = [member for kind in kinds for member in members_of(kind)]
    members = [member for i, member in enumerate(members) if member not in members[:i]]
    _require_a_member(members)
    curved = [kind for kind in members if type(kind) in (*_INTERVALS, SmoothStronglyConvex)]
    if len(curved) > 1:
        intervals: list[Any] = [curvature_of(kind) for kind in curved]
        highs = [high for _, high in intervals if high is not None]
        merged = _with_curvature(max(low for low, _ in intervals), min(highs, default=None))
        members = [merged, *(kind for kind in members if kind not in curved)]
    return members[0] if len(members) == 1 else Intersection(tuple(members))


def _require_a_member(kinds: list[Assumption]) -> None:
    """Every rate would hold for an empty class."""
    from_below = (Sector, RestrictedSecant, StronglyConvex, StronglyMonotone, GradientDominated)
    for m in (kind.m for kind in kinds if isinstance(kind, from_below)):
        for L in (vars(kind)["L"] for kind in kinds if "L" in vars(kind)):
            if m > L:
                raise InputError(f"m = {number(m)} is larger than L = {number(L)}")


def _with_curvature(low: Scalar, high: Scalar | None) -> Assumption:
    if high is None:
        return StronglyConvex(low) if low > 0 else WeaklyConvex(-low) if low < 0 else Convex()
    if low > 0:
        return SmoothStronglyConvex(low, high)
    return SmoothWeaklyConvex(-low, high) if low < 0 else SmoothConvex(high)


@dataclass(frozen=True)
class Stated(Assumption, kind="stated"):
    """weight (f1 - f2) + z'Q z >= 0 for z = (y1, u1, y2, u2), at any two points of the oracle.

    With `at_solution`, the second point is the solution only. The oracle is a (sub)gradient of f
    if `gradient` is set, and otherwise any operator.
    """

    name: str
    Q: fmpq_mat
    weight: fmpq
    at_solution: bool
    gradient: bool

    def __post_init__(self) -> None:
        require_names("class", (self.name,), 1)
        if require_shape("Q", self.Q, 4, 4).transpose() != self.Q:
            raise InputError("the matrix of an inequality must be symmetric")
        if self.weight != 0 and not self.gradient:
            raise InputError("an inequality with function values is about a gradient")
        if self.weight == 0 and not any(self.Q):
            raise InputError(f"the inequality of {excerpt(self.name)} says only that 0 >= 0")
        # Proofs move the solution to the origin, and with several oracles subtract its tangent.
        y1, u1, y2, u2, c = (selector(maker(self.Q), 5, i) for i in range(5))
        f = 0 * square(c)
        plain = self.form(Point(y1, u1, f), Point(y2, u2, f))
        tilted = self.form(Point(y1, u1 + c, inner(c, y1)), Point(y2, u2 + c, inner(c, y2)))
        if self.form(Point(y1 + c, u1, f), Point(y2 + c, u2, f)) != plain:
            raise InputError(
                f"the inequality of {excerpt(self.name)} depends on where the origin is: "
                "points must enter through their difference, y1 - y2 or y - y_star"
            )
        self._set(is_function=self.gradient, stands_alone=tilted != plain)

    def form(self, p: Point, q: Point) -> Matrix:
        z, total = (p.y, p.u, q.y, q.u), self.weight * (p.f - q.f)
        for i, left in enumerate(z):
            right = sum((self.Q[i, j] * z[j] for j in range(1, 4)), start=self.Q[i, 0] * z[0])
            total = total + inner(left, right)
        return total

    def inequalities(self) -> tuple[Inequality, ...]:
        pairs: Any = "solution" if self.at_solution else "ordered"
        y1, u1, y2, u2 = (selector(maker(self.Q), 4, i) for i in range(4))
        swap = stack(y2, u2, y1, u1)
        if pairs == "ordered" and self.weight == 0 and swap * self.Q * swap == self.Q:
            pairs = "symmetric"
        return (Inequality(self.name, self.form, pairs, uses_values=self.weight != 0),)

    def constants(self) -> dict[str, Scalar]:
        return {}

    def describe(self) -> str:
        one, two = ("", "*") if self.at_solution else ("1", "2")
        # Q in the coordinates y1 - y2, u1 - u2 and u2, each with the direction that it alone moves.
        y1, u1, _, u2 = (selector(maker(self.Q), 4, i) for i in range(4))
        along = {f"y{one}-y{two}": y1, f"u{one}-u{two}": u1, f"u{two}": u1 + u2}
        if self.at_solution and self.stands_alone:  # u* is zero
            along = {"y-y*": y1, "u": u1}
        weights, names = [self.weight], [f"f{one} - f{two}"]
        for a, b in combinations_with_replacement(along, 2):
            entry = (along[a] * self.Q * along[b].transpose())[0, 0]
            weights.append(entry if a == b else 2 * entry)
            names.append(f"|{a}|^2" if a == b else f"<{a}, {b}>")
        where = "at every point and the solution" if self.at_solution else "at any two points"
        what = "a function" if self.gradient else "an operator"
        return (
            f"{what} of the user's class {self.name!r}: {where}, {combination(weights, names)} >= 0"
        )
