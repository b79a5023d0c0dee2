"""What a target stands for, in the commands that do more than certify it."""

from pathlib import Path
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import read_text
from iqc_certify.cli.arguments import Search, Values, spec_of
from iqc_certify.methods.catalogue import canonical, catalogue
from iqc_certify.spec.spec import Spec


def _is_file(target: str) -> bool:
    return canonical(target) not in catalogue() and Path(target).is_file()


def is_certificate(target: str, *given: Any) -> bool:
    """Whether it is a file of JSON. If so, no values or options may be `given` beside it."""
    found = Path(target).suffix.lower() == ".json" or (
        _is_file(target) and read_text(target).lstrip().startswith("{")
    )
    if found and any(given):
        raise InputError("a certificate states its own problem, so it takes no values or options")
    return found


def single_case(target: str, values: Values | None, search: Search | None) -> Spec:
    first, *others = cases = spec_of(target, values, search).expanded()
    if others:
        names = dict.fromkeys(name for case in cases for name in case.values)
        differing = [
            n for n in names if any(c.values.get(n) != first.values.get(n) for c in others)
        ]
        raise InputError(
            f"{target} has {len(cases)} cases: choose one by giving a value for "
            + ", ".join(differing)
        )
    return first
