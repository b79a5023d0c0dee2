"""What was found about one method under gradient noise, and what more can be asked of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.progress import best_so_far, searching, trying
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.exact import binary, rational, round_significant
from iqc_certify.search.result import Result
from iqc_certify.spec.posing import Posed
from iqc_certify.studies.arguments import count_between
from iqc_certify.studies.steady_state import programs, searches
from iqc_certify.studies.steady_state.case import NoiseCase
from iqc_certify.studies.steady_state.envelope import ErrorEnvelope, envelope
from iqc_certify.studies.steady_state.explicit import DecayingStep, ExplicitBounds
from iqc_certify.studies.steady_state.growth import Growth
from iqc_certify.studies.steady_state.long_term import LongTerm
from iqc_certify.studies.steady_state.models import Constants, Model
from iqc_certify.studies.steady_state.simulation import Pace, Simulation, on_model, plan, recorded
from iqc_certify.studies.steady_state.tails import Tail, tail
from iqc_certify.studies.steady_state.thresholds import Threshold

STEP_FRACTIONS = ("0.9", "0.5", "0.1", "0.01", "0.001")  # of the largest proved step
MAX_POINTS = 1000  # of a trade-off curve


@dataclass(frozen=True, repr=False)
class NoiseResult:
    """Plain data. Only the methods that ask about other steps or rates solve anything more."""

    case: NoiseCase
    result: Result  # the certificate with the lowest floor, unless the options ask for a rate
    fastest: Result  # the one with the best rate, whatever its floor
    growth: Growth | None  # of the mean square on the model, if it is found to grow
    step_limit: Threshold | None
    covers_smaller_steps: bool
    error_limit: Threshold | None
    constants: Constants | None
    bounds: ExplicitBounds | None
    long_term: LongTerm | None  # of the model, or else of the worst quadratic
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: NoiseCase, step_limit: Threshold | None = None) -> Self:
        """Solve the case. The largest step may be known from another step of the same method."""
        constants, example = case.constants, case.example  # they refuse bad input before any solve
        with searching(lambda within: cls._only(case, best_so_far(within))):
            result = searches.certified(case, case.options)
        with searching(lambda _: cls._only(case, result)), trying("seeking the largest step"):
            problem, growth = (
                case.posed.problem,
                None if result.status == "converges" else case.growth,
            )
            step_limit = step_limit or searches.step_limit(case)
            return cls(
                case=case,
                result=result,
                fastest=searches.preferring(case, result, "rate"),
                growth=growth,
                step_limit=step_limit,
                covers_smaller_steps=searches.covers_smaller_steps(case, step_limit),
                error_limit=searches.error_limit(case),
                constants=constants,
                bounds=case.bounds,
                long_term=None
                if example is None
                else LongTerm(problem, example, growth is not None),
            )

    @classmethod
    def _only(cls, case: NoiseCase, result: Result | None) -> Self | None:
        """What is left of an interrupted study: its certificate."""
        if result is None:
            return None
        if result.claim is not None and not case.is_about_class:
            result = replace(result, claim=result.claim.without_witness())
        result = replace(result, interrupted=True)
        return cls(case, result, result, None, None, False, None, case.constants, None, None)

    @property
    def interrupted(self) -> bool:
        return self.result.interrupted

    @classmethod
    def at_safe_step(cls, case: NoiseCase) -> Self:
        """At half of the largest proved step, if there is one."""
        with searching(), trying("seeking the largest step"):
            limit = searches.step_limit(case)
        if limit is None or limit.proved is None:
            return cls.of(case, limit)
        safe = case.with_values({"alpha": round_significant(limit.proved / 2, 2)})
        remarks = ("No step was given: alpha is half of the largest proved.",)
        return replace(cls.of(safe, limit), remarks=remarks)

    @property
    def posed(self) -> Posed:
        return self.case.posed

    @property
    def model(self) -> Model | None:
        return self.case.model

    @property
    def status(self) -> str:
        """That of `result`, unless the model itself is proved to have a growing mean square."""
        if self.growth is not None and self.growth.proved is not None:
            return "does-not-converge"
        return self.result.status

    @property
    def certificate(self) -> Certificate | None:
        return self.result.certificate

    @property
    def rho(self) -> float | None:
        return self.result.rho

    @property
    def rho2(self) -> float | None:
        return self.result.rho2

    @property
    def floor(self) -> float | None:
        return self.result.floor

    @property
    def average(self) -> float | None:
        """The proved limit of the time average of the mean-square error."""
        return self.result.average

    @property
    def largest_step(self) -> float | None:
        return _proved(self.step_limit)

    @property
    def largest_delta(self) -> float | None:
        return _proved(self.error_limit)

    def at(self, **values: Any) -> Self:
        """The same study with other values, as in `study.at(alpha=0.01)`."""
        known = self.step_limit if values.keys() <= {"alpha"} else None
        return self.of(self.case.with_values(values), known)

    def over_steps(self, alphas: Sequence[Any] | None = None) -> list[Self]:
        """The study at each step; by default at fractions of the largest proved one."""
        if alphas is None:
            if self.step_limit is None or (largest := self.step_limit.proved) is None:
                return []
            fractions = map(rational, STEP_FRACTIONS)
            alphas = [round_significant(largest * fraction, 2) for fraction in fractions]
        if isinstance(alphas, str) or not isinstance(alphas, Iterable):
            raise InputError(f"the steps must be a list, not {excerpt(alphas)}")
        return [self.at(alpha=alpha) for alpha in alphas]

    def tradeoff(self, points: int = 7) -> list[Result]:
        """Certificates from the fastest rate to the lowest floor; one, if there is no trade."""
        points = count_between(points, "the number of points", 2, MAX_POINTS)
        lowest = searches.preferring(self.case, self.result, "floor")
        return searches.between(self.case, self.fastest, lowest, points)

    def fastest_over_steps(self, points: int = 7) -> list[Result]:
        """The certificate with the best rate, at steps from 3% to 90% of the largest proved one."""
        points = count_between(points, "the number of points", 2, MAX_POINTS)
        if self.step_limit is None:
            raise InputError(f"{self.posed.name} has no parameter alpha to vary")
        if (largest := self.step_limit.proved) is None:
            return []
        steps = (largest * binary(share) for share in np.geomspace(0.03, 0.9, points))
        cases = (self.case.with_values({"alpha": round_significant(step, 3)}) for step in steps)
        fastest = replace(self.case.options, prefer="rate", at_rho2=None)
        return [searches.certified(case, fastest) for case in cases]

    def envelope(self, distance: Any) -> ErrorEnvelope:
        """The proved bound at every step of a run that starts at rest this far from x*."""
        return envelope(self.result, distance)

    def with_probability(self, probability: Any, steps: Any = None, distance: Any = None) -> Tail:
        """Bounds that hold with this probability: in the limit, or after `steps` from a start
        at rest at most `distance` from x*."""
        return tail(self.result, self.constants, self.bounds, probability, steps, distance)

    def decaying(self, tau: Any = None, offset: Any = None) -> DecayingStep:
        """The bound for the steps tau/(k + offset). By default tau = 1/m."""
        if self.bounds is None:
            raise InputError("the bound for a decaying step is for the gradient method under noise")
        return DecayingStep(self.bounds.constants, tau, offset)

    def simulate(
        self,
        steps: int | None = None,
        runs: int | None = None,
        seed: int = 0,
        *,
        start: Any = None,
        coupled: bool = False,
        decaying: DecayingStep | None = None,
    ) -> Simulation:
        """Run the update equations on the model, or else on a member of the classes.

        Under gradient noise that is the worst quadratic. For a method that draws, gossips or
        switches it is a seeded function, which `Simulation.on` describes.

        Args:
            steps: by default, enough to reach the steady state and to stay there as long again.
            runs: by default 200, or more in few dimensions.
            start: the first error w - w*. By default w = 0 for data, and else a unit vector.
            coupled: also run the long-term model on the same noise.
            decaying: take these steps in place of alpha.
        """
        long_term = self.long_term
        if self.case.has_relative_error:
            raise InputError(
                "there is nothing to simulate, as a relative error is not random: the witness "
                "command (worst_case) runs the method under the worst error found"
            )
        if not self.case.has_gradient_noise:
            if coupled or decaying is not None:
                raise InputError(
                    "coupled runs and decaying steps are for gradient noise, and not for draws, "
                    "coins, networks or modes"
                )
            return programs.simulate(self.case, self.result, steps, runs, seed, start)
        if long_term is None:
            raise InputError(
                "there is nothing to simulate: that needs one strongly convex function with "
                "gradient noise (sigma2, beta2), a Hessian, LMS, or logistic regression on data"
            )
        if decaying is not None and not self.case.steps_by_alpha:
            raise InputError("a decaying step needs the gradient method, with its step alpha")
        model, gap = long_term.model, long_term.gap if long_term.is_stable else None
        cost = max(len(model.start), model.gradient_cost if coupled else 0)
        pace = Pace(model.start, gap, long_term.msd or 0, cost)
        planned = plan(pace, steps, runs, seed, start, decaying)
        return recorded(on_model(self.case.algorithm, self.posed, model, planned, coupled), planned)


def _proved(limit: Threshold | None) -> float | None:
    return None if limit is None or limit.proved is None else float(limit.proved)
