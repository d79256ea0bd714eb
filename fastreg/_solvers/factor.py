"""Triangular factors of X'WX + penalty that know its rank and give the minimum-norm answer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from .._data.arrays import Array
from .design import Design
from .moments import EPS, Moments
from .resources import require_memory

CHOLESKY_LIMIT = 1e10  # past this condition number a Gram matrix has lost too much


class Penalty(NamedTuple):
    """alpha * |scale * coef|^2. At alpha 0 that norm still picks among equally good answers."""

    alpha: float
    scale: Array | None

    @property
    def diagonal(self) -> Array | float:
        return self.alpha if self.scale is None else self.alpha * self.scale**2

    def gradient(self, coef: Array) -> Array:
        return (coef.T * self.diagonal).T


class Factor(NamedTuple):
    """root'root is the matrix on the basic columns, each multiplied by `scale`.

    The other columns are constant, or combinations of the basic ones; `spread` shares the
    coefficients of the basic columns among all.
    """

    root: Array
    scale: Array  # a column vector
    condition: float
    basic: Array | None = None
    spread: Array | None = None

    def _solve_basic(self, rhs: Array) -> Array:
        scaled = rhs * self.scale
        if len(rhs) < 100 or rhs.shape[1] != 1:
            return lapack.dpotrs(self.root, scaled)[0] * self.scale
        # LAPACK would repack the triangle for a single vector too.
        return blas.dtrsv(self.root, blas.dtrsv(self.root, scaled[:, 0], trans=1))[:, None] * self.scale

    def solve(self, moment: Array, pull: Array | None = None) -> Array:
        """The coefficients for the right-hand side `moment - pull`, where `pull` comes from the penalty."""
        if self.basic is None:
            rhs = moment if pull is None else moment - pull
            return self._solve_basic(rhs)
        rhs = moment[self.basic]
        if pull is not None:
            rhs = rhs - (pull[self.basic] if self.spread is None else self.spread.T @ pull)
        solved = self._solve_basic(rhs) if len(rhs) else rhs
        if self.spread is not None:
            return self.spread @ solved
        coef = np.zeros_like(moment)
        coef[self.basic] = solved
        return coef


def inverse_root(factor: Factor, p: int) -> Array:
    """A p x rank matrix T with T T' the (pseudo-)inverse of the factored matrix."""
    inverse = (lapack.dtrtri(factor.root)[0] if len(factor.root) else factor.root) * factor.scale
    if factor.basic is None:
        return inverse
    return (np.eye(p)[:, factor.basic] if factor.spread is None else factor.spread) @ inverse


def _equilibrated(matrix: Array, diagonal: Array) -> tuple[Array, Array]:
    """A copy in LAPACK's order with a unit diagonal, and the scale that gives it."""
    scale = diagonal**-0.5
    column = scale[:, None]
    unit = column * scale if len(scale) < 50 else np.einsum("i,j->ij", scale, scale)
    unit *= matrix
    return unit.T, column


def _condition(root: Array) -> float:
    """An estimate of the norm of the inverse, which is what multiplies rounding errors."""
    inverse = lapack.dpocon(root, 1.0)[0]
    return 1 / inverse if inverse > 0 else np.inf


def cholesky(matrix: Array, added: Array | float = 0.0, lift: Array | None = None) -> Factor | None:
    """The factor of matrix + diag(added) + lift lift', or None if that is too close to singular."""
    diagonal = matrix.diagonal() if lift is None else matrix.diagonal() + lift * lift
    basic = None
    if not diagonal[diagonal.argmin()] > 0:
        if lift is not None:
            return None
        basic = np.flatnonzero(diagonal > 0)
        if not basic.size:
            return Factor(np.empty((0, 0)), np.empty((0, 1)), 1.0, basic)
        matrix, diagonal = matrix[np.ix_(basic, basic)], diagonal[basic]
        added = added[basic] if isinstance(added, np.ndarray) else added
    penalised = isinstance(added, np.ndarray) or added > 0
    unit, scale = _equilibrated(matrix, diagonal + added if penalised else diagonal)
    if lift is not None:
        blas.dger(1.0, lift * scale[:, 0], lift * scale[:, 0], a=unit, overwrite_a=True)
    if penalised:
        np.fill_diagonal(unit, 1.0)
    root, failed = lapack.dpotrf(unit, 0, 1, 1)  # upper, cleaned, in place
    condition = np.inf if failed else _condition(root)
    return Factor(root, scale, condition, basic) if condition <= CHOLESKY_LIMIT else None


