"""`iqc-certify list`."""

import inspect
from typing import Any

from iqc_certify.base.tables import table_lines
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.core.lmi.families import FAMILIES
from iqc_certify.methods.algorithm import linear
from iqc_certify.methods.catalogue import catalogue
from iqc_certify.spec.classes import arguments_of, known_classes


def command(*, as_json: AsJson = False) -> int:
    """List the algorithms, the classes of functions and the LMI families."""
    algorithms: dict[str, Any] = {"linear": {"summary": _first_line(linear), "defaults": {}}}
    for name, entry in catalogue().items():
        defaults = {key: str(value) for key, value in entry.defaults.items()}
        algorithms[name] = {"summary": _first_line(entry), "defaults": defaults}
    classes = {
        name: {"summary": _first_line(cls), "constants": list(arguments_of(cls))}
        for name, cls in known_classes().items()
    }
    if as_json:
        print_json({"algorithms": algorithms, "classes": classes, "lmis": FAMILIES})
        return 0
    rows = []
    for name, described in algorithms.items():
        rows.append((name, described["summary"]))
        if tuning := ", ".join(f"{key} = {value}" for key, value in described["defaults"].items()):
            rows.append(("", f"    {tuning}"))
    kinds = [
        (f"{name} ({', '.join(kind['constants'])})", str(kind["summary"]))
        for name, kind in classes.items()
    ]
    print("Algorithms, with their default tuning", *table_lines(rows, "  "), sep="\n")
    print("\nClasses", *table_lines(kinds, "  "), sep="\n")
    print("\nLMI families\n  " + ", ".join(FAMILIES))
    return 0


def _first_line(documented: object) -> str:
    return inspect.cleandoc(documented.__doc__ or "").partition("\n")[0]
