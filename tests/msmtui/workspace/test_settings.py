import json

import msgspec
import pytest

from engine.estimation.msm import MSMEstimator
from msmtui.workspace.settings import Settings

DEFAULT_RECORD = {
    **dict.fromkeys(["lag", "reversible", "tica_lag", "dims", "clusters", "macrostates", "temperature"]),
    **{"left_out": [], "samples": 100, "resample": False, "seed": 0},
}


def test_stored_keys_are_those_of_format_version_1():
    assert json.loads(json.dumps(Settings().to_record())) == DEFAULT_RECORD
    assert Settings.from_record(DEFAULT_RECORD) == Settings.from_record({}) == Settings()


@pytest.mark.parametrize("reversible", [True, False])
def test_msm_estimator_is_stored_as_a_boolean(reversible):
    settings = Settings(lag=5, estimator=MSMEstimator(reversible=reversible), left_out=("a.npy",), temperature=300.0)
    record = json.loads(json.dumps(settings.to_record()))
    assert record["reversible"] is reversible and "estimator" not in record
    assert Settings.from_record(record) == settings


@pytest.mark.parametrize(
    "record",
    [
        [],
        {"lag": 0},
        {"lag": True},
        {"clusters": 1},
        {"samples": 100_001},
        {"temperature": float("nan")},
        {"reversible": "yes"},
        {"left_out": "a.npy"},
        {"unknown": 1},
    ],
)
def test_invalid_record_is_rejected(record):
    with pytest.raises(msgspec.ValidationError):
        Settings.from_record(record)
