"""Certify algorithms at many points."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from flint import fmpq

from iqc_certify.base.display import show_progress
from iqc_certify.base.errors import InputError
from iqc_certify.base.files import (
    ANYTHING,
    CERTIFICATE,
    PathLike,
    check_output,
    is_read_only,
    path_of,
    write_whole,
)
from iqc_certify.base.progress import Underway, searching, underway
from iqc_certify.core.noise import GradientNoise, RelativeError
from iqc_certify.studies.sweep.backlog import Backlog
from iqc_certify.studies.sweep.file import SweepFile
from iqc_certify.studies.sweep.migration import TOL_FACTOR, migrated
from iqc_certify.studies.sweep.plan import SweepPlan
from iqc_certify.studies.sweep.points import UNKNOWN, Finished, KeptRow
from iqc_certify.studies.sweep.result import Sweep
from iqc_certify.studies.sweep.targets import plan_sweep
from iqc_certify.studies.sweep.workers import Batches, check_jobs, start_workers


def sweep(
    *targets: Any,
    pair: str | Sequence[str] | Sequence[Sequence[str]] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    certificates: PathLike | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    progress: bool | None = None,
    noise: GradientNoise | RelativeError | None = None,
    **inputs: Any,
) -> Sweep:
    """Certify each target at every combination of the inputs' values.

    Args:
        targets: catalogue names, problem files or loaded problems, algorithms, or a dictionary of
            these by label. Classes such as `SmoothStronglyConvex(1, 10)` may follow, one for each
            oracle.
        inputs: parameters (`m`, `L`, `alpha`, `sigma2`, ...) and the options of `certify`. Each is
            a number, an expression, a sequence of these, or a range "FROM:TO:COUNT" or
            "FROM:TO:COUNT:log". With `steps`, or a problem file's table [bound], each point is a
            bound after N steps, and the options are those of `bound`.
        pair: names, such as ("m", "L"), whose values go together instead of forming a grid.
        out: a .csv or .json file, written as points finish. The same sweep continues from it.
        overwrite: start afresh, whatever `out` holds.
        certificates: a folder in which to save the certificate of every point.
        jobs: the number of processes; by default, one for each core.
        cluster: a Dask client or cluster, or the address of a scheduler.
        progress: whether to show progress; by default, only on a terminal and after 2 s.
        noise: as in `certify`.
    """
    plan = plan_sweep(targets, inputs, pair, noise)
    return run_sweep(plan, out, overwrite, certificates, jobs, cluster, progress)


def run_sweep(
    plan: SweepPlan,
    out: PathLike | None,
    overwrite: bool,
    certificates: PathLike | None,
    jobs: int | None,
    cluster: Any,
    progress: bool | None,
) -> Sweep:
    check_jobs(jobs, cluster)
    file = None if out is None else SweepFile(out, plan)
    entries = {} if file is None or overwrite else file.read()
    folder = None if certificates is None else _Certificates(path_of(certificates), plan)
    if file is not None and len(entries) < plan.size:
        check_output(file.path, ANYTHING)
    if file is not None and (old := {n for n, entry in entries.items() if not entry.stamp}):
        again = Backlog(plan, [n not in old for n in range(plan.size)], False, TOL_FACTOR)
        with _certifying(again, jobs, cluster, progress) as batches:
            for number, fresh, *_ in chain.from_iterable(batches):
                entries[number] = migrated(file, number, entries[number].row, fresh)
    done = [n in entries and not (folder and folder.lacks(entries[n])) for n in range(plan.size)]
    backlog = Backlog(plan, done, with_certificates=folder is not None)
    if folder is not None and backlog.remaining:
        check_output(folder.path_of(0, UNKNOWN), CERTIFICATE)
    lowers: dict[int, fmpq] = {}

    def so_far(_: KeyboardInterrupt) -> Sweep | None:
        numbers = sorted(entries)
        exact = {row: lowers[number] for row, number in enumerate(numbers) if number in lowers}
        rows = [entries[number] for number in numbers]
        return Sweep(plan, rows, sum(done), exact, numbers) if rows else None

    with searching(so_far), ExitStack() as stack:
        batches = stack.enter_context(_certifying(backlog, jobs, cluster, progress))
        if file is not None and backlog.remaining:
            stack.enter_context(file.growing(entries))
        elif file is not None and not is_read_only(file.path):
            file.write(entries)
        for finished in batches:
            new = [(p.number, folder.keep(p) if folder else p.entry) for p in finished]
            entries.update(new)
            lowers.update((p.number, p.lower) for p in finished if p.lower is not None)
            if file is not None:
                file.append(new)
    return Sweep(plan, [entries[number] for number in range(plan.size)], sum(done), lowers)


@contextmanager
def _certifying(
    backlog: Backlog, jobs: int | None, cluster: Any, progress: bool | None
) -> Iterator[Batches]:
    """Start the workers. The points that remain are certified as the batches are asked for."""

    def batches() -> Batches:
        while backlog.remaining:
            with closing(workers.run(backlog.tasks(workers.size))) as one_round:
                for finished in one_round:
                    backlog.record(finished)
                    points.count = total - backlog.remaining, total
                    yield finished

    total = backlog.plan.size
    points = Underway("certifying", count=(total - backlog.remaining, total), is_trial=True)
    with (
        start_workers(backlog.remaining, jobs, cluster) as workers,
        _shown(progress),
        underway(points),
        closing(batches()) as results,
    ):
        yield results
    if progress and sys.stderr is not None:
        print(f"{total}/{total} points are done", file=sys.stderr)


class _Certificates:
    """A folder that sweeps can share: a file's name says its sweep, its point and its stamp."""

    def __init__(self, folder: Path, plan: SweepPlan) -> None:
        self.folder, self.plan = folder, plan
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None

    def path_of(self, number: int, stamp: str) -> Path:
        digits = len(str(self.plan.size))
        return self.folder / f"{self.plan.fingerprint}-{number:0{digits}}-{stamp}.json"

    def lacks(self, entry: KeptRow) -> bool:
        cells = dict(zip(self.plan.columns, entry.row, strict=True))
        question = self.plan.question
        has_bound = any(
            cells.get(name) is not None
            for name in (question.upper, question.lower, *question.added)
        )
        return has_bound and not (self.folder / (cells["certificate"] or "")).is_file()

    def keep(self, point: Finished) -> KeptRow:
        """Save the point's certificate. Returns its row, with the file's name filled in."""
        if point.certificate is None:
            return point.entry
        row, stamp = point.entry
        path, at = self.path_of(point.number, stamp), self.plan.columns.index("certificate")
        write_whole(path, point.certificate, CERTIFICATE)
        return KeptRow((*row[:at], path.name, *row[at + 1 :]), stamp)


def _shown(wanted: bool | None) -> AbstractContextManager[None]:
    if wanted is None and sys.stderr is not None and sys.stderr.isatty():
        return show_progress()
    return show_progress(patience=0) if wanted else nullcontext()
