import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.support import molecular_systems as systems
from tests.support.driver import run_command, run_json
from tests.support.molecular_systems import build_cells, build_strand, build_topology, mdtraj

STATE_OPTIONS = ("--select", "resSeq 3", "--clusters", 2, "--dims", 1, "--tica-lag", 1, "--lag", 1)


@contextmanager
def limit_file_size(byte_count):
    """Writes beyond `byte_count` fail as they do on a full disk. Python ignores SIGXFSZ."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def dimer():
    """The whole coordinates of a dimer that was saved wrapped, as model.npz. Its GRO topology declares no chains."""
    xyz = np.concatenate([build_strand(80, 8), build_strand(80, 8, 1) + np.array([0, 0.5, 0])], axis=1)
    xyz, cells, topology = systems.rotate_frames(xyz), build_cells(80, 5), build_topology(["ASH"] * 8, ["ALA"] * 8)
    systems.write_topology("top.gro", topology)
    systems.write_trajectory("run.trr", systems.wrap_atoms(xyz, cells), topology, cells)
    assert run_command("build", "run.trr", *STATE_OPTIONS, "-o", "model.npz").status == 0
    return xyz


def test_central_frame_is_that_of_the_whole_molecules(dimer):
    members = [row["frame"] for row in run_json("frames", "model.npz", "--state", 0, "--count", 80)["frames"]]
    whole = mdtraj.Trajectory(dimer[members], None)
    expected = members[np.median([mdtraj.rmsd(whole, whole, index) for index in range(len(whole))], axis=1).argmin()]
    assert [row["frame"] for row in run_json("frames", "model.npz", "--state", 0, "--central")["frames"]] == [expected]


def test_pdb_file_has_whole_molecules_and_ends_each_chain(dimer):
    [row] = run_json("frames", "model.npz", "--state", 0, "--count", 1, "-o", "out.pdb")["frames"]
    written, expected = mdtraj.load("out.pdb"), dimer[row["frame"]]
    np.testing.assert_allclose(written.xyz[0] - written.xyz[0, 0], expected - expected[0], atol=1e-3)
    np.testing.assert_allclose(written.unitcell_lengths, 5)
    assert [chain.n_residues for chain in written.topology.chains] == [8, 8]
    assert all(first.residue.chain is second.residue.chain for first, second in written.topology.bonds)


@pytest.mark.parametrize("output", ["out.pdb", "out.xtc"])
def test_ignored_cell_is_not_written(output):
    xyz, topology = build_strand(80, 6), build_topology(["ALA"] * 6)
    systems.write_topology("top.gro", topology)
    systems.write_trajectory("run.trr", xyz, topology, build_cells(80, 0.1))
    [row] = run_json("frames", "run.trr", *STATE_OPTIONS, "--state", 0, "--count", 1, "-o", output)["frames"]
    written = mdtraj.load(output, top=topology)
    np.testing.assert_allclose(written.xyz[0], xyz[row["frame"]], atol=1e-3)
    assert written.unitcell_lengths is None and b"CRYST1" not in Path(output).read_bytes()


@pytest.mark.parametrize("output", ["out.xtc", "out.pdb"])
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_full_disk_leaves_the_existing_file(dimer, output):
    command = "frames", "model.npz", "--state", "0,1", "--count", 20, "-o", output, "--force"
    assert run_command(*command, "--count", 1).status == 0
    two_frame_size = Path(output).stat().st_size
    assert run_command(*command).status == 0
    content, entries = Path(output).read_bytes(), sorted(Path().iterdir())
    for byte_count in (0, 50, two_frame_size, 4096, len(content) // 2, len(content) - 4, len(content) - 1):
        with limit_file_size(byte_count):
            result = run_command(*command)
        assert result.status == 2 and "cannot be written" in result.stderr and "Wrote" not in result.stderr
        assert (Path(output).read_bytes(), sorted(Path().iterdir())) == (content, entries)
