"""Checks of scalar and per-feature arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from .arrays import Array, to_floats


class ParameterError(ValueError, TypeError):
    """An argument has the wrong type or value. Like scikit-learn's, it is both kinds of error."""


def refuse(name: str, wanted: str, value: Any) -> ParameterError:
    return ParameterError(f"The {name!r} parameter must be {wanted}. Got {value!r} instead.")


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf, above: bool = False) -> float:
    """A finite number in [low, high], or in (low, high] when `above`."""
    is_real = type(value) is float or isinstance(value, Real)
    if is_real and low <= value <= high and math.isfinite(value) and not (above and value == low):
        return float(value)
    span = f"{'(' if above else '['}{low:g}, {high:g}{')' if high == math.inf else ']'}"
    raise refuse(name, f"a finite number in the range {span}", value)


def count(name: str, value: Any, low: int = 1) -> int:
    if (type(value) is int or isinstance(value, Integral)) and int(value) >= low:
        return min(int(value), 2**62)
    raise refuse(name, f"an integer of at least {low}", value)


def flag(name: str, value: Any) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise refuse(name, "True or False", value)


def choice(name: str, value: Any, options: Collection[str | None]) -> Any:
    if (value is None or isinstance(value, str)) and value in options:
        return value
    raise refuse(name, f"one of {', '.join(map(repr, options))}", value)


def numbers(name: str, value: Any, length: int | None = None, signed: bool = False) -> Array:
    """A new float64 vector of finite, non-negative numbers (or any but NaN, when `signed`).

    With `length`, a scalar is repeated.
    """
    values = np.array(to_floats(value, name)[0], float, ndmin=1)
    if values.ndim != 1 or values.size == 0 or (length is not None and values.size not in (1, length)):
        wanted = "a number or a non-empty sequence" if length is None else f"a number or {length} numbers"
        raise ParameterError(f"The {name!r} parameter must be {wanted}. Got shape {values.shape} instead.")
    valid = ~np.isnan(values) if signed else np.isfinite(values) & (values >= 0)
    if not valid.all():
        raise refuse(name, "free of NaN" if signed else "finite and at least 0", float(values[~valid][0]))
    return values if length in (None, values.size) else np.full(length or 0, values[0])


def optional_module(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from fastreg's {extra!r} extra. "
            f'In a clone of fastreg, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def progress_bar(show: Any, total: int, unit: str = "alpha") -> Iterator[Callable[[int], Any] | None]:
    if not flag("progress", show):
        yield None
        return
    with optional_module("tqdm", "progress").tqdm(total=total, unit=unit) as bar:
        yield bar.update


def starting_point(name: str, value: Any, length: int) -> Array:
    """A new float64 vector of finite coefficients."""
    values = np.array(to_floats(value, name)[0], float).ravel()
    if values.size != length:
        raise ValueError(
            f"Provided {name} does not match dataset: it has {values.size} values, not {length}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return values
