import numpy as np
import pytest
from pytest import approx

from msmtui.charts.spec import ColorRole, Network
from msmtui.views.base.state import SELECTED_STATE
from msmtui.views.shared.state_sets import get_selected_sets
from tests.support.driver import Driver, run_command, run_json
from tests.support.simulated_trajectories import build_random_walk_model

CHIGNOLIN = ("demo:chignolin", "--lag", "5", "--samples", "20")
PAIR = ("--from", "native", "--to", "misfolded")


@pytest.fixture
def save_table(tmp_path):
    def save_file(values, name="input.txt"):
        np.savetxt(tmp_path / name, values, fmt="%.17g")
        return tmp_path / name

    return save_file


def test_a_matrix_gives_the_two_model_estimates_in_the_unit_of_dt(save_table):
    output = run_json(
        "passage",
        save_table(build_random_walk_model(4).dense),
        "--from",
        "0-1",
        "--to",
        "3",
        "--dt",
        "20ps",
        "--lag",
        "5",
    )
    assert output["mfpt"] == approx({"markov": 2200, "markov_entry": 2000})
    assert output["time_unit"] == "ps"


def test_trajectories_give_all_six_estimates_and_a_verdict():
    output = run_json("passage", *CHIGNOLIN, *PAIR)
    assert set(output["mfpt"]) == {"markov", "markov_entry", "non_markov", "core_set", "naive", "observed"}
    assert (output["mfpt"]["markov"], output["mfpt"]["observed"]) == approx((970, 3475), abs=0.6)
    assert (output["passages"], output["trusted"]) == (43, False)
    assert all(output["mfpt_low"][name] < mean < output["mfpt_high"][name] for name, mean in output["mfpt"].items())
    assert len(output["mfpt_low"]) == 6


def test_other_cores_change_only_the_core_set_estimate():
    default, with_cores = (
        run_json("passage", *CHIGNOLIN, *PAIR, *options)["mfpt"]
        for options in ((), ("--cores", "intermediate;unfolded"))
    )
    assert with_cores == approx({**default, "core_set": default["markov_entry"]})


def test_undefined_estimates_are_null_with_reasons(save_table):
    files = save_table([0, 0, 1, 0, 1], "a.txt"), save_table([1, 2, 2, 1, 1], "b.txt")
    output = run_json("passage", *files, "--lag", "1", "--from", "0", "--to", "2")
    null_keys = {name for name, time in output["mfpt"].items() if time is None}
    assert null_keys == set(output["reasons"]) == {"non_markov", "core_set", "naive", "observed"}


def test_an_unreachable_target_has_committors_but_no_mfpt(save_table):
    arguments = ("passage", save_table([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0, 1]]), "--from", "2", "--to", "0")
    assert run_json(*arguments)["mfpt"] == {"markov": None, "markov_entry": None}
    assert "never reach B" in run_command(*arguments).stdout
    assert run_json(*arguments, "--show", "pathways")["committors"] == approx([1, 0.5, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--from", "2", "--to", "2,3"), "overlap"),
        (("--from", "0", "--to", "3"), "dropped"),
        (("--from", "7", "--to", "3"), "no state 7"),
        (("--from", "left", "--to", "3"), "no state left"),
        (("--from", ",", "--to", "3"), "empty"),
        (("--from", "", "--to", "3"), "empty"),
        (("--from", "2,3"), "empty"),
        (("--ends", "5"), "mode"),
    ],
)
def test_invalid_sets_are_rejected(save_table, options, message):
    result = run_command("passage", save_table([0, 2, 2, 2, 3, 3, 3, 2, 5]), "--lag", "1", *options)
    assert result.status == 2
    assert message in result.stderr


def test_macrostates_and_mode_ends_as_sets(save_table):
    matrix = save_table(np.kron([[0.9, 0.1], [0.1, 0.9]], [[0.6, 0.4], [0.4, 0.6]]))
    by_name = run_json("passage", matrix, "--from", "M1", "--to", "M2")
    assert sorted([by_name["from"], by_name["to"]]) == [[0, 1], [2, 3]]
    assert run_json("passage", matrix, "--ends", "2")["from"] == [0, 2]
    assert run_json("passage", matrix, "--from", "3")["to"] == [0, 1]


def test_sets_can_be_swapped_and_toggled_at_the_cursor():
    driver = Driver("demo:toy").show_view("passage")
    default_sets = get_selected_sets(driver.workspace, driver.state)
    assert get_selected_sets(driver.run_action("swap-sets").workspace, driver.state) == default_sets[::-1]
    driver = (
        Driver("demo:toy").show_view("passage").focus_panel("sets").set_value(SELECTED_STATE, 0).run_action("set-b")
    )
    driver.move_cursor(right=3).run_action("set-a").move_cursor(right=1).run_action("set-a")
    assert get_selected_sets(driver.workspace, driver.state) == ((4, 5), (1,))
    assert get_selected_sets(driver.run_action("set-b").workspace, driver.state) == ((4,), (1, 5))


