"""Whether the atomic coordinates behind the frames of a dataset are available on disk."""

from engine.data.dataset import Dataset

DEMO_STRUCTURE_STRIDE = 25  # demo:chignolin includes the coordinates of every 25th frame


def has_structures(dataset: Dataset) -> bool:
    return is_chignolin_demo(dataset) or dataset.feature_recipe is not None


def is_chignolin_demo(dataset: Dataset) -> bool:
    return any(origin.file == "demo:chignolin" for origin in dataset.origins[:1])
