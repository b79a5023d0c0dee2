"""Draws a problem from a seed. Each kind has a function here, and a share in `KINDS`."""

import inspect
import math
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from campaign import methods
from campaign.interpreter import number
from campaign.problem import Class, Method, Number, Problem

STEEP = 1e6  # times L: the curvature that stands for a constraint
TOLERANCE = 1e-4
FLOOR_TOLERANCE = 1e-2  # a floor takes a search within a search
# With noise, the usual LMI takes up to a second for several calls in a step, or where m = L.
SMALL_LMI = {"lmi": "sector"}


def typed(value: float) -> float:
    """With as few digits as one would type."""
    return float(f"{value:.3g}")


def log_uniform(draw: Random, low: float, high: float) -> float:
    return typed(math.exp(draw.uniform(math.log(low), math.log(high))))


def curvatures(draw: Random, most: float = 30, equal: float = 0.06) -> tuple[float, float]:
    """m and L, with L/m up to `most`. `equal` is the chance that it is 1."""
    m = draw.choice([1.0, log_uniform(draw, 1e-8, 1e8)])
    return m, m if draw.random() < equal else typed(m * log_uniform(draw, 1.1, most))


def smooth(m: float, L: float, name: str = "smooth-strongly-convex") -> Class:
    return Class(name, {"m": m, "L": L}, m, L)


def step_size(draw: Random, L: float, longest: float) -> Number:
    factor = typed(draw.uniform(0.02, longest))
    return draw.choice([typed(factor / L), f"{factor}/L"])


def tuning(draw: Random, method: Method, L: float, longest: float = 2.2) -> dict[str, Number]:
    """Values for those of alpha, beta and gamma that the method has."""
    values = {
        "alpha": step_size(draw, L, longest),
        "beta": typed(draw.uniform(-0.2, 1)),
        "gamma": typed(draw.uniform(0.01, 0.99)),
    }
    names = inspect.signature(method.make_function()).parameters
    return {name: value for name, value in values.items() if name in names}


def noiseless(draw: Random, kind: str, choices: list[Method], most: float) -> Problem:
    method, (m, L) = draw.choice(choices), curvatures(draw, most)
    f = smooth(m, L, draw.choices(["smooth-strongly-convex", "sector"], [6, 1])[0])
    unusual = [{"measure": "output"}, {"measure": "residual"}, {"history": 0}]
    options = draw.choice(unusual) if draw.random() < 0.25 else {}
    return Problem(kind, method, tuning(draw, method, L), {"f": f}, options=options)


def past_values(draw: Random) -> Problem:
    return noiseless(draw, "past values", methods.ONE_CALL, draw.choice([1e2, 1e4, 1e8]))


def redundant_states(draw: Random) -> Problem:
    return noiseless(draw, "redundant states", methods.REDUNDANT, 1e3)


def repeated_calls(draw: Random) -> Problem:
    return noiseless(draw, "repeated calls", methods.REPEATED, 1e3)


def matrices(draw: Random) -> Problem:
    m, L = curvatures(draw, draw.choice([1e2, 1e6]))
    values = tuning(draw, methods.momentum, L)
    beta, gamma = values["beta"], values["gamma"]
    method = methods.from_matrices(
        A=[[f"1 + {beta}", -beta], [1, 0]],
        B=[[f"-{values['alpha']}"], [0]],
        C=[[f"1 + {gamma}", -gamma]],
    )
    options = {
        "lmi": draw.choice(["sector", "off-by-one", "dissipativity", "interpolation"]),
        "solver": draw.choices(["clarabel", "scs"], [15, 1])[0],
    }
    return Problem("matrices", method, {}, {"f": smooth(m, L)}, options=options)


def proximal(draw: Random) -> Problem:
    method = draw.choices([*methods.PROXIMAL, methods.mismatched_steps], [3, 3, 3, 1])[0]
    m, L = curvatures(draw, 1e3)
    classes = {"f": smooth(m, L), "g": Class("convex", {}, 0, STEEP * L)}
    is_wrong = method is methods.mismatched_steps
    return Problem("proximal", method, tuning(draw, method, L), classes, may_be_refused=is_wrong)


