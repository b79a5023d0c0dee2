"""Tables of observations, from arrays and data frames or from CSV as spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.base.files import PathLike, opened_text
from iqc_certify.sdp.solvers import Array

MAX_COLUMNS = 1000
MAX_CELLS = 10**8
MAX_LINE = 2**20
HEADER_WITHIN = 50  # lines
CHUNK_CELLS = 200_000
LARGEST = 1e15
MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "?", "-", "."}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*")  # a whole number, as 1,234
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")

NumberedLine = tuple[int, list[str]]  # the line number and the cells


@dataclass(frozen=True)
class Observations:
    features: Array
    targets: Array  # for labels, -1 or 1
    columns: tuple[str, ...]
    notes: tuple[str, ...] = ()
    preparation: str = ""

    def prepared(self, standardize: bool, intercept: bool) -> "Observations":
        features, columns = self.features, self.columns
        steps = []
        if standardize:
            if constant := [columns[j] for j in np.flatnonzero(np.ptp(features, axis=0) == 0)]:
                raise InputError(
                    f"the column {excerpt(constant[0])} is constant, so it cannot be standardized: "
                    "drop it"
                )
            features = features - features.mean(axis=0)
            features /= abs(features).max(axis=0)
            features /= np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
            steps.append("standardized")
        if intercept:
            features = np.column_stack([features, np.ones(len(features))])
            columns = (*columns, "(intercept)")
            steps.append("one of them an intercept")
        preparation = f" ({', '.join(steps)})" if steps else ""
        return replace(self, features=features, columns=columns, preparation=preparation)


def as_table(data: Any, target: Any, labelled: bool, drop: Sequence[str]) -> Observations:
    """An array or a data frame. `target` is a column's name, or the values themselves."""
    if np.ma.is_masked(data) or np.ma.is_masked(target):
        raise InputError("the data have masked values: fill them in, or remove their rows")
    try:
        cells = np.asarray(data)
    except ValueError:
        raise InputError("the rows of the data must all have the same length") from None
    cells = cells[:, None] if cells.ndim == 1 else cells
    if cells.ndim != 2 or cells.dtype.kind == "c":
        raise InputError("the data must be a table of real numbers, with one observation to a row")
    names = _column_names([str(name) for name in getattr(data, "columns", [""] * cells.shape[1])])
    if isinstance(target, str):
        at = _position(target, names)
        values, name, drop = cells[:, at], names[at], [*drop, target]
    else:
        values, name = np.ravel(target), "target"
    if len(values) != len(cells):
        raise InputError(f"the data have {len(cells)} rows, and the target {len(values)}")
    kept = _kept(names, drop)
    columns = [names[j] for j in kept]

    def place(row: int) -> str:
        return f"row {row + 1}"

    features = _numbers(cells if len(kept) == len(names) else cells[:, kept], columns, place)
    if labelled:
        targets = _labels([str(value) for value in values.tolist()], name, place)
    else:
        targets = _numbers(values[:, None], [name], place)[:, 0]
    return Observations(np.array(features, order="C"), np.array(targets), tuple(columns))


def read_table(
    path: PathLike, target: Any, labelled: bool, drop: Sequence[str], decimal: str | None
) -> Observations:
    """A CSV file. Its header is the first line that names the target."""
    if not isinstance(target, str) or not target.strip():
        raise InputError("the target of a file is the name of one of its columns")
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not {excerpt(decimal)}")
    with opened_text(path) as file:
        try:
            return _Sheet(file, target).table(labelled, drop, decimal)
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}: {error}") from None


