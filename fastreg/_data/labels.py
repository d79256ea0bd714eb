"""Reads group labels and times."""

from __future__ import annotations

import datetime
import re
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from . import parameters
from .arrays import Array, Table
from .problem import check_alignment

_UNITS = {"w": "W", "d": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}


class Groups(NamedTuple):
    labels: Array  # sorted
    codes: Array  # each row's place in `labels`
    name: str

    def sizes(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.labels))


def _column(data: Any, name: str, rows: Table) -> Any:
    """A narwhals series or a 1-D array, with one value for each row."""
    column = nw.from_native(data, series_only=True, pass_through=True)
    if (pandas := nw.dependencies.get_pandas()) and isinstance(data, pandas.Index | pandas.Categorical):
        column, rows = nw.from_native(pandas.Series(data), series_only=True), rows._replace(labels=None)
    if isinstance(column, nw.Series):
        check_alignment(rows.labels, nw.maybe_get_index(column), name)
        missing = column.null_count()
    else:
        missing, column = np.ma.is_masked(data), np.asarray(data)
        if (
            isinstance(data, list)
            and column.dtype.kind == "U"
            and not all(isinstance(value, str) for value in data)
        ):
            column = np.array(data, object)  # numpy would make 1 and "1" one label
    if column.shape != (len(rows.values),):
        raise ValueError(
            f"{name} must have one value for each of the {len(rows.values)} rows, not shape {column.shape}."
        )
    if missing:
        raise _missing(name)
    return column


def _missing(name: str) -> ValueError:
    return ValueError(f"{name} has missing values; drop those rows or fill them in.")


def _plain(series: Any) -> Array:
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return series.to_numpy()


def read_groups(groups: Any, rows: Table, name: str = "groups") -> Groups:
    column = _column(groups, name, rows)
    title = "group"
    if isinstance(column, nw.Series):
        title = str(column.name or title)
        if column.dtype in (nw.String, nw.Categorical, nw.Enum):
            column = column.alias(title)  # older narwhals cannot map a series that has no name
            distinct = column.unique().sort()
            numbered = column.replace_strict(distinct.to_list(), range(len(distinct)), return_dtype=nw.Int64)
            return Groups(distinct.to_numpy(), np.array(numbered.to_numpy(), np.int64), title)
        column = _plain(column)
    labels, codes = _number_objects(column) if column.dtype.kind in "OT" else _number_fixed_width(column)
    if (
        any(label is None for label in labels[: len(labels) * (labels.dtype == object)])
        or (labels != labels).any()
    ):
        raise _missing(name)
    try:
        order = np.argsort(labels, kind="stable")
    except TypeError as error:
        raise TypeError(f"The labels in {name} cannot be sorted: {error}") from None
    if (order[:-1] < order[1:]).all():
        return Groups(labels, codes, title)
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return Groups(labels[order], places[codes], title)


def _number_objects(column: Array) -> tuple[Array, Array]:
    values = column.tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(values))}
    return np.fromiter(numbers, object), np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))


def _number_fixed_width(column: Array) -> tuple[Array, Array]:
    if len(column) < 2**14:
        return np.unique(column, return_inverse=True)
    if column.dtype.kind in "iu" and int(column.max()) - (low := int(column.min())) < len(column):
        offsets = (
            column.astype(np.int64, copy=False) - low
            if column.itemsize < 8
            else (column - low).astype(np.int64, copy=False)
        )
        present = np.flatnonzero(counts := np.bincount(offsets))
        codes = offsets if len(present) == len(counts) else (np.cumsum(counts > 0) - 1)[offsets]
        return np.array([low + offset for offset in present.tolist()], column.dtype), codes
    from .._kernels.grouping import number_labels

    keys = column.astype(float) + 0.0 if column.dtype.kind == "f" else column  # -0.0 is 0.0
    raw = np.require(keys, requirements=["C", "A", "W"]).view(np.uint8).reshape(len(keys), -1)
    words = (np.pad(raw, ((0, 0), (0, -raw.shape[1] % 8))) if raw.shape[1] % 8 else raw).view(np.uint64)
    codes, count, room = np.empty(len(column), np.int64), -1, 2**12
    while count < 0:
        room *= 8
        examples = np.empty((room, words.shape[1] + 1), np.uint64)
        count = number_labels(words, np.full(2 * room, -1, np.int32), codes, examples)
    return column[examples[:count, 0]], codes


def read_times(times: Any, rows: Table) -> Array:
    """Dates and durations keep their type; numbers become int64 or float64."""
    column = _column(times, "times", rows)
    values = _plain(column) if isinstance(column, nw.Series) else column
    if values.dtype == object and isinstance(values[0], datetime.date):
        aware = isinstance(values[0], datetime.datetime) and values[0].tzinfo
        values = np.array(
            [v.astimezone(datetime.UTC).replace(tzinfo=None) for v in values] if aware else values, "M8[us]"
        )
    if values.dtype.kind not in "mMiuf":
        raise TypeError(f"times must hold dates or numbers, not {values.dtype}.")
    if not np.isfinite(values).all():
        raise _missing("times")
    return (
        values
        if values.dtype.kind in "mM"
        else values.astype(float if values.dtype.kind == "f" else np.int64)
    )


def read_span(name: str, span: Any) -> np.timedelta64 | float:
    """A positive number, or a duration: a timedelta, or text such as "30d" or "15min"."""
    if isinstance(span, Real) and not isinstance(span, np.timedelta64):
        return parameters.number(name, span, above=True)
    duration = span
    if (
        isinstance(span, str)
        and (parts := re.fullmatch(r"(\d+) ?([a-z]+)", span.lower()))
        and parts[2] in _UNITS
    ):
        duration = np.timedelta64(int(parts[1]), _UNITS[parts[2]])  # type: ignore[call-overload]
    elif isinstance(span, datetime.timedelta):
        duration = np.timedelta64(span)
    if (
        isinstance(duration, np.timedelta64)
        and np.datetime_data(duration.dtype)[0] not in "YM"
        and duration.astype(int) > 0
    ):
        return duration
    raise parameters.refuse(name, f"a positive number or duration (units: {', '.join(_UNITS)})", span)
