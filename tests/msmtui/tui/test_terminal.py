"""The real program on a pseudo-terminal."""

import os
import signal
import sys

import numpy as np
import pytest

from benchmarks.terminal import Terminal
from msmtui.session import recovery
from msmtui.tui.output_capture import capture_library_output
from tests.support.driver import Driver

RESTORE_CODES = [
    b"\x1b[?1049l",
    b"\x1b[?25h",
    b"\x1b[?1000l",
]  # leave the alternate screen, show the cursor, disable the mouse


def test_a_burst_of_keys_is_applied_in_order_and_then_nothing_is_written():
    with Terminal() as terminal:
        terminal.wait_for_text("Eigenvalues")
        terminal.send_keys("+" * 20 + "e-2.5\r" + "u" * 3 + "U" * 3)
        terminal.wait_for_text("edit 21: barrier 5|6 +7.5 kT")
        terminal.wait_until_idle()
        terminal.send_keys("")
        terminal.wait_until_idle(0.6)
        assert terminal.output == b""
        terminal.send_keys("qq")
        terminal.wait_until_idle(5)
        assert terminal.process.wait(10) == 0
        assert all(code in terminal.output for code in RESTORE_CODES)
    assert recovery.list_recovery_files() == []


@pytest.mark.parametrize("ending", ["ctrl+c", "hang-up", "kill"])
def test_abrupt_exit_writes_a_recovery_file(ending):
    with Terminal() as terminal:
        terminal.wait_for_text("Eigenvalues")
        terminal.send_keys("++")
        terminal.wait_for_text("edit 2")
        if ending == "hang-up":
            terminal.close_terminal()
        else:
            terminal.send_keys("\x03") if ending == "ctrl+c" else terminal.process.send_signal(signal.SIGTERM)
            terminal.wait_for_text("Your unsaved work is in")
            assert all(code in terminal.output for code in RESTORE_CODES)
        terminal.process.wait(20)
    (path,) = recovery.list_recovery_files()
    assert "edit 2: barrier 5|6 +1 kT" in Driver(path).text


def test_missing_file_restores_the_terminal_and_exits_with_status_2(tmp_path):
    with Terminal(tmp_path / "absent.npy") as terminal:
        terminal.wait_for_text("msmtui: ")
        assert terminal.process.wait(10) == 2
        assert "absent.npy" in terminal.text
        assert "Traceback" not in terminal.text
        assert all(code in terminal.output for code in RESTORE_CODES)


def test_the_mouse_and_resizing():
    with Terminal() as terminal:
        terminal.wait_for_text("Eigenvalues")
        terminal.send_keys("\x1b[<64;20;9M")  # the wheel, over the potential
        terminal.wait_for_text("well 6")
        terminal.send_keys("\x1b[<0;15;2M\x1b[<0;15;2m")  # a click on the second tab
        terminal.wait_for_text("Timescales")
        terminal.send_keys("")
        terminal.resize_window(60, 18)
        terminal.wait_for_text("1/4")


def test_long_computation_shows_progress_handles_keys_and_stops_on_escape():
    with Terminal("perturb", "demo:fs-peptide", "--show", "ensemble", "--repeats", 100_000, "--explore") as terminal:
        terminal.wait_for_text("quit")
        terminal.wait_for_text("%")
        terminal.send_keys("\x1b")
        terminal.wait_for_text("Stopped")
        terminal.send_keys("2")
        terminal.wait_for_text("306.7")


def test_escape_sequences_in_a_state_name_are_not_sent(tmp_path):
    names = np.array(["\x1b]0;owned\x07", "[red]b[/red]"])
    np.save(tmp_path / "named.npy", names[np.random.default_rng(0).integers(2, size=200)])
    with Terminal("info", tmp_path / "named.npy", "--show", "states", "--explore") as terminal:
        terminal.wait_for_text("[red]b[/red]")
        assert b"\x1b]0;owned" not in terminal.output


def test_no_color_and_ascii_options_are_honored():
    with Terminal("--glyphs", "ascii", NO_COLOR="1") as terminal:
        terminal.wait_for_text("Eigenvalues")
        assert terminal.output.isascii()
        assert b"38;2;" not in terminal.output
        assert b"38;5;" not in terminal.output


@pytest.mark.parametrize("locale", [{"LC_ALL": "C"}, {"LC_ALL": "", "LC_CTYPE": "", "LANG": "en_US.ISO-8859-1"}])
def test_locale_without_unicode_gets_ascii_and_accepts_any_input_byte(locale):
    with Terminal(**locale) as terminal:
        terminal.wait_for_text("Eigenvalues")
        assert terminal.output.isascii()
        terminal.send_keys(b"\xe9+")
        terminal.wait_for_text("edit 1")
    with Terminal("spectrum", "demo:toy", **locale) as terminal:
        terminal.wait_for_text("slowest")
        assert terminal.output.isascii()


def test_screen_is_redrawn_after_ctrl_z():
    with Terminal() as terminal:
        terminal.wait_for_text("Eigenvalues")
        terminal.send_keys("\x1a")
        os.waitpid(terminal.process.pid, os.WUNTRACED)
        terminal.wait_until_idle()
        assert all(code in terminal.output for code in RESTORE_CODES)
        terminal.send_keys("")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for_text("Eigenvalues")


def test_library_output_is_deferred_until_exit(capfd):
    with capture_library_output():
        os.write(1, b"from C\n")
        os.write(2, b"\x1b[2J\n")
        print("a frame", file=sys.__stderr__, flush=True)
        assert capfd.readouterr() == ("a frame\n", "")
    assert capfd.readouterr().err == "from C\n\\x1b[2J\n"


def test_compiling_is_announced_only_when_it_happens(tmp_path):
    for is_first in (True, False):
        with Terminal("info", "demo:chignolin", NUMBA_CACHE_DIR=str(tmp_path)) as terminal:
            terminal.wait_for_text("Eigenvalues")
            assert ("Compiling" in terminal.text) == is_first
