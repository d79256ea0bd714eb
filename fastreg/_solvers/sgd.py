"""Stochastic gradient descent: the scaling of the columns, the order of the rows, and when to stop."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels import sgd as kernel
from .._kernels.operand import NO_VALUES, View, aligned, canonical, round_up
from .._kernels.sgd import AVERAGED, CENTRE, COEF, L1, L2, SCALE, SQUARES, SUM, TIME
from .._kernels.simd import LANES
from .._kernels.sparse import lines_of
from .design import Design
from .moments import Moments
from .predict import r_squared
from .row_buffer import RowBuffer

SCHEDULES = ("auto", "constant", "optimal", "invscaling", "adaptive")
_ENTRIES_PER_CALL = 2**26
_RUN, _RUNS_PER_WINDOW, _SHUFFLE_RUNS_FROM = 16, 32, 2**16
_FINE_ENOUGH = 0.004  # rate times squared norm; the noise then adds half of that to the error


class Settings(NamedTuple):
    l1: float
    l2: float
    schedule: str
    eta0: float  # alpha, for the "optimal" schedule
    power: float
    average_from: float  # infinite for none
    shuffle: bool


class Stopping(NamedTuple):
    epochs: int
    tol: float | str | None  # "auto" is relative to the loss
    patience: int
    validation: Array | None = None


class Position(NamedTuple):
    """Where a descent stands, in the user's units, with the intercept last."""

    coef: Array
    total: Array  # of the averaged iterates
    time: float = 1.0

    def averaged(self, average_from: float) -> Array:
        count = self.time - max(1.0, average_from)
        return self.total / count if count > 0 else self.coef


