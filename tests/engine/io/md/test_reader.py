import ctypes
import os
import struct
import sys
import tracemalloc

import numpy as np
import pytest

from engine.core.errors import InputError
from engine.core.notes import Severity
from engine.core.units import Duration
from engine.io.md import feature_cache, featurization
from engine.io.md.detection import TRAJECTORY_SUFFIXES
from engine.io.md.reader import MdOptions, read_md_trajectories
from engine.io.md.trajectory_file import MdFile

mdtraj = pytest.importorskip("mdtraj")
pytestmark = pytest.mark.filterwarnings("ignore:.*netCDF4")


def save_trajectory(trajectory, path):
    trajectory.save(str(path))
    return path


def read_features(path, skip=0, stride=1, **options):
    return read_md_trajectories([path], MdOptions(**options), skip, stride).features.arrays[0]


@pytest.mark.parametrize("suffix", [".xtc", ".trr", ".dcd", ".nc"])
@pytest.mark.parametrize(("skip", "stride"), [(0, 1), (1, 3), (4, 25)])
def test_chunked_dihedrals_match_mdtraj(runs, chignolin, monkeypatch, capfd, suffix, skip, stride):
    monkeypatch.setattr(featurization, "CHUNK_VALUES", 200)
    path = save_trajectory(chignolin[:100], runs / f"short{suffix}")
    capfd.readouterr()
    dataset = read_md_trajectories([path], skip=skip, stride=stride)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr() == ("", "")
    columns = dict(zip(dataset.features.names, dataset.features.arrays[0].T, strict=True))
    expected_frames = chignolin[skip:100:stride]
    np.testing.assert_allclose(columns["phi_Gly7"], mdtraj.compute_phi(expected_frames)[1][:, 5], atol=1e-3)
    np.testing.assert_allclose(columns["psi_Gly1"], mdtraj.compute_psi(expected_frames)[1][:, 0], atol=1e-3)
    assert (dataset.origins[0].first, dataset.origins[0].stride) == (skip, stride)
    assert dataset.dt == (None if suffix == ".dcd" else Duration(100 * stride, "ps"))


def test_selection_keeps_the_angles_of_its_residues(runs):
    dataset = read_md_trajectories([runs / "a.xtc"], MdOptions(select="resSeq 6 to 7"))
    assert dataset.features.names == ("phi_Thr6", "psi_Thr6", "phi_Gly7", "psi_Gly7")


def test_contacts_match_mdtraj(runs, chignolin):
    expected = mdtraj.compute_contacts(chignolin[:900], scheme="ca")[0]
    np.testing.assert_allclose(read_features(runs / "a.xtc", features="contacts"), expected, atol=1e-5)


def test_positions_are_invariant_to_rotation_and_wrapping(runs, chignolin):
    original = chignolin[:20]
    rotated = chignolin[:20]
    rotated.xyz[1:] = rotated.xyz[1:, :, [1, 2, 0]]
    rotated.xyz = rotated.xyz % 4.0
    rotated.unitcell_vectors = np.tile(4 * np.eye(3), (20, 1, 1))
    first, second = (
        read_features(save_trajectory(each, runs / "p.trr"), features="positions") for each in (original, rotated)
    )
    np.testing.assert_allclose(first - first[0], second - second[0], atol=1e-3)


def test_new_data_follows_a_saved_recipe(runs):
    both = read_md_trajectories([runs / "a.xtc", runs / "b.xtc"], MdOptions(None, "name CA", "positions"))
    later = read_md_trajectories([runs / "b.xtc"], MdOptions().with_recipe_defaults(both.feature_recipe))
    np.testing.assert_array_equal(later.features.arrays[0], both.features.arrays[1])


@pytest.mark.parametrize("suffix", [".xtc", ".trr", ".nc"])
def test_frame_numbers_are_not_taken_for_times(runs, chignolin, suffix):
    without_times = mdtraj.Trajectory(chignolin.xyz[:10], chignolin.topology)
    assert read_md_trajectories([save_trajectory(without_times, runs / f"untimed{suffix}")]).dt is None


def test_dcd_header_with_a_real_time_step_gives_the_time(runs, chignolin):
    path = save_trajectory(chignolin[:10], runs / "timed.dcd")
    content = bytearray(path.read_bytes())
    content[16:20], content[44:48] = struct.pack("<i", 2500), struct.pack("<f", 0.004 / 0.04888821)
    path.write_bytes(content)
    assert read_md_trajectories([path]).dt == Duration(10, "ps")


def test_late_stamps_in_single_precision_still_give_the_time(runs, chignolin):
    late = chignolin[:2000]
    late.time = 1e6 + 0.2 * np.arange(2000)
    dataset = read_md_trajectories([save_trajectory(late, runs / "late.xtc")])
    assert dataset.dt.value == pytest.approx(0.2, rel=1e-3)


def test_files_with_unequal_intervals_are_rejected(runs, chignolin):
    with pytest.raises(InputError, match=r"thin\.xtc has a frame every 200ps, but .*a\.xtc has one every 100ps"):
        read_md_trajectories([runs / "a.xtc", save_trajectory(chignolin[:40:2], runs / "thin.xtc")])


