"""From an algorithm and assumptions to the exact problem that a certificate is about."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flint import fmpq, fmpz

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.classes.assumptions import Assumption, SmoothStronglyConvex
from iqc_certify.core.classes.composite import intersect, members_of
from iqc_certify.core.classes.functions import GradientDominated, LinearImage, curvature_of
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.noise import AnchoredSampling, Noise, Sampling
from iqc_certify.core.problem import Problem
from iqc_certify.core.system import Dynamics, System
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope
from iqc_certify.spec.classes import (
    Assumed,
    classes_of,
    construct,
    default_table,
    default_tables,
)
from iqc_certify.spec.finite_sum import FiniteSum, whole_number
from iqc_certify.spec.repair import (
    with_objective_evaluated,
    without_redundant_states,
    without_repeated_calls,
)
from iqc_certify.spec.rounding import normalized, with_exact_fixed_point

MAX_WORK = 150_000
LARGEST = fmpq(10) ** 60  # the search works in floats, which must hold products of the inputs


@dataclass(frozen=True)
class Posed:
    """A problem, and what is shown beside its result."""

    problem: Problem
    name: str
    parameters: dict[str, fmpq]
    reference: fmpq | None = None  # a rate from the literature, for comparison only
    reference_label: str = "closed form"
    notes: tuple[str, ...] = ()
    period: int = 1  # the number of the method's steps in one step of the problem


def pose(
    algorithm: Algorithm,
    assumptions: Sequence[Any],
    noise: Noise | None = None,
    measure: str | None = None,
) -> Posed:
    """`assumptions` holds a class for each oracle in order, or one dictionary of them by name."""
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"{excerpt(algorithm)} is not an algorithm: use the catalogue, Algorithm(A, B, C), or "
            "the decorator @algorithm"
        )
    if noise is not None and not isinstance(noise, Noise):
        raise InputError(f"{excerpt(noise)} is not a noise model such as GradientNoise(sigma2=1)")
    notes: list[str] = []
    by_oracle = _by_oracle(algorithm, assumptions, notes)
    scope = Scope({**algorithm.defaults, **constants_of(by_oracle), **algorithm.given})
    return pose_in_scope(algorithm, by_oracle, scope, noise, measure, notes)


def constants_of(assumptions: Mapping[str, Assumed], once: bool = False) -> dict[str, Any]:
    """Each class's constants as `L_f`, and as `L` for the first class that has one.

    With `once`, each constant goes by its shortest name only.
    """
    constants: dict[str, Any] = {}
    for oracle, kind in assumptions.items():
        for name, value in kind.constants().items():
            if len(assumptions) > 1 and (name in constants or not once):
                constants[f"{name}_{oracle}"] = value
            constants.setdefault(name, value)
    return constants


def _by_oracle(
    algorithm: Algorithm, assumptions: Sequence[Any], notes: list[str]
) -> dict[str, Assumed]:
    oracles = algorithm.source.oracles
    if len(assumptions) == 1 and isinstance(assumptions[0], Mapping):
        given = dict(assumptions[0])
    elif len(assumptions) <= len(oracles):
        given = dict(zip(oracles, assumptions, strict=False))
    elif oracles:
        raise InputError(
            f"{algorithm.name} takes one assumption for each oracle ({', '.join(oracles)}), not "
            f"{len(assumptions)}"
        )
    else:
        raise InputError(
            f"{algorithm.name} has no oracle (grad, forward, prox or resolvent), so it takes no "
            "assumption"
        )
    for name, kind in given.items():
        if name not in oracles:
            raise unknown_name("oracle", name, oracles)
        if not isinstance(kind, Assumption | FiniteSum):
            raise InputError(
                f"{excerpt(kind)} is not a class such as SmoothStronglyConvex(m=1, L=10)"
            )
    for oracle in oracles:
        if oracle not in given:
            try:
                table = default_table(algorithm, oracle)
                unnamed: dict[str, str] = defaultdict(str)  # so no constant is looked up
                given[oracle] = construct(table, Scope(constants_of(given)), unnamed)
            except InputError:
                raise InputError(
                    f"{algorithm.name} needs an assumption on {oracle}, such as "
                    "SmoothStronglyConvex(m=1, L=10)"
                ) from None
    if algorithm.samples and isinstance(f := given[algorithm.sampled], SmoothStronglyConvex):
        table = default_table(algorithm, algorithm.sampled)
        given[algorithm.sampled] = sum_ = construct(table, Scope(f.constants()))
        assert isinstance(sum_, FiniteSum)
        notes.append(
            f"Each component is taken to be L-smooth and {sum_.components.replace('-', ' ')}; "
            "FiniteSum states other assumptions."
        )
    return {oracle: given[oracle] for oracle in oracles}


def require_inputs(algorithm: Algorithm, assumptions: Mapping[str, Assumed], scope: Scope) -> None:
    """Each parameter has a value, and the finite sum is the oracle that is sampled."""
    sums = [name for name, kind in assumptions.items() if isinstance(kind, FiniteSum)]
    if algorithm.samples and algorithm.sampled not in sums:
        raise InputError(
            f"{algorithm.name} needs a finite sum, whose classes are given by components and mean"
        )
    if len(sums) > algorithm.samples:
        raise InputError(f"{algorithm.name} cannot use a finite sum that it does not sample")
    for name in (*algorithm.source.parameters, *["n"] * bool(algorithm.source.tables)):
        if name not in scope.definitions:
            raise InputError(f"{algorithm.name} needs a value for {name}")


def pose_in_scope(
    algorithm: Algorithm,
    assumptions: dict[str, Assumed],
    scope: Scope,
    noise: Noise | None,
    measure: str | None,
    earlier_notes: Sequence[str] = (),
) -> Posed:
    """As `pose`, with every named value already gathered in `scope`."""
    require_inputs(algorithm, assumptions, scope)
    for name, default in algorithm.source.defaults.items():
        shadowed = name in constants_of(assumptions) and name not in algorithm.given
        if shadowed and scope.evaluate(default, name) != scope[name]:
            raise InputError(
                f"{name} is a constant of the class, and also a parameter of {algorithm.name} with "
                f"the default {default}: rename the parameter, or drop its default"
            )
    notes, measure = list(earlier_notes), measure and str(measure).strip().lower()
    system = _system(algorithm, scope, noise is not None or algorithm.samples, notes)
    sampled = assumptions[algorithm.sampled] if algorithm.samples else None
    others = {k: kind for k, kind in assumptions.items() if isinstance(kind, Assumption)}
    if isinstance(sampled, FiniteSum):
        if noise is not None:
            raise InputError(f"{algorithm.name} has its own noise, from sampling")
        problem = _sampled_problem(algorithm, system, sampled, others, scope, measure)
    else:
        mapped = algorithm.traits.mapped
        if mapped is not None:
            notes.append(
                "The eigenvalues of A A' are taken to lie from s_min^2 to s_max^2. If A has more "
                "rows than columns, or dependent rows, s_min must be 0."
            )
            if scope["s_min"] != 1 or scope["s_max"] != 1:
                others[mapped] = LinearImage(others[mapped], scope["s_min"], scope["s_max"])
        measure = measure or _usual_measure(algorithm, others, noise)
        if measure == "value" and noise is None and isinstance(system, System) and len(others) > 1:
            smooth = [k for k, kind in others.items() if (curvature_of(kind) or (0, None))[1]]
            system = with_objective_evaluated(system, smooth, notes)
        problem = Problem(system, others, measure, noise)

    shown = [*constants_of(assumptions, once=True), *algorithm.parameter_names]
    hidden = ("m_i", *(() if algorithm.traits.sampling == "batch" else ("sigma2",)))
    parameters = {k: scope[k] for k in shown if k in scope.definitions and k not in hidden}
    if not scope.arithmetic.rounds:
        return Posed(problem, algorithm.name, parameters, period=algorithm.source.period)
    require_in_range(parameters)
    reference = None if noise is not None else _reference(algorithm, assumptions, scope)
    label = algorithm.traits.closed_form_label
    period = algorithm.source.period
    return Posed(problem, algorithm.name, parameters, reference, label, tuple(notes), period)


def require_in_range(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if value and not 1 / LARGEST <= abs(value) <= LARGEST:
            raise InputError(f"{name} is outside the supported range of 1e-60 to 1e60")


def _usual_measure(
    algorithm: Algorithm, assumptions: Mapping[str, Assumption], noise: Noise | None
) -> str:
    if noise is not None and noise.zero_mean:
        return "output"
    for members in map(members_of, assumptions.values()):
        if any(isinstance(kind, GradientDominated) for kind in members):
            return "value"  # the minimizer need not be unique
    return algorithm.traits.measure


def _system(algorithm: Algorithm, scope: Scope, noisy: bool, notes: list[str]) -> Dynamics:
    cls, fields = algorithm.source.draft(scope, scope.arithmetic.matrix)
    if algorithm.traits.ridge:
        fields["ridge"] = scope["m"]
    if cls is TableSystem:
        return TableSystem(whole_number(scope["n"], "n"), **fields)
    if not scope.arithmetic.rounds:
        return cls(**fields)
    _require_short_numbers(fields)
    if cls is JumpSystem:
        fields["probabilities"] = normalized(fields["probabilities"], notes)
        return with_exact_fixed_point(JumpSystem(**fields), notes)
    system = with_exact_fixed_point(System(**fields), notes)
    assert isinstance(system, System)
    if not noisy:  # each call has an error of its own
        system = without_repeated_calls(system, notes)
    return without_redundant_states(system, notes)


def _require_short_numbers(fields: Mapping[str, Any]) -> None:
    """Exact linear algebra works on integers of about (size) x (bits over a common denominator)."""
    size = len(fields["states"]) + len(fields["calls"])
    if size <= 8:
        return
    parts = [fields[name] for name in "ABCD"]
    denominator, largest = fmpz(1), 0
    for M in (M for part in parts for M in (part if isinstance(part, tuple) else [part])):
        for entry in M.entries():
            denominator = denominator.lcm(entry.q)
            largest = max(largest, entry.p.bit_length() - entry.q.bit_length())
            if size * (denominator.bit_length() + largest) > MAX_WORK:
                raise InputError(
                    f"at this size the entries are limited to {MAX_WORK // size} bits over their "
                    "common denominator: round them to decimals"
                )


def _sampled_problem(
    algorithm: Algorithm,
    system: Dynamics,
    f: FiniteSum,
    others: dict[str, Assumption],
    scope: Scope,
    measure: str | None,
) -> Problem:
    n = whole_number(scope["n"], "n") if "n" in scope.definitions else None
    if f.n not in (None, n) or algorithm.source.components not in (
        0,
        n or algorithm.source.components,
    ):
        raise InputError("the algorithm and the finite sum disagree about n")
    if algorithm.traits.ridge:
        f = FiniteSum(0, f.L, f.n, f.components)
    if algorithm.traits.sampling is None:
        components: dict[str, Assumption] = dict.fromkeys(system.oracles, f.component_class())
        return Problem(system, components, measure or "distance", mean=f.mean_class())

    def count(name: str) -> int:
        return whole_number(scope[name], name) if name in scope.definitions else 1

    replacement = "replacement" not in scope.definitions or scope["replacement"] != 0
    assumptions = {oracle: others.get(oracle) or f.mean_class() for oracle in system.oracles}
    noise: Sampling | None = None
    if algorithm.traits.sampling == "anchored":
        kind = f.component_class()
        noise = AnchoredSampling(
            kind, (kind.L - kind.m) ** 2 / 4, count("batch"), n, True, count("epoch")
        )
        return Problem(system, assumptions, measure or "distance", noise)
    if n == 1 or (not replacement and count("batch") == n):  # the sample is the whole sum
        assumptions[algorithm.sampled] = intersect(f.mean_class(), f.component_class())
    else:
        noise = Sampling(f.component_class(), f.sigma2, count("batch"), n, replacement)
    return Problem(system, assumptions, measure or "output", noise)


def _reference(
    algorithm: Algorithm, assumptions: Mapping[str, Assumed], scope: Scope
) -> fmpq | None:
    """The closed form, if it is about these classes and these parameters."""
    traits = algorithm.traits
    if traits.closed_form is None:
        return None
    for oracle, kind in assumptions.items():
        types = set(map(type, members_of(kind))) if isinstance(kind, Assumption) else {type(kind)}
        if all(types != set(classes_of(table)) for table in default_tables(algorithm, oracle)):
            return None
    try:
        for name in algorithm.source.parameters if traits.needs_default_tuning else ():
            tuning = traits.defaults.get(name, name)
            default = scope[name] if scope.definitions[name] is tuning else scope.evaluate(tuning)
            if abs(scope[name] - default) > abs(default) / 10**14:
                return None
        return scope.optional(traits.closed_form, "the closed form")
    except InputError:  # it is undefined here
        return None
