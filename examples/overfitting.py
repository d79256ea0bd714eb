"""A polynomial that overfits, and collinear columns, mended by Ridge and the Lasso."""

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import fastreg

rng = np.random.default_rng(0)
x = rng.uniform(-1, 1, (1025, 1))
y = np.sin(3 * x[:, 0]) + 0.2 * rng.standard_normal(1025)
models = fastreg.LinearRegression(), fastreg.RidgeCV(np.geomspace(1e-3, 1e2, 30)), fastreg.LassoCV()

for model in models:
    curve = make_pipeline(PolynomialFeatures(15, include_bias=False), StandardScaler(), model).fit(
        x[:25], y[:25]
    )
    print(
        f"{type(model).__name__:17} R² {curve.score(x[:25], y[:25]):.2f}, held out {curve.score(x[25:], y[25:]):.2f}"
    )

twins = x[:100] + 0.001 * rng.standard_normal((100, 2))
target = twins.sum(axis=1) + 0.2 * rng.standard_normal(100)
print("\nvariance inflation", fastreg.ols(twins, target).vif.round(), "; the true coefficients are 1 and 1")
for model in models:
    print(f"{type(model).__name__:17}", model.fit(twins, target).coef_.round(2))
