"""The arguments that fit_batch, fit_groups and fit_rolling share."""

from __future__ import annotations

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._data import parameters
from .._data.arrays import Array, Table, is_sparse, read, refuse_non_finite
from .._data.problem import read_rows
from .._solvers.many import Stack


class Options(NamedTuple):
    intercept: bool
    ridge: float
    lasso: float
    refuse_missing: bool


class Naming(NamedTuple):
    """What labels a result: the column names, and the library of the input's frames."""

    columns: list[Any] | None
    backend: Any


def read_options(fit_intercept: Any, ridge: Any, lasso: Any, missing: Any) -> Options:
    penalties = (
        0.0 if value is None else parameters.number(name, value)
        for name, value in (("ridge", ridge), ("lasso", lasso))
    )
    refuse = parameters.choice("missing", missing, ("drop", "raise")) == "raise"
    options = Options(
        parameters.flag("fit_intercept", fit_intercept), next(penalties), next(penalties), refuse
    )
    if options.ridge and options.lasso:
        raise ValueError("Pass ridge or lasso, not both.")
    return options


def read_dense(data: Any, name: str, may_shift: bool = False) -> Table:
    if data is None or is_sparse(data):
        raise TypeError(f"{name} must be a dense array or a data frame, not {type(data).__name__}.")
    table = read(data, name, may_shift)
    if not table.values.size:
        raise ValueError(f"{name} is empty: it has shape {table.values.shape}.")
    return table


def naming_of(table: Table, X: Any, *others: Any) -> Naming:
    frames = [
        None
        if type(data) is np.ndarray
        else nw.from_native(data, allow_series=True, eager_only=True, pass_through=True)
        for data in (X, *others)
    ]
    columns = [frames[0].name] if isinstance(frames[0], nw.Series) and frames[0].name else table.columns
    return Naming(
        columns, next((f.implementation for f in frames if isinstance(f, nw.DataFrame | nw.Series)), None)
    )


def check_values(
    options: Options, columns: list[Any] | None, X: Array, y: Array, weights: Array | None
) -> None:
    """NaN marks a missing row, in the weights too; nothing else excuses a bad weight."""
    if weights is not None and (np.fmin.reduce(weights, None) < 0 or np.fmax.reduce(weights, None) == np.inf):
        raise ValueError("sample_weight must be finite and not negative.")
    for name, values in (("X", X), ("y", y), ("sample_weight", weights)) if options.refuse_missing else ():
        with np.errstate(all="ignore"):
            if values is not None and not np.isfinite(values.sum()):
                refuse_non_finite(values, name, columns if name == "X" else None)


def read_table(X: Any, y: Any, sample_weight: Any, options: Options) -> tuple[Stack, Table]:
    """One table of rows. A one-dimensional X is a single predictor."""
    table = read_dense(X, "X", options.intercept)
    if table.values.ndim not in (1, 2):
        raise ValueError(f"X must have shape (n,) or (n, p), not {table.values.shape}.")
    table = table._replace(values=table.values.reshape(len(table.values), -1))

    def vector(data: Any, name: str) -> Array:
        values = read_rows(data, name, table)
        if values.shape[1:] not in ((), (1,)) or (not values.ndim and name == "y"):
            raise ValueError(f"{name} must have shape (n,), not {values.shape}.")
        return np.broadcast_to(values.reshape(1, -1), (1, len(table.values)))

    targets, weights = (
        vector(y, "y"),
        None if sample_weight is None else vector(sample_weight, "sample_weight"),
    )
    check_values(options, table.columns, table.values, targets[0], None if weights is None else weights[0])
    return Stack(table.values[None], targets, weights), table
