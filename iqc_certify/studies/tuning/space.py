"""Which parameters are tuned, within which bounds, from where and on what scale."""

import math
import random
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.text import number
from iqc_certify.methods.expressions import Scope, names_in, spelt_as
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.spec.posing import LARGEST, Posed
from iqc_certify.spec.spec import Spec

MAX_PARAMETERS = 12
MAX_GUESSES = 400  # each costs a linear witness
EXPONENTS = range(-190, 190)  # the powers of two that a scale may be: those within the input range
NUDGE = fmpq(1, 10**9)  # a relative change that no whole number survives
# Pure numbers, steps in the units of the class, and small steps for a class with no constant L.
GUESSES = ("1/2", "0", "1", "1/L", "0.1/L", "0.01/L", "1/m", "m/L^2", "1e-2", "1e-4", "1e-8")
INFINITIES = {-1: ("-inf",), 1: ("inf", "+inf")}

Tuned = tuple[fmpq, ...]  # a value for each tuned parameter


class Interval(NamedTuple):
    low: fmpq | None = None
    high: fmpq | None = None

    def clip(self, value: fmpq) -> fmpq:
        value = value if self.low is None else max(value, self.low)
        return value if self.high is None else min(value, self.high)

    @property
    def floats(self) -> tuple[float, float]:
        low = -math.inf if self.low is None else float(self.low)
        return low, math.inf if self.high is None else float(self.high)


