"""Methods whose coefficients change from step to step, or that are meant for a bound after N steps.

k counts the steps from 0, and R bounds the distance at the start. The pair t_0 and t_next defines
a sequence t.
"""

from typing import Any

from iqc_certify.methods.algorithm import algorithm

_FIXED_POINT = {"F": {"class": "fixed-point", "L": 1}}
_LEVEL = "valuation(N + 1, 2)"


@algorithm(
    defaults={"alpha": "1/L", "beta": "k/(k + 3)"},
    after_steps={"value": "2*L*R^2/(N^2 + 5*N + 6) if m == 0 and N > 0 else None"},
    needs_default_tuning=True,
)
def fast_gradient(x: Any, y: Any, *, grad: Any, alpha: Any, beta: Any) -> Any:
    """Nesterov's method for convex functions, with the momentum k/(k + 3)."""
    x_next = y - alpha * grad(y)
    return x_next, x_next + beta * (x_next - x)


@algorithm(
    defaults={
        "alpha": "1/L",
        "beta": "(t - 1)/t_next",
        "t_0": 1,
        "t_next": "(1 + sqrt(1 + 4*t^2))/2",
    },
    assumes={"g": ("convex", "indicator", "support-function")},
    after_steps={"value": "2*L*R^2/(N + 1)^2"},
    after_steps_label="textbook bound",
    needs_default_tuning=True,
)
def fista(x: Any, y: Any, *, grad_f: Any, prox_g: Any, alpha: Any, beta: Any) -> Any:
    """Beck and Teboulle's accelerated proximal gradient method for f + g."""
    x_next = prox_g(y - alpha * grad_f(y), alpha)
    return x_next, x_next + beta * (x_next - x)


@algorithm(
    defaults={
        "alpha": "1/L",
        "beta": "(t - 1)/t_next",
        "gamma": "t/t_next",
        "t_0": 1,
        "t_next": "(1 + sqrt(1 + (8 if k == N - 1 else 4)*t^2))/2",
    },
    after_steps={"value": "L*R^2/(2*t^2) if m == 0 else None"},
    needs_default_tuning=True,
)
def optimized_gradient(x: Any, y: Any, *, grad: Any, alpha: Any, beta: Any, gamma: Any) -> Any:
    """Kim and Fessler's method, whose value after N steps is the best possible."""
    y_next = x - alpha * grad(x)
    return y_next + beta * (y_next - y) + gamma * (y_next - x), y_next


@algorithm(
    defaults={
        "q": "m/L",
        "A_0": 0,
        "A_next": "((1 + q)*A + 2 + 2*sqrt((1 + A)*(1 + q*A)))/(1 - q)^2",
        "beta": "A/((1 - q)*A_next)",
        "gamma": "((1 - q)^2*A_next - (1 + q)*A)/(2*(1 + q + q*A))",
    },
    after_steps={"distance": "R^2/(1 + q*A)"},
    needs_default_tuning=True,
)
def item(z: Any, x: Any, *, grad: Any, L: Any, q: Any, beta: Any, gamma: Any) -> Any:
    """The information-theoretic exact method, whose distance after N steps is the best possible."""
    y = z + beta * (x - z)
    step = grad(y) / L
    return z + gamma * (q * (y - z) - step), y - step


@algorithm(
    defaults={"alpha": "(1 + (1 + sqrt(2))^(valuation(k + 1, 2) - 1))/L"},
    after_steps={
        "value": f"L*R^2/(4*(1 + sqrt(2))^{_LEVEL} - 2) if m == 0 and N + 1 == 2^{_LEVEL} else None"
    },
    needs_default_tuning=True,
)
def silver(x: Any, *, grad: Any, alpha: Any) -> Any:
    """Gradient descent with the silver steps for convex functions, meant for N = 2^j - 1."""
    return x - alpha * grad(x)


@algorithm(
    defaults={"beta": "1/(k + 2)"},
    assumes=_FIXED_POINT,
    after_steps={"residual": "4*R^2/(N + 1)^2 if L == 1 else None"},
    needs_default_tuning=True,
)
def halpern(x: Any, anchor: Any, *, forward_F: Any, beta: Any) -> Any:
    """Halpern's iteration x+ = beta x0 + (1 - beta) T(x), where F(x) = x - T(x)."""
    image = x - forward_F(x)
    return image + beta * (anchor - image), anchor


@algorithm(
    defaults={"alpha": "1/2"},
    assumes=_FIXED_POINT,
    after_steps={
        "residual": (
            "R^2*(N/(N + 1))^N/((N + 1)*alpha*(1 - alpha))"
            " if L == 1 and 2*alpha >= 1 and (2*alpha - 1)^2 <= N/(N + 1) else None"
        )
    },
)
def krasnoselskii_mann(x: Any, *, forward_F: Any, alpha: Any) -> Any:
    """The averaged iteration x+ = (1 - alpha) x + alpha T(x), where F(x) = x - T(x)."""
    return x - alpha * forward_F(x)


@algorithm(
    defaults={"alpha": "R/(L*sqrt(N + 1))"},
    assumes={"f": {"class": "convex-lipschitz", "L": 1}},
    after_steps={"value": "L*R/sqrt(N + 1)"},
    needs_default_tuning=True,
    iterate="best",
)
def subgradient(x: Any, *, grad: Any, alpha: Any) -> Any:
    """The subgradient method on an L-Lipschitz function, judged by its best iterate."""
    return x - alpha * grad(x)


@algorithm(
    defaults={"alpha": "2/(k + 2)", "R": "D"},
    assumes={"g": {"class": "bounded-set", "D": 1}},
    after_steps={"value": "2*L*D^2/(N + 2)"},
    after_steps_label="textbook bound",
    needs_default_tuning=True,
)
def frank_wolfe(x: Any, *, grad_f: Any, lmo_g: Any, grad_g: Any, alpha: Any, k: Any) -> Any:
    """The conditional gradient method on a set of diameter D, from a point of the set."""
    if k == 0:
        grad_g(x)  # the indicator has a subgradient only in the set
    return x + alpha * (lmo_g(grad_f(x)) - x)
