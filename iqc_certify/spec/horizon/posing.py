"""From a `Spec` to the exact question about N steps."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.classes.base import Assumption, intersect
from iqc_certify.core.horizon.method import MAX_STEPS, Horizon
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError, Sampling
from iqc_certify.core.text import number
from iqc_certify.methods.expressions import Scope, whole_number
from iqc_certify.methods.surroundings import evaluated
from iqc_certify.methods.verbs import optional_names
from iqc_certify.spec.classes import Assumed, constants_of
from iqc_certify.spec.finite_sum import FiniteSum
from iqc_certify.spec.horizon.programs import ProgramQuestion, is_program
from iqc_certify.spec.horizon.question import MEASURES, STARTS, Question
from iqc_certify.spec.horizon.steps import ONLY_NOISE, Clock, Noting, steps_of
from iqc_certify.spec.inequalities import as_calls
from iqc_certify.spec.options import BOUND_OPTIONS, Options
from iqc_certify.spec.posing import (
    has_usual_classes,
    require_in_range,
    require_inputs,
    require_unshadowed,
    with_finite_sum,
)
from iqc_certify.spec.spec import Names, Spec
from iqc_certify.spec.writing import sampled_oracle

SEARCH_OPTIONS = ("assume", "tight", "tol")  # those of a rate that a bound takes too
BATCH_NAMES = ("n", "batch", "replacement")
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
    if own and not spec.horizon and spec.reference is not None:  # it is that of a rate
        old.append(spec.reference)
        spec = replace(spec, reference=None)
    spec = replace(spec, horizon={**spec.horizon, **own}, overridden=(*spec.overridden, *old))
    return spec.with_options({k: v for k, v in options.items() if k in SEARCH_OPTIONS})


class Setting:
    """A method's names, classes and noise, for a question that follows it step by step."""

    def __init__(
        self, spec: Spec, names: Names, scope: Scope, takes_programs: bool = False
    ) -> None:
        algorithm, self.notes = spec.algorithm, list(spec.algorithm.notes)
        if not algorithm.source.oracles or spec.model:
            raise InputError("a bound after N steps needs a method with an oracle, and no [model]")
        if algorithm.samples and not (algorithm.is_batched or takes_programs):
            raise InputError(ONLY_NOISE)
        self.spec, self.names, self.clock = spec, names, Clock(scope)
        self.classes = classes = with_finite_sum(algorithm, names.classes(scope), self.notes)
        if taken := {*constants_of(classes), "N", "R"}.intersection(self.clock.sequences):
            raise InputError(f"{min(taken)} is a sequence, and also a constant: rename it")
        scope.definitions = constants_of(classes) | scope.definitions
        source, asked = algorithm.source, (*spec.horizon.values(), *spec.options.values())
        self.clock.drop_unread([*source.parameters, *source.starts.values(), *asked])
        require_inputs(algorithm, classes, scope)
        require_unshadowed(algorithm, classes, scope)
        self._require_fixed_surroundings()
        kinds = {oracle: kind for oracle, kind in classes.items() if isinstance(kind, Assumption)}
        self.noise = spec.noise_in(scope, names)
        self.is_program = takes_programs and is_program(algorithm, classes, self.clock, self.noise)
        if sampled_oracle(algorithm, classes) is not None and not self.is_program:
            if self.noise is not None:
                raise InputError(f"{algorithm.name} has its own noise, from sampling")
            kinds[algorithm.sampled], self.noise = self._batches(classes[algorithm.sampled])
        if self.noise in (RelativeError(0), GradientNoise()):
            self.noise = None
        self.assumptions = {oracle: kinds[oracle] for oracle in classes if oracle in kinds}
        given = {name: value for name, value in spec.options.items() if name in SEARCH_OPTIONS}
        self.options = Options.read(given, scope)

    def _require_fixed_surroundings(self) -> None:
        """A delay, a network, a map or a chain is read once, and not at each step."""
        source, scope = self.spec.algorithm.source, self.clock.scope
        for name in optional_names(source.verbs):
            if name in scope.definitions and self.clock.varies(name):
                raise InputError(f"{name} cannot depend on k")
        for name in source.matrices:
            evaluated(source.matrices, name, scope)

    def _batches(self, f: Assumed) -> tuple[Assumption, Noise | None]:
        assert isinstance(f, FiniteSum)
        scope = self.clock.scope
        if changing := [n for n in BATCH_NAMES if n in scope.definitions and self.clock.varies(n)]:
            raise InputError(f"{changing[0]} cannot depend on k")
        algorithm = self.spec.algorithm
        for step in algorithm.source.build(self.clock.at(0)).steps:
            own = [i for i, oracle in enumerate(step.calls) if oracle == algorithm.sampled]
            if len(own) > 1 or any(step.D[i, i] for i in own):  # they would share their sample
                raise InputError(
                    "on a finite sum, this takes one gradient a step, and no prox of it"
                )

        def count(name: str) -> int | None:
            return whole_number(scope[name], name) if name in scope.definitions else None

        n, batch, each = count("n"), count("batch") or 1, f.component_class()
        replacement = "replacement" not in scope.definitions or scope["replacement"] != 0
        if f.n not in (None, n):
            raise InputError("the algorithm and the finite sum disagree about n")
        if n == 1 or (not replacement and batch == n):  # the sample is the whole sum
            return intersect(f.mean_class(), each), None
        return f.mean_class(), Sampling(each, f.sigma2, batch, n, replacement)

    def parameters(self) -> dict[str, fmpq]:
        """The numbers that do not depend on k."""
        spec, clock, scope = self.spec, self.clock, self.clock.scope
        constants = self.classes if spec.algorithm.samples or self.is_program else self.assumptions
        names = [*constants_of(constants, once=True), *spec.algorithm.parameter_names]
        names += [name for name in spec.values if isinstance(scope.values.get(name), fmpq)]
        hidden = {f"{t}_0" for t in clock.sequences}.difference(spec.values) | {"N", "R", "m_i"}
        shown = (name for name in names if name in scope.definitions and name not in hidden)
        return {name: scope[name] for name in shown if not clock.varies(name)}

    def final_notes(self) -> tuple[str, ...]:
        """Once all has been read. Raises `InputError` for a value that nothing used."""
        spec, scope = self.spec, self.clock.scope
        spec.require_values_used(self.clock.merged(), self.names)
        rounded = [ROUNDED] if getattr(scope.arithmetic, "has_rounded", False) else []
        return (*self.notes, *rounded, *spec.not_assumed(scope, self.names))


