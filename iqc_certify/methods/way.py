"""One way that a step can go: the calls of the equation language, as they are recorded."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from typing import Any, Protocol

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, ZERO, Scalar, is_zero
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError
from iqc_certify.core.programs import calls
from iqc_certify.core.programs.calls import DRAWN, EACH, WHOLE, Call, Row
from iqc_certify.core.programs.program import MAX_LINES, Outcome
from iqc_certify.core.programs.surroundings import CoordinateBlocks, Draw, Epoch
from iqc_certify.core.system import MAX_STATES
from iqc_certify.core.text import number
from iqc_certify.methods import surroundings
from iqc_certify.methods.expressions import Scope, whole_number
from iqc_certify.methods.signals import Parameter, Tracer, as_tracer, coefficient
from iqc_certify.methods.surroundings import optional
from iqc_certify.methods.verbs import MAIN


class Step(Protocol):
    """What is recorded: update equations in Python or in text."""

    states: tuple[str, ...]
    tables: tuple[str, ...]
    keywords: dict[str, str]
    verbs: tuple[str, ...]
    matrices: Mapping[str, Any]

    def checked_step(self, run: Callable[[list[Tracer]], Any], scope: Scope) -> Any: ...

    def step(
        self, states: list[Tracer], oracles: Mapping[str, Callable[..., Any]], scope: Scope
    ) -> list[Tracer]: ...


@dataclass(frozen=True)
class Sample:
    """What `draw` returns, for `grad` to take."""

    draw: int


@dataclass
class Common:
    """What the outcomes of one step have in common."""

    source: Step
    scope: Scope
    sampled: str | None
    noise: Noise | None
    notes: list[str]
    local: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.is_network = "mix" in self.source.verbs
        self.transitions = surroundings.evaluated(self.source.matrices, "transitions", self.scope)
        self.linear_map = surroundings.linear_map_of(self.scope)
        self.batches: list[Draw] = []
        self.blocks: CoordinateBlocks | None = None
        self.epoch: Epoch | None = None
        self.modes = 1
        self.named: list[Call] = []


class Way:
    """One run of the step. Each public method is a call of the equation language."""

    def __init__(self, common: Common, mode: int, coins: tuple[bool, ...]) -> None:
        self.common, self.scope, self.mode = common, common.scope, mode
        self.coins, self.flipped, self.probability = list(coins), 0, ONE
        self.calls: list[Call] = []
        self.draws: list[Draw] = []  # after the usual one
        self.past: dict[str, Row] = {}  # the next value of each state that a delay adds
        self.is_local = dict.fromkeys(common.local, True)
        self.mode_is_for: str | None = None
        self.has_noise = False  # whether a call has taken the error of a noise model
        self.means_shared = False  # whether it took the mean of a value that all clients share
        self.of_tables: dict[Hashable, str] = {}  # the call for each entry or mean that was read

    @classmethod
    def taken(
        cls, common: Common, mode: int, coins: tuple[bool, ...], states: list[Tracer]
    ) -> "Way":
        way, source = cls(common, mode, coins), common.source
        way.like = states[0].like
        verbs = {verb: _counted(verb, getattr(way, verb)) for verb in source.verbs}
        for keyword, oracle in source.keywords.items():
            if keyword.startswith("lmo"):
                raise InputError("lmo cannot be combined with this method's other calls")
            call = way.explicit if keyword.startswith(("grad", "forward")) else way.implicit
            verbs[keyword] = _counted(keyword, partial(call, oracle))
        way.results = source.step(states, verbs, way.scope)
        following = dict(zip(source.states, map(way.row, way.results), strict=True)) | way.past
        way.outcome = Outcome(tuple(way.calls), following, way.probability, mode)
        way.local_states = {state for state, row in following.items() if way._differs(row)}
        return way

    like: Callable[[dict[Hashable, Scalar]], Tracer]
    results: list[Tracer]
    outcome: Outcome
    local_states: set[str]

    def agrees_with(self, other: "Way") -> bool:
        return self.outcome == other.outcome

    def row(self, value: Any) -> Row:
        row: dict[str, Scalar] = {}
        for key, weight in as_tracer(value, self.scope.arithmetic).weights.items():
            if not is_zero(weight):
                row[self._name(key)] = weight
        return row

    def _name(self, key: Any) -> str:
        if isinstance(key, int):
            return self.calls[key].name
        if isinstance(key, str) and key not in self.common.source.tables:
            return key
        if key not in self.of_tables:
            if isinstance(key, str):
                self._sample(None)
                self._record(calls.Entry(f"{key}_i", {key: ONE}))
            else:
                self._record(calls.Mean(f"mean_{key[1]}", {key[1]: ONE}))
            self.of_tables[key] = self.calls[-1].name
        return self.of_tables[key]

    def _differs(self, row: Row) -> bool:
        return any(self.is_local.get(name, False) for name in row)

    def _record(self, call: Call) -> Tracer:
        """A call that another outcome makes too has its name there. The others get a number."""
        if len(self.calls) >= MAX_LINES:
            raise InputError(f"a step is limited to {MAX_LINES} calls")
        named, own = self.common.named, {earlier.name for earlier in self.calls}
        same = (one for one in named if one.name not in own and replace(call, name=one.name) == one)
        if (found := next(same, None)) is None:
            taken = {*self.common.source.states, *self.past, *(one.name for one in named)}
            stem, count = call.name, 1 if len(call.name) == 1 else 0
            while (name := f"{stem}{count or ''}") in taken:
                count += 1
            named.append(found := replace(call, name=name))
        self.is_local[found.name] = found.returns_local(any(map(self._differs, found.rows)))
        self.calls.append(found)
        return self.like({len(self.calls) - 1: ONE})

    def _number(self, value: Any, what: str) -> Scalar:
        if isinstance(value, Tracer | Sample):
            raise InputError(f"{what} must be a number")
        return coefficient(value, self.scope.arithmetic)

    def _sample(self, sample: Any) -> int:
        """The number of a draw. Outcomes share it, so it must have one size in all of them."""
        if not isinstance(sample, Sample | None):
            raise InputError("after its point, a call takes only what draw() has returned")
        batches, wanted = self.common.batches, [surroundings.usual_draw(self.scope), *self.draws]
        if batches[: len(wanted)] != wanted[: len(batches)]:
            raise InputError("each draw must have the same size in every outcome of the step")
        batches += wanted[len(batches) :]
        return 0 if sample is None else sample.draw

    def _oracle(self, oracle: str, point: Any, step: Scalar, sample: Any, of: str | None) -> Tracer:
        is_sum = oracle == self.common.sampled
        of = of or (WHOLE if not is_sum else EACH if self.common.is_network else DRAWN)
        if sample is not None and of != DRAWN:
            raise InputError(f"{oracle} is not sampled here, so it takes no draw")
        draw = self._sample(sample) if of == DRAWN else 0
        return self._record(calls.OracleCall("u", self.row(point), oracle, of, draw, step))

    def _with_noise(self, u: Tracer, point: Any) -> Tracer:
        noise, each = self.common.noise, self.is_local[self.calls[-1].name]
        self.has_noise = True
        if isinstance(noise, RelativeError):
            return self.inexact(u, noise.delta)
        if isinstance(noise, GradientNoise):
            about = self.row(point) if noise.beta2 else {}
            error = calls.Error(
                "e", about, True, noise.beta2, noise.sigma2, each, bool(noise.beta2)
            )
            return u + self._record(error)
        if noise is not None:
            raise InputError("this kind of noise cannot be combined with this method's calls")
        return u

    def explicit(self, oracle: str, point: Any, sample: Any = None) -> Tracer:
        return self._with_noise(self._oracle(oracle, point, ZERO, sample, None), point)

    def implicit(self, oracle: str, point: Any, step: Any, sample: Any = None) -> Tracer:
        return self._proximal(oracle, point, step, sample, None)

    def _proximal(self, oracle: str, point: Any, step: Any, sample: Any, of: str | None) -> Tracer:
        if (size := self._number(step, "a proximal step")) <= 0:
            raise InputError("a proximal step must be positive")
        return self._oracle(oracle, point, size, sample, of) * -size + point

    def full_grad(self, point: Any) -> Tracer:
        return self._with_noise(self._oracle(MAIN, point, ZERO, None, WHOLE), point)

    def local_grad(self, point: Any) -> Tracer:
        return self._with_noise(self._oracle(MAIN, point, ZERO, None, EACH), point)

    def local_prox(self, point: Any, step: Any) -> Tracer:
        return self._proximal(MAIN, point, step, None, EACH)

    def draw(self, batch: Any = 1) -> Sample:
        size = whole_number(self._number(batch, "a batch"), "batch")
        self.draws.append(replace(surroundings.usual_draw(self.scope), batch=size))
        return Sample(len(self.draws))

    def mean(self, vector: Any) -> Tracer:
        row = self.row(vector)
        self.means_shared |= not self._differs(row)
        return self._record(calls.Mean("m", row))

    def mix(self, vector: Any) -> Tracer:
        return self._record(calls.Mix("w", self.row(vector)))

    def coin(self, probability: Any) -> Parameter:
        if not 0 <= (chance := self._number(probability, "a probability")) <= 1:
            raise InputError(f"a probability lies from 0 to 1, and is not {number(chance)}")
        if chance not in (0, 1):
            if self.flipped == len(self.coins):
                self.coins.append(True)
            heads, self.flipped = self.coins[self.flipped], self.flipped + 1
            self.probability *= chance if heads else 1 - chance
            chance = fmpq(heads)
        return Parameter(chance, self.scope.arithmetic)

    def switch(self, count: Any) -> Parameter:
        size = whole_number(self._number(count, "a number of modes"), "a number of modes")
        self._has_modes(size, "switch")
        return Parameter(fmpq(self.mode), self.scope.arithmetic)

    def _has_modes(self, count: int, purpose: str) -> None:
        if self.mode_is_for not in (None, "delays") or (self.mode_is_for, purpose) == (
            "delays",
            "switch",
        ):
            raise InputError("a step has one mode: one switch, which it may name, or its delay")
        if self.common.modes not in (1, count):
            raise InputError("a step must have the same number of modes in every outcome")
        self.mode_is_for = purpose
        self.common.modes = count

    def delayed(self, vector: Any) -> Tracer:
        fixed, longest = (optional(self.scope, name) for name in ("delay", "max_delay"))
        if (chain := self.common.transitions) is not None and (fixed, longest) == (None, None):
            longest = fmpq(chain.nrows() - 1)
        if (fixed is None) == (longest is None):
            raise InputError(
                "a delay needs one of: delay, max_delay, or the transitions of a chain"
            )
        length = fixed if longest is None else longest
        if length is None or length.q != 1 or not 0 <= length < MAX_STATES:
            raise InputError(f"a delay is a whole number of steps below {MAX_STATES}")
        if longest is not None:
            self._has_modes(int(length.p) + 1, "delays")
        row, values = self.row(vector), [vector]
        stem = next(iter(row)) if list(row.values()) == [1] else "v"
        for lag in range(1, int(length.p) + 1):
            name = f"{stem}_prev{lag if lag > 1 else ''}"
            while name in self.common.source.states or name in self.past:
                name += "_"
            self.past[name], row = row, {name: ONE}
            values.append(self.like({name: ONE}))
        return as_tracer(values[-1 if longest is None else self.mode], self.scope.arithmetic)

    def anchor(self, vector: Any) -> Tracer:
        """The iterate as it was at the start of the epoch."""
        (first, *_), name = self.common.source.states, "anchor"
        if self.row(vector) != {first: ONE} or "epoch" not in self.scope.definitions:
            raise InputError("anchor takes the iterate itself, and needs a value for epoch")
        name += "_" * (name == first)
        steps = whole_number(self.scope["epoch"], "epoch")
        self.common.epoch = Epoch(name, steps, surroundings.switch(self.scope, "averaged"))
        self.past[name] = {name: ONE}
        return self.like({name: ONE})

    def block(self, vector: Any, count: Any) -> Tracer:
        size = whole_number(self._number(count, "a number of blocks"), "the number of blocks")
        blocks = CoordinateBlocks(size, optional(self.scope, "L_block"))
        if self.common.blocks not in (None, blocks):
            raise InputError("a step has one partition into blocks")
        self.common.blocks = blocks
        return self._record(calls.Coordinates("b", self.row(vector)))

    def _erred(self, vector: Any, zero_mean: bool, relative: Scalar, absolute: Scalar) -> Tracer:
        row = self.row(vector)
        error = calls.Error(
            "e", row if relative else {}, zero_mean, relative, absolute, self._differs(row)
        )
        return self._record(error) + vector

    def _size(self, value: Any, name: str) -> Scalar:
        if (size := self._number(value, name)) < 0:
            raise InputError(f"{name} cannot be negative, and is {number(size)}")
        return size

    def compress(self, vector: Any, omega: Any) -> Tracer:
        return self._erred(vector, True, self._size(omega, "omega"), ZERO)

    def contract(self, vector: Any, contraction: Any) -> Tracer:
        if not 0 < (share := self._number(contraction, "a contraction")) <= 1:
            raise InputError(f"a contraction lies above 0 and up to 1, and is not {number(share)}")
        return self._erred(vector, False, 1 - share, ZERO)

    def noisy(self, vector: Any, variance: Any) -> Tracer:
        return self._erred(vector, True, ZERO, self._size(variance, "a variance"))

    def inexact(self, vector: Any, share: Any) -> Tracer:
        return self._erred(vector, False, self._size(share, "a relative error") ** 2, ZERO)

    def perturb(self, vector: Any, size: Any) -> Tracer:
        return self._erred(vector, False, ZERO, self._size(size, "the size of an error") ** 2)

    def linear_map(self, vector: Any) -> Tracer:
        return self._mapped(vector, adjoint=False)

    def adjoint(self, vector: Any) -> Tracer:
        return self._mapped(vector, adjoint=True)

    def _mapped(self, vector: Any, adjoint: bool) -> Tracer:
        if self.common.linear_map is None:
            return as_tracer(vector, self.scope.arithmetic)
        return self._record(calls.Mapped("w", self.row(vector), adjoint))

    def argmin(self, vector: Any, step: Any) -> Tracer:
        if self.common.linear_map is None:
            return self._proximal(MAIN, vector, step, None, WHOLE)
        size = self._number(step, "a proximal step")
        return self._record(calls.Argmin("x", self.row(vector), MAIN, size))

    def partial_x(self, x: Any, y: Any) -> Tracer:
        return self._partial(x, y, in_dual=False)

    def partial_y(self, x: Any, y: Any) -> Tracer:
        return self._partial(x, y, in_dual=True)

    def _partial(self, x: Any, y: Any, in_dual: bool) -> Tracer:
        u = self._record(calls.Partial("u", self.row(x), self.row(y), MAIN, in_dual))
        return self._with_noise(u, y if in_dual else x)


def _counted(name: str, call: Callable[..., Any]) -> Callable[..., Any]:
    """The call, with a message for the wrong number of arguments."""

    def checked(*arguments: Any, **keywords: Any) -> Any:
        try:
            return call(*arguments, **keywords)
        except TypeError:
            try:
                signature(call).bind(*arguments, **keywords)
            except TypeError:
                needed = [
                    p.name for p in signature(call).parameters.values() if p.default is p.empty
                ]
                raise InputError(f"{name} is called as {name}({', '.join(needed)})") from None
            raise

    return checked
