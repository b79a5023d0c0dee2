"""JSON text that a person can read as the program does."""

import json
from typing import Any

from iqc_certify.base.errors import InputError, excerpt

WIDTH = 140  # an object that fits stays on one line


def parsed(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key could show a reader one value and the program another."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise InputError(f"the key {excerpt(key)} appears twice")
        data[key] = value
    return data


def laid_out(data: Any, depth: int = 0) -> str:
    """Indented, with each row of a matrix and each short object on one line."""
    if isinstance(data, dict) and len(json.dumps(data)) > WIDTH:
        items = [f"{json.dumps(key)}: {laid_out(item, depth + 1)}" for key, item in data.items()]
        opening, closing = "{}"
    elif isinstance(data, list) and any(isinstance(item, list | dict) for item in data):
        items = [laid_out(item, depth + 1) for item in data]
        opening, closing = "[]"
    else:
        return json.dumps(data)
    indent = "\n" + "  " * depth
    return opening + ",".join(f"{indent}  {item}" for item in items) + indent + closing
