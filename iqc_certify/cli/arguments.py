"""The arguments that several commands share."""

import json
from dataclasses import dataclass, make_dataclass
from itertools import starmap
from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.methods.algorithm import switch_as_number
from iqc_certify.spec.options import OPTIONS, Option
from iqc_certify.spec.problem_file import load_target
from iqc_certify.spec.spec import Spec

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


def _flag(name: str, option: Option) -> tuple[str, Any, Any]:
    """An option as a field of a dataclass: its name, its type and its default."""
    flag = Parameter(name=f"--{name.replace('_', '-')}", help=option.help)
    if option.kind == "switch":
        return name, Annotated[bool, flag], False
    text = Expression if option.kind == "number" else str | None
    return name, Annotated[text, flag], None


_Flags: Any = make_dataclass("Flags", list(starmap(_flag, OPTIONS.items())), kw_only=True)


@Parameter(name="*", group="Search")
@dataclass(kw_only=True)
class Search(_Flags):
    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, False)}


def spec_of(target: str, values: Values | None, search: Search | None) -> Spec:
    """A catalogue name or a problem file, with the command line's values and options on top."""
    spec = load_target(target).with_options((search or Search()).as_dict())
    return spec.with_values((values or Values()).as_dict())


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))
