import re
from html.parser import HTMLParser

import numpy as np
import pytest

from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import Axis, Column, Plot, Series, Table, TextBlock
from msmtui.output.report import render_report_html

pytestmark = pytest.mark.filterwarnings("error")
MARKUP = "<script>x</script>"


def render_report_with_markup():
    plot = Plot(Axis(MARKUP), Axis("y"), [Series("line", np.arange(3), np.arange(3), MARKUP)])
    charts = plot, Table([Column(MARKUP, [MARKUP])]), TextBlock([MARKUP], [(MARKUP, MARKUP)])
    page = Page([Panel(str(i), MARKUP, chart, MARKUP) for i, chart in enumerate(charts)], MARKUP)
    return render_report_html(MARKUP, [(MARKUP, MARKUP)], [(MARKUP, page), ("Landscape", "It needs features.")])


def collect_tags(report):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(report)
    return tags


def test_report_is_self_contained_and_escaped():
    report = render_report_with_markup()
    assert {"svg", "table", "nav"} <= collect_tags(report)
    assert not collect_tags(report) & {"script", "link", "img"}
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:href|src)="([^"]*)', report))
    assert 'href="#section-2"' in report
    assert "It needs features." in report


def test_report_falls_back_to_terminal_rendering_without_matplotlib(without_matplotlib):
    tags = collect_tags(render_report_with_markup())
    assert "pre" in tags
    assert not tags & {"svg", "script"}


def test_report_lists_the_verdicts_first(without_matplotlib):
    sections = [("Plain", Page([], "A fact.")), ("Test", Page([], "It fails.", is_verdict=True))]
    preamble = render_report_html("Model", [], sections).partition('<section id="section-1">')[0]
    assert 'It fails. <a href="#section-2">' in preamble
    assert "A fact." not in preamble
