"""X as the solvers see it: weighted and centred inside a few primitives, never copied or changed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import dger

from .._data.arrays import Array, column_label, refuse_non_finite
from .moments import SMALLEST_SQUARES, Moments, from_shifted_sums
from .resources import blas_threads_for

STANDARDIZE = (None, "zscore", "minmax")
_LARGEST_SQUARES = 1e290


class OutOfRange(ValueError):
    """The squares of a column overflow or underflow."""


class Design(ABC):
    """`summarise` comes first: it sets the centre that the products subtract."""

    compiled = True
    sparse = False
    tiny = False
    centre: Array
    seen: Moments  # the centred moments, whatever the model

    def __init__(
        self, X: Any, weights: Array | None, intercept: bool, columns: list[Any] | None = None
    ) -> None:
        self.X, self.weights, self.intercept, self.columns = X, weights, intercept, columns
        self.n, self.p = X.shape
        self.weight = float(self.n if weights is None else weights.sum())

    @abstractmethod
    def raw_moments(self, Y: Array, full: bool, single: bool) -> Moments:
        """Centred and unchecked. `full` asks for X'X; `single` allows float32 products in it."""

    @abstractmethod
    def extremes(self) -> Array:
        """The smallest and the largest value of each column, over the rows of positive weight."""

    @abstractmethod
    def times(self, B: Array, columns: Array | None = None) -> Array:
        """(X - centre)[:, columns] @ B, for a matrix B."""

    @abstractmethod
    def transposed_times(self, R: Array) -> Array:
        """(X - centre)' @ R, for a matrix R. It applies no weights."""

    @abstractmethod
    def block(self, left: Array, right: Array) -> Array:
        """The weighted Gram matrix between two sets of columns."""

    @abstractmethod
    def outer(self, scale: Array, single: bool) -> Array:
        """Z Z' for Z = (X - centre) * scale, with no weights."""

    def quiet_blas(self, flops: float = 0) -> AbstractContextManager[None]:
        return blas_threads_for(flops)

    def ranges(self) -> Array:
        return np.ptp(self.extremes(), axis=0)

    def dense_rows(self, rows: slice) -> Array:
        return np.asarray(self.X[rows], float)

    def centred_rows(self, rows: slice) -> Array:
        return self.dense_rows(rows) - self.centre

    def centred_rows_times(self, rows: slice, B: Array, error: Array) -> Array:
        """(X[rows] - centre - error) @ B; transposed, since numpy is slow along a short last axis."""
        centred = np.subtract(self.X[rows].T, self.centre[:, None], order="C" if self.p < 16 else "K")
        centred -= error[:, None]
        return B.T @ centred

    def row_blocks(self, entries: int, at_least: int = 1) -> Iterator[tuple[slice, Array]]:
        """Raw float64 rows, about `entries` numbers at a time."""
        height = max(at_least, entries // self.p)
        for start in range(0, self.n, height):
            rows = slice(start, start + height)
            yield rows, self.dense_rows(rows)

    def map_rows(self, function: Callable[[slice], Any], width: int) -> list[Any]:
        """Calls a numpy function on blocks of rows that fit the cache at `width` numbers a row, on all cores."""
        height = max(256, 2**16 // width)
        blocks = [slice(start, start + height) for start in range(0, self.n, height)]
        if not self.compiled:
            with self.quiet_blas():
                return list(map(function, blocks))
        from .._kernels.launch import map_on_threads

        with self.quiet_blas():
            return map_on_threads(function, blocks, 5.0 * self.n * width)

    def reweighted(self, weights: Array | None) -> Self:
        return type(self)(self.X, weights, self.intercept, self.columns)

    def subset(self, rows: Any) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.X[rows], weights, self.intercept, self.columns)

    def moments_of_rows(self, Y: Array, rows: Any) -> Moments:
        return self.subset(rows).raw_moments(Y[rows], True, False)

    def rows_times(self, rows: Any, B: Array, columns: Array) -> Array:
        """`times`, for some rows."""
        return self.times(B, columns)[rows]

    @cached_property
    def all_weights(self) -> Array:
        return np.ones(self.n) if self.weights is None else self.weights

    def weight_roots(self) -> Array:
        return np.sqrt(self.all_weights)

    def weigh(self, R: Array) -> Array:
        return R if self.weights is None else R * self.weights[:, None]

    @property
    def largest_rank(self) -> int:
        return (self.n if self.weights is None else int(np.count_nonzero(self.weights > 0))) - self.intercept

    def gradient(self, Y: Array, coef: Array, level: Array) -> tuple[Array, Array]:
        """(X - centre)' W R and the weighted sums of R, for R = Y - level - (X - centre) coef."""
        weighted = self.weigh(Y - level - self.times(coef))
        return self.transposed_times(weighted), weighted.sum(axis=0)

    @np.errstate(all="ignore")
    def summarise(
        self,
        Y: Array,
        standardize: str | None = None,
        full: bool = True,
        single: bool = False,
        penalised: bool = False,
    ) -> tuple[Moments, Array | None]:
        """The model's moments, and the scale of each column under `standardize`."""
        moments = self.checked(self.raw_moments(Y, full, single), Y, penalised and not standardize)
        return self.adopt(moments, standardize)

    def adopt(self, moments: Moments, standardize: str | None) -> tuple[Moments, Array | None]:
        """`summarise`, from centred moments that are already known."""
        scale, self.seen = None, moments
        if standardize is not None:
            scale = column_scale(moments, self.ranges() if standardize == "minmax" else None)
        if not self.intercept:
            moments = moments.about_origin()
        self.centre = moments.x_mean
        return moments, scale

    def checked(self, moments: Moments, Y: Array, ignore_tiny: bool) -> Moments:
        """Refuses NaN and infinity, and makes constant what varies by rounding alone."""
        squares, mean = moments.squares, moments.mean
        margin = moments.variation()
        if margin[margin.argmin()] > SMALLEST_SQUARES and squares[squares.argmax()] < _LARGEST_SQUARES:
            return moments
        flat = margin <= SMALLEST_SQUARES
        size = np.abs(mean, out=margin)
        if (
            huge := ~((squares < _LARGEST_SQUARES) & (size < (_LARGEST_SQUARES / moments.weight) ** 0.5))
        ).any():
            refuse_non_finite(self.X, "X", self.columns)
            refuse_non_finite(Y, "y")
            raise self._out_of_range(huge, "large")
        tiny = flat & (size < 1e-120)
        del margin, size
        if tiny[self.p :].any():
            tiny[self.p :] &= np.abs(self.weigh(Y)).max(axis=0) > 0
        if not ignore_tiny and tiny[: self.p].any():
            tiny[: self.p] &= self.ranges() > 0
        else:
            tiny[: self.p] = False
        if tiny.any():
            raise self._out_of_range(tiny, "small")
        return moments.without_rounding()

    def _out_of_range(self, flagged: Array, size: str) -> OutOfRange:
        position = int(flagged.argmax())
        where = "y" if position >= self.p else f"{column_label(position, self.columns)} of X"
        return OutOfRange(
            f"The values in {where} are too {size} to square; rescale them to within 1e-130 to 1e130."
        )


def column_scale(moments: Moments, ranges: Array | None) -> Array:
    """The range if given, else the standard deviation; 1 for a constant column."""
    scale = np.sqrt(moments.x_squares / moments.weight) if ranges is None else ranges
    return np.where(moments.x_squares > 0, scale, 1.0)


class NumpyDesign(Design):
    """Small dense data, where a copy costs less than a call to a kernel and nothing is compiled."""

    compiled = False

    def quiet_blas(self, flops: float = 0) -> AbstractContextManager[None]:
        """numpy and scipy each have a BLAS, whose threads cost milliseconds when they take turns."""
        return blas_threads_for(flops, self.n * self.p * min(self.n, self.p) > 2e5)

    def raw_moments(self, Y: Array, full: bool, single: bool) -> Moments:
        may_thread = self.n > 8000 or self.X.size * (self.p if full else 1) > 2e5 or Y.shape[1] > 8
        with blas_threads_for(0, may_thread):
            return self._moments(Y, full)

    def _moments(self, Y: Array, full: bool) -> Moments:
        p, weights, weight = self.p, self.weights, self.weight
        table = np.empty((p + Y.shape[1] + 1, self.n))
        data, roots = table[:-1], table[-1]
        data[:p], data[p:], roots[:] = self.X.T, Y.T, 1.0
        shift = data.dot(roots if weights is None else weights)
        shift /= weight
        data -= shift[:, None]
        if weights is not None:
            table *= np.sqrt(weights)
        # The sums that the row of ones gives are the rounding left in the first mean.
        if full and len(data) <= p + 32:
            cross = table.dot(table.T)
            offset = cross[-1] / weight
            dger(-weight, offset, offset, 1, 1, cross.T, 1, 1, 1)
            mean = shift + offset[:-1]
            error = offset[:-1] - (mean - shift)
            return Moments(weight, mean, error, cross.diagonal()[:-1], cross[:p, p:-1], cross[:p, :p])
        x, squares = data[:p], np.einsum("ij,ij->i", data, data)
        return from_shifted_sums(
            weight, shift, data.dot(roots), squares, x @ data[p:].T, x @ x.T if full else None
        )

    def extremes(self) -> Array:
        rows = self.X if self.weights is None else self.X[self.weights > 0]
        return np.array([rows.min(axis=0), rows.max(axis=0)], float)

    def _centred(self, columns: Any = None) -> Array:
        return self.X - self.centre if columns is None else self.X[:, columns] - self.centre[columns]

    def times(self, B: Array, columns: Array | None = None) -> Array:
        return self._centred(columns) @ B

    def transposed_times(self, R: Array) -> Array:
        return self._centred().T @ R

    def block(self, left: Array, right: Array) -> Array:
        return self.weigh(self._centred(left)).T @ self._centred(right)

    def outer(self, scale: Array, single: bool) -> Array:
        scaled = self._centred()
        scaled *= scale
        with self.quiet_blas():
            return scaled @ scaled.T
