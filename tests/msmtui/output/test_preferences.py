import pytest

from msmtui.output.preferences import resolve_display_options, save_preferences
from tests.support.driver import Driver


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    for name in ("COLORFGBG", "COLORTERM", "NO_COLOR", "TERM"):
        monkeypatch.delenv(name, raising=False)


def test_theme_chosen_in_the_palette_is_saved():
    assert Driver().run_action("palette").submit_text("theme light").session.display_options.theme == "light"
    assert resolve_display_options().theme == "light"
    assert resolve_display_options(theme="auto").theme == "dark"


@pytest.mark.parametrize(
    ("content", "expected_theme"),
    [
        (b'{"theme": "light", "colors": "9", "font": 3}', "light"),
        (b'{"theme": ["light"]}', "dark"),
        (b'["light"]', "dark"),
        (b'{"theme": "\xff', "dark"),
    ],
)
def test_invalid_preferences_are_ignored(private_home, content, expected_theme):
    save_preferences(theme="light")
    (path,) = private_home.rglob("look.json")
    path.write_bytes(content)
    options = resolve_display_options()
    assert (options.theme, options.colors) == (expected_theme, "16")
