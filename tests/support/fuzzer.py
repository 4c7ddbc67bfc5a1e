"""Sends random keys, clicks and resizes to the real worker thread."""

import queue
import random

from msmtui.charts.display_options import DisplayOptions
from msmtui.session.session import Session
from msmtui.tui.messages import Finished, Key, MouseInput, Paste, Resize
from msmtui.tui.worker import SessionWorker
from msmtui.workspace.inputs import Inputs

# No q, and no slash or tilde, so that s writes only in the current directory.
KEYS = [
    *"12345678vvvvV+++--pe[],.abxnnuuUrziIosyY:?cdfgmtwCDFGMTWhjklHJKL<>0",
    *["left", "right", "up", "down", "tab", "tab", "shift+tab", "enter", "enter", "space", "backspace", "delete"],
    *["escape"] * 6,
]


class InputFuzzer:
    def __init__(self, path, seed):
        self.rng, self.outputs, self.sent = random.Random(seed), queue.Queue(), 0
        self.worker = SessionWorker(
            lambda: Session.from_inputs(Inputs((path,))), DisplayOptions(), self._receive_output
        )
        self.worker.start()
        self.frame = self.outputs.get(timeout=120)

    def send_input(self, event):
        self.sent += 1
        self.worker.send_input(event)

    def send_random_input(self):
        rng, draw = self.rng, self.rng.random()
        if draw < 0.04:
            self.send_input(Resize(rng.choice([1, 9, 33, 60, 80, 120, 240]), rng.choice([1, 4, 9, 18, 24, 36, 70])))
        elif draw < 0.14:
            self.send_input(MouseInput(rng.randrange(120), rng.randrange(36), rng.choice([0, 0, 0, 1, -1])))
        elif draw < 0.15:
            self.send_input(Paste(rng.choice(["3", "-1", "1e9", "nan", "2,5", "0.5", "状態"])))
        else:
            self.send_input(Key(rng.choice(KEYS)))

    def wait_for_frame(self, timeout=120.0):
        """Return the first frame that reflects all sent inputs, or None after `timeout` seconds without a frame."""
        while self.frame.inputs_applied < self.sent:
            try:
                self.frame = self.outputs.get(timeout=timeout)
            except queue.Empty:
                return None
            if isinstance(self.frame, Finished):
                raise AssertionError("The worker exited") from self.frame.error
        return self.frame

    def stop_worker(self):
        self.worker.request_stop()
        self.worker.join()

    def _receive_output(self, output):
        self.outputs.put(output)
        self.worker.painted.set()
