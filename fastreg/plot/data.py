"""Pictures of the data and of the residuals."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from .._data.arrays import Array, read
from .._data.problem import read_problem
from ..stats.fitting import ols
from ..stats.metrics import read_pair
from ..stats.result import OLSResult
from ._canvas import axes, name_of, plain, points, pyplot

_MOST_PANELS, _MOST_LABELS = 64, 500


def features(X: Any, y: Any, ax: Any = None) -> Any:
    """The target against each column of X. `ax`, and the result, hold one axes per column."""
    problem = read_problem(X, y)
    names = problem.columns or [f"x{j}" for j in range(problem.X.shape[1])]
    if len(names) > _MOST_PANELS:
        raise ValueError(f"features draws at most {_MOST_PANELS} columns, but X has {len(names)}; pick some.")
    if ax is None:
        across = len(names) if len(names) < 4 else int(np.ceil(np.sqrt(len(names))))
        down = -(-len(names) // across)
        figure = pyplot().figure(figsize=(3.2 * across, 2.6 * down), layout="constrained")
        ax = [figure.add_subplot(down, across, k + 1) for k in range(len(names))]
    panels = np.ravel(ax)[: len(names)]
    if len(panels) < len(names):
        raise ValueError(f"ax must hold one axes for each of the {len(names)} columns.")
    for j, (panel, name) in enumerate(zip(panels, names, strict=True)):
        points(
            axes(panel, name, name_of(y, "y")),
            problem.X @ np.eye(len(names))[j] if hasattr(problem.X, "nnz") else problem.X[:, j],
            problem.Y[:, 0],
        )
    return panels


def fitted_line(
    x: Any, y: Any, labels: Any = None, interval: str = "confidence", alpha: float = 0.05, ax: Any = None
) -> Any:
    """One predictor and the target, with the least-squares line, its 1 - alpha band, and a label per point."""
    fit, across, up = ols(x, y), read(x, "x").values, read(y, "y").values.ravel()
    if across.size != len(up):
        raise ValueError(f"fitted_line takes one predictor, but x has shape {across.shape}.")
    if labels is not None and not len(up) == len(labels) <= _MOST_LABELS:
        raise ValueError(f"labels must have one entry per point, for at most {_MOST_LABELS} points.")
    ax, across = axes(ax, name_of(x, "x"), name_of(y, "y")), across.ravel()
    points(ax, across, up)
    grid = np.linspace(np.nanmin(across), np.nanmax(across), 100)
    line, lower, upper = fit.predict(grid, interval, alpha)
    ax.plot(grid, line, color="C1", label="least squares")
    ax.fill_between(
        grid,
        lower,
        upper,
        color="C1",
        alpha=0.25,
        linewidth=0,
        label=f"{100 * (1 - alpha):g}% {interval} band",
    )
    for label, place in zip(() if labels is None else labels, zip(across, up, strict=True), strict=False):
        ax.annotate(plain(label), place, xytext=(3, 3), textcoords="offset points", fontsize="x-small")
    ax.legend(loc="upper left" if line[-1] > line[0] else "upper right")
    return ax


def _errors(fit: Any) -> tuple[Array, Array]:
    """The fitted values and the residuals."""
    if isinstance(fit, OLSResult):
        return np.asarray(fit.fittedvalues), np.asarray(fit.resid)
    if not isinstance(fit, tuple) or len(fit) != 2:
        raise TypeError("fit must be a result of ols, or a pair (y, y_hat).")
    y, y_hat = read_pair(*fit)
    return y_hat, y - y_hat


def residuals(fit: Any, against: Any = None, ax: Any = None) -> Any:
    """Residuals against the fitted values, or against a column of values or a term's name.

    `fit` is a result of `ols` or, for any model, a pair (y, y_hat).
    """
    across, errors = _errors(fit)
    name = (
        "fitted value"
        if against is None
        else against
        if isinstance(against, str)
        else name_of(against, "feature")
    )
    if against is not None:
        across = (
            fit.column(against) if isinstance(fit, OLSResult) else read(against, "against").values.ravel()
        )
    if len(across) != len(errors):
        raise ValueError(f"against has {len(across)} values, but there are {len(errors)} residuals.")
    points(ax := axes(ax, name, "residual"), across, errors)
    ax.axhline(0, color="C1", linewidth=1)
    return ax


def residual_histogram(fit: Any, ax: Any = None) -> Any:
    """The density of the residuals, beside the normal one of the same mean and spread."""
    errors, ax = _errors(fit)[1], axes(ax, "residual", "density")
    density, edges = np.histogram(errors, int(np.clip(2 * len(errors) ** (1 / 3), 8, 100)), density=True)
    ax.stairs(density, edges, fill=True, alpha=0.7)
    if spread := errors.std():
        grid = np.linspace(edges[0], edges[-1], 200)
        ax.plot(
            grid,
            np.exp(-(((grid - errors.mean()) / spread) ** 2) / 2) / (spread * np.sqrt(2 * np.pi)),
            color="C1",
            label="normal",
        )
        ax.legend(loc="upper right")
    return ax


def qq(fit: Any, ax: Any = None) -> Any:
    """The quantiles of the standardised residuals against the normal ones."""
    errors, ax = np.sort(_errors(fit)[1]), axes(ax, "normal quantile", "standardised residual")
    n = len(errors)
    # Even steps in the normal quantile keep every point in the tails and thin out the middle.
    ranks = (
        np.arange(n)
        if n <= 2000
        else np.unique((special.ndtr(np.linspace(-7, 7, 3000)) * n).astype(int).clip(0, n - 1))
    )
    points(ax, special.ndtri((ranks + 0.5) / n), (errors[ranks] - errors.mean()) / (errors.std() or 1))
    ax.axline((0, 0), slope=1, color="C1", linewidth=1)
    return ax
