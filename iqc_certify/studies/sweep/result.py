"""What `sweep` returns."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from flint import fmpq

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.base.files import PathLike
from iqc_certify.base.tables import table_lines
from iqc_certify.present.columns import table_cells
from iqc_certify.studies.sweep.file import SweepFile
from iqc_certify.studies.sweep.formats import Csv, Json
from iqc_certify.studies.sweep.migration import migrated
from iqc_certify.studies.sweep.plan import SweepPlan
from iqc_certify.studies.sweep.points import KeptRow, Row
from iqc_certify.studies.sweep.question import AnyQuestion

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

SHOWN_ROWS = 40


@dataclass(frozen=True, repr=False)
class Sweep:
    """A row for each point. `sweep[3]` is a row, as a dictionary, and `sweep["rho"]` a column."""

    plan: SweepPlan
    entries: Sequence[KeptRow]
    resumed: int = 0  # how many rows came from the output file
    lowers: Mapping[int, fmpq] = field(default_factory=dict, compare=False)  # see `Finished.lower`
    reached: Sequence[int] | None = None  # after Ctrl-C: the numbers of the points that have a row

    @property
    def interrupted(self) -> bool:
        return self.reached is not None

    def _numbered(self) -> dict[int, KeptRow]:
        return dict(zip(self.reached or range(len(self)), self.entries, strict=True))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.plan.columns

    @property
    def cells(self) -> list[Row]:
        return [entry.row for entry in self.entries]

    @property
    def rows(self) -> list[dict[str, Any]]:
        return list(self)

    @property
    def counts(self) -> dict[str, int]:
        """How many points have each status."""
        return dict(Counter(self["status"]))

    @property
    def succeeded(self) -> bool:
        """Whether every point is proved."""
        return not self.interrupted and all(map(self.plan.question.is_success, self))

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, key: int | slice | str) -> Any:
        if isinstance(key, slice):
            return [self[number] for number in range(len(self))[key]]
        if not isinstance(key, str):
            return dict(zip(self.columns, self.entries[key].row, strict=True))
        if key not in self.columns:
            raise unknown_name("column", key, self.columns)
        position = self.columns.index(key)
        return [row[position] for row in self.cells]

    def to_pandas(self) -> "pandas.DataFrame":
        try:
            import pandas
        except ImportError:
            raise InputError("to_pandas needs pandas: pip install pandas") from None
        kinds = zip(self.columns, Csv(self.plan).is_text, strict=True)
        frame = pandas.DataFrame(self.cells, self.reached, self.columns).rename_axis("point")
        return frame.astype({column: float for column, is_text in kinds if not is_text})

    def to_csv(self) -> str:
        return Csv(self.plan).whole(self._numbered().items())

    def to_json(self) -> str:
        """One object: the outcome at the worst point, and all the `rows`."""
        question = self.plan.question
        worst = question.worst_of(self)
        overview = {name: worst[name] for name in ("algorithm", *question.outcomes)}
        overview["parameters"] = {
            name: worst[question.column_of(name)] for name in self.plan.inputs
        }
        overview |= {"counts": self.counts} | ({"interrupted": True} if self.interrupted else {})
        return Json(self.plan, overview).whole(self._numbered().items())

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a .csv or .json file. Replacing anything but this sweep needs `overwrite`."""
        file, entries = SweepFile(path, self.plan), self._numbered()
        if self.interrupted and not overwrite and os.path.exists(path):
            raise InputError(f"this sweep was interrupted, and {path} may hold more of it")
        if not overwrite:
            for number, (row, stamp) in file.read(lambda n: self.entries[n].stamp).items():
                if not stamp:
                    migrated(file, number, row, self.entries[number])
        file.write(entries)

    def plot(
        self,
        path: PathLike | None = None,
        *,
        show: str | None = None,
        x: str | None = None,
        kind: str | None = None,
    ) -> "Figure":
        """Draw the sweep, and save it if `path` names a .png, .svg or .pdf file.

        Args:
            show: "rate" (default), "gap", "iterations" or "floor"; for sublinear rates,
                "constant" (default); after N steps, "bound" (default) or "width".
            x: the input along the horizontal axis; by default, the one with most values.
            kind: "lines" or "map"; by default, a map if two inputs have many values.
        """
        from iqc_certify.studies.sweep.plots import plot

        if self.interrupted:
            raise InputError("a plot needs every point, and this sweep was interrupted")
        return plot(self.plan, self.cells, path, show, x, kind)

    def summary(self) -> str:
        counts = ", ".join(f"{status} {count}" for status, count in self.counts.items())
        resumed = f" ({self.resumed} from the file)" if self.resumed else ""
        points = "1 point" if len(self) == 1 else f"{len(self)} points"
        if self.interrupted:
            points = f"interrupted after {len(self)} of {self.plan.size} points"
        lines = [f"{points}{resumed}: {counts}"]
        remarks = (self.plan.question.remark(g.unit, g.label) for g in self.plan.grids if g.unit)
        lines += filter(None, remarks)
        if "failed" in self.counts:
            lines.append(f"first failure: {self[self['status'].index('failed')]['message']}")
        return "\n".join(lines)

    def table(self, limit: int | None = None) -> str:
        """Aligned text, with bounds rounded outward. Past `limit` rows, the middle is left out."""
        return "\n".join(table_lines(self._texts(limit)))

    def _texts(self, limit: int | None) -> list[list[str]]:
        question = self.plan.question
        cut = limit is not None and len(self) > limit
        half = (limit or 0) // 2
        numbers = [*range(half), *range(len(self) - half, len(self))] if cut else range(len(self))
        leading = ["algorithm"] if len(self.plan.grids) > 1 else []
        leading += map(question.column_of, self.plan.varied or self.plan.inputs)
        exact = {n: {question.lower: self.lowers[n]} for n in numbers if n in self.lowers}
        shown = [_row_texts(question, self[n] | exact.get(n, {}), leading) for n in numbers]
        columns = [name for name in shown[0] if any(row[name] for row in shown)] if shown else []
        texts = [[row[name] for name in columns] for row in shown]
        if cut:
            texts.insert(half, ["..."] * len(columns))
        return [columns, *texts]

    def __repr__(self) -> str:
        return f"{self.table(SHOWN_ROWS)}\n{self.summary()}"

    def _repr_html_(self) -> str:
        def line(tag: str, texts: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

        header, *body = self._texts(SHOWN_ROWS)
        rows = line("th", header) + "".join(line("td", texts) for texts in body)
        return f"<table><caption>{escape(self.summary())}</caption>{rows}</table>"


def _row_texts(
    question: AnyQuestion, row: Mapping[str, Any], leading: Sequence[str]
) -> dict[str, str]:
    def text(value: str | float | None) -> str:
        return f"{value:.7g}" if isinstance(value, int | float) else value or ""

    inputs = {name: text(row[name]) for name in leading}
    reason = row["message"] if row["status"] == "failed" else ""
    return inputs | table_cells(row, question.table_order, question.columns) | {"reason": reason}
