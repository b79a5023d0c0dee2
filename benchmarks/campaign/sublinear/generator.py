"""Draws a question about every k from a seed. Most tunings converge, and some are beyond that."""

from dataclasses import replace
from random import Random

from campaign.bounds import methods
from campaign.bounds.generator import class_named
from campaign.bounds.methods import only_text, written
from campaign.bounds.question import Question, Stepping
from campaign.problem import Number


@written("x[k+1] = x + beta*(x - x[k-1]) - alpha*grad(x)")
def heavy_ball(x, x_prev, *, grad, alpha, beta):
    return x + beta * (x - x_prev) - alpha * grad(x), x


@written("x[k+1] = y - alpha*grad(y)", "y[k+1] = x[k+1] + k/(k + r)*(x[k+1] - x)")
def fast(x, y, *, grad, alpha, r, k):
    following = y - alpha * grad(y)
    return following, following + k / (k + r) * (following - x)


fast_proximal = only_text(
    "x[k+1] = prox_g(y - alpha*grad_f(y), alpha)", "y[k+1] = x[k+1] + k/(k + r)*(x[k+1] - x)"
)
proximal_point = only_text("x[k+1] = prox(x, alpha)")
extragradient = only_text("x[k+1] = x - alpha*forward(x - alpha*forward(x))")
optimistic = only_text("x[k+1] = x - alpha*(2*forward(x) - forward(x[k-1]))")
forward = only_text("x[k+1] = x - alpha*forward(x)")
halpern = only_text("p = x - alpha*forward(x)", "x[k+1] = p + (y - p)/(k + r)", "y[k+1] = y")
anchored_extragradient = only_text(
    "p = x + (y - x)/(k + r)", "x[k+1] = p - alpha*forward(p - alpha*forward(x))", "y[k+1] = y"
)


def untidy(value: float) -> float:
    return float(f"{value:.6g}")


def asked(
    draw: Random,
    method: Stepping,
    classes: dict[str, str],
    measure: str,
    longest: float,
    **ranges: tuple[float, float],
) -> Question:
    """With a step of at most `longest`/L, and each other parameter from its range."""
    L = draw.choice([1.0, untidy(10 ** draw.uniform(-6, 6))])
    factor = untidy(draw.uniform(0.03, 1) * longest)
    values: dict[str, Number] = {"alpha": untidy(factor / L)}
    values |= {name: untidy(draw.uniform(*ends)) for name, ends in ranges.items()}
    kinds = {oracle: class_named(draw, name, L) for oracle, name in classes.items()}
    options = {"radius": 1, "measure": measure, "output": method.outputs[0], "iterate": "last"}
    form = draw.choice(method.forms)
    return Question("", method, values, kinds, options=options, form=form, curvature=L)


SMOOTH, COMPOSITE = {"f": "smooth-convex"}, {"f": "smooth-convex", "g": "convex"}
MONOTONE, COCOERCIVE = {"f": "monotone & lipschitz"}, {"f": "cocoercive"}


def gradient(draw: Random) -> Question:
    return asked(draw, methods.gradient, SMOOTH, draw.choice(["value", "value", "gradient"]), 2.1)


def constant_momentum(draw: Random) -> Question:
    return asked(draw, heavy_ball, SMOOTH, "value", 2, beta=(0, 0.9))


def growing_momentum(draw: Random) -> Question:
    return asked(draw, fast, SMOOTH, "value", 1.1, r=(2, 6))


def proximal(draw: Random) -> Question:
    if draw.random() < 0.4:
        return asked(draw, proximal_point, {"f": "convex"}, "value", 10)
    return asked(draw, methods.proximal_gradient, COMPOSITE, "value", 2)


def accelerated_proximal(draw: Random) -> Question:
    return asked(draw, fast_proximal, COMPOSITE, "value", 1, r=(3, 6))


def splitting(draw: Random) -> Question:
    terms = {"f": "convex", "g": "convex"}
    if draw.random() < 0.5:
        return asked(draw, methods.douglas_rachford, terms, "residual", 5, gamma=(0.05, 1))
    terms |= {"h": "smooth-convex"}
    return asked(draw, methods.three_terms, terms, "residual", 2, gamma=(0.1, 1.2))


def extra_and_optimistic(draw: Random) -> Question:
    method, longest = draw.choice([(extragradient, 1.0), (optimistic, 0.5)])
    return asked(draw, method, MONOTONE, "residual", longest)


def anchored(draw: Random) -> Question:
    if draw.random() < 0.7:
        return asked(draw, halpern, COCOERCIVE, "residual", 2, r=(1.5, 4))
    return asked(draw, anchored_extragradient, MONOTONE, "residual", 0.5, r=(2, 4))


def fixed_point(draw: Random) -> Question:
    if draw.random() < 0.5:
        return asked(draw, forward, COCOERCIVE, "residual", 2.1)
    classes = {"f": "monotone"}
    return asked(draw, methods.relaxed_resolvent, classes, "residual", 5, gamma=(0.05, 1.05))


def nonconvex(draw: Random) -> Question:
    if draw.random() < 0.5:
        question = asked(draw, methods.gradient, {"f": "smooth"}, "gradient", 2.1)
    else:
        question = asked(draw, heavy_ball, {"f": "smooth"}, "gradient", 1, beta=(0, 0.7))
    return replace(question, options=question.options | {"start": "value"})


KINDS = {
    gradient: 4,
    constant_momentum: 3,
    growing_momentum: 2,
    proximal: 3,
    accelerated_proximal: 1,
    splitting: 3,
    extra_and_optimistic: 2,
    anchored: 2,
    fixed_point: 3,
    nonconvex: 3,
}


def draw_question(seed: int) -> Question:
    draw = Random(seed)
    (kind,) = draw.choices(list(KINDS), list(KINDS.values()))
    return replace(kind(draw), kind=kind.__name__.replace("_", " "))
