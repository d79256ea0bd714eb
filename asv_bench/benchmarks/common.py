"""Problems, and how they are timed. Data is memoised, because asv runs `setup` before every call."""

import time
from functools import cache

import numpy as np
from scipy import sparse

SHAPES = {"small": (442, 10), "tall": (100_000, 100), "wide": (400, 10_000), "square": (1500, 1500)}


class Timed:
    """Short, even settings that keep the whole suite within minutes."""

    rounds, repeat, warmup_time, sample_time = 2, (5, 15, 0.5), 0.1, 0.02


@cache
def problem(name):
    """Correlated columns with non-zero means, or Zipf-distributed sparse ones."""
    rng = np.random.default_rng(0)
    if name == "sparse":
        odds = 1 / (10.0 + np.arange(20_000))
        places = np.arange(10_000).repeat(40), rng.choice(20_000, 400_000, p=odds / odds.sum())
        X = sparse.csc_matrix((rng.random(400_000), places), (10_000, 20_000))
    else:
        n, p = SHAPES.get(name, name)
        X = rng.standard_normal((p, n))
        for j in range(1, p):
            X[j] = 0.6 * X[j - 1] + 0.8 * X[j]
        X = np.ascontiguousarray(X.T + rng.uniform(-2, 2, p))
    coef = np.zeros(X.shape[1])
    coef[:400:8] = rng.standard_normal(len(coef[:400:8]))
    signal = X @ coef
    return X, 3 + signal + signal.std() / 3 * rng.standard_normal(len(signal))


@cache
def alphas(name, count):
    """Down to 2% of the largest useful alpha."""
    X, y = problem(name)
    return np.abs(X.T @ (y - y.mean())).max() / len(y) * np.geomspace(0.02, 1, count)[::-1]


def objectives(name, coefs, grid):
    X, y = problem(name)
    return np.var(y[:, None] - X @ coefs, axis=0) / 2 + grid * np.abs(coefs).sum(axis=0)


def best_time(call, seconds=0.3):
    call()
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < seconds:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    time.sleep(0.15)  # BLAS threads spin for 0.1 s, against whatever is timed next
    return min(times)
