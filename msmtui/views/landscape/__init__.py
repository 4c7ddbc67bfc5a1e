"""The Landscape view: slow coordinates from features, the free-energy surface, and states drawn on it."""

from engine.models.kinetic_model import KineticModel
from msmtui.views.base.view import Subview, View
from msmtui.views.landscape.circles import CIRCLE_ACTIONS, CIRCLES, RADIUS, USE_CIRCLES, restore_circle_scale
from msmtui.views.landscape.clusters import CLUSTER, build_clusters_page, has_kmeans_states
from msmtui.views.landscape.coloring import COLOR, WEIGHTS
from msmtui.views.landscape.coordinates import GO_TO_FRAME, build_coordinates_page
from msmtui.views.landscape.correlations import COLOR_BY_FEATURE, VERSUS, build_correlations_page
from msmtui.views.landscape.events import JUMP_TO_EVENT, WINDOW, build_events_page
from msmtui.views.landscape.grid import X, Y
from msmtui.views.landscape.method import METHOD_CONTROLS, NEXT_METHOD, has_features
from msmtui.views.landscape.modes import build_modes_page
from msmtui.views.landscape.surface import SURFACE_ACTIONS, build_surface_page
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from msmtui.views.shared.selection import MODE

VIEW = View(
    name="landscape",
    position=6,
    help="Slow coordinates by diffusion map, tICA, RMA or PCA, the free energy over them, and states drawn on it.",
    subviews=[
        Subview("surface", build_surface_page, has_features),
        Subview("coordinates", build_coordinates_page, has_features, required_model=KineticModel),
        Subview("correlations", build_correlations_page, has_features, required_model=KineticModel),
        Subview("events", build_events_page, has_features, in_report=False, required_model=KineticModel),
        Subview("clusters", build_clusters_page, has_kmeans_states, required_model=KineticModel),
        Subview("modes", build_modes_page, lambda workspace: workspace.has_states),
    ],
    controls=[*METHOD_CONTROLS, X, Y, COLOR, WEIGHTS, VERSUS, WINDOW, CIRCLES, RADIUS, MODE, FREE_ENERGY_CONTROL],
    actions=[*SURFACE_ACTIONS, *CIRCLE_ACTIONS, NEXT_METHOD, CLUSTER, COLOR_BY_FEATURE, GO_TO_FRAME, JUMP_TO_EVENT],
    options=[USE_CIRCLES],
    examples=[
        "msmtui landscape demo:chignolin --method tica",
        "msmtui landscape demo:chignolin --x phi_Gly7 --y psi_Gly7 --color-by state",
        "msmtui landscape features.npy --epsilon 0.5 --json",
    ],
    on_restore=restore_circle_scale,
)
