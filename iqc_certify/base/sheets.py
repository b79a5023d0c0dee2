"""The rows of a text file or a workbook, for tables and matrices alike.

chardet finds the encoding, CleverCSV the delimiter, and calamine reads workbooks.
"""

import bz2
import csv
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from itertools import chain, islice
from typing import Any, NamedTuple

from iqc_certify.base.errors import InputError, located
from iqc_certify.base.numerals import is_number

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
DELIMITERS = (",", ";", "\t", "|", " ")
MAX_LINE = 2**20  # characters
HEAD_BYTES = 2**17  # that decide the encoding
HEAD_LINES = 50  # that decide the delimiter, and within which a header must stand
SAMPLE = 10_000  # characters of those lines: more are slow to score, and tell no more
_STARTS_WITH_NUMBER = re.compile(r'[\s",;|(]*[-+\u2212]?\.?\d')
_PART = re.compile(r"(.+\.(?:mat|xls[xm]?|ods)):(.+)", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return _is_comment(self.cells[0])


def _is_comment(text: str) -> bool:
    return text.split(maxsplit=1)[:1] in (["#"], ["%"])


class Sheet:
    """An iterator over the rows that are not empty."""

    def __init__(self, rows: Iterable[Row], delimiter: str | None = None) -> None:
        self._rows, self.delimiter, self.empty_rows = iter(rows), delimiter, 0

    def __iter__(self) -> Iterator[Row]:
        for row in self._rows:
            if any(map(str.strip, row.cells)):
                yield row
            else:
                self.empty_rows += 1


def file_and_part(name: str) -> tuple[str, str]:
    """`book.xlsx:Data` names a sheet, and `system.mat:A` a variable. The part may be empty."""
    match = _PART.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def chosen_part(known: Collection[str], part: str, usual: str, what: str) -> str:
    """The sheet or variable that is asked for; else the only one; else the one called `usual`."""
    chosen = part or (next(iter(known)) if len(known) == 1 else usual)
    if chosen not in known:
        names, example = ", ".join(list(known)[:20]) or "none", next(iter(known), "A")
        is_open = what == "sheet" and known and not part  # "no sheet data" would mislead
        found = "several sheets:" if is_open else f"no {what} {chosen}, only"
        raise InputError(
            f"it has {found} {names}. Choose one by writing its name after the file's, as in "
            f"FILE:{example}"
        )
    return chosen


@contextmanager
def opened_sheet(path: str, part: str, usual: str) -> Iterator[Sheet]:
    """`part` and `usual` choose a workbook's sheet. An error in the block names the file."""
    try:
        with located(path):
            if suffix_of(path) in WORKBOOKS:
                yield _worksheet(path, part, usual)
            else:
                with COMPRESSED.get(suffix_of(path), open)(path, "rb") as file:
                    yield _delimited(_lines(file))
    except (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None


def _lines(file: Any) -> Iterator[str]:
    from chardet import detect

    file = BufferedReader(file, HEAD_BYTES)
    head = file.peek(HEAD_BYTES)  # a pipe cannot be rewound
    encoding = detect(head, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"it is not text, nor is it named as a workbook ({', '.join(WORKBOOKS)})")
    # Only the start is known to be ASCII. A byte that cannot be decoded is never read as a digit.
    with TextIOWrapper(file, encoding.replace("ascii", "utf-8"), errors="replace") as text:
        while line := text.readline(MAX_LINE):
            if len(line) >= MAX_LINE:
                raise InputError(f"a line is longer than the limit of {MAX_LINE} characters")
            yield line


def _delimited(lines: Iterator[str]) -> Sheet:
    head = list(islice(lines, HEAD_LINES))
    delimiter, lines = _delimiter(head), chain(head, lines)
    if delimiter != ";":
        lines = (_without_row_end(line) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return Sheet((Row(reader.line_num, cells) for cells in reader), delimiter)


def _without_row_end(line: str) -> str:
    """MATLAB's users end a row with a semicolon."""
    return line.rstrip().removesuffix(";")


def _delimiter(head: list[str]) -> str:
    """Blanks, if there is only one column."""
    from clevercsv import Detector

    lines = [re.sub(" +", " ", _without_row_end(line).lstrip(" ")) for line in head]
    lines = [line for line in lines if re.search(r"\d", line) and not _is_comment(line)] or lines
    if not any(lines):
        return " "
    if _STARTS_WITH_NUMBER.match(lines[-1]):  # titles would outweigh the rows of a small matrix
        lines = list(filter(_STARTS_WITH_NUMBER.match, lines))
    parting = [mark for mark in DELIMITERS if _parts_numbers(mark, lines)]
    # Commas and blanks also stand within numbers, so they yield to the other marks.
    marks = [mark for mark in parting if mark not in ", "] or parting or list(DELIMITERS)
    dialect = Detector().detect("\n".join(lines)[-SAMPLE:], delimiters=marks, method="consistency")
    if dialect is None:
        raise InputError("it is unclear what separates its cells: use commas, semicolons or tabs")
    return dialect.delimiter or " "


def _parts_numbers(mark: str, lines: list[str]) -> bool:
    """Whether it sets off a number on most lines."""
    cells = (line[:SAMPLE].split(mark) for line in lines if mark in line)
    return 2 * sum(any(map(is_number, row)) for row in cells) > len(lines)


def _worksheet(path: str, part: str, usual: str) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook: {error}") from None
    if not part:  # a sheet of notes is no candidate
        sheets = {name: s for name, s in sheets.items() if _has_numbers(s)} or sheets
    sheet = sheets[chosen_part(sheets, part, usual, "sheet")]
    above, _ = sheet.start or (0, 0)
    rows = enumerate(sheet.to_python(), start=above + 1)  # from the first cell that is filled
    return Sheet(Row(line, list(map(_as_typed, cells))) for line, cells in rows)


def _has_numbers(sheet: Any) -> bool:
    return any(is_number(str(cell)) for row in sheet.to_python(nrows=HEAD_LINES) for cell in row)


def _as_typed(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
