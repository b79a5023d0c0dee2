"""Convergence rates of optimization algorithms, proved in exact arithmetic.

`__init__.pyi` lists the public names. They are imported when first used, so that `verify` loads no
solver and start-up stays short. Each algorithm of the catalogue is here too, as in `heavy_ball`.
"""

from importlib import import_module
from typing import Any

import lazy_loader

_public, _, _NAMES = lazy_loader.attach_stub(__name__, __file__)


def _algorithms() -> dict[str, Any]:
    catalogue = import_module(f"{__name__}.methods.catalogue").catalogue()
    return {name.replace("-", "_"): entry for name, entry in catalogue.items()}


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_algorithms()])


def __getattr__(name: str) -> Any:
    if name == "__all__":
        value = __dir__()
    elif name == "__version__":
        value = import_module("importlib.metadata").version("iqc-certify")
    elif name in _NAMES or name.startswith("_"):
        value = _public(name)
    elif name in _algorithms():
        value = _algorithms()[name]
    else:
        close = import_module("difflib").get_close_matches(name, __dir__(), n=3)
        hint = f"; the nearest names are {', '.join(close)}" if close else ""
        raise AttributeError(f"{__name__} has no {name}{hint}")
    globals()[name] = value
    return value
