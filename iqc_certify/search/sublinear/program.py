"""The program for a V that falls, in which the weights of the measure are unknowns too."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from iqc_certify.core.exact import ONE, ZERO, Scalar
from iqc_certify.core.sublinear.certificate import DecayProof
from iqc_certify.core.sublinear.checker import DecayChecker
from iqc_certify.core.sublinear.conditions import Decay, Weighted
from iqc_certify.core.system import System
from iqc_certify.search.sublinear.identities import Identities, Sought, features_of


class Goal(NamedTuple):
    iterate: str  # "last"; or, for a sum, "best" or "average"
    degree: int  # the most that V and w may have
    loss: fmpq = ZERO

    @property
    def is_sum(self) -> bool:
        return self.iterate != "last"


class Shape(NamedTuple):
    """How much a proof may use."""

    first: int  # the steps of the opening
    history: int
    with_extra: bool = False  # points that the method does not visit
    is_rational: bool = False  # whether the multipliers have the denominators of the step


class DecayProgram:
    """`weights` are the unknowns for the coefficients of w, and `early` for a sum's first terms.

    `gain` is the sum of those coefficients of which one must be positive.
    """

    def __init__(
        self, checker: DecayChecker, goal: Goal, shape: Shape, with_start: bool = True
    ) -> None:
        """Without its start it proves nothing, and only shows whether some V falls."""
        self.checker, self.goal, problem = checker, goal, checker.problem
        rest, step, history = problem.opening.rest, problem.step, shape.history
        conditions = checker.conditions.of(history, goal.is_sum, goal.loss)
        features = features_of(conditions[0].window, history, rest)
        self._identities = identities = Identities(rest, history, features, goal.degree)
        self.weights, (self.gain,) = (
            identities.nonnegative(goal.degree + 1),
            identities.nonnegative(1),
        )
        self._terms = shape.first + history if goal.is_sum else 0
        self.early = identities.nonnegative(self._terms if goal.iterate == "best" else 0)
        matrices = (step.A, step.B, step.C, step.D) if isinstance(step, System) else ()
        coefficients = [c for M in matrices for c in M.entries()]
        for condition in conditions:
            if condition.window.from_start and not with_start:
                continue
            parts = enumerate(condition.parts)
            sought = {i: self._weight(part) for i, part in parts if isinstance(part, Weighted)}
            is_rational = shape.is_rational and condition.window.is_for_all_t
            identities.add(condition, sought, coefficients if is_rational else ())
        lowest = 0 if goal.is_sum else goal.degree if goal.loss else 1
        total = dict.fromkeys(self.weights[lowest:], ONE) | {self.gain: -ONE}
        self.sdp = identities.sdp({}, [total])

    def _weight(self, part: Weighted) -> Sought:
        if part.k is None and self.early:
            return {self.early[part.offset]: -ONE}
        k: Scalar = ZERO + part.offset + self.checker.problem.lag if part.k is None else part.k
        return {unknown: -(k**power) for power, unknown in enumerate(self.weights)}

    def proof(self, x: Sequence[fmpq]) -> tuple[Decay, DecayProof]:
        weights, identities = [x[j] for j in self.weights], self._identities
        while len(weights) > 1 and not weights[-1]:
            weights.pop()
        terms = (self._weight(Weighted(j, None)).items() for j in range(self._terms))
        early = tuple(-sum((x[j] * c for j, c in term), start=ZERO) for term in terms)
        decay = Decay(self.goal.is_sum, tuple(weights), early, self.goal.loss)
        V, multipliers = identities.V(x), identities.multipliers(x)
        return decay, DecayProof(identities.history, V, multipliers, None, identities.matrices(x))
