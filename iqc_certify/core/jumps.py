"""Random methods: jump systems, and methods that keep a table with one entry per component."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import (
    ONE,
    ZERO,
    Matrix,
    Scalar,
    identity,
    maker,
    selector,
    stack,
    submatrix,
)
from iqc_certify.core.system import Branch, Dynamics, Equation, Mode, require_names, require_shape
from iqc_certify.core.text import number

MAX_MODES = 256
MAX_EXPANSION = 24  # the full LMI has about n^2/2 unknowns and 2 n^2 rows


@dataclass(frozen=True)
class JumpSystem(Dynamics, kind="jump"):
    """xi+ = A[i] xi + B[i] u, with i drawn independently at each step."""

    probabilities: tuple[fmpq, ...]
    A: tuple[fmpq_mat, ...]
    B: tuple[fmpq_mat, ...]
    C: fmpq_mat
    D: fmpq_mat
    states: tuple[str, ...]
    calls: tuple[str, ...]
    ridge: fmpq = fmpq(0)  # the solution has mean u* + ridge x* = 0

    def __post_init__(self) -> None:
        if not 0 < len(self.A) == len(self.B) == len(self.probabilities) <= MAX_MODES:
            raise InputError(
                f"give one A, one B and one probability for each of 1 to {MAX_MODES} modes"
            )
        if min(self.probabilities) < 0:
            raise InputError(f"a probability is negative: {number(min(self.probabilities))}")
        for index, (A, B) in enumerate(zip(self.A, self.B, strict=True), start=1):
            require_shape(f"A of mode {index}", A, len(self.states), len(self.states))
            require_shape(f"B of mode {index}", B, len(self.states), len(self.calls))
        self._validate_outputs()

    @property
    def modes(self) -> tuple[Mode, ...]:
        modes = map(Mode, self.probabilities, self.A, self.B)
        return tuple(mode for mode in modes if mode.probability != 0)

    def with_modes(self, modes: Sequence[Mode], C: Matrix, D: Matrix) -> "JumpSystem":
        new, written = iter(modes), map(Mode, self.probabilities, self.A, self.B)
        p, A, B = zip(*(next(new) if old.probability else old for old in written), strict=True)
        return JumpSystem(p, A, B, C, D, self.states, self.calls, self.ridge)

    def solution_signals(self, oracles: Sequence[str] = ()) -> tuple[fmpq_mat, fmpq_mat]:
        points, values = super().solution_signals(oracles)
        return points, values - self.ridge * points

    def check_fixed_points(self) -> None:
        if (total := sum(self.probabilities, start=ZERO)) != 1:  # as written, they may be rounded
            raise InputError(f"the probabilities add up to {number(total)}, not 1")
        if self.calls:
            _ = self.fixed_point


class Moment(NamedTuple):
    """A summand weight x T' P T of the expected next V, where P is the "mean" or "spread" block."""

    block: str
    weight: Scalar
    T: Matrix


