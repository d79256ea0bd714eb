"""Data that must be read a chunk at a time: Dask collections, and memory maps that need converting."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from . import parameters
from .arrays import FLOAT32, FLOAT64, Array, is_dask, read
from .problem import Outline, Problem, read_problem

_MAPPED_ENTRIES = 2**21
_FAN_IN = 8


class _Misaligned(ValueError):
    """Chunks of X and y that were taken to match differ in length."""


def is_chunked(X: Any) -> bool:
    """Kernels read a memory map of native floats in place, so it needs no chunks."""
    if type(X) is np.ndarray:
        return False
    if isinstance(X, np.memmap):
        return (
            X.ndim == 2
            and X.size > _MAPPED_ENTRIES
            and not (X.dtype in (FLOAT32, FLOAT64) and X.flags.aligned)
        )
    return is_dask(X)


def _is_frame(data: Any) -> bool:
    return hasattr(data, "map_partitions")


def _parts(data: Any) -> list[Any]:
    if _is_frame(data):
        # The full optimiser joins partitions by how many columns are read, so X and y would not match.
        return data.simplify().to_delayed(optimize_graph=False)
    return list(
        (data.rechunk({1: -1}) if data.ndim == 2 and data.numblocks[1] > 1 else data).to_delayed().ravel()
    )


def _known_sizes(data: Any) -> list[int] | None:
    return None if _is_frame(data) or np.isnan(data.chunks[0]).any() else list(data.chunks[0])


def _count_rows(data: Any) -> list[int]:
    import dask

    return list(dask.compute(*(dask.delayed(len)(part) for part in _parts(data))))


def _join(name: str, *pieces: tuple[Any, int, int]) -> Array:
    return np.concatenate([read(part, name).values[start:stop] for part, start, stop in pieces])


def _as_problem(X: Any, y: Any, weights: Any, missing: bool) -> Problem | None:
    if any(other is not None and np.ndim(other) and other.shape[0] != X.shape[0] for other in (y, weights)):
        raise _Misaligned("X, y and the weights have different numbers of rows.")
    return read_problem(X, y, weights, may_shift=True, partial=True, missing=missing) if X.shape[0] else None


def _run_chunk(function: Callable[..., Any], X: Any, y: Any, weights: Any, missing: bool, extra: Any) -> Any:
    from .._kernels.launch import one_thread

    with one_thread():
        return function(_as_problem(X, y, weights, missing), extra)


def _merge_all(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    return reduce(merge, results)


class Chunks:
    """X, y and the weights, cut into the same chunks of rows."""

    def __init__(self, X: Any, y: Any, weights: Any, progress: bool = False) -> None:
        if len(X.shape) != 2:
            raise ValueError(f"Expected a 2D array for X, got {len(X.shape)} dimension(s).")
        if y is None:
            raise ValueError("This call requires y to be passed, but the target y is None.")
        self.X, self.progress = X, parameters.flag("progress", progress)
        self.others = {
            name: data
            if data is None or is_dask(data) or isinstance(data, np.memmap)
            else read(data, name).values
            for name, data in (("y", y), ("sample_weight", weights))
        }
        self.columns = list(X.columns) if _is_frame(X) else None
        self.p, self.flat = X.shape[1], self.others["y"].ndim == 1
        self.targets = 1 if self.flat else self.others["y"].shape[1]
        if np.isnan(self.p + self.targets):
            raise ValueError("The number of columns of X or y is unknown; call compute_chunk_sizes() first.")
        single = set(X.dtypes if _is_frame(X) else [X.dtype]) == {FLOAT32}
        self.outline = Outline(self.p, single, self.flat, self.columns)
        if is_dask(X):
            self._sizes = _known_sizes(X)
        else:
            height = max(1, _MAPPED_ENTRIES // self.p)
            self._sizes = [min(height, len(X) - start) for start in range(0, len(X), height)]
        self._exact = False

    @property
    def sizes(self) -> list[int]:
        """Rows in each chunk. For a frame they cost a pass over its narrowest column."""
        if self._sizes is None:
            self._sizes = _count_rows(self.X[self.columns[0]] if self.columns else self.X)
        return self._sizes

    def _aligned(self, name: str, count: int) -> list[Any]:
        data = self.others[name]
        if data is None or not data.ndim:
            return [data] * count
        if not is_dask(data):
            self._check_length(name, len(data))
            return np.split(data, np.cumsum(self.sizes)[:-1])
        import dask

        parts, sizes = _parts(data), _known_sizes(data)
        unsure = sizes is None or self._sizes is None
        if len(parts) == count and ((unsure and not self._exact) or sizes == self.sizes):
            return parts  # each task checks the lengths
        edges, wanted = np.cumsum([0, *(sizes or _count_rows(data))]), np.cumsum([0, *self.sizes])
        self._check_length(name, edges[-1])
        joined = []
        for start, stop in pairwise(wanted):
            first = min(np.searchsorted(edges, start, "right") - 1, len(parts) - 1)
            overlap = range(first, max(first + 1, np.searchsorted(edges, stop)))
            pieces = [(parts[k], int(max(0, start - edges[k])), int(stop - edges[k])) for k in overlap]
            joined.append(dask.delayed(_join)(name, *pieces))
        return joined

    def _check_length(self, name: str, length: int) -> None:
        if length != sum(self.sizes):
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {sum(self.sizes)} rows but {name} has {length}."
            )

    def reduce(
        self, function: Callable[[Problem | None, Any], Any], merge: Callable[[Any, Any], Any],
        extras: list[Any] | None = None, missing: bool = False,
    ) -> Any:  # fmt: skip
        """One task per chunk, on its problem (None if it is empty) and its extra; then a tree of merges."""
        if not is_dask(self.X):
            return self._reduce_here(function, merge, extras, missing)
        import dask

        parts = _parts(self.X)
        columns = (
            parts,
            *(self._aligned(name, len(parts)) for name in self.others),
            extras or [None] * len(parts),
        )
        tasks = [
            dask.delayed(_run_chunk)(function, X, y, w, missing, extra)
            for X, y, w, extra in zip(*columns, strict=True)
        ]
        while len(tasks) > 1:
            tasks = [
                dask.delayed(_merge_all)(merge, *tasks[k : k + _FAN_IN])
                for k in range(0, len(tasks), _FAN_IN)
            ]
        try:
            return _compute_with_progress(tasks[0]) if self.progress else tasks[0].compute()
        except _Misaligned:
            if self._exact:
                raise
        self._exact = True
        return self.reduce(function, merge, extras, missing)

    def _reduce_here(self, function: Any, merge: Any, extras: list[Any] | None, missing: bool) -> Any:
        count, total = len(self.sizes), None
        if any(map(is_dask, self.others.values())):
            raise TypeError("y and sample_weight may be Dask collections only when X is one.")
        columns = (
            np.split(self.X, np.cumsum(self.sizes)[:-1]),
            *(self._aligned(name, count) for name in self.others),
        )
        with parameters.progress_bar(self.progress, count, "chunk") as advance:
            for X, y, weights, extra in zip(*columns, extras or [None] * count, strict=True):
                result = function(_as_problem(X, y, weights, missing), extra)
                total = result if total is None else merge(total, result)
                if advance is not None:
                    advance(1)
        return total


def _compute_with_progress(task: Any) -> Any:
    import dask

    scheduler = getattr(dask.base.get_scheduler(), "__self__", None)
    if hasattr(scheduler, "scheduler_info"):  # a distributed Client
        from distributed import progress

        progress(future := scheduler.compute(task))  # type: ignore[union-attr]
        return future.result()
    with parameters.optional_module("tqdm.dask", "progress").TqdmCallback(unit="task"):
        return task.compute()


def map_rows(X: Any, function: Callable[[Any], Array], tail: tuple[int, ...]) -> Any:
    """Applies `function` to each chunk of X, lazily for Dask. Each row of its result has shape `tail`."""

    def guarded(chunk: Any) -> Array:
        return function(chunk).astype(float, copy=False) if chunk.shape[0] else np.empty((0, *tail))

    if not is_dask(X):
        height = max(1, _MAPPED_ENTRIES // X.shape[1])
        return np.concatenate([guarded(X[start : start + height]) for start in range(0, len(X), height)])
    import dask
    import dask.array as da

    parts = _parts(X)
    sizes: list[Any] = _known_sizes(X) or [*np.full(len(parts), np.nan).tolist()]
    task = dask.delayed(guarded)
    blocks = [
        da.from_delayed(task(part), (size, *tail), float) for part, size in zip(parts, sizes, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
