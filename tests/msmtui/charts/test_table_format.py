import numpy as np
import pytest

from msmtui.charts.spec import Column
from msmtui.charts.table_format import format_column


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        (Column("", [252.0, 48.081, None]), ["252.0", "48.1", "–"]),
        (Column("", [1234.5, 1.5e-9, np.inf]), ["1,234", "1.5e-9", "∞"]),
        (Column("", np.array([7, 12345])), ["7", "12345"]),
        (Column("", [0.25, np.nan], ".1%"), ["25.0%", "–"]),
        (Column("", [2e-3, 1e12], ".0e"), ["2e-3", "1e12"]),
    ],
)
def test_cell_formats(column, texts):
    assert format_column(column, range(len(texts))) == texts
