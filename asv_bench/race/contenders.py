"""How each library does each task. Only the returned call is timed; moving data into R or polars is free."""

from functools import partial
from importlib import import_module

import numpy as np

from .cells import MANY, PENALISED

MODULES = {
    "fastreg": "fastreg", "scikit-learn": "sklearn.linear_model", "intelex": "sklearnex.linear_model",
    "celer": "celer", "adelie": "adelie", "glmnet": "rpy2.robjects", "polars-ds": "polars_ds",
    "statsmodels": "statsmodels.api", "numpy": "numpy", "Ridge(0)": "sklearn.linear_model",
}  # fmt: skip


def peers_for(cell):
    task = cell.task
    if task in PENALISED:
        native = ["scikit-learn", "celer"] if task in ("Lasso", "ElasticNet") else ["scikit-learn"]
        if task.endswith("CV") or cell.twist == "targets":
            return native
        return ["glmnet"] * (cell.l1_ratio == 1) + ["adelie", *native]  # glmnet rescales the ridge term
    if task in ("LinearRegression", "GDRegressor", "matrix_regression"):
        return ["Ridge(0)", "intelex", "scikit-learn"]
    if task in ("Ridge", "predict", "score"):
        return ["scikit-learn", "intelex"]
    others = {
        "ols": "statsmodels",
        "fit_batch": "numpy",
        "fit_groups": "polars-ds",
        "fit_rolling": "polars-ds",
    }
    return [others.get(task, "scikit-learn")]


def call_for(who, data, tol):
    module, task = import_module(MODULES[who]), data.cell.task
    if task in MANY:
        return _many(who, module, data)
    if task == "ols":
        return _ols(who, module, data)
    if who in ("adelie", "glmnet"):
        return _path_solver(who, module, data, tol)
    if task.endswith("_path"):
        return _path(who, module, data, tol)
    if task == "matrix_regression" and who == "fastreg":
        return partial(module.matrix_regression, data.held(), data.y)
    make, X, y = _estimator(who, module, data, tol), data.held(), data.y
    if task in ("predict", "score"):
        return partial(getattr(make().fit(X, y), task), *[X, y][: 1 + (task == "score")])
    weights = {} if data.weights is None else {"sample_weight": data.weights}

    def fit():
        scale = 1.0 if who == "fastreg" else data.scale()
        model = make().fit(X / scale if np.ndim(scale) else X, y, **weights)
        return model.mse_path_.mean(axis=1) if hasattr(model, "mse_path_") else (model.coef_ / scale).T

    return fit


def _estimator(who, module, data, tol):
    cell, ours = data.cell, who == "fastreg"
    task, options = cell.task, {"standardize": "zscore"} if ours and cell.twist == "standardize" else {}
    if task in PENALISED:
        options |= {"alphas": data.alphas} if task.endswith("CV") else {"alpha": data.alphas[0]}
        options |= {"l1_ratio": cell.l1_ratio} if cell.l1_ratio < 1 else {}
        options |= {} if ours else {"tol": tol, "max_iter": 100 if who == "celer" else 10**5}
    elif task == "RidgeCV":
        options["alphas"] = np.geomspace(1e-3, 1e3, cell.alphas) if cell.alphas > 3 else (0.1, 1.0, 10.0)
    elif task == "SGDRegressor":
        options |= {"max_iter": 5, "tol": None} | ({} if ours else {"eta0": 1e-5})
    elif task in ("predict", "score"):
        task, options = "Ridge", {} if ours else {"tol": 1e-12}
    elif not ours:
        options |= {"tol": tol} if hasattr(data.X, "nnz") else {}
        options |= {"fit_intercept": False} if task == "matrix_regression" else {}
        options |= {"alpha": 0.0} if who == "Ridge(0)" else {}
        task = "Ridge" if task == "Ridge" or who == "Ridge(0)" else "LinearRegression"
    return partial(getattr(module, task), **options)


