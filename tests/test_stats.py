"""ols and evaluate against statsmodels, scikit-learn and published figures."""

import pickle
import re

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from scipy import sparse
from sklearn import metrics
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import jarque_bera

from fastreg import evaluate, ols

from helpers import NIST_SETS, close, digits, nist, regression, shared

NAMES = "params bse tvalues pvalues rsquared rsquared_adj fvalue f_pvalue scale ssr llf aic bic nobs df_model df_resid"


def assert_same(ours, theirs, names=NAMES):
    for name in names.split():
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-14, err_msg=name
        )


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"])
@pytest.mark.parametrize(
    ("n", "hold"), [(60, np.asarray), (60, sparse.csr_array), (30_000, np.asfortranarray)]
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("constant", ["added", "none", "given"])
def test_agreement_with_statsmodels(cov_type, n, hold, weighted, constant):
    X, y = regression(n, 5, noise=n**0.5)
    X[:, 0] = 1 if constant == "given" else X[:, 0]
    weights, groups = (
        np.linspace(0.2, 3, n) if weighted else None,
        np.arange(n) % 11 if cov_type == "cluster" else None,
    )
    exog = sm.add_constant(X) if constant == "added" else X
    ours = ols(
        hold(X), y, weights=weights, fit_intercept=constant == "added", cov_type=cov_type, groups=groups
    )
    theirs = sm.WLS(y, exog, weights if weighted else 1.0).fit(
        cov_type=cov_type, cov_kwds=None if groups is None else {"groups": groups}
    )
    assert_same(pickle.loads(pickle.dumps(ours)), theirs, NAMES + " condition_number")
    for name in ("resid", "fittedvalues"):
        close(getattr(ours, name), getattr(theirs, name))
    close(ours.conf_int(0.1), theirs.conf_int(0.1))
    close(ours.cov_params(), theirs.cov_params())
    want = theirs.get_prediction(exog[:7], weights=np.full(7, 2.0))
    close(np.array(ours.predict(X[:7], "confidence")), [want.predicted_mean, *want.conf_int().T])
    close(
        np.array(ours.predict(X[:7], "prediction", 0.2, weights=2.0))[1:],
        want.conf_int(obs=True, alpha=0.2).T,
    )


def test_diagnostics():
    X, y = regression(80, 4, rho=0.9)
    ours, theirs = ols(X, y**2), sm.OLS(y**2, exog := sm.add_constant(X)).fit()
    close(ours.vif, [variance_inflation_factor(exog, j) for j in range(1, 5)])
    close(ours.leverage, theirs.get_influence().hat_matrix_diag)
    close(ours.cooks_distance, theirs.get_influence().cooks_distance[0])
    np.testing.assert_allclose(ours.jarque_bera(), jarque_bera(theirs.resid)[:2])
    np.testing.assert_allclose(ours.breusch_pagan(), het_breuschpagan(theirs.resid, exog)[:2])


def test_collinear_columns_are_named():
    X, y = regression(50, 3)
    data = pd.DataFrame(X, columns=list("abc")).assign(twin=2 * X[:, 0] + 1, flat=3.0)
    fit = ols(data, y)
    assert fit.collinear == ["a", "twin", "flat"] and fit.condition_number == fit.vif["twin"] == np.inf
    assert "a, twin, flat" in str(fit.summary())
    assert_same(fit, ols(X, y), "rsquared fvalue scale aic df_model")
    close(fit.bse[["b", "c"]].to_numpy(), ols(X, y).bse[2:])


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_move_the_tests(unit):
    X, y = regression(50, 3)
    assert_same(
        ols(X * [1, unit, 1], y, cov_type="HC3"), ols(X, y, cov_type="HC3"), "tvalues pvalues fvalue vif"
    )


@pytest.mark.parametrize("name", NIST_SETS)
@pytest.mark.parametrize("hold", [np.asarray, lambda X: da.from_array(X, (9, -1))])
def test_nist_deviations_and_r_squared(name, hold):
    X, y, intercept, certified = nist(name)
    fit, wanted = ols(hold(X), y, fit_intercept=intercept), 6.5 if name == "Filip" else 9
    if certified[0, 1]:
        assert digits(fit.bse, certified[:, 1]) >= wanted
    else:
        assert fit.bse.max() < 1e-9
    assert (
        digits(
            fit.rsquared, float(re.search(r"R-Squared\s+(\S+)", shared(f"nist/{name}.dat").read_text())[1])
        )
        >= wanted
    )


def test_cars():
    cars = pd.read_csv(shared("accord_sedan_training.csv"))
    fit = ols("price ~ mileage", cars)
    scores = evaluate(cars["price"], fit.predict(cars))
    assert (round(fit.params["Intercept"], 4), round(fit.params["mileage"], 7)) == (16762.0249, -0.0521342)
    assert (round(scores.mae, 2), round(scores.mse, 2), round(scores.r2, 11)) == (
        1182.21,
        2412292.55,
        0.43096955626,
    )


def test_brain_weights():
    animals = pd.read_csv(shared("weights.csv"), sep=";")
    assert_same(
        ols("log(brain_w) ~ log(body_w)", animals), smf.ols("np.log(brain_w) ~ np.log(body_w)", animals).fit()
    )


def test_prostate():
    data = pd.read_csv(shared("prostate.data"), sep="\t", index_col=0)
    X, train = data.iloc[:, :8], data["train"] == 1
    X = (X - X.mean()) / X.std()
    fit = ols(X[train], data["lpsa"][train])
    assert (
        round(fit.params["Intercept"], 3),
        round(fit.params["lcavol"], 3),
        round(fit.bse["lcavol"], 2),
    ) == (2.465, 0.68, 0.13)
    assert round(evaluate(data["lpsa"][~train], fit.predict(X[~train])).mse, 3) == 0.521


@pytest.fixture
def table():
    X, y = regression(60, 2)
    data = pd.DataFrame(
        {"y": y, "a": np.exp(X[:, 0]), "b": X[:, 1], "kind": list("uvw") * 20, "w": 1.0 + np.arange(60) % 4},
        7 * np.arange(60),
    )
    data.loc[[7, 70], "b"], data.loc[14, "kind"] = np.nan, None
    return data


def halve(values):
    return values / 2


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ np.log(a) + I(1 / a) + I(b ** 2)",
        "y ~ kind * b",
        "y ~ 0 + kind + halve(b)",
        "y ~ center(a) + b",
        "y ~ 1",
    ],
)
@pytest.mark.parametrize("hold", [lambda d: d, lambda d: d.astype({"kind": "category"}), pl.from_pandas])
def test_formulas(table, formula, hold):
    ours, theirs = ols(formula, hold(table), weights="w"), smf.wls(formula, table, weights=table["w"]).fit()
    assert ours.dropped == 60 - theirs.nobs and re.search(
        rf"Dropped as missing +{ours.dropped}", str(ours.summary())
    )
    assert_same(ours, theirs, "rsquared scale llf aic" + " fvalue" * (formula != "y ~ 1"))
    np.testing.assert_allclose(sorted(ours.pvalues), sorted(theirs.pvalues), 1e-7)
    close(ours.predict(hold(table[:6])), theirs.predict(table[:6]).to_numpy())
    assert hold is pl.from_pandas or ours.resid.index.equals(theirs.resid.index)


