import numpy as np
import pytest

from engine.core.errors import InputError
from engine.data.recipes import FeatureRecipe, FileFingerprint
from engine.io.md import feature_cache
from engine.io.md.reader import MdOptions, read_md_trajectories
from tests.support import molecular_systems as systems
from tests.support.molecular_systems import (
    LIGAND,
    WATER,
    build_cells,
    build_strand,
    build_topology,
    get_columns,
    read_system,
)

TOPOLOGY_FILES = ["top.gro", "top.pdb", "top.prmtop", "top.psf"]


def build_two_strands(residue_count=6):
    return np.concatenate([build_strand(4, residue_count), build_strand(4, residue_count, 1) + np.array([0, 2, 0])], 1)


def list_dihedral_names(labels):
    """Return the names for one linear chain."""
    return [f"{angle}_{label}" for label in labels for angle in ("phi", "psi")][1:-1]


@pytest.mark.parametrize("top", TOPOLOGY_FILES)
def test_no_dihedral_spans_two_chains(top):
    angles = [systems.sample_strand_angles(4, 6, seed) for seed in (0, 1)]
    xyz = np.concatenate([systems.build_backbone(*angles[0]), systems.build_backbone(*angles[1]) + 2], axis=1)
    cells = build_cells(4, 5)
    dataset = read_system(systems.wrap_atoms(xyz, cells), build_topology(["ALA"] * 6, ["GLY"] * 6), cells, top)
    suffix = "/1" if top == "top.pdb" else ""
    labels = [f"Ala{number}" for number in range(1, 7)], [f"Gly{number}{suffix}" for number in range(7, 13)]
    assert list(dataset.features.names) == list_dihedral_names(labels[0]) + list_dihedral_names(labels[1])
    expected = np.hstack([np.stack(pair, axis=2).reshape(4, -1)[:, 1:-1] for pair in angles])
    np.testing.assert_allclose(np.degrees(dataset.features.arrays[0]), expected, atol=0.01)
    assert any("1 chain end or gap" in note and "after Ala6." in note for note in dataset.notes) == (not suffix)


def test_gap_in_a_pdb_chain_has_no_dihedral_but_has_a_contact():
    kept_atoms = np.r_[:12, 16:32]
    xyz, topology = build_strand(4, 8)[:, kept_atoms], build_topology(["ALA"] * 8).subset(kept_atoms)
    expected = list_dihedral_names(["Ala1", "Ala2", "Ala3"]) + list_dihedral_names(["Ala5", "Ala6", "Ala7", "Ala8"])
    assert list(read_system(xyz, topology, top="top.pdb").features.names) == expected
    assert "Ala2-Ala5" in read_system(xyz, topology, top="top.pdb", features="contacts").features.names


@pytest.mark.parametrize("top", TOPOLOGY_FILES)
def test_cyclic_peptide_has_every_dihedral_and_no_contact_across_its_closing_bond(top):
    angles = 2 * np.pi * np.arange(24) / 24
    ring = np.column_stack([0.5 * np.cos(angles), 0.5 * np.sin(angles), 0.05 * (np.arange(24) % 2)]).reshape(8, 3, 3)
    xyz = np.tile(np.concatenate([ring, 1.24 * ring[:, 2:]], axis=1).reshape(1, 32, 3), (3, 1, 1))
    topology = build_topology(["ALA"] * 8)
    bonds = [*systems.list_bonds(topology), (30, 0)]
    columns = get_columns(read_system(xyz, topology, top=top, bonds=bonds))
    assert len(columns) == 16
    np.testing.assert_allclose(columns["phi_Ala1"], columns["phi_Ala3"], atol=1e-4)
    assert len(read_system(xyz, topology, top=top, bonds=bonds, features="contacts").features.names) == 8 * 3 // 2


@pytest.mark.parametrize("top", TOPOLOGY_FILES)
def test_chains_joined_by_a_disulfide_are_one_molecule(top):
    """The linker keeps the alpha carbons beyond the contact distance, so only the bond can hold the chains together."""
    first, second = build_strand(4, 8), build_strand(4, 8, 1) + np.array([0, 2.2, 0])
    start, stop = first[:, -3:-2], second[:, 1:2]
    linker = start + np.linspace(0, 1, 22)[1:-1, None] * (stop - start)
    xyz = np.concatenate([first, linker[:, :10], linker[:, 10:], second], axis=1)
    side_chain = (*(f"C{index}" for index in range(9)), "SG")
    topology = build_topology(
        ["ALA"] * 7 + [("CYX", (*systems.BACKBONE, *side_chain))],
        [("CYX", (*side_chain[::-1], *systems.BACKBONE))] + ["ALA"] * 7,
    )
    bonds = [*systems.list_bonds(topology), (26, 28), (41, 42), (54, 56)]
    cells = build_cells(4, (7, 3.9, 5))
    dataset = read_system(systems.wrap_atoms(xyz, cells), topology, cells, top, bonds, features="contacts")
    name = next(name for name in dataset.features.names if name.startswith("Ala1-Ala16"))
    np.testing.assert_allclose(get_columns(dataset)[name], systems.measure_distances(xyz, 1, 81), atol=1e-5)


