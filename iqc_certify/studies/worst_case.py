"""A witness as something to run: functions, a starting point, and the method's run on them."""

import math
import os
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.base.files import PathLike
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import Claim, verify
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import Problem
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.core.text import bound
from iqc_certify.core.theorems.checker import NO_ONE_CASE, TheoremClaim
from iqc_certify.core.witnesses.linear import LinearWitness
from iqc_certify.core.witnesses.orbit import BITS, POINTWISE, Orbit, calls_by_oracle
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.outcome import Outcome
from iqc_certify.sdp.pencil import as_array
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.search.lower.orbits import slowest_orbit
from iqc_certify.search.lower.response import Numbers
from iqc_certify.search.result import Result
from iqc_certify.studies.arguments import count_between
from iqc_certify.studies.bound_case import BoundCase, bound_case
from iqc_certify.studies.case import Case
from iqc_certify.studies.interpolants import (
    Interpolant,
    LinearInterpolant,
    MoreauInterpolant,
    SectorInterpolant,
)
from iqc_certify.studies.stepping import Stepper
from iqc_certify.studies.worst_case_plot import draw_run, shown_steps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_STEPS = 10_000
MAX_STEPS = 200_000
PLANAR_TOLERANCE = 1e-6  # of the search in two dimensions, as for a rate by default
DECADES = 100  # that a run may shrink or grow: its squares must stay within floating point
PLANAR_IS_FOR_RATES = (
    "planar is for a rate: the example of a bound is drawn in its main coordinates"
)


class Trajectory(NamedTuple):
    """Arrays indexed by the step, then the state or the call, then the coordinate."""

    states: Numbers  # one step longer than the others
    points: Numbers
    gradients: Numbers

    @property
    def distances(self) -> Numbers:
        """Of the whole state from the solution."""
        return np.linalg.norm(self.states, axis=(1, 2))

    @property
    def rate(self) -> float:
        """The mean factor by which the distance changed in a step."""
        distances = self.distances
        return float((distances[-1] / distances[0]) ** (1 / len(self.points)))


@dataclass(frozen=True, repr=False)
class WorstCase(Case[Certificate]):
    """Members of the assumed classes, with the solution at zero, on which the method is slow.

    From `start`, its distance changes by the factor `rho` at each of the first `steps` steps.
    """

    steps: int
    _errors: Numbers | None = None  # of an orbit, by step and call

    @property
    def rho(self) -> float:
        return float(self.witness.rho)

    @property
    def period(self) -> int | None:
        """Of a cycle."""
        return self.witness.period if isinstance(self.witness, Orbit) else None

    @property
    def dimension(self) -> int:
        return len(next(iter(self.start.values())))

    def error(self, gradient: Numbers, step: int, call: int = 0) -> Numbers:
        """Under a relative error: what to add to the gradient at this step and call."""
        if self._errors is not None:
            return self._errors[step, call]
        if call not in self.certificate.problem.noisy_calls:
            return 0 * gradient
        return float(getattr(self.witness, "error", 0)) * gradient

    def run(self, steps: int | None = None) -> Trajectory:
        """Simulate the method from `start`, calling the functions at every step."""
        steps = self.steps if steps is None else count_between(steps, "steps", 1, self.steps)
        system = self.certificate.problem.system
        matrices = Stepper.of(system)
        states = np.empty((steps + 1, len(system.states), self.dimension))
        states[0] = list(self.start.values())
        y, u = np.zeros((2, steps, len(system.calls), self.dimension))

        def oracle(k: int, call: int, v: Numbers, size: float) -> Numbers:
            function = self.functions[system.calls[call]]
            y[k, call] = function.prox(v, size) if size else v
            u[k, call] = (v - y[k, call]) / size if size else function.grad(v)
            return u[k, call] + self.error(u[k, call], k, call)

        for k in range(steps):
            states[k + 1] = matrices.step(states[k], partial(oracle, k))
        return Trajectory(states, y, u)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The run on the objective's contours, and its distance. Saved if a path is given."""
        run = self.run(min(self.steps, shown_steps(self.rho, self.period)))
        rho = self.witness.rho
        return draw_run(run.points[:, 0], run.distances, self.value, rho, self.description, path)

    def __repr__(self) -> str:
        rho = bound(self.witness.rho, upper=False)
        quiet = ", with the noise at zero" if self.certificate.problem.is_random else ""
        return f"worst case: rho >= {rho}, on {self.description}{quiet}"


