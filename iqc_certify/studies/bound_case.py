"""The example of a bound after N steps, as something to run."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.core.exact import outward
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.horizon.members import Members
from iqc_certify.core.horizon.method import Horizon
from iqc_certify.core.horizon.transcript import WORST
from iqc_certify.core.text import significant
from iqc_certify.present.horizon.names import Names
from iqc_certify.present.horizon.points import FloatRun, in_floats, solution_of
from iqc_certify.search.lower.response import Numbers
from iqc_certify.studies.arguments import count_between
from iqc_certify.studies.bound_case_plot import Picture, draw_example
from iqc_certify.studies.case import Case
from iqc_certify.studies.example_functions import Points, of_member, through
from iqc_certify.studies.example_measures import measures_along

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class BoundRun(NamedTuple):
    """For a written run, each point at which an oracle is asked counts as a step with one state."""

    states: Numbers  # by step k = 0, ..., N, then by state, then by coordinate
    measures: Numbers  # the measure at each k, or nan; of a written run, each that was listed
    attained: float  # what the bound is about: the last of them, or the least


@dataclass(frozen=True, repr=False)
class BoundCase(Case[BoundCertificate]):
    """Members of the assumed classes on which, from `start`, the measure is `bound_lower`.

    The `start` of a written run has every vector that is free and that no call returns.
    """

    claim: BoundClaim
    points: dict[str, Points]  # by oracle name
    _floats: FloatRun
    _names: Names

    @property
    def bound_lower(self) -> float | None:
        return outward(self.claim.bound_lower, upper=False)

    @property
    def steps(self) -> int | None:
        """N. A written run does not count its steps."""
        problem = self.certificate.problem
        return problem.count if isinstance(problem, Horizon) else None

    @property
    def dimension(self) -> int:
        return int(self._floats.vectors.shape[1])

    @property
    def main_dimension(self) -> int:
        """How many of the first coordinates matter: it is 100 times thinner along the others."""
        return self._floats.main_dimension

    @property
    def solution(self) -> Numbers | None:
        """x*, unless a written run has none."""
        number = solution_of(self.certificate.problem.transcript)
        return None if number is None else self._floats.vectors[number]

    @cached_property
    def vectors(self) -> dict[str, Numbers]:
        """Every vector of the run, errors included, by the name that `explain` gives it."""
        return dict(zip(self._names.vectors[1:], self._floats.vectors[1:], strict=True))

    @cached_property
    def scalars(self) -> dict[str, float]:
        """Likewise every function value, and each free scalar of a written run."""
        named = list(zip(self._names.scalars, self._floats.scalars.tolist(), strict=True))
        return dict(named[WORST + 1 :])

    def run(self, steps: int | None = None) -> BoundRun:
        """The run that the checker accepted, or its first steps.

        Its errors, and its subgradients at kinks, are the example's own.
        """
        problem, vectors = self.certificate.problem, self._floats.vectors
        if not isinstance(problem, Horizon):
            if steps is not None:
                raise InputError("a written run does not count its steps, so it runs to its end")
            run = problem.transcript
            measures = np.array([self._floats.value_of(form) for form in run.measures])
            asked = dict.fromkeys(visit.y for visit in run.visits if visit.role != "solution")
            return BoundRun(vectors[list(asked)][:, None], measures, float(measures.min()))
        last = problem.count if steps is None else count_between(steps, "steps", 0, problem.count)
        iterates = problem.expansion
        states = vectors[[list(state) for state in iterates.states.values()]]
        measures = measures_along(problem, iterates, self._floats, self.functions)[: last + 1]
        attained = measures.min() if problem.iterate == "best" else measures[-1]
        return BoundRun(states[: last + 1], measures, float(attained))

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The run on the function or on its contours, and the measure. Saved if a path is given."""
        run = self.run()
        if not run.states.size:
            raise InputError("this run asks no oracle, so it has no points to draw: see vectors")
        picture = Picture(
            self.claim,
            self.functions,
            self.points,
            run.states,
            run.measures,
            self.solution,
            self.main_dimension,
        )
        return draw_example(picture, path)

    def __repr__(self) -> str:
        assert self.claim.bound_lower is not None
        lower = significant(self.claim.bound_lower, upper=False)
        when = "" if self.steps is None else f" after {self.steps} step{'s' * (self.steps != 1)}"
        text = f"worst case{when}: measure >= {lower}, on {self.description}"
        if self.main_dimension < self.dimension:
            text += f", of which {self.main_dimension} matter{'s' * (self.main_dimension == 1)}"
        if self.claim.status == "unbounded":
            text += "; it can be enlarged without limit, so there is no bound"
        return text


def bound_case(claim: BoundClaim) -> BoundCase:
    certificate = claim.certificate
    problem, example = certificate.problem, certificate.witness
    assert example is not None
    run, names = problem.transcript, Names.of(problem)
    vectors, scalars, _ = floats = in_floats(run, example)
    if not floats.is_in_range:
        raise InputError("the example's numbers are too large to run in floating point")
    points, functions = {}, {}
    for name, kind in run.assumptions.items():
        visits = [visit for visit in run.visits if visit.oracle == name]
        if kind.is_zero_on_domain and not isinstance(example, Members):  # a probe may be outside
            visits = [visit for visit in visits if visit.role != "probe"]
        y, u = vectors[[visit.y for visit in visits]], vectors[[visit.u for visit in visits]]
        f = np.array([0.0 if visit.value is None else scalars[visit.value] for visit in visits])
        points[name] = Points(list(map(names.point, visits)), y, u, f if kind.is_function else None)
        if isinstance(example, Members):
            functions[name] = of_member(example.oracles[name], vectors.shape[1])
        else:
            functions[name] = through(name, kind, points[name])
    if isinstance(problem, Horizon):
        first = dict(zip(problem.states, problem.expansion.states[0], strict=True))
    else:
        first = {names.vectors[number]: number for number in run.inputs}
    start = {name: vectors[number].copy() for name, number in first.items()}
    return BoundCase(certificate, functions, start, claim, points, floats, names)
