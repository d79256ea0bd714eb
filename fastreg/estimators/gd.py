"""GDRegressor."""

from __future__ import annotations

from typing import Any, Self

from sklearn.base import MultiOutputMixin

from .._data import parameters
from .._solvers.choose import DESCENT_SOLVERS, kernel_design_for
from .._solvers.iterative import solve_by_descent
from .base import LinearModel, warn_unconverged


class GDRegressor(MultiOutputMixin, LinearModel):
    """Batch gradient descent on ``sum(w * (y - X @ coef - intercept)**2) + alpha * sum(coef**2)``.

    Parameters
    ----------
    alpha : float, default=0.0
        The penalty, as in `Ridge`.
    fit_intercept : bool, default=True
        The descent runs on centred columns, and the intercept follows from the means.
    learning_rate : "auto" or float, default="auto"
        "auto" scales each column's step to its units, and takes the best step and momentum at every
        iteration (conjugate gradients). A number is a plain, fixed step on the loss in
        `loss_curve_`, in the units that `standardize` sets; one that would diverge is a ValueError.
    max_iter : int, default=10000
    tol : float, default=1e-13
        Stop when the gradient has shrunk by this factor.
    standardize : {None, "zscore", "minmax"}
        Penalise as if the columns were scaled. Coefficients are always in the units of X.
    solver : {"auto", "gram", "samples"}
        Iterate on X'X, or pass over the samples at each step. Under "auto", columns too close to
        dependent for any descent are finished by the closed form, and `solver_` names it.

    Attributes
    ----------
    coef_ : (n_features,) or (n_targets, n_features)
    intercept_ : float or (n_targets,)
    loss_curve_ : (n_iter_,)
        The objective over twice the total weight, after each iteration; summed over targets.
    n_iter_ : int
    solver_ : str
        What ran.
    """

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        fit_intercept: bool = True,
        learning_rate: float | str = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-13,
        standardize: str | None = None,
        solver: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.standardize = standardize
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits X of shape (n_samples, n_features) to y of shape (n_samples,) or (n_samples, n_targets)."""
        alpha, tol = parameters.number("alpha", self.alpha), parameters.number("tol", self.tol)
        max_iter, route = (
            parameters.count("max_iter", self.max_iter),
            parameters.choice("solver", self.solver, DESCENT_SOLVERS),
        )
        step = (
            None
            if self.learning_rate == "auto"
            else parameters.number("learning_rate", self.learning_rate, above=True)
        )
        problem = self._read(X, y, sample_weight)
        design = kernel_design_for(problem, self.fit_intercept)
        fit, curve = solve_by_descent(design, problem.Y, alpha, self.standardize, step, tol, max_iter, route)
        if not fit.converged:
            warn_unconverged(
                f"Gradient descent had not converged after max_iter={max_iter} iterations. Raise max_iter, "
                "or use LinearRegression, which solves the same problem directly."
            )
        coef, intercept = (fit.coef[:, 0], fit.intercept[0]) if problem.flat else (fit.coef.T, fit.intercept)
        self._commit(
            problem.outline, coef, intercept, loss_curve_=curve, n_iter_=len(curve), solver_=fit.solver
        )
        return self
