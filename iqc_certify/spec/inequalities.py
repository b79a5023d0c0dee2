"""A class of a user's own, read from the text of its inequality. It is parsed, never executed."""

import ast
import re
from functools import lru_cache
from itertools import product
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, located, unknown_name
from iqc_certify.core.classes.base import Assumption, intersect
from iqc_certify.core.classes.stated import Stated
from iqc_certify.core.exact import ONE
from iqc_certify.methods.expressions import Scope, names_in, parse
from iqc_certify.methods.signals import Tracer, TracerScope

ANY_TWO = ("y1", "u1", "y2", "u2", "f1", "f2")
AT_SOLUTION = ("y", "u", "y_star", "u_star", "f", "f_star")
NOT_QUADRATIC = "each term must be a number times <a, b>, |a|^2 or a function value"


def inequality(
    text: str, /, *, name: str | None = None, gradient: bool | None = None, **constants: Any
) -> Assumption:
    """The class of the oracles that satisfy an inequality. A certificate states it in full.

    It relates any two points (y1, u1, f1) and (y2, u2, f2), where u is the oracle's value at y and
    f the function's, or any point (y, u, f) and the solution (y_star, u_star, f_star):

        inequality("<u1 - u2, y1 - y2> >= m*|y1 - y2|^2", m=1)

    The oracle is a (sub)gradient if f appears or `gradient` is set, and otherwise any operator.
    """
    if not isinstance(text, str):
        raise InputError(f"an inequality is text, not {excerpt(text)}")
    scope = Scope(constants)
    kind = stated_class(text, scope, name, gradient)
    if unused := constants.keys() - scope.values.keys():
        raise unknown_name("constant", min(unused), constants_in(text))
    return kind


@lru_cache(maxsize=256)
def as_calls(text: str) -> str:
    """The notation of papers, <a, b> and |a|, as inner(a, b) and norm(a)."""
    text = text.replace("\u2265", ">=").replace("\u2264", "<=")
    text = re.sub(r"<([^<>=,]{1,500}),([^<>=]{1,500})>", r"inner(\1,\2)", text)
    return re.sub(r"\|\|?([^|]{1,500})\|\|?", r"norm(\1)", text)


def constants_in(text: str) -> list[str]:
    return [name for name in names_in(as_calls(text)) if name not in ANY_TWO + AT_SOLUTION]


def stated_class(text: str, constants: Scope, name: Any, gradient: Any) -> Assumption:
    if not isinstance(name, str | None) or not isinstance(gradient, bool | None):
        raise InputError("the name of a class is text, and `gradient` is true or false")
    mentioned = set(names_in(as_calls(text)))
    at_solution = not mentioned.isdisjoint(AT_SOLUTION)
    *vectors, f1, f2 = signals = AT_SOLUTION if at_solution else ANY_TWO
    scope = _FormScope(constants.arithmetic)
    scope.values = {key: constants[key] for key in constants_in(text)}
    scope.values |= {key: Tracer({key: ONE}, scope.arithmetic) for key in signals}
    members = []
    with located(f"in the inequality {excerpt(text, 100)}"):
        if at_solution and not mentioned.isdisjoint(ANY_TWO):
            raise InputError("use either y1, y2, ... or y, y_star, ..., not both")
        for weights in (form.weights for form in scope.nonnegative(parse(as_calls(text)))):
            if any(weights.get(key, 0) != 0 for key in vectors):
                raise InputError(NOT_QUADRATIC)
            weight = fmpq(0) + weights.get(f1, 0)
            if weight + weights.get(f2, 0) != 0:
                raise InputError(f"function values must enter through {f1} - {f2}")
            flat = [
                fmpq(1, 2) * (weights.get((a, b), 0) + weights.get((b, a), 0))
                for a, b in product(vectors, repeat=2)
            ]
            Q = constants.arithmetic.matrix(4, 4, flat)
            is_gradient = weight != 0 if gradient is None else gradient
            members.append(Stated(name or "stated", Q, weight, at_solution, is_gradient))
    return intersect(*members)


class QuadraticScope(TracerScope):
    """Reads <a, b> and |a|^2, once `as_calls` has rewritten them."""

    def node(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(ast.Name("inner"), [left, right], []):
                return self._inner(self.node(left), self.node(right))
            case ast.BinOp(ast.Call(ast.Name("norm"), [inside], []), ast.Pow(), power):
                if self.node(power) == 2:
                    return self._inner(*[self.node(inside)] * 2)
                raise InputError(NOT_QUADRATIC)
            case ast.Call(ast.Name("inner" | "norm")):
                raise InputError(NOT_QUADRATIC)
        return super().node(node)

    def _inner(self, left: Any, right: Any) -> Tracer:
        raise NotImplementedError


class _FormScope(QuadraticScope):
    """A quadratic form is a `Tracer` whose keys are pairs of vectors, or function values."""

    def nonnegative(self, tree: ast.expr) -> list[Tracer]:
        """The forms that a comparison says are at least zero."""
        match tree:
            case ast.Compare(left, [ast.GtE() | ast.LtE() | ast.Eq() as op], [right]):
                sides = [self.checked(side) for side in (left, right)]
                if any(not isinstance(side, Tracer) and side != 0 for side in sides):
                    raise InputError(NOT_QUADRATIC)
                excess = Tracer({}, self.arithmetic) + sides[0] - sides[1]
                signs = {ast.GtE: [1], ast.LtE: [-1], ast.Eq: [1, -1]}[type(op)]
                return [excess * sign for sign in signs]
        raise InputError("it needs two sides, with one of >=, <= and == between them")

    def _inner(self, left: Any, right: Any) -> Tracer:
        vectors = (*ANY_TWO[:4], *AT_SOLUTION[:4])
        for side in (left, right):
            if not isinstance(side, Tracer) or any(key not in vectors for key in side.weights):
                raise InputError("<a, b> and |a| take combinations of points y and values u")
        pairs = product(left.weights.items(), right.weights.items())
        return left.like({(a, b): v * w for (a, v), (b, w) in pairs})
