"""The dense kernels against numpy, over layouts and ragged sizes."""

import numpy as np
from hypothesis import given, strategies as st

from fastreg._kernels import passes, products
from fastreg._kernels.operand import View

from helpers import close

LAYOUTS = {
    "C": lambda a, n, p: a[:n, :p].copy(),
    "F": lambda a, n, p: np.asfortranarray(a[:n, :p]),
    "padded": lambda a, n, p: a[::2, 1 : p + 1],
    "strided": lambda a, n, p: a[:n, ::2],
    "reversed": lambda a, n, p: a[:n, :p][::-1, ::-1],
}


@st.composite
def operands(draw):
    n, p = draw(st.sampled_from([1, 3, 18, 261, 1030])), draw(st.sampled_from([1, 2, 5, 12, 37, 300, 1100]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    source = rng.standard_normal((2 * n, 2 * p)).astype(draw(st.sampled_from(["f4", "f8"])))
    X = LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](source, n, p)
    rows, cols = (rng.integers(size, size=size + 1) if draw(st.booleans()) else None for size in (n, p))
    shift = rng.random(p)
    values = (X - shift)[slice(None) if rows is None else rows][:, slice(None) if cols is None else cols]
    return View(X).with_columns(shift=shift).with_columns(cols).with_rows(rows), values, rng


@given(operands(), st.sampled_from([(np.float64, 1e-13), (np.float32, 1e-5)]))
def test_products(case, precision):
    (view, values, rng), (dtype, tolerance) = case, precision
    roots, y = rng.random(len(values)), rng.standard_normal((len(values), 2))
    weighted, tail = view.with_rows(scale=roots), View(y).with_columns(shift=[1, 2], scale=[1, 4])
    both = np.column_stack([values, (y - [1, 2]) * [1, 4], np.ones(len(y))]) * roots[:, None]
    want, units = both.T @ both, rng.uniform(0.5, 1, both.shape[1])
    size = np.abs(want).max()
    want[:-1, :-1] -= np.outer(want[-1, :-1], want[-1, :-1]) / want[-1, -1]
    for source in weighted, view.weighted(roots**2 / 3, 3):
        got = products.gram(source, tail, dtype, units)
        assert np.abs(got - want * np.outer(units, units)).max() <= 3 * tolerance * size
    close(products.gram(view.T, None, dtype), values @ values.T, 10 * tolerance)
    close(products.product(View(y), view, dtype), y.T @ values, 10 * tolerance)


@given(operands())
def test_passes(case):
    view, values, rng = case
    (n, p), y = values.shape, rng.standard_normal(len(values))
    coef, w = rng.standard_normal(p), rng.integers(3, size=n) + (np.arange(n) == 0) * 1.0
    residual = y - 2 - values @ coef
    close(passes.times(view, coef), values @ coef)
    close(passes.transposed_times(view, y), y @ values)
    close(passes.column_sums(view, w, y), [w @ values, w @ values**2, (w * y) @ values])
    close(passes.column_extremes(view, w), [values[w > 0].min(axis=0), values[w > 0].max(axis=0)])
    close(
        np.hstack(passes.sample_gradient(view, y, w, coef, 2)),
        np.r_[(w * residual) @ values, w @ residual, w @ residual**2],
    )
