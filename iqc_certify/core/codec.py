"""Records as JSON data, and back. Reading follows the type annotations and trusts nothing."""

from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.exact import parse_number
from iqc_certify.core.inputs import nested_rows
from iqc_certify.core.records import Record


def encode(value: Any) -> Any:
    if isinstance(value, fmpq):
        return str(value)
    if isinstance(value, fmpq_mat):
        return encode(value.tolist())
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if is_dataclass(value):
        data = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"kind": value.kind, **data} if isinstance(value, Record) else data
    return value


def decode(expected: Any, data: Any, where: str) -> Any:
    """The value of type `expected` that `data` encodes. `where` locates it in messages."""
    origin, arguments = get_origin(expected), get_args(expected)
    if origin is UnionType:
        if data is None and type(None) in arguments:
            return None
        is_matrix = fmpq_mat in arguments and isinstance(data, list)
        return decode(fmpq_mat if is_matrix else arguments[0], data, where)
    if origin is tuple:
        items = enumerate(_require(list, data, where))
        return tuple(decode(arguments[0], item, f"{where}[{i}]") for i, item in items)
    if origin is dict:
        pairs = _require(dict, data, where).items()
        return {key: decode(arguments[1], item, f"{where}[{excerpt(key)}]") for key, item in pairs}
    if expected is fmpq:
        try:
            return parse_number(_require(str, data, "it").strip())
        except InputError as error:
            raise InputError(f'{where} must be an exact number such as "81/100": {error}') from None
    if expected is fmpq_mat:
        rows = [_require(list, line, f"a row of {where}") for line in _require(list, data, where)]
        rows = nested_rows(rows, where) if rows else []
        return fmpq_mat(
            [[decode(fmpq, entry, f"an entry of {where}") for entry in line] for line in rows]
        )
    if expected in (str, int, bool):
        return _require(expected, data, where)
    return _decode_record(expected, dict(_require(dict, data, where)), where)


def _decode_record(expected: Any, data: dict[str, Any], where: str) -> Any:
    if issubclass(expected, Record):
        kinds = {kind: cls for kind, cls in Record.kinds.items() if issubclass(cls, expected)}
        kind = _require(str, data.pop("kind", None), f"{where}.kind")
        if kind not in kinds:
            raise unknown_name(f"kind of {where}", kind, kinds)
        expected = kinds[kind]
    types = _field_types(expected)
    for name in data.keys() - types.keys():
        raise unknown_name(f"key in {where}", name, types)
    required = {field.name for field in fields(expected) if field.default is MISSING}
    if missing := required - data.keys():
        raise InputError(f"{where} has no {min(missing)!r}")
    return expected(**{name: decode(types[name], data[name], f"{where}.{name}") for name in data})


def _field_types(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in fields(cls)}


def _require(kind: type, data: Any, where: str) -> Any:
    if type(data) is not kind:
        words = {
            str: "text",
            int: "an integer",
            bool: "true or false",
            list: "a list",
            dict: "an object",
        }
        raise InputError(f"{where} must be {words[kind]}, not {excerpt(data)}")
    return data
