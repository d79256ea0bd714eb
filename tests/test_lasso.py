import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastreg import ElasticNet, Lasso, LinearRegression, Ridge, baseline, enet_path, lasso_path
from fastreg._solvers.working_set import WorkingSet

from helpers import (
    close,
    column_scale,
    kkt_violation,
    largest_alpha,
    lasso_objective,
    regression,
    shared,
    sparse_regression,
)

STORAGES = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]


@settings(max_examples=250)
@given(
    shape=st.sampled_from([(2, 1), (5, 3), (40, 8), (15, 60), (300, 150), (60, 900), (4000, 110)]),
    rho=st.sampled_from([0.0, 0.7, 0.995]),
    depth=st.sampled_from([1.1, 0.3, 1e-2, 1e-4]),
    l1_ratio=st.sampled_from([1.0, 1.0, 0.5, 0.01]),
    hold=st.sampled_from(STORAGES),
    standardize=st.sampled_from([None, "zscore", "minmax"]),
    solver=st.sampled_from(["auto", "gram", "working_set"]),
    twists=st.sets(
        st.sampled_from(["weights", "factors", "bounds", "twins", "units", "zeros", "origin", "path"])
    ),
    seed=st.integers(0, 1000),
)
def test_optimality_conditions(shape, rho, depth, l1_ratio, hold, standardize, solver, twists, seed):
    (n, p), rng = shape, np.random.default_rng(seed)
    X, y = regression(n, p, seed, rho)
    alpha = depth * largest_alpha(X, y)
    if "twins" in twists:
        X[:, -1], X[:, p // 2] = X[:, 0], 1.0
    if "zeros" in twists:
        X *= rng.random(shape) < 0.2
    if "units" in twists:
        X *= 10 ** rng.uniform(-2, 2, p)
    weights = rng.integers(3, size=n) + (np.arange(n) < 2) * 0.5 if "weights" in twists else None
    factors = rng.choice([0, 0.3, 1, 4], p, p=[0.04, 0.32, 0.32, 0.32]) if "factors" in twists else np.ones(p)
    bounds = -np.inf, np.inf
    if "bounds" in twists:
        bounds = (
            rng.choice([-np.inf, -0.2, 0, 0.01], p, p=[0.4, 0.3, 0.28, 0.02]),
            rng.choice([np.inf, 0.3, 0.01], p),
        )
    options = {
        "l1_ratio": l1_ratio, "fit_intercept": "origin" not in twists, "standardize": standardize, "solver": solver,
        "penalty_factor": factors, "bounds": bounds if "bounds" in twists else None,
    }  # fmt: skip
    if "path" in twists:
        alphas = alpha * np.geomspace(20, 1, 20)
        _, coefs, _, intercepts = enet_path(
            hold(X), y, alphas=alphas, sample_weight=weights, return_intercept=True, **options
        )
        solutions = zip(coefs.T, intercepts, alphas, strict=True)
    else:
        model = ElasticNet(alpha, **options).fit(hold(X), y, weights)
        solutions = [(model.coef_, model.intercept_, alpha)]
    for solution in solutions:
        scale = column_scale(X, standardize, weights)
        assert kkt_violation(X, y, *solution, l1_ratio, weights, factors / 1, scale, bounds) < 1e-3 * max(
            1, factors.max()
        )


def test_the_plain_loop_agrees():
    X, y = regression(60, 12)
    model = Lasso(0.1).fit(X, y)
    close(np.r_[model.coef_, model.intercept_], np.hstack(baseline.lasso(X, y, 0.1)))


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("targets", [None, 1, 3, 20])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
def test_attributes_match_scikit_learn(name, targets, options):
    X, y = regression(50, 9, targets=targets)
    weights = np.linspace(0.1, 3, 50)
    ours = {"Lasso": Lasso, "ElasticNet": ElasticNet}[name](0.1, **options).fit(X, y, weights)
    theirs = getattr(linear_model, name)(0.1, tol=1e-14, max_iter=10**5, **options).fit(X, y, weights)
    close(ours.coef_, theirs.coef_, 1e-6)
    close(ours.predict(X), theirs.predict(X), 1e-6)
    close(ours.sparse_coef_.toarray(), theirs.sparse_coef_.toarray(), 1e-6)
    for attribute in ("intercept_", "dual_gap_", "n_iter_"):
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))


@pytest.mark.parametrize("tol", [None, 1e-2, 1e-4])
@pytest.mark.parametrize(
    "data", [lambda: regression(100, 2000, rho=0.9), lambda: sparse_regression(2000, 4000, 0.005)]
)
def test_the_gap_bounds_the_excess(tol, data):
    X, y = data()
    alpha = 0.01 * largest_alpha(X, y)
    model, best = (
        Lasso(alpha, tol=tol).fit(X, y),
        linear_model.Lasso(alpha, tol=1e-13, max_iter=10**6).fit(X, y),
    )
    reached, least = (lasso_objective(X, y, fit.coef_, alpha) for fit in (model, best))
    assert reached - least - 1e-12 <= model.dual_gap_ <= (1e-6 * least if tol is None else tol * y.var())


