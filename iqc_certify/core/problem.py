"""A method together with everything assumed about its oracles."""

from dataclasses import dataclass, replace

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.core.classes.assumptions import Assumption
from iqc_certify.core.exact import shape
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.noise import AnchoredSampling, Noise, ObservationNoise, RelativeError
from iqc_certify.core.records import Record
from iqc_certify.core.system import Dynamics, System
from iqc_certify.core.text import number

MEASURES = {
    "distance": "|state[k] - state*|^2",
    "output": "|y[k] - x*|^2",  # y is the point of the step's first call
    "value": "objective[k] - objective*",  # at the first point where every function is called
    "residual": "|state[k+1] - state[k]|^2",
}


@dataclass(frozen=True)
class Problem(Record, kind="problem"):
    """Find x* where the oracles add up to zero, by running `system`."""

    system: Dynamics
    assumptions: dict[str, Assumption]  # by oracle name
    measure: str = "distance"  # the quantity that is to decay: a key of MEASURES
    noise: Noise | None = None
    mean: Assumption | None = None  # for a finite sum: about the mean of the oracles

    def __post_init__(self) -> None:
        system = self.system
        if set(self.assumptions) != set(system.oracles):
            raise InputError(
                f"the method calls {', '.join(system.oracles) or 'no oracle'}, but the "
                f"assumptions are about {', '.join(self.assumptions) or 'none'}"
            )
        in_a_sum = (
            len(system.oracles) > 1
            or isinstance(system, TableSystem)
            or getattr(system, "ridge", 0) != 0
        )
        for name, kind in (*self.assumptions.items(), ("the mean", self.mean)):
            if kind is not None and kind.stands_alone and in_a_sum:
                raise InputError(
                    f"{name} is one term of a sum, so it need not vanish at the solution, and "
                    f"cannot be assumed to be {kind.describe()}"
                )
        if str(self.measure) not in MEASURES:
            raise unknown_name("measure", self.measure, MEASURES)
        if self.measure != "distance" and not (isinstance(system, System) and system.calls):
            raise InputError(
                f"the measure {self.measure!r} needs a deterministic method with an oracle"
            )
        if self.measure == "value":
            growth = [kind.least_growth() for kind in self.assumptions.values()]
            if any(c is None for c in growth) or sum(c or 0 for c in growth) < 0:
                raise InputError(
                    "the measure 'value' needs function classes under which x* is a minimizer, "
                    "such as convex or gradient-dominated ones. Try the measure 'residual'."
                )
        if self.mean is not None and not self._calls_each_component_at_one_point():
            raise InputError("a finite sum needs a random method that calls each f_i at one point")
        if isinstance(system, TableSystem) and self._has_offsets():
            raise InputError("a table method cannot have constraints with offsets")
        if self.noise is not None:
            self._validate_noise()
        system.check_fixed_points()

    def _calls_each_component_at_one_point(self) -> bool:
        system = self.system
        if not isinstance(system, JumpSystem):
            return isinstance(system, TableSystem)
        points = system.C.tolist()
        once_each = 0 < len(system.calls) == len(system.oracles)
        return once_each and not any(system.D) and all(y == points[0] for y in points)

    def _validate_noise(self) -> None:
        system = self.system
        if not isinstance(system, System) or len({system.calls[i] for i in self.noisy_calls}) != 1:
            raise InputError(
                "noise needs a deterministic method with gradient steps on one function"
            )
        if self._has_offsets():
            raise InputError(
                "constraints with offsets describe the noise already: give one or other"
            )
        if isinstance(self.noise, RelativeError | ObservationNoise) and len(system.oracles) > 1:
            raise InputError(
                "this error needs a single function: with a second function, the gradient need not "
                "end at zero"
            )
        one_step = shape(system.B) == (1, 1) and system.C[0, 0] == 1
        if isinstance(self.noise, AnchoredSampling) and not (
            one_step and self.measure == "distance"
        ):
            raise InputError("epochs need a plain gradient step, measured by the distance")
        if isinstance(self.noise, AnchoredSampling) and not self.noise.replacement:
            raise InputError("epochs are analysed for sampling with replacement only")

    def _has_offsets(self) -> bool:
        kinds = [kind for kind in (*self.assumptions.values(), self.mean) if kind is not None]
        return any(one.constant != 0 for kind in kinds for one in kind.inequalities())

    @property
    def noisy_calls(self) -> list[int]:
        calls = range(len(self.system.calls)) if self.noise is not None else ()
        return [i for i in calls if self.system.D[i, i] == 0]

    @property
    def is_random(self) -> bool:
        """Whether claims about this problem hold in expectation."""
        noisy = self.noise is not None and self.noise.zero_mean
        return noisy or self._has_offsets() or not isinstance(self.system, System)

    def expanded(self) -> "Problem":
        """A table method written out as a jump system; any other problem as it is."""
        if not isinstance(self.system, TableSystem):
            return self
        system = self.system.expanded(self.system.n)
        assumptions = dict.fromkeys(system.oracles, self.assumptions["f_i"])
        return replace(self, system=system, assumptions=assumptions)

    def describe(self) -> list[str]:
        """The method and the assumptions, a line each."""
        lines = self.system.describe()
        lines += [f"{name} is {kind.describe()}" for name, kind in self.assumptions.items()]
        if self.mean is not None:
            lines.append(f"their mean f is {self.mean.describe()}")
        if self.noise is not None:
            noisy = self.system.calls[self.noisy_calls[0]]
            lines.append(
                f"at the explicit calls of {noisy}: " * (len(self.assumptions) > 1 or noisy != "f")
                + self.noise.describe()
            )
        if self.system.calls:
            ridge = getattr(self.system, "ridge", 0)
            total = (
                f"the mean of the oracles plus {number(ridge)} x* is"
                if ridge
                else "the oracles add up to"
            )
            single = len(self.assumptions) == 1 and isinstance(self.system, System)
            lines.append(f"x* is a point where {'the oracle returns' if single else total} zero")
        return lines
