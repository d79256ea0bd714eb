"""Estimators pickled by released versions must keep opening."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from helpers import ESTIMATORS, close

FOLDERS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", [kind.__name__ for kind in ESTIMATORS] + ["Ridge-streaming"])
def test_a_stored_estimator_predicts_and_goes_on(folder, name):
    model, known = (
        pickle.loads((folder / f"{name}.pickle").read_bytes()),
        json.loads((folder / "expected.json").read_text()),
    )
    X, y = np.array(known["X"]), np.array(known["y"])
    close(model.predict(X), known[name]["predict"])
    assert [attribute for attribute in known[name]["attributes"] if not hasattr(model, attribute)] == []
    if "after partial_fit" in known[name]:
        close(model.partial_fit(X, 2 * y).predict(X), known[name]["after partial_fit"])


def test_a_newer_format_is_refused():
    model = ESTIMATORS[0]()
    with pytest.raises(ValueError, match="newer fastreg"):
        model.__setstate__(model.__getstate__() | {"_fastreg_format": 99})
