"""Changes to the data that must not change the model, over every estimator, route and storage."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastreg import (
    ElasticNet,
    ElasticNetCV,
    GDRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    Ridge,
    RidgeCV,
    SGDRegressor,
)

from helpers import ESTIMATORS, close, regression

MODELS = [
    *(LinearRegression(solver=solver) for solver in ("auto", "cholesky", "qr", "cg")),
    *(Ridge(solver=solver) for solver in ("auto", "cholesky", "cg")),
    Ridge(positive=True),
    *(kind(0.05, solver=solver) for kind in (Lasso, ElasticNet) for solver in ("gram", "working_set")),
    *(GDRegressor(solver=solver) for solver in ("gram", "samples")),
    LassoCV(alphas=[0.05], cv=3),
    ElasticNetCV(alphas=[0.05], cv=3, solver="working_set"),
    RidgeCV([2.0]),
    RidgeCV([2.0], cv=3),
]


@pytest.fixture(params=[(40, 6), (15, 30), (7000, 20)], ids=["tall", "wide", "large"])
def data(request):
    return regression(*request.param)


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def hold(request):
    return request.param


@pytest.fixture(params=MODELS, ids=repr)
def fit(request):
    def run(X, y, weights=None, **options):
        model = clone(request.param).set_params(**options).fit(X, y, sample_weight=weights)
        return np.r_[model.coef_, model.intercept_]

    return run


def test_permuting_rows_and_columns(fit, data, hold):
    (X, y), rng = data, np.random.default_rng(0)
    rows, columns = (rng.permutation(size) for size in X.shape)
    close(fit(hold(X[rows][:, columns]), y[rows]), fit(X, y)[[*columns, -1]], 1e-6)


def test_shifting_columns(fit, data, hold):
    X, y = data
    close(fit(hold(X + 1e6 * (np.arange(X.shape[1]) % 2)), y - 1e6)[:-1], fit(X, y)[:-1], 1e-6)


@pytest.mark.parametrize("standardize", ["zscore", "minmax"])
def test_rescaling_standardised_columns(fit, data, hold, standardize):
    X, y = data
    units = np.geomspace(1e-8, 1e8, X.shape[1])
    close(
        fit(hold(X * units), y, standardize=standardize) * np.r_[units, 1],
        fit(X, y, standardize=standardize),
        1e-6,
    )


@pytest.mark.parametrize("standardize", [None, "zscore", "minmax"])
def test_weights_equal_repeated_rows(fit, data, hold, standardize):
    X, y = data
    counts = np.random.default_rng(1).integers(5, size=len(y))
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), standardize=standardize)
    close(fit(hold(X), y, counts, standardize=standardize), repeated, 1e-6)


def test_float32_equals_its_values_in_float64(fit, data, hold):
    X, y = (a.astype("f4") for a in data)
    close(fit(hold(X), y), fit(X.astype("f8"), y.astype("f8")), 1e-6)


def test_sgd_sees_every_storage_alike(data):
    X, y = data
    dense, *others = (
        SGDRegressor(random_state=0, max_iter=5, tol=None).fit(hold(X), y).coef_
        for hold in (np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_matrix)
    )
    for coef in others:
        close(coef, dense)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_pipelines_searches_and_pickles(kind):
    X, y = regression(120, 4, noise=0.1)
    model = kind(alpha=0.01) if kind in (Lasso, ElasticNet) else kind()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), {f"{kind.__name__.lower()}__fit_intercept": [False, True]}
    )
    best = search.fit(X, y).best_estimator_
    assert best[-1].fit_intercept and best.score(X, y) > 0.95
    stored = pickle.dumps(best[-1])
    assert b"fastreg." not in stored  # only the public name, and plain data
    close(pickle.loads(stored).predict(X), best[-1].predict(X), 0)
