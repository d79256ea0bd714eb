import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score

from fastreg import GDRegressor, LinearRegression, Ridge

from helpers import close, column_scale, exact_least_squares, regression, shared, sparse_regression, svd_ridge


def test_diabetes():
    X, y = load_diabetes(return_X_y=True)
    model = LinearRegression().fit(X, y)
    assert (round(model.intercept_, 4), round(model.score(X, y), 5), model.solver_) == (
        152.1335,
        0.51775,
        "numpy",
    )


def test_car_prices():
    table = np.genfromtxt(shared("accord_sedan_training.csv"), delimiter=",", names=True)
    mileage, price = table["mileage"][:, None], table["price"]
    for model in LinearRegression().fit(mileage, price), GDRegressor().fit(mileage, price):
        errors = price - model.predict(mileage)
        assert (round(model.intercept_, 4), round(model.coef_[0], 7)) == (16762.0249, -0.0521342)
        assert (round(np.abs(errors).mean(), 2), round((errors**2).mean(), 2)) == (1182.21, 2412292.55)
        assert round(model.score(mileage, price), 11) == 0.43096955626
    scaled = LinearRegression().fit((mileage - mileage.mean()) / mileage.std(), price)
    assert (round(scaled.intercept_, 2), round(scaled.coef_[0], 2)) == (12084.24, -1351.67)


