"""Writing a model file."""

import os
import zipfile

import numpy as np

from engine.core.errors import InputError
from engine.core.paths import PathLike, require_path
from engine.core.progress import report_progress
from engine.data.dataset import Dataset
from engine.io.atomic_write import write_atomically
from engine.io.errors import prefix_errors
from engine.io.limits import check_byte_count
from engine.io.loading import as_dataset
from engine.io.model_file import encode_model_file
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel


def save(dataset: Dataset | MarkovModel | Counts, path: PathLike, force: bool = False) -> None:
    """Write a model file, which `load` and the command read. The write is atomic.

    Parameters
    ----------
    dataset : Dataset, MarkovModel or Counts
        What to save. The trajectories and features of a dataset are included, up to 16 GiB.
    path : str or path-like
        The output file, conventionally with the suffix .npz.
    force : bool, default False
        Whether to replace an existing file.

    Raises
    ------
    InputError
        If the file exists and `force` is false, or it cannot be written. An existing file is then unchanged.

    Examples
    --------
    >>> import tempfile
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], labels=["folded", "unfolded"], lag=5)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     engine.save(model, f"{directory}/model.npz")
    ...     engine.load(f"{directory}/model.npz").model.labels.tolist()
    ['folded', 'unfolded']
    """
    if isinstance(dataset, str | os.PathLike):
        raise InputError(f"`dataset` is the path {os.fspath(dataset)!r}. The order is engine.save(dataset, path).")
    require_path(path, "`path`")
    arrays = encode_model_file(as_dataset(dataset))
    with prefix_errors(path):
        check_byte_count(sum(array.nbytes for array in arrays.values()))
    with write_atomically(path, force) as temporary, zipfile.ZipFile(temporary, "w", compresslevel=1) as archive:
        for index, (name, array) in enumerate(arrays.items()):
            report_progress("Saving", index / len(arrays))
            # Features compress poorly, and take far longer to compress than to write.
            archive.compression = zipfile.ZIP_STORED if name.startswith("features/") else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
