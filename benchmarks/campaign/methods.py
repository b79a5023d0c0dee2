"""Methods as a user would write them: update text, and a Python function that does the same."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from campaign.problem import Method


def written(*lines: str, tables: tuple[str, ...] = ()) -> Callable[[Callable[..., Any]], Method]:
    text = "\n".join(lines)
    return lambda function: Method(text, tables, lambda: function, forms=("text", "function"))


def only_python(make_function: Callable[[], Callable[..., Any]]) -> Method:
    return Method(make_function=make_function, forms=("function",))


def from_matrices(**matrices: Any) -> Method:
    """x+ = A x + B grad(C x), with one A and B for each mode if there are probabilities."""
    has_modes = "probabilities" in matrices

    def entry(name: str, i: int, j: int) -> str:
        if has_modes and name != "C":
            return f"pick({', '.join(str(M[i][j]) for M in matrices[name])})"
        return f"({matrices[name][i][j]})"

    def row(name: str, i: int) -> str:
        return " + ".join(f"{entry(name, i, j)}*x{j}" for j in range(size))

    size = len(matrices["A"][0])
    lines = [f"x{i}[k+1] = {row('A', i)}" for i in range(size)]
    if "B" in matrices:
        lines = [f"{line} + {entry('B', i, 0)}*u" for i, line in enumerate(lines)]
        lines.insert(0, f"u = grad({row('C', 0)})")
    return Method("\n".join(lines), matrices=matrices, forms=("matrices",))


# One gradient in a step.


@written("x[k+1] = x - alpha*grad(x)")
def gradient(x, *, grad, alpha):
    return x - alpha * grad(x)


@written("y = x + gamma*(x - x[k-1])", "x[k+1] = x + beta*(x - x[k-1]) - alpha*grad(y)")
def momentum(x, x_prev, *, grad, alpha, beta, gamma):
    y = x + gamma * (x - x_prev)
    return x + beta * (x - x_prev) - alpha * grad(y), x


@written("v[k+1] = beta*v + grad(x); x[k+1] = x - alpha*v[k+1]")
def velocity(v, x, *, grad, alpha, beta):
    v = beta * v + grad(x)
    return v, x - alpha * v


@written("x[k+1] = x[k] + beta*(x[k] - x[k-1]) - gamma/4*(x[k-1] - x[k-2]) - alpha*grad(x[k])")
def three_step(x, x_prev, x_prev2, *, grad, alpha, beta, gamma):
    return x + beta * (x - x_prev) - gamma / 4 * (x_prev - x_prev2) - alpha * grad(x), x, x_prev


@written("x[k+1] = x - alpha/3*grad(x[k-2])")
def delayed(x, x_prev, x_prev2, *, grad, alpha):
    return x - alpha / 3 * grad(x_prev2), x, x_prev


# Redundant states.


@written("x[k+1] = y - alpha*grad(y)", "y[k+1] = x[k+1] + beta*(x[k+1] - x)", "z[k+1] = y[k+1]")
def with_copy(x, y, z, *, grad, alpha, beta):
    following = y - alpha * grad(y)
    ahead = following + beta * (following - x)
    return following, ahead, ahead


@written("x[k+1] = x + beta*d - alpha*grad(x + gamma*(x - x[k-1]))", "d[k+1] = x[k+1] - x")
def with_difference(x, x_prev, d, *, grad, alpha, beta, gamma):
    following = x + beta * d - alpha * grad(x + gamma * (x - x_prev))
    return following, x, following - x


@written("x[k+1] = x - alpha*grad(x)", "average[k+1] = beta*average + (1 - beta)*x[k+1]")
def with_average(x, average, *, grad, alpha, beta):
    x = x - alpha * grad(x)
    return x, beta * average + (1 - beta) * x


# Several calls, most of them at a point where one was made before.


@written("x[k+1] = x - alpha*grad(x) - alpha*beta*(grad(x) - grad(x[k-1]))")
def damped(x, x_prev, *, grad, alpha, beta):
    return x - alpha * grad(x) - alpha * beta * (grad(x) - grad(x_prev)), x


@written("x[k+1] = x - alpha/2*(2*grad(x) - grad(x[k-1]))")
def optimistic(x, x_prev, *, grad, alpha):
    return x - alpha / 2 * (2 * grad(x) - grad(x_prev)), x


@written("x[k+1] = x - alpha*((1 + beta)*grad(x) - beta*grad(x))")
def twice(x, *, grad, alpha, beta):
    return x - alpha * ((1 + beta) * grad(x) - beta * grad(x))


@written("x[k+1] = x - alpha*((1 + beta)*grad(x) - beta*g)", "g[k+1] = grad(x)")
def stored(x, g, *, grad, alpha, beta):
    return x - alpha * ((1 + beta) * grad(x) - beta * g), grad(x)


@written("y = x - alpha*gamma*grad(x)", "x[k+1] = x - alpha*grad(y)")
def look_ahead(x, *, grad, alpha, gamma):
    return x - alpha * grad(x - alpha * gamma * grad(x))


# Proximal steps.


@written("x[k+1] = prox_g(x + beta*(x - x[k-1]) - alpha*grad_f(x), alpha)")
def inertial(x, x_prev, *, grad_f, prox_g, alpha, beta):
    return prox_g(x + beta * (x - x_prev) - alpha * grad_f(x), alpha), x


@written("y = prox_g(x - alpha*grad_f(x), alpha)", "x[k+1] = x + (1 + gamma)*(y - x)")
def relaxed(x, *, grad_f, prox_g, alpha, gamma):
    return x + (1 + gamma) * (prox_g(x - alpha * grad_f(x), alpha) - x)


@written("x = prox_f(z, alpha)", "z[k+1] = z + (1 + gamma)*(prox_g(2*x - z, alpha) - x)")
def douglas_rachford(z, *, prox_f, prox_g, alpha, gamma):
    x = prox_f(z, alpha)
    return z + (1 + gamma) * (prox_g(2 * x - z, alpha) - x)


@written("x[k+1] = prox(x, alpha)")
def proximal_point(x, *, prox, alpha):
    return prox(x, alpha)


@written("x[k+1] = prox_g(x - alpha*grad_f(x), gamma*alpha)")
def mismatched_steps(x, *, grad_f, prox_g, alpha, gamma):
    """Its fixed point is not the solution."""
    return prox_g(x - alpha * grad_f(x), gamma * alpha)


# Operators.


@written("x[k+1] = x - alpha*forward_f(x - gamma*alpha*forward_f(x))")
def extragradient(x, *, forward_f, alpha, gamma):
    return x - alpha * forward_f(x - gamma * alpha * forward_f(x))


@written("x[k+1] = x - alpha/2*(2*forward_f(x) - forward_f(x[k-1]))")
def past_extragradient(x, x_prev, *, forward_f, alpha):
    return x - alpha / 2 * (2 * forward_f(x) - forward_f(x_prev)), x


@written(
    "y = resolvent_g(x - alpha*forward_f(x), alpha)",
    "x[k+1] = y - alpha*(forward_f(y) - forward_f(x))",
)
def tseng(x, *, forward_f, resolvent_g, alpha):
    y = resolvent_g(x - alpha * forward_f(x), alpha)
    return y - alpha * (forward_f(y) - forward_f(x))


@written("x = resolvent_f(z, alpha)", "z[k+1] = z + (1 + gamma)*(resolvent_g(2*x - z, alpha) - x)")
def reflections(z, *, resolvent_f, resolvent_g, alpha, gamma):
    x = resolvent_f(z, alpha)
    return z + (1 + gamma) * (resolvent_g(2 * x - z, alpha) - x)


# Tables. Python has no name for the updated table, so its functions work out the new mean.


@written(
    "g = grad(x)",
    "x[k+1] = x - alpha*(g - y + mean(y))",
    "y[k+1] = y + (1 - gamma/2)*(g - y)",
    tables=("y",),
)
def damped_saga(x, y, *, grad, mean, alpha, gamma):
    g = grad(x)
    return x - alpha * (g - y + mean(y)), y + (1 - gamma / 2) * (g - y)


@written("v = mean(phi)", "phi[k+1] = v - alpha*n*grad(v)", tables=("phi",))
def finito(phi, *, grad, mean, alpha, n):
    v = mean(phi)
    return v - alpha * n * grad(v)


@written("y[k+1] = grad(x)", "x[k+1] = x - alpha*mean(y[k+1])", tables=("y",))
def sag(x, y, *, grad, mean, alpha, n):
    g = grad(x)
    return x - alpha * (mean(y) + (g - y) / n), g


@written(
    "g = grad(x)",
    "phi[k+1] = phi + (1 - gamma/2)*(x - phi)",
    "y[k+1] = g",
    "x[k+1] = mean(phi[k+1]) - alpha*(g - y + mean(y))",
    tables=("phi", "y"),
)
def averaged_points(x, phi, y, *, grad, mean, alpha, gamma, n):
    g, change = grad(x), (1 - gamma / 2) * (x - phi)
    return mean(phi) + change / n - alpha * (g - y + mean(y)), phi + change, g


sgd = Method("x[k+1] = x - alpha*grad(x)", catalogue="sgd", forms=("catalogue",))
svrg = Method(
    "x[k+1] = x - alpha*(grad(x) - grad(anchor) + full(anchor))\n"
    "anchor[k+1] = (1 - renew)*anchor + renew*x[k+1]",
    catalogue="svrg",
    forms=("catalogue",),
)


# Functions that are not what a single trace of them shows.


def warming_up(steps: int) -> Method:
    def make():
        count = itertools.count()

        def warm_up(x, *, grad, alpha):
            return x - (alpha if next(count) < steps else 3 * alpha) * grad(x)

        return warm_up

    return only_python(make)


@only_python
def growing_step():
    memory = {"calls": 0}

    def growing_step(x, *, grad, alpha):
        memory["calls"] += 1
        return x - alpha * (1 + memory["calls"] // 25) * grad(x)

    return growing_step


@only_python
def rare_long_step():
    random = np.random.default_rng(0)

    def rare_long_step(x, *, grad, alpha):
        return x - (300 * alpha if random.random() < 0.05 else alpha) * grad(x)

    return rare_long_step


@only_python
def hidden_momentum():
    steps = []

    def hidden_momentum(x, *, grad, alpha, beta):
        step = -alpha * grad(x)
        steps[:] = [step + beta * steps[0] if steps else step]
        return x + steps[0]

    return hidden_momentum


def aliased(x, x_prev, *, grad, alpha, beta):
    old = x
    x += beta * (x - x_prev) - alpha * grad(x)
    return x, old


def scaled_in_place(x, *, grad, alpha, gamma):
    g = grad(x)
    correction = g
    correction *= 1 + gamma
    return x - alpha / 2 * (g + correction)


def harmless_in_place(x, v, *, grad, alpha, beta):
    v *= beta
    v -= alpha * grad(x)
    x += v
    return x, v


ONE_CALL = [gradient, momentum, velocity, three_step, delayed]
REDUNDANT = [with_copy, with_difference, with_average]
TWO_CALLS = [optimistic, twice, stored, look_ahead]
REPEATED = [damped, *TWO_CALLS]
PROXIMAL = [inertial, relaxed, douglas_rachford]
OPERATORS = [extragradient, past_extragradient, tseng, reflections]
TABLES = [damped_saga, finito, sag, averaged_points]
HIDDEN_STATE = [*map(warming_up, (3, 10, 40, 200)), growing_step, rare_long_step, hidden_momentum]
IN_PLACE = [
    only_python(lambda: aliased),
    only_python(lambda: scaled_in_place),
    only_python(lambda: harmless_in_place),
]
