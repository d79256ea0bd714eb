"""RidgeCV."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.metadata_routing import get_routing_for_object

from .._data import parameters
from .._data.arrays import Array
from .._data.chunks import Chunks, is_chunked
from .._data.problem import Outline, Problem
from .._solvers.choose import design_for
from .._solvers.chunked import summarise_folds
from .._solvers.cross_validation import Split
from .._solvers.design import Design
from .._solvers.direct import PLAIN_LIMIT
from .._solvers.least_squares import Options, solve_each
from .._solvers.leave_one_out import leave_one_out
from .._solvers.linear_fit import LinearFit
from .._solvers.ridge_cv import fold_models, fold_scores, summary_scores
from .._solvers.summary import solve_summary
from .base import LinearModel
from .least_squares import Ridge
from .splits import SplitsRows, read_splits


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, fitted: Array) -> Array:
        return fitted


class RidgeCV(SplitsRows, MultiOutputMixin, LinearModel):
    """`Ridge` with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas : array, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str or callable, optional
        By default, the negative mean squared error for leave-one-out, and R² for folds of more rows.
    cv : int, splitter or iterable of (train, test), optional
        By default, exact leave-one-out.
    gcv_mode
        Accepted for scikit-learn's sake; the decomposition follows the shape of X.
    store_cv_results : bool, default=False
        Keep `cv_results_`; for leave-one-out only.
    alpha_per_target : bool, default=False
    standardize : {None, "zscore", "minmax"}
        Penalise as if the columns were scaled: by all rows for leave-one-out, else by each fold's
        training rows. Coefficients are always in the units of X.

    Attributes
    ----------
    alpha_, best_score_ : float, or (n_targets,) with `alpha_per_target`
    coef_ : (n_features,) or (n_targets, n_features)
    intercept_ : float or (n_targets,)
    cv_results_ : (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        The weighted squared left-out errors or, with `scoring`, the left-out predictions.
    solver_ : str
        What gave the coefficients.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        standardize: str | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits one target or many. `groups` goes to the splitter."""
        alphas = parameters.numbers("alphas", self.alphas)
        parameters.choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen", "cov", "gram"))
        if parameters.flag("store_cv_results", self.store_cv_results) and self.cv is not None:
            raise ValueError("cv!=None and store_cv_results=True are incompatible.")
        if is_chunked(X):
            return self._fit_chunks(Chunks(X, y, sample_weight), alphas, groups)
        problem = self._read(X, y, sample_weight)
        design, Y, spectrum = design_for(problem, self.fit_intercept), problem.Y, None
        extras: dict[str, Array] = {}
        apart = parameters.flag("alpha_per_target", self.alpha_per_target) and Y.shape[1] > 1
        if self.cv is None:
            if groups is not None or not alphas.all() or design.largest_rank + design.intercept < 2:
                raise ValueError(
                    "Leave-one-out needs alphas above 0 and more than 1 sample, and takes no groups; pass cv."
                )
            keep = self.store_cv_results or self.scoring is not None
            moments, spectrum, errors = leave_one_out(design, Y, self.standardize, alphas, keep)
            scores, extras = self._judge_residuals(problem, errors, apart) if keep else (-errors, {})
        else:
            splits = read_splits(self.cv, X, problem, groups)
            if self.scoring is None:
                by_fold = fold_scores(design, Y, splits, alphas, self.standardize)
            else:
                by_fold = self._judge_folds(design, problem, splits, alphas, apart)
            scores = np.mean(list(by_fold), axis=0)
        chosen, choice = self._choose(scores, alphas, Y.shape[1])
        if spectrum is not None and spectrum.condition(chosen.min()) < PLAIN_LIMIT / 10:
            with design.quiet_blas():
                coef = spectrum.coefficients(chosen[None])[:, 0]
            fit = LinearFit(coef, moments.intercepts(coef), "eigen")
        else:
            fit = solve_each(design, Y, chosen, Options(self.fit_intercept, self.standardize))
        return self._publish(problem.outline, fit, choice | extras)

    def _fit_chunks(self, chunks: Chunks, alphas: Array, groups: Any) -> Self:
        if self.cv is None or self.scoring is not None:
            raise ValueError(
                "On chunked data, RidgeCV needs k folds and scores by R²: leave-one-out and scoring are not supported."
            )
        options = Options(self._check_options(), self.standardize)
        whole, sides = summarise_folds(chunks, read_splits(self.cv, None, chunks, groups), self.standardize)
        scores = [summary_scores(train, test, alphas, *options[:2]) for train, test in sides if test.rows]
        chosen, choice = self._choose(np.mean(scores, axis=0), alphas, chunks.targets)
        return self._publish(chunks.outline, solve_summary(whole, chosen, options), choice)

    def _choose(self, scores: Array, alphas: Array, targets: int) -> tuple[Array, dict[str, Any]]:
        """An alpha for each target, and the attributes that report the choice."""
        apart = self.alpha_per_target and targets > 1
        scores = scores if apart else scores.mean(axis=1, keepdims=True)
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)
        choice = {"alpha_": alphas[best], "best_score_": scores[best, np.arange(len(best))]}
        return np.broadcast_to(alphas[best], targets), choice if apart else {
            name: float(v[0]) for name, v in choice.items()
        }

    def _publish(self, outline: Outline, fit: LinearFit, attributes: dict[str, Any]) -> Self:
        coef, intercept = fit.coef.T if len(fit.intercept) > 1 else fit.coef[:, 0], fit.intercept
        self._commit(
            outline, coef, intercept[0] if outline.flat else intercept, solver_=fit.solver, **attributes
        )
        return self

    def _score(self, model: Any, X: Any, y: Array, weights: Array | None) -> float:
        from sklearn.metrics import check_scoring

        scorer = check_scoring(self, scoring=self.scoring)
        if weights is not None and get_config()["enable_metadata_routing"]:
            weights = weights if get_routing_for_object(scorer).consumes("score", ["sample_weight"]) else None
        try:
            return scorer(model, X, y) if weights is None else scorer(model, X, y, sample_weight=weights)
        except TypeError as error:
            if weights is None or "sample_weight" not in str(error):
                raise
        warnings.warn(
            "The scoring does not support sample_weight, so the folds are scored without it.", stacklevel=2
        )
        return scorer(model, X, y)

    def _judge_residuals(
        self, problem: Problem, residuals: Array, apart: bool
    ) -> tuple[Array, dict[str, Array]]:
        Y, weights = problem.Y, problem.weights
        if self.scoring is None:
            results = residuals**2 * (1 if weights is None else weights[:, None, None])
            scores = -results.mean(axis=0)
        else:
            results = Y[:, None] - residuals
            scores = np.array(
                [
                    [self._score(_Echo(), fitted[:, k], Y[:, k], weights) for k in _scored_targets(Y, apart)]
                    for fitted in results.transpose(1, 0, 2)
                ]
            )
        results = results[:, :, 0] if problem.flat else results.transpose(0, 2, 1)
        return scores, {"cv_results_": results} if self.store_cv_results else {}

    def _judge_folds(
        self, design: Design, problem: Problem, splits: list[Split], alphas: Array, apart: bool
    ) -> Iterator[Any]:
        for split in splits:
            coefs, intercepts = fold_models(design, problem.Y, split, alphas, self.standardize)
            X, Y, model = problem.X[split.test], problem.Y[split.test], Ridge()
            weights = None if problem.weights is None else problem.weights[split.test]
            scores = np.empty((len(alphas), len(targets := _scored_targets(Y, apart))))
            for a, t in np.ndindex(scores.shape):
                model.alpha, model.coef_, model.intercept_ = (
                    alphas[a],
                    coefs[:, a, targets[t]].T,
                    intercepts[a, targets[t]],
                )
                scores[a, t] = self._score(model, X, Y[:, targets[t]], weights)
            yield scores


def _scored_targets(Y: Array, apart: bool) -> Any:
    return range(Y.shape[1]) if apart or Y.shape[1] == 1 else [slice(None)]
