"""From an algorithm and assumptions to the exact problem that a certificate is about."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.classes.functions import SmoothStronglyConvex
from iqc_certify.core.noise import Noise
from iqc_certify.core.problem import Problem
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Arithmetic, Scope, needs_bound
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
from iqc_certify.spec.writing import Writer, sampled_oracle, samples_noise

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
    if not assumptions:
        raise InputError("tables, means and mix are for a method that calls an oracle")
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
    if sums and sums != [algorithm.sampled]:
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
    for name in algorithm.source.optional:  # the constant would take its place in every step
        if name in constants_of(assumptions) and name not in algorithm.given:
            raise InputError(
                f"{name} is a constant of the class, and also a parameter that follows the "
                "schedule: rename the parameter"
            )
    for name, default in algorithm.source.defaults.items():
        shadowed = name in constants_of(assumptions) and name not in algorithm.given
        if shadowed and scope.evaluate(default, name) != scope[name]:
            raise InputError(
                f"{name} is a constant of the class, and also a parameter of {algorithm.name} with "
                f"the default {default}: rename the parameter, or drop its default"
            )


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
    problem = Writer(algorithm, scope, notes, noise, options).problem(assumptions)
    shown = [*constants_of(assumptions, once=True), *algorithm.parameter_names]
    hidden = ["m_i"]
    if sampled_oracle(algorithm, assumptions) and not samples_noise(problem):
        hidden.append("sigma2")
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
