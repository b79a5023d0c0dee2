"""From a `Spec` to the exact question about N steps."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.classes.base import Assumption
from iqc_certify.core.exact import ZERO
from iqc_certify.core.horizon.method import MAX_STEPS, Horizon
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.core.noise import RelativeError
from iqc_certify.core.text import number
from iqc_certify.methods.expressions import Scope
from iqc_certify.spec.classes import constants_of
from iqc_certify.spec.horizon.question import MEASURES, STARTS, Question
from iqc_certify.spec.horizon.steps import Clock, Noting, steps_of
from iqc_certify.spec.inequalities import as_calls
from iqc_certify.spec.options import BOUND_OPTIONS, Options
from iqc_certify.spec.posing import (
    has_usual_classes,
    require_in_range,
    require_inputs,
    require_unshadowed,
    with_map,
)
from iqc_certify.spec.spec import Spec

SEARCH_OPTIONS = ("assume", "tight", "tol")  # those of a rate that a bound takes too
ROUNDED = "Irrational coefficients are rounded to 24 digits. The certificate has them in full."


@dataclass(frozen=True)
class PosedBound:
    """A question, how to search for its answer, and what is shown beside that."""

    problem: Finite
    name: str
    options: Options
    parameters: dict[str, fmpq] = field(default_factory=dict)
    reference: fmpq | None = None  # from the literature, for comparison only
    reference_label: str = "closed form"
    notes: tuple[str, ...] = ()
    is_relaxed: bool = False  # whether it allows more runs than the user's method can make


def with_bound_options(spec: Spec, options: Mapping[str, Any]) -> Spec:
    """These override the others. None stands for an option that is not given."""
    if unknown := options.keys() - {*BOUND_OPTIONS, *SEARCH_OPTIONS}:
        raise unknown_name("option of a bound", min(unknown), [*BOUND_OPTIONS, *SEARCH_OPTIONS])
    own = {k: v for k, v in options.items() if k in BOUND_OPTIONS and v is not None}
    old = [as_calls(old) for name in own if isinstance(old := spec.horizon.get(name), str)]
    spec = replace(spec, horizon={**spec.horizon, **own}, overridden=(*spec.overridden, *old))
    return spec.with_options({k: v for k, v in options.items() if k in SEARCH_OPTIONS})


def pose_bound(spec: Spec) -> PosedBound:
    algorithm, names, asked = spec.algorithm, spec.names(needs_m=False), dict(spec.horizon)
    if not algorithm.source.oracles or algorithm.samples or spec.model:
        raise InputError("a bound after N steps needs a method with an oracle and no randomness")
    arithmetic, notes = Noting(), list(algorithm.notes)
    scope = Scope(names.definitions, arithmetic)
    given = {*spec.values, *algorithm.given, *algorithm.source.defaults}
    count, radius = (
        _count(asked, scope, given),
        _named("radius", "R", asked, scope, given, default=1),
    )
    if radius <= 0:
        raise InputError(f"the radius must be positive, not {number(radius)}")
    clock = Clock(scope)
    classes = names.classes(scope)
    scope.definitions = constants_of(classes) | scope.definitions
    require_inputs(algorithm, classes, scope)
    require_unshadowed(algorithm, classes, scope)
    assumptions = with_map(
        algorithm, {o: k for o, k in classes.items() if isinstance(k, Assumption)}, scope, notes
    )
    noise = spec.noise_in(scope, names)
    if not isinstance(noise, RelativeError | None):
        raise InputError("a bound after N steps takes a relative error, and no random noise")
    options = Options.read({k: v for k, v in spec.options.items() if k in SEARCH_OPTIONS}, scope)

    measure = _word(asked.get("measure", spec.options.get("measure")), MEASURES)
    iterate = str(asked.get("iterate", algorithm.traits.iterate)).strip().lower()
    at_end = clock.at(count) if iterate == "last" else scope  # where the measure's names are read
    question = Question(
        steps_of(algorithm, clock, count), assumptions, algorithm.source.starts, at_end
    )
    output = question.output(asked.get("output"))
    measure = measure or question.usual_measure(output)
    if (measured := question.measure(measure, output)).looks_ahead:
        question = replace(question, steps=steps_of(algorithm, clock, count + 1))
    start = _word(asked.get("start"), STARTS) or "distance"
    bounded, initial = question.start(start, clock.at(0))
    size = radius**2 if start in ("distance", "state") else radius
    error = ZERO if noise is None else noise.delta
    problem = Horizon(
        question.steps,
        count,
        assumptions,
        question.rest,
        initial,
        bounded,
        size,
        measured,
        iterate,
        error,
    )

    parameters = _shown(spec, assumptions, clock) | {"N": fmpq(count), "R": radius}
    require_in_range(parameters)
    notes += [ROUNDED] if arithmetic.has_rounded else []
    is_usual = (start, iterate) == ("distance", algorithm.traits.iterate) and "output" not in asked
    reference, label = None, algorithm.traits.after_steps_label
    if spec.reference is not None and spec.horizon:
        reference, label = clock.at(count).optional(spec.reference, "reference"), "closed form"
    elif is_usual and noise is None and has_usual_classes(algorithm, classes, needs_m=False):
        reference = _closed_form(spec, measure, clock.at(count), clock)
    spec.require_values_used(clock.merged(), names)
    notes += spec.not_assumed(scope, names)
    return PosedBound(problem, algorithm.name, options, parameters, reference, label, tuple(notes))


def _named(
    option: str,
    name: str,
    asked: Mapping[str, Any],
    scope: Scope,
    given: Container[str],
    default: Any,
) -> fmpq:
    """An option that expressions know by a name, and that may also be given as that name."""
    if option in asked:
        value = scope.evaluate(asked[option], option)
        if name in given and scope[name] != value:
            raise InputError(f"{name} stands for the {option}, so it cannot have another value")
        scope.definitions[name] = value
    elif default is None and name not in scope.definitions:
        raise InputError(f"give the number of {option}, as in --{option} 10 or {option}=10")
    scope.definitions.setdefault(name, default)
    return scope[name]


def _count(asked: Mapping[str, Any], scope: Scope, given: Container[str]) -> int:
    steps = _named("steps", "N", asked, scope, given, default=None)
    if steps.q != 1 or not 0 <= steps <= MAX_STEPS:
        raise InputError(f"steps must be a whole number from 0 to {MAX_STEPS}, not {number(steps)}")
    return int(steps.p)


def _word(value: Any, known: tuple[str, ...]) -> str | None:
    """One of the known words, or else an expression."""
    if not isinstance(value, str | None):
        raise InputError(f"{excerpt(value)} is none of {', '.join(known)}, and no expression")
    if value is None or value.strip().lower() in known:
        return value and value.strip().lower()
    if value.strip().replace("-", "").isalpha():
        raise unknown_name("measure" if known is MEASURES else "start", value, known)
    return value


def _shown(spec: Spec, assumptions: Mapping[str, Assumption], clock: Clock) -> dict[str, fmpq]:
    """The numbers that do not depend on k."""
    scope, starts = clock.scope, {f"{t}_0" for t in clock.sequences}
    names = [*constants_of(assumptions, once=True), *spec.algorithm.parameter_names]
    names += [name for name in spec.values if isinstance(scope.values.get(name), fmpq)]
    hidden = starts.difference(spec.values) | {"N", "R"}
    shown = (name for name in names if name in scope.definitions and name not in hidden)
    return {name: scope[name] for name in shown if not clock.varies(name)}


def _closed_form(spec: Spec, measure: str, last: Scope, clock: Clock) -> fmpq | None:
    algorithm, traits = spec.algorithm, spec.algorithm.traits
    given = {*spec.values, *algorithm.given}
    if measure not in traits.after_steps:
        return None
    if traits.needs_default_tuning:
        if given & traits.defaults.keys():
            return None
    elif any(map(clock.varies, algorithm.source.parameters)):
        return None
    own = Scope({"m": 0, "L": 0} | last.definitions)
    own.values = dict(last.values)
    try:
        return own.optional(traits.after_steps[measure], "the closed form")
    except InputError:  # it is undefined here
        return None
