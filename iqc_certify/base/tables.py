"""Tables as plain text."""

from collections.abc import Sequence


def table_lines(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Left-aligned columns. Nothing is wrapped or cut, so the output can be piped."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
