"""The key bindings. Other tests run commands by name."""

import pytest

from msmtui.session.commands import COMMANDS, make_action_command
from msmtui.views import load_all_views
from tests.support.driver import Driver


@pytest.mark.parametrize(
    ("keys", "actions"),
    [
        ("+ = - u U", "increment increment decrement undo redo"),
        ("n n r", "add-noise add-noise clear-edits"),
        ("] ] [", "longer-lag longer-lag shorter-lag"),
        ("2 . . , v v V", "show-spectrum next-mode next-mode previous-mode next-subview next-subview previous-subview"),
        ("tab tab shift+tab z i i I", "next-panel next-panel previous-panel maximize zoom-in zoom-in zoom-out"),
        ("H right l left", "jump-left cursor-right cursor-right cursor-left"),
        ("v K j down up", "next-subview jump-up cursor-down cursor-down cursor-up"),
        ("a right b x", "set-a cursor-right set-b swap-sets"),
        ("3 p f", "show-perturb next-control frames"),
    ],
)
def test_keys_run_their_named_commands(keys, actions):
    by_key, by_name = Driver("demo:fs-peptide", "--samples", 0), Driver("demo:fs-peptide", "--samples", 0)
    for key, action in zip(keys.split(), actions.split(), strict=True):
        assert by_key.press_keys(key).text == by_name.run_action(action).text, key
        assert by_key.state == by_name.state, key


def test_palette_runs_commands_and_sets_parameters():
    driver = Driver("demo:fs-peptide").press_keys(":").submit_text("type the lag").submit_text("10")
    assert driver.workspace.lag == 10
    driver.press_keys("ctrl+p").submit_text("go to spectrum: modes").press_keys(":").submit_text("set modes")
    assert len(driver.submit_text("3").page.results["eigenvalues"]) == 3


@pytest.mark.parametrize("view", load_all_views(), ids=lambda view: view.name)
def test_no_action_is_shadowed_by_a_global_command(view):
    for command in map(make_action_command, view.actions):
        keys = filter(None, command.keys.split(","))
        assert not [key for key in keys if any(other.has_key(key) for other in COMMANDS)], command.name
        assert command.name not in {other.name for other in COMMANDS}
