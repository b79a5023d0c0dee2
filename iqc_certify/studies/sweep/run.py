"""Certify algorithms at many points."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import (
    ANYTHING,
    CERTIFICATE,
    PathLike,
    check_output,
    is_read_only,
    path_of,
    write_whole,
)
from iqc_certify.core.noise import GradientNoise, RelativeError
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.catalogue import canonical
from iqc_certify.spec.classes import Assumed, table_of
from iqc_certify.spec.problem_file import load_target
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.arguments import noise_constants
from iqc_certify.studies.sweep.file import SweepFile
from iqc_certify.studies.sweep.migration import TOL_FACTOR, migrated
from iqc_certify.studies.sweep.plan import Plan, make_plan
from iqc_certify.studies.sweep.points import UNKNOWN, Entry, Finished, Row
from iqc_certify.studies.sweep.result import Sweep
from iqc_certify.studies.sweep.schedule import Schedule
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
            "FROM:TO:COUNT:log".
        pair: names, such as ("m", "L"), whose values go together instead of forming a grid.
        out: a .csv or .json file, written as points finish. The same sweep continues from it.
        overwrite: start afresh, whatever `out` holds.
        certificates: a folder in which to save the certificate of every point.
        jobs: the number of processes; by default, one for each core.
        cluster: a Dask client or cluster, or the address of a scheduler.
        progress: whether to show a progress bar; by default, only on a terminal.
        noise: as in `certify`.
    """
    plan = plan_sweep(targets, inputs, pair, noise)
    return run_sweep(plan, out, overwrite, certificates, jobs, cluster, progress)


def plan_sweep(
    targets: Sequence[Any], inputs: Mapping[str, Any], pair: Any, noise: Any = None
) -> Plan:
    classes = [target for target in targets if isinstance(target, Assumed)]
    named: list[tuple[Any, Any]] = []
    for target in (target for target in targets if not isinstance(target, Assumed)):
        if isinstance(target, Mapping):
            named += target.items()
        else:
            named += [(None, t) for t in (target if isinstance(target, list | tuple) else [target])]
    if not named:
        raise InputError("give an algorithm or a problem file, as in: sweep nesterov --m 1 --L 2,5")
    specs, seen = [], Counter[str]()
    for given, target in named:
        label, spec = _labelled(target)
        label = " ".join(str(label if given is None else given).split()) or label
        seen[label] += 1
        spec = _assuming(spec, classes)
        if noise is not None:
            spec = _under_noise(spec, noise)
        specs.append((label if seen[label] == 1 else f"{label} #{seen[label]}", spec))
    return make_plan(specs, {k: v for k, v in inputs.items() if v is not None}, _groups(pair))


def _labelled(target: Any) -> tuple[str, Spec]:
    if isinstance(target, Algorithm):
        return repr(target) if target.given else target.name, Spec(target)
    if isinstance(target, Spec):
        return target.algorithm.name, target
    if isinstance(target, Assumed):
        raise InputError(
            "give one class for each oracle, outside any list or dictionary; to vary a class, "
            "give its constants, as in m=1, L=[10, 100]"
        )
    if (
        isinstance(target, str)
        and target.replace(".", "", 1).isdigit()
        and not Path(target).exists()
    ):
        raise InputError(f"{target} is no algorithm: put commas in a list, as in --L 10,100")
    if not isinstance(target, str | os.PathLike):
        raise InputError(
            f"{excerpt(target)} is not a catalogue name, a problem file or an algorithm; update "
            "equations need the decorator @algorithm"
        )
    spec = load_target(target)
    is_file = canonical(os.fspath(target)) != spec.algorithm.name
    return Path(target).stem if is_file else spec.algorithm.name, spec


def _assuming(spec: Spec, classes: Sequence[Assumed]) -> Spec:
    """The classes as a problem file would state them, so that their constants can be varied."""
    oracles, tables = spec.algorithm.source.oracles, dict(spec.assumptions)
    if len(classes) > len(oracles):
        name = spec.algorithm.name
        raise InputError(f"{name} takes {len(oracles)} assumptions, not {len(classes)}")
    for oracle, kind in zip(oracles, classes, strict=False):
        # A parameter of the method that is named like a constant must not replace it.
        is_shadowed = not spec.algorithm.given.keys().isdisjoint(kind.constants())
        tables[oracle] = {"class": [kind]} if is_shadowed else table_of(kind)
    return replace(spec, assumptions=tables)


