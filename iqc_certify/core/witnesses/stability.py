"""Exact tests that a linear system decays no faster than a given rate."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any, NamedTuple

from flint import acb, arb, arb_mat, fmpq, fmpq_mat, fmpq_poly

from iqc_certify.core.exact import (
    echelon,
    identity,
    is_semidefinite,
    null_space,
    require_tractable,
    stack,
    submatrix,
)
from iqc_certify.core.precision import working_precision

MAX_RANDOM_STATES = 30  # the mean-square test solves a system of size states^2/2
MAX_EXACT_SOLVE = 60  # equations; beyond this an approximate solution is checked instead
MAX_EXACT_DEGREE = 12  # beyond this exact numbers grow huge, and enclosures nearly always decide
BITS = 256  # of enclosures and approximations: twice the digits of the longest rate found


@dataclass(frozen=True)
class Loop:
    """The step P -> sum of weight T'PT, which gives the expected next value of the form P.

    P is block diagonal with blocks of these `sizes`. One T of weight 1 is the system x+ = T x.
    """

    steps: list[tuple[fmpq, fmpq_mat]]
    sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        size = sum(self.sizes) if self.is_deterministic else len(self.positions)
        if size > 4:
            require_tractable((entry for _, T in self.steps for entry in T.entries()), size)

    @property
    def is_deterministic(self) -> bool:
        return len(self.steps) == 1 and self.steps[0][0] == 1

    @cached_property
    def positions(self) -> list[tuple[int, int]]:
        """The entries that determine P."""
        blocks = [
            range(sum(self.sizes[:i]), sum(self.sizes[: i + 1])) for i in range(len(self.sizes))
        ]
        return [pair for block in blocks for pair in combinations_with_replacement(block, 2)]

    def operator(self) -> fmpq_mat:
        """The step as a matrix on `positions`."""
        size = sum(self.sizes)
        flat = fmpq_mat([T.entries() for _, T in self.steps])
        weighted = fmpq_mat([(weight * T).entries() for weight, T in self.steps])
        products = flat.transpose() * weighted  # the sums of weight T[a, i] T[b, j]

        def entry(i: int, j: int, a: int, b: int) -> fmpq:
            direct = products[a * size + i, b * size + j]
            return direct if a == b else direct + products[b * size + i, a * size + j]

        positions = self.positions
        return fmpq_mat([[entry(*out, *into) for into in positions] for out in positions])

    def seen_through(self, output: fmpq_mat) -> "Loop":
        """The loop on the part of the state that reaches `output`, now or later."""
        seen, pivots = echelon(output)
        while True:
            wider, wider_pivots = echelon(stack(seen, *(seen * T for _, T in self.steps)))
            if len(wider_pivots) == len(pivots):
                break
            seen, pivots = wider, wider_pivots
        rows = range(len(pivots))
        return Loop([(w, submatrix(seen * T, rows, pivots)) for w, T in self.steps], (len(pivots),))

    def within(self, conserved: fmpq_mat) -> tuple["Loop", fmpq_mat]:
        """The loop where these rows vanish, as every step keeps them; and a basis of that space."""
        size = sum(self.sizes)
        if not conserved.nrows():
            return self, identity(size)
        basis, (_, pivots) = null_space(conserved).transpose(), echelon(conserved)
        free = [i for i in range(size) if i not in pivots]
        steps = [(w, submatrix(T * basis, free, range(len(free)))) for w, T in self.steps]
        ends = list(accumulate(self.sizes, initial=0))
        sizes = tuple(sum(start <= i < end for i in free) for start, end in pairwise(ends))
        return Loop(steps, sizes), basis

    def is_no_faster_than(self, rho: fmpq) -> bool:
        """Whether the root-mean-square rate is at least rho > 0."""
        if self.is_deterministic:
            return _has_root_outside(self.steps[0][1].charpoly(), rho)
        # If the rate were below rho, then for each Q >= 0, rho^2 P - step(P) = Q would have one
        # solution, a sum of semidefinite terms.
        if len(self.positions) > MAX_EXACT_SOLVE:
            P = self.approximate_solution(rho**2, BITS)
            return (
                P is not None
                and is_semidefinite(rho**2 * P - self.applied(P))
                and not is_semidefinite(P)
            )
        matrix, right = self._equations(rho**2)
        try:
            return not is_semidefinite(self._unpacked(matrix.solve(right).entries()))
        except ZeroDivisionError:
            return True

    def applied(self, P: fmpq_mat) -> fmpq_mat:
        total = sum((weight * T.transpose() * P * T for weight, T in self.steps), start=0 * P)
        return self._unpacked([total[position] for position in self.positions])

    def approximate_solution(self, rho2: fmpq, precision: int) -> fmpq_mat | None:
        """P with rho2 P - step(P) close to the identity."""
        matrix, right = self._equations(rho2)
        with working_precision(precision):
            try:
                solution = arb_mat(matrix).solve(arb_mat(right), algorithm="approx")
            except ZeroDivisionError:
                return None
        return self._unpacked([entry.mid().fmpq() for entry in solution.entries()])

    def _equations(self, rho2: fmpq) -> tuple[fmpq_mat, fmpq_mat]:
        matrix = -self.operator()
        for i in range(matrix.nrows()):
            matrix[i, i] += rho2
        return matrix, fmpq_mat(matrix.nrows(), 1, [int(i == j) for i, j in self.positions])

    def _unpacked(self, packed: list[fmpq]) -> fmpq_mat:
        P = fmpq_mat(sum(self.sizes), sum(self.sizes))
        for (i, j), value in zip(self.positions, packed, strict=True):
            P[i, j] = P[j, i] = value
        return P


class Signals(NamedTuple):
    """A method on linear oracles. Each signal is a matrix that acts on the loop's state."""

    loop: Loop
    y: fmpq_mat  # the points of the calls
    u: fmpq_mat  # the oracles' values there
    moves: list[fmpq_mat]  # all vanish exactly where no draw changes the state


