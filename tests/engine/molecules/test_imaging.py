import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from engine.io.md.structure_files import StructureSource
from engine.molecules.features import superpose_positions
from engine.molecules.periodic import build_lattices, compute_distances, find_close_pairs
from tests.support import molecular_systems as systems
from tests.support.molecular_systems import (
    LIGAND,
    WATER,
    build_cells,
    build_strand,
    build_topology,
    get_columns,
    mdtraj,
    measure_distances,
    read_system,
    wrap_atoms,
)


def sample_cells(rng, frame_count, min_length):
    """Return changing triclinic cells with no lattice translation below `min_length`, often in an unreduced form."""
    cell = np.diag(rng.uniform(1.05, 1.5, 3) * min_length)
    cell += np.tril(rng.uniform(-1.2, 1.2, (3, 3)), -1) * cell.diagonal()
    return cell * rng.uniform(0.97, 1.03, (frame_count, 1, 1))


@pytest.mark.parametrize("seed", range(10))
def test_minimum_images_equal_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    cells = sample_cells(rng, 1, 2.0) * rng.uniform(0.5, 2, 3)
    xyz, pairs = rng.uniform(-9, 9, (1, 40, 3)).astype(np.float32), np.column_stack(np.triu_indices(40, 1))
    expected = systems.search_minimum_distances(xyz[0, pairs[:, 1]] - xyz[0, pairs[:, 0]], cells[0], 4)
    lattices = build_lattices(cells)
    np.testing.assert_allclose(compute_distances(xyz, lattices, pairs)[0], expected, atol=1e-5)
    np.testing.assert_array_equal(find_close_pairs(xyz[0], lattices[0], 0.5), pairs[expected < 0.5])


def test_distance_longer_than_half_the_cell_does_not_fold_back():
    xyz, cells = systems.rotate_frames(build_strand(30, 12)), build_cells(30, 4.5)
    dataset = read_system(wrap_atoms(xyz, cells), build_topology(["ALA"] * 12), cells, features="contacts")
    np.testing.assert_allclose(get_columns(dataset)["Ala1-Ala12"], measure_distances(xyz, 1, 45), atol=1e-5)


@pytest.mark.parametrize("offset", [(0, 0.5, 0), (4.4, 0, 0)], ids=["side by side", "end to end"])
def test_dimer_stays_together(offset):
    xyz = systems.rotate_frames(np.concatenate([build_strand(30, 12), build_strand(30, 12, 1) + offset], axis=1))
    topology, cells = build_topology(["ALA"] * 12, ["GLY"] * 12), build_cells(30, 7 + offset[0] / 2)
    wrapped = wrap_atoms(xyz, cells)
    positions = read_system(wrapped, topology, cells, features="positions").features.arrays[0].reshape(30, 2, -1, 3)
    separations = measure_distances(positions.mean(axis=2), 0, 1)
    np.testing.assert_allclose(separations, np.linalg.norm(offset), atol=1e-4)
    contacts = get_columns(read_system(wrapped, topology, cells, features="contacts"))
    np.testing.assert_allclose(contacts["Ala1-Gly24"], measure_distances(xyz, 1, 93), atol=1e-5)


def test_unselected_chain_bridges_two_selected_chains():
    xyz = np.concatenate([build_strand(10, 8, seed) + np.array([3.1 * seed, 0, 0]) for seed in range(3)], axis=1)
    xyz, cells = systems.rotate_frames(xyz), build_cells(10, 11)
    options = {"features": "contacts", "select": "resSeq 1 or resSeq 24"}
    dataset = read_system(wrap_atoms(xyz, cells), build_topology(*[["ALA"] * 8] * 3), cells, **options)
    np.testing.assert_allclose(get_columns(dataset)["Ala1-Ala24"], measure_distances(xyz, 1, 93), atol=1e-5)


@pytest.mark.parametrize("partner", ["ligand", "chain"])
def test_dissociated_molecule_is_measured_by_the_minimum_image(partner):
    centers = np.array([[1.7, 0.6, 0]] * 3 + [[1.7, 2.5, 0], [2, 9.5, 2.5], [-12, 3, -3]])
    if partner == "ligand":
        partner_xyz, residues, name, atom = systems.build_ligand(centers), [LIGAND], "Ala1-Lig13.C5", 52
    else:
        partner_xyz, residues, name, atom = build_strand(6, 3) + centers[:, None], ["GLY"] * 3, "Ala1-Gly15", 57
    xyz, cells = np.concatenate([build_strand(6, 12), partner_xyz], axis=1), build_cells(6, 6)
    topology = build_topology(["ALA"] * 12, residues)
    actual = get_columns(read_system(wrap_atoms(xyz, cells), topology, cells, features="contacts", select="all"))[name]
    assert (actual[:3] > 3.5).all()
    np.testing.assert_allclose(actual[:3], measure_distances(xyz, 1, atom)[:3], atol=1e-5)
    expected = systems.search_minimum_distances(xyz[3:, atom] - xyz[3:, 1], cells[0])
    np.testing.assert_allclose(actual[3:], expected, atol=1e-5)


