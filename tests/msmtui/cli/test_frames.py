import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from engine.data.demos import get_demo_path
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.watcher import WorkspaceWatcher
from tests.support.driver import run_command, run_json

STATE_OPTIONS = ("--clusters", "8", "--dims", "3", "--tica-lag", "1", "--lag", "1")


def list_file_frames(results):
    return [(Path(row["file"]).name, row["frame"]) for row in results["frames"]]


def run_rejected_command(*arguments):
    result = run_command(*arguments)
    assert (result.status, result.stdout) == (2, "")
    return result.stderr


@pytest.fixture
def label_arguments():
    np.save("first.npy", [9, 2, 2, 2, 3, 3, 3, 2, 2, 5])
    np.save("second.npy", [2, 3, 2, 2, 2, 3, 3])
    return "first.npy", "second.npy", "--lag", "1"


@pytest.fixture
def model(runs):
    assert run_command("build", runs, *STATE_OPTIONS, "--skip", "5", "--stride", "2", "-o", "model.npz").status == 0
    return "model.npz"


def test_frame_numbers_refer_to_the_file_after_skip_and_stride(label_arguments):
    results = run_json("frames", *label_arguments, "--skip", "1", "--stride", "3", "--dt", "2ps", "--state", "2,3")
    rows = sorted((Path(row["file"]).name, row["frame"], row["time"], row["state"]) for row in results["frames"])
    assert rows == [
        ("first.npy", 1, 2, 2),
        ("first.npy", 4, 8, 3),
        ("first.npy", 7, 14, 2),
        ("second.npy", 1, 2, 3),
        ("second.npy", 4, 8, 2),
    ]
    assert results["time_unit"] == "ps"


def test_a_dropped_state_has_frames_and_a_note(label_arguments):
    result = run_command("frames", *label_arguments, "--state", "5")
    assert result.stdout.splitlines()[1].split() == ["5", "first.npy", "9", "9"]
    assert "State 5 was dropped" in result.stderr


def test_frames_are_selected_by_transition_mode_macrostate_and_seeds(label_arguments):
    assert list_file_frames(run_json("frames", *label_arguments, "--transition", "3", "2", "--count", "9")) == [
        ("first.npy", 6),
        ("second.npy", 1),
        ("first.npy", 7),
        ("second.npy", 2),
    ]
    unseen = run_json("frames", *label_arguments, "--transition", "5", "9")["frames"]
    assert [(row["frame"], row["group"]) for row in unseen] == [(9, "start of unseen 5→9"), (0, "end of unseen 5→9")]
    ends = [
        run_json("frames", *label_arguments, "--mode", "1", "--end", end)["frames"] for end in ("negative", "positive")
    ]
    assert sorted([*{row["state"] for row in end}] for end in ends) == [[2], [3]]
    assert len(run_json("frames", *label_arguments, "--macrostate", "all", "--count", "2")["frames"]) == 4
    assert {row["state"] for row in run_json("frames", *label_arguments, "--seeds", "10")["frames"]} == {2, 3, 5, 9}


def test_csv_output_does_not_overwrite_a_file(label_arguments):
    assert run_command("frames", *label_arguments, "--state", "9", "-o", "list.csv").status == 0
    assert [row["frame"] for row in csv.DictReader(Path("list.csv").read_text().splitlines())] == ["0"]
    assert "--force" in run_rejected_command("frames", *label_arguments, "--state", "9", "-o", "list.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Say which frames"),
        (["--state", "7"], "There is no state 7"),
        (["--state", ""], "names no state"),
        (["--state", "2", "--seeds", "3"], "Give one of them"),
        (["--state", "2", "--end", "positive"], "--end goes with --mode"),
        (["--mode", "0"], "Mode 0 has no ends"),
        (["--seeds", "2", "--mode", "7"], "mode 7"),
        (["--macrostate", "M9"], "no macrostate M9"),
        (["--transition", "2", "7"], "There is no state 7"),
        (["--state", "2", "-o", "x.pdb"], "no atoms to write"),
        (["--state", "2", "-o", "x.gro"], "not as '.gro'"),
        (["--arrays", "x.txt"], ".npz"),
        (["--state", "2", "--central"], "no atoms"),
        (["--seeds", "2", "--central"], "--central picks one frame"),
    ],
)
def test_invalid_request_is_rejected_and_writes_no_file(label_arguments, options, message):
    assert message in run_rejected_command("frames", *label_arguments, *options)
    assert sorted(path.name for path in Path().iterdir()) == ["first.npy", "second.npy"]


