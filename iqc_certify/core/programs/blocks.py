"""The orthogonal blocks into which a random vector splits.

The draws and noises of a run come one after another, and each opens a *level*. Level t holds
E(v | levels up to t) - E(v | earlier levels), and level 0 all that is known at the start. Within a
level, the mean over the components j is orthogonal to the *local* rest. All inner products are
averaged over j, and are expectations.

Drawing an entry of a local vector gives its mean, plus a fluctuation that has the inner products of
the local part, times the variance factor of the batch. Such a block is a *copy*: it has the signals
of the original, and a weight. `folded` adds each copy to its original. That loses nothing and
assumes nothing, as a copy is isometric to its original, and its other signals extend the isometry.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, Scalar, is_zero
from iqc_certify.core.forms import Entry, Form, Vector

MAX_BLOCKS = 2000  # each noise on a random vector doubles its blocks
BEYOND = 10**9  # the level of a table's next spread, at which nothing is ever called


class Block(NamedTuple):
    level: int
    part: str  # of the space, such as the kernel of a linear map
    is_local: bool
    base: int  # the block whose Gram matrix it shares
    weight: Scalar = ONE


class Blocks:
    def __init__(self) -> None:
        self.all: list[Block] = []
        self.top = 0  # the last level
        self._copies: dict[tuple[Hashable, int], int] = {}

    def add(self, level: int, part: str, is_local: bool) -> int:
        self.all.append(Block(level, part, is_local, len(self.all)))
        return len(self.all) - 1

    def new_level(self) -> int:
        self.top += 1
        return self.top

    def copy_of(self, block: int, cause: Hashable, level: int, is_local: bool, by: Scalar) -> int:
        """One cause has one copy of each block."""
        if (cause, block) not in self._copies:
            if len(self.all) >= MAX_BLOCKS:
                raise InputError("the step has too many draws and noises that act on one another")
            original = self.all[block]
            self._copies[cause, block] = len(self.all)
            level = max(level, original.level)
            self.all.append(
                Block(level, original.part, is_local, original.base, original.weight * by)
            )
        return self._copies[cause, block]

    def copied(self, v: Vector, cause: Hashable, level: int, is_local: bool, by: Scalar) -> Vector:
        """A vector with `by` times the inner products of v, and orthogonal to all that is older."""
        if is_zero(by):
            return Vector({})
        return Vector(
            {
                (self.copy_of(block, cause, level, is_local, by), number): weight
                for (block, number), weight in v.weights.items()
            }
        )

    def has_copies(self, v: Vector, cause: Hashable) -> bool:
        return all((cause, block) in self._copies for block in self.of(v))

    def of(self, v: Vector) -> list[int]:
        return sorted({block for (block, _), weight in v.weights.items() if not is_zero(weight)})

    def parts_of(self, v: Vector) -> set[str]:
        return {self.all[block].part for block in self.of(v)}

    def level(self, v: Vector) -> int:
        return max((self.all[block].level for block in self.of(v)), default=0)

    def where(self, v: Vector, keep: Callable[[Block], bool]) -> Vector:
        kept = (item for item in v.weights.items() if not is_zero(item[1]))
        return Vector({key: weight for key, weight in kept if keep(self.all[key[0]])})

    def at_levels(self, v: Vector, levels: range) -> Vector:
        return self.where(v, lambda block: block.level in levels)

    def mean(self, v: Vector) -> Vector:
        return self.where(v, lambda block: not block.is_local)

    def spread(self, v: Vector) -> Vector:
        return self.where(v, lambda block: block.is_local)

    def stored(self, table: Vector, old: Vector, new: Vector, n: Scalar) -> Vector:
        """A table of n entries, once the drawn one has gone from `old` to `new`.

        With d the spread and c the change, the variance grows by 2 <d_i, c>/n + |c|^2 (n - 1)/n^2.
        Completing the square leaves (n - 2)/(n - 1) of |d|^2. The result has the right inner
        products with the other tables, and with nothing else.
        """
        mean = self.mean(table) + (new - old) * (ONE / n)
        if n == 1:
            return mean
        kept = self.copied(self.spread(table), "kept", BEYOND, True, (n - 2) / (n - 1))
        moved = new - old + (old - self.mean(table)) * (n / (n - 1))
        return mean + kept + self.copied(moved, "moved", BEYOND, True, (n - 1) / n**2)

    def folded(self, form: Form) -> Form:
        gram: dict[Entry, Scalar] = {}
        for (block, i, j), entry in form.gram.items():
            *_, base, weight = self.all[block]
            entry = entry if weight is ONE else entry * weight
            gram[base, i, j] = gram[base, i, j] + entry if (base, i, j) in gram else entry
        return Form(gram, form.values, form.constant)

    def by_block(self, vectors: Iterable[Vector]) -> dict[int, list[Vector]]:
        """The parts of these vectors in each block that has some, moved to its base."""
        vectors, parts = list(vectors), dict[int, list[Vector]]()
        for position, v in enumerate(vectors):
            for (block, number), weight in v.weights.items():
                if not is_zero(weight):
                    if block not in parts:
                        parts[block] = [Vector({}) for _ in vectors]
                    parts[block][position].weights[self.all[block].base, number] = weight
        return parts
