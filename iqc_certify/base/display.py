"""Progress on standard error: one live line on a terminal, and a few plain lines in a log."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

from iqc_certify.base.progress import Underway, underway

PATIENCE = 2.0  # seconds, before which nothing is shown
TICK = 0.2  # seconds between two drawings
LONGEST_SILENCE = 60.0  # seconds between the lines of a log, which double up to this
BAR_WIDTH = 20

_DISPLAY: ContextVar["_Display | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress(patience: float | None = None) -> Iterator[None]:
    """Within this block, a search that takes over 2 s (or `patience`) says what it is doing."""
    if sys.stderr is None or _DISPLAY.get() is not None:
        yield
        return
    with underway(Underway()) as root:
        display = _Display(root, PATIENCE if patience is None else patience)
        token = _DISPLAY.set(display)
        try:
            display.start()
            yield
        finally:
            _DISPLAY.reset(token)
            display.stop()


@contextmanager
def paused() -> Iterator[None]:
    """With no line of progress and no thread, for a block that writes a line or that forks."""
    if (display := _DISPLAY.get()) is None:
        yield
        return
    display.stop()
    try:
        yield
    finally:
        display.start()


class _Display:
    def __init__(self, root: Underway, patience: float) -> None:
        self.root, self.patience, self.began = root, patience, time.monotonic()

    def start(self) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def _run(self) -> None:
        if sys.platform != "win32":  # or this thread would take a Ctrl-C that a solve holds back
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        if self._stopped.wait(self.patience - self.seconds):
            return
        with suppress(OSError, ValueError):  # standard error may be full, or closed
            from rich.console import Console

            console = Console(file=sys.stderr, force_jupyter=False)
            if sys.stderr.isatty() and not console.is_dumb_terminal:
                self._draw(console)
            else:
                self._log()

    def _searches(self) -> Iterator[Underway]:
        search: Underway | None = self.root
        while search is not None:
            yield search
            search = search.inner

    def _text(self) -> str:
        searches = list(self._searches())
        counts = ["{}/{}".format(*search.count) for search in searches if search.count]
        asked = takewhile(lambda search: not search.is_trial, searches)
        best = next(filter(None, (search.best() for search in asked)), None)
        # The points of a sweep pass too quickly for their stages to be read.
        last = next(
            (i for i, one in enumerate(searches) if one.count and one.is_trial), len(searches)
        )
        stages = ": ".join(one.stage for one in searches[: last + 1] if one.stage) or "working"
        return ", ".join(filter(None, [f"{self.seconds:.0f} s", *counts, best, stages]))

    def _log(self) -> None:
        while True:
            print(self._text(), file=sys.stderr, flush=True)
            if self._stopped.wait(min(max(self.seconds, TICK), LONGEST_SILENCE)):
                return

    def _draw(self, console: Any) -> None:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        # Standard output is not redirected, so it never passes through this console.
        quiet: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
        with Live(console=console, auto_refresh=False, transient=True, **quiet) as live:
            console.show_cursor()  # or it would stay hidden after Ctrl-Z, or a kill
            while True:
                counts = (search.count for search in self._searches() if search.count)
                done, total = next(counts, (0, None))
                line = Table.grid(padding=(0, 1))
                line.add_column(min_width=BAR_WIDTH)
                text = Text(self._text(), no_wrap=True, overflow="ellipsis")
                line.add_row(ProgressBar(total, done, BAR_WIDTH), text)
                live.update(line, refresh=True)
                if self._stopped.wait(TICK):
                    return