def worst_case(
    source: Result | BoundResult | Claim | BoundClaim | Certificate | BoundCertificate | PathLike,
    *,
    steps: int | None = None,
    planar: bool = False,
) -> WorstCase | BoundCase:
    """The witness behind a lower bound, as functions that you can run your own code on.

    Args:
        source: a result (`tight=True` gives the slowest witness), a certificate, or its file; of a
            rate, or of a bound after N steps. The other arguments are for a rate.
        steps: for how long the rate must last; by default 10000, or while floats can hold the run.
        planar: in place of a sum of spirals, take the slowest witness in two dimensions.
    """
    found: Outcome | Claim | BoundClaim | DecayClaim | None
    if isinstance(source, BoundResult):
        found = source.claim
    elif isinstance(source, DecayResult):  # the function on which there is no linear rate
        found = source.linear
    elif isinstance(source, Result | Claim | BoundClaim):
        found = source
    elif isinstance(source, Certificate | BoundCertificate | str | os.PathLike):
        if isinstance(checked := verify(source), TheoremClaim):
            raise InputError(NO_ONE_CASE)
        found = checked
    else:
        raise InputError(f"give a result, a certificate or its file, not {excerpt(source)}")
    if isinstance(found, DecayClaim):
        raise InputError("a sublinear bound has no one worst case: take that of `bound`, at some N")
    if found is None or found.certificate is None or found.certificate.witness is None:
        raise InputError("there is no worst case to show: no witness was found")
    if not isinstance(found, BoundClaim):
        return _of_rate(found.certificate, steps, planar)
    if planar:
        raise InputError(PLANAR_IS_FOR_RATES)
    case = bound_case(found)
    if steps is not None and steps != case.steps:
        raise InputError("the example of a bound has its own number of steps: seek another bound")
    return case


def _of_rate(certificate: Certificate, steps: int | None, planar: bool) -> WorstCase:
    problem, witness = certificate.problem, certificate.witness
    assert witness is not None
    if planar and isinstance(witness, Orbit) and len(witness.spirals) > 1:
        linear = slowest_linear(problem)
        low = 0 * witness.rho if linear is None else linear.rho
        flat = slowest_orbit(problem, low, witness.rho, PLANAR_TOLERANCE, planar=True) or linear
        if flat is None:
            raise InputError("no witness in two dimensions was found")
        certificate, witness = replace(certificate, witness=flat), flat
    if not problem.system.calls:
        raise InputError("a linear system calls no function, so it has no worst one")
    if witness.rho > 10**DECADES:
        raise InputError("the method diverges too fast to run in floating point")
    decay = abs(math.log10(float(witness.rho) + 10.0**-DECADES))
    most = min(MAX_STEPS, round(DECADES / decay)) if decay else MAX_STEPS
    steps = (
        min(DEFAULT_STEPS, most) if steps is None else count_between(steps, "steps", 1, MAX_STEPS)
    )
    if steps > most:
        raise InputError(
            f"steps must be a whole number from 1 to {most}: by then the distance has changed by "
            f"the factor 1e{DECADES}"
        )
    if isinstance(witness, Orbit):
        return _of_orbit(certificate, witness, steps)
    if problem.epoch is not None:
        raise InputError("the witness's rate is per epoch, and a run is shown by steps")
    if not (isinstance(witness, LinearWitness) or problem.is_random):
        raise InputError(
            f"the method is slowest on {witness.describe(problem)}. A run is shown only for a "
            "method in discrete time that calls nothing but its oracles"
        )
    if isinstance(witness, LinearWitness) and not problem.system.is_random:
        (_, step), *random_parts = witness.loop(replace(problem, measure="distance")).steps
        if not random_parts:  # so the witness has its rate in the run whose noise is zero
            return _of_linear(certificate, witness, as_array(step), steps)
    raise InputError(
        f"the witness, {witness.describe(problem)}, is slow on average over random runs, so "
        "there is no single run to show"
    )


