import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from engine.data.demos import get_demo_path

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The directory of third-party public data, which the repository does not distribute."""
    if not (directory := os.environ.get("MSMTUI_PUBLIC_DATA")):
        pytest.skip("MSMTUI_PUBLIC_DATA is not set")
    return Path(directory)


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Isolate each test from the user's preferences, cache or recovery files."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    for kind in ("CACHE", "CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    return home


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def chignolin():
    mdtraj = pytest.importorskip("mdtraj")
    path = get_demo_path("chignolin-md")
    return mdtraj.load(str(path), top=str(path.with_suffix(".pdb")))


@pytest.fixture
def runs(tmp_path, chignolin):
    """A directory with a topology and two trajectories, of 900 and 600 frames; the second starts at 90 ns."""
    directory = tmp_path / "runs"
    directory.mkdir()
    shutil.copy(get_demo_path("chignolin-md").with_suffix(".pdb"), directory / "top.pdb")
    chignolin[:900].save(str(directory / "a.xtc"))
    chignolin[900:1500].save(str(directory / "b.xtc"))
    return directory
