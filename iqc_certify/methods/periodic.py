"""Parameters that repeat with a period."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.exact import rational
from iqc_certify.core.schedule import Schedule
from iqc_certify.core.system import MAX_CALLS, System
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope, names_in
from iqc_certify.methods.source import Source


def periodic(algorithm: Algorithm, /, **schedule: Any) -> Algorithm:
    """Take each named parameter from its list in turn, as in `periodic(gradient, alpha=[a, b])`.

    The entries become the parameters alpha_1, alpha_2, ... A parameter that is defined by these
    follows them from step to step. The result's `rho` is the rate of a whole period, and
    `rho_per_step` its root.
    """
    if not isinstance(algorithm, Algorithm) or algorithm.samples:
        raise InputError("a schedule needs a deterministic algorithm")
    lists = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in schedule.items()}
    for name, values in lists.items():
        if name not in algorithm.source.parameters:
            raise unknown_name(f"parameter of {algorithm.name}", name, algorithm.source.parameters)
        if not isinstance(values, list | tuple) or not 0 < len(values) <= MAX_CALLS:
            raise InputError(
                f"a schedule is a list of 1 to {MAX_CALLS} values, not {name} = {excerpt(values)}"
            )
    if len({len(values) for values in lists.values()}) != 1:
        raise InputError("give one list or more, all of one length, as in alpha = [0.1, 0.3]")
    followers = _followers(algorithm.defaults | algorithm.given, lists)
    source = Periodic(algorithm.source, lists, followers)
    taken = {*algorithm.parameter_names, *algorithm.given}.difference(source.scheduled)
    for name, step in product(source.scheduled, range(1, source.length + 1)):
        if f"{name}_{step}" in taken:
            raise InputError(
                f"{name}_{step} would be the value of {name} in step {step}, but {algorithm.name} "
                "has a parameter of that name: rename it"
            )
    made = Algorithm(source, name=f"periodic {algorithm.name}")
    defaults = {k: v for k, v in algorithm.traits.defaults.items() if k not in source.scheduled}
    made.traits = replace(algorithm.traits, defaults=defaults, closed_form=None, after_steps={})
    made.given = {k: v for k, v in algorithm.given.items() if k not in source.scheduled}
    return made


def _followers(definitions: Mapping[str, Any], schedule: Mapping[str, Any]) -> dict[str, str]:
    """The definitions that depend on a scheduled name, if only through others."""
    texts = {k: v for k, v in definitions.items() if isinstance(v, str) and k not in schedule}
    found: dict[str, str] = {}
    for _ in texts:
        varying = {*schedule, *found}
        found = {k: text for k, text in texts.items() if varying.intersection(names_in(text))}
    return found


class Periodic(Source):
    def __init__(
        self, step: Source, schedule: Mapping[str, Any], followers: Mapping[str, str]
    ) -> None:
        self.step, self.oracles = step, step.oracles
        self.states, self.files, self.starts = step.states, step.files, step.starts
        self.length = len(next(iter(schedule.values())))
        self.scheduled = (*schedule, *followers)
        self.optional = (*followers, *step.optional)  # a value of its own holds at every step
        varying = re.compile(rf"\b({'|'.join(self.scheduled)})\b")
        schedule = dict(schedule)
        for name, text in followers.items():
            texts = (varying.sub(rf"\1_{i + 1}", text) for i in range(self.length))
            schedule[name] = [f"given({name}, {own})" for own in texts]
        self.period = self.length * step.period
        if self.period > MAX_CALLS:
            raise InputError(f"a period is limited to {MAX_CALLS} steps")
        entries = {
            f"{name}_{i}": value if isinstance(value, str) else rational(value, name)
            for name, values in schedule.items()
            for i, value in enumerate(values, start=1)
        }
        self.parameters = (*entries, *(name for name in step.parameters if name not in schedule))
        self.defaults = {k: v for k, v in step.defaults.items() if k not in schedule} | entries

    def usual_class(self, oracle: str) -> str | tuple[str, ...]:
        return self.step.usual_class(oracle)

    def build(self, scope: Scope) -> Schedule:
        steps: list[Any] = []
        for index in range(1, self.length + 1):
            own = Scope(scope.definitions, scope.arithmetic)
            for name in self.step.parameters:
                own.values[name] = scope[f"{name}_{index}" if name in self.scheduled else name]
            steps += self.step.build(own).steps  # a schedule may repeat another
        if not all(isinstance(step, System) for step in steps):
            raise InputError(
                "a schedule needs a deterministic algorithm that only calls its oracles"
            )
        return Schedule(tuple(steps))
