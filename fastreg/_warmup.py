"""Compiles every kernel ahead of time."""

from __future__ import annotations

import numpy as np


def warmup() -> None:
    """Fills the on-disk cache of compiled kernels, so that no later process waits for the compiler.

    Run it while building an image, on the kind of processor that will use the image.
    """
    from scipy import sparse

    import fastreg

    rng = np.random.default_rng(0)
    tall, wide = rng.standard_normal((4000, 100)), rng.standard_normal((40, 4000))
    scattered = sparse.random_array((1000, 2000), density=0.005, format="csr", rng=rng)
    for X in (tall, wide, scattered, sparse.csr_array(tall[:100, :5])):
        y = X @ rng.standard_normal(X.shape[1])
        fastreg.Ridge(standardize="minmax").fit(X, y)
        fastreg.lasso_path(X, y, alphas=20, eps=0.05)
        fastreg.ElasticNet(l1_ratio=1e-3).fit(X, y)
        fastreg.SGDRegressor(max_iter=1, tol=None).fit(X, y)
        for form in ("gram", "samples") if X.shape[1] <= 100 else ():
            fastreg.gradient_descent(X, y, 1, 1e-3, form=form)
    square = rng.standard_normal((1500, 1500))
    for X in square, square[:300]:
        fastreg.Lasso(0.01).fit(X, X[:, :300].sum(axis=1) / 10)
    fastreg.enet_path(wide, wide[:, 0], l1_ratio=1e-3, alphas=30, eps=1e-2)
    fastreg.Ridge().fit(scattered.T, rng.standard_normal(2000))
    fastreg.GDRegressor().fit(tall, tall[:, 0])
    fastreg.RidgeCV().fit(tall[:50], tall[:50, 0] ** 2)
    fastreg.Ridge().fit(by_column := sparse.csc_array(tall), tall[:, 0]).predict(by_column)
    fastreg.Ridge(solver="dual").fit(scattered, square[0, :1000])
    fastreg.LassoCV(alphas=3, eps=0.5).fit(scattered, square[0, :1000])
    fastreg.Ridge().fit(square[:400], square[0, :400])
    fastreg.Lasso(0.01).fit(np.hstack([square[:750], square[750:]]), square[:750, :300].sum(axis=1) / 10)
    fastreg.Lasso(1e-3).fit(scattered, scattered @ rng.standard_normal(2000))
    powers = np.linspace(1, 2, 200_000)[:, None] ** np.arange(1, 9)
    fastreg.LinearRegression().fit(powers, powers[:, 0] % 0.1).score(powers, powers[:, 0])
    fastreg.gradient_descent(tall[:10], tall[:10, 0], 1, 1e-3, form="samples")
    fastreg.Lasso().fit(tall, tall[:, :10])
    X, labels = np.tile(tall[:, :2], (5, 1)), np.arange(20_000) % 7 * 0.5
    for y in X[:, 0] ** 2, X[:, 0]:  # an exact fit takes doubled precision
        fastreg.fit_groups(X, y, labels)
        fastreg.fit_rolling(X, y, 9, times=np.arange(20_000), half_life=5)
    fastreg.Lasso().fit(tall[:10, :2], tall[:10, 0])
    fastreg.ols(tall[:10, :2], tall[:10, 2], cov_type="HC3")
