"""Validation of the session that a model file stores."""

import json

import numpy as np
import pytest

import engine
from msmtui.session.saved_screen import restore_view_state
from msmtui.views import load_all_views
from msmtui.workspace.serialization import restore_workspace
from tests.support.driver import Driver, run_command

INVALID_VALUES = ["x", "3", -1, 1.5, 1e300, float("nan"), [[None]], ["x"], {"a": 1}, [{"a": 1}]]


@pytest.fixture(scope="module")
def write_modified_file(tmp_path_factory):
    """A function that writes a saved session with one value of its header replaced, and returns the path."""
    directory = tmp_path_factory.mktemp("saved")
    np.save(directory / "states.npy", np.random.default_rng(0).integers(4, size=60).repeat(5))
    driver = Driver(directory / "states.npy", "--dt", "1ns").run_action("add-noise").run_action("set-a")
    driver.save_file(directory / "valid.npz")
    arrays = dict(np.load(directory / "valid.npz"))

    def write_file(json_path, value):
        parent = header = json.loads(arrays["header"].item())
        *parent_keys, last_key = [int(key) if key.isdigit() else key for key in json_path.split("/")]
        for key in parent_keys:
            parent = parent[key]
        parent[last_key] = value
        np.savez(directory / "edited.npz", **{**arrays, "header": np.array(json.dumps(header).encode())})
        return directory / "edited.npz"

    return write_file


@pytest.fixture
def restore_screen(write_modified_file):
    def restore_record(screen):
        workspace = restore_workspace(engine.load(write_modified_file("session/screen", screen)))
        return json.loads(json.dumps(restore_view_state(workspace).to_record()))

    return restore_record


@pytest.mark.parametrize(
    "json_path",
    [
        *("lag", "dt/unit", "dt/value", "notes", "origins/0/stride", "state_names", "model/stationary", "counts/lag"),
        *("session", "session/edits", "session/edits/0/spread", "session/edits/0/seed", "session/screen"),
        *(f"session/settings/{name}" for name in ("lag", "samples", "seed", "macrostates", "left_out", "estimator")),
        *(f"session/screen/{name}" for name in ("state", "mode", "modes", "from", "to", "shown.view", "play.tick")),
    ],
)
def test_invalid_header_value_is_rejected_or_ignored(write_modified_file, json_path):
    for value in INVALID_VALUES:
        result = run_command("info", write_modified_file(json_path, value), "--json")
        assert result.status == 0 or (result.status == 2 and "edited.npz" in result.stderr), value


@pytest.mark.parametrize("value", [[[None]], {"a": 1}, [{"a": 1}], float("nan")])
def test_parameter_of_the_wrong_type_is_ignored(restore_screen, value):
    names = {parameter.name for view in load_all_views() for parameter in view.parameters}
    assert restore_screen(dict.fromkeys(names, value)) == {}


def test_out_of_range_values_and_unknown_keys_are_ignored(restore_screen):
    assert restore_screen({"modes": 2**30, "zoom.mode": 2**30, "state": -1, "no-such-key": 1}) == {}


def test_valid_values_are_restored(restore_screen):
    screen = {"mode": 2, "from": [0, 1], "to": [99], "cores": [[2]], "lags": [1, 5], "epsilon": 0.5, "t0": 0}
    screen |= {"state": 3, "sheet.info": "states", "shown.enlarged": True, "noise-mean": 2.0, "balance": "keep"}
    screen |= {"route": 1, "observables": ["a.npy"], "focus.states.frames": "when", "knob.when": 1, "zoom.when": 3}
    assert restore_screen(screen) == screen
