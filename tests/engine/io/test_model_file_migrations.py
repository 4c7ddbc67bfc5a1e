"""Model files of earlier format versions."""

import pytest

from engine import load, save
from engine.core.notes import Severity
from tests.support.sample_inputs import edit_header

METHOD = "Method(name='rma', count=0, epsilon=None, alpha=0, lag=5, t0=2)"
METHOD_RECORD = {"name": "rma", "alpha": 0, "lag": 5, "t0": 2}


def test_version_1_keeps_the_times_of_md_frames(tmp_path):
    def downgrade_header(header):
        del header["origins"][0]["continuations"], header["origins"][0]["start_ps"]
        header["recipe"]["features"]["files"][0] |= {"dt_ps": 100.0, "start_ps": 7000.0}

    save(load("demo:chignolin-md", skip=5, stride=100), tmp_path / "current.npz")
    path = edit_header(tmp_path / "current.npz", tmp_path / "earlier.npz", downgrade_header, version=1)
    assert load(path).origins[0].start_ps == 7500


def test_notes_without_codes_become_saved_notes(samples):
    (note,) = load(samples / "release-0.1.0" / "posterior.npz").notes
    assert (note.code, note.severity) == ("saved_note", Severity.INFO)
    assert note == "Its effective counts were multiplied by the lag, to weigh as much as sliding counts."


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("('phi', 'psi')", {"axes": ["phi", "psi"]}),
        ("('phi',)", {"axes": ["phi"]}),
        (f"(('RM1', 'phi'), {METHOD}, True)", {"axes": ["RM1", "phi"], "method": METHOD_RECORD, "scale": "none"}),
        (f"(('RM1',), {METHOD}, False)", {"axes": ["RM1"], "method": METHOD_RECORD, "scale": "standard"}),
        (f"(('RM1',), {METHOD}, 'units')", {"axes": ["RM1"], "method": METHOD_RECORD, "scale": "units"}),
        ("(('RM1'", "(('RM1'"),
        ("(str(1), 'psi')", "(str(1), 'psi')"),
        (7, 7),
    ],
)
def test_plane_string_is_parsed_or_left_unchanged(samples, tmp_path, version, text, expected):
    def set_plane(header):
        header["origins"][0] |= {"continuations": [], "start_ps": None}
        header["session"]["screen"]["circles"] = [{"name": "a", "plane": text}, {"name": "b"}]

    path = edit_header(samples / "version-1.npz", tmp_path / "model.npz", set_plane, version)
    assert load(path).session["screen"]["circles"] == [{"name": "a", "plane": expected}, {"name": "b"}]
