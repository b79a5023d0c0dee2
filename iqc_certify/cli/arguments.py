"""The arguments that several commands share, and the problem that they state."""

from dataclasses import dataclass, make_dataclass
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import read_text
from iqc_certify.methods.algorithm import switch_as_number
from iqc_certify.methods.catalogue import canonical, catalogue
from iqc_certify.spec.options import BOUND_OPTIONS, OPTIONS, Option
from iqc_certify.spec.problem_file import load_target
from iqc_certify.spec.spec import Spec

Expression = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
Repeated = Annotated[tuple[str, ...], Parameter(n_tokens=1, consume_multiple=False)]
Save = Annotated[str | None, Parameter(help="Write the certificate to this file.")]


@Parameter(name="*", group="Values (numbers, or expressions such as 2/(m+L))")
@dataclass(kw_only=True)
class ValueFlags:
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
    set: Repeated = ()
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
class SearchFlags(_Flags):
    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, False)}


_BoundFlags: Any = make_dataclass(
    "Flags",
    [
        (name, Annotated[Expression, Parameter(help=help)], None)
        for name, help in BOUND_OPTIONS.items()
    ],
    kw_only=True,
)


@Parameter(name="*", group="After N steps")
@dataclass(kw_only=True)
class BoundFlags(_BoundFlags):
    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def spec_of(target: str, values: ValueFlags | None, search: SearchFlags | None) -> Spec:
    """A catalogue name or a problem file, with the command line's values and options on top."""
    spec = load_target(target).with_options((search or SearchFlags()).as_dict())
    return spec.with_values((values or ValueFlags()).as_dict())


def is_certificate(target: str, *given: Any) -> bool:
    """Whether it is a file of JSON. If so, no values or options may be `given` beside it."""
    path = Path(target)
    is_file = canonical(target) not in catalogue() and path.is_file()
    found = path.suffix.lower() == ".json" or (is_file and read_text(target).lstrip()[:1] == "{")
    if found and any(given):
        raise InputError("a certificate states its own problem, so it takes no values or options")
    return found


def single_case(target: str, values: ValueFlags | None, search: SearchFlags | None) -> Spec:
    first, *others = cases = spec_of(target, values, search).expanded()
    if others:
        names = dict.fromkeys(name for case in cases for name in case.values)
        differing = [
            n for n in names if any(c.values.get(n) != first.values.get(n) for c in others)
        ]
        raise InputError(
            f"{target} has {len(cases)} cases: choose one by giving a value for "
            + ", ".join(differing)
        )
    return first
