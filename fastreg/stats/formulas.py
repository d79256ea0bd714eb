"""Turns a formula and a data frame into numbers, with formulaic."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array, is_dask
from .._data.parameters import optional_module

INTERCEPT = "Intercept"


class Terms(NamedTuple):
    X: Array  # without the intercept
    y: Array
    names: list[str]
    target: str
    intercept: bool
    kept: Array  # the rows with no missing value
    rows: int
    recipe: Recipe


def _as_frame(data: Any) -> Any:
    if is_dask(data) or not (isinstance(data, Mapping) or hasattr(data, "columns")):
        raise TypeError(
            f"A formula needs a data frame in memory, or a dict of columns, not {type(data).__name__}."
        )
    pandas = optional_module("pandas", "formula")
    if isinstance(data, pandas.DataFrame):
        return data.reset_index(drop=True)
    if isinstance(data, Mapping):
        return pandas.DataFrame({name: np.atleast_1d(column) for name, column in data.items()})
    import narwhals.stable.v2 as nw

    return pandas.DataFrame(
        {column.name: column.to_numpy() for column in nw.from_native(data, eager_only=True).iter_columns()}
    )


def _materialise(spec: Any, frame: Any, context: Mapping[str, Any]) -> tuple[Any, Array]:
    """The matrices, and the rows that they hold."""
    formulaic = optional_module("formulaic", "formula")
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            parsed = formulaic.Formula(spec) if isinstance(spec, str) else spec
            matrices = parsed.get_model_matrix(frame, context={"np": np, **context})
    except formulaic.errors.DataMismatchWarning as mismatch:
        raise ValueError(
            f"The data holds a category that the fit never saw. {str(mismatch).partition('. They')[0]}."
        ) from None
    except formulaic.errors.FormulaicError as error:
        raise ValueError(f"The formula cannot be applied to this data: {error}") from None
    return matrices, (matrices.rhs if isinstance(spec, str) else matrices).index.to_numpy()


def _without_intercept(matrix: Any) -> tuple[Array, list[str]]:
    names = [name for name in matrix.columns if name != INTERCEPT]
    return matrix[names].to_numpy(float), names


class Recipe(NamedTuple):
    """Applies a fit's transforms to new data."""

    spec: Any
    context: dict[str, Any]

    def apply(self, data: Any) -> Array:
        """A row with a missing value becomes NaN."""
        frame = _as_frame(data)
        matrix, kept = _materialise(self.spec, frame, self.context)
        values = _without_intercept(matrix)[0]
        full = np.full((len(frame), values.shape[1]), np.nan)
        full[kept] = values
        return full


def read_formula(formula: str, data: Any, context: Mapping[str, Any]) -> Terms:
    if "~" not in formula:
        raise ValueError(f"A formula needs a target, as in 'y ~ x'; got {formula!r}.")
    frame = _as_frame(data)
    matrices, kept = _materialise(formula, frame, context)
    if matrices.lhs.shape[1] != 1 or "[" in matrices.lhs.columns[0].rpartition(")")[2]:
        raise ValueError(
            f"The left side of the formula must be one numeric column, not {list(matrices.lhs.columns)}."
        )
    spec, (X, names) = matrices.rhs.model_spec, _without_intercept(matrices.rhs)
    # Only the caller's names that the formula uses are kept; a module would not pickle.
    roots = {str(variable).partition(".")[0] for variable in spec.variables if variable.source == "context"}
    used = {name: context[name] for name in roots if name in context and context[name] is not np}
    y, intercept = matrices.lhs.to_numpy(float)[:, 0], INTERCEPT in matrices.rhs.columns
    return Terms(X, y, names, matrices.lhs.columns[0], intercept, kept, len(frame), Recipe(spec, used))
