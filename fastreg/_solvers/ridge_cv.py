"""Ridge at many alphas from one decomposition, and its k-fold scores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .._data.arrays import Array
from . import choose
from .cross_validation import Fold, Split, folds_as_moments, held_out_errors, training_weights
from .design import Design
from .dual import RowSpace
from .factor import centred_root, cholesky, reveal_rank
from .least_squares import Options, solve
from .moments import EPS, Moments
from .summary import Summary

_EIGEN_LIMIT = 1e7  # the condition number up to which eigenvalues of a Gram matrix will do


class Spectrum(NamedTuple):
    """X = U diag(sqrt(values)) V' for the weighted, centred and scaled X, without its null space."""

    values: Array
    rotated: Array  # U'Y
    to_left: Array | None  # (X - centre) @ to_left is U, but for the weights...
    space: RowSpace | None = None
    left: Array | None = None  # ...or U itself, on the rows of this space

    def condition(self, alpha: float) -> float:
        return float((self.values.max() + alpha) / (self.values.min() + alpha)) if self.values.size else 1.0

    def coefficients(self, alphas: Array) -> Array:
        """Shape (p, alphas, targets); `alphas` may also be (1, targets)."""
        values = self.values[:, None, None]
        shrunk = self.rotated[:, None, :] / (values + alphas.reshape(len(alphas), -1))
        if self.space is None:
            return np.tensordot(self.to_left, shrunk * values, 1)  # type: ignore[arg-type]
        dual = np.tensordot(self.left, shrunk, 1)  # type: ignore[arg-type]
        return self.space.coefficients(dual.reshape(len(dual), -1)).reshape(-1, *dual.shape[1:])


def _from_right(values: Array, right: Array, moments: Moments, scale: Array | None) -> Spectrum:
    units = (moments.x_squares > 0) / (1.0 if scale is None else scale)
    to_left = right * units[:, None] / np.sqrt(values)
    return Spectrum(values, to_left.T @ moments.xy, to_left)


def from_gram(moments: Moments, scale: Array | None) -> Spectrum | None:
    """None where the eigenvalues would be inaccurate."""
    live = np.flatnonzero(moments.x_squares > 0)
    gram = moments.gram if scale is None else moments.gram / np.outer(scale, scale)
    values, vectors = linalg.eigh(gram[np.ix_(live, live)], driver="evd", check_finite=False)
    if live.size and values[0] * _EIGEN_LIMIT < values[-1]:
        factor = cholesky(gram)
        if factor is None or factor.condition > _EIGEN_LIMIT:
            return None
        values, vectors = _graded_svd(factor.root / factor.scale.T)  # only the units were to blame
    right = np.zeros((len(gram), len(live)))
    right[live] = vectors
    return _from_right(values, right, moments, scale)


def from_root(root: Array, moments: Moments, scale: Array | None, largest_rank: int) -> Spectrum:
    triangle, columns = reveal_rank(root, moments, largest_rank)
    values, right = np.empty(0), np.zeros((root.shape[1], len(triangle)))
    if len(triangle):
        values, right[columns] = _graded_svd(triangle if scale is None else triangle / scale[columns])
    return _from_right(values, right, moments, scale)


def _graded_svd(root: Array) -> tuple[Array, Array]:
    """Squared singular values and right vectors. Jacobi's method keeps the small ones in any units."""
    norms = np.linalg.norm(root, axis=0)
    if norms.max() < 1e4 * norms.min():
        _, values, right = linalg.svd(root, full_matrices=False, check_finite=False)
        return values**2, right.T
    values, right, _, work, _, _ = lapack.dgejsv(root.T, joba=2, jobu=0, jobv=0, jobr=0, jobp=0)
    return (values * (work[0] / work[1])) ** 2, right


def prepare(
    design: Design, Y: Array, standardize: str | None
) -> tuple[Moments, Array | None, RowSpace | None]:
    tall = design.p <= design.largest_rank
    moments, scale = design.summarise(Y, standardize, tall, penalised=True)
    return moments, scale, None if tall else RowSpace(design, moments, scale)


def _refined(spectrum: Spectrum, design: Design, Y: Array, moments: Moments, steps: int) -> Spectrum:
    """U'Y came from X'Y, whose rounding the small singular values magnify. The residuals show what was lost."""
    to_left, rotated, error = spectrum.to_left, spectrum.rotated, moments.mean_error
    assert to_left is not None
    for _ in range(steps):
        slopes, total = design.gradient(Y, to_left @ rotated, moments.y_mean)
        rotated = rotated + to_left.T @ (slopes - error[: design.p, None] * total)
    return spectrum._replace(rotated=rotated)


