"""A proof for all values of the parameters: established on each region, or refuted at a point."""

import ast
import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, located
from iqc_certify.base.files import PathLike
from iqc_certify.core import kernel
from iqc_certify.core.exact import Scalar, rational
from iqc_certify.core.statements import rate_statement
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope, names_in, parse
from iqc_certify.present.squares import complete_squares
from iqc_certify.symbolic.checking import first_valid
from iqc_certify.symbolic.polynomials import OrthantPoint, Undecided
from iqc_certify.symbolic.proposal import Instance, Proposal, shipped_proofs
from iqc_certify.symbolic.regions import COUNTS, Region, Split, Variable
from iqc_certify.symbolic.symbols import OutOfTime
from iqc_certify.symbolic.theorem import Case, Theorem

SECONDS = 20
MAX_REGIONS = 2000
MAX_VARIABLES = 8
MAX_STATES = 24
MAX_PROBES = 60
NEARBY = (2, 6, 20, 60)  # a point is moved by 10^-this of itself: a failure may be in a thin strip
_PROBES = tuple(fmpq(x) ** power for x, power in ((1, 1), (4, 1), (4, -1), (10, 12), (10, -12)))


class _Refuted(Exception):
    def __init__(self, point: Region, reason: str) -> None:
        self.point, self.reason = point, reason


@dataclass
class _Prover:
    proposal: Proposal
    names: tuple[str, ...]
    # A count is treated as a real number, apart from between these whole numbers and the next.
    skipped: list[tuple[str, fmpq]] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    undefined: list[tuple[Region, InputError]] = field(default_factory=list)
    widened: str | None = None  # why the region in hand may reach beyond the domain
    incomplete: str | None = None  # what the proof lacks, if a condition has failed for that

    def run(self, deadline: float) -> None:
        """Cover the domain. Raises `_Refuted` at the first point where the proof is false."""
        pending = deque([Region(self.names, deadline, {})])
        for _ in range(MAX_REGIONS):
            if not pending:
                return
            region = pending.popleft()
            try:
                self._settle(region)
            except Split as split:
                pending.extend(split.regions)
            except Undecided as doubt:
                self.doubts.append(str(doubt))
                for point in self._probes():
                    self._try_point(region, point)
        self.doubts.append(f"the domain needs more than the limit of {MAX_REGIONS} regions")

    def _probes(self) -> Iterator[OrthantPoint]:
        """Points spread over a region, to refute at. The first has every parameter at 1."""
        stride = len(_PROBES) ** len(self.names) // MAX_PROBES + 1
        for values in islice(product(_PROBES, repeat=len(self.names)), 0, None, stride):
            yield dict(enumerate(values))

    def _contains(self, region: Region, widely: bool = False) -> bool:
        """With `widely`, a condition that cannot be decided counts as met, which asks for more."""
        scope = Scope(self.proposal.setup.names().definitions | self.proposal.where, region)
        for condition in self.proposal.domain:
            tree = parse(condition)
            tests = tree.elts if isinstance(tree, ast.Tuple) else [tree]
            with located(f"in the domain {excerpt(condition)}, which is read in order"):
                if not all(self._holds(scope, test, widely) for test in tests):
                    return False
        values = {name: scope[name] for name in self.names}
        counts = [values[name] for name in COUNTS if name in values]
        if any(isinstance(count, fmpq) and count.q != 1 for count in counts):
            return False
        return not any(low < values[name] < low + 1 for name, low in self.skipped)

    def _holds(self, scope: Scope, test: ast.expr, widely: bool) -> bool:
        try:
            return scope.holds(test)
        except Undecided as doubt:
            if not widely:
                raise
            self.widened = str(doubt)
            return True
        except ZeroDivisionError:
            raise InputError("it divides by zero") from None
        except TypeError:
            raise InputError("it is not valid arithmetic") from None

    def _instances(self, region: Region) -> list[Instance]:
        posed = self.proposal.setup.pose(region)
        if not rate_statement(posed.problem).is_rate_of_lmi:
            raise Undecided("a rate per epoch is not algebraic in the parameters")
        return self.proposal.instances(posed)

    def _settle(self, region: Region) -> None:
        self.widened = None
        if not self._contains(region, widely=True):
            return
        try:
            instances = self._instances(region)
        except InputError as error:
            self._require_whole(region, {})
            # Symbols can fail where numbers do not, so only a point of the domain counts.
            for single in map(region.single, self._probes()):
                if self._contains(single) and (confirmed := self._error_at(single)):
                    self.undefined.append((single, confirmed))
                    return
            raise Undecided(self.widened or f"on symbols, {error}") from None
        except (TypeError, AttributeError) as error:
            raise Undecided(f"this problem or LMI cannot be built on symbols ({error})") from None
        failures = []
        for instance in instances:
            failures.append(_failing_point(region, instance))
            if failures[-1] is None:
                contracts = _is_positive(region, 1 - instance.proof.rho2)
                self.cases.append(Case(region, instance, contracts))
                return
        self._refute(region, failures[0] or {})

    def _error_at(self, single: Region) -> InputError | None:
        try:
            self._instances(single)
        except InputError as error:
            return error
        return None

    def _require_whole(self, region: Region, point: OrthantPoint) -> None:
        """If a count is not whole at this point, look at the region again without the point."""
        for name in COUNTS:
            if name in region.values and (count := region.at(region.values[name], point)).q != 1:
                self.skipped.append((name, fmpq(count.floor())))
                raise Split(region)

    def _refute(self, region: Region, point: OrthantPoint) -> None:
        """Confirm a failure on numbers. One that sits on a zero pivot shows only nearby."""
        self._require_whole(region, point)
        self._try_point(region, point)
        for digits in NEARBY:
            moved = {
                i: point.get(i, fmpq(1)) * (1 + fmpq((i + 1) * (name not in COUNTS), 10**digits))
                for i, name in enumerate(self.names)
            }
            self._try_point(region, moved)
        reason = self.incomplete or self.widened
        raise Undecided(reason or "a condition seems to fail, but no point shows it")

    def _try_point(self, region: Region, point: OrthantPoint) -> None:
        single = region.single(point)
        try:
            if not self._contains(single):
                return
            check = first_valid(self._instances(single), {})
        except (Split, Undecided, InputError, TypeError, AttributeError):
            return
        reasons = []
        for name, amount, message in check.failures:
            if missing := check.instance.left_out.get(name):
                self.incomplete = (
                    f"the {name} condition does not hold without {missing}, which the proof does "
                    "not give"
                )
            elif amount or name != "rho2":  # V[k+1] <= 0 is a true statement like any other
                reasons.append(message)
        if reasons:
            raise _Refuted(single, "; ".join(reasons))


