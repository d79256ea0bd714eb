"""Quadratic forms in the inverse of a tridiagonal matrix, from its factors L D L'."""

from __future__ import annotations

from typing import Any

from .pointers import at
from .policy import kernel

STRIP = 128  # columns at a time, whose running values stay in the first cache


@kernel
def inverse_forms(vectors: Any, below: Any, inverse_pivots: Any, solved: Any, out: Any) -> None:
    """Adds v' inv(T_a) v to out[a, i], for v = vectors[:, i]. below[a, k] is L[k, k - 1], and 0 for k = 0.

    `solved` is scratch, of length STRIP and finite.
    """
    (size, count), running = vectors.shape, at(solved, 0)
    for first in range(0, count, STRIP):
        width = min(STRIP, count - first)
        for a in range(len(out)):
            forms = at(out, a * count + first)
            for k in range(size):
                entries, factor, inverse = at(vectors, k * count + first), below[a, k], inverse_pivots[a, k]
                for i in range(width):
                    running[i] = value = entries[i] - factor * running[i]
                    forms[i] += value * value * inverse