def _real(planes: Numbers) -> Numbers:
    """Each complex coordinate as two real ones."""
    return np.ascontiguousarray(planes, dtype=complex).view(float)


def _of_orbit(certificate: Certificate, orbit: Orbit, steps: int) -> WorstCase:
    problem = certificate.problem
    with working_precision(BITS):
        planes = orbit.planes(problem)
        logs = np.array([complex(plane.z.log()) for plane in planes])
    state, y, u, error = (
        np.array([[complex(entry) for entry in getattr(plane, part)] for plane in planes]).T
        for part in ("state", "y", "u", "error")
    )
    distinct = min(steps + 1, orbit.period or steps + 1)
    powers = np.exp((np.arange(steps + 1) % distinct)[:, None, None] * logs)
    values = abs(powers[:distinct, :, 0]) ** 2 * np.array(orbit.values, dtype=float)
    functions: dict[str, Interpolant] = {}
    for name, calls in calls_by_oracle(problem).items():
        size = 2 * len(planes)
        if orbit.is_idle(calls):
            functions[name] = LinearInterpolant(np.eye(size), np.zeros((size, size)))
        else:
            points, slopes = (_real(powers[:distinct] * M[calls]).reshape(-1, size) for M in (y, u))
            functions[name] = _through(problem, name, points, slopes, values[:, calls].ravel())
    start = dict(zip(problem.system.states, _real(state), strict=True))
    errors = _real(powers * error) if error.any() else None
    return WorstCase(certificate, functions, start, steps, errors)


def _through(problem: Problem, name: str, y: Numbers, u: Numbers, f: Numbers) -> Interpolant:
    kind: Any = problem.assumptions[name]
    if kind.kind not in POINTWISE and (curvature := kind.curvature()) is not None:
        low, high = curvature
        return MoreauInterpolant(y, u, f, float(low), math.inf if high is None else float(high))
    if kind.is_function:
        return SectorInterpolant(y, u, float(kind.m), float(kind.L))
    if y.shape[1] > 2 or problem.system.calls.count(name) > 1:
        raise InputError(f"only the points of {name} are known, and no formula: try planar")
    slope = complex(*u[0]) / complex(*y[0])
    return LinearInterpolant(
        np.eye(2), np.array([[slope.real, -slope.imag], [slope.imag, slope.real]])
    )


def _of_linear(
    certificate: Certificate, witness: LinearWitness, step: Numbers, steps: int
) -> WorstCase:
    """The start is an eigenvector. Scalar oracles act on a plane, where it may be complex."""
    system = certificate.problem.system
    eigenvalues, vectors = np.linalg.eig(step)
    vector = vectors[:, abs(abs(eigenvalues) - float(witness.rho)).argmin()]
    state = (vector / vector[abs(vector).argmax()]).reshape(len(system.states), -1)
    scalar = state.shape[1] == 1
    functions: dict[str, Interpolant] = {
        name: LinearInterpolant(
            *(np.kron(as_array(M), np.eye(2 if scalar else 1)) for M in (graph.Y, graph.U))
        )
        for name, graph in witness.oracles.items()
    }
    start = dict(zip(system.states, _real(state) if scalar else state.real, strict=True))
    return WorstCase(certificate, functions, start, steps)
