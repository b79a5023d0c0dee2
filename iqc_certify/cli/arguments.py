"""The arguments that several commands share."""

import json
from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.methods.algorithm import switch_as_number
from iqc_certify.spec.problem_file import load_target
from iqc_certify.spec.setup import Setup

Expression = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Values (numbers, or expressions such as 2/(m+L))")
@dataclass(kw_only=True)
class Values:
    m: Annotated[Expression, Parameter(name=("--m", "-m"))] = None
    """Strong convexity constant."""
    L: Annotated[Expression, Parameter(name=("--L", "-L", "--l"))] = None
    """Smoothness constant."""
    alpha: Expression = None
    """Step size."""
    beta: Expression = None
    """Momentum."""
    gamma: Expression = None
    """Momentum of the point where the gradient is taken."""
    n: Expression = None
    """Number of components of a finite sum."""
    components: str | None = None
    """What each component is: strongly-convex, convex or smooth."""
    sigma2: Expression = None
    """Variance of the gradient noise at the minimizer."""
    beta2: Expression = None
    """Growth of that variance with the squared distance."""
    delta: Expression = None
    """Bound on the relative error of the gradient."""
    set: Annotated[tuple[str, ...], Parameter(n_tokens=1, consume_multiple=False)] = ()
    """NAME=VALUE for any other parameter; may be repeated."""

    def as_dict(self) -> dict[str, str]:
        values = {name: value for name, value in vars(self).items() if isinstance(value, str)}
        for assignment in self.set:
            name, _, value = (part.strip() for part in assignment.partition("="))
            if not name or not value:
                raise InputError(f"--set takes NAME=VALUE, not {excerpt(assignment)}")
            if name in values:
                raise InputError(f"{name} is given twice")
            values[name] = str(switch_as_number(name, value))
        return values


@Parameter(name="*", group="Search")
@dataclass(kw_only=True)
class Search:
    assume: str | None = None
    """The class of the first function, such as sector; see the list command."""
    measure: str | None = None
    """What decays: distance, output, value or residual."""
    lmi: str | None = None
    """The LMI family; see the list command."""
    history: str | None = None
    """Steps of oracle values in the Lyapunov function."""
    at_rho2: Annotated[Expression, Parameter(name="--at-rho2")] = None
    """Pass a verdict on this squared rate."""
    tight: bool = False
    """Add history and witnesses until the bracket stops closing."""
    prefer: str | None = None
    """With noise: seek the lowest floor (default) or the fastest rate."""
    tol: str | None = None
    """Accuracy, relative to 1 - rho2 (default 1e-6)."""
    solver: str | None = None
    """clarabel (default), scs, or any semidefinite solver known to cvxpy."""

    def as_dict(self) -> dict[str, Any]:
        return {
            f.name: value for f in fields(self) if (value := getattr(self, f.name)) is not f.default
        }

    def applied_to(self, setup: Setup) -> Setup:
        return setup.with_options(self.as_dict())


def setup_of(target: str, values: Values | None, search: Search | None) -> Setup:
    """A catalogue name or a problem file, with the command line's values and options on top."""
    return (
        (search or Search())
        .applied_to(load_target(target))
        .with_values((values or Values()).as_dict())
    )


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))
