"""Matrices in .csv, .npy and .mat files."""

import csv
import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, located
from iqc_certify.base.files import read_text
from iqc_certify.core.exact import parse_number
from iqc_certify.core.inputs import MAX_ENTRIES
from iqc_certify.methods import mat_reader

MAX_BYTES = 8 * 2**20
_FILE = re.compile(r"(.+\.(csv|npy|mat))(?::(\w+))?", re.IGNORECASE)
# A cell that is meant as an entry, readable or not. A line that has one is no heading.
_ENTRY = re.compile(
    r"""\W*\d.*                     # 0.5, 50%, $3, (2)
      | [-+\u2212=]\w.*             # -alpha, =A1
      | \w+(\(|\s*[*/^+-]\s*)\d.*   # sqrt(2), pi/4
      | nan|inf(inity)?|n/?a|null|none|true|false|\?|\#\S+[!?]|\#n/a""",
    re.IGNORECASE | re.VERBOSE,
)


def names_a_file(value: Any) -> bool:
    """`A.csv`, `A.npy`, `system.mat`, or `system.mat:A` for one of its variables."""
    if isinstance(value, os.PathLike):
        return True
    return isinstance(value, str) and len(value) < 4096 and bool(_FILE.fullmatch(value.strip()))


def files_in(values: Sequence[Any]) -> tuple[str, ...]:
    """The files named among these matrices and lists of matrices."""
    items = [item for v in values for item in (v if isinstance(v, list | tuple) else [v])]
    matches = (_FILE.fullmatch(os.fspath(item).strip()) for item in items if names_a_file(item))
    return tuple(os.path.abspath(match[1]) for match in matches if match)


def loaded(value: Any, name: str) -> Any:
    """The entries of the file that `value` names; any other value as it is."""
    if not names_a_file(value):
        return value
    match = _FILE.fullmatch(os.fspath(value).strip())
    if match is None or (match[3] and match[2].lower() != "mat"):
        raise InputError(f"{name} must be in a .csv, .npy or .mat file, not {os.fspath(value)}")
    path, suffix = match[1], match[2].lower()
    if not os.path.isfile(path):
        raise InputError(f"cannot read {name} from {path}: there is no such file")
    if os.path.getsize(path) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MB")
    if suffix == "mat":
        return _mat_entries(path, match[3] or "", name)
    return _csv_rows(path) if suffix == "csv" else _npy_entries(path)


def _require_small(path: str, entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise InputError(f"{path} has more than {MAX_ENTRIES} entries")


def _npy_entries(path: str) -> Any:
    from numpy.lib.format import open_memmap  # it reads the header only, and refuses pickles

    try:
        array = open_memmap(path, mode="r")
    except Exception as error:  # it raises many kinds of error on a damaged file
        raise InputError(f"cannot read {path} as a .npy file of numbers: {error}") from None
    _require_small(path, math.prod(max(size, 1) for size in array.shape))
    if array.dtype.kind not in "iuf" or array.ndim > 3:
        raise InputError(f"{path} must hold a matrix of real numbers")
    return mat_reader.decimals(array)


def _mat_entries(path: str, variable: str, name: str) -> Any:
    command = [sys.executable, "-P", mat_reader.__file__, path, variable, name, str(MAX_ENTRIES)]
    try:
        found = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=60))
    except subprocess.SubprocessError:
        found = "it is damaged"
    if isinstance(found, str):
        raise InputError(f"cannot read {name} from {path}: {found}")
    return found


def _csv_rows(path: str) -> list[list[fmpq]]:
    """Numbers parted by commas, semicolons, tabs or blanks, below any lines of headings."""
    text = read_text(path, MAX_BYTES)
    lines = [(i, line) for i, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    _require_small(path, len(lines))
    lines = [(i, line) for i, line in lines if not line.lstrip().startswith(("# ", "% "))]
    numeric = "".join(line for _, line in lines if re.match(r'[\s",;|]*[-+.\d]', line))
    delimiter = next((mark for mark in ";\t|," if mark in numeric), " ")
    rows: list[list[fmpq]] = []
    for index, line in lines:
        line = " ".join(line.split()) if delimiter == " " else line
        _require_small(path, (len(rows) + 1) * line.count(delimiter))
        try:
            (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        except csv.Error as error:
            raise InputError(f"{path}, line {index}: {error}") from None
        cells = [cell.strip().replace("\u2212", "-") for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if not rows and not any(map(_ENTRY.fullmatch, cells)):
            continue
        with located(f"{path}, line {index}"):
            rows.append([_cell(cell) for cell in cells])
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"{path}, line {index}: it has {len(rows[-1])} entries, and the first row of "
                f"numbers has {len(rows[0])}"
            )
    if not rows:
        raise InputError(f"{path} holds no numbers")
    return rows


def _cell(text: str) -> fmpq:
    if not text:
        raise InputError("an entry is empty. Save the numbers alone, without labels for the rows")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{text} could have a decimal comma or a thousands mark: use a point")
    return parse_number(text.replace(",", ".") if re.fullmatch(r"[^.,]*,[^.,]*", text) else text)