@dataclass(frozen=True)
class TableSystem(Dynamics, kind="table"):
    """A method on f = mean of f_1..f_n that keeps `shared` states and n entries of each table.

    Each step draws i uniformly and calls u = grad f_i(y) at y = query (shared, table means). Then
    (shared, entries i)+ = update (shared, table means, entries i, u). Other entries stay.
    """

    n: int
    shared: tuple[str, ...]
    tables: tuple[str, ...] = field()  # required, unlike in `Dynamics`
    query: fmpq_mat
    update: fmpq_mat
    ridge: fmpq = fmpq(0)  # the solution has grad f(x*) + ridge x* = 0

    calls = ("f_i",)

    def __post_init__(self) -> None:
        self._set(states=self.shared + self.tables)
        require_names("state", self.states, 12)
        if not all(name.isascii() and name.isidentifier() for name in self.states):
            raise InputError("the states of a table method must be named by words such as x or y")
        if self.n < 1 or not self.tables or len(set(self.states)) < len(self.states):
            raise InputError("a table method needs n >= 1, a table, and a name for each state")
        require_shape("the query", self.query, 1, len(self.states))
        require_shape(
            "the update", self.update, len(self.states), len(self.states) + len(self.tables) + 1
        )

    @property
    def draws(self) -> int:
        return self.n

    @property
    def mean_names(self) -> tuple[str, ...]:
        return (*self.shared, *(f"mean({table})" for table in self.tables))

    def check_fixed_points(self) -> None:
        # The equations of a fixed point split into a mean and a zero-sum part, whatever n >= 2.
        self.expanded(min(self.n, 2)).check_fixed_points()

    def expanded(self, n: int) -> JumpSystem:
        """The jump system with n entries in each table."""
        if n > MAX_EXPANSION:
            raise InputError(
                f"the full LMI is limited to n <= {MAX_EXPANSION}, not n = {n}. The reduced LMI, "
                "which is the default, gives the same rate at any n."
            )
        shared, tables = len(self.shared), len(self.tables)
        size = shared + tables * n

        def pick(indices: list[int]) -> fmpq_mat:
            rows = [int(j == index) for index in indices for j in range(size + n)]
            return fmpq_mat(len(indices), size + n, rows)

        owned = [[shared + table * n + i for table in range(tables)] for i in range(n)]
        total = sum((pick(indices) for indices in owned), start=fmpq_mat(tables, size + n))
        means = stack(pick(list(range(shared))), total / n)
        As, Bs, rows = [], [], range(size)
        for i in range(n):
            written = pick([*range(shared), *owned[i]])
            change = self.update * stack(means, pick([*owned[i], size + i])) - written
            step = identity(size + n) + written.transpose() * change
            As.append(submatrix(step, rows, rows))
            Bs.append(submatrix(step, rows, range(size, size + n)))
        return JumpSystem(
            (fmpq(1, n),) * n,
            tuple(As),
            tuple(Bs),
            submatrix(self.query * means, [0] * n, rows),
            fmpq_mat(n, n),
            (*self.shared, *(f"{table}_{i + 1}" for table in self.tables for i in range(n))),
            tuple(f"f_{i + 1}" for i in range(n)),
            self.ridge,
        )

    def next_moments(
        self, means: Matrix, u: Matrix, spread: Matrix, u_spread: Matrix
    ) -> list[Moment]:
        """The expected next value of V = means' P_mean means + mean over j of d_j' P_spread d_j.

        `means` is (shared, table means) and `u` the mean gradient. `spread` is d_i, the drawn
        entries less their means, and `u_spread` the drawn gradient less its mean. These two average
        to zero over i, so their products with the first two drop out.
        The first two moments are the mean and the fluctuation of the next `means`.
        """
        return self.group_moments(fmpq(1) * self.n, means, means, u, spread, u_spread)

    def group_moments(
        self, n: Scalar, own: Matrix, means: Matrix, u: Matrix, spread: Matrix, u_spread: Matrix
    ) -> list[Moment]:
        """`next_moments` within a group of n components, given that one of them is drawn.

        `own` is (shared, the group's table means), and u and the spreads are the group's too.
        `means` is still of the whole table.
        """
        make, size = maker(means), len(self.states)
        shared = selector(make, size, 0, len(self.shared))
        tables = selector(make, size, len(self.shared), len(self.tables))
        to_means = shared.transpose() * shared + tables.transpose() * tables / n
        change = self.update * stack(means, tables * own, u) - own
        if n == 1:  # nothing fluctuates, and a single entry has no spread
            return [Moment("mean", ONE, own + to_means * change), Moment("mean", ONE, 0 * means)]
        fluctuation = self.update * stack(0 * means, spread, u_spread)
        fluctuation = fluctuation - tables.transpose() * spread
        # One entry moves by c, so the variance grows by 2 <d_i, c>/n + |c|^2 (n - 1)/n^2.
        return [
            Moment("mean", ONE, own + to_means * change),
            Moment("mean", ONE, to_means * fluctuation),
            Moment("spread", (n - 2) / (n - 1), spread),
            Moment("spread", (n - 1) / n**2, tables * fluctuation + spread * (n / (n - 1))),
            Moment("spread", (n - 1) / n**2, tables * change),
        ]

    def equations(self) -> list[Branch]:
        ((y, u),) = self.call_names()
        entries = [f"{table}_i" for table in self.tables]
        signals = [*self.mean_names, *entries, u]
        rows = zip([*self.shared, *entries], self.update.tolist(), strict=True)
        query = Equation(y, self.query.entries(), list(self.mean_names), call=0)
        return [Branch([query, *(Equation(name, line, signals) for name, line in rows)])]
