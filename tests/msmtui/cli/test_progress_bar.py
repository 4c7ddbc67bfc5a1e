import io
import re
import sys
import time

import pytest

from engine.core.progress import report_progress
from msmtui.cli import progress_bar


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def interactive_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress_bar, "_DELAY_SECONDS", 0)


def wait_for_text(stream, pattern, timeout=30):
    deadline = time.monotonic() + timeout
    while not re.search(pattern, stream.getvalue()):
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.02)


def test_long_work_shows_its_task_and_percentage_and_erases_them(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := FakeTerminal())
    with progress_bar.show_progress():
        report_progress("Reading [red]\x07run", 0.25)
        wait_for_text(terminal, r"Reading \[red\]\\x07run.* 25%")
        report_progress("Solving")
        wait_for_text(terminal, "Solving")
    assert "%" not in terminal.getvalue().partition("Solving")[2]
    assert terminal.getvalue().endswith("\x1b[2K")


def test_short_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(progress_bar, "_DELAY_SECONDS", 60)
    monkeypatch.setattr(sys, "stderr", terminal := FakeTerminal())
    with progress_bar.show_progress():
        report_progress("Reading", 0.25)
    assert terminal.getvalue() == ""


def test_redirected_stderr_gets_no_bar(capsys):
    with progress_bar.show_progress():
        report_progress("Reading", 0.25)
        time.sleep(0.3)
    assert capsys.readouterr() == ("", "")
