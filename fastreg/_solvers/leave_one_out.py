"""Exact leave-one-out errors of Ridge at many alphas."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._data.arrays import Array
from . import choose
from .design import Design
from .dual import RowSpace
from .moments import EPS, Moments
from .resources import require_memory
from .ridge_cv import Spectrum, decompose, prepare

if TYPE_CHECKING:
    from .tridiagonal import Tridiagonal

_DOUBTFUL = 1e-7  # the relative error from which a row gets a fit of its own


def leave_one_out(
    design: Design, Y: Array, standardize: str | None, alphas: Array, keep: bool
) -> tuple[Moments, Spectrum | Tridiagonal, Array]:
    """The last is the mean of the weighted squared left-out residuals, (alphas, targets); if `keep`, the
    residuals themselves, (n, alphas, targets).
    """
    require_memory(keep * 2 * Y.size * len(alphas), "Keeping every left-out residual")
    moments, scale, space = prepare(design, Y, standardize)
    if choose.tridiagonal_pays(design, len(alphas)):
        from .tridiagonal import left_out, tridiagonal_form

        with design.quiet_blas(4 * min(design.n, design.p) ** 3), np.errstate(all="ignore"):
            form = tridiagonal_form(Y, moments, scale, space)
            if (errors := left_out(design, Y, moments, form, alphas, keep)) is not None:
                return moments, form, errors
    spectrum = decompose(design, Y, moments, scale, space, alphas.min())
    return moments, spectrum, _left_out(design, Y, moments, scale, spectrum, alphas, keep)


def _left_out(
    design: Design,
    Y: Array,
    moments: Moments,
    scale: Array | None,
    spectrum: Spectrum,
    alphas: Array,
    keep: bool,
) -> Array:
    """Residual and 1 - leverage are each that of least squares plus what the penalty adds, so neither
    is a difference of near-equal numbers at a tiny alpha.
    """
    released, rank = alphas[:, None] / (spectrum.values + alphas[:, None]), len(spectrum.values)
    released_y = (released[:, None] * spectrum.rotated.T).reshape(len(alphas) * Y.shape[1], rank)
    rounding, weights = min(1e-9, 100 * EPS * np.sqrt(rank + 1) * spectrum.condition(0)), design.all_weights
    saturated, risks, mended = rank == design.largest_rank, np.zeros(design.n), dict[int, Array]()

    @np.errstate(invalid="ignore", divide="ignore")
    def block(rows: slice) -> Array:
        if spectrum.space is None or spectrum.left is None:
            assert spectrum.to_left is not None
            left = design.centred_rows_times(rows, spectrum.to_left, moments.mean_error[: design.p])
        else:
            left = np.zeros((rank, design.n))
            left[:, spectrum.space.rows] = (spectrum.left / spectrum.space.roots).T
        w, residual = weights[rows], moments.centred_targets(Y[rows]).T - spectrum.rotated.T @ left
        residuals = (released_y @ left).reshape(len(alphas), Y.shape[1], -1)
        left *= left
        if design.weights is not None:
            left *= w
        free = 1.0 * (w == 0) if saturated else 1 - design.intercept / moments.weight * w - left.sum(axis=0)
        loose = free > rounding  # else least squares fits the row exactly, or nearly
        residuals += residual * loose
        shares = released @ left
        shares += free * loose
        residuals /= shares[:, None]
        if not saturated and (least := shares[alphas.argmin()]).min() * _DOUBTFUL < rounding:
            risks[rows] = np.where(loose, rounding / 100, np.abs(free) + EPS) / least
        for row, exact in mended.items():
            if rows.start <= row < rows.stop:
                residuals[:, :, row - rows.start] = exact
        return residuals if keep else np.square(residuals, out=residuals) @ w

    def all_rows() -> Array:
        with design.quiet_blas():
            width = design.p + len(released_y)
            parts = [block(slice(0, design.n))] if spectrum.space else design.map_rows(block, width)
        return (
            np.concatenate(parts, axis=2).transpose(2, 0, 1) if keep else sum(parts[1:], parts[0]) / design.n
        )

    result = all_rows()
    # Rounding swamps 1 - leverage where a row outweighs all the others. Few can, and each costs a whole fit.
    doubtful, affordable = (
        np.flatnonzero(risks > _DOUBTFUL),
        4 + int(1e9 / (design.n * design.p * rank + 1e7)),
    )
    for row in doubtful[np.argsort(-risks[doubtful])[:affordable]].tolist():
        mended[row] = _without_row(design, Y, scale, alphas, row)
    return all_rows() if mended else result


def _without_row(design: Design, Y: Array, scale: Array | None, alphas: Array, row: int) -> Array:
    others = design.reweighted(design.all_weights * (np.arange(design.n) != row))
    tall, rows = others.p <= others.largest_rank, slice(row, row + 1)
    moments = others.summarise(Y, full=tall, penalised=True)[0]
    space = None if tall else RowSpace(others, moments, scale)
    coefs = decompose(others, Y, moments, scale, space, alphas.min()).coefficients(alphas)
    fitted = others.centred_rows_times(rows, coefs.reshape(design.p, -1), moments.mean_error[: design.p])
    return moments.centred_targets(Y[rows]) - fitted.reshape(len(alphas), -1)
