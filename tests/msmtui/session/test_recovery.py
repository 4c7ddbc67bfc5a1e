"""A recovery file is complete, or has a note on what it omits."""

import tempfile

import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.core.progress import Cancelled, use_progress_listener
from msmtui.session import recovery
from tests.support.driver import Driver


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """An explorer with one edit, on 3,000 frames of features."""
    rng = np.random.default_rng(0)
    np.save(tmp_path / "features.npy", (np.arange(3000) // 50 % 2)[:, None] + rng.normal(0, 0.2, (3000, 2)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    driver = Driver(tmp_path / "features.npy", "--clusters", 4, "--lag", 2, "--samples", 0)
    return driver.show_view("perturb").run_action("add-noise")


def patch_save_to_fail(monkeypatch, predicate, error=None):
    save = recovery.save

    def save_or_fail(dataset, path):
        if predicate(dataset, path):
            raise error or InputError("No space left on device")
        save(dataset, path)

    monkeypatch.setattr(recovery, "save", save_or_fail)


def load_recovered(driver):
    (path,) = recovery.list_recovery_files()
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]
    assert driver.workspace.edits
    np.testing.assert_allclose(Driver(path).workspace.model.dense, driver.workspace.model.dense)
    return engine.load(path)


@pytest.mark.parametrize("max_single_pass_values", [0, 10**9])
def test_the_frames_are_kept_at_any_size(driver, monkeypatch, max_single_pass_values):
    monkeypatch.setattr(recovery, "_MAX_SINGLE_PASS_VALUES", max_single_pass_values)
    assert recovery.write_recovery_file(driver.session.history).endswith(".npz.")
    np.testing.assert_array_equal(load_recovered(driver).features.arrays[0], np.load("features.npy"))


@pytest.mark.parametrize(
    ("field", "omitted", "frame_count"), [("features", "features", 3000), ("trajectories", "states and features", 0)]
)
def test_omitted_data_is_reported_in_the_message_and_the_file(driver, monkeypatch, field, omitted, frame_count):
    patch_save_to_fail(monkeypatch, lambda dataset, _: getattr(dataset, field))
    expected = f"omits the {omitted} of 3,000 frames"
    assert expected in recovery.write_recovery_file(driver.session.history)
    dataset = load_recovered(driver)
    assert expected in " ".join(dataset.notes)
    assert sum(map(len, dataset.trajectories)) == frame_count


def test_the_edits_are_on_disk_before_large_frames_are_written(driver, monkeypatch):
    monkeypatch.setattr(recovery, "_MAX_SINGLE_PASS_VALUES", 0)
    patch_save_to_fail(monkeypatch, lambda dataset, _: dataset.trajectories, SystemExit())
    with pytest.raises(SystemExit):
        recovery.write_recovery_file(driver.session.history)
    assert "omits the states and features" in " ".join(load_recovered(driver).notes)


def test_another_directory_is_preferred_to_omitting_frames(driver, monkeypatch, tmp_path, private_home):
    monkeypatch.setattr(recovery, "_MAX_SINGLE_PASS_VALUES", 0)
    patch_save_to_fail(monkeypatch, lambda dataset, path: dataset.trajectories and path.is_relative_to(private_home))
    message = recovery.write_recovery_file(driver.session.history)
    (path,) = tmp_path.glob("recovered-*")
    assert message == f"Your unsaved work is in {path}."
    assert recovery.list_recovery_files() == []


def test_the_write_cannot_be_canceled(driver):
    def cancel_computation(*_):
        raise Cancelled

    with use_progress_listener(cancel_computation):
        recovery.write_recovery_file(driver.session.history)
    assert load_recovered(driver).features
