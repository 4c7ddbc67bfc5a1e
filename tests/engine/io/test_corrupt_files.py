"""A truncated or altered file gives either the correct result or an InputError."""

import io
import warnings

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from engine import InputError, load
from tests.support.sample_inputs import THREE_STATE_MATRIX

STORED_FILES = ["version-1.npz", "deeptime-sparse.pkl", "deeptime-posterior.pkl", "deeptime-model-protocol2.pkl"]


def serialize_content(writer, content):
    buffer = io.BytesIO()
    writer(buffer, content)
    return buffer.getvalue()


GENERATED_FILES = {
    "t.npy": serialize_content(np.save, THREE_STATE_MATRIX),
    "ragged.npy": serialize_content(np.save, np.array([np.arange(3), np.arange(2)], dtype=object)),
    "t.npz": serialize_content(scipy.sparse.save_npz, scipy.sparse.csr_array(THREE_STATE_MATRIX)),
    "t.mtx": serialize_content(scipy.io.mmwrite, scipy.sparse.coo_array(THREE_STATE_MATRIX)),
    "t.csv": b'Title\n;A;B\n"A";0,9;0,1\nB;20%;80%\n',
    "x.csv": b"run,time (ps),state,phi\n1,0,a,0.5\n1,2,b,-1.5\n1,4,a,2.5\n2,0,a,0.1\n2,2,b,0.2\n",
    "COLVAR": b"#! FIELDS time a\n#! SET min_a -pi\n#! SET max_a pi\n0 0.1\n1 0.2\n#! FIELDS time a\n1 0.3\n2 0.4\n",
    "x.xvg": b'@ xaxis label "Time (ps)"\n@ s0 legend "a"\n0 1.5\n1 2.5\n&\n0 3.5\n1 4.5\n',
    "rama.xvg": b'@ title "rama"\n-60 -40 ALA-2\n-70 150 GLY-3\n-61 -41 ALA-2\n-71 151 GLY-3\n',
}


def try_load(path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return load(path)
        except InputError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            return None


@pytest.mark.parametrize("name", [*GENERATED_FILES, *STORED_FILES])
def test_altered_files_load_or_raise_input_error(write, samples, name):
    content = GENERATED_FILES.get(name) or (samples / name).read_bytes()
    rng = np.random.default_rng(0)
    for _ in range(60):
        altered = bytearray(content)
        for index in rng.integers(len(content), size=rng.integers(1, 4)):
            altered[index] = rng.choice([rng.integers(256), content[rng.integers(len(content))]])
        dataset = try_load(write(bytes(altered), name))
        if dataset and dataset.model:
            assert dataset.model.dense.min() >= 0 and np.allclose(dataset.model.dense.sum(axis=1), 1)


@pytest.mark.parametrize("name", [*GENERATED_FILES, *STORED_FILES, "pyemma.h5"])
def test_truncated_model_never_loads_as_a_different_model(write, samples, name):
    content = GENERATED_FILES.get(name) or (samples / name).read_bytes()
    complete = load(write(content, name))
    for length in np.unique(np.linspace(0, len(content) - 1, 40).astype(int)):
        dataset = try_load(write(content[:length], name))
        if complete.model and dataset and dataset.model:
            assert np.allclose(dataset.model.dense, complete.model.dense)


@given(
    arrays(float, st.tuples(st.integers(12, 30), st.integers(1, 4)), elements=st.floats(-1e12, 1e12)),
    st.sampled_from([(" ", "."), (",", "."), ("\t", "."), (";", ","), ("\t", ",")]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_tables_round_trip(tmp_path_factory, values, separators, newline):
    delimiter, decimal = separators
    names = [f"d{column}" for column in range(values.shape[1])]
    rows = [[str(frame), *(f"{x:.17e}".replace(".", decimal) for x in row)] for frame, row in enumerate(values)]
    path = tmp_path_factory.getbasetemp() / "table.txt"
    path.write_bytes(newline.join(map(delimiter.join, [["frame", *names], *rows])).encode())
    features = load(path, kind="features").features
    assert list(features.names) == names and np.array_equal(features.arrays[0], values)


@given(st.lists(st.integers(-1, 2**40), min_size=2, max_size=80), st.sampled_from(["\n", " ", ", "]))
def test_labels_round_trip(tmp_path_factory, labels, separator):
    path = tmp_path_factory.getbasetemp() / "labels.txt"
    path.write_text(separator.join(map(str, labels)))
    assert load(path).trajectories[0].tolist() == labels