def _noise(moments: Moments) -> Array:
    """For each column, the norm below which what is left of it, after the others, is rounding.

    The stored values are uncertain in proportion to their size, and our arithmetic to their spread.
    """
    size = np.sqrt(moments.x_squares + moments.weight * moments.x_mean**2)
    return 1.5 * EPS * np.sqrt(len(size)) * np.maximum(size, 100 * np.sqrt(moments.x_squares))


def pivoted_cholesky(design: Design, moments: Moments) -> tuple[Array, Array] | None:
    """What `reveal_rank` gives, for exact dependencies such as one-hot columns, if one look at X confirms them."""
    live = np.flatnonzero(moments.x_squares > 0)
    unit, scale = _equilibrated(moments.gram[np.ix_(live, live)], moments.x_squares[live])
    root, order, rank, _ = lapack.dpstrf(unit, tol=1e-12, overwrite_a=True)
    columns, root = live[order - 1], np.triu(root[:rank]) / scale[order - 1, 0]
    if rank == len(live) or _condition(root[:, :rank] * scale[order[:rank] - 1, 0]) > 1e6:
        return None
    noise = _noise(moments)[columns]
    recipe = _recipe(root, noise)
    null = np.vstack([-recipe, np.eye(len(live) - rank)])
    leftover = np.zeros(null.shape[1])
    step = max(8, 2**22 // design.n)
    for start in range(0, len(leftover), step):
        # All columns are faster to read than picked ones.
        directions = np.zeros((design.p, min(step, len(leftover) - start)))
        directions[columns] = null[:, start : start + step]
        combined = design.times(directions) - moments.mean_error[: design.p] @ directions
        leftover[start : start + step] = np.einsum("ij,ij->j", design.weigh(combined), combined)
    if (np.sqrt(leftover) > (np.abs(null) * noise[:, None]).max(axis=0)).any():
        return None
    return root, columns


def add_rows(root: Array, rotated: Array, rows: Array, targets: Array) -> tuple[Array, Array]:
    """Folds rows into the triangle R and the rotated targets Q'Y of a QR decomposition."""
    root, reflectors, blocks, _ = lapack.dtpqrt(0, min(16, len(root)), root, rows)
    if targets.shape[1]:
        rotated = lapack.dtpmqrt(0, reflectors, blocks, rotated, targets, trans="T")[0]
    return root, rotated


def centred_root(design: Design, Y: Array, moments: Moments) -> tuple[Array, Array]:
    """R and Z with the least-squares problem of the weighted, centred data, in at most p rows."""
    n, p = design.n, design.p
    require_memory(5 * min(n, p) * p, f"The QR decomposition of {n} x {p} data")
    root, rotated = np.zeros((min(n, p), p), order="F"), np.zeros((min(n, p), Y.shape[1]), order="F")
    for rows, block in design.row_blocks(2**16, at_least=256):
        both = np.empty((len(block), len(moments.mean)), order="F")
        both[:, :p], both[:, p:] = block, Y[rows]
        both -= moments.mean
        both -= moments.mean_error
        both[:, moments.squares == 0] = 0
        if design.weights is not None:
            both *= np.sqrt(design.weights[rows, None])
        if n > p:
            root, rotated = add_rows(root, rotated, both[:, :p], both[:, p:])
        else:
            root[rows], rotated[rows] = both[:, :p], both[:, p:]
    return root, rotated


def reveal_rank(root: Array, moments: Moments, largest_rank: int) -> tuple[Array, Array]:
    """From any R with R'R = X'WX, a triangle with one row per independent column, and its column order.

    Rank is decided on the columns in units of their noise.
    """
    live = np.flatnonzero(moments.x_squares > 0)
    if not live.size:
        return np.empty((0, 0)), live
    noise = _noise(moments)[live]
    triangle, order = linalg.qr(
        root[:, live] / noise, mode="r", pivoting=True, overwrite_a=True, check_finite=False
    )
    rank = min(largest_rank, int(np.count_nonzero(np.abs(triangle.diagonal()) > 1)))
    return triangle[:rank] * noise[order], live[order]


def _recipe(root: Array, noise: Array) -> Array:
    """T with dependent columns = basic columns @ T, for root = [R11 R12].

    A term that rounding alone explains is dropped. Times the huge coefficient of a tiny column, it
    would otherwise shift weight between columns that have nothing to do with it.
    """
    rank = len(root)
    if rank in (0, root.shape[1]):
        return np.zeros((rank, root.shape[1] - rank))
    recipe = linalg.solve_triangular(root[:, :rank], root[:, rank:], check_finite=False)
    own_part = 1 / np.linalg.norm(lapack.dtrtri(root[:, :rank])[0], axis=1)
    budget = np.maximum(noise[rank:], (np.abs(recipe) * noise[:rank, None]).max(axis=0))
    needed = np.abs(recipe) * own_part[:, None] > budget
    trimmed, counts = recipe * needed, needed.sum(axis=0)
    misses = root[:, rank:] - root[:, :rank] @ trimmed
    affordable = counts**2 * recipe.shape[1] <= 16 * rank**2 + 1e7
    loose = (counts > 0) & (counts < rank) & (np.linalg.norm(misses, axis=0) > budget / 16)
    for column in np.flatnonzero(loose & affordable):
        # Refitting the terms that stay undoes the rounding that the others cancelled.
        terms = root[:, np.flatnonzero(needed[:, column])]
        sizes = np.linalg.norm(terms, axis=0)
        change = np.linalg.lstsq(terms / sizes, misses[:, column], rcond=0)[0] / sizes
        trimmed[needed[:, column], column] += change
        misses[:, column] -= terms @ change
    return np.where(np.linalg.norm(misses, axis=0) <= 2 * budget, trimmed, recipe)


def _smallest_spread(recipe: Array, scale: Array) -> Array:
    """E such that coef = E @ b has the least |scale * coef| among all with [I recipe] @ coef = b."""
    from scipy.sparse.csgraph import connected_components

    rank = len(recipe)
    spread = np.eye(len(scale), rank)
    pattern = (recipe != 0).astype(np.float32)
    group_of = connected_components(pattern @ pattern.T, directed=False)[1]
    # Unrelated groups are solved apart, so that rounding cannot pass between their units.
    for group in np.unique(group_of[pattern.any(axis=1)]):
        basic = np.flatnonzero(group_of == group)
        dependent = np.flatnonzero(pattern[basic].any(axis=0))
        members = np.concatenate([basic, rank + dependent])
        system = np.vstack([np.eye(len(basic)), recipe[np.ix_(basic, dependent)].T]) / scale[members, None]
        # Householder QR is accurate row by row when the large rows come first.
        order = np.argsort(-np.abs(system).max(axis=1), kind="stable")
        q, r, pivots = linalg.qr(system[order], mode="economic", pivoting=True, check_finite=False)
        members = members[order]
        spread[np.ix_(members, basic[pivots])] = linalg.solve_triangular(r, q.T).T / scale[members, None]
    return spread


def minimum_norm_factor(root: Array, columns: Array, moments: Moments, penalty: Penalty) -> Factor:
    """From the result of `reveal_rank`."""
    rank, p, recipe = len(root), len(moments.xy), _recipe(root, _noise(moments)[columns])
    if not rank:
        return Factor(np.empty((0, 0)), np.empty((0, 1)), 1.0, columns[:0])
    metric = np.ones(len(columns)) if penalty.scale is None else penalty.scale[columns]
    local = _smallest_spread(recipe, metric) if recipe.size else np.eye(rank)
    root = root[:, :rank]
    if penalty.alpha:
        nothing = np.empty((rank, 0))
        root = add_rows(root, nothing, np.sqrt(penalty.alpha) * metric[:, None] * local, nothing)[0]
    scale = 1 / np.linalg.norm(root, axis=0)
    root, spread = np.asfortranarray(np.triu(root) * scale), np.zeros((p, rank))
    spread[columns] = local
    return Factor(root, scale[:, None], _condition(root), columns[:rank], spread)
