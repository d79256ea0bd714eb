"""Times fastreg beside other libraries at equal accuracy, and rewrites the table and chart in docs/.

    python asv_bench/peers.py [PYTHON ...]

Each contender runs in a process of its own, in the first interpreter that can import it: this one,
then those named. Peers that none has are left out.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from benchmarks.common import alphas, best_time, objectives, problem

DOCS = Path(__file__).resolve().parents[1] / "docs"
MODULES = {
    "fastreg": "fastreg", "scikit-learn": "sklearn.linear_model", "intelex": "sklearnex.linear_model",
    "celer": "celer", "adelie": "adelie", "glmnet": "rpy2.robjects", "polars-ds": "polars_ds",
}  # fmt: skip
DIRECT, LASSO = ["scikit-learn", "intelex"], ["scikit-learn", "celer", "adelie", "glmnet"]
ROWS = [
    ("LinearRegression", "diabetes", DIRECT), ("LinearRegression", (2_000_000, 10), DIRECT),
    ("Ridge", (200_000, 100), DIRECT), ("Ridge", "wide", DIRECT[:1]), ("RidgeCV", (50_000, 100), DIRECT[:1]),
    *(("Lasso", shape, LASSO) for shape in ("diabetes", "tall", "wide", "square", "sparse")),
    ("lasso_path", "tall", LASSO[:1] + LASSO[2:]), ("lasso_path", "wide", LASSO[2:]),
    ("lasso_path", "sparse", LASSO[2:]), ("Lasso", (500, 500), LASSO[:1]), ("RidgeCV", (1000, 1000), DIRECT[:1]),
    ("fit_rolling", (500_000, 5), ["polars-ds"]),
]  # fmt: skip


def path_call(who, module, X, y, grid, tol):
    """A call that returns one column of coefficients per alpha."""
    steps = grid if len(grid) > 1 else grid[0] * np.geomspace(30, 1, 8)  # path solvers like a run-up
    if who == "adelie":
        options = {
            "lmda_path": steps,
            "tol": tol,
            "early_exit": False,
            "progress_bar": False,
            "max_iters": 10**7,
        }
        hold = (lambda: module.matrix.sparse(X)) if hasattr(X, "nnz") else lambda: np.asfortranarray(X)
        return lambda: (
            module.grpnet(hold(), module.glm.gaussian(y), **options).betas[-len(grid) :].toarray().T
        )
    if who == "glmnet":
        from rpy2.robjects import numpy2ri

        r, to_r = module.r, numpy2ri.py2rpy
        if hasattr(X, "nnz"):
            build = r("function(i, p, x, dims) Matrix::sparseMatrix(i=c(i), p=c(p), x=c(x), dims=c(dims))")
            held = build(
                i=to_r(X.indices + 1), p=to_r(X.indptr), x=to_r(X.data), dims=to_r(np.array(X.shape))
            )
        else:
            held = to_r(X)
        fit = r(
            "function(X, y, a, t) as.matrix(glmnet::glmnet(X, c(y), lambda=c(a),"
            " standardize=FALSE, control=list(thresh=t, maxit=1e7))$beta)"
        )
        return lambda: np.asarray(fit(held, to_r(y), to_r(steps.copy()), tol))[:, -len(grid) :]
    options = {} if who == "fastreg" else {"tol": tol, "max_iter": 100 if who == "celer" else 10**5}
    if len(grid) == 1:
        return lambda: module.Lasso(grid[0], **options).fit(X, y).coef_[:, None]
    if who == "fastreg":
        return lambda: module.lasso_path(X, y, alphas=grid, fit_intercept=True)[1]
    return lambda: module.lasso_path(
        np.subtract(X, X.mean(axis=0), order="F"), y - y.mean(), alphas=grid, **options
    )[1]


def direct_call(who, module, task, X, y):
    if task != "fit_rolling":
        options = {"alphas": np.geomspace(1e-3, 1e3, 50)} if task == "RidgeCV" else {}
        return lambda: getattr(module, task)(**options).fit(X, y).coef_
    if who == "fastreg":
        return lambda: module.fit_rolling(X, y, 250).coef[-1]
    frame = import_module("polars").from_numpy(np.column_stack([X, y]))
    fits = module.rolling_lin_reg(
        *frame.columns[:-1], target=frame.columns[-1], window_size=250, add_bias=True
    )
    return lambda: np.array(frame.select(fits.struct.field("coeffs")).item(-1, 0))[:-1]


def work(row, who, folder):
    """Prints the best time at the loosest tolerance that passes, or nothing."""
    warnings.simplefilter("ignore")
    (task, shape, _), module, answer = ROWS[row], import_module(MODULES[who]), Path(folder, f"{row}.npy")
    X, y = problem(shape)
    grid = alphas(shape, 100 if task == "lasso_path" else 1) if "asso" in task else None
    for tol in 10.0 ** -np.arange(3, 15) if grid is not None else [0]:
        call = (
            direct_call(who, module, task, X, y)
            if grid is None
            else path_call(who, module, X, y, grid, float(tol))
        )
        result = call() if grid is None else objectives(shape, call(), grid)
        if who == "fastreg":
            np.save(answer, result)
        want = np.load(answer)
        if (
            np.abs(result - want).max() <= 1e-8 * np.abs(want).max()
            if grid is None
            else (result <= want * (1 + 1e-6)).all()
        ):
            return print(json.dumps(best_time(call, 0.7)))


def measure(row, who, folder):
    for python in [sys.executable, *sys.argv[1:]]:
        done = subprocess.run(
            [python, __file__, "--work", str(row), who, folder], capture_output=True, text=True
        )
        if done.returncode == 0:
            return json.loads(done.stdout.splitlines()[-1]) if done.stdout.strip() else None
        if "ModuleNotFoundError" not in done.stderr:
            raise RuntimeError(f"{who} failed:\n{done.stderr}")


def publish(results):
    import matplotlib.pyplot as plt

    lines = ["| Task | fastreg, ms | Fastest peer | Its ms | Speed-up |", "|---|--:|---|--:|--:|"]
    lines += [
        f"| {name} | {ours * 1e3:.3g} | {peer} | {theirs * 1e3:.4g} | {theirs / ours:.1f}x |"
        for name, ours, peer, theirs in results
    ]
    before, _, after = (page := DOCS / "benchmarks.md").read_text().split("<!-- peers -->")
    page.write_text("<!-- peers -->".join([before, "\n" + "\n".join(lines) + "\n", after]))
    figure, ax = plt.subplots(figsize=(7.5, 5), layout="constrained")
    ratios = [theirs / ours for _, ours, _, theirs in results]
    ax.barh(
        [r[0] for r in results],
        np.subtract(ratios, 1),
        left=1,
        color=["C0" if r >= 1 else "C3" for r in ratios],
    )
    for place, (ratio, result) in enumerate(zip(ratios, results, strict=True)):
        ax.text(max(ratio, 1), place, f" {ratio:.1f}x {result[2]}", va="center", fontsize=8)
    ax.set(xscale="log", xlim=(0.5, 4 * max(ratios)), xlabel="fastest peer's time / fastreg's time")
    ax.axvline(1, color="k", linewidth=1)
    ax.invert_yaxis()
    figure.savefig(DOCS / "benchmarks.png", dpi=100)


def main():
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for row, (task, shape, peers) in enumerate(ROWS):
            times = {who: measure(row, who, folder) for who in ["fastreg", *peers]}
            print(task, shape, times, flush=True)
            if passed := [(times[who], who) for who in peers if times[who]]:
                name = "{}, {:,} x {:,}".format(task, *problem(shape)[0].shape) + " sparse" * (
                    shape == "sparse"
                )
                results.append((name, times["fastreg"], *min(passed)[::-1]))
    publish(results)


if __name__ == "__main__":
    work(int(sys.argv[2]), *sys.argv[3:]) if sys.argv[1:2] == ["--work"] else main()
