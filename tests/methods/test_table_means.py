"""mean() in a table method: after a step, one entry has changed."""

import numpy as np
import pytest

import iqc_certify as iqc

N = 20
F = iqc.FiniteSum(1, 10, n=N)


def problem(method):
    return iqc.certify(method, F, lmi="reduced", tol=0.1).problem


def test_the_rate_is_not_below_that_of_a_simulation():
    text = """
    g = grad(x); phi[k+1] = (phi + x)/2; y[k+1] = g
    x[k+1] = mean(phi[k+1]) - (g - y + mean(y))/30
    """
    result = iqc.certify(iqc.algorithm(text, tables=["phi", "y"]), F)
    rng, runs, squares = np.random.default_rng(0), np.arange(200), []
    x, phi, y = np.ones(200), np.ones((200, N)), np.ones((200, N))
    for _ in range(2000):  # f_i = x^2/2
        drawn = runs, rng.integers(N, size=200)
        step = x - y[drawn] + y.mean(1)
        phi[drawn], y[drawn] = (phi[drawn] + x) / 2, x
        x = phi.mean(1) - step / 30
        squares.append((x * x).mean())
    assert result.rho == pytest.approx((squares[-1] / squares[999]) ** (1 / 2000), abs=5e-6)


@pytest.mark.parametrize(
    "step",
    [
        "alpha*mean(y[k+1])",
        "mean(alpha*y[k+1] + x) - x",
        "alpha*(mean(2*y[k+1] - y) + mean(y[k]))/2",
        "alpha*(mean(y) + (y[k+1] - y)/n)",
    ],
)
def test_a_step_along_the_mean_of_the_new_table_is_sag(step):
    method = iqc.algorithm(f"y[k+1] = grad(x); x[k+1] = x - ({step})", tables=["y"])
    assert problem(method(alpha=0.01)) == problem(iqc.sag(alpha=0.01))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t = (y + x)/2; y[k+1] = t; x[k+1] = mean(t) - grad(x)", "one entry has changed or all"),
        ("t = (y + x)/2; y[k+1] = t; x[k+1] = mean(t + y) - grad(x)", "t is no table"),
        ("g = grad(x); y[k+1] = g; x[k+1] = x - mean(g)", "takes tables"),
        ("y[k+1] = x; x[k+1] = x - mean(y + grad(x))", "takes tables"),
        ("y[k+1] = grad(x); x[k+1] = x - mean(y[k-1])", "past value of a table"),
        ("y[k+1] = grad(x); x[k+1] = x - y[k-1]", "past value of a table"),
        ("y[k+1] = grad(x); s[k+1] = y; x[k+1] = x - mean(s)", "takes tables"),
        ("y[k+1] = grad(x); s[k+1] = s/2 + y; x[k+1] = x - mean(y + s[k+1])", "is no table"),
        ("y[k+1] = grad(x); d = 2*y; x[k+1] = x - mean(y + d[k-1])", "is no table"),
    ],
)
def test_text_that_could_mean_two_things_is_refused(text, cause):
    with pytest.raises(iqc.InputError, match=cause):
        problem(iqc.algorithm(text, tables=["y"]))


@pytest.mark.parametrize("entry", [lambda x, y: (x + y) / 2, lambda x, y: y / 2, lambda x, y: x])
def test_the_mean_of_a_new_entry_is_refused_in_python(entry):
    def method(x, y, *, grad, mean):
        y = entry(x, y)
        return mean(y) - grad(x) / 30, y

    with pytest.raises(iqc.InputError, match="one entry has changed or all"):
        problem(iqc.algorithm(method, tables=["y"]))


def test_python_may_average_a_multiple_of_a_table():
    def method(x, y, *, grad, mean):
        g = grad(x)
        return x - (g - y) / 50 - mean(y / 50), g

    assert problem(iqc.algorithm(method, tables=["y"])) == problem(iqc.saga(alpha=0.02))
