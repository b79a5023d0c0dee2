"""A start or a measure from a user's text. It is parsed, and never executed.

    f(x) - f_star + |grad(x)|^2/(2*L) + m*|z - x_star|^2

The names are the method's states. f is the objective and grad the sum of the oracles. x_star is
the solution, and rest(z) is where the state z rests.
"""

import ast
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, excerpt, located, unknown_name
from iqc_certify.core.exact import ONE, ZERO, submatrix
from iqc_certify.core.horizon.quantity import Gap, Quantity, Reading
from iqc_certify.methods.expressions import Scope, parse
from iqc_certify.methods.signals import Tracer
from iqc_certify.spec.inequalities import NOT_QUADRATIC, QuadraticScope, as_calls

_OPTIMUM = "f_star"


class _Star(NamedTuple):
    """The key of a state's value at rest."""

    state: str


class _Product(NamedTuple):
    left: Reading
    right: Reading


class Vocabulary(QuadraticScope):
    """A vector is a `Tracer` on states, stars and gradients; a scalar on products and values."""

    def __init__(self, states: Sequence[str], rest: fmpq_mat, outer: Scope) -> None:
        super().__init__(outer.arithmetic)
        self.states, self.rest = states, rest
        self.definitions, self.values = outer.definitions, dict(outer.values)
        keys: dict[str, Hashable] = {f"{state}_star": _Star(state) for state in states}
        keys |= {"x_star": "x*", _OPTIMUM: _OPTIMUM, **{state: state for state in states}}
        self.values |= {name: Tracer({key: ONE}, self.arithmetic) for name, key in keys.items()}
        self.outer = outer

    def node(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if name not in self.values:
                if name not in self.definitions:
                    raise unknown_name("name", name, [*self.values, *self.definitions])
                return self.outer[name]
            case ast.Call(ast.Name("rest"), [ast.Name(state)], []) if state in self.states:
                return self._single(_Star(state))
            case ast.Call(ast.Name("f" | "F"), [ast.Name("x_star")], []):
                return self[_OPTIMUM]
            case ast.Call(ast.Name("f" | "F"), [point], []):
                return self._single(Gap(ONE, self._point(self.node(point))))
            case ast.Call(ast.Name("grad" | "forward"), [point], []):
                return self._single(Reading("gradient", self._point(self.node(point))))
        return super().node(node)

    def _single(self, key: Hashable) -> Tracer:
        return Tracer({key: ONE}, self.arithmetic)

    def _point(self, value: Any) -> tuple[fmpq, ...]:
        if not isinstance(value, Tracer) or not value.support.issubset(self.states):
            raise InputError(f"a point must be a combination of {', '.join(self.states)}")
        return tuple(value.weights.get(state, ZERO) for state in self.states)

    def _readings(self, value: Any) -> dict[Reading, fmpq]:
        if not isinstance(value, Tracer) or any(
            isinstance(key, Gap | _Product) or key == _OPTIMUM for key in value.support
        ):
            raise InputError("<a, b> and |a| take combinations of states and gradients")
        weights = [value.weights.get(state, ZERO) for state in self.states]
        stars = [value.weights.get(_Star(state), ZERO) for state in self.states]
        left = fmpq_mat([[w + star for w, star in zip(weights, stars, strict=True)]]) * self.rest
        left[0, 0] += value.weights.get("x*", ZERO)
        if any(left):
            raise InputError(
                "a vector must vanish at the solution, as x - x_star or z - rest(z) does"
            )
        found = {key: w for key, w in value.weights.items() if isinstance(key, Reading)}
        return found | ({Reading("error", tuple(weights)): ONE} if any(weights) else {})

    def _inner(self, left: Any, right: Any) -> Tracer:
        lefts, rights = self._readings(left), self._readings(right)
        weights: dict[Hashable, fmpq] = {
            _Product(a, b): v * w for a, v in lefts.items() for b, w in rights.items()
        }
        return Tracer(weights, self.arithmetic)

    def point(self, text: str) -> tuple[fmpq, ...]:
        with located(f"in the output {excerpt(text)}"):
            return self._point(self.checked(parse(text)))

    def quantity(self, text: str, what: str) -> Quantity:
        with located(f"in the {what} {excerpt(text, 100)}"):
            total = self.checked(parse(as_calls(text)))
            if not isinstance(total, Tracer):
                raise InputError(NOT_QUADRATIC)
            terms = {key: weight for key, weight in total.weights.items() if weight}
            optimum = terms.pop(_OPTIMUM, ZERO)
            if not all(isinstance(key, Gap | _Product) for key in terms):
                raise InputError(NOT_QUADRATIC)
            values = [Gap(w, key.point) for key, w in terms.items() if isinstance(key, Gap)]
            if sum((gap.weight for gap in values), start=optimum):
                raise InputError("function values must enter as differences, as in f(x) - f_star")
            products = {key: w for key, w in terms.items() if isinstance(key, _Product)}
            readings = list(dict.fromkeys(reading for pair in products for reading in pair))
            Q = fmpq_mat(len(readings), len(readings))
            for (left, right), weight in products.items():
                Q[readings.index(left), readings.index(right)] += weight / 2
            Q += Q.transpose()
            used = [i for i, line in enumerate(Q.tolist()) if any(line)]
            return Quantity(
                tuple(readings[i] for i in used), submatrix(Q, used, used), tuple(values)
            )
