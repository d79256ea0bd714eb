"""fit_rolling."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data import parameters
from .._data.arrays import Array, Table
from .._data.labels import read_groups, read_span, read_times
from .._kernels.operand import NO_INDEX
from .._kernels.rolling import MISSING, window_firsts
from .._kernels.small_fits import NOBS, TOO_FEW_ROWS, WINDOW_NOT_FULL
from .._solvers.many import fit_windows, model_for, row_kinds, sort_rows
from .inputs import naming_of, read_options, read_table
from .result import Fits, Rows

_MEMORY = 200.0  # half-lives after which a row, at 6e-61 of its weight, is left out


def fit_rolling(
    X: Any, y: Any, window: Any = None, *, min_rows: int | None = None, half_life: Any = None, times: Any = None,
    groups: Any = None, fit_intercept: bool = True, sample_weight: Any = None, ridge: float | None = None,
    missing: str = "drop",
) -> Fits:  # fmt: skip
    """Fits, for each row, the window that ends there. No fit sees a later row.

    Parameters
    ----------
    X : (n, p) or (n,)
    y : (n,)
    window : int, duration or None
        A number of rows; a span of time, as a timedelta or as text such as "30d", which holds the
        rows in (t - span, t]; or None, to expand from the start. Fits are NaN until it is full.
    min_rows : int, optional
        The fewest valid rows for a fit; by default one more than the parameters.
    half_life : float or duration, optional
        The age, in rows or in time, at which a row's weight has halved.
    times : (n,), optional
        Dates, by default the pandas index; or numbers, in whose units `window` and `half_life`
        then are. They must not decrease within a group.
    groups : (n,), optional
        Roll within each group. The results keep the order of the input's rows.
    sample_weight : (n,), optional
    ridge : float, optional
        The alpha of `Ridge`.
    missing : {"drop", "raise"}
        A row with a NaN takes its place in a window but is not fitted, or is an error.
    """
    options = read_options(fit_intercept, ridge, None, missing)
    stack, table = read_table(X, y, sample_weight, options)
    n, terms = len(table.values), table.values.shape[1] + options.intercept
    min_rows = terms + 1 if min_rows is None else parameters.count("min_rows", min_rows)
    order, starts, key = NO_INDEX, np.array([0, n]), None
    if groups is not None:
        grouping = read_groups(groups, table)
        order, starts = sort_rows(grouping.codes, grouping.sizes())
        key = grouping.name, grouping.labels, grouping.codes
    timeline = _Timeline(times, table, order, starts)
    firsts, filling = timeline.windows(window, min_rows)
    stack, clock, reach = stack._replace(order=order), None, firsts
    if half_life is not None:
        clock = timeline.half_lives(half_life)
        reach = np.maximum(firsts, timeline.firsts(clock, _MEMORY))
    kinds, sizes = row_kinds(stack), np.arange(1, n + 1) - firsts
    model = model_for(
        stack.X, options.intercept, options.ridge, min_rows if clock is None else 0, table.origin
    )
    longest = int((sizes if clock is None else np.arange(1, n + 1) - reach).max())
    results = fit_windows(stack, reach, longest, kinds, clock, model)
    rows = order if len(order) else slice(None)
    if clock is not None:
        seen = np.concatenate([[0], np.cumsum(kinds != MISSING)])
        results.table[rows, NOBS - 3] = seen[1:] - seen[firsts]
        _blank(results, results.table[:, NOBS - 3] < min_rows, TOO_FEW_ROWS)
    _blank(results, order[filling] if len(order) else filling, WINDOW_NOT_FULL)
    if len(order):
        sizes[order] = sizes.copy()
    data = Rows(table.values, stack.y[0], table.origin, slice(None), sizes)
    return Fits(results, options, naming_of(table, X, y), data, table.labels, key)


def _blank(results: Any, rows: Array, status: int) -> None:
    results.table[rows, : NOBS - 3], results.status[rows] = np.nan, status


class _Timeline:
    """The rows in order of group, with their times."""

    def __init__(self, times: Any, table: Table, order: Array, starts: Array) -> None:
        self.table, self.order, self.starts = table, order, starts
        self.times = None if times is None else self._arranged(times)

    def _arranged(self, times: Any) -> Array:
        values = read_times(times, self.table)
        values = values[self.order] if len(self.order) else values
        backward = np.setdiff1d(np.flatnonzero(values[1:] < values[:-1]) + 1, self.starts)
        if len(backward):
            row = self.order[backward[0]] if len(self.order) else backward[0]
            raise ValueError(
                f"times must not decrease, but row {row} is earlier than the one before it. Sort the rows."
            )
        return values

    def _of_group(self, values: Array) -> Array:
        return np.repeat(values, np.diff(self.starts)) if len(values) > 1 else values

    def _scale(self, name: str, span: Any) -> tuple[Array, Any] | None:
        """Numbers for the times and for the span, in one unit; None if the span counts rows."""
        span, times = read_span(name, span), self.times
        if not isinstance(span, np.timedelta64):
            return None if times is None or times.dtype.kind in "mM" else (times, span)
        if times is None and getattr(self.table.labels, "dtype", np.dtype(int)).kind in "mM":
            times = self._arranged(self.table.labels.to_series())
        if times is None or times.dtype.kind not in "mM":
            raise ValueError(f"{name} is a duration, so it needs dates: pass times, or index X by them.")
        unit = np.result_type(times.dtype, span.dtype)
        return times.astype(unit).view(np.int64), span.astype(unit.str.replace("M", "m")).astype(np.int64)

    def firsts(self, times: Array, span: Any) -> Array:
        firsts = np.empty(len(times), np.int64)
        window_firsts(
            times, self.starts, float(span) if times.dtype.kind == "f" else int(np.ceil(span)), firsts
        )
        return firsts

    def windows(self, window: Any, min_rows: int) -> tuple[Array, Array]:
        """Where each window starts, and the positions at which it is not yet full."""
        n, begins = self.starts[-1], self._of_group(self.starts[:-1])
        if window is None:
            return np.broadcast_to(begins, n).copy(), NO_INDEX
        if (scaled := self._scale("window", window)) is not None:
            times, span = scaled
            return self.firsts(times, span), np.flatnonzero(times - times[begins] < span)
        rows = parameters.count("window", window)
        if rows < min_rows:
            raise ValueError(f"A window of {rows} rows can never hold min_rows={min_rows}.")
        firsts = np.arange(1 - rows, n + 1 - rows)
        filling = np.flatnonzero(firsts < begins)
        return np.maximum(firsts, begins, out=firsts), filling

    def half_lives(self, half_life: Any) -> Array:
        times, span = self._scale("half_life", half_life) or (np.arange(self.starts[-1]), half_life)
        return (times - self._of_group(times[self.starts[:-1]])) / span
