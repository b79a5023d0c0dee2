"""Matrices as people give them."""

import re
from collections.abc import Callable
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.exact import from_rows, rational

MAX_ENTRIES = 100_000


def nested_rows(value: Any, name: str) -> list[list[Any]]:
    """The rows of a scalar, a flat list (one row), nested lists, an array or MATLAB-style text."""
    if isinstance(value, str):
        value = _rows_of_text(value)
    if getattr(value, "size", 0) and isinstance(value.size, int) and value.size > MAX_ENTRIES:
        raise InputError(f"{name} has more than {MAX_ENTRIES} entries")
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple):
        return [[value]]
    value = [line.tolist() if hasattr(line, "tolist") else line for line in value]
    nested = [isinstance(line, list | tuple) for line in value]
    if not any(nested):
        return [list(value)]
    if not all(nested) or len({len(line) for line in value}) > 1:
        raise InputError(f"the rows of {name} must all have the same length: {excerpt(value)}")
    if len(value) * len(value[0]) > MAX_ENTRIES:
        raise InputError(f"{name} has more than {MAX_ENTRIES} entries")
    return [list(line) for line in value]


def flattened(value: Any, name: str) -> list[Any]:
    """The entries of a row, a column or a matrix."""
    return [entry for line in nested_rows(value, name) for entry in line]


def exact_matrix(value: Any, name: str, read: Callable[[Any, str], fmpq] = rational) -> fmpq_mat:
    rows = nested_rows(value, name)
    return from_rows([[read(entry, f"an entry of {name}") for entry in line] for line in rows])


def is_matrix_text(value: Any) -> bool:
    return isinstance(value, str) and (value.lstrip().startswith("[") or ";" in value)


def _rows_of_text(text: str) -> list[list[str]]:
    """Split `[1+b -b; 1 0]` as MATLAB does. Text without brackets or semicolons is one entry."""
    text = text.strip()
    if not is_matrix_text(text):
        return [[text]]
    lines = re.split(r"\]\s*,?\s*\[|[;\n]", text.strip("[] \t\r\n"))
    return [_entries_of_text(line) for line in lines if line.strip()]


def _entries_of_text(line: str) -> list[str]:
    # Blanks separate entries, except around a binary operator: `1 -b` is two entries, `1 - b` one.
    line = re.sub(r" ?([*/^,]) ?| ?([+-]) ", r"\1\2", " ".join(line.split()))
    found, depth = [""], 0
    for character in line:
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in " ,":
            found.append("")
        else:
            found[-1] += character
    return found[:-1] if line.endswith(",") else found
