"""Prints one variable of a MATLAB file as JSON: `python mat_reader.py PATH VARIABLE NAME LIMIT`.

It runs in a process of its own, because SciPy's reader can crash on a damaged file.
"""

import json
import math
import sys
from typing import Any

TYPED_SINGLE_DIGITS = 5


def decimals(array: Any) -> Any:
    """The entries as text. A float32 that nobody typed is in full, which shows what it is."""
    import numpy as np

    if array.dtype != np.float32:
        return array.astype(str).tolist()
    short = np.char.mod(f"%.{TYPED_SINGLE_DIGITS}g", array)
    full = array.astype(float).astype(str)
    return np.where(short.astype(np.float32) == array, short, full).tolist()


def entries(path: str, variable: str, name: str, limit: int) -> Any:
    """Of the variable asked for; else of the only one; else of the one called `name`."""
    from scipy.io import loadmat, whosmat

    listed = {key: (shape, kind) for key, shape, kind in whosmat(path)}
    variable = variable or (next(iter(listed)) if len(listed) == 1 else name)
    if variable not in listed:
        raise ValueError(
            f"it has no variable {variable}, only {', '.join(list(listed)[:20]) or 'none'}. Choose "
            "one by writing its name after the file's, as in system.mat:A"
        )
    shape, kind = listed[variable]
    if math.prod(shape) > limit:
        raise ValueError(f"{variable} has more than {limit} entries")
    if kind in ("cell", "struct", "object", "char", "function"):
        raise ValueError(f"{variable} is a {kind}, not a matrix")
    array = loadmat(path, variable_names=[variable])[variable]
    array = array.toarray() if kind == "sparse" else array
    if array.dtype.kind not in "iuf" or array.ndim > 3:
        raise ValueError(f"{variable} is not a matrix of real numbers")
    stacked = array.transpose(2, 0, 1) if array.ndim == 3 else array  # MATLAB stacks along the last
    return decimals(stacked)


if __name__ == "__main__":
    try:
        print(json.dumps(entries(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))))
    except NotImplementedError:
        print(json.dumps("it is in MATLAB's format 7.3: save it with -v7"))
    except Exception as error:  # the reader raises many kinds of error on a damaged file
        print(json.dumps(str(error)))
