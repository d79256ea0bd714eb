"""How well any model's predictions match the truth."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array, read, refuse_non_finite
from .._data.problem import read_rows
from .._solvers.predict import mean_score, sums_of_squares


class Evaluation(NamedTuple):
    mae: float
    median_ae: float
    mse: float
    rmse: float
    r2: float  # 1 - rss / tss
    tss: float  # of y about its mean
    ess: float  # of y_hat about the mean of y
    rss: float


def read_pair(y: Any, y_hat: Any) -> tuple[Array, Array]:
    """Two finite float64 vectors of one length."""
    table = read(y, "y")
    if not np.ndim(table.values) or not table.values.shape[0]:
        raise ValueError("y must hold at least one value.")
    pair = {"y": read_rows(y, "y", table), "y_hat": read_rows(y_hat, "y_hat", table, "y")}
    for name, values in pair.items():
        if values.size != len(pair["y"]):
            raise ValueError(f"{name} must have shape (n,) or (n, 1), not {values.shape}.")
        refuse_non_finite(values, name)
    return pair["y"].ravel(), pair["y_hat"].ravel()


def evaluate(y: Any, y_hat: Any) -> Evaluation:
    """Error measures of the predictions `y_hat` for the true values `y`."""
    y, y_hat = read_pair(y, y_hat)
    rss, tss = sums_of_squares(y[:, None], y_hat[:, None], None)
    errors, explained, mse = np.abs(y - y_hat), y_hat - y.mean(), float(rss[0]) / len(y)
    mae, ess = float(errors.mean()), float(np.einsum("i,i", explained, explained))
    median = float(np.median(errors, overwrite_input=True))
    return Evaluation(mae, median, mse, mse**0.5, mean_score(rss, tss), float(tss[0]), ess, float(rss[0]))
