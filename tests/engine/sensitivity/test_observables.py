import numpy as np
import pytest
from scipy.sparse import eye_array

import engine
from engine.core.errors import InputError, MissingDataError
from tests.support.reference_models import build_random_model


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": 5}, "no mode 5"),
        ({"observable": "flux"}, "`observable` must be one of .* not 'flux'"),
        ({"observable": "mfpt", "source": 0}, "needs both `source` and `target`"),
        ({"source": 0, "target": 1}, "apply only to"),
    ],
)
def test_invalid_argument_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        engine.sensitivities(build_random_model(5), **arguments)


def test_model_above_the_size_limit_raises():
    with pytest.raises(MissingDataError, match="at most 12,000 states"):
        engine.sensitivities(engine.MarkovModel(eye_array(12_001, format="csr")), 1)


def test_degenerate_timescale_has_no_derivative():
    with pytest.raises(MissingDataError, match="shares its eigenvalue"):
        engine.sensitivities(0.7 * np.eye(3) + 0.1, observable="timescale")
