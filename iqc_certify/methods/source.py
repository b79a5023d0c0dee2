"""What an algorithm is written as: matrices here, update equations in `tracing`."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ZERO, Matrix, Scalar, zeros
from iqc_certify.core.inputs import flattened, is_matrix_text, nested_rows
from iqc_certify.core.jumps import JumpSystem
from iqc_certify.core.noise import Noise
from iqc_certify.core.programs.classical import as_program, switching
from iqc_certify.core.programs.program import Program
from iqc_certify.core.schedule import Schedule
from iqc_certify.core.system import MAX_STATES, Dynamics, System
from iqc_certify.methods.expressions import Scope, names_in
from iqc_certify.methods.matrix_files import files_in, loaded, names_a_file
from iqc_certify.methods.surroundings import evaluated, with_unit_rows
from iqc_certify.methods.verbs import MAIN, OF_A_SUM


class Source:
    parameters: tuple[str, ...]  # the names that `build` needs values for
    optional: tuple[str, ...] = ()  # further parameters, which need no value
    states: tuple[str, ...]
    oracles: tuple[str, ...]  # in the order in which assumptions are given
    defaults: Mapping[str, Any] = {}
    starts: Mapping[str, str] = {}  # of states that do not start as usual: multiples of x0
    tables: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # that it was read from, and that no output may replace
    components: int = 0  # if positive: the inputs are the gradients of this many f_i
    period: int = 1  # how many steps of the method one step of the system stands for
    has_derivatives: bool = False  # whether it is written as dx/dt
    is_continuous: bool = False
    verbs: tuple[str, ...] = ()  # those of `verbs.VERBS` that it calls
    matrices: Mapping[str, Any] = {}  # that those read, such as W, as rows of expressions

    @property
    def samples(self) -> bool:
        """Whether it speaks of the components of a finite sum."""
        return bool(self.tables or self.components or set(self.verbs).intersection(OF_A_SUM))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names that need a value: the parameters, and the length of the tables."""
        return (*self.parameters, "n") if self.tables else self.parameters

    @property
    def explicit(self) -> tuple[str, ...]:
        """The oracles that are evaluated, and not only inverted in a proximal step."""
        return self.oracles

    @property
    def sampled(self) -> str:
        """The oracle that is the finite sum, if there is one: the first whose gradient is taken."""
        return (*self.explicit, *self.oracles, MAIN)[0]

    def with_matrix(self, name: str, value: Any) -> "Source":
        other = copy.copy(self)
        other.matrices = {**self.matrices, name: nested_rows(loaded(value, name), name)}
        other.files = (*self.files, *files_in([value]))
        return other

    def usual_class(self, oracle: str) -> str | tuple[str, ...]:
        """What is assumed of an oracle unless the catalogue or the user says otherwise."""
        return "smooth-strongly-convex"

    def build(self, scope: Scope) -> Dynamics | Schedule:
        """The method as it was written, with these values, which may be symbols."""
        raise NotImplementedError

    def program(
        self,
        scope: Scope,
        sampled: str | None,
        noise: Noise | None,
        notes: list[str],
        sigma2: Scalar = ZERO,
    ) -> Program:
        """The method with this oracle as a finite sum, and this noise on each gradient."""
        raise InputError("this sampling or noise needs a method that is written as equations")


