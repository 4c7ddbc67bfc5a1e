import json

import numpy as np

from msmtui.output.json_export import encode_json


def test_nonfinite_and_complex_values_encode_as_strict_json():
    results = {"a": np.array([[1, np.nan], [np.inf, 2]]), np.int64(3): (np.float32("nan"), np.bool_(True)), "z": 1 + 2j}
    assert json.loads(encode_json(results)) == {
        "a": [[1, None], [None, 2]],
        "3": [None, True],
        "z": {"real": 1, "imag": 2},
    }
