"""A question about N steps as plain data, and what an interface answers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from campaign.problem import Method, Problem

# A user's own start or measure, and the weights that it gives the named ones, by powers of L.
LYAPUNOV = "f(x) - f_star + L*|x - x_star|^2"
BLEND = "|grad(x)|^2/(2*L) - f_star + L*|x_star - x|^2/4 + f(x)"
WEIGHTS = {
    LYAPUNOV: {"value": "1", "distance": "L"},
    BLEND: {"value": "1", "distance": "L/4", "gradient": "1/(2*L)"},
}


@dataclass(frozen=True)
class Stepping(Method):
    """A method, with what its author knows and its equations do not say."""

    outputs: tuple[str, ...] = ("x",)  # those worth measuring; the usual one first
    velocities: tuple[str, ...] = ()  # the states that start and rest at zero
    is_governed: bool = False  # whether its state rests at x* + alpha f'(x*), and not at x*

    @property
    def states_starts(self) -> bool:
        """Whether the text gives a vector its start."""
        return any(f"{name}[{time}]" in self.text for name in "xyv" for time in (0, -1))


@dataclass(frozen=True)
class Question(Problem):
    """Its `options` are those of `bound`, and name the steps, radius, start and measure."""

    curvature: float = 1.0  # a typical one, where the classes state none
    has_bound: bool = False  # whether it surely has one, by its construction

    @property
    def steps(self) -> int:
        return self.options["steps"]

    @property
    def start(self) -> str:
        return self.options.get("start", "distance")

    @property
    def measure(self) -> str:
        return self.options["measure"]

    @property
    def size(self) -> float:
        """The bound on the start's quantity."""
        radius = self.options["radius"]
        return radius**2 if self.start in ("distance", "state") else radius

    @property
    def length(self) -> float:
        """A typical distance from the solution."""
        is_squared_length = self.start in ("distance", "state")
        return (self.size if is_squared_length else self.size / self.curvature) ** 0.5

    @property
    def measures_operator(self) -> bool:
        """Whether the residual is the operator's value, and not the next move."""
        return list(self.classes) == ["f"] and "forward" in self.method.text

    @property
    def unit(self) -> float:
        """A typical size of the measure."""
        powers = {"distance": 0, "gradient": 2, "residual": 2 * self.measures_operator}
        return self.length**2 * self.curvature ** powers.get(self.measure, 1)


@dataclass(frozen=True)
class Example:
    """Explicit members, with the keys of a certificate, and the free vectors by their labels."""

    oracles: dict[str, dict[str, float]]
    inputs: list[tuple[str, float]]


class Point(NamedTuple):
    oracle: str
    role: str  # as in a certificate
    y: Any
    u: Any
    f: float


class Tabled(NamedTuple):
    """A table that grows, at one value of its parameter. The solution's points come first."""

    points: list[Point]
    inputs: dict[str, Any]  # by their labels


@dataclass(frozen=True)
class Bracket:
    status: str  # the package's, or "refused" or "crashed"
    bound: float | None = None
    bound_lower: float | None = None
    width: float | None = None
    example: Example | None = None
    message: str = ""
    tables: tuple[Tabled, ...] = ()

    @classmethod
    def of(cls, row: dict[str, Any], example: Example | None = None) -> "Bracket":
        return cls(row["status"], row["bound"], row["bound_lower"], row["width"], example)
