"""A joblib backend whose workers are forked, and so start with everything imported.

With loky each worker imports the package afresh, which more than doubles a sweep of 60 points.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib import import_module
from typing import Any

from joblib import ParallelBackendBase
from joblib.externals.loky import ProcessPoolExecutor


class ForkBackend(ParallelBackendBase):
    """joblib's own forking backend cannot hand back results as they finish."""

    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def configure(self, n_jobs: int = 1, parallel: Any = None, **_: Any) -> int:
        import_module("clarabel")  # once, and not in every worker of every sweep
        self.parallel = parallel
        self._executor = ProcessPoolExecutor(
            n_jobs, context=multiprocessing.get_context("fork"), initializer=_follow_parent
        )
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = self._executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    def terminate(self) -> None:
        self._executor.shutdown()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self._executor.shutdown(kill_workers=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it, even if it is killed."""
    gc.freeze()  # a collection would copy every page that is shared with the parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = sys.__stderr__  # joblib needs a real file here, and the parent's may be redirected
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
