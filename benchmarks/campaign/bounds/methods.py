"""Methods for a bound, as a user would write them: text, and mostly a Python function too."""

from collections.abc import Callable
from typing import Any

from campaign.bounds.question import Stepping

NEXT_T = "(1 + sqrt(1 + 4*t^2))/2"


def written(*lines: str, **known: Any) -> Callable[[Callable[..., Any]], Stepping]:
    text, forms = "\n".join(lines), ("text", "function")
    return lambda function: Stepping(text, (), lambda: function, forms=forms, **known)


def only_text(*lines: str, **known: Any) -> Stepping:
    return Stepping("\n".join(lines), **known)


# Constant coefficients, which a question may still make depend on k and N.


@written("x[k+1] = x - alpha*grad(x)")
def gradient(x, *, grad, alpha):
    return x - alpha * grad(x)


@written(
    "y = x + gamma*(x - x[k-1])",
    "x[k+1] = x + beta*(x - x[k-1]) - alpha*grad(y)",
    outputs=("x", "2*x - x_prev"),
)
def momentum(x, x_prev, *, grad, alpha, beta, gamma):
    y = x + gamma * (x - x_prev)
    return x + beta * (x - x_prev) - alpha * grad(y), x


@written("v[k+1] = beta*v + grad(x)", "x[k+1] = x - alpha*v[k+1]", velocities=("v",))
def velocity(v, x, *, grad, alpha, beta):
    v = beta * v + grad(x)
    return v, x - alpha * v


@written("x[k+1] = x - alpha/3*grad(x[k-2])", outputs=("x", "x_prev"))
def delayed(x, x_prev, x_prev2, *, grad, alpha):
    return x - alpha / 3 * grad(x_prev2), x, x_prev


@written("x[k+1] = x - alpha*grad(x) - alpha*beta*(grad(x) - grad(x[k-1]))")
def damped(x, x_prev, *, grad, alpha, beta):
    return x - alpha * grad(x) - alpha * beta * (grad(x) - grad(x_prev)), x


@written("x[k+1] = x - alpha*((1 + beta)*grad(x) - beta*grad(x))")
def twice(x, *, grad, alpha, beta):
    return x - alpha * ((1 + beta) * grad(x) - beta * grad(x))


# k, N and sequences.


@written(
    "x[k+1] = y - alpha*grad(y)",
    "y[k+1] = x[k+1] + k/(k + 3)*(x[k+1] - x[k])",
    outputs=("x", "y", "(x + y)/2"),
)
def fast(x, y, *, grad, alpha, k):
    following = y - alpha * grad(y)
    return following, following + k / (k + 3) * (following - x)


@written(
    "t[0] = 1",
    "t[k+1] = (1 + sqrt(1 + 4*t[k]^2))/2",
    "x[k+1] = y - alpha*grad(y)",
    "y[k+1] = x[k+1] + (t[k] - 1)/t[k+1]*(x[k+1] - x) + gamma*t/t[k+1]*(x[k+1] - y)",
    outputs=("x", "y"),
)
def optimized(x, y, *, grad, alpha, gamma, t, t_0=1, t_next=NEXT_T):
    following = y - alpha * grad(y)
    ahead = (t - 1) / t_next * (following - x) + gamma * t / t_next * (following - y)
    return following, following + ahead


@written("x[k+1] = x - alpha*(N - k + 1)/(N + 1)*grad(x)")
def decaying(x, *, grad, alpha, k, N):
    return x - alpha * (N - k + 1) / (N + 1) * grad(x)


@written(
    "x[k+1] = x - alpha*grad(x)",
    "y[k+1] = y + (x[k+1] - y)/(k + 2)",
    outputs=("y", "x"),
)
def running_mean(x, y, *, grad, alpha, k):
    x = x - alpha * grad(x)
    return x, y + (x - y) / (k + 2)


two_sequences = only_text(
    "s[0] = 1; t[0] = gamma",
    "h = 1/(1 + s[k])",
    "s[k+1] = s[k] + t[k]",
    "t[k+1] = t[k]*(1 - h) + h/(k + 2)",
    "x[k+1] = x - alpha*(1 - h)*grad(x) + gamma*t[k-1]/s[k+1]*(x - x[k-1])",
)

# Stated starts.

