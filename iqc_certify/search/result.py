"""What `certify` returns."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from iqc_certify.base.progress import searching, trying
from iqc_certify.core.exact import rational
from iqc_certify.present.claim import ACCURACY
from iqc_certify.present.outcome import Outcome
from iqc_certify.present.summary import Rows, as_html, as_text, summary_rows
from iqc_certify.present.symmetry import symmetry_of
from iqc_certify.sdp.export import to_cvxpy
from iqc_certify.sdp.pencil import assemble
from iqc_certify.search.upper.bounds import require_solvable
from iqc_certify.search.upper.structure import Structure, structure_of

if TYPE_CHECKING:
    import cvxpy


@dataclass(frozen=True, repr=False)
class Result(Outcome):
    """An outcome, and the two things that can be asked of it which take further work."""

    @cached_property
    def structure(self) -> Structure | None:
        """For a jump system or table method with a proof. Finding it takes a second search."""
        if self.interrupted:
            return None
        with searching(lambda _: replace(self, interrupted=True)), trying("trying a diagonal P"):
            return structure_of(self)

    def to_cvxpy(self, rho2: float | None = None) -> "cvxpy.Problem":
        """The LMI as a feasibility problem. Its parameter "rho2" defaults to the proved rate."""
        if rho2 is None:
            rho2 = 1.0 if self.proof is None else float(self.proof.rho2)
        require_solvable(self.used_lmi)
        return to_cvxpy(assemble(self.used_lmi), float(rational(rho2, "rho2")))

    def to_dict(self, with_proof: bool = True) -> dict[str, Any]:
        data = super().to_dict(with_proof)
        if with_proof:
            data["structure"] = self.structure and asdict(self.structure)
        return data

    def rows(self, with_structure: bool = False, accuracy: Any = ACCURACY) -> Rows:
        """The summary. Only `with_structure` searches."""
        found = self.structure if with_structure else symmetry_of(self)
        return summary_rows(self, found.rows() if found else (), accuracy)

    def __repr__(self) -> str:
        return as_text(self, self.rows())

    def _repr_html_(self) -> str:
        return as_html(self, self.rows())
