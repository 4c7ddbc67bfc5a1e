from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import netcdf_file

from engine.core.errors import InputError
from engine.io.md.detection import is_md_trajectory
from tests.support.md_writers import (
    build_amber_variables,
    build_topology,
    generate_coordinates,
    mdtraj,
    open_trajectory,
    read_times,
    read_trajectory,
    write_hdf5,
    write_mdcrd,
    write_netcdf,
)

COORDINATES = generate_coordinates()
TIMES = 5 + 10 * np.arange(7)
CELL = [6, 7, 8, 85, 100, 75]
CUBIC_CELL_LINE = "  60.000  60.000  60.000"


def get_cell(trajectory):
    return np.c_[trajectory.unitcell_lengths, trajectory.unitcell_angles][-1]


def format_prmtop(beta):
    return f"%FLAG BOX_DIMENSIONS\n%FORMAT(5E16.8)\n{beta:16.8E}{60:16.8E}{60:16.8E}{60:16.8E}\n"


@pytest.mark.parametrize("version", [1, 2, 5, "NetCDF-4"])
def test_every_netcdf_version_is_read(version):
    variables = build_amber_variables(COORDINATES, TIMES, CELL) | {"velocities": (np.ones((7, 12, 3), "f4"), {})}
    if version == "NetCDF-4":
        path = write_hdf5("run.nc", variables, Conventions="AMBER")
    else:
        path = write_netcdf("run.nc", variables, version)
    with open_trajectory(path) as file:
        assert (len(file), file.notes, file.has_absolute_times) == (7, (), True)
        np.testing.assert_array_equal(file.read_times(), np.float32(TIMES), strict=True)
        trajectory = file.read_frames(range(1, 7, 2))
    np.testing.assert_allclose(trajectory.xyz, COORDINATES[1::2], atol=1e-6)
    np.testing.assert_allclose(get_cell(trajectory), CELL, rtol=1e-6)


