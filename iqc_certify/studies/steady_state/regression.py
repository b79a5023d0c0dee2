"""LMS and logistic regression on a table whose rows are drawn uniformly, with replacement.

Row i has the cost loss(u_i'w) + reg |w|^2/2. Every constant is bounded in ball arithmetic, over a
ball of weights that is proved to contain the minimizer.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.noise import ObservationNoise, nonnegative
from iqc_certify.core.text import number
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.steady_state.balls import (
    Ball,
    largest_eigenvalue,
    safely_above,
    spectrum,
)
from iqc_certify.studies.steady_state.models import (
    SIGMOID_BEND,
    Constants,
    GaussianLms,
    GaussianLogistic,
    Model,
    logistic_reg,
)
from iqc_certify.studies.steady_state.table import Observations, as_table, read_table

BLOCK = 1024  # rows summed at once: this bounds the rounding error, and the memory
UNEVEN = 1e4  # a ratio of mean squares at which standardizing the columns is worth a note
NEWTON_STEPS = 100  # far more than convergence takes


class Regression(Model):
    name: ClassVar[str]
    hessian: Array
    minimizer: Array
    _weights: Ball  # contains the minimizer

    def __init__(self, table: Observations, reg: fmpq) -> None:
        if reg and not fmpq(10) ** -30 <= reg <= 10**30:
            raise InputError("reg is outside the range of 1e-30 to 1e30")
        self.features, self.targets, self.columns = table.features, table.targets, table.columns
        self.notes, self.reg, self._reg = table.notes, reg, Ball.around(float(reg))
        self.rows = len(table.features)
        self._penalty = float(reg) * np.eye(len(self.columns))
        self._blocks = [slice(i, i + BLOCK) for i in range(0, self.rows, BLOCK)]
        self._norms2 = self._by_row(lambda U: (U * U).sum())
        self._covariance = self._second_moment(None)
        squares = np.diag(self._covariance.mid)
        if squares.max() > UNEVEN * squares.min() > 0:
            self.notes += (
                "The columns differ greatly in size, which slows the method: standardize them.",
            )
        name = f"{self.name} with reg = {number(reg)}" if reg else self.name
        self.description = (
            f"{name} on {self.rows} rows "
            f"and {len(self.columns)} columns{table.preparation}; rows are drawn independently and "
            "uniformly, and the error is the distance to this table's own minimizer"
        )

    def _slopes(self, margins: Array, targets: Array) -> Array:
        """The derivative of each row's loss."""
        raise NotImplementedError

    def _slope_balls(self, margins: Ball) -> Ball:
        raise NotImplementedError

    def _by_row(self, function: Callable[[Ball], Ball]) -> Ball:
        parts = [function(Ball(self.features[rows])) for rows in self._blocks]
        return Ball(np.concatenate([p.mid for p in parts]), np.concatenate([p.rad for p in parts]))

    def _mean(self, total: Callable[[Ball, slice], Ball]) -> Ball:
        """The mean over the rows, given the sum over a block."""
        sums = (total(Ball(self.features[rows]), rows) for rows in self._blocks)
        return sum(sums, start=Ball(0.0)) / self.rows

    def _average(self, values: Ball) -> fmpq:
        return safely_above(self._mean(lambda _, rows: values[rows].sum()).upper())

    def _second_moment(self, weights: Ball | None) -> Ball:
        """E[weight u u']."""
        return self._mean(lambda U, rows: U.T @ (U * weights[rows, None] if weights else U))

    def _locate(self, weights: Array, m: fmpq) -> Ball:
        """Enclose the minimizer, given a guess. Returns each row's |gradient|^2 there."""
        slopes = self._slope_balls(self._by_row(lambda U: U @ weights))
        gradient = self._mean(lambda U, rows: U.T @ slopes[rows]) + self._reg * weights
        distance = ((gradient * gradient).sum().root() * Ball.around(float(1 / m))).upper()
        self._weights = w = Ball(weights, 2 * float(distance))  # |w - w*| <= |gradient|/m
        self.minimizer, self.start = weights, -weights
        self._margins = self._by_row(lambda U: U @ w)
        slopes = self._slope_balls(self._margins)
        pull = float(self.reg) * weights
        self.noise_covariance = self._estimate(slopes.mid**2) - np.outer(pull, pull)
        cross = slopes * self._margins * 2 + self._reg * (w * w).sum()
        return self._norms2 * slopes * slopes + self._reg * cross

    def _estimate(self, weights: Array) -> Array:
        """`_second_moment` without its error bound."""
        blocks = ((self.features[rows], weights[rows, None]) for rows in self._blocks)
        return sum((U.T @ (U * w) for U, w in blocks), start=np.zeros(1)) / self.rows

    def observed_gradient(self, e: Array, random: np.random.Generator) -> Array:
        rows = (random.random(len(e)) * self.rows).astype(np.intp)
        u = self.features.take(rows, axis=0)
        margins = np.vecdot(u, e) + self._margins.mid.take(rows)
        u *= self._slopes(margins, self.targets.take(rows))[:, None]
        if self.reg:
            u += self._reg.mid * (e + self.minimizer)
        return u