def test_a_matrix_has_no_frames():
    assert "has no frames" in run_rejected_command("frames", "demo:toy", "--state", "1")


@pytest.mark.parametrize("suffix", [".pdb", ".xtc"])
def test_written_structures_are_the_listed_frames_of_the_originals(model, runs, chignolin, suffix):
    import mdtraj

    results = run_json("frames", model, "--state", "0-7", "--count", "3", "-o", f"out{suffix}")
    frame_indices = [frame + 900 * (name == "b.xtc") for name, frame in list_file_frames(results)]
    assert [row["time"] for row in results["frames"]] == chignolin.time[frame_indices].tolist()
    assert all(frame % 2 == 1 and frame >= 5 for _, frame in list_file_frames(results))
    written = mdtraj.load(f"out{suffix}", top=str(runs / "top.pdb"))
    np.testing.assert_allclose(written.xyz, chignolin.xyz[frame_indices], atol=1e-3)


def test_each_seed_gets_a_numbered_file(model, chignolin):
    import mdtraj

    listed = run_json("frames", model, "--seeds", "4")
    assert run_command("frames", model, "--seeds", "4", "-o", "seed-{}.pdb").status == 0
    frame_indices = [frame + 900 * (name == "b.xtc") for name, frame in list_file_frames(listed)]
    written = mdtraj.load([f"seed-{number}.pdb" for number in range(4)])
    np.testing.assert_allclose(written.xyz, chignolin.xyz[frame_indices], atol=1e-3)


def test_the_central_frame_has_the_least_rmsd_to_the_rest(model, chignolin):
    import mdtraj

    all_frames, central = (
        list_file_frames(run_json("frames", model, "--state", "3", *options)) for options in ([], ["--central"])
    )
    members = chignolin[[frame + 900 * (name == "b.xtc") for name, frame in all_frames]]
    assert 2 < len(members) <= 300
    distances = [mdtraj.rmsd(members, members, frame) for frame in range(len(members))]
    assert central == [all_frames[np.median(distances, axis=1).argmin()]]


def test_moved_source_is_reported_and_found_from_its_new_directory(model, runs, monkeypatch):
    moved, model = runs.rename("elsewhere").absolute(), Path(model).absolute()
    assert f"{runs / 'a.xtc'} has moved" in run_rejected_command("frames", model, "--state", "0-7", "-o", "out.pdb")
    assert not Path("out.pdb").exists()
    assert "has moved" in run_command("frames", model, "--state", "0-7").stderr
    monkeypatch.chdir(moved)
    assert run_command("frames", model, "--state", "0-7", "--count", "1", "-o", "out.xtc").status == 0


def test_a_source_may_grow_but_not_change(model, runs, chignolin):
    chignolin[:950].save(str(runs / "a.xtc"))
    assert run_command("frames", model, "--state", "0-7", "-o", "grown.xtc").status == 0
    shutil.copy(runs / "b.xtc", runs / "a.xtc")
    assert "a.xtc has changed" in run_rejected_command("frames", model, "--state", "0-7", "-o", "changed.xtc")


def test_new_data_is_assigned_to_the_states_of_a_saved_model(runs):
    run_command("build", runs, "--features", "positions", "--select", "name CA", *STATE_OPTIONS, "-o", "wild.npz")
    run_command("frames", "wild.npz", "--arrays", "both.npz")
    run_command("frames", runs / "b.xtc", "--states-from", "wild.npz", "--lag", "1", "--arrays", "one.npz")
    np.testing.assert_array_equal(np.load("one.npz")["state"], np.load("both.npz")["state"][900:])


def test_new_data_takes_the_lag_of_a_saved_model_in_time(runs):
    run_command("build", runs / "a.xtc", *STATE_OPTIONS[:-2], "--stride", "2", "--lag", "0.6ns", "-o", "wild.npz")
    for options, lag in (([], "600 ps"), (["--stride", "3"], "600 ps"), (["--lag", "2"], "200 ps")):
        built = run_command("build", runs / "b.xtc", "--states-from", "wild.npz", *options, "-o", "new.npz", "--force")
        assert f"lag {lag}" in built.stderr


