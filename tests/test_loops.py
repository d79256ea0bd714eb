import numpy as np
import pytest
from scipy import sparse

import fastreg
from fastreg import baseline, gradient_descent, lms_regression, matrix_regression

from helpers import close, regression, svd_ridge

t = np.linspace(0, 1, 1000)
X, Y = np.column_stack([np.ones(1000), 2 + 2 * t]), 300 + 100 * t
FORMS = ["auto", "gram", "samples"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_the_line(form, shape):
    theta = np.zeros(2).reshape(shape)
    close(
        lms_regression(X, Y.reshape(shape), theta, form=form),
        np.reshape([199.39672176, 50.19457286], shape),
        1e-10,
    )
    assert not theta.any()


@pytest.mark.parametrize("name", ["lms_regression_slow", "lms_regression_fast"])
def test_notebook_names_match_the_plain_loops(name):
    A, b = regression(30, 3)
    close(
        getattr(fastreg, name)(A, b, np.ones(3), 1e-4), getattr(baseline, name)(A, b, np.ones(3), 1e-4), 1e-12
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("hold", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "p"), [(40, 3), (9000, 31), (20, 50)])
def test_gradient_descent_and_its_history(form, hold, n, p):
    A, b = regression(n, p)
    thetas = [np.ones(p)]
    for _ in range(25):
        thetas.append(thetas[-1] - 0.01 * A.T @ (A @ thetas[-1] - b) / n)
    theta, history = gradient_descent(hold(A), b, 25, 0.01, start=np.ones(p), form=form, return_history=True)
    close(theta, thetas[-1])
    close(history.thetas, np.array(thetas))
    close(history.losses, [np.mean((A @ step - b) ** 2) / 2 for step in thetas])


def test_no_steps_and_lms_history():
    close(gradient_descent(X, Y, 0, 0.1), np.zeros(2))
    theta, history = lms_regression(X, Y, [0, 0], return_history=True)
    close(history.thetas[-1], theta, 0)
    close(history.losses[0], Y @ Y / 2)


def test_closed_form():
    close(matrix_regression(X, Y[:, None]), [[200], [50]], 1e-14)
    close(matrix_regression(X[:, [0, 1, 1]], Y), [200, 25, 25], 1e-14)
    A, b = regression(5, 9)
    close(matrix_regression(A, b), svd_ridge(A, b, intercept=False)[0])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("p", [2, 40])
def test_divergence_names_the_largest_stable_step(form, p):
    A, b = regression(100, p)
    limit = 2 / np.linalg.eigvalsh(A.T @ A / 100)[-1]
    with pytest.raises(ValueError, match=f"largest stable step is {limit:.6g}"):
        gradient_descent(A, b, 10, 1.001 * limit, form=form)
    with pytest.raises(ValueError, match=f"largest stable step is {limit / 100:.6g}"):
        lms_regression(A, b, np.zeros(p), step=1.0, form=form)
    assert np.isfinite(gradient_descent(A, b, 5000, 0.999 * limit, form=form)).all()


@pytest.mark.parametrize("form", FORMS)
def test_it_always_ends(form):
    close(lms_regression(X, Y, [0, 0], tol=0, form=form), [200, 50], 1e-10)
    orthogonal = np.sin(40 * t) - X @ np.linalg.lstsq(X, np.sin(40 * t))[0]
    for target, start in ((0 * Y, [0, 0]), (0 * Y, [1, 1]), (orthogonal, [0, 0]), (orthogonal, [1, 1])):
        assert np.abs(lms_regression(X, target, start, form=form)).max() < 1e-9
    with pytest.warns(RuntimeWarning, match="max_iter=7"):
        close(
            lms_regression(X, Y, [0, 0], max_iter=7, form=form),
            baseline.lms_regression_fast(X, Y, [0, 0], max_iter=7),
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y, [0, 0, 0]), "theta"),
        ((X, Y, [0, np.nan]), "theta"),
        ((X, Y[1:], [0, 0]), "Y has 999"),
        ((X, X, [0, 0]), "Y must have shape"),
        ((X * [1, np.inf], Y, [0, 0]), "X contains infinity"),
        ((X, Y, [0, 0], -1), "tol"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        lms_regression(*arguments)
