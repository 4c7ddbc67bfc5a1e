"""Selections of frames keep the origin of every frame."""

from dataclasses import replace

import numpy as np
import pytest

from engine import Dataset, InputError, MissingDataError, count_transitions, estimate
from engine.core.units import Duration
from engine.data.frame_selection import (
    find_frame_ranges,
    select_frames,
    subsample_dataset,
    with_frame_time,
    without_files,
)
from engine.data.origins import Origin
from tests.support.feature_series import build_state_dataset

# Each label encodes its source: 100 times the file's number, plus the frame's index in that file.
DATASET = Dataset(
    "runs",
    trajectories=(np.arange(10), 100 + np.arange(20)),
    origins=(Origin("0", start_ps=50.0), Origin("1")),
    dt=Duration(2, "ps"),
)


@pytest.mark.parametrize("frames", [[2, 3, 4], [0, 2, 4, 5, 6, 9], [7, 9, 10, 13, 16, 17, 29]])
@pytest.mark.parametrize(("skip", "stride"), [(0, 1), (1, 2)])
def test_selected_and_subsampled_frames_are_located_in_their_files(frames, skip, stride):
    selected = select_frames(DATASET, [find_frame_ranges(np.array(frames), [0, 10, 30])])
    dataset = subsample_dataset(selected, skip, stride)
    expected = np.concatenate(DATASET.trajectories)[frames][skip::stride].tolist()
    locations = map(dataset.origins[0].locate_frame, range(len(expected)))
    assert dataset.trajectories[0].tolist() == [100 * int(file) + index for file, index in locations] == expected
    assert dataset.origins[0].start_ps == 50 + 2 * (frames[0] + skip)


def test_frame_time_that_contradicts_the_time_stamps_discards_them():
    consistent, contradictory = (with_frame_time(DATASET, dt) for dt in (Duration(0.002, "ns"), Duration(5, "ps")))
    assert (consistent.origins, consistent.notes, str(consistent.dt)) == (DATASET.origins, (), "0.002ns")
    assert contradictory.origins[0].start_ps is None
    assert [note.code for note in contradictory.notes] == ["frame_time_overridden"]


def test_excluding_a_file_drops_the_estimates_that_depend_on_it():
    dataset = build_state_dataset([0, 1, 0], [1, 1, 0, 1])
    model = estimate(count_transitions(dataset, 1))
    result = without_files(replace(dataset, model=model, counts=model.counts, samples=(model,)), ["0.npy"])
    assert [trajectory.tolist() for trajectory in result.trajectories] == [[1, 1, 0, 1]]
    assert (result.model, result.counts, result.samples) == (None, None, ())
    with pytest.raises(InputError, match="every file"):
        without_files(dataset, ["0.npy", "/runs/1.npy"])
    with pytest.raises(InputError, match=r"the files are 0\.npy, 1\.npy"):
        without_files(dataset, ["2.npy"])
    with pytest.raises(MissingDataError):
        without_files(Dataset("matrix", model=model), ["0.npy"])
