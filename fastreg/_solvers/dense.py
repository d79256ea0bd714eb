"""The primitives of a large dense X, on kernels that read it in place."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._data.arrays import Array
from .._kernels import passes, products
from .._kernels.operand import NO_VALUES, View
from .design import Design
from .moments import Moments, exact_sum, from_shifted_sums
from .resources import require_memory

_SAMPLE = 15  # rows whose median is the shift
_TAIL_TARGETS = 8  # more targets than this get a product of their own
_SINGLE_RANGE = 1e-20, 1e20  # of mean squares, well inside float32


class DenseDesign(Design):
    _picks: Array | None = None  # the rows of X in use; only moments_of_rows sets it

    @cached_property
    def _view(self) -> View:
        return View(self.X).with_rows(self._picks)

    def moments_of_rows(self, Y: Array, rows: Any) -> Moments:
        if isinstance(rows, slice):
            return super().moments_of_rows(Y, rows)
        part = DenseDesign(self.X, None if self.weights is None else self.weights[rows], self.intercept)
        part._picks, part.n = rows, len(rows)
        part.weight = part.all_weights.sum()
        return part.raw_moments(Y[rows], True, False)

    def rows_times(self, rows: Any, B: Array, columns: Array) -> Array:
        return products.product(self._centred(columns).with_rows(np.arange(self.n)[rows]).T, View(B))

    def _weighted(self, view: View) -> View:
        """Relative to the mean weight, to stay within float32."""
        return view.weighted(self.weights, self.n / self.weight)

    def _centred(self, columns: Array | None = None) -> View:
        return self._view.with_columns(shift=self.centre).with_columns(columns)

    def _sample(self, Y: Array, count: int) -> Array:
        """Rows of [X Y], spread evenly over the weight."""
        marks = (np.arange(count) + 0.5) / count
        if self.weights is None:
            rows = (marks * self.n).astype(int)
        else:
            step = self.n // 4096 | 1
            if not (total := np.cumsum(self.weights[::step]))[-1]:
                step, total = 1, np.cumsum(self.weights)
            rows = step * np.searchsorted(total, marks * total[-1])
        return np.concatenate([self.X[rows if self._picks is None else self._picks[rows]], Y[rows]], axis=1)

    def raw_moments(self, Y: Array, full: bool, single: bool) -> Moments:
        if full:
            require_memory(4 * self.p**2, f"The {self.p} x {self.p} Gram matrix")
        # A median is a value of its column, so a constant column becomes exactly 0.
        narrow = full and Y.shape[1] <= 1000  # else a median costs too much, and one row must do
        sample = self._sample(Y, _SAMPLE if narrow else 1)
        shift = np.sort(sample, axis=0)[len(sample) // 2]
        scale = _power_of_two(np.abs(sample - shift).max(axis=0)) if single else None
        moments = self._about(shift, Y, full, scale)
        if single and not self._fits_float32(moments, scale):
            moments = self._about(shift, Y, full, None)
        if ((moments.mean - shift) ** 2 * self.weight > (16 if narrow else 1e3) * moments.squares).any():
            moments = self._about(moments.mean, Y, full, None)
        return moments

    def _fits_float32(self, moments: Moments, scale: Any) -> bool:
        level = moments.squares * scale**2 / self.weight
        if not (level < _SINGLE_RANGE[1]).all() or (level[self.p :] < _SINGLE_RANGE[0]).any():
            return False
        faint = np.flatnonzero(level < _SINGLE_RANGE[0])
        view = self._view.with_columns(faint, shift=np.zeros(len(faint)))
        return not faint.size or not np.ptp(passes.column_extremes(view, self.all_weights), axis=0).any()

    def _about(self, shift: Array, Y: Array, full: bool, scale: Array | None) -> Moments:
        """Moments from sums about `shift`; in float32 after multiplying by `scale`, if given."""
        p, q, unit = self.p, Y.shape[1], self.weight / self.n
        x, y = self._view.with_columns(shift=shift[:p]), View(Y).with_columns(shift=shift[p:])
        weighted = self._weighted(x)
        if full:
            tail = q if q <= _TAIL_TARGETS else 0
            single = scale is not None and tail == q
            factors = np.append(scale if single else np.ones(p + tail), 1.0)  # type: ignore[arg-type]
            cross = products.gram(
                weighted.with_columns(scale=factors[:p]),
                y.with_columns(np.arange(tail), scale=factors[p:-1]),
                np.float32 if single else np.float64,
                unit**0.5 / factors if single or unit != 1 else NO_VALUES,
            )
            offset, squares, xx = cross[-1, :-1] / cross[-1, -1], cross.diagonal()[:-1], cross[:p, :p]
            if tail == q:
                return Moments(self.weight, *exact_sum(shift, offset), squares, cross[:p, p:-1], xx)
            sums, squares = offset * self.weight, squares + offset * offset * self.weight
        else:
            first = Y[:, 0] - shift[p] if q else np.zeros(self.n)
            sums, squares, xy = passes.column_sums(x, self.all_weights, first)
            if q <= 1:
                weighted_y = self.all_weights * first
                y_sums, y_squares = [weighted_y.sum()][:q], [(weighted_y * first).sum()][:q]
                sums, squares = np.append(sums, y_sums), np.append(squares, y_squares)
                return from_shifted_sums(self.weight, shift, sums, squares, xy[:, None][:, :q], None)
            xx = None
        y_sums, y_squares, _ = passes.column_sums(y, self.all_weights, self.all_weights)
        xy = products.product(weighted, self._weighted(y)) * unit
        sums, squares = np.append(sums, y_sums), np.append(squares, y_squares)
        return from_shifted_sums(self.weight, shift, sums, squares, xy, None)._replace(xx=xx)

    def extremes(self) -> Array:
        return passes.column_extremes(self._view.with_columns(shift=np.zeros(self.p)), self.all_weights)

    def times(self, B: Array, columns: Array | None = None) -> Array:
        return passes.combinations(self._centred(columns), B)

    def transposed_times(self, R: Array) -> Array:
        if R.shape[1] == 1:
            return passes.transposed_times(self._centred(), R[:, 0])[:, None]
        return products.product(self._centred(), View(R))

    def gradient(self, Y: Array, coef: Array, level: Array) -> tuple[Array, Array]:
        if Y.shape[1] > 1 or self.n < self.p:
            return super().gradient(Y, coef, level)
        gradient, total, _ = passes.sample_gradient(
            self._centred(), Y[:, 0], self.weights, coef[:, 0], level[0]
        )
        return gradient[:, None], np.array([total])

    def block(self, left: Array, right: Array) -> Array:
        weighted = self._weighted(self._centred())
        return products.block(weighted, left, right) * (self.weight / self.n)

    def outer(self, scale: Array, single: bool) -> Array:
        return products.gram(
            self._centred().with_columns(scale=scale).T, None, np.float32 if single else np.float64
        )


def _power_of_two(size: Array) -> Array:
    """An exact factor that brings each size near 1."""
    return np.ldexp(1.0, -np.frexp(size)[1])
