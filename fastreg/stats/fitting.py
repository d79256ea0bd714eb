"""ols."""

from __future__ import annotations

import sys
from collections import ChainMap
from typing import Any

import numpy as np

from .._data import parameters
from .._data.arrays import Array, NotFinite, Table, read
from .._data.chunks import Chunks, is_chunked
from .._data.problem import Problem, check_alignment, complete_rows, read_problem, read_weights, take_rows
from .covariance import COV_TYPES
from .estimate import estimate_chunks, estimate_rows
from .result import Labels, OLSResult


def ols(
    X: Any, y: Any = None, *, data: Any = None, weights: Any = None, fit_intercept: bool = True,
    cov_type: str = "nonrobust", groups: Any = None, missing: str = "drop", progress: bool = False,
) -> OLSResult:  # fmt: skip
    """Least squares with its statistics: ``ols(X, y)`` or ``ols(formula, data)``.

    Parameters
    ----------
    X : (n, p) or (n,) array, frame or Dask collection; or a formula such as ``"log(y) ~ x + kind"``
    y : (n,); or, after a formula, the data frame (also as `data`)
    weights : (n,), or a column name with a formula
        Inverse variances, as in statsmodels' WLS.
    fit_intercept : bool, default=True
        A formula can also leave it out, with ``- 1``.
    cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}
    groups : (n,), or a column name with a formula
        The clusters.
    missing : {"drop", "raise"}
        Rows with a missing value are dropped and counted, or are an error.
    progress : bool, default=False
        Show progress through chunked data.
    """
    intercept = parameters.flag("fit_intercept", fit_intercept)
    drop = parameters.choice("missing", missing, ("drop", "raise")) == "drop"
    if (parameters.choice("cov_type", cov_type, COV_TYPES) == "cluster") != (groups is not None):
        raise ValueError("cov_type='cluster' and groups go together; pass both or neither.")
    if isinstance(X, str):
        caller = sys._getframe(1)
        formula, frame = X if intercept else f"{X} - 1", y if data is None else data
        return _from_formula(
            formula, frame, ChainMap(caller.f_locals, caller.f_globals), weights, cov_type, groups, drop
        )
    target = str(getattr(y, "name", None) or "y")
    if is_chunked(X):
        if X.ndim == 1:
            X = X.to_frame() if hasattr(X, "to_frame") else X[:, None]
        chunks = Chunks(X, y, weights, progress)
        if cov_type != "nonrobust" or chunks.targets != 1:
            raise ValueError("On chunked data, ols takes one target and cov_type='nonrobust'.")
        estimate, dropped = estimate_chunks(chunks, intercept, drop)
        return OLSResult(estimate, Labels(chunks.columns, target, None, None), cov_type, None, dropped)
    index = X.index if hasattr(X, "iloc") else None
    if X is not None and np.ndim(X) == 1:
        X = X.to_frame() if hasattr(X, "to_frame") else read(X, "X").values[:, None]
    problem = read_problem(X, y, weights, intercept, missing=drop)
    if problem.Y.shape[1] != 1:
        raise ValueError(f"ols takes one target, but y has shape {problem.Y.shape}. For many, use fit_batch.")
    return _fit(
        problem,
        intercept,
        drop,
        Labels(problem.columns, target, index, None),
        cov_type,
        groups,
        slice(None),
        len(problem.Y),
    )


def _from_formula(
    formula: str, data: Any, context: Any, weights: Any, cov_type: str, groups: Any, drop: bool
) -> OLSResult:
    from .formulas import read_formula

    terms, index = read_formula(formula, data, context), data.index if hasattr(data, "iloc") else None
    if len(terms.kept) < terms.rows and not drop:
        raise NotFinite(f"{terms.rows - len(terms.kept)} rows have missing values in the formula's columns.")
    if not len(terms.kept):
        raise ValueError("No rows are left once those with missing values are dropped.")
    weights, groups = (data[given] if isinstance(given, str) else given for given in (weights, groups))
    if weights is not None:
        weights = read_weights(
            weights, Table(np.empty((terms.rows, 0)), labels=index), "weights", missing=drop
        )[terms.kept]
    X = terms.X if terms.names else np.zeros((len(terms.y), 1))  # "y ~ 1"
    problem = Problem(X, terms.y[:, None], weights, True, terms.names)
    labels = Labels(terms.names, terms.target, index, terms.recipe)
    return _fit(problem, terms.intercept, drop, labels, cov_type, groups, terms.kept, terms.rows)


def _fit(
    problem: Problem,
    intercept: bool,
    drop: bool,
    labels: Labels,
    cov_type: str,
    groups: Any,
    kept: Any,
    rows: int,
) -> OLSResult:
    """`problem` holds the rows `kept` of the user's `rows`."""
    estimate = None
    if problem.weights is None or not np.isnan(problem.weights).any():
        try:
            estimate = estimate_rows(problem, intercept)
        except NotFinite:  # looking for NaN only after it shows spares clean data a pass
            if not drop:
                raise
    if estimate is None:
        if not (complete := complete_rows(problem)).any():
            raise ValueError("No rows are left once those with missing values are dropped.")
        estimate, kept = (
            estimate_rows(take_rows(problem, complete), intercept),
            np.arange(rows)[kept][complete],
        )
    clusters = (
        None if groups is None else _clusters(groups, Table(np.empty((rows, 0)), labels=labels.index), kept)
    )
    labels = labels if labels.index is None else labels._replace(index=labels.index[kept])
    return OLSResult(estimate, labels, cov_type, clusters, rows - estimate.nobs, kept)


def _clusters(groups: Any, rows: Table, kept: Any) -> Array:
    from .._data.labels import read_groups

    if not isinstance(kept, slice) and len(kept) < len(rows.values) == len(groups):
        # A dropped row may lack its label too.
        check_alignment(rows.labels, groups.index if hasattr(groups, "iloc") else None, "groups")
        groups, rows = np.asarray(groups)[kept], Table(rows.values[kept])
    codes = read_groups(groups, rows).codes
    if not codes.any():
        raise ValueError("groups must hold at least two clusters.")
    return codes