def _under_noise(spec: Spec, noise: Any) -> Spec:
    """The noise as values, so that they can be varied; as it is, if their names are taken."""
    constants = noise_constants(noise)
    noisy = spec.with_values(constants)
    if constants.keys() <= set(noisy.noise_names(noisy.names())):
        return noisy
    return replace(spec, noise=noise)


def _groups(pair: Any) -> list[list[str]]:
    """`"m,L"` and `("m", "L")` are one group; `["m,L", ("alpha", "beta")]` are two."""
    if pair and not isinstance(pair, Iterable):
        raise InputError(f"pair takes names, such as 'm,L', not {excerpt(pair)}")
    entries = [pair] if isinstance(pair, str) else list(pair or ())
    if len(entries) > 1 and all(isinstance(entry, str) and "," not in entry for entry in entries):
        entries = [entries]
    groups = [entry.split(",") if isinstance(entry, str) else entry for entry in entries]
    if any(len(group) < 2 for group in groups):
        raise InputError(f"pairing needs two names or more, such as m,L, not {excerpt(pair)}")
    return [[str(name).strip() for name in group] for group in groups]


def run_sweep(
    plan: Plan,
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
    if file is not None and (old := {n for n, entry in entries.items() if not entry.question}):
        again = Schedule(plan, [n not in old for n in range(plan.size)], False, TOL_FACTOR)
        with _certifying(again, jobs, cluster, progress) as batches:
            for number, fresh, *_ in chain.from_iterable(batches):
                entries[number] = migrated(file, number, entries[number].row, fresh)
    if folder is not None:
        done = [n in entries and not folder.lacks(entries[n].row) for n in range(plan.size)]
    else:
        done = [n in entries for n in range(plan.size)]
    schedule = Schedule(plan, done, with_certificates=folder is not None)
    if folder is not None and schedule.remaining:
        check_output(folder.path_of(0, UNKNOWN), CERTIFICATE)
    lowers: dict[int, fmpq] = {}
    with ExitStack() as stack:
        batches = stack.enter_context(_certifying(schedule, jobs, cluster, progress))
        if file is not None and schedule.remaining:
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
    schedule: Schedule, jobs: int | None, cluster: Any, progress: bool | None
) -> Iterator[Batches]:
    """Start the workers. The points that remain are certified as the batches are asked for."""

    def batches() -> Batches:
        while schedule.remaining:
            with closing(workers.run(schedule.tasks(workers.size))) as one_round:
                for finished in one_round:
                    schedule.record(finished)
                    advance(len(finished))
                    yield finished

    total = schedule.plan.size
    with (
        start_workers(schedule.remaining, jobs, cluster) as workers,
        _progress(progress, total, total - schedule.remaining) as advance,
        closing(batches()) as results,
    ):
        yield results


class _Certificates:
    """A folder that sweeps can share: a file's name says its sweep, its point and its question."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None

    def path_of(self, number: int, question: str) -> Path:
        digits = len(str(self.plan.size))
        return self.folder / f"{self.plan.fingerprint}-{number:0{digits}}-{question}.json"

    def lacks(self, row: Row) -> bool:
        cells = dict(zip(self.plan.columns, row, strict=True))
        has_bound = cells["rho"] is not None or cells["rho_lower"] is not None
        return has_bound and not (self.folder / (cells["certificate"] or "")).is_file()

    def keep(self, point: Finished) -> Entry:
        """Save the point's certificate. Returns its row, with the file's name filled in."""
        if point.certificate is None:
            return point.entry
        row, question = point.entry
        path, at = self.path_of(point.number, question), self.plan.columns.index("certificate")
        write_whole(path, point.certificate, CERTIFICATE)
        return Entry((*row[:at], path.name, *row[at + 1 :]), question)


@contextmanager
def _progress(wanted: bool | None, total: int, done: int) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Without refreshing by itself it needs no thread, which would make forking unsafe.
    with Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=wanted is None,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("certifying", total=total, completed=done)
        yield lambda count: bar.update(task, advance=count, refresh=True)
