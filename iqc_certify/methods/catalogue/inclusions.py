"""Methods that find a zero of a monotone operator F, or of a sum F + G."""

from typing import Any

from iqc_certify.methods.algorithm import algorithm


@algorithm(defaults={"alpha": "m/L^2"}, closed_form="sqrt(1 - 2*alpha*m + alpha^2*L^2)")
def forward_step(x: Any, *, forward_F: Any, alpha: Any) -> Any:
    """The forward step x+ = x - alpha F(x)."""
    return x - alpha * forward_F(x)


@algorithm(defaults={"alpha": "1/(2*L)", "lookahead": "alpha"})
def extragradient(x: Any, *, forward_F: Any, alpha: Any, lookahead: Any) -> Any:
    """The extragradient method: step along F at a point one forward step ahead."""
    return x - alpha * forward_F(x - lookahead * forward_F(x))


@algorithm(defaults={"alpha": "1/(2*L)"})
def proximal_extragradient(x: Any, *, forward_F: Any, prox_g: Any, alpha: Any) -> Any:
    """The extragradient method with a projection, or any proximal map, after both steps."""
    ahead = prox_g(x - alpha * forward_F(x), alpha)
    return prox_g(x - alpha * forward_F(ahead), alpha)


@algorithm(defaults={"alpha": "1/(4*L)"})
def optimistic_gradient(x: Any, F_prev: Any, *, forward_F: Any, alpha: Any) -> Any:
    """Optimistic gradient, x+ = x - alpha (2 F(x) - F(x_prev))."""
    F = forward_F(x)
    return x - alpha * (2 * F - F_prev), F


@algorithm(defaults={"alpha": "1/(2*L)", "relax": 1})
def forward_backward_forward(
    x: Any, *, forward_F: Any, resolvent_G: Any, alpha: Any, relax: Any
) -> Any:
    """Tseng's forward-backward-forward splitting for F + G."""
    F = forward_F(x)
    y = resolvent_G(x - alpha * F, alpha)
    return x + relax * (y - alpha * (forward_F(y) - F) - x)


@algorithm(defaults={"alpha": "1/(4*L)"})
def forward_reflected_backward(
    x: Any, F_prev: Any, *, forward_F: Any, resolvent_G: Any, alpha: Any
) -> Any:
    """Malitsky and Tam's forward-reflected-backward splitting for F + G."""
    F = forward_F(x)
    return resolvent_G(x - alpha * (2 * F - F_prev), alpha), F
