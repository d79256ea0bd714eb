"""Whole rows of an X that is stored by columns, a part of an epoch at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._data.arrays import Array
from .._kernels.operand import Operand, View, aligned, round_up
from .._kernels.passes import copy_columns
from .._kernels.simd import CACHE_LINE

_SMALLEST, _LARGEST = 2**23, 2**28  # bytes; between them it takes a third of X's


class RowBuffer:
    def __init__(self, X: Array, y: Array, weights: Array) -> None:
        """Empty weights mean none."""
        self.X, self.y, self.weights, (n, p) = X, y, weights, X.shape
        pitch = p if p < 32 else round_up(p, CACHE_LINE // X.itemsize)
        parts = (
            1 if X.nbytes <= _SMALLEST else max(min(3, -(-X.nbytes // _SMALLEST)), -(-X.nbytes // _LARGEST))
        )
        self.rows = aligned((-(-n // parts), pitch), X.dtype, np.empty)
        self.operand = View(self.rows[:, :p]).operand
        if parts == 1:
            self._fill(np.arange(n))

    def _fill(self, rows: Array) -> None:
        source = (
            View(self.X).T.with_columns(rows, np.zeros(len(rows))).with_rows(scale=np.ones(self.X.shape[1]))
        )
        copy_columns(source, self.rows)

    def parts(self, order: Array) -> Iterator[tuple[Operand, Array, Array, Array]]:
        """The rows, targets and weights of each part, and the order in which to visit them."""
        n, height = len(self.X), len(self.rows)
        if height == n:
            yield self.operand, self.y, self.weights, order
            return
        places = np.empty(n, np.int64)
        for first in range(0, len(order), height):
            part, wanted = order[first : first + height], np.zeros(n, bool)
            wanted[part] = True
            rows = np.flatnonzero(wanted)  # sorted, so that X is read in sequence
            places[rows] = np.arange(len(rows))
            self._fill(rows)
            yield (
                self.operand,
                self.y[rows],
                self.weights[rows] if len(self.weights) else self.weights,
                places[part],
            )
