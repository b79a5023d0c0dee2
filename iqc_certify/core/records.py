"""The base of everything that a certificate stores."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar

from flint import fmpq, fmpq_mat


def numbers_in(value: Any) -> Iterator[fmpq]:
    """Every exact number that a record, or a collection of them, holds."""
    if isinstance(value, fmpq):
        yield value
    elif isinstance(value, fmpq_mat):
        yield from value.entries()
    elif isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)
    elif is_dataclass(value):
        yield from numbers_in(tuple(getattr(value, field.name) for field in fields(value)))


class Record:
    """A frozen dataclass that is saved as its `kind` and its fields."""

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            if kind in Record.kinds:
                raise TypeError(f"the kind {kind!r} is taken")
            cls.kind = kind
            Record.kinds[kind] = cls

    def _set(self, **values: Any) -> None:
        """Replace fields by their normal form, from `__post_init__`."""
        self.__dict__.update(values)
