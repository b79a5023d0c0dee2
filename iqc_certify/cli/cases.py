"""What a target stands for, in the commands that do more than certify it."""

from pathlib import Path
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import read_text
from iqc_certify.cli.arguments import Search, Values, setup_of
from iqc_certify.methods.catalogue import canonical, catalogue
from iqc_certify.spec.problem_file import read_table
from iqc_certify.spec.setup import Setup

_KEYS = ("status", "rho", "rho2", "gap", "rho_lower", "reference", "floor", "lmi", "parameters")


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


def model_in(target: str) -> dict[str, Any]:
    """The table [model] of a problem file."""
    return read_table(target).get("model", {}) if _is_file(target) else {}


def require_no_model(target: str) -> None:
    """Without its model, the file would stand for another problem: one with no noise."""
    if model_in(target):
        raise InputError(
            f"{target} has a [model], which only the noise command reads. For a certificate to "
            "explain or check, add --save FILE to that command."
        )


def cases_of(target: str, values: Values | None, search: Search | None) -> list[Setup]:
    setup = setup_of(target, values, search)
    require_no_model(target)
    return setup.expanded()


def single_case(target: str, values: Values | None, search: Search | None) -> Setup:
    first, *others = cases = cases_of(target, values, search)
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


def with_usual_keys(data: dict[str, Any]) -> dict[str, Any]:
    """JSON data with the keys that every command prints, null where it has no value."""
    return dict.fromkeys(_KEYS) | data
