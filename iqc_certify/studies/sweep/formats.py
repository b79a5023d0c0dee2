"""A sweep's rows as CSV or JSON, one row to a line, and back.

Each row carries its number and a checksum of three parts: the sweep's fingerprint, the stamp of the
problem at that point, and a digest of the row's cells. See `migration` for checksums of two parts.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike, path_of
from iqc_certify.studies.sweep.plan import SweepPlan, digest
from iqc_certify.studies.sweep.points import KeptRow, Row

FORMAT = "iqc-certify-sweep/1"
ESCAPED = tuple("=+-@'\t\r")  # a spreadsheet takes text that starts so for a formula
CHECKSUM = re.compile(r"(?:s\w{10}|(?P<sweep>t\w{10})-(?P<stamp>\w{12}))-(?P<cells>\w{8})")
DIFFERENT = "it holds a different sweep"
OTHER_COLUMNS = "its columns are those of a different sweep, or have been edited"


class RowFormat:
    footer = ""

    def __init__(self, plan: SweepPlan) -> None:
        self.plan, self.columns = plan, (*plan.columns, "point", "checksum")
        question = plan.question
        texts = {"algorithm", "certificate", *plan.words}
        texts.update(column.name for column in question.columns if column.is_text)
        self.is_text = [column in texts for column in plan.columns]
        self.earlier = tuple(name for name in self.columns if name not in question.added)
        whole = {"order"}.intersection(question.added)
        self.is_whole = [
            column in ("history", *whole, *question.step_counts) for column in plan.columns
        ]

    def header(self) -> str:
        raise NotImplementedError

    def lines(self, rows: Iterable[tuple[int, KeptRow]], first: bool) -> str:
        """Numbered rows, to follow the header if `first`, and otherwise other rows."""
        raise NotImplementedError

    def records(self, text: str) -> Iterator[dict[str, Any]]:
        """The rows of a file, but for a last one that a kill has cut short."""
        raise NotImplementedError

    def whole(self, rows: Iterable[tuple[int, KeptRow]]) -> str:
        return self.header() + self.lines(rows, first=True) + self.footer

    def cells(self, number: int, entry: KeptRow) -> Row:
        """What is written for a row."""
        checksum = f"{self.plan.fingerprint}-{entry.stamp}-{_digest(number, entry.row)}"
        return *entry.row, number, checksum

    def read(self, text: str) -> dict[int, KeptRow]:
        """The intact rows by their numbers. A row with no stamp, or fewer columns, gets none."""
        entries = {}
        for count, record in enumerate(self.records(text), start=1):
            edited = InputError(
                f"its row {count} has been edited, or rounded by a spreadsheet (a row that you "
                "delete is computed again)"
            )
            checksum = CHECKSUM.fullmatch(str(record.get("checksum")))
            if checksum is None:
                raise edited
            if checksum["sweep"] not in (None, self.plan.fingerprint):
                raise InputError(DIFFERENT)
            if record.keys() not in (set(self.columns), set(self.earlier)):
                raise InputError(OTHER_COLUMNS)
            try:
                number = int(float(record["point"]))
                values = map(record.get, self.plan.columns)
                row = tuple(map(_cell, self.is_text, self.is_whole, values))
            except (ValueError, TypeError, OverflowError):
                raise edited from None
            held = tuple(c for name, c in zip(self.columns, row, strict=False) if name in record)
            if checksum["cells"] != _digest(number, held):  # which covers their order too
                is_ordered = tuple(record) in (self.columns, self.earlier)
                raise edited if is_ordered else InputError(OTHER_COLUMNS)
            if not 0 <= number < self.plan.size:
                raise InputError(DIFFERENT)
            entries[number] = KeptRow(row, (checksum["stamp"] or "") if held == row else "")
        return entries


def _digest(number: int, row: Row) -> str:
    cells = [cell if cell is None or isinstance(cell, str) else cell + 0.0 for cell in row]
    return digest((number, cells), 8)


def _cell(is_text: bool, is_whole: bool, value: Any) -> Any:
    if value is None or value == "":
        return None
    if is_text:
        return str(value)
    number = float(value)
    return int(number) if is_whole and number.is_integer() else number


class Csv(RowFormat):
    def header(self) -> str:
        return _csv_text([self.columns])

    def lines(self, rows: Iterable[tuple[int, KeptRow]], first: bool) -> str:
        return _csv_text(self.cells(number, entry) for number, entry in rows)

    def records(self, text: str) -> Iterator[dict[str, Any]]:
        lines = [line for line in text.split("\n") if line.strip(', \t"')]
        try:
            header = _cells(lines[0])
            if not {"point", "checksum"} <= set(header):
                raise InputError("its first line is not the comma-separated header of a sweep")
            if sorted(header) not in (sorted(self.columns), sorted(self.earlier)):
                raise InputError(OTHER_COLUMNS)
            if len(lines) > 1 and not text.endswith("\n") and self._is_cut(header, lines[-1]):
                lines.pop()
            for cells in map(_cells, lines[1:]):
                yield dict(zip(header, cells, strict=True)) if len(cells) == len(header) else {}
        except csv.Error as error:
            raise InputError(f"it is not valid CSV: {error}") from None

    def _is_cut(self, header: list[str], line: str) -> bool:
        """Whether the line starts as a row does, and ends before its checksum does."""
        starts = (_csv_text([[grid.label, ""]]).rstrip() for grid in self.plan.grids)
        checksum = dict(zip(header, _cells(line), strict=False)).get("checksum", "")
        is_short = CHECKSUM.match(checksum) is None
        return is_short and any(line.startswith(s) or s.startswith(line) for s in starts)


def _cells(line: str) -> list[str]:
    cells = next(csv.reader([line.rstrip(", \t")], skipinitialspace=True))
    return [cell.strip().removeprefix("'") for cell in cells]


def _csv_text(rows: Iterable[Iterable[Any]]) -> str:
    def escaped(cell: Any) -> Any:
        return "'" + cell if isinstance(cell, str) and cell.startswith(ESCAPED) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(escaped, row) for row in rows)
    return text.getvalue()


class Json(RowFormat):
    footer = "\n]}\n"

    def __init__(self, plan: SweepPlan, overview: Mapping[str, Any] | None = None) -> None:
        super().__init__(plan)
        self.overview = overview or {}

    def header(self) -> str:
        varied = [self.plan.question.column_of(name) for name in self.plan.varied]
        data = {"format": FORMAT, "points": self.plan.size, "varied": varied, **self.overview}
        return json.dumps(data | {"rows": []}).removesuffix("]}")

    def lines(self, rows: Iterable[tuple[int, KeptRow]], first: bool) -> str:
        cells = (self.cells(number, entry) for number, entry in rows)
        records = (dict(zip(self.columns, line, strict=True)) for line in cells)
        text = "".join(",\n" + json.dumps(record, allow_nan=False) for record in records)
        return text.removeprefix(",") if first else text

    def records(self, text: str) -> Iterator[dict[str, Any]]:
        # A file that was cut short ends with its header, a whole row, or a part of a row.
        for cut in (None, len(text), text.rfind("\n")):
            data = None
            with suppress(ValueError, RecursionError):
                data = json.loads(text if cut is None else text[:cut].rstrip(",") + self.footer)
            if isinstance(data, dict) and data.get("format") == FORMAT:
                rows = data.get("rows")
                if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
                    return iter(rows)
        raise InputError("it is not the JSON of a sweep")


def format_of(path: PathLike, plan: SweepPlan) -> RowFormat:
    kind = {".csv": Csv, ".json": Json}.get(path_of(path).suffix.lower())
    if kind is None:
        raise InputError(f"cannot write a sweep to {path}: its name must end in .csv or .json")
    return kind(plan)
