"""LinearRegression and Ridge."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from .._data import parameters
from .._data.arrays import Array
from .._solvers.choose import LEAST_SQUARES_SOLVERS
from .._solvers.least_squares import Options, least_squares, singular_values
from .base import LinearModel, optional_tolerance, warn_unconverged

# These only pick scikit-learn's algorithm, not its answer.
_RIDGE_ALIASES = {"svd": "qr"} | dict.fromkeys(("lsqr", "sparse_cg", "sag", "saga", "lbfgs"), "auto")
_RIDGE_SOLVERS = (*LEAST_SQUARES_SOLVERS, *_RIDGE_ALIASES)
_UNCONVERGED = (
    "The iterative solver did not converge: the coefficients may be approximate, or not those of least norm. "
    "The columns are close to dependent: use standardize='zscore', Ridge with a larger alpha or max_iter, or solver='qr'."
)


class LinearRegression(MultiOutputMixin, LinearModel):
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
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.standardize = standardize
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits X of shape (n_samples, n_features) to y of shape (n_samples,) or (n_samples, n_targets)."""
        solver = parameters.choice("solver", self.solver, LEAST_SQUARES_SOLVERS)
        positive, tol = parameters.flag("positive", self.positive), optional_tolerance(self.tol)
        problem = self._read(X, y, sample_weight)
        fit = least_squares(
            problem, 0.0, Options(self.fit_intercept, self.standardize, solver, positive, tol, None, tol)
        )
        if not fit.converged:
            warn_unconverged(_UNCONVERGED)
        coef, intercept = (fit.coef[:, 0], fit.intercept[0]) if problem.flat else (fit.coef.T, fit.intercept)
        spectrum = {}
        if fit.rank is not None:
            stored = fit.gram if fit.singular is None else fit.singular
            spectrum = {"rank_": fit.rank, "_spectrum_": stored, "_spectrum_size_": min(problem.X.shape)}
        self._commit(problem, coef, intercept, solver_=fit.solver, **spectrum)
        return self

    @property
    def singular_(self) -> Array:
        stored = self.__dict__.get("_spectrum_")
        if stored is None:
            raise AttributeError("singular_ is known only after a fit by a direct solver.")
        return stored if stored.ndim == 1 else singular_values(stored, self.rank_, self._spectrum_size_)


class Ridge(MultiOutputMixin, LinearModel):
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
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits X of shape (n_samples, n_features) to y of shape (n_samples,) or (n_samples, n_targets)."""
        solver = parameters.choice("solver", self.solver, _RIDGE_SOLVERS)
        positive, tol = parameters.flag("positive", self.positive), optional_tolerance(self.tol)
        max_iter = None if self.max_iter is None else parameters.count("max_iter", self.max_iter)
        problem = self._read(X, y, sample_weight)
        targets = problem.Y.shape[1]
        if hasattr(self.alpha, "__len__"):
            alpha: Any = parameters.numbers("alpha", self.alpha, targets)
        else:
            alpha = parameters.number("alpha", self.alpha)
        solver = _RIDGE_ALIASES.get(solver, solver)
        if solver == "cholesky" and problem.X.shape[1] > max(1000, problem.X.shape[0]):
            solver = "dual"  # scikit-learn's "cholesky" covers both
        fit = least_squares(
            problem, alpha, Options(self.fit_intercept, self.standardize, solver, positive, tol, max_iter)
        )
        if not fit.converged:
            warn_unconverged(_UNCONVERGED)
        coef, intercept = fit.coef.T if targets > 1 else fit.coef[:, 0], fit.intercept
        iterations = np.array([1]).repeat(targets) if fit.iterations is None else fit.iterations
        self._commit(
            problem, coef, intercept[0] if problem.flat else intercept, solver_=fit.solver, n_iter_=iterations
        )
        return self
