"""The fingerprints of state recipes."""

import copy
from pathlib import Path

import pytest

from engine import load
from engine.data.recipes import decode_state_recipe, to_record

RELEASE_DIRECTORY = Path(__file__).parents[2] / "data" / "release-0.1.0"


def compute_fingerprint(recipe, **changes):
    return decode_state_recipe(to_record(copy.replace(recipe, **changes)) | {"fingerprint": ""}).fingerprint


@pytest.mark.parametrize(
    ("name", "expected"),
    [("chignolin-circles.npz", "d09111519156f4d1"), ("chignolin-clusters.npz", "11f6279d30a5b9ef")],
)
def test_fingerprint_equals_that_of_the_release(name, expected):
    assert compute_fingerprint(load(RELEASE_DIRECTORY / name).state_recipe) == expected


def test_fingerprint_depends_only_on_the_definition_of_the_states():
    recipe = load(RELEASE_DIRECTORY / "chignolin-clusters.npz").state_recipe
    assert compute_fingerprint(recipe, seed=7, outlier_distance=1.0, note="") == recipe.fingerprint
    assert compute_fingerprint(recipe, centers=recipe.centers[::-1]) != recipe.fingerprint
