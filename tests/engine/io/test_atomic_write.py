"""An atomic write leaves the target either complete or unchanged."""

import errno

import numpy as np
import pytest

from engine import InputError, load, save
from engine.io.atomic_write import write_atomically


def test_existing_file_is_replaced_only_with_force(write):
    path = write("old")
    path.chmod(0o600)
    with pytest.raises(InputError, match="`force=True`"), write_atomically(path, force=False):
        pass
    with write_atomically(path, force=True) as temporary:
        temporary.write_text("new")
        assert (temporary.suffix, path.read_text()) == (".txt", "old")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_file_created_concurrently_is_preserved(tmp_path):
    with (
        pytest.raises(InputError, match="already exists"),
        write_atomically(tmp_path / "out.txt", force=False) as temporary,
    ):
        temporary.write_text("ours")
        (tmp_path / "out.txt").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_full_disk_preserves_the_existing_file(write, samples, monkeypatch):
    def raise_disk_full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write("old", "model.npz")
    dataset = load(samples / "deeptime-model.pkl")
    monkeypatch.setattr(np.lib.format, "write_array", raise_disk_full)
    with pytest.raises(InputError, match=r"model\.npz: .*No space"), write_atomically(path, force=True) as temporary:
        save(dataset, temporary, force=True)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_error_names_the_missing_directory(tmp_path):
    with pytest.raises(InputError, match="no directory"), write_atomically(tmp_path / "absent" / "out.txt"):
        pass
