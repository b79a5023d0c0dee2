"""Methods with one gradient a step, for an L-smooth, m-strongly convex function."""

from typing import Any

from iqc_certify.methods.algorithm import algorithm

_NESTEROV_BETA = "(1 - sqrt(m/L))/(1 + sqrt(m/L))"


def _momentum_step(x: Any, x_prev: Any, grad: Any, alpha: Any, beta: Any, gamma: Any) -> Any:
    y = x + gamma * (x - x_prev)
    return x + beta * (x - x_prev) - alpha * grad(y), x


_FLATTEST = "m/(m/L - 1 + (1 - alpha*m)^(-2*N)) if m > 0 else L/(2*N*alpha*L + 1)"


@algorithm(
    defaults={"alpha": "1/L"},
    closed_form="max(abs(1 - alpha*m), abs(1 - alpha*L))",
    after_steps={
        "value": f"R^2/2*max({_FLATTEST}, L*(1 - alpha*L)^(2*N)) if 0 < alpha*L <= 2 else None",
        "distance": "R^2*max(abs(1 - alpha*m), abs(1 - alpha*L))^(2*N)",
    },
)
def gradient(x: Any, *, grad: Any, alpha: Any) -> Any:
    """Gradient descent with a constant step."""
    return x - alpha * grad(x)


@algorithm(
    defaults={"alpha": "4/(L*(1 + sqrt(m/L))^2)", "beta": f"({_NESTEROV_BETA})^2"},
    closed_form=_NESTEROV_BETA,
    closed_form_label="textbook rate, on quadratics only",
    needs_default_tuning=True,
)
def heavy_ball(x: Any, x_prev: Any, *, grad: Any, alpha: Any, beta: Any) -> Any:
    """Polyak's heavy ball, tuned for quadratics."""
    return _momentum_step(x, x_prev, grad, alpha, beta, 0)


@algorithm(
    defaults={"alpha": "1/L", "beta": _NESTEROV_BETA},
    closed_form="sqrt(1 - sqrt(m/L))",
    closed_form_label="textbook rate",
    needs_default_tuning=True,
)
def nesterov(x: Any, x_prev: Any, *, grad: Any, alpha: Any, beta: Any) -> Any:
    """Nesterov's accelerated gradient with constant momentum."""
    return _momentum_step(x, x_prev, grad, alpha, beta, beta)


@algorithm(
    defaults={
        "r": "1 - sqrt(m/L)",
        "alpha": "(1 + r)/L",
        "beta": "r^2/(2 - r)",
        "gamma": "r^2/((1 + r)*(2 - r))",
    },
    closed_form="r if r == 1 - sqrt(m/L) else None",
    needs_default_tuning=True,
)
def triple_momentum(x: Any, x_prev: Any, *, grad: Any, alpha: Any, beta: Any, gamma: Any) -> Any:
    """The triple momentum method, whose rate 1 - sqrt(m/L) is the best possible."""
    return _momentum_step(x, x_prev, grad, alpha, beta, gamma)


@algorithm(
    defaults={
        "r": "1 - (sqrt(m/L) + m/L)/2",
        "alpha": "(1 - r)^2*(1 + r)/m",
        "beta": "r^3*L/(L - m) if m < L else 0",
        "gamma": "beta*m/(L*(1 - r)^2*(1 + r))",
    },
    closed_form="r if 1 - sqrt(m/L) <= r <= 1 - m/L else None",
    needs_default_tuning=True,
)
def robust_momentum(x: Any, x_prev: Any, *, grad: Any, alpha: Any, beta: Any, gamma: Any) -> Any:
    """Robust momentum at the design rate r, from 1 - sqrt(m/L) (fast) to 1 - m/L (robust)."""
    return _momentum_step(x, x_prev, grad, alpha, beta, gamma)


@algorithm(
    defaults={"alpha": "1/L", "beta": 0, "gamma": 0},
    closed_form="max(abs(1 - alpha*m), abs(1 - alpha*L)) if beta == gamma == 0 else None",
)
def momentum(x: Any, x_prev: Any, *, grad: Any, alpha: Any, beta: Any, gamma: Any) -> Any:
    """The family y = x + gamma (x - x_prev), x+ = x + beta (x - x_prev) - alpha grad f(y)."""
    return _momentum_step(x, x_prev, grad, alpha, beta, gamma)
