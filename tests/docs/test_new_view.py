"""The example view of the architecture page, added as one module."""

import re
import sys
from pathlib import Path

import pytest

from msmtui import views
from tests.support.driver import Driver, run_command, run_json

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.fixture(autouse=True)
def lifetimes_view(tmp_path, monkeypatch):
    source = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "lifetimes.py").write_text(source, encoding="utf-8")
    monkeypatch.setattr(views, "__path__", [*views.__path__, str(tmp_path)])
    views.load_all_views.cache_clear()
    yield
    views.load_all_views.cache_clear()
    sys.modules.pop("msmtui.views.lifetimes", None)


def test_the_view_gets_the_last_tab_and_a_key():
    driver = Driver("demo:toy")
    assert driver.session.view.name == "info"
    assert re.search("8 States +0 Lifetimes", driver.text)
    assert driver.press_keys("0").page.panels[0].id == "lifetimes"
    assert "1-0" in driver.press_keys("?").text


def test_the_view_gets_a_command_with_help_json_and_exports(tmp_path):
    assert "How long a visit" in run_command("--help").stdout
    diagonal = Driver("demo:toy").workspace.base.dense.diagonal()
    assert run_json("lifetimes", "demo:toy")["lifetimes"] == pytest.approx(1 / (1 - diagonal))
    assert run_command("lifetimes", "demo:toy", "-o", tmp_path / "table.csv").status == 0
    assert "lifetime (frames)" in (tmp_path / "table.csv").read_text(encoding="utf-8")


def test_the_view_gets_a_section_of_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr("msmtui.output.export.can_draw_figures", lambda: False)
    assert run_command("report", "demo:toy", "-o", tmp_path / "report.html").status == 0
    assert "<h2>Lifetimes" in (tmp_path / "report.html").read_text(encoding="utf-8")
