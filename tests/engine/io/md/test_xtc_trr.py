import os

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from engine.core.errors import InputError
from engine.io.md.decoders.timestamps import resolve_step_times
from tests.support.md_writers import (
    AKMA_TIME_PS,
    generate_coordinates,
    open_trajectory,
    read_times,
    read_trajectory,
    write_trr,
    write_xtc,
)

COORDINATES = generate_coordinates()
VELOCITIES = np.ones((12, 3))
INDICES = np.arange(7)


@pytest.mark.parametrize("real_type", "fd")
@pytest.mark.parametrize("cell_vectors", [None, np.diag([6.0, 7, 8])])
def test_trr_frames_without_coordinates_are_skipped(real_type, cell_vectors):
    frames = []
    for index, coordinates in enumerate(COORDINATES):
        frames.append((5000 * index, 10 * index, None, VELOCITIES, None))
        frames.append((5000 * index + 1000, 10 * index + 2, coordinates, VELOCITIES if index % 2 else None, None))
        frames.append((5000 * index + 2000, 10 * index + 4, None, None, VELOCITIES))
    with open_trajectory(write_trr("run.trr", frames, real_type, cell_vectors)) as file:
        assert len(file) == 7
        assert file.notes == ("run.trr: Skipped 14 of 21 frames for holding only velocities or forces.",)
        assert (file.read_times().dtype, file.has_absolute_times) == (np.dtype(real_type), True)
        np.testing.assert_array_equal(file.read_times(), 10 * INDICES + 2)
        trajectory = file.read_frames(range(1, 7, 2))
    np.testing.assert_allclose(trajectory.xyz, COORDINATES[1::2], atol=1e-6)
    np.testing.assert_array_equal(trajectory.time, [12, 32, 52])
    np.testing.assert_array_equal(trajectory.unitcell_lengths, None if cell_vectors is None else [[6, 7, 8]] * 3)


def test_trr_without_coordinates_is_rejected():
    with pytest.raises(InputError, match="only velocities or forces"):
        read_trajectory(write_trr("run.trr", [(0, 0, None, VELOCITIES, None)]))


@pytest.mark.parametrize("handedness", [1, -1])
def test_rotated_cell_vectors_rotate_the_atoms_without_reflection(handedness):
    vectors = np.array([[6, 0, 0], [2, 7, 0], [-1, 2, 8.0]])
    rotation = Rotation.random(rng=0).as_matrix()
    path = write_trr("run.trr", [(0, 0, COORDINATES[0] @ rotation, None, None)], "d", handedness * vectors @ rotation)
    trajectory = read_trajectory(path)
    np.testing.assert_allclose(trajectory.unitcell_vectors[0], vectors, atol=1e-5)
    np.testing.assert_allclose(trajectory.xyz[0], COORDINATES[0], atol=1e-5)


def test_axis_of_length_zero_has_right_angles():
    trajectory = read_trajectory(write_xtc("run.xtc", COORDINATES, cell_vectors=np.diag([6.0, 7, 0])))
    np.testing.assert_array_equal(
        np.r_[trajectory.unitcell_lengths[0], trajectory.unitcell_angles[0]], [6, 7, 0, 90, 90, 90]
    )


def test_truncated_uncompressed_xtc_is_read():
    path = write_xtc("run.xtc", COORDINATES[:, :5])
    os.truncate(path, path.stat().st_size - 10)
    np.testing.assert_allclose(read_trajectory(path, atom_count=5).xyz, COORDINATES[:6, :5], atol=1e-6)


def test_corruption_is_reported_with_the_size_of_the_intact_part():
    path = write_xtc("run.xtc", COORDINATES)
    content = path.read_bytes()
    path.write_bytes(content[:-30] + content)
    with pytest.raises(InputError, match="corrupt at frame 7") as error:
        read_trajectory(path)
    os.truncate(path, int(str(error.value).split("head -c ")[1]))
    np.testing.assert_allclose(read_trajectory(path).xyz, COORDINATES[:6], atol=1e-6)


def test_concatenated_runs_with_different_atom_counts_are_rejected():
    path = write_xtc("run.xtc", COORDINATES)
    path.write_bytes(path.read_bytes() + write_xtc("other.xtc", COORDINATES[:, :11]).read_bytes())
    with pytest.raises(InputError, match="does not start a frame of this system"):
        read_trajectory(path)


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (INDICES, INDICES),
        (INDICES + 100, INDICES),
        (INDICES, 0 * INDICES),
        (INDICES % 4, INDICES % 4),
        (10 * INDICES, 10 * INDICES + 1),
        (0 * INDICES, 500 * INDICES),
        (0.1 * INDICES, INDICES),
        (AKMA_TIME_PS * 5 * INDICES, 5 * INDICES),
        (np.r_[INDICES[:6], np.nan], 500 * INDICES),
    ],
)
def test_placeholder_stamps_give_no_times(times, steps):
    with open_trajectory(write_xtc("run.xtc", COORDINATES, times, steps)) as file:
        assert (file.read_times(), file.has_absolute_times) == (None, False)
        np.testing.assert_array_equal(file.read_frames(range(2, 7, 2)).time, [2, 4, 6])


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (INDICES, 500 * INDICES),
        (0.1 * INDICES, 50 * INDICES),
        (10 * INDICES, INDICES),
        (10 * (INDICES % 4), 5000 * (INDICES % 4)),
        ([30], [15_000]),
    ],
)
def test_simulation_stamps_are_returned_as_stored(times, steps):
    actual = read_times(write_xtc("run.xtc", COORDINATES[: len(times)], times, steps))
    np.testing.assert_array_equal(actual, np.float32(times), strict=True)


@pytest.mark.parametrize("seed", range(30))
def test_step_numbers_give_exact_times_late_in_a_run(seed):
    rng = np.random.default_rng(seed)
    time_step, offset = rng.choice([0.002, 0.0025, 0.004, 0.02]), rng.choice([0, 0, 5000])
    first_step = rng.choice([2**31 - 20_000, 2**32 - 20_000, int(rng.integers(10**9, 10**10))]) // 100 * 100
    frame_indices = np.r_[:900, 850:1500, 1503:2000]  # a restart overlap and a gap
    steps = first_step + 100 * frame_indices
    expected = offset + time_step * steps
    actual = resolve_step_times(expected.astype(np.float32), steps.astype(np.int32))
    assert actual.dtype == np.float64
    np.testing.assert_allclose(actual, expected, rtol=1e-14)


def test_short_file_with_duplicate_stamps_gets_exact_times():
    steps = 5 * 10**9 + 250 * INDICES
    np.testing.assert_allclose(
        read_times(write_xtc("run.xtc", COORDINATES, 0.002 * steps, steps)), 0.002 * steps, rtol=1e-14
    )


def test_stamps_that_contradict_the_steps_are_kept():
    steps = 100 * np.arange(1000, dtype=np.int32)
    times = np.float32(2e6 + 0.002 * steps + 50 * (steps > 60_000))
    np.testing.assert_array_equal(resolve_step_times(times, steps), times, strict=True)
