"""Folds as moments: held-out errors with no second look at the rows."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .design import Design, column_scale
from .moments import Moments, no_rows
from .resources import require_memory


class Split(NamedTuple):
    test: Any  # a slice or row numbers
    train: Array | None = None  # None means all other rows


def consecutive_splits(n: int, count: int) -> list[Split]:
    """The folds of an unshuffled KFold."""
    edges = [fold * (n // count) + min(fold, n % count) for fold in range(count + 1)]
    return [Split(slice(start, stop)) for start, stop in pairwise(edges)]


def canonical_split(n: int, train: Any, test: Any) -> Split:
    rows = np.arange(n)
    train, test = rows[train], rows[test]
    if not len(train) or not len(test):
        raise ValueError("cv produced a split with no training rows or no test rows.")
    complement = len(train) + len(test) == n and np.bincount(np.concatenate([train, test]), minlength=n).all()
    return Split(as_slice(test), None if complement else train)


def as_slice(rows: Array) -> Any:
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


def training_weights(design: Design, split: Split) -> Array:
    """The training set as weights on all rows, which needs no copy of X."""
    if split.train is None:
        counts = np.ones(design.n)
        counts[split.test] = 0
    else:
        counts = np.bincount(split.train, minlength=design.n).astype(float)
    weights = counts if design.weights is None else counts * design.weights
    if not weights.any():
        raise ValueError("Every training row of one fold has weight zero; change cv or sample_weight.")
    return weights


def is_partition(splits: list[Split], n: int) -> bool:
    seen = np.zeros(n, np.int32)
    for split in splits:
        seen[split.test] += 1
    return all(split.train is None for split in splits) and bool((seen == 1).all())


class Fold(NamedTuple):
    """Centred moments of both sides of a split, and the column scale of its training side."""

    train: Moments
    test: Moments
    scale: Array | None


def _moments_of(design: Design, Y: Array, rows: Any) -> Moments:
    if design.weights is not None and not design.weights[rows].any():
        return no_rows(design.p, Y.shape[1])._replace(xx=np.zeros((design.p, design.p)))
    with np.errstate(all="ignore"):
        return design.moments_of_rows(Y, rows)


def complements(parts: list[Moments]) -> tuple[Moments, Iterator[Moments]]:
    """The union of all parts, and for each part the union of the others. Nothing is subtracted."""
    before = list(accumulate(parts, Moments.merge))
    after = list(accumulate(parts[:0:-1], Moments.merge))[::-1]
    inner = (a.merge(b) for a, b in zip(before, after[1:], strict=False))
    return before[-1], iter([after[0], *inner, before[-2]])


def folds_as_moments(
    design: Design, Y: Array, splits: list[Split], standardize: str | None
) -> tuple[Moments, list[Fold]]:
    """The centred moments of all rows, and the folds. Disjoint folds take one pass over X in all."""
    require_memory(4 * len(splits) * design.p**2, f"Cross-validation on {len(splits)} Gram matrices")
    tests = [_moments_of(design, Y, split.test) for split in splits]
    with np.errstate(all="ignore"):
        if is_partition(splits, design.n):
            whole, trains = complements(tests)
        else:
            whole = design.raw_moments(Y, True, False)
            others = (np.delete(np.arange(design.n), s.test) if s.train is None else s.train for s in splits)
            trains = (_moments_of(design, Y, as_slice(rows)) for rows in others)
        whole, folds = design.checked(whole, Y, not standardize), []
        for split, train, test in zip(splits, trains, tests, strict=True):
            if not train.weight or standardize == "minmax":
                trained = design.reweighted(training_weights(design, split))
            train = train.without_rounding()
            scale = (
                column_scale(train, trained.ranges() if standardize == "minmax" else None)
                if standardize
                else None
            )
            folds.append(Fold(train, test, scale))
    return whole, folds


def held_out_errors(fold: Fold, coefs: Array, intercept: bool, target: int = 0) -> Array:
    """The weighted mean squared error on the test side, for each row of `coefs`; NaN with no weight."""
    test, p = fold.test, coefs.shape[1]
    if not test.weight:
        return np.full(len(coefs), np.nan)
    used = np.flatnonzero(coefs.any(axis=0))
    coefs, distance = coefs[:, used], fold.train.distance_to(test) if intercept else test.mean
    cross = coefs @ test.gram[np.ix_(used, used)] - 2 * test.xy[used, target]
    spread = test.y_squares[target] + np.einsum("kj,kj->k", cross, coefs)
    return np.maximum(spread, 0) / test.weight + (distance[p + target] - coefs @ distance[used]) ** 2
