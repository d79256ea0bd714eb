"""Fits a Parquet data set larger than the memory of a two-worker cluster.

python asv_bench/out_of_core.py FOLDER [GIGABYTES]
"""

import resource
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import fastreg

ROWS, COLUMNS = 200_000, 50  # 82 MB a file


def write(path, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((COLUMNS, ROWS))
    frame = pd.DataFrame(X.T).add_prefix("x").assign(y=np.arange(COLUMNS) @ X + rng.standard_normal(ROWS))
    frame.to_parquet(path, compression=None, use_dictionary=False)


def timed(name, call, files):
    data, start = dd.read_parquet(files), time.perf_counter()
    coef = call(data[[f"x{j}" for j in range(COLUMNS)]], data["y"])
    error = np.abs(coef - np.arange(COLUMNS)).max()
    print(
        f"{name:24}{len(files) * ROWS:>12,} rows {time.perf_counter() - start:7.2f} s  error {error:.3f}",
        flush=True,
    )


def as_array(files, columns):
    """The files as a Dask array with known chunks, which is what lstsq needs."""
    read = dask.delayed(lambda path: pd.read_parquet(path, columns=columns).to_numpy())
    return da.concatenate([da.from_delayed(read(path), (ROWS, len(columns)), float) for path in files])


def main(folder, gigabytes="8.2"):
    files = [
        str(Path(folder, f"{k:04}.parquet"))
        for k in range(round(float(gigabytes) * 1e9 / (8 * ROWS * (COLUMNS + 1))))
    ]
    Path(folder).mkdir(exist_ok=True)
    options = {
        "threads_per_worker": 1,
        "memory_limit": "1.5GB",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.gather(
            [client.submit(write, path, k) for k, path in enumerate(files) if not Path(path).exists()]
        )
        tenth = files[: len(files) // 10]
        for name, part in ("warm-up", tenth), ("LinearRegression", tenth), ("LinearRegression", files):
            timed(name, lambda X, y: fastreg.LinearRegression().fit(X, y).coef_, part)
        timed("LassoCV", lambda X, y: fastreg.LassoCV().fit(X, y).coef_, files)
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
        print(f"peak memory of a worker: {max(peaks.values()):.2f} GiB", flush=True)
        X, y = as_array(tenth, [f"x{j}" for j in range(COLUMNS)]), as_array(tenth, ["y"])[:, 0]
        timed("dask.array.linalg.lstsq", lambda *_: da.linalg.lstsq(X, y)[0].compute(), tenth)


if __name__ == "__main__":
    main(*sys.argv[1:])
