"""Problems, and how they are timed. Data is memoised, because asv runs `setup` before every call."""

import time
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

PUBLIC_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
# Rows, columns, and the correlation of neighbouring columns.
SHAPES = {"tall": (100_000, 200, 0.5), "wide": (500, 20_000, 0.6), "square": (3000, 3000, 0.8)}

USUAL = (100_000, 100)


class Timed:
    """Short, even settings that keep the whole suite within minutes."""

    rounds, repeat, warmup_time, sample_time = 1, (4, 40, 0.5), 0.1, 0.005


def _public(name):
    """Data sets that the project does not ship. asv skips a benchmark that raises NotImplementedError."""
    if not PUBLIC_DATA.is_dir():
        raise NotImplementedError
    if name == "reviews":
        from scipy.io import mmread

        ratings = np.genfromtxt(PUBLIC_DATA / "we8there_y.csv", delimiter=",", names=True)
        return sparse.csc_matrix(mmread(PUBLIC_DATA / "we8there_X.mtx"), dtype=float), ratings[
            "Overall"
        ].copy()
    if name == "gasoline":
        y, X = np.hsplit(np.loadtxt(PUBLIC_DATA / "gasoline.csv", delimiter=",", skiprows=1), [1])
    else:
        X, y = (np.load(PUBLIC_DATA / "leukemia.npz")[key].astype(float) for key in "Xy")
    return (X - X.mean(axis=0)) / X.std(axis=0), y.ravel()


def documents(rng, n=20_000, p=50_000, length=75):
    """Word counts under Zipf's law, weighted by rarity, with rows of norm 1."""
    odds = np.cumsum(1 / (10.0 + np.arange(p)))
    words = np.searchsorted(odds, rng.random(n * length) * odds[-1])
    X = sparse.csr_matrix((np.ones(n * length), (np.arange(n).repeat(length), words)), (n, p))
    X.data *= np.log(n / (1 + np.bincount(X.indices, minlength=p)))[X.indices]
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    return X.tocsc()


def correlated(rng, n, p, rho=0.5):
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + (1 - rho**2) ** 0.5 * columns[j]
    return np.add(columns.T, rng.uniform(-2, 2, p), order="F" if n == p else "C")


def target(rng, X):
    """A signal three times its noise, from a few columns; of documents, from the common words."""
    p = X.shape[1]
    among, count = (max(min(p, 10), p // 20), 500) if sparse.issparse(X) else (p, 50)
    used = rng.choice(among, min(among, count), replace=False)
    signal = X @ np.bincount(used, rng.standard_normal(len(used)), p)
    return 3 + signal + signal.std() / 3 * rng.standard_normal(len(signal))


@cache
def problem(name):
    """By name, or by shape."""
    if name == "diabetes":
        from sklearn.datasets import load_diabetes

        return load_diabetes(return_X_y=True)
    if name in ("leukemia", "gasoline", "reviews"):
        return _public(name)
    rng = np.random.default_rng(0)
    X = documents(rng) if name == "sparse" else correlated(rng, *SHAPES.get(name, name))
    return X, target(rng, X)


@cache
def alphas(name, count):
    """Down to a share of the largest useful alpha that suits the problem."""
    X, y = problem(name)
    depths = (
        {"wide": 0.02, "sparse": 0.005} if count == 1 else {"tall": 1e-3, "gasoline": 1e-3, "sparse": 0.005}
    )
    return np.abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(depths.get(name, 0.01), 1, count)[::-1]


def objectives(name, coefs, grid):
    X, y = problem(name)
    return np.var(y[:, None] - X @ coefs, axis=0) / 2 + grid * np.abs(coefs).sum(axis=0)


def best_time(call, seconds=0.3, warm=False):
    if not warm:
        call()
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < seconds:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    time.sleep(0.15)  # BLAS threads spin for 0.1 s, against whatever is timed next
    return min(times)
