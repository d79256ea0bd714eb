"""Axes, labels, and marks that stay quick and legible at any number of rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.arrays import Array
from .._data.parameters import optional_module

_MOST_POINTS, _CELLS, _MOST_STEPS, _MOST_NAMES = 10_000, 150, 1000, 10


def pyplot() -> Any:
    return optional_module("matplotlib.pyplot", "plot")


def plain(text: Any) -> str:
    """matplotlib would typeset $...$ in a user's label."""
    return str(text).replace("$", r"\$")


def axes(ax: Any, x: Any, y: Any, **options: Any) -> Any:
    ax = pyplot().figure(layout="constrained").add_subplot(**options) if ax is None else ax
    ax.set(xlabel=plain(x), ylabel=plain(y))
    return ax


def name_of(data: Any, default: str) -> str:
    names = getattr(data, "columns", [getattr(data, "name", None)])
    return default if len(names) != 1 or names[0] in (None, "") else str(names[0])


def points(ax: Any, x: Array, y: Array) -> None:
    """A scatter plot or, for many rows, their density on a log scale, where a lone outlier still shows."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite].astype(float), y[finite].astype(float)
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=20 if len(x) < 500 else 6, alpha=0.8 if len(x) < 500 else 0.4, linewidths=0)
        return
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    edges = [np.histogram_bin_edges([v.min(), v.max()], _CELLS) for v in (x, y)]
    i, j = (
        np.minimum((v - e[0]) / (e[1] - e[0]), _CELLS - 1).astype(int)
        for v, e in zip((x, y), edges, strict=True)
    )
    counts = np.bincount(j * _CELLS + i, minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    shades = LinearSegmentedColormap.from_list("rows", ["#9ecae1", "#08306b"])
    ax.pcolormesh(*edges, np.ma.masked_equal(counts, 0), cmap=shades, norm=LogNorm(), rasterized=True)
    ax.use_sticky_edges = False


def outline(values: Array) -> Array:
    """Positions that draw the same line as all of them: the lowest and the highest of each short run."""
    run = len(values) // _MOST_STEPS
    if run < 3:
        return np.arange(len(values))
    runs = np.pad(values, (0, -len(values) % run), "edge").reshape(-1, run)
    ends = [np.nan_to_num(sign * runs, nan=np.inf).argmin(axis=1) for sign in (1, -1)]
    picks = (np.array(ends) + np.arange(len(runs)) * run).ravel()
    return np.unique(np.minimum([0, *picks, len(values) - 1], len(values) - 1))


def legend(ax: Any, lines: list[Any], names: list[Any]) -> None:
    if lines:
        box = ax.legend(
            lines[:_MOST_NAMES],
            ["line"] * len(lines[:_MOST_NAMES]),
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        for text, name in zip(box.get_texts(), names, strict=False):
            text.set_text(plain(name))  # a label that starts with "_" would be left out