def operators(draw: Random) -> Problem:
    method, (m, L) = draw.choice(methods.OPERATORS), curvatures(draw)
    classes = {"f": Class("strongly-monotone & lipschitz", {"m": m, "L": L}, m, L, rotates=True)}
    if "resolvent_g" in method.text:
        classes["g"] = Class("monotone", {}, 0, STEEP * L, rotates=True)
    values = tuning(draw, method, L, 1.2)
    return Problem("operators", method, values, classes, options={"history": 0})


def merely_convex(draw: Random) -> Problem:
    """These converge, though at no linear rate."""
    method, (_, L) = draw.choice([methods.gradient, methods.proximal_point]), curvatures(draw)
    values, f = tuning(draw, method, L, 1.9), Class("smooth-convex", {"L": L}, 0, L)
    return Problem("merely convex", method, values, {"f": f}, false_status="does-not-converge")


def noise_options(draw: Random) -> dict[str, Any]:
    options = {"prefer": draw.choice(["rate", "floor"]), "tol": FLOOR_TOLERANCE}
    return options | draw.choices([{}, {"measure": "distance"}], [5, 1])[0]


def variances(draw: Random, m: float, L: float) -> dict[str, float]:
    noise = {"sigma2": log_uniform(draw, m * m / 100, m * m * 100)}
    if draw.random() < 0.5:
        noise["beta2"] = typed(m * L * draw.uniform(0, 1))
    return noise


def noisy_method(draw: Random, kind: str, repeated: float) -> Problem:
    """`repeated` is the chance of two calls in a step, whose errors make the LMI large."""
    method, options = draw.choice([*methods.ONE_CALL[:3], methods.with_average]), {}
    if draw.random() < repeated:
        method = draw.choices(methods.TWO_CALLS, [3, 3, 1, 1])[0]
        options = draw.choices([SMALL_LMI, {"history": 0}], [5, 1])[0]
    m, L = curvatures(draw, equal=0.01)
    return Problem(kind, method, tuning(draw, method, L, 1.8), {"f": smooth(m, L)}, options=options)


def gradient_noise(draw: Random) -> Problem:
    problem = noisy_method(draw, "gradient noise", 0.15)
    f = problem.classes["f"]
    if draw.random() < 0.1:  # with a proximal step, which has no error
        classes = {"f": f, "g": Class("convex", {}, 0, STEEP * f.high)}
        values = tuning(draw, methods.relaxed, f.high, 1.5)
        problem = Problem(problem.kind, methods.relaxed, values, classes, options=SMALL_LMI)
    options = problem.options | noise_options(draw)
    return replace(problem, noise=variances(draw, f.low, f.high), options=options)


def relative_error(draw: Random) -> Problem:
    problem = noisy_method(draw, "relative error", 0.2)
    return replace(problem, noise={"delta": typed(draw.uniform(0.01, 0.6))})


def with_offset(draw: Random, problem: Problem, m: float, L: float) -> Problem:
    """The class (u - m y)(L y - u) + offset >= 0, which has no constant L for a step to name."""
    Q = [[-m * L, (m + L) / 2], [(m + L) / 2, -1]]
    Q = [[float(f"{entry:.12g}") for entry in row] for row in Q]  # the exact decimals
    constants = {"matrices": Q, "offsets": variances(draw, m, L)["sigma2"]}

    def plain(value: Number) -> float:
        return typed(number(value, {"L": L}))

    return replace(
        problem,
        values={name: plain(value) for name, value in problem.values.items()},
        schedule={name: list(map(plain, steps)) for name, steps in problem.schedule.items()},
        classes={"f": Class("quadratic-constraints", constants, m, L)},
        options={"measure": "output"} | problem.options,
    )


def offsets(draw: Random) -> Problem:
    problem = noisy_method(draw, "offsets", 0.4)
    problem = replace(problem, options=problem.options | noise_options(draw))
    return with_offset(draw, problem, problem.classes["f"].low, problem.classes["f"].high)


