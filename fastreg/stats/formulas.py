"""Turns a formula and a data frame into numbers, with formulaic."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._data.arrays import Array, is_dask
from .._data.parameters import optional_module

INTERCEPT = "Intercept"
_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty")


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
    """A pandas frame with a plain index, and plain types, which is what formulaic reads rightly."""
    if is_dask(data) or not (isinstance(data, Mapping) or hasattr(data, "columns")):
        kind = type(data).__name__
        raise TypeError(f"A formula needs a data frame in memory, or a dict of columns, not {kind}.")
    pandas = optional_module("pandas", "formula")
    if isinstance(data, Mapping):
        data = pandas.DataFrame({name: np.atleast_1d(column) for name, column in data.items()})
    columns = {
        series.name: _plain_column(series, pandas)
        for series in nw.from_native(data, eager_only=True).iter_columns()
    }
    return pandas.DataFrame(columns, copy=False)


def _plain_column(series: Any, pandas: Any) -> Any:
    values, dtype = series.to_numpy(), series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        declared: Any = getattr(getattr(series.to_native(), "dtype", None), "categories", None)
        return pandas.Categorical(
            values, list(declared) if dtype == nw.Enum or series.implementation.is_pandas() else None
        )
    if values.dtype.kind in "OU":
        values = pandas.Series(values, dtype=object).where(~series.is_null().to_numpy(), np.nan)
        if pandas.api.types.infer_dtype(values) in _NUMBERS and dtype != nw.String:
            return values.astype(float)
    return values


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
    except (formulaic.errors.FormulaicError, TypeError) as error:
        raise ValueError(f"The formula cannot be applied to this data: {error}") from None
    return matrices, (matrices.rhs if isinstance(spec, str) else matrices).index.to_numpy()


def _without_intercept(matrix: Any) -> tuple[Array, list[str]]:
    names = [name for name in matrix.columns if name != INTERCEPT]
    return matrix[names].to_numpy(float), names


class Recipe(NamedTuple):
    """Applies a fit's transforms to new data."""

    spec: Any
    context: dict[str, Any]
    categorical: dict[str, bool]  # for each column of the fit's data

    def apply(self, data: Any) -> Array:
        """A row with a missing value becomes NaN."""
        frame = _as_frame(data)
        for name in self.categorical.keys() & set(frame.columns):
            if self.categorical[name]:
                frame[name] = frame[name].astype(
                    object
                )  # or a category that is a number would be read as one
            elif frame[name].dtype == "category":
                frame[name] = np.asarray(frame[name])
        matrix, kept = _materialise(self.spec, frame, self.context)
        values = _without_intercept(matrix)[0]
        full = np.full((len(frame), values.shape[1]), np.nan)
        full[kept] = values
        return full


def _fit_terms(formula: str, frame: Any, context: Mapping[str, Any]) -> tuple[Any, Array]:
    matrices, kept = _materialise(formula, frame, context)
    used = [
        name
        for name in frame
        if name in matrices.rhs.model_spec.variables | matrices.lhs.model_spec.variables
    ]
    if not len(kept):  # a transform such as center() spreads one missing value over all rows
        matrices, kept = _materialise(formula, frame := frame.dropna(subset=used), context)
    # A category with no rows left must not become a term.
    levels = {
        name: frame[name].loc[kept].cat.remove_unused_categories().dtype
        for name in used
        if frame[name].dtype == "category"
    }
    if any(dtype != frame[name].dtype for name, dtype in levels.items()):
        return _materialise(
            formula,
            frame.assign(
                **{name: frame[name].cat.set_categories(dtype.categories) for name, dtype in levels.items()}
            ),
            context,
        )
    return matrices, kept


def read_formula(formula: str, data: Any, context: Mapping[str, Any]) -> Terms:
    if "~" not in formula:
        raise ValueError(f"A formula needs a target, as in 'y ~ x'; got {formula!r}.")
    frame = _as_frame(data)
    matrices, kept = _fit_terms(formula, frame, context)
    if INTERCEPT in frame and INTERCEPT in matrices.rhs.model_spec.variables:
        raise ValueError(f"A column in a formula may not be named {INTERCEPT!r}; rename it.")
    kinds = {kind.value for kind, _ in matrices.lhs.model_spec.encoder_state.values()}
    if matrices.lhs.shape[1] != 1 or "categorical" in kinds:
        raise ValueError(
            f"The left side of the formula must be one numeric column, not {list(matrices.lhs.columns)}."
        )
    spec, (X, names) = matrices.rhs.model_spec, _without_intercept(matrices.rhs)
    # Only the caller's names that the formula uses are kept; a module would not pickle.
    roots = {str(variable).partition(".")[0] for variable in spec.variables if variable.source == "context"}
    used = {name: context[name] for name in roots if name in context and context[name] is not np}
    y, intercept = matrices.lhs.to_numpy(float)[:, 0], INTERCEPT in matrices.rhs.columns
    return Terms(
        X,
        y,
        names,
        matrices.lhs.columns[0],
        intercept,
        kept,
        len(frame),
        Recipe(spec, used, {name: dtype.kind == "O" for name, dtype in frame.dtypes.items()}),
    )
