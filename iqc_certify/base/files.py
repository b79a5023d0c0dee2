"""Reading and writing whole files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from iqc_certify.base.errors import InputError, excerpt

PathLike = str | os.PathLike[str]
MAX_FILE_BYTES = 64 * 2**20


def path_of(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{excerpt(path)} is not a path")
    return Path(path)


def _require_path(path: object) -> None:
    """`open` would take a number for a file descriptor, and close it."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
    if not name or "\0" in str(name) or "\n" in str(name):
        raise InputError(f"{excerpt(path)} is not the name of a file")


@contextmanager
def opened_text(path: PathLike) -> Iterator[TextIO]:
    """A UTF-8 file, with or without a byte-order mark, open for reading."""
    _require_path(path)
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_text(path: PathLike, limit: int = MAX_FILE_BYTES) -> str:
    with opened_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MB")
    return text


def write_whole(path: PathLike, content: str | bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one, or none, in place."""
    _require_path(path)
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    draft = target.parent / f".{os.urandom(8).hex()}.tmp"
    try:
        try:
            with open(draft, "xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def require_own_files(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that would overwrite an input, or another output."""

    def identity(path: str) -> object:
        exists = os.path.exists(path)
        return (os.stat(path).st_dev, os.stat(path).st_ino) if exists else os.path.realpath(path)

    taken = {identity(path) for path in inputs if path and os.path.exists(path)}
    for path in filter(None, outputs):
        if identity(path) in taken:
            raise InputError(
                f"writing {path} would overwrite an input or another output: give each output a "
                "file of its own"
            )
        taken.add(identity(path))