dual_averaging = only_text(
    "y[0] = x0; v[0] = 0",
    "v[k+1] = v + grad(x)",
    "y[k+1] = y",
    "x[k+1] = y - alpha/sqrt(k + 1)*v[k+1]",
    velocities=("v",),
)
at_rest = only_text(
    "x[0] = x0; x[-1] = x[0]; v[0] = x[0] - x[-1]",
    "x[k+1] = x + beta*v + gamma/4*(x - x[k-1]) - alpha*grad(x)",
    "v[k+1] = x[k+1] - x",
    velocities=("v",),
)
# These two depend on where the origin is, and most of their questions have no bound.
from_the_origin = only_text("x[-1] = 0", "x[k+1] = x + beta*(x - x[k-1]) - alpha*grad(x)")
pushed = only_text(
    "v[0] = x[0] - x[-1]; x[-1] = x0/2",
    "x[k+1] = x + beta*v - alpha*grad(x[k-1])",
    "v[k+1] = x[k+1] - x",
    velocities=("v",),
)

# Proximal steps and sums.


@written("x[k+1] = prox(x + beta*(x - x[k-1]), alpha)")
def proximal_point(x, x_prev, *, prox, alpha, beta):
    return prox(x + beta * (x - x_prev), alpha), x


@written("x[k+1] = prox_g(x - alpha*grad_f(x), alpha)")
def proximal_gradient(x, *, grad_f, prox_g, alpha):
    return prox_g(x - alpha * grad_f(x), alpha)


@written(
    "t[0] = 1; t[k+1] = (1 + sqrt(1 + 4*t^2))/2",
    "x[k+1] = prox_g(y - alpha*grad_f(y), alpha)",
    "y[k+1] = x[k+1] + (t - 1)/t[k+1]*(x[k+1] - x)",
    outputs=("x", "x", "y"),
)
def fista(x, y, *, grad_f, prox_g, alpha, t, t_0=1, t_next=NEXT_T):
    following = prox_g(y - alpha * grad_f(y), alpha)
    return following, following + (t - 1) / t_next * (following - x)


@written("x[k+1] = x - alpha*(grad_f(x) + grad_g(x))/2")
def two_gradients(x, *, grad_f, grad_g, alpha):
    return x - alpha * (grad_f(x) + grad_g(x)) / 2


@written(
    "p = prox_f(z, alpha)",
    "z[k+1] = z + 2*gamma*(prox_g(2*p - z, alpha) - p)",
    outputs=("z",),
    is_governed=True,
)
def douglas_rachford(z, *, prox_f, prox_g, alpha, gamma):
    p = prox_f(z, alpha)
    return z + 2 * gamma * (prox_g(2 * p - z, alpha) - p)


@written(
    "p = prox_f(z, alpha)",
    "z[k+1] = z + gamma*(prox_g(2*p - z - alpha*grad_h(p), alpha) - p)",
    outputs=("z",),
    is_governed=True,
)
def three_terms(z, *, prox_f, prox_g, grad_h, alpha, gamma):
    p = prox_f(z, alpha)
    return z + gamma * (prox_g(2 * p - z - alpha * grad_h(p), alpha) - p)


@written("normal = grad_g(x)", "x[k+1] = x + 2*gamma/(k + 2)*(lmo_g(grad_f(x)) - x)")
def frank_wolfe(x, *, grad_f, grad_g, lmo_g, gamma, k):
    grad_g(x)  # there is a normal only at a point of the set
    return x + 2 * gamma / (k + 2) * (lmo_g(grad_f(x)) - x)


# Operators.


@written("x[k+1] = x - alpha/2*forward(x - alpha/2*forward(x))")
def extragradient(x, *, forward, alpha):
    return x - alpha / 2 * forward(x - alpha / 2 * forward(x))


@written("x[k+1] = x - alpha/4*(2*forward(x) - forward(x[k-1]))")
def optimistic(x, x_prev, *, forward, alpha):
    return x - alpha / 4 * (2 * forward(x) - forward(x_prev)), x


@written("p = x - alpha*forward(x)", "x[k+1] = p + (y - p)/(k + 2)", "y[k+1] = y")
def anchored(x, y, *, forward, alpha, k):
    p = x - alpha * forward(x)
    return p + (y - p) / (k + 2), y


@written("x[k+1] = x + 2*gamma*(resolvent(x, alpha) - x)")
def relaxed_resolvent(x, *, resolvent, alpha, gamma):
    return x + 2 * gamma * (resolvent(x, alpha) - x)


@written("x[k+1] = resolvent_g(x - alpha*forward_f(x), alpha)")
def forward_backward(x, *, forward_f, resolvent_g, alpha):
    return resolvent_g(x - alpha * forward_f(x), alpha)


CONSTANT = [gradient, gradient, momentum, velocity, delayed, damped, twice]
VARYING = [fast, optimized, decaying, running_mean, two_sequences]
STARTED = [dual_averaging, dual_averaging, at_rest, at_rest, from_the_origin, pushed]
OFF_CENTRE = [from_the_origin, pushed]
