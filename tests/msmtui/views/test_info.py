import numpy as np
import pytest
from pytest import approx

from tests.support.driver import Driver


@pytest.mark.parametrize(("crossing_count", "is_undetermined"), [(1, True), (100, False)])
def test_summary_reports_a_timescale_that_the_counts_leave_undetermined(tmp_path, crossing_count, is_undetermined):
    np.savetxt(tmp_path / "counts.txt", [[5000, crossing_count], [crossing_count, 5000]], fmt="%d")
    assert ("too few" in Driver(tmp_path / "counts.txt").page.summary) == is_undetermined


def test_state_table_has_populations_lifetimes_and_counts(tmp_path):
    np.savetxt(tmp_path / "counts.txt", [[90, 10], [10, 40]], fmt="%d")
    driver = Driver(tmp_path / "counts.txt", "--samples", 0).show_view("info", "states")
    assert {column.header: list(column.values) for column in driver.get_panel("state-table").chart.columns} == {
        "state": [0, 1],
        "population (%)": approx([200 / 3, 100 / 3]),
        "lifetime (frames)": approx([10, 5]),
        "counts": [100, 50],
    }
    assert driver.page.summary == "Half of the population is in 1 of the 2 states."


def test_walk_length_control_sets_the_histogram_length():
    results = Driver("demo:toy").show_view("info", "play").set_control("steps", 40).page.results
    assert results["steps"] == 40
    assert 40 * results["visits"] == approx(np.round(40 * results["visits"]))
    assert results["visits"].sum() == approx(1)


def test_total_variation_at_all_data_shows_no_rounding_error():
    panel = Driver("demo:chignolin").show_view("info", "growth").get_panel("growth-populations")
    assert panel.cursor.readout.endswith(" 0.0% out of place")
