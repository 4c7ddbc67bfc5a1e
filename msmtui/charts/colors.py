"""Named colors and colormaps for each theme and color depth. Figures use the light theme."""

from functools import cache
from typing import Literal

from rich.color import Color, ColorSystem

type Theme = Literal["dark", "light"]
type ColorDepth = Literal["true", "256", "16", "none"]

# For each name: (true color, 256-color index, 16-color index) in the dark theme, then in the light theme.
_NAMED_COLORS: dict[str, tuple[tuple[str, int, int], tuple[str, int, int]]] = {
    "background": (("#10141b", 233, 0), ("#ffffff", 231, 15)),
    "selection": (("#27364d", 237, 4), ("#d9e7fa", 153, 7)),
    "text": (("#dde3ec", 253, 15), ("#1c2430", 234, 0)),
    "muted": (("#909cb0", 246, 7), ("#596577", 241, 8)),
    "faint": (("#465166", 239, 8), ("#aab3c1", 248, 8)),
    "accent": (("#b9a3ff", 147, 13), ("#6538c9", 56, 5)),
    "warning": (("#f5c451", 221, 11), ("#a66400", 130, 1)),
    "error": (("#ff7b72", 210, 9), ("#c62828", 160, 9)),
    "good": (("#5fd7a0", 79, 10), ("#00805a", 29, 2)),
    "model": (("#4cbcf5", 75, 14), ("#0b6fb8", 25, 4)),
    "base": (("#7d8798", 244, 8), ("#9aa4b2", 247, 8)),
    "first_order": (("#f5d061", 221, 11), ("#c28500", 172, 3)),
    "counted": (("#5fd7a0", 79, 10), ("#00916a", 29, 2)),
    "history": (("#f08fd0", 212, 13), ("#b8438f", 162, 5)),
    "other": (("#ff9d5c", 215, 9), ("#d55e00", 166, 1)),
    "potential": (("#e8ecf2", 254, 15), ("#2b3442", 236, 0)),
    "positive": (("#ff9d5c", 215, 11), ("#d55e00", 166, 1)),
    "negative": (("#6d9eff", 69, 12), ("#3566c9", 26, 4)),
    "set_a": (("#4fd6cf", 80, 6), ("#00878a", 30, 6)),
    "set_b": (("#ff8599", 211, 9), ("#c73558", 161, 1)),
    "guide": (("#8591a6", 245, 7), ("#6f7a8a", 243, 8)),
    # The first six follow the hues of Okabe and Ito, which color-blind readers can distinguish.
    "category0": (("#56b4e9", 74, 14), ("#0072b2", 25, 4)),
    "category1": (("#f0a52e", 214, 11), ("#d98c00", 172, 3)),
    "category2": (("#35c99a", 42, 10), ("#009e73", 35, 2)),
    "category3": (("#e58fc0", 175, 13), ("#c2609a", 169, 5)),
    "category4": (("#f0e868", 227, 15), ("#5b4bb7", 61, 6)),
    "category5": (("#f2703c", 202, 9), ("#c94a00", 166, 1)),
    "category6": (("#8f8cff", 105, 12), ("#45a8de", 74, 12)),
    "category7": (("#b5e8e0", 152, 6), ("#7a5a3a", 94, 13)),
    "category8": (("#c2a283", 137, 3), ("#7f9a1c", 106, 10)),
    "category9": (("#a5cf4f", 149, 2), ("#44505f", 239, 0)),
}
COLOR_NAMES = tuple(_NAMED_COLORS)
CATEGORY_COLOR_COUNT = sum(name.startswith("category") for name in COLOR_NAMES)

# Colormaps are monotonic in lightness (diverging ones on each side of the center), so they are legible without hue.
_VIRIDIS = (
    "#46186a",
    "#453781",
    "#39568c",
    "#2d708e",
    "#238a8d",
    "#20a386",
    "#3dbc74",
    "#75d054",
    "#bade28",
    "#fde725",
)
_SEQUENTIAL = {
    "256": (53, 54, 55, 25, 31, 36, 71, 77, 113, 149, 184, 226),
    "16": (4, 12, 6, 10, 11),
}
_DIVERGING = {
    ("dark", "true"): ("#b5dcff", "#5f9bf5", "#33568f", "#262c38", "#8a4f2a", "#ee8a3f", "#ffd9a0"),
    ("light", "true"): ("#173f8f", "#4b82d8", "#a9c6ef", "#f0f0f0", "#f7c39b", "#e07a2a", "#963a00"),
    ("dark", "256"): (153, 117, 75, 33, 26, 24, 236, 94, 130, 166, 208, 215, 223),
    ("light", "256"): (19, 26, 33, 75, 117, 153, 255, 223, 216, 215, 208, 166, 124),
    ("dark", "16"): (14, 12, 4, 8, 1, 9, 11),
    ("light", "16"): (4, 12, 14, 7, 11, 9, 1),
}
_TRUE_COLOR_LEVEL_COUNT = 49


def get_named_color(name: str, theme: Theme, depth: ColorDepth = "true") -> str | None:
    """Return the color in Rich's syntax, or None for the terminal's default color."""
    if depth == "none":
        return None
    true_color, index_256, index_16 = _NAMED_COLORS[name][theme == "light"]
    return true_color if depth == "true" else f"color({index_256 if depth == '256' else index_16})"


def get_tint(name: str, theme: Theme, depth: ColorDepth, opacity: float) -> str | None:
    """Return the named color blended with the background at `opacity`, as closely as `depth` allows."""
    if depth in ("16", "none"):
        return get_named_color(name, theme, depth)
    background, color = (_NAMED_COLORS[key][theme == "light"][0] for key in ("background", name))
    blended = _interpolate_color(background, color, opacity)
    if depth == "true":
        return blended
    if opacity < 0.3:
        return "color(236)" if theme == "dark" else "color(254)"  # the 6x6x6 color cube has no faint hues
    return f"color({Color.parse(blended).downgrade(ColorSystem.EIGHT_BIT).number})"


@cache
def get_colormap(diverging: bool, theme: Theme, depth: ColorDepth = "true") -> tuple[str, ...]:
    """Return the colors from the lowest value to the highest; an empty tuple if `depth` is "none"."""
    if depth == "none":
        return ()
    if depth != "true":
        return tuple(f"color({index})" for index in (_DIVERGING[theme, depth] if diverging else _SEQUENTIAL[depth]))
    stops = [str(stop) for stop in (_DIVERGING[theme, depth] if diverging else _VIRIDIS)]
    last = len(stops) - 1
    positions = [level * last / (_TRUE_COLOR_LEVEL_COUNT - 1) for level in range(_TRUE_COLOR_LEVEL_COUNT)]
    return tuple(
        _interpolate_color(stops[int(position)], stops[min(int(position) + 1, last)], position % 1)
        for position in positions
    )


def _interpolate_color(start: str, end: str, fraction: float) -> str:
    channels = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(first + (last - first) * fraction) for first, last in channels).hex()
