"""From the arguments of a sweep to a labelled `Spec` for each target."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.catalogue import canonical
from iqc_certify.spec.classes import Assumed, table_of
from iqc_certify.spec.problem_file import load_target
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.arguments import noise_constants
from iqc_certify.studies.sweep.axes import MAX_POINTS
from iqc_certify.studies.sweep.names import PREFIX, bound_inputs
from iqc_certify.studies.sweep.plan import SweepPlan, make_plan
from iqc_certify.studies.sweep.probes import may_decay
from iqc_certify.studies.sweep.question import AnyQuestion
from iqc_certify.studies.sweep.rates import Rates


def plan_sweep(
    targets: Sequence[Any],
    inputs: Mapping[str, Any],
    pair: Any,
    noise: Any = None,
    asked: Mapping[str, Any] | None = None,
) -> SweepPlan:
    """`asked` holds options of a bound that cannot be meant as parameters of the same name."""
    classes = [target for target in targets if isinstance(target, Assumed)]
    named: list[tuple[Any, Any]] = []
    for target in targets:
        if isinstance(target, Mapping):
            named += target.items()
        elif isinstance(target, list | tuple):
            named += [(None, one) for one in target]
        elif not isinstance(target, Assumed):
            named.append((None, target))
    if not named:
        raise InputError("give an algorithm or a problem file, as in: sweep nesterov --m 1 --L 2,5")
    specs, seen = [], Counter[str]()
    for name, target in named:
        label, spec = _labelled(target)
        label = " ".join(str(label if name is None else name).split()) or label
        seen[label] += 1
        spec = _assuming(spec, classes)
        if noise is not None:
            spec = _under_noise(spec, noise)
        specs.append((label if seen[label] == 1 else f"{label} #{seen[label]}", spec))
    given = {
        name: list(islice(value, MAX_POINTS + 1)) if isinstance(value, Iterator) else value
        for name, value in inputs.items()
        if value is not None
    }
    question, given = _question([spec for _, spec in specs], given, asked or {})
    groups = _groups(pair)
    if not isinstance(question, Rates):
        return make_plan(question, specs, given, groups)
    with suppress(InputError):  # the other question says why, if it cannot be asked either
        plan = make_plan(question, specs, given, groups)
        if not any(map(may_decay, plan.grids)):
            return plan
    from iqc_certify.studies.sweep.decays import Decays  # linear rates need none of its imports

    return make_plan(Decays(), specs, given, groups)


def _question(
    specs: Sequence[Spec], given: dict[str, Any], asked: Mapping[str, Any]
) -> tuple[AnyQuestion, dict[str, Any]]:
    """Steps, or a table [bound], ask for bounds. Returns the question and all its inputs."""
    is_stated = "steps" in asked or any(spec.horizon for spec in specs)
    if is_stated or given.keys() & {"steps", PREFIX + "steps"}:
        names = bound_inputs(specs, given)
        if is_stated or names["steps"] in given:
            from iqc_certify.studies.sweep.bounds import Bounds  # rates need none of its imports

            if twice := [option for option in asked if names[option] in given]:
                raise InputError(f"{twice[0]} is given twice")
            return Bounds(names), given | {names[option]: asked[option] for option in asked}
    if asked:
        raise InputError(f"--{min(asked)} describes a bound after N steps: add --steps N")
    return Rates(), given


def _labelled(target: Any) -> tuple[str, Spec]:
    if isinstance(target, Algorithm):
        return repr(target) if target.given else target.name, Spec(target)
    if isinstance(target, Spec):
        return target.algorithm.name, target
    if isinstance(target, Assumed):
        raise InputError(
            "give one class for each oracle, outside any list or dictionary; to vary a class, "
            "give its constants, as in m=1, L=[10, 100]"
        )
    if (
        isinstance(target, str)
        and target.replace(".", "", 1).isdigit()
        and not Path(target).exists()
    ):
        raise InputError(f"{target} is no algorithm: put commas in a list, as in --L 10,100")
    if not isinstance(target, str | os.PathLike):
        raise InputError(
            f"{excerpt(target)} is not a catalogue name, a problem file or an algorithm; update "
            "equations need the decorator @algorithm"
        )
    spec = load_target(target)
    is_file = canonical(os.fspath(target)) != spec.algorithm.name
    return Path(target).stem if is_file else spec.algorithm.name, spec


def _assuming(spec: Spec, classes: Sequence[Assumed]) -> Spec:
    """The classes as a problem file would state them, so that their constants can be varied."""
    oracles, tables = spec.algorithm.source.oracles, dict(spec.assumptions)
    if len(classes) > len(oracles):
        name = spec.algorithm.name
        raise InputError(f"{name} takes {len(oracles)} assumptions, not {len(classes)}")
    for oracle, kind in zip(oracles, classes, strict=False):
        # A parameter of the method that is named like a constant must not replace it.
        is_shadowed = not spec.algorithm.given.keys().isdisjoint(kind.constants())
        tables[oracle] = {"class": [kind]} if is_shadowed else table_of(kind)
    return replace(spec, assumptions=tables)


def _under_noise(spec: Spec, noise: Any) -> Spec:
    """The noise as values, so that they can be varied; as it is, if their names are taken."""
    constants = noise_constants(noise)
    noisy = spec.with_values(constants)
    if constants.keys() <= set(noisy.noise_names(noisy.names())):
        return noisy
    return replace(spec, noise=noise)


def _groups(pair: Any) -> list[list[str]]:
    """`"m,L"` and `("m", "L")` are one group; `["m,L", ("alpha", "beta")]` are two."""
    if pair and not isinstance(pair, Iterable):
        raise InputError(f"pair takes names, such as 'm,L', not {excerpt(pair)}")
    entries = [pair] if isinstance(pair, str) else list(pair or ())
    if len(entries) > 1 and all(isinstance(entry, str) and "," not in entry for entry in entries):
        entries = [entries]
    groups = [entry.split(",") if isinstance(entry, str) else entry for entry in entries]
    if any(len(group) < 2 for group in groups):
        raise InputError(f"pairing needs two names or more, such as m,L, not {excerpt(pair)}")
    return [[str(name).strip() for name in group] for group in groups]
