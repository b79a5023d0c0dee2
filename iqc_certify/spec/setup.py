"""A question with its numbers left as expressions: what a problem file or a command states."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.inputs import is_matrix_text
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import EXACT, Arithmetic, Scope, names_in, spelt_as
from iqc_certify.spec.classes import classes_of, construct, default_table, table_constants
from iqc_certify.spec.posing import (
    LARGEST,
    Posed,
    constants_of,
    pose_in_scope,
    require_in_range,
    require_inputs,
)

MAX_CASES = 1000
NOISE_NAMES = ("sigma2", "beta2", "delta")
COMMON_NAMES = ("m", "L", "nu", "components", "mean", *NOISE_NAMES)


@dataclass(frozen=True)
class Setup:
    algorithm: Algorithm
    values: Mapping[str, Any] = field(default_factory=dict)  # m, L, alpha, ...: numbers or text
    assumptions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # class tables
    options: Mapping[str, Any] = field(default_factory=dict)  # lmi, history, at_rho2, tol, ...
    measure: str | None = None
    reference: str | None = None  # an expression for rho, to show beside the result
    title: str | None = None
    has_model: bool = False  # whether the file has a [model], which only a noise study reads
    cases: tuple[Mapping[str, Any], ...] = ()  # further values; a list stands for each of its items
    overridden: tuple[str, ...] = ()  # expressions that `with_values` has replaced
    spellings: Mapping[str, str] = field(default_factory=dict)  # such as l for L, as typed

    def with_values(self, values: Mapping[str, Any]) -> "Setup":
        """These values override the others, those of the cases included."""
        values, spellings = self._respelt(values)
        cases = tuple({k: v for k, v in case.items() if k not in values} for case in self.cases)
        old = (old for name in values if isinstance(old := self.values.get(name), str))
        merged = {**self.values, **values}
        overridden = (*self.overridden, *old)
        return replace(self, values=merged, cases=cases, overridden=overridden, spellings=spellings)

    def with_cases(self, cases: Sequence[Mapping[str, Any]]) -> "Setup":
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

    def with_options(self, options: Mapping[str, Any]) -> "Setup":
        """These override the others: `assume`, `measure`, and the options of the search."""
        given, assumptions, inherited = dict(options), dict(self.assumptions), dict(self.options)
        if "assume" in given:
            if not self.algorithm.source.oracles:
                raise InputError("a linear system has no function to make assumptions about")
            assumptions[self.algorithm.source.oracles[0]] = {"class": given.pop("assume")}
        measure = given.pop("measure", self.measure)
        if "lmi" in given:  # a file's history belongs to the file's LMI
            inherited.pop("history", None)
        return replace(self, assumptions=assumptions, measure=measure, options=inherited | given)

    def expanded(self) -> list["Setup"]:
        """One setup for each distinct case."""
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

    def tables(self) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
        """The class table of each oracle, and the definition of every name.

        The plain constants of the classes are names too, so that `--L` overrides them.
        """
        return self._resolved()[:2]

    def _resolved(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, dict[str, str]]]:
        """As `tables`, and each constant's name: L in the first class that has one, then L_g."""
        algorithm, tables, lifted = self.algorithm, {}, {}
        for oracle in self.assumptions.keys() - set(algorithm.source.oracles):
            raise unknown_name("oracle", oracle, algorithm.source.oracles)
        names: dict[str, dict[str, str]] = {}
        stated = {**self.spellings, **algorithm.given, **self.values}
        for oracle in algorithm.source.oracles:
            table = given = self.assumptions.get(oracle, {})
            if "class" not in given and "inequality" not in given:
                table = default_table(algorithm, oracle, {**stated, **given}) | dict(given)
            tables[oracle] = table = dict(table)
            taken, own = {key for earlier in names.values() for key in earlier}, {}
            for key, parameter in table_constants(table).items():
                name = f"{key}_{oracle}"
                # Unless it has a value of its own, a name in an inequality is the common one.
                is_own = key in table or name in stated or bool(classes_of(table))
                plain = key not in taken and (key in stated or name not in stated)
                own[key] = name = key if plain or not is_own else name
                value = table.get(key)
                if key in table and not (isinstance(value, list) or is_matrix_text(value)):
                    word = parameter.annotation is str
                    if word or not isinstance(value, str) or name not in names_in(value):
                        lifted[name] = table.pop(key)
            names[oracle] = own
        return tables, {**algorithm.defaults, **lifted, **stated}, names

    def pose(self, arithmetic: Arithmetic = EXACT) -> tuple[Posed, Scope]:
        """The exact problem, and the scope in which further expressions are evaluated."""
        tables, definitions, names = self._resolved()
        scope = Scope(definitions, arithmetic)
        assumptions = {k: construct(table, scope, names[k]) for k, table in tables.items()}
        scope.definitions = constants_of(assumptions) | scope.definitions
        if self.algorithm.samples:  # before a default tuning mentions n or m_i
            require_inputs(self.algorithm, assumptions, scope)
        for name in scope.definitions.keys() & set(self.algorithm.parameter_names):
            _ = scope[name]
        reference = None if self.reference is None else scope.optional(self.reference, "reference")
        if self.options.get("at_rho2") is not None:
            scope.evaluate(self.options["at_rho2"], "at_rho2")
        noise = None
        if not self.values.keys().isdisjoint(NOISE_NAMES):
            own = {name for each in names.values() for name in each.values()}
            noise = self._noise(scope, own | set(re.findall(r"\w+", str(tables))))
        for name in self.values.keys() - scope.values.keys():
            # A name that only an overridden definition mentioned is not a misspelling.
            texts = (*self.overridden, *self.algorithm.source.defaults.values())
            if not any(name in names_in(text) for text in texts if isinstance(text, str)):
                raise unknown_name("parameter", name, {**scope.values, **self.algorithm.defaults})
        posed = pose_in_scope(self.algorithm, assumptions, scope, noise, self.measure)
        numbers = {k: v for k in self.values if not isinstance(v := scope.values.get(k, ""), str)}
        if arithmetic.rounds:  # results show these as floats
            require_in_range({k: v for k, v in numbers.items() if k not in posed.parameters})
            if reference is not None and abs(reference) > LARGEST:
                raise InputError("the reference is larger than 1e60")
        posed = replace(posed, parameters=posed.parameters | numbers)
        if self.reference is not None:
            posed = replace(posed, reference=reference, reference_label="closed form")
        return posed, scope

    def _noise(self, scope: Scope, of_classes: set[str]) -> Noise | None:
        """`sigma2`, `beta2` and `delta` describe noise, unless a class or the method has the name.

        A tuning such as alpha = m/(L^2 + beta2) refers to the noise, and does not remove it.
        """
        taken = of_classes.union(self.algorithm.parameter_names)
        given = {k: scope[k] for k in NOISE_NAMES if k in self.values and k not in taken}
        if "delta" not in given:
            return GradientNoise(**given) if given else None
        if len(given) > 1:
            raise InputError(
                "give either a relative error (delta) or noise (sigma2, beta2), not both"
            )
        return RelativeError(given["delta"])
