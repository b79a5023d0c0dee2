"""The names that a user defines, each by a number or by an expression such as `2/(m+L)`."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.exact import (
    Scalar,
    Symbolic,
    rational,
)
from iqc_certify.core.expressions import MAX_BITS as MAX_BITS
from iqc_certify.core.expressions import Arithmetic, Evaluator, parse
from iqc_certify.core.expressions import names_in as names_in
from iqc_certify.core.text import number

EXACT = Arithmetic()


def whole_number(value: Any, name: str) -> int:
    if isinstance(value, Symbolic):
        if not value.is_whole():
            raise InputError(f"{name} must be a whole number, and cannot vary continuously")
        return value  # type: ignore[return-value]
    exact = rational(value, name)
    if exact.q != 1 or not 1 <= exact <= 10**30:
        raise InputError(f"{name} must be a whole number from 1 to 1e30, not {number(exact)}")
    return int(exact.p)


def spelt_as(name: str, known: Iterable[str]) -> str | None:
    """The one known name that differs from `name` in letter case at most."""
    matches = {option for option in known if option.lower() == name.lower()}
    return name if name in matches else matches.pop() if len(matches) == 1 else None


class Varies(InputError):
    """A value was asked for once, and it changes from step to step."""


VARYING = object()  # the definition of a name that has a value only within a step


def needs_bound(name: str) -> str:
    return (
        f"this needs a constant, and it depends on {name}. The steps of a method may: `bound` "
        "then gives a bound after N steps, and `rate` seeks one for every k if nothing is drawn or "
        "mixed. Steps that repeat go in [schedule]"
    )


class Scope(Evaluator):
    """Named values, each a number or an expression in the others, evaluated when first needed."""

    def __init__(self, definitions: Mapping[str, Any], arithmetic: Arithmetic = EXACT) -> None:
        self.definitions = dict(definitions)
        self.arithmetic = arithmetic
        self.values: dict[str, Any] = {}  # those evaluated so far; a step also keeps signals here
        self._pending: list[str] = []

    def __getitem__(self, name: str) -> Scalar:
        if name not in self.values:
            if name not in self.definitions:
                usual = spelt_as(name, self.definitions.keys() - {"k"})  # K could as well be N
                if usual is not None and name != "M":  # M is also a common name for L
                    return self[usual]
                if name in ("k", "N", "R") or f"{name}_0" in self.definitions:
                    raise InputError(needs_bound(name))
                if name.lower() in ("nan", "inf", "infinity"):
                    raise InputError(f"{name} is not a finite number")
                raise unknown_name("name", name, self.definitions)
            if name in self._pending:
                raise InputError(f"{name} is defined in terms of itself")
            self._pending.append(name)
            try:
                self.values[name] = self.evaluate(self.definitions[name], name)
            finally:
                self._pending.pop()
        return self.values[name]

    def evaluate(self, value: Any, name: str = "a value") -> Scalar:
        """A number, or the value of an expression. `name` is for messages."""
        result = self.optional(value, name)
        if result is None:
            raise InputError(f"{name} has no value")
        return result

    def optional(self, value: Any, name: str) -> Scalar | None:
        """As `evaluate`, but the expression may come to None."""
        if value is VARYING:
            raise Varies(f"{name} changes from step to step, and a constant is needed here")
        if not isinstance(value, str):
            return self.arithmetic.number(value, name)
        try:
            return self.node(parse(value))
        except ZeroDivisionError:
            raise InputError(f"{name} = {excerpt(value)} divides by zero") from None
        except RecursionError:
            raise InputError(f"{name} depends on too long a chain of other names") from None
        except (TypeError, AttributeError):
            raise InputError(f"{name} = {excerpt(value)} is not valid arithmetic") from None
        except InputError as error:
            if len(self._pending) > 1:
                raise
            raise type(error)(f"in {name} = {excerpt(value)}: {error}") from None

    def node(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(ast.Name("given"), [ast.Name(name), otherwise], []):
                return self[name] if name in self.definitions else self.node(otherwise)
        return super().node(node)
