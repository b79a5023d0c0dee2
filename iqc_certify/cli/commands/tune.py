"""`iqc-certify tune`."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.cli.arguments import (
    BoundFlags,
    Repeated,
    Save,
    SearchFlags,
    ValueFlags,
    single_case,
)
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.cli.watching import or_best_so_far
from iqc_certify.studies.tuning.study import tune


@Parameter(name="*", group="After N steps")
@dataclass(kw_only=True)
class _QuestionFlags(BoundFlags):
    measure: Annotated[None, Parameter(parse=False)] = None  # it is among the flags of the search


def command(
    target: str,
    /,
    *,
    over: Repeated = (),
    bounds: Repeated = (),
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    question: _QuestionFlags | None = None,
    design: Annotated[str | None, Parameter(group="After N steps")] = None,
    max_evaluations: int | None = None,
    save: Save = None,
    as_json: AsJson = False,
) -> int:
    """Search for the parameters with the best certified rate, and certify them.

    With noise and --at-rho2, search for the lowest floor at that rate instead. A value given for
    a tuned parameter is where the search starts.

    If there is no linear rate, search for the highest order of 1/k, and then for the least bound
    at k = 100.

    With --steps N, or a problem file that has a table [bound], search for the least bound after N
    steps. --measure then takes what it takes under `bound`.

    Parameters
    ----------
    target
        A catalogue name or a TOML problem file.
    over
        The parameters to tune, as in alpha,beta; by default, every continuous one.
    bounds
        NAME=LOW:HIGH, as in alpha=0:1/L. Either end may be empty. May be repeated.
    design
        schedule (default): a value for each step; constant: one for all steps; or fixed-step:
        every h in x[k+1] = x[k] - sum of h[k][j] grad(x[j]).
    max_evaluations
        Stop the search after about this many points (for each parameter, 1000 for a linear rate
        and 20 for a sublinear one).
    """
    check_outputs([(save, CERTIFICATE)], [target])
    names = ",".join(over) if over else None
    tuning = partial(
        tune,
        single_case(target, values, None),
        over=names,
        bounds=_bounds(bounds),
        max_evaluations=max_evaluations,
        design=design,
        **(search or SearchFlags()).as_dict(),
        **(question or BoundFlags()).as_dict(),
    )
    result = or_best_so_far(tuning)
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    if save is not None:  # last, so that a full disk does not lose what the search found
        result.save(save)
        if not as_json:
            print(f"certificate saved to {save}")
    return 0 if result.succeeded else 1


def _bounds(texts: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    bounds: dict[str, tuple[str, ...]] = {}
    for text in (part for typed in texts for part in re.split(r",(?=\s*\w+\s*=[^=])", typed)):
        name, _, ends = (part.strip() for part in text.partition("="))
        if not name or ends.count(":") != 1:
            raise InputError(f"--bounds takes NAME=LOW:HIGH, not {excerpt(text)}")
        if name in bounds:
            raise InputError(f"the bounds on {name} are given twice")
        bounds[name] = tuple(ends.split(":"))
    return bounds
