"""enspara's directories and pickles."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose

from engine import InputError, load
from tests.support.sample_inputs import TWO_STATE_COUNTS, TWO_STATE_MATRIX


def test_model_directory_loads_only_files_inside_it(write, tmp_path):
    manifest = {"tprobs_": "p.mtx", "tcounts_": "c.mtx", "mapping_": "mapping.csv", "config": "config.pkl"}
    write(json.dumps(manifest), "manifest.json")
    write("original,mapped\r\n4,0\r\n9,1\r\n", "mapping.csv")
    write(pickle.dumps({"lag_time": 3, "sliding_window": True, "method": np.mean}), "config.pkl")
    scipy.io.mmwrite(tmp_path / "p.mtx", scipy.sparse.coo_array(TWO_STATE_MATRIX))
    scipy.io.mmwrite(tmp_path / "c.mtx", scipy.sparse.coo_array(TWO_STATE_COUNTS))
    dataset = load(tmp_path)
    assert (dataset.model.labels.tolist(), dataset.lag, dataset.counts.matrix.sum()) == ([4, 9], 3, 150)
    write(json.dumps(manifest | {"tprobs_": "../p.mtx"}), "manifest.json")
    with pytest.raises(InputError, match="outside the directory"):
        load(tmp_path)


def test_pickled_estimator_loads(load_pickled):
    class TrimMapping:
        def __reduce__(self):
            """The state of a class with __slots__."""
            return SimpleNamespace, (), (None, {"to_original": {0: 0, 1: 2}})

    matrices = {
        "tprobs_": scipy.sparse.lil_matrix(TWO_STATE_MATRIX),
        "tcounts_": scipy.sparse.coo_matrix(TWO_STATE_COUNTS),
    }
    estimator = SimpleNamespace(mapping_=TrimMapping(), lag_time=4, sliding_window=True, **matrices)
    model = load_pickled(estimator).model
    assert (model.labels.tolist(), model.dropped_labels.tolist(), model.lag) == ([0, 2], [1], 4)
    assert_allclose(model.dense, TWO_STATE_MATRIX)
