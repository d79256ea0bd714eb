"""SGDRegressor."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._data import parameters
from .._data.arrays import is_sparse
from .._data.problem import Problem, read_problem
from .._solvers.choose import kernel_design_for
from .._solvers.design import column_scale
from .._solvers.moments import Moments
from .._solvers.sgd import SCHEDULES, Descent, Position, Settings, Stopping, run_epochs
from .base import LinearModel, as_sparse, single_target, warn_unconverged


class SGDRegressor(LinearModel):
    """Per-sample gradient descent on ``mean(w * (y - X @ coef - intercept)**2) / 2 + alpha * penalty``.

    The penalty is ``l1_ratio * sum(|coef|) + (1 - l1_ratio) * sum(coef**2) / 2``.

    Parameters
    ----------
    loss : "squared_error"
        Other losses are refused, so `epsilon` has no use.
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
    alpha : float, default=0.0001
    l1_ratio : float, default=0.15
        For "elasticnet".
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most epochs in `fit`.
    tol : "auto", float or None, default="auto"
        An epoch is an improvement if it lowers the loss by `tol`; "auto" means by 0.01% of it.
        None runs all `max_iter` epochs.
    learning_rate : {"auto", "constant", "optimal", "invscaling", "adaptive"}, default="auto"
        "auto" finds a step that suits each column's units and cannot diverge, and lowers it when
        the loss stalls. The others are scikit-learn's schedules.
    eta0, power_t : float, optional
        For those schedules: 0.01 and 0.25. Passing one under "auto" selects "invscaling".
    standardize : {None, "zscore", "minmax"}
        Penalise as if the columns were scaled. Coefficients are always in the units of X.
    shuffle, verbose, random_state, early_stopping, validation_fraction, n_iter_no_change, warm_start, average
        As in scikit-learn.

    Attributes
    ----------
    coef_ : (n_features,)
    intercept_ : (1,)
    loss_curve_ : array
        For each epoch or batch so far, the mean loss of its samples just before their updates, plus
        the penalty.
    n_iter_ : int
        Epochs in the last call.
    t_ : float
        The number of updates, plus 1.
    solver_ : "sgd"
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | str | None = "auto",
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        standardize: str | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.standardize = standardize

    def fit(
        self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None, sample_weight: Any = None
    ) -> Self:
        """Runs epochs over X, from `coef_init` and `intercept_init` if given, until the loss stalls."""
        settings, rng = self._settings(), self._generator(0)
        problem = single_target(self._read(X, y, sample_weight), "SGDRegressor")
        p, tol = (
            problem.X.shape[1],
            self.tol if self.tol in (None, "auto") else parameters.number("tol", self.tol),
        )
        stopping = Stopping(
            parameters.count("max_iter", self.max_iter),
            tol,
            parameters.count("n_iter_no_change", self.n_iter_no_change),
            self._validation_rows(problem, rng),
        )
        if parameters.flag("warm_start", self.warm_start) and hasattr(self, "coef_"):
            coef_init = self._dense_coef() if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        start = np.zeros(p + 1)
        if coef_init is not None:
            start[:p] = parameters.starting_point("coef_init", coef_init, p)
        if intercept_init is not None:
            start[p:] = parameters.starting_point("intercept_init", intercept_init, 1)
        self._learn(problem, settings, stopping, Position(start, np.zeros(p + 1)), rng, None)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over this batch, going on from earlier calls."""
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit.")
        settings, seen = self._settings(), getattr(self, "_seen_", {})
        problem = single_target(self._read(X, y, sample_weight), "SGDRegressor")
        start = Position(*np.zeros((2, problem.X.shape[1] + 1)))
        if seen:
            self._check_features(problem.columns, problem.X.shape[1])
            start = Position(seen["coef"], seen["total"], self.t_)
            problem = problem._replace(columns=self._known_columns())
        if hasattr(self, "coef_"):
            published = np.append(self._dense_coef(), getattr(self, "intercept_", self.coef_.dtype.type(0)))
            if not np.array_equal(published, start.averaged(settings.average_from).astype(published.dtype)):
                start = start._replace(
                    coef=parameters.starting_point("coef_", published, len(start.coef))
                )  # the user's
        self._learn(problem, settings, Stopping(1, None, 1), start, self._generator(int(start.time)), seen)
        return self

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        """With no origin: batches must agree on it, and SGD is far coarser than float64."""
        self._check_options()
        return read_problem(X, y, sample_weight)

    def _settings(self) -> Settings:
        parameters.choice("loss", self.loss, ("squared_error",))
        penalty = parameters.choice("penalty", self.penalty, ("l2", "l1", "elasticnet", None))
        schedule = parameters.choice("learning_rate", self.learning_rate, SCHEDULES)
        alpha = parameters.number("alpha", self.alpha, above=schedule == "optimal")
        share = (
            parameters.number("l1_ratio", self.l1_ratio, 0, 1)
            if penalty == "elasticnet"
            else float(penalty == "l1")
        )
        if schedule == "auto" and (self.eta0 is not None or self.power_t is not None):
            schedule = "invscaling"
        return Settings(
            alpha * share if penalty else 0.0,
            alpha * (1 - share) if penalty else 0.0,
            schedule,
            alpha
            if schedule == "optimal"
            else 0.01
            if self.eta0 is None
            else parameters.number("eta0", self.eta0, above=True),
            0.25 if self.power_t is None else parameters.number("power_t", self.power_t),
            float(parameters.count("average", self.average + 0, low=0)) or math.inf,
            parameters.flag("shuffle", self.shuffle),
        )

    def _generator(self, time: int) -> np.random.Generator:
        seed = self.random_state
        return np.random.default_rng(
            [seed if type(seed) is int and seed >= 0 else check_random_state(seed).randint(2**31), time]
        )

    def _validation_rows(self, problem: Problem, rng: np.random.Generator) -> Any:
        if not parameters.flag("early_stopping", self.early_stopping):
            return None
        n, share = (
            len(problem.Y),
            parameters.number("validation_fraction", self.validation_fraction, 0, 1, above=True),
        )
        rows = rng.permutation(n)[: math.ceil(share * n)]
        if len(rows) == n or (problem.weights is not None and not problem.weights[rows].any()):
            raise ValueError(
                f"validation_fraction={share} of {n} samples leaves no training or no validation weight."
            )
        return rows

    def _learn(
        self,
        problem: Problem,
        settings: Settings,
        stopping: Stopping,
        start: Position,
        rng: Any,
        seen: dict | None,
    ) -> None:
        """`seen` sums up the earlier batches; it is None in `fit`."""
        design, rows = kernel_design_for(problem, self.fit_intercept), len(problem.Y)
        design.summarise(problem.Y, full=False, penalised=True)
        centred = design.seen
        extremes = design.extremes() if self.standardize == "minmax" else None
        if seen:
            centred, rows = centred.merge(Moments(*seen["moments"])).without_rounding(), rows + seen["rows"]
            if extremes is not None and seen["extremes"] is not None:
                extremes = np.sort(np.concatenate([extremes, seen["extremes"]]), axis=0)[[0, -1]]
        ranges = None if extremes is None else np.ptp(extremes, axis=0)
        scale = column_scale(centred, ranges) if self.standardize else None
        descent = Descent(
            design, problem.Y[:, 0], design.adopt(centred, None)[0], rows, scale, settings, start
        )
        losses, converged = run_epochs(descent, stopping, rng, seen is None, self._log)
        if stopping.tol is not None and not converged:
            warn_unconverged(
                "Maximum number of iteration reached before convergence. Consider increasing max_iter."
            )
        end = descent.position
        result = end.averaged(settings.average_from)
        self._commit(
            problem.outline,
            result[:-1].copy(),
            result[-1:].copy(),
            n_iter_=len(losses),
            t_=end.time,
            solver_="sgd",
            loss_curve_=np.append(self.loss_curve_, losses) if seen else np.array(losses),
            _seen_={
                "coef": end.coef,
                "total": end.total,
                "rows": rows,
                "moments": tuple(centred),
                "extremes": extremes,
            },
        )

    def _log(self, epoch: int, loss: float) -> None:
        if self.verbose:
            print(f"-- Epoch {epoch}, objective {loss:.6g}")

    def _no_intercept(self, coef: Any) -> Any:
        return np.zeros(1, coef.dtype)

    def _dense_coef(self) -> Any:
        self._check_fitted()
        coef: Any = self.coef_
        return coef.toarray().ravel() if is_sparse(coef) else coef

    def densify(self) -> Self:
        """Makes `coef_` an array again."""
        self.coef_ = self._dense_coef()
        return self

    def sparsify(self) -> Self:
        """Makes `coef_` a sparse matrix."""
        self.coef_ = as_sparse(self._dense_coef())
        return self
