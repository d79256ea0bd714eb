"""What fit_batch, fit_groups and fit_rolling return."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._data import parameters
from .._data.arrays import Array
from .._kernels import small_fits as codes
from .._solvers.many import Results
from ..stats import inference
from .inputs import Naming, Options


class Status(IntEnum):
    """How a fit ended. Anything but OK comes with NaN."""

    OK = codes.OK
    TOO_FEW_ROWS = codes.TOO_FEW_ROWS
    SINGULAR = codes.SINGULAR  # a column is constant, or a combination of the others
    NOT_FINITE = codes.NOT_FINITE  # the rows hold an infinity
    NOT_CONVERGED = codes.NOT_CONVERGED
    WINDOW_NOT_FULL = codes.WINDOW_NOT_FULL


class Rows(NamedTuple):
    """The data, for fitted values; `fit_of` says which fit each row of a 2-D X belongs to."""

    X: Array
    y: Array
    origin: Array | None
    fit_of: Any
    totals: Any  # rows per fit, before any were dropped


class Fits:
    """k regressions on p columns. Statistics are computed when first read.

    Attributes
    ----------
    coef : (k, p)
    intercept : (k,), zeros without `fit_intercept`
    status : (k,), of `Status` values
    labels : (k,)
        The groups; or the index of a pandas input; or 0 to k - 1.
    params, bse, tvalues, pvalues : (k, p + 1) with the intercept first, or (k, p) without one
        The last three raise for penalised fits.
    rsquared, nobs, df_resid, scale : (k,)
    dropped : (k,)
        Rows left out for a NaN.
    fittedvalues, resid
        In the shape and the row order of y. They read the input arrays, which are not copied.
    """

    def __init__(
        self,
        results: Results,
        options: Options,
        naming: Naming,
        rows: Rows,
        labels: Any,
        key: tuple[str, Array, Any] | None,
    ) -> None:
        """`key` names the groups, and gives their labels and which of them each fit has."""
        self._table, self.status = results
        self._options, self._naming, self._rows = options, naming, rows
        self._labels, self._key = labels, key
        size = rows.X.shape[-1] + 1
        self._terms = slice(0 if options.intercept else 1, size)
        self.intercept, self.coef, self.params = (
            self._table[:, 0],
            self._table[:, 1:size],
            self._table[:, self._terms],
        )

    def __len__(self) -> int:
        return len(self.status)

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count} {Status(code).name}" for code, count in enumerate(np.bincount(self.status)) if count
        )
        return f"<Fits: {len(self)} regressions on {self.coef.shape[1]} columns; {counts}>"

    @property
    def labels(self) -> Array:
        return np.arange(len(self)) if self._labels is None else np.asarray(self._labels)

    @property
    def names(self) -> list[str]:
        """Of the columns of `params`."""
        columns = self._naming.columns or [f"x{j}" for j in range(self.coef.shape[1])]
        return ["intercept", *map(str, columns)][self._terms]

    @cached_property
    def nobs(self) -> Array:
        return self._table[:, codes.NOBS - 3].astype(np.int64)

    @property
    def dropped(self) -> Array:
        return self._rows.totals - self.nobs

    @property
    def df_resid(self) -> Array:
        return self.nobs - self.params.shape[1]

    @cached_property
    def rsquared(self) -> Array:
        return inference.r_squared(self._table[:, codes.RSS - 3], self._table[:, codes.TSS - 3])

    @cached_property
    def scale(self) -> Array:
        if self._options.ridge or self._options.lasso:
            raise AttributeError("Penalised fits have no standard errors or p values.")
        return inference.residual_variance(self._table[:, codes.RSS - 3], self.df_resid)

    @cached_property
    def bse(self) -> Array:
        return np.sqrt(self._table[:, self._terms.stop :][:, self._terms] * self.scale[:, None])

    @cached_property
    def tvalues(self) -> Array:
        return inference.t_values(self.params, self.bse)

    @cached_property
    def pvalues(self) -> Array:
        return inference.p_values(self.tvalues, self.df_resid[:, None])

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The lower and upper 1 - alpha limits of `params`, on a last axis."""
        return inference.interval(self.params, self.bse, self.df_resid[:, None], alpha)

    @cached_property
    def fittedvalues(self) -> Array:
        X, _, origin, fit_of, _ = self._rows
        level = self.intercept if origin is None else self.intercept + self.coef @ origin
        if fit_of is None:
            return np.einsum("...nj,...j->...n", X, self.coef) + level[:, None]
        return np.einsum("nj,nj->n", X, self.coef[fit_of]) + level[fit_of]

    @property
    def resid(self) -> Array:
        return self._rows.y - self.fittedvalues

    def to_frame(self) -> Any:
        """One row per fit, in the frame library of the input; in pandas for arrays.

        Each parameter has a column, and unless penalised also `<name>_se` and `<name>_p`.
        """
        blocks = {"": self.params}
        if not (self._options.ridge or self._options.lasso):
            blocks |= {"_se": self.bse, "_p": self.pvalues}
        columns = [] if self._key is None else [(self._key[0], self._key[1][self._key[2]])]
        for suffix, block in blocks.items():
            columns += [(name + suffix, values) for name, values in zip(self.names, block.T, strict=True)]
        names = np.array([status.name for status in Status])
        columns += [
            ("rsquared", self.rsquared),
            ("nobs", self.nobs),
            ("dropped", self.dropped),
            ("status", names[self.status]),
        ]
        table: dict[str, Any] = {}
        for name, values in columns:
            while name in table:
                name += "_"
            table[name] = values.tolist() if values.dtype == object else np.ascontiguousarray(values)
        frame = nw.from_dict(
            table, backend=self._naming.backend or parameters.optional_module("pandas", "pandas")
        ).to_native()
        if hasattr(self._labels, "equals"):  # a pandas index
            frame.index = self._labels
        return frame
