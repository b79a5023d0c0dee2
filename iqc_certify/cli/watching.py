"""Progress while a command runs, and its best result if Ctrl-C stops it."""

import io
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

from iqc_certify.base.display import paused, show_progress
from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import Underway, best_so_far, doing, underway

T = TypeVar("T")
SALVAGING = "checking the best result so far (Ctrl-C again stops at once)"

_INTERRUPTED: ContextVar[bool] = ContextVar("interrupted", default=False)


def watched(command: Callable[..., int]) -> Callable[..., int]:
    """The command, with what it prints held back until the line of progress is gone.

    If it went on after Ctrl-C to show its best result, it still ends as interrupted.
    """

    @wraps(command)
    def run(*arguments: Any, **flags: Any) -> int:
        printed, token = io.StringIO(), _INTERRUPTED.set(False)
        try:
            with show_progress(), redirect_stdout(printed):
                status = command(*arguments, **flags)
        except InputError as error:  # such as that there is nothing to save yet
            if not _INTERRUPTED.get():
                raise
            remark(str(error))
        finally:
            was_interrupted = _INTERRUPTED.get()
            _INTERRUPTED.reset(token)
            print(printed.getvalue(), end="", flush=True)
        if was_interrupted:
            raise KeyboardInterrupt
        return status

    return run


def remark(text: str) -> None:
    """A line on standard error."""
    with paused():
        print(text, file=sys.stderr)


def was_interrupted() -> bool:
    return _INTERRUPTED.get()


def or_best_so_far(search: Callable[[], T]) -> T:
    """What the search returns; or after a first Ctrl-C, the best that it has, if it has any."""
    return each_or_best_so_far([search])[0]


def each_or_best_so_far(searches: Sequence[Callable[[], T]]) -> list[T]:
    """The result of each search in turn, up to the one that Ctrl-C stops."""
    results: list[T] = []
    try:
        with underway(Underway()) as progress:
            for search in searches:
                progress.count = (len(results), len(searches)) if len(searches) > 1 else None
                results.append(search())
    except KeyboardInterrupt as interruption:
        if _INTERRUPTED.get():
            raise
        _INTERRUPTED.set(True)
        doing(SALVAGING)
        if (best := best_so_far(interruption)) is not None:
            results.append(best)
        if not results:
            raise
        if len(results) < len(searches):
            remark(f"only {len(results)} of the {len(searches)} cases were reached")
    return results
