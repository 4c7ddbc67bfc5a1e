import numpy as np
import pytest

from engine.core.errors import InputError
from engine.io.md import featurization
from engine.io.md.reader import MdOptions, read_md_trajectories
from engine.molecules.topology import load_topology
from engine.molecules.unit_cell import CellValidator
from tests.support import molecular_systems as systems
from tests.support.driver import run_json
from tests.support.molecular_systems import build_cells, build_strand, build_topology, get_columns, read_system

HEXAPEPTIDE = build_topology(["ALA"] * 6)


def get_cell_notes(dataset):
    return [note for note in dataset.notes if note.code == "invalid_unit_cell"]


def test_placeholder_cell_does_not_shorten_the_timescale():
    states = np.cumsum(np.random.default_rng(0).random(2000) < 0.02) % 2
    phi, psi = systems.sample_strand_angles(2000, 6)
    psi[:, 2] -= 180 * states
    systems.write_topology("top.pdb", HEXAPEPTIDE)
    systems.write_trajectory("run.xtc", systems.build_backbone(phi, psi), HEXAPEPTIDE, build_cells(2000, 0.1))
    counts = np.histogram2d(states[:-1], states[1:], 2)[0]
    expected = -10 / np.log((counts.diagonal() / counts.sum(axis=1)).sum() - 1)
    result = run_json("spectrum", "run.xtc", "--top", "top.pdb", "--lag", 1, "--clusters", 2, "--samples", 0)
    assert -10 / np.log(result["eigenvalues"][1]) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("kind", ["dihedrals", "contacts", "positions"])
@pytest.mark.parametrize(
    ("length", "cause"),
    [
        (0.1, "0.1 × 0.1 × 0.1 nm is a placeholder"),
        (0.7, "too small to hold 192 atoms"),
        (2.0, "too small to hold the protein"),
    ],
)
def test_invalid_cell_gives_the_features_of_no_cell(kind, length, cause):
    xyz = np.concatenate([build_strand(5, 12, seed) + np.array([0, 0.5 * seed, 0]) for seed in range(4)], axis=1)
    xyz, topology = systems.rotate_frames(xyz), build_topology(*[["ALA"] * 12] * 4)
    expected = read_system(xyz, topology, features=kind)
    computed = read_system(xyz, topology, build_cells(5, length), features=kind)
    for actual in (computed, read_md_trajectories(["run.trr"], MdOptions(features=kind))):  # the second is cached
        np.testing.assert_array_equal(actual.features.arrays[0], expected.features.arrays[0])
        [note] = get_cell_notes(actual)
        assert note.startswith("The unit cell of run.trr is ignored") and cause in note
    assert not get_cell_notes(expected)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_cell_of_a_solvated_system_is_ignored_once_the_frames_are_rotated(is_fitted):
    grid = np.stack(np.meshgrid(*[0.3 * np.arange(10) - 1.35] * 3), axis=-1).reshape(1, -1, 3)
    grid += np.random.default_rng(0).uniform(-0.09, 0.09, grid.shape)
    xyz = np.tile(np.concatenate([build_strand(1, 6), systems.build_waters(grid)], axis=1), (2, 1, 1))
    topology = build_topology(["ALA"] * 6, [systems.WATER] * 1000)
    dataset = read_system(systems.rotate_frames(xyz) if is_fitted else xyz, topology, build_cells(2, 3))
    assert ["overlap their periodic images" in note for note in get_cell_notes(dataset)] == [True] * is_fitted


