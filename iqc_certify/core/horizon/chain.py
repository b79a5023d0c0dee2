"""The proof of a bound: a chain of small identities that add up.

Cuts divide the vectors of a transcript into stages, and each fact is used in the stage of its last
vector. V_k is a quadratic form in vectors from before cut k, with V_0 = V_end = 0. Stage k shows

    l_k + V_k - V_k+1 >= 0,

where l_k has the function values and constants of its facts, times their multipliers. One more
identity shows bound - worst - sum l_k >= 0, and all of them add up to worst <= bound. A stage
takes as free only its new vectors and a basis of the earlier ones that are still needed, so the
cost is linear in the length of the run.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import ONE, ZERO, echelon, require_tractable, selector, stack, zeros
from iqc_certify.core.forms import NOTHING, Form, constant, function_value, weighted_sum
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.transcript import WORST, Transcript, vectors_in
from iqc_certify.core.kernel import Fact, FactName, Identity, MatrixFact, Span

MAX_FREE = 150  # in one stage
MAX_WORK = 3 * 10**7  # for the entries of the stages' matrices, and for their elimination
MAX_BITS = 2 * 10**8  # in the coordinates of all vectors
Difference: TypeAlias = tuple[int, int]  # one vector less another, which may be vector 0


class Preference(NamedTuple):
    """Another basis for each stage. It changes nothing that is proved."""

    carried: Callable[[list[int]], list[Difference]]  # candidates, from the vectors still needed
    leaning: Mapping[int, tuple[int, fmpq]]  # for a free u: an earlier y and the m of u - m y


PLAIN = Preference(lambda _: [], {})


@dataclass(frozen=True)
class ChainProof:
    cuts: tuple[int, ...]  # the first vector of each stage but the first
    potentials: tuple[Form, ...]  # V at each cut
    multipliers: dict[FactName, fmpq]
    matrices: dict[FactName, fmpq_mat]  # the multipliers of matrix facts


class Stage(NamedTuple):
    facts: list[Fact | MatrixFact]
    span: Span  # its vectors, from vector 0 on, in terms of the `basis`
    basis: list[Difference]  # what it takes as free, but for any leaning
    carried: int  # how many of those come from earlier stages


def last_uses(run: Transcript, stage_of: Sequence[int], uses: Sequence[set[int]]) -> list[int]:
    """The last stage that needs each vector, or -1. `uses` has the vectors that each mentions."""
    last = [-1] * len(run.vectors)
    for stage, numbers in enumerate(uses):
        for number in numbers:
            last[number] = stage
    for number in reversed(range(len(last))):
        if last[number] >= 0:
            for earlier, _ in run.vectors[number].terms or ():
                last[earlier] = max(last[earlier], stage_of[number])
    return last


class Outline:
    """Which facts and vectors each stage has. It is cheap, and says what the chain will cost."""

    def __init__(
        self,
        facts: Facts,
        cuts: Sequence[int],
        names: Iterable[FactName],
        potentials: Sequence[Form] = (),
    ) -> None:
        run = facts.run
        ends = [*cuts, len(run.vectors)]
        if any(start >= end for start, end in zip([0, *cuts], ends, strict=True)):
            raise InvalidCertificate("the cuts must increase, and lie within the run")
        if len(potentials) > len(cuts):
            raise InvalidCertificate("the proof needs one V for each cut")
        self.run, self.cuts = run, tuple(cuts)
        stage_of = [bisect_right(cuts, number) for number in range(len(run.vectors))]
        self.facts: list[list[Fact | MatrixFact]] = [[] for _ in ends]
        uses: list[set[int]] = [set() for _ in ends]
        for fact, vectors in map(facts.find, names):
            stage = stage_of[max(vectors, default=0)]
            self.facts[stage].append(fact)
            uses[stage] |= vectors
        for stage, potential in enumerate(potentials, start=1):
            if any(not 0 <= number < cuts[stage - 1] for number in vectors_in(potential)):
                raise InvalidCertificate("V may use only vectors from before its cut")
            uses[stage] |= vectors_in(potential)
        last = last_uses(run, stage_of, uses)
        self.old: list[list[int]] = []  # of each stage: the earlier vectors that are still needed
        self.new: list[list[int]] = []
        needed, work = list[int](), 0
        for stage, (start, end) in enumerate(zip([1, *cuts], ends, strict=True)):
            self.old.append([number for number in needed if last[number] >= stage])
            self.new.append([number for number in range(start, end) if last[number] >= 0])
            needed = self.old[-1] + self.new[-1]
            if (work := work + len(needed) ** 2) > MAX_WORK:
                raise InvalidCertificate("the stages of the proof are too large to check")


class Chain:
    def __init__(self, outline: Outline, prefer: Preference = PLAIN) -> None:
        self.cuts, self.stages = outline.cuts, list[Stage]()
        lines, rows = outline.run.vectors, {0: fmpq_mat(1, 0)}
        bits = work = 0
        for facts, old, new in zip(outline.facts, outline.old, outline.new, strict=True):
            candidates = [*prefer.carried(old), *((number, 0) for number in old)]
            carried, coordinates = _basis(candidates, rows)
            fresh = [number for number in new if lines[number].terms is None]
            size, padding = len(carried) + len(fresh), [ZERO] * len(fresh)
            if (work := work + size**3) > MAX_WORK:
                raise InvalidCertificate("the stages of the proof are too large to check")
            if size > MAX_FREE:
                raise InvalidCertificate(f"a stage is limited to {MAX_FREE} free vectors")
            rows = {0: zeros(fmpq_mat, 1, size)}
            for number, line in zip(old, coordinates[len(candidates) - len(old) :], strict=True):
                rows[number] = fmpq_mat(1, size, line + padding)
            for position, number in enumerate(fresh, start=len(carried)):
                rows[number] = selector(fmpq_mat, size, position)
            for number in new:
                if (terms := lines[number].terms) is not None:
                    rows[number] = sum((rows[i] * weight for i, weight in terms), start=rows[0])
                elif number in prefer.leaning:
                    y, slope = prefer.leaning[number]
                    if y >= number:
                        raise InvalidCertificate("a vector can lean only on an earlier one")
                    rows[number] = rows[number] + rows[y] * slope
                if (bits := bits + sum(map(fmpq.height_bits, rows[number].entries()))) > MAX_BITS:
                    raise InvalidCertificate("the numbers in the stages are too long to check")
            span, basis = Span(list(rows), stack(*rows.values())), [(i, 0) for i in fresh]
            self.stages.append(Stage(facts, span, carried + basis, len(carried)))

    def identities(self, proof: ChainProof, bound: fmpq) -> Iterator[Identity]:
        if proof.cuts != self.cuts or len(proof.potentials) != len(self.cuts):
            raise InvalidCertificate("the proof needs one V for each cut")
        V, handed_on = [NOTHING, *proof.potentials, NOTHING], []
        for k, stage in enumerate(self.stages):
            uses = [
                (f, proof.multipliers.get(f.name, ZERO)) for f in stage.facts if isinstance(f, Fact)
            ]
            matrix_uses = [
                (fact, proof.matrices[fact.name])
                for fact in stage.facts
                if isinstance(fact, MatrixFact) and fact.name in proof.matrices
            ]
            numbers = [*(w for _, w in uses), *V[k].gram.values(), *V[k + 1].gram.values()]
            numbers += [entry for _, matrix in matrix_uses for entry in matrix.entries()]
            require_tractable(
                numbers, max([len(stage.basis), 1, *(M.nrows() for _, M in matrix_uses)])
            )
            used = [(weight, fact.form) for fact, weight in uses]
            used += [(ONE, fact.weighted(multiplier)) for fact, multiplier in matrix_uses]
            linear = weighted_sum((w, Form({}, form.values, form.constant)) for w, form in used)
            handed_on.append((-ONE, linear))
            target = linear + V[k] - V[k + 1]
            yield Identity(f"stage {k} of the proof", target, uses, matrix_uses, stage.span)
        rest = weighted_sum([(ONE, constant(bound) - function_value(WORST)), *handed_on])
        yield Identity("the sum of the stages", rest, [])


def _basis(
    candidates: list[Difference], rows: dict[int, fmpq_mat]
) -> tuple[list[Difference], list[list[fmpq]]]:
    """The first candidates that span them all, and the coordinates of each candidate in those."""
    if not candidates:
        return [], []
    reduced, pivots = echelon(stack(*(rows[a] - rows[b] for a, b in candidates)).transpose())
    return [candidates[pivot] for pivot in pivots], reduced.transpose().tolist()
