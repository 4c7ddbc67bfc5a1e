import re

import pytest

from engine.core.errors import InputError
from msmtui.session import tours
from msmtui.session.commands import press_key
from msmtui.session.lessons import load_bundled_lessons, read_lesson
from tests.support.driver import Driver


@pytest.mark.parametrize("lesson", load_bundled_lessons(), ids=lambda lesson: lesson.name)
def test_every_step_fills_its_placeholders_fits_the_screen_and_handles_its_keys(lesson):
    driver = Driver(size=(80, 24))
    tours.start_lesson_step(lesson, 0, driver.session, press_key)
    for index, step in enumerate(lesson.steps):
        initial_text = driver.text
        assert f"{index + 1}/{len(lesson.steps)}" in initial_text
        assert "…" not in step.format_text(driver.page.results)
        assert step.format_text(driver.page.results).split()[-1] + " " in initial_text
        assert step.panel in (None, driver.session.panel.id)
        for key in step.suggested_keys.split():
            driver.press_keys(key)
            assert driver.session.message is None or driver.session.message[1] != "error", driver.message
        assert driver.text != initial_text
        driver.run_action("next-step")
    assert driver.session.tour is None
    assert driver.run_action("cancel").run_action("quit").session.finished


def test_bundled_lessons_have_no_hard_coded_results():
    assert len(load_bundled_lessons()) == 6
    for lesson in load_bundled_lessons():
        for step in lesson.steps:
            assert not re.search(r"\d\d|\d\.\d", re.sub(r"\{.*?\}", "", step.text))


def test_lesson_input_is_relative_to_the_lesson_file(tmp_path):
    (tmp_path / "coin.txt").write_text("0.9 0.1\n0.2 0.8\n")
    path = tmp_path / "coin.toml"
    path.write_text('title = "A coin"\n[[step]]\nopen = "coin.txt"\nview = "info"\ntext = "Heads: {stationary.0%}."')
    driver = Driver()
    tours.start_lesson_step(read_lesson(path), 0, driver.session, press_key)
    assert "Heads: 67%." in driver.text


def test_a_lesson_cannot_write_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "untrusted.toml"
    path.write_text('title = "Untrusted"\n[[step]]\nview = "info"\ntext = ""\nkeys = "s enter"')
    with pytest.raises(InputError, match="may not press enter"):
        tours.start_lesson_step(read_lesson(path), 0, Driver().session, press_key)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "text",
    [
        "title = ",
        'title = "x"',
        'title = "x"\nstep = []',
        'title = "x"\n[[step]]\nview = "info"\ntext = ""\nenlarge = "yes"',
        'title = "x"\n[[step]]\ntxt = "typo"',
        'title = "x"\n[[step]]\nview = "info"\ntext = 3',
    ],
)
def test_invalid_lesson_error_names_the_file(tmp_path, text):
    (tmp_path / "broken.toml").write_text(text)
    with pytest.raises(InputError, match=r"broken\.toml"):
        read_lesson(tmp_path / "broken.toml")


def test_the_lesson_on_lags_reaches_a_lag_that_passes():
    lesson = next(lesson for lesson in load_bundled_lessons() if lesson.name == "lag")
    index, step = next((index, step) for index, step in enumerate(lesson.steps) if step.subview == "ck")
    driver = Driver()
    tours.start_lesson_step(lesson, index, driver.session, press_key)
    assert driver.page.results["verdict"] == "fails"
    assert driver.press_keys(*step.suggested_keys.split()).page.results["verdict"] == "passes"


@pytest.mark.parametrize(
    "leave_lesson",
    [lambda driver: driver.run_action("undo"), lambda driver: driver.open_input("demo:cycle")],
    ids=["undo", "open"],
)
def test_changes_after_leaving_a_lesson_count_as_unsaved(leave_lesson):
    driver = Driver("demo:double-well").run_action("next-step").submit_text("")
    assert driver.session.tour
    leave_lesson(driver).run_action("add-noise").run_action("quit")
    assert not driver.session.finished
    assert "unsaved work" in driver.text
