"""Many regressions in one call."""

from functools import cache

import numpy as np

import fastreg

from .common import Timed, best_time, problem


@cache
def rows(case):
    n, p = {"one predictor": (300_000, 1), "30 predictors": (60_000, 30)}.get(case, (300_000, 5))
    (X, y), rng = problem((n, p)), np.random.default_rng(0)
    labels = rng.integers(3 if case == "huge groups" else n // 100, size=n)
    y = np.where(rng.random(n) < 0.1, np.nan, y) if case == "10% NaN" else y
    return X, y, labels.astype(str) if case == "text labels" else labels


class Groups(Timed):
    params = ["usual", "one predictor", "30 predictors", "huge groups", "text labels", "10% NaN"]
    param_names = ["case"]

    def time_fit_groups(self, case):
        fastreg.fit_groups(*rows(case))


class Windows(Timed):
    params, param_names = [20, 250, 20_000], ["window"]

    def time_fit_rolling(self, window):
        fastreg.fit_rolling(*rows("usual")[:2], window)


class Batch(Timed):
    def setup(self):
        X, y, _ = rows("usual")
        self.X, self.y = X.reshape(-1, 60, 5), y.reshape(-1, 60)

    def time_fit_batch(self):
        fastreg.fit_batch(self.X, self.y)

    def time_shared_x(self):
        fastreg.fit_batch(self.X[0], self.y)

    def track_time_over_statsmodels_loop_scaled_up_from_100_fits(self):
        import statsmodels.api as sm

        def loop():
            return [
                sm.OLS(y, sm.add_constant(X)).fit().bse for X, y in zip(self.X[:100], self.y, strict=False)
            ]

        return best_time(lambda: fastreg.fit_batch(self.X, self.y).bse) / (
            best_time(loop) * len(self.y) / 100
        )
