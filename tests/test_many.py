"""fit_batch, fit_groups and fit_rolling against a plain loop over statsmodels."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, strategies as st

from fastreg import Lasso, Ridge, Status, fit_batch, fit_groups, fit_rolling

from helpers import NIST_SETS, close, digits, exact_least_squares, nist, regression, shared, svd_ridge


def assert_matches(fits, i, X, y, weights=None, intercept=True):
    weights = np.ones(len(y)) if weights is None else weights
    valid = ~np.isnan(X.sum(axis=1) + y + weights)
    assert (fits.nobs[i], fits.dropped[i]) == (valid.sum(), (~valid).sum())
    design = np.c_[np.ones(len(y)), X][valid][:, 0 if intercept else 1 :]
    if np.count_nonzero(weights[valid]) < design.shape[1]:
        assert fits.status[i] == Status.TOO_FEW_ROWS and np.isnan(fits.params[i]).all()
    elif np.count_nonzero(weights[valid]) > design.shape[1]:
        want = sm.WLS(y[valid], design, weights[valid]).fit()
        assert fits.status[i] == Status.OK
        for name in ("params", "bse", "tvalues"):
            close(getattr(fits, name)[i], getattr(want, name), 1e-8)
        np.testing.assert_allclose(
            [*fits.pvalues[i], fits.rsquared[i]], [*want.pvalues, want.rsquared], 1e-6, 1e-12
        )
        close(fits.conf_int(0.1)[i], want.conf_int(0.1), 1e-8)


def gappy(values, rng, share):
    return np.where(rng.random(values.shape) < share, np.nan, values)


CASES = {
    "p": st.sampled_from([1, 3, 12]), "intercept": st.booleans(), "weighted": st.booleans(),
    "gaps": st.sampled_from([0, 0.03]), "seed": st.integers(0, 99),
}  # fmt: skip


@given(
    n=st.sampled_from([5, 32, 75]),
    shared=st.sets(st.sampled_from("Xyw"), max_size=2),
    dtype=st.sampled_from("fd"),
    **CASES,
)
def test_batches(n, shared, dtype, p, intercept, weighted, gaps, seed):
    rng, k = np.random.default_rng(seed), 37
    X = gappy(rng.standard_normal((n, p) if "X" in shared else (k, n, p)) + 2, rng, gaps / p).astype(dtype)
    y = gappy(rng.standard_normal(n if "y" in shared else (k, n)) + 5, rng, gaps)
    w = (
        rng.integers(4, size=n if "w" in shared else (k, n)) * 0.5
        if weighted or shared >= {"X", "y"}
        else None
    )
    fits = fit_batch(X, y, sample_weight=w, fit_intercept=intercept)
    X, y = np.broadcast_to(X, (k, n, p)).astype(float), np.broadcast_to(y, (k, n))
    for i in (0, 17, k - 1):
        assert_matches(fits, i, X[i], y[i], None if w is None else np.broadcast_to(w, (k, n))[i], intercept)
        close(fits.resid[i], y[i] - X[i] @ fits.coef[i] - fits.intercept[i])


@given(**CASES)
def test_groups(p, intercept, weighted, gaps, seed):
    rng, (X, y) = np.random.default_rng(seed), regression(900, p, seed)
    X, labels = np.asfortranarray(gappy(X, rng, gaps)), rng.geometric(0.15, 900) * -7
    w = gappy(rng.random(900), rng, gaps) if weighted else None
    fits = fit_groups(X, y, labels, sample_weight=w, fit_intercept=intercept)
    assert fits.labels.tolist() == sorted(set(labels))
    for i, label in list(enumerate(fits.labels))[::3]:
        rows = labels == label
        assert_matches(fits, i, X[rows], y[rows], None if w is None else w[rows], intercept)
        close(fits.fittedvalues[rows], X[rows] @ fits.coef[i] + fits.intercept[i])


@given(
    window=st.sampled_from([None, 16, 33, 150, "40d"]), half_life=st.sampled_from([None, None, 9.5, "20d"]),
    grouped=st.booleans(), **CASES,
)  # fmt: skip
def test_windows(window, half_life, grouped, p, intercept, weighted, gaps, seed):
    rng, (X, y) = np.random.default_rng(seed), regression(400, p, seed)
    y, days = gappy(y, rng, 8 * gaps), np.cumsum(rng.integers(3, size=400))
    w, labels = (
        rng.integers(4, size=400) * 0.5 if weighted else np.ones(400),
        rng.integers(1 + grouped, size=400),
    )
    fits = fit_rolling(
        X, y, window, half_life=half_life, times=days.astype("M8[D]"), groups=labels if grouped else None,
        sample_weight=w if weighted else None, fit_intercept=intercept,
    )  # fmt: skip
    for t in rng.choice(400, 25):
        past = np.flatnonzero(labels[: t + 1] == labels[t])
        rows = past[days[past] > days[t] - 40] if window == "40d" else past[-(window or 0) :]
        age = (
            (days[t] - days[rows]) / 20
            if half_life == "20d"
            else np.arange(len(rows))[::-1] / (half_life or np.inf)
        )
        if days[t] - days[past[0]] < 40 if window == "40d" else len(past) < (window or 0):
            assert fits.status[t] == Status.WINDOW_NOT_FULL and np.isnan(fits.coef[t]).all()
        elif np.isfinite(y[rows]).sum() <= p + intercept:
            assert fits.status[t] == Status.TOO_FEW_ROWS and np.isnan(fits.coef[t]).all()
        else:
            assert_matches(fits, t, X[rows], y[rows], w[rows] * 0.5**age, intercept)


@pytest.mark.parametrize(
    "read", [lambda path: pd.read_csv(path, sep="\t"), lambda path: pl.read_csv(path, separator="\t")]
)
def test_gapminder_by_country(read):
    data = read(shared("gapminder.tsv"))
    fits = fit_groups(data[["year", "gdpPercap"]], data["lifeExp"], data["country"])
    table, X, y = fits.to_frame(), data[["year", "gdpPercap"]].to_numpy(), data["lifeExp"].to_numpy()
    assert type(table) is type(data) and list(table.columns)[:4] == [
        "country",
        "intercept",
        "year",
        "gdpPercap",
    ]
    assert list(table["country"]) == sorted(set(data["country"])) and len(fits) == 142
    close(table["year_se"].to_numpy(), fits.bse[:, 1], 0)
    for i, country in enumerate(fits.labels):
        rows = (data["country"] == country).to_numpy()
        assert_matches(fits, i, X[rows], y[rows])


@pytest.mark.parametrize("n", [60, 70_000])
@pytest.mark.parametrize(
    "convert",
    [
        lambda c: c.astype("i1"), lambda c: c * 2**60, lambda c: c / 4 - 0.25, lambda c: c.astype("M8[D]"),
        lambda c: c.astype("U3"), lambda c: c.astype(str).astype(object), lambda c: c.astype(str).tolist(),
        lambda c: c.astype(str).astype("T"), lambda c: pd.Series(c.astype(str)),
        lambda c: pd.Series(c, dtype="category"),
        lambda c: pd.Categorical(c), lambda c: pl.Series(c.astype(str)).cast(pl.Categorical),
        lambda c: pd.Series(c, dtype="Int64"),
        lambda c: pd.Series(c.astype("M8[s]")).dt.tz_localize("Asia/Tokyo"), lambda c: pd.Series([(v, "a") for v in c]),
    ],
)  # fmt: skip
def test_labels_of_any_type(n, convert):
    X, y = regression(n, 2)
    codes = (np.arange(n) * 7 + 2) % 3
    close(
        fit_groups(X, y, convert(codes)).coef, [svd_ridge(X[codes == g], y[codes == g])[0] for g in range(3)]
    )


def test_more_groups_than_the_first_hash_table_holds():
    labels = np.random.default_rng(0).permutation(150_000) // 3 * 1001
    x = np.arange(150_000.0)
    close(fit_groups(x, labels * x, labels).coef[:, 0], np.arange(50_000) * 1001.0)


def test_degenerate_groups_spare_the_others():
    X, y = regression(140, 4)
    labels = np.repeat(range(7), [2, 20, 20, 20, 20, 20, 38])
    X[labels == 1, 2], X[labels == 2], X[labels == 3, 0], y[90] = (
        0.1,
        np.nan,
        X[labels == 3, 1] / 3 + 2,
        np.inf,
    )
    X[labels == 4, 3] = [0.3, 0.1 + 0.2] * 10
    fits = fit_groups(X, y, labels)
    names = "TOO_FEW_ROWS SINGULAR TOO_FEW_ROWS SINGULAR SINGULAR NOT_FINITE OK"
    assert " ".join(Status(code).name for code in fits.status) == names
    assert np.isnan(np.c_[fits.params, fits.pvalues, fits.rsquared][:6]).all()
    assert_matches(fits, 6, X[102:], y[102:])


@pytest.mark.parametrize("name", NIST_SETS)
def test_ill_conditioned_fits_stay_accurate(name):
    X, y, intercept, certified = nist(name)
    twice = np.tile(X, (2, 1)), np.tile(y, 2)
    for fits in (
        fit_batch(X, [y, y], fit_intercept=intercept),
        fit_groups(*twice, np.repeat([0, 1], len(y)), fit_intercept=intercept),
        fit_rolling(*twice, len(y), fit_intercept=intercept),
    ):
        assert digits(fits.params[-1], certified[:, 0]) >= (7 if name == "Filip" else 9)
        if certified[0, 1]:
            assert digits(fits.bse[-1], certified[:, 1]) >= 7


@pytest.mark.parametrize("outlier", [1e8, 1e150, np.inf])
@pytest.mark.parametrize("at", [0, 19, 20, 41])
@pytest.mark.parametrize("gap", [False, True])
def test_an_outlier_leaves_no_trace(outlier, at, gap):
    x = np.random.default_rng(0).random(200)
    x[at], x[at + 1] = outlier, np.nan if gap else 0.5
    close(fit_rolling(x, 2 * x + 3, 20).params[at + 20 :], np.tile([3.0, 2.0], (180 - at, 1)), 1e-13)


@pytest.mark.parametrize("options", [{"window": 50}, {"window": 40_000}, {}, {"half_life": 30}])
def test_no_drift_and_no_look_ahead(options):
    rng, n = np.random.default_rng(0), 1_000_000
    X = np.c_[1e9 + np.arange(n), np.cumsum(rng.standard_normal(n))]
    y = X @ [0.01, 2] + rng.standard_normal(n)
    fits, rows = fit_rolling(X, y, **options), slice(-options.get("window", 0), None)
    weights = 0.5 ** (np.arange(n)[::-1] / options.get("half_life", np.inf))
    close(fits.coef[-1], svd_ridge(X[rows] - X[-1], y[rows] - y[-1], weights=weights[rows])[0])
    y[700_000:] = 1e9
    close(fit_rolling(X, y, **options).params[:700_000], fits.params[:700_000], 0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("p", [3, 25])
@pytest.mark.parametrize(("name", "kind"), [("ridge", Ridge), ("lasso", Lasso)])
def test_penalties_are_those_of_the_estimators(intercept, p, name, kind):
    X, Y = regression(20, p, targets=40)
    X[:, 1], w, options = 0.1, np.linspace(0, 2, 20), {name: 0.2, "fit_intercept": intercept}
    want = kind(0.2, fit_intercept=intercept).fit(X, Y[:, -1], w)
    results = [
        fit_batch(X, Y.T, sample_weight=w, **options),
        fit_groups(
            np.tile(X, (40, 1)), Y.T.ravel(), np.arange(800) // 20, sample_weight=np.tile(w, 40), **options
        ),
    ]
    if name == "ridge":
        results.append(fit_rolling(X, Y[:, -1], 20, min_rows=1, sample_weight=w, **options))
    for fits in results:
        close(
            np.r_[fits.coef[-1], fits.intercept[-1], fits.rsquared[-1]],
            np.r_[want.coef_, want.intercept_, want.score(X, Y[:, -1], w)],
            1e-6,
        )
        with pytest.raises(AttributeError, match="Penalised"):
            _ = fits.pvalues
        assert "x0_se" not in fits.to_frame()


def test_pandas_index_serves_as_times_and_labels():
    X, y = regression(30, 1)
    data = pd.DataFrame({"x": X[:, 0], "y": y}, pd.date_range("2024-03-20", periods=30, tz="UTC"))
    by_rows = fit_rolling(data["x"], data["y"], 7).to_frame()
    assert by_rows.index.equals(data.index) and by_rows["status"].iloc[0] == "WINDOW_NOT_FULL"
    for window, times in ("1w", None), (datetime.timedelta(7), data.index), (0.7 - 1e-9, np.arange(30) / 10):
        close(fit_rolling(data["x"], data["y"], window, times=times).coef[7:, 0], by_rows["x"].to_numpy()[7:])
    assert fit_batch(data[["x"]], data.T).labels.tolist() == ["x", "y"]


def test_nanosecond_timestamps():
    stamps, y = 1_700_000_000_000_000_001 + 77 * np.arange(12) ** 2, np.sin(np.arange(12))
    coef, intercept = exact_least_squares(stamps[:, None], y)
    for fits in fit_batch(stamps, [y, y]), fit_groups(stamps, y, [0] * 12), fit_rolling(stamps, y):
        np.testing.assert_allclose(fits.params[-1], [intercept, *coef], 1e-10)


X, y = regression(10, 2)
HOLED = np.where(np.arange(10) == 4, np.nan, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_groups(X, HOLED, [0] * 10, missing="raise"), "y contains NaN.* row 4"),
        (
            lambda: fit_batch(np.array([X, X * HOLED[:, None]]), y, missing="raise"),
            r"X contains NaN.*\(1, 4, 0\)",
        ),
        (lambda: fit_groups(X, y, HOLED), "groups has missing"),
        (lambda: fit_groups(X, y, ["a", None] * 5), "groups has missing"),
        (lambda: fit_groups(X, y, [1, "1"] * 5), "cannot be sorted"),
        (lambda: fit_groups(X, y, [0] * 9), "one value for each"),
        (lambda: fit_groups(X, y, [0] * 10, ridge=1, lasso=1), "not both"),
        (lambda: fit_batch(X, np.ones((10, 3))), r"shape \(k, 10\)"),
        (lambda: fit_batch(np.ones((2, 10, 1)), np.ones((3, 10))), "different numbers of fits"),
        (lambda: fit_batch(X, y, sample_weight=-y * y), "sample_weight"),
        (lambda: fit_rolling(X, y, 3), "min_rows=4"),
        (lambda: fit_rolling(X, y, 4.5), "window"),
        (lambda: fit_rolling(X, y, "3d"), "needs dates"),
        (lambda: fit_rolling(X, y, "1 month"), "duration"),
        (lambda: fit_rolling(X, y, 5, times=np.arange(10) % 7), "row 7 is earlier"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_groups_in_frames():
    labels = pd.Categorical(["low", "high"] * 5, ["low", "high"], ordered=True)
    assert fit_groups(X, y, labels).labels.tolist() == ["low", "high"]
    assert fit_rolling(X, y, groups=labels).to_frame()["group"].tolist() == list(labels)


@pytest.mark.parametrize("offset", [0.0, 1e14])
@pytest.mark.parametrize("order", ["C", "F"])
def test_lines_far_from_zero_with_and_without_gaps(offset, order):
    rng = np.random.default_rng(0)
    x = np.asarray(offset + rng.integers(1000, size=(40, 37)), order=order)
    y = 0.5 * (x - offset) + rng.standard_normal(x.shape)
    y[3, 0] = y[5, 20] = np.nan
    want = [exact_least_squares(a[b == b, None], b[b == b]) for a, b in zip(x, y, strict=True)]
    for fits in fit_batch(x[..., None], y), fit_groups(x.T.ravel(), y.T.ravel(), np.tile(np.arange(40), 37)):
        np.testing.assert_allclose(fits.params, [[level, coef[0]] for coef, level in want], rtol=1e-10)
