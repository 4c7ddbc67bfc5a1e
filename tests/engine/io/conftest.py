import pickle
from pathlib import Path

import numpy as np
import pytest

from engine import load
from tests.support.sample_inputs import STATE_RUNS


@pytest.fixture(scope="session")
def samples():
    """The directory of files that other tools and earlier versions saved."""
    return Path(__file__).parents[2] / "data"


@pytest.fixture
def write(tmp_path):
    """A function that writes text, bytes or an array to a file, and returns its path."""

    def write_file(content, name="input.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            with path.open("wb") as file:
                np.save(file, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def load_pickled(write):
    """A function that pickles an object and loads the file."""
    return lambda content, **options: load(write(pickle.dumps(content, 2), "model.pkl"), **options)


@pytest.fixture
def run_directory(tmp_path):
    """A directory with one text file for each of STATE_RUNS."""
    (tmp_path / "runs").mkdir()
    for index, states in enumerate(STATE_RUNS):
        np.savetxt(tmp_path / "runs" / f"run{index}.txt", states, "%d")
    return tmp_path / "runs"