class _Sheet:
    def __init__(self, file: TextIO, target: str) -> None:
        lines = map(_bounded, iter(lambda: file.readline(MAX_LINE), ""))
        head = list(islice(lines, HEADER_WITHIN))
        self.delimiter, above, header = _header(head, target)
        self.reader = csv.reader(
            chain(head, lines), delimiter=self.delimiter, skipinitialspace=True
        )
        top = [(self.reader.line_num, row) for row in islice(self.reader, above + 1)]
        *self.titles, self.header = [row for row in top if any(map(str.strip, row[1]))]
        self.names, self.empty_rows = _column_names(header), 0
        self.unnamed = [j for j, name in enumerate(header) if not name.strip()]
        self.target = _position(target, self.names)

    def _rows(self, must_be_empty: list[int]) -> Iterator[NumberedLine]:
        width = len(self.names)
        for cells in self.reader:
            line = self.reader.line_num
            if not any(map(str.strip, cells)):
                self.empty_rows += 1
                continue
            if any(map(str.strip, cells[width:])):
                raise InputError(f"line {line} has {len(cells)} cells, and the header only {width}")
            cells += [""] * (width - len(cells))
            if filled := [self.names[j] for j in must_be_empty if cells[j].strip()]:
                raise InputError(
                    f"{filled[0]} has no name, and a value on line {line}: name it, or drop "
                    f"{filled[0]!r}"
                )
            yield line, cells

    def table(self, labelled: bool, drop: Sequence[str], decimal: str | None) -> Observations:
        kept = _kept(self.names, [*drop, self.names[self.target]])
        if _is_observation(self.header[1], [*kept, self.target]):
            raise self._no_header()
        rows = self._rows([j for j in kept if j in self.unnamed])
        kept = [j for j in kept if j not in self.unnamed]
        numeric = kept if labelled else [*kept, self.target]
        names = [self.names[j] for j in numeric]
        for line, title in self.titles:
            if _is_observation(title, numeric) and sum(map(bool, title)) > 1:
                raise InputError(
                    f"line {line} looks like a row of data, and stands above the header on line "
                    f"{self.header[0]}: move the header up, or remove that line"
                )
        blocks, labels, lines = [], [], list[int]()
        while chunk := list(islice(rows, CHUNK_CELLS // len(self.names) + 1)):
            first = len(lines)
            lines += [line for line, _ in chunk]
            if labelled:
                labels += [cells[self.target] for _, cells in chunk]
            if len(lines) * len(numeric) > MAX_CELLS:
                raise InputError(f"a table is limited to {MAX_CELLS:.0e} cells")
            cells = [[cells[j] for j in numeric] for _, cells in chunk]
            decimal = decimal or _decimal_mark(cells, self.delimiter)
            blocks.append(_numbers(cells, names, _on_lines(lines[first:]), decimal or "."))
        if not blocks or not kept:
            raise InputError("it has no rows below its header" if kept else "it has no features")
        features = np.concatenate([block[:, : len(kept)] for block in blocks])
        if labelled:
            name = self.names[self.target]
            if _is_observation(self.header[1], kept) and _folded(name) in map(_folded, labels):
                raise self._no_header()
            targets = _labels(labels, name, _on_lines(lines), decimal or ".")
        else:
            targets = np.concatenate([block[:, -1] for block in blocks])
        skipped = {"Lines above the header": len(self.titles), "Empty rows": self.empty_rows}
        notes = [f"{what} that were skipped: {count}." for what, count in skipped.items() if count]
        return Observations(features, targets, tuple(names[: len(kept)]), tuple(notes))

    def _no_header(self) -> InputError:
        return InputError(
            f"line {self.header[0]} looks like a row of data, not a header: give the columns names "
            "that are not numbers, in a line above the data, and name the target by one of them"
        )


def _is_observation(row: list[str], columns: list[int]) -> bool:
    """Whether none of the row's cells in these columns is a word: each is a number, or missing."""
    cells = [row[j].strip().lower() for j in columns if j < len(row)]
    words = [cell for cell in cells if any(map(str.isalpha, cell)) and cell not in MISSING]
    is_numeric = all(_number(word.replace(",", "."), ".") is not None for word in words)
    return is_numeric and any(map(str.isdigit, "".join(cells)))


def _on_lines(lines: list[int]) -> Callable[[int], str]:
    return lambda row: f"line {lines[row]}"


def _bounded(line: str) -> str:
    if len(line) >= MAX_LINE:
        raise InputError(f"a line is longer than the limit of {MAX_LINE} characters")
    return line


def _header(head: list[str], target: str) -> tuple[str, int, list[str]]:
    """The delimiter, the number of rows above the header, and the header."""
    readings = [
        (delimiter, index, row)
        for delimiter in ",;\t|"
        for index, row in enumerate(csv.reader(head, delimiter=delimiter, skipinitialspace=True))
    ]

    def filled(reading: tuple[str, int, list[str]]) -> int:
        return sum(bool(cell.strip()) for cell in reading[2])

    naming = [r for r in readings if _folded(target) in map(_folded, r[2])]
    if not any(map(filled, readings)):
        raise InputError("it is empty")
    if not naming:
        widest = max(readings, key=filled)[2]
        raise unknown_name("column", target, [name.strip()[:40] for name in widest[:40]])
    return max(naming, key=filled)  # a title may mention the target too


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _column_names(header: list[str]) -> list[str]:
    if len(header) > MAX_COLUMNS + 1:
        raise InputError(f"{len(header)} columns are more than the limit of {MAX_COLUMNS}")
    return [name.strip() or f"column {j + 1}" for j, name in enumerate(header)]


def _position(name: str, names: list[str]) -> int:
    found = [j for j, known in enumerate(names) if known == name.strip()]
    found = found or [j for j, known in enumerate(names) if _folded(known) == _folded(name)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {excerpt(name)}")
    if not found:
        raise unknown_name("column", name, names[:40])
    return found[0]


def _kept(names: list[str], drop: Sequence[str]) -> list[int]:
    kept = sorted({*range(len(names))} - {_position(str(name), names) for name in drop})
    if not kept:
        raise InputError("no column is left to predict the target from")
    return kept


def _decimal_mark(rows: list[list[str]], delimiter: str) -> str | None:
    """The mark of the first number that can be read only one way. None if no number has one."""
    doubtful = None
    for cell in (cell.strip() for row in rows for cell in row if "," in cell or "." in cell):
        marks = [mark for mark in ".," if _number(cell, mark) is not None]
        if len(marks) == 1:
            return marks[0]
        if marks and ("," in cell or delimiter == ";"):
            doubtful = doubtful or cell
    if doubtful:
        raise InputError(
            f"{excerpt(doubtful)} may have a decimal mark or a thousands separator: say which "
            "mark is decimal, with the option decimal"
        )
    return None


def _number(cell: Any, decimal: str) -> float | None:
    text = str(cell).strip().translate(_TYPOGRAPHY)
    whole, mark, fraction = text.partition(decimal)
    if grouped := _GROUPED.fullmatch(whole):
        whole = whole.replace(grouped[1], "")
    elif "." in whole + fraction:
        return None
    try:
        return float(f"{whole}.{fraction}" if mark else whole)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower())


def _numbers(
    rows: Any, names: Sequence[str], place: Callable[[int], str], decimal: str = "."
) -> Array:
    """The cells as floats, or an error that names the first bad one."""
    if not len(rows):
        raise InputError("the data have no rows")
    try:
        plain = rows if decimal == "." else [_with_points(row) for row in rows]
        values = np.asarray(plain, dtype=float)
    except (ValueError, TypeError, OverflowError):
        values = np.array([[_number(cell, decimal) for cell in row] for row in rows], dtype=float)
    if len(bad := np.argwhere(~(abs(values) <= LARGEST))):
        i, j = bad[0].tolist()
        cell, where = str(rows[i][j]).strip(), f"the column {excerpt(names[j])}"
        if cell.lower() in MISSING:
            raise InputError(f"{where} has a missing value on {place(i)}: fill it in, or remove it")
        if np.isnan(values[i, j]):
            raise InputError(
                f"{where} has the text {excerpt(cell)} on {place(i)}, where a number is needed: "
                "correct it, or drop the column"
            )
        raise InputError(f"{where} has {excerpt(cell)} on {place(i)}; the limit is {LARGEST:.0e}")
    return values


def _with_points(row: list[str]) -> list[str]:
    """Decimal commas as points. A point is made unreadable, which leaves it to `_number`."""
    return [cell.replace(".", "#").replace(",", ".") for cell in row]


def _labels(cells: list[str], name: str, place: Callable[[int], str], decimal: str = ".") -> Array:
    """Two classes as -1 and 1."""
    classes: dict[str, float | str] = {}
    for cell in dict.fromkeys(cells):
        if cell.strip().lower() in MISSING - {"-"}:
            where = place(cells.index(cell))
            raise InputError(f"the column {excerpt(name)} has a missing value on {where}")
        value = _number(cell, decimal)
        classes[cell] = _folded(cell) if value is None else value
    counts = Counter(classes[cell] for cell in cells)
    if len(counts) != 2:
        listed = ", ".join(f"{excerpt(key, 20)} ({n} rows)" for key, n in counts.most_common(5))
        raise InputError(
            f"logistic regression needs two classes, and the column {excerpt(name)} has "
            f"{len(counts)}: {listed}{', ...' if len(counts) > 5 else ''}"
        )
    positive = max(counts, key=lambda key: (isinstance(key, str), key))
    return np.array([1.0 if classes[cell] == positive else -1.0 for cell in cells])
