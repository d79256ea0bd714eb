"""fit_batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.problem import check_alignment
from .._kernels.operand import NO_INDEX
from .._solvers.many import Stack, fit_problems, model_for
from .inputs import check_values, naming_of, read_dense, read_options
from .result import Fits, Rows


def fit_batch(
    X: Any, y: Any, *, fit_intercept: bool = True, sample_weight: Any = None, ridge: float | None = None,
    lasso: float | None = None, missing: str = "drop",
) -> Fits:  # fmt: skip
    """Fits k regressions of n rows each.

    Parameters
    ----------
    X : (k, n, p); or (n, p) or (n,), shared by all
    y : (k, n); or (n,), shared by all
    sample_weight : (k, n) or (n,), optional
        With X and y shared, k rows of counts give a bootstrap.
    ridge, lasso : float, optional
        The alpha of `Ridge` or of `Lasso`.
    missing : {"drop", "raise"}
        Each fit drops its own rows with a NaN, or any NaN is an error.
    """
    options = read_options(fit_intercept, ridge, lasso, missing)
    table = read_dense(X, "X", options.intercept and np.ndim(X) < 3)
    values = table.values[:, None] if table.values.ndim == 1 else table.values
    if values.ndim not in (2, 3):
        raise ValueError(f"X must have shape (k, n, p), (n, p) or (n,), not {values.shape}.")
    n, given = values.shape[-2], {"y": read_dense(y, "y")}
    if sample_weight is not None:
        given["sample_weight"] = read_dense(sample_weight, "sample_weight")
    for name, other in given.items():
        if other.values.ndim not in (1, 2) or other.values.shape[-1] != n:
            raise ValueError(
                f"X of shape {table.values.shape} has n={n} rows per fit, "
                f"so {name} must have shape (k, {n}) or ({n},), "
                f"not {other.values.shape}. "
                f"Put one fit in each row of {name}; for one predictor per fit, "
                "pass X[..., None]."
            )
        if other.values.ndim == 1:
            check_alignment(table.labels, other.labels, name)
        elif other.labels is not None and table.labels is not None:
            check_alignment(table.labels, (y if name == "y" else sample_weight).columns, f"{name}.T")
    targets, weights = (given[name].values if name in given else None for name in ("y", "sample_weight"))
    assert targets is not None
    check_values(options, table.columns, values, targets, weights)
    stack = Stack(
        values[None] if values.ndim == 2 else values,
        np.atleast_2d(targets),
        None if weights is None else np.atleast_2d(weights),
    )
    counts = {len(array) for array in stack[:3] if array is not None}
    if len(counts - {1}) > 1:
        raise ValueError(f"X, y and sample_weight hold different numbers of fits: {sorted(counts - {1})}.")
    origin = None if table.origin is None else np.atleast_1d(table.origin)
    model = model_for(stack.X, options.intercept, options.ridge, 0, origin)
    results = fit_problems(stack, max(counts), NO_INDEX, model, options.lasso)
    labels = given["y"].labels if targets.ndim == 2 and len(targets) == max(counts) else None
    return Fits(
        results, options, naming_of(table, X, y), Rows(values, targets, origin, None, n), labels, None
    )
