"""Linear regression as fast as the hardware allows, and right on hard data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import baseline as baseline, plot as plot
    from ._warmup import warmup as warmup
    from .estimators.gd import GDRegressor as GDRegressor
    from .estimators.lasso import ElasticNet as ElasticNet, Lasso as Lasso
    from .estimators.lasso_cv import ElasticNetCV as ElasticNetCV, LassoCV as LassoCV
    from .estimators.least_squares import LinearRegression as LinearRegression, Ridge as Ridge
    from .estimators.paths import enet_path as enet_path, lasso_path as lasso_path
    from .estimators.ridge_cv import RidgeCV as RidgeCV
    from .estimators.sgd import SGDRegressor as SGDRegressor
    from .loops import (
        gradient_descent as gradient_descent,
        lms_regression as lms_regression,
        lms_regression_fast as lms_regression_fast,
        lms_regression_slow as lms_regression_slow,
        matrix_regression as matrix_regression,
    )
    from .many.batch import fit_batch as fit_batch
    from .many.groups import fit_groups as fit_groups
    from .many.result import Fits as Fits, Status as Status
    from .many.rolling import fit_rolling as fit_rolling
    from .stats.fitting import ols as ols
    from .stats.metrics import evaluate as evaluate
    from .stats.result import OLSResult as OLSResult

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
