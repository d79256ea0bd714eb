"""Whole processes that import a library and fit a small Lasso."""

import os
import subprocess
import sys
import tempfile
import time

SCRIPT = """
import numpy as np
from {} import Lasso
X = np.random.default_rng(0).standard_normal((100, 5))
Lasso(0.1).fit(X, X[:, 0])
"""


def seconds(module, **variables):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", SCRIPT.format(module)], env=os.environ | variables, check=True)
    return time.perf_counter() - start


class Start:
    rounds, repeat = 1, 3

    def timeraw_import(self):
        return "import fastreg"

    def track_first_run_over_scikit_learn(self):
        with tempfile.TemporaryDirectory() as empty:
            return seconds("fastreg", NUMBA_CACHE_DIR=empty) / min(
                seconds("sklearn.linear_model") for _ in range(2)
            )

    def track_later_run_over_scikit_learn(self):
        return min(seconds("fastreg") for _ in range(3)) / min(
            seconds("sklearn.linear_model") for _ in range(3)
        )
