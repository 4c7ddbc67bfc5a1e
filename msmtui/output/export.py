"""Export of a page to a file, in the format that the file's suffix selects."""

from importlib.util import find_spec
from pathlib import Path

from engine.core.errors import InputError, create_missing_extra_error
from msmtui.charts.page import Page
from msmtui.output.csv_export import write_page_csv
from msmtui.output.json_export import encode_json

_FIGURE_SUFFIXES = (".svg", ".png", ".pdf")
EXPORT_SUFFIXES = (".csv", ".json", *_FIGURE_SUFFIXES)


def can_draw_figures() -> bool:
    return find_spec("matplotlib") is not None


def export_page(page: Page, path: Path | str, title: str) -> None:
    """Write `page` directly to `path`. Use `engine.io.atomic_write` to keep an existing file intact on failure."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".csv":
        write_page_csv(page, path)
    elif suffix == ".json":
        path.write_text(encode_json(page.results) + "\n", encoding="utf-8")
    elif suffix not in _FIGURE_SUFFIXES:
        raise InputError(f"Cannot export to a file with the suffix '{suffix}'. Use {', '.join(EXPORT_SUFFIXES)}.")
    elif not can_draw_figures():
        raise create_missing_extra_error(f"A {suffix} figure", "matplotlib", "figures")
    else:
        from msmtui.output.figures.figure import save_figure

        save_figure(page.panels, path, title, page.notes)
