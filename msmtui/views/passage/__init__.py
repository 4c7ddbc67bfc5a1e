"""The Passage view: first-passage times and transition pathways from the set A to the set B."""

from msmtui.views.base.actions import Action, CommandOption
from msmtui.views.base.view import Subview, View
from msmtui.views.passage import convergence, pairs, pathways, times, weighted_ensemble
from msmtui.views.passage.controls import AXIS, CORES, START, prompt_for_mode, select_mode_ends
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET
from msmtui.workspace.intervals import is_fast_to_sample

VIEW = View(
    name="passage",
    position=5,
    help="First-passage times from A to B, with and without the Markov assumption, and the pathways between.",
    subviews=(
        Subview("times", times.build_page),
        Subview("pathways", pathways.build_page),
        Subview("pairs", pairs.build_page),
        Subview("convergence", convergence.build_page, is_available=lambda workspace: workspace.has_frames),
        Subview("ensemble", weighted_ensemble.build_page, in_report=False),
    ),
    controls=(
        SOURCE_SET,
        TARGET_SET,
        CORES,
        AXIS,
        START,
        pathways.GROUPS,
        pathways.THROUGH,
        pairs.ESTIMATE,
        weighted_ensemble.BINS,
        weighted_ensemble.WALKERS,
        weighted_ensemble.STEPS,
    ),
    actions=(
        Action("mode-ends", "m", "Take A and B from the two ends of a mode", prompt_for_mode, footer="mode ends"),
        Action("use-pair", "enter", "Make this pair A and B", pairs.use_selected_pair, "use pair", panels=("pairs",)),
    ),
    options=(CommandOption("--ends", "Take A and B from the two ends of this mode.", select_mode_ends, ("MODE",)),),
    examples=(
        "msmtui passage demo:chignolin --from native --to misfolded",
        "msmtui passage states.txt --dt 0.2ns --lag 10ns --from 12 --to 1-3 --json",
        "msmtui passage demo:two-paths --show pathways",
    ),
    prints_intervals=is_fast_to_sample,
)
