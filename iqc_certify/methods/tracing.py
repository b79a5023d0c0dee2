"""Update equations, traced to their matrices."""

import inspect
import traceback
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.exact import Maker, Matrix
from iqc_certify.core.system import MAX_CALLS
from iqc_certify.methods.expressions import Scope
from iqc_certify.methods.signals import Parameter, Signal, coefficient
from iqc_certify.methods.source import Draft, Source

EXPLICIT = ("grad", "forward")  # called as grad(y)
IMPLICIT = ("prox", "resolvent")  # called as prox(v, step)


def oracle_names(keywords: Sequence[str]) -> dict[str, str]:
    """The function or operator behind each oracle keyword.

    `prox_g` belongs to g. Without a suffix an oracle belongs to f, except that a bare `prox` or
    `resolvent` belongs to g when f is taken.
    """
    split = {keyword: keyword.partition("_")[::2] for keyword in keywords}
    oracles = {
        keyword: parts for keyword, parts in split.items() if parts[0] in EXPLICIT + IMPLICIT
    }
    taken = any(name == "f" or (not name and verb in EXPLICIT) for verb, name in oracles.values())
    return {
        keyword: name or ("g" if verb in IMPLICIT and taken else "f")
        for keyword, (verb, name) in oracles.items()
    }


class Traced(Source):
    """A step that is run on signals to find its matrices.

    A state named in `tables` has one entry for each component f_i. The step sees the entry of the
    drawn index, `mean(table)` is the mean of all entries, and `grad` is the gradient of f_i.
    """

    states: tuple[str, ...]
    keywords: dict[str, str]  # the oracle behind each of `grad`, `prox_g`, ...

    def step(
        self, states: list[Signal], oracles: Mapping[str, Callable[..., Signal]], scope: Scope
    ) -> list[Signal]:
        """The next states."""
        raise NotImplementedError

    @property
    def explicit(self) -> tuple[str, ...]:
        return tuple(name for key, name in self.keywords.items() if key.startswith(EXPLICIT))

    def usual_class(self, oracle: str) -> str | tuple[str, ...]:
        verbs = {key.partition("_")[0] for key, name in self.keywords.items() if name == oracle}
        leads = oracle == (*self.explicit, *self.oracles)[0]
        if "forward" in verbs:
            return "strongly-monotone & lipschitz"
        if "resolvent" in verbs:
            return ("strongly-monotone & lipschitz", "strongly-monotone") if leads else "monotone"
        if "grad" in verbs:
            return "smooth-strongly-convex"
        return ("smooth-strongly-convex", "strongly-convex") if leads else "convex"

    def draft(self, scope: Scope, make: Maker = fmpq_mat) -> Draft:
        calls, results = self._run(scope)
        inputs: list[Hashable] = list(range(len(calls)))

        def matrix(signals: Sequence[Signal], keys: Sequence[Hashable]) -> Matrix:
            flat = [signal.weights.get(key, 0) for signal in signals for key in keys]
            return make(len(signals), len(keys), flat)

        points = [point for _, point in calls]
        if not self.tables:
            return Draft.linear(
                matrix(results, self.states),
                matrix(results, inputs),
                matrix(points, self.states),
                matrix(points, inputs),
                self.states,
                tuple(oracle for oracle, _ in calls),
            )
        shared = tuple(name for name in self.states if name not in self.tables)
        means: list[Hashable] = [*shared, *(("mean", table) for table in self.tables)]
        if len(calls) != 1 or any(
            w != 0 for key, w in points[0].weights.items() if key not in means
        ):
            raise InputError(
                "a table method takes one gradient a step, at a point made of the shared states "
                "and the means of the tables"
            )
        ordered = [results[self.states.index(name)] for name in shared + self.tables]
        update = matrix(ordered, [*means, *self.tables, *inputs])
        return Draft.table(shared, self.tables, matrix(points, means), update)

    def _run(self, scope: Scope) -> tuple[list[tuple[str, Signal]], list[Signal]]:
        """Each call's oracle and point, and the next states."""
        calls: list[tuple[str, Signal]] = []

        def record(oracle: str, point: Any) -> Signal:
            if len(calls) >= MAX_CALLS:
                raise InputError(f"a step is limited to {MAX_CALLS} oracle calls")
            calls.append((oracle, as_signal(point)))
            return Signal({len(calls) - 1: 1})

        def explicit(keyword: str, *arguments: Any) -> Signal:
            if len(arguments) != 1:
                raise InputError(f"{keyword} takes one point, as in {keyword}(x)")
            return record(self.keywords[keyword], *arguments)

        def implicit(keyword: str, point: Any = None, step: Any = None, *extra: Any) -> Signal:
            if step is None or extra or isinstance(step, Signal):
                raise InputError(f"{keyword} takes a point and a step, as in {keyword}(x, alpha)")
            size = coefficient(step)
            if isinstance(size, fmpq) and size <= 0:
                raise InputError("a proximal step must be positive")
            result = as_signal(point) - record(self.keywords[keyword], point) * size
            calls[-1] = (self.keywords[keyword], result)
            return result

        oracles: dict[str, Callable[..., Signal]] = {
            keyword: partial(explicit if keyword.startswith(EXPLICIT) else implicit, keyword)
            for keyword in self.keywords
        }
        if self.tables:
            oracles["mean"] = self._mean
        return calls, self.step([Signal({name: 1}) for name in self.states], oracles, scope)

    def _mean(self, value: Any) -> Signal:
        if any(isinstance(key, int) for key in as_signal(value).weights):
            raise InputError("mean() takes tables, not the drawn gradient")
        parts = (
            Signal({("mean", k) if k in self.tables else k: w})
            for k, w in as_signal(value).weights.items()
        )
        return sum(parts, start=Signal({}))


