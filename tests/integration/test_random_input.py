"""Random input causes no internal error, and leaves no cached model that differs from a recomputed one."""

from dataclasses import replace

import numpy as np
import pytest

from msmtui.session.session import Session
from msmtui.tui.messages import Key
from msmtui.workspace.cache import ResultCache
from tests.support.fuzzer import InputFuzzer


@pytest.mark.parametrize(("path", "seed"), [("demo:toy", 0), ("demo:cycle", 1), ("demo:fs-peptide", 2)])
def test_random_keys_clicks_and_resizes(path, seed, tmp_path, monkeypatch):
    errors = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Session, "_format_internal_error", lambda _, error: errors.append(error) or "")
    fuzzer = InputFuzzer(path, seed)
    for _ in range(60):
        for _ in range(5):
            fuzzer.send_random_input()
        if not fuzzer.wait_for_frame(timeout=0.5):
            fuzzer.send_input(Key("escape"))
        assert fuzzer.wait_for_frame()
    fuzzer.stop_worker()
    if errors:
        raise errors[0]
    workspace = fuzzer.worker.session.last_valid_entry.workspace
    np.testing.assert_allclose(workspace.model.dense, replace(workspace, cache=ResultCache()).model.dense, atol=1e-9)
