"""Estimators that can be fitted from a summary of the rows: partial_fit, Dask and memory maps."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

from sklearn.base import MultiOutputMixin

from .._data.chunks import Chunks, is_chunked
from .._data.problem import Outline, Problem, read_problem
from .._solvers.chunked import refuse_empty, summarise_chunks
from .._solvers.linear_fit import LinearFit
from .._solvers.moments import Moments
from .._solvers.summary import Summary, from_gram, summarise_rows, with_origin
from .base import LinearModel

_SOLVED = ("coef_", "intercept_", "solver_", "n_iter_", "dual_gap_", "rank_", "_spectrum_")
_RESUMABLE_COLUMNS = 256  # a fit on more does not keep its Gram matrix


class StreamingModel(MultiOutputMixin, LinearModel):
    """A subclass solves on rows or on a summary of them, and turns the fit into its attributes."""

    progress: bool

    def _settings(self, p: int, targets: int) -> Any:
        """The checked parameters."""
        raise NotImplementedError

    def _solve_rows(self, problem: Problem, settings: Any) -> LinearFit:
        raise NotImplementedError

    def _solve_summary(self, summary: Summary, settings: Any) -> LinearFit:
        raise NotImplementedError

    def _publish(self, outline: Outline, rows: int, fit: LinearFit, settings: Any, **state: Any) -> None:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits X of shape (n_samples, n_features) to y of shape (n_samples,) or (n_samples, n_targets).

        X may be an array, a data frame, a sparse matrix or a Dask collection.
        """
        if is_chunked(X):
            self._check_options()
            chunks = Chunks(X, y, sample_weight, self.progress)
            self._settings(chunks.p, chunks.targets)
            self._fit_summary(summarise_chunks(chunks, self.standardize), chunks.outline)
            return self
        problem = self._read(X, y, sample_weight)
        (n, p), targets = problem.X.shape, problem.Y.shape[1]
        settings = self._settings(p, targets)
        fit, seen = self._solve_rows(problem, settings), None
        if (
            fit.seen is not None
            and fit.seen.xx is not None
            and p <= _RESUMABLE_COLUMNS
            and fit.seen.xy.shape[1] == targets
        ):
            seen = tuple(with_origin(fit.seen, problem.origin)), n, problem.flat
        self._publish(problem.outline, n, fit, settings, _seen_=seen)
        return self

    def _fit_summary(self, summary: Summary, outline: Outline) -> None:
        settings = self._settings(*summary.moments.xy.shape)
        stream = summary.as_plain(), outline.single, outline.flat
        self._publish(
            outline, summary.rows, self._solve_summary(summary, settings), settings, _stream_=stream
        )

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Adds rows. The model then equals `fit` on all rows so far; it is solved when it is next read."""
        self._check_options()
        if is_chunked(X):
            chunks = Chunks(X, y, sample_weight, self.progress)
            outline, targets = chunks.outline, chunks.targets
        else:
            problem = read_problem(X, y, sample_weight, may_shift=True, partial=True)
            outline, targets = problem.outline._replace(origin=None), problem.Y.shape[1]
        self._settings(outline.p, targets)
        earlier = self._earlier_rows(outline, targets)
        summary = (
            summarise_chunks(chunks, self.standardize)
            if is_chunked(X)
            else summarise_rows(problem, self.standardize == "minmax")
        )
        if earlier is not None:
            summary = earlier[0].merge(summary)
            outline = Outline(outline.p, earlier[1] and outline.single, earlier[2], self._known_columns())
        if self.standardize:
            summary.scale(self.standardize if summary.rows else None)
        parameters = {name: value for name, value in self.__dict__.items() if not name.endswith("_")}
        self._replace_fit(
            outline,
            {"_stream_": (summary.as_plain(), outline.single, outline.flat), "_unsolved_": parameters},
        )
        for name in _SOLVED:
            self.__dict__.pop(name, None)
        return self

    def _earlier_rows(self, outline: Outline, targets: int) -> tuple[Summary, bool, bool] | None:
        state = self.__dict__
        if "n_features_in_" not in state:
            return None
        self._check_features(outline.columns, outline.p)
        if "_stream_" in state:
            plain, single, flat = state["_stream_"]
            summary = Summary.from_plain(plain)
        else:
            seen = state.get("_seen_")
            resumed = (
                None
                if seen is None or self.standardize == "minmax"
                else from_gram(Moments(*seen[0]), seen[1], 1e7)
            )
            if seen is None or resumed is None:
                raise ValueError(
                    "partial_fit cannot go on from this fit, which kept no accurate summary of its rows. "
                    "Start from a new estimator, and call partial_fit for the first chunk too."
                )
            summary, single, flat = resumed, self.coef_.itemsize == 4, seen[2]
        if summary.moments.xy.shape[1] != targets:
            raise ValueError(
                f"y has {targets} targets, but the earlier rows had {summary.moments.xy.shape[1]}."
            )
        return summary, single, flat

    def __getattr__(self, name: str) -> Any:
        """Solves for the rows that partial_fit has added, with the parameters as they were then."""
        state = self.__dict__
        if name in _SOLVED and (parameters := state.get("_unsolved_")) is not None:
            plain, single, flat = state["_stream_"]
            solved, outline = (
                copy(self),
                Outline(state["n_features_in_"], single, flat, self._known_columns()),
            )
            solved.__dict__.update(parameters, _unsolved_=None)
            solved._fit_summary(refuse_empty(Summary.from_plain(plain)), outline)
            state.update(
                {key: value for key, value in solved.__dict__.items() if key.endswith("_")}, _unsolved_=None
            )
        if name in state:
            return state[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
