"""partial_fit, memory maps and Dask, against fits in memory."""

import os
import pickle
import signal
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit

import fastreg
from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, LinearRegression, Ridge, RidgeCV, SGDRegressor

from helpers import close, digits, exact_least_squares, nist, regression

STREAMED = [
    LinearRegression(), LinearRegression(positive=True), LinearRegression(tol=0.4), Ridge(2.0), Lasso(0.05),
    ElasticNet(0.05), ElasticNet(0.05, l1_ratio=0),
]  # fmt: skip
VALIDATED = [
    LassoCV(alphas=8), ElasticNetCV(l1_ratio=[0.5, 1], alphas=8, cv=KFold(3, shuffle=True, random_state=0)),
    RidgeCV([0.1, 30, 900], cv=4), RidgeCV([0.1, 30, 900], cv=TimeSeriesSplit(3), standardize="minmax"),
]  # fmt: skip


def assert_same(got, want, tolerance=1e-8):
    close(np.c_[np.atleast_2d(got.coef_), np.ravel(got.intercept_ + 0 * got.coef_.T[0])],
          np.c_[np.atleast_2d(want.coef_), np.ravel(want.intercept_ + 0 * want.coef_.T[0])], tolerance)  # fmt: skip
    for name in ("alpha_", "mse_path_", "best_score_", "rank_"):
        if hasattr(want, name):
            close(getattr(got, name), getattr(want, name), 1e-6)
    if hasattr(want, "singular_"):
        close(got.singular_[: got.rank_], want.singular_[: want.rank_], 1e-6)


@given(
    model=st.sampled_from(STREAMED), shape=st.sampled_from([(60, 5), (9, 14), (20_000, 16)]),
    cuts=st.sets(st.floats(0, 1), max_size=12), standardize=st.sampled_from([None, "zscore", "minmax"]),
    twists=st.sets(st.sampled_from(["weights", "origin", "targets", "dependent", "sparse"])),
)  # fmt: skip
def test_any_split_gives_the_fit_on_all_rows(model, shape, cuts, standardize, twists):
    X, y = regression(*shape, targets=2 if "targets" in twists else None)
    if "dependent" in twists and not model.positive:
        X[:, 0], X[:, 1] = 0.1, 2 * X[:, 2] - X[:, 3]
    weights = (np.arange(len(X)) % 3 if "weights" in twists else np.ones(len(X))) * 1.0
    model = clone(model).set_params(fit_intercept="origin" not in twists, standardize=standardize)
    want = clone(model).fit(X, y, weights)
    for rows in np.split(np.arange(len(X)), sorted({1, 2} | {1 + int(cut * (len(X) - 2)) for cut in cuts})):
        chunk = sparse.csr_array(X[rows]) if "sparse" in twists else X[rows]
        model = pickle.loads(pickle.dumps(model.partial_fit(chunk, y[rows], weights[rows])))
    if model.positive or isinstance(model, Lasso):  # the fit is unique even where the coefficients are not
        close(model.predict(X[weights > 0]), want.predict(X[weights > 0]), 1e-5)
    else:
        assert_same(model, want, 1e-6)


@pytest.mark.parametrize("size", [1, 7, 41])
def test_filip_in_chunks(size):
    (X, y, _, certified), model = nist("Filip"), LinearRegression()
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    assert digits(np.r_[model.intercept_, model.coef_], certified[:, 0]) >= 6


def test_timestamps_in_chunks():
    stamps, y, model = (
        1_700_000_000_000_000_001 + 7777 * np.arange(12)[:, None] ** 2,
        np.sin(np.arange(12)),
        LinearRegression(),
    )
    for rows in np.split(np.arange(12), [1, 5]):
        model.partial_fit(stamps[rows], y[rows])
    close(model.coef_, exact_least_squares(stamps, y)[0])


@pytest.mark.parametrize("model", STREAMED[3:5])
def test_a_bad_chunk_changes_nothing_and_the_solve_waits(model):
    (X, y), model = regression(50, 3), clone(model)
    model.partial_fit(X[:20], y[:20])
    size = len(pickle.dumps(model.partial_fit(X[20:30], y[20:30])))
    for bad in (X * np.nan, y), (X[:, :2], y), (X, np.c_[y, y]):
        with pytest.raises(ValueError, match=r"NaN|features|targets"):
            model.partial_fit(*bad)
    assert len(pickle.dumps(model.partial_fit(X[30:], y[30:]))) == size and "coef_" not in vars(model)
    want = clone(model).fit(X, y)
    assert_same(model.set_params(alpha=1e9), want)


@pytest.mark.parametrize("model", STREAMED)
def test_partial_fit_goes_on_from_fit_and_fit_starts_over(model):
    X, y = regression(50, 4)
    want = clone(model).fit(X, y)
    assert_same(clone(model).partial_fit(X, -y).fit(X, y), want)
    if not getattr(model, "tol", None):
        assert_same(clone(model).fit(X[:30], y[:30]).partial_fit(X[30:], y[30:]), want)


def test_partial_fit_refuses_to_forget_a_fit():
    X, y = regression(5, 9)
    with pytest.raises(ValueError, match="cannot go on"):
        Ridge().fit(X, y).partial_fit(X, y)


