import json

import numpy as np
import pytest

from engine.core.errors import InputError
from msmtui.charts.page import Page
from msmtui.output.export import export_page

pytestmark = pytest.mark.filterwarnings("error")


def test_json_export_contains_the_page_results(tmp_path):
    export_page(Page([], results={"timescales": np.array([1 / 3])}), tmp_path / "page.JSON", "title")
    assert json.loads((tmp_path / "page.JSON").read_text()) == {"timescales": [1 / 3]}


def test_unknown_suffix_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"\.docx.*\.csv"):
        export_page(Page([]), tmp_path / "page.docx", "title")


def test_figure_export_without_matplotlib_names_the_extra(tmp_path, without_matplotlib):
    with pytest.raises(InputError, match="figures"):
        export_page(Page([]), tmp_path / "page.png", "title")
