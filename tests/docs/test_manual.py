"""Every command, example, screenshot and link in the manual works."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import engine
from docs.key_reference import build_key_reference
from docs.screenshots import PAGES, ROOT, iter_screenshots
from tests.support.driver import run_command

CODE_BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
TEXTS = {page: page.read_text(encoding="utf-8") for page in [*PAGES, ROOT / "demo_data" / "README.md"]}


def run_command_line(line):
    words = shlex.split(line, comments=True)
    if words[0] == "msmtui" and not {"|", ">", "&&"} & set(words) and "*" not in line:
        result = run_command(*words[1:])
        return result.status, result.stderr
    result = subprocess.run(line, shell=True, capture_output=True, text=True)
    return result.returncode, result.stderr


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXTS[page], re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if CODE_BLOCK.search(TEXTS[page])], ids=lambda page: page.stem)
def test_examples_run(page, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {}
    for language, block in CODE_BLOCK.findall(TEXTS[page]):
        if language == "python":
            exec(block, namespace)
            continue
        for line in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.MULTILINE):
            status, stderr = run_command_line(line)
            assert status == 0, f"{line}\n{stderr}"


def test_user_pages_import_only_public_names():
    user_pages = [page for page in PAGES if page.name != "architecture.md"]
    assert [page.name for page in user_pages if re.search(r"(from|import) (engine|msmtui)\.", TEXTS[page])] == []


def test_the_reference_lists_every_public_name():
    reference = TEXTS[ROOT / "docs" / "python.md"]
    assert [name for name in engine.__all__ if not re.search(rf"`{name}\b", reference)] == []


@pytest.mark.parametrize("screenshot", list(iter_screenshots()), ids=lambda screenshot: screenshot.image.stem)
def test_screenshots_exist_and_their_keys_work(screenshot):
    message = screenshot.start_driver().session.message
    assert message is None or message[1] != "error", message
    assert screenshot.image.exists()


@pytest.mark.parametrize("page", TEXTS, ids=lambda page: page.stem)
def test_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_the_key_reference_is_current():
    assert TEXTS[ROOT / "docs" / "keys.md"] == build_key_reference(), "Run python -m docs keys"
