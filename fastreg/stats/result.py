"""What ols returns."""

from __future__ import annotations

from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._data import parameters
from .._data.arrays import Array, is_sparse, read
from .._data.chunks import is_chunked, map_rows
from .._data.problem import read_matrix, read_weights
from . import diagnostics, inference
from .covariance import leverages, robust_middle
from .diagnostics import Test
from .estimate import Estimate


class Labels(NamedTuple):
    columns: list[Any] | None
    target: str
    index: Any
    recipe: Any  # applies the formula to new data


class Prediction(NamedTuple):
    fit: Array
    lower: Array
    upper: Array


class OLSResult:
    """A least-squares fit, under statsmodels' names. Statistics are computed when first read.

    For frames and formulas they come as pandas objects, labelled by term. Residuals and the
    diagnostics read the input arrays, which are not copied.

    Attributes
    ----------
    params, bse, tvalues, pvalues, vif : per term, with the intercept first (`vif` has none)
    rsquared, rsquared_adj, fvalue, f_pvalue, scale, ssr, llf, aic, bic, condition_number : float
    nobs, dropped, df_model, df_resid : int
    resid, fittedvalues, leverage, cooks_distance : per row that was not dropped
    names, collinear : the terms, and those that take part in an exact dependency
    """

    def __init__(
        self,
        estimate: Estimate,
        labels: Labels,
        cov_type: str,
        clusters: Array | None,
        dropped: int,
        kept: Any = None,
    ) -> None:
        self._estimate, self._labels, self._clusters, self._kept = estimate, labels, clusters, kept
        self.cov_type, self.dropped, self.nobs, self.ssr = (
            cov_type,
            dropped,
            estimate.nobs,
            max(estimate.rss, 0.0),
        )
        self.df_resid = estimate.nobs - estimate.rank
        self.scale = self.ssr / self.df_resid if self.df_resid > 0 else np.nan
        self._middle = None if cov_type == "nonrobust" else robust_middle(estimate, cov_type, clusters)
        self._df = (
            self.df_resid if self._middle is None else np.inf
        )  # robust tests use the normal distribution
        self._terms = slice(None if labels.columns != [] else int(estimate.intercept))

    @property
    def names(self) -> list[str]:
        columns = self._labels.columns
        slopes = (
            [f"x{j}" for j in range(len(self._estimate.coef))] if columns is None else list(map(str, columns))
        )
        return ["Intercept"] * self._estimate.intercept + slopes

    def _by_term(self, values: Array, columns: Any = None, skip: int = 0) -> Any:
        if self._labels.columns is None:
            return values
        values = values[self._terms]
        if not find_spec("pandas"):
            return values
        import pandas as pd

        names = self.names[skip:]
        return (
            pd.Series(values[: len(names)], names)
            if values.ndim == 1
            else pd.DataFrame(values, names, columns)
        )

    def _by_row(self, values: Array) -> Any:
        if self._labels.index is None:
            return values
        import pandas as pd

        return pd.Series(values, self._labels.index)

    @cached_property
    def _errors(self) -> Array:
        if self._middle is None:
            return np.sqrt(self._estimate.unit_variances * self.scale)
        matrix = self._estimate.to_params
        return np.sqrt(np.abs(np.vecdot(matrix.dot(self._middle), matrix)))  # rounding can take a 0 below

    @property
    def params(self) -> Any:
        return self._by_term(self._estimate.params)

    @property
    def bse(self) -> Any:
        return self._by_term(self._errors)

    @property
    def tvalues(self) -> Any:
        return self._by_term(inference.t_values(self._estimate.params, self._errors))

    @property
    def pvalues(self) -> Any:
        return self._by_term(
            inference.p_values(inference.t_values(self._estimate.params, self._errors), self._df)
        )

    def conf_int(self, alpha: float = 0.05) -> Any:
        """The lower and the upper 1 - alpha confidence limit of each term."""
        return self._by_term(inference.interval(self._estimate.params, self._errors, self._df, alpha))

    def cov_params(self) -> Any:
        matrix = self._estimate.to_params
        covariance = (
            matrix @ matrix.T * self.scale if self._middle is None else matrix @ self._middle @ matrix.T
        )
        return self._by_term(covariance[:, self._terms], self.names)

    @property
    def df_model(self) -> int:
        return self._estimate.rank - self._estimate.has_constant

    @property
    def _tss(self) -> float:
        estimate = self._estimate
        return (estimate.centred if estimate.has_constant else estimate.moments).squares[-1]

    @property
    def rsquared(self) -> float:
        return inference.r_squared(self.ssr, self._tss)

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - self._estimate.has_constant) / (self.df_resid or np.nan)

    @property
    @inference.quietly
    def fvalue(self) -> float:
        """For the hypothesis that the fit is a constant; a Wald test under a robust covariance."""
        estimate = self._estimate
        if self._middle is None or not self.df_model:
            return (self._tss - self.ssr) / (self.df_model or np.nan) / np.float64(self.scale)
        effects, middle = (
            estimate.root.T @ estimate.moments.xy[:, 0],
            self._middle[estimate.intercept :, estimate.intercept :],
        )
        if estimate.has_constant and not estimate.intercept:
            others = np.linalg.svd((estimate.root.T @ estimate.centred.x_mean)[None])[2][1:]
            effects, middle = others @ effects, others @ middle @ others.T
        if not np.isfinite(middle).all():  # no residual degrees of freedom
            return np.nan
        solved, _, rank, _ = np.linalg.lstsq(middle, effects, rcond=1e-12)
        return effects @ solved / self.df_model if rank == self.df_model else np.nan

    @property
    def f_pvalue(self) -> float:
        return special.fdtrc(
            self.df_model, self.df_resid if self._clusters is None else self._clusters.max(), self.fvalue
        )

    @property
    @inference.quietly
    def llf(self) -> float:
        return (self._estimate.log_weights - self.nobs * (np.log(2 * np.pi * self.ssr / self.nobs) + 1)) / 2

    @property
    def aic(self) -> float:
        return 2 * self._estimate.rank - 2 * self.llf

    @property
    def bic(self) -> float:
        return np.log(self.nobs) * self._estimate.rank - 2 * self.llf

    @property
    def resid(self) -> Any:
        return self._by_row(self._estimate.resid)

    @property
    def fittedvalues(self) -> Any:
        resid = self._estimate.resid
        return self._by_row(self._estimate.y - resid)

    @cached_property
    def leverage(self) -> Any:
        return self._by_row(leverages(self._estimate))

    @property
    def cooks_distance(self) -> Any:
        return self._by_row(diagnostics.cooks_distance(self._estimate, np.asarray(self.leverage), self.scale))

    @property
    def vif(self) -> Any:
        return self._by_term(diagnostics.variance_inflation(self._estimate), skip=self._estimate.intercept)

    @property
    def condition_number(self) -> float:
        return diagnostics.condition_number(self._estimate.to_params[self._terms])

    @property
    def collinear(self) -> list[str]:
        flags = diagnostics.dependent_columns(self._estimate)
        return [
            name for name, flag in zip(self.names[self._estimate.intercept :], flags, strict=False) if flag
        ]

    def column(self, term: Any) -> Array:
        """The values of a term, by name; or the given values, one per input row, without the dropped rows."""
        estimate, slopes = self._estimate, self.names[self._estimate.intercept :]
        if not isinstance(term, str):
            values = read(term, "against").values.ravel()
            return values[self._kept] if len(values) == self.nobs + self.dropped else values
        j = slopes.index(parameters.choice("against", term, slopes))
        values = estimate.rows.X[:, [j]]
        return np.ravel(values.toarray() if is_sparse(values) else values) + (
            0 if estimate.origin is None else estimate.origin[j]
        )

    def jarque_bera(self) -> Test:
        """Tests that the weighted residuals are normal."""
        return diagnostics.jarque_bera(self._estimate)

    def breusch_pagan(self) -> Test:
        """Tests that the variance of the weighted residuals does not depend on X (Koenker's form)."""
        return diagnostics.breusch_pagan(self._estimate)

    def _new_rows(self, data: Any) -> Array:
        estimate, known = self._estimate, self._labels.columns
        if self._labels.recipe is not None:
            X = self._labels.recipe.apply(data)
            return X if known else np.zeros((len(X), 1))
        if np.ndim(data) == 1 and len(estimate.coef) == 1:
            data = read(data, "X").values[:, None]
        table = read_matrix(data)
        if known is not None and table.columns not in (None, known):
            raise ValueError(f"X has the columns {table.columns}, but the fit had {known}, in that order.")
        if table.values.shape[1] != len(estimate.coef):
            raise ValueError(f"X has {table.values.shape[1]} columns, but the fit had {len(estimate.coef)}.")
        return table.values if estimate.origin is None else table.values - estimate.origin

    def predict(
        self, data: Any, interval: str | None = None, alpha: float = 0.05, weights: Any = None
    ) -> Any:
        """The fitted value for each row of new data; NaN where it has a missing value.

        With `interval` "confidence" (for the mean) or "prediction" (for a new observation, of the
        given `weights`), returns `Prediction(fit, lower, upper)` at level 1 - alpha.
        """
        parameters.choice("interval", interval, (None, "confidence", "prediction"))
        if is_chunked(data) and interval is None and self._labels.recipe is None:
            return map_rows(data, self.predict, ())
        estimate, X = self._estimate, self._new_rows(data)
        fit = X @ estimate.coef + estimate.level
        if interval is None:
            return fit
        dense = X.toarray() if is_sparse(X) else X  # type: ignore[attr-defined]
        whitened = estimate.whiten(dense - estimate.moments.x_mean).T
        variance = np.einsum(
            "ij,ij->i", whitened * self.scale if self._middle is None else whitened @ self._middle, whitened
        )
        if interval == "prediction":
            variance += self.scale / (
                1 if weights is None else read_weights(weights, read(fit, "X"), "weights")
            )
        return Prediction(fit, *inference.interval(fit, np.sqrt(variance), self._df, alpha).T)

    def summary(self, alpha: float = 0.05) -> Any:
        """A report that prints as text and shows as a table in a notebook."""
        from .report import build_report

        return build_report(self, self._labels.target, self._estimate.design is not None, alpha)

    def __repr__(self) -> str:
        size = f"{len(self.names)} terms, {self.nobs} rows"
        return f"<OLSResult: {self._labels.target} on {size}, R² {self.rsquared:.4f}>"