@pytest.mark.parametrize(
    ("lengths", "angles", "expected_lengths", "problem"),
    [
        ((5, 5, 5), (60, 60, 90), (5, 5, 5), None),
        ((0, 0, 0), (0, 0, 0), (0, 0, 0), None),
        ((5, 5, 0), (0, 0, 120), (5, 5, 0), "not periodic along c (0 nm)"),
        ((0.1, 5, np.nan), (np.nan, np.nan, np.nan), (0, 5, 0), "not periodic along a (0.1 nm) and c"),
        ((-1, np.inf, 0), (90, 90, 90), (0, 0, 0), "placeholder"),
        ((5, 5, 5), (0, 0, 0), (0, 0, 0), "enclose no volume"),
        ((5, 5, 5), (60, 60, 120), (0, 0, 0), "enclose no volume"),
        ((5, 5, 5), (30, 30, 150), (0, 0, 0), "enclose no volume"),
        ((5, 5, 5), (90, np.nan, 90), (0, 0, 0), "enclose no volume"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_each_axis_and_the_angles_are_validated(lengths, angles, expected_lengths, problem):
    arguments = build_strand(1, 6).astype(np.float32), np.float32([lengths]), np.float32([angles])
    validator = CellValidator(load_topology(systems.write_topology("top.gro", HEXAPEPTIDE)), *arguments)
    frames = validator.validate_frames(*arguments)
    np.testing.assert_allclose(np.linalg.norm(frames.cell_vectors[0], axis=1), expected_lengths, rtol=1e-6)
    assert [problem in text for text in validator.problems] == ([True] if problem else [])


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Certain frames have invalid")
def test_slab_is_periodic_along_two_axes_only():
    xyz = np.concatenate([build_strand(4, 6), systems.build_ligand([[2.5, 0, 9]] * 4)], axis=1)
    wrapped, cells = xyz.copy(), np.tile(np.diag([3.0, 3, 0]), (4, 1, 1))
    wrapped[..., :2] %= 3
    topology = build_topology(["ALA"] * 6, [systems.LIGAND])
    systems.write_topology("top.gro", topology)
    with systems.mdtraj.formats.XTCTrajectoryFile("run.xtc", "w") as file:
        file.write(wrapped.astype(np.float32), box=cells.astype(np.float32))
    columns = get_columns(read_md_trajectories(["run.xtc"], MdOptions("top.gro", "all", "contacts")))
    np.testing.assert_allclose(columns["Ala1-Ala6"], systems.measure_distances(xyz, 1, 21), atol=2e-3)
    expected = systems.search_minimum_distances(xyz[:, 26] - xyz[:, 1], np.diag([3.0, 3, 1000]))
    np.testing.assert_allclose(columns["Ala1-Lig7.C3"], expected, atol=2e-3)


@pytest.mark.parametrize(("skip", "stride", "chunk_values"), [(0, 1, 500_000), (0, 1, 24), (3, 2, 100), (7, 5, 48)])
def test_cell_validation_does_not_depend_on_the_frames_that_are_read(monkeypatch, skip, stride, chunk_values):
    monkeypatch.setattr(featurization, "CHUNK_VALUES", chunk_values)
    xyz, cells = systems.rotate_frames(build_strand(20, 6)), build_cells(20, 3.0)
    stored = systems.wrap_atoms(xyz, cells)
    stored[:5], cells[:5], stored[15:], cells[15:] = xyz[:5], 0.1 * np.eye(3), xyz[15:], 0.1 * np.eye(3)
    systems.write_topology("top.gro", HEXAPEPTIDE)
    paths = [systems.write_trajectory(name, stored, HEXAPEPTIDE, cells) for name in ("a.trr", "b.trr")]
    dataset = read_md_trajectories(paths, MdOptions("top.gro", features="contacts"), skip, stride)
    expected = systems.measure_distances(xyz, 1, 21)[skip::stride]
    np.testing.assert_allclose(get_columns(dataset)["Ala1-Ala6"], expected, atol=1e-5)
    [note] = get_cell_notes(dataset)
    assert note.startswith("The unit cell of a.trr and 1 more is ignored")


@pytest.mark.parametrize("kind", ["dihedrals", "contacts", "positions"])
@pytest.mark.parametrize(("length", "cause"), [(None, "no valid unit cell"), (6, "cell does not join them")])
def test_split_molecule_that_the_cell_cannot_join_is_rejected(kind, length, cause):
    xyz = build_strand(8, 6)
    xyz[6] %= 4
    with pytest.raises(InputError, match=rf"In frame 6 of .*run\.trr, the bonded atoms .*{cause}"):
        read_system(xyz, HEXAPEPTIDE, length and build_cells(8, length), features=kind)
