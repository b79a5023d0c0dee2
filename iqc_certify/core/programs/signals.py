"""The signals of a program's run: their names, their blocks, and the levels that draws open."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, Scalar
from iqc_certify.core.forms import (
    ORIGIN,
    Vector,
    signal,
)
from iqc_certify.core.programs.blocks import Block, Blocks
from iqc_certify.core.programs.program import Program

MAX_SIGNALS = 120
KERNEL, DUAL = "kernel", "dual"  # parts of the space, beside the usual one


class Moment(NamedTuple):
    """Where a run is."""

    path: tuple[int, ...] = ()  # the outcomes of the steps so far
    begun: int = 0  # the level at the start of this step
    level: int = 0  # the last one that this step has met


class Signals:
    """It knows where a vector can lie, and nothing of what a call returns."""

    def __init__(self, program: Program) -> None:
        self.program, self.blocks, self.now = program, Blocks(), Moment()
        self.signals: list[tuple[str, int]] = []  # the name and the base of each
        self.levels: dict[Hashable, int] = {}  # of each draw
        self._used: set[int] = set()  # the blocks that have a signal
        self._labels: set[str] = set()
        self._complete(0)

    def _draw(self, number: int) -> Hashable:
        """Open its level, if this is its first use."""
        draw, factor = (self.now.path, number), self.program.batches[number].factor(self.program.n)
        if draw not in self.levels:
            self._open(draw, factor, lambda block: block.is_local, keeps_local=False)
        self._meet(self.levels[draw])
        return draw

    def picked(self, v: Vector, draw: Hashable) -> Vector:
        """The mean of the drawn entries of a vector that is older than the draw."""
        assert isinstance(draw, tuple)
        factor = self.program.batches[draw[1]].factor(self.program.n)
        fluctuation = self.blocks.copied(
            self.blocks.spread(v), draw, self.levels[draw], False, factor
        )
        self._used.update(self.blocks.of(fluctuation))
        return self.blocks.mean(v) + fluctuation

    def _precedes(self, v: Vector, draw: Hashable) -> bool:
        return self.blocks.level(v) < self.levels[draw]

    def is_older(self, v: Vector, draw: Hashable) -> bool:
        """Whether the draw can pick from v."""
        return self._precedes(v, draw) and self.blocks.has_copies(self.blocks.spread(v), draw)

    @property
    def _block_variance(self) -> Scalar:
        assert self.program.blocks is not None
        return (1 - ONE / self.program.blocks.count) / self.program.blocks.count

    def on_block(self, v: Vector, path: tuple[int, ...]) -> Vector | None:
        """P v = v/n + e, where the inner products of e are 1/n - 1/n^2 times those of v."""
        assert self.program.blocks is not None
        draw, variance = ("block", path), self._block_variance
        if variance and not (self._precedes(v, draw) and self.blocks.has_copies(v, draw)):
            return None
        result = v * (ONE / self.program.blocks.count)
        for part, is_local in ((self.blocks.mean(v), False), (self.blocks.spread(v), True)):
            result += self.blocks.copied(part, draw, self.levels[draw], is_local, variance)
        return result

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._space(False) + self._space(True)))

    def _parts(self, kind: str, name: str) -> tuple[str, ...]:
        return self._space((kind, name) in self.program.dual)

    def _space(self, is_dual: bool) -> tuple[str, ...]:
        M = self.program.linear_map
        if M is not None:  # with s_min = 0, a kernel is just an eigenvalue 0 of S
            return ("", KERNEL) if M.s_min and M.tall == is_dual else ("",)
        return (DUAL,) if is_dual and self.program.dual else ("",)

    def _open(
        self, draw: Hashable, weight: Scalar, copies: Callable[[Block], bool], keeps_local: bool
    ) -> None:
        """A level for a draw. Its copies are made at once, so that no later signal misses one."""
        level = self.levels[draw] = self.blocks.new_level()
        for index, block in enumerate(list(self.blocks.all)):
            is_present = index in self._used or block.level == 0
            if weight and 0 <= block.level < level and is_present and copies(block):
                self.blocks.copy_of(index, draw, level, keeps_local and block.is_local, weight)
        if weight:
            self._complete(level)

    def _complete(self, level: int) -> None:
        """Give the level a block of each kind, for all that its copies do not span."""
        present = {
            (block.part, block.is_local) for block in self.blocks.all if block.level == level
        }
        has_local = self.program.sampled is not None and self.program.n != 1
        for part in self.parts:
            for is_local in (False, True) if has_local else (False,):
                if (part, is_local) not in present:
                    self.blocks.add(level, part, is_local)

    def _meet(self, level: int) -> None:
        self.now = self.now._replace(level=max(self.now.level, level))

    def _new(
        self,
        name: str,
        level: int,
        parts: Sequence[str],
        shared: bool = True,
        local: bool = False,
        lowest: int = 0,
    ) -> Vector:
        """A vector of which nothing is known but that it has these levels, parts and kinds."""
        vector = ORIGIN
        for index, block in enumerate(self.blocks.all):
            has_kind = local if block.is_local else shared
            if has_kind and lowest <= block.level <= level and block.part in parts:
                vector += self._signal(self._signal_name(name, block, local), index)
        return vector

    def _signal(self, name: str, block: int) -> Vector:
        if len(self.signals) >= MAX_SIGNALS:
            raise InputError(
                f"this LMI would have more than {MAX_SIGNALS} signals: use fewer states or calls, "
                "a shorter delay, or less history"
            )
        self._used.add(block)
        self.signals.append((self._unique(name), self.blocks.all[block].base))
        return signal(len(self.signals) - 1, block)

    def _signal_name(self, name: str, block: Block, is_local: bool) -> str:
        name = part_name(name, block.part, block.is_local, is_local)
        return f"fluctuation {block.level} of {name}" if block.level else name

    def _label(self, name: str) -> str:
        label = f"{name}[{self._when(self.now.path)}]"
        while label in self._labels:
            label += "'"
        self._labels.add(label)
        return label

    def _unique(self, name: str) -> str:
        while any(name == other for other, _ in self.signals):
            name += "'"
        return name

    def _when(self, path: tuple[int, ...]) -> str:
        when = f"k+{len(path)}" if path else "k"
        is_branched = path and len(self.program.outcomes) > 1
        return f"{when}; {' '.join(str(one + 1) for one in path)}" if is_branched else when


def part_name(name: str, part: str, is_spread: bool, is_local: bool) -> str:
    """Of the piece of a vector that lies in one kind of block."""
    name = f"{part}({name})" if part == KERNEL else name
    if is_local:
        return f"spread({name})" if is_spread else f"mean({name})"
    return name
