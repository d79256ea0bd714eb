"""Time, memory and the objective reached, for the Lasso and the elastic net."""

import tracemalloc

import fastreg

from .common import USUAL, Timed, alphas, objectives, problem


class _OnGrid(Timed):
    param_names, count = ["problem"], 100

    def setup(self, name):
        self.data, self.grid = problem(name), alphas(name, self.count)


class Fit(_OnGrid):
    params, count = ["diabetes", "tall", "wide", "square", "sparse"], 1

    def solve(self):
        return fastreg.Lasso(self.grid[0]).fit(*self.data).coef_[:, None]

    def time_solve(self, name):
        self.solve()

    def track_objective(self, name):
        return float(objectives(name, self.solve(), self.grid).mean())


class Path(Fit):
    params, count = ["leukemia", "gasoline", "reviews", "tall", "wide", "sparse"], 100

    def solve(self):
        return fastreg.lasso_path(*self.data, alphas=self.grid, fit_intercept=True)[1]


class CrossValidation(_OnGrid):
    params = ["tall", "wide"]

    def solve(self):
        return fastreg.LassoCV(alphas=self.grid).fit(*self.data)

    def time_solve(self, name):
        self.solve()

    def track_least_error(self, name):
        return float(self.solve().mse_path_.mean(axis=1).min())


class Memory(_OnGrid):
    params, count = ["tall", "wide", "sparse"], 1

    def track_extra_megabytes(self, name):
        model = fastreg.Lasso(self.grid[0]).fit(*self.data)
        tracemalloc.start()
        model.fit(*self.data)
        return tracemalloc.get_traced_memory()[1] / 1e6


class ElasticNet(Timed):
    def setup(self):
        self.data, self.grid = problem((300, 5000)), 2 * alphas((300, 5000), 20)

    def time_fit(self):
        fastreg.ElasticNet(self.grid[-1]).fit(*self.data)

    def time_path(self):
        fastreg.enet_path(*self.data, alphas=self.grid, fit_intercept=True)

    def time_cross_validation(self):
        fastreg.ElasticNetCV(l1_ratio=[0.5, 0.9]).fit(*problem(USUAL))