def test_lag_note_of_a_saved_model_is_in_the_past_tense(runs):
    run_command("build", runs, *STATE_OPTIONS[:-2], "-o", "chosen.npz")
    notes = run_command("spectrum", "chosen.npz", "--lag", "7").stderr
    assert "It was first built at a lag of" in notes and "The lag is" not in notes


def test_watch_notes_when_states_are_renumbered(model, runs):
    def get_notes(**options):
        return " ".join(WorkspaceWatcher(Inputs((str(runs),), **options)).open_workspace().notes)

    assert "their numbers change" in get_notes()
    assert "their numbers change" not in get_notes(states_from=model)


def test_arrays_describe_every_kept_frame(model):
    assert run_command("frames", model, "--arrays", "frames.npz").status == 0
    arrays = np.load("frames.npz")
    assert arrays["lengths"].tolist() == [448, 298]
    assert arrays["frame"][[0, 447, 448]].tolist() == [5, 899, 5]
    assert arrays["coordinates"].shape == (746, 3)
    populations = np.bincount(arrays["macrostate"] + 1, arrays["weight"])[1:]
    np.testing.assert_allclose(populations, run_json("states", model, "--samples", "0")["populations"])


def test_the_demo_has_the_structures_of_its_states():
    mdtraj = pytest.importorskip("mdtraj")
    results = run_json("frames", "demo:chignolin", "--stride", "5", "--state", "native", "--count", "8", "-o", "n.pdb")
    expected = np.load(get_demo_path("chignolin"))["features"][[row["frame"] for row in results["frames"]], 10]
    np.testing.assert_allclose(mdtraj.compute_phi(mdtraj.load("n.pdb"))[1][:, 5], expected, atol=0.05)


@pytest.mark.parametrize("stride", [1, 3])
def test_alanine_macrostates_have_the_angles_of_their_basins(public_data, stride):
    mdtraj = pytest.importorskip("mdtraj")
    inputs = public_data / "alanine", "--stride", stride, "--clusters", "30", "--lag", "6ps", "--macrostates", "2"
    assert run_command("frames", *inputs, "--macrostate", "all", "--count", "40", "-o", "{}.pdb").status == 0
    helical_fractions = []
    for name in ("M1", "M2"):
        structures = mdtraj.load(f"{name}.pdb")
        phi, psi = (np.degrees(measure(structures)[1][:, 0]) for measure in (mdtraj.compute_phi, mdtraj.compute_psi))
        assert np.mean((phi < 0) | (phi > 160)) >= 0.95
        helical_fractions.append(np.mean((psi > -120) & (psi < 60)))
    extended, helical = sorted(helical_fractions)
    assert extended <= 0.05 and helical >= 0.95


def test_the_manuals_macrostates_are_native_and_misfolded_chignolin():
    mdtraj = pytest.importorskip("mdtraj")
    states = "--select", "resSeq 7 to 8", "--clusters", "30", "--dims", "6", "--tica-lag", "100ps", "--lag", "100ps"
    run_command("build", "demo:chignolin-md", *states, "--macrostates", "6", "-o", "turn.npz")
    run_command("frames", "turn.npz", "--macrostate", "M2,M4", "--count", "40", "-o", "{}.pdb")
    run_command("frames", "turn.npz", "--macrostate", "M2,M4", "--central", "-o", "central-{}.pdb")
    for name, partner in (("M2", 8), ("M4", 7), ("central-M2", 8), ("central-M4", 7)):
        structures = mdtraj.load(f"{name}.pdb")
        bond = structures.topology.select(f"(resSeq 3 and name N) or (resSeq {partner} and name O)")
        assert np.median(mdtraj.compute_distances(structures, [bond])) < 0.45


def test_pooled_models_write_structures_from_the_files_of_both(runs):
    assert run_command("build", runs / "a.xtc", *STATE_OPTIONS, "-o", "a.npz").status == 0
    assert run_command("build", runs / "b.xtc", "--states-from", "a.npz", "-o", "b.npz").status == 0
    results = run_json("frames", "a.npz", "b.npz", "--state", "0-7", "-o", "all.xtc")
    assert {name for name, _ in list_file_frames(results)} == {"a.xtc", "b.xtc"}
    assert Path("all.xtc").stat().st_size
