import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context, linear_model
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline

from fastreg import ElasticNetCV, Lasso, LassoCV, Ridge, RidgeCV, lasso_path

from helpers import close, column_scale, exact_least_squares, regression, sparse_regression, svd_ridge

SPLITTERS = [
    KFold(3), KFold(4, shuffle=True, random_state=0), GroupKFold(3), TimeSeriesSplit(3),
    ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0),
    RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
]  # fmt: skip


@pytest.mark.parametrize("cv", SPLITTERS)
@pytest.mark.parametrize("solver", ["gram", "working_set"])
@pytest.mark.parametrize(
    ("n", "hold", "options"),
    [
        (60, np.asarray, {}),
        (60, sparse.csr_array, {"standardize": "zscore"}),
        (9000, np.asfortranarray, {"standardize": "minmax", "fit_intercept": False}),
    ],
)
def test_errors_are_those_of_a_loop_over_folds(cv, solver, n, hold, options):
    X, y = regression(n, 16)
    X[n // 3 :, 0] = 0.1  # constant in one training fold
    weights, groups = np.arange(n) % 4 * 1.0, np.arange(n) % 7 if isinstance(cv, GroupKFold) else None
    model = LassoCV(alphas=5, cv=cv, solver=solver, **options).fit(hold(X), y, weights, groups)

    def error(alpha, train, test):
        fitted = Lasso(alpha, **options).fit(X[train], y[train], weights[train]).predict(X[test])
        return np.average((y[test] - fitted) ** 2, weights=weights[test])

    close(
        model.mse_path_, [[error(a, *split) for split in cv.split(X, y, groups)] for a in model.alphas_], 1e-5
    )
    close(
        model.coef_path_,
        lasso_path(X, y, alphas=5, sample_weight=weights, **({"fit_intercept": True} | options))[1],
        1e-5,
    )
    close(model.predict(X), Lasso(model.alpha_, **options).fit(X, y, weights).predict(X), 1e-5)


@pytest.mark.parametrize(
    "options", [{"l1_ratio": [0.2, 1]}, {"l1_ratio": [0.2, 1], "alphas": [0.01, 1, 0.1]}, {"positive": True}]
)
def test_elastic_net_matches_scikit_learn(options):
    X, y = regression(73, 12, noise=3)
    weights, options = np.linspace(0.2, 2, 73), {"alphas": 12} | options
    ours = ElasticNetCV(**options).fit(X, y, weights)
    theirs = linear_model.ElasticNetCV(tol=1e-13, max_iter=10**5, **options).fit(X, y, weights)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        close(getattr(ours, name), getattr(theirs, name), 1e-6)


def test_one_standard_error_rule():
    X, y = regression(80, 30, noise=3)
    model = LassoCV(rule="1se").fit(X, y)
    mean, best = model.mse_path_.mean(axis=1), model.mse_path_.mean(axis=1).argmin()
    assert (
        model.alpha_ == model.alphas_[mean <= mean[best] + model.mse_path_[best].std(ddof=1) / 5**0.5].max()
    )
    assert model.alpha_ > model.alphas_[best]


@pytest.mark.parametrize("model", [Lasso(), LassoCV(), LassoCV(solver="working_set"), RidgeCV()])
def test_constant_target(model):
    model.fit(regression(30, 4)[0], np.full(30, 0.1))
    assert not model.coef_.any() and model.intercept_ == 0.1


def test_progress_and_refusals(capsys):
    X, Y = regression(30, 4, targets=2)
    LassoCV(alphas=10, cv=3, progress=True).fit(X, Y[:, 0])
    assert "40/40" in capsys.readouterr().err
    with pytest.raises(ValueError, match="one target"):
        LassoCV().fit(X, Y)
    with pytest.raises(ValueError, match="GroupKFold"):
        LassoCV().fit(X, Y[:, 0], groups=np.arange(30))


def twisted(kind):
    X, y = regression(*{"wide": (14, 40), "square": (14, 13), "wide units": (14, 40)}.get(kind, (25, 5)))
    if "units" in kind:
        X[:, :2] *= [1e7, 1e-5]
    if kind == "twins":
        X[:, 1] = X[:, 0] + 2
    if kind == "lone row":
        X[:, 1] = np.arange(25) == 3
    return X, y


@pytest.mark.parametrize("kind", ["tall", "wide", "square", "units", "wide units", "twins", "lone row"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_leave_one_out_is_exact_at_tiny_alphas(kind, intercept, hold):
    (X, y), alphas = twisted(kind), [1e-14, 1e-6, 3.0]
    weights = np.arange(len(y)) % 5 * 1.0
    model = RidgeCV(alphas, fit_intercept=intercept, store_cv_results=True).fit(hold(X), y, weights)

    def error(alpha, train, test):
        fitted = (
            Ridge(alpha, fit_intercept=intercept).fit(X[train], y[train], weights[train]).predict(X[test])
        )
        return (weights[test] * (y[test] - fitted) ** 2)[0]

    close(model.cv_results_, [[error(a, *split) for a in alphas] for split in LeaveOneOut().split(X)], 1e-6)
    close(model.coef_, Ridge(model.alpha_, fit_intercept=intercept).fit(X, y, weights).coef_, 1e-8)


@pytest.mark.parametrize("shape", [(40, 5), (20, 45), (7000, 30)])
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {}, {"alpha_per_target": True, "store_cv_results": True}, {"scoring": "r2", "store_cv_results": True},
        {"scoring": "neg_mean_absolute_error", "alpha_per_target": True}, {"cv": 4},
        {"cv": TimeSeriesSplit(3), "scoring": "neg_mean_squared_error"}, {"cv": 3, "fit_intercept": False},
    ],
)  # fmt: skip
def test_ridge_matches_scikit_learn(shape, targets, options):
    X, y = regression(*shape, targets=targets, noise=4)
    if targets != 3:  # scikit-learn fails or changes shape here
        options = options | {"alpha_per_target": False}
    weights, alphas = np.linspace(0.5, 2, len(X)), [0.1, 3, 40, 500]
    ours, theirs = (kind(alphas, **options).fit(X, y, weights) for kind in (RidgeCV, linear_model.RidgeCV))
    for name in {"alpha_", "best_score_", "coef_", "intercept_", "cv_results_"} & set(vars(theirs)):
        close(getattr(ours, name), getattr(theirs, name), 1e-7)


@pytest.mark.parametrize("cv", [None, 3])
def test_ridge_on_tall_sparse_data(cv):
    X, y = sparse_regression(50_000, 10, 0.1)
    close(RidgeCV(cv=cv).fit(X, y).best_score_, RidgeCV(cv=cv).fit(X.toarray(), y).best_score_)


def test_folds_of_one_row_are_scored_by_their_error():
    X, y = regression(30, 5)
    explicit, built_in = (RidgeCV([1e4, 1, 0.01], cv=cv).fit(X, y) for cv in (LeaveOneOut(), None))
    close([explicit.alpha_, explicit.best_score_], [built_in.alpha_, built_in.best_score_])


@pytest.mark.parametrize("kind", [LassoCV, RidgeCV])
def test_groups_are_routed_to_the_splitter(kind):
    (X, y), groups = regression(40, 3), np.arange(40) % 5
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(kind(cv=GroupKFold(3))).fit(X, y, groups=groups)
    close(routed[0].coef_, kind(cv=GroupKFold(3)).fit(X, y, groups=groups).coef_)


def test_a_scorer_that_takes_no_weights():
    with pytest.warns(UserWarning, match="scored without"):
        assert RidgeCV(cv=3, scoring="neg_max_error").fit(*regression(30, 2), np.ones(30)).best_score_ < 0


@pytest.mark.parametrize(("n", "p"), [(90, 35), (41, 40), (40, 40), (36, 120)])
@pytest.mark.parametrize(
    "twist", ["plain", "weights", "no intercept", "zscore", "sparse", "twins", "units", "exact"]
)
@pytest.mark.parametrize("smallest", [0.1, 1e-9])
def test_leave_one_out_on_many_columns_is_a_loop_over_rows(n, p, twist, smallest):
    X, Y = regression(n, p, targets=2, noise=0.0 if twist == "exact" else 1.0)
    X[:, 3] = (
        5.0
        if twist == "zscore"
        else X[:, 2]
        if twist == "twins"
        else X[:, 3] * (1e5 if twist == "units" else 1)
    )
    weights = np.linspace(0.2, 3, n) if twist == "weights" else np.ones(n)
    intercept, standardize = twist != "no intercept", "zscore" if twist == "zscore" else None
    alphas, scale, want = [smallest, 3.0, 500.0], column_scale(X, standardize), np.empty((n, 2, 3))
    for i, k in np.ndindex(n, 3):
        others = np.arange(n) != i
        coef, level = svd_ridge(X[others], Y[others], alphas[k], weights[others], intercept, scale)
        want[i, :, k] = weights[i] * (Y[i] - coef @ X[i] - level) ** 2
    held = sparse.csr_array(X) if twist == "sparse" else X
    for keep in True, False:
        model = RidgeCV(alphas, fit_intercept=intercept, standardize=standardize, store_cv_results=keep)
        model.fit(held, Y, sample_weight=weights if twist == "weights" else None)
        assert model.alpha_ == alphas[want.mean(axis=(0, 1)).argmin()]
        assert -model.best_score_ == pytest.approx(want.mean(axis=(0, 1)).min(), rel=1e-6, abs=1e-15)
        close(model.coef_, svd_ridge(X, Y, model.alpha_, weights, intercept, scale)[0], 1e-7)
        if keep:
            close(model.cv_results_, want, 1e-6)


@pytest.mark.parametrize(
    ("n", "p", "twist", "alpha"),
    [
        (60, 5, "far row", 1.0),
        (60, 5, "heavy row", 1.0),
        (7, 6, "offset", 1e-6),
        (6, 8, "heavy offset", 1.0),
        (40, 5, "level", 1e-6),
    ],
)
def test_left_out_errors_against_fractions(n, p, twist, alpha):
    X, y = regression(n, p, noise=1e-4 if twist == "level" else 1.0)
    weights, intercept = np.ones(n), twist != "level"
    X[0] *= 1e6 if twist == "far row" else 1
    X += 1e8 * ("offset" in twist)
    weights[0] = 1e7 if "heavy" in twist else 1
    if twist == "level":
        X[:, 0] = 1e5
        X[:, 1], y = X[:, 2] + 1e-5 * X[:, 1], X[:, 2:] @ np.arange(3.0) + 1e5 + 1e-4 * np.sin(y)
    model = RidgeCV([alpha], fit_intercept=intercept, store_cv_results=True).fit(X, y, weights)
    for row in 0, 1:
        others = np.arange(n) != row
        # With an intercept, measuring from the row changes nothing, and spares the oracle a cancellation.
        Z = X - X[row] * intercept
        coef, level = exact_least_squares(Z[others], y[others], intercept, weights[others], alpha)
        want = weights[row] * (y[row] - Z[row] @ coef - level) ** 2
        assert model.cv_results_[row, 0] == pytest.approx(want, rel=1e-5)
