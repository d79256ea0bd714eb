"""Time and accuracy of the least-squares estimators."""

import numpy as np

import fastreg

from .common import USUAL, Timed, problem

MODELS = {
    "LinearRegression": {},
    "GDRegressor": {},
    "SGDRegressor": {"max_iter": 5, "tol": None, "random_state": 0},
}


class LeastSquares(Timed):
    params, param_names = [list(MODELS), ["diabetes", USUAL]], ["model", "shape"]

    def setup(self, model, shape):
        self.model, self.data = getattr(fastreg, model)(**MODELS[model]), problem(shape)

    def time_fit(self, model, shape):
        self.model.fit(*self.data)


class Accuracy:
    params, param_names = list(MODELS), ["model"]

    def track_excess_error(self, model):
        X, y = problem((20_000, 50))
        least = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[1][0]
        return max(
            1e-12,
            float(
                ((y - getattr(fastreg, model)(**MODELS[model]).fit(X, y).predict(X)) ** 2).sum() / least - 1
            ),
        )


class Ridge(Timed):
    params, param_names = ["wide", "sparse", "float32", "fortran", "weights", "targets"], ["case"]

    def setup(self, case):
        X, y = problem(case if case in ("wide", "sparse") else (200, 10) if case == "targets" else USUAL)
        X = X.astype("f4") if case == "float32" else np.asfortranarray(X) if case == "fortran" else X
        self.data = (
            X,
            problem((200, 30_000))[0] if case == "targets" else y,
            y * y if case == "weights" else None,
        )

    def time_fit(self, case):
        fastreg.Ridge().fit(*self.data)


class RidgeCV(Timed):
    def setup(self):
        self.data = problem((50_000, 100))

    def fit(self):
        return fastreg.RidgeCV(np.geomspace(1e-3, 1e3, 50)).fit(*self.data)

    def time_fit(self):
        self.fit()

    def track_leave_one_out_error(self):
        return -float(self.fit().best_score_)


class SparseSGD(Timed):
    def setup(self):
        X, self.y = problem("sparse")
        self.X = X.tocsr()

    def time_fit(self):
        fastreg.SGDRegressor(**MODELS["SGDRegressor"]).fit(self.X, self.y)


class Prediction(Timed):
    params, param_names = ["diabetes", USUAL], ["shape"]

    def setup(self, shape):
        self.data = problem(shape)
        self.model = fastreg.Ridge().fit(*self.data)

    def time_predict(self, shape):
        self.model.predict(self.data[0])

    def time_score(self, shape):
        self.model.score(*self.data)


class Streaming(Timed):
    def time_partial_fit(self):
        model, (X, y) = fastreg.Ridge(), problem(USUAL)
        for start in range(0, len(y), 10_000):
            model.partial_fit(X[start : start + 10_000], y[start : start + 10_000])
        return model.coef_

    def time_dask(self):
        import dask.array as da

        X, y = problem(USUAL)
        fastreg.Ridge().fit(da.from_array(X, (10_000, -1), name=False), y)