class GivenMatrices(Source):
    """(A, B, C, D) with entries that are numbers or expressions.

    With `probabilities`, A and B are lists with one matrix for each mode. If B then has n columns
    and C one row, the inputs are the gradients of n components at one point. Such lists without
    probabilities switch in any order, or as the Markov chain of `transitions`.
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
        transitions: Any = None,
    ) -> None:
        if (B is None) != (C is None) or (B is None and D is not None):
            raise InputError("give A, B and C for an algorithm, or A alone for a linear system")
        if probabilities is not None and transitions is not None:
            raise InputError("give the modes either probabilities or transitions, and not both")
        self.files = files_in([A, B, C, D, probabilities, transitions])
        if transitions is not None:
            self.matrices = {
                "transitions": nested_rows(loaded(transitions, "transitions"), "transitions")
            }
        A = loaded(A, "A")
        self.switches = probabilities is None and (
            transitions is not None or _is_list_of_matrices(A)
        )
        has_modes = self.switches or probabilities is not None
        probabilities = loaded(probabilities, "probabilities")
        uniform = isinstance(probabilities, str) and probabilities.strip().lower() == "uniform"
        self.A = [nested_rows(M, "A") for M in _modes(A, "A", has_modes)]
        self.probabilities = None if probabilities is None else [f"1/{len(self.A)}"] * len(self.A)
        if probabilities is not None and not uniform:
            self.probabilities = flattened(probabilities, "probabilities")
        size = len(self.A[0])
        if size > MAX_STATES:
            raise InputError(f"{size} states are more than the limit of {MAX_STATES}")
        self.C = [] if C is None else _as_row(nested_rows(loaded(C, "C"), "C"), size)
        B = [[]] * size if B is None else loaded(B, "B")
        is_common = self.C == [] or (self.switches and not _is_list_of_matrices(B))
        given = [B] * len(self.A) if is_common else _modes(B, "B", has_modes)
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
        matrices = [
            *self.A,
            *self.B,
            self.C,
            self.D or [],
            [self.probabilities or []],
            *self.matrices.values(),
        ]
        cells = [cell for M in matrices for line in M for cell in line]
        self.parameters = tuple(
            dict.fromkeys(n for c in cells if isinstance(c, str) for n in names_in(c))
        )

    def program(
        self,
        scope: Scope,
        sampled: str | None,
        noise: Noise | None,
        notes: list[str],
        sigma2: Scalar = ZERO,
    ) -> Program:
        if sampled is not None or noise is not None:
            return super().program(scope, sampled, noise, notes, sigma2)
        return as_program(self.build(scope, notes))

    def build(self, scope: Scope, notes: list[str] | None = None) -> Dynamics:
        notes = [] if notes is None else notes
        make = scope.arithmetic.matrix

        def matrix(rows: list[list[Any]], name: str) -> Matrix:
            flat = [scope.evaluate(cell, f"an entry of {name}") for line in rows for cell in line]
            if not self.calls:
                flat = scope.arithmetic.entries(flat)
            return make(len(rows), len(rows[0]) if rows else len(self.states), flat)

        A, B = tuple(matrix(M, "A") for M in self.A), tuple(matrix(M, "B") for M in self.B)
        D = zeros(make, len(self.calls), len(self.calls))
        if self.D is not None and (self.D not in ([[0]], [["0"]])):
            D = matrix(self.D, "D")
        C = matrix(self.C, "C")
        if self.switches:
            if len(A) != len(B):
                raise InputError("give one B for all modes, or one for each")
            steps = [
                System(*mode, C, D, self.states, self.calls) for mode in zip(A, B, strict=True)
            ]
            chain = evaluated(self.matrices, "transitions", scope)
            return switching(
                steps, None if chain is None else with_unit_rows(chain, "transitions", notes)
            )
        if self.probabilities is None:
            return System(A[0], B[0], C, D, self.states, self.calls)
        probabilities = tuple(scope.evaluate(p, "a probability") for p in self.probabilities)
        return JumpSystem(probabilities, A, B, C, D, self.states, self.calls)


def _is_list_of_matrices(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return bool(getattr(value, "ndim", 0) == 3)

    def is_matrix(item: Any) -> bool:
        if isinstance(item, list | tuple):
            return any(isinstance(line, list | tuple) or getattr(line, "ndim", 0) for line in item)
        return (
            getattr(item, "ndim", 0) == 2
            or names_a_file(item)
            or (is_matrix_text(item) and ";" in item)
        )

    return bool(value) and all(map(is_matrix, value))


def _modes(value: Any, name: str, has_modes: bool) -> list[Any]:
    if not has_modes:
        return [value]
    if (
        isinstance(value, str)
        or not getattr(value, "ndim", isinstance(value, list | tuple))
        or not len(value)
    ):
        raise InputError(f"with several modes, {name} must be a list with one matrix for each mode")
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
