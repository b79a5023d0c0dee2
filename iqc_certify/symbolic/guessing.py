"""Formulas for a rate, for when none is claimed. Each is only a guess, until it has been proved."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, ZERO, Scalar, binary, is_zero, simplest_between
from iqc_certify.core.theorems.polynomials import coefficient
from iqc_certify.core.theorems.quadratics import determinant
from iqc_certify.core.theorems.regions import Region
from iqc_certify.methods.expressions import Scope
from iqc_certify.search.theorems.modes import extreme_loops
from iqc_certify.symbolic.chart import Chart
from iqc_certify.symbolic.finding import chart_of, regions_of, seek_divergence
from iqc_certify.symbolic.question import Question
from iqc_certify.symbolic.sampling import (
    SHORTFALL,
    Choice,
    Sample,
    samples,
    spread_points,
    suspect_points,
)

FINE = tuple(fmpq(3) ** power for power in range(-6, 7))  # where branches are compared
WIDE = tuple(
    map(fmpq, ("1/99", "1/9", "1/2", "1", "2", "5", "15", "99", "999"))
)  # and constants sought
FITTED = tuple(map(fmpq, ("1/5", "1/3", "1/2", "2/3", "1", "3/2", "2", "3", "4", "7")))
MAX_FIT = 6  # the degrees of a numerator and a denominator, added
FIT_TOLERANCE, FIT_RESIDUAL, FIT_ROUNDING = 1e-9, 1e-8, 1e-4
SHAPES = ("sqrt(m/L)", "m/L", "alpha*m")  # of 1 - rho
STEADY = 0.02  # a shape fits if 1 - rho, over it, never falls below this share of its largest
WINDOWS = ((0.96, 1.0), (0.88, 0.96), (0.5, 0.88))  # of the best constant, for a simple fraction


def proposed_rates(question: Question, deadline: float) -> Iterator[str]:
    """Formulas for rho, the sharpest first. Raises `Counterexample` if there can be none."""
    region, *others = regions_of(question, deadline)
    yield from _formulas(question, region)
    for part in (region, *others):
        seek_divergence(samples(question, part, suspect_points(question.with_rate("1"), part)))


def _formulas(question: Question, region: Region) -> Iterator[str]:
    chart = chart_of(question, region)
    points = list(samples(question, region, spread_points(region, chart.scales)))
    if not points:
        return
    choices = [c for c in points[0].choices() if c[1] <= 1] or points[0].choices()
    seek_divergence(points)
    seek_divergence((p for p in points if all(p.gap(c) <= 0 for c in choices)), thorough=True)
    if (rho := _from_quadratics(question, chart, points, choices)) is not None:
        yield rho
    if len(chart.indices) == len(chart.scales) + 1:
        fits = (_interpolated(question, chart, choice) for choice in _strongest(points, choices))
        yield from dict.fromkeys(filter(None, fits))
    yield from _simple_constants(question, chart, choices)


def _strongest(points: Sequence[Sample], choices: Sequence[Choice]) -> list[Choice]:
    """Those that converge everywhere, each better than the smaller ones; the best first."""
    kept: list[Choice] = []
    for choice in choices:
        gains = not kept or any(p.gap(choice) > p.gap(kept[0]) * (1 + SHORTFALL) for p in points)
        if gains and all(point.gap(choice) > 0 for point in points):
            kept.insert(0, choice)
    return kept


def _moduli(question: Question, chart: Chart) -> list[tuple[Scalar, bool]]:
    """Lower bounds on rho, each with whether it is under a root, as that of a complex pair is."""
    space, found = chart.space, []
    z, index = space.symbol("?", ONE), len(chart.indices)
    for _, loop in extreme_loops(question.posed(space).problem):
        rows = [
            [(z if i == j else ZERO) - x for j, x in enumerate(line)]
            for i, line in enumerate(loop.step.tolist())
        ]
        for factor, _ in space.terms(determinant(rows))[0].factor()[1]:
            if (degree := int(factor.degrees()[index])) in (1, 2):
                ratio = space.ratio(*(coefficient(factor, index, k) for k in (0, degree)))
                found += [(ratio, True)] if degree == 2 else [(ratio, False), (-ratio, False)]
    return [(value, is_root) for value, is_root in found if not is_zero(value)]


def _from_quadratics(
    question: Question, chart: Chart, points: Sequence[Sample], choices: Sequence[Choice]
) -> str | None:
    """The largest modulus of an eigenvalue, branch by branch, if an LMI seems to reach it."""
    if not (moduli := _moduli(question, chart)):
        return None

    def size(modulus: tuple[Scalar, bool], point: dict[int, fmpq]) -> fmpq:
        value = chart.space.at(modulus[0], point)
        return value if modulus[1] else value * abs(value)

    sides = chart.sides.items()
    ranges = [
        [low + (high - low) / (1 + t) if high else t for t in FINE] for _, (low, high) in sides
    ]
    branches = {}
    for values in product(*ranges):
        with suppress(ZeroDivisionError):
            value, is_root = max(moduli, key=lambda one: size(one, dict(enumerate(values))))
            branches[str(value), is_root] = value
    texts = [(chart.in_variables(value), is_root) for (_, is_root), value in branches.items()]
    if any(is_root for _, is_root in texts):
        rho = f"sqrt({_largest([text if is_root else f'({text})^2' for text, is_root in texts])})"
    else:
        rho = _largest([text for text, _ in texts])
    asked = question.with_rate(rho)
    wanted = [(point, float(1 - asked.rho2(point.posed))) for point in points]
    reached = (all(p.gap(c) >= gap * (1 - SHORTFALL) > 0 for p, gap in wanted) for c in choices)
    return rho if any(reached) else None


def _largest(formulas: list[str]) -> str:
    return formulas[0] if len(formulas) == 1 else f"max({', '.join(sorted(formulas))})"


def _interpolated(question: Question, chart: Chart, choice: Choice) -> str | None:
    """A ratio of polynomials with simple coefficients, through the LMI's best rho2 at points."""
    (index,), space = {*chart.indices}.difference(chart.scales), chart.space
    symbol = chart.indices.index(index)
    points = list(samples(question, chart.region, ({index: t} for t in FITTED)))
    if len(points) < len(FITTED):
        return None
    x = np.array([float(t if symbol in chart.unbounded else 1 / (1 + t)) for t in FITTED])
    y = np.array([1 - point.gap(choice, FIT_TOLERANCE) for point in points])
    degrees = (pair for pair in product(range(MAX_FIT + 1), repeat=2) if sum(pair) <= MAX_FIT)
    for above, below in sorted(degrees, key=sum) if np.isfinite(y).all() else ():
        powers = x[:, None] ** np.arange(MAX_FIT + 1)
        _, sizes, V = np.linalg.svd(
            np.hstack([powers[:, : above + 1], -y[:, None] * powers[:, : below + 1]])
        )
        if sizes[-1] < FIT_RESIDUAL:
            numbers = [_simplest(c) for c in V[-1] / V[-1][abs(V[-1]).argmax()]]
            if max(c.height_bits() for c in numbers) > math.log2(FIT_ROUNDING**-0.5):
                return None
            top, bottom = (
                sum((c * space.generator(symbol) ** k for k, c in enumerate(part)), start=ZERO)
                for part in (numbers[: above + 1], numbers[above + 1 :])
            )
            if is_zero(top) or is_zero(bottom):
                return None
            root = space.rational_root(top / bottom)
            return (
                f"sqrt({chart.in_variables(top / bottom)})"
                if root is None
                else chart.in_variables(root)
            )
    return None


