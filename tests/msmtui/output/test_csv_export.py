import csv

import numpy as np
import pytest

from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import Axis, ColorScale, Column, HeatMap, Plot, Series, Table
from msmtui.output.export import export_page
from tests.support import chart_gallery as gallery


def export_rows(tmp_path, *charts):
    path = tmp_path / "page.csv"
    export_page(Page([Panel(str(i), f"panel {i}", chart) for i, chart in enumerate(charts)]), path, "title")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{name: text for name, text in row.items() if text} for row in csv.DictReader(file)]


def test_csv_has_every_panel_with_labels_at_full_precision(tmp_path):
    states = Axis("state", tick_labels=np.array([10, 20]))
    bars = Series("bars", np.arange(2), np.array([1 / 3, np.nan]), "edited", low=np.zeros(2), high=np.ones(2))
    histogram = Series("histogram", np.array([1, 5]), np.array([-0.5]))
    matrix = HeatMap(states, Axis("from", tick_labels=["a"]), np.array([[np.nan, 7.0]]), ColorScale("p"))
    assert export_rows(tmp_path, Plot(states, Axis("p"), [bars]), Plot(Axis("t"), Axis("p"), [histogram]), matrix) == [
        {"panel": "panel 0", "series": "edited", "state": "10", "p": repr(1 / 3), "p low": "0.0", "p high": "1.0"},
        {"panel": "panel 0", "series": "edited", "state": "20", "p low": "0.0", "p high": "1.0"},
        {"panel": "panel 1", "t from": "1", "t to": "5", "p": "-0.5"},
        {"panel": "panel 2", "from": "a", "state": "20", "p": "7.0"},
    ]


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"])
def test_formula_prefixes_are_escaped(tmp_path, name):
    (row,) = export_rows(tmp_path, Table([Column(name, np.array([name]))]))
    assert row == {"panel": "panel 0", "'" + name.replace("\t", " "): "'" + name.replace("\t", " ")}


def test_duplicate_headers_get_a_suffix(tmp_path):
    assert export_rows(tmp_path, Table([Column("t", [1]), Column("t", [2])])) == [
        {"panel": "panel 0", "t": "1", "t 2": "2"}
    ]


def test_network_exports_its_edges(tmp_path):
    rows = export_rows(tmp_path, gallery.build_example_network(2))
    assert [(row["from"], row["to"]) for row in rows if row["series"] == "arrows"] == [("M1", "M2"), ("M2", "M1")]
