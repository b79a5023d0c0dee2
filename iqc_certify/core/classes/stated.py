"""A class that a user defines by its inequality."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.classes.base import ANY_PAIR, Assumption, Inequality, Pairs, Point
from iqc_certify.core.exact import Scalar, maker, selector
from iqc_certify.core.forms import Column, Form, inner, signal
from iqc_certify.core.system import require_names, require_shape
from iqc_certify.core.text import combination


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
        plain, c = self.form(*ANY_PAIR), signal(4)
        moved = self.form(*(Point(y + c, u, f) for y, u, f in ANY_PAIR))
        tilted = self.form(*(Point(y, u + c, f + inner(c, y)) for y, u, f in ANY_PAIR))
        if not (moved - plain).is_zero():
            raise InputError(
                f"the inequality of {excerpt(self.name)} depends on where the origin is: "
                "points must enter through their difference, y1 - y2 or y - y_star"
            )
        self._set(is_function=self.gradient, stands_alone=not (tilted - plain).is_zero())

    def form(self, p: Point, q: Point) -> Form:
        return (p.f - q.f) * self.weight + Column([p.y, p.u, q.y, q.u]).quadratic(self.Q)

    def inequalities(self) -> tuple[Inequality, ...]:
        p, q = ANY_PAIR
        pairs: Pairs = "solution" if self.at_solution else "ordered"
        if pairs == "ordered" and (self.form(p, q) - self.form(q, p)).is_zero():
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
