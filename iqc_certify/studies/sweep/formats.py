"""A sweep's rows as CSV or JSON, one row to a line, and back.

Each row carries its number and a checksum, which starts with the sweep's fingerprint. A row that
is read back therefore is this sweep's, and says what the checker said.
"""

import csv
import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike, path_of
from iqc_certify.studies.sweep.plan import Plan, column_of
from iqc_certify.studies.sweep.points import Row

FORMAT = "iqc-certify-sweep/1"
TEXT_COLUMNS = ("algorithm", "status", "verdict", "lmi", "message", "certificate")
ESCAPED = tuple("=+-@'\t\r")  # a spreadsheet takes text that starts so for a formula


class Format:
    footer = ""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.columns = plan, (*plan.columns, "point", "checksum")
        self.is_text = [column in (*TEXT_COLUMNS, *plan.words) for column in plan.columns]

    def header(self) -> str:
        raise NotImplementedError

    def lines(self, rows: Iterable[tuple[int, Row]], first: bool) -> str:
        """Numbered rows, to follow the header if `first`, and otherwise other rows."""
        raise NotImplementedError

    def records(self, text: str) -> Iterator[dict[str, Any]]:
        """The rows of a file, but for a last one that a kill has cut short."""
        raise NotImplementedError

    def whole(self, rows: Iterable[tuple[int, Row]]) -> str:
        return self.header() + self.lines(rows, first=True) + self.footer

    def checksum(self, number: int, row: Row) -> str:
        cells = [cell if cell is None or isinstance(cell, str) else cell + 0.0 for cell in row]
        digest = hashlib.sha256(repr((number, cells)).encode()).hexdigest()
        return f"{self.plan.fingerprint}-{digest[:8]}"

    def read(self, text: str) -> dict[int, Row]:
        """The rows by their numbers. Anything but rows of this sweep is refused."""
        rows = {}
        for count, record in enumerate(self.records(text), start=1):
            checksum = str(record.get("checksum"))
            if checksum.startswith("s") and not checksum.startswith(self.plan.fingerprint):
                raise InputError("it holds a different sweep")
            try:
                number = int(float(record["point"]))
                row = tuple(
                    map(_cell, self.plan.columns, self.is_text, map(record.get, self.plan.columns))
                )
                intact = checksum == self.checksum(number, row) and len(record) == len(self.columns)
            except (KeyError, ValueError, TypeError, OverflowError):
                intact = False
            if not intact or not 0 <= number < self.plan.size:
                raise InputError(
                    f"its row {count} has been edited, or rounded by a spreadsheet (a row that "
                    "you delete is computed again)"
                )
            rows[number] = row
        return rows


def _cell(column: str, is_text: bool, value: Any) -> Any:
    if value is None or value == "":
        return None
    if is_text:
        return str(value)
    return int(float(value)) if column == "history" else float(value)


class Csv(Format):
    def header(self) -> str:
        return _csv_text([self.columns])

    def lines(self, rows: Iterable[tuple[int, Row]], first: bool) -> str:
        return _csv_text((*row, number, self.checksum(number, row)) for number, row in rows)

    def records(self, text: str) -> Iterator[dict[str, Any]]:
        lines = [line for line in text.split("\n") if line.strip(', \t"')]
        try:
            header = _cells(lines[0])
            if sorted(header) != sorted(self.columns):
                ours = {"point", "checksum"} <= set(header)
                raise InputError(
                    "its columns are those of a different sweep, or have been edited"
                    if ours
                    else "its first line is not the comma-separated header of a sweep"
                )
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
        is_short = len(checksum) < len(self.checksum(0, ()))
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


class Json(Format):
    footer = "\n]}\n"

    def __init__(self, plan: Plan, overview: Mapping[str, Any] | None = None) -> None:
        super().__init__(plan)
        self.overview = overview or {}

    def header(self) -> str:
        varied = [column_of(name) for name in self.plan.varied]
        data = {"format": FORMAT, "points": self.plan.size, "varied": varied, **self.overview}
        return json.dumps(data | {"rows": []}).removesuffix("]}")

    def lines(self, rows: Iterable[tuple[int, Row]], first: bool) -> str:
        cells = ((*row, number, self.checksum(number, row)) for number, row in rows)
        records = (dict(zip(self.columns, line, strict=True)) for line in cells)
        text = "".join(",\n" + json.dumps(record, allow_nan=False) for record in records)
        return text[first:]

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


def format_of(path: PathLike, plan: Plan) -> Format:
    kind = {".csv": Csv, ".json": Json}.get(path_of(path).suffix.lower())
    if kind is None:
        raise InputError(f"cannot write a sweep to {path}: its name must end in .csv or .json")
    return kind(plan)
