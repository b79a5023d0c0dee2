"""The catalogue: every algorithm that a module of this package defines."""

import pkgutil
from functools import cache
from importlib import import_module

from iqc_certify.base.errors import unknown_name
from iqc_certify.methods.algorithm import Algorithm


@cache
def catalogue() -> dict[str, Algorithm]:
    modules = [
        import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    ]
    found = (value for module in modules for value in vars(module).values())
    return {value.name: value for value in found if isinstance(value, Algorithm)}


def canonical(name: str) -> str:
    """`Heavy_Ball` and `heavy ball` are `heavy-ball`."""
    return "-".join(name.lower().replace("_", " ").split())


def lookup(name: str) -> Algorithm:
    if canonical(name) not in catalogue():
        raise unknown_name("algorithm", name, catalogue())
    return catalogue()[canonical(name)]
