"""From an algorithm and assumptions to the exact problem that a certificate is about."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption, intersect
from iqc_certify.core.classes.functions import GradientDominated, LinearImage, SmoothStronglyConvex
from iqc_certify.core.noise import AnchoredSampling, Noise, Sampling
from iqc_certify.core.problem import Problem, one_step, setting_of
from iqc_certify.core.rewrites import Repair, Rewrite
from iqc_certify.core.schedule import Schedule
from iqc_certify.core.system import Dynamics, System
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Arithmetic, Scope, needs_bound, whole_number
from iqc_certify.methods.nudges import DOUBLE
from iqc_certify.spec.classes import (
    Assumed,
    classes_of,
    constants_of,
    construct,
    default_table,
    default_tables,
)
from iqc_certify.spec.finite_sum import FiniteSum
from iqc_certify.spec.options import Options
from iqc_certify.spec.repair import rewrites_for
from iqc_certify.spec.rounding import Repairs, coefficients

MAX_WORK = 150_000  # states and calls, times bits
ALWAYS_QUICK = 8  # states and calls, up to which the limit on a single number is enough
LARGEST = fmpq(10) ** 60  # the search works in floats, which must hold products of the inputs


@dataclass(frozen=True)
class Posed:
    """A problem, how to search for its proof, and what is shown beside its result."""

    problem: Problem
    name: str
    parameters: dict[str, fmpq]
    options: Options
    scope: Scope = field(compare=False, repr=False)  # evaluates further expressions
    reference: fmpq | None = None  # a rate from the literature, for comparison only
    reference_label: str = "closed form"
    notes: tuple[str, ...] = ()
    # The same question with its numbers read by another arithmetic. A result does not keep it.
    again: Callable[[Arithmetic], "Posed"] | None = field(default=None, compare=False, repr=False)
    has_member: bool = False  # whether a model is known to meet the assumptions


def with_finite_sum(
    algorithm: Algorithm, assumptions: dict[str, Assumed], notes: list[str]
) -> dict[str, Assumed]:
    """A smooth, strongly convex f that the method samples stands for its usual finite sum."""
    if not algorithm.samples:
        return assumptions
    f = assumptions[algorithm.sampled]
    if type(f) is not SmoothStronglyConvex:
        return assumptions
    finite_sum = construct(default_table(algorithm, algorithm.sampled), Scope(f.constants()))
    assert isinstance(finite_sum, FiniteSum)
    notes.append(
        f"Each component is taken to be L-smooth and {finite_sum.components.replace('-', ' ')}; "
        "FiniteSum states other assumptions."
    )
    return assumptions | {algorithm.sampled: finite_sum}


def require_inputs(algorithm: Algorithm, assumptions: Mapping[str, Assumed], scope: Scope) -> None:
    """Each parameter has a value, and the finite sum is the oracle that is sampled."""
    sums = [name for name, kind in assumptions.items() if isinstance(kind, FiniteSum)]
    if algorithm.samples and algorithm.sampled not in sums:
        raise InputError(
            f"{algorithm.name} needs a finite sum, whose classes are given by components and mean"
        )
    if len(sums) > (1 if algorithm.samples else 0):
        raise InputError(f"{algorithm.name} cannot use a finite sum that it does not sample")
    for name in algorithm.source.inputs:
        if name not in scope.definitions:
            varies = name in ("k", "N") or f"{name.removesuffix('_prev')}_0" in scope.definitions
            raise InputError(
                needs_bound(name) if varies else f"{algorithm.name} needs a value for {name}"
            )


def require_unshadowed(
    algorithm: Algorithm, assumptions: Mapping[str, Assumed], scope: Scope
) -> None:
    for name, default in algorithm.source.defaults.items():
        shadowed = name in constants_of(assumptions) and name not in algorithm.given
        if shadowed and scope.evaluate(default, name) != scope[name]:
            raise InputError(
                f"{name} is a constant of the class, and also a parameter of {algorithm.name} with "
                f"the default {default}: rename the parameter, or drop its default"
            )


def with_map(
    algorithm: Algorithm, assumptions: dict[str, Assumption], scope: Scope, notes: list[str]
) -> dict[str, Assumption]:
    """The classes as the method sees them, if it sees one through a linear map."""
    if (mapped := algorithm.traits.mapped) is None:
        return assumptions
    notes.append(
        "The eigenvalues of A A' are taken to lie from s_min^2 to s_max^2. If A has more "
        "rows than columns, or dependent rows, s_min must be 0."
    )
    least, largest = scope["s_min"], scope["s_max"]
    if least == largest == 1:
        return assumptions
    return assumptions | {mapped: LinearImage(assumptions[mapped], least, largest)}


def pose_in_scope(
    algorithm: Algorithm,
    assumptions: dict[str, Assumed],
    scope: Scope,
    noise: Noise | None,
    options: Options,
    notes: list[str],
) -> Posed:
    """The second half of `Spec.pose`, once the classes, the noise and the names are known."""
    require_unshadowed(algorithm, assumptions, scope)
    writer = _Writer(algorithm, scope, _method(algorithm, scope), notes)
    others = {k: kind for k, kind in assumptions.items() if isinstance(kind, Assumption)}
    if not algorithm.samples:
        problem = writer.plain(others, options.measure, noise)
    elif noise is None:
        problem = writer.sampled(assumptions[algorithm.sampled], others, options.measure)
    else:
        raise InputError(f"{algorithm.name} has its own noise, from sampling")

    shown = [*constants_of(assumptions, once=True), *algorithm.parameter_names]
    hidden = ("m_i",) if algorithm.traits.sampling == "batch" else ("m_i", "sigma2")
    parameters = {k: scope[k] for k in shown if k in scope.definitions and k not in hidden}
    reference = None
    if scope.arithmetic.rounds:
        require_in_range(parameters)
        if noise is None:
            reference = _reference(algorithm, assumptions, scope)
    label = algorithm.traits.closed_form_label
    return Posed(
        problem, algorithm.name, parameters, options, scope, reference, label, tuple(notes)
    )


def require_in_range(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if value and not 1 / LARGEST <= abs(value) <= LARGEST:
            raise InputError(f"{name} is outside the supported range of 1e-60 to 1e60")


def _usual_measure(
    algorithm: Algorithm, assumptions: Mapping[str, Assumption], noise: Noise | None
) -> str:
    if noise is not None and noise.zero_mean:
        return "output"
    for assumed in assumptions.values():
        if any(isinstance(kind, GradientDominated) for kind in assumed.parts()):
            return "value"  # the minimizer need not be unique
    return algorithm.traits.measure


def _method(algorithm: Algorithm, scope: Scope) -> Dynamics | Schedule:
    """The method as it was written."""
    method: Any = algorithm.source.build(scope)
    for step in method.steps:
        if step.inverse:  # before any repair is tried
            step.check_fixed_points()
    if scope.arithmetic.rounds and not algorithm.source.tables:
        for step in method.steps:
            _require_short_numbers(step)
    return replace(method, ridge=scope["m"]) if algorithm.traits.ridge else method


def _require_short_numbers(system: Dynamics) -> None:
    """Exact linear algebra works on integers of about (size) x (bits over a common denominator)."""
    size = len(system.states) + len(system.calls)
    if size <= ALWAYS_QUICK:
        return
    numerators, denominator = coefficients(system).numer_denom()
    if size * max(x.bit_length() for x in (denominator, *numerators.entries())) > MAX_WORK:
        raise InputError(
            f"at this size the entries are limited to {MAX_WORK // size} bits over their common "
            "denominator: round them to decimals"
        )


@dataclass(frozen=True)
class _Writer:
    """Writes the problem about a method, and adds to `notes` what a user must know of it."""

    algorithm: Algorithm
    scope: Scope
    method: Dynamics | Schedule
    notes: list[str]

    def plain(
        self, assumptions: dict[str, Assumption], measure: str | None, noise: Noise | None
    ) -> Problem:
        """For a method that samples no finite sum."""
        assumptions = with_map(self.algorithm, assumptions, self.scope, self.notes)
        measure = measure or _usual_measure(self.algorithm, assumptions, noise)
        return self._problem(assumptions, measure, noise)

    def sampled(self, f: Assumed, others: dict[str, Assumption], measure: str | None) -> Problem:
        assert isinstance(f, FiniteSum)
        algorithm, scope, oracles = self.algorithm, self.scope, one_step(self.method).oracles
        n = whole_number(scope["n"], "n") if "n" in scope.definitions else None
        inputs = algorithm.source.components
        if f.n not in (None, n) or (inputs and n not in (None, inputs)):
            raise InputError("the algorithm and the finite sum disagree about n")
        if algorithm.traits.ridge:
            f = _without_ridge(algorithm, f, scope["m"], self.notes)
        each, mean = f.component_class(), f.mean_class()
        if algorithm.traits.sampling is None:
            return self._problem(dict.fromkeys(oracles, each), measure or "distance", mean=mean)

        def count(name: str) -> int:
            return whole_number(scope[name], name) if name in scope.definitions else 1

        replacement = "replacement" not in scope.definitions or scope["replacement"] != 0
        assumptions = {oracle: others.get(oracle, mean) for oracle in oracles}
        noise: Sampling | None = None
        if algorithm.traits.sampling == "anchored":
            variance = (each.L - each.m) ** 2 / 4
            noise = AnchoredSampling(each, variance, count("batch"), n, replacement, count("epoch"))
            return self._problem(assumptions, measure or "distance", noise)
        if n == 1 or (not replacement and count("batch") == n):  # the sample is the whole sum
            assumptions[algorithm.sampled] = intersect(mean, each)
        else:
            noise = Sampling(each, f.sigma2, count("batch"), n, replacement)
        return self._problem(assumptions, measure or "output", noise)

    def _problem(
        self,
        assumptions: dict[str, Assumption],
        measure: str,
        noise: Noise | None = None,
        mean: Assumption | None = None,
    ) -> Problem:
        """With the rewrites that help. On symbols a method is analysed just as it was written."""
        rewrites: list[Rewrite] = []
        if self.scope.arithmetic.rounds:
            written = one_step(self.method)
            system = Repairs(self.scope, self.algorithm.source, self.notes).mended(written)
            if system is not written:
                rewrites.append(Repair(system))
            if not system.is_random:
                setting = setting_of(self.method, assumptions, measure, noise)
                rewrites += rewrites_for(cast(System, system), setting, self.notes)
        return Problem(self.method, assumptions, measure, noise, mean, tuple(rewrites))


def _without_ridge(algorithm: Algorithm, f: FiniteSum, ridge: fmpq, notes: list[str]) -> FiniteSum:
    """For a method that adds m|x|^2/2 itself, m is no constant of the sum that it samples."""
    purpose = f"{algorithm.name} minimizes f + m|x|^2/2 for a convex f"
    if ridge != f.m:
        raise InputError(f"{purpose}, and takes that m from the finite sum: give it there only")
    if f.mean == "one-point" and f.components == "smooth":
        raise InputError(f"{purpose}, so its mean cannot be one-point: leave mean out")
    if f.components == "strongly-convex":
        notes.append(f"{purpose}: its components are assumed to be convex, and not strongly so.")
    return FiniteSum(0, f.L, f.n, f.components)


def _reference(
    algorithm: Algorithm, assumptions: Mapping[str, Assumed], scope: Scope
) -> fmpq | None:
    """The closed form, if it is about these classes and these parameters."""
    traits = algorithm.traits
    if traits.closed_form is None:
        return None
    if not has_usual_classes(algorithm, assumptions):
        return None
    try:
        if traits.needs_default_tuning and not _has_default_tuning(algorithm, scope):
            return None
        return scope.optional(traits.closed_form, "the closed form")
    except InputError:  # it is undefined here
        return None


def has_usual_classes(
    algorithm: Algorithm, assumptions: Mapping[str, Assumed], needs_m: bool = True
) -> bool:
    for oracle, kind in assumptions.items():
        types = set(map(type, kind.parts())) if isinstance(kind, Assumption) else {type(kind)}
        if all(
            types != set(classes_of(table)) for table in default_tables(algorithm, oracle, needs_m)
        ):
            return False
    return True


def _has_default_tuning(algorithm: Algorithm, scope: Scope) -> bool:
    """Up to the rounding of a float."""
    for name in algorithm.source.parameters:
        tuning = algorithm.traits.defaults.get(name, name)
        default = scope[name] if scope.definitions[name] is tuning else scope.evaluate(tuning)
        if abs(scope[name] - default) > abs(default) * DOUBLE:
            return False
    return True
