"""The fallback cache directory, for when neither the installation nor the home directory is writable."""

import tempfile

import pytest

from engine.core.kernels import _create_private_cache_directory


def test_shared_or_symlinked_cache_directory_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    directory = _create_private_cache_directory()
    assert directory.stat().st_mode & 0o777 == 0o700
    directory.chmod(0o777)
    with pytest.raises(PermissionError):
        _create_private_cache_directory()
    directory.chmod(0o700)
    directory.symlink_to(directory.rename(tmp_path / "elsewhere"))
    with pytest.raises(PermissionError):
        _create_private_cache_directory()
