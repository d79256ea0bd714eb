"""ElasticNet and Lasso."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from .._data import parameters
from .._data.arrays import Array
from .._data.problem import Problem
from .._solvers.choose import design_for
from .._solvers.lasso import fit_elastic_net
from .._solvers.least_squares import Options, least_squares
from .._solvers.linear_fit import LinearFit
from .base import LinearModel, as_sparse
from .paths import enet_path, lasso_path
from .penalties import read_constraints, read_solver, read_stopping, warn_out_of_sweeps


class ElasticNet(MultiOutputMixin, LinearModel):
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

    __metadata_request__fit = {"check_input": "$UNUSED$"}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fits X of shape (n_samples, n_features) to y of shape (n_samples,) or (n_samples, n_targets)."""
        alpha, route = parameters.number("alpha", self.alpha), read_solver(self.solver)
        stopping = read_stopping(self.tol, self.max_iter, self.selection)
        problem = self._read(X, y, sample_weight)
        constraints = read_constraints(
            problem.X.shape[1], self.l1_ratio, self.penalty_factor, self.bounds, self.positive
        )
        if self.bounds is None and (alpha == 0 or (self.l1_ratio == 0 and self.penalty_factor is None)):
            # With no L1 term this is Ridge, which has a closed form.
            weight = len(problem.Y) if problem.weights is None else float(problem.weights.sum())
            fit = least_squares(
                problem, alpha * weight, Options(self.fit_intercept, self.standardize, "auto", self.positive)
            )
        else:
            design, start = design_for(problem, self.fit_intercept), self._start(problem)
            fit = fit_elastic_net(
                design, problem.Y, alpha, constraints, self.standardize, stopping, start, route
            )
        if not fit.converged:
            warn_out_of_sweeps(np.nan if fit.gaps is None else fit.gaps.max(), stopping)
        self._commit_fit(problem, fit)
        return self

    def _start(self, problem: Problem) -> Array | None:
        if not parameters.flag("warm_start", self.warm_start) or not hasattr(self, "coef_"):
            return None
        shape = problem.Y.shape[1], problem.X.shape[1]
        return parameters.starting_point("coef_ for warm_start", self.coef_, shape[0] * shape[1]).reshape(
            shape
        )

    def _commit_fit(self, problem: Problem, fit: LinearFit, **more: Any) -> None:
        targets = len(fit.intercept)
        gaps: Any = np.zeros(targets) if fit.gaps is None else fit.gaps
        sweeps: Any = (
            [1] * targets
            if fit.iterations is None
            else [int(count) or 1 for count in fit.iterations.tolist()]
        )
        coef, intercept = fit.coef.T, fit.intercept[0] if problem.flat else fit.intercept
        if targets == 1:
            coef, gaps, sweeps = coef[0], gaps[0], sweeps[0]
        self._commit(problem, coef, intercept, dual_gap_=gaps, n_iter_=sweeps, solver_=fit.solver, **more)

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
        )
