"""Key presses with Alt are ignored, and do not act as the bare key."""

import time

import pytest
from textual import constants

from benchmarks.terminal import Terminal
from msmtui.tui.key_parser import AltFilteringParser


def parse_keys(monkeypatch, *chunks):
    monkeypatch.setattr(constants, "ESCAPE_DELAY", 0.001)
    parser = AltFilteringParser()
    events = [event for chunk in chunks for event in parser.feed(chunk)]
    time.sleep(0.002)
    return [event.key for event in (*events, *parser.tick())]


@pytest.mark.parametrize("repeat_count", [1, 3])
def test_alt_with_any_key_is_ignored(monkeypatch, repeat_count):
    for character in [*map(chr, range(32, 128)), "\r", "\t", "\x04", "é"]:
        assert parse_keys(monkeypatch, *["\x1b", character] * repeat_count) == [], repr(character)


@pytest.mark.parametrize("sequence", ["\x1b[100;3u", "\x1b[100;3;100u", "\x1b[61;4u", "\x1b[3;3~", "\x1b[1;3D"])
def test_alt_in_a_control_sequence_is_ignored(monkeypatch, sequence):
    assert parse_keys(monkeypatch, sequence) == []


def test_other_keys_are_parsed(monkeypatch):
    expected = ["d", "up", "left", "delete", "escape", "escape"]
    assert parse_keys(monkeypatch, "\x1bdd\x1b[A\x1bOD\x1b[3~\x1b\x1b") == expected


def test_alt_d_leaves_the_prompt_open_in_a_terminal():
    with Terminal() as terminal:
        terminal.wait_for_text("Eigenvalues")
        terminal.send_keys("e2\x1bd.5\r")
        terminal.wait_for_text("edit 1: barrier 5|6 +2.5 kT")
