"""ElasticNet and Lasso."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np

from .._data import parameters
from .._data.arrays import Array
from .._data.problem import Outline, Problem
from .._solvers.choose import kernel_design_for
from .._solvers.lasso import as_fit, fit_elastic_net, fit_moments
from .._solvers.least_squares import Options, least_squares
from .._solvers.linear_fit import LinearFit
from .._solvers.subproblem import Constraints, Stopping
from .._solvers.summary import Summary, solve_summary
from .base import as_sparse
from .paths import enet_path, lasso_path
from .penalties import read_constraints, read_solver, read_stopping, warn_out_of_sweeps
from .streaming import StreamingModel


class _Settings(NamedTuple):
    alpha: float
    constraints: Constraints
    stopping: Stopping
    start: Array | None
    route: str
    ridge: Options | None  # with no L1 term this is Ridge, which has a closed form


class ElasticNet(StreamingModel):
    """Minimises ``RSS / (2 n) + alpha * sum(l1_ratio * |coef| + (1 - l1_ratio) * coef**2 / 2)``.

    With weights, RSS / n is the weighted mean squared error. Many targets are independent fits.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float in [0, 1], default=0.5
    fit_intercept : bool, default=True
    max_iter : int, default=10000
        The most sweeps over the coefficients.
    tol : float, optional
        Stop at a duality gap of `tol` times the variance of y. By default the fit goes on until the
        objective is within 1e-6 of its optimum and the optimality conditions hold to 0.1% of alpha.
    warm_start : bool, default=False
        Start from the last fit.
    positive : bool, default=False
        Keep the coefficients at 0 or above.
    standardize : {None, "zscore", "minmax"}
        Penalise as if the columns were scaled. Coefficients are always in the units of X.
    penalty_factor : (n_features,), optional
        Multiplies alpha for each feature; 0 leaves it unpenalised.
    bounds : (lower, upper), optional
        Each is None, a number, or one number per feature, in the units of X.
    solver : {"auto", "gram", "working_set"}
    progress : bool, default=False
        Show progress through chunked data.
    precompute, copy_X, random_state, selection
        Accepted for scikit-learn's sake; they do not change the answer.

    Attributes
    ----------
    coef_ : (n_features,) or (n_targets, n_features)
    sparse_coef_ : coef_ as a sparse matrix
    intercept_ : float or (n_targets,)
    dual_gap_ : float or (n_targets,)
        A bound on how far the objective is above its optimum.
    n_iter_ : int or list of int
    solver_ : str
        What ran.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 10_000,
        copy_X: bool = True,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        solver: str = "auto",
        progress: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.solver = solver
        self.progress = progress

    __metadata_request__fit = {"check_input": "$UNUSED$"}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fits X of shape (n_samples, n_features) to y of shape (n_samples,) or (n_samples, n_targets).

        X may be an array, a data frame, a sparse matrix or a Dask collection. It is always checked.
        """
        return super().fit(X, y, sample_weight)

    def _settings(self, p: int, targets: int) -> _Settings:
        alpha, start = parameters.number("alpha", self.alpha), None
        constraints = read_constraints(p, self.l1_ratio, self.penalty_factor, self.bounds, self.positive)
        if parameters.flag("warm_start", self.warm_start) and "coef_" in self.__dict__:
            start = parameters.starting_point("coef_ for warm_start", self.coef_, targets * p).reshape(
                targets, p
            )
        ridge = None
        if self.bounds is None and (alpha == 0 or (self.l1_ratio == 0 and self.penalty_factor is None)):
            ridge = Options(self.fit_intercept, self.standardize, "auto", self.positive)
        stopping = read_stopping(self.tol, self.max_iter, self.selection)
        return _Settings(alpha, constraints, stopping, start, read_solver(self.solver), ridge)

    def _solve_rows(self, problem: Problem, settings: Any) -> LinearFit:
        alpha, constraints, stopping, start, route, ridge = settings
        if ridge is not None:
            weight = len(problem.Y) if problem.weights is None else float(problem.weights.sum())
            return least_squares(problem, alpha * weight, ridge)
        design = kernel_design_for(problem, self.fit_intercept)
        return fit_elastic_net(
            design, problem.Y, alpha, constraints, self.standardize, stopping, start, route
        )

    def _solve_summary(self, summary: Summary, settings: Any) -> LinearFit:
        alpha, constraints, stopping, start, _, ridge = settings
        if ridge is not None:
            return solve_summary(summary, alpha * summary.moments.weight, ridge)
        _, rotated, moments, scale = summary.for_model(self.fit_intercept, self.standardize)
        return as_fit(
            fit_moments(None, rotated, moments, scale, alpha, constraints, stopping, start), moments, "gram"
        )

    def _publish(self, outline: Outline, rows: int, fit: LinearFit, settings: Any, **state: Any) -> None:
        if not fit.converged:
            warn_out_of_sweeps(np.nan if fit.gaps is None else fit.gaps.max(), settings.stopping)
        targets = len(fit.intercept)
        gaps: Any = np.zeros(targets) if fit.gaps is None else fit.gaps
        sweeps: Any = (
            [1] * targets
            if fit.iterations is None
            else [int(count) or 1 for count in fit.iterations.tolist()]
        )
        coef, intercept = fit.coef.T, fit.intercept[0] if outline.flat else fit.intercept
        if targets == 1:
            coef, gaps, sweeps = coef[0], gaps[0], sweeps[0]
        self._commit(outline, coef, intercept, dual_gap_=gaps, n_iter_=sweeps, solver_=fit.solver, **state)

    @property
    def sparse_coef_(self) -> Any:
        return as_sparse(self.coef_)


class Lasso(ElasticNet):
    """Minimises ``RSS / (2 n) + alpha * sum(|coef|)``: `ElasticNet` with ``l1_ratio=1``.

    The parameters and attributes are those of `ElasticNet`.
    """

    path = staticmethod(lasso_path)  # type: ignore[assignment]

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 10_000,
        copy_X: bool = True,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        solver: str = "auto",
        progress: bool = False,
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            alpha=alpha,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            standardize=standardize,
            penalty_factor=penalty_factor,
            bounds=bounds,
            solver=solver,
            progress=progress,
        )