def test_clash_in_the_first_frame_is_not_a_bond():
    xyz = build_two_strands()
    xyz[0, 24:] += xyz[0, 22] + [0.13, 0, 0] - xyz[0, 24]
    assert len(read_system(xyz, build_topology(["ALA"] * 12)).features.names) == 20


@pytest.mark.parametrize(
    ("kind", "name"), [("dihedrals", "phi_Ala2/1"), ("contacts", "Ala6-Ala1/1"), ("positions", "x_Ala1/1")]
)
def test_identical_chains_in_a_gro_file_get_the_names_of_a_pdb_file(kind, name):
    topology = build_topology(["ALA"] * 6, ["ALA"] * 6, restart_numbering=True)
    gro, pdb = (read_system(build_two_strands(), topology, top=top, features=kind) for top in TOPOLOGY_FILES[:2])
    assert gro.features.names == pdb.features.names and name in get_columns(gro)


def test_insertion_codes_in_a_psf_file_keep_the_names_unique():
    topology = build_topology(["ALA"] * 4)
    for residue, number in zip(topology.residues, ["-1", "52", "52A", "53"], strict=True):
        residue.resSeq = number
    systems.write_topology("top.psf", topology, systems.list_bonds(topology))
    path = systems.write_trajectory("run.trr", build_strand(3, 4), build_topology(["ALA"] * 4))
    assert list(read_md_trajectories([path]).features.names) == list_dihedral_names(
        ["Ala-1", "Ala52", "Ala52@2", "Ala53"]
    )


@pytest.mark.parametrize("top", TOPOLOGY_FILES)
def test_residues_are_numbered_as_their_tools_show_them(top):
    topology = build_topology(["ALA"] * 6 + ["GLY", "SER", "ALA"])
    assert read_system(build_strand(3, 9), topology, top=top, select="resSeq 7").features.names == (
        "phi_Gly7",
        "psi_Gly7",
    )


@pytest.mark.parametrize("top", ["top.gro", "top.prmtop", "top.psf"])
def test_residues_are_recognized_by_their_backbone(top):
    names = ["NALA", "ASH", "ALA", "HISE", "XYZ", "CYS2", "ALA", "CALA"]
    xyz, topology = build_strand(3, 8), build_topology(names)
    contacts = read_system(xyz, topology, top=top, features="contacts")
    assert len(contacts.features.names) == 15 and "Ash2-Cys2_6" in contacts.features.names
    assert not any("leave out" in note for note in contacts.notes)
    assert len(read_system(xyz, topology, top=top, features="positions").features.names) == 3 * 32
    with pytest.raises(InputError, match="matches no atom"):
        read_system(xyz, topology, top=top, select="not protein or sidechain")


def test_caps_of_any_name_are_protein():
    kept_atoms = np.r_[2:13]
    topology = build_topology(["ACX", "ALA", "ALA", "NHE"]).subset(kept_atoms)
    xyz = build_strand(3, 4)[:, kept_atoms]
    assert read_system(xyz, topology).features.names == ("phi_Ala2", "psi_Ala2", "phi_Ala3", "psi_Ala3")
    assert len(read_system(xyz, topology, features="positions", select="protein").features.names) == 3 * 11


@pytest.mark.parametrize("ion_name", ["CA", "CAL"])
def test_calcium_is_no_alpha_carbon_and_omitted_solute_is_reported(ion_name):
    ions = np.tile([[0, 1, 0], [0, 1.38, 0], [0, -1, 0]], (3, 1, 1))
    waters = systems.build_waters(np.tile([[0, 0, -1.0]], (3, 1, 1)))
    xyz = np.concatenate([build_strand(3, 6), systems.build_ligand([[0, 0, 1]] * 3), ions, waters], axis=1)
    topology = build_topology(["ALA"] * 6 + [LIGAND, *[(ion_name, ("CA",))] * 2, ("CL", ("CL",)), WATER])
    for kind, feature_count in (("dihedrals", 10), ("contacts", 6), ("positions", 72)):
        dataset = read_system(xyz, topology, features=kind)
        assert len(dataset.features.names) == feature_count
        assert any(f"leave out 2 {ion_name}, 1 LIG (7 of 31 solute atoms)" in note for note in dataset.notes)
    dataset = read_system(xyz, topology, features="contacts", select="name CA and resSeq 2 to 8")
    assert f"Ala6-{ion_name.capitalize()}8.CA" in dataset.features.names
    assert any("leave out 1 of 6 protein residues, 1 " in note for note in dataset.notes)


