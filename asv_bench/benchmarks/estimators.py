"""Time, accuracy and memory of the estimators and paths."""

import tracemalloc

import numpy as np

import fastreg

from .common import Timed, alphas, objectives, problem

MODELS = {
    "LinearRegression": {},
    "Ridge": {},
    "RidgeCV": {"alphas": np.geomspace(1e-3, 1e3, 50)},
    "GDRegressor": {},
    "SGDRegressor": {"max_iter": 5, "tol": None, "random_state": 0},
}


class LeastSquares(Timed):
    params, param_names = [list(MODELS), ["small", "tall"]], ["model", "shape"]

    def setup(self, model, shape):
        self.model, self.data = getattr(fastreg, model)(**MODELS[model]), problem(shape)

    def time_fit(self, model, shape):
        self.model.fit(*self.data)

    def track_excess_error(self, model, shape):
        X, y = self.data
        least = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[1][0]
        return max(1e-12, float(((y - self.model.fit(X, y).predict(X)) ** 2).sum() / least - 1))


class Ridge(Timed):
    params, param_names = ["wide", "sparse", "float32", "fortran", "weights", "targets"], ["case"]

    def setup(self, case):
        X, y = problem(case if case in ("wide", "sparse") else (200, 10) if case == "targets" else "tall")
        X = X.astype("f4") if case == "float32" else np.asfortranarray(X) if case == "fortran" else X
        self.data = (
            X,
            problem((200, 30_000))[0] if case == "targets" else y,
            y * y if case == "weights" else None,
        )

    def time_fit(self, case):
        fastreg.Ridge().fit(*self.data)


class Prediction(Timed):
    params, param_names = ["small", "tall"], ["shape"]

    def setup(self, shape):
        self.data = problem(shape)
        self.model = fastreg.Ridge().fit(*self.data)

    def time_predict(self, shape):
        self.model.predict(self.data[0])

    def time_score(self, shape):
        self.model.score(*self.data)


class Lasso(Timed):
    params, param_names = ["small", "tall", "wide", "square", "sparse"], ["shape"]

    def setup(self, shape):
        self.data, self.grid = problem(shape), alphas(shape, 100)

    def time_fit(self, shape):
        fastreg.Lasso(self.grid[-1]).fit(*self.data)

    def time_path(self, shape):
        fastreg.lasso_path(*self.data, alphas=self.grid, fit_intercept=True)

    def time_cross_validation(self, shape):
        fastreg.LassoCV(alphas=self.grid[:60:2]).fit(*self.data)

    def track_objective(self, shape):
        return float(
            objectives(shape, fastreg.Lasso(self.grid[-1]).fit(*self.data).coef_[:, None], self.grid[-1:])[0]
        )

    def track_path_objective(self, shape):
        coefs = fastreg.lasso_path(*self.data, alphas=self.grid, fit_intercept=True)[1]
        return float(objectives(shape, coefs, self.grid).mean())

    def track_extra_megabytes(self, shape):
        self.time_fit(shape)
        tracemalloc.start()
        self.time_fit(shape)
        return tracemalloc.get_traced_memory()[1] / 1e6


class ElasticNet(Timed):
    def setup(self):
        self.data, self.grid = problem("wide"), 2 * alphas("wide", 20)

    def time_fit(self):
        fastreg.ElasticNet(self.grid[-1]).fit(*self.data)

    def time_path(self):
        fastreg.enet_path(*self.data, alphas=self.grid, fit_intercept=True)

    def time_cross_validation(self):
        fastreg.ElasticNetCV(l1_ratio=[0.5, 0.9]).fit(*problem("tall"))


class Streaming(Timed):
    def time_partial_fit(self):
        model, (X, y) = fastreg.Ridge(), problem("tall")
        for start in range(0, len(y), 10_000):
            model.partial_fit(X[start : start + 10_000], y[start : start + 10_000])
        return model.coef_

    def time_dask(self):
        import dask.array as da

        X, y = problem("tall")
        fastreg.Ridge().fit(da.from_array(X, (10_000, -1), name=False), y)
