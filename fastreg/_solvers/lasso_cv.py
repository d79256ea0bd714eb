"""Cross-validation of elastic-net paths."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED
from .._kernels.launch import map_on_threads
from .cross_validation import Fold, Split, folds_as_moments, held_out_errors, training_weights
from .design import Design
from .lasso import trace_path
from .moments import Moments
from .resources import blas_threads_for
from .subproblem import Constraints, Path, Stopping
from .summary import Summary


class Curves(NamedTuple):
    errors: Array  # (mixes, alphas, folds); NaN for a fold whose test rows have no weight
    paths: list[Path]  # on all rows, one per mix
    converged: bool


class _Abandoned(Exception):
    """Ends the other threads' work after an error or Ctrl-C."""


class CrossValidation(NamedTuple):
    """On the Gram route each fold is a pair of moments; otherwise it is a weighting of the rows."""

    moments: Moments
    scale: Array | None
    intercept: bool
    folds: list[Fold] | None
    design: Any = None
    Y: Any = None
    splits: Sequence[Split] = ()
    standardize: str | None = None

    @classmethod
    def on_rows(
        cls, design: Design, Y: Array, splits: list[Split], standardize: str | None, route: str
    ) -> CrossValidation:
        if route == "gram":
            whole, folds = folds_as_moments(design, Y, splits, standardize)
            return cls(*design.adopt(whole, standardize), design.intercept, folds)
        moments, scale = design.summarise(Y, standardize, full=False, penalised=True)
        return cls(moments, scale, design.intercept, None, design, Y, splits, standardize)

    @classmethod
    def on_summaries(
        cls, whole: Summary, sides: list[tuple[Summary, Summary]], intercept: bool, standardize: str | None
    ) -> CrossValidation:
        folds = [Fold(train.with_gram(), test.with_gram(), train.scale(standardize)) for train, test in sides]
        return cls(*whole.for_model(intercept, standardize)[2:], intercept, folds)

    def _fold(
        self, index: int, trace: Callable[[Design | None, Moments, Array | None], Path]
    ) -> tuple[Path, Array]:
        design, Y = self.design, self.Y
        if self.folds is not None:
            fold = self.folds[index]
            path = trace(None, fold.train if self.intercept else fold.train.about_origin(), fold.scale)
            return path, held_out_errors(fold, path.coefs, self.intercept)
        rows = self.splits[index].test
        trained = design.reweighted(training_weights(design, self.splits[index]))
        moments, scale = trained.summarise(Y, self.standardize, full=False, penalised=True)
        path = trace(trained, moments, scale)
        used = np.flatnonzero(path.coefs.any(axis=0))
        residuals = Y[rows] - moments.y_mean - trained.rows_times(rows, path.coefs[:, used].T, used)
        weights = np.ones(len(residuals)) if design.weights is None else design.weights[rows]
        with np.errstate(invalid="ignore"):
            return path, weights @ residuals**2 / weights.sum()

    def run(
        self,
        mixes: list[Constraints],
        grids: list[Array],
        stopping: Stopping,
        advance: Callable[[int], Any] | None,
    ) -> Curves:
        count, abandoned, p = len(self.folds or self.splits), threading.Event(), len(self.moments.xy)

        def checkpoint(steps: int) -> None:
            if abandoned.is_set():
                raise _Abandoned
            if advance is not None:
                advance(steps)

        def job(item: tuple[int, int]) -> Any:
            mix, index = item

            def trace(design: Design | None, moments: Moments, scale: Array | None) -> Path:
                watch = checkpoint if advance is not None or p > 500 else None
                return trace_path(
                    design, self.Y, moments, scale, grids[mix], mixes[mix], stopping, advance=watch
                )

            if index == count:
                return trace(self.design, self.moments, self.scale)
            path, errors = self._fold(index, trace)
            return errors, path.report[:, CONVERGED].all()

        items = [(mix, index) for mix in range(len(mixes)) for index in (count, *range(count))]
        try:
            with blas_threads_for(0, p > 50 or self.design is not None):
                results = dict(zip(items, map_on_threads(job, items, 300.0 * p**2), strict=True))
        finally:
            abandoned.set()
        errors = np.array([[results[mix, index][0] for index in range(count)] for mix in range(len(mixes))])
        converged = all(result[1] for (_, index), result in results.items() if index < count)
        return Curves(
            errors.transpose(0, 2, 1), [results[mix, count] for mix in range(len(mixes))], converged
        )


def select(errors: Array, one_standard_error: bool) -> tuple[int, int]:
    """The mix and the alpha with the least mean error, or that mix's largest alpha within one SE of it."""
    errors = errors[:, :, ~np.isnan(errors).any(axis=(0, 1))]
    if not errors.size:
        raise ValueError("Every test row has weight zero; change cv or sample_weight.")
    mean, folds = errors.mean(axis=2), errors.shape[2]
    mix, best = np.unravel_index(mean.argmin(), mean.shape)
    if one_standard_error and folds > 1:
        best = np.argmax(mean[mix] <= mean[mix, best] + errors[mix, best].std(ddof=1) / np.sqrt(folds))
    return int(mix), int(best)
