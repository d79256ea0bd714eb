"""Checks that X, y and the weights make one regression problem."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .arrays import FLOAT64, Array, Table, is_sparse, read, refuse_non_finite


class Problem(NamedTuple):
    """X and Y may still hold NaN or infinity: the moments will show it."""

    X: Any  # (n, p), dense or sparse
    Y: Array  # (n, targets), float64
    weights: Array | None = None
    flat: bool = True  # y was one-dimensional
    columns: list[Any] | None = None
    origin: Array | None = None


def read_matrix(X: Any, name: str = "X", may_shift: bool = False) -> Table:
    if X is None:
        raise TypeError(f"{name} must be an array, a data frame or a sparse matrix, not None.")
    table = read(X, name, may_shift)
    shape = table.values.shape
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array for {name}, got shape {shape}. Reshape your data with "
            f"{name}.reshape(-1, 1) for a single feature, or {name}.reshape(1, -1) for a single sample."
        )
    if 0 in shape:
        missing = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(f"{name} has 0 {missing} (shape={shape}) while a minimum of 1 is required.")
    return table


def read_rows(data: Any, name: str, rows: Table) -> Array:
    """Dense float64 values that must line up with the rows of a table."""
    table = read(data, name)
    values, n = table.values, rows.values.shape[0]
    if type(values) is not np.ndarray and is_sparse(values):
        raise TypeError(f"{name} is sparse, but dense data is required; use {name}.toarray().")
    if values.ndim and len(values) != n:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n} rows but {name} has {len(values)}."
        )
    if table.labels is not None:
        check_alignment(rows.labels, table.labels, name)
    return values if values.dtype is FLOAT64 else values.astype(FLOAT64)


def check_alignment(labels: Any, other: Any, name: str) -> None:
    """Rows pair up by position, which is ambiguous when two pandas indexes pair them otherwise."""
    if labels is None or other is None or labels.equals(other):
        return
    unlabelled = any(np.array_equal(index, np.arange(len(index))) for index in (labels, other))
    if not unlabelled or set(labels) == set(other):
        raise ValueError(
            f"The index of {name} differs from that of X. Pair the rows by label with "
            f"{name}.loc[X.index], or by position with {name}.to_numpy()."
        )


def read_weights(weights: Any, rows: Table, name: str = "sample_weight") -> Array | None:
    if weights is None:
        return None
    values = read_rows(weights, name, rows)
    if values.ndim > 1:
        raise ValueError(f"Sample weights must be 1D array or scalar; {name} has shape {values.shape}.")
    values = np.full(rows.values.shape[0], values) if values.ndim == 0 else values
    check_weights(values, name)
    return values


def check_weights(values: Array, name: str = "sample_weight") -> None:
    low, high = values.min(), values.max()
    if not np.isfinite(low) or not np.isfinite(high):
        refuse_non_finite(values, name)
    if low < 0:
        raise ValueError(f"Negative values in data passed to `{name}`: the smallest is {low}.")
    if high == 0:
        raise ValueError(f"Every weight in {name} is zero; it must contain at least one non-zero number.")


def read_problem(
    X: Any, y: Any, sample_weight: Any = None, may_shift: bool = False, y_name: str = "y"
) -> Problem:
    """`may_shift` allows an origin, which a model with an intercept absorbs."""
    table = read_matrix(X, "X", may_shift)
    Y = read_rows(y, y_name, table)
    flat = Y.ndim == 1
    if not flat and (Y.ndim != 2 or Y.shape[1] == 0):
        raise ValueError(f"{y_name} must have shape (n_samples,) or (n_samples, n_targets), not {Y.shape}.")
    weights = None if sample_weight is None else read_weights(sample_weight, table)
    return Problem(table.values, Y[:, None] if flat else Y, weights, flat, table.columns, table.origin)