class Equations(Traced):
    """`update(*states, **oracles, **parameters)` returns the next states."""

    def __init__(self, update: Callable[..., Any], tables: Sequence[str] = ()) -> None:
        self.update, self.tables = update, tuple(tables)
        signature = inspect.signature(update).parameters.values()
        keywords = {p.name: p.default for p in signature if p.kind == p.KEYWORD_ONLY}
        self.states = tuple(p.name for p in signature if p.name not in keywords)
        self.keywords = oracle_names(list(keywords))
        self.oracles = tuple(dict.fromkeys(self.keywords.values()))
        special = {*self.keywords, *(["mean"] if tables else [])}
        self.parameters = tuple(name for name in keywords if name not in special)
        empty = inspect.Parameter.empty
        self.defaults = {
            name: keywords[name] for name in self.parameters if keywords[name] is not empty
        }
        self.accepted = frozenset(keywords)
        if not self.states or oracle_names(self.states):
            raise InputError(
                "write the states first, then a `*`, then the oracles and parameters, as in "
                "`def method(x, *, grad, alpha)`"
            )
        for table in set(self.tables) - set(self.states):
            raise unknown_name("table", table, self.states)
        self._repeats = False  # whether two runs have been seen to agree

    def draft(self, scope: Scope, make: Maker = fmpq_mat) -> Draft:
        draft = super().draft(scope, make)
        if not self._repeats and scope.arithmetic.rounds:
            if any(super(Equations, self).draft(scope, make) != draft for _ in range(3)):
                raise InputError(
                    "the update changes from one call to the next, as with a counter or a random "
                    "number. Every step must be the same; for steps that repeat, see `periodic`."
                )
            self._repeats = True
        return draft

    def step(
        self, states: list[Signal], oracles: Mapping[str, Callable[..., Signal]], scope: Scope
    ) -> list[Signal]:
        arguments: dict[str, Any] = {k: call for k, call in oracles.items() if k in self.accepted}
        for name in self.parameters:
            value = scope[name]
            arguments[name] = Parameter(value) if isinstance(value, fmpq) else value
        try:
            returned = self.update(*states, **arguments)
        except ZeroDivisionError as error:
            raise InputError(f"{self._place(error)}: division by zero") from error
        except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
            raise InputError(f"{self._place(error)}: {error}") from error
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(self.states) or any(result is None for result in results):
            raise InputError(
                f"the update must return the next {', '.join(self.states)}, in that order"
            )
        return [as_signal(result) for result in results]

    def _place(self, error: Exception) -> str:
        """The line of the user's function at which an error arose."""
        filename = getattr(getattr(self.update, "__code__", None), "co_filename", None)
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
        if not frames:
            return "in the update"
        last = frames[-1]
        return f"{last.name}, line {last.lineno}" + (f" ({last.line})" if last.line else "")


def as_signal(value: Any) -> Signal:
    return Signal({}) + value
