"""The formulas that one fit and many fits share. They broadcast, and give NaN where undefined."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from .._data import parameters


def quietly(function: Callable[..., Any]) -> Callable[..., Any]:
    return np.errstate(all="ignore")(function)


@quietly
def residual_variance(rss: Any, df_resid: Any) -> Any:
    return np.where(df_resid > 0, np.maximum(rss, 0) / df_resid, np.nan)[()]


@quietly
def t_values(params: Any, bse: Any) -> Any:
    return params / bse


def p_values(tvalues: Any, df: Any) -> Any:
    """Two-sided; infinite degrees of freedom give the normal distribution."""
    tail = np.copysign(tvalues, -1.0)
    if tail.size < 2**16:
        tail = special.stdtr(df * 1.0, tail)
        return tail + tail
    from .._kernels.launch import map_on_threads

    df, step = np.broadcast_to(df, tail.shape), 1 + 2**14 * len(tail) // tail.size
    blocks = [slice(start, start + step) for start in range(0, len(tail), step)]
    map_on_threads(lambda rows: special.stdtr(df[rows], tail[rows], out=tail[rows]), blocks, 1e3 * tail.size)
    return tail + tail


def interval(centre: Any, error: Any, df: Any, alpha: float) -> Any:
    """The 1 - alpha confidence limits, on a new last axis."""
    reach = -special.stdtrit(df, parameters.number("alpha", alpha, 0, 1, above=True) / 2) * error
    return np.stack([centre - reach, centre + reach], axis=-1)


@quietly
def r_squared(rss: Any, tss: Any) -> Any:
    return np.where(tss > 0, 1 - np.maximum(rss, 0) / tss, np.nan)[()]
