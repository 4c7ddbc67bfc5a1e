"""Limits files."""

import pytest

from engine import InputError, load
from tests.support.sample_inputs import list_runs


@pytest.mark.parametrize("name", ["traj.limits", "traj_limits.dat", "limits.dat"])
def test_adjacent_limits_file_splits_a_trajectory(write, tmp_path, name):
    path = write("1\n1\n1\n2\n2\n", "traj")
    write("# lengths\n3\n2\n", name)
    for source in (path, tmp_path):
        dataset = load(source, skip=1)
        assert list_runs(dataset) == [[1, 1], [2]]
        assert [origin.first for origin in dataset.origins] == [1, 4]


def test_explicit_limits_must_sum_to_the_frame_count(write):
    path = write("1\n1\n1\n2\n2\n", "traj")
    assert list_runs(load(path, limits=write("1\n4\n", "lengths"))) == [[1], [1, 1, 2, 2]]
    with pytest.raises(InputError, match=r"lengths.*5 frames, but they sum to 4"):
        load(path, limits=write("2\n2\n", "lengths"))