def test_netcdf_file_without_a_record_dimension_is_read():
    with netcdf_file("run.nc", "w") as file:
        for name, length in zip(("frame", "atom", "spatial"), COORDINATES.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("coordinates", "d", ("frame", "atom", "spatial"))[:] = 10 * COORDINATES
    trajectory = read_trajectory("run.nc")
    np.testing.assert_allclose(trajectory.xyz, COORDINATES, atol=1e-6)
    assert (trajectory.unitcell_lengths, read_times("run.nc")) == (None, None)


def test_units_and_scale_factors_are_applied():
    variables = {
        "time": (500.0 * np.arange(7), {"units": "femtosecond", "scale_factor": 2.0}),
        "coordinates": (np.float32(20 * COORDINATES), {"units": "Angstrom", "scale_factor": 0.5}),
    }
    trajectory = read_trajectory(write_netcdf("run.nc", variables, program="LAMMPS"))
    np.testing.assert_allclose(trajectory.xyz, COORDINATES, atol=1e-6)
    np.testing.assert_allclose(read_times("run.nc"), range(7))
    variables["coordinates"][1]["units"] = "lj"
    with pytest.raises(InputError, match="'coordinates' has units 'lj'"):
        read_trajectory(write_netcdf("run.nc", variables))


@pytest.mark.parametrize(
    ("program", "times", "is_valid"),
    [
        ("pmemd", range(1, 8), True),
        ("cpptraj", range(41, 48), True),
        ("cpptraj", range(7), False),
        ("MDTraj", range(100, 107), False),
        ("sander", [0] * 7, False),
        ("cpptraj", [9.96921e36] * 7, False),
    ],
)
def test_netcdf_placeholder_stamps_give_no_times(program, times, is_valid):
    path = write_netcdf("run.nc", build_amber_variables(COORDINATES, times), program=program)
    np.testing.assert_array_equal(read_times(path), times if is_valid else None)


def test_netcdf_files_that_are_not_trajectories_are_reported():
    with pytest.raises(InputError, match="no variable 'coordinates'"):
        read_trajectory(write_netcdf("mdvel.nc", {"velocities": (np.float32(COORDINATES), {})}))
    with pytest.raises(InputError, match="Amber restart format"):
        read_trajectory(write_netcdf("run.nc", build_amber_variables(COORDINATES), Conventions="AMBERRESTART"))


def test_mdtraj_hdf5_is_read_and_told_apart_from_feature_files():
    variables = {"coordinates": (COORDINATES, {"units": "nanometers"}), "time": (TIMES, {"units": "picoseconds"})}
    trajectory = read_trajectory(write_hdf5("run.h5", variables, conventions="Pande"))
    np.testing.assert_allclose(trajectory.xyz, COORDINATES, atol=1e-6)
    np.testing.assert_array_equal(trajectory.time, TIMES)
    assert is_md_trajectory(Path("run.h5"))
    assert not is_md_trajectory(write_hdf5("features.h5", variables))


@pytest.mark.parametrize("atom_count", [10, 11, 12])  # the last line of a frame has 10, 3 and 6 fields
@pytest.mark.parametrize("cell_line", [None, "  60.000  70.000  80.000  85.000 100.000  75.000"])
@pytest.mark.parametrize(
    "options", [{}, {"newline": "\r\n"}, {"frame_header": "REMD         1        1      500  300.00"}]
)
def test_every_mdcrd_layout_is_read(atom_count, cell_line, options):
    expected = COORDINATES[:, :atom_count] - 15  # adjacent fields have no space between them
    with open_trajectory(write_mdcrd("run.mdcrd", expected, cell_line, **options), atom_count) as file:
        assert (len(file), file.notes, file.read_times()) == (7, (), None)
        trajectory = file.read_frames(range(1, 7, 2))
    np.testing.assert_allclose(trajectory.xyz, expected[1::2], atol=1e-5)
    if cell_line:
        np.testing.assert_allclose(get_cell(trajectory), CELL, rtol=1e-6)
    else:
        assert trajectory.unitcell_lengths is None


@pytest.mark.parametrize(
    ("topology_text", "angles"),
    [
        (format_prmtop(109.471219), [109.4712] * 3),
        (format_prmtop(90), [90] * 3),
        ("CRYST1   60.000   60.000   60.000  60.00  60.00  90.00 P 1\n", [60, 60, 90]),
    ],
)
def test_mdcrd_cell_angles_come_from_the_topology(topology_text, angles):
    Path("topology").write_text(topology_text)
    trajectory = read_trajectory(write_mdcrd("run.mdcrd", COORDINATES, CUBIC_CELL_LINE), topology_path="topology")
    np.testing.assert_allclose(get_cell(trajectory), [6, 6, 6, *angles], rtol=1e-6)


@pytest.mark.parametrize(
    "topology_text", ["", format_prmtop(97), "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00"]
)
def test_ambiguous_mdcrd_cell_is_rejected(topology_text):
    Path("top.pdb").write_text(topology_text)
    with pytest.raises(InputError, match=r"The unit cell has no angles.*`topology`"):
        read_trajectory(write_mdcrd("run.mdcrd", COORDINATES, CUBIC_CELL_LINE))


def test_mdcrd_from_mdtraj_with_unequal_lengths_is_rectangular():
    mdtraj.Trajectory(COORDINATES, build_topology(12), None, [[6, 7, 18]] * 7, [[90] * 3] * 7).save("run.mdcrd")
    Path("top.pdb").touch()
    with open_trajectory("run.mdcrd") as file:
        np.testing.assert_allclose(get_cell(file.read_frames(range(7))), [6, 7, 18, 90, 90, 90], rtol=1e-6)
        assert "read as rectangular" in file.notes[0]


@pytest.mark.parametrize("atom_count", [9, 10, 11, 13, 24])
def test_mdcrd_with_another_atom_count_is_rejected(atom_count):
    with pytest.raises(InputError, match=f"does not have the {atom_count} atoms of the topology"):
        read_trajectory(write_mdcrd("run.mdcrd", COORDINATES), atom_count)


def test_overflowed_mdcrd_field_is_rejected():
    path = write_mdcrd("run.mdcrd", COORDINATES)
    path.write_text(path.read_text()[:-9] + "********\n")
    with pytest.raises(InputError, match="Frame 6 has asterisks"):
        read_trajectory(path)


def test_hdf5_coordinates_that_are_stored_in_another_file_are_rejected():
    COORDINATES.astype("<f4").tofile("other.bin")
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("coordinates", COORDINATES.shape, "<f4", external="other.bin")
    with pytest.raises(InputError, match="coordinates is stored in other files"):
        read_trajectory(Path("run.h5"))
