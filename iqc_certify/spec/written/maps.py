"""Linear maps in a written run, each known by the vectors that it was applied to."""

from collections.abc import Callable, Iterator
from itertools import combinations, combinations_with_replacement, permutations, product
from typing import TypeAlias

from flint import fmpq

from iqc_certify.core.horizon.transcript import Condition, MatrixCondition
from iqc_certify.core.system import require_names
from iqc_certify.spec.written.algebra import RunScalar, RunVector
from iqc_certify.spec.written.oracles import Book

Images: TypeAlias = list[tuple[RunVector, RunVector]]  # each argument with its image
Entry: TypeAlias = Callable[[RunVector, RunVector, RunVector, RunVector], RunScalar]


class _Applied:
    def __init__(self, book: Book, name: str) -> None:
        require_names("map", (name,), 1)
        self.book, self.name, self._images = book, name, dict[int, int]()

    def __call__(self, x: RunVector) -> RunVector:
        book, y = self.book, RunVector.of(self.book, x).written()
        if y and y not in self._images:
            self._images[y] = book.free(f"{self.name}({book.vectors[y].label})")
        return book.vector(self._images.get(y, 0))

    __matmul__ = __call__

    def through(self, x: RunVector, image: RunVector) -> None:
        """Assume that it takes x to this image."""
        y, u = (RunVector.of(self.book, one).written() for one in (x, image))
        if y and y not in self._images:
            self._images[y] = u
        else:
            self.book.assume(self(x) == image)

    @property
    def images(self) -> Images:
        return [(self.book.vector(y), self.book.vector(u)) for y, u in self._images.items()]

    def _matrix(self, entry: Entry) -> Iterator[MatrixCondition]:
        if images := self.images:
            rows = tuple(tuple(entry(*p, *q).form for q in images) for p in images)
            yield MatrixCondition(f"the norm of {self.name}", rows)

    def _bounded(self, norm: fmpq) -> Iterator[MatrixCondition]:
        return self._matrix(lambda x, u, y, v: norm**2 * (x @ y) - u @ v)

    def _equation(self, scalar: RunScalar) -> Condition:
        return Condition(f"the adjoint of {self.name}", scalar.form, True)

    def conditions(self) -> Iterator[Condition | MatrixCondition]:
        """They hold exactly if some such map takes each argument to its image."""
        yield from ()


class LinearMap(_Applied):
    """`M(x)` or `M @ x` applies it, and `M.T` is its adjoint."""

    def __init__(self, book: Book, name: str, norm: fmpq) -> None:
        super().__init__(book, name)
        self.norm, self.T = norm, _Applied(book, f"{name}'")

    def conditions(self) -> Iterator[Condition | MatrixCondition]:
        for (x, u), (y, v) in product(self.images, self.T.images):
            yield self._equation(u @ y - x @ v)
        yield from (*self._bounded(self.norm), *self.T._bounded(self.norm))


class SymmetricMap(_Applied):
    def __init__(self, book: Book, name: str, low: fmpq, high: fmpq) -> None:
        super().__init__(book, name)
        self.low, self.high, self.T = low, high, self

    def conditions(self) -> Iterator[Condition | MatrixCondition]:
        for (x, u), (y, v) in combinations(self.images, 2):
            yield self._equation(u @ y - x @ v)
        yield from self._matrix(lambda x, u, y, v: (self.high * x - u) @ (v - self.low * y))


class _Negated:
    def __init__(self, skew: _Applied) -> None:
        self.T = skew

    def __call__(self, x: RunVector) -> RunVector:
        return -self.T(x)

    __matmul__ = __call__

    def through(self, x: RunVector, image: RunVector) -> None:
        self.T.through(x, -RunVector.of(self.T.book, image))


class SkewMap(_Applied):
    def __init__(self, book: Book, name: str, norm: fmpq) -> None:
        super().__init__(book, name)
        self.norm, self.T = norm, _Negated(self)

    def conditions(self) -> Iterator[Condition | MatrixCondition]:
        for (x, u), (y, v) in combinations_with_replacement(self.images, 2):
            yield self._equation(u @ y + x @ v)
        yield from self._bounded(self.norm)


class Blocks:
    """Orthogonal blocks of coordinates. `blocks(v)` lists the parts of v, which add up to it."""

    def __init__(self, book: Book, count: int) -> None:
        self.book, self.count, self._parts = book, count, dict[int, list[RunVector]]()

    def __call__(self, x: RunVector) -> list[RunVector]:
        book, whole = self.book, RunVector.of(self.book, x)
        if not (number := whole.written()):
            return [whole] * self.count
        if number not in self._parts:
            label = book.vectors[number].label
            parts = [
                book.vector(book.free(f"block {i + 1} of {label}")) for i in range(1, self.count)
            ]
            self._parts[number] = [whole - sum(parts), *parts]
        return list(self._parts[number])

    def conditions(self) -> Iterator[Condition | MatrixCondition]:
        for left, right in combinations_with_replacement(self._parts.values(), 2):
            for i, j in permutations(range(self.count), 2):
                if left is not right or i < j:
                    yield Condition("orthogonal blocks", (left[i] @ right[j]).form, True)
