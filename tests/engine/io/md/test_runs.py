"""Runs, restarts and parts in molecular dynamics files."""

import gzip
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from engine import load
from engine.data.demos import get_demo_path
from engine.io.observable_files import read_observables
from tests.support.driver import run_command, run_json

mdtraj = pytest.importorskip("mdtraj")
TOPOLOGY = get_demo_path("chignolin-md").with_suffix(".pdb")


def save_frames(trajectory, path, times=None):
    trajectory.time = trajectory.time if times is None else np.asarray(times, np.float32)
    trajectory.save(str(path))
    return path


@pytest.mark.filterwarnings("ignore:.*netCDF4")
@settings(max_examples=15)
@given(
    cuts=st.lists(st.integers(1, 5), min_size=1, max_size=3, unique=True),
    overlap=st.sampled_from([0, 1, 1, 7]),
    pattern=st.sampled_from(["md.part{:04d}.xtc", "md.part{:04d}.trr", "md.part{:04d}.dcd", "prod_{}.nc", "one.xtc"]),
    kind=st.sampled_from(["dihedrals", "contacts", "positions"]),
    skip=st.integers(0, 30),
    stride=st.integers(1, 4),
)
def test_features_do_not_change_when_a_run_is_split_into_parts(chignolin, cuts, overlap, pattern, kind, skip, stride):
    overlap = min(overlap, 1) if pattern.endswith("dcd") else overlap  # these have no time stamps
    edges = [0, *(20 * cut for cut in sorted(cuts)), 120]
    parts = [np.arange(max(0, start - overlap), stop) for start, stop in itertools.pairwise(edges)]
    parts = [np.concatenate(parts)] if pattern == "one.xtc" else parts
    with tempfile.TemporaryDirectory() as directory:
        paths = [
            save_frames(chignolin[rows], Path(directory, pattern.format(number)))
            for number, rows in enumerate(parts, 1)
        ]
        whole = save_frames(chignolin[:120], Path(directory, f"whole{paths[0].suffix}"))
        actual, expected = (
            load(each, topology=TOPOLOGY, features=kind, skip=skip, stride=stride) for each in (paths, whole)
        )
    assert_allclose(actual.features.arrays, expected.features.arrays, atol=1e-5)
    assert (actual.dt, actual.origins[0].start_ps) == (expected.dt, expected.origins[0].start_ps)


def test_runs_concatenated_in_one_file_are_split(chignolin):
    path = save_frames(chignolin[:300], Path("runs.xtc"), np.tile(10.0 * np.arange(100), 3))
    dataset = load(path, topology=TOPOLOGY)
    whole = load(save_frames(chignolin[:300], Path("whole.xtc")), topology=TOPOLOGY).features.arrays[0]
    assert_array_equal(dataset.features.arrays, whole.reshape(3, 100, -1))
    assert [(origin.first, origin.start_ps) for origin in dataset.origins] == [(0, 0), (100, 0), (200, 0)]


def test_run_saved_in_two_formats_counts_once(chignolin):
    trajectory = chignolin[:100]
    trajectory.xyz += np.random.default_rng(0).uniform(-5e-4, 5e-4, trajectory.xyz.shape)  # lost in the XTC
    paths = [save_frames(trajectory, Path(name)) for name in ("md.trr", "copy.xtc")]
    dataset = load([*paths, save_frames(chignolin[100:200], Path("other.xtc"))], topology=TOPOLOGY)
    assert [Path(origin.file).name for origin in dataset.origins] == ["md.trr", "other.xtc"]
    assert "copy.xtc repeats md.trr" in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("copied", "expected"),
    [(np.r_[50:200], [200]), (np.r_[:80], [200]), (np.r_[:300], [300]), (np.r_[150:300], [150, 150])],
)
def test_frames_that_two_files_have_count_once(chignolin, copied, expected):
    paths = [save_frames(chignolin[:200], Path("md.xtc")), save_frames(chignolin[copied], Path("processed.xtc"))]
    dataset = load(paths, topology=TOPOLOGY)
    assert list(map(len, dataset.features.arrays)) == expected


def test_gromacs_run_directory_opens_as_one_run(chignolin, tmp_path):
    save_frames(chignolin[:101], Path("md.xtc"))
    save_frames(chignolin[:101:5], Path("md.trr"))
    part = save_frames(chignolin[100:200], Path("md.part0002.xtc"))
    Path("md.part0002.xtc.gz").write_bytes(gzip.compress(part.read_bytes())), part.unlink()
    Path("md.part0003.xtc").touch()
    Path("energy.xvg").write_text('@ xaxis label "Time (ps)"\n0 1.5\n1 1.6\n')
    dataset = load(tmp_path, topology=TOPOLOGY)
    assert list(map(len, dataset.features.arrays)) == [200] and dataset.name == "md.xtc and 1 more"
    assert all(name in " ".join(dataset.notes) for name in ("md.trr", "md.part0003.xtc", "energy.xvg"))


def test_replicas_are_found_after_their_project_has_moved(chignolin, tmp_path, monkeypatch):
    for name, rows in (("a", np.r_[:100]), ("b", np.r_[500:600])):
        Path("project", name).mkdir(parents=True)
        save_frames(chignolin[rows], Path("project", name, "md.xtc"))
    options = "--top", TOPOLOGY, "--clusters", 2, "--dims", 1, "--lag", 1
    assert run_command("build", "project/*/md.xtc", *options, "-o", "project/model.npz").status == 0
    monkeypatch.chdir(Path("project").rename(tmp_path / "moved"))
    assert len(run_json("frames", "model.npz", "--state", "0,1", "-o", "all.xtc")["frames"]) == 200


def test_structures_and_observables_follow_a_run_through_its_parts(chignolin):
    paths = [
        save_frames(chignolin[rows], Path(f"md.part000{number}.xtc"))
        for number, rows in ((1, np.r_[:110]), (2, np.r_[100:200]))
    ]
    options = "--top", TOPOLOGY, "--stride", 3, "--clusters", 3, "--dims", 1, "--lag", 1
    assert run_command("build", *paths, *options, "-o", "model.npz").status == 0
    frames = run_json("frames", "model.npz", "--state", "0-2", "-o", "all.xtc")["frames"]
    indices = [round((frame["time"] - chignolin.time[0]) / 100) for frame in frames]
    assert sorted(indices) == list(range(0, 200, 3))
    written = mdtraj.load("all.xtc", top=str(TOPOLOGY))
    assert_allclose(mdtraj.compute_phi(written)[1], mdtraj.compute_phi(chignolin[indices])[1], atol=0.05)

    np.savetxt(
        "timed.csv", np.c_[chignolin.time[:200], np.sin(np.arange(200))], "%.6f", ",", header="time (ps),y", comments=""
    )
    np.save("first.npy", np.sin(np.arange(110))), np.save("second.npy", np.sin(np.arange(100, 200)))
    for files in (["timed.csv"], ["first.npy", "second.npy"]):
        (values,) = read_observables(files, load("model.npz")).arrays
        assert_allclose(values[:, 0], np.sin(np.arange(0, 200, 3)), atol=1e-6)


def test_command_reports_an_unsupported_format():
    Path("run.lammpstrj").write_text("ITEM: TIMESTEP\n0\n")
    result = run_command("info", "run.lammpstrj", "--top", TOPOLOGY)
    assert result.status == 2 and "LAMMPS dump format" in result.stderr
