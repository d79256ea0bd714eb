"""Threads, forks, caches, limits and interrupts, each in a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import fastreg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and resource limits")

PRELUDE = """
import numpy as np, fastreg
rng = np.random.default_rng(0)
X, W = rng.standard_normal((20_000, 100)), rng.standard_normal((100, 3000))

def fits(_=None):
    models = fastreg.Ridge().fit(X, X[:, 0] ** 3), fastreg.Lasso(0.1).fit(W, W[:, 0] ** 3)
    return b"".join(model.coef_.tobytes() for model in models)
"""
SMALL_LASSO = """
import numpy as np, fastreg
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    coef = fastreg.Lasso(0.5).fit([[-1.0], [1.0]], [-2.0, 2.0]).coef_[0]
print(round(coef, 6), bool(compiled.buffer))
"""


@pytest.fixture
def start(tmp_path):
    def launch(*code, **variables):
        script = tmp_path / f"script_{time.monotonic_ns()}.py"
        script.write_text("\n".join(map(textwrap.dedent, code)))
        return subprocess.Popen(
            [sys.executable, script],
            env=os.environ | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    return launch


def output(process):
    printed = process.communicate(timeout=400)[0]
    assert process.returncode == 0, printed
    return printed.strip()


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
def test_threads_and_workers_give_the_serial_answer(start, layer):
    code = """
    if __name__ == "__main__":
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        from sklearn.model_selection import GridSearchCV
        from threadpoolctl import threadpool_info

        blas = lambda: [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        before, want = blas(), fits()
        assert multiprocessing.get_start_method(allow_none=True) is None
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(2) as pool:
                assert pool.map_async(fits, range(2)).get(200) == [want] * 2
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(fits, range(12))) == [want] * 12
        assert blas() == before
        search = GridSearchCV(fastreg.Ridge(), {"alpha": [1e9, 1]}, n_jobs=2, cv=2, error_score="raise")
        print(search.fit(X, X[:, 0]).best_params_)
    """
    assert output(start(PRELUDE, code, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="2")) == "{'alpha': 1}"


def test_pool_workers_do_not_oversubscribe(start, monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    code = """
    def new_threads(_):
        import os, fastreg.estimators.lasso
        before = len(os.listdir("/proc/self/task"))
        fits()
        return len(os.listdir("/proc/self/task")) - before

    if __name__ == "__main__":
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.map(new_threads, [0]))
    """
    assert output(start(PRELUDE, code)) == "[0]"


def test_any_number_of_threads_gives_the_same_bits(start):
    code = """
    import hashlib, numba
    from scipy import sparse
    S = sparse.random_array((3000, 4000), density=0.01, rng=rng)
    digests = set()
    for threads in (1, 2, 3):
        numba.set_num_threads(threads)
        results = (
            fastreg.LassoCV(alphas=10).fit(X, X[:, 0] ** 3).mse_path_,
            fastreg.LassoCV(alphas=10, eps=0.1).fit(W, W[:, 0] ** 3).mse_path_,
            fastreg.RidgeCV().fit(X, X[:, :3] ** 3).best_score_,
            fastreg.Lasso(0.01).fit(X, X[:, :20] ** 3).coef_,
            fastreg.lasso_path(S, X[:3000, 0], alphas=20, eps=0.2)[1],
            fastreg.gradient_descent(X, X[:, 0], 3, 0.1, form="samples"),
        )
        digests.add(hashlib.sha256(fits() + b"".join(np.asarray(r).tobytes() for r in results)).digest())
    print(len(digests))
    """
    assert output(start(PRELUDE, code, NUMBA_NUM_THREADS="3")) == "1"


@pytest.mark.parametrize(
    ("model", "endless"),
    [
        ("fastreg.SGDRegressor(max_iter=1, tol=None)", "model.set_params(max_iter=10**9).fit(X, X[:, 1])"),
        ("fastreg.LassoCV(alphas=3)", "model.set_params(alphas=20_000, eps=1e-5).fit(W, W[:, 1] ** 3)"),
        ("fastreg.Lasso()", "fastreg.gradient_descent(W, W[:, 0], 10**12, 1e-3)"),
    ],
)
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_one(start, model, endless):
    code = f"""
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    fastreg.gradient_descent(W, W[:, 0], 1, 1e-3)
    model = {model}.fit(W, W[:, 0])
    earlier = model.predict(W)
    try:
        print("started", flush=True)
        {endless}
    except KeyboardInterrupt:
        print("kept" if (model.predict(W) == earlier).all() else "lost")
    """
    process = start(PRELUDE, code)
    assert process.stdout.readline() == "started\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert output(process) == "kept"


def test_an_impossible_fit_is_refused_with_its_size(start):
    code = """
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
    try:
        fastreg.Lasso(solver="gram").fit(np.ones((10, 20_000)), np.arange(10))
    except MemoryError as error:
        print(error)
    """
    assert "needs 11.9 GiB of memory, but this process may use 6.0 GiB" in output(start(PRELUDE, code))


def test_what_gets_imported(start):
    code = """
    import sys, fastreg
    loaded = lambda: print(*(name in sys.modules for name in ("numba", "sklearn")))
    loaded()
    X, y = [[1, 0], [1, 1], [1, 3]], [1, 2, 4]
    fastreg.matrix_regression(X, y)
    loaded()
    """
    assert output(start(code, "fastreg.lms_regression(X, y, [0, 0]); loaded()")).split() == ["False"] * 4 + [
        "True",
        "False",
    ]
    closed_forms = "fastreg.LinearRegression().fit(X, y).predict(X); fastreg.Ridge().fit(X, y); loaded()"
    assert output(start(code, closed_forms)).split()[-2:] == ["False", "True"]


@pytest.fixture
def install(tmp_path):
    shutil.copytree(
        Path(fastreg.__file__).parent, tmp_path / "fastreg", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path / "fastreg"


def test_the_cache_is_shared_safely_and_never_stale(start, install):
    cache = {"NUMBA_CACHE_DIR": str(install.parent / "cache")}
    assert {output(process)[:3] for process in [start(SMALL_LASSO, **cache) for _ in range(3)]} == {"1.5"}
    assert output(start(SMALL_LASSO, **cache)) == "1.5 False"
    with (install / "_kernels" / "pointers.py").open("a") as callee:
        callee.write("# an upgrade\n")
    assert output(start(SMALL_LASSO, **cache)) == "1.5 True"


def test_no_writable_folder(start, install):
    # Root ignores permissions, so put plain files where the folders would go.
    (blocker := install / "_kernels" / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker / "below"))
    assert output(start(SMALL_LASSO, **nowhere)) == "1.5 True"


def test_warmup_leaves_nothing_to_compile(start):
    unused = """
    import importlib, pkgutil, fastreg._kernels as kernels
    from fastreg._kernels.launch import Threaded
    fastreg.warmup()
    for found in pkgutil.iter_modules(kernels.__path__, "fastreg._kernels."):
        for name, value in vars(importlib.import_module(found.name)).items():
            public = hasattr(value, "py_func") and "no_cpython_wrapper" not in value.targetoptions
            if (public and not value.signatures) or (isinstance(value, Threaded) and not value._starts):
                print(found.name, name)
    """
    assert output(start(PRELUDE, unused)) == ""
    code = """
    from numba.core import event
    from scipy import sparse
    with event.install_recorder("numba:compile") as compiled:
        fits()
        fastreg.LassoCV(alphas=5).fit(np.asfortranarray(X, "f4"), X[:, 0], X[:, 1] ** 2).predict(X)
        fastreg.lasso_path(sparse.random_array((900, 3000), density=0.01, rng=rng), X[:900, 0], alphas=20, eps=0.1)
        fastreg.SGDRegressor(penalty="l1").fit(X[:99], X[:99, 0])
        fastreg.Lasso().fit(X[:50, :3], X[:50, 0])
    print(len(compiled.buffer))
    """
    assert output(start(PRELUDE, code)) == "0"
