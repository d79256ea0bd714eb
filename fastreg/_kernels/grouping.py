"""Turns labels into group numbers, and group numbers into an order of the rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from .policy import kernel


@kernel
def number_labels(words: Any, table: Any, codes: Any, examples: Any) -> int:
    """Numbers the distinct rows of `words` as they first appear, and notes a row of each in `examples`.

    `table` is a power of two long and holds -1. Returns their count, or -1 if `examples` is too short.
    """
    count, width = 0, words.shape[1]
    for row in range(len(words)):
        mixed = np.uint64(0)
        for j in range(width):
            mixed = (mixed ^ words[row, j]) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        place = np.int64(mixed >> np.uint64(16)) & (table.size - 1)
        while table[place] >= 0:
            differences, example = 0, examples[table[place]]
            for j in range(width):
                differences += example[j + 1] != words[row, j]
            if not differences:
                break
            place = (place + 1) & (table.size - 1)
        if table[place] < 0:
            if count == len(examples):
                return -1
            table[place], examples[count, 0] = count, row
            for j in range(width):
                examples[count, j + 1] = words[row, j]
            count += 1
        codes[row] = table[place]
    return count


@kernel
def place_rows(codes: Any, next_free: Any, order: Any) -> None:
    """A stable counting sort."""
    for row in range(codes.size):
        order[next_free[codes[row]]] = row
        next_free[codes[row]] += 1
