"""The decomposition method: its parameters, the frames that it is applied to, and the resulting coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any

from engine.core.formatting import format_count
from engine.data.arguments import to_features
from engine.data.dataset import Dataset
from engine.data.frame_selection import without_files
from engine.data.recipes import DecompositionMethod, KMeansRecipe
from engine.data.structures import has_structures
from engine.decomposition.coordinates import COORDINATE_PREFIXES, Coordinates, stream_coordinates
from engine.decomposition.diffusion_maps import DiffusionMap, choose_epsilon
from engine.decomposition.feature_scaling import SCALES, get_default_scale, scale_features
from engine.decomposition.frame_table import FrameTable, build_frame_table
from engine.decomposition.tica_rma_pca import choose_tica_lag
from msmtui.charts.page import Page, build_placeholder_page
from msmtui.views.base.actions import Action, ActionResult, Control
from msmtui.views.base.parameters import (
    Parameter,
    make_choice_parameter,
    make_float_parameter,
    make_int_parameter,
    step_along_grid,
)
from msmtui.views.base.state import ViewState
from msmtui.workspace.formatting import format_number
from msmtui.workspace.workspace import Workspace

type CoordinatesPageBuilder = Callable[[Workspace, ViewState, Coordinates], Page]

METHOD_TITLES = {"diffusion": "Diffusion map", "tica": "tICA", "rma": "RMA", "pca": "PCA"}
_ALPHA_BY_NORMALIZATION = {"rows": 0.0, "density": 0.5}
_MAX_FRAMES_FOR_DEFAULT_DIFFUSION = 200_000  # its time is quadratic in the frame count
_LAG_GRID = (0, *(digit * 10**power for power in range(8) for digit in (1, 2, 5)))
_CONTROLS_BY_METHOD = {
    "diffusion": ("epsilon", "normalization", "scale"),
    "tica": ("tica-lag",),
    "rma": ("t0", "tica-lag"),
    "pca": ("scale",),
}


def has_features(workspace: Workspace) -> bool:
    return workspace.dataset.features is not None


def get_active_dataset(workspace: Workspace) -> Dataset:
    """Return the dataset without the excluded files. Unlike `workspace.data`, this never triggers clustering."""
    excluded = workspace.settings.left_out
    return workspace.get_cached(without_files, workspace.dataset, excluded) if excluded else workspace.dataset


def get_active_table(workspace: Workspace) -> FrameTable:
    """Return the table of the active dataset. It is cached by the features, so redefining the states keeps it."""
    dataset = get_active_dataset(workspace)
    return workspace.get_cached(build_frame_table, to_features(dataset), has_structures(dataset))


# In the functions below, an empty `method_name` stands for the selected method.


def get_scaled_table(workspace: Workspace, state: ViewState, method_name: str = "") -> FrameTable:
    table, method_name = get_active_table(workspace), method_name or METHOD.get_value(workspace, state)
    scale = state[SCALE.key] or _get_default_scale(workspace, state, method_name)
    if not is_scale_dependent(method_name) and scale != "standard":
        return table
    return workspace.get_cached(scale_features, table, scale)


def is_scale_dependent(method_name: str) -> bool:
    """Return False for tICA and RMA, whose coordinates do not depend on the units of the features."""
    return SCALE.name in _CONTROLS_BY_METHOD.get(method_name, ())


def get_method(workspace: Workspace, state: ViewState, method_name: str = "") -> DecompositionMethod:
    """Return the method with only the parameters that it uses, so that changing another does not invalidate it."""
    name = method_name or METHOD.get_value(workspace, state)
    if name == "diffusion":
        alpha = _ALPHA_BY_NORMALIZATION[NORMALIZATION.get_value(workspace, state)]
        return DecompositionMethod(name, EPSILON.get_value(workspace, state), alpha)
    if name == "pca":
        return DecompositionMethod(name)
    t0 = T0.get_value(workspace, state) if name == "rma" else 0
    return DecompositionMethod(name, lag=_get_tica_lag(workspace), t0=t0)


def get_method_controls(workspace: Workspace, state: ViewState, method_name: str = "") -> Sequence[str]:
    return _CONTROLS_BY_METHOD[method_name or METHOD.get_value(workspace, state)]


def get_latest_coordinates(workspace: Workspace, state: ViewState, method_name: str = "") -> Coordinates | None:
    """Return the solver's latest result, or None before the first."""
    table, method = get_scaled_table(workspace, state, method_name), get_method(workspace, state, method_name)
    return workspace.get_stream(stream_coordinates, table, method, COORDINATE_COUNT.get_value(workspace, state)).value