class ParameterSpace:
    """`start` is the point that the user or the catalogue gave, or None if it is incomplete."""

    def __init__(self, spec: Spec, over: Any = None, bounds: Any = None) -> None:
        self.spec, algorithm = spec, spec.algorithm
        self._given, self._constants = algorithm.given | dict(spec.values), _constants(spec)
        defined = {*algorithm.defaults, *self._given, *self._constants}
        missing = [name for name in algorithm.source.parameters if name not in defined]
        self.example = self._first_valid(missing)
        self.names = self._default_names() if over is None else self._chosen_names(over)
        if unset := [name for name in missing if name not in self.names]:
            raise InputError(f"{algorithm.name} needs a value for {unset[0]}, which is not tuned")
        if not self.names:
            raise InputError(f"{algorithm.name} has no parameter to tune")
        if len(self.names) > MAX_PARAMETERS:
            raise InputError(f"tuning is limited to {MAX_PARAMETERS} parameters at a time")
        self.intervals = self._intervals({} if bounds is None else bounds)
        self._missing = missing
        self._example_point = self.clip([self.example.parameters[name] for name in self.names])
        self.start = None if missing else self._example_point

    def case(self, point: Sequence[fmpq]) -> Posed:
        return self.spec.with_values(dict(zip(self.names, point, strict=True))).pose()

    def clip(self, point: Sequence[fmpq]) -> Tuned:
        return tuple(span.clip(value) for span, value in zip(self.intervals, point, strict=True))

    def fallback(self) -> Tuned:
        """The point to report on when none has a proof."""
        return next(iter(self.guesses()), self._example_point)

    def guesses(self) -> list[Tuned]:
        """Round values and natural steps for each parameter, the best on linear oracles first."""
        values, scope = [], Scope(self.example.parameters)
        for guess in GUESSES:
            with suppress(InputError):
                values.append(scope.evaluate(guess))
        choices = []
        for name, span in zip(self.names, self.intervals, strict=True):
            own = [] if name in self._missing else [scope[name], scope[name] / 10]
            if span.low is not None and span.high is not None:
                own.append((span.low + span.high) / 2)
            choices.append(list(dict.fromkeys(map(span.clip, own + values))))
        rates = {point: self._linear_rho(point) for point in _combinations(choices)}
        return sorted((point for point in rates if rates[point] < math.inf), key=rates.__getitem__)

    def scales(self, point: Tuned) -> list[float]:
        """For each parameter, about the largest change that leaves the method's steps moderate.

        This finds the units of a parameter that starts at zero, whatever m and L are.
        """
        moderate = 2 * max(1.0, self._linear_rho(point))

        def scale(index: int) -> float:
            def too_far(exponent: int) -> bool:
                changes = (sign * fmpq(2) ** exponent for sign in (-1, 1))
                return any(self._linear_rho(_moved(point, index, c)) > moderate for c in changes)

            count = bisect_left(EXPONENTS, True, key=too_far)
            low, high = self.intervals[index].floats
            size = abs(float(point[index]))
            found = 2.0 ** EXPONENTS[count - 1] if 0 < count < len(EXPONENTS) else size or 1.0
            return min(max(found, size / 8), high - low or math.inf)

        return list(map(scale, range(len(point))))

    def _linear_rho(self, point: Tuned) -> float:
        """The rate on linear oracles; infinite if the point gives no valid problem."""
        try:
            witness = slowest_linear(self.case(point).problem)
            return 0.0 if witness is None else float(witness.rho)
        except (InputError, OverflowError):
            return math.inf

    def _first_valid(self, missing: list[str]) -> Posed:
        errors = []
        for guesses in _combinations([GUESSES] * len(missing)):
            self._filled = dict(zip(missing, guesses, strict=True))
            try:
                return self.spec.with_values(self._filled).pose()
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _default_names(self) -> tuple[str, ...]:
        """The parameters of the equations, except those that the user has tied to others."""
        free = [name for name in self.spec.algorithm.source.parameters if not self._fixed(name)]
        given = {name: text for name, text in self._given.items() if isinstance(text, str)}
        return tuple(
            name
            for name in free
            if name not in given or set(free).isdisjoint(names_in(given[name]))
        )

    def _chosen_names(self, over: Any) -> tuple[str, ...]:
        listed = over.replace(",", " ").split() if isinstance(over, str) else over
        is_list = isinstance(listed, list | tuple | set)
        if not is_list or not all(isinstance(name, str) for name in listed):
            raise InputError(f"over must name parameters, as in 'alpha,beta', not {excerpt(over)}")
        if not listed:
            raise InputError("over names no parameter")
        known = self.example.parameters
        listed = [spelt_as(name, known) or name for name in listed]
        for name in listed:
            if name not in known:
                raise unknown_name("parameter", name, (k for k in known if not self._fixed(k)))
            if reason := self._fixed(name):
                raise InputError(f"{name} cannot be tuned: {reason}. A sweep can vary it.")
        return tuple(name for name in known if name in listed)

    def _fixed(self, name: str) -> str | None:
        """Why a name cannot be tuned, if it cannot."""
        posed = self.example
        if name in self._constants:
            return "it describes the problem, not the method"
        value, refusals = posed.parameters[name], []
        for change in (NUDGE, -NUDGE):
            try:
                nearby = {**self._filled, name: value + change * (abs(value) or 1)}
                other = self.spec.with_values(nearby).pose().problem
            except InputError as error:
                refusals.append(error)
                continue
            same = all(
                getattr(other, part) == getattr(posed.problem, part)
                for part in ("assumptions", "mean", "noise")
            )
            return None if same else "it describes the problem, not the method"
        return f"it does not vary continuously ({refusals[0]})"

    def _intervals(self, bounds: Any) -> list[Interval]:
        if not isinstance(bounds, Mapping):
            raise InputError(f"bounds must be like {{'alpha': (0, '2/L')}}, not {excerpt(bounds)}")
        scope, intervals = Scope(self.example.parameters), dict.fromkeys(self.names, Interval())

        def end(value: Any, name: str, sign: int) -> fmpq | None:
            if str(value).strip().lower() in ("", "none", *INFINITIES[sign]):
                return None
            if isinstance(value, str) and set(names_in(value)) & set(self.names):
                raise InputError(f"the bound {excerpt(value)} depends on a tuned parameter")
            exact = scope.evaluate(value, f"a bound on {name}")
            if -sign * exact > LARGEST:
                raise InputError(f"the bounds on {name} leave no value between -1e60 and 1e60")
            return None if sign * exact > LARGEST else exact

        for typed, pair in bounds.items():
            name = spelt_as(str(typed), self.names) or typed
            if name not in self.names:
                raise InputError(
                    f"there are bounds on {excerpt(name)}, but the tuned parameters are "
                    + ", ".join(self.names)
                )
            if intervals[name] != Interval():
                raise InputError(f"the bounds on {name} are given twice")
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(f"the bounds on {name} must be (low, high), not {excerpt(pair)}")
            low, high = intervals[name] = Interval(end(pair[0], name, -1), end(pair[1], name, 1))
            if low is not None and high is not None and low > high:
                raise InputError(
                    f"the lower bound on {name}, {number(low)}, is above the upper, {number(high)}"
                )
        return list(intervals.values())


def _constants(spec: Spec) -> set[str]:
    """The classes' constants under each of their names, and the settings of sampling."""
    names, oracles = spec.names(), spec.algorithm.source.oracles
    keys = {key for own in names.constants.values() for key in own}
    constants = {*keys, *names.settled, *(f"{key}_{oracle}" for key in keys for oracle in oracles)}
    if spec.algorithm.samples:
        constants |= {"n", "m_i", "replacement"}
    return constants


def _moved(point: Tuned, index: int, change: fmpq) -> Tuned:
    return (*point[:index], point[index] + change, *point[index + 1 :])


def _combinations(choices: Sequence[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    """Every combination if they are few; otherwise a fixed sample that favours early choices."""
    if math.prod(map(len, choices)) <= MAX_GUESSES:
        yield from product(*choices)
        return
    draw = random.Random(0)
    for _ in range(MAX_GUESSES):
        yield tuple(line[int(len(line) * draw.random() ** 2)] for line in choices)