class TableLms(Regression):
    """The mean of (d_i - u_i'w)^2, plus reg |w|^2/2."""

    name = "LMS"

    def __init__(self, table: Observations, reg: fmpq) -> None:
        super().__init__(table, reg)
        R = self._covariance
        low, high = spectrum(R)
        m, L = 2 * low + reg, 2 * high + reg
        H = R * 2 + self._reg * np.eye(len(R.mid))
        # The part d = 2 (uu' - R) e of the noise has E|d|^2 = e' spread e.
        spread = (self._second_moment(self._norms2) - R @ R) * 4
        beta2, growth = largest_eigenvalue(spread), largest_eigenvalue(spread, H)
        if m <= 0 or beta2 is None or growth is None:
            raise self._singular()
        self.hessian, self.constant_hessian = H.mid, H
        at_minimizer = self._locate(self._solve(), m)
        beta2, growth = max(beta2, fmpq(0)), max(growth, fmpq(0))
        self.noise = noise = ObservationNoise(self._average(at_minimizer), beta2, growth)
        # The residual depends on u, so d and r may be correlated. Also |d| <= 2 max|u|^2 |e|.
        sigma4 = 8 * self._average(at_minimizer * at_minimizer)
        beta4 = safely_above(8 * 4 * self._norms2.upper() ** 2 * beta2)
        self.constants = Constants(
            m, L, 2 * noise.sigma2, 2 * beta2, sigma4, beta4, fmpq(0), (m, L)
        )

    def spread(self, S: Ball) -> Ball:
        R, squares = self._covariance, self._by_row(lambda U: (U @ S * U).sum())
        return (self._second_moment(squares) - R @ S @ R) * 4

    def _solve(self) -> Array:
        scale, weights = np.diag(self.hessian) ** -0.5, np.zeros(len(self.hessian))
        for _ in range(3):  # the later rounds refine the first
            slopes = self._slopes(self.features @ weights, self.targets)
            gradient = slopes @ self.features / len(slopes) + self._penalty @ weights
            scaled = self.hessian * np.outer(scale, scale)
            weights = weights - scale * np.linalg.solve(scaled, scale * gradient)
        return weights

    def _singular(self) -> InputError:
        R, (rows, size) = self._covariance.mid, self.features.shape
        scale = np.sqrt(np.diag(R))
        if rows < size:
            cause = f"there are only {rows} rows for {size} columns"
        elif not scale.all():
            cause = (
                f"the column {excerpt(self.columns[int(scale.argmin())])} is all zeros, or nearly"
            )
        else:
            weights = abs(np.linalg.eigh(R / np.outer(scale, scale))[1][:, 0])
            names = [
                excerpt(self.columns[j]) for j in np.flatnonzero(weights > weights.max() / 100)
            ]
            listed = ", ".join(names if len(names) <= 12 else [*names[:12], "..."])
            cause = f"the columns {listed} are linearly dependent, to within rounding"
        return InputError(
            f"the covariance is singular: {cause}. Drop a column, or give a larger reg."
        )

    def _slopes(self, margins: Array, targets: Array) -> Array:
        return 2 * (margins - targets)

    def _slope_balls(self, margins: Ball) -> Ball:
        return (margins - self.targets) * 2


