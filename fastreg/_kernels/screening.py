"""The optimality scan over all columns, after a pass that gave their slopes at a few alphas."""

from __future__ import annotations

import math
from typing import Any

from .launch import Threaded
from .policy import inlined

SCAN_BLOCK = 4096
_URGENT = 16.0  # ranks a column that would move now above all that are only expected to


@inlined
def _entry_alpha(slope: float, upward: float, downward: float, noise: float) -> float:
    return max((slope - noise) * upward, (-slope - noise) * downward, 0.0)


@Threaded
def scan(
    first: int, stop: int, slot: int, slopes: Any, per_slope: Any, squares: Any, rounding: float, outside: Any,
    alphas: Any, ahead: float, noises: Any, scores: Any, worst: Any,
) -> None:  # fmt: skip
    """Scores each column by its largest entry alpha over alpha, now or on the way to alpha `ahead`.

    The rows of `per_slope` hold the alpha at which a column leaves 0, per unit of positive and of
    negative slope (0 if it cannot); one block of them serves all blocks. A slope is uncertain by
    `rounding` times the norm of its column. worst[task, k] gets the largest ratio at alphas[k] among
    the columns flagged `outside`, if that is above 1.
    """
    last, noise = alphas.size - 1, noises[slot]
    falls = alphas[last] < alphas[last - 1]
    reach = (ahead - alphas[last]) / (alphas[last] - alphas[last - 1]) if falls else 0.0
    for task in range(first, stop):
        part = slice(task * SCAN_BLOCK, (task + 1) * SCAN_BLOCK)
        start = task * SCAN_BLOCK if per_slope.shape[1] > SCAN_BLOCK else 0
        up, down = per_slope[0, start:], per_slope[1, start:]
        square, out, score = squares[part], outside[part], scores[part]
        now, before = slopes[last][part], slopes[last - 1 if last else 0][part]
        for j in range(score.size):
            noise[j] = rounding * math.sqrt(square[j]) if square[j] > 0 else 1e300
            score[j] = _entry_alpha(now[j] + reach * (now[j] - before[j]), up[j], down[j], noise[j]) / ahead
        for k in range(alphas.size):
            slope, inverse, violators = slopes[k][part], 1 / alphas[k], 0
            for j in range(score.size):
                ratio = _entry_alpha(slope[j], up[j], down[j], noise[j]) * inverse
                score[j] = max(score[j], ratio + _URGENT if ratio > 1 else ratio if k == last else 0.0)
                violators += (ratio > 1) & out[j]
            for j in range(score.size if violators else 0):
                ratio = _entry_alpha(slope[j], up[j], down[j], noise[j]) * inverse
                worst[task, k] = max(worst[task, k], ratio if out[j] else 0.0)