def test_a_float32_gram_matrix_costs_no_accuracy():
    X, y = regression(20_000, 130)
    model = Lasso(1e-8).fit(X, y)
    assert kkt_violation(X, y, model.coef_, model.intercept_, 1e-8) < 1e-3


@pytest.mark.parametrize("solver", ["gram", "working_set"])
def test_running_out_of_sweeps_warns_with_a_true_gap(solver):
    X, y = regression(300, 700, rho=0.9)
    with pytest.warns(ConvergenceWarning, match="duality gap of .* Raise max_iter"):
        model = Lasso(1e-3, max_iter=1, solver=solver).fit(X, y)
    excess = lasso_objective(X, y, model.coef_, 1e-3) - lasso_objective(
        X, y, Lasso(1e-3).fit(X, y).coef_, 1e-3
    )
    assert 0 < excess <= model.dual_gap_


@pytest.mark.parametrize("solver", ["gram", "working_set"])
def test_warm_start(solver):
    X, y = regression(80, 300)
    model = Lasso(0.05, warm_start=True, solver=solver).fit(X, y)
    assert model.n_iter_ > 2 >= model.fit(X, y).n_iter_
    close(model.set_params(alpha=0.02).fit(X, y).coef_, Lasso(0.02).fit(X, y).coef_, 1e-6)


def test_the_ends_of_the_penalty():
    X, y = regression(40, 60)
    close(ElasticNet(0.2, l1_ratio=0).fit(X, y).coef_, Ridge(40 * 0.2).fit(X, y).coef_)
    close(Lasso(0).fit(X, y).coef_, LinearRegression().fit(X, y).coef_)
    coefs = enet_path(X[:, :9], y, l1_ratio=0, alphas=[0.2, 0], fit_intercept=True)[1]
    close(coefs.T, [Ridge(alpha).fit(X[:, :9], y).coef_ for alpha in (8, 0)])


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("p", [10, 500])
def test_scaling_y_and_alpha(unit, p):
    X, y = regression(50, p)
    close(Lasso(0.05 * unit).fit(X, y * unit).coef_ / unit, Lasso(0.05).fit(X, y).coef_, 1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"positive": True}, {"alphas": [0.1, 2, 0.5]}, {"alphas": 7, "eps": 0.1}]
)
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_paths_match_scikit_learn(options, l1_ratio):
    X, y = regression(60, 10)
    ours = enet_path(X, y, l1_ratio=l1_ratio, return_n_iter=True, **options)
    theirs = linear_model.enet_path(
        X, y, l1_ratio=l1_ratio, tol=1e-14, max_iter=10**5, **({"alphas": 100} | options)
    )
    close(ours[0], theirs[0])
    close(ours[1], theirs[1], 1e-6)
    assert len(ours[2]) == len(ours[3]) == len(ours[0])


@pytest.mark.parametrize("solver", ["gram", "working_set"])
def test_the_grid_starts_where_the_first_penalised_column_moves(solver):
    X, y = regression(80, 30)
    factors = np.r_[0, 0, np.linspace(0.5, 2, 28)]
    coefs = lasso_path(X, y, alphas=2, eps=0.999, penalty_factor=factors, fit_intercept=True, solver=solver)[
        1
    ]
    assert np.count_nonzero(np.abs(coefs) > 1e-12, axis=0).tolist() == [2, 3]


def test_near_infrared_spectra():
    table = np.loadtxt(shared("gasoline.csv"), delimiter=",", skiprows=1)
    X, y = table[:, 1:], table[:, 0]
    alphas, coefs, _, intercepts = lasso_path(X, y, eps=1e-5, fit_intercept=True, return_intercept=True)
    assert (
        max(kkt_violation(X, y, *solution) for solution in zip(coefs.T, intercepts, alphas, strict=True))
        < 1e-3
    )


def test_a_dense_elastic_net_on_wide_data():
    X, y = regression(40, 6000)
    model = ElasticNet(0.5, l1_ratio=0.001).fit(X, y)
    assert np.count_nonzero(model.coef_) > 2000
    assert kkt_violation(X, y, model.coef_, model.intercept_, 0.5, 0.001) < 1e-6


@pytest.mark.parametrize("model", [Lasso(1e-3), Ridge(), LinearRegression()])
def test_wide_sparse_data_stays_sparse(model):
    X, y = sparse_regression(200, 50_000, 0.002)
    model.fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 50_000 * 8 / 5


