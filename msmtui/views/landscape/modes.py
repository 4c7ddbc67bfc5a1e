"""The modes subview: a model's states in the plane of two right eigenvectors, which needs no features."""

from dataclasses import dataclass, replace

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.core.formatting import format_count
from engine.decomposition.mode_coordinates import compute_mode_coordinates, sort_states_along_mode
from engine.models.markov_model import MarkovModel
from engine.models.populations import compute_state_free_energies
from engine.models.spectrum import Spectrum
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import (
    Annotation,
    Axis,
    BinnedScatter,
    Chart,
    ColorRole,
    ColorScale,
    Column,
    Plot,
    Series,
    Table,
)
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.method import METHOD_PARAMETERS, has_features
from msmtui.views.shared.eigenvectors import make_ordered_state_cursor_axis
from msmtui.views.shared.selection import get_mode_count, get_selected_mode, get_selected_state, make_state_cursor_axis
from msmtui.workspace.formatting import format_number
from msmtui.workspace.workspace import Workspace

_MAX_LABELED_STATES = 30
_CONTROLS = ("free-energy",)
_ENERGY_LABEL = "free energy (kT)"

_PLANE_HELP = """Each state at its values in two right eigenvectors, scaled to unit variance at equilibrium. States \
that interconvert quickly lie together, metastable sets at the corners, and transition states between them. A complex \
pair is drawn as its real and imaginary parts.

, and . change the modes. Left and right go through the states in order along the first."""
_PROFILE_HELP = """Each state's free energy −ln π against its place along the mode. + and - shift the selected \
state's free energy, and every view follows."""
_TABLE_HELP = "The states' populations and places. a and b put the selected state in a set for first passage."


@dataclass(frozen=True, eq=False)
class _StateEmbedding:
    coordinates: Array  # (states, 1 or 2)
    free_energies: Array

    @property
    def profile(self) -> tuple[Array, Array]:
        return self.coordinates[:, 0], self.free_energies

    @property
    def plane(self) -> tuple[Array, Array]:
        return self.coordinates[:, 0], self.coordinates[:, 1]


def build_modes_page(workspace: Workspace, state: ViewState) -> Page:
    if not has_features(workspace) and any(state[parameter.key] for parameter in METHOD_PARAMETERS):
        name = workspace.dataset.name
        raise MissingDataError(f"Diffusion maps, tICA, RMA and PCA need features, and {name} has none.")
    model = workspace.model
    if model.n_states < 2:
        raise MissingDataError("A model of one state has no slow modes to draw.")
    mode = max(1, min(get_selected_mode(workspace, state), model.n_states - 2))
    mode_count = max(get_mode_count(workspace, state), mode + 2)
    spectrum, base_spectrum = workspace.get_spectrum(mode_count), workspace.get_base_spectrum(mode_count)
    edited = _embed_states(workspace, model, spectrum, mode)
    base = _embed_states(workspace, workspace.base, base_spectrum, mode)
    if spectrum.eigenvalues[mode].imag:
        names = [f"mode {mode}, real", f"mode {mode}, imaginary"]
    else:
        names = [f"mode {mode + offset}" for offset in range(edited.coordinates.shape[1])]
    order = workspace.get_cached(sort_states_along_mode, base_spectrum, mode)
    first, last = model.labels[order[[0, -1]]]
    timescale = workspace.time_converter.format_time(spectrum.timescales[mode - 1])
    summary = (
        f"Mode {mode} ({timescale}) runs from state {first} to state {last}, "
        f"over {format_count(model.n_states, 'state')}."
    )
    results = {
        "method": "modes",
        "eigenvalues": spectrum.eigenvalues.real[1:],
        "labels": model.labels,
        "axes": names,
        "places": edited.coordinates,
        "free_energy": edited.free_energies,
    }
    return Page(_build_panels(workspace, state, names, order, base, edited), summary, results)


def _embed_states(workspace: Workspace, model: MarkovModel, spectrum: Spectrum, mode: int) -> _StateEmbedding:
    coordinates = workspace.get_cached(compute_mode_coordinates, spectrum, model, mode)
    return _StateEmbedding(coordinates, compute_state_free_energies(model.stationary, model))


def _build_panels(
    workspace: Workspace,
    state: ViewState,
    names: list[str],
    order: Array,
    base: _StateEmbedding,
    edited: _StateEmbedding,
) -> list[Panel]:
    model, selected, coordinates = workspace.model, get_selected_state(workspace, state), edited.coordinates
    x_axis = make_ordered_state_cursor_axis(workspace, state, order, coordinates[order, 0])
    readout = f"state {model.labels[selected]}: {format_number(edited.free_energies[selected], 3)} kT"
    series = _build_series(workspace, base.profile, edited.profile)
    profile = Plot(Axis(names[0]), Axis(_ENERGY_LABEL), series, _label_states(model, *edited.profile, selected))
    columns = [
        Column("state", model.labels),
        Column("population", model.stationary),
        *map(Column, names, coordinates.T, strict=False),
    ]
    table_cursor = Cursor(readout, y=make_state_cursor_axis(workspace, state))
    panels = [
        Panel("mode-profile", f"Along {names[0]}", profile, _PROFILE_HELP, Cursor(readout, x_axis), _CONTROLS),
        Panel("mode-table", "States", Table(columns), _TABLE_HELP, table_cursor, _CONTROLS),
    ]
    if len(names) == 1:
        return panels
    chart = _build_plane_chart(workspace, names, base, edited, selected)
    cursor = Cursor(readout, x_axis, replace(x_axis, positions=coordinates[order, 1]))
    return [Panel("mode-plane", "Slow modes", chart, _PLANE_HELP, cursor, _CONTROLS, full_height=True), *panels]


def _build_plane_chart(
    workspace: Workspace, names: list[str], base: _StateEmbedding, edited: _StateEmbedding, selected: int
) -> Chart:
    model, (x, y) = workspace.model, map(Axis, names)
    labels = _label_states(model, *edited.plane, selected)
    if model.n_states > _MAX_LABELED_STATES and not workspace.edits:
        scale = ColorScale(_ENERGY_LABEL, reverse=True)
        return BinnedScatter(x, y, edited.coordinates, scale, model.stationary, overlays=labels)
    return Plot(x, y, _build_series(workspace, base.plane, edited.plane), labels)


def _build_series(workspace: Workspace, base: tuple[Array, Array], edited: tuple[Array, Array]) -> list[Series]:
    if not workspace.edits:
        return [Series("points", *edited, "state")]
    return [Series("points", *base, "base", ColorRole.BASE), Series("points", *edited, "edited")]


def _label_states(model: MarkovModel, x: Array, y: Array, selected: int) -> list[Annotation]:
    """Label all states of a small model, and the selected one last so that it is drawn on top."""
    indices = [*range(model.n_states), selected] if model.n_states <= _MAX_LABELED_STATES else [selected]
    return [Annotation(x[index], y[index], str(model.labels[index]), ColorRole.MODEL) for index in indices]
