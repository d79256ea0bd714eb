"""Fits the diabetes data three ways, and times each beside a plain loop and scikit-learn."""

import timeit

import numpy as np
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import fastreg
from fastreg import baseline

X, y = load_diabetes(return_X_y=True)

for model in fastreg.LinearRegression(), fastreg.GDRegressor(), fastreg.Lasso(alpha=0.1):
    model.fit(X, y)  # the first Lasso ever waits a few seconds for the compiler
    used = np.count_nonzero(model.coef_)
    print(
        f"{type(model).__name__:17} intercept {model.intercept_:.4f}  R² {model.score(X, y):.5f}  {used} features"
    )

Z, start = X / X.std(axis=0), np.zeros(10)
races = {
    "least squares": {
        "fastreg": lambda: fastreg.LinearRegression().fit(X, y),
        "scikit-learn": lambda: linear_model.LinearRegression().fit(X, y),
    },
    "gradient descent": {
        "fastreg": lambda: fastreg.lms_regression(Z, y, start, 1e-3),
        "plain loop": lambda: baseline.lms_regression_slow(Z, y, start, 1e-3),
    },
    "Lasso": {
        "fastreg": lambda: fastreg.Lasso(0.1).fit(X, y),
        "scikit-learn": lambda: linear_model.Lasso(0.1).fit(X, y),
        "plain loop": lambda: baseline.lasso(X, y, 0.1, tol=1e-6),
    },
}
for task, calls in races.items():
    print(f"\n{task}")
    times = {
        who: min(timeit.repeat(call, number=1, repeat=3 if who == "plain loop" else 200))
        for who, call in calls.items()
    }
    for who, seconds in times.items():
        print(f"  {who:13}{seconds * 1e3:10.3f} ms{seconds / times['fastreg']:9.1f}x")
