"""Runs the explorer and the command in the test process, without a terminal."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import NamedTuple

from msmtui.cli.dispatch import main
from msmtui.cli.options import parse_inputs
from msmtui.session import commands, navigation
from msmtui.session.session import Session
from msmtui.tui.screen import RenderedScreen
from msmtui.workspace.inputs import Inputs


class Driver:
    """Drives a session by named actions, through the same session code as its key bindings.

    For example: `Driver("demo:chignolin", "--lag", "5").show_view("perturb").run_action("add-noise")`.
    An action that the session rejects sets `message`, as on screen. An unknown name fails the test.
    """

    def __init__(self, *arguments, size=(120, 36)):
        words = [str(argument) for argument in arguments] or ["demo:toy"]
        has_options = any(word.startswith("--") for word in words)
        self.session = Session.from_inputs(parse_inputs(shlex.join(words)) if has_options else Inputs(tuple(words)))
        self.session.raises_internal_errors = True
        self.session.parse_inputs = parse_inputs
        self.size = size

    def show_view(self, view, subview=None):
        self._run_handler(partial(navigation.show_view, view, subview))
        assert self.session.view.name == view, f"The view {view!r} is not available."
        assert subview in (None, self.session.subview.name), f"The subview {subview!r} is not available."
        return self

    def focus_panel(self, panel_id):
        self.session.refresh_page()
        if panel_id not in (panel.id for panel in self.session.page.panels):
            self.get_panel(panel_id)  # it may appear only when a stream has finished
        return self._run_handler(partial(navigation.focus_panel, panel_id))

    def move_cursor(self, right=0, down=0):
        """Move the focused panel's cursor one step at a time. Negative counts move left and up."""
        self.run_action("cursor-right" if right > 0 else "cursor-left", abs(right))
        return self.run_action("cursor-down" if down > 0 else "cursor-up", abs(down))

    def set_control(self, name, value):
        """Type a value for a control of the active view, or for "lag" or "dt". Empty text restores the default."""
        if name in ("lag", "dt"):
            self.run_action(f"set-{name}")
        else:
            self._run_handler(partial(navigation.prompt_for_control, self._get_control(name)))
        return self.submit_text(value) if self.session.dialog else self

    def step_control(self, name, step_count):
        """Increment a control of the active view `step_count` times, or decrement it if that is negative."""
        for _ in range(abs(step_count)):
            self._run_handler(partial(navigation.step_control, self._get_control(name), 1 if step_count > 0 else -1))
        return self

    def run_action(self, name, repeat=1):
        """Run a global command, or an action of the active view that applies to the focused panel."""
        for _ in range(repeat):
            command = commands.find_named_command(self.session, name)
            assert command, f"No action {name!r} applies to the panel {self.session.panel.id!r}."
            self._run_handler(command.run)
        return self

    def submit_text(self, text):
        """Type into the open prompt, and accept it."""
        self.session.dialog.insert_text(str(text))
        return self.press_keys("enter")

    def save_file(self, path):
        return self.run_action("save").submit_text(path)

    def open_input(self, text):
        return self.run_action("open").submit_text(text)

    def set_value(self, key, value):
        """Store a value in the view state without validation, also for a view that is not active."""
        self.session.state = self.state.with_value(key, value)
        return self

    def press_keys(self, *keys):
        """For tests of the key bindings themselves."""
        for key in keys:
            commands.press_key(self.session, key)
            self._refresh_page()
        return self

    def get_panel(self, panel_id):
        panels = {panel.id: panel for panel in self.page.panels}
        assert panel_id in panels, f"The page has no panel {panel_id!r}, only {list(panels)}: {self.page.summary}"
        return panels[panel_id]

    @property
    def page(self):
        """The page after all its streams have finished."""
        self.session.refresh_page()
        while self.session.is_streaming:
            stream = self.session.next_stream
            while not stream.done:
                self.session.advance_stream(stream)
            self.session.refresh_page()
        return self.session.page

    @property
    def text(self):
        _ = self.page
        lines = RenderedScreen(self.session, *self.size).lines
        return "\n".join("".join(segment.text for segment in line) for line in lines)

    @property
    def message(self):
        return self.session.message[0] if self.session.message else ""

    @property
    def workspace(self):
        return self.session.workspace

    @property
    def state(self):
        return self.session.state

    def _get_control(self, name):
        controls = {control.name: control for control in self.session.view.controls}
        assert name in controls, f"The view {self.session.view.name!r} has no control {name!r}, only {list(controls)}."
        return controls[name]

    def _run_handler(self, handler):
        self.session.run_handler(handler)
        self._refresh_page()
        return self

    def _refresh_page(self):
        if not self.session.has_overlay:
            self.session.refresh_page()


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run_command(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit_request:
            status = exit_request.code
    return CommandResult(status, stdout.getvalue(), stderr.getvalue())


def run_json(*arguments):
    result = run_command(*arguments, "--json")
    assert result.status == 0, result.stderr
    return json.loads(result.stdout, parse_constant=_reject_constant)


def _reject_constant(constant):
    raise AssertionError(f"{constant} is not strict JSON")
