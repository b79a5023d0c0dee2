"""For the commands that take a rate or a bound after N steps: which of the two is asked."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import located
from iqc_certify.cli.arguments import BoundFlags, SearchFlags, ValueFlags, single_case
from iqc_certify.spec.horizon.posing import PosedBound, pose_bound, with_bound_options


@Parameter(name="*", group="After N steps")
@dataclass(kw_only=True)
class FurtherBoundFlags(BoundFlags):
    """For a command that has `SearchFlags` too, whose --measure then serves both."""

    measure: Annotated[str | None, Parameter(parse=False)] = None


def posed_bound(
    target: str, values: ValueFlags | None, search: SearchFlags | None, question: BoundFlags | None
) -> PosedBound:
    """An option that only a rate has is refused."""
    options = (search or SearchFlags()).as_dict() | (question or BoundFlags()).as_dict()
    spec = with_bound_options(single_case(target, values, None), options)
    with located(target):
        return pose_bound(spec)
