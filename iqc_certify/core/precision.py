"""The working precision of ball arithmetic.

python-flint keeps one precision for the whole process. So every operation on balls runs inside
`working_precision`, which admits one thread at a time and then restores the caller's setting.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

_LOCK = threading.RLock()
if sys.platform != "win32":  # a fork waits its turn, or the child would inherit a held lock
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    with _LOCK, ctx.workprec(bits):
        yield
