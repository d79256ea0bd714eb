"""Times fastreg against the fastest peer on a random draw of tasks, shapes and kinds of input.

    python asv_bench/sweep.py [--seed N] [--cells N] [PYTHON ...]

A new seed gives cells that nothing was tuned to. Peers come from this interpreter and those named.
"""

import argparse

import numpy as np
from race.cells import MANY, PENALISED, SPARSE, Cell
from race.track import Track

HELD = ["", "", "", "F", "float32", "strided", "pandas", "polars"]
ANY = [*HELD, *SPARSE, "weights", "standardize"]
TWISTS = {
    "LinearRegression": [*ANY, "targets"], "Ridge": [*ANY, "targets"], "RidgeCV": [*HELD, "CSR", "weights", "targets"],
    "Lasso": [*ANY, "targets"], "ElasticNet": ANY, "lasso_path": [*HELD, *SPARSE, "standardize"], "enet_path": HELD,
    "LassoCV": [*HELD, "CSC", "weights"], "ElasticNetCV": HELD, "SGDRegressor": [*HELD, "CSR", "CSR", "weights"],
    "GDRegressor": HELD, "matrix_regression": HELD, "predict": [*HELD, *SPARSE, "targets"],
    "score": [*HELD, *SPARSE, "targets"], "ols": ["", "F", "pandas", "weights"], **dict.fromkeys(MANY, ("",)),
}  # fmt: skip
TASKS = [*TWISTS, "LinearRegression", "LinearRegression", "Ridge", "Lasso", "Lasso", "lasso_path", "predict"]


def _between(rng, low, high):
    return int(float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}"))


def _affordable(task, n, p, twist, size):
    """Keeps each peer to seconds."""
    if task in MANY:
        return p <= 30 and 2 * p + 2 <= size <= n / 20 and n * p * p <= 5e7
    if task in ("ols", "GDRegressor") and n < 3 * p:
        return False
    if twist in SPARSE:
        return 4 * size <= p and n >= 200 and n * size <= 2e6 and (task != "RidgeCV" or min(n, p) <= 1000)
    budget = 0.2 if task.endswith("CV") or twist == "targets" else 1
    frame_fits = p <= 3000 or twist not in ("pandas", "polars")
    return frame_fits and n * p <= 2e7 * budget and n * p * min(n, p) <= 5e9 * budget


def draw(rng, task):
    twist, square = (
        str(rng.choice(TWISTS[task])),
        rng.random() < 0.15 and task not in (*MANY, "ols", "GDRegressor"),
    )
    while True:
        n = _between(rng, 20, 5e6)
        p = n if square else _between(rng, 1, 1e5)
        size = _between(rng, 3, 100 if twist in SPARSE else 3000) if twist in SPARSE or task in MANY else 0
        if _affordable(task, n, p, twist, size):
            break
    alphas = int(rng.choice([3, 50] if task == "RidgeCV" else [20, 100] if task in PENALISED[2:] else [1]))
    depth = float(rng.choice([0.05, 0.01] if alphas > 1 else [0.5, 0.1, 0.03, 0.01]))
    return Cell(task, (n, p), twist, float(rng.choice([0, 0.3, 0.5, 0.7, 0.9, 0.99])), alphas, depth, size)


def cells(seed, count):
    rng = np.random.default_rng(seed)
    return [draw(rng, TASKS[index % len(TASKS)]) for index in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("interpreters", nargs="*", metavar="PYTHON")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cells", type=int, default=200)
    options = parser.parse_args()
    track, ratios = Track(options.interpreters, 0.15), []
    for cell in cells(options.seed, options.cells):
        ours, peer, theirs = track.race(cell)
        ratios += [theirs / ours] if peer else []
        print(f"{theirs / ours:7.2f}x {ours * 1e3:9.3f} ms  {cell}; {peer or 'no peer passed'}", flush=True)
    twice, slower = sum(ratio >= 2 for ratio in ratios), sum(ratio < 1 for ratio in ratios)
    print(
        f"Of {len(ratios)} cells with a peer: {twice} at 2x or more, {slower} slower; median {np.median(ratios):.1f}x"
    )


if __name__ == "__main__":
    main()
