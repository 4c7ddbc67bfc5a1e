"""The real command on a pseudo-terminal: keys go in as bytes, and what it paints comes out."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

_ESCAPE_CODES = re.compile(r"\x1b\[[0-9;?<>=$ ]*[a-zA-Z]")
# An installed program has its bytecode, whatever the environment says about writing it.
_LOCAL_TERMINAL = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": ""}
MSMTUI = str(Path(sys.executable).with_name("msmtui"))


class Terminal:
    def __init__(self, *arguments: object, size: tuple[int, int] = (120, 36), **environment: str) -> None:
        self._master, slave = pty.openpty()
        self.resize_window(*size)
        self.output = b""
        self.started_at = self.painted_at = time.perf_counter()
        self.process = subprocess.Popen(
            [MSMTUI, *map(str, arguments)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, **_LOCAL_TERMINAL, **environment},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.close_terminal()

    @property
    def text(self) -> str:
        """Everything painted since the last keys, without its escape codes."""
        return _ESCAPE_CODES.sub("", self.output.decode(errors="replace"))

    def send_keys(self, keys: str | bytes) -> None:
        self.output, self.started_at = b"", time.perf_counter()
        os.write(self._master, os.fsencode(keys))

    def resize_window(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def close_terminal(self) -> None:
        if self._master >= 0:
            os.close(self._master)
            self._master = -1

    def wait_for_text(self, text: str, timeout: float = 120) -> float:
        """Seconds from the launch, or the last keys, to the last byte of the paint that holds this text."""
        while text not in self.text:
            if not self._read_output(timeout):
                raise TimeoutError(f"{text!r} never appeared. The last output was: {self.text[-1500:]}")
        while self._read_output(0.001):
            pass
        return self.painted_at - self.started_at

    def wait_until_idle(self, idle_seconds: float = 0.3) -> None:
        """Wait until there has been no output for `idle_seconds`."""
        while self._read_output(idle_seconds):
            pass

    def _read_output(self, timeout: float) -> bool:
        if not select.select([self._master], [], [], timeout)[0]:
            return False
        try:
            chunk = os.read(self._master, 1 << 16)
        except OSError:  # the program has ended
            return False
        self.output, self.painted_at = self.output + chunk, time.perf_counter()
        return bool(chunk)
