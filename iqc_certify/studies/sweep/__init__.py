"""Sweeps: one certification at each point of a grid.

A `question` is what is asked at a point: `rates`, or `bounds` after N steps. `targets`, `names`,
`axes` and `plan` say which points there are; `backlog`, `points` and `workers` certify them;
`formats`, `file` and `migration` store the rows; `arrays`, `plots`, `curves` and `maps` draw.
"""

from iqc_certify.studies.sweep.result import Sweep
from iqc_certify.studies.sweep.run import sweep

__all__ = ["Sweep", "sweep"]