def _given(spec: Spec) -> set[str]:
    return {*spec.values, *spec.algorithm.given, *spec.algorithm.source.defaults}


def state_radius(spec: Spec, scope: Scope) -> fmpq:
    """Defines R in the scope."""
    if (radius := _named("radius", "R", spec.horizon, scope, _given(spec), default=1)) <= 0:
        raise InputError(f"the radius must be positive, not {number(radius)}")
    return radius


def size_of(start: str, radius: fmpq) -> fmpq:
    return radius**2 if start in ("distance", "state") else radius


def pose_bound(spec: Spec) -> PosedBound:
    algorithm, names, asked = spec.algorithm, spec.names(needs_m=False), dict(spec.horizon)
    scope = Scope(names.definitions, Noting())
    count = _count(asked, scope, _given(spec))
    radius = state_radius(spec, scope)
    setting = Setting(spec, names, scope, takes_programs=True)
    clock, assumptions = setting.clock, setting.assumptions

    measure = word_or_expression(asked.get("measure", spec.options.get("measure")), MEASURES)
    iterate = str(asked.get("iterate", algorithm.traits.iterate)).strip().lower()
    at_end = clock.at(count) if iterate == "last" else scope  # where the measure's names are read
    start = word_or_expression(asked.get("start"), STARTS)
    problem: Finite
    if setting.is_program:
        asking = ProgramQuestion(
            algorithm, setting.classes, setting.noise, clock, setting.notes, at_end
        )
        start = start or asking.usual_start()
        problem = asking.run(
            count, measure, asked.get("output"), iterate, start, size_of(start, radius)
        )
    else:
        question = Question(
            steps_of(algorithm, clock, count), assumptions, algorithm.source.starts, at_end
        )
        output = question.output(asked.get("output"))
        measure = measure or question.usual_measure(output)
        if (measured := question.measure(measure, output)).looks_ahead:
            question = replace(question, steps=steps_of(algorithm, clock, count + 1))
        start = start or "distance"
        bounded, initial = question.start(start, clock.at(0))
        problem = Horizon(
            question.steps,
            count,
            assumptions,
            question.rest,
            initial,
            bounded,
            size_of(start, radius),
            measured,
            iterate,
            setting.noise,
        )

    parameters = setting.parameters() | {"N": fmpq(count), "R": radius}
    require_in_range(parameters)
    is_usual = (start, iterate) == ("distance", algorithm.traits.iterate) and "output" not in asked
    reference, label = None, algorithm.traits.after_steps_label
    if spec.reference is not None and spec.horizon:
        reference, label = clock.at(count).optional(spec.reference, "reference"), "closed form"
    elif (
        is_usual
        and measure is not None
        and not setting.is_program
        and setting.noise is None
        and has_usual_classes(algorithm, setting.classes, needs_m=False)
    ):
        reference = _closed_form(spec, measure, clock.at(count), clock)
    options, notes = setting.options, setting.final_notes()
    return PosedBound(problem, algorithm.name, options, parameters, reference, label, notes)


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


def word_or_expression(value: Any, known: tuple[str, ...]) -> str | None:
    """One of the known words, or else an expression."""
    if not isinstance(value, str | None):
        raise InputError(f"{excerpt(value)} is none of {', '.join(known)}, and no expression")
    if value is None or value.strip().lower() in known:
        return value and value.strip().lower()
    if value.strip().replace("-", "").isalpha():
        raise unknown_name("measure" if known is MEASURES else "start", value, known)
    return value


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
