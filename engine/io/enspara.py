"""Readers of enspara's model directory and of its pickled estimator."""

import csv
import json
from pathlib import Path
from typing import Any

from engine.core.errors import InputError
from engine.data.dataset import Dataset
from engine.io.errors import prefix_errors, wrap_decode_errors
from engine.io.imported_models import build_model_dataset, describe_count_scaling, import_counts, import_model
from engine.io.input_paths import ENSPARA_MANIFEST_FILE
from engine.io.limits import check_state_count
from engine.io.matrix_market import parse_matrix_market
from engine.io.request import ReadRequest
from engine.io.text.blocks import iter_text_blocks
from engine.io.unpickler import unpickle_safely


def read_enspara_estimator(source: Any) -> Dataset:
    original_labels = source.mapping_.to_original
    labels = [int(original_labels[index]) for index in range(len(original_labels))]
    return _build_dataset(source.tprobs_, source.tcounts_, labels, int(source.lag_time), source.sliding_window)


def read_enspara_directory(directory: Path, request: ReadRequest) -> Dataset:
    request.reject_kind()
    paths = _read_manifest(directory)
    with prefix_errors(paths["config"].name):
        content = paths["config"].read_bytes()
        with wrap_decode_errors("enspara's configuration"):
            config = unpickle_safely(content)
            lag, is_sliding = int(config["lag_time"]), config.get("sliding_window", True)
    labels = _read_labels(paths["mapping_"])
    with prefix_errors(paths["tcounts_"].name):
        count_matrix = parse_matrix_market(paths["tcounts_"])
    with prefix_errors(paths["tprobs_"].name):
        transitions = parse_matrix_market(paths["tprobs_"])
    return _build_dataset(transitions, count_matrix, labels, lag, is_sliding)


def _build_dataset(transitions: Any, count_matrix: Any, labels: list[int], lag: int, is_sliding: bool) -> Dataset:
    """enspara counts among the states from 0 to the highest label, so a gap in `labels` is a trimmed state."""
    counts = import_counts(count_matrix * (1 if is_sliding else lag), labels, lag)
    check_state_count(max(labels))
    model = import_model(transitions, labels, lag, counts, visited_labels=range(max(labels) + 1))
    return build_model_dataset(model, notes=() if is_sliding else describe_count_scaling("strided", lag))


def _read_manifest(directory: Path) -> dict[str, Path]:
    with prefix_errors(ENSPARA_MANIFEST_FILE), wrap_decode_errors("enspara's manifest"):
        names = json.loads("".join(iter_text_blocks(directory / ENSPARA_MANIFEST_FILE)))
        paths = {key: directory / names[key] for key in ("config", "mapping_", "tcounts_", "tprobs_")}
        for key, path in paths.items():
            if not path.resolve().is_relative_to(directory.resolve()):
                raise InputError(f"The entry {key} is {names[key]}, which is outside the directory.")
    return paths


def _read_labels(path: Path) -> list[int]:
    with prefix_errors(path.name):
        lines = "".join(iter_text_blocks(path)).splitlines()
        with wrap_decode_errors("a table with the columns original and mapped"):
            original_labels = {int(row["mapped"]): int(row["original"]) for row in csv.DictReader(lines)}
            return [original_labels[index] for index in range(len(original_labels))]