def test_edits_change_only_the_model_curve():
    driver = Driver(*CHIGNOLIN).show_view("passage")
    before = {series.color: series for series in driver.get_panel("histograms").chart.series}
    limits, sets = driver.get_panel("histograms").chart.x_axis.limits, driver.page.results["from"]
    chart = driver.run_action("add-noise", 3).get_panel("histograms").chart
    after = {series.color: series for series in chart.series}
    for color in (ColorRole.COUNTED, ColorRole.HISTORY):
        assert after[color].y.max() == before[color].y.max()
        assert "fixed" in after[color].label
    assert after[ColorRole.BASE].y.max() == before[ColorRole.MODEL].y.max() != after[ColorRole.MODEL].y.max()
    assert chart.x_axis.limits[0] <= limits[0] and chart.x_axis.limits[1] >= limits[1]
    assert driver.page.results["from"] == sets


def test_the_network_shows_both_channels_of_the_two_path_toy():
    network = Driver("demo:two-paths").show_view("passage", "pathways").get_panel("network").chart
    assert isinstance(network, Network) and len(network.nodes) <= 7
    outflows = [edge.weight for edge in network.edges if edge.source == 0]
    assert sum(outflows) == approx(1, abs=0.06)
    assert len({node.y for node in network.nodes}) > 1


def test_a_pair_from_the_table_becomes_the_selected_sets():
    driver = Driver(*CHIGNOLIN).show_view("passage", "pairs").move_cursor(right=1)
    table_value = driver.page.results["mfpt_matrix"][0, 2]
    assert driver.run_action("use-pair").page.results["to"] == ("intermediate",)
    assert driver.page.results["mfpt"]["markov_entry"] == approx(table_value)


@pytest.mark.parametrize("subview", ["times", "pathways", "pairs", "convergence", "ensemble"])
@pytest.mark.parametrize("states", [[0, 1, 0, 1, 0, 1], [0, 0, 1, 0, 1, 1, 2, 1, 2, 1, 0], [0, 1, 2] * 9])
def test_every_subview_prints_for_degenerate_trajectories(save_table, subview, states):
    result = run_command(
        "passage", save_table(states), "--lag", "1", "--show", subview, "--steps", "100", "--samples", "5"
    )
    assert result.status == 0, result.stderr
    assert "nan" not in result.stdout and "Warning" not in result.stderr


def test_counts_alone_give_posterior_intervals(save_table):
    counts = save_table([[9900, 100], [400, 9600]])
    output = run_json("passage", counts, "--from", "0", "--to", "1", "--samples", "400")
    # The time is 1/p, and p is known to a tenth from its 100 counts.
    assert output["mfpt"]["markov"] == approx(100)
    for name in "markov", "markov_entry":
        assert [output["mfpt_low"][name], output["mfpt_high"][name]] == approx([82.6, 122.9], rel=0.06)
    assert not run_json("passage", save_table(build_random_walk_model(4).dense))["mfpt_low"]


def test_the_summary_of_a_distrusted_model_has_its_interval_and_advice():
    summary = Driver(*CHIGNOLIN).show_view("passage").page.summary
    assert "cannot be trusted" in summary
    assert "(95%: " in summary
    assert summary.endswith("Try a longer lag.")


def test_the_default_sets_exclude_the_state_outside_all_circles():
    driver = Driver("demo:chignolin", "--stride", "10", "--samples", "0").show_view("landscape")
    for action in ["next-well", "draw-circle", "place-circle"] * 2:
        _ = driver.run_action(action).page
    assert sorted(get_selected_sets(driver.workspace, driver.state)) == [("s1",), ("s2",)]


def test_an_unconverged_ensemble_is_reported(save_table):
    # Diffusion along 40 states takes about 3,000 steps, so after 400 the flux is far from steady.
    arguments = (
        "passage",
        save_table(build_random_walk_model(40).dense),
        "--from",
        0,
        "--to",
        39,
        "--show",
        "ensemble",
        "--steps",
        400,
    )
    output = run_json(*arguments)
    assert output["weighted_ensemble"]["interval"][0] > output["exact"]
    assert "may still be drifting" in " ".join(run_command(*arguments).stdout.split())
    assert "drifting" not in run_command("passage", "demo:toy", "--show", "ensemble").stdout
