"""The clusters subview: states by k-means, and the cross-validated scores that selected their number."""

from collections.abc import Sequence

import numpy as np

from engine.data.recipes import KMeansRecipe, ValidationScore, to_record
from engine.discretization.clustering import MAX_CLUSTERS, cluster_dataset
from engine.discretization.vamp_selection import SCORE_TOLERANCE, SCORED_MODES
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Plot, ReferenceLine, Series, TextBlock
from msmtui.views.base.actions import Action, ActionResult, Prompt
from msmtui.views.base.parameters import parse_int
from msmtui.views.base.state import ViewState
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_CURSOR_KEYS = {"clusters": make_index_key("trial-clusters"), "dims": make_index_key("trial-dims")}  # by panel id
_SCORES_HELP = f"""VAMP-2 of the {SCORED_MODES} slowest modes, fitted on half of the time and scored on the rest; \
the bars span one standard deviation over six such halves. The score rises while finer states resolve the slow \
processes, and falls once they fit noise.

The smallest candidate within {SCORE_TOLERANCE:.1%} of the best is taken: first the coordinates, then the states. \
C clusters again, with a number of your own."""
_RECIPE_HELP = """k-means in tICA coordinates, each scaled by its eigenvalue. Two models have the same states only if \
their fingerprints are equal."""
_UNCLUSTERED_TEXT = (
    "These features have not been divided into states yet.",
    "Press C to cluster them by k-means in tICA coordinates. Cross-validated VAMP-2 then chooses the numbers of "
    "coordinates and of states, and its scores are drawn here.",
    "Or draw the states yourself: on the surface, w finds a well, c circles it and Enter makes it a state.",
)


def has_kmeans_states(workspace: Workspace) -> bool:
    """Return whether the states come from k-means, or will once a model is requested."""
    dataset = workspace.dataset
    return dataset.features is not None and (isinstance(dataset.state_recipe, KMeansRecipe) or not dataset.trajectories)


def build_clusters_page(workspace: Workspace, state: ViewState) -> Page:
    if not (workspace.has_states or workspace.cache.is_blocking):
        return Page([Panel("clusters", "k-means", TextBlock(_UNCLUSTERED_TEXT), _SCORES_HELP)])
    recipe, converter = workspace.data.state_recipe, workspace.time_converter
    assert isinstance(recipe, KMeansRecipe)
    panels = []
    if scores := recipe.cluster_scores:
        sizes = [score.cluster_count for score in scores]
        panels.append(_build_scores_panel(state, "clusters", "states", sizes, scores, recipe.cluster_count))
    if scores := recipe.dimension_scores:
        sizes = [score.dimension_count for score in scores]
        panels.append(_build_scores_panel(state, "dims", "coordinates", sizes, scores, recipe.dimension_count))
    fields = [
        ("states", f"{len(recipe.centers):,}, {'chosen' if recipe.cluster_scores else 'as given'}"),
        ("coordinates", f"{recipe.dimension_count}, {'chosen' if recipe.dimension_scores else 'as given'}"),
        ("tICA lag", converter.format_time(recipe.tica_lag)),
        ("seed", str(recipe.seed)),
        ("fingerprint", recipe.fingerprint),
    ]
    text = TextBlock(["Save the model with s, and --states-from then puts other data on these states."], fields)
    panels.append(Panel("recipe", "Recipe", text, _RECIPE_HELP, full_width=len(panels) == 2))
    results = {
        "dims": recipe.dimension_count,
        "dims_trials": to_record(recipe.dimension_scores),
        "cluster_trials": to_record(recipe.cluster_scores),
        "fingerprint": recipe.fingerprint,
        "clusters": len(recipe.centers),
        "tica_lag": converter.to_time(recipe.tica_lag),
        "eigenvalues": recipe.projection.eigenvalues,
    }
    return Page(panels, recipe.note, results)


def _build_scores_panel(
    state: ViewState, panel_id: str, noun: str, sizes: list[int], scores: Sequence[ValidationScore], selected_size: int
) -> Panel:
    x, (means, errors) = np.array(sizes), np.array([(score.score, score.error) for score in scores]).T
    series = [
        Series("line", x, means, color=ColorRole.GUIDE),
        Series("points", x, means, "held out", ColorRole.MODEL, means - errors, means + errors),
    ]
    marker = ReferenceLine("x", selected_size, "chosen", ColorRole.GOOD)
    plot = Plot(Axis(noun, log=panel_id == "clusters", integer_ticks=True), Axis("VAMP-2"), series, [marker])
    axis = state.make_cursor_axis(_CURSOR_KEYS[panel_id], x, int(np.abs(x - selected_size).argmin()))
    readout = f"{sizes[axis.index]}: {means[axis.index]:.3f} ± {errors[axis.index]:.2f}"
    return Panel(panel_id, f"Number of {noun}", plot, _SCORES_HELP, Cursor(readout, axis))


def _prompt_for_cluster_count(_workspace: Workspace, _state: ViewState) -> ActionResult:
    return ActionResult(prompt=Prompt("How many k-means states? Enter alone lets VAMP-2 choose →", _cluster_features))


def _cluster_features(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    cluster_count = parse_int(text, "The number of states", 2, MAX_CLUSTERS) if text.strip() else None
    settings = workspace.settings
    dataset = cluster_dataset(workspace.dataset, settings.tica_lag, settings.dims, cluster_count, settings.seed)
    return ActionResult(workspace.with_dataset(dataset).with_settings(clusters=cluster_count), state, dataset.notes[-1])


CLUSTER = Action(
    "cluster",
    "C",
    "Make states by tICA and k-means",
    _prompt_for_cluster_count,
    "cluster",
    ("surface", "clusters", "dims", "recipe"),
)
