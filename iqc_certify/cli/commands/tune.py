"""`iqc-certify tune`."""

import re

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import CERTIFICATE, check_outputs
from iqc_certify.cli.arguments import Repeated, Save, SearchFlags, ValueFlags, single_case
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.studies.tuning.study import tune


def command(
    target: str,
    /,
    *,
    over: Repeated = (),
    bounds: Repeated = (),
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    max_evaluations: int | None = None,
    save: Save = None,
    as_json: AsJson = False,
) -> int:
    """Search for the parameters with the best certified rate, and certify them.

    With noise and --at-rho2, search for the lowest floor at that rate instead. A value given for
    a tuned parameter is where the search starts.

    Parameters
    ----------
    target
        A catalogue name or a TOML problem file.
    over
        The parameters to tune, as in alpha,beta; by default, every continuous one.
    bounds
        NAME=LOW:HIGH, as in alpha=0:1/L. Either end may be empty. May be repeated.
    max_evaluations
        Stop the search after about this many points (default 1000 for each parameter).
    """
    check_outputs([(save, CERTIFICATE)], [target])
    names = ",".join(over) if over else None
    spec = single_case(target, values, search)
    result = tune(spec, over=names, bounds=_bounds(bounds), max_evaluations=max_evaluations)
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
