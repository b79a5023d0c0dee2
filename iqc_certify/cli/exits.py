"""Exit statuses. 0 and 1 are verdicts: proved, and not."""

import sys
from contextlib import suppress

BAD_INPUT = 2
UNFINISHED = 3
INTERRUPTED = 130  # this and the next are what a shell reports for SIGINT and SIGPIPE
READER_LEFT = 141


def stop(status: int, message: str) -> int:
    """Say why the command ends. The status stands even if that cannot be said."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(message, file=sys.stderr)
    return status
