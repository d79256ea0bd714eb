"""Data as people hold it gives the clean answer, or a message that names the cause."""

import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from fastreg import GDRegressor, Lasso, LassoCV, LinearRegression, Ridge, SGDRegressor

from helpers import ESTIMATORS, close, exact_least_squares, regression, svd_ridge

NAMES = ["a", "b", "c"]


def whole_numbers(n):
    X, y = regression(n, 3)
    X = np.round(8 * np.abs(X))
    X[:, 2] = X[:, 2] > np.median(X[:, 2])
    return X, y


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.ndarray(X.shape, X.dtype, b"\0" + X.tobytes(), offset=1)


def untidy(X):
    """CSR with unsorted, repeated and explicitly zero entries."""
    n, p = X.shape
    halves = np.hstack([X[:, ::-1] / 2, X / 2]).ravel()
    return sparse.csr_matrix((halves, np.tile(np.r_[p - 1 : -1 : -1, :p], n), np.arange(n + 1) * 2 * p))


def long_indices(X):
    X = sparse.csc_array(X)
    X.indices, X.indptr = X.indices.astype("i8"), X.indptr.astype("i8")
    return X


HOLDERS = {
    "list": lambda X: X.tolist(),
    "object": lambda X: X.astype(object),
    "int8": lambda X: X.astype("i1"),
    "uint64": lambda X: X.astype("u8"),
    "float16": lambda X: X.astype("f2"),
    "longdouble": lambda X: X.astype(np.longdouble),
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": read_only,
    "unaligned": unaligned,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "masked": lambda X: np.ma.array(X, mask=False),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "pandas unnamed": pd.DataFrame,
    "pandas mixed": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "i2", "b": object, "c": bool}),
    "pandas nullable": lambda X: pd.DataFrame(X, columns=NAMES).astype(
        {"a": "Int64", "b": "Float32", "c": "boolean"}
    ),
    "pandas arrow": lambda X: pd.DataFrame(X, columns=NAMES).astype("double[pyarrow]"),
    "pandas sparse": lambda X: pd.DataFrame(X, columns=NAMES).astype(pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(X, NAMES),
    "polars mixed": lambda X: pl.DataFrame(X, NAMES).cast(
        {"a": pl.UInt8, "b": pl.Decimal(9, 2), "c": pl.Boolean}
    ),
    "arrow": lambda X: pa.table(dict(zip(NAMES, X.T, strict=True))),
    "decimal": lambda X: [[decimal.Decimal(v) for v in row] for row in X.tolist()],
    "untidy sparse": untidy,
    "int64 indices": long_indices,
    "int8 coo": lambda X: sparse.coo_array(X.astype("i1")),
    "lil": sparse.lil_matrix,
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("n", [30, 40_000])
def test_holders(holder, n):
    X, y = whole_numbers(n)
    held = HOLDERS[holder](X)
    for model in LinearRegression(), Lasso(0.01):
        want = model.fit(X, y).predict(X)
        close(model.fit(held, read_only(y)).predict(held), want)
    close(
        held.data if holder == "untidy sparse" else X,
        untidy(X).data if holder == "untidy sparse" else whole_numbers(n)[0],
        0,
    )


@pytest.mark.parametrize(
    "hold", [list, pd.Series, pl.Series, lambda y: pd.Series(y, dtype="Float64"), lambda y: y.astype(">f8")]
)
def test_targets_and_weights(hold):
    X, y = regression(30, 3)
    close(LinearRegression().fit(X, hold(y), hold(y * y)).coef_, svd_ridge(X, y, weights=y * y)[0])


def test_memory_map_and_booleans(tmp_path):
    X, y = regression(50_000, 4)
    np.save(tmp_path / "X.npy", X)
    close(LinearRegression().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y).coef_, svd_ridge(X, y)[0])
    close(LinearRegression().fit(X > 0, y).coef_, svd_ridge(X > 0, y)[0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_nanosecond_timestamps_in_a_frame(frame):
    stamps, other = 1_700_000_000_000_000_001 + 77 * np.arange(12) ** 2, np.arange(12) % 3
    y = np.sin(other + np.arange(12))
    model = LinearRegression().fit(frame({"t": stamps, "x": other}), y)
    np.testing.assert_allclose(
        np.r_[model.coef_, model.intercept_], np.hstack(exact_least_squares(np.c_[stamps, other], y))
    )


def with_value(array, value):
    array = array.copy()
    array[(7, 1)[: array.ndim]] = value
    return array


def frame_with(column, X):
    return pd.DataFrame(X, columns=NAMES).assign(b=column)


FAULTS = {
    "X contains NaN.* row 7, column 1": lambda X, y: (with_value(X, np.nan), y),
    "X contains infinity at row 7, column 1": lambda X, y: (sparse.csr_array(with_value(X, np.inf)), y),
    "X contains NaN.* row 7, column 'b'": lambda X, y: (
        frame_with(pd.array(with_value(y, np.nan), "Float64"), X),
        y,
    ),
    "X contains NaN.* row 0, column 'c'": lambda X, y: (
        pl.DataFrame(X, NAMES).with_columns(c=pl.lit(None, pl.Boolean)),
        y,
    ),
    "X contains NaN.*masked": lambda X, y: (np.ma.masked_equal(with_value(X, -99), -99), y),
    "X contains infinity": lambda X, y: (with_value(X, -np.inf), y, with_value(y * y, 0)),
    "y contains NaN": lambda X, y: (X, with_value(y, np.nan)),
    "y contains infinity": lambda X, y: (X, with_value(y, np.inf)),
    "sample_weight contains NaN": lambda X, y: (X, y, with_value(y * y, np.nan)),
    "Negative.*sample_weight": lambda X, y: (X, y, with_value(y * y, -1)),
    "sample_weight is zero": lambda X, y: (X, y, 0 * y),
    "X has 0 sample": lambda X, y: (X[:0], y[:0]),
    "but y has": lambda X, y: (X, y[1:]),
    "2D array for X": lambda X, y: (y, y),
    "Column 'b' of X holds text": lambda X, y: (frame_with("1.5", X), y),
    "'b' of X holds text or categories": lambda X, y: (frame_with(pd.Categorical(y > 0), X), y),
    "'b' of X holds dates": lambda X, y: (frame_with(pd.Timestamp("2020-01-01"), X), y),
    "X holds text in column 1": lambda X, y: (with_value(X.astype(object), "7"), y),
    "y holds text": lambda X, y: (X, y.astype(str)),
    "X is a lazy frame": lambda X, y: (pl.LazyFrame(X), y),
    "index of y differs": lambda X, y: (frame_with(y, X), pd.Series(y)[::-1]),
    "index of sample_weight differs": lambda X, y: (frame_with(y, X)[::-1], y, pd.Series(y * y)),
}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("n", [30, 40_000])
def test_bad_input_names_its_cause_and_keeps_the_earlier_fit(kind, n):
    earlier = regression(40, 5)
    model = kind().fit(*earlier)
    want, (X, y) = model.predict(earlier[0]), regression(n, 3)
    for message, fault in FAULTS.items():
        bad_X, bad_y, *weights = fault(X, y)
        with pytest.raises((ValueError, TypeError), match=message):
            model.fit(bad_X, bad_y, sample_weight=weights[0] if weights else None)
    close(model.predict(earlier[0]), want, 0)


def test_rows_pair_by_position_when_only_one_side_has_labels():
    X, y = regression(30, 3)
    close(LinearRegression().fit(pd.DataFrame(X), pd.Series(y, 3 * np.arange(30))).coef_, svd_ridge(X, y)[0])


@pytest.mark.parametrize("n", [30, 400_000])
def test_predict_finds_nan_behind_a_zero_coefficient(n):
    X, y = regression(n, 3)
    with pytest.raises(ValueError, match="X contains NaN"):
        Lasso(1e9).fit(X, y).predict(with_value(X, np.nan))


@pytest.mark.parametrize("frame", [lambda X, names: pd.DataFrame(X, columns=names), pl.DataFrame])
def test_feature_names(frame):
    X, y = regression(30, 3)
    model = Ridge().fit(frame(X, NAMES), y)
    assert model.feature_names_in_.tolist() == NAMES
    for names in NAMES[::-1], ["a", "b", "z"]:
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(frame(X, names))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Ridge(),
        Lasso(0.05),
        LassoCV(alphas=5, eps=0.1),
        GDRegressor(),
        SGDRegressor(max_iter=2, tol=None),
    ],
)
@pytest.mark.parametrize(
    ("shape", "dtype", "order"), [((100_000, 100), "f4", "F"), ((400, 20_000), "f8", "C")]
)
def test_x_is_not_copied(model, shape, dtype, order):
    X, y = regression(*shape)
    X, weights = read_only(X).astype(dtype, order), np.linspace(1, 2, len(y))
    model.set_params(standardize="zscore").fit(X, y, sample_weight=weights)
    tracemalloc.start()
    model.fit(X, y, sample_weight=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * X.nbytes


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("dtypes", [["f8"] * 9, ["f4"] * 9, ["i8", "f4", "i4", *["f8"] * 6]])
@pytest.mark.parametrize("targets", [None, 2])
def test_predict_on_a_long_frame(library, dtypes, targets):
    X, y = regression(70_001, 9, targets=targets)
    columns = {f"c{j}": (10 * X[:, j]).astype(dtype) for j, dtype in enumerate(dtypes)}
    frame, X = library.DataFrame(columns), np.column_stack(list(columns.values()))
    model = Ridge().fit(frame, y)
    want = X.astype(float) @ model.coef_.T + model.intercept_
    close(model.predict(frame), want, 1e-6 if X.dtype == "f4" else 1e-13)
    assert model.predict(frame).dtype == X.dtype
    assert model.score(frame, y) == pytest.approx(np.mean(1 - ((y - want) ** 2).mean(axis=0) / y.var(axis=0)))
    columns["c7"][60_000] = np.nan
    frame = library.DataFrame(columns)
    with pytest.raises(ValueError, match="row 60000, column 'c7'"):
        model.predict(frame.fill_nan(None) if library is pl else frame)
