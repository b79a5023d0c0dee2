"""The extreme linear members of a class, read off its inequalities.

On u = z y, with z real or a scaled rotation, an inequality is linear in the Gram coordinates
(|y|^2, <y, u>, |u|^2). So the members form a convex set, with straight edges between corners.
"""

from itertools import combinations
from typing import NamedTuple, TypeVar

from flint import fmpq, fmpq_mat

from iqc_certify.core.classes.base import SOLUTION, Assumption, Point, Slope
from iqc_certify.core.exact import ONE, ZERO, identity, sqrt_bounds
from iqc_certify.core.forms import inner, signal
from iqc_certify.core.system import Dynamics
from iqc_certify.core.witnesses.linear import Graph

DIGITS = 45  # of an irrational slope
T = TypeVar("T")
Gram = tuple[fmpq, fmpq, fmpq]


class Corner(NamedTuple):
    gram: Gram
    active: frozenset[int]  # the inequalities on whose boundary it lies


def distinct(values: list[T]) -> list[T]:
    """By comparison, as hashing a rational is slow."""
    return [value for i, value in enumerate(values) if value not in values[:i]]


def extreme_slopes(kind: Assumption) -> list[Slope]:
    """The corners of a class: its own suggestions if it has some, or else from its inequalities."""
    return list(kind.slopes()) or [member_near(corner.gram, kind) for corner in corners(kind)]


def corners(kind: Assumption) -> list[Corner]:
    """Only the real ones for a class of functions."""
    lines, found = _lines(kind), dict[Gram, frozenset[int]]()

    def add(options: list[Gram], *active: int) -> None:
        for p, q, r in options:
            gram = (ONE, q / p, r / p) if p else (p, q, ONE)
            holds = all(a * gram[0] + b * gram[1] + c * gram[2] >= 0 for a, b, c in lines)
            if holds and (p or r) and gram[0] * gram[2] >= gram[1] ** 2:
                found[gram] = found.get(gram, frozenset()).union(active)
                return

    add([(ZERO, ZERO, ONE)], *(i for i, line in enumerate(lines) if not line[2]))
    for i, (a, b, c) in enumerate(lines):  # the roots of a + b h + c h^2, rounded inward
        if c and b * b >= 4 * a * c:
            for sign in (-1, 1):
                roots = [(sign * d - b) / (2 * c) for d in sqrt_bounds(b * b - 4 * a * c, DIGITS)]
                add([(ONE, h, h * h) for h in roots], i)
        elif b and not c:
            add([(ONE, -a / b, (a / b) ** 2)], i)
    for (i, (a, b, c)), (j, (d, e, f)) in combinations(enumerate(lines), 2):
        if not kind.is_function:
            add([(b * f - c * e, c * d - a * f, a * e - b * d)], i, j)
    return [Corner(*item) for item in found.items()]


def _lines(kind: Assumption) -> list[Gram]:
    """The coefficients of each inequality between a point and the solution."""
    y, u = signal(0), signal(1)
    point = Point(y, u, inner(y, u * fmpq(1, 2)))
    inequalities = kind.witness_inequalities()
    forms = [one.form(point, SOLUTION) for one in inequalities]
    forms += [one.form(SOLUTION, point) for one in inequalities if one.pairs == "ordered"]
    return distinct([(Q.entry(0, 0), 2 * Q.entry(0, 1), Q.entry(1, 1)) for Q in forms])


def member_near(gram: Gram, kind: Assumption) -> Slope:
    """The slope with these Gram coordinates, rounded toward the inside of the class."""
    p, q, r = gram
    if not p:
        return Slope(None)
    below, above = (Slope(q / p, s / p) for s in sqrt_bounds(p * r - q * q, DIGITS))
    if below == above:
        return below
    slope, size = q / p, (q / p) ** 2 + below.imaginary**2
    return below if all(a + b * slope + c * size >= 0 for a, b, c in _lines(kind)) else above


def graph_of(slope: Slope, plane: bool) -> Graph:
    unit = identity(2 if plane else 1)
    if slope.real is None:
        return Graph(0 * unit, unit)
    turn = fmpq_mat([[0, -slope.imaginary], [slope.imaginary, 0]]) if plane else 0 * unit
    return Graph(unit, slope.real * unit + turn)


def step_size(system: Dynamics) -> fmpq:
    """How far a unit oracle value moves a point, whatever the states hold. It scales slopes."""
    proximal = [-system.D[i, i] for i in range(len(system.calls))]
    if any(proximal):
        return max(proximal)
    moves = [system.D]
    for _, A, B in system.modes:
        moves += [system.C * B, system.C * (A * B)]
    return max((abs(entry) for M in moves for entry in M.entries()), default=ZERO) or ONE
