"""scikit-learn's own estimator checks."""

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastreg

from helpers import ESTIMATORS

ORDER_MATTERS = "SGD visits a repeated row twice, and a weighted one once"


def expected_failures(estimator):
    if isinstance(estimator, fastreg.SGDRegressor):
        return {
            f"check_sample_weight_equivalence_on_{kind}_data": ORDER_MATTERS for kind in ("dense", "sparse")
        }
    return {}


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([kind() for kind in ESTIMATORS], expected_failed_checks=expected_failures)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_column_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())