@given(
    shape=st.sampled_from([(1, 1), (2, 5), (30, 4), (12, 12), (13, 12), (15, 40), (3000, 60), (150, 1200)]),
    solver=st.sampled_from(["auto", "numpy", "cholesky", "dual", "qr", "cg"]),
    alpha=st.sampled_from([0.0, 1e-9, 2.0]),
    targets=st.sampled_from([None, 2, 11, 70]),
    hold=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix]),
    standardize=st.sampled_from([None, "zscore", "minmax"]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_every_route_gives_the_svd_answer(shape, solver, alpha, targets, hold, standardize, flags):
    intercept, weighted, singular = flags
    X, y = regression(*shape, targets=targets)
    if singular and shape[1] > 3:
        X[:, 1], X[:, 2] = 3 * X[:, 0] - X[:, 3], 0.5
    weights = np.arange(1, len(X) + 1) % 4 * 1.0 if weighted else None
    model = Ridge(alpha, fit_intercept=intercept, solver=solver, standardize=standardize).fit(
        hold(X), y, weights
    )
    coef, level = svd_ridge(X, y, alpha, weights, intercept, column_scale(X, standardize, weights))
    close(
        np.c_[np.atleast_2d(model.coef_), np.ravel(model.intercept_ + 0 * level)],
        np.c_[np.atleast_2d(coef), np.ravel(level)],
        1e-7,
    )


@pytest.mark.parametrize(("n", "p", "solver"), [(20_000, 120, "cholesky"), (200, 3000, "dual")])
@pytest.mark.parametrize("rho", [0.5, 0.999])
@pytest.mark.parametrize("unit", [1.0, 1e-60, 1e60])
def test_float32_products_cost_no_accuracy(n, p, solver, rho, unit):
    X, y = regression(n, p, rho=rho)
    model = LinearRegression().fit(X * unit, y)
    assert model.solver_ == solver
    close(model.coef_ * unit, svd_ridge(X, y)[0], 1e-11)


@pytest.mark.parametrize(
    "ours", [LinearRegression(), Ridge(3.0), LinearRegression(positive=True), Ridge(positive=True)]
)
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_attributes_match_scikit_learn(ours, targets, intercept, dtype):
    X, y = (a.astype(dtype) for a in regression(50, 6, targets=targets))
    weights, options = np.linspace(0.5, 2, 50), {"fit_intercept": intercept, "positive": ours.positive}
    theirs = (
        linear_model.Ridge(ours.alpha, tol=1e-12)
        if isinstance(ours, Ridge)
        else linear_model.LinearRegression()
    )
    for model in ours, theirs:
        model.set_params(**options).fit(X, y, weights)
    for name in {"coef_", "intercept_", "rank_", "singular_", "n_features_in_"} & set(vars(theirs)):
        close(getattr(ours, name), getattr(theirs, name), 1e-3 if dtype == "f4" else 1e-6)
    close(ours.predict(X), theirs.predict(X), 1e-4)
    close(ours.score(X, y, weights), theirs.score(X, y, weights), 1e-4)
    assert ours.coef_.dtype == ours.predict(X).dtype == dtype


@pytest.mark.parametrize("shape", [(60, 8), (8, 20)])
@pytest.mark.parametrize("tol", [1e-9, 0.3])
def test_a_given_tol_cuts_singular_values(shape, tol):
    X, y = regression(*shape)
    ours, theirs = LinearRegression(tol=tol).fit(X, y), linear_model.LinearRegression(tol=tol).fit(X, y)
    assert ours.rank_ == theirs.rank_
    close(ours.coef_, theirs.coef_)
    close(ours.singular_, theirs.singular_)


def test_alpha_per_target():
    X, Y = regression(40, 5, targets=3)
    close(
        Ridge([1, 0, 7]).fit(X, Y).coef_, [svd_ridge(X, y, a)[0] for y, a in zip(Y.T, [1, 0, 7], strict=True)]
    )
    with pytest.raises(ValueError, match="alpha"):
        Ridge([1, 2]).fit(X, Y)


@pytest.mark.parametrize("rho", [0.3, 0.99999])
def test_thousands_of_targets(rho):
    X, Y = regression(60, 4, targets=3000, rho=rho)
    weights = np.arange(60) % 3 * 1.0
    model, (coef, intercept) = (
        LinearRegression().fit(X, Y + 1e3, weights),
        svd_ridge(X, Y + 1e3, weights=weights),
    )
    close(model.coef_, coef)
    close(model.intercept_, intercept)
    Y[3, 77] = np.nan
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(X, Y, weights)


@pytest.mark.parametrize("alpha", [0.0, 0.5])
def test_large_sparse_one_hot_design_gets_the_least_norm(alpha):
    rng = np.random.default_rng(0)
    levels = sparse.csr_array((np.ones(4000), (np.arange(4000), rng.integers(1100, size=4000))))
    X = sparse.hstack([levels, rng.standard_normal((4000, 2)) * [1e3, 1e-2] + [1e6, 0]])
    y = X @ rng.standard_normal(1102) + rng.standard_normal(4000)
    model = Ridge(alpha).fit(X, y)
    assert model.solver_ == "cg"
    close(model.coef_, svd_ridge(X.toarray(), y, alpha)[0], 1e-6)


@pytest.mark.parametrize("hold", [lambda X: X, lambda X: X.toarray()])
def test_wide_positive_ridge_meets_its_optimality_conditions(hold):
    X, y = sparse_regression(60, 700, 0.1)
    model = Ridge(0.3, positive=True).fit(hold(X), y)
    slope = X.T @ (y - model.predict(hold(X))) - 0.3 * model.coef_
    assert model.coef_.min() == 0
    assert max(slope.max(), np.abs(slope[model.coef_ > 0]).max()) < 1e-7


def test_dependent_sparse_columns_in_mixed_units_still_fit():
    A, y = sparse_regression(1500, 400, 0.01)
    X = sparse.hstack([A, A[:, :200] + A[:, 200:]]) @ sparse.diags_array(
        10 ** np.random.default_rng(0).uniform(-3, 3, 600)
    )
    with pytest.warns(ConvergenceWarning, match="least norm"):
        model = Ridge(0, solver="cg", max_iter=500).fit(X, y)
    close(model.predict(X), LinearRegression().fit(A, y).predict(A), 1e-8)


def test_a_refit_keeps_the_attributes_of_a_subclass():
    model = Ridge().fit(*regression(9, 2))
    model.mine_ = 1
    assert model.fit(*regression(9, 2)).mine_ == 1


@pytest.mark.parametrize("alpha", [0.0, 0.3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("twist", [None, "weights", "standardize", "twin rows", "timestamps"])
def test_wide_sparse_data_by_descent_on_the_rows(alpha, fit_intercept, twist):
    X, y = sparse_regression(600, 2000, 0.006)
    X, weights = X.toarray(), np.arange(600) % 3 if twist == "weights" else None
    X[1] = X[0] if twist == "twin rows" else X[1]
    X[:, 0] += 1e9 * (twist == "timestamps" and fit_intercept)
    model = Ridge(
        alpha, fit_intercept=fit_intercept, standardize="zscore" if twist == "standardize" else None
    )
    want = model.fit(X, y, weights).coef_
    close(model.fit(sparse.csr_array(X), y, weights).coef_, want, 1e-9)
    assert model.solver_ == "cg" or twist == "twin rows"


@pytest.mark.parametrize("p", [1, 3, 9])
@pytest.mark.parametrize("hold", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_predict_and_score_on_many_rows(p, hold):
    X, y = regression(140_001, p)
    model, weights = Ridge().fit(X, y), np.arange(len(y)) % 3
    fitted = X @ model.coef_ + model.intercept_
    close(model.predict(hold(X)), fitted)
    want = r2_score(y, fitted, sample_weight=weights)
    y[0] = 1e200  # its weight is 0
    close(model.score(hold(X), y, weights), want)


@pytest.mark.parametrize("hold", [np.asarray, np.asfortranarray, lambda X: X.astype("f4")])
def test_predict_many_targets_on_many_rows(hold):
    X, Y = regression(30_001, 6, targets=9)
    X = hold(X)
    model = Ridge().fit(X, Y)
    fitted = model.predict(X)
    close(fitted, X.astype(float) @ model.coef_.T + model.intercept_, 1e-13 if X.dtype == float else 1e-6)
    assert fitted.dtype == X.dtype and fitted.flags.c_contiguous
    X[-1, 2] = np.nan
    for model.coef_[:, 2] in 1.0, 0.0:
        with pytest.raises(ValueError, match="row 30000, column 2"):
            model.predict(X)


def test_predict_on_wide_columns():
    X, y = regression(40, 30_000)
    model = Ridge().fit(X, y)
    close(model.predict(np.asfortranarray(X)), X @ model.coef_ + model.intercept_, 1e-13)


def test_weight_on_a_few_of_many_rows():
    X, y = regression(100_000, 3)
    X[:, 1], weights = 1e30, np.zeros(len(y))
    X[1:20, 1], weights[1:20] = 4.0, np.arange(1, 20)
    coef, intercept = exact_least_squares(X[1:20, ::2], y[1:20], weights=weights[1:20])
    model = LinearRegression().fit(X, y, weights)
    close(np.append(model.coef_, model.intercept_), [coef[0], 0, coef[1], intercept], 1e-12)


@pytest.mark.parametrize("alpha", [1e-12, 1e-4, 1.0])
def test_ridge_with_a_few_more_columns_than_rows(alpha):
    X, y = regression(300, 320)
    close(Ridge(alpha).fit(X, y).coef_, svd_ridge(X, y, alpha)[0])
