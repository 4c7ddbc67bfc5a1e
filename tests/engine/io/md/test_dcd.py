import numpy as np
import pytest
from scipy.linalg import sqrtm

from engine.core.errors import InputError
from tests.support.md_writers import (
    AKMA_TIME_PS,
    generate_coordinates,
    mdtraj,
    open_trajectory,
    read_times,
    read_trajectory,
    write_dcd,
)

COORDINATES = generate_coordinates()
CHARMM_TITLE = "* DATE: 1/1/26 CREATED BY USER: md"
COSINE_RECORD = [60, np.cos(np.radians(75)), 70, np.cos(np.radians(100)), np.cos(np.radians(85)), 80]


def compute_shape_matrix(lengths, angles):
    vectors = np.array(mdtraj.utils.lengths_and_angles_to_box_vectors(*lengths, *angles))
    return sqrtm(vectors @ vectors.T).real


@pytest.mark.parametrize(
    ("record", "version", "title"),
    [
        (COSINE_RECORD, 24, "Created by OpenMM"),
        (COSINE_RECORD, 35, "Cpptraj Generated dcd file."),
        (COSINE_RECORD, 21, "Cpptraj Generated dcd file."),
        ([60, 75, 70, 100, 85, 80], 24, ""),
        ([60, 70, 80, 85, 100, 75], 21, "Cpptraj Generated dcd file."),
    ],
)
def test_lengths_and_angles_are_decoded_without_rotation(record, version, title):
    trajectory = read_trajectory(write_dcd("run.dcd", COORDINATES, record, version=version, title=title))
    np.testing.assert_allclose(trajectory.unitcell_lengths, [[6, 7, 8]] * 7, rtol=1e-6)
    np.testing.assert_allclose(trajectory.unitcell_angles, [[85, 100, 75]] * 7, rtol=1e-6)
    np.testing.assert_allclose(trajectory.xyz, COORDINATES, atol=1e-6)


@pytest.mark.parametrize(
    ("lengths", "angles", "version"),
    [
        ([6, 6, 6], [109.4712] * 3, 36),
        ([6, 6, 6], [109.4712] * 3, 24),
        ([30, 30, 30], [60, 60, 60], 46),  # the off-diagonal elements are valid angles in degrees
        ([6, 7, 8], [90.5, 89.6, 90.3], 46),  # the off-diagonal elements are valid cosines
        ([6, 6, 9], [90, 90, 120], 46),
        ([6, 7, 8], [90, 90, 90], 46),
        *((rng.uniform(4, 9, 3), rng.uniform(70, 110, 3), 46) for rng in map(np.random.default_rng, range(5))),
    ],
)
def test_shape_matrix_preserves_fractional_coordinates(lengths, angles, version):
    matrix = compute_shape_matrix(lengths, angles)
    record = 10 * matrix[np.tril_indices(3)].round(12)
    trajectory = read_trajectory(write_dcd("run.dcd", COORDINATES @ matrix, record, version=version))
    np.testing.assert_allclose(trajectory.unitcell_lengths[0], lengths, rtol=1e-6)
    np.testing.assert_allclose(trajectory.unitcell_angles[0], angles, rtol=1e-6)
    np.testing.assert_allclose(trajectory.xyz @ np.linalg.inv(trajectory.unitcell_vectors), COORDINATES, atol=1e-5)


def test_old_cpptraj_shape_matrix_does_not_rotate_the_atoms():
    record = 10 * compute_shape_matrix([6] * 3, [109.4712] * 3)[np.tril_indices(3)]
    path = write_dcd("run.dcd", COORDINATES, record, version=35, title="Cpptraj Generated", time_step=0.001)
    with open_trajectory(path) as file:
        trajectory = file.read_frames(range(7))
        assert "Amber's orientation" in file.notes[0]
    np.testing.assert_allclose(trajectory.unitcell_angles, 109.4712, rtol=1e-6)
    np.testing.assert_allclose(trajectory.xyz, COORDINATES, atol=1e-6)


