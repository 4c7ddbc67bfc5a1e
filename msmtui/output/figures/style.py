"""The fonts, colors and matplotlib settings of exported figures."""

from typing import Any

from msmtui.charts.colors import get_named_color
from msmtui.charts.spec import Color
from msmtui.charts.styles import get_color_name

FONT_SIZE = 8
SMALL_FONT_SIZE = 7
TEXT_COLOR, MUTED_COLOR, FAINT_COLOR = (str(get_named_color(name, "light")) for name in ("text", "muted", "faint"))
DASH_PATTERNS = {"solid": "-", "dashed": (0, (4, 2)), "dotted": (0, (1.2, 1.4))}

RC_PARAMS: dict[Any, Any] = {
    "text.parse_math": False,  # a user's label may contain dollar signs
    "text.usetex": False,
    "text.color": TEXT_COLOR,
    "font.size": FONT_SIZE,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titleweight": "bold",
    "axes.labelcolor": TEXT_COLOR,
    "axes.edgecolor": MUTED_COLOR,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "color": MUTED_COLOR,
            "labelcolor": TEXT_COLOR,
            "labelsize": SMALL_FONT_SIZE,
            "major.width": 0.6,
            "minor.width": 0.4,
            "major.size": 3,
        }.items()
    },
    "legend.fontsize": SMALL_FONT_SIZE,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 300,
    # Keep text editable instead of converting it to paths, as journals require.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "msmtui",
}


def get_figure_color(color: Color) -> str:
    return str(get_named_color(get_color_name(color), "light"))
