"""Draws a question from a seed. Each kind has a function here, and a share in `KINDS`."""

import re
from dataclasses import replace
from random import Random

from campaign.bounds import methods
from campaign.bounds.question import BLEND, LYAPUNOV, Question, Stepping
from campaign.generator import log_uniform, step_size, typed
from campaign.problem import Class

STEEP = 1e3  # times L: the curvature that stands for a kink
MOST_STEPS, MOST_CALLS = 8, 14
ALL_MEASURES = ["value", "value", "distance", "gradient", "residual"]


def scale(draw: Random) -> float:
    return draw.choice([1.0, log_uniform(draw, 1e-6, 1e6)])


def class_named(draw: Random, name: str, L: float) -> Class:
    """With the constant L, and an m below it. Its members have slopes from `low` to `high`."""
    m = typed(L / log_uniform(draw, 1.5, 1000))
    match name:
        case "smooth-strongly-convex" | "quadratic" | "sector":
            return Class(name, {"m": m, "L": L}, m, L)
        case "smooth-convex" | "cocoercive":
            return Class(name, {"L": L}, 0, L, rotates=name == "cocoercive")
        case "smooth":
            return Class(name, {"L": L}, -L, L)
        case "strongly-convex":
            return Class(name, {"m": m}, m, STEEP * L)
        case "monotone & lipschitz":
            return Class(name, {"L": L}, 0, L, rotates=True)
        case "strongly-monotone & lipschitz":
            return Class(name, {"m": m, "L": L}, m, L, rotates=True)
    return Class(name, {}, 0, STEEP * L, rotates=name == "monotone")


def smooth_class(draw: Random, L: float) -> Class:
    return class_named(draw, draw.choice(["smooth-convex", "smooth-strongly-convex"]), L)