def root_moduli(polynomial: fmpq_poly) -> list[arb]:
    """Rigorous enclosures, at the working precision."""
    if polynomial.degree() == 1:
        return [arb(abs(polynomial[0] / polynomial[1]))]
    if polynomial.degree() == 2:  # the common case, where a near-double root is slow to isolate
        c, b, _ = (polynomial / polynomial[2]).coeffs()
        root = acb(b * b - 4 * c).sqrt()
        return [abs(root - b) / 2, abs(root + b) / 2]
    roots: list[Any] = polynomial.complex_roots()
    return [abs(root) for root, _ in roots]


def _has_root_outside(polynomial: fmpq_poly, radius: fmpq) -> bool:
    """Whether some root has modulus at least `radius`."""
    if polynomial.degree() > MAX_EXACT_DEGREE:
        with working_precision(BITS):
            moduli = root_moduli(polynomial)
            if any(modulus >= arb(radius) for modulus in moduli):
                return True
            if all(modulus < arb(radius) for modulus in moduli):
                return False
        factors = [factor for factor, _ in polynomial.factor()[1]]
        if factors[0].degree() < polynomial.degree():  # only the one with the tie need be exact
            return any(_has_root_outside(factor, radius) for factor in factors)
    # Schur-Cohn: a monic p has all roots inside the unit circle exactly when |p(0)| < 1 and
    # (p - p(0) reversed p)/z has.
    coefficients = polynomial(fmpq_poly([0, radius])).coeffs()
    while len(coefficients) > 1:
        ratio = coefficients[0] / coefficients[-1]
        if abs(ratio) >= 1:
            return True
        pairs = zip(coefficients[1:], coefficients[-2::-1], strict=True)
        coefficients = [a - ratio * b for a, b in pairs]
    return False