def noise_model(draw: Random) -> Problem:
    source = draw.choice(["hessian", "hessian", "covariance", "rows"])
    method = methods.gradient
    # The command seeks the largest step, which takes seconds for a regression and two calls.
    if source == "hessian" or draw.random() < 0.05:
        method = draw.choice([methods.optimistic, methods.twice])
    (m, L), classes, noise = curvatures(draw, 4, equal=0), {}, {}
    match source:
        case "hessian":
            classes, noise = {"f": smooth(m, L)}, {"sigma2": variances(draw, m, L)["sigma2"]}
            model = {"hessian": [m, L]}
        case "covariance":
            model = {"covariance": draw.choice([[L], [m, L]]), "noise_variance": m}
            L = 6 * L  # the fourth moment of a Gaussian limits the step
        case "rows":
            rows = [[typed(draw.gauss(0, math.sqrt(m))) for _ in range(3)] for _ in range(6)]
            model = {"rows": rows, "reg": draw.choice([0, m])}
            L = 2 * max(a * a + b * b for a, b, _ in rows) + m
    values = tuning(draw, method, L) | {"alpha": typed(draw.uniform(0.02, 1.5) / L)}
    options = SMALL_LMI | {"prefer": "floor", "tol": FLOOR_TOLERANCE}
    return Problem("noise models", method, values, classes, {}, noise, model, options)


def schedule(draw: Random) -> Problem:
    method = draw.choice([methods.gradient, methods.gradient, methods.velocity, methods.optimistic])
    m, L = curvatures(draw)
    values = tuning(draw, method, L)
    del values["alpha"]
    period = draw.choice([2, 3]) if method is methods.gradient else 2
    steps = {"alpha": [step_size(draw, L, 2.8) for _ in range(period)]}
    return Problem("schedules", method, values, {"f": smooth(m, L)}, steps, options={"history": 0})


def noisy_schedule(draw: Random) -> Problem:
    """The error is a variance, or the offset of a constraint."""
    method = draw.choices([methods.gradient, methods.momentum], [4, 1])[0]
    m, L = curvatures(draw, 2, equal=0.01)
    period = draw.choice([2, 3]) if method is methods.gradient else 2
    tunings = [tuning(draw, method, L, 1.8) for _ in range(period)]
    steps = {name: [values[name] for values in tunings] for name in tunings[0]}
    options = draw.choices([SMALL_LMI, {"history": 0}], [5, 1])[0] | noise_options(draw)
    options["prefer"] = "floor"  # the lowest is tight enough to tell one step from another
    problem = Problem("noisy schedules", method, schedule=steps, options=options)
    if draw.random() < 0.3:
        return with_offset(draw, problem, m, L)
    return replace(problem, classes={"f": smooth(m, L)}, noise=variances(draw, m, L))


def finite_sum(draw: Random, most: float, sizes: list[int]) -> Class:
    m, L = curvatures(draw, most, equal=0.01)
    lows = {"strongly-convex": m, "convex": 0, "smooth": -L}
    components = draw.choices(list(lows), [3, 2, 1])[0]
    constants = {"m": m, "L": L, "n": draw.choice(sizes), "components": components}
    return Class("finite-sum", constants | {"sigma2": typed(m * m)}, lows[components], L)


def table(draw: Random) -> Problem:
    method = draw.choice(methods.TABLES)
    f = finite_sum(draw, 10, [2, 3] if len(method.tables) > 1 else [1, 2, 3, 5])
    return Problem(
        "tables",
        method,
        tuning(draw, method, f.high, draw.choice([0.3, 1.2])),
        {"f": f},
        options={"lmi": "reduced"} if draw.random() < 0.9 else {},
        may_be_refused="[k+1])" in method.text,
    )


def sgd(draw: Random) -> Problem:
    f = finite_sum(draw, 30, [1, 2, 3, 4, 6])
    values = {"alpha": step_size(draw, f.high, 2.2), "batch": draw.randint(1, 3)}
    if values["batch"] <= f.constants["n"] and draw.random() < 0.4:
        values["replacement"] = False
    return Problem("sgd", methods.sgd, values, {"f": f}, options=noise_options(draw))


def svrg(draw: Random) -> Problem:
    f = finite_sum(draw, 4, [2, 3, 4])
    values = {"alpha": step_size(draw, f.high, 0.6), "epoch": draw.randint(1, 12)}
    values["batch"] = draw.randint(1, 2)
    return Problem("svrg", methods.svrg, values, {"f": f}, options={"tol": FLOOR_TOLERANCE})


def probabilities(draw: Random) -> list[float]:
    return draw.choice([[0.5, 0.5], [0.9, 0.1], [0.25, 0.75], [0.2, 0.3, 0.5]])


