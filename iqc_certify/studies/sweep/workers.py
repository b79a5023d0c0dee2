"""Where tasks run: in this process, in joblib's workers, or on a Dask cluster."""

import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from itertools import islice
from typing import Any, NamedTuple

from iqc_certify.base.display import paused
from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.studies.sweep.points import Finished, Task, failed, run_task

Batches = Generator[list[Finished], None, None]
CONNECT_SECONDS = 10
MAX_JOBS = 1024
QUEUED_PER_WORKER, QUEUED_BEYOND = 4, 16  # a cluster that is growing needs a queue to grow into
UNSENDABLE = (
    "the algorithm cannot be sent to other processes, as it refers to something that cannot be "
    "pickled: use jobs=1"
)


class WorkersLost(RuntimeError):
    """Workers do not start, or the cluster went away. The rows that were finished are kept."""


class Workers(NamedTuple):
    size: int
    run: Callable[[Iterable[Task]], Batches]  # in the order of finishing


def check_jobs(jobs: Any, cluster: Any) -> None:
    if jobs is not None and cluster is not None:
        raise InputError("give either jobs or a cluster, which has its own workers")
    if jobs is not None and not (hasattr(jobs, "__index__") and 0 < abs(jobs) <= MAX_JOBS):
        raise InputError(f"jobs must be 1 to {MAX_JOBS}, or -1 for all cores, not {excerpt(jobs)}")


def start_workers(
    points: int, jobs: int | None, cluster: Any
) -> "AbstractContextManager[Workers | _Pool]":
    if cluster is not None and points:
        return _dask(cluster)
    if jobs != 1 and points > 1:
        return _Pool(-1 if jobs is None else int(jobs), points)
    return nullcontext(Workers(1, lambda tasks: (run_task(task) for task in tasks)))


class _Pool(ExitStack):
    """joblib's workers, started afresh whenever one of them dies."""

    def __init__(self, jobs: int, points: int) -> None:
        from joblib import effective_n_jobs

        super().__init__()
        self.size = min(effective_n_jobs(jobs), points)
        self._parallel: Any = None

    def run(self, tasks: Iterable[Task]) -> Batches:
        """After a death, the tasks that were not yet handed out are left for another round."""
        unanswered: dict[int, Task] = {}

        def noted(task: Task) -> Task:
            unanswered[task.points[0].number] = task
            return task

        try:
            with closing(self._results(map(noted, tasks))) as results:
                for finished in results:
                    del unanswered[finished[0].number]
                    yield finished
        except BrokenExecutor:
            for task in list(unanswered.values()):
                yield from self._alone(task)

    def _alone(self, task: Task) -> Batches:
        """Run a task with no other beside it, and halve it down to the points that kill it."""
        if (finished := self._survived(task)) is not None:
            yield finished
        elif half := len(task.points) // 2:
            yield from self._alone(task._replace(points=task.points[:half]))
            yield from self._alone(task._replace(points=task.points[half:], trail=[]))
        elif self._survived(task._replace(points=[])) is None:
            raise WorkersLost("worker processes die before their first point: use one job")
        else:
            reason = "it killed its worker process, perhaps for lack of memory"
            yield [failed(task, task.points[0], reason)]

    def _survived(self, task: Task) -> list[Finished] | None:
        try:
            (finished,) = self._results([task])
        except BrokenExecutor:
            return None
        return finished

    def _new_parallel(self) -> Any:
        from joblib import Parallel

        from iqc_certify.studies.sweep.fork import ForkBackend

        # Forking is safe only on Linux, and only while no other thread can hold a lock.
        forks = sys.platform == "linux" and threading.active_count() == 1 and self.size > 1
        backend = ForkBackend() if forks else "loky"
        return Parallel(self.size, backend, return_as="generator_unordered", batch_size=1)

    def _results(self, tasks: Iterable[Task]) -> Batches:
        from joblib import delayed

        try:
            with paused():  # the workers start with their first tasks
                if self._parallel is None:
                    self._parallel = self.enter_context(self._new_parallel())
                results = self._parallel(map(delayed(run_task), tasks))
            try:
                for finished in results:  # noqa: UP028 (`yield from` would close it loudly)
                    yield finished
            finally:
                with warnings.catch_warnings(action="ignore"):  # joblib reports cancelled tasks
                    results.close()
        except pickle.PicklingError:
            raise InputError(UNSENDABLE) from None
        except BrokenExecutor:
            self._parallel = None
            self.close()
            raise


@contextmanager
def _dask(cluster: Any) -> Iterator[Workers]:
    """Dask is used directly: joblib's backend for it waits for ever if a worker is killed."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError('a cluster needs Dask: pip install "dask[distributed]"') from None

    with ExitStack() as stack:
        client = cluster
        try:
            if not isinstance(cluster, Client):
                client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.callback(client.close)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach the Dask scheduler {cluster}: {error}") from None

        def capacity() -> int:
            return max(1, len(client.nthreads()))

        def run(tasks: Iterable[Task]) -> Batches:
            waiting, running = iter(tasks), as_completed(loop=client.loop)
            try:
                while True:
                    room = QUEUED_PER_WORKER * capacity() + QUEUED_BEYOND - running.count()
                    for task in islice(waiting, max(0, room)):
                        running.add(client.submit(_run_packed, _packed(task), pure=False))
                    if running.is_empty():
                        return
                    yield next(running).result()
            except ModuleNotFoundError as error:
                raise InputError(f"the cluster's workers lack the module {error.name}") from None
            except (KilledWorker, CancelledError, OSError) as error:
                raise WorkersLost(f"the cluster failed: {error}") from None

        yield Workers(capacity(), run)


def _packed(task: Task) -> bytes:
    """As bytes, so that Dask neither looks inside the task nor unpickles it on the scheduler."""
    import cloudpickle

    try:
        return cloudpickle.dumps(task)
    except (pickle.PicklingError, TypeError):
        raise InputError(UNSENDABLE) from None


def _run_packed(task: bytes) -> list[Finished]:
    return run_task(pickle.loads(task))
