"""The manual's screenshots, drawn from the lines that the explorer paints.

The comment above each image gives its inputs, its keys, and optionally its size and display options:

    <!-- screenshot: demo:chignolin --lag 5 | 5 v Right | 80x24 theme=light -->
"""

import re
import shlex
import unicodedata
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.color import Color

from msmtui.charts.display_options import DisplayOptions
from msmtui.tui.messages import Line
from msmtui.tui.screen import RenderedScreen
from tests.support.driver import Driver

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_SPEC = re.compile(r"<!-- screenshot: (.*?) -->\n!\[.*?\]\((.*?)\)")
_KEY_NAMES = {"BTab": "shift+tab", "BSpace": "backspace", "DC": "delete", "NPage": "pagedown", "PPage": "pageup"}
_NAMED_KEYS = ("Enter", "Tab", "Escape", "Space", "Left", "Right", "Up", "Down")
_CELL_WIDTH, _CELL_HEIGHT, _FONT_SIZE, _MARGIN = 12, 24, 20, 12
_EIGHTHS = {"ONE EIGHTH": 1, "ONE QUARTER": 2, "THREE EIGHTHS": 3, "HALF": 4, "FIVE EIGHTHS": 5}
_EIGHTHS |= {"THREE QUARTERS": 6, "SEVEN EIGHTHS": 7}


@dataclass(frozen=True)
class Screenshot:
    spec: str
    image: Path

    def start_driver(self) -> Driver:
        inputs, keys, extras, *_ = [*self.spec.split("|"), "", ""]
        size = re.search(r"(\d+)x(\d+)", extras)
        driver = Driver(*shlex.split(inputs), size=(int(size[1]), int(size[2])) if size else (120, 36))
        driver.session.display_options = DisplayOptions(**dict(re.findall(r"(\w+)=(\w+)", extras)))
        for word in keys.split():
            driver.press_keys(
                *([word.lower()] if word in _NAMED_KEYS else [_KEY_NAMES[word]] if word in _KEY_NAMES else word)
            )
            if not driver.session.dialog:
                _ = driver.page
        return driver


def iter_screenshots() -> Iterator[Screenshot]:
    for page in PAGES:
        yield from (
            Screenshot(spec, page.parent / image) for spec, image in _SPEC.findall(page.read_text(encoding="utf-8"))
        )


def render_image(lines: list[Line], options: DisplayOptions) -> Image.Image:
    directory = Path(get_data_path(), "fonts", "ttf")
    plain, bold = (
        ImageFont.truetype(directory / f"DejaVuSansMono{weight}.ttf", _FONT_SIZE) for weight in ("", "-Bold")
    )
    default_background, default_foreground = (
        Color.parse(options.get_color(name)).get_truecolor(foreground=name == "text") for name in ("background", "text")
    )
    columns = sum(segment.cell_length for segment in lines[0])
    image = Image.new(
        "RGB", (columns * _CELL_WIDTH + 2 * _MARGIN, len(lines) * _CELL_HEIGHT + 2 * _MARGIN), default_background
    )
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        x, y = _MARGIN, _MARGIN + row * _CELL_HEIGHT
        for text, style, _ in line:
            colors = (style.color, style.bgcolor) if style else (None, None)
            pair = [
                default if color is None or color.is_default else color.get_truecolor()
                for color, default in zip(colors, (default_foreground, default_background), strict=True)
            ]
            foreground, background = pair[::-1] if style and style.reverse else pair
            for glyph in text:
                draw.rectangle((x, y, x + _CELL_WIDTH - 1, y + _CELL_HEIGHT - 1), background)
                for left, top, right, bottom in (rectangles := _get_glyph_rectangles(glyph)):
                    corners = (
                        left * _CELL_WIDTH,
                        top * _CELL_HEIGHT,
                        right * _CELL_WIDTH - 1,
                        bottom * _CELL_HEIGHT - 1,
                    )
                    draw.rectangle([round(corner) + (x, y)[i % 2] for i, corner in enumerate(corners)], foreground)
                if not rectangles:
                    draw.text((x, y), glyph, foreground, bold if style and style.bold else plain)
                x += _CELL_WIDTH * cell_len(glyph)
    return image.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def _get_glyph_rectangles(glyph: str) -> list[tuple[float, float, float, float]]:
    """Braille and blocks as rectangles in the unit cell, read off their Unicode names, as terminals draw them."""
    name = unicodedata.name(glyph, "")
    if name.startswith("BRAILLE PATTERN DOTS"):
        dots = [divmod("12374568".index(dot), 4) for dot in name.split("-")[1]]
        return [(x / 2 + 1 / 12, y / 4 + 1 / 24, x / 2 + 5 / 12, y / 4 + 5 / 24) for x, y in dots]
    if name.startswith("QUADRANT"):
        corners = [("RIGHT" in part, "LOWER" in part) for part in name.split("AND")]
        return [(x / 2, y / 2, x / 2 + 0.5, y / 2 + 0.5) for x, y in corners]
    if block := re.fullmatch(r"(LOWER|UPPER|LEFT|RIGHT) (.*) BLOCK", name):
        part = _EIGHTHS[block[2]] / 8
        sides = {"LOWER": (0, 1 - part, 1, 1), "UPPER": (0, 0, 1, part), "LEFT": (0, 0, part, 1)}
        return [sides.get(block[1], (1 - part, 0, 1, 1))]
    return [(0, 0, 1, 1)] if name == "FULL BLOCK" else []


def save_screenshot(screenshot: Screenshot) -> None:
    with TemporaryDirectory() as directory, chdir(directory):
        driver = screenshot.start_driver()
        lines = RenderedScreen(driver.session, *driver.size).lines
    render_image(lines, driver.session.display_options).save(screenshot.image, optimize=True)
