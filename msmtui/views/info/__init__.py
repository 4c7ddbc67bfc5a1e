"""The Info view: an overview of the model, its states, a random walk on it, and its convergence with data."""

from msmtui.views.base.view import Subview, View
from msmtui.views.info import growth, overview, play, states, toy_editor
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from msmtui.views.shared.selection import MODE, MODES
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET

VIEW = View(
    name="info",
    position=1,
    help="The model at a glance: its states and populations, its slow modes, and a first passage.",
    subviews=[
        Subview("overview", overview.build_overview_page),
        Subview("states", states.build_state_table_page),
        Subview("play", play.build_play_page, in_report=False, is_animated=True),
        Subview("growth", growth.build_growth_page, is_available=lambda workspace: workspace.has_frames),
    ],
    controls=[
        *toy_editor.TOY_CONTROLS,
        FREE_ENERGY_CONTROL,
        MODE,
        MODES,
        SOURCE_SET,
        TARGET_SET,
        play.WALK_LENGTH_CONTROL,
    ],
    actions=toy_editor.TOY_ACTIONS,
    examples=["msmtui info demo:fs-peptide", "msmtui info counts.mtx --lag 10ns --json"],
)
