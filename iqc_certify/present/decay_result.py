"""What `certify` returns for a sublinear rate, as plain data. The exact checker has passed it."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.base.progress import INTERRUPTED
from iqc_certify.core.exact import outward, rational
from iqc_certify.core.sublinear.certificate import DecayCertificate
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.core.text import significant
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.present.claim import ACCURACY, decay_count, read_accuracy, steps_to
from iqc_certify.present.columns import COLUMNS
from iqc_certify.present.outcome import Outcome
from iqc_certify.present.summary import Rows, aligned, html_table, titled

DECAY_CLAIM = (
    "In any dimension and for every k >= {}, under the assumptions below, {} is at most {}."
)


@dataclass(frozen=True, repr=False)
class DecayResult:
    """For every k from `first` on, the measure is at most `decay` times what the start bounds."""

    name: str
    exact_parameters: dict[str, fmpq]
    notes: tuple[str, ...]
    claim: DecayClaim | None
    exact_attained: dict[int, fmpq]  # by k: the share of the bound that a checked example reaches
    linear: Outcome | None  # why there is no linear rate, unless none could be asked for
    obstacle: str | None = None  # why no proof could be sought
    interrupted: bool = False  # whether Ctrl-C ended the search

    period = 1

    def __getattr__(self, name: str) -> None:
        """A column that only a linear rate fills, such as `rho`, is empty."""
        if name not in {column.name for column in COLUMNS}:
            raise AttributeError(f"a sublinear result has no {name}; its `linear` result may")

    @property
    def status(self) -> str:
        return "undecided" if self.claim is None else self.claim.status

    @property
    def succeeded(self) -> bool:
        return self.claim is not None

    @property
    def message(self) -> str:
        if self.claim is not None:
            proved = f"proved in exact arithmetic, for every k >= {self.claim.first}"
            return f"{proved}; {INTERRUPTED}" if self.interrupted else proved
        if self.interrupted:
            return "the search was interrupted before it had a bound"
        reason = "" if self.obstacle is None else f", as {self.obstacle}"
        return f"no bound for every k was found{reason}; `bound` gives one after N steps"

    @property
    def order(self) -> int | float | None:
        """The p of 1/k^p."""
        return None if self.claim is None else self.claim.order

    @property
    def decay(self) -> str | None:
        """An expression in k that SymPy can read."""
        return None if self.claim is None else self.claim.decay

    @property
    def first(self) -> int | None:
        return None if self.claim is None else self.claim.first

    @property
    def early(self) -> dict[int, float | None]:
        """At a few first k, what may stand for `decay` and is smaller."""
        bounds = {} if self.claim is None else self.claim.early
        return {k: outward(bound, upper=True) for k, bound in bounds.items()}

    @property
    def attained(self) -> dict[int, float | None]:
        return {k: outward(share, upper=False) for k, share in self.exact_attained.items()}

    @property
    def rho_lower(self) -> float | None:
        return None if self.linear is None else self.linear.rho_lower

    @property
    def witness(self) -> Witness | None:
        """What rules out a linear rate."""
        return None if self.linear is None else self.linear.witness

    @property
    def limit(self) -> float | None:
        """Under noise: in the long run, k times the measure is at most this times the start."""
        certificate = self.certificate
        if certificate is None or certificate.proof.recursion is None:
            return None
        return outward(certificate.proof.recursion.limit or None, upper=True)

    @property
    def parameters(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.exact_parameters.items()}

    @property
    def certificate(self) -> DecayCertificate | None:
        return None if self.claim is None else self.claim.certificate

    def iterations(self, accuracy: Any = ACCURACY) -> int | None:
        """A k at which `decay` is at most the accuracy."""
        share = read_accuracy(accuracy)
        return None if self.claim is None else steps_to(self.claim, share)

    def save(self, path: PathLike) -> None:
        if self.certificate is None:
            raise InputError("there is no certificate to save: no bound was found")
        self.certificate.save(path)

    def to_dict(self, with_proof: bool = True) -> dict[str, Any]:
        """The result as JSON data. The proof is in the certificate alone."""
        columns = {
            c.name: getattr(self, c.name) for c in COLUMNS if c.in_every_command or not c.only_for
        }
        data = {"algorithm": self.name, **columns, "first": self.first, "notes": list(self.notes)}
        data["interrupted"] = self.interrupted
        if self.claim is not None:
            data |= {"measure": self.claim.measure_text(), "start": self.claim.start_text()}
            data |= {} if self.limit is None else {"limit": self.limit}
            data |= {"early": {str(k): c for k, c in self.early.items()}} if self.early else {}
        return data | {"attained": {str(k): share for k, share in self.attained.items()}}

    def heading(self) -> str:
        return titled(self.name, self.exact_parameters)

    def rows(self, accuracy: Any = ACCURACY) -> Rows:
        rows = [("status", f"{self.status}: {self.message}")]
        if (claim := self.claim) is not None:
            opening = claim.certificate.problem.opening
            rows.append(
                ("claim", DECAY_CLAIM.format(claim.first, claim.measure_text(), claim.bound_text()))
            )
            rows.append(("measure", claim.measure_text()))
            rows.append(("bound", claim.bound_text()))
            rows.append(("iterations", decay_count(claim, read_accuracy(accuracy))))
            if claim.early:
                rows.append(("at first", f"{claim.early_text()}, times the same"))
            if self.limit is not None:
                limit = significant(rational(self.limit), upper=True, digits=5)
                rows.append(
                    ("long run", f"limsup of k times the measure <= {limit} times the same")
                )
            (_, start), *premises = opening.premises()
            _, *places = start.split("; ")  # the size of the start is a factor of the bound
            rows += [("start", "; ".join(places)), *premises] if places else premises
            if opening.needs_minimum:
                rows.append(("assumes", "the objective has a minimizer x*"))
        if self.exact_attained:
            shares = (
                f"{significant(100 * s, False, 3)}% at k = {k}"
                for k, s in self.exact_attained.items()
            )
            is_sum = self.claim is not None and self.claim.certificate.decay.is_sum
            by = "the best iterates of checked examples" if is_sum else "checked examples"
            rows.append(("attained", f"{', '.join(shares)}, by {by}"))
        return [*rows, *(("note", note) for note in self.notes)]

    def __repr__(self) -> str:
        return "\n".join([self.heading(), *aligned(self.rows())])

    def _repr_html_(self) -> str:
        return html_table(self.heading(), self.rows())
