"""Checks that X, y and the weights make one regression problem."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .arrays import FLOAT32, FLOAT64, Array, Table, is_plain, is_sparse, read, refuse_non_finite


class Outline(NamedTuple):
    """What a fitted model takes from its data, besides the numbers."""

    p: int
    single: bool  # X was float32
    flat: bool  # y was one-dimensional
    columns: list[Any] | None = None
    origin: Array | None = None


class Problem(NamedTuple):
    """X and Y may still hold NaN or infinity: the moments will show it."""

    X: Any  # (n, p), dense or sparse
    Y: Array  # (n, targets), float64
    weights: Array | None = None
    flat: bool = True  # y was one-dimensional
    columns: list[Any] | None = None
    origin: Array | None = None

    @property
    def outline(self) -> Outline:
        return Outline(self.X.shape[1], self.X.dtype is FLOAT32, self.flat, self.columns, self.origin)


def read_matrix(X: Any, name: str = "X", may_shift: bool = False, tidy: bool = True) -> Table:
    if X is None:
        raise TypeError(f"{name} must be an array, a data frame or a sparse matrix, not None.")
    table = read(X, name, may_shift, tidy)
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


def read_rows(data: Any, name: str, rows: Table, other: str = "X") -> Array:
    """Dense float64 values that must line up with the rows of a table."""
    table = read(data, name)
    values, n = table.values, rows.values.shape[0]
    if type(values) is not np.ndarray and is_sparse(values):
        raise TypeError(f"{name} is sparse, but dense data is required; use {name}.toarray().")
    if values.ndim and len(values) != n:
        raise ValueError(
            f"Found inconsistent numbers of samples: {other} has {n} rows but {name} has {len(values)}."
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


def read_weights(
    weights: Any, rows: Table, name: str = "sample_weight", partial: bool = False, missing: bool = False
) -> Array:
    values = read_rows(weights, name, rows)
    if values.ndim > 1:
        raise ValueError(f"Sample weights must be 1D array or scalar; {name} has shape {values.shape}.")
    values = np.full(rows.values.shape[0], values) if values.ndim == 0 else values
    low, high = (np.fmin.reduce(values), np.fmax.reduce(values)) if missing else (values.min(), values.max())
    if np.isinf(high) or (np.isnan(high) and not missing):
        refuse_non_finite(np.nan_to_num(values, posinf=np.inf) if missing else values, name)
    if low < 0:
        raise ValueError(f"Negative values in data passed to `{name}`: the smallest is {low}.")
    if high == 0 and not partial:
        raise ValueError(f"Every weight in {name} is zero; it must contain at least one non-zero number.")
    return values


def read_problem(
    X: Any, y: Any, sample_weight: Any = None, may_shift: bool = False, y_name: str = "y", partial: bool = False,
    missing: bool = False, tidy: bool = True,
) -> Problem:  # fmt: skip
    """`may_shift` allows an origin, which a model with an intercept absorbs. A `partial` problem is one
    chunk of many, and may have no weight at all. `missing` lets NaN through in the weights.
    """
    if (
        sample_weight is None
        and is_plain(X)
        and is_plain(y)
        and X.ndim == 2
        and y.shape == X.shape[:1]
        and X.size
    ):
        return Problem(X, y[:, None])
    table = read_matrix(X, "X", may_shift, tidy)
    Y = read_rows(y, y_name, table)
    flat = Y.ndim == 1
    if not flat and (Y.ndim != 2 or Y.shape[1] == 0):
        raise ValueError(f"{y_name} must have shape (n_samples,) or (n_samples, n_targets), not {Y.shape}.")
    weights = (
        None
        if sample_weight is None
        else read_weights(sample_weight, table, "sample_weight", partial, missing)
    )
    return Problem(table.values, Y[:, None] if flat else Y, weights, flat, table.columns, table.origin)


def take_rows(problem: Problem, rows: Any) -> Problem:
    if isinstance(rows, slice) and rows == slice(None):
        return problem
    weights = None if problem.weights is None else problem.weights[rows]
    return problem._replace(X=problem.X[rows], Y=problem.Y[rows], weights=weights)


def complete_rows(problem: Problem) -> Array:
    """Whether each row is free of NaN."""
    X, holes = problem.X, np.asarray(np.isnan(problem.Y).any(axis=1))
    if is_sparse(X):
        entries = X.tocoo()
        holes[entries.row[np.isnan(entries.data)]] = True
    else:
        with np.errstate(all="ignore"):
            suspects = np.flatnonzero(np.isnan(np.einsum("ij->i", X)))
        holes[suspects] |= np.isnan(X[suspects]).any(axis=1)
    return ~holes if problem.weights is None else ~(holes | np.isnan(problem.weights))
