"""Summaries of chunked data: of all rows, or of each fold, in one pass."""

from __future__ import annotations

from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Array
from .._data.chunks import Chunks
from .._data.problem import Problem, take_rows
from .cross_validation import Split, as_slice
from .summary import Summary, check_width, empty_summary, summarise_rows

MOST_CELLS = 100


class Cells(NamedTuple):
    """Sets of rows that every split treats alike."""

    per_chunk: list[list[tuple[int, Any]]]  # a cell and its rows within the chunk
    train: Array  # (splits, cells), whether the split has that cell on this side
    test: Array


def cells_of(splits: list[Split], sizes: list[int]) -> Cells:
    n, edges = sum(sizes), np.cumsum([0, *sizes]).tolist()
    refusal = ValueError(
        f"On chunked data, cv may cut the rows into at most {MOST_CELLS} sets, and may not repeat a row. "
        "Use a k-fold splitter; leave-one-out is not supported."
    )
    if len(splits) > MOST_CELLS:
        raise refusal
    tests = [split.test for split in splits]
    if all(s.train is None and isinstance(s.test, slice) for s in splits) and (
        [0, *(test.stop for test in tests)] == [*(test.start for test in tests), n]
    ):
        per_chunk = [
            [
                (k, slice(max(t.start - a, 0), t.stop - a))
                for k, t in enumerate(tests)
                if max(a, t.start) < min(b, t.stop)
            ]
            for a, b in pairwise(edges)
        ]
        return Cells(per_chunk, ~np.eye(len(splits), dtype=bool), np.eye(len(splits), dtype=bool))
    codes, roles = np.zeros(n, np.int16), np.zeros((0, 1), np.int8)
    for test, train in splits:
        role = np.full(n, train is None, np.int8)
        role[slice(0) if train is None else train] = 1
        role[test] = 2 if train is None else role[test] + 2
        present = np.flatnonzero(np.bincount(codes := codes * 4 + role))
        if len(present) > MOST_CELLS or (train is not None and np.count_nonzero(role & 1) != len(train)):
            raise refusal
        codes, roles = (
            np.searchsorted(present, codes).astype(np.int16),
            np.vstack([roles[:, present // 4], present % 4]),
        )
    per_chunk = [
        [(int(k), as_slice(np.flatnonzero(codes[a:b] == k))) for k in np.unique(codes[a:b])]
        for a, b in pairwise(edges)
    ]
    return Cells(per_chunk, roles & 1 > 0, roles & 2 > 0)


def _summarise_chunk(extremes: bool, problem: Problem | None, cells: Any) -> dict[int, Summary]:
    if problem is None:
        return {}
    return {
        cell: summarise_rows(take_rows(problem, rows), extremes) for cell, rows in cells or [(0, slice(None))]
    }


def _merge_cells(a: dict[int, Summary], b: dict[int, Summary]) -> dict[int, Summary]:
    return a | {cell: a[cell].merge(summary) if cell in a else summary for cell, summary in b.items()}


def _union(chunks: Chunks, summaries: Any) -> Summary:
    return reduce(Summary.merge, summaries, empty_summary(chunks.p, chunks.targets))


def refuse_empty(summary: Summary, rows: str = "X") -> Summary:
    if not summary.rows:
        raise ValueError(f"{rows} has 0 samples, or every weight in sample_weight is zero there.")
    return summary


def summarise_chunks(chunks: Chunks, standardize: str | None) -> Summary:
    check_width(chunks.p)
    found = chunks.reduce(partial(_summarise_chunk, standardize == "minmax"), _merge_cells)
    return refuse_empty(_union(chunks, found.values()))


def summarise_folds(
    chunks: Chunks, splits: list[Split], standardize: str | None
) -> tuple[Summary, list[tuple[Summary, Summary]]]:
    """All rows, and the training and test sides of each split."""
    check_width(chunks.p)
    cells = cells_of(splits, chunks.sizes)
    found = chunks.reduce(partial(_summarise_chunk, standardize == "minmax"), _merge_cells, cells.per_chunk)

    def side(members: Array) -> Summary:
        return _union(chunks, (found[cell] for cell in sorted(found) if members[cell]))

    sides = [
        (refuse_empty(side(train), "A training fold"), side(test))
        for train, test in zip(*cells[1:], strict=True)
    ]
    return side(np.ones(cells.train.shape[1])), sides
