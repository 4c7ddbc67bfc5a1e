"""Behavior that all trajectory formats share."""

import bz2
import gzip
import lzma
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import sqrtm

from engine.core.errors import InputError
from engine.core.units import Duration
from engine.io.md.decoders import base
from engine.io.md.detection import is_md_trajectory
from engine.io.md.reader import MdOptions, read_md_trajectories
from tests.support import md_writers
from tests.support.md_writers import generate_coordinates, open_trajectory, read_trajectory

COORDINATES = generate_coordinates()
SUFFIXES = [".xtc", ".trr", ".dcd", ".nc", ".mdcrd"]


def write_trajectory(suffix, coordinates=COORDINATES):
    path, times = f"run{suffix}", 10.0 * np.arange(len(coordinates))
    match suffix:
        case ".xtc":
            return md_writers.write_xtc(path, coordinates, times)
        case ".trr":
            return md_writers.write_trr(
                path, [(0, *frame, None, None) for frame in zip(times, coordinates, strict=True)]
            )
        case ".dcd":
            return md_writers.write_dcd(path, coordinates, [60, 0, 70, 0, 0, 80])
        case ".nc":
            return md_writers.write_netcdf(path, md_writers.build_amber_variables(coordinates, times), version=5)
    return md_writers.write_mdcrd(path, coordinates)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_file_truncated_at_any_byte_gives_its_complete_frames(suffix, capfd):
    frame_ends = np.array([write_trajectory(suffix, COORDINATES[:count]).stat().st_size for count in (1, 2, 3)])
    path = Path(f"run{suffix}")
    for size in range(frame_ends[-1] - 1, -1, -7):
        os.truncate(path, size)
        if frame_count := np.count_nonzero(frame_ends <= size):
            with open_trajectory(path) as file:
                np.testing.assert_allclose(file.read_frames(range(len(file))).xyz, COORDINATES[:frame_count], atol=1e-6)
                if (trailing_size := size - frame_ends[frame_count - 1]) > 3:
                    assert f"{trailing_size} bytes after them were left out" in file.notes[0]
        else:
            with pytest.raises(InputError, match=path.name):
                read_trajectory(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".trr", ".dcd", ".nc", ".mdcrd"])
def test_corrupted_header_raises_only_input_errors(suffix):
    path, rng = write_trajectory(suffix), np.random.default_rng(0)
    content, rejected_count = path.read_bytes(), 60
    for offset in rng.integers(0, 250, rejected_count):
        path.write_bytes(content[:offset] + rng.bytes(2) + content[offset + 2 :])
        with suppress(InputError), np.errstate(all="ignore"):
            assert read_trajectory(path).n_atoms == 12
            rejected_count -= 1
    assert rejected_count > 5


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_content_decides_the_format_and_the_path_may_be_non_ascii(suffix):
    path = write_trajectory(suffix).rename("répétition.ncdf")
    np.testing.assert_allclose(read_trajectory(path).xyz, COORDINATES, atol=1e-6)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("module", "compression_suffix"), [(gzip, ".gz"), (bz2, ".bz2"), (lzma, ".xz")])
def test_compressed_files_are_read(suffix, module, compression_suffix):
    path = Path(f"run{suffix}{compression_suffix}")
    path.write_bytes(module.compress(write_trajectory(suffix).read_bytes()))
    assert is_md_trajectory(path)
    np.testing.assert_allclose(read_trajectory(path).xyz, COORDINATES, atol=1e-6)