def linear(draw: Random) -> Problem:
    size, chances = draw.randint(1, 4), draw.choice([[1], probabilities(draw)])
    units = [log_uniform(draw, 1e-3, 1e3) for _ in range(size)]
    spread = draw.uniform(0.3, 1.2) / math.sqrt(size)
    A = [[[typed(draw.gauss(0, spread) * a / b) for b in units] for a in units] for _ in chances]
    system = {"A": A, "probabilities": chances} if len(A) > 1 else {"A": A[0]}
    return Problem("linear systems", methods.from_matrices(**system))


def jumps(draw: Random) -> Problem:
    """The heavy ball, with a random step and momentum."""
    (m, L), chances = curvatures(draw), probabilities(draw)
    betas = [round(draw.uniform(0, 0.7), 2) for _ in chances]
    method = methods.from_matrices(
        A=[[[round(1 + beta, 2), -beta], [1, 0]] for beta in betas],
        B=[[[-typed(draw.uniform(0.02, 2.4) / L)], [0]] for _ in chances],
        C=[[1, 0]],
        probabilities=chances,
    )
    return Problem("jump systems", method, {}, {"f": smooth(m, L)})


def python_only(draw: Random) -> Problem:
    kind, choices = draw.choice(
        [("hidden state", methods.HIDDEN_STATE), ("in-place updates", methods.IN_PLACE)]
    )
    method, (m, L) = draw.choice(choices), curvatures(draw, 10)
    return Problem(kind, method, tuning(draw, method, L), {"f": smooth(m, L)}, may_be_refused=True)


def boundary(draw: Random) -> Problem:
    """The rate is 1, or a hair more; rounding an input can make it less."""
    problem = Problem("rate 1", methods.gradient, false_status="converges")
    root, size, angle = draw.choice([2, 3, 5, 6, 7]), draw.randint(2, 4), draw.uniform(0.1, 3)
    match draw.choice(["stochastic", "rotation", "exact rotation", "step", "exact step", "drift"]):
        case "stochastic":
            A = np.array([[draw.random() for _ in range(size)] for _ in range(size)])
            method = methods.from_matrices(A=(A / A.sum(axis=1, keepdims=True)).tolist())
            return replace(problem, method=method, is_rounded=True)
        case "rotation":
            c, s = math.cos(angle), math.sin(angle)
            method = methods.from_matrices(A=[[c, -s], [s, c]])
            return replace(problem, method=method, is_rounded=True)
        case "exact rotation":
            c, s = f"sqrt({root})/3", f"sqrt({9 - root})/3"
            return replace(problem, method=methods.from_matrices(A=[[c, f"-{s}"], [s, c]]))
        case "step":
            L = math.sqrt(root) * log_uniform(draw, 1, 1e4)
            classes = {"f": smooth(1.0, L)}
            return replace(problem, values={"alpha": 2 / L}, classes=classes, is_rounded=True)
        case "exact step":
            f = Class("smooth-strongly-convex", {"m": 1, "L": f"sqrt({root})"}, 1, math.sqrt(root))
            values = {"alpha": f"2*sqrt({root})/{root}"}
            return replace(problem, values=values, classes={"f": f})
    return replace(
        problem,
        method=Method("x[k+1] = (1 + 2*alpha)*x - alpha*grad(x)"),
        values={"alpha": f"1e-{draw.randint(10, 20)}"},
        classes={"f": smooth(1, 10)},
        may_be_refused=True,
    )


KINDS = {
    past_values: 17,
    redundant_states: 7,
    repeated_calls: 7,
    matrices: 6,
    proximal: 6,
    operators: 4,
    merely_convex: 1,
    gradient_noise: 5,
    relative_error: 4,
    offsets: 4,
    noise_model: 2,
    schedule: 4,
    noisy_schedule: 2,
    table: 7,
    sgd: 3,
    svrg: 1,
    linear: 6,
    jumps: 3,
    python_only: 6,
    boundary: 6,
}


def draw_problem(seed: int) -> Problem:
    draw = Random(seed)
    problem = draw.choices(list(KINDS), list(KINDS.values()))[0](draw)
    options = {"tol": TOLERANCE} | problem.options
    return replace(problem, form=draw.choice(problem.method.forms), options=options)