class TableLogistic(Regression):
    """The mean of log(1 + exp(-y_i u_i'w)) with y_i = -1 or 1, plus reg |w|^2/2."""

    name = "logistic regression"

    def __init__(self, table: Observations, reg: fmpq) -> None:
        super().__init__(table, reg)
        self.gradient_cost, norms2 = self.rows, self._norms2
        L = reg + spectrum(self._covariance)[1] / 4
        at_minimizer = self._locate(self._solve(), reg)
        # The sigmoid's slope is at most 1/4, and each row's loss has a slope of at most 1.
        beta2 = safely_above(spectrum(self._second_moment(norms2))[1] / 16)
        growth, total = safely_above(norms2.upper() / 4), self._average(norms2)
        self.noise = ObservationNoise(self._average(at_minimizer), beta2, growth, total=total)
        chance = self._margins.sigmoid()
        bent = self._second_moment(chance - chance * chance)
        self.hessian = bent.mid + self._penalty
        low, high = spectrum(bent)
        K = safely_above(SIGMOID_BEND * self._average(norms2 * norms2.root()))
        sigma4 = 16 * self._average(norms2 * norms2)
        self.constants = Constants(
            reg, L, total, fmpq(0), sigma4, fmpq(0), K, (reg + low, min(reg + high, L))
        )

    def _solve(self) -> Array:
        """Newton's method, with steps halved until the cost falls."""

        def cost(w: Array) -> float:
            losses = np.logaddexp(0, -self.targets * (self.features @ w))
            return losses.mean() + w @ self._penalty @ w / 2

        weights = np.zeros(len(self.columns))
        for _ in range(NEWTON_STEPS):
            slopes = self._slopes(self.features @ weights, self.targets)
            gradient = slopes @ self.features / len(slopes) + self._penalty @ weights
            hessian = self._estimate(abs(slopes) - slopes**2) + self._penalty
            scale = np.diag(hessian) ** -0.5
            step = scale * np.linalg.lstsq(hessian * np.outer(scale, scale), scale * gradient)[0]
            now = cost(weights)
            if step @ gradient < 1e-15 * now:
                return weights - step
            while cost(weights - step) > now:
                step = step / 2
            weights = weights - step
        return weights

    def _slopes(self, margins: Array, targets: Array) -> Array:
        return (np.tanh(margins / 2) - targets) / 2

    def _slope_balls(self, margins: Ball) -> Ball:
        return margins.sigmoid() - (self.targets + 1) / 2

    def gradient(self, e: Array) -> Array:
        slopes = self._slopes(e @ self.features.T + self._margins.mid, self.targets)
        return slopes @ self.features / self.rows + self._reg.mid * (e + self.minimizer)


def lms(
    data: Any = None,
    target: Any = None,
    *,
    covariance: Any = None,
    noise_variance: Any = None,
    reg: Any = None,
    **preparation: Any,
) -> Model:
    """The cost E(d - u'w)^2 + reg |w|^2/2, observed one pair (u, d) at a time.

    Args:
        data: a CSV file, a data frame or an array, with one observation to a row.
        target: the name of the column that holds d, or the values of d.
        covariance: in place of data, the covariance of Gaussian regressors u.
        noise_variance: with a covariance, the variance of d - u'w*.
        preparation: for data, `drop`, `standardize`, `intercept` and `decimal`; see docs/noise.md.
    """
    if _is_gaussian(data, target, covariance, preparation):
        if noise_variance is None or reg is not None:
            raise InputError("LMS from a covariance needs the noise variance, and takes no reg")
        return GaussianLms(covariance, noise_variance)
    if noise_variance is not None:
        raise InputError("the data determine the noise variance: do not give it")
    return TableLms(_table(data, target, False, **preparation), nonnegative(reg or 0, "reg"))


def logistic(
    data: Any = None,
    target: Any = None,
    *,
    covariance: Any = None,
    reg: Any = None,
    **preparation: Any,
) -> Model:
    """The cost E log(1 + exp(-y u'w)) + reg |w|^2/2 for two classes y. Arguments as for `lms`."""
    if _is_gaussian(data, target, covariance, preparation):
        return GaussianLogistic(covariance, reg)
    penalty = logistic_reg(reg)
    return TableLogistic(_table(data, target, True, **preparation), penalty)


def _is_gaussian(data: Any, target: Any, covariance: Any, preparation: dict[str, Any]) -> bool:
    if (data is None) == (covariance is None):
        raise InputError("give either data and its target, or a covariance")
    if covariance is not None and (target is not None or preparation):
        raise InputError(f"{next(iter(preparation), 'target')} is for data, not for a covariance")
    return covariance is not None


def _table(
    data: Any,
    target: Any,
    labelled: bool,
    drop: str | Sequence[str] = (),
    standardize: bool = False,
    intercept: bool = False,
    decimal: str | None = None,
) -> Observations:
    if target is None:
        raise InputError("name the target: the column that is to be predicted")
    dropped = [drop] if isinstance(drop, str) else list(drop)
    if isinstance(data, str | os.PathLike):
        table = read_table(data, target, labelled, dropped, decimal)
    else:
        table = as_table(data, target, labelled, dropped)
    return table.prepared(standardize, intercept)