@pytest.mark.parametrize("suffix", [".xtc", ".trr", ".dcd"])
def test_truncated_file_gives_its_complete_frames_and_a_note(runs, chignolin, capfd, suffix):
    path = save_trajectory(chignolin[:10], runs / f"cut{suffix}")
    os.truncate(path, path.stat().st_size - 100)
    for _ in ("read", "cached"):
        dataset = read_md_trajectories([path])
        assert len(dataset.features.arrays[0]) == 9
        [note] = [note for note in dataset.notes if note.code == "truncated_file"]
        assert note.startswith(f"{path} is cut off; its 9 whole frames were read.")
        assert note.severity is Severity.WARNING
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", TRAJECTORY_SUFFIXES[:4])
@pytest.mark.parametrize("content", [b"", b"junk" * 100])
def test_unrecognized_content_is_rejected(runs, suffix, content):
    (runs / f"bad{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"bad{suffix} is truncated, corrupt or not in"):
        read_md_trajectories([runs / f"bad{suffix}"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "name ZZ"}, r"'name ZZ' matches no atom of .*top\.pdb"),
        ({"select": "name (("}, r"is not a selection .*top\.pdb"),
        ({"select": "name O"}, "gives no dihedrals"),
        ({"select": "index 0", "features": "contacts"}, "gives no contacts"),
        ({"topology": "absent.pdb"}, r"absent\.pdb does not exist"),
        ({"topology": "runs/b.xtc"}, r"b\.xtc cannot be read as a topology"),
        ({"skip": 900}, r"a\.xtc: `skip=900` leaves no frames.* 900"),
    ],
)
def test_invalid_options_report_the_file_and_the_cause(runs, options, message):
    with pytest.raises(InputError, match=message):
        read_features(runs / "a.xtc", **options)


def test_mismatched_or_ambiguous_topology_is_rejected(runs, chignolin):
    save_trajectory(chignolin[0].atom_slice(range(50)), runs / "part.pdb")
    with pytest.raises(InputError, match=r"part\.pdb has 50 atoms, but .*a\.xtc has 77"):
        read_features(runs / "a.xtc", topology=runs / "part.pdb")
    with pytest.raises(InputError, match="its directory has 2"):
        read_features(runs / "a.xtc")


def test_non_finite_coordinates_are_rejected(runs, chignolin):
    broken = chignolin[:5]
    broken.xyz[3] = np.nan
    with pytest.raises(InputError, match=r"Frame 3 of .*nan\.dcd"):
        read_features(save_trajectory(broken, runs / "nan.dcd"))


def test_missing_extra_is_reported(runs, monkeypatch):
    monkeypatch.setitem(sys.modules, "mdtraj", None)
    with pytest.raises(InputError, match=r'pip install "\.\[md\]"'):
        read_features(runs / "a.xtc")


def test_memory_does_not_grow_beyond_the_features(runs, chignolin, monkeypatch):
    monkeypatch.setattr(featurization, "CHUNK_VALUES", 1000)
    peaks = []
    for copies in (1, 8):
        path = save_trajectory(
            mdtraj.Trajectory(np.tile(chignolin.xyz, (copies, 1, 1)), chignolin.topology), runs / "long.dcd"
        )
        tracemalloc.start()
        values = read_features(path, select="resSeq 7")
        peaks.append(tracemalloc.get_traced_memory()[1] - values.nbytes)
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.05 * path.stat().st_size


class TestCache:
    @pytest.fixture
    def read_calls(self, monkeypatch):
        calls = []
        original_read = MdFile.read_frames
        monkeypatch.setattr(MdFile, "read_frames", lambda *args: calls.append(args) or original_read(*args))
        return calls

    def test_cache_hit_reads_no_frames(self, runs, read_calls, private_home):
        first = read_features(runs / "a.xtc")
        read_calls.clear()
        np.testing.assert_array_equal(read_features(runs / "a.xtc"), first)
        assert not read_calls
        directory = private_home / "cache/msmtui/features"
        assert {path.stat().st_mode & 0o077 for path in (directory, *directory.iterdir())} == {0}

    def test_rewrite_with_the_same_size_and_mtime_invalidates_the_entry(self, runs, chignolin):
        path = save_trajectory(chignolin[:10], runs / "same.dcd")
        before, status = read_features(path), path.stat()
        os.utime(save_trajectory(chignolin[10:20], path), ns=(status.st_atime_ns, status.st_mtime_ns))
        assert not np.allclose(read_features(path), before)

    def test_each_recipe_has_its_own_entry(self, runs):
        recipes = [{}, {"stride": 2}, {"skip": 1}, {"select": "resSeq 3"}, {"features": "contacts"}]
        assert len({read_features(runs / "a.xtc", **recipe).shape for recipe in recipes}) == len(recipes)

    def test_cache_size_is_bounded(self, runs, private_home, monkeypatch):
        monkeypatch.setattr(feature_cache, "MAX_CACHE_BYTES", 150_000)
        for skip in range(4):
            read_features(runs / "a.xtc", skip)
        sizes = [entry.stat().st_size for entry in (private_home / "cache/msmtui/features").iterdir()]
        assert 130_000 < sum(sizes) <= 150_000  # the features of two of the four, at 65,000 bytes each

    def test_corrupt_entry_or_unwritable_directory_is_a_cache_miss(self, runs, private_home, monkeypatch):
        first = read_features(runs / "a.xtc")
        for entry in (private_home / "cache/msmtui/features").iterdir():
            os.truncate(entry, 500)
        np.testing.assert_array_equal(read_features(runs / "a.xtc"), first)
        monkeypatch.setenv("XDG_CACHE_HOME", str(runs / "top.pdb"))
        np.testing.assert_array_equal(read_features(runs / "a.xtc"), first)
