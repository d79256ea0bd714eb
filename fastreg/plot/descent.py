"""Pictures of gradient descent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.arrays import Array
from .._data.problem import read_problem
from .._solvers.choose import design_for
from ..loops import matrix_regression
from ._canvas import axes, outline

_LOSS = "RSS / 2n"


def _landscape(X: Any, y: Any, path: Any) -> tuple[list[Any], Callable[[Array], Array], Array, Array, Array]:
    """The names of the two coefficients, the loss, a grid of them, the best pair, and the thinned path."""
    problem = read_problem(X, y)
    if problem.X.shape[1] != 2 or problem.Y.shape[1] != 1:
        raise ValueError(
            "The loss can be drawn for two columns of X, such as ones and a predictor, and one target."
        )
    moments, best = (
        design_for(problem, False).summarise(problem.Y)[0],
        matrix_regression(problem.X, problem.Y[:, 0]),
    )
    least = max(0.0, moments.y_squares[0] - best @ moments.xy[:, 0])

    def loss(theta: Array) -> Array:
        return (least + np.einsum("...i,ij,...j", theta - best, moments.gram, theta - best)) / (
            2 * moments.weight
        )

    steps = (
        np.empty((0, 2)) if path is None else np.asarray(getattr(path, "thetas", path), float).reshape(-1, 2)
    )
    if len(steps) > 300:  # the early steps are the long ones
        steps = steps[np.unique(np.geomspace(1, len(steps), 300).round().astype(int) - 1)]
    reach = 1.2 * np.abs((steps if len(steps) else np.zeros((1, 2))) - best).max(axis=0)
    reach = np.where(reach > 0, reach, 1)
    grid = np.stack(np.meshgrid(*np.linspace(best - reach, best + reach, 120).T), axis=-1)
    return [f"coefficient of {name}" for name in problem.columns or ("x0", "x1")], loss, grid, best, steps


def loss_contours(X: Any, y: Any, path: Any = None, ax: Any = None) -> Any:
    """Contours of the loss over the two coefficients of X. `path` is a descent's `History`, or its iterates."""
    names, loss, grid, best, steps = _landscape(X, y, path)
    ax, heights, least = axes(ax, *names), loss(grid), loss(best)
    levels = least + (heights.max() - least or 1) * np.geomspace(1e-3, 1, 12)
    ax.clabel(
        ax.contour(grid[..., 0], grid[..., 1], heights, levels, cmap="viridis", linewidths=0.8),
        levels[4::2],
        fmt="%.3g",
        fontsize=7,
    )
    if len(steps):
        ax.plot(*steps.T, ".-", color="C1", markersize=4, linewidth=1, label="descent")
    ax.plot(*best, "*", color="C3", markersize=12, label="least squares")
    ax.legend(loc="upper right")
    return ax


def loss_surface(X: Any, y: Any, path: Any = None, ax: Any = None) -> Any:
    """`loss_contours` as a surface; `ax` must be 3-D."""
    names, loss, grid, best, steps = _landscape(X, y, path)
    ax = axes(ax, *names, projection="3d")
    ax.plot_surface(
        grid[..., 0], grid[..., 1], loss(grid), cmap="viridis", alpha=0.5, linewidth=0, rcount=40, ccount=40
    )
    ax.plot(*steps.T, loss(steps), ".-", color="C1", markersize=4, linewidth=1, zorder=10)
    ax.plot(*best[:, None], [loss(best)], "*", color="C3", markersize=12, zorder=11)
    ax.set_zlabel(_LOSS, labelpad=8)
    ax.locator_params(nbins=4)
    ax.set_box_aspect(None, zoom=0.88)
    return ax


def loss_curve(descent: Any, ax: Any = None) -> Any:
    """The loss by iteration, of a fitted GDRegressor or SGDRegressor, a `History`, or plain values."""
    losses = np.asarray(getattr(descent, "loss_curve_", getattr(descent, "losses", descent)), float)
    ax, shown = axes(ax, "epoch" if hasattr(descent, "t_") else "iteration", "loss"), outline(losses)
    ax.plot(shown + hasattr(descent, "loss_curve_"), losses[shown], marker="." if len(losses) < 60 else None)
    ax.locator_params(axis="x", integer=True)
    if 0 < 30 * losses.min() < losses.max():
        ax.set_yscale("log")
    return ax