def test_truncated_gzip_stream_gives_its_complete_frames():
    coordinates, path = generate_coordinates(100), Path("run.xtc.gz")
    path.write_bytes(gzip.compress(write_trajectory(".xtc", coordinates).read_bytes())[:-500])
    with open_trajectory(path) as file:
        assert 90 < len(file) < 100
        assert "compressed data ends early" in file.notes[0]
        np.testing.assert_allclose(file.read_frames(range(len(file))).xyz, coordinates[: len(file)], atol=1e-6)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_temporary_directory_is_reported(monkeypatch):
    Path("run.xtc.gz").write_bytes(gzip.compress(write_trajectory(".xtc").read_bytes()))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("wb"))  # noqa: SIM115
    with pytest.raises(InputError, match=r"No space left on device.*TMPDIR"):
        read_trajectory("run.xtc.gz")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_truncation_after_opening_is_an_input_error(suffix):
    path = write_trajectory(suffix, generate_coordinates(200))
    with open_trajectory(path) as file, pytest.raises(InputError, match="truncated"):
        os.truncate(path, path.stat().st_size // 2)
        file.read_frames(range(190, 200))


@pytest.mark.parametrize("suffix", [".dcd", ".nc", ".mdcrd"])
@pytest.mark.parametrize("limit_name", ["_BLOCK_SIZE", "_MAX_SKIPPED_SIZE"])
def test_records_are_the_same_when_read_in_several_blocks(suffix, limit_name, monkeypatch):
    monkeypatch.setattr(base, limit_name, 1500)
    coordinates = generate_coordinates(60)
    with open_trajectory(write_trajectory(suffix, coordinates)) as file:
        for frames in (range(60), range(3, 60, 2), range(1, 60, 19)):
            np.testing.assert_allclose(file.read_frames(frames).xyz, coordinates[frames], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.tng", b"", "GROMACS TNG format.*gmx trjconv"),
        ("run.xtc", bytes(40) + b"GENERAL INFO\0", "GROMACS TNG format"),
        ("run.xtc", (2023).to_bytes(4) + bytes(100), "64-bit XTC format"),
        ("dump.atom", b"ITEM: TIMESTEP\n0\n", "LAMMPS dump format.*LAMMPSDUMP"),
        ("run.trj", b"REMARK\nMODEL        1\n", "multi-model PDB format.*MDAnalysis"),
        ("run.xyz", b"1\n\nC 0 0 0\n", "XYZ format.*MDAnalysis"),
        ("system.crd", b"title\n    12\n" + b"   1.0000000" * 6 + b"\n", "Amber restart format.*one frame"),
        ("system.crd", b"* title\n*\n   12  EXT\n", "CHARMM coordinate format.*one frame"),
    ],
)
def test_unsupported_format_is_reported(name, content, message):
    Path(name).write_bytes(content)
    assert is_md_trajectory(Path(name))
    with pytest.raises(InputError, match=f"{name}: The file is in {message}"):
        read_trajectory(name)


def test_fixed_width_table_is_not_taken_for_mdcrd():
    assert not is_md_trajectory(write_trajectory(".mdcrd").rename("features.dat"))
    assert is_md_trajectory(write_trajectory(".mdcrd").rename("run.crd"))


def test_contacts_in_a_charmm_octahedron_equal_those_of_the_unwrapped_molecule(chignolin):
    original = chignolin[:20]
    original[0].save("top.pdb")
    matrix = sqrtm(36 * (np.eye(3) * 4 / 3 - 1 / 3)).real
    centered = original.xyz - original.xyz.mean(axis=1, keepdims=True)
    wrapped = centered @ np.linalg.inv(matrix) % 1 @ matrix
    md_writers.write_dcd("run.dcd", wrapped, 10 * matrix[np.tril_indices(3)], version=46)
    actual = read_md_trajectories(["run.dcd"], MdOptions(features="contacts")).features.arrays[0]
    np.testing.assert_allclose(actual, md_writers.mdtraj.compute_contacts(original, scheme="ca")[0], atol=1e-4)


def test_trr_with_velocity_frames_gives_the_features_and_interval_of_its_coordinates(chignolin):
    original = chignolin[:20]
    original[0].save("top.pdb")
    velocities = np.ones_like(original.xyz[0])
    frames = [(1000 * i, 2 * i, None if i % 5 else original.xyz[i // 5], velocities, None) for i in range(100)]
    dataset = read_md_trajectories([md_writers.write_trr("run.trr", frames)], MdOptions(features="contacts"))
    expected = md_writers.mdtraj.compute_contacts(original, scheme="ca")[0]
    np.testing.assert_allclose(dataset.features.arrays[0], expected, atol=1e-5)
    assert dataset.dt == Duration(10, "ps")
    assert any("Skipped 80 of 100 frames" in note for note in dataset.notes)
