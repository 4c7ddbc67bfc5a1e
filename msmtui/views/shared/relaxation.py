"""The panels that show a distribution relaxing from one state to equilibrium."""

from dataclasses import replace

import numpy as np

from engine.core.arrays import Array
from engine.models.markov_model import MarkovModel
from engine.models.populations import compute_total_variation
from engine.models.relaxation import choose_relaxation_steps, compute_mode_amplitudes
from engine.models.spectrum import Spectrum
from msmtui.charts.page import Cursor, CursorAxis, Panel
from msmtui.charts.spec import Axis, ColorRole, Plot, ReferenceLine, Series
from msmtui.views.shared.axes import make_state_axis
from msmtui.workspace.formatting import format_percent
from msmtui.workspace.workspace import Workspace

_MAX_PLOTTED_MODES = 4
_POPULATION_HELP = """\
Everything starts in one state, and this is where it is after some time: p(t) = p(0) Tᵗ. The points mark equilibrium.
The population spreads through its own basin at once, and leaks to the others only on the slow timescales. The arrows
pick the starting state here, and the time in the panel of modes.
"""
_MODES_HELP = """\
The distance from equilibrium is a sum of modes, and each dies away by itself: p(t) = Σ λᵗ (p(0)·g) e, Weber and Pande's
Eq. 1. Each line is one mode's weight, |λᵗ p(0)·g|. The fast ones go first, until only the slowest is left.
"""


def get_relaxation_times(workspace: Workspace, mode_count: int) -> Array:
    """Return the positions of the panels' time cursor, in the display unit."""
    return workspace.time_converter.to_time(_get_relaxation_frames(workspace.get_base_spectrum(mode_count)))


def build_mode_decay_panel(workspace: Workspace, mode_count: int, start: int, time_cursor: CursorAxis) -> Panel:
    """Return the amplitude of each slow mode against time, starting from the state index `start`."""
    spectrum = workspace.get_spectrum(mode_count)
    amplitudes = compute_mode_amplitudes(
        spectrum, start, choose_relaxation_steps(workspace.get_base_spectrum(mode_count))
    )
    series = [
        Series("line", time_cursor.positions, amplitude, f"mode {mode}", mode - 1)
        for mode, amplitude in enumerate(amplitudes.T[:_MAX_PLOTTED_MODES], 1)
    ]
    x_axis = Axis(f"time ({workspace.time_converter.unit})", log=True)
    plot = Plot(x_axis, Axis("weight"), series, [ReferenceLine("x", time_cursor.position)])
    return Panel("relaxing-modes", "Mode by mode", plot, _MODES_HELP)


def build_relaxation_panels(workspace: Workspace, mode_count: int, start: int, time_cursor: CursorAxis) -> list[Panel]:
    """Return the panel of mode amplitudes, and the panel of the distribution at the cursor's time."""
    model, base_spectrum = workspace.model, workspace.get_base_spectrum(mode_count)
    edited, base = (
        workspace.get_cached(_propagate_from_state, each_model, start, base_spectrum)[time_cursor.index]
        for each_model in (model, workspace.base)
    )
    states = np.arange(model.n_states)
    series = [Series("bars", states, 100 * base, "base", ColorRole.BASE)] if workspace.edits else []
    series += [
        Series("bars", states, 100 * edited, "now"),
        Series("points", states, 100 * model.stationary, "equilibrium", ColorRole.GUIDE),
    ]
    elapsed = workspace.time_converter.format_time(_get_relaxation_frames(base_spectrum)[time_cursor.index], 3)
    distance = format_percent(compute_total_variation(edited, model.stationary), 2)
    cursor = Cursor(f"after {elapsed}: {distance} out of place", x=time_cursor)
    plot = Plot(make_state_axis(workspace), Axis("population (%)"), series)
    return [
        replace(build_mode_decay_panel(workspace, mode_count, start, time_cursor), cursor=cursor),
        Panel("relaxing", f"From state {model.labels[start]}, after {elapsed}", plot, _POPULATION_HELP),
    ]


def _get_relaxation_frames(base_spectrum: Spectrum) -> Array:
    return choose_relaxation_steps(base_spectrum) * float(base_spectrum.lag)


def _propagate_from_state(model: MarkovModel, start: int, base_spectrum: Spectrum) -> Array:
    return model.propagate((np.arange(model.n_states) == start).astype(float), _get_relaxation_frames(base_spectrum))
