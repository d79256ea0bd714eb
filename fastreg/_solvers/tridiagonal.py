"""Leave-one-out Ridge from a tridiagonal form, for where an eigendecomposition would take most of the time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._data.arrays import Array
from .._kernels.tridiagonal import STRIP, inverse_forms
from .design import Design
from .dual import RowSpace
from .moments import EPS, Moments

_ERROR = 1e-9  # the most that rounding may add to a left-out residual, relatively


class Tridiagonal(NamedTuple):
    """Q T Q' is the Gram matrix of the scaled columns or, with `space`, of the rows."""

    diagonal: Array
    beside: Array
    basis: Array  # Q, with the columns' scale applied
    rotated: Array  # Q' times the right-hand sides
    space: RowSpace | None

    def condition(self, alpha: Any) -> Any:
        """Bounded from above, within a small factor."""
        smallest = lapack.dstebz(self.diagonal, self.beside, 2, 0, 0, 1, 1, 0, "E")[1][0] + alpha
        largest = self.diagonal.max() + 2 * np.abs(self.beside).max() + alpha
        return largest / np.maximum(smallest, 1e-20 * largest)

    def factors(self, alpha: float) -> tuple[Array, Array]:
        return lapack.dpttrf(self.diagonal + alpha, self.beside)[:2]

    def coefficients(self, alphas: Array) -> Array:
        """Shape (p, 1, targets), for `alphas` of shape (1, targets)."""
        solved = np.empty_like(self.rotated)
        for alpha in np.unique(alphas):
            chosen = alphas[0] == alpha
            solved[:, chosen] = lapack.dpttrs(*self.factors(alpha), self.rotated[:, chosen])[0]
        solved = self.basis @ solved
        return (solved if self.space is None else self.space.coefficients(solved))[:, None]


def reduce(matrix: Array, right: Array, units: Array | None, space: RowSpace | None) -> Tridiagonal:
    """`matrix` is spoilt."""
    size = len(matrix)
    reflectors, diagonal, beside, taus, _ = lapack.dsytrd(matrix.T, 1, 32 * size, True)
    # Q leaves the first coordinate alone, which is a QR factor whose first reflector is the identity.
    shifted = np.zeros((size, size), order="F")
    shifted[:, 1:] = reflectors[:, :-1]
    basis = lapack.dorgqr(shifted, np.append(0.0, taus), 32 * size, True)[0]
    if units is not None:
        basis *= units[:, None]
    return Tridiagonal(diagonal, beside, basis, basis.T @ right, space)


def tridiagonal_form(Y: Array, moments: Moments, scale: Array | None, space: RowSpace | None) -> Tridiagonal:
    if space is not None:
        lifted = np.einsum("i,j->ij", space.lift, space.lift)
        lifted += space.kernel
        return reduce(lifted, space.centred(Y - moments.y_mean), None, space)
    if scale is None and moments.x_squares.all():
        return reduce(moments.gram.copy(), moments.xy, None, None)
    units = (moments.x_squares > 0) / (1.0 if scale is None else scale)
    return reduce(moments.gram * np.outer(units, units), moments.xy, units, None)


def left_out(
    design: Design, Y: Array, moments: Moments, form: Tridiagonal, alphas: Array, keep: bool
) -> Array | None:
    """As `leave_one_out`; None if rounding would show."""
    rounding = EPS * form.condition(alphas)
    if not rounding.max() < (_ERROR if keep else 1e-3):
        return None
    factors, weights, space = [form.factors(alpha) for alpha in alphas], design.all_weights, form.space
    solved = np.concatenate([lapack.dpttrs(*pair, form.rotated)[0].T for pair in factors])
    below, inverse = np.zeros((len(alphas), len(form.diagonal))), 1 / np.array([pair[0] for pair in factors])
    below[:, 1:] = [pair[1] for pair in factors]

    def products(vectors: Array) -> tuple[Array, Array]:
        forms = np.zeros((len(alphas), vectors.shape[1]))
        inverse_forms(np.ascontiguousarray(vectors), below, inverse, np.zeros(STRIP), forms)
        return (solved @ vectors).reshape(len(alphas), Y.shape[1], -1), forms

    def on_columns(rows: slice) -> tuple[Array, Array]:
        fitted, forms = products(design.centred_rows_times(rows, form.basis, moments.mean_error[: design.p]))
        free = 1 - weights[rows] * (forms + design.intercept / moments.weight)
        residuals = (moments.centred_targets(Y[rows]).T - fitted) / free[:, None]
        return residuals if keep else (residuals * residuals) @ weights[rows], free.min(axis=1)

    if space is None:
        parts, margins = zip(*design.map_rows(on_columns, design.p + len(solved)), strict=True)
        result = np.concatenate(parts, axis=2) if keep else sum(parts) / design.n
        # The residuals and 1 - leverage are differences.
        sizes = np.sqrt((result * result) @ weights / design.n if keep else result)
        cancelled = (np.sqrt(moments.y_squares / design.n) / sizes).max(axis=1) / 1e3
        rounding *= np.maximum(1 / np.maximum(np.min(margins, axis=0), 0), cancelled)
    else:
        duals, forms = products(form.basis.T)
        lifted = np.outer(1 / (alphas + space.lift @ space.lift), space.ones[:, 0] ** 2)
        rounding *= (forms / np.maximum(forms - lifted, 0)).max(axis=1)
        result = duals / (forms - lifted)[:, None]
        result = result / space.roots[:, 0] if keep else (result * result).sum(axis=2) / design.n
    if keep:
        return result.transpose(2, 0, 1) if rounding.max() < _ERROR else None
    return result if _decisive(result, rounding) else None


def _decisive(errors: Array, rounding: Array) -> bool:
    """Whether every alpha whose errors are rough loses by far more than that, on each target and on their mean."""
    errors, rough = np.column_stack([errors, errors.mean(axis=1)]), ~(rounding < _ERROR)
    return bool((errors[rough] * (1 - 100 * rounding[rough, None]) > errors.min(axis=0)).all())
