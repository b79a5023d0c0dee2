"""The numbers t_0 = 1, t_1, ..., t_N behind accelerated methods. They grow like k/2."""

from math import sqrt


def nesterov_numbers(N: int) -> list[float]:
    """t_k+1^2 - t_k+1 = t_k^2."""
    t = [1.0]
    for _ in range(N):
        t.append(1 / 2 + sqrt(1 / 4 + t[-1] ** 2))
    return t


def optimized_numbers(N: int) -> list[float]:
    """Likewise, but t_N^2 - t_N = 2 t_N-1^2."""
    t = nesterov_numbers(N - 1)
    return [*t, 1 / 2 + sqrt(1 / 4 + 2 * t[-1] ** 2)]