@pytest.mark.parametrize("dtype", ["f4", "i2", ">f8"])
@pytest.mark.parametrize("model", [LinearRegression(), LassoCV(alphas=3)])
def test_a_memory_map_is_never_loaded_whole(tmp_path, dtype, model):
    X = np.random.default_rng(0).integers(99, size=(300_000, 60)).astype(dtype)
    np.save(tmp_path / "X.npy", X)
    y, mapped = np.sin(X[:, 0] / 50.0), np.load(tmp_path / "X.npy", mmap_mode="r")
    want = clone(model).fit(X, y).predict(X)
    tracemalloc.start()
    got = clone(model).fit(mapped, y).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    close(got, want, 1e-6)
    assert peak < X.size * 2


def frame(X, y, weights):
    return pd.DataFrame(X).add_prefix("x").assign(y=y, w=weights)


def holed(data, partitions):
    """Unknown sizes, and an empty partition."""
    edges = np.linspace(0, len(data), partitions).astype(int)
    return dd.from_map(lambda a, b: data.iloc[a:b], [0, *edges[:-1]], [0, *edges[1:]], meta=data.iloc[:0])


FORMS = {
    "arrays": lambda X, y, w: (da.from_array(X, (70, 2)), da.from_array(y, 70), da.from_array(w, 70)),
    "other chunks": lambda X, y, w: (da.from_array(X, (70, -1)), da.from_array(y, 111), w),
    "unknown sizes": lambda X, y, w: (
        da.from_array(X, (70, -1))[da.ones(300, chunks=70) > 0],
        da.from_array(y, 60),
        w,
    ),
    "frames": lambda X, y, w: ((d := holed(frame(X, y, w), 12)).drop(columns=["y", "w"]), d["y"], d["w"]),
    "other partitions": lambda X, y, w: (
        holed(frame(X, y, w), 5).drop(columns=["y", "w"]),
        holed(pd.Series(y), 8),
        w,
    ),
}


@pytest.mark.parametrize("model", [*STREAMED[:5], *VALIDATED], ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_dask_gives_the_answer_in_memory(model, form):
    (X, y), weights = regression(300, 5, noise=6), np.arange(300) % 4 * 1.0
    lazy = FORMS[form](X, y, weights)
    got, want = clone(model).fit(*lazy), clone(model).fit(X, y, weights)
    assert_same(got, want, 1e-6)
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("predict must stay lazy")):
        fitted = got.predict(lazy[0])
    close(fitted.compute(), want.predict(X), 1e-6)
    close(got.score(*lazy), want.score(X, y, weights), 1e-6)


def test_what_dask_input_cannot_do_is_refused():
    X, y = (da.from_array(a, 100) for a in regression(300, 3))
    calls = {
        "leave-one-out and scoring": lambda: RidgeCV().fit(X, y),
        "leave-one-out is not": lambda: LassoCV(cv=LeaveOneOut()).fit(X, y),
        "at most 10000 columns": lambda: Ridge().fit(da.ones((300, 10**6)), y),
        "X is a Dask collection": lambda: SGDRegressor().fit(X, y),
        "but y has 299": lambda: Ridge().fit(X, y[1:]),
        "X contains NaN": lambda: Ridge().fit(X * np.nan, y),
    }
    for message, call in calls.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_progress(capsys):
    Ridge(progress=True).fit(*(da.from_array(a, 100) for a in regression(300, 3)))
    assert "100%" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_that_loses_a_worker(tmp_path):
    X, y = regression(60_000, 6)
    dd.from_pandas(frame(X, y, 1.0), 12).to_parquet(tmp_path / "rows")
    data, trigger, client_pid = dd.read_parquet(tmp_path / "rows"), tmp_path / "armed", os.getpid()

    def kill_own_worker_once(part):
        if (
            len(part) > 2
            and part["y"].iloc[0] == y[35_000]
            and trigger.exists()
            and os.getpid() != client_pid
        ):
            trigger.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return part.drop(columns=["y", "w"])

    features = data.map_partitions(kill_own_worker_once)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path,
        "silence_logs": 60,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        for model in LinearRegression(progress=True), LassoCV(alphas=5), RidgeCV(cv=3):
            assert_same(clone(model).fit(features, data["y"]), clone(model).set_params().fit(X, y), 1e-6)
        close(fastreg.ols(features, data["y"]).bse.to_numpy(), fastreg.ols(X, y).bse)
        trigger.touch()
        assert_same(Lasso(0.01).fit(features, data["y"]), Lasso(0.01).fit(X, y))
    assert not trigger.exists()


def test_parquet_partitions_stay_paired_when_few_columns_are_read(tmp_path):
    X, y = regression(400, 30)
    dd.from_pandas(frame(X, y, 1.0), 8).to_parquet(tmp_path)
    data = dd.read_parquet(tmp_path)
    for columns in 2, 30:
        lazy = data[[f"x{j}" for j in range(columns)]], data["y"]
        assert_same(LassoCV(alphas=4).fit(*lazy), LassoCV(alphas=4).fit(X[:, :columns], y), 1e-6)