def _failing_point(region: Region, instance: Instance) -> OrthantPoint | None:
    """None proves that the proof holds on the whole region."""
    proof = instance.proof
    positive, nonnegative = [proof.unit], [proof.rho2]
    if instance.floor is not None:
        positive.append(1 - proof.rho2)
        nonnegative.append(
            instance.floor * proof.unit * (1 - proof.rho2) - instance.lmi.drift(proof)
        )
    obligations = (one for proved in instance.identities for one in kernel.obligations(proved))
    for value in chain(nonnegative, positive, chain.from_iterable(map(_signs, obligations))):
        if (point := region.negative_point(value)) is not None:
            return point
    return {} if any(value == 0 for value in positive) else None


def _signs(obligation: kernel.Obligation) -> list[Scalar]:
    """Functions that are all nonnegative exactly when the obligation holds.

    The squares are completed over rational functions. That is valid wherever no pivot vanishes,
    which is on a dense set, and a limit of semidefinite matrices is semidefinite.
    """
    match obligation:
        case kernel.Nonnegative(_, value):
            return [value]
        case kernel.Vanishes(_, value):
            return [value, -value]
    squares, left = complete_squares(obligation.matrix)
    return [*(square.weight for square in squares), *(-entry * entry for entry in left)]


def _is_positive(region: Region, value: Scalar) -> bool:
    try:
        return bool(value > 0)
    except (Split, Undecided):
        return False


def prove_proposal(proposal: Proposal, fixed: Mapping[str, Any], seconds: Any = SECONDS) -> Theorem:
    """Each name in the domain is a variable, unless `fixed` or the proof's `where` defines it."""
    if not 0 < rational(seconds, "seconds") <= 10**6:
        raise InputError("the time limit must be between 0 and 1e6 seconds")
    if not (domain := proposal.domain):
        raise InputError(
            'there is nothing to prove: give a [proof] with a domain such as "0 < m <= L". The '
            f"shipped proofs are {', '.join(shipped_proofs())}; `check` tests plain numbers."
        )
    mentioned = dict.fromkeys(name for condition in domain for name in names_in(condition))
    setup = proposal.with_variables(mentioned.keys() - proposal.where.keys()).with_values(fixed)
    names = tuple(name for name in mentioned if isinstance(setup.values.get(name), Variable))
    if len(names) > MAX_VARIABLES:
        raise InputError(f"a domain is limited to {MAX_VARIABLES} variables, not {len(names)}")
    if len(setup.algorithm.source.states) > MAX_STATES:
        raise InputError(f"a symbolic proof is limited to {MAX_STATES} states")
    if any(setup.cases) or any(isinstance(value, list) for value in setup.values.values()):
        raise InputError("a proof has one case: put what varies in its domain")
    proposal = replace(proposal.updated({"rho2": proposal.rho2}), setup=setup)

    prover, theorem = _Prover(proposal, names), Theorem(proposal, domain, names, "proved")
    try:
        prover.run(time.process_time() + float(rational(seconds)))
    except _Refuted as refuted:
        return replace(theorem, status="refuted", reason=refuted.reason, point=refuted.point.values)
    except OutOfTime:
        prover.doubts.insert(0, f"the limit of {seconds} seconds of processor time was reached")
    if prover.undefined:
        point, error = prover.undefined[0]
        if not prover.cases:  # a mistake in the statement, wherever it is tried
            raise error
        if "limit" in str(error):  # of this program, and so no fault of the proof
            return replace(theorem, status="undecided", reason=str(error))
        reason = f"the problem or the proof is not defined there: {error}"
        return replace(theorem, status="refuted", reason=reason, point=point.values)
    if prover.doubts:
        advice = "; a proof for all values may exist: fix none" if fixed and not names else ""
        return replace(theorem, status="undecided", reason=prover.doubts[0] + advice)
    if not prover.cases:
        raise InputError(f"the domain is empty: no values satisfy {excerpt(', '.join(domain))}")
    return replace(theorem, cases=prover.cases)


def prove(
    target: PathLike | Algorithm,
    *,
    lmi: str | None = None,
    history: int | None = None,
    assumptions: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    seconds: float = SECONDS,
    **proof: Any,
) -> Theorem:
    """Prove an LMI on a whole domain, refute it at a point, or find it undecided.

    Args:
        target: a shipped proof by name, a problem file with a [proof], or an algorithm.
        assumptions: the table of the first function, such as {"class": "sector"}.
        parameters: names to fix, as numbers or as expressions in the variables.
        seconds: the limit on processor time.
        proof: entries of [proof], such as `domain`, `rho2`, `P` and `multipliers`.
    """
    proposal = Proposal.read(target, shipped=True).posed_with(lmi, history, assumptions)
    return prove_proposal(proposal.updated(proof), parameters or {}, seconds)