def test_progress(capsys):
    lasso_path(*regression(30, 5), alphas=13, progress=True)
    assert "13/13" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": -1}, {"alpha": np.nan}, {"l1_ratio": 2}, {"penalty_factor": [1, 2]}, {"penalty_factor": -1},
        {"bounds": (1, 0)}, {"bounds": 3}, {"bounds": (np.nan, 1)}, {"max_iter": 0}, {"tol": "tight"},
        {"solver": "lars"}, {"standardize": True}, {"selection": "best"}, {"fit_intercept": "yes"},
    ],
)  # fmt: skip
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ElasticNet(**options).fit(*regression(10, 3))


def test_paths_refuse_many_targets():
    with pytest.raises(ValueError, match="multi-task"):
        lasso_path(*regression(10, 3, targets=2))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("shape", "rho", "l1_ratio", "twist"),
    [
        ((1501, 1400), 0.3, 1, None), ((1501, 1400), 0.98, 0.3, "weights"), ((1003, 2500), 0.6, 1, "float32"),
        ((1003, 2500), 0.6, 1, "bounds"), ((301, 7500), 0.6, 1, "weights"), ((1501, 1400), 0.6, 1, "tiny"),
        ((1501, 1400), 0.6, 1, "twins"), ((1501, 1400), 0.6, 1, "warm"),
    ],
)  # fmt: skip
def test_low_precision_steps_cost_no_accuracy(shape, rho, l1_ratio, twist, order):
    X, y = regression(*shape, rho=rho)
    X = np.array(X * (1e-25 if twist == "tiny" else 1), "f4" if twist == "float32" else "f8", order=order)
    if twist == "twins":
        X[:, 700:] = X[:, :700] * (1 + 1e-7 * np.random.default_rng(0).standard_normal((len(X), 700)))
    weights = np.arange(len(y)) % 3 if twist == "weights" else None
    bounds = (-0.05, np.r_[-0.01, np.full(shape[1] - 1, np.inf)]) if twist == "bounds" else (-np.inf, np.inf)
    alpha = 0.01 * largest_alpha(X, y)
    model = ElasticNet(2 * alpha, l1_ratio=l1_ratio, bounds=bounds, warm_start=twist == "warm")
    model.fit(X, y, weights).set_params(alpha=alpha).fit(X, y, weights)
    solution = model.coef_.astype(float), float(model.intercept_), alpha
    ones = np.ones(shape[1])
    violation = kkt_violation(X.astype(float), y, *solution, l1_ratio, weights, ones, ones, bounds)
    assert violation < (1e-3 if twist == "float32" else 1e-4)


@pytest.mark.parametrize("count", [2, 7, 29])
@pytest.mark.parametrize("hold", [sparse.csc_array, lambda X: X.toarray()])
def test_alphas_solved_side_by_side_match_those_solved_alone(count, hold):
    X, y = sparse_regression(60, 9000, 0.05)
    alphas = largest_alpha(X, y) * np.geomspace(30, 10, count)
    coefs = enet_path(hold(X), y, alphas=alphas, l1_ratio=0.002, fit_intercept=True)[1]
    assert np.count_nonzero(coefs[:, -1]) > 1000
    for k in 0, count // 2, -1:
        close(coefs[:, k], ElasticNet(alphas[k], l1_ratio=0.002).fit(X, y).coef_, 1e-4)


def test_many_sparse_columns_take_a_few_vectors():
    X, y = sparse_regression(2000, 500_000, 2e-4)
    model, X = Lasso(0.6 * largest_alpha(X, y)), X.tocsc()
    model.fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * model.coef_.nbytes


@pytest.mark.parametrize("shape", [(1000, 450), (1000, 2200), (300, 900)])
def test_an_alpha_that_zeroes_everything(shape):
    X, y = regression(*shape)
    model = Lasso(2 * largest_alpha(X, y)).fit(X, y)
    assert not model.coef_.any()
    close(model.intercept_, y.mean())


@pytest.mark.parametrize("twist", [None, "bounds", "factors", "path"])
@pytest.mark.parametrize("n", [40, 260])
def test_a_wide_elastic_net_on_one_common_factor(n, twist):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 1)) + 0.05 * rng.standard_normal((n, 3000))
    y, ones = X[:, :20] @ rng.standard_normal(20) + rng.standard_normal(n), np.ones(3000)
    factors = np.r_[0, 0, ones[2:]] if twist == "factors" else ones
    bounds = (-0.02, 0.1) if twist == "bounds" else (-np.inf, np.inf)
    options = {"l1_ratio": 0.05, "penalty_factor": factors, "bounds": bounds, "fit_intercept": True}
    alphas = 0.01 * np.geomspace(1, 2, 10 if twist == "path" else 1)
    alphas, coefs, _, intercepts = enet_path(X, y, alphas=alphas, return_intercept=True, **options)
    assert np.count_nonzero(coefs[:, -1]) > 2 * n
    for solution in zip(coefs.T, intercepts, alphas, strict=True):
        assert kkt_violation(X, y, *solution, 0.05, None, factors, ones, bounds) < 1e-3


