"""What a solver returns."""

from __future__ import annotations

from typing import NamedTuple

from .._data.arrays import Array
from .factor import Factor
from .moments import Moments


class LinearFit(NamedTuple):
    coef: Array  # (p, targets)
    intercept: Array  # (targets,)
    solver: str
    rank: int | None = None
    gram: Array | None = None  # has the squared singular values of the centred X as eigenvalues
    singular: Array | None = None
    iterations: Array | None = None
    gaps: Array | None = None
    converged: bool = True
    seen: Moments | None = None  # centred
    factor: Factor | None = None
