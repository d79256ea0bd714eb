"""The one place that picks a storage and an algorithm, from the shape of the data.

Conditioning is known only once a route has a factor; a route that finds it too poor hands over to
the next, down to QR.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from .._data.arrays import Array
from .._data.problem import Problem
from .design import Design, NumpyDesign

LEAST_SQUARES_SOLVERS = ("auto", "numpy", "cholesky", "dual", "qr", "cg")
LASSO_SOLVERS = ("auto", "gram", "working_set")
DESCENT_SOLVERS = ("auto", "gram", "samples")

_SMALL_ENTRIES = 2**17
_SMALL_WORK = 2e7


def is_small(n: int, p: int, targets: int = 1) -> bool:
    entries = n * (p + targets)
    return entries <= _SMALL_ENTRIES and entries * min(n, p) <= _SMALL_WORK


def design_for(problem: Problem, intercept: bool, compiled: bool | None = None) -> Design:
    """numba is imported here, and only if the data needs it."""
    X = problem.X
    arguments = X, problem.weights, intercept, problem.columns
    if type(X) is not np.ndarray:
        from .sparse import SparseDesign

        return SparseDesign(*arguments)
    if compiled or (compiled is None and not is_small(len(X), X.shape[1], problem.Y.shape[1])):
        from .dense import DenseDesign

        # Wide data takes many passes, each several times slower where no two entries are adjacent.
        if X.shape[1] > max(256, len(X) // 2) and X.itemsize not in X.strides and X.nbytes <= 2**29:
            X = X.copy("K")
        return DenseDesign(X, *arguments[1:])
    return NumpyDesign(*arguments)


@cache
def _tiny_design() -> type[Design]:
    from .tiny import TinyDesign

    return TinyDesign


def kernel_design_for(problem: Problem, intercept: bool) -> Design:
    """For a caller that may wait for the compiler even on small data."""
    X = problem.X
    if type(X) is np.ndarray and (size := X.shape[1] + problem.Y.shape[1]) <= 48 and len(X) * size <= 2**16:
        return _tiny_design()(X, problem.weights, intercept, problem.columns)
    return design_for(problem, intercept, (X.shape[1] <= 256 and X.size * X.shape[1] > 4e6) or None)


def square_fits(design: Design, side: int) -> bool:
    """Whether a side x side matrix takes memory of the order of X's."""
    return side <= 1000 or side * side <= (4 * design.X.nnz if design.sparse else design.X.size)


def least_squares_route(design: Design, ridge: float) -> str:
    if design.sparse and not square_fits(design, min(design.n, design.p)):
        return "cg"
    # The dual takes further passes, which a slightly smaller matrix does not repay.
    columns = design.p / 1.1 if ridge and design.compiled else design.p
    return "cholesky" if columns <= design.largest_rank else "dual"


def descent_patience(design: Design, Y: Array, alpha: float) -> int:
    """How many iterations to try on a sparse X before a direct solve: about as many as that costs."""
    side, wide = min(design.n, design.p), design.p >= 2 * design.n
    if not design.sparse or side <= 256 or not (wide or alpha or side > 1000):
        return 0
    # Both costs are in nanoseconds.
    entries = design.X.nnz
    direct = entries * (14 + 0.7 * entries / max(design.n, design.p)) + side * side * (12 + side / 100)
    iteration = Y.shape[1] * (entries + 3 * min(entries, design.p) + min(entries, 40_000))
    iterations = int(min(500, direct / iteration))
    return iterations if iterations >= 30 else 0


def single_precision_pays(design: Design, side: int, Y: Array, ridge: float) -> bool:
    """float32 products run twice as fast, but need a further pass over X to refine the answer."""
    if design.sparse or not design.compiled or Y.shape[1] != 1 or side < 12 * design.X.itemsize:
        return False
    nearly_singular = not ridge and side * side > 0.85 * design.X.size
    return design.X.size > 2**19 and not nearly_singular


def _fits_float32(design: Design, squares: Array, total: float) -> bool:
    if design.sparse or not design.compiled:
        return False
    return (
        min(total, squares.min(where=squares > 0, initial=np.inf)) > 1e-16
        and max(total, squares.max()) < 1e24
    )


def single_columns_pay(design: Design, squares: Array, total: float) -> bool:
    """A working set in float32 is faster on long columns. `squares` and `total` are those of X and y."""
    return design.n >= 1000 and _fits_float32(design, squares, total)


def sketch_pays(design: Design, squares: Array, total: float, depth: float) -> bool:
    """It costs two passes over X. An alpha at `depth` times the largest is several rough stops away."""
    large = design.X.size >= 2**21 and depth < 0.06
    return large and _fits_float32(design, squares, total) and design.X.flags.forc


def tridiagonal_pays(design: Design, alphas: int) -> bool:
    """It saves over half of an eigendecomposition, and costs more for each alpha. It has no place for weight 0."""
    side = min(design.largest_rank, design.p)
    return (
        side >= 30 and design.n * alphas < 800 * side and design.largest_rank + design.intercept == design.n
    )


def plain_sweeps_pay(design: Design) -> bool:
    """For one alpha, before any other route. Up to 256 columns, `partial_fit` can go on from a Gram matrix."""
    n, p = design.n, design.p
    return not design.sparse and 256 < p <= 4000 and n <= 2.5 * p and n * p <= 7e5


@np.errstate(all="ignore")
def few_columns_move(design: Design, Y: Array, threshold: float | None) -> bool:
    """Whether a sample of a tall X shows so few slopes above the L1 penalty that its Gram matrix would be wasted."""
    if threshold is None or design.sparse or Y.shape[1] > 1 or design.n < 8000 or not 256 < design.p <= 400:
        return False
    rows = slice(None, None, max(16, design.n // 1000))
    if not (sample := design.subset(rows)).weight:
        return False
    slopes = sample.raw_moments(Y[rows], False, False).xy
    return np.count_nonzero(np.abs(slopes) < threshold * sample.weight) > 0.85 * design.p


def lasso_route(design: Design, alphas: int, targets: int = 1, folds: int = 0, shallow: bool = False) -> str:
    """The whole Gram matrix, or blocks of it for the few passes over X that a working set takes.

    A `shallow` path ends at an alpha that leaves most columns at 0.
    """
    n, p = design.n, design.p
    if folds * p * p > max(2**24, n * p):
        return "working_set"
    if design.sparse:
        per_row = design.X.nnz / n
        if alphas == 1 and targets == 1:
            short = per_row <= (18 if design.X.format == "csr" else 10) + 1e6 / (1 + design.X.nnz)
            return "gram" if p <= (400 if design.X.nnz <= 30_000 else 256 if short else 64) else "working_set"
        return "gram" if p <= (1000 if per_row <= 60 else 256) else "working_set"
    if alphas == 1 and targets == 1:
        return "gram" if p <= 256 or p <= min(n, 400) else "working_set"
    return "gram" if p <= 512 or (p <= min(n, 1300) and not shallow) else "working_set"


def descent_route(design: Design, iterations: float) -> str:
    """A multiply-add in the Gram product is some 10 times cheaper than a step's read of an entry."""
    n, p, entries = design.n, design.p, design.X.size
    gram = entries * entries / n / (1 if design.sparse else 20) + iterations * p * p / 2
    return "gram" if gram <= iterations * (entries + 2 * n) and square_fits(design, p) else "samples"
