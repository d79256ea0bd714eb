"""Pictures of coefficients as alpha, or time, goes by."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.arrays import Array
from ._canvas import axes, legend, outline

_MOST_LINES = 200


def _grid_and_errors(model: Any) -> tuple[Array, Array]:
    """The alphas and the errors (alphas, folds) at the chosen l1_ratio."""
    if not hasattr(model, "coef_path_"):
        raise TypeError(f"This needs a fitted LassoCV or ElasticNetCV, not {type(model).__name__}.")
    ratios = np.ravel(model.l1_ratio)
    mix = int(np.argmax(ratios == getattr(model, "l1_ratio_", 1.0)))
    alphas = model.alphas_[mix] if model.alphas_.ndim == 2 else model.alphas_
    return alphas, model.mse_path_.reshape(len(ratios), len(alphas), -1)[mix]


def coefficient_path(path: Any, names: Any = None, ax: Any = None) -> Any:
    """Coefficients against alpha, for a fitted LassoCV or ElasticNetCV, or the result of a path function.

    The first 200 columns to enter are drawn, and the first 10 named.
    """
    alphas, coefs = path[:2] if isinstance(path, tuple) else (_grid_and_errors(path)[0], path.coef_path_)
    coefs = np.reshape(coefs, (-1, len(alphas)))
    names = getattr(path, "feature_names_in_", None) if names is None else list(names)
    used = np.flatnonzero(coefs.any(axis=1))
    used = used[np.argsort((coefs[used] != 0).argmax(axis=1), kind="stable")][:_MOST_LINES]
    ax = axes(ax, "alpha", "coefficient")
    lines = [
        ax.plot(alphas, coefs[j], **({} if k < 10 else {"color": "0.75", "linewidth": 0.6, "zorder": 1}))[0]
        for k, j in enumerate(used)
    ]
    ax.set_xscale("log")
    if hasattr(path, "alpha_"):
        ax.axvline(path.alpha_, color="k", linestyle="--", linewidth=1)
    legend(ax, lines, [f"x{j}" if names is None else names[j] for j in used])
    return ax


def cv_curve(model: Any, ax: Any = None) -> Any:
    """The held-out error of a fitted LassoCV or ElasticNetCV, with one standard error and both rules' alphas."""
    from .._solvers.lasso_cv import select

    (alphas, errors), ax = _grid_and_errors(model), axes(ax, "alpha", "held-out mean squared error")
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    mean, folds = errors.mean(axis=1), errors.shape[1]
    error = errors.std(axis=1, ddof=folds > 1) / np.sqrt(folds)
    ax.semilogx(alphas, mean, label="mean of folds")
    ax.fill_between(alphas, mean - error, mean + error, alpha=0.25, linewidth=0, label="one standard error")
    for name, colour in (("min", "C1"), ("1se", "C2")):
        alpha = alphas[select(errors[None], name == "1se")[1]]
        ax.axvline(alpha, color=colour, linestyle="--", label=f"{name}: alpha = {alpha:.3g}")
    ax.legend(loc="upper left")
    return ax


def rolling_coefficients(fits: Any, band: bool = True, ax: Any = None) -> Any:
    """The slopes from `fit_rolling` over its rows, with 95% bands where there are standard errors."""
    p, rows = fits.coef.shape[1], fits.labels
    ax, lines = axes(ax, "time" if rows.dtype.kind in "MO" else "row", "coefficient"), []
    limits = fits.conf_int()[:, -p:] if band and hasattr(fits, "scale") and len(fits) <= 20_000 else None
    for j in range(min(p, _MOST_LINES)):
        shown = outline(fits.coef[:, j])
        lines += ax.plot(rows[shown], fits.coef[shown, j], linewidth=1)
        if limits is not None:
            ax.fill_between(
                rows[shown], *limits[shown, j].T, color=lines[-1].get_color(), alpha=0.2, linewidth=0
            )
    ax.tick_params(axis="x", labelrotation=30 * (rows.dtype.kind in "MO"))
    legend(ax, lines, fits.names[-p:])
    return ax
