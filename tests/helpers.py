"""Data and independent oracles for the tests."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import fastreg

ESTIMATORS = [
    fastreg.LinearRegression, fastreg.Ridge, fastreg.RidgeCV, fastreg.Lasso, fastreg.ElasticNet, fastreg.LassoCV,
    fastreg.ElasticNetCV, fastreg.GDRegressor, fastreg.SGDRegressor,
]  # fmt: skip
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return DATA / name


def regression(n, p, seed=0, rho=0.5, targets=None, noise=1.0):
    """Correlated columns with non-zero means."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    X += rng.uniform(-2, 2, p)
    shape = () if targets is None else (targets,)
    coef = rng.standard_normal((p, *shape))
    coef[20:] = 0
    return X, 3 + X @ coef + noise * rng.standard_normal((n, *shape))


def sparse_regression(n, p, density, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, p), density=density, format="csr", rng=rng)
    return X, 3 + X @ (rng.standard_normal(p) * (np.arange(p) < 30)) + 0.1 * rng.standard_normal(n)


def exact_least_squares(X, y, intercept=True, weights=None, alpha=0):
    """The normal equations in fractions, on the stored values: (coef, intercept)."""
    rows = [
        [Fraction(v) for v in row] + [Fraction(1)] * intercept + [Fraction(t)]
        for row, t in zip(X.tolist(), y.tolist(), strict=True)
    ]
    w = [Fraction(1)] * len(rows) if weights is None else [Fraction(v) for v in weights.tolist()]
    size = len(rows[0]) - 1
    system = [
        [sum(u * r[i] * r[j] for u, r in zip(w, rows, strict=True)) for j in range(size + 1)]
        for i in range(size)
    ]
    for i in range(X.shape[1]):
        system[i][i] += Fraction(alpha)
    for i in range(size):
        system[i] = [v / system[i][i] for v in system[i]]
        for k in set(range(size)) - {i}:
            system[k] = [a - system[k][i] * b for a, b in zip(system[k], system[i], strict=True)]
    solution = np.array([float(row[-1]) for row in system])
    return (solution[:-1], solution[-1]) if intercept else (solution, 0.0)


def svd_ridge(X, y, alpha=0.0, weights=None, intercept=True, scale=1.0):
    """The minimum-norm answer from numpy's SVD: (coef, intercept), with the features last."""
    X, w = np.asarray(X, float), np.ones(len(X)) if weights is None else weights
    x_mean, y_mean = (np.average(a, axis=0, weights=w) * intercept for a in (X, np.asarray(y, float)))
    U, s, Vt = np.linalg.svd((X - x_mean) / scale * np.sqrt(w)[:, None], full_matrices=False)
    gains = np.where(s > 1e-11 * s[0], s / (s * s + alpha + 1e-300), 0)
    coef = ((y - y_mean).T * np.sqrt(w)) @ U * gains @ Vt / scale
    return coef, y_mean - coef @ x_mean


def column_scale(X, standardize, weights=None):
    w = np.ones(len(X)) if weights is None else weights
    spread = np.ptp(X[w > 0], axis=0)
    if standardize == "zscore":
        spread = (spread > 0) * np.sqrt(
            np.average((X - np.average(X, axis=0, weights=w)) ** 2, axis=0, weights=w)
        )
    return np.where(spread > 0, spread, 1.0) if standardize else np.ones(X.shape[1])


def kkt_violation(
    X, y, coef, intercept, alpha, l1_ratio=1.0, weights=None, factors=1.0, scale=1.0, bounds=(-np.inf, np.inf)
):
    """The steepest rate at which moving one coefficient lowers the objective, over alpha."""
    w = np.ones(len(y)) if weights is None else weights
    coef, (low, high) = np.asarray(coef, float), bounds
    assert np.all((low <= coef) & (coef <= high))
    slope = (
        X.T @ (w * (y - X @ coef - intercept)) / w.sum() - alpha * (1 - l1_ratio) * factors * scale**2 * coef
    )
    threshold = alpha * l1_ratio * factors * scale
    up = np.where(coef < high, slope - np.where(coef >= 0, threshold, -threshold), 0)
    down = np.where(coef > low, -slope - np.where(coef <= 0, threshold, -threshold), 0)
    return (np.maximum(up, down) / scale).max() / alpha


def lasso_objective(X, y, coef, alpha):
    return np.var(y - X @ coef) / 2 + alpha * np.abs(coef).sum()


def largest_alpha(X, y):
    return np.abs(X.T @ (y - y.mean())).max() / len(y)


def close(got, want, tolerance=1e-9):
    """Equal in shape, and within `tolerance` of the largest entry."""
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(
        got, want, rtol=0, atol=tolerance * np.nanmax(np.abs(want), initial=0), equal_nan=True
    )


def nist(name):
    """X, y, whether there is an intercept, and the certified estimates and deviations (intercept first)."""
    lines = shared(f"nist/{name}.dat").read_text().splitlines()
    certified = np.array(
        [line.split()[1:3] for line in lines[30:60] if line.strip()[:2].rstrip("0123456789") == "B"], float
    )
    table, intercept = np.loadtxt(lines[60:]), not name.startswith("NoInt")
    X = table[:, 1:] if table.shape[1] > 2 else table[:, 1:] ** np.arange(1, len(certified) + 1 - intercept)
    return X, table[:, 0], intercept, certified


NIST_SETS = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{k}" for k in range(1, 6)),
]


def digits(got, want):
    return -np.log10(max(np.max(np.abs((got - want) / want)), 1e-16))
