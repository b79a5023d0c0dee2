"""A whole run, written in Python as on paper."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.classes.functions import positive
from iqc_certify.core.exact import ONE
from iqc_certify.core.forms import function_value
from iqc_certify.core.horizon.transcript import MAX_MATRIX, Condition, MatrixCondition
from iqc_certify.core.system import require_names
from iqc_certify.methods.expressions import whole_number
from iqc_certify.spec.horizon.posing import PosedBound
from iqc_certify.spec.options import Options
from iqc_certify.spec.written.algebra import Constraint, RunScalar, RunVector
from iqc_certify.spec.written.maps import Blocks, LinearMap, SkewMap, SymmetricMap
from iqc_certify.spec.written.oracles import Book, RunOracle

MAX_BLOCKS = 20
FLOATS = (
    "A float such as 1/3 is read as that fraction, and weights that add up to 1 but for rounding "
    "are made to. The certificate has the exact numbers."
)
RELAXED = (
    "Part of the run is stated only by what it implies. A bound holds all the same, but it may not "
    "be attained, and no example is given."
)


class WrittenRun:
    """Declare functions and points, take steps, state what is assumed, and pass it to `bound`.

    run = WrittenRun()
    f = run.function(SmoothConvex(L=1))
    x_star, x = f.solution(), run.point()
    run.assume((x - x_star) ** 2 <= 1)
    for _ in range(5):
        x = x - f.grad(x)
    bound(run, f(x) - f(x_star))
    """

    def __init__(self, name: str = "written run") -> None:
        self.name, self._book = str(name), Book()
        self._maps: list[LinearMap | SymmetricMap | SkewMap | Blocks] = []

    def _oracle(self, kind: Any, name: str | None, letters: str, reuse: bool) -> dict[str, Any]:
        if not isinstance(kind, Assumption):
            raise InputError(f"{excerpt(kind)} is not a class such as SmoothConvex(L=1)")
        if reuse and kind.is_zero_on_domain:
            raise InputError("a set has many normals at a point, so an indicator takes no `reuse`")
        taken = self._book.assumptions
        usual = (
            letter for letter in (*letters, f"{letters[0]}{len(taken) + 1}") if letter not in taken
        )
        name = next(usual) if name is None else name
        if not (isinstance(name, str) and name.isidentifier()) or name in taken:
            raise InputError(f"{excerpt(name)} is taken, or is no word that can name an oracle")
        taken[name] = kind
        if reuse:
            self._book.reusing.add(name)
        return {name: ONE}

    def function(
        self, kind: Assumption, name: str | None = None, *, reuse: bool = False
    ) -> RunOracle:
        """With `reuse`, `grad` gives one subgradient at each point, as if f were differentiable."""
        if isinstance(kind, Assumption) and not kind.is_function:
            raise InputError(f"an oracle that is {kind.describe()} has no values: use operator")
        return RunOracle(self._book, self._oracle(kind, name, "fgh", reuse), is_function=True)

    def operator(
        self, kind: Assumption, name: str | None = None, *, reuse: bool = False
    ) -> RunOracle:
        """Calling it gives a vector."""
        return RunOracle(self._book, self._oracle(kind, name, "FGH", reuse), is_function=False)

    def point(self, name: str | None = None) -> RunVector:
        """Any point."""
        return self._book.new_point(name)

    def vector(self, name: str | None = None) -> RunVector:
        """Any vector that is no position, such as a velocity or an error."""
        return self._book.new_vector(name)

    def scalar(self, name: str | None = None) -> RunScalar:
        """Any number."""
        book = self._book
        name = f"s{len(book.scalars)}" if name is None else name
        require_names("scalar", (name,), 1)
        return RunScalar(book, function_value(book.scalar(name)))

    def linear_map(self, norm: Any, name: str = "M") -> LinearMap:
        """Any linear map with at most this norm."""
        self._maps.append(made := LinearMap(self._book, name, positive(norm, "the norm")))
        return made

    def symmetric_map(self, low: Any, high: Any, name: str = "M") -> SymmetricMap:
        """Any symmetric map with its eigenvalues from `low` to `high`."""
        low, high = self._book.number(low), self._book.number(high)
        if low > high:
            raise InputError("the least eigenvalue of a map cannot be above the largest")
        self._maps.append(made := SymmetricMap(self._book, name, low, high))
        return made

    def skew_map(self, norm: Any, name: str = "M") -> SkewMap:
        """Any map with M' = -M and at most this norm."""
        self._maps.append(made := SkewMap(self._book, name, positive(norm, "the norm")))
        return made

    def blocks(self, count: int) -> Blocks:
        """Any partition of the coordinates into this many blocks."""
        if whole_number(count, "the number of blocks") > MAX_BLOCKS:
            raise InputError(f"a partition is limited to {MAX_BLOCKS} blocks")
        self._maps.append(made := Blocks(self._book, int(count)))
        return made

    def assume(self, *constraints: Constraint, relaxed: bool = False) -> None:
        """Comparisons of scalars, with <=, >= or ==.

        `relaxed` says that they only follow from what is meant. A bound holds all the same, but
        points that satisfy them need not be a real run, so no example is given.
        """
        self._book.assume(*constraints)
        self._book.is_relaxed |= bool(relaxed)

    def assume_semidefinite(self, matrix: Iterable[Iterable[Any]]) -> None:
        """That c' M c >= 0 for all c, where M is a square matrix of scalars."""
        book = self._book
        try:
            rows = tuple(tuple(RunScalar.of(book, one).form for one in line) for line in matrix)
        except TypeError:
            raise InputError(f"{excerpt(matrix)} is no matrix: give a list of its rows") from None
        if not 0 < len(rows) <= MAX_MATRIX or any(len(line) != len(rows) for line in rows):
            raise InputError(f"a semidefinite matrix is square, with 1 to {MAX_MATRIX} rows")
        book.matrices.append(MatrixCondition(f"matrix {len(book.matrices) + 1}", rows))

    def posed(self, measure: Any, options: Options) -> PosedBound:
        """The measure is a scalar, or a list of which the least counts. The run can go on after."""
        book = self._book
        listed = measure if isinstance(measure, Sequence) else [measure]
        if not listed or not any(isinstance(one, RunScalar | RunVector) for one in listed):
            raise InputError("give what is to be bounded, as in bound(run, f(x) - f(x_star))")
        for name, kind in book.assumptions.items():
            has_solution = any(v.oracle == name and v.role == "solution" for v in book.visits)
            if not has_solution and any(one.pairs == "solution" for one in kind.inequalities()):
                raise InputError(f"the class of {name} refers to a solution: call its solution()")
        further = [condition for one in self._maps for condition in one.conditions()]
        further += book.orthogonalities()
        run = book.transcript(RunScalar.of(book, one).form for one in listed)
        if further:
            conditions = (*run.conditions, *(c for c in further if isinstance(c, Condition)))
            matrices = (*run.matrices, *(c for c in further if isinstance(c, MatrixCondition)))
            run = replace(run, conditions=conditions, matrices=matrices)
        remarks = {FLOATS: book.has_floats, RELAXED: book.is_relaxed}
        notes = tuple(note for note, applies in remarks.items() if applies)
        return PosedBound(run, self.name, options, notes=notes, is_relaxed=book.is_relaxed)
