"""The growth subview: the convergence of the timescales and populations with the amount of data.

`engine.validation.data_convergence` imports SciPy, so it is imported only when this subview is shown.
"""

from typing import TYPE_CHECKING

import numpy as np

from engine.core.formatting import format_count
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, Plot, ReferenceLine, Series
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_timescale_axis
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace

if TYPE_CHECKING:
    from engine.validation.data_convergence import DataConvergence

SELECTED_DATA_FRACTION = make_index_key("growth")

_HELP_TEMPLATE = """\
The unedited model, estimated again from the first 10%, 20% and so on of every trajectory. With --watch it follows files
as they are written.

We call the answers settled if, since half of the data, the slowest timescale has stayed within
{timescale_drift:.0%} of its last value and under {population_drift:.0%} of the population has moved. No such
test can tell of a state that has never been visited.
"""


def build_growth_page(workspace: Workspace, state: ViewState) -> Page:
    from engine.validation.data_convergence import MAX_POPULATION_DRIFT, MAX_TIMESCALE_DRIFT, iter_convergence_with_data

    help_text = _HELP_TEMPLATE.format(timescale_drift=MAX_TIMESCALE_DRIFT, population_drift=MAX_POPULATION_DRIFT)
    data, converter = workspace.data, workspace.time_converter
    convergence = workspace.get_stream(iter_convergence_with_data, data, workspace.base, workspace.estimator).value
    if convergence is None:
        return build_placeholder_page("growth", "Growth", "Estimating from parts of the data", help_text)
    total_frames = sum(map(len, data.trajectories))
    used_frames = np.linspace(0, total_frames, len(convergence.total_variation) + 1)[1:]
    cursor_axis = state.make_cursor_axis(SELECTED_DATA_FRACTION, converter.to_time(used_frames), len(used_frames))
    panels = _build_panels(converter, convergence, cursor_axis, used_frames[cursor_axis.index], help_text)
    results = {
        "frames": total_frames,
        "used": cursor_axis.positions,
        "timescales": converter.to_time(convergence.timescales),
        "misplaced": convergence.total_variation,
        "settled": convergence.is_converged,
    }
    return Page(
        panels, _format_verdict(convergence, total_frames) if convergence.done else "", results, is_verdict=True
    )


def _build_panels(
    converter: TimeConverter,
    convergence: DataConvergence,
    cursor_axis: CursorAxis,
    cursor_frames: float,
    help_text: str,
) -> list[Panel]:
    from engine.validation.data_convergence import MAX_POPULATION_DRIFT

    x_axis, x, row = Axis(f"data used ({converter.unit})"), cursor_axis.positions, cursor_axis.index
    prefix = converter.format_time(cursor_frames, 3)

    timescale_series = [
        Series("line", x, timescales, f"mode {mode}", mode - 1)
        for mode, timescales in enumerate(converter.to_time(convergence.timescales).T, 1)
    ]
    timescale_plot = Plot(x_axis, make_timescale_axis(converter), timescale_series)
    timescale_cursor = Cursor(f"{prefix}: slowest {converter.format_time(convergence.timescales[row, 0])}", cursor_axis)

    percentages = 100 * convergence.total_variation
    threshold = ReferenceLine("y", 100 * MAX_POPULATION_DRIFT, "settled")
    population_plot = Plot(x_axis, Axis("% out of place"), [Series("line", x, percentages)], [threshold])
    population_cursor = Cursor(f"{prefix}: {percentages[row]:.1f}% out of place", cursor_axis)
    return [
        Panel("growth", "Timescales", timescale_plot, help_text, timescale_cursor),
        Panel("growth-populations", "Populations", population_plot, help_text, population_cursor),
    ]


def _format_verdict(convergence: DataConvergence, frame_count: int) -> str:
    verdict = f"{'Settled' if convergence.is_converged else 'Not settled'} at {format_count(frame_count, 'frame')}"
    if not np.isfinite(convergence.timescale_drift):
        return f"{verdict}: half of the data gives no timescale to compare with."
    return (
        f"{verdict}: since half of the data, the slowest timescale has moved by {convergence.timescale_drift:.0%} "
        f"and the population by {convergence.population_drift:.0%}."
    )