def _path(who, module, data, tol):
    X, y, options = data.X, data.y, {"alphas": data.alphas, "l1_ratio": data.cell.l1_ratio}
    if who == "fastreg":
        X, standardize = data.held(), "zscore" if data.cell.twist == "standardize" else None
        return lambda: module.enet_path(X, y, fit_intercept=True, standardize=standardize, **options)[1]

    def run():
        path, scale = (
            partial(module.enet_path, y=y - y.mean(), tol=tol, max_iter=10**5, **options),
            data.scale(),
        )
        if hasattr(X, "nnz"):
            return path(X, X_offset=X.mean(axis=0).A1, X_scale=np.ones(X.shape[1]))[1]
        centred = np.subtract(X, X.mean(axis=0), order="F")
        return (path(centred / scale if np.ndim(scale) else centred)[1].T / scale).T

    return run


def _path_solver(who, module, data, tol):
    X, y, grid = data.X.astype(float, copy=False), data.y.astype(float), data.alphas
    steps = grid if len(grid) > 1 else grid[0] * np.geomspace(30, 1, 8)  # they like a run-up
    weights = np.ones(len(y)) if data.weights is None else data.weights
    if who == "adelie":
        options = {
            "lmda_path": steps,
            "tol": tol,
            "early_exit": False,
            "progress_bar": False,
            "max_iters": 10**7,
        }

        def run():
            scale = data.scale()
            if hasattr(X, "nnz"):
                held = module.matrix.sparse(X.tocsc())
            else:
                held = np.divide(X, scale, order="F") if np.ndim(scale) else np.asfortranarray(X)
            model = module.glm.gaussian(y, weights=weights / weights.sum())
            fit = module.grpnet(held, model, alpha=data.cell.l1_ratio, **options)
            return (fit.betas[-len(grid) :].toarray() / scale).T

        return run
    r, to_r = module.r, import_module("rpy2.robjects.numpy2ri").py2rpy
    if hasattr(X, "nnz"):
        X, build = (
            X.tocsc(),
            r("function(i, p, x, dims) Matrix::sparseMatrix(i=c(i), p=c(p), x=c(x), dims=c(dims))"),
        )
        held = build(i=to_r(X.indices + 1), p=to_r(X.indptr), x=to_r(X.data), dims=to_r(np.array(X.shape)))
    else:
        held = to_r(np.asfortranarray(X))
    fit = r(
        "function(X, y, w, a, s, t) as.matrix(glmnet::glmnet(X, c(y), weights=c(w), lambda=c(a),"
        " standardize=s, control=list(thresh=t, maxit=1e7))$beta)"
    )
    arguments = held, to_r(y), to_r(weights), to_r(steps.copy()), data.cell.twist == "standardize", tol
    return lambda: np.asarray(fit(*arguments))[:, -len(grid) :]


def _ols(who, module, data):
    X, y, weights = data.held(), data.y, data.weights

    def run():
        if who == "fastreg":
            result = module.ols(X, y, weights=weights)
        else:
            model = module.OLS if weights is None else partial(module.WLS, weights=weights)
            result = model(y, module.add_constant(X)).fit()
        return np.array([result.params, result.bse, result.pvalues])[:2]

    return run


def _many(who, module, data):
    """The slopes of the last regression."""
    X, y, task, size = data.X, data.y, data.cell.task, data.cell.size
    if task == "fit_batch":
        count = len(y) // size
        X, y = X[: count * size].reshape(count, size, -1), y[: count * size].reshape(count, size)
    if who == "fastreg":
        extra = {"fit_batch": [], "fit_groups": [data.groups], "fit_rolling": [size]}[task]
        return lambda: getattr(module, task)(X, y, *extra).coef[-1]
    if who == "numpy":

        def solve():
            centred = X - X.mean(axis=1, keepdims=True)
            return np.linalg.solve(centred.mT @ centred, centred.mT @ y[..., None])[-1, :, 0]

        return solve
    polars = import_module("polars")
    frame = polars.from_numpy(np.column_stack([X, y]))
    *columns, target = frame.columns
    if task == "fit_groups":
        frame, fits = (
            frame.with_columns(group=data.groups),
            module.lin_reg(*columns, target=target, add_bias=True),
        )
        return lambda: np.array(frame.group_by("group").agg(fits).sort("group").item(-1, 1))[:-1]
    fits = module.rolling_lin_reg(*columns, target=target, window_size=size, add_bias=True)
    return lambda: np.array(frame.select(fits.struct.field("coeffs")).item(-1, 0))[:-1]
