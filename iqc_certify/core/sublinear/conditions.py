"""What makes V a proof of a bound for every k.

Write m_k for the measure, B for the quantity that the start bounds, and k0 for the length of the
opening. For a polynomial w that is not negative, and each k >= k0:

    last iterate: w(k) m_k <= B              sum: w(0) m_0 + w(1) m_1 + ... <= B
    decrease      V_k+1 <= V_k               V_k+1 <= V_k - w m, at the newest step that it sees
    bound         V_k >= w m, likewise       V_k >= 0
    start         V_k0 <= B                  V_k0 + the terms before <= B
    early         w m <= B, at each step that no bound covers

In a sum, the terms of the start have weights of their own. For a fractional order, V may grow by
1 + q/(k + 2) <= ((k + 2)/(k + 1))^q in a step, so that w(k) m_k <= ((k + 1)/(k0 + 1))^q B.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from flint import fmpq, fmpq_poly

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import ONE, ZERO, Scalar
from iqc_certify.core.forms import Form, weighted_sum
from iqc_certify.core.sublinear.functions import T, composed, ratio
from iqc_certify.core.sublinear.problem import Endless, Window

MAX_HISTORY, MAX_ORDER = 4, 6


@dataclass(frozen=True)
class Decay:
    """The weights of the measure, which say what is claimed."""

    is_sum: bool
    weight: tuple[fmpq, ...]  # the coefficients of w, from the constant on
    early: tuple[fmpq, ...]  # of a sum: the weights of its first terms
    loss: fmpq = ZERO  # the q of a fractional order

    def __post_init__(self) -> None:
        if (
            not 0 < len(self.weight) <= MAX_ORDER + 1
            or min(self.loss, *self.weight, *self.early) < 0
        ):
            raise InputError(f"the weights are not negative, and of degree {MAX_ORDER} at most")
        if not self.weight[-1] or self.order <= 0 or (self.loss if self.is_sum else self.early):
            raise InputError("the weights must make the bound tend to zero")

    @property
    def order(self) -> fmpq:
        return len(self.weight) - (0 if self.is_sum else 1) - self.loss

    def inverse(self, lag: int) -> fmpq_poly:
        """The p with measure <= B/p(k), but for any loss: at k, or a sum's best up to k."""
        w = fmpq_poly(list(self.weight))
        if not self.is_sum:
            return w
        # The sum of j^n over j < k is (B_n+1(k) - B_n+1(0))/(n + 1), with Bernoulli's polynomials.
        sums = (fmpq_poly.bernoulli_poly(n + 1) * c / (n + 1) for n, c in enumerate(self.weight))
        below = sum(sums, start=fmpq_poly())
        return below(fmpq_poly([1, 1])) - below(lag + len(self.early)) + sum(self.early, start=ZERO)

    def first(self, lag: int, opening: int) -> int:
        """The k from which the bound holds, and is finite."""
        k = lag + (opening if self.loss else max(len(self.early) - 1, 0))
        return k if self.inverse(lag)(k) else k + 1


class Potential(NamedTuple):
    """A multiple of V at a step of the window, and at this t."""

    factor: Scalar
    offset: int
    time: Scalar


class Weighted(NamedTuple):
    """Minus the measure of a step of the window, times w at this k or else an early weight."""

    offset: int
    k: Scalar | None


class Condition(NamedTuple):
    """The sum of the `parts`, and of B if the window is from the start, is not negative."""

    name: str
    window: Window
    parts: list[Potential | Weighted]
    is_for_all_t: bool

    def target(self, V: Form, history: int, decay: Decay) -> Form:
        terms, w = [(ONE, self.window.start)], ratio(fmpq_poly(list(decay.weight)))
        for part in self.parts:
            if isinstance(part, Potential):
                terms.append(
                    (part.factor, self.window.potential(V, part.offset, history, part.time))
                )
            else:
                weight = decay.early[part.offset] if part.k is None else composed(w, part.k)
                terms.append((-weight, self.window.measures[part.offset]))
        return weighted_sum(terms)


def conditions(problem: Endless, history: int, is_sum: bool, loss: fmpq) -> Iterator[Condition]:
    if not 1 <= history <= MAX_HISTORY:
        raise InputError(f"the history of a bound for every k is from 1 to {MAX_HISTORY}")
    k0, lag, newest = problem.opening.count, problem.lag, history - 1
    spread = T + (k0 + 2) if loss else ONE
    now, following = Potential(spread + loss, 0, T), Potential(-spread, 1, T + 1)
    at_start: list[Potential | Weighted] = [Potential(-ONE, k0, ZERO)]
    decrease: list[Potential | Weighted] = [now, following]
    bound: list[Potential | Weighted] = [Potential(ONE, 0, T)]
    if is_sum:
        decrease.append(Weighted(history, T + (k0 + history + lag)))
        at_start += [Weighted(j, None) for j in range(k0 + history)]
    else:
        bound.append(Weighted(newest, T + (k0 + newest + lag)))
    yield Condition("decrease", Window(problem, history + 1, False), decrease, True)
    yield Condition("bound", Window(problem, history, False), bound, True)
    yield Condition("start", Window(problem, k0 + history, True), at_start, False)
    if loss:  # a factor on B is rounded up, which needs B >= 0
        yield Condition("sign", Window(problem, 1, True), [], False)
    for j in () if is_sum else range(k0 + newest):
        yield Condition(
            f"step {j}", Window(problem, j + 1, True), [Weighted(j, ZERO + j + lag)], False
        )