def asked(
    draw: Random, method: Stepping, classes: dict[str, Class], L: float, measures: list[str]
) -> Question:
    """A question from a bounded distance, with any tuning, output and iterate."""
    words = re.findall(r"\w+", method.text)
    values = {
        "alpha": typed(draw.uniform(0.02, 2.1) / L),
        "beta": typed(draw.uniform(-0.2, 1)),
        "gamma": typed(draw.uniform(0.05, 1)),
    }
    if classes["f"].constants.get("L") == L:
        values["alpha"] = step_size(draw, L, 2.1)
    calls = sum(word.startswith(("grad", "forward", "prox", "resolvent", "lmo")) for word in words)
    steps, measure = draw.randint(0, min(MOST_STEPS, MOST_CALLS // calls)), draw.choice(measures)
    options = {"steps": steps, "radius": scale(draw), "measure": measure}
    options["output"] = draw.choice(method.outputs)
    has_average = steps and measure != "residual"
    options["iterate"] = draw.choice(["last"] * 4 + ["best"] + ["average"] * bool(has_average))
    values = {name: value for name, value in values.items() if name in words}
    form = draw.choice(method.forms)
    return Question("", method, values, classes, options=options, form=form, curvature=L)


def with_options(question: Question, **options: object) -> Question:
    return replace(question, options=question.options | options)


def on_smooth(draw: Random, choices: list[Stepping]) -> Question:
    method, L = draw.choice(choices), scale(draw)
    f = smooth_class(draw, L)
    question = asked(draw, method, {"f": f}, L, [*ALL_MEASURES, BLEND])
    starts = ["distance"] * 4 + ["value", LYAPUNOV] + ["state"] * (not method.states_starts)
    start = draw.choice(starts)
    has_bound = method not in methods.OFF_CENTRE and (start != "value" or f.low > 0)
    return replace(with_options(question, start=start), has_bound=has_bound)


def constant(draw: Random) -> Question:
    return on_smooth(draw, methods.CONSTANT)


def varying(draw: Random) -> Question:
    return on_smooth(draw, methods.VARYING)


def started(draw: Random) -> Question:
    return on_smooth(draw, methods.STARTED)


def varying_parameters(draw: Random) -> Question:
    """The equations are plain, and k, N or a schedule comes in through the parameters."""
    question, factor = constant(draw), typed(draw.uniform(0.2, 2))
    if draw.random() < 0.3:
        steps = [step_size(draw, question.curvature, 3) for _ in range(draw.randint(2, 3))]
        values = {name: value for name, value in question.values.items() if name != "alpha"}
        return replace(question, values=values, schedule={"alpha": steps})
    decay = draw.choice(["(k + 1)", "sqrt(k + 1)", "sqrt(N + 1)", "(1 + k/(N + 1))"])
    values = {"alpha": f"{factor}/(L*{decay})", "beta": draw.choice(["k/(k + 3)", "1/(k + 2)"])}
    return replace(question, values={n: values.get(n, v) for n, v in question.values.items()})


def relative_error(draw: Random) -> Question:
    question = on_smooth(draw, [*methods.CONSTANT, methods.fast])
    steps = min(question.steps, MOST_STEPS // 2)  # each call brings an error too
    noise = {"delta": typed(draw.uniform(0.01, 0.9))}
    return replace(with_options(question, steps=steps), noise=noise)


def other_classes(draw: Random) -> Question:
    method, L = draw.choice([*methods.CONSTANT, methods.fast]), scale(draw)
    name = draw.choice(["quadratic", "smooth", "sector"])
    measures = ALL_MEASURES[2:] if name == "sector" else ALL_MEASURES
    question = asked(draw, method, {"f": class_named(draw, name, L)}, L, measures)
    if name == "smooth" and draw.random() < 0.5:
        return replace(with_options(question, start="value", measure="gradient"), has_bound=True)
    return replace(question, has_bound=True)


def subgradient(draw: Random) -> Question:
    method = draw.choice([methods.gradient, methods.momentum, methods.twice, methods.running_mean])
    L, R = scale(draw), scale(draw)
    f = Class("convex-lipschitz", {"L": L}, 0, STEEP * L / R)
    question = asked(draw, method, {"f": f}, L / R, ["value", "value", "distance"])
    alpha = f"{typed(draw.uniform(0.2, 2))}*R/(L*sqrt({draw.choice('kN')} + 1))"
    values = question.values | {"alpha": alpha}
    return replace(with_options(question, radius=R), values=values, has_bound=True)


def proximal(draw: Random) -> Question:
    L, name = scale(draw), draw.choice(["convex", "strongly-convex", "smooth-convex"])
    question = asked(
        draw, methods.proximal_point, {"f": class_named(draw, name, L)}, L, ALL_MEASURES
    )
    is_at_a_step = question.steps > 0 and question.options["iterate"] == "last"
    return replace(question, has_bound=is_at_a_step or question.measure in ("distance", "residual"))


def composite(draw: Random) -> Question:
    method = draw.choice([methods.proximal_gradient, methods.fista] * 2 + [methods.two_gradients])
    L, names = scale(draw), ["convex", "convex", "indicator", "strongly-convex"]
    name = "smooth-convex" if method is methods.two_gradients else draw.choice(names)
    classes = {"f": smooth_class(draw, L), "g": class_named(draw, name, L)}
    question = asked(draw, method, classes, L, ALL_MEASURES)
    options = question.options
    is_at_a_step = question.steps > 0 and (options["iterate"], options["output"]) == ("last", "x")
    if draw.random() < 0.1:
        return with_options(question, start="value")
    if draw.random() < 0.1:
        return replace(with_options(question, steps=min(question.steps, 3)), noise={"delta": 0.1})
    return replace(question, has_bound=is_at_a_step or question.measure in ("distance", "residual"))


def splitting(draw: Random) -> Question:
    method, L = draw.choice([methods.douglas_rachford, methods.three_terms]), scale(draw)
    name = draw.choice(["convex", "smooth-convex", "smooth-strongly-convex"])
    classes = {"f": class_named(draw, name, L)}
    classes["g"] = class_named(draw, draw.choice(["convex", "indicator"]), L)
    if method is methods.three_terms:
        classes["h"] = smooth_class(draw, L)
    return replace(asked(draw, method, classes, L, ["distance", "residual"]), has_bound=True)


def frank_wolfe(draw: Random) -> Question:
    L, D = scale(draw), scale(draw)
    classes = {"f": smooth_class(draw, L), "g": Class("bounded-set", {"D": D}, 0, STEEP * L)}
    question = asked(draw, methods.frank_wolfe, classes, L, ["value", "value", "distance"])
    question = with_options(question, radius=D, steps=max(question.steps, 1))
    if draw.random() < 0.2:  # after a shorter first step, a steep linear f leaves any value
        return question
    return replace(question, values={"gamma": 1}, has_bound=True)


def operators(draw: Random) -> Question:
    explicit = [methods.extragradient, methods.optimistic, methods.anchored]
    method = draw.choice([*explicit, methods.relaxed_resolvent, methods.forward_backward])
    L, names = scale(draw), ["cocoercive", "monotone & lipschitz", "strongly-monotone & lipschitz"]
    name = "monotone" if method is methods.relaxed_resolvent else draw.choice(names)
    classes = {"f": class_named(draw, name, L)}
    if method is methods.forward_backward:
        classes["g"] = class_named(draw, "monotone", L)
    if method is methods.anchored and draw.random() < 0.5:
        L, factor = 1.0, draw.choice([1.0, typed(draw.uniform(0.5, 1.2))])
        classes = {"f": Class("fixed-point", {"L": factor}, 1 - factor, 1 + factor, rotates=True)}
    return replace(asked(draw, method, classes, L, ["distance", "residual"]), has_bound=True)


KINDS = {
    constant: 4,
    varying: 4,
    varying_parameters: 3,
    started: 2,
    relative_error: 2,
    other_classes: 2,
    subgradient: 2,
    proximal: 2,
    composite: 3,
    splitting: 2,
    frank_wolfe: 1,
    operators: 3,
}


def draw_question(seed: int) -> Question:
    draw = Random(seed)
    (kind,) = draw.choices(list(KINDS), list(KINDS.values()))
    return replace(kind(draw), kind=kind.__name__.replace("_", " "))
