"""A program carried out on signals. It notes all that the assumptions will have to explain.

Every vector is a deviation from the fixed point. An oracle's answer at a point of level t is a new
signal in every block up to that level: it is a function of the point, and no more is known.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import SOLUTION, Assumption, Point
from iqc_certify.core.classes.functions import Quadratic
from iqc_certify.core.exact import HALF, ONE, ZERO, Scalar
from iqc_certify.core.forms import (
    NOTHING,
    ORIGIN,
    Form,
    Vector,
    combined,
    function_value,
    inner,
)
from iqc_certify.core.programs.calls import (
    DRAWN,
    EACH,
    WHOLE,
    Argmin,
    Coordinates,
    Entry,
    Error,
    Mapped,
    Mean,
    Mix,
    OracleCall,
    Partial,
    Row,
)
from iqc_certify.core.programs.linear import Samples
from iqc_certify.core.programs.program import Machine, Outcome, Program
from iqc_certify.core.programs.signals import DUAL, KERNEL, Moment, Signals


@dataclass
class Asked:
    """A point of an oracle, of all its components, or of those that one draw gave."""

    oracle: str
    who: Hashable  # WHOLE, EACH or a draw
    label: str
    given: Vector
    step: Scalar  # negative for a step through the linear map
    point: Point


class Erred(NamedTuple):
    call: Error
    label: str
    given: Vector
    error: Vector


class Linear(NamedTuple):
    """The samples of one map, whose spectrum lies from `low` to `high`."""

    label: str
    low: Scalar
    high: Scalar
    symmetric: bool
    samples: Samples


class Known(NamedTuple):
    """What a call returned, for a Lyapunov function to hold."""

    label: str
    vector: Vector
    value: Form = NOTHING
    value_label: str = ""


@dataclass
class Unrolling(Signals, Machine[Vector]):
    """With no `classes`, no oracle is known to be linear.

    To follow another outcome from the same state, set `now` back to what it was at that state.
    `known` gains an item for each call that a state determines, in the order of the calls.
    """

    program: Program
    classes: Mapping[tuple[str, str], Assumption] = field(default_factory=dict)  # by oracle, whose
    with_values: bool = False
    has_offsets: bool = False  # whether the components' gradients at x* stay in the equations

    def __post_init__(self) -> None:
        Signals.__init__(self, self.program)
        self.value_names: list[str] = []
        self.asked: list[Asked] = []
        self.erred: list[Erred] = []
        self.linear: dict[Hashable, Linear] = {}
        self.known: list[Known] = []
        self.offset = ORIGIN  # grad f_j(x*) less its mean
        if self.has_offsets:
            assert self.program.sampled is not None
            name, parts = (
                f"grad {self.program.sampled}_j(x*)",
                self._parts("oracle", self.program.sampled),
            )
            self.offset = self.blocks.spread(self._new(name, 0, parts, shared=False, local=True))

    def start(self) -> dict[str, Vector]:
        """Any state."""
        local = {*self.program.local, *self.program.tables}
        return {
            name: self._new(self._label(name), 0, self._parts("state", name), local=name in local)
            for name in self.program.states
        }

    def after(self, outcome: Outcome, state: Mapping[str, Vector]) -> dict[str, Vector]:
        """The next state. The run moves on to the next step."""
        following = self.step(outcome, state)
        path = (*self.now.path, self.program.outcomes.index(outcome))
        self.now = Moment(path, self.now.level, self.now.level)
        return following

    def combined(self, row: Row, values: Mapping[str, Vector]) -> Vector:
        return combined(list(row.values()), [values[name] for name in row])

    def stored(self, table: Vector, entry: Vector) -> Vector:
        assert self.program.n is not None
        return self.blocks.stored(
            table, self.picked(table, self._draw(0)), entry, ONE * self.program.n
        )

    def mean(self, _: Mean, v: Vector) -> Vector:
        return self.blocks.mean(v)

    def entry(self, _: Entry, table: Vector) -> Vector:
        return self.picked(table, self._draw(0))

    def oracle(self, call: OracleCall, v: Vector) -> Vector:
        # Outside its space an oracle would answer zero, and its class would deny that v is there.
        if not self.blocks.parts_of(v) <= set(self._parts("oracle", call.oracle)):
            raise InputError(f"this LMI would ask {call.oracle} at a point of the other space")
        is_all = call.of == DRAWN and not self.program.batches[call.draw].factor(self.program.n)
        if call.of == WHOLE or is_all:
            return self._returned(self._ask(call, WHOLE, v))
        if call.of == EACH:
            return self._returned(self._each(call, v + self.offset * -call.step)) + self.offset
        draw = (self.now.path, call.draw)
        if draw not in self.levels or self._precedes(v, draw):
            every = self._each(call, v + self.offset * -call.step).point.u + self.offset
            if self.is_older(every, self._draw(call.draw)):
                return self.picked(every, draw)
        offset = self.picked(self.offset, self._draw(call.draw))
        return self._ask(call, draw, v + offset * -call.step).point.u + offset

    def _each(self, call: OracleCall, v: Vector) -> Asked:
        """At a shared point, the mean of the components' gradients and values is that of f."""
        is_known = v.is_zero() or self._slope(call.oracle, EACH) is not None
        if call.step or is_known or self.blocks.spread(v).weights:
            return self._ask(call, EACH, v)
        if (asked := self._repeated(call.oracle, EACH, v, ZERO)) is None:
            whole, parts = self._ask(call, WHOLE, v), self._parts("oracle", call.oracle)
            name = f"grad {call.oracle}_j({whole.label})"
            spread = self._new(name, self.blocks.level(v), parts, shared=False, local=True)
            value = whole.point.f
            if not (value.values or value.gram):  # the class of f has no use for it
                value = self._value(call.oracle, EACH, f"{call.oracle}({whole.label})")
            point = Point(v, whole.point.u + spread, value)
            self.asked.append(asked := Asked(call.oracle, EACH, whole.label, v, ZERO, point))
        return asked

    def _ask(self, call: OracleCall, who: Hashable, v: Vector) -> Asked:
        if (asked := self._repeated(call.oracle, who, v, call.step)) is not None:
            return asked
        label, of = self._point_label(call), WHOLE if who == WHOLE else EACH
        function = call.oracle + {WHOLE: "", EACH: "_j"}.get(str(who), "_i")
        samples = self._hessian(call.oracle) if of == WHOLE else None
        if (slope := self._slope(call.oracle, of)) is not None:
            y = v * (ONE / (1 + call.step * slope))
            return Asked(call.oracle, who, label, v, call.step, _on_quadratic(y, y * slope))
        if v.is_zero():
            return Asked(call.oracle, who, label, v, call.step, SOLUTION)
        if samples is not None and not call.step and (u := samples.output(v)) is not None:
            return Asked(call.oracle, who, label, v, call.step, _on_quadratic(v, u))
        level, parts = (
            max(self.blocks.level(v), self.levels.get(who, 0)),
            self._parts("oracle", call.oracle),
        )
        local = who == EACH or bool(self.blocks.spread(v).weights)
        u = self._new(f"grad {function}({label})", level, parts, local=local)
        y = v + u * -call.step if call.step else v
        if samples is None:
            point = Point(y, u, self._value(call.oracle, of, f"{function}({label})"))
        else:
            samples.add(y, u)
            point = _on_quadratic(y, u)
        self.asked.append(Asked(call.oracle, who, label, v, call.step, point))
        return self.asked[-1]

    def _repeated(self, oracle: str, who: Hashable, v: Vector, step: Scalar) -> Asked | None:
        same = (one for one in self.asked if (one.oracle, one.who, one.step) == (oracle, who, step))
        return next((one for one in same if (one.given - v).is_zero()), None)

    def _returned(self, asked: Asked) -> Vector:
        function = asked.oracle + ("_j" if asked.who == EACH else "")
        at, point = f"{function}({asked.label})", asked.point
        self.known.append(Known(f"grad {at}", point.u, point.f, at))
        return point.u

    def _slope(self, oracle: str, of: str) -> Scalar | None:
        """The one curvature of a class that has no other. An LMI could not learn u = m y."""
        kind = self.classes.get((oracle, of))
        low, high = (kind and kind.curvature()) or (ZERO, None)
        return low if low == high else None

    def _hessian(self, oracle: str) -> Samples | None:
        kind = self.classes.get((oracle, WHOLE))
        if not isinstance(kind, Quadratic):
            return None
        new = Linear(f"the Hessian of {oracle}", kind.m, kind.L, True, Samples())
        return self.linear.setdefault(("Hessian", oracle), new).samples

    def _value(self, oracle: str, of: str, name: str) -> Form:
        if not (self.with_values and self.classes[oracle, of].has_values):
            return NOTHING
        self.value_names.append(name)
        return function_value(len(self.value_names) - 1)

    def coordinates(self, _: Coordinates, v: Vector) -> Vector:
        if ("block", self.now.path) not in self.levels:
            self._open(("block", self.now.path), self._block_variance, lambda _: True, True)
        self._meet(self.levels["block", self.now.path])
        if (part := self.on_block(v, self.now.path)) is None:
            raise InputError("block() takes a vector that is known before the block is drawn")
        return part

    def error(self, call: Error, v: Vector) -> Vector:
        if not (call.absolute or (call.relative and not v.is_zero())):
            return ORIGIN
        label, parts = self._label(call.name), self._parts("call", call.name)
        if not call.zero_mean:
            for draw in range(len(self.program.batches)):  # an adversary knows them
                self._draw(draw)
            e = self._new(label, self.now.level, parts, local=call.each)
        else:
            level, e = self.blocks.new_level(), ORIGIN
            # The mean of n independent errors has 1/n of their variance, and their spread the rest.
            share = ONE / (self.program.n or 1) if call.each else ONE
            for part in parts:
                own = self._signal(label, self.blocks.add(-1, part, False))
                e += self.blocks.copied(own, "mean", level, False, share)
                e += self.blocks.copied(own, "spread", level, True, 1 - share)
            self._used.update(self.blocks.of(e))
            self._complete(level)
            self._meet(level)
        self.erred.append(Erred(call, label, v, e))
        return e

    def mix(self, call: Mix, v: Vector) -> Vector:
        gossip = self.program.gossip
        assert gossip is not None
        # W commutes with expectations over what comes after it, so those levels stay apart.
        path, chosen = (self.now.path, self.now.begun) if gossip.varies else ((), 0)
        spectrum = (gossip.low, gossip.high, gossip.symmetric)
        label, parts = self._label(call.name), [self.blocks.all[b].part for b in self.blocks.of(v)]
        spread = self._by_levels("W", spectrum, (path, chosen), self.blocks.spread(v), label, parts)
        self.known.append(Known(label, self.blocks.mean(v) + spread))
        return self.known[-1].vector

    def mapped(self, call: Mapped, v: Vector) -> Vector:
        label = self._label(call.name)
        self.known.append(Known(label, self._polar(v, label)))
        return self.known[-1].vector

    def _polar(self, v: Vector, label: str) -> Vector:
        """M = O S for an isometry O. Turn the dual space by O, and both M and M' are S."""
        M = self.program.linear_map
        assert M is not None
        v = self.blocks.where(v, lambda block: block.part != KERNEL)
        return self._by_levels("M", (M.s_min, M.s_max, True), ((), 0), v, label, ("",))

    def _by_levels(
        self,
        name: str,
        spectrum: tuple[Scalar, Scalar, bool],
        chosen: tuple[tuple[int, ...], int],  # the step and the level at which the map is chosen
        v: Vector,
        label: str,
        parts: Sequence[str],
    ) -> Vector:
        (low, high, _), (path, first), result = spectrum, chosen, ORIGIN
        if low == high and self.classes:
            return v * low
        for level in range(first, max(first, self.blocks.level(v)) + 1):
            levels = range(0 if level == first else level, level + 1)
            given = self.blocks.at_levels(v, levels)
            title = f"{name} at {self._when(path)}" if path else name
            title += f", fluctuation {level}" if level > first else ""
            new = Linear(title, *spectrum, Samples())
            samples = self.linear.setdefault((name, path, level), new).samples
            if (output := samples.output(given)) is None:
                local = name == "W" or bool(self.blocks.spread(given).weights)
                output = self._new(label, level, parts, name != "W", local, levels[0])
                samples.add(given, output)
            result += output
        return result

    def argmin(self, call: Argmin, v: Vector) -> Vector:
        """grad f(x) + M'(M x - v)/step = 0 defines the gradient by the minimizer."""
        if (asked := self._repeated(call.oracle, WHOLE, v, -call.step)) is None:
            label = self._label(call.name)
            x = self._new(label, self.blocks.level(v), self._space(False))
            u = self._polar(v - self._polar(x, f"M {label}"), f"grad {call.oracle}({label})")
            point = Point(
                x, u * (1 / call.step), self._value(call.oracle, WHOLE, f"{call.oracle}({label})")
            )
            self.asked.append(asked := Asked(call.oracle, WHOLE, label, v, -call.step, point))
        self._returned(asked)
        self.known.append(Known(asked.label, asked.point.y))
        return asked.point.y

    def partial(self, call: Partial, x: Vector, y: Vector) -> Vector:
        """The two spaces are orthogonal parts, so x + y is the pair. So is the gradient."""
        if (asked := self._repeated(call.oracle, WHOLE, x + y, ZERO)) is None:
            label = self._label(f"z({call.name})")
            name = f"{call.oracle}({label})"
            u = self._new(f"grad {name}", self.blocks.level(x + y), ("", DUAL))
            point = Point(x + y, u, self._value(call.oracle, WHOLE, name))
            self.asked.append(asked := Asked(call.oracle, WHOLE, label, x + y, ZERO, point))
        u = self._returned(asked)
        return self.blocks.where(u, lambda block: (block.part == DUAL) == call.in_dual)

    def _point_label(self, call: OracleCall) -> str:
        is_state = not call.step and list(call.point.values()) == [1]
        name = next(iter(call.point)) if is_state else f"y({call.name})"
        if is_state and name in self.program.states:
            return f"{name}[{self._when(self.now.path)}]"
        return self._label(f"y({call.name})")


def _on_quadratic(y: Vector, u: Vector) -> Point:
    return Point(y, u, inner(y, u * HALF))