@pytest.mark.parametrize("bead_name", ["CA", "BB"])
def test_coarse_grained_chain_is_made_whole(bead_name):
    xyz = systems.rotate_frames(build_strand(5, 14))[:, 1::4]
    topology, cells = build_topology([(name, (bead_name,)) for name in ["ALA", "HISE"] * 7]), build_cells(5, 5)
    columns = get_columns(read_system(systems.wrap_atoms(xyz, cells), topology, cells, features="contacts"))
    assert len(columns) == 11 * 12 // 2
    np.testing.assert_allclose(columns["Ala1-Hise14"], systems.measure_distances(xyz, 0, 13), atol=1e-5)
    assert len(read_system(xyz, topology, cells, features="positions").features.names) == 3 * 14
    with pytest.raises(InputError, match=r'gives no dihedrals.*`features="contacts"` or `features="positions"`'):
        read_system(xyz, topology, cells)


def test_cache_key_covers_the_bonds():
    """The two topologies give the same atom pairs, but only one makes the ligand part of the peptide."""
    xyz = np.concatenate([build_strand(4, 12), systems.build_ligand([[3.8, 0, 0]] * 4)], axis=1)
    topology, cells = build_topology(["ALA"] * 12, [LIGAND]), build_cells(4, 9)
    path = systems.write_trajectory("run.trr", xyz, topology, cells)
    direct = systems.measure_distances(xyz, 1, 50)
    for extra_bonds, expected in (([], 9 - direct), ([(47, 48)], direct)):
        systems.write_topology("top.psf", topology, systems.list_bonds(topology) + extra_bonds)
        dataset = read_md_trajectories([path], MdOptions("top.psf", "index 1 50", "contacts"))
        np.testing.assert_allclose(dataset.features.arrays[0][:, 0], expected, atol=0.05)


def test_cache_entry_of_an_earlier_format_is_not_reused(monkeypatch):
    path = systems.write_trajectory("run.trr", build_strand(3, 6), build_topology(["ALA"] * 6))
    systems.write_topology("top.gro", build_topology(["ALA"] * 6))
    store = feature_cache.store_entry
    with monkeypatch.context() as patch:
        patch.setattr(feature_cache, "_FORMAT_VERSION", 1)
        patch.setattr(feature_cache, "store_entry", lambda key, values, metadata: store(key, 0 * values, metadata))
        read_md_trajectories([path])
    np.testing.assert_allclose(np.degrees(get_columns(read_md_trajectories([path]))["psi_Ala1"]), 135, atol=10)


class TestUnversionedRecipes:
    def test_saved_reference_is_used(self):
        xyz, topology = build_strand(3, 6), build_topology(["ALA"] * 6)
        reference = (systems.rotate_frames(xyz)[0] + 7).astype(np.float32)
        recipe = FeatureRecipe("positions", "backbone", FileFingerprint("top.pdb", 0, ""), reference=reference)
        dataset = read_system(xyz, topology, build_cells(3, 6), features="positions", saved_recipe=recipe)
        np.testing.assert_allclose(dataset.features.arrays[0][0], reference.ravel(), atol=1e-3)
        assert any("built without making molecules whole" in note for note in dataset.notes)

    def test_prmtop_numbering_from_zero_is_rejected(self):
        """Otherwise the saved phi_Gly2, of the third residue, would silently match phi_Ala2."""
        recipe = FeatureRecipe("dihedrals", "resSeq 2", FileFingerprint("old.prmtop", 0, ""))
        xyz, topology = build_strand(3, 6), build_topology(["ALA"] * 6)
        with pytest.raises(InputError, match=r"numbers the residues of old\.prmtop from 0"):
            read_system(xyz, topology, saved_recipe=recipe)
        current_recipe = read_system(xyz, topology, top="top.prmtop").feature_recipe
        assert len(read_system(xyz, topology, saved_recipe=current_recipe).features.names) == 10