def test_clusters_follow_the_dropped_rows(table):
    whole = table.dropna(subset="b")
    want = smf.ols("y ~ b", whole).fit(cov_type="cluster", cov_kwds={"groups": whole["w"].astype(int)})
    assert_same(ols("y ~ b", data=table, cov_type="cluster", groups="w"), want)
    assert_same(ols(table["b"], table["y"], cov_type="cluster", groups=table["w"]), want)


def test_dask_drops_missing_rows_too(table):
    X, y, weights = table[["a", "b"]].to_numpy(), table["y"].to_numpy(), table["w"].to_numpy()
    fit = ols(lazy := da.from_array(X, (11, 2)), y, weights=weights)
    assert_same(fit, want := ols(X, y, weights=weights), NAMES + " dropped vif")
    close(fit.predict(lazy).compute(), want.predict(X))
    assert "R-squared" in str(fit.summary())
    with pytest.raises(ValueError, match="needs the rows"):
        _ = fit.resid


def test_refusals(table):
    calls = {
        "never saw.*'zebra'": lambda: ols("y ~ kind", table).predict({"kind": ["u", "zebra"]}),
        "nothing": lambda: ols("y ~ nothing", table),
        "one numeric column": lambda: ols("kind ~ a", table),
        "2 rows have missing": lambda: ols("y ~ b", table, missing="raise"),
        "X contains NaN.*column 'b'": lambda: ols(table[["b"]], table["y"], missing="raise"),
        r"infinity.*'log\(w - 1\)'": lambda: ols("y ~ log(w - 1)", table),
        "go together": lambda: ols("y ~ a", table, cov_type="cluster"),
        "in that order": lambda: ols(table[["a", "w"]], table["y"]).predict(table[["w", "a"]]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_names_stay_text_in_a_summary():
    X, y = regression(20, 2)
    report = ols(pd.DataFrame(X, columns=["<script>", "a\x1b[2Jb"]), y).summary()
    assert "<script>" not in report._repr_html_() and "&lt;script&gt;" in report._repr_html_()
    assert "\x1b" not in str(report)


def test_evaluate():
    y, y_hat = regression(31, 1, noise=0.3)[1], regression(31, 1, seed=1)[1]
    scores, mse = evaluate(y[:, None], list(y_hat)), metrics.mean_squared_error(y, y_hat)
    errors = metrics.mean_absolute_error(y, y_hat), metrics.median_absolute_error(y, y_hat), mse, mse**0.5
    np.testing.assert_allclose(
        scores, [*errors, metrics.r2_score(y, y_hat), 31 * y.var(), ((y_hat - y.mean()) ** 2).sum(), 31 * mse]
    )
    with pytest.raises(ValueError, match="y has 31 rows but y_hat has 30"):
        evaluate(y, y_hat[1:])


@pytest.mark.parametrize(
    "hold",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype({"a": object, "kind": pd.CategoricalDtype(list("zuvw"))}),
        lambda d: pl.from_pandas(d).cast({"kind": pl.Enum(list("zuvw"))}),
    ],
)
def test_formulas_on_columns_as_people_hold_them(table, hold):
    table["flag"] = (table["w"] > 2).astype("boolean").mask(table.index == 21)
    plain = table.astype({"flag": float}).dropna()
    fit, want = (
        ols("y ~ kind + a + flag + center(b)", hold(table)),
        smf.ols("y ~ kind + a + flag + center(b)", plain).fit(),
    )
    assert fit.names == list(want.params.index)
    assert_same(fit, want)
    close(fit.predict(hold(table[4:9])), want.predict(plain[1:6]).to_numpy())
    with pytest.raises(ValueError, match="never saw"):
        fit.predict(plain.assign(kind="z"))


def test_a_category_that_is_a_number_stays_a_category(table):
    fit = ols("`y [kg]` ~ w", table.astype({"w": "category"}).rename(columns={"y": "y [kg]"}))
    close(fit.predict({"w": [1, 2, 3, 4]}), table.groupby("w")["y"].mean().to_numpy())
    with pytest.raises(ValueError, match="never saw"):
        fit.predict({"w": [9]})
    with pytest.raises(ValueError, match="rename"):
        ols("y ~ Intercept", table.rename(columns={"a": "Intercept"}))


def test_a_dropped_row_needs_no_cluster(table):
    assert_same(
        *(
            ols("y ~ a + kind", d, cov_type="cluster", groups="kind")
            for d in (table, table.dropna(subset="kind"))
        ),
        "params nobs",
    )


def test_one_dask_column_with_progress(capsys):
    X, y = regression(90, 1)
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": y}), 3)
    assert_same(ols(frame["x"], frame["y"], progress=True), sm.OLS(y, sm.add_constant(X)).fit())
    assert "100%" in capsys.readouterr().err
    assert_same(ols(da.from_array(X[:, 0], 30), y), sm.OLS(y, sm.add_constant(X)).fit())


@settings(max_examples=150)
@given(
    shape=st.sampled_from([(3, 1), (9, 4), (101, 17), (700, 47)]),
    rho=st.sampled_from([0.0, 0.9, 0.9999]),
    offset=st.sampled_from([0, 1e3, 1e9]),
    cov_type=st.sampled_from(["nonrobust", "HC1", "HC2", "HC3"]),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_small_fits_do_not_depend_on_the_origin_or_units(shape, rho, offset, cov_type, weighted, seed):
    X, y = regression(*shape, seed, rho)
    X, units = (X + offset) - offset, 2.0 ** np.random.default_rng(seed).integers(-60, 60, shape[1])
    weights = np.linspace(0.01, 5, len(y)) if weighted else None
    ours = ols((X + offset) * units, y, weights=weights, cov_type=cov_type)
    theirs = sm.WLS(y, sm.add_constant(X), weights if weighted else 1.0).fit(cov_type=cov_type)
    close(ours.params[1:] * units, theirs.params[1:], 1e-8)
    close(ours.bse[1:] * units, theirs.bse[1:], 1e-8)


@pytest.mark.parametrize("cov_type", ["HC1", "cluster"])
def test_robust_errors_with_no_residual_freedom(cov_type):
    fit = ols(*regression(6, 5), cov_type=cov_type, groups=[0, 1, 2] * 2 if cov_type == "cluster" else None)
    assert np.isnan([fit.fvalue, *fit.bse]).all()
