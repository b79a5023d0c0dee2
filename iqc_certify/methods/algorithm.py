"""An algorithm: its equations or matrices, its parameters, and what is known about it."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, overload

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.exact import rational
from iqc_certify.methods.nudges import is_float32
from iqc_certify.methods.readings import WORDS, read_as
from iqc_certify.methods.source import GivenMatrices, Source
from iqc_certify.methods.text_equations import TextEquations
from iqc_certify.methods.tracing import Equations
from iqc_certify.methods.transfer_functions import matrices_of
from iqc_certify.methods.verbs import SAMPLING, matrix_names, optional_names


@dataclass(frozen=True)
class Traits:
    """What the catalogue knows of an algorithm besides its equations."""

    # Expressions for parameters that are not given. They may define further, auxiliary names.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # The class of each oracle when none is given: its name, or a table with "class" and constants.
    # A tuple lists further classes for which the closed form holds.
    assumes: Mapping[str, Any] = field(default_factory=dict)
    closed_form: str | None = None  # rho on the assumed classes; it may evaluate to None
    closed_form_label: str = "closed form"
    needs_default_tuning: bool = False  # whether the closed form holds for the defaults only
    measure: str = "distance"
    # By measure: its worst case after N steps from the distance R, on the assumed classes.
    after_steps: Mapping[str, str] = field(default_factory=dict)
    after_steps_label: str = "closed form"
    iterate: str = "last"  # the one that a bound is about by default
    ridge: bool = False  # the method minimizes f + m|x|^2/2 for a merely convex f


def switch_as_number(name: str, value: Any) -> Any:
    """A switch may be given as true or false; every other value is left as it is."""
    if name.lower() not in ("replacement", "tall", "w_varies", "averaged"):
        return value
    return {"true": 1, "false": 0}.get(str(value).strip().lower(), value)


class Algorithm:
    """xi+ = A xi + B u, y = C xi + D u, u = grad f(y). With A alone, the linear system xi+ = A xi.

    Entries are numbers, or expressions in m, L and parameters of your choice. A matrix can be an
    array, text such as "[1 2; 3 4]", or the name of a .csv, .npy or .mat file. A
    system from u to y can stand for all four. `calls` names the function behind each input.
    With `probabilities`, A and B are lists and each step draws one pair from them. Lists with
    none switch in any order, or as the Markov chain whose row i in `transitions` follows mode i.

    With `time="continuous"`, A xi + B u is the derivative of xi. With `equilibrium="origin"` it is
    a feedback loop and no optimizer: it rests at zero, where each oracle returns zero.

    Calling an algorithm returns a copy with those parameters set.
    """

    def __init__(
        self,
        A: Any,
        B: Any = None,
        C: Any = None,
        D: Any = None,
        *,
        probabilities: Any = None,
        transitions: Any = None,
        states: Sequence[str] | None = None,
        calls: Sequence[str] | None = None,
        name: str | None = None,
        time: str | None = None,
        equilibrium: str | None = None,
    ) -> None:
        self.notes: tuple[str, ...] = ()  # what a result must say about how it was read
        if hasattr(A, "dt") and not hasattr(A, "tolist"):
            if time is not None and (time == "continuous") == bool(A.dt):
                raise InputError(
                    "the system's dt says whether it is in continuous time: leave time out"
                )
            time = "discrete" if A.dt else "continuous"
            (A, B, C, D), self.notes = matrices_of(A)
        if not isinstance(A, Source):
            A = GivenMatrices(A, B, C, D, probabilities, states, calls, transitions)
            if equilibrium is not None and calls is None and len(A.calls) > 1:
                raise InputError(
                    'name each input\'s nonlinearity, as in calls = ["f", "g"]. Inputs with one '
                    "name have the same"
                )
        self.source = read_as(A, time, equilibrium)
        self.name = str(name or "") or ("algorithm" if self.source.oracles else "linear system")
        self.traits = Traits()
        self.given: dict[str, Any] = {}

    @property
    def defaults(self) -> dict[str, Any]:
        return {**self.source.defaults, **self.traits.defaults}

    @property
    def samples(self) -> bool:
        """Whether it works on the components of a finite sum."""
        return self.source.samples or self.is_batched

    @property
    def is_batched(self) -> bool:
        """Whether it is meant for a finite sum, though its equations only call `grad`."""
        return "finite-sum" in self.traits.assumes.values() and not self.source.samples

    @property
    def sampled(self) -> str:
        return self.source.sampled

    @property
    def parameter_names(self) -> tuple[str, ...]:
        names = [*self.source.parameters, *self.source.optional, *self.traits.defaults]
        if self.samples:
            names.append("n")
        names += optional_names(self.source.verbs)
        return tuple(dict.fromkeys(names))

    def __call__(self, /, **parameters: Any) -> "Algorithm":
        bound = copy.copy(self)
        bound.given = dict(self.given)
        for name, value in parameters.items():
            if name in matrix_names(self.source.verbs):
                bound.source = bound.source.with_matrix(name, value)
                continue
            if name not in self.parameter_names and name not in SAMPLING:
                raise unknown_name(f"parameter of {self.name}", name, self.parameter_names)
            if (value := switch_as_number(name, value)) is not None:
                as_given = isinstance(value, str) or is_float32(value)  # which says how precise
                bound.given[name] = value if as_given else rational(value, name)
        return bound

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value}' for name, value in self.given.items())})"


@overload
def algorithm(
    update: Callable[..., Any] | str, /, *, tables: Sequence[str] = (), **traits: Any
) -> Algorithm: ...
@overload
def algorithm(
    *, tables: Sequence[str] = (), **traits: Any
) -> Callable[[Callable[..., Any]], Algorithm]: ...
def algorithm(update: Any = None, /, *, tables: Sequence[str] = (), **traits: Any) -> Any:
    """Make an `Algorithm` of update equations: `def method(states, *, oracles, parameters)`.

    The equations can also be text, as in a problem file: "x[k+1] = x - alpha*grad(x)".
    The oracles are `grad(y)`, `forward(y)`, `prox(v, step)`, `resolvent(v, step)` and `lmo(c)`; a
    suffix, as in `prox_g`, names the function. `tables` names the states that have one entry for
    each component of a finite sum. `time` and `equilibrium` are as for
    `Algorithm`. The other options are the fields of `Traits`.
    """
    reading = {key: traits.pop(key) for key in WORDS if key in traits}
    known = [trait.name for trait in fields(Traits)]
    if unknown := traits.keys() - set(known):
        raise unknown_name("option of @algorithm", min(unknown), ["tables", *WORDS, *known])

    def decorate(function: Any) -> Algorithm:
        names = [tables] if isinstance(tables, str) else tables
        if isinstance(function, str):
            made = Algorithm(TextEquations(function, names), **reading)
        elif callable(function) and not isinstance(function, Algorithm):
            name = getattr(function, "__name__", "").replace("_", "-")
            made = Algorithm(Equations(function, names), name=name, **reading)
            made.__doc__ = inspect.getdoc(function)
        else:
            raise InputError(f"update equations are a function or text, not {excerpt(function)}")
        made.traits = Traits(**traits)
        return made

    return decorate if update is None else decorate(update)


def linear(
    A: Any, probabilities: Any = None, transitions: Any = None, time: str | None = None
) -> Algorithm:
    """The linear system x+ = A x, or dx/dt = A x. For a list of matrices, A changes with a mode."""
    return Algorithm(A, probabilities=probabilities, transitions=transitions, time=time)
