"""Reads scikit-learn's `cv` argument."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from .._data import parameters
from .._data.problem import Problem
from .._solvers.cross_validation import Split, canonical_split, consecutive_splits


class SplitsRows:
    """Under metadata routing, asks for `groups` when its splitter does."""

    cv: Any

    def get_metadata_routing(self) -> Any:
        request = super().get_metadata_routing()  # type: ignore[misc]
        if hasattr(self.cv, "get_metadata_routing") and self.cv.get_metadata_routing().consumes("split", ["groups"]):
            request.fit.add_request(param="groups", alias=True)
        elif request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=False)
        return request


def read_splits(cv: Any, X: Any, problem: Problem, groups: Any) -> list[Split]:
    """The splitter sees the caller's own X, since it may read a date index."""
    n = len(problem.Y)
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

    y = problem.Y[:, 0] if problem.Y.shape[1] == 1 else problem.Y
    pairs = check_cv(cv).split(X if hasattr(X, "shape") else problem.X, y, groups)
    if not (splits := [canonical_split(n, train, test) for train, test in pairs]):
        raise ValueError("cv produced no splits. A generator is used up by the first fit; pass a list.")
    return splits
