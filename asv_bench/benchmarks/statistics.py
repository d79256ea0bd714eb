"""ols, evaluate and the pictures."""

import io

import fastreg

from .common import Timed, best_time, problem


def read(fit):
    return fit.bse, fit.pvalues


class Inference(Timed):
    params, param_names = [[(442, 10), (1_000_000, 20)], ["nonrobust", "HC3"]], ["shape", "cov_type"]

    def setup(self, shape, cov_type):
        problem(shape)

    def time_ols(self, shape, cov_type):
        read(fastreg.ols(*problem(shape), cov_type=cov_type))

    def track_time_over_statsmodels(self, shape, cov_type):
        import statsmodels.api as sm

        X, y = problem(shape)
        theirs = best_time(lambda: read(sm.OLS(y, sm.add_constant(X)).fit(cov_type=cov_type)))
        return best_time(lambda: read(fastreg.ols(X, y, cov_type=cov_type))) / theirs


class Reporting(Timed):
    def setup(self):
        self.X, self.y = problem((300_000, 2))

    def time_evaluate(self):
        fastreg.evaluate(self.y, self.X[:, 0])

    def time_formula_and_summary(self):
        import pandas as pd

        fastreg.ols("y ~ a * b", pd.DataFrame({"y": self.y, "a": self.X[:, 0], "b": self.X[:, 1]})).summary()

    def time_plot(self):
        from matplotlib.figure import Figure

        figure = Figure()
        fastreg.plot.fitted_line(self.X[:, 0], self.y, ax=figure.add_subplot())
        figure.savefig(io.BytesIO())
