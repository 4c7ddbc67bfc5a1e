"""The Compare view: two models on the same states, and whether their differences are significant."""

from msmtui.views.base.view import Subview, View
from msmtui.views.compare import differences, modes, notes
from msmtui.views.shared.selection import MODE, MODES
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET
from msmtui.workspace.intervals import is_fast_to_sample

VIEW = View(
    name="compare",
    position=9,
    help="Two models on the same states: their timescales, rates, populations and modes, and what explains the change.",
    subviews=(
        Subview("differences", differences.build_page),
        Subview("modes", modes.build_page),
        Subview("notes", notes.build_page, in_report=False),
    ),
    controls=(MODE, MODES, SOURCE_SET, TARGET_SET),
    examples=(
        "msmtui compare wild-type.npz mutant.npz",
        "msmtui compare wild-type.npz mutant.npz --show modes --mode 2",
    ),
    is_available=lambda workspace: workspace.other is not None,
    takes_two_inputs=True,
    prints_intervals=is_fast_to_sample,
)
