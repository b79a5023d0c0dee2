"""A proof for all values of the parameters: established on each region, or refuted at a point."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any, Never

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.base.progress import searching, trying
from iqc_certify.core.exact import rational
from iqc_certify.core.theorems.polynomials import OrthantPoint, Undecided
from iqc_certify.core.theorems.regions import COUNTS, IrrationalRoot, Region, Split
from iqc_certify.core.theorems.signs import failing_point, is_positive
from iqc_certify.core.theorems.symbols import OutOfTime
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.spec.problem_file import known_keys
from iqc_certify.symbolic.checking import first_valid
from iqc_certify.symbolic.finding import Counterexample, found_theorem
from iqc_certify.symbolic.guessing import proposed_rates
from iqc_certify.symbolic.proposal import KEYS, Instance, Proposal, shipped_proofs
from iqc_certify.symbolic.question import Question
from iqc_certify.symbolic.theorem import Settled, Theorem

SECONDS = 20
USUAL_DOMAIN = "0 < m <= L"
MATRICES = ("P", "P_spread")
MAX_PROBES = 60
NEARBY = (2, 6, 20, 60)  # a point is moved by 10^-this of itself: a failure may be in a thin strip
_PROBES = tuple(fmpq(x) ** power for x, power in ((1, 1), (4, 1), (4, -1), (10, 12), (10, -12)))


class _Refuted(Exception):
    def __init__(self, point: Region, reason: str) -> None:
        self.point, self.reason = point, reason


class _Prover:
    """Of a proof that is given."""

    def __init__(self, question: Question) -> None:
        self.question, self.cover = question, question.cover()
        self.names = question.domain.variables
        self.cases: list[Settled] = []
        self.doubts: list[Undecided] = []
        self.undefined: list[tuple[Region, InputError]] = []
        self.incomplete: str | None = None  # what the proof lacks, if a condition failed for that

    def settle(self, region: Region) -> None:
        """Raises `_Refuted` at a point where the proof is false."""
        try:
            self._settle(region)
        except Undecided as doubt:
            self.doubts.append(doubt)
            for point in self._probes():
                self._try_point(region, point)

    def _probes(self) -> Iterator[OrthantPoint]:
        """Points spread over a region, to refute at. The first has every parameter at 1."""
        stride = len(_PROBES) ** len(self.names) // MAX_PROBES + 1
        for values in islice(product(_PROBES, repeat=len(self.names)), 0, None, stride):
            yield dict(enumerate(values))

    def _instances(self, region: Region) -> list[Instance]:
        return self.question.proposal.instances(self.question.posed(region))

    def _settle(self, region: Region) -> None:
        try:
            instances = self._instances(region)
        except InputError as error:
            self.cover.require_whole(region, {})
            # Symbols can fail where numbers do not, so only a point of the domain counts.
            for single in map(region.single, self._probes()):
                if self.cover.contains(single) and (confirmed := self._error_at(single)):
                    self.undefined.append((single, confirmed))
                    return
            raise Undecided(self.cover.widened or f"on symbols, {error}") from None
        except (TypeError, AttributeError) as error:
            raise Undecided(f"this problem or LMI cannot be built on symbols ({error})") from None
        failures = []
        for instance in instances:
            failures.append(failing_point(region, instance.lmi, instance.proof, instance.floor))
            if failures[-1] is None:
                self.cases.append(Settled(region, instance, is_positive(1 - instance.proof.rho2)))
                return
        self._refute(region, failures[0] or {})

    def _error_at(self, single: Region) -> InputError | None:
        try:
            self._instances(single)
        except InputError as error:
            return error
        return None

    def _refute(self, region: Region, point: OrthantPoint) -> None:
        """Confirm a failure on numbers. One that sits on a zero pivot shows only nearby."""
        self.cover.require_whole(region, point)
        self._try_point(region, point)
        for digits in NEARBY:
            moved = {
                i: point.get(i, fmpq(1)) * (1 + fmpq((i + 1) * (name not in COUNTS), 10**digits))
                for i, name in enumerate(self.names)
            }
            self._try_point(region, moved)
        reason = self.incomplete or self.cover.widened
        raise Undecided(reason or "a condition seems to fail, but no point shows it")

    def _try_point(self, region: Region, point: OrthantPoint) -> None:
        single = region.single(point)
        try:
            if not self.cover.contains(single):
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


def _checked(question: Question, deadline: float) -> Theorem:
    prover, theorem = _Prover(question), Theorem(question, "proved")
    try:
        prover.cover.run(prover.settle, deadline)
    except _Refuted as refuted:
        return replace(theorem, status="refuted", reason=refuted.reason, point=refuted.point.values)
    except OutOfTime:
        if not prover.undefined:
            raise
    if prover.undefined:
        point, error = prover.undefined[0]
        if not prover.cases:  # a mistake in the statement, wherever it is tried
            raise error
        if "limit" in str(error):  # of this program, and so no fault of the proof
            raise Undecided(str(error))
        reason = f"the problem or the proof is not defined there: {error}"
        return replace(theorem, status="refuted", reason=reason, point=point.values)
    if prover.doubts:
        raise prover.doubts[0]
    if not prover.cases:
        raise question.empty()
    return replace(theorem, cases=prover.cases)


def _refuted(question: Question, found: Counterexample) -> Theorem:
    point = found.sample.single.values
    return Theorem(question, "refuted", found.reason, point, witness=found.witness)


def _found(question: Question, deadline: float) -> Theorem:
    try:
        claim = found_theorem(question, deadline)
    except Counterexample as found:
        return _refuted(question, found)
    return Theorem(question, "proved", cases=claim.pieces, found=claim)


def _proposed(question: Question, deadline: float) -> Theorem:
    tried = []
    for rho in proposed_rates(question, deadline):
        if rho in tried:
            continue
        tried.append(rho)
        with suppress(Undecided), trying(f"trying the rate {rho}"):
            theorem = _found(question.with_rate(rho), deadline)
            if theorem.converges:
                return theorem
    if not tried:
        raise Undecided("no closed form or simple constant fits the rates at sample points")
    raise Undecided(f"no proof was found of the rates proposed: {'; '.join(tried)}")


def _has_unknowns(question: Question) -> bool:
    """If not, V is the measure and there is nothing to find."""
    source = question.proposal.setup.algorithm.source
    return bool(source.oracles) or len(source.states) > 1


def prove_proposal(
    proposal: Proposal, fixed: Mapping[str, Any], seconds: Any = SECONDS, find: bool = False
) -> Theorem:
    """With `find`, or if the proposal has no part of a proof, one is sought."""
    if not 0 < rational(seconds, "seconds") <= 10**6:
        raise InputError("the time limit must be between 0 and 1e6 seconds")
    if find and not proposal.domain:
        # At m = L the class has no inequality with function values.
        has_values = str(proposal.setup.options.get("measure")).strip().lower() == "value"
        proposal = proposal.updated({"domain": "0 < m < L" if has_values else USUAL_DOMAIN})
    if not proposal.domain:
        raise InputError(
            f'there is nothing to prove: give a domain such as "{USUAL_DOMAIN}", or --find for '
            f"that one. The shipped proofs are {', '.join(shipped_proofs())}; `check` tests plain "
            "numbers."
        )
    question, deadline = (
        Question.of(proposal, fixed),
        time.process_time() + float(rational(seconds)),
    )
    if find or not (proposal.gives_proof or proposal.has_rate):
        decide = _found if proposal.has_rate else _proposed
    else:
        decide = _checked if proposal.gives_proof or not _has_unknowns(question) else _found
    if decide is not _checked:
        known_keys(proposal.table, (*KEYS, *MATRICES), "key in [proof]")
        if "floor" in proposal.table:
            raise InputError("a floor is not searched for: leave it out, or give the whole proof")
    stopped = Theorem(question, "undecided", "the search was interrupted", interrupted=True)
    stage = "checking the proof" if decide is _checked else "seeking a proof"
    try:
        with (
            searching(
                lambda _: stopped,
            ),
            trying(stage),
        ):
            try:
                return decide(question, deadline)
            except IrrationalRoot:
                domain = replace(question.domain, prefers_edges=True)
                return decide(replace(question, domain=domain), deadline)
    except Counterexample as found:
        return _refuted(question, found)
    except OutOfTime:
        reason = f"the limit of {seconds} seconds of processor time was reached"
    except Undecided as doubt:
        is_all_fixed = fixed and not question.domain.variables
        reason = (
            f"{doubt}; a proof for all values may exist: fix none" if is_all_fixed else str(doubt)
        )
    return Theorem(question, "undecided", reason)


def prove(
    target: PathLike | Algorithm,
    *classes: Never,
    find: bool = False,
    lmi: str | None = None,
    history: int | None = None,
    assumptions: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    seconds: float = SECONDS,
    **proof: Any,
) -> Theorem:
    """Prove a rate on a whole domain, refute it at a point, or find it undecided.

    With no P and no multipliers they are searched for, and with no rate one is proposed.

    Args:
        target: a shipped proof or a method by name, a problem file, or an algorithm.
        find: search, whatever proof the target has. The domain is then 0 < m <= L by default.
        assumptions: the table of the first function, such as {"class": "sector"}.
        parameters: names to fix, as numbers or as expressions in the variables.
        seconds: the limit on processor time.
        proof: entries of [proof], such as `domain`, `rho`, `P` and `multipliers`.
    """
    if classes:
        raise InputError(
            "prove takes no class with numbers in it, as it covers a whole domain: write "
            f'prove(method, domain="{USUAL_DOMAIN}"), with assumptions={{"class": "sector"}} for '
            "another class. For one class with its numbers, use certify(method, f)"
        )
    proposal = Proposal.read(target, shipped=not find).posed_with(lmi, history, assumptions)
    return prove_proposal(proposal.updated(proof), parameters or {}, seconds, find)
