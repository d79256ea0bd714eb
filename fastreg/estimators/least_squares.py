"""LinearRegression and Ridge."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data import parameters
from .._data.arrays import Array
from .._data.problem import Outline, Problem
from .._solvers.choose import LEAST_SQUARES_SOLVERS
from .._solvers.least_squares import Options, least_squares, singular_values
from .._solvers.linear_fit import LinearFit
from .._solvers.summary import Summary, solve_summary
from .base import optional_tolerance, warn_unconverged
from .streaming import StreamingModel

# These only pick scikit-learn's algorithm, not its answer.
_RIDGE_ALIASES = {"svd": "qr"} | dict.fromkeys(("lsqr", "sparse_cg", "sag", "saga", "lbfgs"), "auto")
_RIDGE_SOLVERS = (*LEAST_SQUARES_SOLVERS, *_RIDGE_ALIASES)
_UNCONVERGED = (
    "The iterative solver did not converge: the coefficients may be approximate, or not those of least norm. "
    "The columns are close to dependent: use standardize='zscore', "
    "Ridge with a larger alpha or max_iter, or solver='qr'."
)


class _ClosedForm(StreamingModel):
    def _solve_rows(self, problem: Problem, settings: Any) -> LinearFit:
        fit = least_squares(problem, *settings)
        if not fit.converged:
            warn_unconverged(_UNCONVERGED)
        return fit

    def _solve_summary(self, summary: Summary, settings: Any) -> LinearFit:
        return solve_summary(summary, *settings)


class LinearRegression(_ClosedForm):
    """Ordinary least squares: minimises ``sum(w * (y - X @ coef - intercept)**2)``.

    Where several answers fit equally well, it returns the one of least norm.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X, n_jobs
        Accepted for scikit-learn's sake. X is never changed, and numba sets the number of threads.
    tol : float, optional
        On dense X, drop singular values below `tol` times the largest; on sparse X, the tolerance
        of the iterative solver. By default only what rounding explains is dropped.
    positive : bool, default=False
        Keep the coefficients at 0 or above.
    standardize : {None, "zscore", "minmax"}
        The units in which the least norm is taken. Coefficients are always in the units of X.
    solver : {"auto", "numpy", "cholesky", "dual", "qr", "cg"}
    progress : bool, default=False
        Show progress through chunked data.

    Attributes
    ----------
    coef_ : (n_features,) or (n_targets, n_features)
    intercept_ : float or (n_targets,)
    rank_ : int
        Of the centred X. Not set by the iterative and the non-negative solvers.
    singular_ : (min(n_samples, n_features),)
        Of the centred X, computed on use.
    solver_ : str
        What ran.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: int | None = None,
        positive: bool = False,
        standardize: str | None = None,
        solver: str = "auto",
        progress: bool = False,
    ) -> None:
        self.progress = progress
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.standardize = standardize
        self.solver = solver

    def _settings(self, p: int, targets: int) -> tuple[Any, Options]:
        solver, tol = (
            parameters.choice("solver", self.solver, LEAST_SQUARES_SOLVERS),
            optional_tolerance(self.tol),
        )
        positive = parameters.flag("positive", self.positive)
        return 0.0, Options(self.fit_intercept, self.standardize, solver, positive, tol, None, tol)

    def _publish(self, outline: Outline, rows: int, fit: LinearFit, settings: Any, **state: Any) -> None:
        coef, intercept = (fit.coef[:, 0], fit.intercept[0]) if outline.flat else (fit.coef.T, fit.intercept)
        if fit.rank is not None:
            state["rank_"] = fit.rank
            state["_spectrum_"] = fit.gram if fit.singular is None else fit.singular, min(rows, outline.p)
        self._commit(outline, coef, intercept, solver_=fit.solver, **state)

    @property
    def singular_(self) -> Array:
        stored, count = getattr(self, "_spectrum_", (None, 0))
        if stored is None:
            raise AttributeError("singular_ is known only after a fit by a direct solver.")
        return (
            np.append(stored, np.zeros(count))[:count]
            if stored.ndim == 1
            else singular_values(stored, self.rank_, count)
        )


class Ridge(_ClosedForm):
    """Minimises ``sum(w * (y - X @ coef - intercept)**2) + alpha * sum(coef**2)``.

    Parameters
    ----------
    alpha : float or (n_targets,), default=1.0
    fit_intercept : bool, default=True
    copy_X, random_state
        Accepted for scikit-learn's sake. X is never changed, and no solver is random.
    max_iter, tol : optional
        For the iterative solver: its limit, and the factor by which the gradient must shrink (1e-12).
    solver : {"auto", "numpy", "cholesky", "dual", "qr", "cg"}
        scikit-learn's other names are accepted too.
    positive : bool, default=False
        Keep the coefficients at 0 or above.
    standardize : {None, "zscore", "minmax"}
        Penalise as if the columns were scaled. Coefficients are always in the units of X.
    progress : bool, default=False
        Show progress through chunked data.

    Attributes
    ----------
    coef_ : (n_features,) or (n_targets, n_features)
    intercept_ : float or (n_targets,)
    n_iter_ : (n_targets,)
        Iterations per target; 1 for a direct solver.
    solver_ : str
        What ran.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        standardize: str | None = None,
        progress: bool = False,
    ) -> None:
        self.progress = progress
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.standardize = standardize

    def _settings(self, p: int, targets: int) -> tuple[Any, Options]:
        solver = parameters.choice("solver", self.solver, _RIDGE_SOLVERS)
        positive, tol = parameters.flag("positive", self.positive), optional_tolerance(self.tol)
        max_iter = None if self.max_iter is None else parameters.count("max_iter", self.max_iter)
        many = hasattr(self.alpha, "__len__")
        alpha = (
            parameters.numbers("alpha", self.alpha, targets)
            if many
            else parameters.number("alpha", self.alpha)
        )
        return alpha, Options(
            self.fit_intercept, self.standardize, _RIDGE_ALIASES.get(solver, solver), positive, tol, max_iter
        )

    def _publish(self, outline: Outline, rows: int, fit: LinearFit, settings: Any, **state: Any) -> None:
        targets = len(fit.intercept)
        coef, intercept = (
            fit.coef.T if targets > 1 else fit.coef[:, 0],
            fit.intercept[0] if outline.flat else fit.intercept,
        )
        iterations = np.array([1]).repeat(targets) if fit.iterations is None else fit.iterations
        self._commit(outline, coef, intercept, solver_=fit.solver, n_iter_=iterations, **state)
