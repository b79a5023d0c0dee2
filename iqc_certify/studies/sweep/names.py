"""The names that a target's expressions mention, as far as their text shows."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from iqc_certify.methods.expressions import spelt_as
from iqc_certify.spec.options import BOUND_OPTIONS, OPTIONS
from iqc_certify.spec.spec import Spec

PREFIX = "bound_"  # for an option of a bound whose plain name a problem has for itself


def mentioned(value: Any) -> set[str]:
    """In an expression, a range, or a collection of them."""
    if isinstance(value, str):
        return set(re.findall(r"\b[^\W\d]\w*", value))
    if not isinstance(value, Iterable) or getattr(value, "shape", None) == ():
        return set()
    if isinstance(value, range):  # it may be too long to go through
        return set()
    return {name for item in value for name in mentioned(item)}


def bound_inputs(specs: Iterable[Spec], given: Mapping[str, Any]) -> dict[str, str]:
    """The name by which each option of a bound is given: its own, unless a target reads that."""
    taken = mentioned([value for name, value in given.items() if name not in OPTIONS])
    taken |= mentioned([given.get("at_rho2"), given.get("tol")])
    for spec in specs:
        names = spec.names(needs_m=False)
        taken |= {*spec.algorithm.parameter_names, *names.in_classes()}
        texts = [spec.reference, spec.options.get("at_rho2"), spec.options.get("tol")]
        tables = names.definitions, spec.horizon, spec.algorithm.source.starts, *spec.cases
        taken |= mentioned([texts, *(table.values() for table in tables)])
    return {
        option: PREFIX + option if option not in OPTIONS and spelt_as(option, taken) else option
        for option in BOUND_OPTIONS
    }


def read_by_bound(spec: Spec) -> set[str]:
    """The names on which a bound after N steps depends."""
    names, algorithm = spec.names(needs_m=False), spec.algorithm
    found = {"N", "R", *algorithm.parameter_names, *names.in_classes(), *spec.noise_names(names)}
    texts = [spec.reference, spec.options.get("tol"), spec.options.get("measure")]
    found |= mentioned([texts, spec.horizon.values(), algorithm.source.starts.values()])
    return reached(found, names.definitions)


def reached(start: Iterable[str], definitions: Mapping[str, Any]) -> set[str]:
    """These names, those that their definitions mention, and so on."""
    found = set(start)
    waiting = list(found)
    while waiting:
        name = waiting.pop()
        more = mentioned(definitions.get(name))
        if name not in definitions:  # it may be a sequence
            stem = name.removesuffix("_prev")
            more |= {f"{stem}_0", f"{stem}_next"} & definitions.keys()
        waiting += more - found
        found |= more
    return found