def wait_for_coordinates(workspace: Workspace, state: ViewState) -> Coordinates:
    """Return the solver's final result."""
    with workspace.cache.wait_for_streams():
        coordinates = get_latest_coordinates(workspace, state)
    assert coordinates
    return coordinates


def with_coordinates(
    panel_id: str, method_name: str = "", controls: Sequence[str] = ()
) -> Callable[[CoordinatesPageBuilder], Callable[[Workspace, ViewState], Page]]:
    """Pass the latest coordinates to a page builder, and add the method's results and notes to its page.

    Until there are any, the page is a placeholder with `panel_id` and `controls` (by default the method's).
    """

    def wrap_builder(builder: CoordinatesPageBuilder) -> Callable[[Workspace, ViewState], Page]:
        @wraps(builder)
        def build_page(workspace: Workspace, state: ViewState) -> Page:
            coordinates = get_latest_coordinates(workspace, state, method_name)
            if coordinates is None:
                return build_placeholder_page(
                    panel_id,
                    METHOD_TITLES[method_name or METHOD.get_value(workspace, state)],
                    "Computing the first picture",
                    controls=controls or get_method_controls(workspace, state, method_name),
                )
            page, notes = builder(workspace, state, coordinates), coordinates.decomposition.notes
            return replace(
                page,
                summary=" ".join([*notes, page.summary]),
                results={**_build_method_results(workspace, coordinates), **page.results},
                notes=(*coordinates.table.scale_notes, *notes),
            )

        return build_page

    return wrap_builder


def describe_method(workspace: Workspace, coordinates: Coordinates) -> str:
    """Return a phrase such as "Diffusion map of 75,000 frames at ε = 3.2, residual 0.002"."""
    method, result, format_time = coordinates.method, coordinates.decomposition, workspace.time_converter.format_time
    noun = "frame" if coordinates.table.scales is None else "standardized frame"
    text = f"{METHOD_TITLES[method.name]} of {format_count(len(coordinates.table), noun)}"
    if isinstance(result, DiffusionMap):
        residual = f"residual {'' if result.passes else 'about '}{format_number(result.residuals.max(), 1)}"
        return f"{text} at ε = {format_number(result.epsilon, 3)}, {residual}{'' if result.converged else ' so far'}"
    if method.lag:
        text += f" at a lag of {format_time(method.lag)}"
    return f"{text}, t₀ = {format_time(method.t0)}" if method.name == "rma" else text


def _build_method_results(workspace: Workspace, coordinates: Coordinates) -> dict[str, Any]:
    method, result, to_time = coordinates.method, coordinates.decomposition, workspace.time_converter.to_time
    results = {
        "method": method.name,
        "frames": len(coordinates.table),
        "eigenvalues": result.eigenvalues,
        "coordinate_names": coordinates.names,
        "scale": coordinates.table.scale,
    }
    if isinstance(result, DiffusionMap):
        results |= {"epsilon": result.epsilon, "residuals": result.residuals, "converged": result.converged}
    elif method.lag:
        results |= {"tica_lag": to_time(method.lag), "t0": to_time(method.t0), "timescales": to_time(result.timescales)}
    return results


def _get_default_method(workspace: Workspace, state: ViewState) -> str:
    is_large = len(get_active_table(workspace)) > _MAX_FRAMES_FOR_DEFAULT_DIFFUSION
    return "tica" if is_large and state[EPSILON.key] is None else "diffusion"


def _get_default_scale(workspace: Workspace, state: ViewState, method_name: str = "") -> str:
    method_name = method_name or METHOD.get_value(workspace, state)
    return get_default_scale(get_active_table(workspace), method_name, has_epsilon=state[EPSILON.key] is not None)


def _get_default_epsilon(workspace: Workspace, state: ViewState) -> float:
    return workspace.get_cached(choose_epsilon, get_scaled_table(workspace, state, "diffusion"))


