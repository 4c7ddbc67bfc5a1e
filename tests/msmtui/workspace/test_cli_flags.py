import numpy as np
import pytest

from engine.core.notes import Note, Severity
from msmtui.workspace.cli_flags import translate_notes, translate_parameters
from tests.support.driver import Driver, run_command


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Give `dt`.", "Give --dt."),
        ('Try `kind="counts"` or `skip=5`.', "Try --as counts or --skip 5."),
        ('`columns=["a", "b"]`', "--columns a,b"),
        ('`select="name CA"`', "--select 'name CA'"),
        ("`force=True`, `topology`, `tica_lag`, `n_clusters`", "--force, --top, --tica-lag, --clusters"),
    ],
)
def test_parameter_markup_becomes_flags(text, expected):
    assert translate_parameters(text) == expected


@pytest.mark.parametrize("text", ["dt", "`int`", "`$.lag`", "a ` dt `", "`dt=`", "`dt=f(1)`", "`dt=[`", "`paths`"])
def test_other_text_is_unchanged(text):
    assert translate_parameters(text) == text


def test_translated_note_keeps_its_code_and_severity():
    (note,) = translate_notes([Note("missing_dt", "Give `dt`.", Severity.WARNING)])
    assert (note.message, note.code, note.severity) == ("Give --dt.", "missing_dt", Severity.WARNING)


def test_errors_name_flags_in_the_command_and_the_explorer(tmp_path):
    (tmp_path / "old.json").touch()
    stderr = run_command("spectrum", "demo:toy", "-o", tmp_path / "old.json").stderr
    assert "--force" in stderr and "`" not in stderr
    np.savetxt(tmp_path / "matrix.txt", [[0.9, 0.1], [0.2, 0.8]])
    message = Driver().open_input(f"{tmp_path / 'matrix.txt'} --columns a").message
    assert "--columns" in message and "`" not in message
