from itertools import pairwise

import numpy as np
import pytest
from rich.color import Color

from msmtui.charts.colors import get_colormap


@pytest.mark.parametrize("depth", ["true", "256", "16"])
def test_sequential_colormap_increases_in_luminance(depth):
    channels = np.array([Color.parse(color).get_truecolor().normalized for color in get_colormap(False, "dark", depth)])
    luminances = channels**2.2 @ [0.2126, 0.7152, 0.0722]
    assert all(darker < lighter for darker, lighter in pairwise(luminances))
