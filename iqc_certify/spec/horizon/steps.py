"""The steps of a method whose coefficients may depend on k, and where its states start and rest."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, located
from iqc_certify.core.exact import (
    ONE,
    ROUNDED_DIGITS,
    ZERO,
    beside,
    echelon,
    round_significant,
    stack,
)
from iqc_certify.core.system import System
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import EXACT, VARYING, Arithmetic, Scope, Varies
from iqc_certify.methods.signals import Tracer, TracerScope
from iqc_certify.methods.tracing import as_tracer

LONGEST = 400  # bits in a term of a sequence, beyond which it is rounded
ONLY_NOISE = "this takes no randomness but gradient noise or mini-batches; `bound` takes any"
MAX_GUESSES = 64  # at which of the undetermined states are iterates


class Noting(Arithmetic):
    """Exact arithmetic that remembers whether it had to round."""

    has_rounded = False

    def __init__(self, rounding: Arithmetic = EXACT) -> None:
        """`rounding` says what stands for an irrational value."""
        super().__init__()
        self.rounding = rounding

    def irrational(self, approximation: fmpq) -> fmpq:
        self.has_rounded = True
        return self.rounding.irrational(approximation)


class Clock:
    """The names at each k. It adds k, and t and t_prev for each pair t_0 and t_next, to a scope."""

    def __init__(self, scope: Scope) -> None:
        self.scope, definitions = scope, scope.definitions
        stems = (name.removesuffix("_next") for name in definitions if name.endswith("_next"))
        self.sequences = [t for t in stems if f"{t}_0" in definitions]
        if taken := definitions.keys() & {*self.sequences, *(f"{t}_prev" for t in self.sequences)}:
            raise InputError(
                f"{min(taken)} belongs to a sequence, and is also a constant: rename it"
            )
        self.counts = "k" not in definitions
        own = ["k"] if self.counts else []
        own += [name for t in self.sequences for name in (t, f"{t}_prev")]
        definitions.update(dict.fromkeys(own, VARYING))
        self._scopes: list[Scope] = []

    def drop_unread(self, readers: Sequence[Any]) -> None:
        """Leave out each sequence that neither these texts nor another definition mentions."""

        def is_read(t: str) -> bool:
            others = (text for name, text in self.scope.definitions.items() if name != f"{t}_next")
            texts = (text for text in (*readers, *others) if isinstance(text, str))
            return any(re.search(rf"\b{t}(_prev|_next)?\b", text) for text in texts)

        self.sequences = list(filter(is_read, self.sequences))

    def varies(self, name: str) -> bool:
        """If it does not, it is evaluated now, once for all steps."""
        try:
            _ = self.scope[name]
        except Varies:
            return True
        return False

    def at(self, k: int) -> Scope:
        while len(self._scopes) <= k:
            self._scopes.append(self._next())
        return self._scopes[k]

    def _next(self) -> Scope:
        scope, k = self.scope, len(self._scopes)
        now = Scope({}, scope.arithmetic)
        now.definitions, now.values = scope.definitions, dict(scope.values)
        if self.counts:
            now.values["k"] = fmpq(k)
        for t in self.sequences:
            before = self._scopes[-1] if k else None
            terms = (
                (self._shortened(before[f"{t}_next"]), before[t])
                if before
                else [scope[f"{t}_0"]] * 2
            )
            now.values[t], now.values[f"{t}_prev"] = terms
        return now

    def merged(self) -> Scope:
        """Every name that has been evaluated at some k."""
        total = Scope({})
        for scope in (self.scope, *self._scopes):
            total.values |= scope.values
        return total

    def _shortened(self, value: fmpq) -> fmpq:
        if value.height_bits() <= LONGEST:
            return value
        return self.scope.arithmetic.irrational(round_significant(value, ROUNDED_DIGITS))


def steps_of(algorithm: Algorithm, clock: Clock, count: int) -> tuple[System, ...]:
    """One period, or the first `count` if they depend on k."""
    source = algorithm.source
    if not [name for name in source.parameters if clock.varies(name)]:
        steps: Sequence[Any] = source.build(clock.scope).steps  # which refuses to give a k
    else:
        steps = []
        for k in range(max(count, 1)):
            with located(f"at k = {k}"):
                period = source.build(clock.at(k)).steps
            steps.append(period[k % len(period)])
    if any(step.is_random for step in steps):
        raise InputError(ONLY_NOISE)
    return tuple(steps)


def rest_of(steps: Sequence[System], oracles: Sequence[str], starts: Mapping[str, str]) -> fmpq_mat:
    """A fixed point of all the steps, as a map from (x*, u*_2, ...).

    If there are several, it is one in which each state is an iterate or rests at no multiple of x*.
    """
    size = len(steps[0].states)
    equations = stack(*(beside(*step.fixed_point_equations(oracles)) for step in steps))
    reduced, pivots = echelon(equations)
    if pivots and pivots[-1] >= size:
        raise InputError(
            "the solutions of the problem are not fixed points of all the steps. The weights on "
            "the iterates must add up to 1 exactly: with floats, write x + b*(y - x) and not "
            "(1 - b)*x + b*y. A run that is no such method can be a WrittenRun."
        )
    free = [i for i in range(size) if i not in pivots]
    at_zero = [i for i, state in enumerate(steps[0].states) if starts.get(state, "").strip() == "0"]
    found = []
    for guess in islice(product((ONE, ZERO), repeat=len(free)), MAX_GUESSES):
        rest = fmpq_mat(size, len(oracles))
        for i, value in zip(free, guess, strict=True):
            rest[i, 0] = value
        for pivot, line in zip(pivots, reduced.tolist(), strict=True):
            for j, entry in enumerate(line[size:]):
                rest[pivot, j] = entry - sum((line[i] * rest[i, j] for i in free), start=ZERO)
        if not free or all(rest[i, 0] in (0, 1) for i in range(size)):
            found.append(rest)
    if not found:
        raise InputError("it is unclear which of the method's states are iterates")
    return min(found, key=lambda rest: sum(rest[i, 0] != 0 for i in at_zero))


def stated_starts(
    starts: Mapping[str, str], usual: dict[str, fmpq], scope: Scope
) -> dict[str, fmpq]:
    """Each state as a multiple of x0."""
    signals = TracerScope(scope.arithmetic)
    stated = {f"{state}_0": text for state, text in starts.items()}
    signals.definitions, signals.values = scope.definitions | stated, dict(scope.values)
    multiples = {f"{state}_0": c for state, c in usual.items() if state not in starts} | {"x0": ONE}
    signals.values |= {name: Tracer({"x0": c}, scope.arithmetic) for name, c in multiples.items()}
    found = dict(usual)
    for state in starts:
        with located(f"the start of {state} must be a multiple of x0"):
            start = as_tracer(signals[f"{state}_0"], scope.arithmetic)
        found[state] = start.weights.get("x0", ZERO)
    return found
