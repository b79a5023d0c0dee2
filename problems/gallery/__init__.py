"""Worst cases after N steps, each beside its theory. Run `python -m problems.gallery`.

An example is a public function of a topic's module. It returns what `iqc.bound` found, and the
theory if there is one. Unless it says otherwise, it starts from |x0 - x*| <= 1.
"""

from collections.abc import Callable
from importlib import import_module

from problems.gallery.theory import Answer

TOPICS = (
    "gradient_steps",
    "momentum",
    "adaptive",
    "inexact",
    "nonsmooth",
    "proximal",
    "splitting",
    "sets",
    "bregman",
    "fixed_points",
    "monotone",
    "nonconvex",
    "online",
    "stochastic",
    "potentials",
)


def examples(*topics: str) -> dict[str, Callable[..., Answer]]:
    """Those of these topics, or of all, by name."""
    modules = [import_module(f"{__name__}.{topic}") for topic in topics or TOPICS]
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    }
