"""`--json`. This loads no numerical library, so that `verify` runs without one."""

import json
from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.cli.watching import was_interrupted
from iqc_certify.present.columns import with_usual_keys

AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON object and nothing else.")]


def print_json(data: dict[str, Any]) -> None:
    marked = data | {"interrupted": True} if was_interrupted() else data
    print(json.dumps(marked, indent=2, allow_nan=False))


def print_outcome(data: dict[str, Any]) -> None:
    print_json(with_usual_keys(data))
