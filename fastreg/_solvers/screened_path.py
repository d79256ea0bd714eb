"""The elastic net on many columns: solve on the likely few, then check the rest in one pass over X."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._kernels.lasso import CONVERGED, GAP, SWEEPS
from .._kernels.lasso_table import COEF, IN_FACTOR
from .._kernels.sketch import Sketch
from . import choose
from .design import Design
from .screen import Screen
from .subproblem import Path, Stopping
from .working_set import SingleWorkingSet, WorkingSet

_ROUGH = Stopping(tol=1e-3, max_sweeps=6)
_IDLE_SCORE = 0.7
_FEWEST_ADDED = 64


class Pace(NamedTuple):
    """How boldly the set grows. A spare column costs a row of the Gram matrix, or just a sparse dot."""

    jump: float  # the ratio between rough stops
    admit: float  # the score at which a column joins
    growth: float  # the most that join at once, as a share of the support
    spare: float  # idle columns tolerated, likewise
    batch: int  # alphas per pass over X
    fewest: int = _FEWEST_ADDED  # that may join at once; more where passes are dear
    retry: float = 0.97  # the score at which a column joins another try at the same alpha


def _pace(design: Design, path: bool) -> Pace:
    if design.sparse:
        return Pace(0.25, 0.75, 5, 2, 8)
    if path:
        return Pace(0.5, 0.93, 1, 0.5, 16 if design.X.size < 2**21 else 8)
    if design.X.size < 2**21 and design.p <= 1.2 * design.n:  # a round's fixed cost outweighs its columns
        return Pace(0.25, 0.9, 4, 0.25, 1, 200, 0.8)
    return Pace(0.6, 0.96, 1, 0.15, 1, 100)


def _next_batch(alphas: Array, level: float, floor: float, pace: Pace, support: int) -> tuple[Array, bool]:
    """The alphas to solve next, and whether they are only a rough stop on a far jump from `level`.

    Such stops keep the working set close to the support.
    """
    jump = min(pace.jump, 0.25) if support < _FEWEST_ADDED // 2 else pace.jump
    if alphas[0] < 0.8 * jump * level and level > floor:
        ratio = max(alphas[0], floor / 2) / level
        return np.array([level * ratio ** (1 / max(2, np.ceil(np.log(ratio) / np.log(jump) - 0.3)))]), True
    if (
        alphas[0] < 0.7 * level
        and support >= _FEWEST_ADDED // 2
        and (len(alphas) == 1 or alphas[1] < 0.7 * alphas[0])
    ):
        return alphas[:1], True  # the first try would only find columns missing
    batch = alphas[: pace.batch]
    return batch[batch >= 0.4 * batch[0]], False


def solve_path(
    design: Design, y: Array, screen: Screen, alphas: Array, stopping: Stopping,
    start: Array | None = None, advance: Callable[[int], Any] | None = None, single: bool = False,
) -> Path:  # fmt: skip
    """`alphas` decrease, and are per unit of RSS / 2. `single` tries float32 products, for one alpha."""
    chosen: Any = (SingleWorkingSet if single else WorkingSet)(design, y, screen, len(alphas) > 1)
    solved, report, slopes = [], np.zeros((len(alphas), 3)), screen.at_zero
    initial = screen.forced if start is None else np.union1d(screen.forced, np.flatnonzero(start))
    if len(initial):
        chosen.update(chosen.columns, initial, stopping)
        if start is not None:
            chosen.inner.start_from(start[chosen.columns] * (screen.squares[chosen.columns] > 0))
        slopes = chosen.slopes(chosen.solve(alphas[:1], stopping).coefs)
    # The alpha that the current coefficients belong to.
    level = max(alphas[0], screen.largest_alpha(slopes[0]) if start is None else 0)
    floor, done, repeats, mended, pace = 1e-5 * level, 0, 0, False, _pace(design, len(alphas) > 1)
    # A short batch costs least at the start.
    batch, rough = _next_batch(alphas[: len(alphas) % pace.batch or None], level, floor, pace, 0)
    scores = screen.scan(slopes, np.array([level]), batch[-1], chosen.columns)[0]
    if choose.sketch_pays(design, screen.squares, screen.total, alphas[0] / level):
        chosen.sketch = Sketch(design.X, design.centre)
    while done < len(alphas):
        _renew(chosen, screen, scores, pace, batch[-1] >= level, _ROUGH if rough else stopping)
        del scores
        path = chosen.inner.solve(batch, _ROUGH) if rough else chosen.solve(batch, stopping)
        slopes, level = chosen.slopes(path.coefs, exact=not rough), batch[-1]
        rest = alphas[done if rough else done + len(batch) :]
        following = _next_batch(rest, level, floor, pace, chosen.support) if len(rest) else (batch, False)
        scores, worst = screen.scan(
            slopes, batch, following[0][-1] if len(batch) > 1 else level, chosen.columns
        )
        if single and not rough and worst[0] <= 1 and chosen.correct(slopes[0], path, batch, stopping) > 1e-5:
            if mended:  # float32 is too coarse for these columns
                return solve_path(design, y, screen, alphas, stopping, chosen.held.anchor, advance)
            mended = True
            continue  # the columns outside were checked too far from here
        del slopes
        if rough:
            missing = np.count_nonzero(scores > 1) - np.count_nonzero(scores[chosen.columns] > 1)
            # A precise solve is wasted while many columns are still to come.
            many = missing > max(_FEWEST_ADDED, chosen.support / 10)
            repeats = repeats + 1 if many and level == alphas[done] and repeats < 2 else 0
            batch, rough = (batch, True) if repeats else following
            continue
        here = slice(done, done + len(batch))
        path.report[:, SWEEPS] += report[here, SWEEPS]
        good = _accept(path, worst, stopping, screen.total)
        solved.append((slice(done, done + good), chosen.columns, path.coefs[:good]))
        report[here] = path.report
        done += good
        if advance is not None:
            advance(good)
        if done == len(alphas):
            break
        if good < len(batch) - 1:
            chosen.inner.start_from(path.coefs[good])
        batch, rough = (
            following if good == len(batch) else _next_batch(alphas[done:], alphas[done], floor, pace, 0)
        )
    del chosen, scores  # as with each `del` above, millions of columns make every vector count
    return Path(_spread(solved, len(alphas), design.p), report)


def _spread(solved: list[tuple[slice, Array, Array]], count: int, p: int) -> Array:
    coefs = np.zeros((count, p))
    for rows, columns, values in solved:
        coefs[rows, columns] = values
    return coefs


def _accept(path: Path, worst: Array, stopping: Stopping, total: float) -> int:
    """How many leading solutions stand. One out of sweeps does, with a gap that covers the columns left out."""
    for k, (excess, report) in enumerate(zip(worst, path.report, strict=True)):
        if excess > 1 and report[SWEEPS] < stopping.max_sweeps:
            return k
        if excess > 1:
            report[CONVERGED] = 0
            report[GAP] += (1 - 1 / excess) * total
    return len(worst)


def _renew(
    chosen: WorkingSet, screen: Screen, scores: Array, pace: Pace, retry: bool, stopping: Stopping
) -> None:
    """Adds the columns most likely to move, and drops idle ones once they are many.

    Nothing is dropped while the same alpha is tried again, so the retries end.
    """
    table, support, columns = chosen.inner.table, chosen.support, chosen.columns
    kept = np.arange(len(columns))
    idle = (table[COEF] == 0) & (table[IN_FACTOR] == 0) & (scores[columns] < _IDLE_SCORE)
    if not retry and np.count_nonzero(idle) > pace.spare * support + 32:
        kept = np.flatnonzero(~idle | np.isin(columns, screen.forced))
    scores[columns] = 0
    added = np.flatnonzero(scores > (pace.retry if retry else pace.admit))
    most = pace.fewest + int(pace.growth * support)
    if len(added) > most:
        added = np.sort(added[np.argpartition(scores[added], -most)[-most:]])
    chosen.update(kept, added, stopping)