@pytest.mark.parametrize(("n", "p", "depth"), [(300, 4000, 2e-3), (200, 5000, 2e-4)])
def test_a_wide_lasso_whose_rough_solutions_outnumber_the_rows(n, p, depth):
    X, rng = regression(n, p, rho=0.99)[0], np.random.default_rng(1)
    signal = X[:, :: p // 50] @ rng.standard_normal(50)
    y = signal + signal.std() / 3 * rng.standard_normal(n)
    model = Lasso(depth * largest_alpha(X, y)).fit(X, y)
    assert kkt_violation(X, y, model.coef_, model.intercept_, model.alpha) < 1e-3
    assert model.n_iter_ < 2000


@pytest.mark.parametrize(("shared_part", "bounds"), [(20.0, (-np.inf, np.inf)), (0.0, (1e-4, np.inf))])
def test_a_tiny_alpha_on_thousands_of_columns_that_sweeps_leave_active(shared_part, bounds):
    X, y = regression(20, 4000, rho=0.99)
    X += shared_part * np.random.default_rng(0).standard_normal((20, 1))
    model = Lasso(1e-5 * largest_alpha(X, y), bounds=bounds).fit(X, y)
    assert kkt_violation(X, y, model.coef_, model.intercept_, model.alpha, bounds=bounds) < 1e-3


@pytest.mark.parametrize("rho", [0.3, 0.995])
@pytest.mark.parametrize("depth", [1.5, 0.2, 0.01])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
@pytest.mark.parametrize("twist", ["plain", "weights", "bounds", "float32", "no intercept"])
def test_sweeps_over_all_columns_and_their_hand_over(rho, depth, l1_ratio, twist):
    X, y = regression(250, 300, rho=rho)
    X[:, 7], X = 2.0, X.astype("f4" if twist == "float32" else "f8", copy=False)
    weights, bounds = np.arange(250) % 3 * 1.0 if twist == "weights" else None, (-0.3, 0.5)
    options = {"bounds": bounds} if twist == "bounds" else {}
    alpha = depth * largest_alpha(X, y) / l1_ratio
    model = ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=twist != "no intercept", **options)
    model.fit(X, y, sample_weight=weights)
    assert kkt_violation(X, y, model.coef_, model.intercept_, alpha, l1_ratio, weights, **options) < 2e-3


@pytest.mark.parametrize(("n", "p", "count"), [(60, 450, 60), (150, 2000, 25)])
def test_an_elastic_net_path_on_the_factor_of_an_earlier_alpha(n, p, count):
    X, y = regression(n, p, rho=0.9)
    alphas, coefs, _, intercepts = enet_path(
        X, y, l1_ratio=0.1, alphas=count, eps=0.005, fit_intercept=True, return_intercept=True
    )
    assert np.count_nonzero(coefs[:, -1]) > n
    for alpha, coef, intercept in zip(alphas, coefs.T, intercepts, strict=True):
        assert kkt_violation(X, y, coef, intercept, alpha, 0.1) < 1e-3


def test_a_coarse_path_on_correlated_columns_takes_few_passes(monkeypatch):
    X, rng, passes = regression(100, 8000, rho=0.99)[0], np.random.default_rng(1), []
    y, slopes = X[:, ::160] @ rng.standard_normal(50), WorkingSet.slopes
    monkeypatch.setattr(
        WorkingSet, "slopes", lambda *args, **named: passes.append(1) or slopes(*args, **named)
    )
    lasso_path(X, y, alphas=20, eps=0.05, fit_intercept=True)
    assert 0 < len(passes) < 15


@pytest.mark.parametrize(("period", "solver"), [(1, "working_set"), (2, "gram")])
def test_a_large_alpha_on_tall_data_whose_sample_may_have_no_weight(period, solver):
    X, y = regression(8000, 260)
    weights = 1.0 * (np.arange(len(y)) % period == period - 1)
    model = Lasso(0.5 * largest_alpha(X, y)).fit(X, y, sample_weight=weights)
    assert kkt_violation(X, y, model.coef_, model.intercept_, model.alpha, weights=weights) < 1e-3
    assert model.solver_ == solver


@pytest.mark.parametrize("eps", [0.05, 0.01])
def test_paths_on_either_side_of_the_choice_by_depth(eps):
    X, y = regression(700, 520)
    alphas, coefs, _, intercepts = lasso_path(
        X, y, alphas=12, eps=eps, fit_intercept=True, return_intercept=True
    )
    assert alphas[0] == pytest.approx(largest_alpha(X, y))
    assert kkt_violation(X, y, coefs[:, -1], intercepts[-1], alphas[-1]) < 1e-3
