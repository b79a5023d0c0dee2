"""The output file of a sweep, which is also how it continues after an interruption."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import (
    ANYTHING,
    PathLike,
    read_text,
    require_own_files,
    write_whole,
    writing,
)
from iqc_certify.studies.sweep.formats import DIFFERENT, format_of
from iqc_certify.studies.sweep.plan import SweepPlan
from iqc_certify.studies.sweep.points import UNKNOWN, KeptRow, pose, stamp_of

MAX_BYTES = 2**30


class SweepFile:
    def __init__(self, path: PathLike, plan: SweepPlan) -> None:
        self.path, self.plan, self.format = path, plan, format_of(path, plan)
        sources = [grid.setup.algorithm.source for grid in plan.grids]
        require_own_files([path], [file for source in sources for file in source.files])
        self._file: BinaryIO | None = None
        self._empty = True
        self._held: int | None = None  # a hash of the text last read

    def read(self, stamp_at: Callable[[int], str] | None = None) -> dict[int, KeptRow]:
        """The rows that are already there. A file that holds anything else is refused.

        Each point is posed again, unless `stamp_at` knows its stamp. A row that does not say
        what it answers is returned with an empty stamp, and must go through `migration`.
        """
        text = read_text(self.path, MAX_BYTES) if os.path.isfile(self.path) else ""
        self._held = hash(text)
        try:
            entries = self.format.read(text) if text.strip(', \t\n"') else {}
        except InputError as error:
            raise self._refusal(str(error)) from None
        entries = {n: entry for n, entry in entries.items() if entry.stamp != UNKNOWN}
        for number, (_, stamp) in entries.items():
            if stamp and (stamp_at or self._stamp_at)(number) not in (stamp, UNKNOWN):
                raise self.different_at(number)
        return entries

    def _stamp_at(self, number: int) -> str:
        question = self.plan.question
        return stamp_of(question, pose(question, self.plan.setup_of(number)))

    def different_at(self, number: int) -> InputError:
        return self._refusal(f"{DIFFERENT}: the method or its inputs differ at point {number}")

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} was left as it is, because {reason}. Choose another name, or replace it "
            "with --overwrite (overwrite=True)."
        )

    def write(self, rows: Mapping[int, KeptRow]) -> None:
        text = self.format.whole(sorted(rows.items()))
        if hash(text) != self._held:
            write_whole(self.path, text, ANYTHING)
        self._held = None

    @contextmanager
    def growing(self, rows: Mapping[int, KeptRow]) -> Iterator[None]:
        """Allow `append`. The file holds `rows` before, and holds them in order afterwards."""
        self._held = None  # appending needs the file's own line endings
        self.write(rows)
        self._empty = not rows
        with writing(self.path), open(self.path, "r+b") as self._file:
            try:
                yield
            finally:
                if os.fstat(self._file.fileno()).st_nlink == 0:
                    self.read()  # another run has replaced the file, and may be a different sweep
                self._file.close()
                self.write(rows)

    def append(self, rows: Sequence[tuple[int, KeptRow]]) -> None:
        assert self._file is not None
        self._file.seek(-len(self.format.footer), os.SEEK_END)
        self._file.write((self.format.lines(rows, self._empty) + self.format.footer).encode())
        self._file.flush()
        self._empty = False
