"""A question as the user states it: in Python, in a problem file or on the command line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.inputs import is_matrix_text
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.catalogue import lookup
from iqc_certify.methods.expressions import EXACT, Arithmetic, Scope, names_in, spelt_as
from iqc_certify.methods.verbs import SAMPLING, matrix_names
from iqc_certify.spec.classes import (
    Assumed,
    ClassTable,
    by_oracle,
    classes_of,
    constants_of,
    construct,
    default_table,
    in_arithmetic,
    names_used,
    ready_made,
    table_constants,
    table_of,
)
from iqc_certify.spec.options import OPTIONS, Options
from iqc_certify.spec.posing import (
    LARGEST,
    Posed,
    pose_in_scope,
    require_in_range,
    require_inputs,
    with_finite_sum,
)
from iqc_certify.spec.writing import sampled_oracle

MAX_CASES = 1000
NOISE_NAMES = ("sigma2", "beta2", "delta")
CLASS_CONSTANTS = ("m", "L", "nu")
COMMON_NAMES = (*CLASS_CONSTANTS, "components", "mean", *NOISE_NAMES)


class Names(NamedTuple):
    """What the names of a `Spec` stand for."""

    tables: dict[str, dict[str, Any]]  # each oracle's class, less the constants that are names
    definitions: dict[str, Any]
    constants: dict[str, dict[str, str]]  # by oracle and key: L in the first class, then L_g
    settled: dict[str, Any]  # the constants of ready-made classes, which no value changes
    words: set[str]  # the constants that are words, such as `components`, and not expressions

    def classes(self, scope: Scope) -> dict[str, Assumed]:
        return {o: construct(table, scope, self.constants[o]) for o, table in self.tables.items()}

    def in_classes(self) -> set[str]:
        """The names that the classes read."""
        names = set(self.settled)
        for oracle, table in self.tables.items():
            names.update(self.constants[oracle].values(), names_used(table))
        return names


@dataclass(frozen=True)
class Spec:
    """Numbers may be left as expressions. Nothing is evaluated before `pose`."""

    algorithm: Algorithm
    values: Mapping[str, Any] = field(default_factory=dict)  # m, L, alpha, ...: numbers or text
    assumptions: Mapping[str, ClassTable] = field(default_factory=dict)  # by oracle
    noise: Noise | None = None  # if None, the values sigma2, beta2 and delta describe it
    options: Mapping[str, Any] = field(default_factory=dict)  # by their names in OPTIONS
    reference: str | None = None  # an expression for rho, to show beside the result
    title: str | None = None
    model: Any = None  # the table [model], or a ready-made model: only a noise study reads it
    proof: Mapping[str, Any] = field(default_factory=dict)  # the table [proof]
    horizon: Mapping[str, Any] = field(default_factory=dict)  # the table [bound]
    folder: str = ""  # where the file names in `model` start from
    cases: tuple[Mapping[str, Any], ...] = ()  # further values; a list stands for each of its items
    overridden: tuple[str, ...] = ()  # replaced expressions, whose names may now be unused
    spellings: Mapping[str, str] = field(default_factory=dict)  # such as l for L, as typed

    @property
    def asks_linear_rate(self) -> bool:
        """Whether it has an option that means nothing for a sublinear rate."""
        return not self.options.keys().isdisjoint({"lmi", "history", "at_rho2"})

    @classmethod
    def of(
        cls, target: Any, classes: Sequence[Any] = (), noise: Any = None, /, **options: Any
    ) -> "Spec":
        """The one case that the arguments of `certify`, or of a function like it, state."""
        if isinstance(target, Spec):
            if classes or noise is not None:
                raise InputError("a problem file states its own assumptions and noise")
            spec, *others = target.expanded()
            if others:
                raise InputError(
                    f"the problem has {len(others) + 1} cases: take each of its expanded() in turn"
                )
            return spec.with_options(options)
        if isinstance(target, str):
            target = lookup(target)
        if not isinstance(target, Algorithm):
            raise InputError(
                f"{excerpt(target)} is not an algorithm: use the catalogue, Algorithm(A, B, C), or "
                "the decorator @algorithm"
            )
        if noise is not None and not isinstance(noise, Noise):
            raise InputError(
                f"{excerpt(noise)} is not a noise model such as GradientNoise(sigma2=1)"
            )
        tables = {oracle: {"class": [kind]} for oracle, kind in by_oracle(target, classes).items()}
        return cls(target, assumptions=tables, noise=noise).with_options(options)

    def with_values(self, values: Mapping[str, Any]) -> "Spec":
        """These values override the others, those of the cases included."""
        if matrices := values.keys() & matrix_names(self.algorithm.source.verbs):
            spec = replace(
                self, algorithm=self.algorithm(**{name: values[name] for name in matrices})
            )
            return spec.with_values({k: v for k, v in values.items() if k not in matrices})
        values, spellings = self._respelt(values)
        cases = tuple({k: v for k, v in case.items() if k not in values} for case in self.cases)
        old = (old for name in values if isinstance(old := self.values.get(name), str))
        merged = {**self.values, **values}
        overridden = (*self.overridden, *old)
        return replace(self, values=merged, cases=cases, overridden=overridden, spellings=spellings)

    def with_cases(self, cases: Sequence[Mapping[str, Any]]) -> "Spec":
        respelt = [self._respelt(case) for case in cases]
        spellings = {**self.spellings, **{k: v for _, found in respelt for k, v in found.items()}}
        return replace(self, cases=tuple(case for case, _ in respelt), spellings=spellings)

    def _respelt(self, values: Mapping[str, Any]) -> tuple[Mapping[str, Any], Mapping[str, str]]:
        """The values under their usual names, such as L for l; and the spellings met so far."""
        known = {*COMMON_NAMES, *self.algorithm.parameter_names, *self.values}
        if known.issuperset(values):
            return values, self.spellings
        oracles = self.algorithm.source.oracles
        known |= {f"{name}_{oracle}" for name in COMMON_NAMES for oracle in oracles}
        texts = " ".join(str(value) for value in values.values() if isinstance(value, str | list))
        result, spellings = {}, dict(self.spellings)
        for name, value in values.items():
            usual = spelt_as(name, known) or name
            if usual != name and (usual in values or usual in result):
                usual = name  # both are given, so they are two names
            elif usual != name:
                optional = usual in self.algorithm.defaults
                if optional and len(name) == 1 and re.search(rf"\b{name}\b", texts):
                    raise InputError(
                        f"{name} could be the parameter {usual} or a name of your own: write "
                        f"{usual}, or choose another name"
                    )
                spellings[name] = usual
            result[usual] = value
        return result, spellings

    def with_options(self, options: Mapping[str, Any]) -> "Spec":
        """These override the others. None stands for an option that is not given."""
        if unknown := options.keys() - OPTIONS.keys():
            raise unknown_name("option", min(unknown), OPTIONS)
        given = {name: value for name, value in options.items() if value is not None}
        if not given:
            return self
        inherited, assumptions, overridden = dict(self.options), self.assumptions, self.overridden
        if "assume" in given:
            assumptions = self._assuming(given.pop("assume"))
        if "lmi" in given:  # a file's history belongs to the file's LMI
            inherited.pop("history", None)
        if "at_rho2" in given and isinstance(inherited.get("at_rho2"), str):
            overridden += (inherited["at_rho2"],)
        return replace(
            self, assumptions=assumptions, options=inherited | given, overridden=overridden
        )

    def _assuming(self, name: Any) -> dict[str, ClassTable]:
        """The first oracle in the class of this name, with the constants that it had."""
        if not self.algorithm.source.oracles:
            raise InputError("a linear system has no function to make assumptions about")
        oracle, table = self.algorithm.source.oracles[0], {"class": name}
        old = dict(self.assumptions.get(oracle, {}))
        for kind in ready_made(old):
            old |= table_of(kind)
        table |= {key: old[key] for key in table_constants(table) if key in old}
        return {**self.assumptions, oracle: table}

    def expanded(self) -> list["Spec"]:
        """One spec for each distinct case."""
        distinct: dict[str, dict[str, Any]] = {}
        for case in self.cases or ({},):
            values = {**self.values, **case}
            lists = [value if isinstance(value, list) else [value] for value in values.values()]
            if not all(lists):
                raise InputError("a parameter has an empty list of values")
            for count, combination in enumerate(product(*lists), start=len(distinct)):
                if count >= MAX_CASES:
                    raise InputError(f"a problem is limited to {MAX_CASES} cases; use a sweep")
                distinct[repr((*values, combination))] = dict(zip(values, combination, strict=True))
        return [replace(self, values=values, cases=()) for values in distinct.values()]

    def names(self, needs_m: bool = True) -> Names:
        """A name is defined by a value, else by a class's constant, else by the method's default.

        The plain constants of the classes are names too, so that `--L` overrides them.
        """
        algorithm, oracles = self.algorithm, self.algorithm.source.oracles
        if unknown := self.assumptions.keys() - set(oracles):
            raise unknown_name("oracle", min(unknown), oracles)
        stated = {**self.spellings, **algorithm.given, **self.values}
        tables, constants, lifted, settled, taken, words = {}, {}, {}, {}, set[str](), set()
        for oracle in oracles:
            table = dict(self.assumptions.get(oracle, {}))
            if "class" not in table and "inequality" not in table:
                table = default_table(algorithm, oracle, stated | table, needs_m) | table
            own = {}
            for key, parameter in table_constants(table).items():
                own[key] = name = _constant_name(key, oracle, table, stated, key in taken)
                if parameter.annotation is str:
                    words.add(name)
                if key in table and _is_definition(table[key], name, name in words):
                    lifted[name] = table.pop(key)
            taken.update(own)
            for kind in ready_made(table):
                for key, value in kind.constants().items():
                    if len(oracles) > 1:
                        settled[f"{key}_{oracle}"] = value
                    if key not in taken:
                        settled[key] = value
                    taken.add(key)
            tables[oracle], constants[oracle] = table, own
        definitions = algorithm.defaults | settled | lifted | stated
        return Names(tables, definitions, constants, settled, words)

    def pose(self, arithmetic: Arithmetic = EXACT) -> Posed:
        """The exact problem of one case. Every number that was given is read by `arithmetic`."""
        if self.model:  # without it this would be another problem, with no noise
            raise InputError(
                "the problem has a [model], which only the noise command reads. For a certificate "
                "to explain or check, add --save FILE to that command."
            )
        algorithm, names, notes = self.algorithm, self.names(), list(self.algorithm.notes)
        scope = Scope(names.definitions, arithmetic)
        assumptions = with_finite_sum(algorithm, names.classes(scope), notes)
        scope.definitions = constants_of(assumptions) | scope.definitions
        samples = sampled_oracle(algorithm, assumptions) is not None
        if algorithm.samples:  # before a default tuning mentions n or m_i
            require_inputs(algorithm, assumptions, scope)
        for name in (*algorithm.parameter_names, *(SAMPLING if samples else ())):
            if name in scope.definitions:
                _ = scope[name]
        reference = None if self.reference is None else scope.optional(self.reference, "reference")
        options, noise = Options.read(self.options, scope), self.noise_in(scope, names)
        self.require_values_used(scope, names)
        require_inputs(algorithm, assumptions, scope)
        notes += self.not_assumed(scope, names)
        posed = pose_in_scope(algorithm, assumptions, scope, noise, options, notes)
        if samples and "sigma2" in self.values and "sigma2" not in posed.parameters:
            note = (
                "sigma2 adds no noise here: it bounds the components' gradients at x*, and the "
                f"rate of {algorithm.name} does not depend on them."
            )
            posed = replace(posed, notes=(*posed.notes, note))

        shown = (name for name in self.values if name not in posed.parameters)
        further = {k: v for k in shown if not isinstance(v := scope.values.get(k, ""), str)}
        if arithmetic.rounds:  # results show these as floats
            require_in_range(further)
            if reference is not None and abs(reference) > LARGEST:
                raise InputError("the reference is larger than 1e60")
        posed = replace(posed, parameters=posed.parameters | further, again=self.pose)
        if self.reference is not None:
            posed = replace(posed, reference=reference, reference_label="closed form")
        return posed

    def require_values_used(self, scope: Scope, names: Names) -> None:
        for name in self.values:
            if name in names.settled and name not in self.algorithm.parameter_names:
                raise InputError(f"{name} is a constant of the class: give the class another value")
            if name not in scope.values:
                # A name that only an overridden definition mentioned is not a misspelling.
                texts = (*self.overridden, *self.algorithm.source.defaults.values())
                if not any(name in names_in(text) for text in texts if isinstance(text, str)):
                    raise unknown_name("parameter", name, scope.values | self.algorithm.defaults)

    def not_assumed(self, scope: Scope, names: Names) -> list[str]:
        """A note for each value that reads like an assumption, and is none."""
        oracles = self.algorithm.source.oracles
        if not oracles or not self.values:
            return []
        suffixed = (f"{key}_{oracle}" for key in CLASS_CONSTANTS for oracle in oracles)
        idle = (self.values.keys() & {*CLASS_CONSTANTS, *suffixed}) - names.in_classes()
        return [
            f"{name} is not assumed: no class here has this constant. It only sets other values."
            for name in sorted(idle & scope.values.keys())
        ]

    def noise_names(self, names: Names) -> list[str]:
        """Those of `sigma2`, `beta2` and `delta` that have a value, and so describe noise.

        A class or the method may have such a name for itself. But a tuning such as
        alpha = m/(L^2 + beta2) refers to the noise, and does not remove it.
        """
        taken = names.in_classes().union(self.algorithm.parameter_names)
        return [name for name in NOISE_NAMES if name in self.values and name not in taken]

    def noise_in(self, scope: Scope, names: Names) -> Noise | None:
        if self.noise is not None or self.values.keys().isdisjoint(NOISE_NAMES):
            return in_arithmetic(self.noise, scope.arithmetic)
        given = {name: scope[name] for name in self.noise_names(names)}
        if "delta" not in given:
            return GradientNoise(**given) if given else None
        if len(given) > 1:
            raise InputError(
                "give either a relative error (delta) or noise (sigma2, beta2), not both"
            )
        return RelativeError(given["delta"])


def _constant_name(
    key: str, oracle: str, table: ClassTable, stated: Mapping[str, Any], is_taken: bool
) -> str:
    """L_g if an earlier class has taken L, or if L_g alone has a value; and otherwise L."""
    suffixed = f"{key}_{oracle}"
    if not (key in table or suffixed in stated or classes_of(table)):
        return key  # unless it has a value of its own, a name in an inequality is the common one
    return suffixed if is_taken or (suffixed in stated and key not in stated) else key


def _is_definition(value: Any, name: str, is_word: bool) -> bool:
    """Whether a table's entry can define `name`: it is no matrix, and does not refer to `name`."""
    if isinstance(value, list) or is_matrix_text(value):
        return False
    return is_word or not isinstance(value, str) or name not in names_in(value)