def test_empty_cell_record_gives_no_cell_and_an_invalid_one_is_rejected():
    assert read_trajectory(write_dcd("run.dcd", COORDINATES, [0] * 6)).unitcell_lengths is None
    with pytest.raises(InputError, match="neither lengths and angles nor a shape matrix"):
        read_trajectory(write_dcd("run.dcd", COORDINATES, [10, 500, 10, -300, 7, 10]))


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("marker_type", "iq")
@pytest.mark.parametrize("free_atoms", [None, [1, 4, 5, 11]])
@pytest.mark.parametrize(
    "options", [{"cell_record": COSINE_RECORD}, {"version": 0}, {"version": 46, "has_fourth_dimension": True}]
)
def test_every_layout_is_read(byte_order, marker_type, free_atoms, options):
    expected = COORDINATES.copy()
    if free_atoms:
        expected[1:, np.delete(range(12), free_atoms)] = np.delete(expected[0], free_atoms, axis=0)
    layout = {"byte_order": byte_order, "marker_type": marker_type, "free_atoms": free_atoms}
    path = write_dcd("run.dcd", expected, steps_per_frame=500, time_step=0.002 / AKMA_TIME_PS, **layout, **options)
    with open_trajectory(path) as file:
        assert (len(file), file.notes) == (7, ())
        np.testing.assert_array_equal(file.read_times(), range(7))
        for frames in (range(7), range(2, 7, 2), range(1), range(0, 7, 3)):
            trajectory = file.read_frames(frames)
            np.testing.assert_allclose(trajectory.xyz, expected[frames], atol=1e-6)
            if "cell_record" in options:
                np.testing.assert_allclose(trajectory.unitcell_lengths, [[6, 7, 8]] * len(frames), rtol=1e-6)


def test_title_longer_than_its_record_marker_is_read():
    path = write_dcd("run.dcd", COORDINATES)
    content, marker = path.read_bytes(), (164).to_bytes(4, "little")
    path.write_bytes(content[:92] + marker + (3).to_bytes(4, "little") + bytes(240) + marker + content[184:])
    np.testing.assert_allclose(read_trajectory(path).xyz, COORDINATES, atol=1e-6)


@pytest.mark.parametrize(
    ("title", "first_step", "steps_per_frame", "time_step", "start_ps", "interval_ps", "is_absolute"),
    [
        (CHARMM_TITLE, 50_000, 5000, 0.002 / AKMA_TIME_PS, 100, 10, True),
        ("Created by OpenMM", 5000, 5000, 0.004 / AKMA_TIME_PS, 20, 20, False),
        ("Created by OpenMM", 1000, 1000, 0.02 / AKMA_TIME_PS, 20, 20, False),  # coarse-grained
        ("Created by OpenMM", 20_000, 1, 250 / AKMA_TIME_PS, 5e6, 250, False),  # after a step counter overflow
        ("Written by LAMMPS", 1000, 250, 2.0, 2, 0.5, True),
    ],
)
def test_header_gives_times(title, first_step, steps_per_frame, time_step, start_ps, interval_ps, is_absolute):
    header = {"first_step": first_step, "steps_per_frame": steps_per_frame, "time_step": time_step}
    with open_trajectory(write_dcd("run.dcd", COORDINATES, title=title, **header)) as file:
        assert (file.read_times().dtype, file.has_absolute_times) == (np.float64, is_absolute)
        np.testing.assert_array_equal(file.read_times(), start_ps + interval_ps * np.arange(7))


@pytest.mark.parametrize(
    ("title", "steps_per_frame", "time_step"),
    [
        ("Created by DCD plugin", 1, 1.0),
        ("Created by DCD plugin", 10, 1.0),
        ("Created by DCDWriter", 1, 1 / AKMA_TIME_PS),
        ("Created by OpenMM", 1, 0.002 / AKMA_TIME_PS),
        ("Cpptraj Generated dcd file.", 1, 0.001 / AKMA_TIME_PS),
        ("Written by LAMMPS", 100, 0.01),  # ps or reduced units
        ("", 1000, 0.02),  # ps in the field for AKMA units
        ("", 0, 0.0),
        ("", 100, np.nan),
    ],
)
def test_placeholder_header_gives_no_times(title, steps_per_frame, time_step):
    path = write_dcd("run.dcd", COORDINATES, title=title, steps_per_frame=steps_per_frame, time_step=time_step)
    assert read_times(path) is None


def test_concatenated_files_are_rejected():
    path = write_dcd("run.dcd", COORDINATES)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match=r"run\.dcd: The file is corrupt at frame 7.*joined with cat"):
        read_trajectory(path)


def test_velocities_are_rejected():
    path = write_dcd("run.dcd", COORDINATES)
    path.write_bytes(path.read_bytes().replace(b"CORD", b"VELD"))
    with pytest.raises(InputError, match="DCD file of velocities"):
        read_trajectory(path)
