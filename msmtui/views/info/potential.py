"""The panel of a toy's potential, with its stationary populations."""

from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array
from engine.models.toy import Toy
from engine.toys.barriers import compute_barrier_height
from engine.toys.potentials import LineToy
from msmtui.charts.page import Cursor, Panel
from msmtui.charts.spec import Annotation, Axis, ColorRole, ColorScale, HeatMap, Overlay, Plot, Series
from msmtui.views.base.state import ViewState
from msmtui.views.info.toy_editor import (
    HEIGHT_CONTROL,
    TEMPERATURE_CONTROL,
    WIDTH_CONTROL,
    get_selected_site,
    make_cell_cursor_axes,
    make_site_cursor_axis,
)
from msmtui.views.shared.base_overlay import build_overlay_series, format_edited_value
from msmtui.workspace.formatting import format_number, format_percent
from msmtui.workspace.workspace import Workspace

_CURVE_SAMPLE_COUNT = 240
_SAMPLES_PER_UNIT = 6  # of a two-dimensional potential, along each axis
_BAR_HEIGHT_FRACTION = 0.35  # the height of the tallest population bar, relative to the potential's range
_CURVE_HELP = """\
A particle diffuses on this potential. Each well is a state, with its borders on the barriers, and the bars under the
curve are the equilibrium populations. The arrows select a well or a barrier, and + and - raise and lower it. p turns to
a well's width and to the temperature. w adds a well and d removes one.

The model follows from the curve: a state has the weight Z = ∫ exp(−V), a barrier the resistance R = ∫ exp(V), and the
rate over it is D / (Z R), capped so that no row passes 1. The nine wells are our fit to the three eigenvalues that
Weber and Pande give for the toy of their Fig. 1.
"""
_SURFACE_HELP = """\
A particle diffuses on this surface, cut into unit squares that are its states. The arrows select a square, and + and -
add a smooth hill or hollow there: try closing one of the two ways between the basins. p turns to the temperature.

A state has the weight Z = ∫ exp(−V), the path to a neighbor the resistance R = ∫ exp(V), and the rate is D / (Z R).
"""


def build_potential_panel(workspace: Workspace, state: ViewState, base_toy: Toy, toy: Toy) -> Panel:
    if isinstance(base_toy, LineToy) and isinstance(toy, LineToy):
        return _build_curve_panel(workspace, state, base_toy, toy)
    index = get_selected_site(state, base_toy).state_index
    energy = format_number(float(toy.compute_potential(toy.centers[index])), 3)
    readout = f"state {index + 1}: {energy} kT, {_format_population(workspace, index)}"
    cursor = Cursor(readout, *make_cell_cursor_axes(state, base_toy))
    controls = [HEIGHT_CONTROL.name, TEMPERATURE_CONTROL.name]
    return Panel("potential", "Potential", build_potential_heat_map(toy), _SURFACE_HELP, cursor, controls)


def build_potential_heat_map(toy: Toy, overlays: Sequence[Overlay] = ()) -> HeatMap:
    (left, bottom), (right, top) = toy.cells[0].min(axis=0), toy.cells[1].max(axis=0)
    x, y = (
        np.linspace(low, high, round((high - low) * _SAMPLES_PER_UNIT)) for low, high in ((left, right), (bottom, top))
    )
    energies = toy.compute_potential(np.stack(np.meshgrid(x, y), axis=-1))
    scale = ColorScale("kT", reverse=True)
    return HeatMap(Axis("x"), Axis("y"), energies - energies.min(), scale, (left, right, bottom, top), overlays)


def sample_potential_curve(toy: LineToy, offset: float = 0.0) -> tuple[Array, Array]:
    """Return x, and the potential plus `offset`. The walls are cut off at the highest barrier to keep the y range."""
    x = np.linspace(toy.borders[0], toy.borders[-1], _CURVE_SAMPLE_COUNT)
    energies = toy.compute_potential(x[:, None])
    return x, np.where(energies <= max(toy.barriers + toy.wells) / toy.temperature + 0.1, energies + offset, np.nan)


def make_potential_axes(*toys: LineToy, offset: float = 0.0) -> tuple[Axis, Axis]:
    """Return x and y axes that span the wells and barriers of all `toys`."""
    energies = np.concatenate([np.array(toy.wells + toy.barriers) / toy.temperature for toy in toys]) + offset
    x_limits = (0.5, max(toy.borders[-1] for toy in toys))
    if all(set(toy.widths) == {1} for toy in toys):
        x_axis = Axis("well", limits=x_limits, tick_labels=["", *toys[0].model.labels])
    else:
        x_axis = Axis("position", limits=x_limits)
    return x_axis, Axis("energy (kT)", limits=(min(0, np.floor(energies.min())), np.ceil(energies.max())))


def _build_curve_panel(workspace: Workspace, state: ViewState, base_toy: LineToy, toy: LineToy) -> Panel:
    # Only energy differences matter, so the curve is shifted above the population bars.
    max_bar_height = _BAR_HEIGHT_FRACTION * np.ptp(base_toy.wells + base_toy.barriers) / base_toy.temperature
    offset = np.ceil(1.4 * max_bar_height) - min(base_toy.wells) / base_toy.temperature
    base, edited = workspace.base.stationary, workspace.model.stationary
    scale = max_bar_height / base.max()
    series = build_overlay_series(workspace, "bars", toy.centers[:, 0], scale * base, scale * edited, "population")
    if toy is not base_toy:
        series.append(Series("line", *sample_potential_curve(base_toy, offset), color=ColorRole.BASE))
    series.append(Series("line", *sample_potential_curve(toy, offset), "potential", ColorRole.POTENTIAL))
    boundaries = [Annotation(x, 0, "┊") for x in toy.borders[1:-1]]
    plot = Plot(*make_potential_axes(base_toy, toy, offset=offset), series, boundaries)
    site = get_selected_site(state, base_toy)
    if site.is_barrier:
        height = format_number(compute_barrier_height(toy, site.state_index), 3)
        readout = f"barrier: {height} kT above well {site.state_index + 1}"
    else:
        readout = f"{site.format_name(toy)} {_format_population(workspace, site.state_index)}"
    cursor = Cursor(readout, x=make_site_cursor_axis(state, base_toy, toy))
    controls = [HEIGHT_CONTROL.name, WIDTH_CONTROL.name, TEMPERATURE_CONTROL.name]
    return Panel("potential", "Potential", plot, _CURVE_HELP, cursor, controls)


def _format_population(workspace: Workspace, state_index: int) -> str:
    base, edited = (format_percent(model.stationary[state_index]) for model in (workspace.base, workspace.model))
    return f"holds {format_edited_value(workspace, base, edited)}"