class Descent:
    """The automatic schedule works on centred columns of unit curvature; the objective stays the user's."""

    def __init__(
        self,
        design: Design,
        y: Array,
        moments: Moments,
        rows: float,
        scale: Array | None,
        settings: Settings,
        start: Position,
    ) -> None:
        """`moments` are the model's, over `rows` samples, which may include earlier batches."""
        self.design, self.y, self.settings = design, canonical(y), settings
        self.weights = NO_VALUES if design.weights is None else canonical(design.weights)
        self.automatic = settings.schedule == "auto"
        self.lazy = design.sparse and design.p > max(256, 16 * design.X.nnz / design.n)
        self.columns: Any = slice(design.p)  # those that the table holds
        centred = self.automatic or scale is not None
        self.x, self.centre = (
            self._sparse_rows(start, moments, centred and design.intercept) if self.lazy else self._rows()
        )
        spread, p = moments.x_squares[self.columns], len(self.centre)
        squares = (
            spread + moments.weight * (moments.x_mean[self.columns] - self.centre) ** 2
            if self.lazy
            else spread
        )
        units = 1.0 if scale is None else scale[self.columns]
        scales, level_scale = np.full(p, 1 / units), float(design.intercept)
        if self.automatic:
            curvature = squares / rows + settings.l2 * units**2
            # A tiny scale holds the warm start of a constant column in place.
            scales = np.where(spread > 0, 1 / np.sqrt(np.maximum(curvature, 1e-300)), 1e-150)
            level_scale *= math.sqrt(rows / moments.weight)
        self.scales, self.level_scale, per_unit = scales, level_scale, units * scales
        shape = kernel.TABLE_ROWS, round_up(p + 1, LANES)
        table = self.table = aligned(shape[::-1]).T if self.lazy else aligned(shape)
        if not self.lazy:
            self.centre = moments.x_mean if centred else self.centre
            table[CENTRE, :p], table[CENTRE, p] = self.centre, -1
        table[SCALE, :p], table[SCALE, p], table[L2, :p] = scales, level_scale, settings.l2 * per_unit**2
        if settings.l1:
            table[L1, :p] = settings.l1 * per_unit
        self.mean_norm = float((squares * scales * scales).sum()) / rows + 1
        for row, values in (COEF, start.coef), (SUM, start.total):
            if values.any():
                table[row, : p + 1] = self._inward(values)
            elif row == COEF and self.automatic and design.intercept and start.time == 1:
                start = start._replace(coef=np.append(start.coef[:-1], moments.y_mean))
                table[COEF, p] = moments.y_mean[0] / level_scale
        self.clock = np.array([start.time, 0, 0, 0, 0])
        self.start, self.rate_factor = start, 1.0
        self.variance = float(moments.y_squares[0]) / rows

    def _rows(self) -> tuple[Any, Array]:
        """Full rows, which the kernel can centre; and the zeros that they have been shifted by."""
        design: Any = self.design
        if design.sparse:
            row = np.zeros((1, design.p))
            rows: Any = kernel.ExpandedRows(lines_of(design.original_rows), row[0], View(row).operand)
        elif design.p == 1 or design.X.strides[1] == design.X.itemsize:
            rows = View(design.X).operand
        elif design.X.size <= 2**16:  # numpy copies so few sooner than a kernel starts
            self.copy = np.ascontiguousarray(design.X)
            rows = View(self.copy).operand
        else:
            rows = RowBuffer(design.X, self.y, self.weights)
        return rows, np.zeros(design.p)

    def _sparse_rows(self, start: Position, moments: Moments, shifted: bool) -> tuple[Any, Array]:
        """Centring would fill the rows in. Only columns that the design has shifted stay so."""
        design: Any = self.design
        lines, width = design.by_row if shifted else lines_of(design.original_rows), design.p
        if design.X.nnz < 8 * width:  # as with hashed words, most columns may be empty
            used = (start.coef != 0) | (start.total != 0)
            used[:-1] |= (moments.x_squares > 0) | (
                moments.x_mean != 0
            )  # those of earlier batches shape the rate
            used[lines.indices] = True
            if np.count_nonzero(used) < width / 2:
                self.columns, places = np.flatnonzero(used[:-1]), np.empty(width, np.uint32)
                places[self.columns] = np.arange(width := len(self.columns))
                lines = lines._replace(indices=places.take(lines.indices))
        centre = design.base[self.columns] if shifted and design.shifted else np.zeros(width)
        return kernel.SparseRows(lines, width, np.empty(width)), centre

    def _inward(self, coef: Array) -> Array:
        slopes = coef[self.columns]
        level = (coef[-1] + (slopes * self.centre).sum()) / self.level_scale if self.design.intercept else 0.0
        return np.append(slopes / self.scales, level)

    def _outward(self, row: int) -> Array:
        p, coef = len(self.scales), np.zeros(self.design.p + 1)
        slopes = self.table[row, :p] * self.scales
        slopes[np.abs(slopes) < 1e-290] = 0
        coef[self.columns], coef[-1] = (
            slopes,
            self.table[row, p] * self.level_scale - (slopes * self.centre).sum(),
        )
        return coef

    @property
    def position(self) -> Position:
        total = self._outward(SUM) if self.clock[AVERAGED] else self.start.total
        return Position(self._outward(COEF), total, float(self.clock[TIME]))

    def schedule(self, horizon: float) -> kernel.Schedule:
        settings = self.settings
        shape = (settings.eta0, 0.0, 1.0, settings.power if settings.schedule == "invscaling" else 0.0)
        if self.automatic:
            shape = (0.5 / self.mean_norm, 1.0, 10 * self.mean_norm, 0.5)
        elif settings.schedule == "optimal":
            shape = (1 / settings.eta0, settings.eta0**-0.75 - 1, 1.0, 1.0)
        limits = (horizon, 1.0, math.inf) if self.automatic else (math.inf, 0.0, 1e12)
        return kernel.Schedule(
            shape[0] * self.rate_factor, *shape[1:], *limits, settings.average_from, settings.l1 > 0
        )

    def epoch(self, order: Array, horizon: float) -> float:
        """Visits the rows, and returns the mean loss met on the way plus the penalty at the end."""
        design, table, schedule = self.design, self.table, self.schedule(horizon)
        self.clock[SQUARES] = 0
        step = max(1, _ENTRIES_PER_CALL * design.n // (design.X.size + 64 * design.n) // 16)
        parts = (
            self.x.parts(order) if isinstance(self.x, RowBuffer) else [(self.x, self.y, self.weights, order)]
        )
        for x, y, weights, rows in parts:
            for first in range(0, len(rows), step):
                kernel.visit(x, y, weights, rows[first : first + step], table, schedule, self.clock)
        if self.lazy:
            kernel.settle(table, self.clock, schedule.lasso)
        penalty = kernel.penalty(table)
        if not math.isfinite(self.clock[SQUARES] + penalty):
            raise self.divergence()
        return self.clock[SQUARES] / len(order) / 2 + penalty

    def fitted(self, coef: Array) -> Array:
        return self.design.times(coef[:-1, None]) + (coef[-1] + (coef[:-1] * self.design.centre).sum())

    def loss(self, coef: Array) -> float:
        return float(self.design.weigh((self.y[:, None] - self.fitted(coef)) ** 2).mean()) / 2

    def fine_enough(self, rows: int) -> bool:
        """Whether a smaller rate would no longer lower the loss. Rows in a fixed order need a far smaller one."""
        schedule = self.schedule(math.inf)
        rate = schedule.first / (schedule.offset + self.clock[TIME] / schedule.unit) ** schedule.power
        if not self.automatic:
            return self.settings.schedule != "adaptive" or rate <= 1e-6
        return (
            rate * (self.mean_norm if self.settings.shuffle else max(self.mean_norm, rows / 10))
            <= _FINE_ENOUGH
        )

    def refuse_divergence(self, last_loss: float) -> None:
        scale = self.variance + float(self.y[0]) ** 2
        if self.automatic or last_loss <= 100 * scale:
            return
        if self.loss(self.position.coef) > 100 * max(scale, self.loss(self.start.coef)):
            raise self.divergence()

    def divergence(self) -> ValueError:
        design, largest = self.design, 0.0
        for rows, block in design.row_blocks(2**18):
            norms = (((block[:, self.columns] - self.centre) * self.scales) ** 2).sum(
                axis=1
            ) + design.intercept
            largest = max(largest, (norms if design.weights is None else norms * design.weights[rows]).max())
        return ValueError(
            f"SGD diverged with learning_rate={self.settings.schedule!r}: the largest stable step for every sample "
            f"is {2 / largest:.6g}. Lower the step, scale the columns, or use learning_rate='auto'."
        )


def _permutation(count: int, rng: np.random.Generator) -> Array:
    order = np.empty(count, np.int64)
    kernel.permute(rng.random(count), order)
    return order


def _shuffled(count: int, rng: np.random.Generator) -> Array:
    """Long inputs move in runs of neighbouring rows, which share cache lines, dealt out 32 runs at a time."""
    if count < _SHUFFLE_RUNS_FROM:
        return _permutation(count, rng)
    runs, order = count // (_RUN * _RUNS_PER_WINDOW) * _RUNS_PER_WINDOW, np.empty(count, np.int64)
    spare = count - runs * _RUN
    gap = rng.integers(runs + 1) * _RUN  # the rows left over come first, from a random place
    starts = _permutation(runs, rng) * _RUN
    starts += spare * (starts >= gap)
    order[:spare] = gap + rng.permutation(spare)
    np.add(
        starts.reshape(-1, 1, _RUNS_PER_WINDOW),
        np.arange(_RUN)[:, None],
        out=order[spare:].reshape(-1, _RUN, _RUNS_PER_WINDOW),
    )
    return order


def run_epochs(
    descent: Descent,
    stopping: Stopping,
    rng: np.random.Generator,
    final: bool,
    log: Callable[[int, float], None],
) -> tuple[list[float], bool]:
    """The loss of each epoch, and whether it stopped improving. `final` says that no more data will come."""
    design, settings, held_out = descent.design, descent.settings, stopping.validation
    rows = np.arange(design.n) if held_out is None else np.delete(np.arange(design.n), held_out)
    horizon = descent.clock[TIME] + stopping.epochs * len(rows) if final else math.inf
    losses: list[float] = []
    best, stalls, converged = math.inf, 0, False
    while len(losses) < stopping.epochs and not converged:
        order = _shuffled(len(rows), rng) if settings.shuffle else rows
        losses.append(
            descent.epoch(rows[order] if settings.shuffle and held_out is not None else order, horizon)
        )
        log(len(losses), losses[-1])
        if stopping.tol is None:
            continue
        measure, unit = losses[-1], losses[-1] + 1e-9 * descent.variance
        if held_out is not None:
            weights = None if design.weights is None else design.weights[held_out]
            fitted = descent.fitted(descent.position.coef)[held_out]
            measure, unit = -r_squared(descent.y[held_out, None], fitted, weights), 1.0
        elif descent.automatic and not settings.shuffle:
            # In a fixed order, the loss on the way rewards following the drift of the rows.
            measure = descent.loss(descent.position.coef) + kernel.penalty(descent.table)
        tol = 1e-4 * unit if isinstance(stopping.tol, str) else stopping.tol
        stalls, best = 0 if measure < best - tol else stalls + 1, min(best, measure)
        if stalls >= stopping.patience:
            converged, stalls = descent.fine_enough(len(rows)), 0
            descent.rate_factor /= 5
    descent.refuse_divergence(losses[-1])
    return losses, converged
