"""What an algorithm is written as: matrices here, update equations in `tracing`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flint import fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import Maker, Matrix, zeros
from iqc_certify.core.inputs import nested_rows
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.system import MAX_STATES, System
from iqc_certify.methods.expressions import Scope, names_in
from iqc_certify.methods.matrix_files import files_in, loaded


class Draft(NamedTuple):
    """The fields of a system, not yet validated. They may hold symbols."""

    cls: Callable[..., Any]  # a kind of `Dynamics`, or `Schedule`
    fields: dict[str, Any]

    @classmethod
    def linear(
        cls,
        A: Matrix,
        B: Matrix,
        C: Matrix,
        D: Matrix,
        states: tuple[str, ...],
        calls: tuple[str, ...],
    ) -> "Draft":
        return cls(System, {"A": A, "B": B, "C": C, "D": D, "states": states, "calls": calls})

    @classmethod
    def table(
        cls, shared: tuple[str, ...], tables: tuple[str, ...], query: Matrix, update: Matrix
    ) -> "Draft":
        return cls(
            TableSystem, {"shared": shared, "tables": tables, "query": query, "update": update}
        )


class Source:
    parameters: tuple[str, ...]  # the names that `draft` needs values for
    oracles: tuple[str, ...]  # in the order in which assumptions are given
    defaults: Mapping[str, Any] = {}
    tables: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # that it was read from, and that no output may replace
    components: int = 0  # if positive: the inputs are the gradients of this many f_i
    period: int = 1  # how many steps of the method one step of the system stands for

    @property
    def explicit(self) -> tuple[str, ...]:
        """The oracles that are evaluated, and not only inverted in a proximal step."""
        return self.oracles

    def usual_class(self, oracle: str) -> str | tuple[str, ...]:
        """What is assumed of an oracle unless the catalogue or the user says otherwise."""
        return "smooth-strongly-convex"

    def draft(self, scope: Scope, make: Maker = fmpq_mat) -> Draft:
        raise NotImplementedError


class Matrices(Source):
    """(A, B, C, D) with entries that are numbers or expressions.

    With `probabilities`, A and B are lists with one matrix for each mode. If B then has n columns
    and C one row, the inputs are the gradients of n components at one point.
    """

    def __init__(
        self,
        A: Any,
        B: Any = None,
        C: Any = None,
        D: Any = None,
        probabilities: Any = None,
        states: Sequence[str] | None = None,
        calls: Sequence[str] | None = None,
    ) -> None:
        if (B is None) != (C is None) or (B is None and D is not None):
            raise InputError("give A, B and C for an algorithm, or A alone for a linear system")
        self.files = files_in([A, B, C, D, probabilities])
        probabilities = loaded(probabilities, "probabilities")
        uniform = isinstance(probabilities, str) and probabilities.strip().lower() == "uniform"
        self.A = [nested_rows(M, "A") for M in _modes(A, "A", probabilities)]
        self.probabilities = None if probabilities is None else [f"1/{len(self.A)}"] * len(self.A)
        if probabilities is not None and not uniform:
            self.probabilities = [
                p for line in nested_rows(probabilities, "probabilities") for p in line
            ]
        size = len(self.A[0])
        if size > MAX_STATES:
            raise InputError(f"{size} states are more than the limit of {MAX_STATES}")
        self.C = [] if C is None else _as_row(nested_rows(loaded(C, "C"), "C"), size)
        given = [[[]] * size] * len(self.A) if B is None else _modes(B, "B", probabilities)
        self.B = [_as_column(nested_rows(M, "B"), size) for M in given]
        self.D = None if D is None else nested_rows(loaded(D, "D"), "D")
        inputs = len(self.B[0][0])
        if probabilities is not None and calls is None and inputs > 1 and len(self.C) == 1:
            self.components, self.C = inputs, self.C * inputs
            calls = [f"f_{i + 1}" for i in range(inputs)]
        self.calls = _names(calls, "calls", ["f"] * len(self.C))
        self.states = _names(
            states, "states", [f"x{i + 1}" for i in range(size)] if size > 1 else ["x"]
        )
        self.oracles = ("f",) if self.components else tuple(dict.fromkeys(self.calls))
        matrices = [*self.A, *self.B, self.C, self.D or [], [self.probabilities or []]]
        cells = [cell for M in matrices for line in M for cell in line]
        self.parameters = tuple(
            dict.fromkeys(n for c in cells if isinstance(c, str) for n in names_in(c))
        )

    def draft(self, scope: Scope, make: Maker = fmpq_mat) -> Draft:
        def matrix(rows: list[list[Any]], name: str) -> Matrix:
            flat = [scope.evaluate(cell, f"an entry of {name}") for line in rows for cell in line]
            if not self.calls:
                flat = scope.arithmetic.entries(flat)
            return make(len(rows), len(rows[0]) if rows else len(self.states), flat)

        A, B = tuple(matrix(M, "A") for M in self.A), tuple(matrix(M, "B") for M in self.B)
        D = zeros(make, len(self.calls), len(self.calls))
        if self.D is not None and (self.D not in ([[0]], [["0"]])):
            D = matrix(self.D, "D")
        draft = Draft.linear(A[0], B[0], matrix(self.C, "C"), D, self.states, self.calls)
        if self.probabilities is None:
            return draft
        probabilities = tuple(scope.evaluate(p, "a probability") for p in self.probabilities)
        return Draft(JumpSystem, draft.fields | {"A": A, "B": B, "probabilities": probabilities})


def _modes(value: Any, name: str, probabilities: Any) -> list[Any]:
    value = loaded(value, name)
    if probabilities is None:
        return [value]
    if (
        isinstance(value, str)
        or not getattr(value, "ndim", isinstance(value, list | tuple))
        or not len(value)
    ):
        raise InputError(f"with probabilities, {name} must be a list with one matrix for each mode")
    return [loaded(M, name) for M in value]


def _as_column(rows: list[list[Any]], size: int) -> list[list[Any]]:
    """B typed flat, as [-alpha, 0], is a column."""
    return [[cell] for cell in rows[0]] if len(rows) == 1 and len(rows[0]) == size else rows


def _as_row(rows: list[list[Any]], size: int) -> list[list[Any]]:
    """C saved as a column, as a vector often is, is a row."""
    return [[line[0] for line in rows]] if len(rows) == size and len(rows[0]) == 1 else rows


def _names(given: Sequence[str] | None, what: str, default: list[str]) -> tuple[str, ...]:
    if given is None:
        return tuple(default)
    if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
        raise InputError(f"{what} must be a list of names")
    return tuple(given)
