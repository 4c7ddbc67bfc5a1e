"""States: macrostates as a network, the frames of states, observables, and crossings of the slow modes."""

from msmtui.views.base.view import Subview, View
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from msmtui.views.shared.frames import FRAMES_OF
from msmtui.views.shared.macrostates import MACROSTATES
from msmtui.views.shared.selection import MODE, MODES
from msmtui.views.states import crossings, frames, network, observables
from msmtui.views.states.temperature import TEMPERATURE
from msmtui.workspace.intervals import is_fast_to_sample
from msmtui.workspace.workspace import Workspace


def _has_frames(workspace: Workspace) -> bool:
    return workspace.has_frames


VIEW = View(
    name="states",
    position=8,
    help="Macrostates as a network, the frames and observables of states, and how often slow modes were crossed.",
    subviews=[
        Subview("network", network.build_page),
        Subview("frames", frames.build_page, _has_frames, in_report=False),
        Subview("observables", observables.build_page, _has_frames),
        Subview("crossings", crossings.build_page, _has_frames),
    ],
    controls=[
        MACROSTATES,
        TEMPERATURE,
        FREE_ENERGY_CONTROL,
        FRAMES_OF,
        frames.COUNT,
        MODE,
        MODES,
    ],
    actions=[*frames.ACTIONS, observables.OPEN_ACTION, *crossings.ACTIONS],
    options=observables.OPTIONS,
    examples=[
        "msmtui states demo:chignolin --macrostates 3 --temperature 360",
        "msmtui states demo:chignolin -o network.svg",
        "msmtui states model.npz --observables rmsd.xvg",
        "msmtui states runs/ --show crossings --resample",
    ],
    prints_intervals=is_fast_to_sample,
)