def test_chains_of_an_infinite_fibril_are_measured_by_the_minimum_image():
    xyz = np.concatenate([build_strand(20, 4, seed) + np.array([0, 0.5 * seed, 0]) for seed in range(6)], axis=1)
    cells = build_cells(20, (5, 3, 5))
    columns = get_columns(read_system(xyz, build_topology(*[["ALA"] * 4] * 6), cells, features="contacts"))
    for chain in range(1, 6):
        expected = systems.search_minimum_distances(xyz[:, 16 * chain + 1] - xyz[:, 1], cells[0])
        np.testing.assert_allclose(columns[f"Ala1-Ala{4 * chain + 1}"], expected, atol=1e-5)


@pytest.fixture(params=range(8))
def wrapped_system(request):
    """A dimer with a ligand and solvent: its topology, topology file, cells, and whole and wrapped coordinates."""
    rng, frame_count = np.random.default_rng(request.param), 6
    cells = sample_cells(rng, frame_count, 5.5)
    ligand_centers = np.where(np.arange(frame_count)[:, None] < 4, [1.5, -0.6, 0], rng.uniform(2, 3, (frame_count, 3)))
    molecules = [
        build_strand(frame_count, 12, rng),
        build_strand(frame_count, 8, rng) + np.array([0.8, 0.55, 0]),
        systems.build_ligand(ligand_centers),
        systems.build_waters(rng.uniform(-6, 6, (frame_count, 30, 3))),
    ]
    xyz = systems.rotate_frames(np.concatenate(molecules, axis=1), rng) + cells.sum(axis=1, keepdims=True) * rng.random(
        3
    )
    topology = build_topology(["ALA"] * 12, ["GLY"] * 8, [LIGAND] + [WATER] * 30)
    top = ["top.gro", "top.pdb", "top.prmtop", "top.psf"][request.param % 4]
    wrapped = wrap_atoms(xyz, cells) if request.param < 4 else xyz + rng.integers(-2, 3, xyz.shape) @ cells
    return topology, top, cells, xyz, wrapped


@pytest.mark.parametrize("kind", ["dihedrals", "contacts", "positions"])
def test_features_do_not_change_when_the_system_is_wrapped(wrapped_system, kind):
    topology, top, cells, xyz, wrapped = wrapped_system
    for selection, reference_cells in (("protein", None), ("not water", cells)):
        expected = read_system(xyz, topology, reference_cells, top, features=kind, select=selection)
        actual = read_system(wrapped, topology, cells, top, features=kind, select=selection)
        assert (actual.features.names, actual.notes) == (expected.features.names, expected.notes)
        np.testing.assert_allclose(actual.features.arrays[0], expected.features.arrays[0], atol=2e-3)


@pytest.mark.parametrize("suffix", [".xtc", ".pdb"])
def test_structures_do_not_change_when_the_system_is_wrapped(wrapped_system, tmp_path, suffix):
    topology, top, cells, xyz, wrapped = wrapped_system
    bonds = np.array(systems.list_bonds(topology))
    topology_path, exports = systems.write_topology(top, topology, bonds), []
    for name, coordinates in (("whole", xyz), ("wrapped", wrapped)):
        path = systems.write_trajectory(f"{name}.trr", coordinates, topology, cells)
        StructureSource(topology_path, [path] * 6, np.arange(6), 1).write_file(tmp_path / f"{name}{suffix}")
        exports.append(mdtraj.load(f"{name}{suffix}", top=topology).xyz)
    whole, rewrapped = exports
    np.testing.assert_allclose(whole[:, :80], xyz[:, :80], atol=1e-3)
    np.testing.assert_allclose(whole[:4, 80:85], xyz[:4, 80:85], atol=1e-3)
    np.testing.assert_allclose(rewrapped - rewrapped[:, :1], whole - whole[:, :1], atol=3e-3)
    cell_offsets = (rewrapped - xyz) @ np.linalg.inv(cells)
    np.testing.assert_allclose(cell_offsets, np.rint(cell_offsets), atol=1e-3)
    assert measure_distances(rewrapped, *bonds.T).max() < 0.16
    assert measure_distances(rewrapped, np.s_[85::4], np.s_[88::4]).max() < 0.02
    water_vectors = whole[0, 85::4] - whole[0, 1:80:4].mean(axis=0)
    expected = systems.search_minimum_distances(water_vectors, cells[0])
    np.testing.assert_allclose(np.linalg.norm(water_vectors, axis=1), expected, atol=3e-3)


@pytest.mark.parametrize("atom_count", [3, 5, 40])
def test_superposition_matches_scipy_for_small_molecules_and_half_turns(atom_count):
    rng = np.random.default_rng(atom_count)
    reference = rng.normal(0, 0.1, (atom_count, 3))
    reference -= reference.mean(axis=0)
    axes = rng.normal(size=(50, 3))
    rotations = Rotation.from_rotvec(axes / np.linalg.norm(axes, axis=1)[:, None] * np.linspace(0, np.pi, 50)[:, None])
    positions = np.array([rotation.apply(reference + rng.normal(0, 0.02, reference.shape)) for rotation in rotations])
    centered = positions - positions.mean(axis=1, keepdims=True)
    expected = [Rotation.align_vectors(reference, frame)[0].apply(frame) for frame in centered]
    actual = superpose_positions((positions + 3).astype(np.float32), reference.astype(np.float32))
    np.testing.assert_allclose(actual, expected, atol=1e-5)
