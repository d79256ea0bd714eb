"""Moving windows as two running sums that never subtract, so a row that leaves leaves no trace.

Whenever the row that serves as the shift drops out, a new stretch begins. A window is the backward
sum from its first row to the start of the stretch, plus the forward sum from there to its last.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import sheets
from .launch import Threaded
from .pointers import at, copy
from .policy import helper, kernel
from .sheets import WIDTH
from .small_fits import (
    RETRY,
    Desk,
    Model,
    Source,
    entry,
    gather,
    list_rows,
    open_desk,
    open_sheet,
    read_rows,
    shift_rows,
    solve,
)  # fmt: skip

MISSING, WEIGHTLESS, USABLE = range(3)


class Windows(NamedTuple):
    """By position. The window that ends at t starts at firsts[t], which never decreases."""

    firsts: NDArray[np.int64]
    kinds: NDArray[np.int8]
    clock: NDArray[np.float64]  # in half-lives; empty for equal weights
    chunk: int


class Plan(NamedTuple):
    """For the positions of one chunk, counted from `base`."""

    base: int
    began: Any  # where the stretch of each position began
    ends: Any  # where the next begins, or this position if one begins here
    shifts: Any  # the row that is the shift, at each beginning
    valid: Any  # running counts
    usable: Any
    keeps: Any


@Threaded
def classify_rows(
    first: int, stop: int, slot: int, source: Source, scratch: Any, chunk: int, kinds: Any
) -> None:
    desk, end = open_desk(scratch, slot, source.x.cols.size), min(kinds.size, stop * chunk)
    weights = at(desk.values, desk.size * WIDTH)
    for start in range(first * chunk, end, WIDTH):
        list_rows(source, desk, start, end)
        read_rows(source, 0, desk, end - start)
        for k in range(min(WIDTH, end - start)):
            at(kinds, start)[k] = USABLE if weights[k] > 0 else WEIGHTLESS if weights[k] == 0 else MISSING


@kernel
def window_firsts(times: Any, starts: Any, span: Any, firsts: Any) -> None:
    """The first position of the same group whose time is within `span`, open at the far end."""
    for group in range(starts.size - 1):
        first = starts[group]
        for t in range(starts[group], starts[group + 1]):
            while times[t] - times[first] >= span:
                first += 1
            firsts[t] = first


@helper
def _plan(source: Source, windows: Windows, plan: Plan, start: int, stop: int) -> int:
    """Fills in the plan, and returns where the last stretch begins."""
    began, shift, latest, settled, base = plan.base - 1, -1, -1, plan.base, plan.base
    plan.valid[0] = plan.usable[0] = 0
    for t in range(base, stop):
        kind = at(windows.kinds, t)[0]
        plan.valid[t - base + 1] = plan.valid[t - base] + (kind != MISSING)
        plan.usable[t - base + 1] = plan.usable[t - base] + (kind == USABLE)
        latest = t if kind == USABLE else latest
        if t >= start and at(windows.firsts, t)[0] > shift:
            for earlier in range(settled, t + 1):
                plan.ends[earlier - base] = t
            began, shift, settled = t, latest, t + 1
            position = latest if latest >= 0 else t
            plan.shifts[t - base] = source.order[position] if source.order.size else position
        plan.began[t - base] = began
    return began


@helper
def _running_sums(
    source: Source, windows: Windows, plan: Plan, sheet: Any, desk: Desk, model: Model, start: int, stop: int,
    step: int, carry: Any,
) -> None:  # fmt: skip
    """For WIDTH positions: forward sums at the top of the sheet (step 1), or backward sums below (-1)."""
    count, weights, top = (
        min(WIDTH, stop - start),
        at(desk.values, desk.size * WIDTH),
        0 if step > 0 else desk.spare,
    )
    list_rows(source, desk, start, stop)
    read_rows(source, 0, desk, count)
    anchors, clock = at(plan.began if step > 0 else plan.ends, start - plan.base), at(windows.clock, 0)
    for k in range(WIDTH):
        anchor = anchors[k if k < count else 0]
        desk.rows[k], plan.keeps[k] = plan.shifts[anchor - plan.base], anchor != start + k
        if step > 0 and anchor == start + k:
            weights[k] = 0.0  # the row that begins a stretch is in the backward sum
    for k in range(count if windows.clock.size else 0):
        if step < 0 and weights[k] > 0:
            weights[k] *= math.exp2(min(0.0, clock[start + k] - clock[anchors[k]]))
        elif step > 0 and plan.keeps[k]:
            plan.keeps[k] = math.exp2(clock[start + k - 1] - clock[start + k])
    if model.intercept:
        gather(source.x, 0, desk.rows, at(desk.shifts, WIDTH))
        gather(source.y, 0, desk.rows, at(desk.shifts, (desk.size - 1) * WIDTH))
    shift_rows(sheet, desk)
    for i in range(desk.size):
        for j in range(i + 1):
            sheets.multiply(sheet, top + entry(i, 0) + j, desk.weighted + i, desk.shifted + j)
    sheets.accumulate(sheet, top, desk.entries, plan.keeps, carry, step)


@Threaded
def fit_windows(
    first: int, stop: int, slot: int, chunks: Any, source: Source, windows: Windows, model: Model, scratch: Any,
    plans: Any, carries: Any, out: Any, status: Any,
) -> None:  # fmt: skip
    """Fits the windows that end in the given chunks and whose status is RETRY."""
    sheet, desk = open_sheet(scratch, slot), open_desk(scratch, slot, source.x.cols.size)
    ints, span, size = at(plans[slot], 0), plans.shape[2], 2 * desk.entries
    keeps, forward = at(carries[slot], 0), at(carries[slot], WIDTH)
    backward, saved = at(forward, size), at(forward, 2 * size)
    for task in range(first, stop):
        start = chunks[task] * windows.chunk
        end, base = min(windows.firsts.size, start + windows.chunk), windows.firsts[start]
        plan = Plan(
            base, ints, at(ints, span), at(ints, 2 * span), at(ints, 3 * span), at(ints, 4 * span), keeps
        )
        limit = _plan(source, windows, plan, start, end) + 1
        # Backward sums are kept only where blocks meet, so memory hardly grows with the window.
        for block in range((limit - 1 - base) // WIDTH, -1, -1):
            copy(at(saved, block * size), backward, size)
            if block:
                _running_sums(
                    source, windows, plan, sheet, desk, model, base + block * WIDTH, limit, -1, backward
                )
        block = -1
        for left in range(start, end, WIDTH):
            _running_sums(source, windows, plan, sheet, desk, model, left, end, 1, forward)
            copy(desk.fit_shifts, desk.shifts, desk.size * WIDTH)
            wanted = False
            for k in range(WIDTH):
                t, desk.targets[k] = left + k, -1
                row = t if t >= end or not source.order.size else at(source.order, t)[0]
                if t >= end or at(status, row)[0] != RETRY:
                    continue
                desk.targets[k], wanted = row, True
                low, began = at(windows.firsts, t)[0] - base, plan.began[t - base]
                desk.notes[k] = plan.valid[t - base + 1] - plan.valid[low]
                desk.notes[WIDTH + k] = plan.usable[t - base + 1] - plan.usable[low]
                if plan.ends[low] != began:  # the rows up to the stretch before hold nothing
                    low = plan.began[began - 1 - base] + 1 - base
                if low // WIDTH != block:
                    block = low // WIDTH
                    copy(backward, at(saved, block * size), size)
                    _running_sums(
                        source, windows, plan, sheet, desk, model, base + block * WIDTH, limit, -1, backward
                    )
                decay = math.exp2(windows.clock[began] - windows.clock[t]) if windows.clock.size else 1.0
                sheets.add_column(sheet, 0, k, desk.spare, low % WIDTH, desk.entries, decay)
            if wanted:
                solve(sheet, desk, model, out, status)
