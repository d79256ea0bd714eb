"""Ill-conditioned, singular and badly scaled data, against exact answers."""

import numpy as np
import pytest
from scipy import sparse

from fastreg import (
    ElasticNet,
    GDRegressor,
    Lasso,
    LinearRegression,
    Ridge,
    RidgeCV,
    SGDRegressor,
    matrix_regression,
)

from helpers import ESTIMATORS, NIST_SETS, close, digits, exact_least_squares, nist, regression, svd_ridge

ROUTES = [
    ("auto", np.asarray),
    ("cholesky", np.asarray),
    ("qr", np.asfortranarray),
    ("auto", sparse.csr_array),
]
on_every_route = pytest.mark.parametrize(("solver", "hold"), ROUTES)


@pytest.mark.parametrize("name", NIST_SETS)
@pytest.mark.parametrize("copies", [1, 3000])
@on_every_route
def test_nist(name, copies, solver, hold):
    X, y, intercept, certified = nist(name)
    model = LinearRegression(fit_intercept=intercept, solver=solver).fit(
        hold(np.tile(X, (copies, 1))), np.tile(y, copies)
    )
    assert digits(np.r_[[model.intercept_] * intercept, model.coef_], certified[:, 0]) >= (
        7 if name == "Filip" else 12
    )


@pytest.mark.parametrize("name", NIST_SETS)
def test_nist_with_a_column_of_ones(name):
    X, y, intercept, certified = nist(name)
    theta = matrix_regression(np.column_stack([np.ones(len(X))] * intercept + [X]), y)
    assert digits(theta, certified[:, 0]) >= (7 if name == "Filip" else 12)


@on_every_route
@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_weighted_polynomials_match_exact_arithmetic(solver, hold, alpha):
    rng = np.random.default_rng(0)
    X, y, weights = rng.uniform(1, 3, (40, 1)) ** np.arange(1, 11), rng.standard_normal(40), rng.random(40)
    model = Ridge(alpha, solver=solver).fit(hold(X), y, weights)
    assert (
        digits(
            np.r_[model.coef_, model.intercept_], np.hstack(exact_least_squares(X, y, True, weights, alpha))
        )
        >= 12
    )


def test_close_float32_columns_keep_their_rank():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500_000, 2)).astype("f4")
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    model = LinearRegression().fit(X, 3 * X[:, 0] - 2 * X[:, 1])
    assert model.rank_ == 2
    close(model.coef_, [3, -2], 1e-6)


@on_every_route
@pytest.mark.parametrize("offset", [2, 1e6])
@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
@pytest.mark.parametrize("n", [1000, 60_000])
def test_twins_share_their_slope(solver, hold, offset, unit, n):
    X, y = regression(n, 3)
    want = svd_ridge(X, y)[0]
    model = LinearRegression(solver=solver).fit(
        hold(np.column_stack([X * [unit, 1, 1], X[:, 2] + offset])), y
    )
    assert model.rank_ == 3
    close(model.coef_ * [unit, 1, 1, 1], np.r_[want[:2], want[2] / 2, want[2] / 2], 1e-8)


@on_every_route
def test_pairs_of_twins_in_distant_units(solver, hold):
    X, y = regression(200, 2)
    units = np.array([1e-9, 1e-9, 1e9, 1e9])
    model = LinearRegression(solver=solver).fit(hold(X[:, [0, 0, 1, 1]] * units), y)
    close(model.coef_ * units, np.repeat(svd_ridge(X, y)[0] / 2, 2))


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), LinearRegression(solver="cholesky"), Ridge(1e-9), Lasso(1e-9), GDRegressor()],
)
@pytest.mark.parametrize(
    "x",
    [
        np.linspace(1.9e14, 2.5e14, 10),
        1_700_000_000_000_000_001 + 1003 * np.arange(10) ** 2,
        1e15 + 3.0 * np.arange(10),
    ],
)
def test_huge_offsets(model, x):
    y = np.sin(np.arange(10)) + np.arange(10)
    model.fit(x[:, None], y)
    assert digits(np.r_[model.coef_, model.intercept_], np.hstack(exact_least_squares(x[:, None], y))) >= 9


@on_every_route
@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("shape", [(50, 5), (12, 30)])
def test_units_do_not_move_predictions(solver, hold, unit, shape):
    X, y = regression(*shape)
    scaled = X * np.r_[unit, np.ones(shape[1] - 1)]
    close(
        LinearRegression(solver=solver).fit(hold(scaled), y).predict(scaled),
        LinearRegression().fit(X, y).predict(X),
    )


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("n", [30, 50_000])
def test_values_whose_squares_do_not_fit(unit, n):
    X, y = regression(n, 3)
    close(LinearRegression().fit(X * [unit, 1, 1], y).coef_ * [unit, 1, 1], svd_ridge(X, y)[0])
    close(LinearRegression().fit(X, y * unit).coef_ / unit, svd_ridge(X, y)[0])
    with pytest.raises(ValueError, match="column 0 of X are too"):
        Lasso(standardize="zscore").fit(X * [unit, 1, 1], y)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("standardize", [None, "zscore", "minmax"])
@pytest.mark.parametrize(("n", "hold"), [(50, np.asarray), (50, sparse.csc_array), (30_000, np.asarray)])
def test_constant_columns_get_exactly_zero(kind, standardize, n, hold):
    X, y = regression(n, 5)
    X[:, 1], X[:, 3] = 1, 0.1
    coef = kind(standardize=standardize).fit(hold(X), y, sample_weight=np.linspace(0.1, 1, n)).coef_
    assert coef[1] == coef[3] == 0 and np.isfinite(coef).all()


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Ridge(1e-10),
        RidgeCV([1e-10]),
        Lasso(1e-11),
        ElasticNet(1e-11),
        GDRegressor(),
        SGDRegressor(alpha=0, random_state=0),
    ],
)
@pytest.mark.parametrize("standardize", [None, "zscore", "minmax"])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csc_array])
def test_a_constant_column_stands_in_for_the_intercept(model, standardize, hold):
    X, y = regression(200, 3)
    model.set_params(fit_intercept=False, standardize=standardize).fit(hold(np.c_[X, np.full(200, 0.1)]), y)
    close(
        model.coef_ * [1, 1, 1, 0.1],
        np.hstack(svd_ridge(X, y)),
        0.05 if isinstance(model, SGDRegressor) else 1e-6,
    )


@pytest.mark.parametrize("n", [300, 40_000])
def test_an_outlier_of_weight_zero_leaves_no_trace(n):
    X, y = regression(n, 4, rho=0.9999)
    weights = np.r_[0, np.ones(n - 1)]
    X[0], y[0] = 1e14, -1e14
    close(LinearRegression().fit(X, y, weights).coef_, svd_ridge(X[1:], y[1:])[0])


def test_a_large_one_hot_design_avoids_qr():
    rng = np.random.default_rng(0)
    X = np.c_[
        np.eye(30)[rng.integers(30, size=20_000)], np.eye(7)[rng.integers(7, size=20_000)], rng.random(20_000)
    ]
    y = X @ rng.standard_normal(38) + rng.standard_normal(20_000)
    model = LinearRegression().fit(X, y)
    assert (model.rank_, model.solver_) == (36, "cholesky")
    close(model.coef_, svd_ridge(X, y)[0])
