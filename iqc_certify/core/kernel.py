"""The kernel: the check of one identity. It knows no method, class, rate or noise.

A fact says that a form is nonnegative or zero, or that a matrix of forms is semidefinite, on every
run. An identity writes a target as

    target  =  sum of (multiplier x fact)  +  remainder.

The target is then nonnegative on every run, provided that no inequality has a negative multiplier,
each matrix of forms has a semidefinite one, and the remainder is a sum of squares: it has no
function value, its constant is not negative, and its Gram matrix is semidefinite in each block.
For a random run, read every form as its expectation.

`obligations` lists these requirements. `check` decides them for numbers. A theorem on a domain of
parameters decides the same list for functions.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import (
    ONE,
    SMALL,
    ZERO,
    Matrix,
    Scalar,
    from_rows,
    is_clearly_definite,
    is_semidefinite,
    require_tractable,
    shape,
)
from iqc_certify.core.forms import Form, weighted_sum
from iqc_certify.core.text import number


class Place(NamedTuple):
    """A point or a signal of a run, such as ("call", 1, 0) for the first call of the next step."""

    kind: str
    step: int = 0
    position: int = 0


class FactName(NamedTuple):
    """Which rule a fact applies, to what and where. A certificate refers to the fact by this."""

    rule: str
    subject: str
    places: tuple[Place, ...]

    @property
    def is_about_an_oracle(self) -> bool:
        """Any other subject is written in parentheses, as "(noise)" is."""
        return self.subject.isidentifier()


class Fact(NamedTuple):
    """form >= 0; or form = 0, whose multiplier may have either sign."""

    name: FactName
    label: str  # the name as a reader sees it
    form: Form
    is_equality: bool = False


class MatrixFact(NamedTuple):
    """sum_ij c_i c_j entries[i][j] >= 0 for all numbers c."""

    name: FactName
    label: str
    entries: Sequence[Sequence[Form]]

    def weighted(self, multiplier: Matrix) -> Form:
        if shape(multiplier) != (len(self.entries), len(self.entries)):
            raise InvalidCertificate(f"the multiplier of {self.label} has the wrong size")
        forms = (form for line in self.entries for form in line)
        return weighted_sum(zip(multiplier.entries(), forms, strict=True))


class Span(NamedTuple):
    """Signals that depend on one another: signal numbers[a] is row a of T times free vectors."""

    numbers: Sequence[int]
    T: Matrix

    def matrix(self, form: Form) -> Matrix:
        """The Gram part on these signals, which must be all that it has."""
        place = {(0, number): a for a, number in enumerate(self.numbers)}
        rows = [[ZERO] * len(place) for _ in place]
        for (block, i, j), entry in form.gram.items():
            a, b = place[block, i], place[block, j]
            rows[a][b] = rows[b][a] = entry
        return from_rows(rows)


class Identity(NamedTuple):
    title: str  # what the target's being nonnegative means
    target: Form
    uses: Sequence[tuple[Fact, Scalar]]  # each fact with its multiplier
    matrix_uses: Sequence[tuple[MatrixFact, Matrix]] = ()
    span: Span | None = None  # without one, the signals are free

    def remainder(self) -> Form:
        used = ((-multiplier, fact.form) for fact, multiplier in self.uses)
        matrices = ((-ONE, fact.weighted(multiplier)) for fact, multiplier in self.matrix_uses)
        return weighted_sum([(ONE, self.target), *used, *matrices])


class Nonnegative(NamedTuple):
    what: str
    value: Scalar

    def holds(self) -> bool:
        return self.value >= 0

    def complaint(self) -> str:
        return f"{self.what} is negative: {number(self.value)}"


class Vanishes(NamedTuple):
    what: str
    value: Scalar

    def holds(self) -> bool:
        return self.value == 0

    def complaint(self) -> str:
        return f"{self.what} is {number(self.value)}, and must be zero"


class Semidefinite(NamedTuple):
    matrix: Matrix
    T: Matrix | None = None  # if given, it is T' matrix T that must be semidefinite

    def holds(self) -> bool:
        M, T = self
        if T is None:
            return is_semidefinite(M)
        if is_clearly_definite(M, T):
            return True
        require_tractable([*M.entries(), *T.entries()] if T.ncols() > SMALL else (), T.ncols() or 1)
        return is_semidefinite(T.transpose() * M * T)

    def complaint(self) -> str:
        return "its matrix is not semidefinite"


Obligation: TypeAlias = Nonnegative | Vanishes | Semidefinite


def obligations(identity: Identity) -> Iterator[Obligation]:
    """All that must hold for the target to be nonnegative."""
    for fact, multiplier in identity.uses:
        if not fact.is_equality:
            yield Nonnegative(f"the multiplier of {fact.label}", multiplier)
    for _, matrix in identity.matrix_uses:
        yield Semidefinite(matrix)
    remainder = identity.remainder()
    for weight in remainder.values.values():
        yield Vanishes("the weight left on a function value", weight)
    yield Nonnegative("the constant that is left", remainder.constant)
    if identity.span is None:
        yield from map(Semidefinite, remainder.gram_matrices())
    else:
        yield Semidefinite(identity.span.matrix(remainder), identity.span.T)


def holds(identity: Identity) -> bool:
    return all(obligation.holds() for obligation in obligations(identity))


def check(identity: Identity) -> None:
    """Raise `InvalidCertificate` unless the identity shows that its target is nonnegative."""
    for obligation in obligations(identity):
        if not obligation.holds():
            raise InvalidCertificate(f"{identity.title}, fails: {obligation.complaint()}")
