"""Reads scikit-learn's `cv` argument."""

from __future__ import annotations

from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from .._data import parameters
from .._data.chunks import Chunks
from .._data.problem import Problem
from .._solvers.chunked import MOST_CELLS
from .._solvers.cross_validation import Split, canonical_split, consecutive_splits


class SplitsRows:
    """Under metadata routing, asks for `groups` when its splitter does."""

    cv: Any

    def get_metadata_routing(self) -> Any:
        request = super().get_metadata_routing()  # type: ignore[misc]
        if hasattr(self.cv, "get_metadata_routing") and self.cv.get_metadata_routing().consumes(
            "split", ["groups"]
        ):
            request.fit.add_request(param="groups", alias=True)
        elif request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=False)
        return request


def read_splits(cv: Any, X: Any, problem: Problem | Chunks, groups: Any) -> list[Split]:
    """The splitter sees the caller's own X, since it may read a date index."""
    n = len(problem.Y) if isinstance(problem, Problem) else sum(problem.sizes)
    if type(cv).__name__ == "KFold" and not cv.shuffle and groups is None:
        cv = cv.n_splits
    if cv is None or isinstance(cv, Integral):
        count = parameters.count("cv", 5 if cv is None else cv, low=2)
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold().")
        if count > n:
            raise ValueError(
                f"Cannot have number of splits cv={count} greater than the number of samples: n_samples={n}."
            )
        return consecutive_splits(n, count)
    from sklearn.model_selection import check_cv

    if isinstance(problem, Problem):
        y = problem.Y[:, 0] if problem.Y.shape[1] == 1 else problem.Y
        pairs = check_cv(cv).split(X if hasattr(X, "shape") else problem.X, y, groups)
    else:  # one more than the limit is enough to refuse
        pairs = islice(
            check_cv(cv).split(np.empty((n, 0)), None, None if groups is None else np.asarray(groups)),
            MOST_CELLS + 1,
        )
    if not (splits := [canonical_split(n, train, test) for train, test in pairs]):
        raise ValueError("cv produced no splits. A generator is used up by the first fit; pass a list.")
    return splits
