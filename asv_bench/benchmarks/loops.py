"""The drop-in loops beside the plain Python ones. Ratios are fastreg's time over the other's."""

import numpy as np

import fastreg
from fastreg import baseline

from .common import USUAL, Timed, best_time, problem

t = np.linspace(0, 1, 1000)
LINE = np.column_stack([np.ones(1000), 2 + 2 * t]), 300 + 100 * t, np.zeros(2)


class Line(Timed):
    params, param_names = ["auto", "samples"], ["form"]

    def time_lms_regression(self, form):
        fastreg.lms_regression(*LINE, form=form)

    def track_error(self, form):
        return float(np.abs(fastreg.lms_regression(*LINE, form=form) - [199.39672176, 50.19457286]).max())

    def track_time_over_slow_loop_scaled_up_from_50_steps(self, form):
        steps = len(fastreg.lms_regression(*LINE, return_history=True)[1].losses) - 1
        slow = best_time(lambda: baseline.lms_regression_slow(*LINE, max_iter=50)) * steps / 50
        return best_time(lambda: fastreg.lms_regression(*LINE, form=form)) / slow


class Loops(Timed):
    params, param_names = ["diabetes", USUAL], ["shape"]

    def setup(self, shape):
        self.data = problem(shape)
        self.start = np.zeros(self.data[0].shape[1])

    def time_matrix_regression(self, shape):
        fastreg.matrix_regression(*self.data)

    def time_gradient_descent(self, shape):
        fastreg.gradient_descent(*self.data, 1000, 0.005)

    def time_lms_regression_fast(self, shape):
        fastreg.lms_regression_fast(*self.data, self.start, 1e-3)

    def time_lms_regression_slow(self, shape):
        fastreg.lms_regression_slow(*self.data, self.start, 0.1)


class Baseline(Timed):
    """Capped runs."""

    params, param_names, repeat = ["diabetes"], ["shape"], (1, 3, 0.3)
    setup = Loops.setup

    def time_lms_regression_slow_1_step(self, shape):
        baseline.lms_regression_slow(*self.data, self.start, max_iter=1)

    def time_lms_regression_fast_1000_steps(self, shape):
        baseline.lms_regression_fast(*self.data, self.start, max_iter=1000)

    def time_sgd_1_epoch(self, shape):
        baseline.sgd(*self.data, step=1e-3, max_iter=1)

    def time_lasso_10_sweeps(self, shape):
        baseline.lasso(*self.data, alpha=0.1, max_iter=10)
