"""GDRegressor and SGDRegressor."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from fastreg import ElasticNet, GDRegressor, LinearRegression, Ridge, SGDRegressor, baseline

from helpers import close, exact_least_squares, regression, shared, sparse_regression, svd_ridge


def excess(model, X, y, weights=None):
    best = LinearRegression().fit(X, y, weights)
    return (1 - model.score(X, y, weights)) / (1 - best.score(X, y, weights)) - 1


@pytest.mark.parametrize("solver", ["gram", "samples"])
@pytest.mark.parametrize(("n", "p", "rho"), [(200, 6, 0.5), (8000, 40, 0.999), (20, 50, 0.5)])
@pytest.mark.parametrize("alpha", [0.0, 5.0])
def test_gd_reaches_the_closed_form(solver, n, p, rho, alpha):
    X, y = regression(n, p, rho=rho)
    X *= np.geomspace(1e-4, 1e4, p) if n > p else np.geomspace(0.1, 10, p)
    model, want = GDRegressor(alpha, solver=solver).fit(X, y), Ridge(alpha).fit(X, y)
    np.testing.assert_allclose(model.coef_, want.coef_, rtol=1e-6)
    objective = (((y - want.predict(X)) ** 2).sum() + alpha * want.coef_ @ want.coef_) / (2 * n)
    assert model.loss_curve_[-1] == pytest.approx(objective, abs=1e-9)
    assert (np.diff(model.loss_curve_) <= 0).all() and len(model.loss_curve_) == model.n_iter_


def test_gd_shares_a_slope_between_twins_in_different_units():
    X, y = regression(100, 4)
    X[:, 3] = 10 * X[:, 2] + 1
    close(GDRegressor().fit(X, y).coef_, svd_ridge(X, y)[0], 1e-8)


def test_gd_with_a_fixed_step_is_the_plain_loop():
    X, y = regression(100, 3)
    centred, coef = X - X.mean(axis=0), np.zeros(3)
    for _ in range(9):
        coef += 0.1 * centred.T @ (y - y.mean() - centred @ coef) / 100
    with pytest.warns(ConvergenceWarning):
        close(GDRegressor(learning_rate=0.1, max_iter=9).fit(X, y).coef_, coef)
    with pytest.raises(
        ValueError, match=f"largest stable step is {2 / np.linalg.eigvalsh(np.cov(X.T, ddof=0))[-1]:.6g}"
    ):
        GDRegressor(learning_rate=5.0).fit(X, y)


def test_sgd_is_the_plain_per_sample_loop():
    X, y = regression(70, 19)
    model = SGDRegressor(
        alpha=0.1, learning_rate="constant", eta0=0.005, shuffle=False, max_iter=3, tol=None
    ).fit(X, y)
    coef, intercept = baseline.sgd(X, y, 0.005, 0.1, 3)
    close(np.r_[model.coef_, model.intercept_], np.r_[coef, intercept], 1e-12)


@pytest.mark.parametrize("schedule", ["constant", "invscaling", "optimal", "adaptive"])
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
@pytest.mark.parametrize("hold", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_sgd_schedules_are_those_of_scikit_learn(schedule, penalty, hold):
    X, y = regression(80, 5)
    X, weights = X / 5, np.linspace(0.5, 1.5, 80)
    options = {
        "learning_rate": schedule,
        "penalty": penalty,
        "alpha": 0.1,
        "shuffle": False,
        "max_iter": 4,
        "tol": None,
    }
    ours = SGDRegressor(**options).fit(hold(X), y, sample_weight=weights)
    theirs = linear_model.SGDRegressor(**options).fit(X, y, sample_weight=weights)
    close(
        np.r_[ours.coef_, ours.intercept_, ours.t_], np.r_[theirs.coef_, theirs.intercept_, theirs.t_], 1e-12
    )


@pytest.mark.parametrize("average", [False, True, 50])
def test_sgd_batches_continue_as_in_scikit_learn(average):
    X, y = regression(90, 4)
    ours, theirs = (
        kind(eta0=0.01, shuffle=False, average=average) for kind in (SGDRegressor, linear_model.SGDRegressor)
    )
    for rows in np.split(np.arange(90), 3):
        close(ours.partial_fit(X[rows], y[rows]).coef_, theirs.partial_fit(X[rows], y[rows]).coef_)
    close(ours.intercept_, theirs.intercept_)
    assert len(ours.loss_curve_) == 3


@pytest.mark.parametrize("seed", range(5))
def test_sgd_on_raw_columns(seed):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert excess(SGDRegressor(random_state=seed).fit(X, y), X, y) < 0.02


def test_sgd_on_car_prices():
    table = np.genfromtxt(shared("accord_sedan_training.csv"), delimiter=",", names=True)
    X, y = np.column_stack([table["mileage"], table["year"]]), table["price"]
    assert excess(SGDRegressor(random_state=0).fit(X, y), X, y) < 0.02


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("n", [500, 40_001])
@pytest.mark.parametrize("unit", [1e-9, 1e15])
def test_sgd_on_sorted_rows_in_any_units(shuffle, n, unit):
    X, y = regression(n, 6)
    order, weights = np.argsort(y), 100.0 * (1 + np.arange(n) % 3)
    X, y = X[order] * np.geomspace(1, 1e6, 6), y[order] * unit
    assert (
        excess(SGDRegressor(shuffle=shuffle, random_state=0).fit(X, y, sample_weight=weights), X, y, weights)
        < 0.02
    )


@pytest.mark.parametrize(("n", "p", "density"), [(3000, 40, 0.5), (3000, 900, 0.01)])
@pytest.mark.parametrize("standardize", [None, "zscore"])
@pytest.mark.parametrize("average", [False, 30_000])
def test_sgd_minimises_the_elastic_net_objective(n, p, density, standardize, average):
    X, y = sparse_regression(n, p, density)
    options, scale = (
        {"alpha": 0.002, "l1_ratio": 0.5, "standardize": standardize},
        X.toarray().std(axis=0) if standardize else 1,
    )

    def objective(model):
        coef = model.coef_ * scale
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.001 * (np.abs(coef).sum() + coef @ coef / 2)

    model = SGDRegressor(penalty="elasticnet", random_state=0, average=average, **options).fit(X, y)
    assert objective(model) < 1.03 * objective(ElasticNet(**options).fit(X, y))


def test_sgd_on_a_stream_of_unscaled_rows():
    X, y = regression(20_000, 4)
    X, model = X * [1, 1e3, 1e5, 10] + 1e4, SGDRegressor(random_state=0)
    for rows in np.split(np.arange(20_000), [1, 2, *range(100, 20_000, 500)]):
        model.partial_fit(X[rows], y[rows])
    assert excess(model, X, y) < 0.05


def test_sgd_options():
    X, y = regression(400, 4)
    first, again, other = (SGDRegressor(random_state=seed).fit(X, y) for seed in (0, 0, 1))
    assert (first.coef_ == again.coef_).all() and (first.coef_ != other.coef_).all()
    assert excess(SGDRegressor(early_stopping=True, random_state=0).fit(X, y), X, y) < 0.05
    resumed = SGDRegressor(eta0=1e-9, max_iter=1, tol=None).fit(X, y, first.coef_, first.intercept_)
    close(resumed.coef_, first.coef_, 1e-6)
    close(again.sparsify().predict(X), first.predict(X))
    with pytest.raises(ValueError, match="loss"):
        SGDRegressor("huber").fit(X, y)
    with pytest.raises(
        ValueError, match=f"largest stable step for every sample is {2 / (1 + (X * X).sum(1).max()):.6g}"
    ):
        SGDRegressor(learning_rate="constant", eta0=5.0).fit(X, y)


def test_gd_hands_hopeless_columns_to_the_closed_form():
    t = np.linspace(0, 1, 200)
    X, y = t[:, None] ** np.arange(1, 13), np.sin(6 * t) + 0.1 * np.sin(1e4 * t)
    model = GDRegressor().fit(X, y)
    assert model.solver_ == "qr"
    close(model.coef_, np.hstack(exact_least_squares(X, y))[:-1], 1e-7)


def test_sgd_goes_on_from_coefficients_that_the_user_sets():
    model, (X, y) = SGDRegressor(eta0=1e-9), regression(5, 3)
    for coef in np.arange(3.0), -np.arange(3.0):
        model.coef_ = coef
        close(model.partial_fit(X, y).coef_, coef, 1e-6)


@pytest.mark.parametrize(("n", "p", "dtype"), [(500, 7, "f8"), (3000, 1001, "f8"), (70_001, 50, "f4")])
def test_sgd_does_not_depend_on_the_layout(n, p, dtype):
    X, y = regression(n, p)
    X, weights = X.astype(dtype), np.linspace(0.5, 2, n)
    model = SGDRegressor(max_iter=2, tol=None, random_state=0, early_stopping=True)
    want = model.fit(X, y, sample_weight=weights).coef_
    for held in np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2]:
        close(model.fit(held, y, sample_weight=weights).coef_, want, 1e-6)


@pytest.mark.parametrize("options", [{}, {"average": True}, {"penalty": "l1"}, {"learning_rate": "constant"}])
def test_sgd_ignores_empty_columns(options):
    X, y = sparse_regression(400, 900, 0.02)
    spread = sparse.csr_array((X.data, X.indices * 40, X.indptr), (400, 36_000))
    narrow, wide = (SGDRegressor(alpha=1e-3, random_state=0, **options) for _ in range(2))
    for rows in slice(0, 300), slice(300, 310), slice(310, 400):
        narrow.partial_fit(X[rows], y[rows])
        wide.partial_fit(spread[rows], y[rows])
    close(wide.coef_[::40], narrow.coef_)
    close(wide.loss_curve_, narrow.loss_curve_)
    assert np.count_nonzero(wide.coef_) == np.count_nonzero(narrow.coef_) > 100
