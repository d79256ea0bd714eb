"""Linear regression as fast as the hardware allows, and right on hard data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names resolve on first use, so that importing fastreg loads neither numba nor scikit-learn.
_HOMES = {
    "estimators.least_squares": ["LinearRegression", "Ridge"],
    "estimators.lasso": ["ElasticNet", "Lasso"],
    "estimators.lasso_cv": ["ElasticNetCV", "LassoCV"],
    "estimators.paths": ["enet_path", "lasso_path"],
    "estimators.ridge_cv": ["RidgeCV"],
    "estimators.gd": ["GDRegressor"],
    "estimators.sgd": ["SGDRegressor"],
    "loops": [
        "gradient_descent", "lms_regression", "lms_regression_fast", "lms_regression_slow", "matrix_regression",
    ],
    "many.batch": ["fit_batch"],
    "many.groups": ["fit_groups"],
    "many.rolling": ["fit_rolling"],
    "many.result": ["Fits", "Status"],
    "stats.fitting": ["ols"],
    "stats.result": ["OLSResult"],
    "stats.metrics": ["evaluate"],
    "_warmup": ["warmup"],
}  # fmt: skip
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
_SUBMODULES = ("baseline", "plot")
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
