"""What the searches under way are doing, and the best that each has so far.

Ctrl-C stays an ordinary KeyboardInterrupt, so no search ever mistakes it for a failed solve and
concludes something from that. Each search that it passes through leaves on it a way to make a
result from what was already checked. That work is done only if `best_so_far` is called.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

INTERRUPTED = "the search was interrupted, and this is the best that it had found"
_HINT = "iqc_certify.best_so_far() gives the best result that the search had found."


@dataclass
class Underway:
    """One search. Another thread may read it, to show progress."""

    stage: str = ""
    best: Callable[[], str | None] = lambda: None  # in a few words, and not rounded outward
    take: Callable[[Any], None] = lambda _: None  # what is offered to it
    count: tuple[int, int] | None = None  # how many of its parts are done, out of how many
    is_trial: bool = False  # if so, the bounds of the searches within it are not the answer
    inner: "Underway | None" = field(default=None, repr=False)


CURRENT: ContextVar[Underway | None] = ContextVar("search", default=None)
_latest: list[Callable[[], Any]] = []  # not context-local: a notebook's cells share no context


def doing(stage: str) -> None:
    """Name the stage that the innermost search has reached."""
    if (search := CURRENT.get()) is not None and not search.is_trial:
        search.stage = stage


def offer(found: Any) -> None:
    """Hand the innermost search a checked bound; or a function that may make one, if need be."""
    if (search := CURRENT.get()) is not None:
        search.take(found)


@contextmanager
def underway(search: Underway) -> Iterator[Underway]:
    outer, token = CURRENT.get(), CURRENT.set(search)
    if outer is not None:
        outer.inner = search
    try:
        yield search
    finally:
        CURRENT.reset(token)
        if outer is not None:
            outer.inner = None


def trying(stage: str) -> AbstractContextManager[Underway]:
    """For searches on other problems than the one that was asked, such as at other steps."""
    return underway(Underway(stage, is_trial=True))


@contextmanager
def searching(
    result: Callable[[KeyboardInterrupt], Any] = lambda _: None, search: Underway | None = None
) -> Iterator[Underway]:
    """If the block is interrupted, `result` is to make its best result, marked as interrupted.

    It is given the interruption as the searches within left it, to ask for their `best_so_far`.
    """
    try:
        with underway(search or Underway()) as current:
            yield current
    except KeyboardInterrupt as interruption:
        within = KeyboardInterrupt()
        vars(within).update(vars(interruption))
        if "salvage" not in vars(interruption):
            interruption.add_note(_HINT)
        vars(interruption)["salvage"] = salvage = lambda: result(within)
        _latest[:] = [salvage]
        raise


def best_so_far(interruption: KeyboardInterrupt | None = None) -> Any:
    """The best result of a search that Ctrl-C stopped; by default, of the latest such search.

    It is of the kind that the search returns, its `interrupted` is true, and every bound in it has
    passed the exact check. That check may take a moment. None if the search had nothing yet.
    """
    if interruption is None:
        salvage = _latest[0] if _latest else None
    else:
        salvage = vars(interruption).get("salvage")
    return None if salvage is None else salvage()