def _get_tica_lag(workspace: Workspace) -> int:
    settings, dataset = workspace.settings, workspace.dataset
    clustering_lag = dataset.state_recipe.tica_lag if isinstance(dataset.state_recipe, KMeansRecipe) else None
    lag = settings.tica_lag or clustering_lag or settings.lag or dataset.lag
    return int(lag or workspace.get_cached(choose_tica_lag, get_active_table(workspace)))


def _set_tica_lag(workspace: Workspace, lag: int | None) -> ActionResult:
    if lag:
        get_active_table(workspace).find_pair_starts(lag)  # raises InputError if the lag is too long
    if lag == workspace.settings.tica_lag:
        return ActionResult()
    updated = workspace.with_settings(tica_lag=lag)
    if updated.has_same_states(workspace) or not workspace.has_states:
        return ActionResult(updated)
    message = "The states are clustered again at this tICA lag, which clears edits and sets. u restores them."
    return ActionResult(updated.with_dataset(updated.dataset), message=message)


def _step_tica_lag(workspace: Workspace, _: ViewState, direction: int) -> ActionResult:
    return _set_tica_lag(workspace, max(1, step_along_grid(_LAG_GRID, _get_tica_lag(workspace), direction)))


def _enter_tica_lag(workspace: Workspace, _: ViewState, text: str) -> ActionResult:
    return _set_tica_lag(workspace, workspace.time_converter.parse_frames(text, "--tica-lag") if text.strip() else None)


METHOD = make_choice_parameter(
    "method",
    "method",
    f"How coordinates are found. Default: diffusion, or tica above {_MAX_FRAMES_FOR_DEFAULT_DIFFUSION:,} frames.",
    list(COORDINATE_PREFIXES),
    _get_default_method,
)
SCALE = make_choice_parameter(
    "scale",
    "scale",
    "Standardize the features that are not known to share a unit, all features, or none. "
    "Default: units; none with --epsilon, or for PCA of unnamed columns.",
    SCALES,
    _get_default_scale,
)
EPSILON = replace(
    make_float_parameter(
        "epsilon",
        "ε",
        "The width in the kernel exp(−d²/2ε). Default: a quarter of the median squared distance between frames.",
        _get_default_epsilon,
        low=1e-30,
        high=1e30,
        factor=1.5,
    ),
    dependents=(SCALE,),
)
NORMALIZATION = make_choice_parameter(
    "normalization",
    "normalize",
    "Divide the kernel by its row sums, or first by the roots of the densities at both ends.",
    list(_ALPHA_BY_NORMALIZATION),
)
COORDINATE_COUNT = make_int_parameter(
    "coordinates", "coordinates", "How many coordinates. Default: 4.", default=4, low=2, high=50
)
T0: Parameter[int] = Parameter(
    "t0",
    "t₀",
    "The evolution time of relaxation mode analysis, in frames or with a unit. Default: the tICA lag.",
    lambda workspace, _: _get_tica_lag(workspace),
    lambda workspace, text: 0 if text.strip() == "0" else workspace.time_converter.parse_frames(text, "--t0"),
    lambda _, frames, direction: step_along_grid(_LAG_GRID, frames, direction),
    format_value=lambda frames: format_count(frames, "frame"),
    value_type=int,
)
TICA_LAG = Control(
    "tica-lag",
    lambda workspace, _: f"tICA lag {workspace.time_converter.format_time(_get_tica_lag(workspace))}",
    _step_tica_lag,
    _enter_tica_lag,
)
METHOD_PARAMETERS: tuple[Parameter[Any], ...] = (METHOD, EPSILON, NORMALIZATION, SCALE, COORDINATE_COUNT, T0)
METHOD_CONTROLS: tuple[Parameter[Any] | Control, ...] = (*METHOD_PARAMETERS, TICA_LAG)
NEXT_METHOD = Action(
    "next-method",
    "m",
    "Use the next method: diffusion, tICA, RMA, PCA",
    partial(METHOD.step_value, direction=1),
    "method",
    ("surface", "follows", "circles", "trace-x", "trace-y", "eigenvalues", "with-features", "methods", "among"),
)
