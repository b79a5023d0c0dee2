"""The two errors a user can meet."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """The input is malformed, or describes no problem that can be analysed."""


class InvalidCertificate(ValueError):
    """A well-formed certificate does not prove what it claims."""


def excerpt(value: object, length: int = 60) -> str:
    """A user's value, quoted and short enough for a one-line message."""
    if isinstance(value, int) and value.bit_length() > 4 * length:
        return "a huge integer"
    text = repr(value)
    return text if len(text) <= length else text[: length - 3] + "..."


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    by_folded = {option.lower(): option for option in known}
    close = get_close_matches(str(name).lower()[:100], by_folded, n=1)
    guess = f" Did you mean {by_folded[close[0]]!r}?" if close else ""
    options = ", ".join(by_folded.values()) or "none"
    return InputError(f"unknown {what} {excerpt(name)}.{guess} Known: {options}.")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where an `InputError` of the block arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
