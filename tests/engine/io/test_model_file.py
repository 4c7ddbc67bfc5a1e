"""Round trips and validation of the model file."""

import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import engine
from engine import InputError, load, save
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.data.recipes import to_record
from tests.support.sample_inputs import TWO_STATE_MATRIX, edit_header


@pytest.fixture
def round_trip(tmp_path):
    def save_and_load(dataset):
        save(dataset, tmp_path / "model.npz", force=True)
        return load(tmp_path / "model.npz")

    return save_and_load


def test_model_data_and_samples_round_trip(samples, round_trip):
    before = replace(load(samples / "pyemma.h5", model="bayes"), dt=load("demo:chignolin").dt)
    after = round_trip(before)
    for old, new in zip((before.model, *before.samples), (after.model, *after.samples), strict=True):
        for name in ("transitions", "labels", "dropped_labels", "lag", "notes", "stationary", "reversible"):
            assert_array_equal(getattr(new, name), getattr(old, name))
        assert_array_equal(new.counts.matrix, old.counts.matrix)
    assert_array_equal(np.concatenate(after.trajectories), np.concatenate(before.trajectories))
    assert (after.origins, after.lag, after.dt, after.notes) == (before.origins, 2, before.dt, before.notes)


def test_features_names_and_session_round_trip(round_trip):
    session = {"edits": [{"kind": "noise", "seed": np.int64(3)}], "settings": {"lag": None, "left_out": ["a"]}}
    before = replace(load("demo:chignolin", stride=25), session=session)
    after = round_trip(before)
    assert_array_equal(after.features.arrays[0], before.features.arrays[0], strict=True)
    assert (after.features.names, after.features.periods) == (before.features.names, before.features.periods)
    assert (after.state_names, after.origins, after.session) == (before.state_names, before.origins, session)


def test_toys_and_named_sparse_models_round_trip(round_trip):
    toy = load("demo:two-paths")
    assert_array_equal(round_trip(toy).toy.model.dense, toy.toy.model.dense)
    model = engine.MarkovModel(scipy.sparse.csr_array([[0.9, 0.1], [0.2, 0.8]]), ["α", "β"], lag=5)
    after = round_trip(Dataset("", model=model, lag=5)).model
    assert (after.labels.tolist(), after.lag, after.sparse.nnz) == (["α", "β"], 5, 4)


def test_version_1_file_loads(samples):
    dataset = load(samples / "version-1.npz")
    assert (dataset.model.labels.tolist(), dataset.lag, str(dataset.dt)) == ([0, 2, 3], 2, "10ps")
    assert_allclose(engine.eigenspectrum(dataset.model, k=3).timescales, [8.188319, 2.218830], rtol=1e-6)
    assert list(map(len, dataset.trajectories)) == [600, 10]


def test_numpy_reads_the_file_and_a_newer_version_is_rejected(samples, tmp_path):
    save(load(samples / "deeptime-model.pkl"), tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz", allow_pickle=False) as file:
        arrays = dict(file)
    assert_allclose(arrays["model/stationary"], [2 / 3, 1 / 3])
    assert json.loads(arrays["header"].item())["model"]["transitions"] == {"$array": "model/transitions"}
    np.savez(tmp_path / "newer.npz", **arrays | {"msmtui_version": 4})
    with pytest.raises(InputError, match=r"newer\.npz: .*version 4.*Upgrade"):
        load(tmp_path / "newer.npz")


def test_notes_keep_their_codes_and_severities(round_trip):
    model = engine.MarkovModel(TWO_STATE_MATRIX, notes=[Note("model_code", "On the model.")])
    after = round_trip(Dataset("", model=model, notes=(Note("dataset_code", "On the data.", Severity.WARNING),)))
    assert [(note.code, note.message, note.severity) for note in (*after.notes, *after.model.notes)] == [
        ("dataset_code", "On the data.", Severity.WARNING),
        ("model_code", "On the model.", Severity.INFO),
    ]


@pytest.mark.parametrize("name", ["chignolin-circles.npz", "chignolin-clusters.npz"])
def test_state_recipe_round_trips_under_the_released_keys(samples, round_trip, tmp_path, name):
    path = samples / "release-0.1.0" / name
    before = load(path)
    np.testing.assert_equal(to_record(round_trip(before).state_recipe), to_record(before.state_recipe))
    released, current = (json.loads(np.load(file)["header"].item()) for file in (path, tmp_path / "model.npz"))
    assert current["recipe"] == released["recipe"]
    assert current.keys() - released.keys() == {"note_details"} and current.keys() > released.keys()


def test_feature_recipe_round_trips(round_trip):
    before = load("demo:chignolin-md", stride=100, features="positions")
    after = round_trip(before).feature_recipe
    assert (after.kind, after.files[0].frame_count) == ("positions", 3000)
    np.testing.assert_equal(to_record(after), to_record(before.feature_recipe))


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        (["lag"], 0, r"Expected 'int' >= 1 - at '\$\.lag'"),
        (["model", "labels"], [0, 1], r"got 'list' - at '\$\.model\.labels'"),
        (["origins", 0, "first"], "1", r"at '\$\.origins\[0\]\.first'"),
        (["origins", 0, "stride"], 0, "'origins' is inconsistent"),
        (["notes"], [1], r"at '\$\.notes\[0\]'"),
        (["dt", "unit"], "weeks", r"'weeks'.* at '\$\.dt'"),
        (["dt", "value"], -1, "'dt' is inconsistent"),
        (["features", "names"], ["a"], "'features' is inconsistent"),
        (["state_names"], ["a"], "'state_names' is inconsistent"),
        (["recipe", "states", "method"], "unknown", "Invalid value 'unknown'"),
        (["recipe", "states", "centers"], None, r"got 'NoneType' - at '\$\.centers'"),
    ],
)
def test_invalid_header_error_names_the_file_and_the_key(samples, tmp_path, keys, value, cause):
    def set_value(record):
        for key in keys[:-1]:
            record = record[key]
        record[keys[-1]] = value

    save(load(samples / "release-0.1.0" / "chignolin-clusters.npz"), tmp_path / "model.npz")
    with pytest.raises(InputError, match=rf"edited\.npz: The header is corrupt: .*{cause}"):
        load(edit_header(tmp_path / "model.npz", tmp_path / "edited.npz", set_value))