def _simplest(value: float) -> fmpq:
    if abs(value) <= FIT_ROUNDING:
        return ZERO
    found = simplest_between(binary(abs(value) - FIT_ROUNDING), binary(abs(value) + FIT_ROUNDING))
    return found if value > 0 else -found


def _simple_constants(question: Question, chart: Chart, choices: Sequence[Choice]) -> Iterator[str]:
    """1 - c sqrt(m/L) or the like, with a simple c that no sample point contradicts."""
    region = chart.region
    others = [index for index in chart.indices if index not in chart.scales]
    lines = ({index: t} for index in others for t in WIDE)
    points = [*samples(question, region, spread_points(region, chart.scales))]
    points += samples(question, region, lines)
    gains = [1 - math.sqrt(1 - max(0, *map(point.gap, choices))) for point in points]
    fits = []
    for shape in SHAPES if "alpha" in question.domain.variables else SHAPES[:-1]:
        with suppress(InputError, ZeroDivisionError):  # the problem has no such names
            sizes = (Scope(p.posed.scope.values).evaluate(shape) for p in points)
            ratios = [gain / float(size) for gain, size in zip(gains, sizes, strict=True)]
            fits.append((min(ratios) / max(ratios), min(ratios) * (1 + SHORTFALL), shape))
    steadiness, best, shape = max(fits, default=(0, 0, ""))
    for low, high in WINDOWS if steadiness > STEADY and best > 0 else ():
        c = simplest_between(binary(best * low), binary(best * high))
        yield f"1 - {shape}" if c == 1 else f"1 - {c}*{shape}"
