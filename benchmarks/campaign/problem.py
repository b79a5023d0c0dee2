"""A problem as plain data, and what an interface answers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

Number = float | str  # text is an expression, such as "1.5/L"


@dataclass(frozen=True)
class Method:
    """One method, in each of the ways that a user could give it."""

    text: str = ""  # the update equations; empty if only Python can say what it does
    tables: tuple[str, ...] = ()
    make_function: Callable[[], Callable[..., Any]] | None = None  # a copy that has not yet run
    matrices: dict[str, Any] = field(default_factory=dict)
    catalogue: str = ""
    forms: tuple[str, ...] = ("text",)  # those to give to the package; a file holds the first
    reading: dict[str, str] = field(default_factory=dict)  # of its text: time and equilibrium


@dataclass(frozen=True)
class Class:
    """A class by its name in problem files, and the slopes that its members may have."""

    name: str
    constants: dict[str, Any]
    low: float
    high: float
    rotates: bool = False


@dataclass(frozen=True)
class Problem:
    kind: str
    method: Method
    values: dict[str, Number] = field(default_factory=dict)
    classes: dict[str, Class] = field(default_factory=dict)  # by oracle
    schedule: dict[str, list[Number]] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)  # sigma2, beta2 or delta
    model: dict[str, Any] = field(default_factory=dict)  # in place of the classes and the noise
    options: dict[str, Any] = field(default_factory=dict)
    form: str = "text"  # how the API is given the method
    false_status: str = ""  # one that is known to be wrong, by the problem's construction
    is_rounded: bool = False  # its floats stand for other numbers, which a file cannot say
    may_be_refused: bool = False

    @property
    def has_floor(self) -> bool:
        has_offsets = any("offsets" in kind.constants for kind in self.classes.values())
        is_sampled = bool(self.model) or self.method.catalogue == "sgd"
        return has_offsets or is_sampled or "sigma2" in self.noise

    @property
    def measures_output(self) -> bool:
        """Whether only the point of the first call is bounded, and not every state."""
        return self.options.get("measure", "output" if self.has_floor else "distance") == "output"

    def by_default(self) -> "Problem":
        """With the LMI and the solver left to the package."""
        chosen = ("lmi", "history", "solver")
        return replace(self, options={k: v for k, v in self.options.items() if k not in chosen})

    def __str__(self) -> str:
        function = self.method.make_function
        parts = {
            "form": self.form,
            "method": self.method.matrices or self.method.text or function().__name__,
            "values": self.values,
            "schedule": self.schedule,
            "classes": {oracle: (c.name, c.constants) for oracle, c in self.classes.items()},
            "noise": self.noise,
            "model": self.model,
            "options": self.options,
        }
        return ", ".join(f"{name} = {part!r}" for name, part in parts.items() if part)


@dataclass(frozen=True)
class Answer:
    status: str  # the package's, or "refused"
    rho: float | None = None
    rho_lower: float | None = None
    floor: float | None = None
    average: float | None = None
    message: str = ""
    tuned: dict[str, float] = field(default_factory=dict)
    with_orbit: dict[str, Any] | None = None  # the certificate, if its witness is an orbit
