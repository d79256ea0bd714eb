"""The optimality scan over all columns, after a pass that gave their slopes at a few alphas."""

from __future__ import annotations

from typing import Any

from .launch import Threaded
from .policy import inlined

# Rows of `screen`: the alpha at which a column would leave 0, per unit of positive and of negative
# slope (0 if it cannot), and the rounding in that alpha.
UPWARD, DOWNWARD, NOISE = range(3)
SCAN_BLOCK = 4096


@inlined
def _entry_alpha(slope: float, upward: float, downward: float, noise: float) -> float:
    return max(slope * upward, -slope * downward) - noise


@Threaded
def scan(
    first: int, stop: int, slot: int, slopes: Any, screen: Any, outside: Any, alphas: Any, ahead: float, scores: Any,
    worst: Any,
) -> None:  # fmt: skip
    """Scores each column by its largest entry alpha over alpha, now or on the way to alpha `ahead`.

    worst[task, k] gets the largest such ratio at alphas[k] among the columns flagged `outside`.
    """
    last = alphas.size - 1
    reach = (
        (ahead - alphas[last]) / (alphas[last] - alphas[last - 1]) if alphas[last] < alphas[last - 1] else 0.0
    )
    for task in range(first, stop):
        part = slice(task * SCAN_BLOCK, (task + 1) * SCAN_BLOCK)
        up, down, noise, out, score = (
            screen[UPWARD, part],
            screen[DOWNWARD, part],
            screen[NOISE, part],
            outside[part],
            scores[part],
        )
        now, before = slopes[last][part], slopes[last - 1 if last else 0][part]
        for j in range(score.size):
            score[j] = _entry_alpha(now[j] + reach * (now[j] - before[j]), up[j], down[j], noise[j]) / ahead
        for k in range(alphas.size):
            slope, inverse, violators = slopes[k][part], 1 / alphas[k], 0
            for j in range(score.size):
                ratio = _entry_alpha(slope[j], up[j], down[j], noise[j]) * inverse
                score[j] = max(score[j], ratio if ratio > 1 or k == last else 0.0)
                violators += ratio * out[j] > 1
            for j in range(score.size if violators else 0):
                worst[task, k] = max(
                    worst[task, k], _entry_alpha(slope[j], up[j], down[j], noise[j]) * inverse * out[j]
                )