def decompose(
    design: Design,
    Y: Array,
    moments: Moments,
    scale: Array | None,
    space: RowSpace | None,
    smallest_alpha: float,
) -> Spectrum:
    with design.quiet_blas(4 * min(design.n, design.p) ** 3):
        if space is None and (spectrum := from_gram(moments, scale)) is not None:
            return _refined(spectrum, design, Y, moments, int(spectrum.condition(0) > 1e5))
        if space is not None:
            values, left = linalg.eigh(space.kernel, driver="evd", check_finite=False)
            kept = values > 8 * EPS * np.sqrt(len(values)) * values[-1]
            kept[: len(kept) - design.largest_rank] = False
            clear = np.count_nonzero(values * _EIGEN_LIMIT > values[-1]) >= design.largest_rank
            if (
                clear
                or smallest_alpha * _EIGEN_LIMIT > values[-1]
                or (design.sparse and design.n * design.p > 2**22)
            ):
                left = left[:, kept]
                return Spectrum(values[kept], left.T @ space.centred(Y - moments.y_mean), None, space, left)
        spectrum = from_root(centred_root(design, Y, moments)[0], moments, scale, design.largest_rank)
        return _refined(spectrum, design, Y, moments, 2)


def fold_models(
    design: Design, Y: Array, split: Split, alphas: Array, standardize: str | None
) -> tuple[Array, Array]:
    """Coefficients (p, alphas, targets) and intercepts (alphas, targets) on a split's training rows."""
    trained = design.reweighted(training_weights(design, split))
    if not choose.square_fits(design, min(design.n, design.p) // 2):
        fits = [solve(trained, Y, alpha, Options(design.intercept, standardize)) for alpha in alphas.tolist()]
        return np.stack([fit.coef for fit in fits], axis=1), np.array([fit.intercept for fit in fits])
    moments, scale, space = prepare(trained, Y, standardize)
    coefs = decompose(trained, Y, moments, scale, space, alphas.min()).coefficients(alphas)
    return coefs, moments.y_mean - np.einsum("j,jak->ak", moments.x_mean, coefs)


def fold_scores(
    design: Design, Y: Array, splits: list[Split], alphas: Array, standardize: str | None
) -> Iterator[Array]:
    """Each fold's held-out R², (alphas, targets). Folds whose test rows have no weight are skipped.

    One row has no R², so with such a fold all are scored by their negative mean squared error.
    """
    rows = np.arange(design.n)
    has_spread = all(len(rows[split.test]) > 1 for split in splits)
    by_moments = design.p <= design.n // 2 and choose.square_fits(design, design.p * int(len(splits) ** 0.5))
    folds = folds_as_moments(design, Y, splits, standardize)[1] if by_moments else None
    for index, split in enumerate(splits):
        weights = None if design.weights is None else design.weights[split.test]
        if weights is not None and not weights.any():
            continue
        with design.quiet_blas(4 * design.p**3):
            fold = None if folds is None else folds[index]
            spectrum = fold and from_gram(
                fold.train if design.intercept else fold.train.about_origin(), fold.scale
            )
            if fold is not None and spectrum is not None:
                errors, spread = _moment_errors(fold, spectrum, alphas, design.intercept)
            else:
                coefs, intercepts = fold_models(design, Y, split, alphas, standardize)
                fitted = (design.X[split.test] @ coefs.reshape(design.p, -1)).reshape(
                    -1, *intercepts.shape
                ) + intercepts
                y = Y[split.test]
                errors = np.average((y[:, None] - fitted) ** 2, axis=0, weights=weights)
                spread = np.average(
                    (y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights
                )
        yield _r_squared(errors, spread) if has_spread else -errors


def _moment_errors(fold: Fold, spectrum: Spectrum, alphas: Array, intercept: bool) -> tuple[Array, Array]:
    """The held-out errors, (alphas, targets), and the variance of the held-out targets."""
    errors = [
        held_out_errors(fold, coefs, intercept, k) for k, coefs in enumerate(spectrum.coefficients(alphas).T)
    ]
    return np.array(errors).T, fold.test.y_squares / fold.test.weight


def _r_squared(errors: Array, spread: Array) -> Array:
    return np.where(spread > 0, 1 - errors / np.where(spread > 0, spread, 1), errors == 0)


def summary_scores(
    train: Summary, test: Summary, alphas: Array, intercept: bool, standardize: str | None
) -> Array:
    """One fold of `fold_scores`, from summaries of its two sides."""
    root, _, moments, scale = train.for_model(intercept, standardize)
    spectrum = from_gram(moments, scale) or from_root(root, moments, scale, train.rows - intercept)
    return _r_squared(
        *_moment_errors(Fold(train.with_gram(), test.with_gram(), scale), spectrum, alphas, intercept)
    )
