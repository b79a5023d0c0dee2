"""Everything about one method under gradient noise, each part computed when asked for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.classes.functions import SmoothStronglyConvex
from iqc_certify.core.classes.pointwise import Sector
from iqc_certify.core.exact import binary, rational, round_significant
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError
from iqc_certify.core.text import number
from iqc_certify.core.witnesses.orbit import has_zero
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.catalogue.first_order import gradient
from iqc_certify.search.certify import solve
from iqc_certify.search.result import Result
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options
from iqc_certify.spec.posing import Posed
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.arguments import count_between
from iqc_certify.studies.steady_state.envelope import ErrorEnvelope, envelope
from iqc_certify.studies.steady_state.explicit import DecayingStep, ExplicitBounds
from iqc_certify.studies.steady_state.growth import Growth, mean_square_growth
from iqc_certify.studies.steady_state.long_term import (
    MAX_STATES,
    LongTerm,
    noisy_function_calls,
    worst_curvature,
)
from iqc_certify.studies.steady_state.models import Constants, Model, Quadratic
from iqc_certify.studies.steady_state.simulation import Simulation, plan, run
from iqc_certify.studies.steady_state.thresholds import Threshold, threshold

STEP_FRACTIONS = ("0.9", "0.5", "0.1", "0.01", "0.001")  # of the largest proved step
SAME = fmpq(1, 10**5)  # a smaller relative difference may come from the tolerance, or from rounding
MAX_POINTS = 1000  # of a trade-off curve


@dataclass(frozen=True, repr=False)
class NoiseAnalysis:
    spec: Spec  # of one case; it has the noise of `model`
    model: Model | None = None
    higher: Mapping[str, fmpq] = field(default_factory=dict)  # sigma4, beta4 and K, if given
    remarks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.posed.problem.noise is None or self.posed.problem.epoch is not None:
            raise InputError(
                f"{self.algorithm.name} has no noise that lasts; the rate command certifies it"
                if self.algorithm.samples
                else "describe the noise: give sigma2 and beta2, or delta, or a model"
            )

    @property
    def algorithm(self) -> Algorithm:
        return self.spec.algorithm

    @property
    def options(self) -> Options:
        return self.posed.options

    @property
    def noise(self) -> Noise:
        assert self.posed.problem.noise is not None
        return self.posed.problem.noise

    @property
    def _variance(self) -> GradientNoise | None:
        """The bound on the whole error, where the noise states one."""
        return self.noise.part_variance() if len(self.noise.parts) == 1 else None

    def _pose(self, spec: Spec) -> Posed:
        posed = spec.pose()
        if self.model is None:
            return posed
        _require_fit(self.model, posed, self.higher)  # at every step, which may define m and L
        return replace(posed, reference=None, has_member=True)

    @cached_property
    def posed(self) -> Posed:
        return self._pose(self.spec)

    def _at_step(self, alpha: Any) -> Posed:
        """With the rate that is asked for held as it is, even if the step defines it."""
        spec = self.spec.with_options({"at_rho2": self.options.at_rho2})
        return self._pose(spec.with_values({"alpha": alpha}))

    def _at_error(self, delta: fmpq) -> Posed:
        """With the method held as it is, even if its tuning refers to delta."""
        overridden = (*self.spec.overridden, "delta")
        return replace(self.spec, noise=RelativeError(delta), overridden=overridden).pose()

    def at(self, **values: Any) -> Self:
        """The same study with other values, as in `study.at(alpha=0.01)`."""
        study = replace(self, spec=self.spec.with_values(values), remarks=())
        _ = study.result
        return study

    def with_safe_step(self) -> Self:
        """The study at half of the largest proved step, if there is one."""
        largest = self.step_limit
        if largest is None or largest.proved is None:
            return self
        study = self.at(alpha=round_significant(largest.proved / 2, 2))
        remarks = ("No step was given: alpha is half of the largest proved.",)
        vars(study).update(step_limit=largest, remarks=remarks)
        return study

    # What is proved.

    @property
    def _is_about_class(self) -> bool:
        """If not, a witness says nothing: it meets the model's bounds, but is another cost."""
        return self.model is None or self.model.is_local

    def _solve(self, options: Options) -> Result:
        # With several noisy calls an LMI is slow to fail, so the model's growth is tested first.
        several = len(self.posed.problem.noisy_calls) > 1
        if several and options == Options() and self._growth is not None and self._growth.proved:
            search = next(search_for(self.posed.problem, options).searches())
            posed = replace(self.posed, again=None)
            return Result(posed, None, search.lmi, math.nan, options.tol, search.limit)
        result = solve(replace(self.posed, options=options))
        if self._is_about_class or (claim := result.claim) is None:
            return result
        return replace(result, claim=claim.without_witness())

    @cached_property
    def result(self) -> Result:
        """The certificate with the lowest floor, unless the options ask for a rate."""
        return self._solve(self.options)

    @property
    def status(self) -> str:
        """That of `result`, unless the model itself is proved to have a growing mean square."""
        if self.growth is not None and self.growth.proved is not None:
            return "does-not-converge"
        return self.result.status

    @cached_property
    def _growth(self) -> Growth | None:
        return None if self.model is None else mean_square_growth(self.posed.problem, self.model)

    @property
    def growth(self) -> Growth | None:
        """How fast the mean square grows on the model, if it is found to."""
        return None if self.result.status == "converges" else self._growth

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

    def _preferring(self, prefer: str) -> Result:
        options = replace(self.options, prefer=prefer, at_rho2=None)
        no_floor = self.floor is None and self.options.at_rho2 is None
        return self.result if no_floor or options == self.options else self._solve(options)

    @cached_property
    def fastest(self) -> Result:
        """The certificate with the best rate, whatever its floor."""
        return self._preferring("rate")

    def tradeoff(self, points: int = 7) -> list[Result]:
        """Certificates from the fastest rate to the lowest floor; one, if there is no trade."""
        points = count_between(points, "the number of points", 2, MAX_POINTS)
        fastest, lowest = self.fastest, self._preferring("floor")
        if fastest.floor is None or lowest.floor is None:
            return [fastest] if fastest.status == "converges" else []
        low, high = fastest.exact_rho2, lowest.exact_rho2
        assert low is not None and high is not None
        if high - low <= (1 - low) * SAME or fastest.floor <= lowest.floor * float(1 + SAME):
            return [lowest]
        rates = (low + (high - low) * fmpq(i, points - 1) ** 2 for i in range(1, points - 1))
        asked = (1 - round_significant(1 - rate, 7) for rate in rates)
        between = (self._solve(replace(self.options, at_rho2=rate)) for rate in asked)
        return [fastest, *(result for result in between if result.verdict == "proved"), lowest]

    @cached_property
    def step_limit(self) -> Threshold | None:
        """The largest alpha with a proof, other parameters as defined. None if it has no alpha."""
        if "alpha" not in self.algorithm.source.parameters:
            return None
        start = abs(self.posed.parameters["alpha"]) or fmpq(1)
        limit = threshold(self._at_step, start, self.options)
        return limit if self._is_about_class else limit._replace(fails=None)

    @property
    def largest_step(self) -> float | None:
        return _proved(self.step_limit)

    @property
    def covers_smaller_steps(self) -> bool:
        """Whether the proof at `largest_step` holds at all smaller ones, for this class and noise.

        The error after one step of the gradient method is convex in the step.
        """
        limit = self.step_limit
        if self.algorithm.source is not gradient.source or limit is None or not limit.single_step:
            return False
        here, there = self.posed.problem, self._at_step(limit.proved).problem
        return (here.assumptions, here.noise) == (there.assumptions, there.noise)

    @cached_property
    def error_limit(self) -> Threshold | None:
        """The largest relative error with a proof. None under other noise."""
        if self.noise.zero_mean:
            return None
        return threshold(self._at_error, fmpq(1, 2), self.options)

    @property
    def largest_delta(self) -> float | None:
        return _proved(self.error_limit)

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

    def envelope(self, distance: Any) -> ErrorEnvelope:
        """The proved bound at every step of a run that starts at rest this far from x*."""
        return envelope(self.result, distance)

    @cached_property
    def constants(self) -> Constants | None:
        """For one strongly convex function under gradient noise."""
        f, *others = self.posed.problem.assumptions.values()
        if others or not isinstance(f, Sector) or f.m <= 0:
            return None
        if self.model is not None:
            known = self.model.constants._replace(m=f.m, L=f.L)
        elif self._variance is not None:
            known = Constants(f.m, f.L, self._variance.sigma2, self._variance.beta2)
        else:
            return None
        higher: dict[str, Any] = dict(self.higher)
        if higher.keys() & {"sigma4", "beta4"}:
            for fourth, second in (("sigma4", "sigma2"), ("beta4", "beta2")):
                if fourth not in higher and getattr(known, second):
                    raise InputError(f"{second} is not zero, so the fourth moment needs {fourth}")
                higher.setdefault(fourth, fmpq(0))
        return known._replace(**higher)

    @property
    def steps_by_alpha(self) -> bool:
        """Whether the method is x - alpha grad f(x)."""
        return self.bounds is not None and self.bounds.alpha == self.posed.parameters.get("alpha")

    @property
    def bounds(self) -> ExplicitBounds | None:
        """The explicit bounds; None unless the method is a plain gradient step."""
        system = self.posed.problem.system
        if not len(system.states) == len(system.calls) == 1 or self.constants is None:
            return None
        alpha = -(system.C * system.modes[0].B)[0, 0]
        return ExplicitBounds(alpha, self.constants) if alpha > 0 else None

    def decaying(self, tau: Any = None, offset: Any = None) -> DecayingStep:
        """The bound for the steps tau/(k + offset). By default tau = 1/m."""
        if self.bounds is None:
            raise InputError("the bound for a decaying step is for the gradient method under noise")
        return DecayingStep(self.bounds.constants, tau, offset)

    # What is approximated or simulated.

    @cached_property
    def example(self) -> Model | None:
        """The model, or else the scalar quadratic of the class that amplifies the noise most."""
        problem = self.posed.problem
        system, noise = problem.system, self._variance
        if len(system.states) > MAX_STATES:
            return None
        if self.model is not None:
            return None if self.model.hessian is None else self.model
        first, others = noisy_function_calls(problem)[0], dict(problem.assumptions)
        f, points = others.pop(system.calls[first]), system.C.tolist()
        if noise is None or not isinstance(f, Sector) or f.m <= 0:
            return None
        # With the other functions zero, the point that is measured must be that of the gradient.
        if not all(map(has_zero, others.values())) or points[first] != points[0]:
            return None
        h = binary(worst_curvature(problem, float(f.m), float(f.L)))
        h = min(max(round_significant(h, 12), f.m), f.L)
        worst = Quadratic(h, sigma2=noise.sigma2, beta2=noise.beta2)
        worst.description = f"the quadratic of curvature {number(h)} with Gaussian noise"
        worst.description += "".join(f", and {name} = 0" for name in others)
        return worst

    @cached_property
    def long_term(self) -> LongTerm | None:
        """The long-term model of `example`."""
        if self.example is None:
            return None
        return LongTerm(self.posed.problem, self.example, grows=self.growth is not None)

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
        """Run the update equations on `example`.

        Args:
            steps: by default, enough to reach the steady state and to stay there as long again.
            runs: by default 200, or more in few dimensions.
            start: the first error w - w*. By default w = 0 for data, and else a unit vector.
            coupled: also run the long-term model on the same noise.
            decaying: take these steps in place of alpha.
        """
        long_term = self.long_term
        if not self.noise.zero_mean:
            raise InputError(
                "there is nothing to simulate, as a relative error is not random: the witness "
                "command (worst_case) runs the method under the worst error found"
            )
        if long_term is None:
            raise InputError(
                "there is nothing to simulate: that needs one strongly convex function with "
                "gradient noise (sigma2, beta2), a Hessian, LMS, or logistic regression on data"
            )
        if decaying is not None and not self.steps_by_alpha:
            raise InputError("a decaying step needs the gradient method, with its step alpha")
        planned = plan(long_term, steps, runs, seed, start, coupled, decaying)
        return run(self.algorithm, self.posed, long_term.model, planned)


def _proved(limit: Threshold | None) -> float | None:
    return None if limit is None or limit.proved is None else float(limit.proved)


def _require_fit(model: Model, posed: Posed, higher: Mapping[str, fmpq]) -> None:
    (f, *others), own = posed.problem.assumptions.values(), model.constants
    if others:
        raise InputError(
            "a model's constants are about its own minimizer, which a second function would move: "
            "use a method for one function"
        )
    if type(f) not in (Sector, SmoothStronglyConvex) or not isinstance(f, Sector):
        raise InputError("a model needs the class smooth-strongly-convex or sector")
    # A Hessian is only a fact about the minimizer, so rounding may put it just outside the class.
    slack = SAME if model.is_local else 0
    if not (0 < f.m <= own.m * (1 + slack) and own.L * (1 - slack) <= f.L):
        raise InputError(
            f"the model has curvatures from {number(own.m)} to {number(own.L)}, so it needs "
            f"0 < m <= {number(own.m)} and L >= {number(own.L)}; leave m and L out to use those"
        )
    if higher and not model.is_local:
        raise InputError(f"the model determines {', '.join(higher)}: leave it out")
