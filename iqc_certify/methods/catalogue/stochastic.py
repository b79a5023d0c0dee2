"""Methods that sample the components of f = mean of f_1..f_n."""

from typing import Any

from iqc_certify.methods.algorithm import algorithm


@algorithm(
    sampling="batch",
    defaults={"alpha": "1/(2*L) if m_i >= 0 else m/(2*L^2)", "batch": 1, "replacement": 1},
    # What `iqc-certify rate sgd --lmi second-moment` attains, for components in [m_i, L].
    closed_form=(
        "sqrt(1 - 2*m*alpha + 2*alpha^2*(m*(m_i + L) - m_i*L)) "
        "if 0 < alpha and alpha*(m_i + L) <= 1 else None"
    ),
    closed_form_label="closed form of the 2 x 2 LMI",
)
def sgd(x: Any, *, grad: Any, alpha: Any) -> Any:
    """Stochastic gradient descent with a constant step, on mini-batches."""
    return x - alpha * grad(x)


@algorithm(
    tables=["y"],
    defaults={"alpha": "1/(3*L)"},
    closed_form=(
        "None if m_i < m else sqrt(1 - min(1/(3*n), m/(3*L))) if abs(3*L*alpha - 1) < 1e-14 "
        "else sqrt(1 - m*alpha) if abs(2*(m*n + L)*alpha - 1) < 1e-14 else None"
    ),
    closed_form_label="published rate",
)
def saga(x: Any, y: Any, *, grad: Any, mean: Any, alpha: Any) -> Any:
    """SAGA: a sampled gradient, corrected by a table of past ones."""
    g = grad(x)
    return x - alpha * (g - y + mean(y)), g


@algorithm(
    tables=["y"],
    defaults={"alpha": "1/(16*L)"},
    closed_form="sqrt(1 - min(m/(16*L), 1/(8*n))) if m_i >= 0 else None",
    closed_form_label="published rate",
    needs_default_tuning=True,
)
def sag(x: Any, y: Any, *, grad: Any, mean: Any, alpha: Any, n: Any) -> Any:
    """The stochastic average gradient: a step along the mean of the updated table."""
    g = grad(x)
    return x - alpha * (mean(y) + (g - y) / n), g


@algorithm(tables=["phi"], defaults={"alpha": "1/(2*m*n)"})
def finito(phi: Any, *, grad: Any, mean: Any, alpha: Any, n: Any) -> Any:
    """Finito, on the table phi_j = x_j - alpha n y_j of its stored points and gradients."""
    v = mean(phi)
    return v - alpha * n * grad(v)


@algorithm(
    tables=["y"],
    defaults={"alpha": "2/(L + 2*m*n)"},
    assumes={"f": {"class": "finite-sum", "components": "convex"}},
    ridge=True,
)
def sdca(y: Any, *, grad: Any, mean: Any, alpha: Any, m: Any, n: Any) -> Any:
    """Dual-free stochastic dual coordinate ascent, for f + m|x|^2/2 with f convex."""
    return y - alpha * m * n * (y + grad(mean(y) / m))


@algorithm(
    sampling="anchored",
    # The distance contracts in an epoch of any length if the step is of the order of m/L^2.
    defaults={
        "alpha": "1/(10*L) if m == 0 else min(1/(10*L), m/L^2) if m_i >= 0 else m/(10*L^2)",
        "epoch": 200,
        "batch": 1,
    },
)
def svrg(x: Any, *, grad: Any, alpha: Any) -> Any:
    """SVRG with the last iterate as the next anchor. Its rate is per epoch."""
    return x - alpha * grad(x)
