import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fastreg
from fastreg import plot

from helpers import close, regression, svd_ridge

matplotlib.use("agg")
NAMES = [r"cost $\bad$", "_hidden"]


@pytest.fixture(autouse=True)
def rendered():
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="png", dpi=30)
    plt.close("all")


def data(n=80):
    X, y = regression(n, 2)
    return pd.DataFrame(X, columns=NAMES), pd.Series(y, name="price")


def test_features_and_the_fitted_line():
    X, y = data()
    panels = plot.features(X, y)
    assert (panels[1].get_xlabel(), panels[1].get_ylabel()) == ("_hidden", "price")
    close(np.asarray(panels[0].collections[0].get_offsets()), np.c_[X.iloc[:, 0], y])
    given = plt.subplots()[1]
    assert (
        plot.fitted_line(X.iloc[:, 0], y, labels=["$a^"] * 80, ax=given) is given and len(given.texts) == 80
    )
    coef, intercept = svd_ridge(X.iloc[:, :1], y.to_numpy())
    close(given.lines[0].get_ydata(), intercept + coef[0] * given.lines[0].get_xdata())


def test_residual_plots():
    X, y = data()
    X.iloc[3, 0] = np.nan
    fit = fastreg.ols(X, y)
    for against in "_hidden", X["_hidden"]:
        close(
            np.asarray(plot.residuals(fit, against).collections[0].get_offsets()),
            np.c_[X["_hidden"].drop(3), fit.resid],
        )
    density, edges, _ = plot.residual_histogram((y, 0 * y)).patches[0].get_data()
    assert density @ np.diff(edges) == pytest.approx(1)
    close(
        np.asarray(plot.qq(fit).collections[0].get_offsets())[:, 1],
        np.sort(fit.resid) / fit.resid.std(ddof=0),
    )


def test_many_rows_become_few_marks():
    X, y = data(200_000)
    fit = fastreg.ols(X, y)
    assert plot.residuals(fit).collections[0].get_array().sum() == 200_000
    assert len(plot.qq(fit).collections[0].get_offsets()) < 3000
    fits = fastreg.fit_rolling(X, y, 100)
    drawn = plot.rolling_coefficients(fits).lines[0].get_ydata()
    assert len(drawn) < 3000 and np.nanmax(drawn) == np.nanmax(fits.coef[:, 0])


def test_descent():
    X, y = data()
    _, history = fastreg.gradient_descent(X, y, 40, 0.05, return_history=True)
    close(plot.loss_contours(X, y, history).lines[0].get_xydata(), history.thetas)
    close(plot.loss_surface(X, y, history).lines[0].get_data_3d()[2], history.losses)
    close(plot.loss_curve(history).lines[0].get_ydata(), history.losses)


def test_paths():
    X, y = data()
    least, sparse = (fastreg.ElasticNetCV(l1_ratio=[0.1, 1], rule=rule).fit(X, y) for rule in ("min", "1se"))
    assert [line.get_xdata()[0] for line in plot.cv_curve(least).lines[1:]] == [least.alpha_, sparse.alpha_]
    assert "_hidden" in [text.get_text() for text in plot.coefficient_path(least).get_legend().get_texts()]
    assert len(plot.coefficient_path(fastreg.lasso_path(X, y)).lines) == 2
