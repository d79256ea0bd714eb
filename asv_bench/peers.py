"""Times fastreg beside other libraries at equal accuracy, and rewrites the table and chart in docs/.

    python asv_bench/peers.py [PYTHON ...]

Each contender runs in a process of its own, in the first interpreter that can import it: this one,
then those named. Peers that none has are left out.
"""

import sys
from pathlib import Path

import numpy as np
from race.cells import Cell, Data
from race.track import Track

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROWS = [
    Cell("LinearRegression", "diabetes"), Cell("LinearRegression", (2_000_000, 10)), Cell("Ridge", (200_000, 100)),
    Cell("Ridge", "wide"), Cell("RidgeCV", (50_000, 100), alphas=50),
    *(Cell("Lasso", shape) for shape in ("diabetes", "tall", "wide", "square", "sparse")),
    *(Cell("lasso_path", shape, alphas=100) for shape in ("tall", "wide", "sparse")),
    Cell("Lasso", (500, 500), "F"), Cell("RidgeCV", (1000, 1000), "F", alphas=50),
    Cell("fit_rolling", (500_000, 5), size=250),
]  # fmt: skip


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
    track, results = Track(sys.argv[1:], 0.7), []
    for cell in ROWS:
        name = "{}, {:,} x {:,}".format(cell.task, *Data(cell).X.shape) + " sparse" * (cell.shape == "sparse")
        results.append((name, *track.race(cell)))
        print(*results[-1], flush=True)
    publish([result for result in results if result[2]])


if __name__ == "__main__":
    main()
