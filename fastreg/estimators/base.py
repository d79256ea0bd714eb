"""What every estimator shares: feature names, prediction, scoring and pickling."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from .._data import parameters
from .._data.arrays import FLOAT32, Array, Table, refuse_non_finite
from .._data.chunks import Chunks, is_chunked, map_rows
from .._data.problem import Outline, Problem, read_matrix, read_problem
from .._solvers.design import STANDARDIZE
from .._solvers.predict import chunked_r_squared, predict, r_squared

PICKLE_FORMAT = 1
_SOMETIMES_FITTED = (
    "feature_names_in_",
    "rank_",
    "_spectrum_",
    "cv_results_",
    "_stream_",
    "_seen_",
    "_unsolved_",
)


class LinearModel(RegressorMixin, BaseEstimator):
    """A fit changes the estimator only through `_commit`, so a failed one leaves it as it was."""

    fit_intercept: bool
    standardize: str | None
    coef_: Array
    intercept_: Any
    n_features_in_: int

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("fastreg.") and not cls.__name__.startswith("_"):
            cls.__module__ = "fastreg"  # pickles must outlive the layout of our files

    def _check_options(self) -> bool:
        parameters.choice("standardize", self.standardize, STANDARDIZE)
        return parameters.flag("fit_intercept", self.fit_intercept)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        return read_problem(X, y, sample_weight, self._check_options())

    def _commit(self, outline: Outline, coef: Array, intercept: Any, **fitted: Any) -> None:
        """`coef` has the features last."""
        if outline.origin is not None:
            intercept = intercept - coef @ outline.origin
        if outline.single:
            coef, intercept = coef.astype(FLOAT32), np.asarray(intercept, FLOAT32)[()]
        fitted["coef_"], fitted["intercept_"] = (
            coef,
            intercept if self.fit_intercept else self._no_intercept(coef),
        )
        self._replace_fit(outline, fitted)

    def _replace_fit(self, outline: Outline, fitted: dict[str, Any]) -> None:
        fitted["n_features_in_"] = outline.p
        if outline.columns is not None and (names := feature_names(outline.columns)) is not None:
            fitted["feature_names_in_"] = names
        state = self.__dict__
        for name in _SOMETIMES_FITTED if "n_features_in_" in state else ():
            state.pop(name, None)
        state.update(fitted)

    def _no_intercept(self, coef: Array) -> Any:
        return 0.0

    def _known_columns(self) -> list[Any] | None:
        return list(self.__dict__.get("feature_names_in_", ())) or None

    def _check_features(self, columns: list[Any] | None, count: int) -> None:
        known, names = getattr(self, "feature_names_in_", None), feature_names(columns)
        kind = type(self).__name__
        if known is not None and names is not None:
            if len(known) != len(names) or (known != names).any():
                raise ValueError(_describe_mismatch(known, names))
        elif known is not None:
            warnings.warn(
                f"X does not have valid feature names, but {kind} was fitted with feature names", stacklevel=4
            )
        elif names is not None:
            warnings.warn(f"X has feature names, but {kind} was fitted without feature names", stacklevel=4)
        if count != self.n_features_in_:
            raise ValueError(
                f"X has {count} features, but {kind} is expecting {self.n_features_in_} features as input."
            )

    def _check_fitted(self) -> None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _predict(self, table: Table) -> Array:
        if "n_features_in_" in self.__dict__:
            self._check_features(table.columns, table.values.shape[1])
        return predict(table, self.coef_, self.intercept_)

    def _chunk_predictor(self, X: Any) -> Callable[[Any], Array]:
        """It carries the coefficients alone, so a later fit does not change a lazy result."""
        if len(X.shape) != 2:
            raise ValueError(f"Expected a 2D array for X, got {len(X.shape)} dimension(s).")
        self._check_features(list(X.columns) if hasattr(X, "columns") else None, X.shape[1])
        coef, intercept = self.coef_, self.intercept_
        return lambda chunk: predict(read_matrix(chunk), coef, intercept)

    def predict(self, X: Any) -> Any:
        """The fitted value for each row of X: shape (n_samples,) or (n_samples, n_targets). Lazy for Dask input."""
        self._check_fitted()
        if is_chunked(X):
            return map_rows(X, self._chunk_predictor(X), self.coef_.shape[:-1])
        return self._predict(read_matrix(X, tidy=False))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        self._check_fitted()
        if is_chunked(X):
            return chunked_r_squared(Chunks(X, y, sample_weight), self._chunk_predictor(X))
        problem = read_problem(X, y, sample_weight, tidy=False)
        fitted = self._predict(Table(problem.X, problem.columns)).reshape(len(problem.Y), -1)
        if fitted.shape != problem.Y.shape:
            raise ValueError(f"y has {problem.Y.shape[1]} targets, but the model has {fitted.shape[1]}.")
        if len(fitted) < 2:
            return super().score(X, y, sample_weight)
        score = r_squared(problem.Y, fitted, problem.weights)
        if not np.isfinite(score):
            refuse_non_finite(problem.Y, "y")
        return score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_fastreg_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = dict(state)
        if (version := stored.pop("_fastreg_format", PICKLE_FORMAT)) > PICKLE_FORMAT:
            raise ValueError(
                f"This estimator was stored in format {version}, by a newer fastreg. Upgrade to open it."
            )
        # A parameter added since the estimator was stored takes its default.
        signature = inspect.signature(type(self)).parameters.values()
        self.__dict__.update({p.name: p.default for p in signature if p.default is not p.empty} | stored)


def feature_names(columns: list[Any] | None) -> Array | None:
    if columns is None:
        return None
    text = [issubclass(kind, str) for kind in set(map(type, columns))]
    if any(text) and not all(text):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X mixes "
            "strings with other labels. Convert them, for example with X.columns = X.columns.astype(str)."
        )
    return np.array(columns, dtype=object) if all(text) else None


def _describe_mismatch(known: Array, names: Array) -> str:
    """scikit-learn's checks, and programs written for it, match this wording."""
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(names) - set(known)), sorted(set(known) - set(names))
    for title, group in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", missing)):
        if group:
            listed = [*group[:5], "..."] if len(group) > 5 else group
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in listed)
    if not unseen and not missing:
        message += "Feature names must be in the same order as they were in fit.\n"
    return message


def warn_unconverged(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def single_target(problem: Any, who: str) -> Any:
    """Takes a Problem or Chunks."""
    if (targets := problem.targets if isinstance(problem, Chunks) else problem.Y.shape[1]) != 1:
        raise ValueError(f"{who} takes one target, but y has {targets}. Fit each target in turn.")
    if not problem.flat:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return problem


def optional_tolerance(tol: Any) -> float | None:
    return None if tol is None else parameters.number("tol", tol)


def as_sparse(coef: Array) -> Any:
    from scipy import sparse
    from sklearn import get_config

    kind = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    return kind(np.atleast_2d(coef))
