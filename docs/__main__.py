"""Regenerate the key reference and every screenshot, or those named: `python -m docs [keys | NAME...]`."""

import sys

from docs.key_reference import build_key_reference
from docs.screenshots import ROOT, iter_screenshots, save_screenshot

names = sys.argv[1:]
if not names or "keys" in names:
    (ROOT / "docs" / "keys.md").write_text(build_key_reference(), encoding="utf-8")
for screenshot in iter_screenshots():
    if not names or screenshot.image.stem in names:
        save_screenshot(screenshot)
        print(screenshot.image.relative_to(ROOT))
