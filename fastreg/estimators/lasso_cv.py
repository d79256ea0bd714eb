"""ElasticNetCV and LassoCV."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np

from .._data import parameters
from .._data.chunks import Chunks, is_chunked
from .._solvers import choose
from .._solvers.chunked import summarise_folds
from .._solvers.lasso import as_fit, largest_alpha
from .._solvers.lasso_cv import CrossValidation, select
from .base import LinearModel, single_target
from .paths import enet_path, lasso_path
from .penalties import (
    read_alphas,
    read_constraints,
    read_solver,
    read_stopping,
    warn_out_of_sweeps,
)
from .splits import SplitsRows, read_splits


class ElasticNetCV(SplitsRows, LinearModel):
    """`ElasticNet` with alpha, and l1_ratio if several are given, chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
    alphas : int or array, default=100
        The alphas, or how many to space geometrically from the smallest that zeroes every
        coefficient down to `eps` times that.
    cv : int, splitter or iterable of (train, test), default=5
    rule : {"min", "1se"}, default="min"
        Take the alpha with the least error, or the largest within one standard error of it.
    progress : bool, default=False
        Show a progress bar.
    verbose, n_jobs
        Accepted for scikit-learn's sake. numba sets the number of threads.

    The others are those of `ElasticNet`. Under `standardize`, each fold uses its own training scale.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : (n_alphas,), or (n_l1_ratio, n_alphas) for several automatic grids
    mse_path_ : (n_alphas, n_folds) or (n_l1_ratio, n_alphas, n_folds)
    coef_path_ : (n_features, n_alphas)
        The path on all rows, at `l1_ratio_`.
    intercept_path_ : (n_alphas,)
    coef_, intercept_, dual_gap_, n_iter_, solver_
        As in `ElasticNet`, at `alpha_`.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 10_000,
        tol: float | None = None,
        cv: Any = None,
        copy_X: bool = True,
        verbose: Any = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        solver: str = "auto",
        rule: str = "min",
        progress: bool = False,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.solver = solver
        self.rule = rule
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits one target. `groups` goes to the splitter; weights shape the grid and the held-out error."""
        stopping, route = read_stopping(self.tol, self.max_iter, self.selection), read_solver(self.solver)
        rule = parameters.choice("rule", self.rule, ("min", "1se"))
        ratios = parameters.numbers("l1_ratio", self.l1_ratio).tolist()
        data = (
            Chunks(X, y, sample_weight, self.progress) if is_chunked(X) else self._read(X, y, sample_weight)
        )
        outline = single_target(data, type(self).__name__).outline
        mixes = [
            read_constraints(outline.p, ratio, self.penalty_factor, self.bounds, self.positive)
            for ratio in ratios
        ]
        splits = read_splits(self.cv, X, data, groups)
        if isinstance(data, Chunks):
            intercept, route = self._check_options(), "gram"
            search = CrossValidation.on_summaries(
                *summarise_folds(data, splits, self.standardize), intercept, self.standardize
            )
        else:
            design = choose.design_for(data, self.fit_intercept)
            route = choose.lasso_route(design, 100, folds=len(splits)) if route == "auto" else route
            search = CrossValidation.on_rows(design, data.Y, splits, self.standardize, route)
        largest = partial(largest_alpha, search.design, search.Y, search.moments, search.scale)
        grids = [read_alphas(self.alphas, self.eps, mix.l1_ratio, partial(largest, mix)) for mix in mixes]
        with parameters.progress_bar(
            self.progress, len(mixes) * (len(splits) + 1) * len(grids[0])
        ) as advance:
            curves = search.run(mixes, grids, stopping, advance)
        mix, best = select(curves.errors, rule == "1se")
        fit = as_fit(curves.paths[mix], search.moments, route)
        assert fit.gaps is not None and fit.iterations is not None
        if not (fit.converged and curves.converged):
            warn_out_of_sweeps(None if fit.converged else fit.gaps.max(), stopping)
        own_grids = len(mixes) > 1 and np.ndim(self.alphas) == 0
        self._commit(
            outline,
            fit.coef[:, best].copy(),
            fit.intercept[best],
            alpha_=grids[mix][best],
            alphas_=np.array(grids) if own_grids else grids[0],
            mse_path_=np.squeeze(curves.errors),
            coef_path_=fit.coef,
            intercept_path_=fit.intercept - (0 if outline.origin is None else outline.origin @ fit.coef),
            dual_gap_=fit.gaps[best],
            n_iter_=int(fit.iterations[best]) or 1,
            solver_=route,
            **({} if isinstance(self, LassoCV) else {"l1_ratio_": mixes[mix].l1_ratio}),
        )
        return self


class LassoCV(ElasticNetCV):
    """`Lasso` with alpha chosen by cross-validation: `ElasticNetCV` with ``l1_ratio=1``.

    The parameters and attributes are those of `ElasticNetCV`.
    """

    path = staticmethod(lasso_path)  # type: ignore[assignment]

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 10_000,
        tol: float | None = None,
        cv: Any = None,
        copy_X: bool = True,
        verbose: Any = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        solver: str = "auto",
        rule: str = "min",
        progress: bool = False,
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            cv=cv,
            copy_X=copy_X,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
            standardize=standardize,
            penalty_factor=penalty_factor,
            bounds=bounds,
            solver=solver,
            rule=rule,
            progress=progress,
        )
