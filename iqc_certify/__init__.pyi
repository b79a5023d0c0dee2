"""The public API. Any other attribute is an algorithm of the catalogue."""

from .base.display import show_progress
from .base.errors import InputError, InvalidCertificate
from .base.progress import best_so_far
from .core.certificate import Certificate
from .core.checker import Claim, verify
from .core.classes.functions import (
    BoundedSet,
    Convex,
    ConvexLipschitz,
    GradientDominated,
    Indicator,
    Quadratic,
    Smooth,
    SmoothConvex,
    SmoothStronglyConvex,
    SmoothWeaklyConvex,
    StronglyConvex,
    SupportFunction,
    WeaklyConvex,
)
from .core.classes.operators import (
    Cocoercive,
    FixedPoint,
    Lipschitz,
    Monotone,
    StronglyMonotone,
    WeakMinty,
)
from .core.classes.pointwise import QuadraticConstraints, RestrictedSecant, Sector
from .core.classes.saddle import Saddle
from .core.noise import GradientNoise, RelativeError
from .methods.algorithm import Algorithm, algorithm, linear
from .methods.periodic import periodic
from .present.bound_result import BoundResult
from .present.decay_result import DecayResult
from .search.explaining import explain
from .search.horizon.bound import bound
from .search.result import Result
from .search.upper.shortening import shorten
from .spec.finite_sum import FiniteSum
from .spec.inequalities import inequality
from .spec.problem_file import load_problem
from .spec.written.algebra import RunScalar, RunVector
from .spec.written.oracles import RunOracle
from .spec.written.run import WrittenRun
from .studies.bound_case import BoundCase
from .studies.steady_state.regression import lms, logistic
from .studies.steady_state.study import noise
from .studies.sweep import Sweep, sweep
from .studies.tuning.decay import DecayTuning
from .studies.tuning.horizon.result import Design
from .studies.tuning.study import Tuning, tune
from .studies.worst_case import WorstCase, worst_case
from .symbolic.boundary import certify
from .symbolic.checking import check
from .symbolic.proving import prove
from .symbolic.symbolic_lmi import symbolic_lmi

__all__ = [
    "Algorithm",
    "BoundCase",
    "BoundResult",
    "BoundedSet",
    "Certificate",
    "Claim",
    "Cocoercive",
    "Convex",
    "ConvexLipschitz",
    "DecayResult",
    "DecayTuning",
    "Design",
    "FiniteSum",
    "FixedPoint",
    "GradientDominated",
    "GradientNoise",
    "Indicator",
    "InputError",
    "InvalidCertificate",
    "Lipschitz",
    "Monotone",
    "Quadratic",
    "QuadraticConstraints",
    "RelativeError",
    "RestrictedSecant",
    "Result",
    "RunOracle",
    "RunScalar",
    "RunVector",
    "Saddle",
    "Sector",
    "Smooth",
    "SmoothConvex",
    "SmoothStronglyConvex",
    "SmoothWeaklyConvex",
    "StronglyConvex",
    "StronglyMonotone",
    "SupportFunction",
    "Sweep",
    "Tuning",
    "WeakMinty",
    "WeaklyConvex",
    "WorstCase",
    "WrittenRun",
    "algorithm",
    "best_so_far",
    "bound",
    "certify",
    "check",
    "explain",
    "inequality",
    "linear",
    "lms",
    "load_problem",
    "logistic",
    "noise",
    "periodic",
    "prove",
    "shorten",
    "show_progress",
    "sweep",
    "symbolic_lmi",
    "tune",
    "verify",
    "worst_case",
]

__version__: str

def __getattr__(name: str) -> Algorithm: ...
