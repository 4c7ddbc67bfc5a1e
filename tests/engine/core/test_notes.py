import copy
import json
import pickle
import subprocess
import sys

import pytest

from engine.core.notes import Note, Severity

NOTE = Note("truncated_file", "The last frame is incomplete.", Severity.WARNING)


def get_fields(note):
    return note.code, note.message, note.severity


def test_note_behaves_as_its_message():
    assert NOTE == "The last frame is incomplete."
    assert {NOTE: 1}["The last frame is incomplete."] == 1
    assert json.dumps([NOTE]) == '["The last frame is incomplete."]'
    assert type(NOTE.message) is str


def test_default_severity_is_info():
    assert Note("assumed_unit", "Times are in ps.").severity is Severity.INFO


def test_unknown_severity_is_rejected():
    with pytest.raises(ValueError, match="'fatal'"):
        Note("assumed_unit", "Times are in ps.", "fatal")


def test_prefix_preserves_code_and_severity():
    expected = "truncated_file", "run.xtc: The last frame is incomplete.", Severity.WARNING
    assert get_fields(NOTE.with_prefix("run.xtc: ")) == expected


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda note: pickle.loads(pickle.dumps(note))])
def test_copying_and_pickling_preserve_all_fields(clone):
    assert get_fields(clone(NOTE)) == ("truncated_file", "The last frame is incomplete.", Severity.WARNING)


@pytest.mark.parametrize("name", ["code", "message", "severity", "_code", "other"])
def test_note_is_immutable(name):
    with pytest.raises(AttributeError, match="immutable"):
        setattr(NOTE, name, "value")
    with pytest.raises(AttributeError, match="immutable"):
        delattr(NOTE, name)


def test_start_up_modules_do_not_import_numpy():
    modules = ", ".join(f"engine.core.{name}" for name in ("notes", "errors", "cpu_allocation", "parallel", "units"))
    script = f"import sys, {modules}; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
