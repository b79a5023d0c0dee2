"""A noise study from Python arguments, or from what a problem file or a command states."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.classes.assumptions import SmoothStronglyConvex
from iqc_certify.core.inputs import exact_matrix
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError, nonnegative
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope
from iqc_certify.spec.options import Options
from iqc_certify.spec.posing import Posed, pose
from iqc_certify.spec.problem_file import known_keys
from iqc_certify.spec.setup import NOISE_NAMES, Setup
from iqc_certify.studies.arguments import noise_constants
from iqc_certify.studies.steady_state.models import Model, Quadratic
from iqc_certify.studies.steady_state.regression import lms, logistic
from iqc_certify.studies.steady_state.result import NoiseStudy, with_noise

HIGHER_CONSTANTS = ("sigma4", "beta4", "K")
MATRICES, _NUMBERS = ("covariance", "hessian", "noise_covariance"), ("reg", "noise_variance")
_DATA = {"data": str, "target": str, "decimal": str, "standardize": bool, "intercept": bool}
_REGRESSION = (*_DATA, "drop", "covariance", "reg")
_KINDS = {
    "lms": (*_REGRESSION, "noise_variance"),
    "logistic": _REGRESSION,
    "quadratic": ("hessian", "noise_covariance"),
}


def noise(
    algorithm: Algorithm,
    *assumptions: Any,
    sigma2: Any = None,
    beta2: Any = None,
    delta: Any = None,
    hessian: Any = None,
    noise_covariance: Any = None,
    noise: GradientNoise | RelativeError | None = None,
    measure: str | None = None,
    **more: Any,
) -> NoiseStudy:
    """Study an algorithm whose gradients have errors s.

    Args:
        assumptions: classes as for `certify`, or a model from `lms` or `logistic`.
        sigma2, beta2: E s = 0 and E|s|^2 <= beta2 |y - x*|^2 + sigma2, given the past.
        delta: in place of those, |s| <= delta |grad f(y)|.
        noise: either of those as an object, as for `certify`.
        hessian, noise_covariance: at the minimizer, for the long-term model.
        more: the options of `certify`; and for the explicit bounds, `K` with
            |Hessian(y) - H| <= K |y - x*|, and `beta4`, `sigma4` with
            E|s|^4 <= beta4 |y - x*|^4 + sigma4.
    """
    if noise is not None:
        if any(given is not None for given in (sigma2, beta2, delta)):
            raise InputError("give either noise, or sigma2, beta2 and delta")
        sigma2, beta2, delta = map(noise_constants(noise).get, ("sigma2", "beta2", "delta"))
    higher = {name: nonnegative(more.pop(name), name) for name in HIGHER_CONSTANTS if name in more}
    for name in more.keys() - Options.__dataclass_fields__:
        raise unknown_name("argument", name, [*Options.__dataclass_fields__, *HIGHER_CONSTANTS])
    model = next((given for given in assumptions if isinstance(given, Model)), None)
    classes = [given for given in assumptions if given is not model]
    gradient_noise = any(given is not None for given in (sigma2, beta2, hessian, noise_covariance))
    if (model is not None) + gradient_noise + (delta is not None) > 1:
        raise InputError("give only one of: a model, a relative error delta, and gradient noise")
    if hessian is not None:
        model = Quadratic(hessian, noise_covariance, sigma2, beta2)
    elif noise_covariance is not None:
        raise InputError("a noise covariance needs the Hessian beside it")
    errors: Noise | None = None if delta is None else RelativeError(delta)
    if model is not None:
        errors, classes = model.noise, classes or [SmoothStronglyConvex(*model.constants[:2])]
    elif gradient_noise:
        errors = GradientNoise(*(0 if given is None else given for given in (sigma2, beta2)))

    def pose_with(values: Mapping[str, Any]) -> Posed:
        return pose(algorithm(**values) if values else algorithm, classes, errors, measure)

    options = Options.read(Scope(pose_with({}).parameters), **more)
    study = NoiseStudy(algorithm, pose_with, options, model, higher)
    return study if model is None or "alpha" in algorithm.given else study.with_safe_step()


def model_table(table: dict[str, Any]) -> dict[str, Any]:
    """A table [model], with its keys and the types of their values checked."""
    table = known_keys(table, ("kind", *_DATA, "drop", *MATRICES, *_NUMBERS), "key in [model]")
    for key, value in table.items():
        if not isinstance(value, {**_DATA, "kind": str, "drop": (str, list)}.get(key, object)):
            raise InputError(f"{key} in [model] cannot be {excerpt(value)}")
    return table


def studies_of(setup: Setup, table: Mapping[str, Any]) -> list[NoiseStudy]:
    """One study for each case. `table` describes the model, and is empty if there is none."""
    arguments, scope = dict(table), Scope({})
    kind = arguments.pop("kind", "lms" if {"data", "covariance"} & table.keys() else "quadratic")
    kind = kind.strip().lower()
    if kind not in _KINDS:
        raise unknown_name("model", kind, _KINDS)
    for key, value in arguments.items():
        if key not in _KINDS[kind]:
            needs = "data or a covariance" if kind == "quadratic" else "another kind of model"
            raise InputError(f"{key} does not apply to the {kind} model: it needs {needs}")
        if key in MATRICES:
            arguments[key] = exact_matrix(value, f"the {key.replace('_', ' ')}", scope.evaluate)
        elif key in _NUMBERS:
            arguments[key] = scope.evaluate(value, key)
    if kind == "quadratic" and table and "hessian" not in arguments:
        raise InputError("the long-term model needs the Hessian")
    model = None if kind == "quadratic" else (lms if kind == "lms" else logistic)(**arguments)
    return [_study(case, model, arguments) for case in setup.expanded()]


def _study(setup: Setup, model: Model | None, arguments: dict[str, Any]) -> NoiseStudy:
    algorithm, values = setup.algorithm, dict(setup.values)
    own_names = set(algorithm.parameter_names)
    given = Scope(setup.tables()[1])
    higher = {
        name: nonnegative(given.evaluate(values.pop(name), name), name)
        for name in HIGHER_CONSTANTS
        if name in values and name not in own_names
    }
    if model is not None or arguments:
        if algorithm.samples:
            raise InputError("a model does its own sampling: use gradient in place of sgd")
        stated = {name: given[name] for name in NOISE_NAMES if name in values.keys() - own_names}
        for name in (name for name in stated if model is not None or name == "delta"):
            raise InputError(f"the model determines the noise: leave {name} out")
        model = model or Quadratic(**arguments, **stated)
        smooth = {
            oracle: {"class": "smooth-strongly-convex"} for oracle in algorithm.source.oracles[:1]
        }
        setup = replace(setup, assumptions=setup.assumptions or smooth)
        curvatures = {"m": model.constants.m, "L": model.constants.L}
        values = {k: v for k, v in curvatures.items() if k not in given.definitions} | values
        values = {k: v for k, v in values.items() if k not in stated}
    setup = replace(setup, values=values, measure=setup.measure or ("output" if model else None))

    def pose_with(changes: Mapping[str, Any]) -> Posed:
        posed = setup.with_values(changes).pose()[0]
        return posed if model is None else replace(with_noise(posed, model.noise), reference=None)

    options = Options.read(setup.pose()[1], **setup.options)
    study = NoiseStudy(algorithm, pose_with, options, model, higher)
    return study if model is None or "alpha" in values else study.with_safe_step()
