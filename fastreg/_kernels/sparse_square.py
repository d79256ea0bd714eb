"""X'WX or XX' of a sparse matrix, applied to a vector without being formed."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .operand import NO_VALUES, canonical
from .pointers import at, dot
from .policy import helper, kernel
from .sparse import Lines, residual_sums, sum_residuals

_SCALE, _CENTRE, _NULL, _INPUT = range(4)


class SparseSquare(NamedTuple):
    """B' diag(weights) B, for B = (lines - centre) diag(scale) (I - null null')."""

    lines: Lines
    weights: NDArray[np.float64]  # empty for ones
    vectors: NDArray[np.float64]
    sums: NDArray[np.float64]
    small: bool  # too small for threads

    @classmethod
    def of(
        cls, lines: Lines, weights: Any, scale: NDArray[Any], centre: Any = 0.0, null: Any = 0.0
    ) -> SparseSquare:
        vectors = np.empty((_INPUT + 1, len(scale)))
        vectors[_SCALE], vectors[_CENTRE], vectors[_NULL] = scale, centre, null
        small = lines.values.size + 4 * lines.starts.size < 60_000
        return cls(
            lines,
            NO_VALUES if weights is None else canonical(weights),
            vectors,
            np.empty(len(scale) + 2),
            small,
        )

    def dot(self, vector: NDArray[Any]) -> NDArray[np.float64]:
        level, out = _enter(self.vectors, canonical(vector)), np.empty(len(vector))
        sums, total, _ = residual_sums(self.lines, NO_VALUES, level, self.weights, self.vectors[_INPUT])
        _leave(self.vectors, sums, total, out)
        return out


@kernel
def _enter(vectors: Any, vector: Any) -> float:
    size = vector.size
    scale, null, entered = at(vectors, _SCALE * size), at(vectors, _NULL * size), at(vectors, _INPUT * size)
    share = dot(null, at(vector, 0), size)
    for j in range(size):
        entered[j] = scale[j] * (at(vector, 0)[j] - share * null[j])
    return -dot(at(vectors, _CENTRE * size), entered, size)


@kernel
def _leave(vectors: Any, sums: Any, total: float, out: Any) -> None:
    size, result = out.size, at(out, 0)
    scale, centre, null = at(vectors, _SCALE * size), at(vectors, _CENTRE * size), at(vectors, _NULL * size)
    for j in range(size):
        result[j] = scale[j] * (total * centre[j] - at(sums, 0)[j])
    share = dot(null, result, size)
    for j in range(size):
        result[j] -= share * null[j]


@helper
def multiply_alone(square: SparseSquare, vector: Any, out: Any) -> None:
    """`dot`, on one thread and inside a kernel."""
    lines, weights, vectors, sums, _ = square
    level = _enter(vectors, vector)
    sum_residuals(lines, 0, lines.starts.size - 1, sums[:0], level, weights, vectors[_INPUT], sums)
    _leave(vectors, sums, sums[-2], out)


@kernel
def _take_lines(x: Lines, picks: Any, out: Lines) -> None:
    place = 0
    for position, line in enumerate(picks):
        for entry in range(x.starts[line], x.starts[line + 1]):
            at(out.indices, place)[0], at(out.values, place)[0] = x.indices[entry], x.values[entry]
            place += 1
        out.starts[position + 1] = place


def by_length(x: Lines) -> tuple[Lines, NDArray[np.int64]]:
    """The lines that are not empty, and which they are. Loops of like length in a row are easier to predict."""
    lengths = np.minimum(x.starts[1:] - x.starts[:-1], 255).astype(np.uint8)
    picks = np.argsort(lengths, kind="stable")[len(lengths) - np.count_nonzero(lengths) :]
    picks = np.concatenate(
        [picks[pile::8] for pile in range(8)]
    )  # or the threads' shares would differ in cost
    out = Lines(np.zeros(len(picks) + 1, x.starts.dtype), np.empty_like(x.indices), np.empty_like(x.values))
    _take_lines(x, picks, out)
    return out, picks
