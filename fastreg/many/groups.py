"""fit_groups."""

from __future__ import annotations

from typing import Any

from .._data.labels import read_groups
from .._solvers.many import fit_problems, model_for, sort_rows
from .inputs import naming_of, read_options, read_table
from .result import Fits, Rows


def fit_groups(
    X: Any, y: Any, groups: Any, *, fit_intercept: bool = True, sample_weight: Any = None,
    ridge: float | None = None, lasso: float | None = None, missing: str = "drop",
) -> Fits:  # fmt: skip
    """Fits one regression for each label in `groups`; the results follow the sorted labels.

    Parameters
    ----------
    X : (n, p) or (n,)
    y, groups : (n,)
        The rows may come in any order.
    sample_weight : (n,), optional
    ridge, lasso : float, optional
        The alpha of `Ridge` or of `Lasso`.
    missing : {"drop", "raise"}
        Rows with a NaN are dropped and counted, or are an error.
    """
    options = read_options(fit_intercept, ridge, lasso, missing)
    stack, table = read_table(X, y, sample_weight, options)
    grouping = read_groups(groups, table)
    order, starts = sort_rows(grouping.codes, sizes := grouping.sizes())
    model = model_for(stack.X, options.intercept, options.ridge, 0, table.origin)
    results = fit_problems(stack._replace(order=order), len(sizes), starts, model, options.lasso)
    rows = Rows(table.values, stack.y[0], table.origin, grouping.codes, sizes)
    return Fits(
        results,
        options,
        naming_of(table, X, y, groups),
        rows,
        grouping.labels,
        (grouping.name, grouping.labels, slice(None)),
    )
