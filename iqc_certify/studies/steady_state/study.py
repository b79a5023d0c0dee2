"""A noise study from Python arguments, or from what a problem file or a command states."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.core.classes.functions import SmoothStronglyConvex
from iqc_certify.core.inputs import nested_rows
from iqc_certify.core.noise import GradientNoise, Noise, RelativeError, nonnegative
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope, whole_number
from iqc_certify.methods.matrix_files import loaded, names_a_file
from iqc_certify.spec.options import OPTIONS
from iqc_certify.spec.problem_file import known_keys
from iqc_certify.spec.spec import NOISE_NAMES, Spec
from iqc_certify.studies.arguments import noise_constants
from iqc_certify.studies.steady_state import plots, summary
from iqc_certify.studies.steady_state.case import NoiseCase
from iqc_certify.studies.steady_state.models import Model, Quadratic, is_complex
from iqc_certify.studies.steady_state.regression import READING, Regression, lms, logistic
from iqc_certify.studies.steady_state.result import NoiseResult
from iqc_certify.studies.steady_state.split import Split

HIGHER_CONSTANTS = ("sigma4", "beta4", "K", "Ks", "Ks2", "Ks_power")
MATRICES, _NUMBERS = ("covariance", "hessian", "noise_covariance"), ("reg", "noise_variance")
_DATA = {"data": str, "target": str | int, "standardize": bool, "intercept": bool, **READING}
_REGRESSION = (*_DATA, "drop", "covariance", "reg")
_KINDS = {
    "lms": (*_REGRESSION, "noise_variance", "circular"),
    "logistic": _REGRESSION,
    "quadratic": ("hessian", "noise_covariance"),
}


class NoiseStudy(NoiseResult):
    """A result that can be shown."""

    plot = plots.learning_curve
    plot_steps = plots.against_step
    plot_tradeoff = plots.tradeoff
    to_dict = summary.as_dict
    __repr__ = summary.as_text


def noise(
    algorithm: Algorithm | str | Spec,
    *assumptions: Any,
    sigma2: Any = None,
    beta2: Any = None,
    delta: Any = None,
    hessian: Any = None,
    noise_covariance: Any = None,
    noise: GradientNoise | RelativeError | None = None,
    **more: Any,
) -> NoiseStudy:
    """Study an algorithm whose gradients have errors s, or one that draws, gossips or switches.

    Args:
        algorithm: or a problem from `load_problem`, which may have a [model].
        assumptions: classes as for `certify`, or a model from `lms` or `logistic`.
        sigma2, beta2: E s = 0 and E|s|^2 <= beta2 |y - x*|^2 + sigma2, given the past.
        delta: in place of those, |s| <= delta |grad f(y)|.
        noise: either of those as an object, as for `certify`.
        hessian, noise_covariance: at the minimizer, for the long-term model.
        more: the options of `certify`; and for the explicit bounds, `K` with
            |Hessian(y) - H| <= K |e| for e = y - x*; `beta4`, `sigma4` with
            E|s|^4 <= beta4 |e|^4 + sigma4; and `Ks`, `Ks_power`, `Ks2` with
            |E ss' - Rs| <= Ks |e|^Ks_power + Ks2 |e|^2, where Rs is E ss' at x*.
    """
    if noise is not None:
        if any(given is not None for given in (sigma2, beta2, delta)):
            raise InputError("give either noise, or sigma2, beta2 and delta")
        sigma2, beta2, delta = map(noise_constants(noise).get, ("sigma2", "beta2", "delta"))
    higher = {name: nonnegative(more.pop(name), name) for name in HIGHER_CONSTANTS if name in more}
    if unknown := more.keys() - OPTIONS.keys():
        raise unknown_name("argument", min(unknown), [*OPTIONS, *HIGHER_CONSTANTS])
    model = next((given for given in assumptions if isinstance(given, Model)), None)
    classes = [given for given in assumptions if given is not model]
    gradient_noise = any(given is not None for given in (sigma2, beta2, hessian, noise_covariance))
    if [model is not None, gradient_noise, delta is not None].count(True) > 1:
        raise InputError("give only one of: a model, a relative error delta, and gradient noise")
    if hessian is not None:
        model = Quadratic(hessian, noise_covariance, sigma2, beta2)
    elif noise_covariance is not None:
        raise InputError("a noise covariance needs the Hessian beside it")
    errors: Noise | None = None if delta is None else RelativeError(delta)
    if model is None and gradient_noise:
        errors = GradientNoise(*(0 if given is None else given for given in (sigma2, beta2)))
    if isinstance(algorithm, Algorithm) and not classes and _is_split(algorithm, model):
        spec = Spec(algorithm).with_options(more)
    else:
        if model is not None and not classes and not isinstance(algorithm, Spec):
            classes = [SmoothStronglyConvex(model.constants.m, model.constants.L)]
        spec = Spec.of(algorithm, classes, errors, **more)
    if model is not None:
        if spec.model:
            raise InputError("the problem has a [model] of its own")
        spec = replace(spec, model=model)
    (study,) = studies_of(spec, higher)
    return study()


def studies_of(
    spec: Spec, higher: Mapping[str, fmpq] | None = None
) -> list[Callable[[], NoiseStudy]]:
    """A study to run for each case. `higher` holds HIGHER_CONSTANTS that are not its values."""
    model = spec.model if isinstance(spec.model, Model) else _read_model(model_table(spec))
    cases = replace(spec, model=None).expanded()
    return [partial(_study, case, model, higher or {}) for case in cases]


def model_table(spec: Spec) -> dict[str, Any]:
    """The table [model], with its keys and the types of their values checked."""
    keys = ("kind", *_DATA, "drop", "circular", *MATRICES, *_NUMBERS)
    table = known_keys(spec.model or {}, keys, "key in [model]")
    types: dict[str, Any] = {**_DATA, "kind": str, "drop": str | int | list | tuple}
    types["circular"] = bool
    if wrong := [key for key in table if not isinstance(table[key], types.get(key, object))]:
        raise InputError(f"{wrong[0]} in [model] cannot be {excerpt(table[wrong[0]])}")
    if "data" in table:
        table["data"] = os.path.join(spec.folder, table["data"])
    for key in table.keys() & MATRICES:
        if names_a_file(table[key]):
            table[key] = os.path.join(spec.folder, str(table[key]).strip())
    return table


def _read_model(table: Mapping[str, Any]) -> Model | dict[str, Any] | None:
    """A regression; or the matrices of a quadratic, to which each case adds sigma2 and beta2."""
    if not table:
        return None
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
            name = f"the {key.replace('_', ' ')}"
            rows = nested_rows(loaded(value, key, real=not arguments.get("circular")), name)
            arguments[key] = [
                [x if is_complex(x) else scope.evaluate(x, f"an entry of {name}") for x in row]
                for row in rows
            ]
        elif key in _NUMBERS:
            arguments[key] = scope.evaluate(value, key)
    if kind != "quadratic":
        return (lms if kind == "lms" else logistic)(**arguments)
    if "hessian" not in arguments:
        raise InputError("the long-term model needs the Hessian")
    return arguments


def _study(
    spec: Spec, model: Model | dict[str, Any] | None, higher: Mapping[str, fmpq]
) -> NoiseStudy:
    algorithm, values, names = spec.algorithm, dict(spec.values), spec.names()
    scope = Scope(names.definitions)
    stated_higher = {
        name: nonnegative(scope.evaluate(values.pop(name), name), name)
        for name in HIGHER_CONSTANTS
        if name in values and name not in algorithm.parameter_names
    }
    higher = stated_higher | dict(higher)
    if model is None:
        return NoiseStudy.of(NoiseCase(replace(spec, values=values), None, higher))

    solved = NoiseStudy.of if "alpha" in algorithm.given | values else NoiseStudy.at_safe_step
    if isinstance(model, Regression) and _is_split(algorithm, model):
        if higher:
            raise InputError(f"{min(higher)} is for the gradient method: leave it out")
        return solved(_split_case(replace(spec, values=values), model))
    if algorithm.samples:
        raise InputError(
            f"{algorithm.name} needs a table to split into components: this model has no rows"
        )
    stated = {name: scope[name] for name in spec.noise_names(names)}
    if refused := [name for name in stated if isinstance(model, Model) or name == "delta"]:
        raise InputError(f"the model determines the noise: leave {refused[0]} out")
    if not isinstance(model, Model):
        model = Quadratic(**model, **stated)
    curvatures = {"m": model.constants.m, "L": model.constants.L}
    curvatures = {k: v for k, v in curvatures.items() if k not in names.definitions}
    smooth = {"class": "smooth-strongly-convex"}
    spec = replace(
        spec,
        values=curvatures | {k: v for k, v in values.items() if k not in stated},
        assumptions=spec.assumptions or dict.fromkeys(algorithm.source.oracles[:1], smooth),
        noise=model.noise,
        overridden=(*spec.overridden, *curvatures),
    )
    return solved(NoiseCase(spec, model, higher))


def _is_split(algorithm: Algorithm, model: Model | None) -> bool:
    """Whether the method is to take the model's rows as the components of a finite sum."""
    return isinstance(model, Regression) and (algorithm.samples or bool(algorithm.source.verbs))


def _split_case(spec: Spec, model: Regression) -> NoiseCase:
    algorithm, source = spec.algorithm, spec.algorithm.source
    stated = {**algorithm.given, **spec.values}
    if spec.assumptions or (fixed := stated.keys() & {"m", "L", "mean", *NOISE_NAMES}):
        what = "the class" if spec.assumptions else min(fixed)
        raise InputError(f"the table determines {what}: leave it out")
    if "n" in stated:
        n = whole_number(Scope(stated)["n"], "n")
    elif "W" in source.matrices:
        n = len(source.matrices["W"])
    elif {"mix", "local_grad", "local_prox"} & set(source.verbs):
        raise InputError(f"{algorithm.name} needs n, the number of clients that share the rows")
    else:
        n = model.rows
    split = Split(model, n)
    constants = split.assumption(stated.get("components"), "mix" in source.verbs)
    table = {"class": "finite-sum", **constants}
    return NoiseCase(replace(spec, assumptions={algorithm.sampled: table}), split=split)
